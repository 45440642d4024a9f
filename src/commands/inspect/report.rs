//! The answer of `inspect`.

use std::path::Path;

use serde::Serialize;

use crate::delta::{Delta, DeltaFacts};
use crate::folder::records::KitRecord;
use crate::images::catalog::{Catalog, KnownImage};
use crate::images::extracted::{Extracted, has_runtime_files};
use crate::images::image::Part;
use crate::images::scan::Scan;
use crate::io::archive::Format;
use crate::io::exe::{Agent, AgentFacts};
use crate::model::platform::PlatformFacts;

/// What a file is, and what is in it.
#[derive(Debug, Serialize)]
pub struct Inspection {
    pub format: u32,
    pub file: String,
    /// `exe`, `bundle`, `archive`, `delta` or `kit`.
    pub kind: &'static str,
    #[serde(flatten)]
    pub agent: Option<AgentFacts>,
    #[serde(flatten)]
    pub archive: Option<ArchiveFacts>,
    #[serde(flatten)]
    pub delta: Option<DeltaFacts>,
    /// All of `kit.json`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kit: Option<Box<KitRecord>>,
}

/// What an image archive holds.
#[derive(Debug, Serialize)]
pub struct ArchiveFacts {
    pub compression: &'static str,
    /// The largest that any frame declares, in bytes.
    pub zstd_window: Option<u64>,
    /// `docker`, `oci` or both.
    pub layouts: Vec<&'static str>,
    pub images: Vec<ImageFacts>,
}

/// One image for one platform.
#[derive(Debug, Serialize)]
pub struct ImageFacts {
    pub names: Vec<String>,
    /// The digest of its config.
    pub id: Option<String>,
    pub platform: Option<String>,
    pub os_version: Option<String>,
    /// What it is, if it is no image but a chart, a signature or the like. It then has no platform.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub artifact_type: Option<String>,
    pub layers: usize,
    /// The bytes of its layers, before the archive's own compression.
    pub size: u64,
    /// Whether all of its blobs are in the archive.
    pub complete: bool,
    /// For a runtime image, what it has in `bin/` and `charts/`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<Vec<FileFacts>>,
}

/// A file, or a folder if the path ends in `/`.
#[derive(Debug, Serialize)]
pub struct FileFacts {
    pub path: String,
    pub size: u64,
}

impl Inspection {
    pub(super) fn of_agent(file: &Path, kind: &'static str, agent: &Agent) -> Self {
        Self { agent: Some(AgentFacts::of(agent)), ..Self::empty(file, kind) }
    }

    pub(super) fn of_archive(file: &Path, scan: &Scan, catalog: &Catalog) -> Self {
        let layouts = [catalog.docker.as_ref().map(|_| "docker"), catalog.index.as_ref().map(|_| "oci")];
        let archive = ArchiveFacts {
            compression: scan.format.name(),
            zstd_window: (scan.format == Format::Zstd).then_some(scan.window),
            layouts: layouts.into_iter().flatten().collect(),
            images: catalog.images().iter().map(ImageFacts::of).collect(),
        };
        Self { archive: Some(archive), ..Self::empty(file, "archive") }
    }

    pub(super) fn of_delta(file: &Path, delta: &Delta) -> Self {
        Self { delta: Some(DeltaFacts::of(delta)), ..Self::empty(file, "delta") }
    }

    pub(super) fn of_kit(folder: &Path, record: Box<KitRecord>) -> Self {
        Self { kit: Some(record), ..Self::empty(folder, "kit") }
    }

    fn empty(file: &Path, kind: &'static str) -> Self {
        Self { format: 1, file: file.display().to_string(), kind, agent: None, archive: None, delta: None, kit: None }
    }
}

impl ImageFacts {
    fn of(named: &KnownImage) -> Self {
        let image = &named.image;
        let mut platform = image.platform.clone();
        let os_version = platform.as_mut().and_then(|platform| platform.os_version.take());
        let size = |layer: &Part| layer.scanned.as_ref().map_or(0, |file| file.size);
        Self {
            names: named.names.iter().map(|name| name.canonical()).collect(),
            id: Some(image.config.digest.into()).filter(|_| image.config.is_present() || image.config.path.is_none()),
            platform: platform.map(|platform| platform.label()),
            os_version,
            artifact_type: image.manifest.referrer_entry().artifact_type.filter(|_| image.is_artifact),
            layers: image.layers.len(),
            size: image.layers.iter().map(size).fold(0, u64::saturating_add),
            complete: image.is_complete(),
            files: runtime_files(named),
        }
    }
}

fn runtime_files(named: &KnownImage) -> Option<Vec<FileFacts>> {
    let extracted = Extracted::from(&named.image).filter(|_| named.is_runtime() || has_runtime_files(&named.image))?;
    let files = extracted.files.iter().map(|file| FileFacts {
        path: if file.is_folder { format!("{}/", file.path) } else { file.path.clone() },
        size: file.size,
    });
    Some(files.collect())
}
