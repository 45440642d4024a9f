//! `install-node.rules`: what the judge knows of one kit, in lines that the node's script can look up.
//!
//! | Line | Meaning |
//! |---|---|
//! | `format 1`, `release NAME`, `architectures NAME...` | What the kit is |
//! | `refuse node\|etcd FIRST END CAUSE \| FIX` | No upgrade from these releases, for any node or for one that runs etcd |
//! | `imports FIRST END yes` | These releases import archives while they run |
//! | `knows KEY VALUE...`, `default KEY VALUE`, `ignores KEY yes` | What the release makes of a config's key |
//! | `keeps KEY VALUE...` | With the key unset, an upgraded cluster keeps whichever of these it runs |
//! | `lacks KEY VALUE...`, `lacks chart NAME...` | The kit has no images for these |
//! | `kernel PROFILE NAME=VALUE...`, `account PROFILE NAME` | What a profile demands of the host |
//! | `unpacked ARCHIVE KIB`, `holds ARCHITECTURE IMAGE` | What the archives hold |
//! | `needs ARCHITECTURE IMAGE` | Every node must have this before a server restarts. The runtime image is first |
//!
//! `END` is the first release that a line does not cover, or `-` if there is none.

use super::choice::chart_of;
use super::needs::{self, marks_of};
use super::releases::{Release, Span, changes};
use super::site::{self, key};
use super::upgrade::obstacles;
use crate::Result;
use crate::base::error::Context;
use crate::folder::records::KitRecord;
use crate::images::image::Named;
use crate::model::name::ImageName;

const CIS_KERNEL: &str = "vm.overcommit_memory=1 vm.panic_on_oom=0 kernel.panic=10 kernel.panic_on_oops=1";

/// What one of a kit's archives gives a node.
pub(crate) struct ArchiveContent {
    /// From the top of the kit.
    path: String,
    unpacked_size: u64,
    /// The names that containerd and a kubelet both list.
    images: Vec<ImageName>,
}

impl ArchiveContent {
    pub fn new<'a>(path: &str, unpacked_size: u64, images: impl IntoIterator<Item = &'a Named>) -> Self {
        let runnable = images.into_iter().filter(|named| !named.tree.is_artifact());
        let names = runnable.flat_map(|named| &named.names).filter(|name| name.digest.is_none());
        Self { path: path.to_owned(), unpacked_size, images: names.cloned().collect() }
    }

    fn has_workloads(&self) -> bool {
        self.path.contains("-workloads")
    }
}

pub(crate) fn text(kit: &KitRecord, archives: &[ArchiveContent]) -> Result<String> {
    let release = Release::parse(&kit.release).context(|| format!("{:?} is not a version of RKE2", kit.release))?;
    let mut lines = vec![
        "format 1".to_owned(),
        format!("release {}", release.name),
        format!("architectures {}", kit.architectures.join(" ")),
    ];
    lines.extend(steps(&release));
    lines.extend(profiles(&release));
    lines.extend(groups(kit));
    lines.extend(ingress(kit, &release, archives));
    for architecture in &kit.architectures {
        lines.extend(contents(architecture, archives));
    }
    Ok(lines.join("\n") + "\n")
}

fn steps(release: &Release) -> Vec<String> {
    let mut lines = Vec::new();
    for obstacle in obstacles(release) {
        let nodes = if obstacle.is_etcds { "etcd" } else { "node" };
        lines.push(format!("refuse {nodes} {} {} | {}", bounds(&obstacle.from), obstacle.cause, obstacle.fix));
    }
    lines.extend(Span::having(&changes().live_import).iter().map(|span| format!("imports {} yes", bounds(span))));
    lines
}

fn bounds(Span { first, end }: &Span) -> String {
    format!("{} {}", first.name, end.as_ref().map_or("-", |end| &end.name))
}

