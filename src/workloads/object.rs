//! One Kubernetes object of the inputs, and where it came from.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::Result;
use crate::base::yaml;

pub(super) struct KubernetesObject {
    pub value: Value,
    /// What messages call the file or chart that holds it.
    pub file: String,
    /// Where the paths in it start.
    pub folder: PathBuf,
}

impl KubernetesObject {
    /// The objects of a YAML stream, with those of each `List` in its place.
    pub fn all_in(text: &str, file: &str, folder: &Path) -> Result<Vec<Self>> {
        let mut values = Vec::new();
        for mut document in yaml::documents(text, file)? {
            let is_list = document["kind"].as_str().is_some_and(|kind| kind.ends_with("List"));
            match document.get_mut("items").and_then(Value::as_array_mut) {
                Some(items) if is_list => values.append(items),
                _ => values.push(document),
            }
        }
        Ok(values.into_iter().map(|value| Self { value, file: file.to_owned(), folder: folder.to_owned() }).collect())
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
