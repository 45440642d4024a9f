//! The names of a release's Linux files, as RKE2's `install.sh` looks for them.

pub(crate) const ARCHITECTURES: [&str; 2] = ["amd64", "arm64"];

pub(crate) const INSTALL_SCRIPT: &str = "install.sh";

/// The endings of the image archives in a release, the preferred one first.
pub(crate) const ARCHIVE_SUFFIXES: [&str; 2] = [".tar.zst", ".tar.gz"];

pub(crate) fn tarball(architecture: &str) -> String {
    format!("rke2.linux-{architecture}.tar.gz")
}

pub(crate) fn checksums(architecture: &str) -> String {
    format!("sha256sum-{architecture}.txt")
}

/// The name of a group's list or archive, without its suffix. With no group, it is that of the main archive.
pub(crate) fn images_stem(group: Option<&str>, architecture: &str) -> String {
    match group {
        Some(group) => format!("rke2-images-{group}.linux-{architecture}"),
        None => format!("rke2-images.linux-{architecture}"),
    }
}

/// The names that the main archive can have. `install.sh` installs no images at all without one of them.
pub(crate) fn main_archives(architecture: &str) -> [String; 2] {
    ARCHIVE_SUFFIXES.map(|suffix| images_stem(None, architecture) + suffix)
}

/// The group in a name such as `rke2-images-calico.linux-amd64.txt`, and what follows the platform.
///
/// An `install.sh` that [copies groups](script_copies_groups) takes every file that has such a name.
pub(crate) fn group_in<'a>(name: &'a str, architecture: &str) -> Option<(&'a str, &'a str)> {
    name.strip_prefix("rke2-images-")?.split_once(&format!(".linux-{architecture}"))
}

/// Whether this `install.sh` has the loop that copies the groups' archives. Without it, only the main one is installed.
pub(crate) fn script_copies_groups(script: &[u8]) -> bool {
    String::from_utf8_lossy(script).contains("rke2-images-*")
}

/// The architecture that the name of a file or folder gives.
pub(crate) fn architecture_in(name: &str) -> Option<&'static str> {
    ARCHITECTURES.into_iter().find(|architecture| name.contains(&format!("linux-{architecture}")))
}
