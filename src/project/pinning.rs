//! Finding out what a project's downloads and images are now, for `lock` and `vendor`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

use super::lock::Lock;
use super::source::Fetcher;
use super::tree::Project;
use crate::Result;
use crate::base::error::collect_all;
use crate::base::parallel;
use crate::images::source::ImageSource;
use crate::io::store::Blob;

/// What `lock` or `vendor` recorded.
#[derive(Debug, Serialize)]
pub struct Locked {
    pub format: u32,
    /// The lock file or vendor folder.
    pub path: PathBuf,
    pub go: String,
    /// The releases that `go` entries ask for besides `go`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_go: Vec<String>,
    /// Only `vendor` records one.
    pub c_compiler: Option<String>,
    pub downloads: BTreeMap<String, String>,
    pub images: BTreeMap<String, String>,
}

/// Fetches every download, and resolves every image. All that fail are reported together.
pub(crate) fn fetch_all<'a>(project: &Project, fetcher: &Fetcher<'a>) -> Result<(Vec<Blob>, Vec<ImageSource<'a>>)> {
    fetcher.session.registries.check_config()?;
    let summary = |count| format!("{count} inputs could not be had");
    let (downloads, images) = parallel::both(
        || parallel::map(parallel::TRANSFERS, &project.downloads(), |download| fetcher.download(download)),
        || parallel::map(parallel::TRANSFERS, &project.images(), |image| fetcher.image(image)),
    );
    crate::base::error::zip(collect_all(downloads, summary), collect_all(images, summary))
}

impl Locked {
    pub(crate) fn of(lock: &Lock, path: PathBuf) -> Self {
        let as_text = |pins: &BTreeMap<String, crate::base::digest::Digest>| {
            pins.iter().map(|(name, digest)| (name.clone(), digest.to_string())).collect()
        };
        let (downloads, images) = (as_text(&lock.pins.shown_downloads()), as_text(&lock.pins.images));
        Self {
            format: 1,
            path,
            go: lock.go.to_string(),
            other_go: lock.other_go.iter().map(ToString::to_string).collect(),
            c_compiler: lock.c_compiler.clone(),
            downloads,
            images,
        }
    }
}
