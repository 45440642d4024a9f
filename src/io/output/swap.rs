//! Exchanging some of a folder's files for new ones, in a way that can be undone.
//!
//! A journal names the files before the first one moves. Old files are set aside, and deleted only after the journal
//! is. So while there is a journal, every move can be taken back, by this run or by the next.
//!
//! Exchanging the whole folder would take one step, but it may be a mount point, and may hold other people's files.

use std::io::{ErrorKind, Write};
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Owned;
use crate::base::digest::Digest;
use crate::base::error::{Context, bail};
use crate::base::files::{self, folder_of};
use crate::{Error, Result};

pub(crate) const STAGING: &str = ".rke2-xtask-staging";
const JOURNAL: &str = "journal.json";
const FORMAT: u32 = 2;

/// The moves of one exchange, in their order.
#[derive(Serialize, Deserialize)]
pub(super) struct Moves {
    format: u32,
    leaving: Vec<String>,
    /// Each name with its file's hex digest.
    arriving: Vec<(String, String)>,
}

impl Moves {
    pub fn new(leaving: Vec<String>, arriving: Vec<(String, String)>) -> Self {
        Self { format: FORMAT, leaving, arriving }
    }

    fn is_valid(&self) -> bool {
        let mut names = self.leaving.iter().chain(self.arriving.iter().map(|(name, _)| name));
        self.format == FORMAT && names.all(|name| is_inside(name))
    }
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Journal {
    Moves(Moves),
    /// Format 1 only says which files are the tool's, so its exchange cannot be undone, only replaced.
    Names(Owned),
}

/// What an interrupted run left.
pub(super) enum Recovery {
    Nothing,
    /// The files from before that run are back.
    Restored,
    /// These files are the tool's, and may be of two runs.
    Mixed(Owned),
}

/// The staging folder inside an output folder. Its user holds the output folder's lock.
pub(super) struct Swap {
    folder: PathBuf,
    staging: PathBuf,
}

impl Swap {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), staging: folder.join(STAGING) }
    }

    /// Where a finished file waits to arrive.
    pub fn waiting(&self, name: &str) -> PathBuf {
        self.staging.join("new").join(name)
    }

    fn set_aside(&self, name: &str) -> PathBuf {
        self.staging.join("old").join(name)
    }

    /// Room for unfinished files, on the folder's own disk.
    pub fn scratch(&self) -> PathBuf {
        self.staging.join("scratch")
    }

    fn journal(&self) -> PathBuf {
        self.staging.join(JOURNAL)
    }

    pub fn is_unfinished(&self) -> bool {
        self.journal().exists()
    }

    /// Undoes the exchange of a run that was killed, and clears what it left.
    pub fn recover(&self) -> Result<Recovery> {
        let json = match fs_err::read(self.journal()) {
            Ok(json) => json,
            Err(error) if error.kind() == ErrorKind::NotFound => {
                self.clear();
                return Ok(Recovery::Nothing);
            }
            Err(error) => return Err(error.into()),
        };
        match serde_json::from_slice(&json) {
            Ok(Journal::Names(owned)) => {
                self.clear();
                Ok(Recovery::Mixed(owned))
            }
            Ok(Journal::Moves(moves)) if moves.is_valid() => {
                self.undo(&moves).context(|| format!("cannot restore the files of {}", self.folder.display()))?;
                self.clear();
                Ok(Recovery::Restored)
            }
            _ => bail!(
                "{} is damaged, or a newer rke2-xtask wrote it", self.journal().display();
                "the folder may hold files of two runs; move it away, or write elsewhere"
            ),
        }
    }

    /// Makes all the moves or none. Every old file leaves before a new one arrives, so two sets never lie side by side.
    pub fn exchange(&self, moves: &Moves) -> Result<()> {
        let earlier_journal = std::fs::read(self.journal()).ok();
        self.write_journal(&serde_json::to_vec(moves)?)?;
        let Err(error) = self.carry_out(moves) else { return Ok(()) };
        if let Err(second) = self.undo(moves) {
            return Err(error.because(format!("putting the earlier files back failed too: {second}")).hint(format!(
                "they are kept in {}; mend the disk and run the command again, which restores them",
                self.staging.display()
            )));
        }
        // The files that came back are the mixture which that journal describes.
        if let Some(json) = earlier_journal {
            self.write_journal(&json)?;
        }
        Err(error.hint("the folder is as it was; mend the cause and run the command again"))
    }

    fn write_journal(&self, json: &[u8]) -> Result<()> {
        let mut file = files::partial_file(&self.scratch())?;
        file.write_all(json)?;
        file.as_file().sync_data()?;
        files::persist(file, &self.journal())?;
        sync_names(&self.staging);
        Ok(())
    }

    fn carry_out(&self, moves: &Moves) -> Result<()> {
        for name in &moves.leaving {
            self.move_out(name, &self.set_aside(name))?;
        }
        for (name, _) in &moves.arriving {
            move_file(&self.waiting(name), &self.folder.join(name))?;
        }
        self.close_journal()
    }

    /// It can be killed and run again: where a file lies says whether it has moved.
    fn undo(&self, moves: &Moves) -> Result<()> {
        for (name, sha256) in moves.arriving.iter().rev() {
            let has_arrived = !is_present(&self.waiting(name));
            // Someone may have put another file there since the kill, and that is not ours to delete.
            if has_arrived && holds(&self.folder.join(name), sha256)? {
                self.move_out(name, &self.waiting(name))?;
            }
        }
        for name in moves.leaving.iter().rev().filter(|name| is_present(&self.set_aside(name))) {
            let place = self.folder.join(name);
            if is_present(&place) {
                bail!("{} was put there after a run was interrupted", place.display(); "move it away, and run again");
            }
            move_file(&self.set_aside(name), &place)?;
        }
        self.close_journal()
    }

    /// Also removes the subfolders that this leaves empty.
    fn move_out(&self, name: &str, to: &Path) -> Result<()> {
        move_file(&self.folder.join(name), to)?;
        for parent in Path::new(name).ancestors().skip(1) {
            if parent.as_os_str().is_empty() || std::fs::remove_dir(self.folder.join(parent)).is_err() {
                break;
            }
        }
        Ok(())
    }

    /// Declares the folder whole.
    pub fn close_journal(&self) -> Result<()> {
        sync_names(&self.folder);
        Ok(fs_err::remove_file(self.journal())?)
    }

    /// Deletes the staging folder, unless it may hold the only copy of an earlier file.
    pub fn clear(&self) {
        let _ = std::fs::remove_dir_all(if self.is_unfinished() { self.scratch() } else { self.staging.clone() });
    }
}

