//! Where each of a kit's images came from.

use std::collections::BTreeMap;

use crate::base::digest::Digest;
use crate::folder::details::ImageOrigin;
use crate::images::image::{ImageTree, Named};
use crate::model::name::ImageName;
use crate::model::platform::PlatformFacts;

/// A registry or a file's name, and the digest that the image's name had there.
pub(super) type Provenance = (String, Option<Digest>);

/// By each image's ID, which packing keeps, and then by its canonical names.
#[derive(Clone, Default)]
pub(super) struct ImageSources(BTreeMap<Digest, BTreeMap<String, Provenance>>);

impl ImageSources {
    pub fn add(&mut self, name: &ImageName, tree: &ImageTree, source: Provenance) {
        for image in &tree.images {
            self.0.entry(image.id()).or_default().entry(name.canonical()).or_insert_with(|| source.clone());
        }
    }

    /// A record for each name of `named`, which lies in `archive`.
    pub fn origins(&self, named: &Named, archive: &str) -> Vec<ImageOrigin> {
        let Some(image) = named.chosen() else { return Vec::new() };
        let origins = named.names.iter().map(|name| {
            // The pause image may have been given another name.
            let known = self.0.get(&image.id()).and_then(|it| it.get(&name.canonical()).or(it.values().next()));
            let (source, source_digest) = known.cloned().unwrap_or_default();
            ImageOrigin {
                name: name.canonical(),
                archive: archive.to_owned(),
                platform: image.platform.as_ref().filter(|_| !image.is_artifact).map(PlatformFacts::label),
                source,
                source_digest: source_digest.map(String::from),
                digest: named.tree.root.digest.to_string(),
                id: image.config.digest.to_string(),
            }
        });
        origins.collect()
    }

    /// What tells these from any others.
    pub fn identity(&self) -> Vec<(&String, &Provenance)> {
        self.0.values().flatten().collect()
    }
}
