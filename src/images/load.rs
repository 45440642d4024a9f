//! Taking the sound images out of an archive or layout folder, with their bytes at hand.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::attachments::subject_of;
use super::catalog::{Catalog, NESTING_LIMIT, Record, Tagged};
use super::flaws::{Flaw, FlawFinder, FlawKind};
use super::image::{Image, ImageTree};
use super::naming::Namer;
use super::scan::{Damage, Keeper, Scan};
use crate::base::digest::Digest;
use crate::base::error::{Context, bail};
use crate::base::shell::quoted_path;
use crate::base::text::some_of;
use crate::io::session::Session;
use crate::io::store::Blob;
use crate::model::name::ImageName;
use crate::model::name_filter::NameFilter;
use crate::model::platform::PlatformFacts;
use crate::model::signature;
use crate::{Error, Result};

/// What the images are loaded for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// They go to a registry as they are, so nothing may be in doubt.
    Push,
    /// They go into a new archive, so where `index.json` is at fault, `manifest.json` may stand in.
    Repack,
}

/// What one name stands for in an archive.
pub(crate) struct Loaded {
    pub name: ImageName,
    /// Its images are the complete ones. The others count as absent.
    pub tree: ImageTree,
    /// Whether its documents are the archive's own. A docker archive has none, so they are made for it.
    pub is_original: bool,
    /// The archive that holds it.
    pub file: PathBuf,
}

/// Each name in the archive, or why it cannot be had. Messages call the archive `name`.
pub(crate) fn load(session: &Session, name: &str, archive: &Blob) -> Result<Vec<Result<Loaded>>> {
    let keeper = Keeper::new(&session.store, archive.path(), false)?;
    let scan = Scan::of_blob(&session.report, name, archive, Some(&keeper))?;
    Ok(load_scanned(session, name.as_ref(), &scan, &Catalog::of(&scan.members), Purpose::Repack, None))
}

/// The same for an archive that was scanned with a [`Keeper`]. What has no name gets `given`.
pub(crate) fn load_scanned(
    session: &Session,
    path: &Path,
    scan: &Scan,
    catalog: &Catalog,
    purpose: Purpose,
    given: Option<&ImageName>,
) -> Vec<Result<Loaded>> {
    let loader = Loader { session, path, purpose, given, flaws: FlawFinder::new(&scan.members) };
    let loaded = read(&loader, scan, catalog).unwrap_or_else(|error| vec![Err(error)]);
    loaded.into_iter().flat_map(split_referrers).map(|image| image.context(|| path.display())).collect()
}

/// An archive holds `name:tag@digest` as two names. Where they agree, a pattern for both becomes one for the tag.
pub(crate) fn spelled_for(loaded: &[Loaded], filter: &NameFilter) -> NameFilter {
    filter.unpinned(&Vec::from_iter(loaded.iter().map(|it| (&it.name, it.tree.root.digest))))
}

/// What the filter takes. A signature or another attachment goes with its image, and so does the image's digest.
pub(crate) fn filtered(mut loaded: Vec<Loaded>, filter: &NameFilter) -> Vec<Loaded> {
    let mut holders = BTreeMap::<_, Vec<&Loaded>>::new();
    for image in &loaded {
        for document in image.tree.documents() {
            holders.entry((&image.name.repository, document.digest)).or_default().push(image);
        }
    }
    let verdicts: Vec<bool> = loaded.iter().map(|image| is_taken(image, filter, &holders, 0)).collect();
    let mut verdicts = verdicts.into_iter();
    loaded.retain(|_| verdicts.next() == Some(true));
    loaded
}

fn is_taken(
    image: &Loaded,
    filter: &NameFilter,
    holders: &BTreeMap<(&String, Digest), Vec<&Loaded>>,
    depth: usize,
) -> bool {
    let Loaded { name, tree, .. } = image;
    let subject = subject_of(name, &tree.root).filter(|_| tree.is_artifact() && depth < NESTING_LIMIT);
    let mut owners =
        subject.or(name.digest).and_then(|it| holders.get(&(&name.repository, it))).cloned().unwrap_or_default();
    owners.retain(|owner| subject.is_some() || owner.name.digest.is_none());
    if owners.is_empty() {
        return filter.takes(name);
    }
    let is_asked_for =
        !filter.only.is_empty() && filter.takes(name) && !owners.iter().any(|it| filter.excludes(&it.name));
    is_asked_for || !filter.excludes(name) && owners.iter().any(|owner| is_taken(owner, filter, holders, depth + 1))
}

