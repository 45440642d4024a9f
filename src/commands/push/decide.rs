//! Deciding what one name at the target should become.

use std::collections::BTreeSet;

use super::names::TargetName;
use super::present::{Present, existing, images_at, with_attestations};
use super::shared;
use crate::Result;
use crate::base::digest::Digest;
use crate::base::error::bail;
use crate::images::attachments;
use crate::images::image::{Image, ImageTree, Part};
use crate::io::session::Session;
use crate::model::document::Document;
use crate::model::oci::{ImageIndexEntry, Os, Platform};
use crate::model::platform::PlatformFacts;
use crate::model::signature;

#[derive(Clone, Copy)]
pub(super) struct Rules {
    pub force: bool,
    pub may_use_zstd: bool,
}

pub(super) enum Decision {
    /// The target has these very images under that name, with this digest.
    Present(Digest),
    Send(Box<Shipment>),
}

impl Decision {
    /// How much there is to send, before any of it is compressed.
    pub fn size(&self) -> u64 {
        let Self::Send(shipment) = self else { return 0 };
        shipment.tree.images.iter().flat_map(Image::parts).map(Part::size).sum()
    }
}

#[derive(Clone)]
pub(super) struct Shipment {
    pub tree: ImageTree,
    /// No byte of the tree may change.
    pub is_exact: bool,
    /// What the name points at before the push.
    pub before: Option<Digest>,
    /// Images for other platforms that the tag has at the target, and keeps.
    pub kept: Vec<ImageIndexEntry>,
    /// The manifests under the name that the tree's images take the place of.
    pub displaced: Vec<Digest>,
    pub replaces: bool,
}

pub(super) fn decide(session: &Session, name: &TargetName, rules: Rules) -> Result<Decision> {
    let force = rules.force;
    name.check_origins()?;
    let trees: Vec<_> = name.loaded.iter().map(|it| &it.tree).collect();
    let (mut tree, is_own_root) = attachments::merge(&session.store, &name.reference, &trees)?;
    if name.is_pinned && !is_own_root {
        bail!(
            "a digest pins its index, but the archives do not hold exactly that index's images";
            "pack it with `rke2-xtask airgap`, which keeps a pinned index whole"
        );
    }
    // This is what `--keep-digests` packs. An offline node cannot pull a manifest with foreign layers, though.
    let is_kept = name.loaded.iter().all(|it| it.is_original && it.tree.has_original_layers())
        && !tree.images.iter().any(|image| image.layers.iter().any(Part::is_foreign));
    let is_exact = name.is_pinned || name.is_signed || is_kept || tree.is_artifact();
    let existing = existing(&session.report, name, &tree, force)?;
    let before = existing.as_ref().map(|existing| existing.digest);
    let present = existing.as_ref().map_or(Ok(Vec::new()), |it| images_at(&name.destination.repository, it, &tree))?;
    if shared::lacks_linux(name, &tree) && !present.iter().any(|there| there.platform.os == Os::Linux) {
        let linux = shared::linux_images(session, name, before)?;
        if !linux.is_empty() {
            tree = ImageTree::joining(runnable(&tree.images).cloned().chain(linux).collect(), Vec::new())?;
        }
    }
    if !rules.may_use_zstd && runnable(&tree.images).any(|image| image.manifest.has_zstd_layers()) {
        bail!(
            "it has the zstd layers of its source, where only gzip will do";
            "push it apart and without --gzip, or pack it by its tag, with --no-signatures and without --keep-digests"
        );
    }
    let shipment =
        Box::new(Shipment { tree, is_exact, before, kept: Vec::new(), displaced: Vec::new(), replaces: false });
    let Some(existing) = existing else { return Ok(Decision::Send(shipment)) };
    if shipment.tree.is_artifact() || present.is_empty() && !existing.is_index() {
        return decide_whole(session, name, shipment, &existing, !present.is_empty(), force);
    }
    decide_by_platform(name, shipment, &existing, &present, rules)
}

/// An artifact never joins an image's index, so where one is involved, the whole tag stays or goes.
fn decide_whole(
    session: &Session,
    name: &TargetName,
    mut shipment: Box<Shipment>,
    existing: &Document,
    is_image: bool,
    force: bool,
) -> Result<Decision> {
    let root = &shipment.tree.root;
    if root.digest == existing.digest {
        for image in &shipment.tree.images {
            if !name.destination.repository.has_blobs_of(&image.manifest)? {
                return Ok(Decision::Send(shipment));
            }
        }
        return Ok(Decision::Present(existing.digest));
    }
    // cosign adds each new signature to the manifest of the earlier ones.
    let has_all = |of: &Document, other: &Document| {
        signature::subject_of_tag(&name.reference).is_some() && attachments::has_all_layers(of, other)
    };
    if has_all(existing, root) {
        return Ok(Decision::Present(existing.digest));
    }
    let are_collections = attachments::is_collection(&name.reference)
        && shipment.tree.is_artifact()
        && existing.is_artifact()
        && !root.is_index();
    if are_collections && !has_all(root, existing) {
        shipment.tree = attachments::unite(&session.store, existing.layers(), &[&shipment.tree])?;
        return Ok(Decision::Send(shipment));
    }
    let may_move = is_movable(&name.reference) && !is_image;
    if !(force || may_move || has_all(root, existing)) {
        bail!(
            "the tag exists with other content, {}", existing.digest;
            "use a new tag, or replace it with --force"
        );
    }
    shipment.replaces = true;
    Ok(Decision::Send(shipment))
}

