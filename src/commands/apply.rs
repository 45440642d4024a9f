//! `apply`.

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::base::error::bail;
use crate::base::files::folder_of;
use crate::delta::{Delta, Method, Rebuild, check_outside};
use crate::folder::{Folder, Reading};
use crate::io::archive::Format;
use crate::io::file_kind::name_of;
use crate::io::output::{OutputFile, Place, Staged};
use crate::io::session::Session;
use crate::node::{self, Question, Scope};
use crate::{Error, Result};

#[derive(clap::Args)]
pub struct ApplyOptions {
    /// What the delta was made from. It is only read
    pub old: PathBuf,
    /// The file that `delta` wrote
    pub delta: PathBuf,
    /// The archive or folder to make
    #[arg(long, value_name = "NEW")]
    pub out: PathBuf,
    /// If this version compresses differently, accept the same images in files with other checksums
    #[arg(long)]
    pub recompress: bool,
}

/// What `apply` wrote.
#[derive(Debug, Serialize)]
pub struct Applied {
    pub format: u32,
    pub out: PathBuf,
    /// The name of NEW, with its version if it is a build or a kit.
    pub new: String,
    pub files: Vec<OutputFile>,
    /// The files that have the content of NEW's, but not their bytes.
    pub repacked: Vec<String>,
}

/// Makes NEW from OLD and a delta. It uses neither the network nor the cache.
pub fn apply(session: &Session, options: &ApplyOptions) -> Result<Applied> {
    let ApplyOptions { old, out, .. } = options;
    let delta = Delta::open(&options.delta)?;
    let index = &delta.index;
    let compression = if index.is_folder { None } else { compression_for(out, &delta)? };
    check_outside(out, old)?;
    check_vacant(out, index.is_folder)?;
    let mut place = Place::beside(out, &session.report)?;
    let report = &session.report;
    let mut files =
        Rebuild { report, delta: &delta, old, folder: &place.folder, compression, may_recompress: options.recompress }
            .run()?;
    check(session, &delta, &place.folder, out)?;

    check_vacant(out, index.is_folder)?;
    if let (false, [file]) = (index.is_folder, files.as_mut_slice()) {
        fs_err::rename(place.folder.join(&file.name), out)?;
        file.name = name_of(out);
    } else {
        place.reveal()?;
    }
    let mut repacked = Vec::new();
    for (file, original) in files.iter().zip(&index.files) {
        if file.sha256 != original.sha256.hex() {
            repacked.push(file.name.clone());
        }
    }
    Ok(Applied { format: 1, out: out.clone(), new: index.new.to_string(), files, repacked })
}

/// A repacked file has been shown to have the original's content, so it counts as having its checksum.
fn check(session: &Session, delta: &Delta, made: &Path, out: &Path) -> Result<()> {
    let mut staged = Vec::new();
    for file in &delta.index.files {
        let name = if delta.index.is_folder { file.path.clone() } else { name_of(out) };
        staged.push(Staged {
            file: OutputFile { name, size: file.size, sha256: file.sha256.hex() },
            path: made.join(&file.path),
        });
    }
    let folder = Folder::staged(if delta.index.is_folder { out } else { folder_of(out) }, &staged);
    node::check(&folder.read(session, Reading::Everything), &Question::of(Scope::Halves))
        .require(&session.report, "a node would not start from what the delta makes, so it was not written")
        .map(drop)
}

/// The compression that a lone archive must have under this name, since a node goes by the suffix alone.
fn compression_for(out: &Path, delta: &Delta) -> Result<Option<Format>> {
    let wanted = Format::of_name(&out.to_string_lossy());
    for file in &delta.index.files {
        if file.method != Method::Repacked && wanted.is_some_and(|wanted| wanted != file.compression) {
            let message = format!("a node could not read the result under the name {}", out.display());
            return Err(Error::new(message).hint(format!("give --out the suffix of {}", file.path)).usage());
        }
    }
    Ok(wanted)
}

fn check_vacant(out: &Path, is_folder: bool) -> Result<()> {
    let Ok(found) = out.symlink_metadata() else { return Ok(()) };
    if is_folder && found.is_dir() && fs_err::read_dir(out)?.next().is_none() {
        return Ok(());
    }
    bail!("{} exists already", out.display(); "move it away, or give --out a new name");
}
