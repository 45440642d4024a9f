//! Which of a name's images to take for the nodes, and in which form.

use super::pull::{Form, Selection};
use super::source::ImageSource;
use crate::Result;
use crate::base::digest::Digest;
use crate::base::event::Reporter;
use crate::model::name::ImageName;
use crate::model::oci::Os;
use crate::model::platform::{NodePlatform, Offer, PlatformFacts};

/// How the nodes' platform is known. The surer that is, the less is taken for other platforms.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum PlatformOrigin {
    Guess,
    Lists,
    WindowsFlag,
    PlatformFlag,
}

impl PlatformOrigin {
    /// Whether a flag names the platform, which leaves every other platform out.
    pub fn is_flag(self) -> bool {
        self >= Self::WindowsFlag
    }
}

/// Linux and Windows nodes ask for a pause image by the same name, unless its tag says otherwise.
pub(crate) fn is_shared_pause(name: &ImageName) -> bool {
    name.is_pause() && !name.tag.as_ref().is_some_and(|tag| tag.contains("windows"))
}

pub(crate) struct Selector<'a> {
    pub report: &'a Reporter,
    pub origin: PlatformOrigin,
    pub keeps_digests: bool,
    pub nodes: &'a NodePlatform,
}

impl Selector<'_> {
    /// With `is_exact`, the name keeps its digest, whatever platform is asked for.
    pub fn select<'s>(&self, source: &'s ImageSource, is_exact: bool) -> Result<Selection<'s>> {
        let mut selection = self.choose(source, is_exact)?;
        let tree = &mut selection.named.tree;
        // At the site, `push` must know whether Linux nodes ask for the same tag.
        let is_for_windows = tree.has_image_for(&Os::Windows) && !tree.has_image_for(&Os::Linux);
        tree.is_shared = source.has_linux()?.filter(|_| is_for_windows);
        tree.keeps_digest = source.keeps_digest() || self.keeps_digests && tree.has_own_manifests();
        Ok(selection)
    }

    fn choose<'s>(&self, source: &'s ImageSource, is_exact: bool) -> Result<Selection<'s>> {
        let name = &source.name;
        let offers = source.offers()?;
        let likely = self.nodes.best(&offers).or(offers.first());
        let Some(&(_, likely)) = likely else { return Selection::new(source, None, Form::Whole) };
        if source.image(likely)?.is_artifact {
            return Selection::new(source, None, Form::Whole);
        }
        let keeps_bytes = is_exact || self.keeps_digests || source.came_with_its_digest();
        // What an archive brings is never dropped unasked.
        let keeps_index = source.root.is_index() && !self.origin.is_flag() && (keeps_bytes || source.is_loaded());
        if keeps_index && (self.nodes.best(&offers).is_some() || source.is_loaded()) {
            return Selection::new(source, Some(likely), Form::Whole);
        }

        let wanted = self.platform_for(source, &offers);
        if wanted.os != self.nodes.os && wanted.is_ambiguous(&offers) {
            self.report.detail(format!("{name} differs by Windows build: packing all of them, as they are"));
            return Selection::new(source, wanted.best(&offers).map(|(_, digest)| *digest), Form::Whole);
        }
        let chosen = match wanted.choose(name, &offers) {
            Err(error) => self.host_process_image(source, &offers)?.ok_or(error)?,
            chosen => chosen?,
        };
        let form = if keeps_index || is_exact {
            Form::Whole
        } else if keeps_bytes {
            Form::Original
        } else {
            Form::Unpacked
        };
        let selection = Selection::new(source, Some(chosen), form)?;
        if name.digest.is_some() && source.root.is_index() {
            let count = selection.named.tree.images.len();
            self.report.detail(format!(
                "{name} pins an index, which keeps its digest only whole: packing all {count} of its images"
            ));
        }
        Ok(selection)
    }

    /// The nodes' platform, unless the name has no image for it and may be taken for another.
    fn platform_for(&self, source: &ImageSource, offers: &[Offer]) -> NodePlatform {
        let name = &source.name;
        let nodes = self.nodes;
        let Some((first, _)) = offers.first().filter(|_| nodes.best(offers).is_none()) else { return nodes.clone() };
        let sole = NodePlatform::like(first);
        let is_sole = offers.iter().all(|(platform, _)| sole.fits(platform));
        let is_other_system = offers.iter().all(|(platform, _)| platform.os != nodes.os);
        let is_guess = self.origin == PlatformOrigin::Guess;
        let other = match nodes.os {
            _ if is_guess && is_sole && source.is_loaded() => sole,
            Os::Linux if is_other_system && is_shared_pause(name) => return nodes.clone(),
            _ if is_guess && is_sole => sole,
            // RKE2's older Windows runtime images call themselves Linux, and nodes do not look.
            Os::Windows if name.is_runtime() && is_sole => sole,
            // A list may mix the systems. Only a Windows node's own pause image has to fit.
            Os::Windows if is_other_system && !name.is_pause() && self.origin != PlatformOrigin::PlatformFlag => {
                NodePlatform::linux()
            }
            Os::Linux if is_other_system => NodePlatform::windows(None),
            _ => return nodes.clone(),
        };
        if other.best(offers).is_none() {
            return nodes.clone();
        }
        if !(is_guess && source.is_loaded()) {
            let advice = match is_guess && name.is_windows_runtime() && nodes.os == Os::Linux {
                true => ". If the whole list is for Windows nodes, give --windows",
                false => "",
            };
            self.report
                .warn(format!("{name} has no image for {nodes}; taking the one that it has, for {other}{advice}"));
        }
        other
    }

    /// A HostProcess container runs on any Windows build, whichever one its image or its index names.
    fn host_process_image(&self, source: &ImageSource, offers: &[Offer]) -> Result<Option<Digest>> {
        let name = &source.name;
        let any_build = NodePlatform::windows(None);
        if self.nodes.os != Os::Windows || name.is_pause() {
            return Ok(None);
        }
        let mut buildless = std::collections::BTreeSet::new();
        for (_, digest) in offers.iter().filter(|(platform, _)| any_build.fits(platform)) {
            if source.image(*digest)?.windows_build().is_none() {
                buildless.insert(*digest);
            }
        }
        if buildless.len() == 1 {
            return Ok(buildless.pop_first());
        }
        let Some((platform, digest)) = any_build.best(offers).filter(|_| !any_build.is_ambiguous(offers)) else {
            return Ok(None);
        };
        self.report.warn(format!(
            "{name} is only for {}, so on {} it runs only as a HostProcess container",
            platform.label(),
            self.nodes
        ));
        Ok(Some(*digest))
    }
}
