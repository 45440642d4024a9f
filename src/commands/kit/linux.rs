//! A kit's `linux-<arch>` folder, which is an artifact path for RKE2's `install.sh`.

use std::collections::BTreeSet;

use super::asked::Requests;
use super::release::{Fetched, ReleaseFiles};
use super::workloads::Workloads;
use super::writer::{KitWriter, load_archive, unpacked};
use crate::Result;
use crate::base::error::{Context, bail, collect_all};
use crate::base::files::{DOCUMENT_LIMIT, decode_text};
use crate::base::parallel;
use crate::folder::records::{Group, LeftOut};
use crate::images::catalog::Catalog;
use crate::images::image::{Image, Named};
use crate::images::scan::{BUNDLED_BINARY, Depth, Scan};
use crate::io::exe::Agent;
use crate::io::session::Session;
use crate::io::store::Blob;
use crate::model::linux::{self, INSTALL_SCRIPT, images_stem};
use crate::model::name::{ImageName, listed_names};
use crate::model::platform::NodePlatform;
use crate::node::choice::{self, Choice, GroupLists};
use crate::node::needs::CORE;
use crate::node::{Site, rancher};

/// What the sites run on one architecture, and which of the release's files have it.
pub(super) struct LinuxPlan<'a> {
    pub architecture: &'a str,
    pub release: ReleaseFiles<'a>,
    /// The release's lists. They travel along, for `verify`.
    pub lists: Fetched,
    pub groups: Vec<Group>,
    pub left_out: Vec<LeftOut>,
    pub overrides: Vec<ImageName>,
    /// The runtime image first, since a node reads the archive from its start to find that one.
    images: Vec<ImageName>,
    archives: BTreeSet<String>,
}

impl<'a> LinuxPlan<'a> {
    /// Fetches nothing but the lists.
    pub fn new(session: &Session, release: ReleaseFiles<'a>, architecture: &'a str, sites: &[Site]) -> Result<Self> {
        if !release.has(&linux::tarball(architecture)) {
            return Err(release.lacks(&linux::tarball(architecture)));
        }
        let (lists, by_group) = read_lists(session, &release, architecture)?;
        let place = format!("{}, for {architecture},", release.origin.label());
        let choices = sites.iter().map(|site| Choice::complete(site, &by_group, &place));
        let choices = collect_all(choices, |_| "the sites need images that the release lacks".into())?;
        let mut plan = Self {
            architecture,
            release,
            lists,
            groups: Vec::new(),
            left_out: Vec::new(),
            overrides: Vec::new(),
            images: Vec::new(),
            archives: BTreeSet::new(),
        };
        for choice in choices {
            plan.add(choice)?;
        }
        for (group, image) in sites.iter().flat_map(choice::overrides).chain(rancher::installer(sites, &plan.images)) {
            plan.groups.push(group);
            plan.overrides.push(image);
        }
        let mut seen = BTreeSet::new();
        plan.images.retain(|name| seen.insert(name.canonical()));
        plan.images.sort_by_key(|name| (!name.is_runtime(), name.canonical()));
        // A key may name one of the release's own images, which then needs no registry.
        plan.overrides
            .retain(|name| !plan.images.iter().any(|held| sites.iter().any(|site| site.takes_for(name, held))));
        // What one site leaves out, another may run.
        plan.left_out.retain(|left_out| !plan.images.iter().any(|name| name.to_string() == left_out.image));
        Ok(plan)
    }

    fn add(&mut self, choice: Choice) -> Result<()> {
        for (group, images) in choice.listed.into_iter().filter(|(_, images)| !images.is_empty()) {
            let stem = images_stem(Some(&group.name), self.architecture);
            let is_in_main = [CORE, "canal"].contains(&group.name.as_str());
            let main = self.release.archive(&images_stem(None, self.architecture)).filter(|_| is_in_main);
            let Some(archive) = self.release.archive(&stem).or(main) else {
                let Group { name, reason } = group;
                return Err(self
                    .release
                    .lacks(&(stem + ".tar.zst"))
                    .context(format!("{name} is needed because {reason}")));
            };
            self.archives.insert(archive);
            self.images.extend(images);
            self.groups.push(group);
        }
        self.left_out.extend(choice.left_out);
        Ok(())
    }

    pub fn folder(&self) -> String {
        format!("linux-{}", self.architecture)
    }

    /// The version that the API server reports, such as `v1.34.2+rke2r1`, by the runtime image's tag.
    pub fn kubernetes(&self) -> Option<String> {
        let tag = self.images.iter().find(|name| name.is_runtime())?.tag.as_ref()?;
        Some(format!("{}+{}", tag.split_once('-')?.0, tag.rsplit_once('-')?.1))
    }

    pub fn nodes(&self) -> Result<NodePlatform> {
        format!("linux/{}", self.architecture).parse()
    }

    pub fn fetch(&self) -> Result<Fetched> {
        let names: Vec<String> = self.archives.iter().cloned().chain([linux::tarball(self.architecture)]).collect();
        self.release.files(&names)
    }

    /// The servers' binary.
    pub fn binary(&self, session: &Session, fetched: &Fetched) -> Result<Agent> {
        let name = linux::tarball(self.architecture);
        let file = fetched.get(&name).context(|| "the tarball was not fetched")?;
        let scan = Scan::of_blob(&session.report, &name, file, None)?;
        let agent = scan.members.binary.context(|| format!("{name} has no {BUNDLED_BINARY}"))?;
        agent.context(|| format!("cannot read {BUNDLED_BINARY} in {name}"))
    }

