//! Making an image of one uncompressed layer.

use std::collections::{BTreeMap, HashMap};

use oci_spec::image::{ConfigBuilder, ImageConfigurationBuilder, RootFsBuilder};

use super::image::{Image, ImageTree, Named, Part};
use super::stored::Stored;
use crate::base::digest::Digest;
use crate::base::time::rfc3339;
use crate::io::pack::Content;
use crate::model::name::ImageName;
use crate::model::oci::{ImageConfig, media};
use crate::{Error, Result};

/// What an image's config says, apart from its layer.
pub(crate) struct Description<'a> {
    pub os: &'a str,
    pub architecture: &'a str,
    pub os_version: Option<String>,
    pub labels: &'a BTreeMap<String, String>,
    pub time: u64,
}

impl Description<'_> {
    pub fn image(&self, names: Vec<ImageName>, (digest, layer): (Digest, Content)) -> Result<Named> {
        let labels = HashMap::from_iter(self.labels.clone());
        let mut config = ImageConfigurationBuilder::default()
            .created(rfc3339(self.time))
            .architecture(self.architecture)
            .os(self.os)
            .config(ConfigBuilder::default().labels(labels).build().map_err(Error::new)?)
            .rootfs(RootFsBuilder::default().diff_ids([digest.to_string()]).build().map_err(Error::new)?)
            .build()
            .map_err(Error::new)?;
        config.set_os_version(self.os_version.clone());
        // oci-spec keeps labels in a hash map.
        let mut config = serde_json::to_value(config)?;
        config.sort_all_objects();
        let config = serde_json::to_vec(&config)?;
        let settings = ImageConfig::parse(&config)?;
        let config = Part::new(media::CONFIG, Digest::of(&config), Stored::Joined(config.into()));
        let layer = Part::new(media::RAW_LAYER, digest, Stored::Joined(layer));
        Ok(Named::new(names, ImageTree::lone(Image::of_parts(config, vec![layer], settings)?)))
    }
}
