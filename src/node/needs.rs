//! Which images a site's nodes ask for: those that the binary names, and those of the release's groups.

use std::collections::BTreeMap;
use std::path::Path;

use super::releases::{Release, changes};
use super::site::{IMAGE_KEYS, PROVIDERS, Site, key};
use crate::base::error::collect_all;
use crate::folder::Entry;
use crate::folder::records::{Group, LeftOut};
use crate::io::exe::Agent;
use crate::model::name::{DOCKER_HUB, ImageName};
use crate::{Error, Result};

pub(crate) const CORE: &str = "core";

/// What `enable-servicelb` runs. It lives in RKE2's cloud controller, even where another provider replaces the rest.
pub(super) const SERVICELB_IMAGES: [&str; 2] = ["klipper-lb", "rke2-cloud-provider"];

/// The charts whose images nothing else uses, each with the endings of those images' repositories.
const CHARTS: [(&str, &[&str]); 7] = [
    ("rke2-coredns", &["coredns", "cluster-autoscaler", "dns-node-cache"]),
    ("rke2-metrics-server", &["metrics-server", "addon-resizer"]),
    ("rke2-snapshot-controller", &["snapshot-controller"]),
    ("rke2-snapshot-validation-webhook", &["snapshot-validation-webhook"]),
    ("rke2-security-responder", &["security-responder"]),
    ("rke2-ingress-nginx", &["nginx-ingress-controller", "kube-webhook-certgen"]),
    ("rke2-traefik", &["traefik"]),
];

/// The network plugins. Canal has flannel's image too, and so goes first.
pub(super) const PLUGINS: [&str; 5] = ["canal", "calico", "cilium", "flannel", "multus"];

/// Parts of the repositories that tell a group's images from the others, for when its list is not at hand.
pub(crate) fn marks_of(group: &str) -> Vec<&str> {
    match group {
        "canal" => vec!["hardened-calico"],
        "calico" => vec!["calico-node"],
        "cilium" => vec!["cilium-cilium"],
        "flannel" => vec!["hardened-flannel", "cni-plugins"],
        "multus" => vec!["multus-cni"],
        "ingress-nginx" => vec!["nginx-ingress-controller"],
        _ => vec![group],
    }
}

/// An agent, and the exe or bundle that it came from.
#[derive(Clone, Copy)]
pub(crate) struct Exe<'a> {
    pub entry: &'a Entry,
    pub agent: &'a Agent,
}

/// An image that a node asks for by its whole name.
pub(super) struct Request<'a> {
    pub name: ImageName,
    /// The file that the name is in.
    pub origin: &'a Path,
    pub is_runtime: bool,
}

impl Site {
    /// The name under which a node asks for one of its compiled-in images.
    pub(crate) fn resolve(&self, agent: &Agent, name: &ImageName) -> Result<ImageName> {
        let is_named_by_k3s = name.base_name().starts_with("klipper-");
        match self.registry.as_ref().filter(|_| agent.is_rke2 && !(self.is_half_prime && is_named_by_k3s)) {
            Some(registry) => name.in_registry(registry.trim_end_matches('/')),
            None => agent.resolve(name),
        }
    }

    /// The name under which a node asks for an image of its release's lists or charts.
    pub(super) fn resolve_listed(&self, agent: Option<&Agent>, name: &ImageName) -> ImageName {
        agent.and_then(|agent| self.resolve(agent, name).ok()).unwrap_or_else(|| name.clone())
    }

