//! What is to be packed: the names that a deployment has, and the images in some archives.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::archives::gather;
use super::deployment::{Deployment, InputCount};
use super::list;
use crate::base::digest::Digest;
use crate::base::error::{Context, bail, collect_all};
use crate::base::parallel;
use crate::images::attachments::{self, subject_of};
use crate::images::choose::{PlatformOrigin, is_shared_pause};
use crate::images::image::ImageTree;
use crate::images::load::{Loaded, Purpose, filtered, spelled_for};
use crate::images::pull::{Form, Selection};
use crate::images::source::ImageSource;
use crate::io::file_kind::name_of;
use crate::io::net::Mirror;
use crate::io::session::Session;
use crate::model::name::ImageName;
use crate::model::name_filter::NameFilter;
use crate::model::oci::Os;
use crate::model::platform::NodePlatform;
use crate::{Error, Result};

pub(crate) struct Inputs<'a> {
    /// Runtime images first, and otherwise in the order given.
    pub sources: Vec<Result<ImageSource<'a>>>,
    /// What a digest names or a signature is about in the archives, and so must keep its bytes.
    pub exact: BTreeSet<Digest>,
    /// Without what the filter left out.
    pub deployment: Deployment,
    /// The names that it left out.
    pub excluded: BTreeSet<String>,
    /// Why pods may need images that these inputs lack. The tool cannot know whether they do.
    pub unchecked: BTreeSet<String>,
    /// For each name in the archives, by its canonical spelling, the file's name and whether it has digests.
    holders: BTreeMap<String, (String, bool)>,
    /// The names that a list asks for, by their canonical spelling.
    listed: BTreeSet<String>,
    mirrors: &'a [Mirror],
}

impl<'a> Inputs<'a> {
    /// `names` go before those of the deployment. What has no name in its archive gets `given`.
    pub fn read(
        session: &'a Session,
        mut names: Vec<ImageName>,
        mut deployment: Deployment,
        given: Option<&ImageName>,
        filter: &NameFilter,
        mirrors: &'a [Mirror],
    ) -> Result<Self> {
        names.extend(deployment.mentions.iter().map(|mention| mention.name.clone()));
        let charts_in_registries = deployment.charts.iter().filter(|chart| chart.artifact.is_none());
        names.extend(charts_in_registries.map(|chart| chart.reference.clone()));
        let listed = names.iter().map(ImageName::canonical).collect();
        let (loaded, failures) = gather(session, &deployment.archives, Purpose::Repack, given)?;
        collect_all(failures.into_iter().map(Err::<(), _>), |_| "the archives cannot be read".into())?;
        let filter = &spelled_for(&loaded, filter);
        deployment.counts.extend(deployment.archives.iter().map(|path| count(path, &loaded)));
        let holders = loaded.iter().map(|it| (it.name.canonical(), (name_of(&it.file), it.is_original))).collect();

        let charts = deployment.charts.iter().map(|chart| &chart.reference);
        let all: Vec<_> = names.iter().chain(loaded.iter().map(|it| &it.name)).chain(charts).collect();
        let untagged = deployment.gaps.iter().filter_map(|gap| gap.untagged.as_ref());
        filter.check(&session.report, &all.iter().copied().chain(untagged).collect::<Vec<_>>())?;
        let unchecked = open_gaps(&deployment, &all, filter);
        let excluded = all.into_iter().filter(|name| filter.excludes(name)).map(ImageName::canonical).collect();
        deployment.mentions.retain(|mention| filter.takes(&mention.name));
        deployment.charts.retain(|chart| filter.takes(&chart.reference));
        names.retain(|name| filter.takes(name));
        let loaded = filtered(loaded, filter);
        let exact =
            loaded.iter().flat_map(|it| [it.name.digest, subject_of(&it.name, &it.tree.root)]).flatten().collect();

        let mut held = merged(session, &loaded)?;
        names.extend(loaded.into_iter().map(|it| it.name));
        // A name that an archive holds is taken from there, even if a list has it too.
        let mut jobs = Vec::new();
        for name in list::arrange(names)? {
            let tree = held.remove(&name.pinned().unwrap_or_else(|| name.canonical()));
            jobs.push((name, tree));
        }
        let sources = parallel::map(parallel::TRANSFERS, &jobs, |(name, tree)| match tree {
            Some(tree) => Ok(ImageSource::loaded(name.clone(), tree.clone())),
            None => ImageSource::resolve(session, name, None, mirrors)
                .map_err(|error| deployment.blame(name, error))
                .map_err(|error| offer_archive(session, error)),
        });
        Ok(Self { sources, exact, deployment, excluded, unchecked, holders, listed, mirrors })
    }

