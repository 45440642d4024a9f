//! The images of an archive. The node's loader reads `manifest.json`; containerd reads `index.json` if it can.
//!
//! Both lists are read as far as they go, so that every fault of a damaged archive can be reported.

use std::collections::{BTreeMap, HashSet};

use serde::de::DeserializeOwned;

use super::image::{Image, ImageTree, Part};
use super::scan::{Budget, Inside, Members, ScannedFile};
use super::stored::Stored;
use crate::Result;
use crate::base::digest::Digest;
use crate::base::error::{Context, bail};
use crate::io::archive::Format;
use crate::model::document::Document;
use crate::model::name::ImageName;
use crate::model::oci::{
    self, BASE_NAME, CONTAINERD_NAME, DockerEntry, ImageConfig, ImageIndexEntry, KEEPS_DIGEST, REF_NAME,
    SHARED_WITH_LINUX, media,
};

/// Documents can point at each other many times over, so both the parsing and its yield are limited.
const PARSING_LIMIT: u64 = 128 << 20;
const ITEM_LIMIT: u64 = 100_000;
pub(super) const NESTING_LIMIT: usize = 4;
/// Twice the longest valid image name.
const NAME_LIMIT: usize = 1024;

pub(crate) struct Catalog {
    /// The entries of `manifest.json`, if there is one that can be read.
    pub docker: Option<Vec<Tagged>>,
    /// The entries of `index.json`, unless `manifest.json` takes its place for lack of `oci-layout`.
    pub index: Option<Vec<Record>>,
    /// The entries of an `index.json` that containerd passes over. hauler lists its charts and files only there.
    unread: Vec<Record>,
    /// Why a document could not be read.
    pub faults: Vec<String>,
}

pub(crate) struct Tagged {
    pub tags: Vec<String>,
    pub image: Image,
}

pub(crate) struct Record {
    pub entry: ImageIndexEntry,
    /// Nothing if the archive lacks the manifest or index.
    pub tree: Option<ImageTree>,
}

/// An image with every name that either list knows it by.
pub(crate) struct KnownImage {
    pub names: Vec<ImageName>,
    pub image: Image,
}

impl Record {
    /// The name that containerd stores, as written.
    pub fn name(&self) -> Option<&str> {
        [CONTAINERD_NAME, REF_NAME].iter().find_map(|key| oci::annotation(&self.entry.annotations, key))
    }

    /// The name with its repository, if it has one.
    pub fn full_name(&self) -> Option<&str> {
        let annotation = |key| oci::annotation(&self.entry.annotations, key);
        if let Some(name) = annotation(CONTAINERD_NAME) {
            return Some(name);
        }
        if let Some(name) = annotation(REF_NAME) {
            return name.contains([':', '/']).then_some(name);
        }
        // Older versions of Zarf use this one. Copied from the manifest, it has its usual meaning: the base image.
        let manifest = self.tree.as_ref().and_then(|tree| tree.root.manifest());
        annotation(BASE_NAME)
            .filter(|name| manifest.is_none_or(|it| oci::annotation(&it.annotations, BASE_NAME) != Some(name)))
    }

    pub fn carried(&self) -> impl Iterator<Item = &Image> {
        self.tree.iter().flat_map(ImageTree::carried)
    }

    pub fn is_artifact(&self) -> bool {
        self.tree.as_ref().is_some_and(ImageTree::is_artifact)
    }
}

impl Catalog {
    pub fn of(members: &Members) -> Self {
        let (parsing, items) = (Budget::new(PARSING_LIMIT), Budget::new(ITEM_LIMIT));
        let mut reader = CatalogReader { members, parsing, items, faults: Vec::new() };
        let (mut docker, mut index) = (None, None);
        if let Some(file) = members.get("manifest.json") {
            let entries = reader.docker(file);
            docker = reader.note(entries);
        }
        let has_layout = members.get("oci-layout").is_some();
        if has_layout || members.get("index.json").is_some() {
            let records = reader.index();
            index = reader.note(records);
        }
        let unread = index.take_if(|_| !has_layout && docker.is_some()).unwrap_or_default();
        Self { docker, index, unread, faults: reader.faults }
    }

    /// All entries of `index.json`, whether containerd reads them or not.
    pub fn all_records(&self) -> &[Record] {
        self.index.as_deref().unwrap_or(&self.unread)
    }