    /// The image that the config puts in the place of the binary's own.
    pub(super) fn request(&self, key: &str) -> Option<Request<'_>> {
        let name = self.images.get(key)?.clone();
        Some(Request { name, origin: self.file_of(key), is_runtime: key == key::RUNTIME_IMAGE })
    }

    /// The images that a Linux binary runs by itself, under its stamps or under the names that the config gives them.
    pub(super) fn requests<'a>(&'a self, binary: Option<Exe<'a>>) -> Vec<Request<'a>> {
        let mut requests: Vec<Request> = self.images.keys().filter_map(|key| self.request(key)).collect();
        let Some(Exe { entry, agent }) = binary else { return requests };
        for name in self.own_images(agent).filter_map(|name| self.resolve(agent, &name).ok()) {
            requests.push(Request { is_runtime: name.repository.ends_with("runtime"), name, origin: &entry.path });
        }
        requests
    }

    /// Those of the binary's images that the site runs, and does not replace.
    pub(crate) fn own_images(&self, agent: &Agent) -> impl Iterator<Item = ImageName> {
        agent.images().filter_map(|stamp| stamp.parse().ok()).filter(|name| self.runs(name) && !self.replaces(name))
    }

    fn replaces(&self, image: &ImageName) -> bool {
        let mut keys = IMAGE_KEYS.iter().filter(|(_, ending)| image.repository.ends_with(ending)).peekable();
        keys.peek().is_some() && keys.all(|(key, _)| self.images.contains_key(key))
    }

    fn runs(&self, image: &ImageName) -> bool {
        match image.base_name() {
            "klipper-lb" => self.has_servicelb,
            "rke2-cloud-provider" => self.has_servicelb || self.has_cloud_controller(),
            _ => true,
        }
    }

    pub(crate) fn has_cloud_controller(&self) -> bool {
        let stays = match self.provider {
            None => true,
            Some("rancher-vsphere" | "harvester") => false,
            Some(_) => self.has(&changes().cloud_controller_stays) == Some(true),
        };
        stays && !self.disables_cloud_controller
    }

    /// Whether the servers install one of the charts in the runtime image. When in doubt, they do.
    pub(super) fn installs(&self, chart: &str) -> bool {
        let name = chart.strip_prefix("rke2-").unwrap_or(chart);
        let is_chosen = match name {
            "canal" if self.cni.is_empty() => true,
            "ingress-nginx" if self.ingress.is_empty() => true,
            "traefik" if self.ingress.is_empty() => self.has(&changes().traefik_default) == Some(true),
            "ingress-nginx" | "traefik" => self.ingress.contains(&name),
            _ if PLUGINS.contains(&name) => self.cni.contains(&name),
            _ => PROVIDERS.into_iter().all(|provider| !name.starts_with(provider) || self.provider == Some(provider)),
        };
        is_chosen && !self.disables(chart)
    }

    /// Whether an image that is imported as `held` meets the request.
    pub(super) fn finds(&self, request: &Request, held: &ImageName, agent: Option<&Agent>) -> bool {
        let wanted = &request.name;
        if request.is_runtime {
            return held.answers_to(wanted) || first_tried(agent, wanted).is_ok_and(|first| held.answers_to(&first));
        }
        let registries = self.extra_registries.iter().chain(self.registry.iter().filter(|_| !self.is_half_prime));
        let mut copies = registries.filter_map(|registry| held.in_registry(registry.trim_end_matches('/')).ok());
        held.answers_to(wanted) || (held.tag == wanted.tag && copies.any(|copy| copy.answers_to(wanted)))
    }

    /// Whether the config names `image`, and the nodes would take `held` for it.
    pub(crate) fn takes_for(&self, image: &ImageName, held: &ImageName) -> bool {
        let mut requests = self.images.keys().filter_map(|key| self.request(key));
        requests.any(|request| request.name == *image && self.finds(&request, held, None))
    }

    /// The name that one of the release's images needs here, if the nodes would not find it under `held`.
    pub(crate) fn lacking_name(
        &self,
        agent: &Agent,
        image: &ImageName,
        held: &[ImageName],
    ) -> Result<Option<ImageName>> {
        let request =
            Request { name: self.resolve(agent, image)?, origin: Path::new(""), is_runtime: image.is_runtime() };
        if held.iter().any(|held| self.finds(&request, held, Some(agent))) {
            return Ok(None);
        }
        Ok(Some(if request.is_runtime { first_tried(Some(agent), &request.name)? } else { request.name }))
    }
}

/// RKE2 first looks in its archives for the runtime image under its compiled-in registry.
fn first_tried(agent: Option<&Agent>, runtime: &ImageName) -> Result<ImageName> {
    agent.map_or_else(|| runtime.in_registry(DOCKER_HUB), |agent| agent.resolve(runtime))
}

/// A release's lists for one platform, by group. Which groups there are, and what is in `core`, changes by release.
pub(crate) type GroupLists = BTreeMap<String, Vec<ImageName>>;

/// What one site runs of a release's groups.
#[derive(Default)]
pub(crate) struct Choice {
    /// Each group with the images that are taken from its list.
    pub listed: Vec<(Group, Vec<ImageName>)>,
    /// The groups whose lists are not at hand.
    pub unlisted: Vec<Group>,
    pub left_out: Vec<LeftOut>,
}

impl Choice {
    pub fn of(site: &Site, lists: &GroupLists) -> Self {
        let mut choice = Self::default();
        for group in groups(site, lists) {
            let Some(listed) = lists.get(&group.name) else {
                choice.unlisted.push(group);
                continue;
            };
            // Another group's chart may use an image of the same name.
            let is_charts_own = [CORE, "ingress-nginx", "traefik"].contains(&group.name.as_str());
            let mut images = Vec::new();
            for image in listed {
                match why_unused(site, image).filter(|_| is_charts_own) {
                    Some(reason) => choice.left_out.push(LeftOut { image: image.to_string(), reason }),
                    None => images.push(image.clone()),
                }
            }
            choice.listed.push((group, images));
        }
        choice
    }