    /// Adds names that no filter applies to.
    pub fn add(&mut self, session: &'a Session, mut names: Vec<ImageName>) {
        self.listed.extend(names.iter().map(ImageName::canonical));
        let mut seen = BTreeSet::new();
        names.retain(|name| seen.insert(name.canonical()) && !self.names().any(|held| held.answers_to(name)));
        let mirrors = self.mirrors;
        let sources =
            parallel::map(parallel::TRANSFERS, &names, |name| ImageSource::resolve(session, name, None, mirrors));
        self.sources.splice(0..0, sources);
    }

    pub fn names(&self) -> impl Iterator<Item = &ImageName> {
        self.sources.iter().flatten().map(|source| &source.name)
    }

    /// The charts that no registry or archive gave as artifacts. Nobody can have signed these.
    pub fn unsigned_charts(&self) -> Vec<ImageSource<'a>> {
        let charts = self.deployment.charts.iter().filter(|it| !self.holders.contains_key(&it.reference.canonical()));
        charts.filter_map(|chart| Some(ImageSource::loaded(chart.reference.clone(), chart.artifact.clone()?))).collect()
    }

    /// The registry or the name of the file that `source` is from, and its digest there.
    pub fn origin_of(&self, source: &ImageSource) -> (String, Option<Digest>) {
        let name = source.name.canonical();
        let holder = [Some(name.clone()), source.name.pinned()].into_iter().find_map(|it| self.holders.get(&it?));
        let chart = self.deployment.charts.iter().find(|chart| chart.reference.canonical() == name);
        match (holder, chart) {
            (Some((file, has_digests)), _) if source.is_loaded() => {
                (file.clone(), has_digests.then_some(source.root.digest))
            }
            (_, Some(chart)) if source.is_loaded() => (chart.source.clone().unwrap_or(chart.file_name()), None),
            _ => (source.name.registry.clone(), Some(source.root.digest)),
        }
    }

    /// Refuses each pod that selects a system for which its image has nothing, or for which `is_packed` denies it.
    pub fn check_pods(&self, is_packed: impl Fn(&ImageSource, &Os) -> bool) -> Result<()> {
        let mut sources = BTreeMap::new();
        for source in self.sources.iter().flatten() {
            // `name:tag@digest` stands for that tag too.
            sources.extend(source.name.tagged().into_iter().chain([source.name.canonical()]).map(|it| (it, source)));
        }
        let mut errors = Vec::new();
        for mention in &self.deployment.mentions {
            let (Some(system), Some(source)) = (&mention.system, sources.get(&mention.name.canonical())) else {
                continue;
            };
            if !source.offers()?.iter().any(|(platform, _)| platform.os == *system) || !is_packed(source, system) {
                let nodes = if *system == Os::Windows { "Windows" } else { "Linux" };
                let cause = format!("the pod selects {nodes} nodes, and {} has no image for them", mention.name);
                let hint = "correct the image or the pod's selector, or leave the image out with --exclude";
                errors.push(Err::<(), _>(Error::new(cause).hint(hint).context(&mention.place)));
            }
        }
        collect_all(errors, |count| format!("{count} pods would not start, so nothing was written")).map(drop)
    }

    /// Turns to the registry for each listed tag that the archives hold only for other platforms than the nodes'.
    ///
    /// A kit's images need not suit all of its nodes. It gives no `origin`, and then only notes a registry's failure.
    pub fn complete(
        &mut self,
        session: &'a Session,
        platforms: &[NodePlatform],
        form: Form,
        origin: Option<PlatformOrigin>,
    ) {
        let mut unanswered = Vec::new();
        for slot in &mut self.sources {
            let Ok(held) = slot else { continue };
            // A digest has one meaning, and so has the tag of a Windows runtime image.
            let is_settled = held.name.digest.is_some() || held.name.is_windows_runtime();
            if !held.is_loaded() || is_settled || !self.listed.contains(&held.name.canonical()) {
                continue;
            }
            match completed(session, self.mirrors, held, platforms, form, origin.is_some_and(PlatformOrigin::is_flag))
                .transpose()
            {
                Some(Err(_)) if origin.is_none() => unanswered.push(held.name.to_string()),
                Some(source) => *slot = source,
                None => {}
            }
        }
        if !unanswered.is_empty() {
            let names = unanswered.join(", ");
            self.unchecked
                .insert(format!("the archives held these for only some nodes, and no registry gave more: {names}"));
        }
    }
}

