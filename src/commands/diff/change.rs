//! Facts about a file or image, and how two sets of them differ.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;

use crate::base::digest::Digest;

pub(super) type Facts = BTreeMap<String, String>;

/// A file or an image that differs.
#[derive(Debug, Serialize)]
pub struct Change {
    /// A file's path, or an image's repository and platform.
    pub name: String,
    /// `added`, `removed` or `changed`.
    pub change: &'static str,
    pub old_size: Option<u64>,
    pub new_size: Option<u64>,
    /// Whether only the packing differs: an archive's compression or tar headers, or an image's name or layers.
    pub same_content: bool,
    pub details: Vec<Detail>,
    /// The Go modules of a program, with their versions.
    pub modules: Vec<Detail>,
    /// The files inside a bundle or an image.
    pub files: Vec<Change>,
}

/// One fact that differs. A side that lacks it has none.
#[derive(Debug, Serialize)]
pub struct Detail {
    pub name: String,
    pub old: Option<String>,
    pub new: Option<String>,
}

/// A file or an image, on one side.
#[derive(Clone)]
pub(super) struct Comparable {
    pub digest: Digest,
    pub size: u64,
    /// A digest of what it holds, however that is packed.
    pub content: Option<Digest>,
    pub facts: Facts,
    pub modules: Facts,
    pub inside: BTreeMap<String, Comparable>,
}

impl Comparable {
    pub fn new(digest: Digest, size: u64) -> Self {
        Self { digest, size, content: None, facts: Facts::new(), modules: Facts::new(), inside: BTreeMap::new() }
    }
}

pub(super) fn compare_entries(old: &BTreeMap<String, Comparable>, new: &BTreeMap<String, Comparable>) -> Vec<Change> {
    let names: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
    names.into_iter().filter_map(|name| compare(name, old.get(name), new.get(name))).collect()
}

/// None if the two are the same.
pub(super) fn compare(name: &str, old: Option<&Comparable>, new: Option<&Comparable>) -> Option<Change> {
    let mut change = Change {
        name: name.to_owned(),
        change: if old.is_none() { "added" } else { "removed" },
        old_size: old.map(|entry| entry.size),
        new_size: new.map(|entry| entry.size),
        same_content: false,
        details: Vec::new(),
        modules: Vec::new(),
        files: Vec::new(),
    };
    let (Some(old), Some(new)) = (old, new) else { return Some(change) };
    change.change = "changed";
    change.same_content = old.content.is_some() && old.content == new.content;
    change.details = compare_facts(&old.facts, &new.facts);
    change.modules = compare_facts(&old.modules, &new.modules);
    change.files = compare_entries(&old.inside, &new.inside);
    (old.digest != new.digest || !change.details.is_empty()).then_some(change)
}

pub(super) fn compare_facts(old: &Facts, new: &Facts) -> Vec<Detail> {
    let names: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
    let differing = names.into_iter().filter(|name| old.get(*name) != new.get(*name));
    differing
        .map(|name| Detail { name: name.clone(), old: old.get(name).cloned(), new: new.get(name).cloned() })
        .collect()
}

/// Adds each value of a JSON document under its dotted path. A list of words is one value.
pub(super) fn flatten(path: &str, value: &Value, facts: &mut Facts) {
    let below = |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
    match value {
        Value::Null => {}
        Value::Object(fields) => fields.iter().for_each(|(key, field)| flatten(&below(key), field, facts)),
        Value::Array(items) if items.iter().all(Value::is_object) => {
            for (place, item) in items.iter().enumerate() {
                let name = ["name", "to", "path"].iter().find_map(|key| item[key].as_str());
                flatten(&below(name.unwrap_or(&place.to_string())), item, facts);
            }
        }
        Value::String(text) => drop(facts.insert(path.to_owned(), text.clone())),
        other => drop(facts.insert(path.to_owned(), other.to_string())),
    }
}
