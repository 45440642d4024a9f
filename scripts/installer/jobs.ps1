# Installing and rolling back.

# The lock is a file beside the records, which lasts until the script ends.
function Lock-Node($Node) {
    if ($WhatIfPreference -or $Node['Lock']) { return }
    New-DataFolder $Node
    $path = [IO.Path]::Combine([IO.Directory]::CreateDirectory($Node.State).FullName, 'lock')
    try { $Node.Lock = [IO.File]::Open($path, 'OpenOrCreate', 'ReadWrite', 'None') }
    catch { throw "Cannot lock $path. Is another install running?" }
}

# A node with no records is locked only once nothing can refuse the install, since a refused run must create nothing.
function Lock-NewNode($Node) {
    if ($Node['Lock']) { return }
    Lock-Node $Node
    if ([IO.File]::Exists($Node.Placed)) { throw 'Another install ran in the meantime. Run this one again.' }
}

# A node that lacks the feature can run the service, but no pod.
function Assert-ContainersFeature {
    if ((Get-Agent) -or -not (Get-Command Get-WindowsFeature -ErrorAction SilentlyContinue)) { return }
    if ((Get-WindowsFeature -Name Containers).InstallState -ne 'Installed') {
        throw 'The Containers feature is not installed. Run Install-WindowsFeature Containers, and restart the machine.'
    }
}

function Confirm-Installed($Node, $Target) {
    if ($WhatIfPreference -or $NoWait) { return Write-Host "$($Target.Version) is already in place. The node was not checked." }
    try { Wait-Healthy $Node $Target (Get-Date) }
    catch { throw "$_ $($Target.Version) was in place already, so nothing was put back." }
    Write-Host "$($Target.Version) is already installed and running."
}

function Show-Result($Node, $Target) {
    if ($NoWait) { Write-Host 'Not checked: the server, the archive and the programs. To check them, run this script again without -NoWait.' }
    $lasts = ''
    if ($Target.Role -eq 'patch') { $lasts = ' It lasts until rke2.exe is upgraded.' }
    elseif (-not $RestoreOfficial -and (Test-RancherNode $Node)) { $lasts = ' It lasts until Rancher puts its own rke2.exe back, which a reboot can cause.' }
    Write-Host "$(if ($NoWait) { 'Placed' } else { 'Installed' }) $($Target.Version).$lasts To go back, run this script with -Rollback."
}

function Install-Target($Node) {
    if (Get-OtherWriters $Node) { Repair-DataFolder $Node }
    Assert-Config $Node
    $build = if (-not $RestoreOfficial) { Read-Build }
    if ([IO.Directory]::Exists($Node.State)) { Lock-Node $Node }
    if ([IO.File]::Exists($Node.Pending) -and $PSCmdlet.ShouldProcess($Node.Pending, 'Undo an interrupted install')) {
        Undo-Pending $Node
    }
    $placed = Read-Placed $Node
    $target = if ($build) { Get-BuildTarget $Node $placed $build } else { Get-OfficialTarget $Node $placed }
    Remove-RuntimeDropIn $Node $placed $target
    Resolve-ImageSetting $Node $target
    Assert-ContainersFeature
    $plan = Get-Plan $Node $placed $target

    $steps = @(Format-Plan $plan)
    $isRunning = Get-Agent | Where-Object { $_.State -eq 'Running' }
    if (-not $steps -and $isRunning -and ($NoWait -or (Test-Extracted $Node $target.Image))) { return Confirm-Installed $Node $target }
    if (-not $NoWait) { Assert-Server $Node }
    $steps | ForEach-Object { Write-Host $_ }
    if (-not $PSCmdlet.ShouldProcess("service $ServiceName", "Install $($target.Version) and restart")) { return }
    Lock-NewNode $Node
    Invoke-Plan $Node $target $plan
    Show-Result $Node $target
}

function Confirm-RolledBack($Node, [datetime] $Since) {
    $setting = Get-Setting $Node 'runtime-image'
    $image = if ($setting) { $setting.Value } else { Get-ExeImage $Node (Read-Placed $Node) }
    if ($NoWait -or -not $image -or (Get-ServerFault $Node)) { return Write-Host 'Not checked: that the node comes up with these files.' }
    try { Wait-Healthy $Node (New-Target -Image $image) $Since }
    catch { throw "The earlier files are back, but the node does not run with them. $_" }
}

function Undo-Install($Node) {
    if ([IO.Directory]::Exists($Node.State)) { Lock-Node $Node }
    $path = $Node.Pending, $Node.Last | Where-Object { [IO.File]::Exists($_) } | Select-Object -First 1
    if (-not $path) { throw 'There is no install to roll back.' }
    $journal = Read-Record $path
    foreach ($change in $journal.Changes | Where-Object { $path -eq $Node.Last }) {
        if ($change.Backup -and -not [IO.File]::Exists($change.Backup)) { throw "Cannot roll back: $($change.Backup) is gone." }
        if (Test-Foreign $change) {
            throw "$($change.Path) was replaced after the install, and would be lost. Move it away to roll back."
        }
    }
    if (-not $PSCmdlet.ShouldProcess("service $ServiceName", "Roll back $($journal.Version)")) { return }
    if ($path -eq $Node.Last) { Move-File $path $Node.Pending }
    $started = (Get-Date).AddSeconds(-1)
    Undo-Pending $Node
    if ($journal.WasRunning) { Confirm-RolledBack $Node $started }
    if ([IO.File]::Exists($Node.RuntimeDropIn)) {
        Write-Host "The node has $($Node.RuntimeDropIn) again. Any install, or -RestoreOfficial, removes it. An upgrade by other means does not."
    }
}
