//! Chunks on disk. They lie in files without a name, which the system removes however the run ends.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::index::Span;
use crate::Result;
use crate::base::digest::{Digest, Hashing};
use crate::base::error::Context;
use crate::base::files;

/// A stretch of an open file.
#[derive(Clone)]
pub(super) struct Extent {
    pub file: Arc<File>,
    offset: u64,
    pub size: u64,
}

impl Extent {
    pub fn of_file(path: &Path) -> Result<Self> {
        Self::of_open(fs_err::File::open(path)?.into_parts().0)
    }

    pub fn of_open(file: File) -> Result<Self> {
        Ok(Self { offset: 0, size: file.metadata()?.len(), file: Arc::new(file) })
    }

    /// At most `size` bytes, from `offset` on.
    pub fn part(&self, offset: u64, size: u64) -> Self {
        let offset = offset.min(self.size);
        Self { file: Arc::clone(&self.file), offset: self.offset + offset, size: size.min(self.size - offset) }
    }

    /// Takes its first `size` bytes away, and returns them.
    pub fn split_off(&mut self, size: u64) -> Self {
        let first = self.part(0, size);
        *self = self.part(size, u64::MAX);
        first
    }

    pub fn reader(&self) -> Joined {
        Joined::new(vec![self.clone()])
    }

    pub fn bytes(&self) -> Result<Vec<u8>> {
        self.reader().bytes()
    }
}

/// Extents, read end to end.
pub(super) struct Joined(Vec<Extent>);

impl Joined {
    pub fn new(mut extents: Vec<Extent>) -> Self {
        extents.retain(|extent| extent.size > 0);
        extents.reverse();
        Self(extents)
    }

    pub fn bytes(mut self) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.0.iter().map(|extent| extent.size as usize).sum()];
        self.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}

impl Read for Joined {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(extent) = self.0.last_mut() else { return Ok(0) };
        let count = extent.size.min(buffer.len() as u64);
        extent.file.read_exact_at(&mut buffer[..count as usize], extent.offset)?;
        (extent.offset, extent.size) = (extent.offset + count, extent.size - count);
        if extent.size == 0 {
            self.0.pop();
        }
        Ok(count as usize)
    }
}

/// Numbered chunks, each stored once. The numbers depend on the timing of threads, so they must not reach a delta.
pub(super) struct Pool {
    folder: PathBuf,
    state: Mutex<PoolState>,
}

#[derive(Default)]
struct PoolState {
    chunks: Vec<(Digest, Extent)>,
    numbers: HashMap<Digest, usize>,
    /// The files that no thread is writing to, each with where its last chunk ends.
    idle: Vec<(Arc<File>, u64)>,
}

impl Pool {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), state: Mutex::default() }
    }

    pub fn scratch_file(&self) -> Result<File> {
        tempfile::tempfile_in(&self.folder).context(|| format!("cannot write in {}", self.folder.display()))
    }

    /// Stores a stream as a chunk, and gives the whole of it as a span.
    pub fn add(&self, data: impl Read) -> Result<Span> {
        let idle = self.state().idle.pop();
        let (file, offset) = match idle {
            Some(idle) => idle,
            None => (Arc::new(self.scratch_file()?), 0),
        };
        (&*file).seek(SeekFrom::Start(offset))?;
        let mut writer = Hashing::new(&*file);
        files::copy(data, &mut writer)?;
        let (digest, size) = (writer.digest(), writer.size());

        let mut state = self.state();
        if let Some(&known) = state.numbers.get(&digest) {
            state.idle.push((file, offset));
            return Ok(Span(known, 0, size));
        }
        let number = state.chunks.len();
        state.numbers.insert(digest, number);
        state.chunks.push((digest, Extent { file: Arc::clone(&file), offset, size }));
        state.idle.push((file, offset + size));
        Ok(Span(number, 0, size))
    }

    pub fn find(&self, digest: Digest) -> Option<Extent> {
        let state = self.state();
        state.numbers.get(&digest).map(|&number| state.chunks[number].1.clone())
    }

    pub fn digest(&self, chunk: usize) -> Digest {
        self.state().chunks[chunk].0
    }

    pub fn extent(&self, chunk: usize) -> Extent {
        self.state().chunks[chunk].1.clone()
    }

    pub fn reader(&self, spans: &[Span]) -> Joined {
        Joined::new(spans.iter().map(|&Span(chunk, offset, size)| self.extent(chunk).part(offset, size)).collect())
    }

    fn state(&self) -> MutexGuard<'_, PoolState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
