//! Making an archive's images fit for a registry.

use serde_json::{Value, json};

use super::decide::Shipment;
use crate::Result;
use crate::base::error::Context;
use crate::images::image::{Image, ImageTree, Part};
use crate::images::stored::Stored;
use crate::io::archive::{Format, decompress};
use crate::io::pack::{Codec, Compression, Packer, content_of_layer};
use crate::io::session::Session;
use crate::io::store::Blob;
use crate::model::document::Document;
use crate::model::oci::media;

/// Converts the shipment's images in place, and gives the manifest or index that its name is to point at.
pub(super) fn convert(session: &Session, shipment: &mut Shipment) -> Result<Document> {
    let Shipment { tree, kept, is_exact, .. } = shipment;
    // Some registries refuse an index that mixes Docker's manifests with OCI's.
    let joins_docker = !kept.is_empty() && kept.iter().all(|entry| entry.media_type == media::DOCKER_MANIFEST);
    if !*is_exact && (joins_docker || tree.images.iter().any(Image::needs_converting)) {
        // Attestations speak of the old digests.
        tree.images.retain(Image::is_runnable);
        for image in &mut tree.images {
            convert_image(session, image, joins_docker)?;
        }
        *tree = ImageTree::joining(std::mem::take(&mut tree.images), Vec::new())?;
    }
    for layer in tree.images.iter_mut().flat_map(|image| &mut image.layers) {
        if let Stored::InGzip(_) = layer.bytes {
            layer.bytes = Stored::Blob(session.store.insert(decompress(gzip(session, layer)?.open()?)?.1)?);
        }
    }
    if kept.is_empty() {
        return Ok(tree.root.clone());
    }
    let runnable = tree.images.iter().filter(|image| image.is_runnable()).cloned().collect();
    Ok(ImageTree::joining(runnable, kept.clone())?.root)
}

/// Raw layers become gzip, and foreign ones ordinary: an offline node would wait on their URLs.
fn convert_image(session: &Session, image: &mut Image, wants_docker: bool) -> Result<()> {
    let has_zstd = image.layers.iter().any(|layer| layer.format() == Some(Format::Zstd));
    let becomes_docker = wants_docker && !has_zstd && image.manifest.media_type != media::DOCKER_MANIFEST;
    if !becomes_docker && !image.needs_converting() {
        return Ok(());
    }
    let mut manifest: Value = serde_json::from_slice(&image.manifest.bytes)?;
    if becomes_docker {
        manifest["mediaType"] = media::DOCKER_MANIFEST.into();
        manifest["config"]["mediaType"] = media::DOCKER_CONFIG.into();
    }
    let is_docker = manifest["mediaType"] == media::DOCKER_MANIFEST;
    for (index, layer) in image.layers.iter_mut().enumerate() {
        if !(becomes_docker || layer.is_raw() || layer.is_foreign()) {
            continue;
        }
        let media_type = match layer.format() {
            Some(Format::Zstd) => media::ZSTD_LAYER,
            _ if is_docker => media::DOCKER_GZIP_LAYER,
            _ => media::GZIP_LAYER,
        };
        *layer = Part::of_blob(media_type, if layer.is_raw() { gzip(session, layer)? } else { layer.blob()?.clone() });
        let entry = manifest.pointer_mut(&format!("/layers/{index}")).context(|| "the manifest is malformed")?;
        *entry = json!(layer.descriptor);
    }
    image.manifest = Document::of(&manifest)?;
    Ok(())
}

/// It is joined from the same gzip members as a build's archive, so nothing that the build compressed is compressed again.
fn gzip(session: &Session, layer: &Part) -> Result<Blob> {
    if let Stored::InGzip(stretch) = &layer.bytes {
        return session.store.insert_with(|writer| stretch.write_gzip(writer));
    }
    let (layer, packer) = (layer.blob()?, Packer { session, level: Compression::Default });
    session.store.derived_blob(&("gzip layer", packer.key(&layer.into(), Codec::Gzip)?), || {
        let content = content_of_layer(layer)?;
        packer.prepare(&format!("layer {}", layer.digest.short(12)), [&content], &[Codec::Gzip])?;
        session.store.insert_with(|writer| packer.write(&content, Codec::Gzip, writer))
    })
}
