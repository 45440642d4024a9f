# The plan: the changes that take the node to its target. Working it out changes nothing.

function Get-Timestamp { [DateTime]::UtcNow.ToString('yyyyMMdd-HHmmss-fff', [Globalization.CultureInfo]::InvariantCulture) }

# With no $File, the change removes $Path. The old file stays beside it, under a name that no agent reads.
function New-FileChange($Node, $Placed, $Target, [string] $Path, $File) {
    $old = if ($Placed[$Path]) { $Placed[$Path].Sha256 } else { Get-Sha256 $Path }
    $change = [pscustomobject]@{ Path = $Path; Source = $null; Sha256 = $null; Backup = $null; WasOurs = $false }
    if ($File) { $change.Source = $File.Path; $change.Sha256 = $File.Sha256 }
    if ($old -eq $change.Sha256) { return }
    if ($old) {
        $change.Backup = "$Path.before-$(Get-Timestamp)"
        # The next install deletes such a copy. An official file's is kept, unless a release replaces it or it is kept already.
        $change.WasOurs = $Placed[$Path] -and ($Placed[$Path].Role -ne 'official' -or $Target.Role -eq 'official')
        if (Get-KeptCopy $Node $Path | Where-Object { $_.Sha256 -eq $old }) { $change.WasOurs = $true }
    }
    $change
}

function Get-FileChanges($Node, $Placed, $Target) {
    foreach ($path in @($Target.Files.Keys) + $Target.Retired | Select-Object -Unique) {
        New-FileChange $Node $Placed $Target $path $Target.Files[$path]
    }
}

# The folder's files go to Backup. Those of Source then take their place, or else the agent extracts its image again.
function New-FolderChange($Node, $Target, [string] $Path, [switch] $Fill) {
    $backup = [IO.Path]::Combine($Node.SetAside, [IO.Path]::GetRandomFileName())
    $isRepair = $Target.Role -ne 'patch' -and -not (Test-Holds $Path $PatchMarker)
    [pscustomobject]@{ Path = $Path; Source = "$(if ($Fill) { "$backup.new" })"; Backup = $backup; IsRepair = $isRepair }
}

function Test-Stale($Placed, $Target, $Changes, [string] $Folder) {
    if ($Repair) { return $true }
    if ($Target.Role -eq 'patch') { if (-not (Test-Holds $Folder 'charts', '.extracted')) { return $true } }
    elseif (Test-Holds $Folder $PatchMarker) { return $true }
    if ($Target.Programs) { return [bool] (Get-WrongFiles $Folder $Target.Programs) }
    # With no list of the programs, a folder is stale if the archive that it came from goes away.
    $leaving = $Changes | ForEach-Object { $Placed[$_.Path] } | Where-Object { $_ -and $_.Path -match '\.tar\.\w+$' -and $_.Image }
    [bool] ($leaving | Where-Object { (Get-Tag $_.Image) -ceq (Get-Tag $Target.Image) })
}

function Get-FolderChanges($Node, $Placed, $Target, $Changes) {
    $folders = @(Get-RuntimeFolders $Node $Target.Image)
    if ($Target.Role -eq 'patch') { $folders = @($folders + (Get-OwnFolder $Node $Target.Image) | Select-Object -Unique) }
    foreach ($folder in $folders) {
        if (Test-Stale $Placed $Target $Changes $folder) {
            # Filling is surer, since the agent takes any one of the archives that hold the name.
            New-FolderChange $Node $Target $folder -Fill:([bool] ($Target.Archive -and $Target.Programs))
        } elseif ($Changes -and -not (Test-Holds $folder 'charts')) {
            # The agent will extract into it again, which fails while a pod's shim runs from it.
            New-FolderChange $Node $Target $folder
        }
    }
    # Another exe's patch would come back with that exe.
    foreach ($folder in Get-PatchedFolders $Node | Where-Object { $folders -notcontains $_ }) { New-FolderChange $Node $Target $folder }
}

# The service's own PATH counts at once, whereas a service may see the machine's only after a reboot.
function Get-PathChange($Node, $Target) {
    if (-not (Test-SpoilsPath $Target.ExeVersion)) { return }
    $path = "$((Get-AgentVariable 'PATH').Value)"
    if ($path.Split(';') | Select-Object -Skip 1 | Where-Object { $_.TrimEnd('\') -eq $Node.BinLink }) { return }
    @{ Before = "$(@(Get-ServiceEnvironment) -like 'PATH=*' | Select-Object -Last 1)"; After = "PATH=;$($Node.BinLink);$path" }
}

function Get-PlacedAfter($Placed, $Target, $Changes) {
    $changed = @($Changes | ForEach-Object { $_.Path })
    $after = $Placed.Clone()
    foreach ($path in $changed) { $after.Remove($path) }
    foreach ($path in $Target.Files.Keys) {
        $file = $Target.Files[$path]
        if ($changed -contains $path -or (Get-Field $Placed[$path] 'Role') -eq 'patch') {
            $after[$path] = @{ Path = $path; Sha256 = $file.Sha256; Role = $file.Role; Image = $file.Image }
        }
    }
    $after.Values
}

# The plan is written down as the journal, so it holds no secret. Version 5.1 writes "no output" as {}, hence the @() and "".
function Get-Plan($Node, $Placed, $Target) {
    $service = Get-Agent
    $changes = @(Get-FileChanges $Node $Placed $Target)
    @{
        Format = $RecordFormat; Version = $Target.Version
        Changes = $changes; Folders = @(Get-FolderChanges $Node $Placed $Target $changes); ServicePath = @(Get-PathChange $Node $Target)
        PlacedBefore = @($Placed.Values); PlacedAfter = @(Get-PlacedAfter $Placed $Target $changes)
        NewService = -not $service; WasRunning = [bool] ($service -and $service.State -ne 'Stopped')
    }
}

function Format-Plan($Plan) {
    foreach ($change in $Plan.Changes) { "To $(if ($change.Sha256) { 'place' } else { 'remove' }): $($change.Path)" }
    foreach ($folder in $Plan.Folders) { "To $(if ($folder.Source) { 'fill' } else { 'clear' }): $($folder.Path)" }
    if ($Plan.ServicePath) { "To set: the $ServiceName service's PATH, through which this release finds its programs" }
}
