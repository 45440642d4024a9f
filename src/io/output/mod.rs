//! Putting a set of files into a folder, so that it never holds a partial file or a mix of two sets.
//!
//! Open the folder, stage each file, and publish them together. A name may have subfolders, as in `linux/install.sh`.
//! Files that are already right are left alone, and so are files that the tool did not write. If anything fails, the
//! earlier set stays.

mod place;
mod swap;
mod writeback;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub(crate) use place::Place;
use swap::{Moves, Recovery, Swap, is_inside, is_present, move_file};
pub(crate) use swap::{STAGING, check_whole};
use writeback::EarlyWriteback;

use crate::Result;
use crate::base::digest::{Digest, Hashing};
use crate::base::error::{Context, bail};
use crate::base::files::{self, BUFFER};
use crate::io::pack::{Codec, Content, Packer};
use crate::io::session::Session;

/// How many names a warning lists.
const NAMES_SHOWN: usize = 12;

/// A file that a command wrote.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct OutputFile {
    pub name: String,
    pub size: u64,
    pub sha256: String,
}

/// A finished file that waits for the rest of its set.
#[derive(Clone)]
pub(crate) struct Staged {
    pub file: OutputFile,
    /// In the staging folder, or in the output folder if the same bytes are there already.
    pub path: PathBuf,
}

impl Staged {
    fn new(name: &str, path: PathBuf, size: u64, digest: Digest) -> Self {
        Self { file: OutputFile { name: name.into(), size, sha256: digest.hex() }, path }
    }
}

/// The files that the tool wrote before, by name. The hex digest is given where it is known.
pub(crate) type Owned = BTreeMap<String, Option<String>>;

pub(crate) struct Output<'a> {
    session: &'a Session,
    place: Place,
    swap: Swap,
    owned: Owned,
}

impl<'a> Output<'a> {
    /// Waits for other runs, and undoes what an interrupted one did. `find_owned` then reads the folder's own record.
    pub fn open(session: &'a Session, folder: &Path, find_owned: impl FnOnce() -> Owned) -> Result<Self> {
        Self::new(session, Place::at(folder, &session.report)?, || Ok(find_owned()))
    }

    /// Like [`Self::open`], for a folder that is one product: if it does not exist yet, it appears whole or not at all.
    pub fn open_whole(session: &'a Session, folder: &Path, find_owned: impl FnOnce() -> Result<Owned>) -> Result<Self> {
        Self::new(session, Place::at_or_beside(&std::path::absolute(folder)?, &session.report)?, find_owned)
    }

    fn new(session: &'a Session, place: Place, find_owned: impl FnOnce() -> Result<Owned>) -> Result<Self> {
        let swap = Swap::new(&place.folder);
        let recovery = swap.recover()?;
        let mut owned = find_owned()?;
        match recovery {
            Recovery::Nothing => {}
            Recovery::Mixed(names) => owned.extend(names),
            Recovery::Restored => session.report.warn(format!(
                "a run was interrupted in {}; the files from before it are back",
                place.name().display()
            )),
        }
        owned.retain(|name, _| is_inside(name));
        Ok(Self { session, place, swap, owned })
    }

    /// Whether an earlier run wrote the file, so that publishing replaces or removes it.
    pub fn owns(&self, name: &str) -> bool {
        self.owned.contains_key(name)
    }

    /// Fails if a file that the tool did not write has one of these names.
    pub fn check_vacant(&self, names: &[String]) -> Result<()> {
        let is_foreign = |name: &&String| !self.owned.contains_key(*name) && is_present(&self.target(name));
        let foreign: Vec<&str> = names.iter().filter(is_foreign).map(String::as_str).collect();
        if !foreign.is_empty() {
            bail!(
                "{} holds files that this tool did not write, under names that it needs: {}",
                self.place.name().display(), foreign.join(", ");
                "move them away, or write elsewhere with --out"
            );
        }
        Ok(())
    }

    /// Whether the tool's files in the folder are exactly these, whole, so that there is nothing to publish.
    pub fn holds_only(&self, files: &[OutputFile]) -> bool {
        let is_there = |file: &OutputFile| self.present_digest(&file.name).is_some_and(|it| it.hex() == file.sha256);
        let is_kept = |name: &String| files.iter().any(|file| file.name == *name) || !self.target(name).exists();
        !self.swap.is_unfinished() && files.iter().all(is_there) && self.owned.keys().all(is_kept)
    }

    pub fn stage(&self, name: &str, content: impl Into<Content>) -> Result<Staged> {
        let content = content.into();
        self.stage_with(name, Digest::of_json(&content)?, |writer| content.write_to(writer))
    }

    pub fn stage_packed(&self, name: &str, packer: Packer, content: &Content, codec: Codec) -> Result<Staged> {
        self.stage_with(name, packer.key(content, codec)?, |writer| {
            let _task = self.session.report.task(format!("Writing {name}"), None);
            packer.write(content, codec, writer)
        })
    }

