//! Tags that Linux and Windows nodes share. With only Windows images under one, no Linux node could pull it.

use super::names::TargetName;
use crate::base::digest::Digest;
use crate::base::error::bail;
use crate::base::shell::quoted;
use crate::images::image::{Image, ImageTree};
use crate::images::pull::{Form, Selection};
use crate::images::source::ImageSource;
use crate::io::session::Session;
use crate::model::linux::ARCHITECTURES;
use crate::model::name::ImageName;
use crate::model::oci::Os;
use crate::{Error, Result};

/// Whether `tree` alone would leave Linux nodes without their image.
pub(super) fn lacks_linux(name: &TargetName, tree: &ImageTree) -> bool {
    let is_for_windows_only = ["windows", "i-was-a-digest", ":"].iter().any(|mark| name.reference.contains(mark));
    let known = name.loaded.iter().filter_map(|it| it.tree.has_linux_at_source()).max();
    let is_shared = known.unwrap_or(name.source.is_pause()) && !is_for_windows_only;
    is_shared && tree.has_image_for(&Os::Windows) && !tree.has_image_for(&Os::Linux)
}

/// The Linux images that the tag has where it came from. `at_target` is what the tag points at in the target.
pub(super) fn linux_images(session: &Session, name: &TargetName, at_target: Option<Digest>) -> Result<Vec<Image>> {
    let mut error = Error::new("Linux nodes ask for this tag too, but it would have only Windows images");
    let mut asked = Vec::new();
    for origin in name.loaded.iter().map(|it| &it.name) {
        if !asked.contains(&origin) {
            asked.push(origin);
            let may_be_target = name.destination.is_mirrored || name.to_string() == origin.canonical();
            match pull_linux(session, origin, at_target.filter(|_| may_be_target)) {
                Ok(images) => return Ok(images),
                Err(cause) => error = error.because(cause),
            }
        }
    }
    Err(error.hint(format!(
        "give the archive with its Linux image to the same push, or leave the tag out with --exclude {}",
        quoted(&name.source.repository)
    )))
}

fn pull_linux(session: &Session, origin: &ImageName, own_copy: Option<Digest>) -> Result<Vec<Image>> {
    let source = ImageSource::resolve(session, origin, None, &[])?;
    if own_copy == Some(source.root.digest) {
        bail!("{origin} leads to the registry of this push");
    }
    let mut selections = Vec::new();
    for (platform, digest) in source.offers()? {
        if platform.os == Os::Linux && ARCHITECTURES.contains(&platform.architecture.to_string().as_str()) {
            selections.push(Selection::new(&source, Some(digest), Form::Original)?);
        }
    }
    Ok(Selection::pull_aside(session, &selections)?.into_iter().flat_map(|named| named.tree.images).collect())
}
