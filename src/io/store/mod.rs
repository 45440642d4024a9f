//! The cache. Everything in it is published by rename, checked when used, and can be made again.
//!
//! A file is hashed again unless its inode, size and change time are as recorded, and no program can set a change time.
//! Each run holds a shared lock, which pruning waits for.

mod blob;
mod upkeep;

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use blob::Blob;
use upkeep::RunFolder;

use crate::base::digest::{Digest, Hashing};
use crate::base::error::Context;
use crate::base::files::{self, BUFFER};
use crate::base::fingerprint::Fingerprint;
use crate::{Error, Result};

/// The layout's version. A new layout gets a new folder beside this one.
pub(crate) const LAYOUT: &str = "v1";

/// How exactly the time of last use is kept.
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Bucket {
    /// Downloads, layers and compiled programs, by digest.
    Blobs,
    /// Compressed pieces, by content and settings.
    Pieces,
    /// Small facts, such as the digest behind a URL.
    Notes,
    Toolchains,
    /// The private copies of projects, which builds work on.
    Snapshots,
    /// Downloads that can be resumed.
    Partial,
    Scratch,
}

impl Bucket {
    pub const ALL: [Self; 7] =
        [Self::Blobs, Self::Pieces, Self::Notes, Self::Toolchains, Self::Snapshots, Self::Partial, Self::Scratch];

    pub fn name(self) -> &'static str {
        match self {
            Self::Blobs => "blobs",
            Self::Pieces => "pieces",
            Self::Notes => "notes",
            Self::Toolchains => "toolchains",
            Self::Snapshots => "snapshots",
            Self::Partial => "partial",
            Self::Scratch => "scratch",
        }
    }
}

pub(crate) struct Store {
    root: Option<PathBuf>,
    /// This run's part of the scratch bucket.
    run_folder: OnceLock<Result<RunFolder>>,
    /// Held shared until the process ends. Pruning needs it alone.
    lease: OnceLock<Result<File>>,
}

impl Store {
    /// Touches nothing on disk until it is used.
    pub fn new(root: Option<PathBuf>) -> Self {
        let root = root.map(|root| std::path::absolute(&root).unwrap_or(root));
        Self { root, run_folder: OnceLock::new(), lease: OnceLock::new() }
    }

    pub fn root(&self) -> Result<&Path> {
        let unknown = || Error::new("there is no home folder to keep a cache in").hint("name one with --cache-dir");
        self.root.as_deref().ok_or_else(unknown)
    }

    /// A bucket's folder, which exists and is safe from pruning from now on.
    pub fn folder(&self, bucket: Bucket) -> Result<PathBuf> {
        let lease = self.lease.get_or_init(|| {
            let lock = self.lock_file()?;
            let is_alone = lock.try_lock().is_ok();
            if !is_alone {
                lock.lock_shared()?;
            }
            upkeep::sweep(&self.root()?.join(LAYOUT).join(Bucket::Scratch.name()), is_alone);
            lock.lock_shared()?;
            Ok(lock)
        });
        lease.as_ref().map_err(Error::clone)?;
        Ok(self.root()?.join(LAYOUT).join(bucket.name()))
    }

    pub fn lock_file(&self) -> Result<File> {
        let root = self.root()?;
        let layout = root.join(LAYOUT);
        let create = || -> io::Result<File> {
            for bucket in Bucket::ALL {
                fs_err::create_dir_all(layout.join(bucket.name()))?;
            }
            upkeep::mark_as_cache(root);
            let lock = fs_err::OpenOptions::new().create(true).append(true).read(true).open(layout.join("lock"))?;
            Ok(lock.into_parts().0)
        };
        create().map_err(|error| {
            Error::from(error).context("cannot use the cache").hint("name another folder with --cache-dir")
        })
    }

    /// A folder that goes away when dropped. It is never in the system's temp space, which may be small.
    pub fn scratch(&self) -> Result<tempfile::TempDir> {
        Ok(tempfile::tempdir_in(self.run_folder()?)?)
    }

    fn run_folder(&self) -> Result<&Path> {
        let folder = self.run_folder.get_or_init(|| RunFolder::new(&self.folder(Bucket::Scratch)?));
        folder.as_ref().map(RunFolder::path).map_err(Error::clone)
    }

    /// Any file as a blob. It is only read if it has changed since it was last hashed.
    pub fn file(&self, path: &Path) -> Result<Blob> {
        let hash = || -> Result<Blob> {
            let path = std::path::absolute(path)?;
            let metadata = path.metadata()?;
            if !metadata.is_file() {
                return Err(Error::new("it is not a regular file"));
            }
            let fingerprint = Fingerprint::of(&metadata);
            let worth_a_note = fingerprint.size > BUFFER as u64;
            if worth_a_note && let Some(digest) = self.note(&fingerprint) {
                return Ok(Blob::new(path, fingerprint, digest));
            }
            let is_settled = fingerprint.time_to_settle().is_zero();
            let file = File::open(&path)?;
            let (digest, _) = Digest::of_stream(&file)?;
            // The path may have led to another file by the time that it was opened.
            if worth_a_note && is_settled && Fingerprint::of(&file.metadata()?) == fingerprint {
                self.set_note(&fingerprint, &digest);
            }
            Ok(Blob::new(path, fingerprint, digest))
        };
        hash().context(|| format!("cannot read {}", path.display()))
    }

