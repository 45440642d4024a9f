//! One file of a [`Folder`](super::Folder).

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::records::{BuildRecord, KitRecord};
use crate::base::checksums::{Line, SET_SUFFIX};
use crate::base::digest::Digest;
use crate::base::files::folder_of;
use crate::images::catalog::{Catalog, KnownImage};
use crate::images::scan::Scan;
use crate::io::exe::Agent;
use crate::io::file_kind::{FileKind, name_of};
use crate::io::node_config::NodeConfig;
use crate::io::output::Staged;
use crate::model::name::ImageName;
use crate::model::node::{Nodes, is_exe};
use crate::model::{artifact, linux};
use crate::{Error, Result};

/// What Windows, macOS and Linux desktops leave on a stick, in lower case. `*` stands for any text at one end.
const LITTER: &str = "._* .ds_store .spotlight-v100 .fseventsd .trashes .temporaryitems .documentrevisions-v100 \
    .apdisk .volumeicon.icns .localized .metadata_never_index .com.apple.timemachine* __macosx $recycle.bin recycler \
    thumbs.db ehthumbs.db desktop.ini *:zone.identifier found.0* lost+found .trash-* .directory";

pub(crate) struct Entry {
    /// As the user knows it. A staged file has the path that it is to get.
    pub path: PathBuf,
    pub name: String,
    /// The same for every spelling of `path`.
    pub place: PathBuf,
    /// Where its bytes are now.
    pub location: PathBuf,
    pub origin: Origin,
    pub kind: FileKind,
    pub nodes: Nodes,
    /// Whether it is already where a node reads it.
    pub is_on_node: bool,
    /// Nothing for a layout folder, and for an archive that is there only as slices.
    pub size: Option<u64>,
    pub is_executable: bool,
    /// The locations of the slices that it was cut into.
    pub slices: Vec<PathBuf>,
    /// Each digest that a checksum file gives for it, with the path of that file.
    pub claims: Vec<(Digest, PathBuf)>,
    /// Whether a checksum file lists its slices.
    pub has_listed_slices: bool,
    /// The checksum file of a kit or an `airgap` set that it lies in, but is not part of.
    pub stray_in: Option<PathBuf>,
    /// Whether a kit's record says that `kit` wrote it.
    pub is_kits_own: bool,
    /// Whether it is the signature of a checksum file.
    pub is_seal: bool,
    /// Whether a checksum file lists files of the folder that it lies in.
    pub is_under_checksums: bool,
    pub digest: Option<Digest>,
    /// Taken only if it is there both whole and in slices.
    pub digest_of_slices: Option<Digest>,
    pub content: Content,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    Named,
    Found,
    Staged,
    /// It was not asked for, but may speak of a file that was.
    Beside,
}

pub(crate) enum Content {
    Unread,
    Unreadable(Error),
    Checksums(ChecksumFile),
    Kit(Box<KitRecord>),
    Build(BuildRecord),
    Text(String),
    /// Each name with its line number.
    List(Vec<(usize, Result<ImageName>)>),
    DropIn(NodeConfig),
    Program(Result<Agent>),
    Tar(Box<Tar>),
}

pub(crate) struct ChecksumFile {
    pub bytes: Vec<u8>,
    pub lines: Vec<Line>,
    pub faults: Vec<String>,
    /// The text of the `.sig` file beside it.
    pub signature: Option<Result<String>>,
}

/// An image archive, a layout folder or a bundle.
pub(crate) struct Tar {
    pub scan: Scan,
    pub catalog: Catalog,
    pub images: Vec<KnownImage>,
    /// Only its head was read, which has the names but no layer.
    pub is_shallow: bool,
}

impl Entry {
    pub(super) fn new(path: &Path, place: PathBuf, origin: Origin) -> Self {
        let whole = std::path::absolute(path).unwrap_or_default();
        Self {
            path: path.to_owned(),
            name: name_of(path),
            place,
            location: path.to_owned(),
            origin,
            kind: FileKind::of(path, origin == Origin::Named),
            nodes: nodes_of(path),
            is_on_node: whole.ancestors().any(|folder| folder.ends_with("agent/images")),
            size: None,
            is_executable: false,
            slices: Vec::new(),
            claims: Vec::new(),
            has_listed_slices: false,
            stray_in: None,
            is_kits_own: false,
            is_seal: false,
            is_under_checksums: false,
            digest: None,
            digest_of_slices: None,
            content: Content::Unread,
        }
    }

