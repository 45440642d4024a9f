//! What RKE2 accepts in a site's `config.yaml`, but may surprise its operators.

use crate::model::name::ImageName;
use crate::model::node::Cni;
use crate::node::site::key;
use crate::node::{Finding, Site, code, outdated_runtime_image, plugin_for_windows};

const FLANNEL_POLICY: &str = "https://github.com/coreos/flannel/issues/558";
const CALICO_RESETS: &str = "https://github.com/projectcalico/calico/issues/10199";

/// `built` is the runtime image of the exe or the project, and `version` is the exe's.
pub(super) fn runtime_image(site: &Site, built: &str, version: Option<&str>) -> Option<Finding> {
    let name = site.images.get(key::RUNTIME_IMAGE)?;
    let file = site.file_of(key::RUNTIME_IMAGE);
    let built: ImageName = built.parse().ok()?;
    // A copy in the site's own registry is still the build's image.
    if built.tag == name.tag && name.repository.ends_with(&built.repository) {
        return None;
    }
    if let Some(outdated) = version.and_then(|version| outdated_runtime_image(file, "it", name, version)) {
        let fix = format!("{}, which then runs {built}", outdated.fix);
        return Some(outdated.fix(fix));
    }
    let cause = format!("it sets runtime-image to {name}, so the node will not run the files of the build, {built}");
    Some(code::RUNTIME_IMAGE_DIFFERS.at(file, cause))
}

pub(super) fn windows_network(site: &Site) -> Option<Finding> {
    let file = site.file_of(key::CNI);
    Some(match site.windows_plugin() {
        Some(Cni::Calico) => {
            let cause =
                "on Windows, Calico resets a pod's TCP connections whenever the policy rules for that pod change";
            code::CALICO_RESETS.at(file, cause).source(CALICO_RESETS)
        }
        Some(Cni::Flannel) => {
            code::FLANNEL_NO_POLICY.at(file, "flannel does not enforce network policies").source(FLANNEL_POLICY)
        }
        None => plugin_for_windows(site)?
            .fix(format!("{}; for a site with no Windows nodes, add --no-windows", code::CNI_UNSUPPORTED.fix)),
    })
}

pub(super) fn servicelb(site: &Site) -> Option<Finding> {
    let others = [(key::PROVIDER, site.provider.is_some()), (key::NO_CLOUD_CONTROLLER, site.disables_cloud_controller)];
    let (other, _) =
        others.into_iter().find(|(_, is_set)| *is_set && site.has_servicelb && !site.has_cloud_controller())?;
    let cause = format!(
        "it has both enable-servicelb and {other}; where that turns RKE2's cloud controller off, \
         cloud-controller-manager runs without its HTTPS port and can fail its startup probe in a loop"
    );
    Some(code::SERVICELB_WITH_PROVIDER.at(site.file_of(key::SERVICELB), cause))
}
