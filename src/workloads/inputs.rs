//! What is to be packed: the names in some lists, and the images in some archives.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::archives::gather;
use super::list;
use crate::Result;
use crate::base::digest::Digest;
use crate::base::error::{Context, bail, collect_all};
use crate::base::parallel;
use crate::images::attachments::{self, subject_of};
use crate::images::choose::{PlatformOrigin, is_shared_pause};
use crate::images::image::ImageTree;
use crate::images::load::{Loaded, Purpose, filtered};
use crate::images::pull::{Form, Selection};
use crate::images::source::ImageSource;
use crate::io::file_kind::FileKind;
use crate::io::net::Mirror;
use crate::io::session::Session;
use crate::io::slices;
use crate::model::name::ImageName;
use crate::model::name_filter::NameFilter;
use crate::model::platform::NodePlatform;

pub(crate) struct Inputs<'a> {
    /// Runtime images first, and otherwise in the order given.
    pub sources: Vec<Result<ImageSource<'a>>>,
    /// What a digest names or a signature is about in the archives, and so must keep its bytes.
    pub exact: BTreeSet<Digest>,
    /// The names that a list asks for, by their canonical spelling.
    listed: BTreeSet<String>,
    mirrors: &'a [Mirror],
}

impl<'a> Inputs<'a> {
    /// `names` go before what `paths` give. What has no name in its archive gets `given`.
    pub fn read(
        session: &'a Session,
        mut names: Vec<ImageName>,
        paths: &[PathBuf],
        given: Option<&ImageName>,
        filter: &NameFilter,
        mirrors: &'a [Mirror],
    ) -> Result<Self> {
        let (archives, lists): (Vec<_>, Vec<_>) = paths.iter().cloned().partition(|path| is_archive(path));
        let lists = lists.iter().map(|file| list::read(&session.report, file));
        names.extend(collect_all(lists, |_| "the lists cannot be read".into())?.concat());
        let listed = names.iter().map(ImageName::canonical).collect();
        let (loaded, failures) = gather(session, &archives, Purpose::Repack, given)?;
        collect_all(failures.into_iter().map(Err::<(), _>), |_| "the archives cannot be read".into())?;
        filter.check(&session.report, &Vec::from_iter(names.iter().chain(loaded.iter().map(|it| &it.name))))?;
        if names.is_empty() && loaded.is_empty() {
            bail!("the lists name no image"; "write one name a line");
        }
        names.retain(|name| filter.takes(name));
        let loaded = filtered(loaded, filter);
        let exact =
            loaded.iter().flat_map(|it| [it.name.digest, subject_of(&it.name, &it.tree.root)]).flatten().collect();

        let mut held = merged(session, &loaded)?;
        names.extend(loaded.into_iter().map(|it| it.name));
        if names.is_empty() {
            bail!("--exclude leaves no image");
        }
        // A name that an archive holds is taken from there, even if a list has it too.
        let mut jobs = Vec::new();
        for name in list::arrange(names)? {
            let tree = held.remove(&name.pinned().unwrap_or_else(|| name.canonical()));
            jobs.push((name, tree));
        }
        let sources = parallel::map(parallel::TRANSFERS, &jobs, |(name, tree)| match tree {
            Some(tree) => Ok(ImageSource::loaded(name.clone(), tree.clone())),
            None => ImageSource::resolve(session, name, None, mirrors),
        });
        Ok(Self { sources, exact, listed, mirrors })
    }

    /// Turns to the registry for each listed tag that the archives hold only for other platforms than the nodes'.
    ///
    /// A kit's images need not suit all of its nodes. It gives no `origin`, and a registry's failure is then only a warning.
    pub fn complete(
        &mut self,
        session: &'a Session,
        platforms: &[NodePlatform],
        form: Form,
        origin: Option<PlatformOrigin>,
    ) {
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
                Some(Err(error)) if origin.is_none() => session.report.warn(error),
                Some(source) => *slot = source,
                None => {}
            }
        }
    }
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

pub(crate) fn is_archive(path: &Path) -> bool {
    let kind = FileKind::of(path, true);
    matches!(kind, FileKind::Archive | FileKind::Layout) || slices::whole_of(path).is_some()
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
