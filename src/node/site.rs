//! What a node's `config.yaml` says, as far as it decides what the nodes need. Only recognised values are kept.

use std::collections::BTreeMap;
use std::path::Path;

use super::code;
use super::finding::Finding;
use super::releases::{Release, changes};
use crate::Result;
use crate::folder::records::SiteSettings;
use crate::io::exe::Agent;
use crate::io::node_config::NodeConfig;
use crate::model::name::ImageName;
use crate::model::node::Cni;

/// The keys of a config.
pub(crate) mod key {
    pub const CNI: &str = "cni";
    pub const INGRESS: &str = "ingress-controller";
    pub const DISABLE: &str = "disable";
    pub const PROVIDER: &str = "cloud-provider-name";
    pub const PROVIDER_CONFIG: &str = "cloud-provider-config";
    pub const NO_CLOUD_CONTROLLER: &str = "disable-cloud-controller";
    pub const SERVICELB: &str = "enable-servicelb";
    pub const REGISTRY: &str = "system-default-registry";
    pub const EXTRA_REGISTRIES: &str = "airgap-extra-registry";
    pub const PRIME: &str = "prime";
    pub const PROFILE: &str = "profile";
    pub const EXTERNAL_IP: &str = "node-external-ip";
    pub const SERVER: &str = "server";
    pub const PROTECT_KERNEL: &str = "protect-kernel-defaults";
    pub const OWN_RUNTIME: &str = "container-runtime-endpoint";
    pub const RUNTIME_IMAGE: &str = "runtime-image";
    pub const PAUSE_IMAGE: &str = "pause-image";
}

/// The keys that put another image in the place of the binary's own, each with the ending of that one's repository.
pub(super) const IMAGE_KEYS: [(&str, &str); 9] = [
    (key::RUNTIME_IMAGE, "runtime"),
    (key::PAUSE_IMAGE, "pause"),
    ("etcd-image", "hardened-etcd"),
    ("cloud-controller-manager-image", "rke2-cloud-provider"),
    ("helm-job-image", "klipper-helm"),
    ("kube-apiserver-image", "hardened-kubernetes"),
    ("kube-controller-manager-image", "hardened-kubernetes"),
    ("kube-proxy-image", "hardened-kubernetes"),
    ("kube-scheduler-image", "hardened-kubernetes"),
];

pub(super) const PLUGINS: [&str; 6] = ["canal", "calico", "cilium", "flannel", "multus", "none"];
pub(super) const CONTROLLERS: [&str; 3] = ["ingress-nginx", "traefik", "none"];
/// RKE2 bundles charts for these. Any other provider is the site's own business.
pub(super) const PROVIDERS: [&str; 3] = ["rancher-vsphere", "harvester", "ovirt"];
const PROFILES: [&str; 3] = ["cis", "etcd", "cis-1.23"];

#[derive(Clone, Default)]
pub(crate) struct Site {
    /// The one that reads the config, if that is known.
    pub release: Option<Release>,
    /// It names a server, so it need not repeat what the cluster's first server says.
    pub is_joining: bool,
    pub cni: Vec<&'static str>,
    pub ingress: Vec<&'static str>,
    /// The bundled charts that it turns off.
    pub disabled: Vec<String>,
    pub provider: Option<&'static str>,
    pub disables_cloud_controller: bool,
    pub has_servicelb: bool,
    /// A host, which a path may follow.
    pub registry: Option<String>,
    pub is_prime: bool,
    /// Only some of the servers' images are asked for in `registry`, and imported images get no name there.
    pub is_half_prime: bool,
    pub profile: Option<&'static str>,
    /// The nodes have a container runtime of their own, into which RKE2 imports nothing.
    pub has_own_runtime: bool,
    /// containerd gets each imported image once more under each of these.
    pub extra_registries: Vec<String>,
    pub images: BTreeMap<&'static str, ImageName>,
    /// What every release of RKE2 refuses, by key. No finding quotes a value, which could be a misplaced secret.
    pub faults: BTreeMap<&'static str, Finding>,
    pub(super) config: NodeConfig,
}

impl Site {
    pub fn load(path: &Path) -> Result<Self> {
        Ok(Self::of(NodeConfig::load(path)?))
    }

