//! The far side's OLD: checking that it is the right one, and finding the chunks that the delta needs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;

use super::index::{Accepts, DeltaIndex, Need};
use super::pool::{Extent, Pool};
use super::scan::{Scanner, head_of};
use super::tree::Tree;
use super::{APPLY_MEMORY, SCAN_MEMORY};
use crate::base::digest::Digest;
use crate::base::error::Context;
use crate::base::event::Reporter;
use crate::base::parallel;
use crate::{Error, Result};

/// How many wrong files an error lists.
const SHOWN: usize = 3;

pub(super) struct OldFiles<'a> {
    root: &'a Path,
    index: &'a DeltaIndex,
}

impl<'a> OldFiles<'a> {
    /// Fails if a needed file is missing or another one. Sizes are compared first, so that is usually instant.
    pub fn check(root: &'a Path, index: &'a DeltaIndex, report: &Reporter) -> Result<Self> {
        let old = Self { root, index };
        if fs_err::metadata(root)?.is_dir() != index.is_folder {
            let kind = if index.is_folder { "a folder" } else { "a file" };
            return Err(old.mismatch().because(format!("the delta was made from {kind}")));
        }
        let _task = report.task(format!("Checking {}", root.display()), None);
        for reads_all in [false, true] {
            let fits = parallel::try_map(parallel::cores(), &index.needs, |need| old.fits(need, reads_all))?;
            old.refuse(index.needs.iter().zip(fits).filter(|(_, fits)| !fits).map(|(need, _)| need))?;
        }
        Ok(old)
    }

    pub fn location(&self, path: &str) -> PathBuf {
        if self.index.is_folder { self.root.join(path) } else { self.root.to_owned() }
    }

    /// The needed chunks, in the order of their numbers. Each is found by its digest.
    pub fn chunks(&self, pool: &Pool, report: &Reporter) -> Result<Vec<Extent>> {
        let sources: Vec<&Need> = self.index.needs.iter().filter(|need| !need.chunks.is_empty()).collect();
        let task = report.task("Reading the old files", Some(sources.iter().map(|need| need.size).sum()));
        parallel::try_map(super::workers(APPLY_MEMORY, SCAN_MEMORY), &sources, |need| {
            let sizes: BTreeSet<u64> = need.chunks.iter().map(|(_, size)| *size).collect();
            let (scanner, location) =
                (Scanner { pool, task: &task, wanted_sizes: Some(&sizes) }, self.location(&need.path));
            let scanned = scanner.old_file(&need.path, &Extent::of_file(&location)?);
            scanned.map(drop).context(|| format!("cannot unpack {}", location.display()))
        })?;
        let find = |&(digest, size): &(Digest, u64)| pool.find(digest).filter(|extent| extent.size == size);
        self.refuse(sources.iter().copied().filter(|need| !need.chunks.iter().all(|chunk| find(chunk).is_some())))?;
        Ok(sources.iter().flat_map(|need| &need.chunks).filter_map(find).collect())
    }

    fn fits(&self, need: &Need, reads_all: bool) -> Result<bool> {
        let location = self.location(&need.path);
        if !location.is_file() {
            return Ok(false);
        }
        let file = Extent::of_file(&location)?;
        Ok(match need.accepts {
            Accepts::SameBytes if reads_all => Digest::of_stream(file.reader())?.0 == need.sha256,
            Accepts::SameBytes => file.size == need.size,
            Accepts::SameHead(head) => reads_all || head_of(&file)? == head,
            Accepts::AnyArchive => true,
        })
    }

    fn refuse<'n>(&self, wrong: impl Iterator<Item = &'n Need>) -> Result<()> {
        let wrong: Vec<&Need> = wrong.collect();
        if wrong.is_empty() {
            return Ok(());
        }
        let mut error = self.mismatch();
        for need in wrong.iter().take(SHOWN) {
            let state = if self.location(&need.path).is_file() { "differs" } else { "is missing" };
            let (location, size) = (self.location(&need.path), ByteSize(need.size));
            error = error.because(format!("{} {state}: it must be {size}, with {}", location.display(), need.sha256));
        }
        if wrong.len() > SHOWN {
            error = error.because(format!("and {} more", wrong.len() - SHOWN));
        }
        Err(error)
    }

    fn mismatch(&self) -> Error {
        let DeltaIndex { old, new, .. } = self.index;
        let root = self.root.display();
        let error = Error::new(format!("{root} is not the base of this delta, which needs {old}"));
        let Some(version) = Tree::read(self.root).ok().and_then(|tree| tree.side().version) else {
            return error.hint("name that base, or make a new delta from the one that this site has");
        };
        if Some(&version) == old.version.as_ref() {
            let error = error.because(format!("{root} has {version} too, but with other files"));
            error.hint("name the copy that was sent, unchanged, or make a new delta from the one that this site has")
        } else if Some(&version) == new.version.as_ref() {
            let error = error.because(format!("{root} has {version}, which is what this delta makes"));
            error.hint("name the earlier release, unless the delta has been applied already")
        } else {
            let error = error.because(format!("{root} has {version}"));
            error.hint(format!("apply the deltas that come before this one, or make a new delta from {version}"))
        }
    }
}
