//! Does RKE2 accept the config, and does the config suit the nodes?

use std::path::Path;

use crate::folder::Folder;
use crate::io::node_config::NodeConfig;
use crate::model::name::ImageName;
use crate::model::node::Nodes;
use crate::node::code::{self, Severity};
use crate::node::finding::{Finding, Findings};
use crate::node::needs::Exe;
use crate::node::releases::Release;
use crate::node::site::{Site, key};

const NETWORK_OPTIONS: &str = "https://docs.rke2.io/networking/basic_network_options";

/// What the config at hand and a kit's record say of each kind of node.
pub(in crate::node) struct Sites {
    given: Option<Site>,
    /// Those of the servers, if they are known.
    pub servers: Vec<Site>,
    /// That of a joining Linux node, which tells only the images that it names itself.
    pub joining: Option<Site>,
    pub windows: Site,
}

impl Sites {
    /// `program` is what reads the configs: a Linux binary if there is one.
    pub fn new(folder: &Folder, given: Option<&Site>, program: Option<Exe>) -> Self {
        let given = given.map(|site| read_by(program, site));
        let mut servers = Vec::from_iter(given.clone().filter(Site::is_for_servers));
        if let Some((entry, kit)) = folder.kit().filter(|_| servers.is_empty()) {
            let recorded = kit.sites.iter().map(|settings| Site::of(NodeConfig::of_settings(settings, &entry.path)));
            servers.extend(recorded.map(|site| read_by(program, &site)));
        }
        // Windows nodes have configs of their own, and take the plugin and the registry from their servers.
        let mut windows = given.clone().map(|site| site.of_agents().unwrap_or(site)).unwrap_or_default();
        if let Some(server) = servers.iter().find(|site| site.windows_plugin().is_some()).or(servers.first()) {
            windows.cni.clone_from(&server.cni);
            windows.registry = server.registry.clone().filter(|_| !server.is_half_prime).or(windows.registry);
        }
        let mut joining = given.clone().filter(|site| !site.is_for_servers());
        if let Some((node, server)) = joining.as_mut().zip(servers.first()) {
            node.registry = server.registry.clone().or(node.registry.take());
        }
        // One config may serve both systems' checks.
        for site in servers.iter_mut().chain(&mut joining) {
            site.images.retain(|_, image| !is_for_windows(folder, image, site.is_joining));
        }
        Self { given, servers, joining, windows }
    }

    pub fn check(&self, binaries: &[Exe], exe: Option<Exe>, findings: &mut Findings) {
        for site in self.given.iter().chain(&self.servers) {
            findings.extend(site.refusals().into_iter().chain(check_runtime_endpoint(site)));
        }
        // With no Linux files, a config that sets no plugin may well be a Windows node's.
        let known = self.servers.iter().filter(|site| !binaries.is_empty() || !site.cni.is_empty());
        let refusals: Option<Vec<Finding>> = known.map(plugin_for_windows).collect();
        findings.extend(refusals.into_iter().flatten().filter(|_| exe.is_some()));
    }
}

fn is_for_windows(folder: &Folder, image: &ImageName, is_joining: bool) -> bool {
    let mut holders = folder.archives().filter(|it| it.images.iter().any(|named| named.has_name(image))).peekable();
    image.tag.as_ref().is_some_and(|tag| tag.contains("windows"))
        || (is_joining && holders.peek().is_some() && holders.all(|archive| archive.is_windows()))
}

fn read_by(program: Option<Exe>, site: &Site) -> Site {
    program.map_or_else(|| site.clone(), |program| site.run_by(program.agent))
}

fn check_runtime_endpoint(site: &Site) -> Option<Finding> {
    let cause =
        format!("with `{}`, RKE2 imports no archive, so the images must get there another way", key::OWN_RUNTIME);
    site.has_own_runtime.then(|| code::OWN_RUNTIME.at(site.file_of(key::OWN_RUNTIME), cause))
}

/// A Windows agent exits if the cluster has a network plugin that it cannot run.
pub(crate) fn plugin_for_windows(site: &Site) -> Option<Finding> {
    let default = "the default is canal, with which a Windows agent exits";
    let cause = match site.cni.last() {
        Some(&plugin) if plugin == "none" || site.windows_plugin().is_some() => return None,
        Some(plugin) => format!("it sets cni to {plugin}, which Windows nodes cannot use"),
        None if site.is_joining => format!("only the servers' config sets cni, so check that too: {default}"),
        None => format!("it sets no cni, and {default}"),
    };
    let finding = code::CNI_UNSUPPORTED.at(site.file_of(key::CNI), cause).on(Nodes::Windows(None));
    Some(finding.source(NETWORK_OPTIONS).severity(if site.is_for_servers() { Severity::Error } else { Severity::Note }))
}

/// A drop-in outlives upgrades, and then gives a new exe the kubelet and containerd of an old release.
pub(crate) fn outdated_runtime_image(file: &Path, origin: &str, image: &ImageName, exe: &str) -> Option<Finding> {
    if !Release::of_runtime_image(image)?.is_older_than(&Release::parse(exe)?) {
        return None;
    }
    let cause = format!(
        "{origin} sets runtime-image to {image}, which is older than the exe, {exe}, \
         so the node runs the old kubelet and containerd"
    );
    let fix = "remove that setting, which outlives upgrades, and restart the service";
    Some(code::RUNTIME_IMAGE_DIFFERS.at(file, cause).fix(fix))
}