    /// A file that this run has just written and hashed, as a blob.
    pub fn own_file(&self, path: &Path, digest: Digest) -> Result<Blob> {
        let fingerprint = Fingerprint::of(&fs_err::metadata(path)?);
        if fingerprint.size > BUFFER as u64 {
            self.set_note(&fingerprint, &digest);
        }
        Ok(Blob::new(path.to_owned(), fingerprint, digest))
    }

    /// The blob with this digest, if it is here and whole.
    pub fn blob(&self, digest: Digest) -> Option<Blob> {
        let path = self.folder(Bucket::Blobs).ok()?.join(digest.hex());
        let blob = self.file(&path).ok().filter(|blob| blob.digest == digest)?;
        self.mark_blob_used(digest);
        Some(blob)
    }

    /// A blob's own times must not move while others read it, so a note carries its last use.
    fn mark_blob_used(&self, digest: Digest) {
        if self.sealed(Bucket::Notes, digest).is_none() {
            let _ = self.seal(Bucket::Notes, digest, &[]);
        }
    }

    /// Stores what `write` writes.
    pub fn insert_with(&self, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<Blob> {
        let file = files::partial_file(self.run_folder()?)?;
        let mut writer = BufWriter::with_capacity(BUFFER, Hashing::new(&file));
        write(&mut writer)?;
        writer.flush()?;
        self.adopt(file.path(), writer.get_ref().digest())
    }

    pub fn insert(&self, mut reader: impl Read) -> Result<Blob> {
        self.insert_with(|writer| Ok(files::copy(&mut reader, writer).map(drop)?))
    }

    /// Moves in a finished file from elsewhere in the cache.
    pub fn adopt(&self, file: &Path, digest: Digest) -> Result<Blob> {
        // Replacing a good copy would disturb its readers, so writers take turns to look first.
        let folder = self.folder(Bucket::Blobs)?;
        let turn = File::open(&folder)?;
        turn.lock()?;
        if let Some(blob) = self.blob(digest) {
            fs_err::remove_file(file)?;
            return Ok(blob);
        }
        let path = folder.join(digest.hex());
        fs_err::rename(file, &path)?;
        self.own_file(&path, digest)
    }

    /// The blob that `make` gives, which is only called if the one it gave for `key` before is gone.
    pub fn derived_blob(&self, key: &impl Serialize, make: impl FnOnce() -> Result<Blob>) -> Result<Blob> {
        if let Some(blob) = self.noted_blob(key) {
            return Ok(blob);
        }
        let blob = make()?;
        self.set_note(key, &blob.digest);
        Ok(blob)
    }

    /// The blob whose digest is the note for `key`, if both are still here.
    pub fn noted_blob(&self, key: &impl Serialize) -> Option<Blob> {
        self.blob(self.note(key)?)
    }

    pub fn note<T: DeserializeOwned>(&self, key: &impl Serialize) -> Option<T> {
        serde_json::from_slice(&self.sealed(Bucket::Notes, Digest::of_json(key).ok()?)?).ok()
    }

    /// A note only saves work, so failing to keep one is no error.
    pub fn set_note(&self, key: &impl Serialize, value: &impl Serialize) {
        let _ = Digest::of_json(key).and_then(|key| self.seal(Bucket::Notes, key, &serde_json::to_vec(value)?));
    }

    /// Stores bytes with a checksum, for entries that are not named by their own digest.
    pub fn seal(&self, bucket: Bucket, key: Digest, bytes: &[u8]) -> Result<()> {
        let mut file = files::partial_file(self.run_folder()?)?;
        file.write_all(bytes)?;
        file.write_all(&checksum(key, bytes))?;
        files::persist(file, &self.folder(bucket)?.join(key.hex()))
    }

    /// What was sealed under `key`, if it is here and whole.
    pub fn sealed(&self, bucket: Bucket, key: Digest) -> Option<Vec<u8>> {
        let mut file = File::open(self.folder(bucket).ok()?.join(key.hex())).ok()?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        let stored = bytes.split_off(bytes.len().checked_sub(CHECKSUM_SIZE)?);
        mark_used(&file);
        (stored == checksum(key, &bytes)).then_some(bytes)
    }

    /// Whether anything lies under `key`. It may be damaged.
    pub fn has_sealed(&self, bucket: Bucket, key: Digest) -> bool {
        self.folder(bucket).is_ok_and(|folder| folder.join(key.hex()).exists())
    }
}

const CHECKSUM_SIZE: usize = 4;

fn checksum(key: Digest, bytes: &[u8]) -> [u8; CHECKSUM_SIZE] {
    let mut crc = crc32fast::Hasher::new();
    crc.update(key.hex().as_bytes());
    crc.update(bytes);
    crc.finalize().to_le_bytes()
}

/// Pruning goes by the modification time, since many disks keep no access time.
pub(crate) fn mark_used(file: &File) {
    let age = file.metadata().and_then(|file| file.modified()).ok().and_then(|time| time.elapsed().ok());
    if age.is_some_and(|age| age > DAY) {
        let _ = file.set_modified(SystemTime::now());
    }
}
