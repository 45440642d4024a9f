//! The programs of a Windows runtime image, which the installer compares with those on the node.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use serde::Serialize;

use crate::Result;
use crate::base::digest::Digest;
use crate::images::image::Image;
use crate::io::archive::{MemberKind, Whiteout, clean, decompress, walk};

#[derive(Serialize)]
pub(super) struct Program {
    path: String,
    sha256: String,
}

/// The files that a node extracts to `bin`. A damaged layer is left for the kit's final check to report.
pub(super) fn programs_of(image: &Image) -> Result<Vec<Program>> {
    let mut digests: BTreeMap<String, Digest> = BTreeMap::new();
    for layer in &image.layers {
        walk::<()>(decompress(layer.blob()?.open()?)?.1, |member| {
            let path = clean(&member.path);
            if let Some(whiteout) = Whiteout::of(&path) {
                // A node's extractor does not apply the other kind.
                if let Whiteout::Path(gone) = whiteout {
                    digests.retain(|path, _| !std::path::Path::new(path).starts_with(&gone));
                }
            } else if path.starts_with("bin/") {
                let digest = match member.kind {
                    MemberKind::File => Digest::of_stream(member.data).ok().map(|(digest, _)| digest),
                    link => link.link_target(&path).and_then(|target| digests.get(&target).copied()),
                };
                digests.extend(digest.map(|digest| (path, digest)));
            }
            ControlFlow::Continue(())
        });
    }
    Ok(digests.into_iter().map(|(path, digest)| Program { path, sha256: digest.hex() }).collect())
}
