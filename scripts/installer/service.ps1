# The service and its processes.

function Get-Agent { Get-CimInstance -ClassName Win32_Service -Filter "Name = '$ServiceName'" }

function Get-ProcessUnder([string[]] $Folders) {
    foreach ($process in Get-CimInstance -ClassName Win32_Process) {
        $path = $process.ExecutablePath
        if ($path -and ($Folders | Where-Object { Test-Under $path $_ })) {
            [pscustomobject]@{ Id = $process.ProcessId; Path = $path; CommandLine = "$($process.CommandLine)" }
        }
    }
}

function Test-Shim($Process) { [IO.Path]::GetFileName($Process.Path) -like 'containerd-shim*' }

function Test-Ended([int] $Id) { -not (Get-Process -Id $Id -ErrorAction SilentlyContinue) }

function Stop-ById([int] $Id, [string] $Path) {
    Write-Host "Ending process $Id ($Path)"
    Stop-Process -Id $Id -Force -ErrorAction SilentlyContinue
    if (-not (Wait-Until { Test-Ended $Id } $TimeoutSeconds)) { throw "Process $Id ($Path) does not end." }
}

function Stop-Agent($Node) {
    $service = Get-Agent
    $agentId = 0
    if ($service -and $service.State -ne 'Stopped') {
        Write-Host "Stopping the $ServiceName service"
        $agentId = $service.ProcessId
        # A service that is starting or stopping refuses the request; the wait covers that.
        Stop-Service -Name $ServiceName -Force -NoWait -ErrorAction SilentlyContinue
        $null = Wait-Until { (Get-Agent).State -eq 'Stopped' } $TimeoutSeconds
    }
    # The agent reports that it has stopped, and then waits for its children.
    if ($agentId -and -not (Wait-Until { Test-Ended $agentId } ([Math]::Min(15, $TimeoutSeconds)))) {
        Stop-ById $agentId $Node.Exe
    }
    foreach ($process in Get-ProcessUnder $Node.Runtimes, $Node.BinLink) {
        if (-not (Test-Shim $process)) { Stop-ById $process.Id $process.Path }
    }
}

function Start-Agent($Node) {
    # Windows restarts a failed service after a delay, which may have run out during the swap.
    if ((Get-Agent).State -ne 'Stopped') { Stop-Agent $Node }
    Write-Host "Starting the $ServiceName service"
    Start-Service -Name $ServiceName
}

function Invoke-ServiceControl {
    $output = sc.exe @args
    if ($LASTEXITCODE -ne 0) { throw "sc.exe $args failed: $output" }
}

# The same service that `rke2.exe agent service --add` makes.
function Register-Agent($Node) {
    Write-Host "Registering the $ServiceName service"
    $commandLine = '"{0}" agent --config "{1}"' -f $Node.Exe, $Node.Config
    $null = New-Service -Name $ServiceName -BinaryPathName $commandLine -StartupType Automatic
    Invoke-ServiceControl failure $ServiceName reset= 30 actions= restart/30000
}

# $Entry is PATH=VALUE. Without one, the service has the machine's PATH.
function Set-ServicePath([string] $Entry) {
    [string[]] $variables = @(@(Get-ServiceEnvironment) -notlike 'PATH=*') + $Entry | Where-Object { $_ }
    if ($variables) { $null = New-ItemProperty -LiteralPath $ServiceKey -Name Environment -PropertyType MultiString -Value $variables -Force }
    else { Remove-ItemProperty -LiteralPath $ServiceKey -Name Environment -ErrorAction SilentlyContinue }
}