fn read(loader: &Loader, scan: &Scan, catalog: &Catalog) -> Result<Vec<Result<Loaded>>> {
    check_whole(scan, catalog, loader.purpose)?;
    let mut loaded = loader.of_catalog(catalog);
    if loaded.is_empty() {
        bail!("it is no image archive: neither manifest.json nor index.json lists an image");
    }
    if loader.purpose == Purpose::Push && loaded.iter().all(Result::is_ok) {
        // A damaged member that no image uses still shows that the copy went wrong.
        loaded.extend(loader.flaws.damaged_members().take(1).map(|flaw| Err(refusal(&[flaw]))));
    }
    Ok(loaded)
}

fn check_whole(scan: &Scan, catalog: &Catalog, purpose: Purpose) -> Result<()> {
    match &scan.damage {
        Some(damage @ Damage::OverLimit(_)) => bail!("{}", damage.cause(); "split it into smaller archives"),
        Some(damage) => bail!("{}", damage.cause(); "copy the archive again"),
        None => {}
    }
    if let Some(name) = scan.members.repeated.first() {
        bail!("it holds two different files named {name}"; "save the images again");
    }
    match catalog.faults.first() {
        Some(fault) if purpose == Purpose::Push || catalog.tagged().is_empty() => {
            bail!("it is damaged: {fault}"; "`rke2-xtask verify` lists each fault with its fix")
        }
        _ => Ok(()),
    }
}

struct Loader<'a> {
    session: &'a Session,
    path: &'a Path,
    purpose: Purpose,
    given: Option<&'a ImageName>,
    flaws: FlawFinder<'a>,
}

impl Loader<'_> {
    /// `index.json` goes first, as it has the original manifests. `manifest.json` adds whatever that one lacks.
    fn of_catalog(&self, catalog: &Catalog) -> Vec<Result<Loaded>> {
        let mut tagged = BTreeMap::new();
        for entry in catalog.tagged() {
            for name in entry.tags.iter().filter_map(|tag| tag.parse::<ImageName>().ok()) {
                tagged.insert(name.canonical(), entry);
            }
        }
        let namer = Namer::new(catalog, self.given);
        let (mut loaded, mut indexed, mut passed_over) = (Vec::new(), BTreeSet::new(), Vec::new());
        for record in catalog.all_records() {
            match namer.names(record) {
                Ok(names) if names.is_empty() => passed_over.extend(record.bare_tag()),
                Ok(names) => {
                    for name in names {
                        indexed.insert(name.canonical());
                        let twin = tagged.get(&name.canonical()).copied();
                        loaded.push(self.of_record(&name, record, twin).context(|| &name));
                    }
                }
                Err(error) => loaded.push(Err(error)),
            }
        }
        if !passed_over.is_empty() {
            let tags = some_of(passed_over);
            self.session.report.warn(format!("{} also has the tags {tags}, which are left out", self.path.display()));
        }
        let recorded: BTreeSet<_> = catalog.all_records().iter().flat_map(Record::carried).map(Image::id).collect();
        for entry in catalog.tagged() {
            if entry.tags.is_empty() && !recorded.contains(&entry.image.id()) {
                loaded.push(self.of_untagged(entry));
            }
            for tag in &entry.tags {
                match tag.parse::<ImageName>() {
                    Ok(name) if indexed.contains(&name.canonical()) => {}
                    // hauler makes up such a tag for an image that a digest names. Registries list referrers under it.
                    Ok(name) if is_digest_tag(&name) && recorded.contains(&entry.image.id()) => {}
                    Ok(name) => loaded.push(self.of_tagged(&name, entry).context(|| &name)),
                    Err(error) => loaded.push(Err(error)),
                }
            }
        }
        loaded
    }

    /// `twin` is the entry of the same name in `manifest.json`.
    fn of_record(&self, name: &ImageName, record: &Record, twin: Option<&Tagged>) -> Result<Loaded> {
        let sound_twin = twin.filter(|twin| self.flaws.of_tagged(twin).is_empty());
        let flaws = self.flaws.of_record(record);
        let tree = match (&record.tree, sound_twin) {
            (Some(tree), _) if flaws.is_empty() => tree,
            (_, Some(twin)) if self.purpose == Purpose::Repack => {
                let warning =
                    format!("{}: taking {name} from manifest.json, because {}", self.path.display(), refusal(&flaws));
                self.session.report.warn(warning);
                return self.of_tagged(name, twin);
            }
            (_, Some(_)) => {
                let mend = format!(
                    "its manifest.json is sound, so `rke2-xtask airgap {} --out mended.tar` mends it",
                    quoted_path(self.path)
                );
                return Err(flaws
                    .iter()
                    .map(|flaw| &flaw.cause)
                    .fold(Error::new("index.json is damaged"), Error::because)
                    .hint(mend));
            }
            (_, None) => return Err(refusal(&flaws)),
        };
        if let Some(twin) = twin {
            if !tree.images.iter().any(|image| image.id() == twin.image.id() || image.is_artifact) {
                bail!("manifest.json and index.json give it different content"; "save the image again");
            }
            if sound_twin.is_none() && self.purpose == Purpose::Push && !tree.is_artifact() {
                return Err(refusal(&self.flaws.of_tagged(twin)));
            }
        }
        let mut tree = tree.clone();
        for image in tree.images.extract_if(.., |image| !image.is_complete()) {
            tree.absent.push(image.manifest.entry(image.platform));
        }
        if !tree.is_whole() {
            let platforms = tree.images.iter().filter_map(|image| Some(image.platform.as_ref()?.label()));
            let platforms = some_of(platforms);
            self.session.report.warn(format!("of {name}, {} holds only {platforms}", self.path.display()));
        }
        Ok(Loaded { name: name.clone(), tree, is_original: true, file: self.path.to_owned() })
    }

    fn of_untagged(&self, entry: &Tagged) -> Result<Loaded> {
        match self.given {
            Some(name) => self.of_tagged(name, entry).context(|| name),
            None => bail!(
                "the image {} has no name in the archive", entry.image.id();
                "give it one with --name, such as acme/web:1"
            ),
        }
    }

    fn of_tagged(&self, name: &ImageName, entry: &Tagged) -> Result<Loaded> {
        let flaws = self.flaws.of_tagged(entry);
        if !flaws.is_empty() {
            return Err(refusal(&flaws));
        }
        if entry.image.diff_ids.is_none() {
            bail!("its config describes no image, and a docker archive cannot hold anything else"; "save it as an OCI layout");
        }
        Ok(Loaded {
            name: name.clone(),
            tree: ImageTree::lone(entry.image.clone()),
            is_original: false,
            file: self.path.to_owned(),
        })
    }
}