/// Each platform is judged by itself, so a tag can gain platforms over several pushes.
fn decide_by_platform(
    name: &TargetName,
    mut shipment: Box<Shipment>,
    existing: &Document,
    present: &[Present],
    Rules { force, may_use_zstd }: Rules,
) -> Result<Decision> {
    let (tag, tree) = (name.reference.as_str(), &shipment.tree);
    let insists = shipment.is_exact || force;
    let mut copied = BTreeSet::new();
    for image in runnable(&tree.images) {
        for there in present.iter().filter(|there| there.id == image.id()).map(|there| &there.manifest) {
            if (!insists || there.digest == image.manifest.digest)
                && is_usable(there, image, may_use_zstd)
                && name.destination.repository.has_blobs_of(there)?
            {
                copied.insert(image.manifest.digest);
            }
        }
    }
    let has_copy = |image: &Image| copied.contains(&image.manifest.digest);
    let needs_root = insists && tree.root.is_index();
    if runnable(&tree.images).all(has_copy) && (!needs_root || tree.root.digest == existing.digest) {
        return Ok(Decision::Present(existing.digest));
    }
    if !insists && runnable(&tree.images).any(has_copy) {
        let missing = runnable(&tree.images).filter(|image| !has_copy(image)).cloned().collect();
        shipment.tree = ImageTree::joining(missing, Vec::new())?;
    }

    let images = &shipment.tree.images;
    // A pinned image is fetched by its digest, so its tag can keep other platforms like any other.
    let replaces_all = shipment.tree.root.digest == existing.digest
        || (force
            && shipment.tree.root.is_index()
            && name.loaded.iter().any(|it| it.tree.root.digest == shipment.tree.root.digest));
    let keeps_linux = !shipment.tree.has_image_for(&Os::Linux);
    let is_displaced = |there: &&Present| {
        (replaces_all && !(keeps_linux && there.platform.os == Os::Linux))
            || images.iter().filter_map(|it| it.platform.as_ref()).any(|it| overlap(tag, it, &there.platform))
    };
    let (displaced, kept): (Vec<_>, Vec<_>) = present.iter().partition(is_displaced);
    let is_lost = |there: &&Present| images.iter().all(|image| image.id() != there.id);
    if let Some(lost) = displaced.iter().copied().find(is_lost).filter(|_| !force && !is_movable(tag)) {
        bail!(
            "the tag exists with other content for {}, {}", lost.platform.label(), existing.digest;
            "nodes that have it would not fetch it again: use a new tag, or replace it with --force"
        );
    }
    let is_resent = |there: &&Present| images.iter().any(|image| image.manifest.digest == there.manifest.digest);
    shipment.replaces = !displaced.iter().all(|there| is_resent(there) && !there.manifest.has_foreign_layers());
    shipment.displaced = displaced.iter().map(|there| there.manifest.digest).collect();
    shipment.kept = with_attestations(&kept, existing);
    if name.is_signed && !kept.is_empty() && !force {
        bail!(
            "the tag has other platforms in the registry, so it cannot get the digest that is signed, {}",
            shipment.tree.root.digest;
            "delete the tag there and push again, or give --force"
        );
    }
    Ok(Decision::Send(shipment))
}

/// A signature is about a digest, so even the same images lose it under another manifest or index.
pub(super) fn check_signatures_stay(name: &TargetName, shipment: &Shipment, root: &Document) -> Result<()> {
    let Some(before) = shipment.before.filter(|before| *before != root.digest && !is_movable(&name.reference)) else {
        return Ok(());
    };
    let is_gone = |digest: &Digest| shipment.tree.documents().all(|document| document.digest != *digest);
    for digest in BTreeSet::from_iter(shipment.displaced.iter().copied().filter(is_gone).chain([before])) {
        if attachments::is_signed_in(&name.destination.repository, digest)? {
            bail!(
                "the registry has a signature for {digest}, which the tag would lose";
                "leave it out with --exclude, or replace it with --force and sign it again"
            );
        }
    }
    Ok(())
}

/// Whether a copy of `image` that the target has will do.
fn is_usable(there: &Document, image: &Image, may_use_zstd: bool) -> bool {
    let is_readable = may_use_zstd || !there.has_zstd_layers();
    // A registry may lack a foreign layer, and an offline node waits on its URL.
    is_readable && there.layers().len() == image.layers.len() && !there.has_foreign_layers()
}

fn runnable(images: &[Image]) -> impl Iterator<Item = &Image> {
    images.iter().filter(|image| image.is_runnable())
}

/// Whether one node could be given either. RKE2's older Windows runtime images call themselves Linux.
fn overlap(tag: &str, a: &Platform, b: &Platform) -> bool {
    (a.os == b.os || tag.contains("-windows-"))
        && (&a.architecture, a.implied_variant()) == (&b.architecture, b.implied_variant())
        && a.windows_build().zip(b.windows_build()).is_none_or(|(a, b)| a == b)
}

/// Every tag is taken for a release's, except `latest` and dev tags.
fn is_movable(tag: &str) -> bool {
    tag == "latest" || tag.split(['-', '.', '_']).any(|word| word == "dev")
}
