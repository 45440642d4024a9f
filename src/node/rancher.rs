//! Clusters that Rancher manages. It installs RKE2 on their nodes from an image.

use super::Site;
use crate::folder::records::Group;
use crate::model::name::ImageName;

pub(crate) const GROUP: &str = "rancher-installer";

/// The installer's image, if Rancher wrote one of the configs. It has the tag and the registry of the runtime image.
pub(crate) fn installer(sites: &[Site], release_images: &[ImageName]) -> Option<(Group, ImageName)> {
    sites.iter().find(|site| site.is_from_rancher())?;
    let runtime = release_images.iter().find(|image| image.is_runtime())?;
    let image = format!("{}/rancher/system-agent-installer-rke2:{}", runtime.registry, runtime.tag.as_ref()?);
    let group =
        Group { name: GROUP.into(), reason: "Rancher wrote the config, and installs RKE2 from this image".into() };
    Some((group, image.parse().ok()?))
}
