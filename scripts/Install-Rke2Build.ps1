<#
.SYNOPSIS
Installs the build or RKE2 release in this folder on a Windows node, offline.

.DESCRIPTION
Checks the files and the server, stops the rke2 service, swaps in the agent and its image archive,
and starts the service again. Unless containerd, kubelet and the CNI's programs then stay up, it
puts everything back and shows the service's log.

.PARAMETER ImagesOnly
Keep the node's rke2.exe. Put this build's programs in that exe's runtime folder, until it is upgraded.

.PARAMETER Repair
Extract the runtime folder again, even if it looks right.

.PARAMETER FixRights
Install and restart nothing. Limit the data folder to SYSTEM and Administrators if others can write to it.

.PARAMETER NoWait
Place the files and start the service, without checking the server or waiting for the node.

.PARAMETER Rollback
Undo the last install.

.PARAMETER RestoreOfficial
Go back to the official exe and its archive, however many builds were installed since.

.PARAMETER CollectLogs
Install nothing. Write the node's logs, versions and config, without secrets, to one file.

.PARAMETER LogFile
The file for -CollectLogs. The default is rke2-logs-NODE-TIME.txt in the current folder.

.PARAMETER Prefix
On a node with no rke2 service yet, the agent goes to bin\rke2.exe under this folder.

.PARAMETER Config
On a node with no rke2 service yet, the config file to register it with.

.PARAMETER WindowsBuild
The Windows build number to pick an archive for. The default is this machine's.

.PARAMETER TimeoutSeconds
How long to wait for each step: the service's stop, the extraction and the programs' start.

.PARAMETER StableSeconds
How long the service and its programs must keep their process IDs after that.
#>
#Requires -Version 5.1
#Requires -RunAsAdministrator
[CmdletBinding(SupportsShouldProcess = $true, DefaultParameterSetName = 'Install', PositionalBinding = $false)]
param(
    [Parameter(ParameterSetName = 'Install')] [switch] $ImagesOnly,
    [Parameter(ParameterSetName = 'Install')] [switch] $Repair,
    [Parameter(ParameterSetName = 'Rollback')] [switch] $Rollback,
    [Parameter(ParameterSetName = 'Official', Mandatory = $true)] [switch] $RestoreOfficial,
    [Parameter(ParameterSetName = 'Rights', Mandatory = $true)] [switch] $FixRights,
    [Parameter(ParameterSetName = 'Logs', Mandatory = $true)] [switch] $CollectLogs,
    [Parameter(ParameterSetName = 'Logs')] [string] $LogFile,
    [switch] $NoWait,
    [string] $Prefix = $env:CATTLE_AGENT_BIN_PREFIX,
    [string] $Config = '/etc/rancher/rke2/config.yaml',
    [int] $WindowsBuild = [Environment]::OSVersion.Version.Build,
    [ValidateRange(1, 86400)] [int] $TimeoutSeconds = 300,
    [ValidateRange(0, 86400)] [int] $StableSeconds = 30
)

Set-StrictMode -Version 2
$ErrorActionPreference = 'Stop'

$BuildFolder = $PSScriptRoot
$ServiceName = 'rke2'
$ServiceKey = "HKLM:\SYSTEM\CurrentControlSet\Services\$ServiceName"
$ExeName = 'rke2-windows-amd64.exe'
$RuntimeDropInName = '50-runtime-image.yaml'
$WindowsNames = @{ 17763 = '1809'; 20348 = 'ltsc2022'; 26100 = '2025' }
$SecretPatterns = [IO.File]::ReadAllText("$PSScriptRoot/installer/secret-patterns.txt")

. "$PSScriptRoot/installer/files.ps1"
. "$PSScriptRoot/installer/build.ps1"
. "$PSScriptRoot/installer/exe.ps1"
. "$PSScriptRoot/installer/settings.ps1"
. "$PSScriptRoot/installer/rights.ps1"
. "$PSScriptRoot/installer/service.ps1"
. "$PSScriptRoot/installer/runtime.ps1"
. "$PSScriptRoot/installer/server.ps1"
. "$PSScriptRoot/installer/secrets.ps1"
. "$PSScriptRoot/installer/logs.ps1"
. "$PSScriptRoot/installer/health.ps1"
. "$PSScriptRoot/installer/records.ps1"
. "$PSScriptRoot/installer/target.ps1"
. "$PSScriptRoot/installer/plan.ps1"
. "$PSScriptRoot/installer/changes.ps1"
. "$PSScriptRoot/installer/jobs.ps1"

$node = @{}
try {
    $node = Get-Node
    if ($CollectLogs) { Export-Logs $node }
    elseif ($FixRights) { Repair-DataFolder $node }
    elseif ($Rollback) { Undo-Install $node }
    else { Install-Target $node }
} catch {
    $Host.UI.WriteErrorLine("error: $_")
    exit 1
} finally {
    if ($node['Lock']) { $node.Lock.Dispose() }
}
exit 0
