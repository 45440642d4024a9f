# Stands in for Windows' calls about services, processes, the event log and access rights, and for nothing else.
#
# The service lives in the folder $env:SERVICE_STATE, so that it outlasts one run of the installer. Its command line
# really runs, under Wine. A test injects a fault by creating a file there: `deaf`, `idle`, `power-cut`, `no-acl`
# or `no-Containers`. The file `environment` holds the service's own variables, and `crashed` is a crash in the System log.
# The lines of `events` take the place of the agent's log, and are always new unless they start with `old: `.

function Test-State($Name) { [IO.File]::Exists("$env:SERVICE_STATE/$Name") }
function Read-State($Name) { [IO.File]::ReadAllText("$env:SERVICE_STATE/$Name").Trim() }
function Remove-State($Name) { [IO.File]::Delete("$env:SERVICE_STATE/$Name") }
function Add-Call($Text) { [IO.File]::AppendAllText("$env:SERVICE_STATE/calls", "$Text`n") }

# Wine names a process by its Windows path, on drive Z.
function Get-WindowsProcesses {
    foreach ($folder in [IO.Directory]::GetDirectories('/proc') -match '/\d+$') {
        try { $words = [IO.File]::ReadAllText("$folder/cmdline").Split([char] 0) } catch { continue }
        $path = $words[0] -replace '^Z:' -replace '\\', '/'
        if ($path -like '*.exe') {
            [pscustomobject]@{ ProcessId = [int] $folder.Substring(6); ExecutablePath = $path; CommandLine = "$words" }
        }
    }
    # Windows gives no path for its own first processes.
    [pscustomobject]@{ ProcessId = 4; ExecutablePath = $null; CommandLine = $null }
}

function Get-CimInstance($ClassName, $Filter) {
    if ($ClassName -eq 'Win32_Process') { return Get-WindowsProcesses }
    if ("$ClassName $Filter" -ne "Win32_Service Name = 'rke2'") { throw "unexpected query: $ClassName $Filter" }
    if (-not (Test-State command-line)) { return }
    $service = [pscustomobject]@{ PathName = Read-State command-line; State = 'Stopped'; ProcessId = 0 }
    if ((Test-State pid) -and -not (Test-State ended)) {
        $service.State = 'Running'
        $service.ProcessId = [int] (Read-State pid)
    }
    $service
}

function New-Service($Name, $BinaryPathName, $StartupType) {
    Add-Call "register $Name $StartupType"
    [IO.File]::WriteAllText("$env:SERVICE_STATE/command-line", $BinaryPathName)
}

function sc.exe {
    Add-Call "sc $args"
    if ($args[0] -eq 'delete') { Remove-State command-line }
    $global:LASTEXITCODE = 0
}

