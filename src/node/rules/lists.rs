//! Do the image lists ask for no more than the archives hold?

use std::collections::{BTreeMap, BTreeSet};

use super::windows::WindowsNode;
use crate::base::files::{folder_of, relative};
use crate::base::text::some_of;
use crate::folder::{Archive, Content, Entry, Folder};
use crate::model::archive_name::ArchiveName;
use crate::model::name::ImageName;
use crate::model::node::Nodes;
use crate::node::code::{self, Code};
use crate::node::finding::{Finding, Findings};
use crate::node::needs::Exe;

pub(in crate::node) fn check(folder: &Folder, exe: Option<Exe>, nodes: &[WindowsNode], findings: &mut Findings) {
    // The archives that are named after each list, with the parts of each set together.
    let mut sets = BTreeMap::<String, BTreeMap<ArchiveName, Vec<Archive>>>::new();
    for archive in folder.archives() {
        if let Some(name) = ArchiveName::parse(&archive.entry.name) {
            sets.entry(name.stem.clone() + ".txt").or_default().entry(name.whole()).or_default().push(archive);
        }
    }
    findings.extend(check_kit(folder));
    for entry in folder.files() {
        if entry.name.ends_with(".txt") && entry.is_on_node {
            let cause = "a node takes every .txt file in its images folder as a list of images to pull";
            findings.add(code::LIST_IN_IMAGES_FOLDER.of(entry, cause));
        }
        let Content::List(lines) = &entry.content else { continue };
        let mut listed = Vec::new();
        for (number, name) in lines {
            match name {
                Ok(name) => listed.push(name),
                Err(error) => findings.add(about(code::LIST_INVALID, entry, format!("line {number}: {error}"))),
            }
        }
        if entry.name.starts_with("rke2-images.windows") {
            findings.extend(check_windows_list(entry, listed, exe, nodes));
            continue;
        }
        for set in sets.get(&entry.name).into_iter().flat_map(BTreeMap::values) {
            findings.extend(missing(entry, &listed, set));
        }
    }
}

/// A kit's record lists the images of each archive.
fn check_kit(folder: &Folder) -> Vec<Finding> {
    let Some((record, kit)) = folder.kit() else { return Vec::new() };
    let mut found = Vec::new();
    for archive in folder.archives().filter(|archive| archive.scan.damage.is_none()) {
        let name = relative(&archive.entry.place, folder_of(&record.place));
        let listed = kit.images.get(&*name.to_string_lossy()).into_iter().flatten();
        let listed: Vec<ImageName> = listed.filter_map(|name| name.parse().ok()).collect();
        let missing = missing(record, &listed.iter().collect::<Vec<_>>(), &[archive]);
        found.extend(missing.into_iter().map(|it| it.on(archive.entry.nodes.clone()).fix("copy the archive again")));
    }
    found
}

/// No node reads a list.
fn about(code: Code, list: &Entry, cause: String) -> Finding {
    code.of(list, cause).on(Nodes::None)
}

/// The agent's own two images are looked for in any case, under the names that the config may give them.
fn check_windows_list(list: &Entry, listed: Vec<&ImageName>, exe: Option<Exe>, nodes: &[WindowsNode]) -> Vec<Finding> {
    let mut others = listed.clone();
    let mut found = Vec::new();
    for spellings in exe.map(|exe| stamped(exe, &listed)).unwrap_or_default() {
        let count = others.len();
        others.retain(|name| spellings.iter().all(|it| it.canonical() != name.canonical()));
        if others.len() == count {
            let cause = format!("the exe asks for {}, but the list has [{}]", spellings[0], some_of(&listed));
            found.push(about(code::LIST_DIFFERS, list, cause));
        }
    }
    if found.is_empty() {
        for node in nodes.iter().filter(|node| !node.archives.is_empty()) {
            found.extend(missing(list, &others, &node.archives));
        }
    }
    found
}

/// Each of the exe's images, as looked up and as written. An exe that does not show its registry may mean the list's.
fn stamped(Exe { agent, .. }: Exe, listed: &[&ImageName]) -> Vec<[ImageName; 2]> {
    let mut stamped = Vec::new();
    for name in [&agent.runtime_image, &agent.pause_image].iter().filter_map(|it| it.get()?.parse::<ImageName>().ok()) {
        let looked_up = match listed.first() {
            Some(first) if agent.registry.is_unknown() => name.in_registry(&first.registry),
            _ => agent.resolve(&name),
        };
        stamped.extend(looked_up.map(|looked_up| [looked_up, name]));
    }
    stamped
}

fn missing(list: &Entry, names: &[&ImageName], archives: &[Archive]) -> Vec<Finding> {
    if archives.iter().any(Archive::is_opaque) {
        return Vec::new();
    }
    let held = archives.iter().flat_map(|archive| archive.images).flat_map(|named| &named.names);
    let held: BTreeSet<String> = held.flat_map(|name| [name.tagged(), name.pinned()]).flatten().collect();
    let place = some_of(archives.iter().map(|archive| &archive.entry.name));
    let absent = names.iter().filter(|name| name.pinned().or(name.tagged()).is_none_or(|name| !held.contains(&name)));
    absent.map(|name| about(code::IMAGE_MISSING, list, format!("it lists {name}, which is not in {place}"))).collect()
}
