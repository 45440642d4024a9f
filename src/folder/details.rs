//! The part of `kit.json` that says where each piece came from, and what the site's own pods need.

use serde::{Deserialize, Serialize};

/// Where a kit keeps what the nodes never read, and no check looks into.
pub(crate) const KIT_FILES: &str = "files";
pub(crate) const KIT_CHARTS: &str = "charts";

/// What is empty is not written, so sealing an older kit does not change its record.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct KitDetails {
    /// Without a login, and before any `--mirror`. Nothing for a kit that was made from a folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release_url: Option<String>,
    /// The machines that the kit's `rke2-xtask` runs on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_runs_on: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub needs_registry: Vec<PullingPod>,
    /// Why pods may need images that the kit lacks.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unchecked: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub charts: Vec<ChartOrigin>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub origins: Vec<ImageOrigin>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unlisted: Vec<UnlistedFile>,
}

/// A file that the kit was made from, and that the release's checksum file omits.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct UnlistedFile {
    pub name: String,
    pub sha256: String,
    pub vouched_for_by: String,
}

/// A pod that asks a registry at each start, even if its node has the image.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PullingPod {
    /// The object that makes it, such as `Deployment/web in shop`.
    pub pod: String,
    pub image: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ChartOrigin {
    pub name: String,
    pub version: String,
    pub file: String,
    /// Its repository or URL. Nothing if it was given as a file or folder.
    pub source: Option<String>,
}

/// One name in one of the kit's archives.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ImageOrigin {
    pub name: String,
    pub archive: String,
    /// Nothing for an artifact, such as a chart or a signature.
    pub platform: Option<String>,
    /// Its registry, or the name of the file that it was taken from.
    pub source: String,
    /// What the name stood for there. A docker archive has no digests.
    pub source_digest: Option<String>,
    /// What the name stands for in the kit.
    pub digest: String,
    /// The digest of its config, which packing never changes.
    pub id: String,
}
