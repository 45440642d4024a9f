# The node's settings, read from the same places as the agent reads them.

function Get-Flag([string] $CommandLine, [string] $Names) {
    if ($CommandLine -match "\s`"--?(?:$Names)=(?<value>[^`"]*)`"" -or
        $CommandLine -match "\s--?(?:$Names)(?:=|\s+)(?:`"(?<value>[^`"]*)`"|(?<value>\S+))") { $Matches.value }
}

# Rancher keeps its RKE2_ variables here, as NAME=VALUE, and not among the machine's.
function Get-ServiceEnvironment {
    Get-Field (Get-ItemProperty -LiteralPath $ServiceKey -ErrorAction SilentlyContinue) 'Environment'
}

function Get-AgentVariable([string] $Name) {
    $variable = @{ Value = [Environment]::GetEnvironmentVariable($Name, 'Machine'); From = "the machine's $Name" }
    foreach ($pair in @(Get-ServiceEnvironment)) {
        if ($pair -match "^$Name=(.*)") { $variable = @{ Value = $Matches[1]; From = "the service's $Name" } }
    }
    $variable
}

# In the order that the agent reads them.
function Get-ConfigFiles($Node) {
    $dropIns = if ([IO.Directory]::Exists("$($Node.Config).d")) { [IO.Directory]::GetFiles("$($Node.Config).d") }
    [string[]] $dropIns = @($dropIns | Where-Object { $_ -match '\.ya?ml$' })
    [Array]::Sort($dropIns, [StringComparer]::Ordinal)
    @($Node.Config) + $dropIns | Where-Object { [IO.File]::Exists($_) }
}

# Without the comment lines and the --- that YAML allows around JSON.
function Read-ConfigText([string] $File) { [IO.File]::ReadAllText($File) -replace '(?m)^[ \t]*(#|---)[^\r\n]*' }

# YAML's flow style, with braces. Rancher writes its config files as JSON, which is a form of it.
function Test-FlowConfig([string] $Text) { $Text.TrimStart().StartsWith('{') }

function ConvertFrom-Scalar([string] $Word) {
    if ($Word -match '(?s)^''(.*)''$') { return $Matches[1].Replace("''", "'") }
    if ($Word -match '(?s)^"(.*)"$') {
        return [regex]::Replace($Matches[1], '\\(u[0-9a-fA-F]{4}|["\\/nrt])', { param($escape) [regex]::Unescape($escape.Value) })
    }
    if ('null', '~' -notcontains $Word) { $Word }
}

# Returns the outermost keys, each with its value or its list's values. A damaged file gives what can be read of it.
function Read-FlowConfig([string] $Text) {
    $quoted = '"(?:[^"\\]|\\.)*"|''(?:[^'']|'''')*'''
    $plain = '(?:[^\s{}\[\],:]|:(?![\s{}\[\],])|[ \t]+(?=[^\s#{}\[\],:]))+'
    $words = @([regex]::Matches($Text, "$quoted|#.*|[{}\[\],:]|(?=\S)$plain") | ForEach-Object { $_.Value }) -notlike '#*'
    $fields = @()
    $field = $null
    $depth = 0
    for ($at = 0; $at -lt $words.Count; $at++) {
        $word = $words[$at]
        $isKey = $at + 1 -lt $words.Count -and $words[$at + 1] -eq ':'
        if ('{', '[' -contains $word) { $depth++ }
        elseif ('}', ']' -contains $word) { $depth-- }
        elseif ($isKey -and $depth -eq 1) { $field = @{ Key = ConvertFrom-Scalar $word; Items = @() }; $fields += $field }
        elseif ($isKey -or ($word -eq ',' -and $depth -eq 1)) { $field = $null }
        elseif ($field -and ',', ':' -notcontains $word) { $field.Items += @(ConvertFrom-Scalar $word) }
    }
    @{ Fields = $fields; IsClosed = $depth -eq 0 }
}

# No agent starts with such a file, so an install would stop the service for good.
function Assert-Config($Node) {
    foreach ($file in Get-ConfigFiles $Node) {
        $text = Read-ConfigText $file
        if ((Test-FlowConfig $text) -and -not (Read-FlowConfig $text).IsClosed) {
            throw "$file is not valid JSON or YAML. Close each of its brackets and quotes."
        }
    }
}

# Returns nothing if the file does not set the key.
function Read-ConfigValue([string] $File, [string] $Key) {
    $text = Read-ConfigText $File
    if (-not $text.Contains($Key)) { return }
    if (Test-FlowConfig $text) {
        return (Read-FlowConfig $text).Fields | Where-Object { $_.Key -ceq $Key } | Select-Object -Last 1 | ForEach-Object { $_.Items }
    }
    # A key that is indented further than the first key belongs to something else.
    $indent = [regex]::Match($text, '(?m)^( *)["''\w]').Groups[1].Value
    # A value may stand on the next line, with or without a | or > before it.
    $text = $text -replace "(?m)^($indent[`"']?$Key[`"']?\s*:)[ \t]*([|>][-+]?)?[ \t]*(#.*)?[\r\n]+$indent[ \t]+(?=[^\s-])", '$1 '
    $pattern = "^$indent[`"']?$Key[`"']?\s*:(?:\s+(?:`"(?<escaped>[^`"]*)`"|'(?<value>[^']*)'|(?<value>[^#\s].*?)))?\s*(?:\s#.*)?$"
    $value = $null
    foreach ($line in $text -split '\r\n|\r|\n') {
        if ($line -cnotmatch $pattern) { continue }
        $value = "$($Matches['value'])" + "$($Matches['escaped'])".Replace('\\', '\')
    }
    $value
}

# The command line beats the config files, which beat the environment.
function Get-Setting($Node, [string] $Key, [string[]] $LeftOut = @()) {
    $name = if ($Key -eq 'server') { 'URL' } else { $Key.ToUpperInvariant().Replace('-', '_') }
    $setting = Get-AgentVariable "RKE2_$name"
    foreach ($file in Get-ConfigFiles $Node | Where-Object { $LeftOut -notcontains $_ }) {
        $value = Read-ConfigValue $file $Key
        if ($null -ne $value) { $setting = @{ Value = "$value"; From = $file } }
    }
    $names = @{ 'server' = 'server|s'; 'token' = 'token|t'; 'data-dir' = 'data-dir|d' }[$Key]
    $flag = Get-Flag $Node.CommandLine (Select-First $names $Key)
    if ($flag) { $setting = @{ Value = $flag; From = "the service's command line" } }
    if ($setting.Value) { $setting }
}

# A service that exists says where the agent and its config are.
function Get-Node {
    $node = @{ CommandLine = ''; Exe = Get-FullPath "$(Select-First $Prefix '/usr/local')/bin/rke2.exe" }
    $service = Get-Agent
    $configFile = $Config
    if ($service) {
        $node.CommandLine = $service.PathName
        if ($node.CommandLine -notmatch '^"?(?<exe>[^"]+?\.exe)("|\s|$)') {
            throw "Cannot find an exe in the $ServiceName service's command line."
        }
        $node.Exe = Get-FullPath $Matches.exe
        $configFile = Select-First (Get-Flag $node.CommandLine 'config|c') '/etc/rancher/rke2/config.yaml'
    }
    $node.Config = Get-FullPath (Select-First (Get-AgentVariable 'RKE2_CONFIG_FILE').Value $configFile)
    $node.RuntimeDropIn = [IO.Path]::Combine("$($node.Config).d", $RuntimeDropInName)
    $node.PauseDropIn = [IO.Path]::Combine("$($node.Config).d", '50-pause-image.yaml')
    $dataDir = Get-Setting $node 'data-dir'
    $root = if ($dataDir) { $dataDir.Value } else { '/var/lib/rancher/rke2' }
    $node.Data = (Get-FullPath $root).TrimEnd('\', '/')
    $places = @{
        Images = 'agent/images'; Runtimes = 'data'; BinLink = 'bin'; State = 'installer'; SetAside = 'installer/runtimes'
        Cni = 'agent/etc/cni'; KnownServers = 'agent/etc/rke2-agent-load-balancer.json'
        Pending = 'installer/pending.json'; Last = 'installer/last.json'; Placed = 'installer/placed.json'
    }
    foreach ($place in $places.Keys) { $node[$place] = Get-FullPath "$root/$($places[$place])" }
    $node
}

function Test-RancherNode($Node) { [IO.File]::Exists([IO.Path]::Combine("$($Node.Config).d", '50-rancher.yaml')) }
