//! `diff`: what changed between two builds, kits, archives or exes.

mod change;
mod files;
mod images;
mod program;

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;

pub use change::{Change, Detail};
use change::{Comparable, Facts, compare_entries, compare_facts};
use images::Contents;

use crate::Result;
use crate::base::digest::Digest;
use crate::base::error::Context;
use crate::base::event::Task;
use crate::base::parallel;
use crate::delta::{Tree, TreeFile};
use crate::folder::records::read_json;
use crate::images::scan::{self, Depth, Scan};
use crate::io::file_kind::FileKind;
use crate::io::session::Session;
use crate::node::Upgrade;

/// What differs between OLD and NEW.
#[derive(Debug, Serialize)]
pub struct Differences {
    pub format: u32,
    pub old: String,
    pub new: String,
    /// Whether the two have the same files, byte for byte.
    pub identical: bool,
    /// For two kits, two builds, or two archives with RKE2's Linux runtime image.
    pub upgrade: Option<Upgrade>,
    /// From `build.json` or `kit.json`: the version, the commit, Go, stamps and inputs.
    pub build: Vec<Detail>,
    pub files: Vec<Change>,
    /// Each image once, however many archives hold it.
    pub images: Vec<Change>,
    /// How many files and images do not differ.
    pub same_files: usize,
    pub same_images: usize,
}

/// Compares two files or two folders, without running or unpacking anything.
pub fn diff(session: &Session, old: &Path, new: &Path) -> Result<Differences> {
    let (old, new) = Tree::read_pair(old, new)?;
    let overall = session.report.overall("Reading both sides", old.size() + new.size());
    let (old_side, new_side) =
        parallel::both(|| Compared::read(session, &old, &overall), || Compared::read(session, &new, &overall));
    drop(overall);
    let (mut old_side, new_side) = (old_side?, new_side?);
    // Two lone files are compared whatever they are called.
    if let (false, [file]) = (new.is_folder, new.files.as_slice()) {
        old_side.files = old_side.files.into_values().map(|entry| (file.path.clone(), entry)).collect();
    }
    let files = compare_entries(&old_side.files, &new_side.files);
    let images = images::compare(session, &old_side.images, &new_side.images)?;
    let releases = old_side.images.release().zip(new_side.images.release());
    Ok(Differences {
        format: 1,
        old: old.root.display().to_string(),
        new: new.root.display().to_string(),
        identical: files.is_empty(),
        upgrade: Upgrade::between(old.record(), new.record())
            .or_else(|| releases.map(|(from, to)| Upgrade::of_releases(&from.name, &to.name))),
        build: compare_facts(&build_facts(&old)?, &build_facts(&new)?),
        same_files: count_same(new_side.files.len(), &files),
        same_images: count_same(new_side.images.count(), &images),
        files,
        images,
    })
}

fn count_same(in_new: usize, changes: &[Change]) -> usize {
    in_new - changes.iter().filter(|change| change.new_size.is_some()).count()
}

/// What is known of one side.
#[derive(Default)]
struct Compared {
    files: BTreeMap<String, Comparable>,
    images: Contents,
}

impl Compared {
    fn read(session: &Session, tree: &Tree, overall: &Task) -> Result<Self> {
        let mut side = Self::default();
        for file in &tree.files {
            let entry = side.entry(session, file, !tree.is_folder);
            let mut entry = entry.context(|| format!("cannot read {}", file.location.display()))?;
            if tree.is_folder {
                entry.facts.insert("executable".into(), file.is_executable.to_string());
            }
            side.files.insert(file.path.clone(), entry);
            overall.advance(file.size);
        }
        Ok(side)
    }

    fn entry(&mut self, session: &Session, file: &TreeFile, is_named: bool) -> Result<Comparable> {
        let path = &file.location;
        if !matches!(FileKind::of(path, is_named), FileKind::Archive | FileKind::Bundle) {
            return files::entry_of(scan::open(&session.report, path)?, file.size, true);
        }
        let scan = Scan::of_path(&session.report, path, Depth::ContentAndDigest, None)?;
        let mut entry = Comparable::new(scan.digest.context(|| "it has no digest")?, file.size);
        entry.facts.insert("compression".into(), scan.format.name().into());
        if let Some(damage) = &scan.damage {
            // One bad file in a folder is a difference to show. A bad file by itself leaves nothing to compare.
            if is_named {
                return Err(crate::Error::new(damage.cause()).hint("name two archives, bundles, exes or folders"));
            }
            entry.facts.insert("damage".into(), damage.cause().into());
            return Ok(entry);
        }
        if !self.images.add(path, &scan) {
            entry.inside = files::list(scan::open(&session.report, path)?, true)?.files;
        }
        let members: Vec<(&str, Digest)> = scan.members.iter().map(|(name, member)| (name, member.digest)).collect();
        entry.content = Some(Digest::of_json(&(members, Vec::from_iter(entry.inside.values().map(|it| it.digest))))?);
        Ok(entry)
    }
}

/// What a build or kit records of itself, apart from its lists of files and images.
fn build_facts(tree: &Tree) -> Result<Facts> {
    let mut facts = Facts::new();
    let Some(entry) = tree.record() else { return Ok(facts) };
    let mut record = read_json(&entry.path).context(|| format!("cannot read {}", entry.path.display()))?;
    if let Some(record) = record.as_object_mut() {
        record.retain(|key, _| !["files", "artifacts", "images"].contains(&key.as_str()));
    }
    change::flatten("", &record, &mut facts);
    Ok(facts)
}
