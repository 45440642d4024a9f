# Files. These go through .NET, where a [ in a path is not a wildcard.

function Get-FullPath([string] $Path) {
    # A service resolves a path without a drive letter on the system drive.
    if ($Path -match '^[\\/][^\\/]') { $Path = "$env:SystemDrive$Path" }
    [IO.Path]::GetFullPath($ExecutionContext.SessionState.Path.GetUnresolvedProviderPathFromPSPath($Path))
}

function Test-Under([string] $Path, [string] $Folder) {
    $Path.StartsWith($Folder + [IO.Path]::DirectorySeparatorChar, [StringComparison]::OrdinalIgnoreCase)
}

function Get-StreamSha256([IO.Stream] $Stream) {
    try { [BitConverter]::ToString([Security.Cryptography.SHA256]::Create().ComputeHash($Stream)).Replace('-', '').ToLower() }
    finally { $Stream.Dispose() }
}

function Get-TextSha256([string] $Text) { Get-StreamSha256 ([IO.MemoryStream]::new([Text.Encoding]::UTF8.GetBytes($Text))) }

function Get-Sha256([string] $Path) {
    if (-not [IO.File]::Exists($Path)) { return $null }
    Get-StreamSha256 ([IO.File]::OpenRead($Path))
}

# Windows holds a file for a moment after its process has ended, and so do virus scanners.
function Invoke-Patiently([scriptblock] $Action) {
    foreach ($attempt in 1..10) {
        try { return & $Action } catch { Start-Sleep -Milliseconds 300 }
    }
    & $Action
}

function Remove-File([string] $Path) {
    if ([IO.File]::Exists($Path)) { Invoke-Patiently { Remove-Item -LiteralPath $Path -Force } }
}

function Move-File([string] $From, [string] $To) {
    Remove-File $To
    Invoke-Patiently { [IO.File]::Move($From, $To) }
}

# File by file: Windows lets a running program be moved, but not the folder that holds it.
function Move-Folder([string] $From, [string] $To) {
    if (-not [IO.Directory]::Exists($From)) { return }
    $null = [IO.Directory]::CreateDirectory($To)
    foreach ($path in [IO.Directory]::GetFiles($From)) { Move-File $path ([IO.Path]::Combine($To, [IO.Path]::GetFileName($path))) }
    foreach ($path in [IO.Directory]::GetDirectories($From)) {
        $inside = [IO.Path]::Combine($To, [IO.Path]::GetFileName($path))
        if (Test-Link $path) { [IO.Directory]::Move($path, $inside) } else { Move-Folder $path $inside }
    }
    Invoke-Patiently { [IO.Directory]::Delete($From) }
}

function Test-Link([string] $Path) { [IO.File]::GetAttributes($Path).HasFlag([IO.FileAttributes]::ReparsePoint) }

function Read-Json([string] $Path) {
    if ([IO.File]::Exists($Path)) { ConvertFrom-Json ([IO.File]::ReadAllText($Path)) }
}

function Write-Json([string] $Path, $Value) {
    [IO.File]::WriteAllText("$Path.partial", (ConvertTo-Json -InputObject $Value -Depth 5))
    Move-File "$Path.partial" $Path
}

function Select-First { $args | Where-Object { $_ } | Select-Object -First 1 }

function Wait-Until([scriptblock] $Condition, [int] $Seconds) {
    $clock = [Diagnostics.Stopwatch]::StartNew()
    while (-not (& $Condition)) {
        if ($clock.Elapsed.TotalSeconds -ge $Seconds) { return $false }
        Start-Sleep -Milliseconds 200
    }
    $true
}

# Strict mode refuses to read a property that is not there.
function Get-Field($Object, [string] $Name) {
    if ($null -ne $Object -and $Object.PSObject.Properties[$Name]) { $Object.$Name }
}
