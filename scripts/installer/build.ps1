# The build in the installer's folder. Its values are only ever compared and printed.

$ChecksumsName = 'sha256sum-amd64.txt'

function Test-BuildFile([string] $Name) { [IO.File]::Exists([IO.Path]::Combine($BuildFolder, $Name)) }

function Get-BuildFile([string] $Name) {
    if (-not (Test-BuildFile $Name)) { throw "$Name is not in $BuildFolder. Copy it there from the build." }
    [IO.Path]::Combine($BuildFolder, $Name)
}

function Get-CheckedFile([string] $Name) {
    $sums = [IO.File]::ReadAllText((Get-BuildFile $ChecksumsName))
    $path = Get-BuildFile $Name
    $sha256 = Get-Sha256 $path
    if ($sums -notmatch "(?m)^$sha256 [ *]$([regex]::Escape($Name))\r?$") {
        throw "$Name does not match ${ChecksumsName}: it is damaged, or from another build. Copy both again."
    }
    @{ Name = $Name; Path = $path; Sha256 = $sha256 }
}

function Read-Build {
    $build = Read-Json (Get-CheckedFile 'build.json').Path
    $format = Get-Field $build 'format'
    if ($format -ne 1) { throw "build.json has format $format. Use the installer that came with it." }
    foreach ($key in 'version', 'runtime_image', 'artifacts') {
        if (-not (Get-Field $build $key)) { throw "build.json has no $key. Copy it again from the build or the kit." }
    }
    $build
}

# A kit says which it holds. Otherwise only what was built from source names a commit.
function Test-OfficialBuild($Build) {
    $isOfficial = Get-Field $Build 'official'
    if ($null -ne $isOfficial) { $isOfficial } else { -not (Get-Field $Build 'commit') }
}

# The archives in the folder that fit this Windows build, best first. Returns nothing for a build that has no archives.
function Select-Archives($Build) {
    $archives = @($Build.artifacts | Where-Object { $_ -match 'images.*\.tar\.(zst|gz)$' })
    if (-not $archives) { return }
    $stems = "rke2-windows-$($WindowsNames[$WindowsBuild])-amd64-images", 'rke2-images.windows-amd64'
    $fitting = @($stems | ForEach-Object { "$_.tar.zst"; "$_.tar.gz" } | Where-Object { $archives -contains $_ })
    if (-not $fitting) {
        throw "This build has no archive for Windows build $WindowsBuild. It has: $($archives -join ', ')."
    }
    $present = @($fitting | Where-Object { Test-BuildFile $_ })
    if (-not $present) { throw "Windows build $WindowsBuild needs $($fitting -join ' or '). Copy one to $BuildFolder." }
    $present
}

# A kit's archives of the site's own images. They are taken from the checksum file, so that a lost one is missed.
function Get-Workloads {
    foreach ($line in [IO.File]::ReadAllLines((Get-BuildFile $ChecksumsName))) {
        $name = $line -replace '^\w+ [ *]'
        if ($name -match $WorkloadsName) { Get-CheckedFile $name }
    }
}

# The line of the build's drop-in that names a pause image which the exe does not ask for by itself.
function Get-PauseSetting($Build, [bool] $IsPatch) {
    if ($Build.artifacts -notcontains $RuntimeDropInName) { return }
    $pause = Get-Field $Build 'pause_image'
    $stamps = @(Get-Field $Build 'stamps' | ForEach-Object { $_.PSObject.Properties } | ForEach-Object { $_.Value })
    if (-not $pause -or (-not $IsPatch -and $stamps -contains $pause)) { return }
    Read-PauseSetting (Get-CheckedFile $RuntimeDropInName).Path
}

# A file to place, with the drop-in's pause-image and nothing else.
function Read-PauseSetting([string] $DropIn) {
    $line = [IO.File]::ReadAllLines($DropIn) -like 'pause-image:*' | Select-Object -Last 1
    if ($line) { @{ Path = $null; Text = "$line`n"; Sha256 = Get-TextSha256 "$line`n" } }
}
