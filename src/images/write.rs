//! Laying images out as one tar file that is both a docker archive and an OCI layout.
//!
//! A node's loader reads `manifest.json` and containerd reads `index.json`, so both are made from the same list.

use std::collections::{BTreeMap, BTreeSet};

use super::image::{Named, Part};
use crate::Result;
use crate::base::digest::Digest;
use crate::io::pack::{Content, Tar};
use crate::model::document::Document;
use crate::model::name::ImageName;
use crate::model::oci::{
    CONTAINERD_NAME, DockerEntry, ImageIndexEntry, KEEPS_DIGEST, REF_NAME, SHARED_WITH_LINUX, media,
};

/// The loader decompresses from the start for every member that it opens, so the small ones come first.
/// Layers follow in the order of `set`.
pub(crate) fn layout(set: &[&Named], time: u64) -> Result<Content> {
    let (mut tar, mut written) = head(set, time)?;
    for layer in set.iter().flat_map(|named| layers(named)) {
        if written.insert(layer.digest) {
            tar.file(&blob_path(layer.digest), layer.content()?)?;
        }
    }
    Ok(tar.finish())
}

pub(crate) fn layers(named: &Named) -> impl Iterator<Item = &Part> {
    named.tree.images.iter().flat_map(|image| &image.layers)
}

/// Everything before the layers, and the blobs that are in it.
pub(crate) fn head(set: &[&Named], time: u64) -> Result<(Tar, BTreeSet<Digest>)> {
    let mut tar = Tar::new(time);
    let docker: Vec<DockerEntry> = set.iter().filter_map(|named| docker_entry(named)).collect();
    tar.file("manifest.json", serde_json::to_vec(&docker)?)?;
    tar.file("oci-layout", br#"{"imageLayoutVersion":"1.0.0"}"#.to_vec())?;
    tar.file(
        "index.json",
        Document::index(media::INDEX, set.iter().flat_map(|named| index_entries(named)).collect())?.bytes,
    )?;

    let mut written = BTreeSet::new();
    for Named { tree, .. } in set {
        for config in tree.images.iter().map(|image| &image.config) {
            if written.insert(config.digest) {
                tar.file(&blob_path(config.digest), config.content()?)?;
            }
        }
        for document in tree.documents() {
            if written.insert(document.digest) {
                tar.file(&blob_path(document.digest), document.bytes.clone())?;
            }
        }
    }
    Ok((tar, written))
}

fn blob_path(digest: Digest) -> String {
    format!("blobs/sha256/{}", digest.hex())
}

/// Only images go here, and only their tags: a digest in `RepoTags` would end the loader's search of the archive.
fn docker_entry(named: &Named) -> Option<DockerEntry> {
    let image = named.chosen().filter(|image| image.is_runnable())?;
    let spelling = |name: &ImageName| match name.digest.is_some() || name.is_bare() {
        true => name.tagged(),
        false => Some(name.to_string()),
    };
    Some(DockerEntry {
        config: blob_path(image.config.digest),
        repo_tags: named.names.iter().filter_map(spelling).collect(),
        layers: image.layers.iter().map(|layer| blob_path(layer.digest)).collect(),
    })
}

/// containerd stores these names as written, and looks up `name:tag@digest` by the digest alone.
fn index_entries(named: &Named) -> impl Iterator<Item = ImageIndexEntry> {
    named.names.iter().flat_map(|name| [name.tagged(), name.pinned()]).flatten().map(|name| {
        let mut annotations = BTreeMap::from([(CONTAINERD_NAME.into(), name.clone()), (REF_NAME.into(), name)]);
        annotations.extend(named.tree.is_shared.map(|is_shared| (SHARED_WITH_LINUX.into(), is_shared.to_string())));
        annotations.extend(named.tree.keeps_digest.then(|| (KEEPS_DIGEST.into(), "true".into())));
        ImageIndexEntry { annotations: Some(annotations), ..named.tree.root.entry(None) }
    })
}