    /// `key` names the bytes that `write` gives, so `write` is not called for a file that has them already.
    pub fn stage_with(
        &self,
        name: &str,
        key: Digest,
        write: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<Staged> {
        let (store, key) = (&self.session.store, ("output", key));
        if let Some((size, digest)) = store.note(&key)
            && let Some(staged) = self.in_place(name, size, digest)
        {
            return Ok(staged);
        }
        let write_new = || -> Result<Staged> {
            let file = files::partial_file(&self.swap.scratch())?;
            let mut writer = BufWriter::with_capacity(BUFFER, Hashing::new(EarlyWriteback::new(file.as_file())));
            write(&mut writer)?;
            let written = writer.into_inner().map_err(|failure| failure.into_error())?;
            let (size, digest) = (written.size(), written.digest());
            store.set_note(&key, &(size, digest));
            self.enqueue(name, file.path(), size, digest)
        };
        write_new().context(|| format!("cannot write {}", self.place.name().join(name).display()))
    }

    /// A folder on the output's own disk, for files that [`Self::stage_moved`] is to take. It goes when the run ends.
    pub fn scratch(&self) -> Result<PathBuf> {
        fs_err::create_dir_all(self.swap.scratch())?;
        Ok(self.swap.scratch())
    }

    /// Takes a finished file from [`Self::scratch`], with its mode and without copying it.
    pub fn stage_moved(&self, name: &str, file: &Path) -> Result<Staged> {
        let (digest, size) = Digest::of_stream(fs_err::File::open(file)?)?;
        self.enqueue(name, file, size, digest)
    }

    fn enqueue(&self, name: &str, file: &Path, size: u64, digest: Digest) -> Result<Staged> {
        if !is_inside(name) {
            bail!("{name:?} is not a name inside {}", self.place.name().display());
        }
        if let Some(staged) = self.in_place(name, size, digest) {
            return Ok(staged);
        }
        fs_err::File::open(file)?.sync_data()?;
        move_file(file, &self.swap.waiting(name))?;
        Ok(Staged::new(name, self.swap.waiting(name), size, digest))
    }

    /// The folder's own file of that name, if it has these bytes.
    fn in_place(&self, name: &str, size: u64, digest: Digest) -> Option<Staged> {
        let target = self.target(name);
        if !is_inside(name) || target.metadata().ok()?.len() != size || self.present_digest(name)? != digest {
            return None;
        }
        Some(Staged::new(name, target, size, digest))
    }

    fn present_digest(&self, name: &str) -> Option<Digest> {
        Some(self.session.store.file(&self.target(name)).ok()?.digest)
    }

    fn target(&self, name: &str) -> PathBuf {
        self.place.folder.join(name)
    }

    /// Makes the staged files the folder's set, and says whether anything changed.
    ///
    /// Give the checksum file last. It is then the first to leave and the last to arrive.
    pub fn publish(mut self, staged: &[Staged]) -> Result<bool> {
        let is_new = |staged: &&Staged| staged.path == self.swap.waiting(&staged.file.name);
        let arriving: Vec<&OutputFile> = staged.iter().filter(is_new).map(|staged| &staged.file).collect();
        let stale = self.stale(staged)?;
        self.warn_of_losses(&arriving, &stale);
        let is_changed = !arriving.is_empty() || !stale.is_empty();
        if is_changed {
            let mut leaving: Vec<String> = arriving.iter().rev().map(|file| file.name.clone()).chain(stale).collect();
            leaving.retain(|name| self.target(name).symlink_metadata().is_ok_and(|file| !file.is_dir()));
            let moves =
                Moves::new(leaving, arriving.iter().map(|file| (file.name.clone(), file.sha256.clone())).collect());
            self.swap.exchange(&moves).context(|| format!("cannot publish to {}", self.place.name().display()))?;
        } else if self.swap.is_unfinished() {
            self.swap.close_journal()?;
        }
        self.swap.clear();
        self.place.reveal()?;
        self.swap = Swap::new(&self.place.folder);
        for file in arriving {
            // This only spares the next run from hashing the file, and the set is out, so a failure is no error.
            let _ = self.session.store.own_file(&self.target(&file.name), Digest::from_hex(&file.sha256)?);
        }
        Ok(is_changed)
    }

    /// Whether the file is there, and differs from what the folder's record says of it.
    pub fn was_edited(&self, name: &str) -> bool {
        let Some(Some(written)) = self.owned.get(name) else { return false };
        self.target(name).exists() && self.present_digest(name).is_none_or(|now| now.hex() != *written)
    }

    fn warn_of_losses(&self, arriving: &[&OutputFile], stale: &[String]) {
        let report = &self.session.report;
        for OutputFile { name, .. } in arriving {
            if self.was_edited(name) {
                report.warn(format!("{name} was changed or damaged after it was written; writing it again"));
            }
        }
        if !stale.is_empty() {
            let mut names = stale[..stale.len().min(NAMES_SHOWN)].join(", ");
            if stale.len() > NAMES_SHOWN {
                names += &format!(", and {} more", stale.len() - NAMES_SHOWN);
            }
            report.warn(format!("removing what only the earlier run wrote: {names}"));
        }
    }

    /// The tool's earlier files that the new set lacks.
    fn stale(&self, staged: &[Staged]) -> Result<Vec<String>> {
        let kept: BTreeSet<&String> = staged.iter().map(|staged| &staged.file.name).collect();
        let mut stale = Vec::new();
        for name in self.owned.keys() {
            if kept.contains(name) || !self.target(name).exists() {
                continue;
            }
            if self.was_edited(name) {
                bail!(
                    "{} belongs to an earlier run, but has been changed since", self.target(name).display();
                    "move or delete it, so that it does not mix with the new files"
                );
            }
            stale.push(name.clone());
        }
        Ok(stale)
    }
}

impl Drop for Output<'_> {
    fn drop(&mut self) {
        self.swap.clear();
    }
}

/// Everything but folders below `folder`, by its path from there, in order. A staging folder is left out.
pub(crate) fn names_in(folder: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    if !folder.exists() {
        return Ok(names);
    }
    let walk = walkdir::WalkDir::new(folder).min_depth(1).sort_by_file_name();
    for entry in walk.into_iter().filter_entry(|entry| entry.file_name() != STAGING) {
        let entry = entry?;
        if !entry.file_type().is_dir() {
            let name = files::relative(entry.path(), folder);
            names.push(name.to_str().context(|| format!("the name of {:?} is not UTF-8", entry.path()))?.to_owned());
        }
    }
    Ok(names)
}
