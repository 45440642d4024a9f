# The installer's records on the node: the files that it placed, and the journal of the last or the unfinished install.
#
# Each placed file has a role: 'official' for a release's exe or archive, 'build' for a build's, 'patch' for what came
# with -ImagesOnly, and 'workloads'. Format 1 has no Format key, no roles, and no changes to folders or to the PATH.

$RecordFormat = 2

function Read-Record([string] $Path) {
    $record = Read-Json $Path
    if ((Get-Field $record 'Format') -gt $RecordFormat) { throw "A later installer wrote $Path. Use that installer." }
    $record
}

function Write-Placed($Node, $Files) { Write-Json $Node.Placed @{ Format = $RecordFormat; Files = @($Files) } }

# Format 1 does not say which files were a release's, but the exe that was placed with them shows it.
function Add-Roles($Node, $Files) {
    if (-not ($Files | Where-Object { -not (Get-Field $_ 'Role') })) { return $Files }
    $digest = $Files | Where-Object { $_.Path -eq $Node.Exe } | ForEach-Object { $_.Sha256 }
    $exe = @($Node.Exe) + @(Get-Backups $Node.Exe) | Where-Object { $digest -and (Get-Sha256 $_) -eq $digest } | Select-Object -First 1
    $image = Read-StampedImage $exe
    $hasDropIn = [bool] ($Files | Where-Object { $_.Path -eq $Node.RuntimeDropIn })
    foreach ($file in $Files) {
        if (Get-Field $file 'Role') { $file; continue }
        $role = 'build'
        if ($file.Path -eq $Node.Exe) { if (Test-ReleaseStamp $exe) { $role = 'official' } }
        elseif ($hasDropIn) { $role = 'patch' }
        elseif ("$image" -match '^rancher/rke2-runtime:v[\d.]+-rke2r\d+-windows-amd64$') { $role = 'official' }
        [pscustomobject]@{ Path = $file.Path; Sha256 = $file.Sha256; Role = $role; Image = "$(if ($role -ne 'patch') { $image })" }
    }
}

# The placed files that nobody has replaced since, by path.
function Read-Placed($Node) {
    $placed = @{}
    foreach ($file in Add-Roles $Node @(Read-Record $Node.Placed | ForEach-Object { $_.Files })) {
        if ((Get-Sha256 $file.Path) -eq $file.Sha256) { $placed[$file.Path] = $file }
    }
    $placed
}

# The copies that only a rollback of the last install needs. Every other copy is of an official file, or someone else's.
function Get-DisposableBackups($Node) {
    $last = Read-Record $Node.Last
    if (-not $last) { return }
    $official = @()
    if (-not (Get-Field $last 'Format')) {
        $official = @(Add-Roles $Node @($last.PlacedBefore) | Where-Object { $_.Role -eq 'official' } | ForEach-Object { $_.Path })
    }
    $last.Changes | Where-Object { $_.WasOurs -and $official -notcontains $_.Path } | ForEach-Object { $_.Backup }
}

# The copies that installs have set aside, oldest first, of every file whose path starts with $Start.
function Get-Backups([string] $Start) {
    $folder = [IO.Path]::GetDirectoryName($Start)
    if (-not [IO.Directory]::Exists($folder)) { return }
    [IO.Directory]::GetFiles($folder, "$([IO.Path]::GetFileName($Start))*.before-*") | Sort-Object { $_ -replace '^.*\.before-' }
}

# The newest copy that is there to stay, of those that pass the test.
function Get-KeptCopy($Node, [string] $Start, [scriptblock] $Test = { $true }) {
    $backups = @(Get-Backups $Start | Where-Object $Test)
    if (-not $backups) { return }
    $disposable = @(Get-DisposableBackups $Node)
    $kept = $backups | Where-Object { $disposable -notcontains $_ } | Select-Object -Last 1
    if ($kept) { @{ Path = $kept; Sha256 = Get-Sha256 $kept } }
}