fn offer_archive(session: &Session, error: Error) -> Error {
    if session.settings.offline { error.hint("or give an archive that holds it as one more input") } else { error }
}

/// The gaps that stay. A name with no tag is settled once another input gives it one, or the filter leaves it out.
fn open_gaps(deployment: &Deployment, names: &[&ImageName], filter: &NameFilter) -> BTreeSet<String> {
    let repositories: BTreeSet<_> = names.iter().map(|name| (&name.registry, &name.repository)).collect();
    let open = deployment.gaps.iter().filter(|gap| match &gap.untagged {
        Some(name) => filter.takes(name) && !repositories.contains(&(&name.registry, &name.repository)),
        None => true,
    });
    open.map(|gap| gap.text.clone()).collect()
}

/// What takes the place of `held`, if it lacks a platform that its registry has.
fn completed<'a>(
    session: &'a Session,
    mirrors: &'a [Mirror],
    held: &ImageSource,
    platforms: &[NodePlatform],
    form: Form,
    drops_others: bool,
) -> Result<Option<ImageSource<'a>>> {
    let name = &held.name;
    let tree = held.tree()?;
    let offers = held.offers()?;
    let lacking: Vec<_> = platforms.iter().filter(|nodes| nodes.best(&offers).is_none()).collect();
    let Some(first) = lacking.first().filter(|_| !tree.is_artifact()) else { return Ok(None) };
    let remote = ImageSource::resolve(session, name, None, mirrors)
        .context(|| format!("{name} is listed, and the archives do not hold it for {first}"))?;
    let remote_offers = remote.offers()?;
    let mut selections = Vec::new();
    for nodes in &lacking {
        if nodes.best(&remote_offers).is_some() || is_shared_pause(name) {
            selections.push(Selection::new(&remote, Some(nodes.choose(name, &remote_offers)?), form)?);
        }
    }
    if selections.is_empty() {
        return Ok(None);
    }
    if drops_others && lacking.len() == platforms.len() {
        return Ok(Some(remote));
    }
    let pulled = Selection::pull_all(session, &selections)?;
    let trees: Vec<_> = pulled.iter().map(|named| &named.tree).chain([&tree]).collect();
    Ok(Some(ImageSource::loaded(name.clone(), ImageTree::merge(&trees).context(|| name)?.0)))
}

/// What the archive, kit or set at `path` gave.
fn count(path: &Path, loaded: &[Loaded]) -> InputCount {
    // A record, a checksum file or a slice stands for the archives beside it.
    let is_holder = path.is_dir() || loaded.iter().any(|it| it.file == path);
    let place = if is_holder { path } else { path.parent().unwrap_or(path) };
    let own = loaded.iter().filter(|it| it.file.starts_with(place) && !it.tree.is_artifact());
    let images = own.map(|it| it.name.canonical()).collect::<BTreeSet<_>>().len();
    InputCount { input: path.display().to_string(), images, ..InputCount::default() }
}

/// One tree for each name, by its canonical spelling.
fn merged(session: &Session, loaded: &[Loaded]) -> Result<BTreeMap<String, ImageTree>> {
    let mut by_name = BTreeMap::<String, Vec<&ImageTree>>::new();
    for Loaded { name, tree, .. } in loaded {
        by_name.entry(name.pinned().unwrap_or_else(|| name.canonical())).or_default().push(tree);
    }
    let merge = |(name, trees): (String, Vec<&ImageTree>)| {
        let (tree, is_own_root) = attachments::merge(&session.store, &name, &trees).context(|| &name)?;
        if !is_own_root && name.contains('@') {
            bail!("{name} pins an index, but the archives do not hold all of its images"; "pack it from its registry");
        }
        Ok((name, tree))
    };
    by_name.into_iter().map(merge).collect()
}
