//! The names of a release's Linux files, as RKE2's `install.sh` looks for them.

use std::collections::BTreeSet;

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
pub(crate) fn script_copies_groups(script: &str) -> bool {
    script.contains("rke2-images-*")
}

/// No checksum covers `install.sh`. It defines functions and calls one at its very end, so a cut copy exits 0.
pub(crate) fn is_whole_script(script: &str) -> bool {
    let mut functions = BTreeSet::new();
    let mut installs = false;
    for line in script.lines().filter(|line| !line.trim_start().starts_with('#')) {
        match line.split_once("()").filter(|(name, _)| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')) {
            Some((name, _)) => {
                functions.insert(name);
                installs = false;
            }
            None if functions.is_empty() => installs |= line.to_lowercase().contains("rke2"),
            None => installs |= line.split(' ').next().is_some_and(|command| functions.contains(command)),
        }
    }
    script.starts_with("#!") && installs
}

/// The architecture that the name of a file or folder gives.
pub(crate) fn architecture_in(name: &str) -> Option<&'static str> {
    ARCHITECTURES.into_iter().find(|architecture| name.contains(&format!("linux-{architecture}")))
}
