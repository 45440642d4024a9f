//! Which files belong together: an archive and its slices, a checksum file and what it lists, a set, a kit.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use super::details::{KIT_CHARTS, KIT_FILES};
use super::records::{self, KIT_CHECKSUMS, KIT_RECORD};
use super::{Entry, Origin, is_litter, read};
use crate::base::checksums::{Line, SET_SUFFIX};
use crate::base::files::folder_of;
use crate::io::file_kind::{FileKind, name_of};
use crate::io::slices;
use crate::model::archive_name::ArchiveName;
use crate::model::format::Format;

const LOST: &str = "it belongs to the kit, but is not there";

/// Each entry's position, by its place.
type Positions = BTreeMap<PathBuf, usize>;

/// Tells each entry what the others say of it, and gives what is lost.
pub(super) fn link(entries: &mut Vec<Entry>) -> Vec<(PathBuf, String)> {
    let marked: BTreeSet<PathBuf> = entries.iter().filter_map(kit_marked_by).collect();
    let kits: BTreeSet<PathBuf> = marked.iter().filter(|kit| !is_carried(kit, &marked)).cloned().collect();
    // The files of a layout folder have entries of their own.
    entries.retain(|entry| entry.kind != FileKind::Layout || !is_passive(entry, &kits));
    let mut positions: Positions = entries.iter().map(|entry| entry.place.clone()).zip(0..).collect();
    for entry in entries.iter_mut() {
        if is_passive(entry, &kits) {
            entry.kind = FileKind::Other;
        } else if let Some(kit) = entry.place.ancestors().find(|folder| kits.contains(*folder)) {
            entry.kind = kind_in_kit(entry, kit);
        }
    }
    join_slices(entries, &mut positions, &kits);
    read::documents(entries, &positions);
    note_claims(entries, &positions, &kits);
    note_strays(entries, &kits);
    let mut lost = lost_from_kits(entries, &positions, &kits);
    lost.extend(lost_parts(entries, &positions));
    lost
}

/// Whether `place` is among the files or charts that one of the kits carries for its site.
fn is_carried(place: &Path, kits: &BTreeSet<PathBuf>) -> bool {
    let mut folders = place.ancestors().filter(|folder| folder.ends_with(KIT_FILES) || folder.ends_with(KIT_CHARTS));
    folders.any(|folder| kits.contains(folder_of(folder)))
}

/// What a kit only carries means nothing to the nodes, whatever it looks like, unless the user names that very file.
fn is_passive(entry: &Entry, kits: &BTreeSet<PathBuf>) -> bool {
    entry.origin != Origin::Named && is_carried(&entry.place, kits)
}

fn kit_marked_by(entry: &Entry) -> Option<PathBuf> {
    let is_mark = entry.name == KIT_RECORD || (entry.name == KIT_CHECKSUMS && records::lists_kit(&entry.location));
    is_mark.then(|| folder_of(&entry.place).to_owned())
}

/// In a person's own subfolder, only an archive of images means anything to the nodes.
fn kind_in_kit(entry: &Entry, kit: &Path) -> FileKind {
    let subfolder = folder_of(&entry.place).strip_prefix(kit).unwrap_or(kit).to_string_lossy();
    let is_kits =
        ["", "release"].contains(&&*subfolder) || subfolder.starts_with("linux-") || subfolder.starts_with("windows-");
    match entry.kind {
        FileKind::Other | FileKind::Archive | FileKind::Layout => entry.kind,
        _ if is_kits => FileKind::of(&entry.path, false),
        _ => FileKind::Other,
    }
}

fn join_slices(entries: &mut Vec<Entry>, positions: &mut Positions, kits: &BTreeSet<PathBuf>) {
    for (place, slice) in positions.clone().into_iter().filter(|(place, _)| !is_carried(place, kits)) {
        let (Some(whole), Some(path)) = (slices::whole_of(&place), slices::whole_of(&entries[slice].path)) else {
            continue;
        };
        let position = *positions.entry(whole.clone()).or_insert(entries.len());
        if position == entries.len() {
            entries.push(Entry::new(&path, whole, entries[slice].origin));
        }
        let location = entries[slice].location.clone();
        entries[position].slices.push(location);
    }
}

/// A checksum file speaks only for its own folder. If it was written from elsewhere, its names still fit by their ends.
fn note_claims(entries: &mut [Entry], positions: &Positions, kits: &BTreeSet<PathBuf>) {
    for list in 0..entries.len() {
        let Some(file) = entries[list].checksum_file() else { continue };
        let folder = folder_of(&entries[list].place);
        let names: BTreeSet<&str> = file.lines.iter().map(|line| line.name.as_str()).collect();
        let mut claims = Vec::new();
        let mut sliced = Vec::new();
        for Line { name, digest, .. } in &file.lines {
            let mut place = folder.join(name);
            let base = name_of(name.as_ref());
            if !is_inside(name) || !(positions.contains_key(&place) || place.exists() || kits.contains(folder)) {
                place = folder.join(&base);
                if base != *name && names.contains(base.as_str()) {
                    continue;
                }
            }
            claims.extend(positions.get(&place).map(|position| (*position, *digest)));
            sliced.extend(slices::whole_of(&place).and_then(|whole| positions.get(&whole)));
        }
        let path = entries[list].path.clone();
        for (position, digest) in claims {
            entries[position].claims.push((digest, path.clone()));
        }
        for &position in sliced {
            entries[position].has_listed_slices = true;
        }
    }
}

fn is_inside(name: &str) -> bool {
    Path::new(name).components().all(|part| matches!(part, Component::Normal(_)))
}

