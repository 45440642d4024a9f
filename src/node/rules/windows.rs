//! The Windows nodes: does each build find the images that its agent asks for?

use std::collections::BTreeSet;

use super::installers;
use super::requests::Requests;
use super::runtime::{self, Needs};
use crate::base::text::some_of;
use crate::folder::{Archive, Folder, build_in_name};
use crate::images::catalog::KnownImage;
use crate::model::artifact;
use crate::model::node::{Nodes, WindowsBuild};
use crate::model::oci::{Arch, Os};
use crate::model::platform::PlatformFacts;
use crate::node::answer::{WindowsVerdict, paths};
use crate::node::code::{self, Severity};
use crate::node::finding::{Finding, Findings};
use crate::node::needs::{Exe, Request};
use crate::node::site::Site;
use crate::node::{Question, Scope};

/// From this build on, a host also runs the containers of earlier builds, back to this one.
const FIRST_COMPATIBLE: u32 = 20348;

pub(in crate::node) struct WindowsNode<'a> {
    /// Nothing when no archive is for a particular build.
    build: Option<WindowsBuild>,
    pub archives: Vec<Archive<'a>>,
    exe: Option<Exe<'a>>,
    site: &'a Site,
    is_certain: bool,
}

type HeldImage<'a> = (Archive<'a>, &'a KnownImage);

pub(in crate::node) fn check<'a>(
    folder: &'a Folder,
    question: &Question,
    exe: Option<Exe<'a>>,
    site: &'a Site,
    findings: &mut Findings,
) -> Vec<WindowsNode<'a>> {
    let requests = Requests::new(folder, exe, site);
    findings.extend(requests.findings.iter().cloned());
    findings.extend(installers::check_windows(folder));
    for archive in folder.archives().filter(|archive| archive.scan.damage.is_none() && !archive.is_shallow) {
        findings.extend(check_runtime_images(archive, exe, site, requests.runtime.as_ref()));
    }

    let archives: Vec<Archive> = folder.archives().filter(|it| it.is_windows() && !it.is_folder()).collect();
    let on_node = exe.filter(|_| archives.is_empty()).and_then(|exe| image_on_node(folder, exe, &requests));
    let is_half = question.scope == Scope::Halves && !folder.promises_images(&Nodes::Windows(None));
    let needs_archives = exe.is_some() && on_node.is_none() && !is_half;
    let is_certain = exe.is_some() && on_node.is_none() && requests.are_certain() && !site.has_own_runtime;
    findings.extend(on_node);

    let mut nodes = Vec::new();
    for build in builds(folder, question, &archives) {
        // A node with no archive of its own is tried with the others, to say what they lack.
        let has_own = build.is_some_and(|build| archives.iter().any(|archive| builds_of(*archive).contains(&build)));
        let own = archives.iter().filter(|archive| !has_own || archive.entry.nodes.overlaps(&Nodes::windows(build)));
        let node = WindowsNode { build, archives: own.copied().collect(), exe, site, is_certain };
        if needs_archives || !node.archives.is_empty() {
            let runtime = requests.runtime.as_ref().and_then(|request| node.check_runtime(request));
            let pause = node.check_pause(requests.pause.as_ref());
            findings.extend(runtime.into_iter().chain(pause).map(|finding| finding.on(Nodes::windows(build))));
        }
        nodes.push(node);
    }
    nodes
}

/// Those that were asked for, or else those of the kit, or else those that the archives are for.
fn builds(folder: &Folder, question: &Question, archives: &[Archive]) -> Vec<Option<WindowsBuild>> {
    let mut builds: BTreeSet<WindowsBuild> = question.windows.iter().copied().collect();
    if let Some((_, kit)) = folder.kit().filter(|_| builds.is_empty()) {
        builds.extend(kit.windows.iter().filter_map(|build| build.parse::<WindowsBuild>().ok()));
    }
    if builds.is_empty() {
        builds.extend(archives.iter().flat_map(|archive| builds_of(*archive)));
    }
    if builds.is_empty() { vec![None] } else { builds.into_iter().map(Some).collect() }
}

fn builds_of(archive: Archive) -> Vec<WindowsBuild> {
    let numbers: Vec<u32> = match archive.entry.nodes {
        Nodes::Windows(Some(number)) => vec![number],
        _ => archive.images.iter().filter(|it| it.is_pause()).filter_map(|it| it.image.windows_build()).collect(),
    };
    numbers.into_iter().filter_map(WindowsBuild::from_number).collect()
}

fn check_runtime_images(archive: Archive, exe: Option<Exe>, site: &Site, request: Option<&Request>) -> Vec<Finding> {
    let cni = site.windows_plugin();
    let mut found = Vec::new();
    for named in archive.images {
        let is_wanted = request
            .is_some_and(|request| named.names.iter().any(|name| site.finds(request, name, exe.map(|exe| exe.agent))));
        let is_for_rke2 = archive.is_windows() && exe.map_or(cni.is_some(), |exe| exe.agent.is_rke2 && is_wanted);
        if is_wanted || named.is_runtime() {
            found.extend(runtime::check(archive, named, if is_for_rke2 { Needs::Rke2 { cni } } else { Needs::Layout }));
        }
    }
    found
}

