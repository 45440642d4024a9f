//! One view of the tree: the files that a build may read, and how each looked when the view was taken.
//!
//! Each file is looked at before anything reads it. If [`View::moved`] later finds them all as they were, then
//! everything that was read in between belongs to one state of the tree.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use crate::Result;
use crate::base::error::bail;
use crate::base::fingerprint::Fingerprint;

/// As many links in one path as Linux follows.
const MOST_LINKS: usize = 40;

/// What lay at a path.
#[derive(Clone, PartialEq)]
pub(crate) enum Seen {
    Folder,
    File(Fingerprint),
    Link {
        target: PathBuf,
        fingerprint: Fingerprint,
    },
    /// Nothing that a build can read.
    Nothing,
}

impl Seen {
    fn at(path: &Path) -> Self {
        let Ok(metadata) = path.symlink_metadata() else { return Self::Nothing };
        let fingerprint = Fingerprint::of(&metadata);
        if metadata.is_dir() {
            Self::Folder
        } else if metadata.is_file() {
            Self::File(fingerprint)
        } else {
            path.read_link().map_or(Self::Nothing, |target| Self::Link { target, fingerprint })
        }
    }

    pub fn fingerprint(&self) -> Option<Fingerprint> {
        match self {
            Self::File(fingerprint) | Self::Link { fingerprint, .. } => Some(*fingerprint),
            Self::Folder | Self::Nothing => None,
        }
    }
}

/// Absolute paths that pass through no link, each with the folders above it.
#[derive(Default)]
pub(crate) struct View(BTreeMap<PathBuf, Seen>);

impl View {
    /// Takes in the path itself, and not what a link there points at. Below a link lies nothing.
    pub fn add(&mut self, path: &Path) -> Seen {
        if let Some(seen) = self.0.get(path) {
            return seen.clone();
        }
        if path.parent().is_some_and(|parent| self.add(parent) != Seen::Folder) {
            return Seen::Nothing;
        }
        self.0.entry(path.to_owned()).or_insert(Seen::at(path)).clone()
    }

    /// Takes in what opening the absolute `path` would reach, with every link on the way. Returns where that is.
    pub fn follow(&mut self, path: &Path) -> Result<PathBuf> {
        let mut remaining = path.to_owned();
        'path: for _ in 0..=MOST_LINKS {
            let mut reached = PathBuf::new();
            let mut components = remaining.components();
            while let Some(component) = components.next() {
                if component == Component::ParentDir {
                    reached.pop();
                    continue;
                }
                reached.push(component);
                if let Seen::Link { target, .. } = self.add(&reached) {
                    reached.pop();
                    remaining = reached.join(target).join(components.as_path());
                    continue 'path;
                }
            }
            return Ok(reached);
        }
        bail!("the links in {} go round in a circle", path.display())
    }

    pub fn get(&self, path: &Path) -> &Seen {
        self.0.get(path).unwrap_or(&Seen::Nothing)
    }

    /// Each folder comes before what it holds.
    pub fn iter(&self) -> impl Iterator<Item = (&PathBuf, &Seen)> {
        self.0.iter()
    }

    /// The paths of the files and links.
    pub fn files(&self) -> Vec<PathBuf> {
        self.iter().filter(|(_, seen)| seen.fingerprint().is_some()).map(|(path, _)| path.clone()).collect()
    }

    /// Waits until a further edit to any of the files would show. Call it between taking files in and reading them.
    pub fn settle(&self) {
        let waits = self.0.values().filter_map(Seen::fingerprint).map(|file| file.time_to_settle());
        std::thread::sleep(waits.max().unwrap_or_default());
    }

    /// A path that is no longer as it was seen, even if it was only changed and changed back.
    pub fn moved(&self) -> Option<&PathBuf> {
        self.iter().find(|(path, seen)| Seen::at(path) != **seen).map(|(path, _)| path)
    }
}
