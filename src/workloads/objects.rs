//! The images that Kubernetes YAML uses, such as the output of `helm template`.

use serde_json::Value;

use crate::base::error::{Context, bail, collect_all};
use crate::base::event::Reporter;
use crate::base::yaml;
use crate::model::name::ImageName;
use crate::{Error, Result};

/// In these objects a key called `image` is data or part of a schema.
const PASSIVE_KINDS: [&str; 3] = ["ConfigMap", "CustomResourceDefinition", "Secret"];

/// The lists whose items cannot do without their image.
const CONTAINER_LISTS: [&str; 4] = ["containers", "initContainers", "ephemeralContainers", "volumes"];

/// No image name has a colon before a space, or a quote. A list's comments may have anything.
pub(super) fn is_kubernetes(text: &str) -> bool {
    text.split(['\n', '\r']).any(|line| {
        let has_quote = line.split('#').next().is_some_and(|content| content.contains('"'));
        line.trim_start_matches([' ', '-']).starts_with("apiVersion: ") || has_quote && line.contains("\"apiVersion\"")
    })
}

pub(super) fn images(report: &Reporter, text: &str, file: &str) -> Result<Vec<ImageName>> {
    let mut search = ImageSearch { report, file, names: Vec::new() };
    for object in &yaml::documents(text, file)? {
        search.visit(object, "", false);
    }
    if search.names.is_empty() {
        bail!("{file} is Kubernetes YAML that names no image"; "give the objects that have containers, such as Deployments");
    }
    collect_all(search.names, |_| format!("{file} has images whose names are not valid"))
}

struct ImageSearch<'a> {
    report: &'a Reporter,
    file: &'a str,
    names: Vec<Result<ImageName>>,
}

impl ImageSearch<'_> {
    /// `place` is the object and the keys that lead to `value`.
    fn visit(&mut self, value: &Value, place: &str, is_container: bool) {
        for item in value.as_array().into_iter().flatten() {
            self.visit(item, place, is_container);
        }
        let Some(fields) = value.as_object() else { return };
        let kind = value["kind"].as_str();
        if kind.is_some_and(|kind| PASSIVE_KINDS.contains(&kind)) {
            return;
        }
        let place = match (kind, value["metadata"]["name"].as_str()) {
            (Some(kind), Some(name)) => format!("{kind}/{name} "),
            (Some(kind), None) if place.is_empty() => format!("{kind} "),
            _ => place.to_owned(),
        };
        if let Some(image) = fields.get("image") {
            self.take(image, &place, is_container);
        }
        // A status repeats the images of the spec, often as bare IDs.
        for (key, field) in fields.iter().filter(|(key, _)| !["metadata", "status"].contains(&key.as_str())) {
            if field.is_object() || field.is_array() {
                self.visit(field, &format!("{place}.{key}"), CONTAINER_LISTS.contains(&key.as_str()));
            }
        }
    }

    fn take(&mut self, image: &Value, place: &str, is_container: bool) {
        let place = format!("{}: {place}.image", self.file);
        // An image volume has its name under `reference`.
        let name = match image.as_str().or(image["reference"].as_str()) {
            Some(text) => text.trim().parse::<ImageName>(),
            None => Err(Error::new("it holds no name").hint("write the image's whole name there")),
        };
        // Operators' own objects name images too, but there the key can also mean a disk image or a picture.
        if (is_container && !image.is_object()) || name.as_ref().is_ok_and(|name| is_container || !name.is_bare()) {
            self.names.push(name.context(|| place));
        } else {
            self.report.warn(format!(
                "{place} is passed over, because it is not one name with a tag or digest. If it means an image, \
                 name that in a list"
            ));
        }
    }
}