/// The warning that takes the place of the checks of the archives, if the exe's own build made none on purpose.
fn image_on_node(folder: &Folder, exe: Exe, requests: &Requests) -> Option<Finding> {
    let built = folder.beside(exe.entry, artifact::REPORT)?.build_record()?;
    let names_an_image = built.flags.iter().any(|flag| flag.starts_with("--runtime-image "));
    let name = &requests.runtime.as_ref()?.name;
    // No registry has the image of a dev version.
    let is_dev = name.tag.as_ref().is_some_and(|tag| tag.contains("-dev."));
    if !names_an_image || is_dev || exe.agent.runtime_image.get() != Some(&built.runtime_image) {
        return None;
    }
    let cause = format!("it was built without images, so the node must have {name}, or be able to pull it");
    let finding = code::RUNTIME_MISSING.of(exe.entry, cause).severity(Severity::Warning);
    Some(finding.fix("to check an offline node, give that image's archive too"))
}

impl<'a> WindowsNode<'a> {
    pub fn verdict(&self, findings: &[Finding]) -> WindowsVerdict {
        let fails = findings.iter().any(|finding| finding.stops(&Nodes::windows(self.build)));
        let starts = if fails { Some(false) } else { self.is_certain.then_some(true) };
        WindowsVerdict { windows: self.build, starts, archives: paths(&self.archives) }
    }

    fn images(&self) -> impl Iterator<Item = HeldImage<'a>> {
        self.archives.iter().flat_map(|archive| archive.images.iter().map(move |named| (*archive, named)))
    }

    fn meeting(&self, request: &Request) -> Vec<HeldImage<'a>> {
        let agent = self.exe.map(|exe| exe.agent);
        self.images().filter(|(_, it)| it.names.iter().any(|name| self.site.finds(request, name, agent))).collect()
    }

    fn is_opaque(&self) -> bool {
        self.archives.iter().any(Archive::is_opaque)
    }

    fn check_runtime(&self, request: &Request) -> Option<Finding> {
        if let Some(finding) = runtime::check_digest(request) {
            return Some(finding);
        }
        if self.is_opaque() || !self.meeting(request).is_empty() {
            return None;
        }
        let instead = match self.images().find(|(_, named)| named.is_runtime()) {
            Some((archive, named)) => format!("{} holds {}", archive.entry.path.display(), named.label()),
            None => "no archive holds a runtime image".to_owned(),
        };
        let cause = format!("it asks for {}, but {instead}, so the node would try to pull it", request.name);
        Some(code::RUNTIME_MISSING.at(request.origin, cause))
    }

    fn check_pause(&self, request: Option<&Request>) -> Option<Finding> {
        let pauses: Vec<_> = self.images().filter(|(_, named)| named.is_pause()).collect();
        // With no exe to name it, a pause image must still fit the node.
        let Some(request) = request else { return self.check_pause_build(&pauses) };
        let found = self.meeting(request);
        if !found.is_empty() || self.is_opaque() {
            return self.check_pause_build(&found);
        }
        let wanted = &request.name;
        if let Some((archive, named)) = pauses.iter().find(|(_, named)| self.is_own(named)) {
            let name = named.names.first()?.canonical();
            let cause =
                format!("it has the pause image as {name}, but the node asks for {wanted}, so no pod starts offline");
            let fix = format!("add this line to the node's config.yaml:\npause-image: \"{name}\"");
            return Some(code::PAUSE_NAME.of(archive.entry, cause).fix(fix));
        }
        let cause = format!("it asks for {wanted}, which no archive holds, so no pod starts offline");
        self.check_pause_build(&pauses).or_else(|| Some(code::PAUSE_MISSING.at(request.origin, cause)))
    }

    fn check_pause_build(&self, found: &[HeldImage]) -> Option<Finding> {
        if let Some((archive, named)) = found.iter().find(|(_, named)| self.is_own(named)) {
            let cause = format!("{} has no layers, so it has no Windows base", named.label());
            return named.image.layers.is_empty().then(|| code::BASE_LAYER_MISSING.of(archive.entry, cause));
        }
        let compatible = found.iter().find(|held| self.is_compatible(held));
        let (archive, named) = compatible.or(found.first())?;
        let offered: BTreeSet<_> =
            found.iter().filter_map(|(_, named)| Some(named.image.platform.as_ref()?.label())).collect();
        let node = self.build.map_or("Windows".to_owned(), |build| format!("Windows {build}"));
        let cause = format!("{} is for {}, not for {node}", named.label(), some_of(offered));
        let finding = code::PAUSE_BUILD.of(archive.entry, cause);
        Some(if compatible.is_some() { finding.severity(Severity::Warning) } else { finding })
    }

    fn is_compatible(&self, (archive, named): &HeldImage) -> bool {
        let host = self.build.map_or(0, |build| build.number);
        let is_mislabelled = self.build.is_some() && build_in_name(&archive.entry.name) == self.build;
        !is_mislabelled && named.image.windows_build().is_some_and(|image| (FIRST_COMPATIBLE..=host).contains(&image))
    }

    /// An image that does not say what it is for fits any node.
    fn is_own(&self, named: &KnownImage) -> bool {
        named.image.platform.as_ref().is_none_or(|platform| {
            let builds = self.build.zip(platform.windows_build());
            platform.os == Os::Windows
                && platform.architecture == Arch::Amd64
                && builds.is_none_or(|(node, it)| node.number == it)
        })
    }
}