    pub fn tagged(&self) -> &[Tagged] {
        self.docker.as_deref().unwrap_or_default()
    }

    pub fn records(&self) -> &[Record] {
        self.index.as_deref().unwrap_or_default()
    }

    /// Each image once, in the archive's order.
    pub fn images(&self) -> Vec<KnownImage> {
        let (mut known, mut positions, mut seen) = (Vec::<KnownImage>::new(), BTreeMap::new(), HashSet::new());
        let mut add = |image: &Image, names: &mut dyn Iterator<Item = &str>| {
            let position = *positions.entry(image.id()).or_insert(known.len());
            if position == known.len() {
                known.push(KnownImage { names: Vec::new(), image: image.clone() });
            }
            for name in names.filter_map(|name| name.parse::<ImageName>().ok()) {
                if seen.insert((position, name.canonical())) {
                    known[position].names.push(name);
                }
            }
        };
        for entry in self.tagged() {
            add(&entry.image, &mut entry.tags.iter().map(String::as_str));
        }
        for record in self.records() {
            for image in record.carried() {
                add(image, &mut record.full_name().into_iter());
            }
        }
        for image in &mut known {
            image.names.sort_by_key(ImageName::canonical);
        }
        known
    }
}

impl KnownImage {
    pub fn has_name(&self, wanted: &ImageName) -> bool {
        self.names.iter().any(|name| name.answers_to(wanted))
    }

    pub fn is_runtime(&self) -> bool {
        self.image.is_runnable() && self.names.iter().any(ImageName::is_runtime)
    }

    pub fn is_pause(&self) -> bool {
        self.image.is_runnable() && self.names.iter().any(ImageName::is_pause)
    }

    pub fn label(&self) -> &str {
        self.names.first().map_or("an image without a name", ImageName::as_written)
    }
}

struct CatalogReader<'a> {
    members: &'a Members,
    parsing: Budget,
    items: Budget,
    faults: Vec<String>,
}

