//! Which tar files are image archives, and which nodes each is meant for.

use std::collections::BTreeSet;

use super::entry::{Content, Entry, Origin, Tar};
use crate::images::catalog::{Catalog, KnownImage};
use crate::images::scan::{Scan, digest_in_name};
use crate::io::file_kind::FileKind;
use crate::model::archive_name::ArchiveName;
use crate::model::format::Format;
use crate::model::linux;
use crate::model::name::ImageName;
use crate::model::node::{Nodes, WindowsBuild};
use crate::model::oci::Os;

/// An image archive or a layout folder that has been read.
#[derive(Clone, Copy)]
pub(crate) struct Archive<'a> {
    pub entry: &'a Entry,
    pub scan: &'a Scan,
    pub catalog: &'a Catalog,
    pub images: &'a [KnownImage],
    pub is_shallow: bool,
}

impl<'a> Archive<'a> {
    pub fn of(entry: &'a Entry) -> Option<Self> {
        let Content::Tar(tar) = &entry.content else { return None };
        let Tar { scan, catalog, images, is_shallow } = tar.as_ref();
        let holds_images = entry.kind != FileKind::Bundle && entry.agent().is_none();
        holds_images.then_some(Self { entry, scan, catalog, images, is_shallow: *is_shallow })
    }

    /// A node reads no layout folder, so one is only checked for damage.
    pub fn is_folder(&self) -> bool {
        self.entry.kind == FileKind::Layout
    }

    pub fn is_windows(&self) -> bool {
        matches!(self.entry.nodes, Nodes::Windows(_))
    }

    /// Whether it may hold images that could not be seen. It then has a finding of its own.
    pub fn is_opaque(&self) -> bool {
        self.images.is_empty() && (self.scan.damage.is_some() || !self.catalog.faults.is_empty())
    }
}

/// Makes a person's own tarball or chart an ordinary file, and gives an image archive its nodes.
pub(super) fn classify(entry: &mut Entry) {
    let Some(archive) = Archive::of(entry) else { return };
    if archive.is_folder() || is_taken_for_images(entry) || shows_images(archive) {
        entry.nodes = nodes_of(archive);
    } else {
        entry.kind = FileKind::Other;
        entry.content = Content::Unread;
    }
}

/// Whether the user, a node or an installer expects images in it, whatever it holds.
fn is_taken_for_images(entry: &Entry) -> bool {
    let has_release_name = entry.name.starts_with("rke2-images") || entry.name.starts_with("rke2-windows-");
    entry.origin == Origin::Named || entry.is_on_node || has_release_name
}

fn shows_images(Archive { entry, scan, catalog, .. }: Archive) -> bool {
    let mut names = scan.members.iter().map(|(name, _)| name);
    // A format that cannot be read may hide images, unless it was listed on purpose or lies in a kit.
    let is_in_doubt = entry.name.contains(".tar.") && entry.claims.is_empty() && entry.stray_in.is_none();
    !catalog.tagged().is_empty()
        || !catalog.all_records().is_empty()
        || names.any(|name| name == "oci-layout" || name.ends_with("/layer.tar") || digest_in_name(name).is_some())
        || (scan.damage.is_some() && (Format::of_name(&entry.name).is_some() || is_in_doubt))
}

/// The build in a name of RKE2's, `rke2-windows-1809-amd64-images.tar.zst`, or of `airgap`'s, `windows-1809.tar`.
pub(crate) fn build_in_name(name: &str) -> Option<WindowsBuild> {
    let (_, rest) = name.split_once("windows")?;
    let released = rest.strip_prefix('-').and_then(|rest| rest.split(['-', '.']).next()?.parse().ok());
    released.or_else(|| ArchiveName::parse(name)?.build)
}

/// People choose an archive by its name, so the name goes before the content.
fn nodes_of(Archive { entry, catalog, images, .. }: Archive) -> Nodes {
    let name = &entry.name;
    // A whole index brings other platforms along, but manifest.json lists the one that was packed for.
    let listed: BTreeSet<_> = catalog.tagged().iter().map(|entry| entry.image.id()).collect();
    let meant: Vec<_> = images.iter().filter(|it| listed.is_empty() || listed.contains(&it.image.id())).collect();
    let holds_linux = meant.iter().any(|it| it.image.is_for(&Os::Linux)) && !meant.iter().any(|it| is_windows(it));
    let holds_only_artifacts = !images.is_empty() && images.iter().all(|it| !it.image.is_runnable());
    if name.contains("windows") || !(name.contains("linux") || holds_linux || holds_only_artifacts) {
        // The pause image decides, since HostProcess images run on any build, whichever they name.
        let has_pause = images.iter().any(KnownImage::is_pause);
        let telling = images.iter().filter(|it| if has_pause { it.is_pause() } else { !it.is_runtime() });
        let builds = telling.filter_map(|it| it.image.windows_build());
        return Nodes::Windows(build_in_name(name).map(|build| build.number).or_else(|| only(builds)));
    }
    let architectures = meant.iter().filter_map(|it| Some(it.image.platform.as_ref()?.architecture.to_string()));
    Nodes::Linux(linux::architecture_in(name).map(str::to_owned).or_else(|| only(architectures)))
}

fn is_windows(named: &KnownImage) -> bool {
    named.image.is_for(&Os::Windows) || named.names.iter().any(ImageName::is_windows_runtime)
}

fn only<T: Ord>(values: impl Iterator<Item = T>) -> Option<T> {
    let mut values: BTreeSet<_> = values.collect();
    values.pop_first().filter(|_| values.is_empty())
}
