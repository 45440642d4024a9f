//! Will the node's loader and containerd both find each image, and find the same one?

use std::collections::{BTreeMap, BTreeSet};

use crate::base::digest::Digest;
use crate::base::text::some_of;
use crate::folder::Archive;
use crate::images::catalog::{Record, Tagged};
use crate::images::extracted::has_runtime_files;
use crate::images::image::Image;
use crate::model::name::ImageName;
use crate::node::code::{self, Severity};
use crate::node::finding::{Finding, Findings};

/// For each canonical tag, the images that it stands for. An image whose config is absent has no ID.
type Tags = BTreeMap<String, BTreeSet<Option<Digest>>>;

pub(super) fn check(archive: Archive, findings: &mut Findings) {
    let Archive { entry, catalog, .. } = archive;
    for fault in &catalog.faults {
        findings.add(code::DOCUMENT_INVALID.of(entry, fault));
    }
    for name in &archive.scan.members.repeated {
        findings.add(code::MEMBER_NAME.of(entry, format!("it holds two different files named {name}")));
    }
    if archive.is_folder() {
        return findings
            .add(code::LAYOUT_FOLDER.of(entry, "it is a layout folder, which `push` reads and a node does not"));
    }
    findings.extend(missing_manifest(archive));
    if let Some(entries) = &catalog.docker {
        findings.extend(misspelt_member(archive, entries));
        findings.extend(hard_link(archive, entries));
        findings.extend(invalid_tags(archive, entries));
    }
    findings.extend(catalog.records().iter().filter_map(|record| unfindable_name(archive, record)));
    findings.extend(unnamed(archive));
    if let (Some(entries), Some(records)) = (&catalog.docker, &catalog.index) {
        compare(archive, entries, records, findings);
    }
}

fn id(image: &Image) -> Option<Digest> {
    image.config.is_present().then(|| image.id())
}

/// containerd imports such an image without an error, and no pod can ever ask for it.
fn unnamed(archive: Archive) -> Vec<Finding> {
    let catalog = archive.catalog;
    let mut named = BTreeSet::new();
    named.extend(catalog.tagged().iter().filter(|entry| !entry.tags.is_empty()).map(|entry| entry.image.id()));
    for record in catalog.records().iter().filter(|record| record.name().or(record.full_name()).is_some()) {
        named.extend(record.tree.iter().flat_map(|tree| &tree.images).map(Image::id));
    }
    let severity = if named.is_empty() { Severity::Error } else { Severity::Warning };
    let unnamed = archive.images.iter().map(|it| &it.image).filter(|it| it.is_runnable() && !named.contains(&it.id()));
    let causes = unnamed.map(|image| format!("the image {} has no name, so no pod can ask for it", image.id()));
    causes.map(|cause| code::IMAGE_UNNAMED.of(archive.entry, cause).severity(severity)).collect()
}

fn missing_manifest(archive: Archive) -> Option<Finding> {
    if archive.scan.members.get("manifest.json").is_some() {
        return None;
    }
    if archive.catalog.index.is_none() || archive.scan.members.get("oci-layout").is_none() {
        return Some(
            code::MANIFEST_MISSING.of(archive.entry, "it has no manifest.json, so it is not an image archive"),
        );
    }
    let cause =
        "it is an OCI layout without manifest.json: containerd imports it, but a node finds no runtime image in it";
    let finding = code::MANIFEST_MISSING.of(archive.entry, cause);
    let has_runtime = archive.images.iter().any(|named| named.is_runtime() || has_runtime_files(&named.image));
    Some(if has_runtime { finding } else { finding.severity(Severity::Warning) })
}

fn misspelt_member(archive: Archive, entries: &[Tagged]) -> Option<Finding> {
    let parts = entries.iter().flat_map(|entry| entry.image.parts()).filter(|part| part.is_present());
    let mut wanted = std::iter::once("manifest.json").chain(parts.filter_map(|part| part.path.as_deref()));
    let (wanted, written) = wanted.find_map(|name| Some((name, archive.scan.members.other_spelling(name)?)))?;
    let cause = format!("a node looks for {wanted} by its exact name, but the archive calls it {written}");
    Some(code::MEMBER_NAME.of(archive.entry, cause))
}

fn hard_link(archive: Archive, entries: &[Tagged]) -> Option<Finding> {
    let mut names = entries.iter().flat_map(|entry| entry.image.parts()).filter_map(|part| part.path.as_ref());
    let name = names.find(|name| archive.scan.members.hard_links.contains(*name))?;
    Some(code::MEMBER_NAME.of(archive.entry, format!("{name} is a hard link, which a node does not follow")))
}