/// A kit and an `airgap` set are closed: their checksum files list all that belongs to them.
fn note_strays(entries: &mut [Entry], kits: &BTreeSet<PathBuf>) {
    let lists = entries.iter().filter(|entry| entry.checksum_file().is_some_and(|file| !file.lines.is_empty()));
    let mut folders = BTreeSet::new();
    for list in lists.clone().filter(|list| !list.is_of_set()) {
        let names = list.checksum_file().into_iter().flat_map(|file| &file.lines).map(|line| &line.name);
        folders.extend(names.chain([&list.name]).map(|name| folder_of(&list.place.with_file_name(name)).to_owned()));
    }
    let kit_files: BTreeSet<PathBuf> =
        entries.iter().flat_map(|entry| entry.kit_files().map(|name| entry.place.with_file_name(name))).collect();
    let lists: BTreeMap<PathBuf, PathBuf> = lists.map(|list| (list.place.clone(), list.path.clone())).collect();
    for entry in entries {
        entry.is_seal = entry.kind == FileKind::Signature && lists.contains_key(&entry.place.with_extension(""));
        entry.is_under_checksums = folders.contains(folder_of(&entry.place));
        let of_kit = entry.place.ancestors().find(|folder| kits.contains(*folder)).map(|kit| kit.join(KIT_CHECKSUMS));
        let mut closed = of_kit.into_iter().chain(set_of(&entry.place)).filter_map(|place| lists.get(&place));
        entry.is_kits_own = kit_files.contains(&entry.place);
        let stray_in = closed.find(|list| entry.claims.iter().all(|(_, claimant)| claimant != *list));
        entry.stray_in = stray_in.filter(|_| !entry.has_listed_slices).cloned();
    }
}

/// The checksum file of the set that a file of this name would be part of.
fn set_of(file: &Path) -> Option<PathBuf> {
    let name = ArchiveName::parse(&name_of(&slices::whole_of(file).unwrap_or(file.to_owned())))?;
    Some(file.with_file_name(format!("{}{SET_SUFFIX}", name.whole())))
}

/// Unlike a release, a kit is of use only whole, and so are the archives of each of its folders.
fn lost_from_kits(entries: &[Entry], positions: &Positions, kits: &BTreeSet<PathBuf>) -> Vec<(PathBuf, String)> {
    let mut lost = BTreeSet::new();
    for entry in entries.iter().filter(|entry| entry.origin != Origin::Beside && !entry.is_of_set()) {
        let lines = entry.checksum_file().into_iter().flat_map(|file| &file.lines);
        let mut names: Vec<&str> = lines.map(|line| line.name.as_str()).collect();
        if entry.name == KIT_RECORD && entry.kind == FileKind::Record {
            names.push(KIT_CHECKSUMS);
            names.extend(entry.kit_files());
        } else if entry.name != KIT_CHECKSUMS || !kits.contains(folder_of(&entry.place)) {
            names.retain(|name| name.starts_with("rke2-") && Format::of_name(name).is_some());
            if !names.iter().any(|name| records::is_kit_archive(name)) {
                continue;
            }
        }
        for name in names.into_iter().filter(|name| !is_litter(name.as_ref())) {
            let position = positions.get(&entry.place.with_file_name(name));
            if position.is_none_or(|position| entries[*position].kind == FileKind::Layout) {
                lost.insert(entry.path.with_file_name(name));
            }
        }
    }
    lost.into_iter().map(|path| (path, LOST.to_owned())).collect()
}

/// A part loads alone, but whoever names several parts of a set, as a shell's `*` does, means all of it.
fn lost_parts(entries: &[Entry], positions: &Positions) -> Vec<(PathBuf, String)> {
    let mut sets = BTreeMap::<PathBuf, Vec<(ArchiveName, &Entry)>>::new();
    for entry in entries.iter().filter(|entry| entry.kind == FileKind::Archive) {
        if let Some((set, name)) = set_of(&entry.place).zip(ArchiveName::parse(&entry.name)) {
            sets.entry(set).or_default().push((name, entry));
        }
    }
    sets.retain(|_, parts| parts.len() > 1 || parts.iter().any(|(_, part)| part.origin == Origin::Found));

    let mut lost = Vec::new();
    for list in entries.iter().filter(|list| list.is_of_set()) {
        let is_meant = sets.remove(&list.place).is_some() || list.origin != Origin::Beside;
        for line in list.checksum_file().filter(|_| is_meant).into_iter().flat_map(|file| &file.lines) {
            let place = list.place.with_file_name(name_of(line.name.as_ref()));
            // Slices may be deleted once they are joined, but only all of them.
            let whole = slices::whole_of(&place).and_then(|whole| positions.get(&whole));
            let is_joined = whole.is_some_and(|whole| entries[*whole].slices.is_empty());
            if !positions.contains_key(&place) && !place.is_file() && !is_joined {
                lost.push((list.path.clone(), format!("it lists {}, which is not there", line.name)));
            }
        }
    }
    for (name, last) in sets.values().filter_map(|parts| parts.iter().max_by_key(|(name, _)| name.part)) {
        let count = name.part.unwrap_or_default();
        let mut earlier = (1..count).map(|part| ArchiveName { part: Some(part), ..name.clone() }.to_string());
        if let Some(gap) = earlier.find(|part| !is_there(&last.place.with_file_name(part), positions)) {
            lost.push((last.path.clone(), format!("it is part {count} of a set, and {gap} is not there")));
        }
    }
    lost
}

/// A staged file is not on disk yet, and a file beside one that was named has no entry.
fn is_there(place: &Path, positions: &Positions) -> bool {
    positions.contains_key(place) || slices::exists(place)
}
