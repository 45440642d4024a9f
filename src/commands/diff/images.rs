//! Pairing the images of two sides, and comparing what is in them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::change::{self, Change, Comparable, Detail};
use super::files::{self, TarFiles};
use crate::Result;
use crate::base::digest::Digest;
use crate::base::error::Context;
use crate::base::parallel;
use crate::images::catalog::{Catalog, KnownImage};
use crate::images::scan::{self, Inside, Scan};
use crate::io::archive::{clean, unpack};
use crate::io::session::Session;
use crate::model::name::ImageName;
use crate::node::releases::Release;

/// The images of all the archives of one side.
#[derive(Default)]
pub(super) struct Contents {
    images: Vec<KnownImage>,
    /// For each blob, the first archive that has it and its name there.
    places: BTreeMap<Digest, (PathBuf, String)>,
}

type Pair<'a> = (Option<&'a KnownImage>, Option<&'a KnownImage>);

impl Contents {
    /// Says whether the file is an image archive.
    pub fn add(&mut self, archive: &Path, scan: &Scan) -> bool {
        let catalog = Catalog::of(&scan.members);
        for image in catalog.images() {
            let Some(known) = self.images.iter_mut().find(|known| id(known) == id(&image)) else {
                self.images.push(image);
                continue;
            };
            known.names.extend(image.names);
            known.names.sort_by_key(ImageName::canonical);
            known.names.dedup_by_key(|name| name.canonical());
        }
        for (name, member) in scan.members.iter() {
            self.places.entry(member.digest).or_insert_with(|| (archive.to_owned(), name.to_owned()));
        }
        catalog.docker.is_some() || catalog.index.is_some()
    }

    pub fn count(&self) -> usize {
        self.images.len()
    }

    /// The release that the Linux runtime image names, unless there are several.
    pub fn release(&self) -> Option<Release> {
        let names = self.images.iter().flat_map(|known| &known.names);
        let runtimes = names.filter(|name| name.is_runtime() && !name.is_windows_runtime());
        let mut releases = runtimes.filter_map(Release::of_runtime_image);
        releases.next().filter(|first| releases.all(|other| other.name == first.name))
    }

    /// Lists the layers of these images, with one more pass over each archive that has some.
    fn layers(&self, session: &Session, images: &[&KnownImage]) -> Result<BTreeMap<Digest, TarFiles>> {
        let mut wanted: BTreeMap<&Path, BTreeMap<&str, Digest>> = BTreeMap::new();
        for layer in images.iter().flat_map(|known| &known.image.layers).filter_map(|layer| layer.scanned.as_ref()) {
            if let (Inside::Layer(_), Some((archive, name))) = (&layer.inside, self.places.get(&layer.digest)) {
                wanted.entry(archive).or_default().insert(name, layer.digest);
            }
        }
        let mut layers = BTreeMap::new();
        for (archive, names) in wanted {
            unpack(scan::open(&session.report, archive)?, u64::MAX, |member| {
                if let Some(digest) = names.get(clean(&member.path).as_str()) {
                    layers.insert(*digest, files::list(member.data, false)?);
                }
                Ok(())
            })
            .context(|| format!("cannot read the layers of {}", archive.display()))?;
        }
        Ok(layers)
    }
}

pub(super) fn compare(session: &Session, old: &Contents, new: &Contents) -> Result<Vec<Change>> {
    let pairs = pair(&old.images, &new.images);
    let rebuilt = pairs.iter().filter_map(|(old, new)| old.zip(*new)).filter(|(old, new)| id(old) != id(new));
    let (old_rebuilt, new_rebuilt): (Vec<_>, Vec<_>) = rebuilt.unzip();
    let layers = parallel::both(|| old.layers(session, &old_rebuilt), || new.layers(session, &new_rebuilt));
    let (old_layers, new_layers) = (layers.0?, layers.1?);

    let mut changes = Vec::new();
    for (old, new) in pairs {
        let Some(known) = new.or(old) else { continue };
        let is_rebuilt = old.zip(new).is_some_and(|(old, new)| id(old) != id(new));
        let old_entry = old.map(|image| entry_of(image, is_rebuilt.then_some(&old_layers)));
        let new_entry = new.map(|image| entry_of(image, is_rebuilt.then_some(&new_layers)));
        let Some(mut change) = change::compare(&title(known), old_entry.as_ref(), new_entry.as_ref()) else { continue };
        if old.is_none() || new.is_none() {
            change.details.push(Detail { name: "names".into(), old: old.map(names), new: new.map(names) });
        }
        changes.push(change);
    }
    changes.sort_by(|left, right| left.name.cmp(&right.name));
    Ok(changes)
}

