//! Any set of files, on disk or staged, with what its checksum files and records say of them.
//!
//! Listing reads only those small documents. [`Folder::read`] then reads every other file once. Nothing here judges.

mod archive;
pub(crate) mod details;
mod entry;
mod find;
mod read;
pub(crate) mod records;
pub(crate) mod seal;
mod sets;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub(crate) use archive::{Archive, build_in_name};
pub(crate) use entry::{ChecksumFile, Content, Entry, Origin, is_litter, nodes_of, place_of, places_of_settings};
pub(crate) use read::Reading;
use records::{BuildRecord, KitRecord};

use crate::Result;
use crate::base::error::collect_all;
use crate::io::exe::Agent;
use crate::io::output::Staged;
use crate::model::format::Format;
use crate::model::node::Nodes;

#[derive(Default)]
pub(crate) struct Folder {
    pub entries: Vec<Entry>,
    pub subfolders: Vec<PathBuf>,
    /// What did not travel with a kit or a set, each as the file that shows it and the reason.
    pub lost: Vec<(PathBuf, String)>,
}

impl Folder {
    /// The files that a user named, and those below the folders that they named.
    pub fn named(paths: &[PathBuf]) -> Result<Self> {
        let mut folder = Self::default();
        collect_all(paths.iter().map(|path| folder.add_named(path)), |count| format!("cannot read {count} paths"))?;
        Ok(folder.linked())
    }

    /// Exactly one file, or all below one folder.
    pub fn at(path: &Path) -> Result<Self> {
        let mut folder = Self::default();
        folder.add(path, Origin::Found)?;
        Ok(folder.linked())
    }

    /// The files as they will be in `folder` once they are published.
    pub fn staged(folder: &Path, staged: &[Staged]) -> Self {
        Self::staged_among(folder, staged, &[])
    }

    /// The same, with the `neighbours` that are there already.
    pub fn staged_among(folder: &Path, staged: &[Staged], neighbours: &[PathBuf]) -> Self {
        let staged =
            staged.iter().filter(|it| !is_litter(it.file.name.as_ref())).map(|staged| Entry::staged(folder, staged));
        let neighbours = neighbours.iter().map(|path| Entry::on_disk(path, place_of(path), Origin::Found));
        Self { entries: staged.chain(neighbours).collect(), ..Self::default() }.linked()
    }

    /// A program that has been read already, and that is to be judged by what it says, and not as a file.
    pub fn of_agent(path: &Path, agent: Agent) -> Self {
        let mut entry = Entry::on_disk(path, place_of(path), Origin::Beside);
        entry.content = Content::Program(Ok(agent));
        Self { entries: vec![entry], ..Self::default() }
    }

    fn linked(mut self) -> Self {
        // A file that was asked for goes before its twin that only lies beside another.
        self.entries.sort_by_key(|entry| entry.origin == Origin::Beside);
        let mut seen = BTreeSet::new();
        self.entries.retain(|entry| seen.insert(entry.place.clone()));
        self.lost = sets::link(&mut self.entries);
        self
    }

    /// All but those that are only there to speak of others.
    pub fn files(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.origin != Origin::Beside)
    }

    pub fn archives(&self) -> impl Iterator<Item = Archive<'_>> {
        self.entries.iter().filter_map(Archive::of)
    }

    pub fn checksum_files(&self) -> impl Iterator<Item = (&Entry, &ChecksumFile)> {
        self.entries.iter().filter_map(|entry| Some((entry, entry.checksum_file()?)))
    }

    /// The file of this name in the same folder as `entry`.
    pub fn beside(&self, entry: &Entry, name: &str) -> Option<&Entry> {
        self.entries.iter().find(|other| other.name == name && other.is_beside(entry))
    }

    pub fn kit(&self) -> Option<(&Entry, &KitRecord)> {
        self.files().find_map(|entry| match &entry.content {
            Content::Kit(record) => Some((entry, record.as_ref())),
            _ => None,
        })
    }

    /// Whether a record or a checksum file says that image archives for these nodes belong here.
    pub fn promises_images(&self, nodes: &Nodes) -> bool {
        let mut names: Vec<&String> = self.builds().flat_map(|(_, build)| &build.artifacts).collect();
        if names.is_empty() || matches!(nodes, Nodes::Linux(_)) {
            names.extend(
                self.files().filter_map(Entry::checksum_file).flat_map(|file| &file.lines).map(|line| &line.name),
            );
        }
        names.retain(|name| name.contains("images") && Format::of_name(name).is_some());
        self.kit().is_some()
            || names.iter().map(|name| nodes_of(name.as_ref())).any(|it| it != Nodes::All && it.overlaps(nodes))
    }

    pub fn builds(&self) -> impl Iterator<Item = (&Entry, &BuildRecord)> {
        self.files().filter_map(|entry| Some((entry, entry.build_record()?)))
    }
}
