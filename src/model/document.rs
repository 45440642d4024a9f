//! A manifest or index, with the exact bytes that its digest covers.

use oci_client::manifest::OciManifest;
use serde::Serialize;
use serde_json::{Value, json};

use super::oci::{self, ImageIndexEntry, OciDescriptor, OciImageIndex, OciImageManifest, Platform, media};
use crate::Result;
use crate::base::digest::Digest;
use crate::base::error::{Context, bail};

#[derive(Debug, Clone)]
pub(crate) struct Document {
    pub bytes: Vec<u8>,
    pub digest: Digest,
    pub media_type: String,
    /// What it is about, if it is a referrer such as a signature.
    pub subject: Option<Digest>,
    parsed: OciManifest,
}

impl Document {
    pub fn parse(bytes: Vec<u8>) -> Result<Self> {
        let malformed = || "it is not an image manifest";
        let mut json = oci::read_json(&bytes).context(malformed)?;
        if json.get("schemaVersion") != Some(&json!(2)) {
            bail!("it is not an image manifest or index of schema 2"; "push the image again with a current tool");
        }
        let subject = json.pointer("/subject/digest").and_then(Value::as_str).map(str::parse).transpose()?;
        let stated = json.get("mediaType").and_then(Value::as_str).filter(|it| !it.is_empty()).map(String::from);
        let is_image = json.get("config").is_some();
        let (list, implied) = if is_image { ("layers", media::MANIFEST) } else { ("manifests", media::INDEX) };
        if json[list].is_null() {
            json[list] = json!([]);
        }
        let parsed = match is_image {
            true => OciManifest::Image(serde_json::from_value(json).context(malformed)?),
            false => OciManifest::ImageIndex(serde_json::from_value(json).context(malformed)?),
        };
        Ok(Self { digest: Digest::of(&bytes), media_type: stated.unwrap_or(implied.into()), subject, parsed, bytes })
    }

    pub fn image(config: OciDescriptor, layers: Vec<OciDescriptor>) -> Result<Self> {
        Self::of(&OciImageManifest { media_type: Some(media::MANIFEST.into()), config, layers, ..Default::default() })
    }

    pub fn index(media_type: &str, manifests: Vec<ImageIndexEntry>) -> Result<Self> {
        let media_type = Some(media_type.into());
        Self::of(&OciImageIndex { schema_version: 2, media_type, manifests, artifact_type: None, annotations: None })
    }

    pub fn of(document: &impl Serialize) -> Result<Self> {
        Self::parse(serde_json::to_vec(document)?)
    }

    /// Nothing for an index.
    pub fn manifest(&self) -> Option<&OciImageManifest> {
        match &self.parsed {
            OciManifest::Image(manifest) => Some(manifest),
            OciManifest::ImageIndex(_) => None,
        }
    }

    pub fn is_index(&self) -> bool {
        self.manifest().is_none()
    }

    /// Empty for an image's manifest.
    pub fn children(&self) -> &[ImageIndexEntry] {
        match &self.parsed {
            OciManifest::Image(_) => &[],
            OciManifest::ImageIndex(index) => &index.manifests,
        }
    }

    /// Empty for an index.
    pub fn layers(&self) -> &[OciDescriptor] {
        self.manifest().map_or(&[], |manifest| &manifest.layers)
    }

    pub fn has_foreign_layers(&self) -> bool {
        self.layers().iter().any(|layer| !oci::urls(layer).is_empty())
    }

    pub fn has_zstd_layers(&self) -> bool {
        self.layers().iter().any(|layer| layer.media_type.ends_with("zstd"))
    }

    /// Whether its media types say that it holds something that no node runs, such as a chart or a signature.
    pub fn is_artifact(&self) -> bool {
        let Some(manifest) = self.manifest() else { return false };
        let is_file_system = |layer: &OciDescriptor| {
            let kinds = ["application/vnd.oci.image.layer.", "application/vnd.docker.image.rootfs."];
            kinds.iter().any(|kind| layer.media_type.starts_with(kind)) && !layer.media_type.ends_with("+encrypted")
        };
        ![media::CONFIG, media::DOCKER_CONFIG].contains(&manifest.config.media_type.as_str())
            || manifest.artifact_type.as_ref().is_some_and(|kind| *kind != manifest.config.media_type)
            || !manifest.layers.iter().all(is_file_system)
    }

    /// How an index lists it.
    pub fn entry(&self, platform: Option<Platform>) -> ImageIndexEntry {
        let (media_type, digest, size) = (self.media_type.clone(), self.digest.into(), self.bytes.len() as i64);
        ImageIndexEntry { media_type, digest, size, platform, annotations: None, artifact_type: None }
    }

    /// How a list of referrers lists it. Clients choose by the type and annotations, without fetching each.
    pub fn referrer_entry(&self) -> ImageIndexEntry {
        let (artifact_type, annotations) = match self.parsed.clone() {
            OciManifest::Image(it) => (it.artifact_type.or(Some(it.config.media_type)), it.annotations),
            OciManifest::ImageIndex(it) => (it.artifact_type, it.annotations),
        };
        ImageIndexEntry { artifact_type, annotations, ..self.entry(None) }
    }
}
