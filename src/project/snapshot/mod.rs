//! The private copy of the tree that a build works on.
//!
//! The copy holds only what the version accounts for, so a build cannot read anything else, and the user can go on
//! editing. It stays in the cache, and the project's next build copies only the files that have changed.
//!
//! It mirrors absolute paths, so `../lib` in a `replace` line works there too, and `-trimpath` keeps Go's cache warm.

mod view;
mod worktree;

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

pub(crate) use view::{Seen, View};
pub(crate) use worktree::Worktree;

use crate::base::digest::Digest;
use crate::base::error::Context;
use crate::base::files::{lock_or_wait, relative};
use crate::base::fingerprint::Fingerprint;
use crate::io::session::Session;
use crate::io::store::{Bucket, Store, mark_used};
use crate::{Error, Result};

/// A folder that stands for `/`, so that a path which leads out of the project works in the copy too.
pub(crate) struct Snapshot {
    top: PathBuf,
    /// Keeps other builds out of the folder until this one ends.
    _lock: File,
}

/// For each file that was copied, by its name in the copy: the original's fingerprint, and the copy's.
type Copies = BTreeMap<String, (Fingerprint, Fingerprint)>;

impl Snapshot {
    /// The snapshot called `name` of the project at `root`. It has no defined content until it is filled.
    pub fn open(session: &Session, root: &Path, name: &str) -> Result<Self> {
        let key = Digest::of(root.join(name).as_os_str().as_encoded_bytes());
        let top = session.store.folder(Bucket::Snapshots)?.join(key.hex());
        fs_err::create_dir_all(&top)?;
        let lock = File::open(&top)?;
        lock_or_wait(&lock, &session.report, format!("another build of {}", root.display()))?;
        mark_used(&lock);
        Ok(Self { top: fs_err::canonicalize(top)?, _lock: lock })
    }

    /// Where the copy of the absolute `path` lies.
    pub fn place(&self, path: &Path) -> PathBuf {
        if path.starts_with(&self.top) {
            return path.to_owned();
        }
        self.top.join(path.strip_prefix("/").unwrap_or(path))
    }

    /// Makes an error name the user's files, and not their copies.
    pub fn blame_originals(&self, error: Error) -> Error {
        let reworded = |text: &str| text.replace(&*self.top.to_string_lossy(), "");
        let mut blamed = Error::new(reworded(error.message()));
        for cause in error.causes() {
            blamed = blamed.because(reworded(cause));
        }
        error.hints().iter().fold(blamed, Error::hint)
    }

    /// Makes the snapshot hold exactly what `view` saw, whatever it held before.
    pub fn fill(&self, store: &Store, view: &View, worktrees: &[Worktree]) -> Result<()> {
        self.remove_strays(view)?;
        let key = ("copies", self.top.to_string_lossy());
        let (before, mut copies) = (store.note::<Copies>(&key).unwrap_or_default(), Copies::new());
        for (path, seen) in view.iter() {
            let place = self.place(path);
            match seen {
                Seen::Folder => fs_err::create_dir_all(place)?,
                Seen::Link { target, .. } if target.is_absolute() => {
                    fs_err::os::unix::fs::symlink(self.place(target), place)?;
                }
                Seen::Link { target, .. } => fs_err::os::unix::fs::symlink(target, place)?,
                Seen::File(original) => {
                    // Two odd names may be spelt alike here. Their fingerprints still differ.
                    let name = path.to_string_lossy().into_owned();
                    let copy = match place.metadata().map(|file| Fingerprint::of(&file)) {
                        Ok(copy) if before.get(&name) == Some(&(*original, copy)) => copy,
                        _ => copy_file(path, *original, &place).context(|| format!("cannot copy {name}"))?,
                    };
                    copies.insert(name, (*original, copy));
                }
                Seen::Nothing => {}
            }
        }
        if copies != before {
            store.set_note(&key, &copies);
        }
        for worktree in worktrees {
            self.undo_conversions(store, view, worktree)?;
        }
        Ok(())
    }

    /// Leaves only the files and folders that `view` has too. Links are cheap to make again.
    fn remove_strays(&self, view: &View) -> Result<()> {
        let mut folders = vec![PathBuf::from("/")];
        let mut emptied = Vec::new();
        while let Some(folder) = folders.pop() {
            let place = self.place(&folder);
            // A command of the recipe may have left the folder read-only.
            if fs_err::metadata(&place)?.permissions().mode() & 0o700 != 0o700 {
                fs_err::set_permissions(&place, PermissionsExt::from_mode(0o755))?;
            }
            for entry in fs_err::read_dir(place)? {
                let entry = entry?;
                let (path, kind) = (folder.join(entry.file_name()), entry.file_type()?);
                if kind.is_dir() {
                    if *view.get(&path) != Seen::Folder {
                        emptied.push(entry.path());
                    }
                    folders.push(path);
                } else if !kind.is_file() || !matches!(view.get(&path), Seen::File(_)) {
                    fs_err::remove_file(entry.path())?;
                }
            }
        }
        Ok(emptied.iter().rev().try_for_each(fs_err::remove_dir)?)
    }

    /// A clean tag must ship the same bytes from every clone, whatever line endings the user has asked git for.
    fn undo_conversions(&self, store: &Store, view: &View, worktree: &Worktree) -> Result<()> {
        let files = worktree.maybe_converted(view)?;
        if files.is_empty() {
            return Ok(());
        }
        let scratch = store.scratch()?;
        let attributes = worktree.files.iter().filter(|(path, _)| path.ends_with(".gitattributes"));
        let wanted: Vec<_> = attributes.chain(files.iter().copied()).collect();
        let checked_out = worktree.git.check_out(&wanted, scratch.path())?;
        for (path, _) in files {
            fs_err::rename(checked_out.join(relative(path, &worktree.git.top)), self.place(path))?;
        }
        Ok(())
    }
}

/// Returns the copy's fingerprint.
fn copy_file(from: &Path, expected: Fingerprint, to: &Path) -> Result<Fingerprint> {
    let mut original = File::open(from)?;
    if to.exists() {
        fs_err::remove_file(to)?;
    }
    let mut copy = File::create_new(to)?;
    std::io::copy(&mut original, &mut copy).context(|| format!("cannot write {}", to.display()))?;
    let metadata = original.metadata()?;
    if Fingerprint::of(&metadata) != expected {
        return Err(Error::new("it changed meanwhile").hint("run the command again"));
    }
    copy.set_permissions(metadata.permissions())?;
    // With an earlier time than now, even an edit in this very instant changes the copy's fingerprint.
    copy.set_modified(metadata.modified()?)?;
    Ok(Fingerprint::of(&copy.metadata()?))
}
