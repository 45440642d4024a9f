//! What the entries of an `index.json` are called. Each tool has its own way.

use std::collections::{BTreeMap, BTreeSet};

use super::catalog::{Catalog, Record};
use crate::Result;
use crate::base::digest::Digest;
use crate::base::error::bail;
use crate::model::name::ImageName;
use crate::model::oci::{self, REF_NAME};
use crate::model::signature;

impl Record {
    /// skopeo, regctl and oras write only the tag.
    pub fn bare_tag(&self) -> Option<&str> {
        oci::annotation(&self.entry.annotations, REF_NAME).filter(|_| self.full_name().is_none())
    }

    /// hauler and `cosign save` file a signature under its image's name, and tell it apart by this annotation.
    fn cosign_suffix(&self) -> Option<&'static str> {
        let kind = oci::annotation(&self.entry.annotations, "kind")?.rsplit('/').next()?;
        signature::TAG_SUFFIXES.into_iter().find(|suffix| kind.strip_suffix('s') == Some(suffix))
    }

    /// Whether it only says something about another entry, and so needs no name of its own.
    pub fn is_attachment(&self) -> bool {
        self.cosign_suffix().is_some() || self.tree.as_ref().is_some_and(|tree| tree.root.subject.is_some())
    }

    pub fn digest(&self) -> Result<Digest> {
        self.entry.digest.parse()
    }
}

/// Gives each entry of `index.json` the names under which it goes into a registry or another archive.
pub(super) struct Namer<'a> {
    /// The user's name for what has none.
    given: Option<&'a ImageName>,
    records: &'a [Record],
    bare_tags: BTreeSet<&'a str>,
    /// The tags that `manifest.json` has for each image, and `index.json` has not.
    docker_tags: BTreeMap<Digest, Vec<&'a str>>,
    /// For each manifest or index, an entry that is or lists it, and that is no attachment.
    owners: BTreeMap<Digest, &'a Record>,
    by_digest: BTreeMap<&'a str, &'a Record>,
    /// The names that images have. No artifact may take one.
    image_names: BTreeMap<Option<&'a str>, &'a Record>,
}

impl<'a> Namer<'a> {
    pub fn new(catalog: &'a Catalog, given: Option<&'a ImageName>) -> Self {
        let records = catalog.all_records();
        let (mut docker_tags, mut owners, mut image_names) =
            (BTreeMap::<_, Vec<_>>::new(), BTreeMap::new(), BTreeMap::new());
        for entry in catalog.tagged() {
            docker_tags.entry(entry.image.id()).or_default().extend(entry.tags.iter().map(String::as_str));
        }
        for record in records.iter().filter(|record| !record.is_attachment()) {
            if !record.is_artifact() {
                image_names.insert(record.full_name().or(record.bare_tag()), record);
            }
            for document in record.tree.iter().flat_map(|tree| tree.documents()) {
                let owner = owners.entry(document.digest).or_insert(record);
                if owner.full_name().or(owner.bare_tag()).is_none() {
                    *owner = record;
                }
            }
        }
        let by_digest = records.iter().map(|record| (record.entry.digest.as_str(), record)).collect();
        let bare_tags = records
            .iter()
            .filter_map(Record::bare_tag)
            .filter(|tag| signature::subject_of_tag(tag).is_none())
            .collect();
        Self { given, records, bare_tags, docker_tags, owners, by_digest, image_names }
    }

    /// No names mean that the entry is not wanted: `--name` chose another tag, or another entry brings it along.
    pub fn names(&self, record: &Record) -> Result<Vec<ImageName>> {
        if record.is_attachment() {
            return self.of_attachment(record);
        }
        let names = self.own_names(record)?;
        if record.is_artifact() && self.image_names.contains_key(&record.full_name().or(record.bare_tag())) {
            return names.iter().map(|name| name.with_digest(record.digest()?)).collect();
        }
        Ok(names)
    }