function Start-Service($Name) {
    if (Test-State power-cut) {
        Remove-State power-cut
        Stop-Process -Id $PID -Force
    }
    Add-Call "start $Name"
    'pid', 'ended', 'log' | ForEach-Object { Remove-State $_ }
    # .NET splits this string by Windows' rules.
    $null = [Diagnostics.Process]::Start('sh', "`"$PSScriptRoot/service.sh`" `"$env:SERVICE_STATE`" $(Read-State command-line)")
    while (-not (Test-State pid)) { Start-Sleep -Milliseconds 20 }
    if (Test-State awaited) {
        while (-not (Test-State ended) -and -not (Read-State log).Contains((Read-State awaited))) { Start-Sleep -Milliseconds 100 }
        Remove-State awaited
    }
}

function Stop-Service {
    [CmdletBinding()] param($Name, [switch] $Force, [switch] $NoWait)
    Add-Call "stop $Name"
    if (-not (Test-State deaf)) { Stop-Process -Id (Read-State pid) -Force }
}

function Get-ItemProperty {
    [CmdletBinding()] param($LiteralPath)
    if ($LiteralPath -ne 'HKLM:\SYSTEM\CurrentControlSet\Services\rke2') { throw "unexpected key: $LiteralPath" }
    if (Test-State environment) { [pscustomobject]@{ Environment = (Read-State environment) -split '\n' } }
    elseif (Test-State command-line) { [pscustomobject]@{ Start = 2 } }
}

function New-ItemProperty($LiteralPath, $Name, $PropertyType, $Value, [switch] $Force) {
    if ("$Name $PropertyType $Force" -ne 'Environment MultiString True') { throw "unexpected value: $Name $PropertyType" }
    [IO.File]::WriteAllText("$env:SERVICE_STATE/environment", $Value -join "`n")
}

function Remove-ItemProperty {
    [CmdletBinding()] param($LiteralPath, $Name)
    Remove-State $Name.ToLower()
}

function Get-WindowsFeature($Name) { @{ InstallState = if (Test-State "no-$Name") { 'Available' } else { 'Installed' } } }

# Newest first, and with no Message. The agent's last words get the ID that RKE2 gives to a fatal line.
function Get-WinEvent {
    [CmdletBinding()] param($LogName, $FilterXPath, $MaxEvents)
    $file = if ($LogName -eq 'System') { 'crashed' } elseif (Test-State events) { 'events' } else { 'log' }
    if (-not (Test-State $file)) { return }
    $lines = @([IO.File]::ReadAllLines("$env:SERVICE_STATE/$file") | Select-Object -Last $MaxEvents)
    [Array]::Reverse($lines)
    $time = [IO.File]::GetLastWriteTime("$env:SERVICE_STATE/$file")
    foreach ($line in $lines) {
        if ($file -eq 'events') { $time = (Get-Date).AddMinutes(-[int] ($line -like 'old: *')) }
        $line = $line -replace '^old: '
        $id, $level = if ($line -like 'error: *') { 4, 2 } else { 1, 4 }
        [pscustomobject]@{ TimeCreated = $time; Id = $id; Level = $level; Properties = @([pscustomobject]@{ Value = $line }) }
    }
}

# A folder of mode 700 is protected. Any other has what C:\ passes on, which lets Users add files and folders.
function Get-Acl($LiteralPath) {
    $rights = [ordered]@{ 'S-1-5-18' = 0x1f01ff; 'S-1-5-32-544' = 0x1f01ff }
    if ([int] [IO.File]::GetUnixFileMode($LiteralPath) -band 63) {
        $rights += @{ 'S-1-3-0' = 0x10000000; 'S-1-5-32-545' = 0x6; 'S-1-5-11' = 0x1200a9 }
    }
    $rules = foreach ($sid in $rights.Keys) {
        [pscustomobject]@{ AccessControlType = 'Allow'; FileSystemRights = $rights[$sid]; IdentityReference = @{ Value = $sid } }
    }
    [pscustomobject]@{ Rules = $rules; Sddl = '' } |
        Add-Member -PassThru ScriptMethod GetOwner { @{ Value = 'S-1-5-32-544' } } |
        Add-Member -PassThru ScriptMethod GetAccessRules { $this.Rules } |
        Add-Member -PassThru ScriptMethod SetSecurityDescriptorSddlForm { $this.Sddl = $args[0] }
}

function Set-Acl($LiteralPath, $AclObject) {
    if (Test-State no-acl) { throw 'This volume has no access rights.' }
    [IO.File]::WriteAllText("$env:SERVICE_STATE/sddl", $AclObject.Sddl)
    [IO.File]::SetUnixFileMode($LiteralPath, 'UserRead, UserWrite, UserExecute')
}

$ExecutionContext.InvokeCommand.PreCommandLookupAction = {
    param($Name, $Lookup)
    if ($Name -like '/*.exe' -and [IO.File]::Exists($Name)) { $Lookup.CommandScriptBlock = { wine $Name @args }.GetNewClosure() }
}
