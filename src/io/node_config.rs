//! A node's `config.yaml` and its drop-ins, merged as RKE2 merges them.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::Value;

use crate::Result;
use crate::base::error::{Context, bail};
use crate::base::yaml_value::YamlValue;

#[derive(Clone, Default)]
pub(crate) struct NodeConfig {
    path: PathBuf,
    values: BTreeMap<String, ConfigValue>,
}

#[derive(Clone)]
struct ConfigValue {
    values: Vec<String>,
    file: PathBuf,
}

impl NodeConfig {
    /// Reads `path`, then the YAML files in `<path>.d` by name. Either may be absent, but not both.
    pub fn load(path: &Path) -> Result<Self> {
        let mut files = drop_ins(path)?;
        if path.exists() || files.is_empty() {
            files.insert(0, path.to_owned());
        }
        let mut config = Self { path: path.to_owned(), ..Self::default() };
        for file in files {
            let Pairs(pairs) = crate::base::yaml::read(&file)?;
            for (key, value) in pairs {
                config.merge(&key, &value, &file);
            }
        }
        Ok(config)
    }

    /// A config with these values, which are recorded in `file`.
    pub fn of_settings(settings: &BTreeMap<String, Vec<String>>, file: &Path) -> Self {
        let values = settings.clone().into_iter().map(|(key, values)| (key, ConfigValue { values, file: file.into() }));
        Self { path: file.to_owned(), values: values.collect() }
    }

    /// A later key replaces an earlier one, and `key+` appends to it.
    fn merge(&mut self, key: &str, value: &Value, file: &Path) {
        let (key, mut values) = match key.strip_suffix('+') {
            Some(key) => (key, self.values.remove(key).map(|earlier| earlier.values).unwrap_or_default()),
            None => (key, Vec::new()),
        };
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        let text = |item: &Value| item.as_str().map_or_else(|| item.to_string(), str::to_owned);
        values.extend(items.iter().filter(|item| !item.is_null()).map(text));
        self.values.insert(key.to_owned(), ConfigValue { values, file: file.to_owned() });
    }

    /// A single value, trimmed. Empty means unset.
    pub fn text(&self, key: &str) -> Option<&str> {
        Some(self.values.get(key)?.values.last()?.trim()).filter(|value| !value.is_empty())
    }

    /// A list, given as one or as values joined by commas.
    pub fn list(&self, key: &str) -> Vec<&str> {
        self.exact_list(key).into_iter().map(str::trim).filter(|item| !item.is_empty()).collect()
    }

    /// The same for the keys whose values RKE2 cuts at commas without trimming the pieces.
    pub fn exact_list(&self, key: &str) -> Vec<&str> {
        let values = self.values.get(key).into_iter().flat_map(|setting| &setting.values).map(|value| value.trim());
        values.filter(|value| !value.is_empty()).flat_map(|value| value.split(',')).collect()
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.switch(key) == Some(true)
    }

    /// In any of the spellings of Go and of YAML 1.1.
    pub fn switch(&self, key: &str) -> Option<bool> {
        match self.text(key)?.to_lowercase().as_str() {
            "true" | "t" | "1" | "yes" | "y" | "on" => Some(true),
            "false" | "f" | "0" | "no" | "n" | "off" => Some(false),
            _ => None,
        }
    }

    /// Rancher writes one drop-in, and a label by which a copy under another name still shows.
    pub fn is_from_rancher(&self) -> bool {
        self.values.values().any(|value| value.file.ends_with("50-rancher.yaml"))
            || self.list("node-label").iter().any(|label| label.starts_with("rke.cattle.io/machine="))
    }

    /// The file that last set `key`, or else the main one.
    pub fn file_of(&self, key: &str) -> &Path {
        self.values.get(key).map_or(&self.path, |value| &value.file)
    }
}

fn drop_ins(path: &Path) -> Result<Vec<PathBuf>> {
    if path.is_dir() {
        bail!(
            "{} is a folder", path.display();
            "name the config.yaml; its drop-ins in config.yaml.d are found beside it"
        );
    }
    let folder = path.with_added_extension("d");
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let entries = fs_err::read_dir(&folder)?.map(|entry| Ok(entry?.path()));
    let mut files = entries.collect::<std::io::Result<Vec<_>>>().context(|| "cannot list the drop-ins")?;
    let is_yaml = |suffix: &std::ffi::OsStr| suffix.eq_ignore_ascii_case("yaml") || suffix.eq_ignore_ascii_case("yml");
    files.retain(|file| file.is_file() && file.extension().is_some_and(is_yaml));
    files.sort();
    Ok(files)
}

/// A mapping in the order written, since `key` and `key+` may share a file.
#[derive(Default)]
struct Pairs(Vec<(String, Value)>);

impl<'de> Deserialize<'de> for Pairs {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Pairs {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("`key: value` lines")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, YamlValue { value, .. })) = map.next_entry()? {
            self.0.push((key, value));
        }
        Ok(self)
    }
}
