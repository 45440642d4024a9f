//! Measuring, pruning and emptying the cache.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::Serialize;

use crate::Result;
use crate::io::session::Session;
use crate::io::store::{Bucket, LAYOUT};

/// What the cache holds.
#[derive(Debug, Serialize)]
pub struct CacheUsage {
    pub format: u32,
    pub folder: PathBuf,
    /// Bytes in all.
    pub size: u64,
    /// Bytes by kind of entry.
    pub buckets: BTreeMap<&'static str, u64>,
    /// Bytes that this command removed.
    pub freed: u64,
}

struct Item {
    bucket: Bucket,
    path: PathBuf,
    size: u64,
    last_use: SystemTime,
}

/// Measures the cache.
pub fn cache_usage(session: &Session) -> Result<CacheUsage> {
    let root = session.store.root()?;
    Ok(summarise(root, &items(root), 0))
}

/// Removes what was not used for `max_age`, and then the least recently used until `max_size` is left.
///
/// It waits for the runs that are using the cache.
pub fn prune_cache(session: &Session, max_age: Duration, max_size: u64) -> Result<CacheUsage> {
    let root = session.store.root()?;
    let lock = session.store.lock_file()?;
    crate::base::files::lock_or_wait(&lock, &session.report, "another run to finish with the cache")?;
    let mut items = items(root);
    items.sort_by_key(|item| std::cmp::Reverse(item.last_use));
    let (mut kept, mut size, mut freed) = (Vec::new(), 0, 0);
    for item in items {
        let is_stale = item.bucket == Bucket::Scratch || item.last_use.elapsed().unwrap_or_default() >= max_age;
        size += if is_stale { 0 } else { item.size };
        if is_stale || size > max_size {
            remove(root, &item)?;
            freed += item.size;
        } else {
            kept.push(item);
        }
    }
    Ok(summarise(root, &kept, freed))
}

fn remove(root: &Path, item: &Item) -> Result<()> {
    if !item.path.symlink_metadata()?.is_dir() {
        return Ok(fs_err::remove_file(&item.path)?);
    }
    // Moved aside first, so that an interruption leaves no half toolchain behind.
    let aside = tempfile::tempdir_in(root.join(LAYOUT).join(Bucket::Scratch.name()))?;
    fs_err::rename(&item.path, aside.path().join("removed"))?;
    Ok(aside.close()?)
}

/// Entries may come and go meanwhile; one that cannot be read is left out.
fn items(root: &Path) -> Vec<Item> {
    let folder = |bucket: Bucket| root.join(LAYOUT).join(bucket.name());
    let modified = |path: &Path| path.symlink_metadata().ok()?.modified().ok();
    let mut items = Vec::new();
    for bucket in Bucket::ALL {
        for entry in std::fs::read_dir(folder(bucket)).into_iter().flatten().flatten() {
            if !is_ours(bucket, &entry.file_name().to_string_lossy()) {
                continue;
            }
            // A blob's last use is the time of the note with its name.
            let noted = modified(&folder(Bucket::Notes).join(entry.file_name()));
            if let Some(last_use) = modified(&entry.path()).max(noted) {
                items.push(Item { bucket, size: size_of_tree(&entry.path()), last_use, path: entry.path() });
            }
        }
    }
    items
}

fn size_of_tree(path: &Path) -> u64 {
    let files = walkdir::WalkDir::new(path).into_iter().flatten().filter(|file| file.file_type().is_file());
    files.filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum()
}

/// `--cache-dir` may name a folder that has other uses.
fn is_ours(bucket: Bucket, name: &str) -> bool {
    match bucket {
        Bucket::Scratch => name.starts_with('.'),
        Bucket::Toolchains => name.parse::<crate::model::go_version::GoVersion>().is_ok(),
        _ => crate::base::digest::Digest::from_hex(name).is_ok(),
    }
}

fn summarise(root: &Path, items: &[Item], freed: u64) -> CacheUsage {
    let size_of = |bucket| items.iter().filter(|item| item.bucket == bucket).map(|item| item.size).sum();
    let buckets: BTreeMap<_, u64> = Bucket::ALL.map(|bucket| (bucket.name(), size_of(bucket))).into();
    CacheUsage { format: 1, folder: root.to_owned(), size: buckets.values().sum(), buckets, freed }
}
