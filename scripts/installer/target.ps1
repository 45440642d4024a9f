# The target: what the node is to run when the installer is done.

$OfficialArchiveName = '^rke2-windows-\w+-amd64-images(_\w+)?\.tar(\.zst|\.gz)?$'
$WorkloadsName = '^rke2-windows-\w+-amd64-workloads(\.part\d+)?\.tar\.zst$'

function New-Target([string] $Version, [string] $Image, [string] $Role) {
    @{
        Version = $Version; ExeVersion = $Version; Role = $Role
        # The image that the exe asks for, the files that its folder must hold, and an archive that tar can take them from.
        Image = $Image; Programs = @(); Archive = $null; ArchiveImage = $Image
        # The file for each place on the node, and the places to empty.
        Files = [ordered]@{}; Retired = @()
    }
}

function Add-File($Target, [string] $Path, $File, [string] $Role, [string] $Image) {
    $Target.Files[$Path] = $File + @{ Role = $Role; Image = $Image }
}

function Get-Archives($Node, [string] $Pattern) {
    if (-not [IO.Directory]::Exists($Node.Images)) { return }
    [IO.Directory]::GetFiles($Node.Images) | Where-Object { [IO.Path]::GetFileName($_) -match $Pattern }
}

# Whatever the installer did not place from a build counts as official, however it came there.
function Test-Official($Placed, [string] $Path) { -not $Placed[$Path] -or $Placed[$Path].Role -eq 'official' }

function Get-OfficialArchives($Node, $Placed) {
    Get-Archives $Node $OfficialArchiveName | Where-Object { Test-Official $Placed $_ }
}

function Get-PlacedAs($Node, $Placed, [string[]] $Roles) {
    $Placed.Values | Where-Object { $Roles -contains $_.Role -and $_.Path -ne $Node.Exe } | ForEach-Object { $_.Path }
}

# This name sorts after the plain one, so the agent imports this archive's pause image last.
function Get-OtherName([string] $Path, $Archive) { $Path -replace '\.tar(\.\w+)?$', "_$($Archive.Sha256.Substring(0, 8))`$0" }

# Earlier installers set the official archive aside, where the official exe cannot find it.
function Add-OfficialArchive($Node, $Placed, $Target) {
    if (Get-OfficialArchives $Node $Placed) { return }
    $kept = Get-KeptCopy $Node ([IO.Path]::Combine($Node.Images, "rke2-windows-$($WindowsNames[$WindowsBuild])-amd64-images.tar"))
    if (-not $kept) { return }
    $path = $kept.Path -replace '\.before-[\d-]+$'
    if ([IO.File]::Exists($path) -and $Target.Retired -notcontains $path) { $path = Get-OtherName $path $kept }
    Add-File $Target $path $kept 'official'
}

# An archive never takes the place of one that must stay.
function Add-Archive($Node, $Placed, $Target, $Archive) {
    $path = [IO.Path]::Combine($Node.Images, $Archive.Name)
    $mustStay = if ($Target.Role -eq 'patch') { [IO.File]::Exists($path) } else { @(Get-OfficialArchives $Node $Placed) -contains $path }
    $isTaken = $mustStay -and $Target.Retired -notcontains $path -and (Get-Sha256 $path) -ne $Archive.Sha256
    if ($isTaken -or $Target.Files.Contains($path)) { $path = Get-OtherName $path $Archive }
    Add-File $Target $path $Archive $Target.Role $Target.ArchiveImage
}

# A kit with workloads replaces those of the kit before it, which may have had more parts.
function Add-Workloads($Node, $Target) {
    $workloads = @(Get-Workloads)
    if ($workloads) { $Target.Retired += @(Get-Archives $Node $WorkloadsName) }
    foreach ($file in $workloads) { Add-File $Target ([IO.Path]::Combine($Node.Images, $file.Name)) $file 'workloads' }
}

# The build's programs, in the folder of the image that the node's exe asks for. Another exe has another folder.
function New-PatchTarget($Node, $Placed, $Build) {
    if (-not [IO.File]::Exists($Node.Exe)) { throw "Images alone need an agent at $($Node.Exe). Install RKE2 first." }
    if (-not (Get-Field $Build 'image_files')) { throw 'build.json does not list the files of the image. Leave out -ImagesOnly.' }
    $image = Get-ExeImage $Node $Placed
    if (-not $image) { throw "$($Node.Exe) does not show which runtime image it asks for. Install a whole build." }
    $target = New-Target $Build.version $image 'patch'
    $target.ExeVersion = Get-Tag $image
    $target.ArchiveImage = $Build.runtime_image
    Assert-SameMinor $target.ExeVersion $Build.version "Build the image from the node's release, or install a whole build."
    $target.Retired += @(Get-PlacedAs $Node $Placed 'patch')
    $target
}

