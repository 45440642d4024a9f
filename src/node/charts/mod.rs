//! The images that the charts in a runtime image run. A release's lists are written by hand, and may disagree.
//!
//! A site has no helm, so nothing is rendered. An image counts if the values name it and a template reads it there.

mod package;
mod template;

use serde_json::Value;

use self::package::Package;
use super::releases::Release;
use super::site::Site;
use crate::Result;
use crate::base::error::Context;
use crate::images::extracted::Extracted;
use crate::images::image::Image;
use crate::model::name::ImageName;

/// Calico's chart only shows this image to people.
const NEVER_RUN: &str = ".calicoctl";
/// Cilium's chart adds the name of the cloud to this repository.
const OPERATOR: (&str, &str) = ("cilium-operator", "-generic");

/// A chart that the site installs.
pub(crate) struct BundledChart {
    pub name: String,
    pub images: Result<Vec<ImageName>>,
}

pub(crate) fn installed(runtime: &Image, site: &Site) -> Vec<BundledChart> {
    let mut charts = Vec::new();
    for file in Extracted::from(runtime).into_iter().flat_map(|extracted| extracted.files) {
        let Some(name) = file.chart_name().filter(|name| site.installs(name) && !name.ends_with("-crd")) else {
            continue;
        };
        let resource = file.content.as_deref().context(|| "it is too large");
        let images = resource.and_then(Package::of_resource).map(|package| images_of(package.as_ref(), site));
        charts.push(BundledChart { name: name.to_owned(), images });
    }
    charts
}

fn images_of(package: Option<&Package>, site: &Site) -> Vec<ImageName> {
    let mut images = Vec::new();
    let mut open = Vec::from_iter(package.map(|package| (package, package.values.clone())));
    while let Some((package, mut values)) = open.pop() {
        apply_version_overrides(&mut values, site.release.as_ref());
        let reads = template::values_read(&package.templates, &values);
        Search { package, reads, is_prime: site.is_prime, images: &mut images }.visit(&values, "", false);
        for (name, subchart) in package.subcharts.iter().filter(|(name, _)| package.enables(name, &values)) {
            let mut own = subchart.values.clone();
            merge(&mut own, &values[name]);
            open.push((subchart, own));
        }
    }
    images.sort_by_key(ImageName::canonical);
    images.dedup();
    images
}

/// The vSphere charts choose their images by the version of Kubernetes.
fn apply_version_overrides(values: &mut Value, release: Option<&Release>) {
    let Some(Value::Array(overrides)) = values.as_object_mut().and_then(|it| it.remove("versionOverrides")) else {
        return;
    };
    for entry in overrides {
        let constraint = entry["constraint"].as_str().and_then(|text| text.replace(" <", ", <").parse().ok());
        if release.zip(constraint).is_some_and(|(release, constraint)| release.kubernetes_is(&constraint)) {
            merge(values, &entry["values"]);
        }
    }
}

fn merge(values: &mut Value, overrides: &Value) {
    match (values, overrides) {
        (_, Value::Null) => {}
        (Value::Object(values), Value::Object(overrides)) => {
            for (key, value) in overrides {
                merge(values.entry(key).or_insert(Value::Null), value);
            }
        }
        (values, _) => *values = overrides.clone(),
    }
}

struct Search<'a> {
    package: &'a Package,
    /// Paths such as `.controller.image.tag`.
    reads: Vec<String>,
    is_prime: bool,
    images: &'a mut Vec<ImageName>,
}

impl Search<'_> {
    /// `is_handed_on` says that a template passes a mapping above this one to a helper.
    fn visit(&mut self, values: &Value, path: &str, is_handed_on: bool) {
        let Some(fields) = values.as_object().filter(|_| values["enabled"] != false && path != NEVER_RUN) else {
            return;
        };
        let is_read_whole = self.reads.iter().any(|read| read == path);
        let image = self.image_in(values);
        let hands_on = is_handed_on || (is_read_whole && image.is_none());
        let is_read = ["repository", "image"].iter().any(|key| self.reads.contains(&format!("{path}.{key}")));
        self.images.extend(image.filter(|_| is_handed_on || is_read_whole || is_read));
        for (key, value) in fields {
            self.visit(value, &format!("{path}.{key}"), hands_on);
        }
    }

    fn image_in(&self, fields: &Value) -> Option<ImageName> {
        // Only `prime: true` brings the first of each list of keys into play.
        let skipped = usize::from(!self.is_prime);
        let mut name =
            ["primeRepository", "repository", "image"][skipped..].iter().find_map(|key| text(&fields[key]))?;
        if !name.contains('/') {
            return None;
        }
        if name.ends_with(OPERATOR.0) {
            name += OPERATOR.1;
        }
        let whole: ImageName = name.parse().ok()?;
        if !whole.is_bare() {
            return whole.canonical().parse().ok();
        }
        let tag = ["primeTag", "tag", "version"][skipped..].iter().find_map(|key| text(&fields[key]));
        whole.with_tag(&tag.or(text(&self.package.description["appVersion"]))?).ok()
    }
}

fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}
