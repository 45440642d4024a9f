//! How a build differs from its commit.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};

use crate::Result;
use crate::base::digest::Digest;
use crate::base::files::relative;
use crate::base::parallel;
use crate::io::store::Store;
use crate::project::snapshot::{Seen, View, Worktree};

/// Each changed file or option by name, with what it now holds.
#[derive(Debug, Default)]
pub(crate) struct Changes(BTreeMap<String, String>);

impl Changes {
    /// The tracked files that changed, and every file or link of `view` that no commit has.
    pub fn in_view(store: &Store, view: &View, worktrees: &[Worktree]) -> Result<Self> {
        let Some(outermost) = worktrees.first() else { return Ok(Self::default()) };
        let mut changed: BTreeSet<&PathBuf> = worktrees.iter().flat_map(|worktree| &worktree.changed).collect();
        for (path, seen) in view.iter() {
            // Go writes these checksums by itself, and they cannot change a program.
            if seen.fingerprint().is_some()
                && !Worktree::is_committed(worktrees, path)
                && !path.ends_with("go.work.sum")
            {
                changed.insert(path);
            }
        }
        describe_all(store, view, worktrees, &Vec::from_iter(changed), &outermost.git.top).map(Self)
    }

    pub fn add(&mut self, name: impl fmt::Display, state: impl fmt::Display) {
        self.0.insert(name.to_string(), state.to_string());
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    /// Differs whenever the changes do, and not with where the tree lies.
    pub fn fingerprint(&self) -> Result<String> {
        Ok(Digest::of_json(&self.0)?.short(8))
    }
}

/// Names the `files` of the source export at `root` by their content.
pub(crate) fn digest_of_export(store: &Store, view: &View, files: &[PathBuf], root: &Path) -> Result<Digest> {
    Digest::of_json(&describe_all(store, view, &[], &Vec::from_iter(files), root)?)
}

/// What lies at each of `paths`, by its way from `top`.
fn describe_all(
    store: &Store,
    view: &View,
    worktrees: &[Worktree],
    paths: &[&PathBuf],
    top: &Path,
) -> Result<BTreeMap<String, String>> {
    let described = parallel::try_map(parallel::cores(), paths, |path| {
        let state = match view.get(path) {
            Seen::File(_) => store.file(path)?.digest.hex(),
            Seen::Link { target, .. } => format!("a link to {target:?}"),
            Seen::Nothing => "deleted".into(),
            Seen::Folder => match worktrees.iter().find(|submodule| submodule.git.top == **path) {
                Some(submodule) => format!("at {}", submodule.commit),
                None => "a folder".into(),
            },
        };
        Ok((relative(path, top).to_string_lossy().into_owned(), state))
    })?;
    Ok(described.into_iter().collect())
}

impl fmt::Display for Changes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 5;
        let names: Vec<&str> = self.names().take(SHOWN).map(String::as_str).collect();
        write!(f, "it differs from its commit by {}", names.join(", "))?;
        match self.0.len().saturating_sub(SHOWN) {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}
