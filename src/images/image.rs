//! The one model of images. Docker archives, OCI archives, layout folders and registries all yield these types.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::scan::ScannedFile;
use super::stored::Stored;
use crate::Result;
use crate::base::digest::Digest;
use crate::base::error::bail;
use crate::io::archive::Format;
use crate::io::pack::Content;
use crate::io::store::Blob;
use crate::model::document::Document;
use crate::model::name::ImageName;
use crate::model::oci::{self, ImageConfig, ImageIndexEntry, OciDescriptor, Os, Platform, media};
use crate::model::platform::{NodePlatform, PlatformFacts};

/// One manifest with its config and layers: an image for one platform, or an artifact such as a chart or a signature.
#[derive(Clone)]
pub(crate) struct Image {
    pub manifest: Document,
    pub config: Part,
    pub layers: Vec<Part>,
    /// Nothing for an artifact, or if neither its config nor its index tells.
    pub platform: Option<Platform>,
    /// What the config says each layer unpacks to. Nothing for an artifact, or if the config cannot be read.
    pub diff_ids: Option<Vec<Digest>>,
    pub is_artifact: bool,
}

/// A config or a layer.
#[derive(Clone)]
pub(crate) struct Part {
    pub digest: Digest,
    pub descriptor: OciDescriptor,
    /// The member that a docker archive's `manifest.json` names for it.
    pub path: Option<String>,
    /// What reading it from an archive showed.
    pub scanned: Option<Arc<ScannedFile>>,
    pub bytes: Stored,
}

/// Everything that one name stands for: a lone manifest, or an index and what is below it.
#[derive(Clone)]
pub(crate) struct ImageTree {
    pub root: Document,
    /// Indexes between the root and the images, each after those that it lists.
    pub nested: Vec<Document>,
    pub images: Vec<Image>,
    /// Manifests that an index lists and the archive does not hold.
    pub absent: Vec<ImageIndexEntry>,
    /// Whether its tag has Linux images at its source, where that is known and cannot be seen from the rest.
    pub is_shared: Option<bool>,
    /// Whether it was packed with `--keep-digests`.
    pub keeps_digest: bool,
}

/// A tree and its names. A list of these is a set of images.
#[derive(Clone)]
pub(crate) struct Named {
    pub names: Vec<ImageName>,
    pub tree: ImageTree,
    /// The position of the image that the nodes of an archive are meant to run.
    pub chosen: usize,
}

impl Part {
    pub fn described(descriptor: &OciDescriptor) -> Result<Self> {
        let (digest, descriptor) = (descriptor.digest.parse()?, descriptor.clone());
        Ok(Self { digest, descriptor, path: None, scanned: None, bytes: Stored::Nowhere })
    }

    pub fn new(media_type: &str, digest: Digest, bytes: Stored) -> Self {
        Self { digest, descriptor: oci::descriptor(media_type, digest, bytes.size()), path: None, scanned: None, bytes }
    }

    pub fn of_blob(media_type: &str, blob: Blob) -> Self {
        Self::new(media_type, blob.digest, Stored::Blob(blob))
    }

    /// The same part, as an archive holds it.
    pub fn found_as(self, scanned: Option<&Arc<ScannedFile>>) -> Self {
        let bytes = scanned.map_or(Stored::Nowhere, |file| file.kept.clone());
        Self { scanned: scanned.cloned(), bytes, ..self }
    }

    pub fn size(&self) -> u64 {
        self.descriptor.size.try_into().unwrap_or(0)
    }

    pub fn is_present(&self) -> bool {
        self.scanned.is_some() || !matches!(self.bytes, Stored::Nowhere)
    }

    /// Its compression, if it was read from an archive.
    pub fn format(&self) -> Option<Format> {
        Some(self.scanned.as_ref()?.format)
    }

    pub fn is_raw(&self) -> bool {
        self.format() == Some(Format::Plain)
    }

