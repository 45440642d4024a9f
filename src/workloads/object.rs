//! One Kubernetes object of the inputs, and where it came from.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use crate::Result;
use crate::base::yaml;

pub(super) struct KubernetesObject {
    pub value: Value,
    /// What messages call the file or chart that holds it.
    pub file: String,
    /// Where the paths in it start.
    pub folder: PathBuf,
    /// The text of that file, which alone knows how a number was spelled.
    pub source: Arc<str>,
}

impl KubernetesObject {
    /// The objects of a YAML stream, with those of each `List` in its place.
    pub fn all_in(text: &str, file: &str, folder: &Path) -> Result<Vec<Self>> {
        let mut values = Vec::new();
        for mut document in yaml::documents(text, file)? {
            let item_kind = document["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).map(str::to_owned);
            let api_version = document["apiVersion"].clone();
            match (item_kind, document.get_mut("items").and_then(Value::as_array_mut)) {
                (Some(kind), Some(items)) => {
                    // The API server names the kind only once, as in `SecretList`.
                    for item in items.iter_mut().filter_map(Value::as_object_mut).filter(|_| !kind.is_empty()) {
                        item.entry("kind").or_insert(kind.as_str().into());
                        item.entry("apiVersion").or_insert(api_version.clone());
                    }
                    values.append(items);
                }
                _ => values.push(document),
            }
        }
        let source = Arc::<str>::from(text);
        let objects = values.into_iter().map(|value| Self {
            value,
            file: file.to_owned(),
            folder: folder.to_owned(),
            source: source.clone(),
        });
        Ok(objects.collect())
    }

    /// Its API group, which is empty for the core group, and its kind.
    pub fn kind(&self) -> (&str, &str) {
        let group = text(&self.value["apiVersion"]).rsplit_once('/').map_or("", |(group, _)| group);
        (group, text(&self.value["kind"]))
    }

    pub fn name(&self) -> &str {
        text(&self.value["metadata"]["name"])
    }

    pub fn namespace(&self) -> &str {
        text(&self.value["metadata"]["namespace"])
    }

    pub fn spec(&self) -> &Value {
        &self.value["spec"]
    }

    /// Such as `Deployment/web`, as kubectl takes it.
    pub fn title(&self) -> String {
        let (_, kind) = self.kind();
        if self.name().is_empty() { kind.to_owned() } else { format!("{kind}/{}", self.name()) }
    }

    /// The place of the value that `keys` lead to, for a message.
    pub fn place(&self, keys: &str) -> String {
        format!("{}: {}", self.file, format!("{} {keys}", self.title()).trim())
    }

    /// Whether `other` is what a reference in this object means by `name`. kubectl may add either's namespace.
    pub fn refers_to(&self, other: &Self, name: &str) -> bool {
        let namespaces = [self.namespace(), other.namespace()];
        other.name() == name && (namespaces[0] == namespaces[1] || namespaces.contains(&""))
    }
}

/// Nothing, for anything but text.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Nothing, for anything but a list.
pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
