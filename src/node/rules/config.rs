//! Does RKE2 accept the config, and does the config suit the nodes?

use std::path::Path;

use crate::folder::Folder;
use crate::io::node_config::NodeConfig;
use crate::model::name::ImageName;
use crate::model::node::Nodes;
use crate::node::code::{self, Severity};
use crate::node::finding::{Finding, Findings};
use crate::node::needs::Exe;
use crate::node::releases::{self, Release};
use crate::node::site::{Site, key};

const NETWORK_OPTIONS: &str = "https://docs.rke2.io/networking/basic_network_options";

/// What the config at hand and a kit's record say of each kind of node.
pub(in crate::node) struct Sites<'a> {
    given: Option<&'a Site>,
    /// Those of the servers, if they are known.
    pub servers: Vec<Site>,
    /// That of a joining Linux node, which tells only the images that it names itself.
    pub joining: Option<Site>,
    pub windows: Site,
}

impl<'a> Sites<'a> {
    pub fn new(folder: &Folder, given: Option<&'a Site>) -> Self {
        let mut servers = Vec::from_iter(given.filter(|site| site.is_for_servers()).cloned());
        if let Some((entry, kit)) = folder.kit().filter(|_| servers.is_empty()) {
            servers.extend(kit.sites.iter().map(|settings| Site::of(NodeConfig::of_settings(settings, &entry.path))));
        }
        // Windows nodes have configs of their own, and take the plugin and the registry from their servers.
        let mut windows = given.cloned().unwrap_or_default();
        if let Some(server) = servers.iter().find(|site| site.windows_plugin().is_some()).or(servers.first()) {
            windows.cni.clone_from(&server.cni);
            windows.registry = server.registry.clone().or(windows.registry);
        }
        let mut joining = given.filter(|site| !site.is_for_servers()).cloned();
        // One config may serve both systems' checks.
        for site in servers.iter_mut().chain(&mut joining) {
            site.images.retain(|_, image| !is_for_windows(folder, image, site.is_joining));
        }
        Self { given, servers, joining, windows }
    }

    pub fn check(&self, binaries: &[Exe], exe: Option<Exe>, findings: &mut Findings) {
        let version = binaries.iter().chain(&exe).find_map(|exe| exe.agent.version.get());
        let release = version.and_then(|version| Release::parse(version));
        for site in self.given.into_iter().chain(&self.servers) {
            findings.extend(site.faults.iter().cloned().chain(check_registry(site, release.as_ref())));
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

fn check_registry(site: &Site, release: Option<&Release>) -> Option<Finding> {
    site.registry.as_ref().filter(|registry| registry.contains('/'))?;
    let firsts = &releases::changes().registry_path;
    let cause =
        format!("`{}` has a `/`, with which RKE2 exits at start before {}", key::REGISTRY, releases::names(firsts));
    let finding = code::REGISTRY_REJECTED.at(site.file_of(key::REGISTRY), cause);
    match release.and_then(|release| release.has(firsts)) {
        Some(true) => None,
        Some(false) => Some(finding),
        None => Some(finding.severity(Severity::Warning).fix("name an exe or a binary to have its release checked")),
    }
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
