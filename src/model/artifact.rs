//! The names of a build's files. They are RKE2's release names, so its installer and docs apply.

use crate::model::node::WindowsBuild;

pub(crate) const EXE: &str = "rke2-windows-amd64.exe";
pub(crate) const BUNDLE: &str = "rke2.windows-amd64.tar.gz";
pub(crate) const IMAGE_LIST: &str = "rke2-images.windows-amd64.txt";
pub(crate) const DROP_IN: &str = "50-runtime-image.yaml";
pub(crate) const INSTALLER: &str = "Install-Rke2Build.ps1";
pub(crate) const KIT_RECORD: &str = "kit.json";
pub(crate) const REPORT: &str = "build.json";
pub(crate) const SBOM: &str = "sbom.cdx.json";
pub(crate) const PROVENANCE: &str = "provenance.intoto.json";
pub(crate) const CHECKSUMS: &str = "sha256sum-amd64.txt";
pub(crate) const SIGNATURE: &str = "sha256sum-amd64.txt.sig";

/// An image archive's name up to `.tar`: for one Windows build, or for any.
pub(crate) fn archive_stem(windows: Option<WindowsBuild>) -> String {
    match windows {
        Some(build) => format!("rke2-windows-{}-amd64-images", build.name),
        None => "rke2-images.windows-amd64".to_owned(),
    }
}

/// Whether this is the name of a bundle for any platform. A bundle is a tar file too, but holds no image.
pub(crate) fn is_bundle(name: &str) -> bool {
    (name.starts_with("rke2.windows-") || name.starts_with("rke2.linux-")) && name.ends_with(".tar.gz")
}