    pub fn of(config: NodeConfig) -> Self {
        let charts = config.list(key::DISABLE).into_iter().filter(|name| is_chart(name));
        let extra_registries = config.list(key::EXTRA_REGISTRIES).into_iter().filter(|name| is_registry(name));
        let mut site = Self {
            is_joining: config.text(key::SERVER).is_some(),
            disabled: charts.map(str::to_owned).collect(),
            provider: config.text(key::PROVIDER).map(provider),
            disables_cloud_controller: config.is_on(key::NO_CLOUD_CONTROLLER),
            has_servicelb: config.is_on(key::SERVICELB),
            is_prime: config.is_on(key::PRIME),
            has_own_runtime: config.text(key::OWN_RUNTIME).is_some(),
            extra_registries: extra_registries.map(str::to_owned).collect(),
            config,
            ..Self::default()
        };
        site.read_cni();
        site.ingress = site.choices(key::INGRESS, &CONTROLLERS);
        site.read_profile();
        site.check_syntax();
        site.check_pairs();
        site.read_registry();
        site.read_images();
        site
    }

    /// The site as that release reads its config.
    pub fn in_release(&self, release: Option<Release>) -> Self {
        let mut site = Self { release, ..self.clone() };
        if site.has(&changes().ingress_key) == Some(false) {
            site.ingress.clear();
            site.faults.remove(key::INGRESS);
        }
        site
    }

    /// The site as that program reads its config. Only the program knows which registry `prime` stands for.
    pub fn run_by(&self, agent: &Agent) -> Self {
        let mut site = self.in_release(agent.version.get().and_then(|version| Release::parse(version)));
        if site.is_prime && site.registry.is_none() && agent.prime_registry.is_some() {
            site.registry.clone_from(&agent.prime_registry);
            site.is_half_prime =
                site.has(&changes().prime) == Some(true) && site.has(&changes().prime_sets_registry) != Some(true);
        }
        site
    }

    /// The site as its agents see it, if they see another registry than the servers.
    pub fn of_agents(&self) -> Option<Self> {
        self.is_half_prime.then(|| Self { registry: None, is_half_prime: false, ..self.clone() })
    }

    /// The servers' site, with the images that a joining node names for itself.
    pub fn joined_by(&self, node: &Self) -> Self {
        Self { images: node.images.clone(), has_own_runtime: node.has_own_runtime, ..self.clone() }
    }

    /// Whether the site's release has a change that came with `firsts`.
    pub fn has(&self, firsts: &[Release]) -> Option<bool> {
        self.release.as_ref()?.has(firsts)
    }

    /// The file that set `key`, or else the config's main file.
    pub fn file_of(&self, key: &str) -> &Path {
        self.config.file_of(key)
    }

    /// Whether it shows what the cluster's servers run.
    pub fn is_for_servers(&self) -> bool {
        !self.is_joining || !self.cni.is_empty()
    }

    pub fn is_from_rancher(&self) -> bool {
        self.config.is_from_rancher()
    }

    pub fn windows_plugin(&self) -> Option<Cni> {
        self.cni.iter().find_map(|plugin| plugin.parse().ok())
    }

    /// What a kit records. [`Self::of`] gives the same site from it.
    pub fn settings(&self) -> SiteSettings {
        let mut settings = BTreeMap::from([
            (key::CNI, self.cni.clone()),
            (key::INGRESS, self.ingress.clone()),
            (key::DISABLE, self.disabled.iter().map(String::as_str).collect()),
            (key::PROVIDER, Vec::from_iter(self.provider)),
            (key::NO_CLOUD_CONTROLLER, Vec::from_iter(self.disables_cloud_controller.then_some("true"))),
            (key::SERVICELB, Vec::from_iter(self.has_servicelb.then_some("true"))),
            (key::PRIME, Vec::from_iter(self.is_prime.then_some("true"))),
            (key::OWN_RUNTIME, Vec::from_iter(self.has_own_runtime.then_some("set"))),
            (key::REGISTRY, Vec::from_iter(self.registry.as_deref())),
            (key::EXTRA_REGISTRIES, self.extra_registries.iter().map(String::as_str).collect()),
        ]);
        settings.extend(self.images.iter().map(|(key, image)| (*key, vec![image.as_written()])));
        settings.retain(|_, values| !values.is_empty());
        settings.into_iter().map(|(key, values)| (key.into(), values.into_iter().map(Into::into).collect())).collect()
    }

