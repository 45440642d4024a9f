//! Making an archive's images fit for a registry.

use std::sync::{Mutex, PoisonError};

use serde_json::{Value, json};

use super::decide::Shipment;
use crate::Result;
use crate::base::error::Context;
use crate::images::image::{Image, ImageTree, Part};
use crate::images::stored::Stored;
use crate::io::archive::Format;
use crate::io::pack::{Codec, Compression, Packer, content_of_layer};
use crate::io::session::Session;
use crate::io::store::Blob;
use crate::model::document::Document;
use crate::model::oci::{Os, media};

pub(super) struct Converter<'a> {
    session: &'a Session,
    may_use_zstd: bool,
    /// Images are converted side by side, but one layer's gzip takes every core already.
    gzip_turn: Mutex<()>,
}

impl<'a> Converter<'a> {
    pub fn new(session: &'a Session, may_use_zstd: bool) -> Self {
        Self { session, may_use_zstd, gzip_turn: Mutex::default() }
    }

    /// Converts the shipment's images in place, and gives the manifest or index that its name is to point at.
    pub fn convert(&self, name: &str, shipment: &mut Shipment) -> Result<Document> {
        let Shipment { tree, kept, is_exact, .. } = shipment;
        // Some registries refuse an index that mixes Docker's manifests with OCI's.
        let has_docker = !kept.is_empty() || tree.images.iter().any(is_docker);
        let joins_docker = has_docker && kept.iter().all(|entry| entry.media_type == media::DOCKER_MANIFEST);
        if !*is_exact
            && (joins_docker && !tree.images.iter().all(is_docker) || tree.images.iter().any(Image::needs_converting))
        {
            // Attestations speak of the old digests.
            tree.images.retain(Image::is_runnable);
            for image in &mut tree.images {
                self.convert_image(name, image, joins_docker)?;
            }
            *tree = ImageTree::joining(std::mem::take(&mut tree.images), Vec::new())?;
        }
        for layer in tree.images.iter_mut().flat_map(|image| &mut image.layers) {
            if let Stored::InFrames(framed) = &layer.bytes {
                layer.bytes = Stored::Blob(framed.unpacked(&self.session.store)?);
            }
        }
        if kept.is_empty() {
            return Ok(tree.root.clone());
        }
        let runnable = tree.images.iter().filter(|image| image.is_runnable()).cloned().collect();
        Ok(ImageTree::joining(runnable, kept.clone())?.root)
    }

    /// Raw layers are compressed, and foreign ones become ordinary: an offline node would wait on their URLs.
    fn convert_image(&self, name: &str, image: &mut Image, wants_docker: bool) -> Result<()> {
        let becomes_docker = wants_docker && !image.manifest.has_zstd_layers() && !is_docker(image);
        if !becomes_docker && !image.needs_converting() {
            return Ok(());
        }
        let mut manifest: Value = serde_json::from_slice(&image.manifest.bytes)?;
        if becomes_docker {
            manifest["mediaType"] = media::DOCKER_MANIFEST.into();
            manifest["config"]["mediaType"] = media::DOCKER_CONFIG.into();
        }
        let is_docker = becomes_docker || is_docker(image);
        // Docker's manifests have no media type for zstd, and no Windows node has been seen to read it.
        let may_use_zstd = self.may_use_zstd && !is_docker && image.is_for(&Os::Linux);
        for (index, layer) in image.layers.iter_mut().enumerate() {
            if !(becomes_docker || layer.is_raw() || layer.is_foreign()) {
                continue;
            }
            let blob = if layer.is_raw() { self.compressed(name, layer, may_use_zstd)? } else { layer.blob()?.clone() };
            let media_type = match Format::of_content(&blob.head(4)?) {
                Format::Zstd => media::ZSTD_LAYER,
                _ if is_docker => media::DOCKER_GZIP_LAYER,
                _ => media::GZIP_LAYER,
            };
            *layer = Part::of_blob(media_type, blob);
            let entry = manifest.pointer_mut(&format!("/layers/{index}")).context(|| "the manifest is malformed")?;
            *entry = json!(layer.descriptor);
        }
        image.manifest = Document::of(&manifest)?;
        Ok(())
    }

    fn compressed(&self, name: &str, layer: &Part, may_use_zstd: bool) -> Result<Blob> {
        let store = &self.session.store;
        match &layer.bytes {
            Stored::InFrames(framed) if may_use_zstd || framed.codec() == Codec::Gzip => framed.packed(store),
            Stored::InFrames(framed) => {
                self.gzip(name, &store.blob(layer.digest).map_or_else(|| framed.unpacked(store), Ok)?)
            }
            _ => self.gzip(name, layer.blob()?),
        }
    }

    /// It is joined from the same gzip members as a build's archive, so nothing that the build compressed is compressed again.
    fn gzip(&self, name: &str, layer: &Blob) -> Result<Blob> {
        let _turn = self.gzip_turn.lock().unwrap_or_else(PoisonError::into_inner);
        let packer = Packer { session: self.session, level: Compression::Default };
        self.session.store.derived_blob(&("gzip layer", packer.key(&layer.into(), Codec::Gzip)?), || {
            let content = content_of_layer(layer)?;
            packer.prepare(name, [&content], &[Codec::Gzip])?;
            self.session.store.insert_with(|writer| packer.write(&content, Codec::Gzip, writer))
        })
    }
}

fn is_docker(image: &Image) -> bool {
    image.manifest.media_type == media::DOCKER_MANIFEST
}
