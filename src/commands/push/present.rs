//! What a name at the target points at before the push.

use super::names::TargetName;
use crate::Result;
use crate::base::digest::Digest;
use crate::base::error::ErrorKind;
use crate::base::event::Reporter;
use crate::base::files::DOCUMENT_LIMIT;
use crate::images::image::{ImageTree, Part};
use crate::io::net::Expected;
use crate::io::registry::Repository;
use crate::io::store::Blob;
use crate::model::document::Document;
use crate::model::oci::{self, ImageConfig, ImageIndexEntry, Os, Platform};
use crate::model::platform::PlatformFacts;

/// The annotation by which an attestation names the manifest that it is about.
const SUBJECT: &str = "vnd.docker.reference.digest";

/// An image that is at the target.
pub(super) struct Present {
    pub id: Digest,
    /// With its platform.
    pub entry: ImageIndexEntry,
    pub platform: Platform,
    pub manifest: Document,
}

pub(super) fn existing(
    report: &Reporter,
    name: &TargetName,
    tree: &ImageTree,
    force: bool,
) -> Result<Option<Document>> {
    let repository = &name.destination.repository;
    let denial = match repository.manifest(&name.reference) {
        Err(error) if error.is(ErrorKind::Denied) => error,
        answer => return answer,
    };
    // Artifactory denies a manifest that is not there. If the repository can be read otherwise, that is the reason.
    let may_read = tree.images.first().is_some_and(|image| repository.is_readable(image.config.digest));
    if !may_read && !force {
        return Err(denial.hint("if this registry denies what is not there yet, --force pushes without looking"));
    }
    report.detail(format!("the registry denies reading {name}, which is taken to mean that it is not there yet"));
    Ok(None)
}

pub(super) fn with_attestations(kept: &[&Present], index: &Document) -> Vec<ImageIndexEntry> {
    let is_about_kept = |entry: &&ImageIndexEntry| {
        kept.iter().any(|there| oci::annotation(&entry.annotations, SUBJECT) == Some(&there.entry.digest))
    };
    kept.iter().map(|there| &there.entry).chain(index.children().iter().filter(is_about_kept)).cloned().collect()
}

/// The images that a node could get from `root`. An index can list a manifest that was never copied, which is left out.
pub(super) fn images_at(repository: &Repository, root: &Document, own: &ImageTree) -> Result<Vec<Present>> {
    let mut present = Vec::new();
    let mut pending = vec![(root.clone(), root.entry(None))];
    while let Some((document, mut entry)) = pending.pop() {
        for child in document.children().iter().rev() {
            let digest: Digest = child.digest.parse()?;
            pending.extend(repository.manifest(&digest.to_string())?.map(|below| (below, child.clone())));
        }
        let Some(manifest) = document.manifest().filter(|_| !document.is_artifact()) else { continue };
        let config = Part::described(&manifest.config)?;
        if entry.platform.as_ref().is_none_or(|it| it.os == Os::Windows && it.os_version.is_none()) {
            let bytes = config_blob(repository, &config, own)?.read(DOCUMENT_LIMIT)?;
            entry.platform = ImageConfig::parse(&bytes)?.map(|config| config.platform);
        }
        if let Some(platform) = entry.platform.clone().filter(|platform| !platform.is_attestation()) {
            present.push(Present { id: config.digest, entry, platform, manifest: document });
        }
    }
    Ok(present)
}

/// The archive's copy goes first, because the target may have lost its own.
fn config_blob(repository: &Repository, config: &Part, own: &ImageTree) -> Result<Blob> {
    if let Some(image) = own.images.iter().find(|image| image.id() == config.digest) {
        return image.config.blob().cloned();
    }
    let size = Some(config.size().min(DOCUMENT_LIMIT));
    repository.blob(config.digest, &Expected { label: "the target's config", digest: Some(config.digest), size })
}
