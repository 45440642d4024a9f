//! What kind of file something is, by its name or its first bytes.

use std::io::{self, Read};
use std::path::Path;

use super::slices;
use crate::base::checksums::SET_SUFFIX;
use crate::model::format::Format;
use crate::model::{artifact, linux, node};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum FileKind {
    Exe,
    /// RKE2's program for Linux.
    Binary,
    Bundle,
    Archive,
    /// A folder that is an OCI layout.
    Layout,
    List,
    DropIn,
    /// `kit.json` or `build.json`.
    Record,
    /// RKE2's `install.sh`.
    Script,
    Checksums,
    Signature,
    Other,
}

impl FileKind {
    /// A file that the user named is taken more seriously than one that was only found in a folder.
    pub fn of(path: &Path, is_named: bool) -> Self {
        if path.join("oci-layout").is_file() || (is_named && path.join("index.json").is_file()) {
            return Self::Layout;
        }
        match Self::of_name(&name_of(path).to_lowercase(), is_named) {
            Self::Other if is_named && slices::whole_of(path).is_none() => Self::of_content(path),
            kind => kind,
        }
    }

    fn of_name(name: &str, is_named: bool) -> Self {
        let ends = |suffixes: &[&str]| suffixes.iter().any(|suffix| name.ends_with(suffix));
        // A node reads none of these, but people take them for archives, and should be told.
        let is_misnamed_archive = ends(&[".zst", ".zstd", ".gz", ".xz", ".txz", ".lz4", ".bz2"]);
        match name {
            artifact::DROP_IN => Self::DropIn,
            artifact::KIT_RECORD | artifact::REPORT => Self::Record,
            linux::INSTALL_SCRIPT => Self::Script,
            _ if linux::ARCHITECTURES.iter().any(|it| name.strip_prefix("rke2.linux-") == Some(it)) => Self::Binary,
            _ if node::is_exe(name) && (is_named || name.starts_with("rke2")) => Self::Exe,
            _ if name.starts_with("sha256sum") && ends(&[".txt"]) => Self::Checksums,
            _ if ends(&[SET_SUFFIX, ".sha256sum"]) => Self::Checksums,
            _ if ends(&[".sig"]) => Self::Signature,
            _ if ends(&[".txt"]) && (is_named || name.starts_with("rke2-images")) => Self::List,
            _ if artifact::is_bundle(name) => Self::Bundle,
            _ if Format::of_name(name).is_some() || is_misnamed_archive => Self::Archive,
            _ => Self::Other,
        }
    }

    /// Only a program and an archive show by their content. A pipe is not read, since that would use it up.
    pub fn of_content(path: &Path) -> Self {
        if !path.is_file() {
            return Self::Other;
        }
        match std::fs::File::open(path).and_then(peek) {
            Ok((head, _)) if head.starts_with(b"MZ") => Self::Exe,
            Ok((head, _)) if is_program(&head) => Self::Binary,
            Ok((head, _)) if Format::of_content(&head) != Format::Plain || is_tar(&head) => Self::Archive,
            _ => Self::Other,
        }
    }
}

pub(crate) fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// A stream's first block, and the whole stream again.
pub(crate) fn peek<R: Read>(mut source: R) -> io::Result<(Vec<u8>, impl Read + use<R>)> {
    let mut head = Vec::new();
    source.by_ref().take(512).read_to_end(&mut head)?;
    Ok((head.clone(), io::Cursor::new(head).chain(source)))
}

pub(crate) fn is_program(head: &[u8]) -> bool {
    head.starts_with(b"MZ") || head.starts_with(b"\x7fELF")
}

pub(crate) fn is_tar(head: &[u8]) -> bool {
    head.get(257..262) == Some(b"ustar")
}

/// What a file seems to be, for a message about a file that is not what it should be.
pub(crate) fn describe(head: &[u8]) -> &'static str {
    let text = String::from_utf8_lossy(head).trim_start_matches('\u{feff}').trim_start().to_lowercase();
    match head {
        [] => "empty",
        [b'M', b'Z', ..] => "a Windows program",
        [0x7f, b'E', b'L', b'F', ..] => "a Linux (ELF) program",
        [0xcf | 0xce, 0xfa, 0xed, 0xfe, ..] | [0xca, 0xfe, 0xba, 0xbe, ..] => "a macOS program",
        [b'P', b'K', 3, 4, ..] => "a zip archive",
        [0xfd, b'7', b'z', b'X', b'Z', ..] => "an xz file",
        _ if Format::of_content(head) != Format::Plain => "a compressed file",
        _ if is_tar(head) => "a tar archive",
        _ if text.starts_with("<!doctype html") || text.contains("<html") => "an HTML page",
        _ if text.starts_with("version https://git-lfs") => "a Git LFS pointer",
        _ if text.starts_with("#!") => "a script",
        _ if text.chars().all(|c| !c.is_control() || c.is_whitespace()) => "text",
        _ => "unknown data",
    }
}
