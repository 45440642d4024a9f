# The folders that the agent extracts its runtime image to. It never looks into a folder that is whole.

# This file marks a folder that holds another image's programs.
$PatchMarker = '.patched'

# Matches on the tag alone: the hash after it depends on a registry that the server may set.
function Get-RuntimeFolders($Node, [string] $Image) {
    if (-not [IO.Directory]::Exists($Node.Runtimes)) { return }
    $pattern = '^' + [regex]::Escape((Get-Tag $Image)) + '(-[0-9a-f]{12})?$'
    [IO.Directory]::GetDirectories($Node.Runtimes) | Where-Object { [IO.Path]::GetFileName($_) -cmatch $pattern }
}

function Get-OwnFolder($Node, [string] $Image) {
    [IO.Path]::Combine($Node.Runtimes, "$(Get-Tag $Image)-$((Get-TextSha256 $Image).Substring(0, 12))")
}

function Test-Holds([string] $Folder, [string[]] $Names) {
    -not ($Names | Where-Object { -not (Test-Path -LiteralPath ([IO.Path]::Combine($Folder, $_))) })
}

function Get-PatchedFolders($Node) {
    if (-not [IO.Directory]::Exists($Node.Runtimes)) { return }
    [IO.Directory]::GetDirectories($Node.Runtimes) | Where-Object { Test-Holds $_ $PatchMarker }
}

# Older releases have no charts in their image, and older agents write no .extracted marker.
function Test-Extracted($Node, [string] $Image) {
    [bool] (Get-RuntimeFolders $Node $Image | Where-Object { Test-Holds $_ 'bin' })
}

# The agent starts some programs through its bin link. It ignores a failure to move that link to the new folder.
function Get-RuntimeProcesses($Node, [string] $Image) {
    $folders = @(Get-RuntimeFolders $Node $Image)
    $target = Get-Field (Get-Item -LiteralPath $Node.BinLink -Force -ErrorAction SilentlyContinue) 'Target'
    if ($folders | Where-Object { "$target".Contains([IO.Path]::GetFileName($_)) }) { $folders += $Node.BinLink }
    Get-ProcessUnder $folders
}

# The files that differ from build.json, and the programs that it does not list. Calico writes scripts of its own there.
function Get-WrongFiles([string] $Folder, $Programs) {
    if (-not $Programs) { return }
    foreach ($program in $Programs) {
        if ((Get-Sha256 ([IO.Path]::Combine($Folder, $program.path))) -ne $program.sha256) { $program.path }
    }
    if (-not (Test-Holds $Folder 'bin')) { return }
    $listed = @($Programs | ForEach-Object { $_.path })
    [IO.Directory]::GetFiles([IO.Path]::Combine($Folder, 'bin')) | ForEach-Object { "bin/$([IO.Path]::GetFileName($_))" } |
        Where-Object { $_ -match '\.(exe|dll)$' -and $listed -notcontains $_ }
}

function Assert-Programs($Node, $Target) {
    foreach ($folder in Get-RuntimeFolders $Node $Target.Image) {
        $wrong = @(Get-WrongFiles $folder $Target.Programs)
        if ($wrong) {
            throw "In $folder, these files are not this build's: $($wrong -join ', '). Take any other archive with $($Target.Image) out of $($Node.Images), and look in the virus scanner's quarantine."
        }
    }
}

function Invoke-Tar([string] $Archive, [string] $Folder, [string[]] $Members = @()) {
    # Another tar on the PATH may take a drive letter for a host's name.
    $tar = if ($env:SystemRoot) { "$env:SystemRoot\System32\tar.exe" } else { 'tar' }
    $null = [IO.Directory]::CreateDirectory($Folder)
    # Otherwise a line on standard error would end the script before the exit code is read.
    $ErrorActionPreference = 'Continue'
    $output = & $tar -xf $Archive -C $Folder @Members 2>&1
    if ($LASTEXITCODE -eq 0) { return }
    $fix = if ($Archive -like '*.zst') { " Copy the build's .tar.gz to $BuildFolder too." }
    throw "tar cannot read ${Archive}: $output.$fix"
}

# Makes what the agent would make of the build's image, as the folder of the target's image.
function Expand-Runtime($Target, [string] $Folder) {
    $archive = (Get-CheckedFile $Target.Archive).Path
    $blobs = "$Folder.blobs"
    Invoke-Tar $archive $blobs 'manifest.json'
    $image = (Read-Json "$blobs/manifest.json") | Where-Object { @($_.RepoTags) -like "*:$(Get-Tag $Target.ArchiveImage)" } | Select-Object -First 1
    if (-not $image) { throw "$archive does not hold $($Target.ArchiveImage)." }
    Invoke-Tar $archive $blobs $image.Layers
    foreach ($layer in $image.Layers) { Invoke-Tar "$blobs/$layer" $Folder }
    $wrong = @(Get-WrongFiles $Folder $Target.Programs)
    if ($wrong) { throw "In $archive, these files differ from build.json: $($wrong -join ', '). Copy the build again." }
    $null = [IO.Directory]::CreateDirectory("$Folder/charts")
    [IO.File]::WriteAllText("$Folder/.extracted", $Target.Image)
    if ($Target.Role -eq 'patch') { [IO.File]::WriteAllText("$Folder/$PatchMarker", $Target.ArchiveImage) }
}