    pub fn is_foreign(&self) -> bool {
        let media_type = &self.descriptor.media_type;
        !oci::urls(&self.descriptor).is_empty()
            || media_type.contains("foreign")
            || media_type.contains("nondistributable")
    }

    pub fn blob(&self) -> Result<&Blob> {
        let Stored::Blob(blob) = &self.bytes else { bail!("{} is not at hand", self.digest) };
        Ok(blob)
    }

    pub fn content(&self) -> Result<Content> {
        match &self.bytes {
            Stored::Joined(content) => Ok(content.clone()),
            _ => self.blob().map(Content::from),
        }
    }
}

impl Image {
    /// `settings` is what its config says, and `Some(None)` a config that describes no image.
    pub fn new(manifest: Document, config: Part, layers: Vec<Part>, settings: Option<Option<ImageConfig>>) -> Self {
        let is_artifact = manifest.is_artifact() || matches!(settings, Some(None));
        let settings = settings.flatten().filter(|_| !is_artifact);
        let (platform, diff_ids) = settings.map(|config| (config.platform, config.diff_ids)).unzip();
        Self { manifest, config, layers, platform, diff_ids, is_artifact }
    }

    /// An image under a manifest made for it.
    pub fn of_parts(mut config: Part, layers: Vec<Part>, settings: Option<ImageConfig>) -> Result<Self> {
        config.descriptor = oci::descriptor(media::CONFIG, config.digest, config.size());
        let described = layers.iter().map(|layer| layer.descriptor.clone()).collect();
        Ok(Self::new(Document::image(config.descriptor.clone(), described)?, config, layers, settings.map(Some)))
    }

    /// What tells it from other images, however its layers are compressed. Artifacts often share one empty config.
    pub fn id(&self) -> Digest {
        if self.is_artifact { self.manifest.digest } else { self.config.digest }
    }

    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        std::iter::once(&self.config).chain(&self.layers)
    }

    pub fn is_complete(&self) -> bool {
        self.parts().all(Part::is_present)
    }

    /// Whether a node could run it, unlike an artifact or an attestation.
    pub fn is_runnable(&self) -> bool {
        !self.is_artifact && !self.platform.as_ref().is_some_and(Platform::is_attestation)
    }

    /// Whether a registry should get it under another manifest.
    pub fn needs_converting(&self) -> bool {
        !self.is_artifact && self.layers.iter().any(|layer| layer.is_raw() || layer.is_foreign())
    }

    pub fn is_for(&self, os: &Os) -> bool {
        self.platform.as_ref().is_some_and(|platform| platform.os == *os)
    }

    pub fn windows_build(&self) -> Option<u32> {
        self.platform.as_ref()?.windows_build()
    }
}

impl ImageTree {
    pub fn lone(image: Image) -> Self {
        Self {
            root: image.manifest.clone(),
            nested: Vec::new(),
            images: vec![image],
            absent: Vec::new(),
            is_shared: None,
            keeps_digest: false,
        }
    }

    /// One tree for a name that several archives hold: for the same images, or for different platforms.
    ///
    /// It also says whether the root is one of theirs, and not an index that was made to join them.
    pub fn merge(trees: &[&Self]) -> Result<(Self, bool)> {
        let mut ids = BTreeSet::new();
        let all = trees.iter().flat_map(|tree| &tree.images);
        let mut images: Vec<Image> = all.filter(|image| ids.insert(image.id())).cloned().collect();
        let covers_all = |tree: &Self| ids.iter().all(|id| tree.images.iter().any(|image| image.id() == *id));
        if let Some(tree) = trees.iter().find(|tree| tree.is_whole() && covers_all(tree)) {
            return Ok(((*tree).clone(), true));
        }
        if trees.iter().any(|tree| tree.is_artifact()) {
            bail!("the archives hold different things under this one name"; "leave out the archive that is not meant");
        }
        // Attestations speak of an index that is no longer there.
        images.retain(Image::is_runnable);
        let mut platforms = BTreeSet::new();
        for platform in images.iter().filter_map(|image| image.platform.as_ref()) {
            if !platforms.insert((
                NodePlatform::like(platform).to_string(),
                platform.implied_variant(),
                platform.windows_build(),
            )) {
                bail!(
                    "the archives hold different images for {} under this one name", platform.label();
                    "leave out the archive that is not meant"
                );
            }
        }
        let is_shared = trees.iter().filter_map(|tree| tree.has_linux_at_source()).max();
        Ok((Self { is_shared, ..Self::joining(images, Vec::new())? }, false))
    }

