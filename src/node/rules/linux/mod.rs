//! The Linux nodes of each architecture, and which of the archives reach them.

mod images;

use std::collections::BTreeSet;

use super::config::Sites;
use super::installers::ArtifactPath;
use crate::folder::{Archive, Content, Entry, Folder};
use crate::images::catalog::KnownImage;
use crate::io::exe::{Agent, AgentFacts};
use crate::model::linux;
use crate::model::name::ImageName;
use crate::model::node::Nodes;
use crate::model::oci::Os;
use crate::model::platform::PlatformFacts;
use crate::node::answer::{LinuxVerdict, paths};
use crate::node::choice::GroupLists;
use crate::node::code::{self, Severity};
use crate::node::finding::{Finding, Findings};
use crate::node::needs::{CORE, Exe, marks_of};
use crate::node::releases::Release;
use crate::node::{Question, Scope};

pub(in crate::node) struct LinuxNode<'a> {
    architecture: &'static str,
    binary: Option<Exe<'a>>,
    /// Those that reach the nodes.
    archives: Vec<Archive<'a>>,
    /// The others, each with why, if it lies beside the tarball.
    left_behind: Vec<(Archive<'a>, Option<Finding>)>,
    lists: GroupLists,
    /// The names of the lists that the answer relies on, besides the files that have them.
    list_files: Vec<(&'a Entry, bool)>,
    /// Parts of the names of the images that were looked for in vain.
    lacking: BTreeSet<String>,
    found: Vec<Finding>,
    /// Whether RKE2 imports the archives.
    imports: bool,
}

/// Gives a node for each architecture that has a binary, a tarball or a runtime image, or that a kit promises.
pub(in crate::node) fn check<'a>(
    folder: &'a Folder,
    question: &Question,
    binaries: &[Exe<'a>],
    sites: &Sites,
    findings: &mut Findings,
) -> Vec<LinuxNode<'a>> {
    let mut nodes = Vec::new();
    for architecture in linux::ARCHITECTURES {
        let own = Nodes::linux(architecture);
        let mut node = LinuxNode::new(folder, architecture, binaries);
        let tarball = linux::tarball(architecture);
        let tarballs: Vec<&Entry> = folder.files().filter(|entry| entry.name == tarball).collect();
        let is_promised = folder.kit().is_some_and(|(_, kit)| kit.architectures.iter().any(|it| it == architecture));
        if !is_promised && node.binary.is_none() && tarballs.is_empty() && node.runtime_images().is_empty() {
            continue;
        }
        let is_half = question.scope == Scope::Halves && node.archives.is_empty() && !folder.promises_images(&own);
        node.install(folder, &tarballs);
        if !is_half && !node.archives.iter().any(Archive::is_opaque) {
            node.check_images(sites);
        }
        node.check_left_behind();
        if let Some(binary) = node.binary.filter(|_| !node.lists.contains_key(CORE)) {
            let cause = "its release's lists are not there, so the images of DNS, ingress, the cloud provider and the \
                         other add-ons were not looked for, and of the network plugin's images only one or two were";
            node.found.push(code::LISTS_MISSING.of(binary.entry, cause));
        }
        findings.extend(node.found.drain(..).map(|finding| finding.on(own.clone())));
        nodes.push(node);
    }
    nodes
}

