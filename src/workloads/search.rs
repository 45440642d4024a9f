//! Finding the images that one Kubernetes object names.

use serde_json::Value;

use super::object::{KubernetesObject, items, text};
use super::words::{self, KeyHint};
use super::{pairs, pods};
use crate::base::error::Context;
use crate::base::yaml;
use crate::model::name::{DOCKER_HUB, ImageName};
use crate::model::oci::Os;
use crate::{Error, Result};

const CONTAINER_LISTS: [&str; 3] = ["containers", "initContainers", "ephemeralContainers"];

/// What stands for an image that a webhook puts in later.
const PLACEHOLDERS: [&str; 2] = ["auto", "placeholder"];

/// The images in prose are examples, and `up/job:total` in a Prometheus query is a division.
const PROSE_KEYS: [&str; 4] = ["description", "expr", "message", "summary"];

/// Resources that have another program fetch a chart or manifests, with values that only the cluster knows.
const FOREIGN_INSTALLERS: [(&str, &str); 7] = [
    ("helm.toolkit.fluxcd.io", "HelmRelease"),
    ("kustomize.toolkit.fluxcd.io", "Kustomization"),
    ("argoproj.io", "Application"),
    ("argoproj.io", "ApplicationSet"),
    ("fleet.cattle.io", "GitRepo"),
    ("fleet.cattle.io", "HelmOp"),
    ("operators.coreos.com", "Subscription"),
];

/// How deep YAML is read inside the text of YAML.
const EMBEDDING_LIMIT: usize = 3;

/// One place that names an image.
#[derive(Clone)]
pub(super) struct Mention {
    pub name: ImageName,
    pub place: String,
    /// The object that makes the pod, such as `Deployment/web in shop`.
    pub pod: String,
    /// The one system that the pod can run on.
    pub system: Option<Os>,
    pub always_pulls: bool,
}

impl Mention {
    /// A name that says nothing of its pods.
    pub fn plain(name: ImageName, place: String) -> Self {
        Self { name, place, pod: String::new(), system: None, always_pulls: false }
    }
}

/// What may stand for images that the inputs do not name.
#[derive(Clone)]
pub(super) struct Gap {
    /// It goes into a kit, so it names no file.
    pub text: String,
    /// The name that lacks a tag, if that is the gap.
    pub untagged: Option<ImageName>,
}

/// What a search came upon.
#[derive(Default)]
pub(super) struct Found {
    /// With an error for each name that is not valid.
    pub mentions: Vec<Result<Mention>>,
    pub gaps: Vec<Gap>,
    pub has_placeholder: bool,
}

/// Adds what `object` names to `found`. `plan_policy` is the pull policy of system-upgrade-controller's jobs.
pub(super) fn search(object: &KubernetesObject, plan_policy: &str, found: &mut Found) {
    if FOREIGN_INSTALLERS.contains(&object.kind()) {
        let text = format!("{} installs what was not searched for images", object.title());
        found.gaps.push(Gap { text, untagged: None });
    }
    let mut search = ImageSearch { object, keys: Vec::new(), embedding: 0, found };
    match object.kind() {
        (_, "CustomResourceDefinition") => search.defaults(object.spec(), ""),
        ("upgrade.cattle.io", "Plan") => search.plan(plan_policy),
        ("content.hauler.cattle.io", "Images") => search.hauler_images(),
        ("kustomize.config.k8s.io", _) => {
            let error = Error::new(format!("{} is a kustomization, which is not built here", object.file));
            search.found.mentions.push(Err(error.hint("give the output of `kubectl kustomize`")));
        }
        _ => search.visit(&object.value, KeyHint::Nothing, &[]),
    }
}

/// The image of the job that installs a HelmChart, if that is not RKE2's own.
pub(super) fn job_image(object: &KubernetesObject) -> Option<Result<Mention>> {
    let image = object.spec()["jobImage"].as_str().filter(|image| !image.is_empty())?;
    let place = object.place(".spec.jobImage");
    Some(image.parse().context(|| &place).map(|name| Mention::plain(name, place)))
}

