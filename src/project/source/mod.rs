//! Turning a recipe's file lists into files: from disk, Go, URLs, archives and images.

mod fetch;
mod files;
mod members;

use std::collections::BTreeMap;
use std::path::Path;

pub(crate) use fetch::Fetcher;
pub(crate) use files::{Files, check, local_files, paths_with_folders, tar_of};
pub(crate) use members::image_to_read;
use members::{Picked, selected};

use crate::Result;
use crate::base::error::{Context, bail, collect_all};
use crate::base::parallel;
use crate::io::store::Blob;
use crate::model::recipe::{Entry, Source, has_wildcard};
use crate::project::go::{Compiler, Program, require_stamps};
use crate::project::snapshot::Snapshot;

/// The entry that brought each file, by the file's path.
pub(crate) type Providers<'a> = BTreeMap<String, &'a Entry>;

/// The program of a `go` entry, as one build compiles it.
pub(crate) struct Component {
    pub entry: Entry,
    pub program: Program,
}

pub(crate) struct Sources<'a> {
    pub root: &'a Path,
    /// Where the local files are read.
    pub snapshot: &'a Snapshot,
    pub components: &'a [Component],
    pub fetcher: &'a Fetcher<'a>,
    pub compiler: &'a Compiler<'a>,
}

impl Sources<'_> {
    /// Gathers every entry side by side, and reports all that fail.
    pub fn gather<'e>(&self, entries: &'e [Entry]) -> Result<(Files, Providers<'e>)> {
        // Entries that draw on one download or image share one pass through it.
        let mut groups: Vec<Vec<(usize, &Entry)>> = Vec::new();
        for (index, entry) in entries.iter().enumerate() {
            let shares_container =
                |group: &&mut Vec<(usize, &Entry)>| is_same_container(&entry.source, &group[0].1.source);
            match groups.iter_mut().find(shares_container) {
                Some(group) => group.push((index, entry)),
                None => groups.push(vec![(index, entry)]),
            }
        }
        // Go programs wait for their turn, and must not hold up the downloads meanwhile.
        groups.sort_by_key(|group| group.iter().any(|(_, entry)| matches!(entry.source, Source::Go(_))));
        let gather_group = |group: &Vec<(usize, &Entry)>| {
            let members: Vec<&str> = group.iter().filter_map(|(_, entry)| entry.source.member()).collect();
            let (mut found, mut gathered) = (None, Vec::new());
            for &(index, entry) in group {
                gathered.push((index, self.files_of(entry, &members, &mut found)?));
            }
            Ok(gathered)
        };
        let gathered = parallel::map(parallel::TRANSFERS.max(parallel::cores()), &groups, gather_group);
        let mut gathered = collect_all(gathered, |count| format!("{count} inputs could not be had"))?.concat();
        // Back in the recipe's order, so that the later of two entries with one name wins.
        gathered.sort_by_key(|(index, _)| *index);
        let (mut all, mut providers) = (Files::new(), Providers::new());
        for (index, files) in gathered {
            providers.extend(files.keys().map(|path| (path.clone(), &entries[index])));
            all.extend(files);
        }
        Ok((all, providers))
    }

    /// `members` is what the entry's whole group takes from its container, and `found` keeps that for the group.
    fn files_of(&self, entry: &Entry, members: &[&str], found: &mut Option<Picked>) -> Result<Files> {
        let (Entry { to, source }, session) = (entry, self.fetcher.session);
        let mut take = |member: &str, label: &str, open: &dyn Fn() -> Result<Picked>| {
            let found = match found {
                Some(found) => found,
                None => found.insert(open()?),
            };
            place(to, member, label, found)
        };
        match source {
            Source::Path(path) => self.copied_files(to, path).map_err(|error| self.snapshot.blame_originals(error)),
            Source::Go(_) => Ok([(to.clone(), self.compiled(entry)?)].into()),
            Source::Url { download, member: None } => Ok([(to.clone(), self.fetcher.download(download)?)].into()),
            Source::Url { download, member: Some(member) } => take(member, &download.url, &|| {
                members::of_archive(session, &download.url, &self.fetcher.download(download)?, members)
            }),
            Source::Image { image, member } => {
                take(member, image.as_written(), &|| members::of_image(session, &self.fetcher.image(image)?, members))
            }
        }
    }

    fn compiled(&self, entry: &Entry) -> Result<Blob> {
        let planned = self.components.iter().find(|component| component.entry == *entry);
        let program = &planned.context(|| format!("the plan lacks {}", entry.to))?.program;
        let exe = self.compiler.build(program, self.snapshot)?;
        require_stamps(self.compiler, program, self.snapshot, &exe, &Vec::from_iter(program.stamps.keys()))?;
        Ok(exe)
    }

    fn copied_files(&self, to: &str, path: &str) -> Result<Files> {
        let files = local_files(to, &self.snapshot.place(&self.root.join(path)))?;
        files.into_iter().map(|(to, file)| Ok((to, self.fetcher.session.store.file(&file)?))).collect()
    }
}

fn is_same_container(a: &Source, b: &Source) -> bool {
    match (a, b) {
        (Source::Url { download: a, .. }, Source::Url { download: b, .. }) => a == b,
        (Source::Image { image: a, .. }, Source::Image { image: b, .. }) => a == b,
        _ => false,
    }
}

/// Gives the files that `member` selects their paths under `to`.
fn place(to: &str, member: &str, label: &str, found: &Picked) -> Result<Files> {
    let destination = |path: &str| {
        let head = selected(member, path)?;
        let kept_from = if has_wildcard(member) { head.rfind('/').map_or(0, |slash| slash + 1) } else { head.len() };
        Some(format!("{to}/{}", path[kept_from..].trim_start_matches('/')).trim_end_matches('/').to_owned())
    };
    let files: Files = found.iter().filter_map(|(path, blob)| Some((destination(path)?, blob.clone()))).collect();
    if files.is_empty() {
        bail!(
            "{label} has no {member}, which {to} is to come from";
            "its layout may have changed; correct the member's path"
        );
    }
    Ok(files)
}

/// Whether an entry whose files are not known yet could bring `path`.
pub(crate) fn may_bring(entry: &Entry, path: &str) -> bool {
    let Some(below) = path.strip_prefix(&entry.to).and_then(|rest| rest.strip_prefix('/')) else { return false };
    match entry.source.member().filter(|member| has_wildcard(member)) {
        Some(pattern) => selected(pattern.rsplit('/').next().unwrap_or(pattern), below).is_some(),
        None => true,
    }
}
