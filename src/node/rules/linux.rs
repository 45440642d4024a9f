//! The Linux nodes of each architecture: do they get every image that their binary and their site ask for?

use std::collections::BTreeSet;

use super::config::Sites;
use super::installers::ArtifactPath;
use super::requests::check_accepted;
use super::runtime::{self, Needs};
use crate::base::text::some_of;
use crate::folder::records::Group;
use crate::folder::{Archive, Content, Entry, Folder};
use crate::images::catalog::KnownImage;
use crate::io::exe::AgentFacts;
use crate::model::linux;
use crate::model::name::ImageName;
use crate::model::node::Nodes;
use crate::model::oci::Os;
use crate::model::platform::PlatformFacts;
use crate::node::answer::{LinuxVerdict, paths};
use crate::node::code::{self, Severity};
use crate::node::finding::{Finding, Findings};
use crate::node::needs::{CORE, Choice, Exe, GroupLists, PLUGINS, Request, SERVICELB_IMAGES, marks_of};
use crate::node::releases::Release;
use crate::node::site::{Site, key};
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
            starts: if fails { Some(false) } else { tells.then_some(true) },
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

    /// Whether the nodes get the image. If not, that is noted.
    fn gets(&mut self, site: &Site, request: &Request) -> bool {
        let is_held = self.names().any(|name| site.finds(request, name, self.binary));
        if !is_held {
            let name = request.name.canonical();
            self.lacking.insert(name.rsplit('/').next().unwrap_or_default().to_owned());
        }
        is_held
    }

    fn check_images(&mut self, sites: &Sites) {
        self.found.extend(self.check_release());
        if sites.servers.is_empty() {
            self.check_unknown_site();
        }
        for site in &sites.servers {
            self.check_site(site);
        }
        if let Some(site) = &sites.joining {
            for request in site.requests(None) {
                self.check_request(site, &request);
            }
        }
    }

    /// The runtime image's tag stands for the release.
    fn check_release(&self) -> Option<Finding> {
        let listed = self.lists.get(CORE)?.iter().find(|name| name.is_runtime())?;
        let binary = self.binary?;
        let stamped: ImageName = binary.agent.runtime_image.get()?.parse().ok()?;
        let cause = format!("it asks for {stamped}, but the core list beside it has {listed}");
        (stamped.tag != listed.tag).then(|| code::RELEASE_MIXED.of(binary.entry, cause))
    }

    /// With no config, the site is taken to use the network plugin whose images are there.
    fn check_unknown_site(&mut self) {
        // Archives alone may well be one part of what the nodes get.
        let Some(binary) = self.binary else { return };
        let plugin = PLUGINS.into_iter().find(|plugin| *plugin != "multus" && self.has_group(plugin));
        let mut assumed = Site::default();
        assumed.cni = vec![plugin.unwrap_or("none")];
        self.check_site(&assumed);
        if let Some(plugin) = plugin {
            let cause = format!("the servers' config is not known, so it is taken to set `cni: {plugin}` and no more");
            self.found.push(code::SITE_UNKNOWN.of(binary.entry, cause));
        } else {
            self.lacking.extend(PLUGINS.into_iter().flat_map(marks_of).map(str::to_owned));
            let cause = "no archive holds a network plugin, so no node becomes Ready";
            self.found.push(code::CNI_MISSING.of(binary.entry, cause));
        }
    }

    fn check_site(&mut self, site: &Site) {
        let requests = site.requests(self.binary);
        for request in &requests {
            self.check_request(site, request);
        }
        // Older binaries do not name these images, so they are looked for by their repositories.
        for image in SERVICELB_IMAGES.into_iter().filter(|_| site.has_servicelb) {
            if self.names().chain(requests.iter().map(|it| &it.name)).all(|name| name.base_name() != image) {
                let cause = format!("{} needs {image}, which no archive holds", key::SERVICELB);
                self.found.push(code::IMAGE_MISSING.at(site.file_of(key::SERVICELB), cause));
                self.lacking.insert(image.to_owned());
            }
        }
        let choice = Choice::of(site, &self.lists);
        for (group, images) in choice.listed {
            self.check_listed_group(site, &group, images);
        }
        for group in choice.unlisted.iter().filter(|group| group.name != CORE) {
            if !self.has_group(&group.name) {
                self.lacking.extend(marks_of(&group.name).into_iter().map(str::to_owned));
                self.found.push(self.lacks(group, &format!("the images for linux/{}", self.architecture), &[]));
            } else if self.lists.contains_key(CORE) && self.binary.is_some() {
                let cause = format!("not every image was looked for: there is no list for the group {}", group.name);
                self.found.push(code::LISTS_MISSING.found(cause).severity(Severity::Warning));
            }
        }
    }

    fn check_listed_group(&mut self, site: &Site, group: &Group, mut images: Vec<ImageName>) {
        let list = linux::images_stem(Some(&group.name), self.architecture) + ".txt";
        for (entry, is_needed) in &mut self.list_files {
            *is_needed |= entry.name == list;
        }
        // What the binary asks for is judged apart, because the config may replace it.
        let stamps = self.binary.into_iter().flat_map(|binary| binary.agent.images());
        let stamped: Vec<ImageName> = stamps.filter_map(|stamp| stamp.parse().ok()).collect();
        images.retain(|name| stamped.iter().all(|it| it.repository != name.repository));
        images
            .retain(|name| !self.gets(site, &Request { name: name.clone(), origin: list.as_ref(), is_runtime: false }));
        if !images.is_empty() {
            self.found.push(self.lacks(group, &some_of(&images), &images));
        }
    }

    fn lacks(&self, Group { name, reason }: &Group, what: &str, images: &[ImageName]) -> Finding {
        let code = if PLUGINS.contains(&name.as_str()) { code::CNI_MISSING } else { code::IMAGE_MISSING };
        let mut cause = format!("no archive holds {what} of the group {name}, which is needed because {reason}");
        let platforms: BTreeSet<String> = images.iter().flat_map(|name| self.platforms_of(name)).collect();
        if !platforms.is_empty() {
            cause += &format!("; what is there is for {}, not for linux/{}", some_of(platforms), self.architecture);
        }
        code.found(cause)
    }

    fn check_request(&mut self, site: &Site, request: &Request) {
        if let Some(finding) =
            request.is_runtime.then(|| check_accepted(request).or(runtime::check_digest(request))).flatten()
        {
            return self.found.push(finding);
        }
        if !self.gets(site, request) {
            return self.found.push(self.missing(request));
        }
        for archive in
            self.archives.iter().filter(|it| request.is_runtime && it.scan.damage.is_none() && !it.is_shallow)
        {
            for named in archive.images {
                if self.can_run(named) && named.names.iter().any(|name| site.finds(request, name, self.binary)) {
                    self.found.extend(runtime::check(*archive, named, Needs::Rke2 { cni: None }));
                }
            }
        }
    }

    fn missing(&self, Request { name, origin, .. }: &Request) -> Finding {
        let platforms = some_of(self.platforms_of(name));
        if !platforms.is_empty() {
            let own = self.architecture;
            let cause = format!("it asks for {name} for linux/{own}, but the archives have it for {platforms}");
            return code::IMAGE_MISSING.at(origin, cause);
        }
        let others = some_of(self.runtime_images());
        if name.is_runtime() && !others.is_empty() {
            return code::RELEASE_MIXED.at(origin, format!("it asks for {name}, but the archives hold {others}"));
        }
        let code = if name.is_runtime() { code::RUNTIME_MISSING } else { code::IMAGE_MISSING };
        let finding = code.at(origin, format!("it asks for {name}, which no archive holds"));
        finding.fix("add the release's core images, or make the folder with `rke2-xtask kit`")
    }
}