function New-AgentTarget($Node, $Placed, $Build, [string] $Archive) {
    Assert-SameMinor $Build.version (Get-Tag $Build.runtime_image) 'Build the exe with a --runtime-image of its own minor version.'
    $target = New-Target $Build.version $Build.runtime_image $(if (Test-OfficialBuild $Build) { 'official' } else { 'build' })
    Add-File $target $Node.Exe (Get-CheckedFile $ExeName) $target.Role $target.Image
    # An exe alone may need any archive that is there.
    if ($Archive) { $target.Retired += @(Get-PlacedAs $Node $Placed 'build', 'patch') }
    # The agent imports every archive at each start, so the release before this one goes. But Rancher may put its exe back.
    if ($target.Role -eq 'official' -and $Archive -match $OfficialArchiveName -and -not (Test-RancherNode $Node)) {
        $target.Retired += @(Get-OfficialArchives $Node $Placed) + @(Get-PlacedAs $Node $Placed 'official')
    }
    $target
}

function Get-BuildTarget($Node, $Placed, $Build) {
    $names = @(Select-Archives $Build)
    $isPatch = $ImagesOnly -or $Build.artifacts -notcontains $ExeName
    if ($isPatch -and -not $names) { throw 'This build has no images. Leave out -ImagesOnly.' }
    $target = if ($isPatch) { New-PatchTarget $Node $Placed $Build } else { New-AgentTarget $Node $Placed $Build (Select-First @names) }
    if ($target.Role -ne 'official') { Add-OfficialArchive $Node $Placed $target }
    if (-not $names) { return $target }

    Add-Archive $Node $Placed $target (Get-CheckedFile $names[0])
    Add-Workloads $Node $target
    $pause = Get-PauseSetting $Build $isPatch
    if ($pause) { Add-File $target $Node.PauseDropIn $pause $target.Role }
    $target.Programs = @(Get-Field $Build 'image_files' | Where-Object { $_.path -clike 'bin/*' })
    # The tar of Windows Server 2019 and 2022 cannot read zstd.
    $target.Archive = Select-First ($names -like '*.gz' | Select-Object -First 1) $(if ($isPatch) { $names[0] })
    $target
}

function Get-OfficialTarget($Node, $Placed) {
    # An exe that was copied by hand may be a build's, so its version must be a release's.
    $isInPlace = if ($Placed[$Node.Exe]) { $Placed[$Node.Exe].Role -eq 'official' } else { Test-ReleaseStamp $Node.Exe }
    $kept = if (-not $isInPlace) { Get-KeptCopy $Node $Node.Exe { Test-ReleaseStamp $_ } }
    if (-not $isInPlace -and -not $kept) { throw 'This node has had no official rke2.exe. Install a release from a kit.' }
    $image = if ($kept) { Read-StampedImage $kept.Path } else { Get-ExeImage $Node $Placed }
    if (-not $image) { throw 'The rke2.exe that was here before does not show its runtime image. Install a release from a kit.' }

    $target = New-Target "the official release $((Get-Tag $image) -replace '-windows-amd64$')" $image 'official'
    $target.ExeVersion = Get-Tag $image
    if ($kept) { Add-File $target $Node.Exe $kept 'official' $image }
    $target.Retired += @(Get-PlacedAs $Node $Placed 'build', 'patch')
    Add-OfficialArchive $Node $Placed $target
    $target
}

# A build's drop-in, from an earlier installer or copied by hand, would hide the exe's image for ever.
function Remove-RuntimeDropIn($Node, $Placed, $Target) {
    $path = $Node.RuntimeDropIn
    if (-not [IO.File]::Exists($path) -or $Target.Retired -contains $path) { return }
    if ((Read-ConfigText $path) -notmatch '^(\s*(runtime|pause)-image:.*)*\s*$') { return }
    $Target.Retired += $path
    # Its archive stays, and may hold the node's only pause image.
    $pause = Read-PauseSetting $path
    if ($pause -and -not $Target.Files.Contains($Node.PauseDropIn)) {
        Add-File $Target $Node.PauseDropIn $pause $(if ($Placed[$path]) { 'patch' } else { 'official' })
    }
}

# Any other such setting is not the installer's to change. Only the registry may differ from the exe's own name.
function Resolve-ImageSetting($Node, $Target) {
    $setting = Get-Setting $Node 'runtime-image' $Target.Retired
    if (-not $setting) { return }
    $registry = '^([^/]*[.:][^/]*|localhost)/'
    if (($setting.Value.Trim() -replace $registry) -cne ($Target.Image -replace $registry)) {
        throw "runtime-image in $($setting.From) names $($setting.Value), so the node would not run $($Target.Version). Remove that setting."
    }
    $Target.Image = $setting.Value.Trim()
}