/// Tags change at most releases, and a site may move images to another registry, so the tests grow looser.
fn pair<'a>(old: &'a [KnownImage], new: &'a [KnownImage]) -> Vec<Pair<'a>> {
    let keys: [fn(&KnownImage) -> String; 4] = [
        |image| id(image).to_string(),
        |image| names(image) + &platform(image),
        title,
        |image| image.names.first().map_or("", ImageName::base_name).to_owned() + &platform(image),
    ];
    let (mut old, mut new, mut pairs) = (Vec::from_iter(old), Vec::from_iter(new), Vec::new());
    for key in keys {
        let mut waiting: BTreeMap<String, Vec<&KnownImage>> = BTreeMap::new();
        for image in old.into_iter().rev() {
            waiting.entry(key(image)).or_default().push(image);
        }
        for image in std::mem::take(&mut new) {
            match waiting.get_mut(&key(image)).and_then(Vec::pop) {
                Some(partner) => pairs.push((Some(partner), Some(image))),
                None => new.push(image),
            }
        }
        old = waiting.into_values().flatten().collect();
    }
    pairs.extend(old.into_iter().map(|image| (Some(image), None)));
    pairs.extend(new.into_iter().map(|image| (None, Some(image))));
    pairs
}

/// With `layers`, the entry has the image's files too.
fn entry_of(known: &KnownImage, layers: Option<&BTreeMap<Digest, TarFiles>>) -> Comparable {
    let image = &known.image;
    let parts = image.layers.iter().filter_map(|layer| layer.scanned.as_ref());
    let mut entry = Comparable::new(id(known), parts.clone().map(|layer| layer.size).sum());
    entry.facts.insert("names".into(), names(known));
    entry.facts.insert("id".into(), id(known).to_string());
    entry.facts.insert("layers".into(), image.layers.len().to_string());
    if let Some(Inside::Document(json)) = image.config.scanned.as_ref().map(|config| &config.inside)
        && let Ok(Value::Object(mut config)) = serde_json::from_slice(json)
    {
        config.retain(|key, _| !["rootfs", "history"].contains(&key.as_str()));
        change::flatten("", &Value::Object(config), &mut entry.facts);
    }
    let Some(layers) = layers else { return Comparable { content: Some(id(known)), ..entry } };
    let listed: Vec<&TarFiles> = parts.filter_map(|layer| layers.get(&layer.digest)).collect();
    for layer in &listed {
        layer.lay_over(&mut entry.inside);
    }
    if listed.len() == image.layers.len() {
        let files: Vec<_> = entry.inside.iter().map(|(path, file)| (path, file.digest, &file.facts)).collect();
        entry.content = Digest::of_json(&files).ok();
    } else {
        entry.facts.insert("layers not compared".into(), (image.layers.len() - listed.len()).to_string());
    }
    entry
}

fn id(known: &KnownImage) -> Digest {
    known.image.id()
}

fn names(known: &KnownImage) -> String {
    Vec::from_iter(known.names.iter().map(ImageName::canonical).collect::<BTreeSet<_>>()).join(", ")
}

/// The platform, with a Windows build but not its monthly revision.
fn platform(known: &KnownImage) -> String {
    let Some(platform) = &known.image.platform else { return "no platform".to_owned() };
    let build = platform.os_version.iter().flat_map(|version| version.split('.').take(3));
    format!("{}/{} {}", platform.os, platform.architecture, build.collect::<Vec<_>>().join(".")).trim_end().to_owned()
}

fn title(known: &KnownImage) -> String {
    let repository = known.names.first().map(|name| format!("{}/{}", name.registry, name.repository));
    format!("{} ({})", repository.as_deref().unwrap_or("an image without a name"), platform(known))
}
