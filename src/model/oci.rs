//! Image documents. The types are oci-client's, because oci-spec's `Platform` drops `os.version`.
//!
//! Other people's documents are always passed on as the bytes they came in; these types only look into them.

use std::collections::BTreeMap;

pub(crate) use oci_client::manifest::{ImageIndexEntry, OciDescriptor, OciImageIndex, OciImageManifest, Platform};
pub(crate) use oci_spec::image::{ANNOTATION_BASE_IMAGE_NAME as BASE_NAME, ANNOTATION_REF_NAME as REF_NAME, Arch, Os};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Result;
use crate::base::digest::Digest;

pub(crate) mod media {
    pub use oci_client::manifest::{
        IMAGE_CONFIG_MEDIA_TYPE as CONFIG, IMAGE_DOCKER_CONFIG_MEDIA_TYPE as DOCKER_CONFIG,
        IMAGE_DOCKER_LAYER_GZIP_MEDIA_TYPE as DOCKER_GZIP_LAYER, IMAGE_LAYER_GZIP_MEDIA_TYPE as GZIP_LAYER,
        IMAGE_LAYER_MEDIA_TYPE as RAW_LAYER, IMAGE_MANIFEST_LIST_MEDIA_TYPE as DOCKER_INDEX,
        IMAGE_MANIFEST_MEDIA_TYPE as DOCKER_MANIFEST, OCI_IMAGE_INDEX_MEDIA_TYPE as INDEX,
        OCI_IMAGE_MEDIA_TYPE as MANIFEST,
    };
    pub const ZSTD_LAYER: &str = "application/vnd.oci.image.layer.v1.tar+zstd";
}

/// The annotation from which containerd takes an image's name.
pub(crate) const CONTAINERD_NAME: &str = "io.containerd.image.name";

/// Says whether the tag of a Windows image has Linux images too in the registry that it was packed from.
pub(crate) const SHARED_WITH_LINUX: &str = "rke2-xtask.shared-with-linux";

/// Marks an image that `--keep-digests` packed. If its source had uncompressed layers, nothing else would show that.
pub(crate) const KEEPS_DIGEST: &str = "rke2-xtask.keeps-digest";

pub(crate) fn descriptor(media_type: &str, digest: Digest, size: u64) -> OciDescriptor {
    let (media_type, digest, size) = (media_type.into(), digest.into(), size.cast_signed());
    OciDescriptor { media_type, digest, size, ..OciDescriptor::default() }
}

pub(crate) fn annotation<'a>(annotations: &'a Option<BTreeMap<String, String>>, key: &str) -> Option<&'a str> {
    Some(annotations.as_ref()?.get(key)?)
}

/// Where a foreign layer can be had, when registries do not hold it.
pub(crate) fn urls(layer: &OciDescriptor) -> &[String] {
    layer.urls.as_deref().unwrap_or_default()
}

/// Reads a document that Go may have written. Go writes `null` for an empty list, which the types here leave out.
pub(crate) fn read_json(bytes: &[u8]) -> Result<Value> {
    fn drop_nulls(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(drop_nulls),
            Value::Object(fields) => {
                fields.retain(|_, field| !field.is_null());
                fields.values_mut().for_each(drop_nulls);
            }
            _ => {}
        }
    }
    let mut value = serde_json::from_slice(bytes)?;
    drop_nulls(&mut value);
    Ok(value)
}

/// What the tool needs of an image's config.
#[derive(Debug, Clone)]
pub(crate) struct ImageConfig {
    pub platform: Platform,
    /// The digest of each layer once it is uncompressed.
    pub diff_ids: Vec<Digest>,
}

impl ImageConfig {
    /// Nothing if it describes neither a platform nor a file system, like the `{}` that ORAS writes.
    pub fn parse(bytes: &[u8]) -> Result<Option<Self>> {
        let config = read_json(bytes)?;
        if config.get("os").is_none() && config.get("rootfs").is_none() {
            return Ok(None);
        }
        let text = |key: &str| config.get(key).and_then(Value::as_str);
        let platform = Platform {
            architecture: text("architecture").unwrap_or_default().into(),
            os: text("os").unwrap_or_default().into(),
            os_version: text("os.version").map(String::from),
            os_features: None,
            variant: text("variant").map(String::from),
            features: None,
        };
        let diff_ids = config.pointer("/rootfs/diff_ids").map(Vec::deserialize).transpose()?;
        Ok(Some(Self { platform, diff_ids: diff_ids.unwrap_or_default() }))
    }
}

/// One image in a docker archive's `manifest.json`. The paths name members of the archive.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct DockerEntry {
    pub config: String,
    #[serde(default)]
    pub repo_tags: Vec<String>,
    #[serde(default)]
    pub layers: Vec<String>,
}
