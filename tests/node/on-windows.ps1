# Runs the installer with no stand-ins: Windows' own service manager, event log, processes and access rights.
# It registers a service named rke2, so it is for a machine that will be thrown away.
#Requires -RunAsAdministrator
param([Parameter(Mandatory = $true)] [string] $Builds)

Set-StrictMode -Version 2
$ErrorActionPreference = 'Stop'
if (Get-Service rke2 -ErrorAction SilentlyContinue) { throw 'This machine has an rke2 service already.' }

$root = "$env:SystemDrive\rke2 test"
$data = "$root\data"
$config = "$root\config.yaml"

function Assert-That([string] $What, $Holds) {
    if (-not $Holds) { throw "Not so: $What" }
    Write-Host "ok: $What"
}

function Invoke-Installer([string] $Build, [int] $ExitCode, [string] $Says, [string[]] $Parameters = @()) {
    # Otherwise a line on standard error would end this script.
    $ErrorActionPreference = 'Continue'
    $script = (Resolve-Path "$Builds\$Build\Install-Rke2Build.ps1").Path
    $output = powershell.exe -NoProfile -ExecutionPolicy Bypass -File $script -Prefix "$root\usr" -Config $config `
        -StableSeconds 5 -TimeoutSeconds 20 @Parameters 2>&1 | ForEach-Object { "$_" }
    $output | Write-Host
    Assert-That "$Build $Parameters exits with $ExitCode" ($LASTEXITCODE -eq $ExitCode)
    # The console breaks a long warning into lines.
    Assert-That "it says: $Says" ("$output" -replace '\s').Contains(($Says -replace '\s'))
}

function Get-Accounts([string] $Path) {
    $rules = (Get-Acl $Path).GetAccessRules($true, $true, [Security.Principal.SecurityIdentifier])
    ($rules | ForEach-Object { $_.IdentityReference.Value } | Sort-Object -Unique) -join ' '
}

function Assert-Protected {
    foreach ($path in $data, "$data\agent\images") {
        Assert-That "only SYSTEM and Administrators can use $path" ((Get-Accounts $path) -eq 'S-1-5-18 S-1-5-32-544')
    }
}

function Test-ExeIs([string] $Build) {
    (Get-FileHash "$root\usr\bin\rke2.exe").Hash -eq (Get-FileHash "$Builds\$Build\rke2-windows-amd64.exe").Hash
}

$null = New-Item -ItemType Directory "$config.d"
$settings = @{ 'data-dir' = $data; token = 'hush-hush' }
Set-Content "$config.d\50-rancher.yaml" (ConvertTo-Json $settings)
Set-Content $config 'programs: [[containerd.exe], [kubelet.exe], [calico-node.exe, -felix]]'

# A socket that is bound and does not listen refuses every connection.
$deadServer = [Net.Sockets.Socket]::new('InterNetwork', 'Stream', 'Tcp')
$deadServer.Bind([Net.IPEndPoint]::new([Net.IPAddress]::Loopback, 0))
$deadUrl = "https://$($deadServer.LocalEndPoint)"
Set-Content "$config.d\server.yaml" "server: $deadUrl"
Invoke-Installer sound 1 'cannot be reached'
Assert-That 'a refused run makes no data folder' (-not (Test-Path $data))
Remove-Item "$config.d\server.yaml"

Invoke-Installer sound 0 'Steady: kubelet.exe'
Assert-Protected
Assert-That 'the service runs' ((Get-Service rke2).Status -eq 'Running')

$null = New-Item -ItemType File -Force "$data\agent\etc\cni\10-calico.conf"
$null = icacls.exe $data /grant '*S-1-5-32-545:(OI)(CI)M'
Invoke-Installer sound 0 'Users could write there'
Assert-Protected

# A pod's shim runs from the runtime folder, and must outlive every change to that folder.
$bin = (Get-Item "$data\data\*\bin").FullName
Copy-Item "$bin\kubelet.exe" "$bin\containerd-shim-runhcs-v1.exe"
$shim = Start-Process "$bin\containerd-shim-runhcs-v1.exe" -PassThru
Invoke-Installer sound 0 'To fill'
Assert-That 'the shim still runs' (-not $shim.HasExited)
$shim.Kill()
Invoke-Installer broken 1 'cannot load the dataplane' '-ImagesOnly'
Invoke-Installer sound 0 'already installed and running'

Invoke-Installer broken 1 'cannot load the dataplane'
Assert-That 'the sound exe is back' (Test-ExeIs sound)
Invoke-Installer broken 0 'Not checked: the server' '-NoWait'
Assert-That 'the broken exe is placed' (Test-ExeIs broken)
Invoke-Installer broken 0 'Put back' '-Rollback'
Invoke-Installer sound 0 'Steady: calico-node.exe -felix'

$key = 'HKLM:\SYSTEM\CurrentControlSet\Services\rke2'
$null = New-ItemProperty $key -Name Environment -PropertyType MultiString -Value "RKE2_URL=$deadUrl", 'RKE2_TOKEN=hush-too'
Invoke-Installer broken 1 "named in the service's RKE2_URL"

Stop-Process -Id (Get-CimInstance Win32_Service -Filter "Name = 'rke2'").ProcessId -Force
Start-Sleep -Seconds 5
Invoke-Installer sound 0 'Wrote' '-CollectLogs', '-LogFile', "$root\logs.txt"
$logs = [IO.File]::ReadAllText("$root\logs.txt")
foreach ($text in 'exe: agent version', 'level=info msg="running from', 'terminated unexpectedly', 'RKE2_TOKEN=<removed>') {
    Assert-That "the logs hold: $text" $logs.Contains($text)
}
Assert-That 'the logs hold no token' (-not $logs.Contains('hush'))

$null = sc.exe delete rke2
