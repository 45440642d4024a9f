//! What git knows of the files in a view.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::{Seen, View};
use crate::Result;
use crate::io::git::{Committed, Git};
use crate::io::store::Store;

/// A repository or one of its submodules, compared with the commit that it has checked out.
pub(crate) struct Worktree {
    pub git: Git,
    pub commit: String,
    pub files: BTreeMap<PathBuf, Committed>,
    /// The tracked paths that are not as the commit has them.
    pub changed: BTreeSet<PathBuf>,
    /// The files that a sparse checkout leaves out, and the submodules that are not checked out.
    pub absent: BTreeSet<PathBuf>,
    /// False if HEAD moved while the repository was read.
    pub is_steady: bool,
}

impl Worktree {
    /// Takes every tracked file into `view`. The repository comes first, and then its submodules.
    pub fn read_all(git: &Git, store: &Store, view: &mut View) -> Result<Vec<Self>> {
        let mut all = vec![Self::read(git, store, view)?];
        let (mut changed, mut absent, mut submodules) = (Vec::new(), Vec::new(), Vec::new());
        for (path, recorded) in all[0].files.iter().filter(|(_, file)| file.is_submodule()) {
            if *view.get(path) != Seen::Folder || !path.join(".git").exists() {
                absent.push(path.clone());
                continue;
            }
            let inner = Self::read_all(&git.in_submodule(path), store, view)?;
            if inner[0].commit != recorded.id {
                changed.push(path.clone());
            }
            submodules.extend(inner);
        }
        all[0].changed.extend(changed);
        all[0].absent.extend(absent);
        all.extend(submodules);
        Ok(all)
    }

    /// Whether the commit of one of `worktrees` has a file or link at `path`.
    pub fn is_committed(worktrees: &[Self], path: &Path) -> bool {
        worktrees.iter().any(|worktree| worktree.files.get(path).is_some_and(|file| !file.is_submodule()))
    }

    fn read(git: &Git, store: &Store, view: &mut View) -> Result<Self> {
        let commit = git.head()?;
        let files = git.files_of(&commit)?;
        for path in files.keys() {
            view.add(path);
        }
        view.settle();
        let (status, unwatched) = crate::base::parallel::both(|| git.status(), || git.unwatched());
        let ((compared_with, mut changed), unwatched) = (status?, unwatched?);
        for path in &changed {
            view.add(path);
        }

        let (mut absent, mut to_compare) = (BTreeSet::new(), Vec::new());
        for (path, file) in files.iter().filter(|(_, file)| !file.is_submodule()) {
            match (view.get(path), file.is_link()) {
                (Seen::File(_), false) | (Seen::Link { .. }, true) => {
                    if unwatched.all.contains(path) {
                        to_compare.push((path, file));
                    }
                }
                (Seen::Nothing, _) if unwatched.sparse.contains(path) => {
                    absent.insert(path.clone());
                }
                _ => {
                    changed.insert(path.clone());
                }
            }
        }
        if !to_compare.is_empty() {
            changed.extend(git.differing(&to_compare, store.scratch()?.path())?);
        }
        Ok(Self { git: git.clone(), is_steady: compared_with == commit, commit, files, changed, absent })
    }

    /// The unchanged files that git may have converted on their way to the disk, as `core.autocrlf` makes it do.
    pub(super) fn maybe_converted(&self, view: &View) -> Result<Vec<(&PathBuf, &Committed)>> {
        let mut unchanged = Vec::new();
        for (path, file) in &self.files {
            if let Seen::File(fingerprint) = view.get(path)
                && !self.changed.contains(path)
            {
                unchanged.push((path, file, fingerprint.size));
            }
        }
        self.git.maybe_converted(&unchanged)
    }
}
