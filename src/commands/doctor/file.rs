//! The file that `doctor` is given: whatever `inspect` reads.

use std::path::Path;

use crate::Result;
use crate::base::error::bail;
use crate::base::files::folder_of;
use crate::delta::{Delta, is_delta};
use crate::folder::records::{KIT_RECORD, is_kit};
use crate::folder::{Folder, Reading};
use crate::images::scan;
use crate::io::archive::decompress;
use crate::io::exe::{Agent, ELF_MAGIC};
use crate::io::file_kind::{FileKind, describe, is_program, is_tar, peek};
use crate::io::session::Session;

pub(super) enum GivenFile {
    /// By itself or in a bundle, with its bytes.
    Program(Box<Agent>, Vec<u8>),
    Images(Folder),
    Kit(Folder),
    Delta,
}

impl GivenFile {
    pub fn read(session: &Session, path: &Path) -> Result<Self> {
        if is_delta(path) {
            return Delta::open(path).map(|_| Self::Delta);
        }
        let kind = FileKind::of(path, true);
        let kit = if path.ends_with(KIT_RECORD) { folder_of(path) } else { path };
        if is_kit(kit) {
            return Ok(Self::Kit(Folder::named(&[kit.to_owned()])?.read(session, Reading::Everything)));
        }
        if path.is_dir() && kind != FileKind::Layout {
            bail!("it is a folder, and no kit"; "check its files with `rke2-xtask verify`, or give it to --log if it holds logs");
        }
        if !matches!(kind, FileKind::Exe | FileKind::Binary | FileKind::Bundle) && !is_pipe(path) {
            let folder = Folder::named(&[path.to_owned()])?.read(session, Reading::Everything);
            if folder.archives().any(|archive| archive.scan.members.binary.is_none()) {
                return Ok(Self::Images(folder));
            }
        }
        let bytes = scan::agent_bytes(path)?;
        if !is_program(&bytes) {
            let seems = describe(&bytes[..bytes.len().min(512)]);
            bail!("it is {seems}, and no program, archive or delta"; "give a log to --log, and a config to --site");
        }
        let agent = if bytes.starts_with(ELF_MAGIC) { Agent::parse_linux(&bytes) } else { Agent::parse(&bytes) };
        Ok(Self::Program(Box::new(agent?), bytes))
    }
}

fn is_pipe(path: &Path) -> bool {
    path.exists() && !path.is_file() && !path.is_dir()
}

/// By its first bytes, since a backup of either may have any name, and a rotated log is compressed too.
pub(super) fn is_program_or_tar(path: &Path) -> bool {
    path.is_file() && head_of(path).is_ok_and(|head| is_program(&head) || is_tar(&head))
}

fn head_of(path: &Path) -> std::io::Result<Vec<u8>> {
    Ok(peek(decompress(std::fs::File::open(path)?)?.1)?.0)
}