fn profiles(release: &Release) -> Vec<String> {
    let mut known = vec!["cis"];
    if release.has(&changes().no_cis_1_23) != Some(true) {
        known.push("cis-1.23");
    }
    let mut lines: Vec<_> = known.iter().map(|profile| format!("kernel {profile} {CIS_KERNEL}")).collect();
    if release.has(&changes().etcd_profile) != Some(false) {
        known.push("etcd");
    }
    lines.extend(known.iter().map(|profile| format!("account {profile} etcd")));
    lines.push(format!("knows profile {}", known.join(" ")));
    lines
}

fn groups(kit: &KitRecord) -> Vec<String> {
    let plugins: Vec<_> = needs::PLUGINS.into_iter().filter(|plugin| !has_group(kit, plugin)).collect();
    let providers = site::PROVIDERS.into_iter().filter(|name| !has_group(kit, name.trim_start_matches("rancher-")));
    let disabled = kit.sites.iter().filter_map(|settings| settings.get(key::DISABLE)).flatten();
    // Whether a node runs an ingress controller's chart is for `ingress` to say.
    let charts = disabled.filter(|chart| omits(kit, chart) && !site::CONTROLLERS.iter().any(|it| chart.ends_with(it)));
    vec![
        format!("knows {} {}", key::CNI, site::PLUGINS.join(" ")),
        format!("default {} canal", key::CNI),
        format!("lacks {} {}", key::CNI, plugins.join(" ")),
        format!("lacks {} {}", key::PROVIDER, providers.collect::<Vec<_>>().join(" ")),
        format!("lacks chart {}", charts.map(String::as_str).collect::<Vec<_>>().join(" ")),
    ]
}

fn has_group(kit: &KitRecord, name: &str) -> bool {
    kit.groups.iter().any(|group| group.name == name)
}

fn omits(kit: &KitRecord, chart: &str) -> bool {
    let mut images = kit.left_out.iter().filter_map(|left_out| left_out.image.parse().ok());
    images.any(|image| chart_of(&image) == Some(chart))
}

fn ingress(kit: &KitRecord, release: &Release, archives: &[ArchiveContent]) -> Vec<String> {
    let has_traefik_default = release.has(&changes().traefik_default) == Some(true);
    let default = if has_traefik_default { "traefik" } else { "ingress-nginx" };
    let held: Vec<_> = archives.iter().filter(|it| !it.has_workloads()).flat_map(|it| &it.images).collect();
    let mut lacking = Vec::new();
    for controller in ["ingress-nginx", "traefik"] {
        let is_held = marks_of(controller).iter().all(|mark| held.iter().any(|it| it.repository.contains(mark)));
        // The default's images are whatever the core list has.
        if !is_held && (controller != default || omits(kit, &format!("rke2-{controller}"))) {
            lacking.push(controller);
        }
    }
    let mut lines =
        vec![format!("default {} {default}", key::INGRESS), format!("lacks {} {}", key::INGRESS, lacking.join(" "))];
    if release.has(&changes().ingress_key) == Some(false) {
        lines.push(format!("ignores {} yes", key::INGRESS));
    } else {
        lines.push(format!("knows {} {}", key::INGRESS, site::CONTROLLERS.join(" ")));
    }
    if has_traefik_default {
        lines.push(format!("keeps {} ingress-nginx traefik", key::INGRESS));
    }
    lines
}

fn contents(architecture: &str, archives: &[ArchiveContent]) -> Vec<String> {
    let folder = format!("linux-{architecture}/");
    let mut lines = Vec::new();
    let mut needed = Vec::new();
    for archive in archives {
        let Some(name) = archive.path.strip_prefix(&folder) else { continue };
        lines.push(format!("unpacked {name} {}", archive.unpacked_size.div_ceil(1024)));
        lines.extend(archive.images.iter().map(|image| format!("holds {architecture} {}", image.canonical())));
        if !archive.has_workloads() {
            needed.extend(&archive.images);
        }
    }
    needed.sort_by_key(|image| !image.is_runtime());
    lines.extend(needed.iter().map(|image| format!("needs {architecture} {}", image.canonical())));
    lines
}