    /// Fails unless the lists have all that the site needs. `place` says where they are.
    pub fn complete(site: &Site, lists: &GroupLists, place: &str) -> Result<Self> {
        let runtime = lists.get(CORE).into_iter().flatten().find(|name| name.is_runtime());
        let site = &site.in_release(runtime.and_then(Release::of_runtime_image));
        site.require_sound()?;
        site.require_for_servers()?;
        let choice = Self::of(site, lists);
        let mut errors = Vec::new();
        errors.extend(choice.unlisted.iter().map(|group| no_list(group, lists, place)));
        if !lists.contains_key(CORE) {
            errors.truncate(1);
        } else if site.has_servicelb {
            for image in SERVICELB_IMAGES.into_iter().filter(|image| !is_in_core(lists, image)) {
                let error = Error::new(format!("`{}` needs {image}, which the core list lacks", key::SERVICELB));
                errors.push(error.hint("add the release's own image to the core list"));
            }
        }
        collect_all(errors.into_iter().map(Err::<(), _>), |_| "the site needs images that these lists lack".into())?;
        Ok(choice)
    }
}

/// The images that keys such as `etcd-image` name, which no list need have.
pub(crate) fn overrides(site: &Site) -> impl Iterator<Item = (Group, ImageName)> {
    site.images.iter().map(|(key, image)| (group(key, key, image.as_written()), image.clone()))
}

fn no_list(Group { name, reason }: &Group, lists: &GroupLists, place: &str) -> Error {
    let present = lists.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
    let present = if present.is_empty() { "no group on this platform" } else { &present };
    Error::new(format!("{place} has no list for the group {name}, which is needed because {reason}"))
        .hint(format!("add the release's rke2-images-{name}.<platform>.txt; there are lists for: {present}"))
}

fn group(name: &str, key: &str, value: &str) -> Group {
    Group { name: name.into(), reason: because(key, value) }
}

fn because(key: &str, value: &str) -> String {
    format!("`{key}` names {value}")
}

fn groups(site: &Site, lists: &GroupLists) -> Vec<Group> {
    let mut core = Group { name: CORE.into(), reason: "every node needs it".into() };
    if site.has_servicelb {
        core.reason += &format!("; it has {}, which `{}` needs", SERVICELB_IMAGES.join(" and "), key::SERVICELB);
    }
    let mut groups = vec![core];
    if site.cni.is_empty() {
        groups.push(Group { name: "canal".into(), reason: "`cni` is not set, and canal is the default".into() });
    }
    groups.extend(site.cni.iter().map(|plugin| group(plugin, key::CNI, plugin)));
    if site.ingress.is_empty() && lists.contains_key("ingress-nginx") && site.installs("rke2-ingress-nginx") {
        let reason = format!("`{}` is not set, and an upgraded cluster keeps ingress-nginx", key::INGRESS);
        groups.push(Group { name: "ingress-nginx".into(), reason });
    }
    for controller in site.ingress.iter().filter(|name| !marks_of(name).iter().all(|mark| is_in_core(lists, mark))) {
        groups.push(group(controller, key::INGRESS, controller));
    }
    if let Some(provider) = site.provider.filter(|name| *name != "external") {
        groups.push(group(provider.trim_start_matches("rancher-"), key::PROVIDER, provider));
    }
    groups.retain(|group| group.name != "none");
    groups
}

fn is_in_core(lists: &GroupLists, part_of_name: &str) -> bool {
    lists.get(CORE).into_iter().flatten().any(|image| image.repository.contains(part_of_name))
}

/// The bundled chart that alone runs this image.
pub(super) fn chart_of(image: &ImageName) -> Option<&'static str> {
    Some(CHARTS.into_iter().find(|(_, ends)| ends.iter().any(|end| image.repository.ends_with(end)))?.0)
}

fn why_unused(site: &Site, image: &ImageName) -> Option<String> {
    let chart = chart_of(image)?;
    if site.disables(chart) {
        return Some(because(key::DISABLE, chart));
    }
    let controller = chart.strip_prefix("rke2-").filter(|name| ["ingress-nginx", "traefik"].contains(name))?;
    let is_replaced = !site.ingress.is_empty() && !site.ingress.contains(&controller);
    is_replaced.then(|| because(key::INGRESS, &site.ingress.join(" and ")))
}