    /// A list that RKE2 refuses counts as `none`, so that it has one finding and no others follow from it.
    fn choices(&mut self, key: &'static str, known: &[&'static str]) -> Vec<&'static str> {
        let chosen = self.config.exact_list(key).into_iter().map(|value| known.iter().copied().find(|it| *it == value));
        chosen.collect::<Option<_>>().unwrap_or_else(|| {
            let fix = format!("it takes {}, in lower case and with no space after a comma", known.join(", "));
            self.refuse(key, "has a value that RKE2 does not know", &fix);
            vec!["none"]
        })
    }

    pub(super) fn refuse(&mut self, key: &'static str, fault: &str, fix: &str) {
        let cause = format!("`{key}` {fault}, so RKE2 exits at start");
        self.faults.insert(key, code::SITE_INVALID.at(self.file_of(key), cause).fix(fix));
    }

    fn read_cni(&mut self) {
        self.cni = self.choices(key::CNI, &PLUGINS);
        let primary = self.cni.strip_prefix(&["multus"]).filter(|rest| !rest.is_empty()).unwrap_or(&self.cni);
        let last = primary.last().copied().unwrap_or("canal");
        if primary.len() > 1 || last == "multus" {
            self.refuse(key::CNI, &format!("is {}", self.cni.join(", ")), "name one plugin, or multus followed by one");
            self.cni = vec!["none"];
        } else if self.disables(&format!("rke2-{last}")) {
            self.cni.pop();
            self.cni.push("none");
        }
        if self.disables("rke2-multus") {
            self.cni.retain(|plugin| *plugin != "multus");
        }
    }

    pub(super) fn disables(&self, chart: &str) -> bool {
        self.disabled.iter().any(|name| name == chart)
    }

    fn read_profile(&mut self) {
        let Some(text) = self.config.text(key::PROFILE) else { return };
        self.profile = PROFILES.into_iter().find(|known| *known == text);
        if self.profile.is_none() {
            self.refuse(key::PROFILE, "has a value that RKE2 does not know", "write `profile: cis`");
        }
    }

    fn read_registry(&mut self) {
        let Some(text) = self.config.text(key::REGISTRY) else { return };
        if is_registry(text) {
            self.registry = Some(text.to_owned());
            return;
        }
        let fault = if text.contains("://") { "starts with a scheme" } else { "is not a registry's name" };
        let cause = format!("`{}` {fault}, so RKE2 exits at start", key::REGISTRY);
        self.faults.insert(key::REGISTRY, code::REGISTRY_REJECTED.at(self.file_of(key::REGISTRY), cause));
    }

    fn read_images(&mut self) {
        for (key, _) in IMAGE_KEYS {
            match self.config.text(key).map(str::parse) {
                Some(Ok(image)) => drop(self.images.insert(key, image)),
                Some(Err(_)) => {
                    let cause = format!("`{key}` is not an image name, so RKE2 exits at start");
                    self.faults.insert(key, code::IMAGE_REJECTED.at(self.file_of(key), cause));
                }
                None => {}
            }
        }
    }
}

fn is_chart(name: &str) -> bool {
    let is_bundled = ["rke2-", "rancher-vsphere-", "harvester-"].iter().any(|start| name.starts_with(start));
    is_bundled && name.bytes().all(|c| c.is_ascii_lowercase() || c == b'-' || c == b'2')
}

fn provider(name: &str) -> &'static str {
    PROVIDERS.into_iter().find(|known| *known == name).unwrap_or("external")
}

fn is_registry(text: &str) -> bool {
    let (host, path) = text.split_once('/').unwrap_or((text, ""));
    // A host without a dot or a port would pass for the start of a repository.
    let host = match host.contains(['.', ':']) {
        true => host.to_owned(),
        false if host.len() <= 63 && host == host.to_lowercase() => format!("{host}:443"),
        false => return false,
    };
    let path = path.strip_suffix('/').unwrap_or(path);
    let image = if path.is_empty() { format!("{host}/pause") } else { format!("{host}/{path}/pause") };
    !text.contains('@') && image.replace('_', "-").parse::<ImageName>().is_ok()
}
