//! Deciding what one name at the target should become.

use super::names::TargetName;
use super::shared;
use crate::Result;
use crate::base::digest::Digest;
use crate::base::error::{ErrorKind, bail};
use crate::base::event::Reporter;
use crate::base::files::DOCUMENT_LIMIT;
use crate::images::attachments;
use crate::images::image::{Image, ImageTree, Part};
use crate::io::net::Expected;
use crate::io::registry::Repository;
use crate::io::session::Session;
use crate::model::document::Document;
use crate::model::oci::{self, ImageConfig, ImageIndexEntry, Os, Platform};
use crate::model::platform::PlatformFacts;
use crate::model::signature;

/// The annotation by which an attestation names the manifest that it is about.
const SUBJECT: &str = "vnd.docker.reference.digest";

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
    pub replaces: bool,
}

/// An image that is at the target.
struct Present {
    id: Digest,
    /// With its platform.
    entry: ImageIndexEntry,
    platform: Platform,
    manifest: Document,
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
    // Original manifests that need no converting are what `--keep-digests` packs.
    let is_kept = name.loaded.iter().all(|it| it.is_original) && !tree.images.iter().any(Image::needs_converting);
    let is_exact = name.is_pinned || name.is_signed || is_kept || tree.is_artifact();
    let existing = existing(&session.report, name, &tree, force)?;
    let before = existing.as_ref().map(|existing| existing.digest);
    let present = existing.as_ref().map_or(Ok(Vec::new()), |it| images_at(&name.destination.repository, it))?;
    if shared::lacks_linux(name, &tree) && !present.iter().any(|there| there.platform.os == Os::Linux) {
        let linux = shared::linux_images(session, name, before)?;
        if !linux.is_empty() {
            tree = ImageTree::joining(runnable(&tree.images).cloned().chain(linux).collect(), Vec::new())?;
        }
    }
    let shipment = Box::new(Shipment { tree, is_exact, before, kept: Vec::new(), replaces: false });
    let Some(existing) = existing else { return Ok(Decision::Send(shipment)) };
    if shipment.tree.is_artifact() || present.is_empty() && !existing.is_index() {
        return decide_whole(session, name, shipment, &existing, !present.is_empty(), force);
    }
    decide_by_platform(name, shipment, &existing, &present, rules)
}

fn existing(report: &Reporter, name: &TargetName, tree: &ImageTree, force: bool) -> Result<Option<Document>> {
    let repository = &name.destination.repository;
    let denial = match repository.manifest(&name.reference) {
        Err(error) if error.is(ErrorKind::Denied) => error,
        answer => return answer,
    };
    // Artifactory denies a manifest that is not there. If the repository can be read otherwise, that is the reason.
    let may_read = tree.images.first().is_some_and(|image| repository.is_readable(image.config.digest));
    if !may_read && !force {
        return Err(denial.hint("if this registry denies what is not there yet, --force pushes without looking"));
    }
    report.detail(format!("the registry denies reading {name}, which is taken to mean that it is not there yet"));
    Ok(None)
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
    let has_copy = |image: &Image| {
        let is_copy = |there: &Present| !insists || there.manifest.digest == image.manifest.digest;
        present
            .iter()
            .any(|there| there.id == image.id() && is_usable(&there.manifest, image, may_use_zstd) && is_copy(there))
    };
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

/// Whether a copy of `image` that the target has will do.
fn is_usable(there: &Document, image: &Image, may_use_zstd: bool) -> bool {
    let is_readable = may_use_zstd || !there.has_zstd_layers() || image.manifest.has_zstd_layers();
    // A registry may lack a foreign layer, and an offline node waits on its URL.
    is_readable && there.layers().len() == image.layers.len() && !there.has_foreign_layers()
}

fn runnable(images: &[Image]) -> impl Iterator<Item = &Image> {
    images.iter().filter(|image| image.is_runnable())
}

fn with_attestations(kept: &[&Present], index: &Document) -> Vec<ImageIndexEntry> {
    let is_about_kept = |entry: &&ImageIndexEntry| {
        kept.iter().any(|there| oci::annotation(&entry.annotations, SUBJECT) == Some(&there.entry.digest))
    };
    kept.iter().map(|there| &there.entry).chain(index.children().iter().filter(is_about_kept)).cloned().collect()
}

/// The images that a node could get from `root`. An index can list a manifest that was never copied, which is left out.
fn images_at(repository: &Repository, root: &Document) -> Result<Vec<Present>> {
    let mut present = Vec::new();
    let mut pending = vec![(root.clone(), root.entry(None))];
    while let Some((document, mut entry)) = pending.pop() {
        for child in document.children().iter().rev() {
            let digest: Digest = child.digest.parse()?;
            pending.extend(repository.manifest(&digest.to_string())?.map(|below| (below, child.clone())));
        }
        let Some(manifest) = document.manifest().filter(|_| !document.is_artifact()) else { continue };
        let config = Part::described(&manifest.config)?;
        if entry.platform.as_ref().is_none_or(|it| it.os == Os::Windows && it.os_version.is_none()) {
            let size = Some(config.size().min(DOCUMENT_LIMIT));
            let expected = Expected { label: "the target's config", digest: Some(config.digest), size };
            let bytes = repository.blob(config.digest, &expected)?.read(DOCUMENT_LIMIT)?;
            entry.platform = ImageConfig::parse(&bytes)?.map(|config| config.platform);
        }
        if let Some(platform) = entry.platform.clone().filter(|platform| !platform.is_attestation()) {
            present.push(Present { id: config.digest, entry, platform, manifest: document });
        }
    }
    Ok(present)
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
