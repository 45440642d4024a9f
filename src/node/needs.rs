//! Which images a site's nodes ask for: those that the binary names, and under which names they look.

use std::path::Path;

use super::releases::changes;
use super::site::{IMAGE_KEYS, PROVIDERS, Site, key};
use crate::Result;
use crate::folder::Entry;
use crate::io::exe::Agent;
use crate::model::name::{DOCKER_HUB, ImageName};

pub(crate) const CORE: &str = "core";

/// What `enable-servicelb` runs. It lives in RKE2's cloud controller, even where another provider replaces the rest.
pub(super) const SERVICELB_IMAGES: [&str; 2] = ["klipper-lb", "rke2-cloud-provider"];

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