    /// A link counts as what it leads to. Only a pipe that was named is ever opened.
    pub(super) fn on_disk(path: &Path, place: PathBuf, origin: Origin) -> Self {
        let mut entry = Self::new(path, place, origin);
        match path.metadata() {
            Ok(file) if file.is_file() => {
                entry.size = Some(file.len());
                entry.is_executable = file.permissions().mode() & 0o100 != 0;
            }
            Ok(file) if file.is_dir() || origin == Origin::Named => {}
            Ok(_) => entry.content = Content::Unreadable(Error::new("it is neither a file nor a folder")),
            Err(error) => entry.content = Content::Unreadable(error.into()),
        }
        entry
    }

    pub(super) fn staged(folder: &Path, staged: &Staged) -> Self {
        let place = folder.canonicalize().unwrap_or(folder.to_owned()).join(&staged.file.name);
        let entry = Self {
            location: staged.path.clone(),
            size: Some(staged.file.size),
            digest: Digest::from_hex(&staged.file.sha256).ok(),
            ..Self::new(&folder.join(&staged.file.name), place, Origin::Staged)
        };
        if is_hidden(staged.file.name.as_ref()) { Self { kind: FileKind::Other, ..entry } } else { entry }
    }

    pub fn is_beside(&self, other: &Self) -> bool {
        self.place.parent() == other.place.parent()
    }

    /// Whether it is there only as slices.
    pub fn is_sliced(&self) -> bool {
        self.size.is_none() && !self.slices.is_empty()
    }

    /// Whether it is the checksum file of an `airgap` set, which speaks for that set alone.
    pub fn is_of_set(&self) -> bool {
        self.name.ends_with(SET_SUFFIX)
    }

    /// Whether a program in it would be one for Linux.
    pub fn is_for_linux(&self) -> bool {
        self.kind == FileKind::Binary || (self.kind == FileKind::Bundle && self.name.contains("linux"))
    }

    pub fn checksum_file(&self) -> Option<&ChecksumFile> {
        let Content::Checksums(file) = &self.content else { return None };
        Some(file)
    }

    /// If it is a kit's record, the files that `kit` wrote.
    pub(super) fn kit_files(&self) -> impl Iterator<Item = &str> {
        let files = if let Content::Kit(record) = &self.content { record.files.as_slice() } else { &[] };
        files.iter().map(|file| file.name.as_str())
    }

    pub fn build_record(&self) -> Option<&BuildRecord> {
        let Content::Build(record) = &self.content else { return None };
        Some(record)
    }

    pub fn scan(&self) -> Option<&Scan> {
        let Content::Tar(tar) = &self.content else { return None };
        Some(&tar.scan)
    }

    /// The program that it is or holds.
    pub fn agent(&self) -> Option<&Result<Agent>> {
        match &self.content {
            Content::Program(agent) => Some(agent),
            Content::Tar(tar) if self.is_for_linux() => tar.scan.members.binary.as_ref(),
            Content::Tar(tar) => tar.scan.members.agent.as_ref(),
            _ => None,
        }
    }
}

/// The file itself may be a link, or absent, and still has its place in its folder.
pub(crate) fn place_of(file: &Path) -> PathBuf {
    let folder = folder_of(file);
    folder.canonicalize().unwrap_or(folder.to_owned()).join(file.file_name().unwrap_or_default())
}

/// The places of keys and configs that a command names, with the configs' folders of drop-ins.
pub(crate) fn places_of_settings<'a>(files: impl IntoIterator<Item = &'a PathBuf>) -> Vec<PathBuf> {
    files.into_iter().map(|file| place_of(file)).flat_map(|place| [place.with_added_extension("d"), place]).collect()
}

/// Like a node, the checks pass over what is hidden.
pub(super) fn is_hidden(path: &Path) -> bool {
    path.iter().any(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// The nodes that a file is meant for, as far as its name or its folder in a kit tells. No node reads a list.
pub(crate) fn nodes_of(path: &Path) -> Nodes {
    let name = name_of(path);
    let folder = name_of(folder_of(path));
    if name.starts_with("rke2-images") && name.ends_with(".txt") {
        Nodes::None
    } else if let Some(build) = folder.strip_prefix("windows-").and_then(|build| build.parse().ok()) {
        Nodes::windows(Some(build))
    } else if name.contains("windows") || is_exe(&name) || name == artifact::DROP_IN {
        Nodes::Windows(None)
    } else {
        linux::architecture_in(&name).or(linux::architecture_in(&folder)).map_or(Nodes::All, Nodes::linux)
    }
}

/// Whether the path is or lies in something that an operating system left behind.
pub(crate) fn is_litter(path: &Path) -> bool {
    path.iter().map(|name| name.to_string_lossy().to_lowercase()).any(|name| {
        name == "system volume information"
            || LITTER.split(' ').any(|pattern| match pattern.split_once('*') {
                Some((start, end)) => name.starts_with(start) && name.ends_with(end),
                None => name == pattern,
            })
    })
}
