//! The runtime image: one uncompressed layer. A node starts decompressing the archive anew for each layer.

use std::collections::BTreeMap;

use crate::Result;
use crate::base::digest::Digest;
use crate::base::error::bail;
use crate::images::compose::Description;
use crate::images::image::Named;
use crate::io::pack::Content;
use crate::model::name::ImageName;
use crate::project::source::Files;

/// `charts/` is there even when empty, or a node extracts again at every start. It comes last, because
/// older nodes take its presence to mean that the extraction was finished.
pub(crate) fn runtime_layer(files: &Files, time: u64) -> Result<Content> {
    if !files.keys().any(|path| path.starts_with("bin/")) {
        bail!(
            "the runtime image has no file in bin/, and a node cannot start from that";
            "list one under `image.files`"
        );
    }
    crate::project::source::tar_of(files, &["charts".into()], time)
}

pub(crate) fn runtime_image(
    names: Vec<ImageName>,
    layer: (Digest, Content),
    labels: &BTreeMap<String, String>,
    time: u64,
) -> Result<Named> {
    Description { os: "windows", architecture: "amd64", os_version: None, labels, time }.image(names, layer)
}
