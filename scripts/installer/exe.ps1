# What an agent's exe asks for. Go's linker stores each stamp as plain text that ends in a zero byte.

function Read-Stamps([string] $Exe, [string] $Pattern) {
    if (-not [IO.File]::Exists($Exe)) { return }
    $text = [Text.Encoding]::GetEncoding('iso-8859-1').GetString([IO.File]::ReadAllBytes($Exe))
    [regex]::Matches($text, $Pattern) | ForEach-Object { $_.Groups['stamp'].Value } | Select-Object -Unique
}

# `rke2.exe --version` does not print it. The pattern starts with fixed text, which makes the search quick.
function Read-StampedImage([string] $Exe) {
    $images = @(Read-Stamps $Exe '-windows-amd64(?<=(?<stamp>[a-z0-9][a-z0-9_./:-]*:v[0-9][A-Za-z0-9_.-]*))\x00')
    if ($images.Count -eq 1) { $images[0] }
}

function Test-ReleaseStamp([string] $Exe) { [bool] (Read-Stamps $Exe '\+rke2r(?<=(?<stamp>v1\.[0-9.]+)\+rke2r)[0-9]+\x00') }

function Get-ExeImage($Node, $Placed) {
    Select-First (Get-Field $Placed[$Node.Exe] 'Image') (Read-StampedImage $Node.Exe)
}

function Get-Tag([string] $Image) { $Image.Trim().Split(':')[-1] }

# The Kubernetes version at the start of a version or a tag, if there is one.
function Get-KubernetesVersion([string] $Text) {
    if ($Text -match '^v(1\.\d{1,4}\.\d{1,4})') { [version] $Matches[1] }
}

function Assert-SameMinor([string] $ExeVersion, [string] $ImageVersion, [string] $Fix) {
    $ofExe = Get-KubernetesVersion $ExeVersion
    $ofImage = Get-KubernetesVersion $ImageVersion
    if ($ofExe -and $ofImage -and $ofExe.Minor -ne $ofImage.Minor) {
        throw "The exe is for Kubernetes $($ofExe.ToString(2)), but the runtime image is for $($ofImage.ToString(2)). $Fix"
    }
}

# These agents put their programs' folder before the PATH with a colon, which spoils it and the PATH's first entry.
function Test-SpoilsPath([string] $ExeVersion) {
    $version = Get-KubernetesVersion $ExeVersion
    $firstMended = @{ 27 = 13; 28 = 9; 29 = 4 }
    $version -and ($version.Minor -lt 27 -or ($version.Minor -le 29 -and $version.Build -lt $firstMended[$version.Minor]))
}
