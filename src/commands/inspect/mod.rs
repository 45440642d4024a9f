//! What an exe wants, or an archive holds.

mod report;
#[cfg(test)]
mod tests;

use std::path::Path;

pub use report::{ArchiveFacts, ImageFacts, Inspection};

use crate::base::error::{Context, bail};
use crate::delta::{Delta, is_delta};
use crate::folder::records::{KIT_RECORD, KitRecord};
use crate::images::catalog::Catalog;
use crate::images::scan::{BUNDLED_BINARY, BUNDLED_EXE, Damage, Depth, Scan, open};
use crate::io::exe::{Agent, ELF_MAGIC};
use crate::io::file_kind::{FileKind, is_program, peek};
use crate::io::session::Session;
use crate::io::slices;
use crate::{Error, Result};

/// Reads a program for Windows or Linux, a bundle, an image archive, a delta or a kit, without running or unpacking it.
pub fn inspect(session: &Session, file: &Path) -> Result<Inspection> {
    read(session, file).context(|| format!("cannot inspect {}", file.display()))
}

fn read(session: &Session, path: &Path) -> Result<Inspection> {
    if is_delta(path) {
        return Ok(Inspection::of_delta(path, &Delta::open(path)?));
    }
    let record = if path.ends_with(KIT_RECORD) { path.to_owned() } else { path.join(KIT_RECORD) };
    if record.is_file() {
        return Ok(Inspection::of_kit(path, KitRecord::read(&record)?));
    }
    let kind = FileKind::of(path, true);
    let scan = if kind == FileKind::Layout {
        Scan::of_path(&session.report, path, Depth::Content, None)?
    } else if path.is_dir() {
        bail!("it is a folder, and no kit"; "name one file in it, or check all of them with `rke2-xtask verify`");
    } else {
        let (head, file) = peek(open(&session.report, &slices::whole_of(path).unwrap_or(path.to_owned()))?)?;
        if head.starts_with(ELF_MAGIC) {
            return Ok(Inspection::of_agent(path, "exe", &Agent::read_linux(file)?));
        }
        if is_program(&head) || kind == FileKind::Exe {
            return Ok(Inspection::of_agent(path, "exe", &Agent::read(file)?));
        }
        Scan::read(file, Depth::Content, None)?
    };
    match (&scan.damage, scan.members.agent.as_ref().or(scan.members.binary.as_ref())) {
        (Some(damage @ Damage::NotTar(_)), _) => {
            bail!("{}", damage.cause(); "name an rke2 program, a bundle or an image archive")
        }
        (Some(damage), _) => bail!("{}", damage.cause(); "`rke2-xtask verify` lists each fault with its fix"),
        (None, Some(agent)) => {
            Ok(Inspection::of_agent(path, "bundle", &agent.clone().context(|| "cannot read its rke2 program")?))
        }
        (None, None) => {
            let catalog = Catalog::of(&scan.members);
            if catalog.docker.is_none() && catalog.index.is_none() {
                let error = Error::new(format!(
                    "it has no {BUNDLED_EXE} or {BUNDLED_BINARY}, and no list of images that can be read"
                ));
                return Err(catalog.faults.iter().fold(error, Error::because));
            }
            for fault in &catalog.faults {
                session.report.warn(fault);
            }
            Ok(Inspection::of_archive(path, &scan, &catalog))
        }
    }
}