/// Fails if the files of `folder` are changing places, or were when a run was killed.
pub(crate) fn check_whole(folder: &Path) -> Result<()> {
    if Swap::new(folder).is_unfinished() {
        let message = format!("{} is half written: a run was interrupted there, or is still at work", folder.display());
        return Err(Error::new(message).hint("run the command that wrote the folder again"));
    }
    Ok(())
}

/// Whether `name` is a path below the folder, and outside the staging folder.
pub(super) fn is_inside(name: &str) -> bool {
    let is_plain = |part: Component| matches!(part, Component::Normal(part) if part != STAGING);
    !name.is_empty() && Path::new(name).components().all(is_plain)
}

/// Unlike `exists`, this counts a link that leads nowhere.
pub(super) fn is_present(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

fn holds(path: &Path, sha256: &str) -> Result<bool> {
    Ok(path.is_file() && Digest::of_stream(fs_err::File::open(path)?)?.0.hex() == sha256)
}

pub(super) fn move_file(from: &Path, to: &Path) -> Result<()> {
    fs_err::create_dir_all(folder_of(to))?;
    Ok(fs_err::rename(from, to)?)
}

/// Keeps the order of steps across a power cut. Some file systems cannot, which is no reason to fail.
fn sync_names(folder: &Path) {
    let _ = std::fs::File::open(folder).and_then(|folder| folder.sync_all());
}