struct ImageSearch<'a> {
    object: &'a KubernetesObject,
    /// The keys that lead to the value at hand.
    keys: Vec<String>,
    embedding: usize,
    found: &'a mut Found,
}

impl ImageSearch<'_> {
    fn key_path(&self) -> String {
        self.keys.iter().map(|key| format!(".{key}")).collect()
    }

    fn place(&self) -> String {
        self.object.place(&self.key_path())
    }

    fn under(&mut self, key: &str, search: impl FnOnce(&mut Self)) {
        self.keys.push(key.to_owned());
        search(self);
        self.keys.pop();
    }

    fn take(&mut self, name: ImageName) {
        self.found.mentions.push(Ok(Mention::plain(name, self.place())));
    }

    fn take_for_pod(&mut self, name: ImageName, system: Option<Os>, policy: &str) {
        let pod = match self.object.namespace() {
            "" => self.object.title(),
            namespace => format!("{} in {namespace}", self.object.title()),
        };
        // Only `helm test` starts such a pod.
        let is_test = text(&self.object.value["metadata"]["annotations"]["helm.sh/hook"]).starts_with("test");
        let always_pulls = !is_test && pods::always_pulls(policy, &name);
        self.found.mentions.push(Ok(Mention { name, place: self.place(), pod, system, always_pulls }));
    }

    /// `variables` are those of the container that `value` is part of.
    fn visit(&mut self, value: &Value, hint: KeyHint, variables: &[Value]) {
        match value {
            Value::String(text) => self.text(&pods::expanded(text, variables), hint),
            Value::Array(items) => {
                for name in pairs::prefixed(items.iter().map(|variable| (text(&variable["name"]), &variable["value"])))
                {
                    self.take(name);
                }
                let mut item_hint = hint;
                for item in items {
                    self.visit(item, item_hint, variables);
                    let is_flag = text(item).starts_with('-') && !text(item).contains('=');
                    item_hint = if is_flag { KeyHint::of(text(item)) } else { hint };
                }
            }
            Value::Object(_) => self.mapping(value, hint, variables),
            _ => {}
        }
    }

    fn mapping(&mut self, fields: &Value, hint: KeyHint, variables: &[Value]) {
        // An error would show the value.
        if fields["kind"] == "Secret" && fields["apiVersion"].as_str().is_none_or(|version| version == "v1") {
            return;
        }
        let start = self.found.mentions.len();
        let joined = pairs::joined(fields, hint).or_else(|| pairs::istio_proxy(fields));
        let is_joined = joined.is_some();
        match joined {
            Some(_) if pairs::has_doubtful_tag(fields, &self.object.source) => {
                let error = Error::new("its tag is a number, so 1.10 would be read as 1.1, and 2.0 as 2");
                self.found.mentions.push(Err(error.hint("put the tag in quotes").context(self.place())));
            }
            Some(name) => self.take(name),
            None => self.loose_parts(fields, hint),
        }
        for (key, field) in fields.as_object().into_iter().flatten() {
            self.under(key, |search| match key.as_str() {
                "metadata" => search.annotations(&field["annotations"]),
                // It repeats the spec, often as bare IDs.
                "status" if fields.get("kind").is_some() => {}
                key if PROSE_KEYS.contains(&key) && (key == "expr" || text(field).contains(' ')) => {}
                key if CONTAINER_LISTS.contains(&key) && field.is_array() => {
                    for container in items(field) {
                        search.container(container, pods::system_of(fields));
                    }
                }
                // An image volume.
                "image" if field["reference"].is_string() => {
                    search.under("reference", |it| it.pod_image(&field["reference"], None, text(&field["pullPolicy"])));
                }
                // `v1@sha256:…` would pass for a name.
                key if pairs::is_tag(label_of(key, fields), field) => {}
                _ if is_joined && field.as_str().is_some_and(|part| !part.contains(':')) => {}
                key => search.visit(field, hint_for(key, fields, hint), variables),
            });
        }
        self.apply_policy(fields, start);
    }

    /// The parts in `fields` that make no name by their usual keys.
    fn loose_parts(&mut self, fields: &Value, hint: KeyHint) {
        if let Some(path) = pairs::untagged(fields, hint) {
            self.pass_over(&path);
        }
        let entries = fields.as_object().into_iter().flatten().map(|(key, field)| (key.as_str(), field));
        for name in pairs::prefixed(entries) {
            self.take(name);
        }
    }

    /// An operator's own object may give a pull policy beside an image. `start` is the first mention within `fields`.
    fn apply_policy(&mut self, fields: &Value, start: usize) {
        if fields["imagePullPolicy"] != "Always" && fields["pullPolicy"] != "Always" {
            return;
        }
        let own_places = [self.place(), format!("{}.image", self.place()), format!("{}.imageName", self.place())];
        let own = self.found.mentions[start..].iter().flatten().filter(|mention| own_places.contains(&mention.place));
        for name in own.map(|mention| mention.name.clone()).collect::<Vec<_>>() {
            self.take_for_pod(name, None, "Always");
        }
    }

    fn container(&mut self, container: &Value, system: Option<Os>) {
        let mut rest = container.clone();
        if let Some(image) = container.get("image").filter(|image| !image.is_object()) {
            // An operator's object may give even a container's image in parts.
            if pairs::joined(container, KeyHint::Nothing).is_none() {
                self.under("image", |search| search.pod_image(image, system, text(&container["imagePullPolicy"])));
                rest["image"] = Value::Null;
            }
        }
        self.visit(&rest, KeyHint::Nothing, items(&container["env"]));
    }

    /// A value that can be nothing but an image, so that it needs neither path nor tag.
    fn pod_image(&mut self, image: &Value, system: Option<Os>, policy: &str) {
        let image = text(image).trim();
        // Elsewhere a container may be a patch, a template or a policy's pattern.
        let is_pod = self.embedding == 0 && ["", "apps", "batch"].contains(&self.object.kind().0);
        match image.parse() {
            Ok(_) if PLACEHOLDERS.contains(&image) => self.found.has_placeholder = true,
            Ok(name) => self.take_for_pod(name, system, policy),
            Err(_) if !is_pod => {}
            Err(_) if image.is_empty() => self.fail(Error::new("it holds no name")),
            Err(error) => self.fail(error),
        }
    }

    fn fail(&mut self, error: Error) {
        self.found.mentions.push(Err(error.hint("write the image's whole name there").context(self.place())));
    }

    /// Injectors take their sidecar's image from an annotation. Others hold old copies of the object, and examples.
    fn annotations(&mut self, annotations: &Value) {
        for (key, value) in annotations.as_object().into_iter().flatten() {
            if KeyHint::of(key) == KeyHint::Image {
                self.under(&format!("annotations.{key}"), |search| search.text(text(value), KeyHint::Image));
            }
        }
    }

    fn text(&mut self, text: &str, hint: KeyHint) {
        if let Some(documents) = self.embedded(text) {
            self.embedding += 1;
            for document in &documents {
                self.visit(document, hint, &[]);
            }
            self.embedding -= 1;
            return;
        }
        for name in words::names_in(text, hint) {
            self.take(name);
        }
        if hint == KeyHint::Image && text.contains('/') {
            self.pass_over(text);
        }
    }

    /// An operator may add any tag to a name that has none.
    fn pass_over(&mut self, value: &str) {
        let Some(name) = value.parse().ok().filter(ImageName::is_bare) else { return };
        let place = format!("{} {}", self.object.title(), self.key_path());
        let text = format!("{} is passed over, because {name} has no tag or digest", place.trim());
        self.found.gaps.push(Gap { text, untagged: Some(name) });
    }

    /// The YAML or JSON in a text, such as a file in a ConfigMap. Reading it joins pairs, and shows its pods.
    fn embedded(&self, text: &str) -> Option<Vec<Value>> {
        let may_matter = ["mage", "repo"].iter().any(|word| text.contains(word));
        if self.embedding == EMBEDDING_LIMIT || !may_matter || !(text.contains('\n') || text.starts_with(['{', '['])) {
            return None;
        }
        let documents = yaml::documents(text, "").ok()?;
        documents.iter().all(|document| document.is_object() || document.is_array()).then_some(documents)
    }

    /// The API server fills in a schema's defaults. All else in a schema is prose or a rule.
    fn defaults(&mut self, schema: &Value, property: &str) {
        for item in items(schema) {
            self.defaults(item, property);
        }
        for (key, field) in schema.as_object().into_iter().flatten() {
            if key == "default" && property != "properties" {
                self.under(&format!("{property}.default"), |search| search.visit(field, KeyHint::of(property), &[]));
            } else {
                self.defaults(field, key);
            }
        }
    }

    /// system-upgrade-controller tags an image that has no tag with the Plan's version.
    fn plan(&mut self, policy: &str) {
        let spec = self.object.spec();
        let version = text(&spec["version"]).replace('+', "-");
        for step in ["prepare", "upgrade"].into_iter().filter(|step| spec[step].is_object()) {
            let image = text(&spec[step]["image"]);
            self.under(&format!("spec.{step}.image"), |search| match image.parse::<ImageName>() {
                Ok(name) if name.is_bare() && version.is_empty() => {
                    let error = Error::new(format!("{}: the Plan has no version to be its tag", search.place()));
                    search
                        .found
                        .mentions
                        .push(Err(error.hint("set spec.version: an offline site cannot ask a channel")));
                }
                Ok(name) if name.is_bare() => match format!("{image}:{version}").parse() {
                    Ok(name) => search.take_for_pod(name, pods::system_of(spec), policy),
                    Err(error) => search.fail(error),
                },
                Ok(name) => search.take_for_pod(name, pods::system_of(spec), policy),
                Err(error) => search.fail(error),
            });
            for key in ["command", "args", "envs"] {
                self.under(&format!("spec.{step}.{key}"), |search| {
                    search.visit(&spec[step][key], KeyHint::Nothing, &[])
                });
            }
        }
    }

    fn hauler_images(&mut self) {
        let registry = text(&self.object.value["metadata"]["annotations"]["hauler.dev/registry"]);
        for image in items(&self.object.spec()["images"]) {
            self.under("spec.images.name", |search| match in_default_registry(text(&image["name"]).trim(), registry) {
                Ok(name) => search.take(name),
                Err(error) => search.fail(error),
            });
        }
    }
}

/// What the value under `key` is said to be. `outer` is from the key that holds `fields`.
fn hint_for(key: &str, fields: &Value, outer: KeyHint) -> KeyHint {
    match KeyHint::of(label_of(key, fields)) {
        // As in `images: { cache: redis:7.2 }`.
        KeyHint::Nothing if outer == KeyHint::Image => KeyHint::AboutImages,
        // As in `credentials: { value: … }`.
        KeyHint::Nothing if outer == KeyHint::Secret => KeyHint::Secret,
        own => own,
    }
}

/// A variable's value goes by the variable's name.
fn label_of<'a>(key: &'a str, fields: &'a Value) -> &'a str {
    fields["name"].as_str().filter(|_| key == "value").unwrap_or(key)
}

/// `registry`, if there is one, is for a name that was written with none.
fn in_default_registry(written: &str, registry: &str) -> Result<ImageName> {
    let name: ImageName = written.parse()?;
    let has_own = name.registry != DOCKER_HUB || written.contains("docker.io/");
    if has_own || registry.is_empty() { Ok(name) } else { format!("{registry}/{written}").parse() }
}