impl<'a> LinuxNode<'a> {
    fn new(folder: &'a Folder, architecture: &'static str, binaries: &[Exe<'a>]) -> Self {
        let own = Nodes::linux(architecture);
        let mut lists = GroupLists::new();
        let mut list_files = Vec::new();
        for entry in folder.files().filter(|entry| entry.nodes == Nodes::None) {
            let group = linux::group_in(&entry.name, architecture).map(|(group, _)| group);
            if let (Some(group), Content::List(names)) = (group, &entry.content) {
                lists.insert(group.to_owned(), names.iter().filter_map(|(_, name)| name.clone().ok()).collect());
            }
            list_files.push((entry, entry.name == linux::images_stem(None, architecture) + ".txt"));
        }
        Self {
            architecture,
            binary: binaries.iter().copied().find(|binary| binary.agent.linux == Some(architecture)),
            archives: folder.archives().filter(|it| it.entry.nodes.overlaps(&own) && !it.is_folder()).collect(),
            left_behind: Vec::new(),
            lists,
            list_files,
            lacking: BTreeSet::new(),
            found: Vec::new(),
            imports: true,
        }
    }

    pub fn verdict(&self, findings: &[Finding]) -> LinuxVerdict {
        let needed: Vec<&Entry> =
            self.list_files.iter().filter(|(_, is_needed)| *is_needed).map(|(it, _)| *it).collect();
        let fails = findings.iter().any(|finding| {
            finding.stops(&Nodes::linux(self.architecture))
                || (finding.is_error() && needed.iter().any(|list| finding.is_about(&list.path)))
        });
        let tells =
            self.binary.is_some_and(|it| it.agent.runtime_image.get().and(it.agent.pause_image.get()).is_some());
        LinuxVerdict {
            architecture: self.architecture,
            starts: if fails { Some(false) } else { (tells && self.imports).then_some(true) },
            binary: self.binary.map(|binary| AgentFacts::of(binary.agent)),
            archives: paths(&self.archives),
        }
    }

    /// With a tarball, only those archives count that `install.sh` installs, or that are on the node already.
    fn install(&mut self, folder: &Folder, tarballs: &[&Entry]) {
        let release = self.binary.and_then(|binary| Release::parse(binary.agent.version.get()?));
        let installers: Vec<_> = tarballs
            .iter()
            .map(|tarball| ArtifactPath::new(folder, tarball, self.architecture, release.as_ref()))
            .collect();
        for installer in &installers {
            let beside = self.archives.iter().filter(|archive| archive.entry.is_beside(installer.tarball));
            self.found.extend(installer.check(&beside.map(|archive| archive.entry.name.as_str()).collect::<Vec<_>>()));
        }
        for archive in std::mem::take(&mut self.archives) {
            let installer = installers.iter().find(|installer| archive.entry.is_beside(installer.tarball));
            let skipped = installer.and_then(|installer| installer.passes_over(archive.entry));
            if installers.is_empty() || archive.entry.is_on_node || (installer.is_some() && skipped.is_none()) {
                self.archives.push(archive);
            } else {
                self.left_behind.push((archive, skipped));
            }
        }
    }

    /// An archive is needed if it has an image that was looked for in vain.
    fn check_left_behind(&mut self) {
        let held: BTreeSet<String> = self.names().map(ImageName::canonical).collect();
        let mut skips = Vec::new();
        for (archive, skipped) in &self.left_behind {
            let names = archive.images.iter().filter(|named| self.can_run(named)).flat_map(|named| &named.names);
            let added: Vec<String> = names.map(ImageName::canonical).filter(|name| !held.contains(name)).collect();
            if added.iter().any(|name| self.lacking.iter().any(|part| name.contains(part))) {
                let cause = "the nodes need it, but install.sh looks for archives only in the folder of RKE2's tarball";
                let elsewhere = code::INSTALL_SKIPS_IMAGES.of(archive.entry, cause);
                skips.push(skipped.clone().unwrap_or(elsewhere).severity(Severity::Error));
            } else if !added.is_empty() {
                skips.extend(skipped.clone());
            }
        }
        // A cause goes before what follows from it.
        self.found.splice(0..0, skips);
    }

    fn agent(&self) -> Option<&'a Agent> {
        Some(self.binary?.agent)
    }

    fn images(&self) -> impl Iterator<Item = &'a KnownImage> {
        self.archives.iter().flat_map(|archive| archive.images)
    }

    /// An image that does not say what it is for fits any node.
    fn can_run(&self, named: &KnownImage) -> bool {
        let platform = named.image.platform.as_ref();
        platform.is_none_or(|it| it.os == Os::Linux && it.architecture.to_string() == self.architecture)
    }

    /// The names of the images that these nodes can run.
    fn names(&self) -> impl Iterator<Item = &'a ImageName> {
        self.images().filter(|named| self.can_run(named)).flat_map(|named| &named.names)
    }

    fn has_group(&self, group: &str) -> bool {
        marks_of(group).iter().all(|mark| self.names().any(|name| name.repository.contains(mark)))
    }

    fn runtime_images(&self) -> BTreeSet<String> {
        let names = self.images().flat_map(|named| &named.names);
        names.filter(|name| name.is_runtime() && !name.is_windows_runtime()).map(ImageName::canonical).collect()
    }

    fn platforms_of(&self, name: &ImageName) -> BTreeSet<String> {
        let held = self.images().filter(|named| named.has_name(name));
        held.filter_map(|named| Some(named.image.platform.as_ref()?.label())).collect()
    }
}
