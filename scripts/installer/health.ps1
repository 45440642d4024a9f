# Whether the node came up. The service says little: it reports Running at once, retries its server for ever, and
# restarts its programs inside itself. So the node is judged by those programs.

$Felix = 'calico-node.exe -felix'
$KubeProxy = 'kube-proxy.exe'
$WaitingToJoin = 'Waiting to retrieve agent configuration|failed to get CA certs|Failed to validate connection|waiting for the server'
# What RKE2, and then the sample, log only once they have joined.
$Joined = '^(Checking local image archives|Pulling runtime image|Runtime image |Extracting |Setting up \w+ CNI|Windows bootstrap okay)|' +
    '^(Running (containerd|RKE2)|Logging containerd|(containerd|kubelet) exited)|^(found \S+ in|extracted|running from) |\.exe ended \('

# The agent starts kube-proxy only once the CNI has a source VIP. These words show that wait, for so many seconds:
# Calico's are repeated every 5 s and just stop if the cluster has no kube-proxy, and flannel's may come only once.
$WaitingForVip = @{ "^Can't find Calico_ep" = 15; '^Reserving an IP on flannel|flannel HNS network.*, retrying' = 330 }
$VipWaitOver = '^Running RKE2 kube-proxy|^Source VIP for kube-proxy was already|^No source VIP for kube-proxy'

# A program that the agent's log speaks of in these words must run too, whatever the node's files suggest.
$LoggedPrograms = @{
    '^Running RKE2 kube-proxy|^kube-proxy exited' = $KubeProxy
    '^(Felix|Calico) (Envs|exited|startup failed)' = $Felix
    '^Confd (Envs|exited)' = 'calico-node.exe -confd'
    '^Flanneld (Envs|exited)' = 'flanneld.exe'
}

# The agent learns the CNI from its cluster, and writes that CNI's config before it starts containerd.
function Get-CniProgram($Node) {
    if (-not [IO.Directory]::Exists($Node.Cni)) { return }
    $programs = @{ '10-calico.conf' = $Felix; '07-flannel.conflist' = 'flanneld.exe' }
    $newest = [IO.DirectoryInfo]::new($Node.Cni).GetFiles() | Sort-Object LastWriteTimeUtc | Select-Object -Last 1
    if ($newest) { $programs[$newest.Name] }
}

# Returns the programs that must run, each with the flag that tells it apart, and what cannot be checked.
function Get-Expectation($Node, [string] $Image) {
    $expected = @{ Programs = @(); Unchecked = @() }
    $folders = @(Get-RuntimeFolders $Node $Image)
    $whole = $folders | Where-Object { Test-Holds $_ '.extracted' }
    $holding = $folders | Where-Object { (Test-Holds $_ 'bin/containerd.exe') -or (Test-Holds $_ 'bin/kubelet.exe') }
    $replacedBy = [ordered]@{ 'containerd.exe' = 'container-runtime-endpoint'; 'kubelet.exe' = 'kubelet-path' }
    foreach ($program in $replacedBy.Keys) {
        if ($whole -and -not $holding) { $expected.Unchecked += "$program, which the runtime image does not hold" }
        elseif (Get-Setting $Node $replacedBy[$program]) { $expected.Unchecked += "$program, since $($replacedBy[$program]) is set" }
        else { $expected.Programs += $program }
    }
    $cni = Get-CniProgram $Node
    if ($cni) { $expected.Programs += $cni } else { $expected.Unchecked += 'the CNI, since the agent set up neither Calico nor flannel' }
    $expected
}

function Get-LoggedPrograms([datetime] $Since) {
    foreach ($entry in Get-AgentEvents 50 $Since) {
        foreach ($words in $LoggedPrograms.Keys) { if ($entry.Text -cmatch $words) { $LoggedPrograms[$words] } }
        # The sample agent's words.
        if ($entry.Text -cmatch '^([\w.-]+\.exe) ended \(') { $Matches[1] }
    }
}

# This looks at earlier events too, since the wait may have begun before the installer did.
function Test-WaitingForVip {
    $until = [datetime]::MinValue
    foreach ($entry in Get-AgentEvents 100) {
        if ($entry.Text -match $VipWaitOver) { $until = [datetime]::MinValue }
        foreach ($words in $WaitingForVip.Keys) {
            if ($entry.Text -match $words) { $until = $entry.Time.AddSeconds($WaitingForVip[$words]) }
        }
    }
    (Get-Date) -lt $until
}

# The program's process IDs as one string, which is empty if it does not run.
function Get-ProgramIds([string] $Program, $Processes) {
    $exe, $flag = $Program.Split(' ')
    $matching = $Processes | Where-Object { [IO.Path]::GetFileName($_.Path) -eq $exe -and $_.CommandLine -like "*$flag*" }
    ($matching | ForEach-Object { $_.Id } | Sort-Object) -join ', '
}

function Assert-SameService([int] $AgentId) {
    $service = Get-Agent
    if ($service.State -ne 'Running' -or $service.ProcessId -ne $AgentId) {
        throw "The $ServiceName service did not stay up. If its log says that a file is in use, add -Repair."
    }
}

