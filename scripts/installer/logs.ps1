# The node's logs: the last lines after a failure, and one file with all of them for -CollectLogs.

$EventLimit = 5000
$LogTailBytes = 2MB

# Oldest first. The agent never registers its event source, so -ProviderName fails and Message is empty.
function Get-AgentEvents([int] $Count, [datetime] $Since = [datetime]::MinValue) {
    $query = "*[System[Provider[@Name='$ServiceName']]]"
    $entries = @(Get-WinEvent -LogName Application -FilterXPath $query -MaxEvents $Count -ErrorAction SilentlyContinue)
    [Array]::Reverse($entries)
    foreach ($entry in $entries) {
        if ($entry.TimeCreated -lt $Since) { continue }
        # Only the event's ID tells a fatal line from an error.
        $level = if (3, 4, 13, 14 -contains $entry.Id) { 'fatal' } elseif ($entry.Level -eq 2) { 'error' } elseif ($entry.Level -eq 3) { 'warning' } else { 'info' }
        $text = @(foreach ($property in $entry.Properties) { $property.Value }) -join ' '
        [pscustomobject]@{ Time = $entry.TimeCreated; Level = $level; Text = $text.Trim() }
    }
}

# A service has no standard error, so these events are all that a Go panic in the agent leaves behind.
function Get-CrashEvents {
    $query = "*[System[Provider[@Name='Service Control Manager'] and (EventID=7031 or EventID=7034)] and EventData[Data='$ServiceName']]"
    $entries = @(Get-WinEvent -LogName System -FilterXPath $query -MaxEvents 100 -ErrorAction SilentlyContinue)
    [Array]::Reverse($entries)
    foreach ($entry in $entries) {
        [pscustomobject]@{ Time = $entry.TimeCreated; Level = 'error'; Text = "The $ServiceName service terminated unexpectedly." }
    }
}

# Older agents keep Calico's logs in \var\log.
function Get-ComponentLogs($Node) {
    foreach ($folder in "$($Node.Data)/agent/logs", "$($Node.Data)/agent/containerd") {
        if ([IO.Directory]::Exists($folder)) { [IO.Directory]::GetFiles((Get-FullPath $folder), '*.log') | Sort-Object }
    }
    'calico-node', 'felix', 'confd' | ForEach-Object { Get-FullPath "/var/log/$_.log" } | Where-Object { [IO.File]::Exists($_) }
}

# The whole lines at the end of a log that its program still has open.
function Read-Tail([string] $Path, [long] $Bytes) {
    try { $stream = [IO.File]::Open($Path, 'Open', 'Read', 'ReadWrite, Delete') } catch { return "Could not be read: $_" }
    try {
        $reader = [IO.StreamReader]::new($stream)
        if ($stream.Length -gt $Bytes) {
            $stream.Position = $stream.Length - $Bytes
            $null = $reader.ReadLine()
        }
        # A power cut can leave zero bytes in a log, and the collected file must stay text.
        ($reader.ReadToEnd() -replace '\x00').TrimEnd()
    } finally {
        $stream.Dispose()
    }
}

function Show-Log($Node, [datetime] $Since) {
    $lines = @(Get-AgentEvents 20 $Since | ForEach-Object { "  $($_.Text)" })
    $lines = if ($lines) { @("The service's last log lines:") + $lines } else { 'The service logged nothing.' }
    foreach ($log in Get-ComponentLogs $Node | Where-Object { [IO.File]::GetLastWriteTime($_) -ge $Since }) {
        $tail = (Read-Tail $log 16KB) -split '\r?\n' | Select-Object -Last 3 | ForEach-Object { "  $_" }
        $lines = @($lines) + "The end of ${log}:" + $tail
    }
    Write-Host (Hide-Secrets $Node ($lines -join [Environment]::NewLine))
}

# In local time, as the node's programs write their own logs.
function Format-Time([datetime] $Time) { $Time.ToString("yyyy-MM-dd'T'HH:mm:sszzz", [Globalization.CultureInfo]::InvariantCulture) }

function Format-Event($Entry) {
    'time="{0}" level={1} msg="{2}"' -f (Format-Time $Entry.Time), $Entry.Level, ($Entry.Text -replace '\s*\n\s*', ' ')
}

function Get-Versions($Node) {
    "node: $([Environment]::MachineName)"
    "collected: $(Format-Time (Get-Date))"
    "windows: $([Environment]::OSVersion.Version)"
    "powershell: $($PSVersionTable.PSVersion)"
    "service: $(Select-First (Get-Field (Get-Agent) 'State') 'none')"
    "command line: $($Node.CommandLine)"
    try { & $Node.Exe --version | ForEach-Object { "exe: $_" } } catch { "exe: $($Node.Exe) could not be run: $_" }
    try { $image = Get-Setting $Node 'runtime-image' } catch { $image = $null }
    if ($image) { "runtime-image: $($image.Value)"; "runtime-image from: $($image.From)" }
    "managed by Rancher: $(Test-RancherNode $Node)"
    foreach ($folder in $Node.Runtimes, $Node.Images | Where-Object { [IO.Directory]::Exists($_) }) {
        [IO.Directory]::GetFileSystemEntries($folder) | Sort-Object | ForEach-Object { "on disk: $_" }
    }
    foreach ($folder in Get-PatchedFolders $Node) { "patched: $folder holds $([IO.File]::ReadAllText("$folder/$PatchMarker"))" }
    foreach ($process in Get-ProcessUnder $Node.Runtimes, $Node.BinLink) { "running: $($process.Path) (process $($process.Id))" }
}

# The heading is added after the secrets are hidden, since a token such as "rke2" or "config" would change it.
function Format-Part($Node, [string] $Heading, [string[]] $Lines) {
    "==> $Heading <=="
    if ($Lines) { Hide-Secrets $Node ($Lines -join "`r`n") }
}

# `rke2-xtask doctor --log` knows the file by its first line, and its parts by the lines with arrows.
function Export-Logs($Node) {
    $name = "rke2-logs-$([Environment]::MachineName)-$([DateTime]::UtcNow.ToString('yyyyMMdd-HHmmss')).txt"
    $path = Get-FullPath (Select-First $LogFile $name)
    if (Test-Path -LiteralPath $path) { throw "$path exists already. Give -LogFile the name of a new file." }
    if (-not $PSCmdlet.ShouldProcess($path, 'Write the logs')) { return }
    $lines = @(
        'rke2-xtask node logs, format 1'
        Format-Part $Node 'versions' @(Get-Versions $Node)
        Format-Part $Node "config: the service's environment" @(Get-PublicEnvironment)
        foreach ($file in Get-ConfigFiles $Node) { Format-Part $Node "config: $file" @(Get-PublicConfig $file) }
        Format-Part $Node 'log: Application events' @(Get-AgentEvents $EventLimit | ForEach-Object { Format-Event $_ })
        Format-Part $Node 'log: System events' @(Get-CrashEvents | ForEach-Object { Format-Event $_ })
        foreach ($log in Get-ComponentLogs $Node) { Format-Part $Node "log: $log" (Read-Tail $log $LogTailBytes) }
        ''
    )
    [IO.File]::WriteAllText($path, ($lines -join "`r`n"))
    Write-Host "Wrote $path. On a machine that has the tool, run: rke2-xtask doctor --log $([IO.Path]::GetFileName($path))"
}