    pub fn write(
        &self,
        writer: &mut KitWriter,
        fetched: &Fetched,
        script: &Blob,
        workloads: &Workloads,
        requests: &Requests,
    ) -> Result<()> {
        let (session, folder, architecture) = (writer.packer.session, self.folder(), self.architecture);
        let archives: Vec<_> = fetched.iter().filter(|(name, _)| self.archives.contains(*name)).collect();
        // Each reader holds a 32 MiB window, so their number does not follow the cores.
        let loaded = parallel::try_map(2, &archives, |(name, archive)| load_archive(session, name, archive))?;
        writer.note_sources(loaded.iter().flatten());
        let mut images = Vec::new();
        for name in &self.images {
            let Some(found) = loaded.iter().flatten().find(|it| it.name.canonical() == name.canonical()) else {
                bail!(
                    "the release's lists have {name}, but its archives do not";
                    "take the lists and the archives from one release"
                );
            };
            images.push((name.clone(), found));
        }
        let nodes = self.nodes()?;
        let workloads = workloads.pull_for(session, &nodes)?;
        let mut unlisted = requests.fetch_unlisted(writer, &images, &workloads, &nodes)?;
        let mut images = unpacked(session, &images, &nodes)?;
        images.append(&mut unlisted);
        requests.add_names(&mut images)?;
        if linux::script_copies_groups(&decode_text(&script.read(DOCUMENT_LIMIT)?)?) {
            writer.archives(&images, writer.split, |part| self.archive_name(part))?;
            writer.archives(&workloads, writer.split, |part| {
                self.archive_name(Some(&part.map_or("workloads".into(), |part| format!("workloads-{part}"))))
            })?;
        } else {
            self.write_one_archive(writer, images, workloads)?;
        }
        let tarball = linux::tarball(architecture);
        writer
            .file(&format!("{folder}/{tarball}"), fetched.get(&tarball).context(|| "the tarball was not fetched")?)?;
        writer.program(&format!("{folder}/{INSTALL_SCRIPT}"), script)?;
        writer.checksums(&folder, &linux::checksums(architecture))
    }

    fn archive_name(&self, group: Option<&str>) -> String {
        format!("{}/{}.tar.zst", self.folder(), images_stem(group, self.architecture))
    }

    /// For an `install.sh` that installs the main archive alone.
    fn write_one_archive(&self, writer: &mut KitWriter, mut images: Vec<Named>, workloads: Vec<Named>) -> Result<()> {
        for workload in workloads {
            let name = workload.names.first().map(ImageName::canonical);
            let namesake = images.iter().find(|it| it.names.first().map(ImageName::canonical) == name);
            match namesake.zip(name) {
                None => images.push(workload),
                Some((own, _)) if own.chosen().map(Image::id) == workload.chosen().map(Image::id) => {}
                Some((_, name)) => bail!(
                    "--images and the release have different images under the name {name}";
                    "give your image another name, or leave it out"
                ),
            }
        }
        writer.archives(&images, writer.split, |part| self.archive_name(part))?;
        if writer.images.contains_key(&self.archive_name(Some("part2"))) {
            bail!(
                "the Linux images need several archives under --split, but this {INSTALL_SCRIPT} installs only one";
                "raise --split, or make the kit from a folder that has the {INSTALL_SCRIPT} of v1.31.0 or later"
            );
        }
        Ok(())
    }
}

/// The list files, and the images of each group.
fn read_lists(session: &Session, release: &ReleaseFiles, architecture: &str) -> Result<(Fetched, GroupLists)> {
    let group_of = |name: &str| {
        let (group, suffix) = linux::group_in(name, architecture).filter(|(group, _)| *group != "all")?;
        Some((group.to_owned(), suffix == ".txt"))
    };
    let names = release.names().filter(|name| group_of(name).is_some_and(|(_, is_list)| is_list));
    let files = release.files(&names.map(str::to_owned).collect::<Vec<_>>())?;
    let mut lists = GroupLists::new();
    for (name, file) in &files {
        let text = decode_text(&file.read(DOCUMENT_LIMIT)?).context(|| name)?;
        let images = listed_names(&text).map(|(line, image)| image.context(|| format!("{name}:{line}")));
        if let Some((group, _)) = group_of(name) {
            lists.insert(group, images.collect::<Result<_>>()?);
        }
    }
    if release.origin.tag().is_some() {
        return Ok((files, lists));
    }
    // People often download only the archives, and those say what they hold.
    for (group, _) in release.names().filter_map(group_of) {
        let archive = release.archive(&images_stem(Some(&group), architecture));
        if let Some(archive) = archive.filter(|_| !lists.contains_key(&group)) {
            lists.insert(group, names_in(session, release, &archive)?);
        }
    }
    let is_complete = lists.contains_key(CORE) && lists.contains_key("canal");
    if let Some(main) = release.archive(&images_stem(None, architecture)).filter(|_| !is_complete) {
        let is_canals = |name: &ImageName| ["hardened-calico", "hardened-flannel"].contains(&name.base_name());
        let (canal, core) = names_in(session, release, &main)?.into_iter().partition(is_canals);
        lists.entry(CORE.into()).or_insert(core);
        lists.entry("canal".into()).or_insert(canal);
    }
    Ok((files, lists))
}

fn names_in(session: &Session, release: &ReleaseFiles, archive: &str) -> Result<Vec<ImageName>> {
    let scan = Scan::of_path(&session.report, release.file(archive)?.path(), Depth::Names, None)?;
    let catalog = Catalog::of(&scan.members);
    let tags = catalog.tagged().iter().flat_map(|entry| &entry.tags);
    let names: Vec<ImageName> = tags.filter_map(|tag| tag.parse().ok()).collect();
    if names.is_empty() {
        bail!("{archive} names no image in its manifest.json"; "`rke2-xtask verify` lists each fault with its fix");
    }
    Ok(names)
}