    /// A lone image, or an index made for these images and for `others`, which are elsewhere.
    pub fn joining(mut images: Vec<Image>, others: Vec<ImageIndexEntry>) -> Result<Self> {
        if others.is_empty() && images.len() == 1 {
            return Ok(Self::lone(images.remove(0)));
        }
        let mut entries: Vec<_> =
            images.iter().map(|image| image.manifest.entry(image.platform.clone())).chain(others).collect();
        let order = |it: &Platform| {
            (
                it.is_attestation(),
                it.architecture.to_string(),
                it.os.to_string(),
                it.os_version.clone(),
                it.variant.clone(),
            )
        };
        entries.sort_by_key(|entry| entry.platform.as_ref().map(order));
        // Some registries refuse an OCI index of Docker manifests.
        let is_docker = entries.iter().all(|entry| entry.media_type == media::DOCKER_MANIFEST);
        let root = Document::index(if is_docker { media::DOCKER_INDEX } else { media::INDEX }, entries)?;
        Ok(Self { root, nested: Vec::new(), images, absent: Vec::new(), is_shared: None, keeps_digest: false })
    }

    pub fn has_image_for(&self, os: &Os) -> bool {
        self.images.iter().any(|image| image.is_for(os))
    }

    /// Nothing if the archive does not tell.
    pub fn has_linux_at_source(&self) -> Option<bool> {
        let lacks_linux = self.absent.iter().filter_map(|entry| entry.platform.as_ref()).any(|it| it.os == Os::Linux);
        if lacks_linux || self.has_image_for(&Os::Linux) { Some(true) } else { self.is_shared }
    }

    /// Whether its manifests are the source's own. A docker archive has none, so they are made for it.
    pub fn has_own_manifests(&self) -> bool {
        self.images.iter().all(|image| image.config.path.is_none())
    }

    /// Whether its layers are as a registry held them, and were not unpacked for an archive.
    pub fn has_original_layers(&self) -> bool {
        self.keeps_digest || !self.images.iter().flat_map(|image| &image.layers).any(Part::is_raw)
    }

    /// Whether it holds nothing that a node could run.
    pub fn is_artifact(&self) -> bool {
        self.absent.is_empty() && !self.images.iter().any(Image::is_runnable)
    }

    /// Whether everything that the root lists is here. A registry accepts an index only then.
    pub fn is_whole(&self) -> bool {
        self.absent.is_empty() && self.images.iter().all(Image::is_complete)
    }

    /// The images that are meant to be here. `docker save` and `ctr export` keep a whole index, but the blobs of some
    /// platforms only. If no image is complete, the ones that come nearest count, so that their faults are reported.
    pub fn carried(&self) -> impl Iterator<Item = &Image> {
        let rank = |image: &Image| (image.is_complete() && image.is_runnable(), image.config.is_present());
        let best = self.images.iter().map(rank).max();
        self.images.iter().filter(move |image| Some(rank(image)) == best)
    }

    /// The manifests and indexes, each after those that it lists.
    pub fn documents(&self) -> impl Iterator<Item = &Document> {
        let below = self.images.iter().map(|image| &image.manifest).chain(&self.nested);
        below.filter(|document| document.digest != self.root.digest).chain([&self.root])
    }
}

impl Named {
    pub fn new(names: Vec<ImageName>, tree: ImageTree) -> Self {
        Self { names, chosen: tree.images.iter().position(Image::is_runnable).unwrap_or(0), tree }
    }

    pub fn chosen(&self) -> Option<&Image> {
        self.tree.images.get(self.chosen)
    }
}