/// The loader gives up on an archive at the first RepoTags item that is not a tag.
fn invalid_tags(archive: Archive, entries: &[Tagged]) -> Vec<Finding> {
    let tags = entries.iter().flat_map(|entry| &entry.tags);
    let invalid = tags.filter(|tag| !tag.parse::<ImageName>().is_ok_and(|name| name.digest.is_none()));
    let causes =
        invalid.map(|tag| format!("manifest.json has {tag:?} as a tag, and a node finds no runtime image after that"));
    causes.map(|cause| code::TAG_INVALID.of(archive.entry, cause)).collect()
}

/// containerd stores a name as written, but looks it up in its canonical form.
fn unfindable_name(archive: Archive, record: &Record) -> Option<Finding> {
    let name = record.name().or(record.full_name()).filter(|_| !record.is_artifact())?;
    if record.name().is_none() {
        let cause = format!("index.json names {name} only in an annotation that containerd does not read");
        return Some(code::CONTAINERD_NAME.of(archive.entry, cause));
    }
    let is_canonical = name.parse::<ImageName>().is_ok_and(|parsed| parsed.canonical() == name);
    let cause =
        format!("index.json names an image {name:?}, but containerd only finds full names such as docker.io/a/b:1");
    (!is_canonical).then(|| code::CONTAINERD_NAME.of(archive.entry, cause))
}

fn docker_tags(entries: &[Tagged]) -> Tags {
    tags(entries.iter().flat_map(|entry| entry.tags.iter().map(|tag| (tag.as_str(), id(&entry.image)))))
}

/// What `index.json` gives each tag. Artifacts belong there alone, but some tools list them in both.
fn index_tags(records: &[Record], docker: &Tags) -> Tags {
    let mut recorded = Vec::new();
    for (record, name) in records.iter().filter_map(|record| Some((record, record.name()?))) {
        let tag = name.parse::<ImageName>().ok().and_then(|name| name.tagged());
        let is_in_docker = tag.is_some_and(|tag| docker.contains_key(&tag));
        if record.carried().next().is_none() || (record.is_artifact() && is_in_docker) {
            recorded.push((name, None));
        } else if !record.is_artifact() {
            recorded.extend(record.carried().map(|image| (name, id(image))));
        }
    }
    tags(recorded.into_iter())
}

fn ids<'a>(records: impl Iterator<Item = &'a Record>) -> BTreeSet<Option<Digest>> {
    records.flat_map(Record::carried).map(id).collect()
}

fn compare(archive: Archive, entries: &[Tagged], records: &[Record], findings: &mut Findings) {
    let docker = docker_tags(entries);
    let index = index_tags(records, &docker);
    let misnamed = ids(records.iter().filter(|record| unfindable_name(archive, record).is_some()));
    let unnamed = ids(records.iter().filter(|record| record.name().is_none()));
    // An image with no ID has a finding for its missing config.
    for (tag, images) in docker.iter().filter(|(_, images)| !images.contains(&None)) {
        let (code, cause) = match index.get(tag) {
            Some(stored) if stored.contains(&None) || !stored.is_disjoint(images) => continue,
            Some(_) => (code::INDEX_DISAGREES, format!("manifest.json and index.json give {tag} different content")),
            None if !misnamed.is_disjoint(images) => continue,
            None if !unnamed.is_disjoint(images) => {
                (code::CONTAINERD_NAME, format!("index.json gives {tag} no name, so containerd will not find it"))
            }
            None => {
                let names = some_of(index.keys());
                (code::INDEX_DISAGREES, format!("{tag} is in manifest.json, but index.json has only [{names}]"))
            }
        };
        findings.add(code.of(archive.entry, cause));
    }
    let is_one_sided = docker.keys().all(|tag| index.contains_key(tag));
    for (tag, images) in &index {
        if is_one_sided && !docker.contains_key(tag) && misnamed.is_disjoint(images) {
            let cause = format!("{tag} is in index.json, but not in manifest.json");
            findings.add(code::INDEX_DISAGREES.of(archive.entry, cause));
        }
    }
}

fn tags<'a>(named: impl Iterator<Item = (&'a str, Option<Digest>)>) -> Tags {
    let mut tags = Tags::new();
    for (name, id) in named {
        if let Some(tag) = name.parse::<ImageName>().ok().and_then(|name| name.tagged()) {
            tags.entry(tag).or_default().insert(id);
        }
    }
    tags
}

/// Within one archive, the loader takes the first image of a name and containerd the last.
pub(super) fn repeated_tags(archive: Archive) -> Vec<Finding> {
    let listed = docker_tags(archive.catalog.tagged());
    let records = archive.catalog.records().iter().filter(|record| !record.is_artifact());
    let recorded = tags(records.filter_map(|record| Some((record.full_name()?, id(record.carried().next()?)))));
    let repeated: BTreeSet<_> =
        listed.into_iter().chain(recorded).filter(|(_, images)| images.len() > 1).map(|(tag, _)| tag).collect();
    repeated.iter().map(|tag| code::TAG_CONFLICT.of(archive.entry, format!("it gives {tag} to two images"))).collect()
}