impl CatalogReader<'_> {
    fn docker(&mut self, file: &ScannedFile) -> Result<Vec<Tagged>> {
        let mut tagged = Vec::new();
        for entry in self.json::<Vec<DockerEntry>>("manifest.json", file)? {
            self.count(entry.repo_tags.len())?;
            let config = self.member(entry.config);
            let layers: Vec<Part> = entry.layers.into_iter().map(|path| self.member(path)).collect();
            let settings = self.settings(&config, &layers)?.flatten();
            tagged.push(Tagged { tags: entry.repo_tags, image: Image::of_parts(config, layers, settings)? });
        }
        Ok(tagged)
    }

    /// A docker archive has no descriptors, so one is made from the member. A missing member is known by its path.
    fn member(&self, path: String) -> Part {
        let file = self.members.get(&path);
        let media_type = match file.map(|file| file.format) {
            Some(Format::Gzip) => media::GZIP_LAYER,
            Some(Format::Zstd) => media::ZSTD_LAYER,
            _ => media::RAW_LAYER,
        };
        let stand_in = || super::scan::digest_in_name(&path).unwrap_or_else(|| Digest::of(&path));
        let (digest, size) = file.map_or_else(|| (stand_in(), 0), |file| (file.digest, file.size));
        let descriptor = oci::descriptor(media_type, digest, size);
        Part { digest, descriptor, path: Some(path), scanned: None, bytes: Stored::Nowhere }.found_as(file)
    }

    fn index(&mut self) -> Result<Vec<Record>> {
        #[derive(serde::Deserialize)]
        struct Entries {
            #[serde(default)]
            manifests: Vec<ImageIndexEntry>,
        }
        if let Some(layout) = self.members.get("oci-layout") {
            let layout: serde_json::Value = self.json("oci-layout", layout)?;
            if layout.get("imageLayoutVersion").is_none_or(|version| version != "1.0.0") {
                bail!("oci-layout does not give version 1.0.0, the only one that containerd imports");
            }
        }
        let file = self.members.get("index.json").context(|| "it has oci-layout but no index.json")?;
        let mut records = Vec::new();
        for entry in self.json::<Entries>("index.json", file)?.manifests {
            let is_shared = oci::annotation(&entry.annotations, SHARED_WITH_LINUX).and_then(|it| it.parse().ok());
            let keeps_digest = oci::annotation(&entry.annotations, KEEPS_DIGEST).is_some();
            let tree = self.tree(&entry, 0)?.map(|tree| ImageTree { is_shared, keeps_digest, ..tree });
            let record = Record { tree, entry };
            if record.name().is_some_and(|name| name.len() > NAME_LIMIT) {
                bail!("index.json has a name of more than {NAME_LIMIT} bytes");
            }
            records.push(record);
        }
        Ok(records)
    }

    fn tree(&mut self, entry: &ImageIndexEntry, nesting: usize) -> Result<Option<ImageTree>> {
        if nesting > NESTING_LIMIT {
            bail!("its indexes are nested more than {NESTING_LIMIT} deep");
        }
        self.count(1)?;
        let Some(file) = self.members.by_digest(entry.digest.parse()?) else { return Ok(None) };
        let bytes = self.document(&entry.digest, file)?.to_vec();
        let root = Document::parse(bytes).context(|| format!("{} is not valid", entry.digest))?;
        if let Some(manifest) = root.manifest() {
            let config = self.described(&manifest.config)?;
            let layers = manifest.layers.iter().map(|layer| self.described(layer)).collect::<Result<Vec<_>>>()?;
            let settings = if root.is_artifact() {
                self.count(1 + layers.len()).map(|()| None)
            } else {
                self.settings(&config, &layers)
            }?;
            let mut image = Image::new(root, config, layers, settings);
            if image.platform.is_none() && !image.is_artifact {
                image.platform = entry.platform.clone();
            }
            return Ok(Some(ImageTree::lone(image)));
        }
        let (mut nested, mut images, mut absent) = (Vec::new(), Vec::new(), Vec::new());
        for child in root.children() {
            let Some(mut below) = self.tree(child, nesting + 1)? else {
                absent.push(child.clone());
                continue;
            };
            images.append(&mut below.images);
            absent.append(&mut below.absent);
            nested.append(&mut below.nested);
            if below.root.is_index() {
                nested.push(below.root);
            }
        }
        Ok(Some(ImageTree { root, nested, images, absent, is_shared: None, keeps_digest: false }))
    }

    fn described(&self, descriptor: &oci::OciDescriptor) -> Result<Part> {
        let part = Part::described(descriptor)?;
        let file = self.members.by_digest(part.digest);
        Ok(part.found_as(file))
    }

    /// What an image's config says, if the archive has one that can be read.
    fn settings(&mut self, config: &Part, layers: &[Part]) -> Result<Option<Option<ImageConfig>>> {
        self.count(1 + layers.len())?;
        // A layer's files are gone through once for each image that has it.
        for file in layers.iter().filter_map(|layer| layer.scanned.as_ref()) {
            self.charge(file.listing_size())?;
        }
        let Some(file) = &config.scanned else { return Ok(None) };
        let name = config.path.clone().unwrap_or_else(|| config.digest.to_string());
        let parse = |bytes| ImageConfig::parse(bytes).context(|| format!("{name} is not valid"));
        let settings = self.document(&name, file).and_then(parse);
        if self.parsing.is_exceeded { settings.map(Some) } else { Ok(self.note(settings)) }
    }

    fn document<'f>(&mut self, name: &str, file: &'f ScannedFile) -> Result<&'f [u8]> {
        let Inside::Document(bytes) = &file.inside else { bail!("{name} is not a JSON document of at most 4 MiB") };
        self.charge(file.size)?;
        Ok(bytes)
    }

    fn json<T: DeserializeOwned>(&mut self, name: &str, file: &ScannedFile) -> Result<T> {
        let json = oci::read_json(self.document(name, file)?);
        json.and_then(|json| Ok(serde_json::from_value(json)?)).context(|| format!("{name} is not valid"))
    }

    fn charge(&mut self, bytes: u64) -> Result<()> {
        if !self.parsing.spend(bytes) {
            bail!("its documents refer to more than {} MiB of JSON and file names", PARSING_LIMIT >> 20);
        }
        Ok(())
    }

    fn count(&mut self, items: usize) -> Result<()> {
        if !self.items.spend(items as u64) {
            bail!("it lists more than {ITEM_LIMIT} names and blobs");
        }
        Ok(())
    }

    fn note<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.faults.push(error.to_string())).ok()
    }
}
