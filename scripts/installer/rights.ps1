# The data folder's access rights. SYSTEM runs the programs in that folder, so whoever can write there owns the node.
# RKE2 limits the folder to SYSTEM and Administrators only when RKE2 itself creates it (GHSA-x7xj-jvwp-97rv).

function Protect-Path([string] $Path) {
    $acl = Get-Acl -LiteralPath $Path
    # Administrators own it. It inherits nothing, and passes on full control for SYSTEM and Administrators.
    $acl.SetSecurityDescriptorSddlForm('O:BAD:P(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)', 'Owner, Access')
    Set-Acl -LiteralPath $Path -AclObject $acl
}

# Whoever made a file owns it, and could change it whatever its folder allows. A link could lead anywhere.
function Protect-Tree([string] $Path) {
    if (-not (Test-Path -LiteralPath $Path) -or (Test-Link $Path)) { return }
    Protect-Path $Path
    if ([IO.Directory]::Exists($Path)) { foreach ($entry in [IO.Directory]::GetFileSystemEntries($Path)) { Protect-Tree $entry } }
}

# The folder gets its name only once it is protected, so that no failure can leave an open one for RKE2 to use.
function New-DataFolder($Node) {
    if ([IO.Directory]::Exists($Node.Data)) { return }
    $scratch = [IO.Directory]::CreateDirectory("$($Node.Data).$([IO.Path]::GetRandomFileName())").FullName
    try {
        Protect-Path $scratch
        if ([IO.Directory]::GetFileSystemEntries($scratch)) { throw "Something wrote to $scratch before it was protected." }
        Invoke-Patiently { [IO.Directory]::Move($scratch, $Node.Data) }
    } finally {
        if ([IO.Directory]::Exists($scratch)) { [IO.Directory]::Delete($scratch, $true) }
    }
}

# The accounts, other than SYSTEM and Administrators, that can change the data folder.
function Get-OtherWriters($Node) {
    if (-not [IO.Directory]::Exists($Node.Data)) { return }
    # The third is CREATOR OWNER, which gives nothing to those who cannot create.
    $trusted = 'S-1-5-18', 'S-1-5-32-544', 'S-1-3-0'
    # Add a file or folder, delete, change the rights or the owner, and the generic "all" and "write".
    $writing = 0x2 -bor 0x4 -bor 0x40 -bor 0x10000 -bor 0x40000 -bor 0x80000 -bor 0x10000000 -bor 0x40000000
    $acl = Get-Acl -LiteralPath $Node.Data
    # An owner can always change the rights.
    $writers = @($acl.GetOwner([Security.Principal.SecurityIdentifier]).Value)
    foreach ($rule in $acl.GetAccessRules($true, $true, [Security.Principal.SecurityIdentifier])) {
        if ($rule.AccessControlType -eq 'Allow' -and ([int] $rule.FileSystemRights -band $writing)) {
            $writers += $rule.IdentityReference.Value
        }
    }
    $names = @{ 'S-1-1-0' = 'Everyone'; 'S-1-5-11' = 'Authenticated Users'; 'S-1-5-32-545' = 'Users' }
    $writers | Where-Object { $trusted -notcontains $_ } | Select-Object -Unique | ForEach-Object { Select-First $names[$_] $_ }
}

function Repair-DataFolder($Node) {
    if (-not [IO.Directory]::Exists($Node.Data)) { return Write-Host "There is no data folder at $($Node.Data) yet." }
    $writers = @(Get-OtherWriters $Node)
    if (-not $writers) { return Write-Host "Only SYSTEM and Administrators can write to $($Node.Data)." }
    if (-not $PSCmdlet.ShouldProcess($Node.Data, 'Limit to SYSTEM and Administrators')) { return }
    Protect-Path $Node.Data
    # The rest of the agent's folder holds containers' files, whose rights are their own.
    $agent = [IO.Path]::GetDirectoryName($Node.Images)
    if ([IO.Directory]::Exists($agent)) { Protect-Path $agent }
    foreach ($path in $Node.Runtimes, $Node.Images, $Node.State) { Protect-Tree $path }
    Write-Host "Limited $($Node.Data) to SYSTEM and Administrators. $($writers -join ', ') could write there."
}