# Returns a sentence if the agent is still waiting for its server, which no archive can be blamed for.
function Get-JoinFault($Node, [datetime] $Since) {
    $last = Get-AgentEvents 20 $Since | Where-Object { $_.Text -match "$WaitingToJoin|$Joined" } | Select-Object -Last 1
    if ($last -and $last.Text -notmatch $WaitingToJoin) { return }
    $unreachable = Get-ServerFault $Node
    if ($unreachable) { return "$unreachable That says nothing about this build. Try again once the server is up, or add -NoWait." }
    if ($last) { "The agent did not join its server, so the archive is not the cause. It logged: $(Hide-Secrets $Node $last.Text)" }
}

function Wait-Extracted($Node, [string] $Image, [int] $AgentId, [datetime] $Since) {
    if (Wait-Until { Assert-SameService $AgentId; Test-Extracted $Node $Image } $TimeoutSeconds) { return }
    throw (Select-First (Get-JoinFault $Node $Since) "$Image was not extracted to $($Node.Runtimes) within $TimeoutSeconds s.")
}

# A restart starts the count again and is no failure: Felix, for one, restarts to load its first config.
function Wait-Steady($Node, [string] $Image, [int] $AgentId, [datetime] $Since) {
    $ids = [ordered]@{}
    $hasRun = @()
    $waited = [Diagnostics.Stopwatch]::StartNew()
    $steady = [Diagnostics.Stopwatch]::StartNew()
    while ($true) {
        Assert-SameService $AgentId
        $expected = Get-Expectation $Node $Image
        $processes = @(Get-RuntimeProcesses $Node $Image)
        $unsteady = @()
        [string[]] $programs = @($expected.Programs + @($ids.Keys) + @(Get-LoggedPrograms $Since) | Select-Object -Unique)
        foreach ($program in $programs) {
            $now = Get-ProgramIds $program $processes
            if ($now -and $now -eq $ids[$program]) { continue }
            $steady.Restart()
            $ids[$program] = $now
            if (-not $now -or $hasRun -contains $program) { $unsteady += $program }
            if ($now) { $hasRun += $program }
        }
        # With no program to watch, only the log can show that the agent has not joined.
        if (-not $programs -and (Get-AgentEvents 1 $Since | Where-Object { $_.Text -match $WaitingToJoin })) {
            $unsteady += 'the agent'
            $steady.Restart()
        }
        $lacksVip = Test-WaitingForVip
        if ($lacksVip) {
            $unsteady = @($unsteady -ne $KubeProxy) + $KubeProxy
            $steady.Restart()
        }
        if (-not $unsteady -and $steady.Elapsed.TotalSeconds -ge $StableSeconds) {
            if (-not $ids.Contains($KubeProxy)) {
                $expected.Unchecked += "$KubeProxy, since the agent was not seen to start it. A cluster can disable it"
            }
            return @{ Ids = $ids; Unchecked = $expected.Unchecked }
        }
        if ($unsteady -and $waited.Elapsed.TotalSeconds -ge $TimeoutSeconds) { break }
        Start-Sleep -Milliseconds 500
    }
    $joinFault = if (-not $hasRun) { Get-JoinFault $Node $Since }
    $faults = foreach ($program in $unsteady | Where-Object { -not ($unsteady -like "$_ -*") }) {
        if ($lacksVip -and $program -eq $KubeProxy) { "$program cannot start, since the CNI has given it no source VIP" }
        elseif ($hasRun -contains $program) { "$program does not stay up" }
        else { "$program is not running from the runtime folder" }
    }
    throw (Select-First $joinFault "The node did not come up within $TimeoutSeconds s: $($faults -join '; ').")
}

# The agent only logs an archive that containerd refuses, and goes on without its images.
function Assert-Imported($Target, [datetime] $Since) {
    $names = @($Target.Files.Keys | ForEach-Object { [IO.Path]::GetFileName($_) })
    # After -NoWait, the agent started before this run did.
    $failures = @()
    foreach ($entry in Get-AgentEvents $EventLimit) {
        if ($entry.Text -like 'Starting rke2 agent*') { $failures = @(); $Since = [datetime]::MinValue }
        if ($entry.Time -ge $Since -and $entry.Text -match 'while importing|failed to import') { $failures += $entry }
    }
    foreach ($entry in $failures) {
        foreach ($name in $names) { if ($entry.Text.Contains($name)) { throw "containerd could not import $name, so pods would lack its images." } }
    }
}

function Wait-Healthy($Node, $Target, [datetime] $Since) {
    $agentId = (Get-Agent).ProcessId
    Write-Host "Waiting for the programs of $($Target.ArchiveImage) to stay up for $StableSeconds s"
    try {
        Wait-Extracted $Node $Target.Image $agentId $Since
        $health = Wait-Steady $Node $Target.Image $agentId $Since
        Assert-Programs $Node $Target
        Assert-Imported $Target $Since
    } catch {
        Show-Log $Node $Since
        throw
    }
    Write-Host "Steady: the $ServiceName service (process $agentId)"
    foreach ($program in $health.Ids.Keys) { Write-Host "Steady: $program (process $($health.Ids[$program]))" }
    if (-not $Target.Programs) { $health.Unchecked += 'the content of the programs, since there is no list of them' }
    foreach ($part in $health.Unchecked + 'that the node is Ready, and that a pod starts') { Write-Host "Not checked: $part" }
}
