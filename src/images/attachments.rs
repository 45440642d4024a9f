//! What a registry holds about an image: cosign's signatures, attestations and SBOMs, and the OCI referrers.

use std::collections::BTreeSet;

use p256::ecdsa::VerifyingKey;
use serde_json::json;

use super::image::{Image, ImageTree, Part};
use super::source::ImageSource;
use crate::Result;
use crate::base::digest::Digest;
use crate::base::error::bail;
use crate::base::files::DOCUMENT_LIMIT;
use crate::io::registry::Repository;
use crate::io::store::Store;
use crate::model::document::Document;
use crate::model::name::ImageName;
use crate::model::oci::{OciDescriptor, media};
use crate::model::signature::{self, TAG_SUFFIXES};

/// A registry can make up referrers of referrers without end.
const LIMIT: usize = 1000;

/// The digest that a name's tree is attached to, if it is an attachment.
pub(crate) fn subject_of(name: &ImageName, root: &Document) -> Option<Digest> {
    root.subject.or_else(|| signature::subject_of_tag(name.tag.as_deref()?))
}

/// Everything that is attached to one of these digests in the source's repository, or to one of those attachments.
pub(crate) fn find<'a>(source: &ImageSource<'a>, mut seen: BTreeSet<Digest>) -> Result<Vec<ImageSource<'a>>> {
    let mut subjects = Vec::from_iter(seen.iter().copied());
    let mut found = Vec::new();
    while let Some(subject) = subjects.pop() {
        for suffix in TAG_SUFFIXES {
            found.extend(source.sibling(source.name.with_tag(&signature::tag_for(subject, Some(suffix)))?)?);
        }
        for digest in source.referrers(subject)? {
            if seen.insert(digest) {
                found.extend(source.sibling(source.name.with_digest(digest)?)?);
                subjects.push(digest);
            }
        }
        if seen.len() > LIMIT {
            bail!("{} has more than {LIMIT} referrers", source.name);
        }
    }
    Ok(found)
}

/// Whether cosign collects signatures or attestations under this tag, one to a layer. A whole name may be given too.
pub(crate) fn is_collection(name: &str) -> bool {
    let tag = name.rsplit(':').next().unwrap_or(name);
    signature::subject_of_tag(tag).is_some() && (tag.ends_with(".sig") || tag.ends_with(".att"))
}

/// cosign's attestations are signed too. An SBOM or a build's provenance alone does not make an image a signed one.
pub(crate) fn is_signature(reference: &str, attachment: &Document) -> bool {
    is_collection(reference)
        || attachment.layers().iter().any(signature::may_be_signature)
        || attachment.referrer_entry().artifact_type.is_some_and(|kind| kind.contains("signature"))
}

/// Whether the repository has a signature of `subject`, by anyone.
pub(crate) fn is_signed_in(repository: &Repository, subject: Digest) -> Result<bool> {
    let tags = TAG_SUFFIXES.map(|suffix| signature::tag_for(subject, Some(suffix)));
    for reference in tags.into_iter().chain(repository.referrers(subject)?.into_iter().map(String::from)) {
        if repository.attachment(&reference)?.is_some_and(|attachment| is_signature(&reference, &attachment)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether the manifest `of` has every layer of `other`. Signatures of one payload differ only in their annotations.
pub(crate) fn has_all_layers(of: &Document, other: &Document) -> bool {
    !other.is_index() && other.layers().iter().all(|layer| is_among(layer, of.layers()))
}

fn is_among(layer: &OciDescriptor, layers: &[OciDescriptor]) -> bool {
    layers.iter().any(|it| (&it.digest, &it.annotations) == (&layer.digest, &layer.annotations))
}

/// Like [`ImageTree::merge`], but copies of a collection that have grown apart are united.
pub(crate) fn merge(store: &Store, name: &str, trees: &[&ImageTree]) -> Result<(ImageTree, bool)> {
    if !is_collection(name) || trees.iter().any(|tree| !tree.is_artifact() || tree.root.is_index()) {
        return ImageTree::merge(trees);
    }
    match trees.iter().find(|tree| trees.iter().all(|other| has_all_layers(&tree.root, &other.root))) {
        Some(&fullest) => Ok((fullest.clone(), true)),
        None => Ok((unite(store, &[], trees)?, false)),
    }
}

/// One collection with the layers of `trees`, after those that are `elsewhere` and need not be at hand.
pub(crate) fn unite(store: &Store, elsewhere: &[OciDescriptor], trees: &[&ImageTree]) -> Result<ImageTree> {
    let (mut described, mut layers) = (elsewhere.to_vec(), Vec::new());
    for layer in trees.iter().flat_map(|tree| &tree.images).flat_map(|image| &image.layers) {
        if !is_among(&layer.descriptor, &described) {
            described.push(layer.descriptor.clone());
            layers.push(layer.clone());
        }
    }
    // cosign can add to a collection only if its config lists every layer.
    let diff_ids: Vec<_> = described.iter().map(|layer| &layer.digest).collect();
    let config =
        json!({ "architecture": "", "os": "", "config": {}, "rootfs": { "type": "layers", "diff_ids": diff_ids } });
    let config = Part::of_blob(media::CONFIG, store.insert(config.to_string().as_bytes())?);
    let manifest = Document::image(config.descriptor.clone(), described)?;
    Ok(ImageTree::lone(Image::new(manifest, config, layers, Some(None))))
}

/// Whether one of the attachments is a signature of `subject` by `key`.
pub(crate) fn is_signed<'a>(
    subject: Digest,
    attachments: impl IntoIterator<Item = &'a ImageSource<'a>>,
    key: &VerifyingKey,
) -> Result<bool> {
    for source in attachments {
        if subject_of(&source.name, &source.root) != Some(subject) || source.root.is_index() {
            continue;
        }
        for layer in source.image(source.root.digest)?.layers {
            if signature::may_be_signature(&layer.descriptor) && layer.size() <= DOCUMENT_LIMIT {
                let bytes = source.blob(&layer)?.read(DOCUMENT_LIMIT)?;
                if signature::signed_digest(&layer.descriptor, &bytes, key) == Some(subject) {
                    return Ok(true);
                }
            }
        }
    }
    Ok(false)
}
