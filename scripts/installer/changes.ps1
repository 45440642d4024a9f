# Carrying out a plan. It is written to a journal first, so that it can be undone at any point.

# Copying comes before the service is stopped: it is slow, and it is what a full disk breaks.
function Copy-Beside([string] $Path, $File) {
    $null = [IO.Directory]::CreateDirectory([IO.Path]::GetDirectoryName($Path))
    Remove-File "$Path.partial"
    if ($File.Path) { [IO.File]::Copy($File.Path, "$Path.partial") } else { [IO.File]::WriteAllText("$Path.partial", $File.Text) }
    if ((Get-Sha256 "$Path.partial") -ne $File.Sha256) { throw "$($File.Path) changed while it was copied." }
}

# The file at the change's path is neither the new one nor the old one, which Rancher may have put back.
function Test-Foreign($Change) {
    $now = Get-Sha256 $Change.Path
    $now -and $now -ne $Change.Sha256 -and $now -ne (Get-Sha256 $Change.Backup)
}

# The file `.moved` says that all the old files have left, so that whatever is in the folder afterwards is new.
function Switch-Folder($Change) {
    Move-Folder $Change.Path $Change.Backup
    $null = [IO.Directory]::CreateDirectory([IO.Path]::GetDirectoryName($Change.Backup))
    [IO.File]::WriteAllText("$($Change.Backup).moved", '')
    if ($Change.Source) { Move-Folder $Change.Source $Change.Path }
}

function Undo-Folder($Change) {
    if ([IO.File]::Exists("$($Change.Backup).moved")) {
        Move-Folder $Change.Path "$($Change.Backup).undone"
        Remove-File "$($Change.Backup).moved"
    }
    Move-Folder $Change.Backup $Change.Path
}

# A shim that still runs cannot be deleted, and is left for a later install.
function Clear-SetAside($Node) {
    if (-not [IO.Directory]::Exists($Node.SetAside) -or [IO.File]::Exists($Node.Pending)) { return }
    $needed = @(Get-Field (Read-Record $Node.Last) 'Folders' | ForEach-Object { $_.Backup; "$($_.Backup).moved" })
    foreach ($path in [IO.Directory]::GetFileSystemEntries($Node.SetAside) | Where-Object { $needed -notcontains $_ }) {
        Remove-Item -LiteralPath $path -Recurse -Force -ErrorAction SilentlyContinue
    }
}

function Undo-Pending($Node) {
    $journal = Read-Record $Node.Pending
    Stop-Agent $Node
    foreach ($change in $journal.Changes) {
        Remove-File "$($change.Path).partial"
        if (Test-Foreign $change) { continue }
        if (-not $change.Backup) { Remove-File $change.Path }
        elseif ([IO.File]::Exists($change.Backup)) { Move-File $change.Backup $change.Path }
    }
    Get-Field $journal 'Folders' | ForEach-Object { Undo-Folder $_ }
    if (Get-Agent) { Get-Field $journal 'ServicePath' | ForEach-Object { Set-ServicePath $_.Before } }
    Write-Placed $Node $journal.PlacedBefore
    if ($journal.NewService -and (Get-Agent)) { Invoke-ServiceControl delete $ServiceName }
    Remove-File $Node.Pending
    Clear-SetAside $Node
    Write-Host "Put back what was there before $($journal.Version)"
    if ($journal.WasRunning) { Start-Agent $Node }
}

# One install can be rolled back. A mere repair or restart does not use that up.
function Complete-Journal($Node, $Plan) {
    $patches = @($Plan.Folders | Where-Object { -not $_.IsRepair })
    if (-not ($Plan.Changes -or $Plan.NewService -or $Plan.ServicePath -or $patches)) { return Remove-File $Node.Pending }
    $disposable = @(Get-DisposableBackups $Node)
    Write-Placed $Node $Plan.PlacedAfter
    Move-File $Node.Pending $Node.Last
    foreach ($backup in $disposable) { Remove-File $backup }
}

function Invoke-Plan($Node, $Target, $Plan) {
    try {
        foreach ($change in $Plan.Changes) { if ($change.Sha256) { Copy-Beside $change.Path $Target.Files[$change.Path] } }
        foreach ($folder in $Plan.Folders) { if ($folder.Source) { Expand-Runtime $Target $folder.Source } }
        Write-Json $Node.Pending $Plan
        Stop-Agent $Node
        foreach ($folder in $Plan.Folders) { Switch-Folder $folder }
        foreach ($change in $Plan.Changes) {
            if ($change.Backup) { Move-File $change.Path $change.Backup }
            if ($change.Sha256) { Move-File "$($change.Path).partial" $change.Path }
        }
        if ($Plan.NewService) { Register-Agent $Node }
        foreach ($change in $Plan.ServicePath) { Set-ServicePath $change.After }
        $started = (Get-Date).AddSeconds(-1)
        try { Start-Agent $Node } catch { Show-Log $Node $started; throw }
        if (-not $NoWait) { Wait-Healthy $Node $Target $started }
        Complete-Journal $Node $Plan
    } finally {
        # This also runs on Ctrl-C. Its own failure must not hide the one that led here.
        try {
            foreach ($change in $Plan.Changes) { Remove-File "$($change.Path).partial" }
            if ([IO.File]::Exists($Node.Pending)) { Undo-Pending $Node } else { Clear-SetAside $Node }
        } catch {
            $Host.UI.WriteErrorLine("error: Could not finish putting things back: $_ Run this script with -Rollback.")
        }
    }
}