fn is_digest_tag(name: &ImageName) -> bool {
    name.tag.as_deref().and_then(signature::subject_of_tag).is_some()
}

/// Gives referrers a name of their own, where the index that lists them does not go along.
fn split_referrers(loaded: Result<Loaded>) -> Vec<Result<Loaded>> {
    let Ok(holder @ Loaded { name, tree, .. }) = &loaded else { return vec![loaded] };
    // A registry without the referrers API lists them in an index under a tag. That list is made anew where they go.
    if is_digest_tag(name) && tree.root.is_index() && tree.nested.is_empty() && tree.is_whole() {
        return tree.images.iter().map(|image| by_digest(holder, image)).collect();
    }
    let mut referrers = Vec::new();
    for image in tree.images.iter().filter(|_| !tree.is_whole()) {
        if tree.images.iter().any(|subject| image.manifest.subject == Some(subject.manifest.digest)) {
            referrers.push(by_digest(holder, image));
        }
    }
    std::iter::once(loaded).chain(referrers).collect()
}

fn by_digest(holder: &Loaded, image: &Image) -> Result<Loaded> {
    let name = holder.name.with_digest(image.manifest.digest)?;
    Ok(Loaded { name, tree: ImageTree::lone(image.clone()), is_original: true, file: holder.file.clone() })
}

fn refusal(flaws: &[Flaw]) -> Error {
    let is_cut = flaws.iter().all(|flaw| matches!(flaw.kind, FlawKind::BlobMissing | FlawKind::BaseLayerMissing));
    let summary = if is_cut { "it is incomplete, or cut short" } else { "it is damaged" };
    let causes = flaws.iter().take(5).map(|flaw| &flaw.cause);
    causes.fold(Error::new(summary), Error::because).hint("copy the archive again, or save the image again")
}
