//! Which of a release's groups of images a site runs, and which images of those it does not.

use std::collections::BTreeMap;

use super::needs::{CORE, SERVICELB_IMAGES, marks_of};
use super::releases::Release;
use super::site::{Site, key};
use crate::base::error::collect_all;
use crate::folder::records::{Group, LeftOut};
use crate::model::name::ImageName;
use crate::{Error, Result};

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
