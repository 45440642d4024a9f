# Keeping secrets out of what is printed and collected.

# Only these settings' values are shown, so a secret under a key that is not known here stays hidden too.
$PublicKey = '^(server|data-dir|debug|cni|profile|protect-kernel-defaults|with-node-id|system-default-registry|' +
    'private-registry|container-runtime-endpoint|cloud-provider-name|kubelet-path|lb-server-port|token-file|' +
    '(runtime|pause)-image|node-(name|ip|external-ip|label|taint)|(kubelet|kube-proxy)-arg)\+?$'
$PublicVariable = '^(RKE2_(URL|CONFIG_FILE|DATA_DIR|RUNTIME_IMAGE|PAUSE_IMAGE|NODE_NAME)|(HTTPS?|NO)_PROXY)$'
$Removed = '<removed>'

# Every value that a setting has anywhere, and not only the one that counts.
function Get-EveryValue($Node, [string] $Key) {
    (Get-AgentVariable "RKE2_$($Key.ToUpperInvariant().Replace('-', '_'))").Value
    Get-Flag $Node.CommandLine $Key
    foreach ($file in Get-ConfigFiles $Node) { Read-ConfigValue $file $Key }
}

# The node's tokens and proxy passwords, wherever they are set: a log may repeat one with nothing around it to know it by.
function Get-Secrets($Node) {
    $secrets = @(Get-Flag $Node.CommandLine 't')
    foreach ($key in 'token', 'agent-token') {
        $secrets += @(Get-EveryValue $Node $key)
        foreach ($file in Get-EveryValue $Node "$key-file" | Where-Object { $_ }) {
            try { $secrets += [IO.File]::ReadAllText((Get-FullPath $file)) } catch { Write-Verbose "No token was read: $_" }
        }
    }
    # A token that was pasted on another key's line, or that stands on the line after its key.
    foreach ($file in Get-ConfigFiles $Node) {
        $pasted = [regex]::Matches((Read-ConfigText $file), 'token["'']?:\s+(?:[|>][-+]?\s+)?["'']?([^\s"'',}#]+)')
        $secrets += @($pasted | ForEach-Object { $_.Groups[1].Value } | Where-Object { $_ -notlike '*:' })
    }
    foreach ($name in 'HTTP_PROXY', 'HTTPS_PROXY') {
        if ((Get-AgentVariable $name).Value -match '^(?>(?:\w+://)?)[^:]*:(.*)@') { $secrets += $Matches[1] }
    }
    # A full token ends in the password, which works alone too. The longest go first, since one may hold another.
    $secrets | ForEach-Object { "$_".Trim(); "$_".Trim().Split(':')[-1] } | Where-Object { $_.Length -ge 4 } |
        Sort-Object Length -Descending
}

function Hide-Match($Found) {
    $secret = $Found.Groups['secret']
    if (-not $secret.Success) { return $Found.Value }
    $start = $secret.Index - $Found.Index
    $Found.Value.Remove($start, $secret.Length).Insert($start, $Removed)
}

function Hide-Secrets($Node, [string] $Text) {
    foreach ($secret in Get-Secrets $Node) { $Text = $Text.Replace($secret, $Removed) }
    foreach ($pattern in $SecretPatterns -split '\r?\n\r?\n') {
        $Text = [regex]::Replace($Text, $pattern, { param($found) Hide-Match $found }, 'IgnoreCase, CultureInvariant, IgnorePatternWhitespace')
    }
    $Text
}

# What follows a further key in a public value was pasted there, and may be a secret.
function Hide-PastedValue([string] $Value) { $Value -replace '(?s)(:\s).*', "`$1$Removed" }

# Comments go too, since an old token is often left in one.
function Get-PublicConfig([string] $File) {
    $text = Read-ConfigText $File
    if (Test-FlowConfig $text) {
        $flow = Read-FlowConfig $text
        if (-not $flow.IsClosed) { return 'This file is not valid JSON or YAML, so it is left out.' }
        foreach ($field in $flow.Fields | Where-Object { $_.Key -match '^[a-z][a-z0-9+-]*$' }) {
            "$($field.Key): $(if ($field.Key -match $PublicKey) { Hide-PastedValue ($field.Items -join ', ') } else { $Removed })"
        }
        return
    }
    $isPublic = $false
    foreach ($line in $text -split '\r\n|\r|\n' -replace '(^|\s)#.*') {
        if ($line -match '^["'']?([a-z][a-z0-9+-]*)["'']?\s*:(\s|$)') {
            $start, $key = $Matches[0], $Matches[1]
            $isPublic = $key -match $PublicKey
            if ($isPublic) { $start + (Hide-PastedValue $line.Substring($start.Length)) } else { "${key}: $Removed" }
        } elseif ($isPublic -and $line -match '^\s*- ') {
            Hide-PastedValue $line
        }
    }
}

function Get-PublicEnvironment {
    foreach ($pair in Get-ServiceEnvironment) {
        $name = $pair.Split('=')[0]
        if ($name -match $PublicVariable) { $pair -replace '=(\w+://)?.*@', "=`$1$Removed@" } else { "$name=$Removed" }
    }
}