    fn own_names(&self, record: &Record) -> Result<Vec<ImageName>> {
        if let Some(name) = record.full_name() {
            return Ok(vec![name.parse()?]);
        }
        let tags = record.carried().filter_map(|image| self.docker_tags.get(&image.id())).flatten();
        let mut tags: Vec<ImageName> = tags.map(|tag| tag.parse()).collect::<Result<_>>()?;
        if !tags.is_empty() {
            tags.retain(|name| record.bare_tag().is_none_or(|tag| name.tag.as_deref() == Some(tag)));
            return Ok(tags);
        }
        let is_listed_by_another =
            self.owners.get(&record.digest()?).is_some_and(|owner| !std::ptr::eq(*owner, record));
        match (record.bare_tag(), self.given) {
            (None, _) if is_listed_by_another => Ok(Vec::new()),
            (Some(tag), None) => bail!(
                "the layout gives only the tag {tag}, and no repository";
                "name the repository with --name, such as acme/web, or one of its tags, such as acme/web:{tag}"
            ),
            (None, None) => bail!(
                "the image {} has no name in the archive", record.entry.digest;
                "give it one with --name, such as acme/web:1"
            ),
            (Some(tag), Some(given)) => self.under_given_name(tag, given),
            (None, Some(given)) if !self.bare_tags.is_empty() => Ok(vec![given.with_digest(record.digest()?)?]),
            (None, Some(given)) => Ok(vec![given.clone()]),
        }
    }

    fn under_given_name(&self, tag: &str, given: &ImageName) -> Result<Vec<ImageName>> {
        let wanted = given.tag.as_deref().unwrap_or_default();
        if let Some(subject) = signature::subject_of_tag(tag) {
            let is_wanted = match self.owners.get(&subject) {
                Some(owner) if owner.bare_tag().is_some_and(|it| signature::subject_of_tag(it).is_none()) => {
                    !self.own_names(owner)?.is_empty()
                }
                _ => given.is_bare(),
            };
            return Ok(if is_wanted { vec![given.with_tag(tag)?] } else { Vec::new() });
        }
        if given.is_bare() {
            return Ok(vec![given.with_tag(tag)?]);
        }
        if self.bare_tags.len() == 1 {
            return Ok(vec![given.clone()]);
        }
        if !self.bare_tags.contains(wanted) {
            let some: Vec<&str> = self.bare_tags.iter().take(20).copied().collect();
            bail!(
                "the layout has several tags, and {wanted} is none of them: {}", some.join(", ");
                "give --name one of those tags, or no tag to send them all"
            );
        }
        Ok(if tag == wanted { vec![given.clone()] } else { Vec::new() })
    }

    /// An attachment goes into the repository of what it is about, and never under that one's tag.
    fn of_attachment(&self, record: &Record) -> Result<Vec<ImageName>> {
        if let Some(suffix) = record.cosign_suffix() {
            let is_signed = |other: &&Record| !other.is_attachment() && other.name() == record.name();
            let Some(subject) = self.records.iter().find(is_signed) else {
                bail!("it holds a .{suffix} for {}, but not that image", record.name().unwrap_or("an image"));
            };
            let tag = signature::tag_for(subject.digest()?, Some(suffix));
            return self.own_names(subject)?.iter().take(1).map(|name| name.with_tag(&tag)).collect();
        }
        let has_own_tag = !self.image_names.contains_key(&record.full_name().or(record.bare_tag()));
        if record.name().is_some() && has_own_tag {
            return self.own_names(record);
        }
        let names = match self.owner_of(record) {
            Some(owner) => self.own_names(owner)?,
            None => self.own_names(record)?,
        };
        names.iter().take(1).map(|name| name.with_digest(record.digest()?)).collect()
    }

    /// A referrer can be about another referrer, as a signature is about an SBOM.
    fn owner_of<'r>(&'r self, mut record: &'r Record) -> Option<&'r Record> {
        for _ in 0..super::catalog::NESTING_LIMIT {
            let subject = record.tree.as_ref()?.root.subject?;
            if let Some(owner) = self.owners.get(&subject) {
                return Some(owner);
            }
            record = self.by_digest.get(subject.to_string().as_str())?;
        }
        None
    }
}
