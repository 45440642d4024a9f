//! Reading a file while it is still being downloaded.

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::Result;
use crate::base::digest::Digest;
use crate::base::parallel;
use crate::io::store::{Blob, Bucket, Store};

const PAUSE: Duration = Duration::from_millis(10);

/// Runs `download`, and meanwhile lets `read` have the bytes as they arrive.
///
/// Those are unchecked, and may be cut short or mixed if the download starts over, so `read` must check what it makes.
pub(crate) fn follow<T>(
    store: &Store,
    digest: Digest,
    download: impl FnOnce() -> Result<Blob> + Send,
    read: impl FnOnce(&mut dyn Read) -> T,
) -> Result<T> {
    let path = store.folder(Bucket::Partial)?.join(digest.hex());
    let has_ended = AtomicBool::new(false);
    let (blob, made) = parallel::both(
        || {
            let blob = download();
            has_ended.store(true, Ordering::Release);
            blob
        },
        || read(&mut GrowingFile { path, file: None, has_ended: &has_ended }),
    );
    blob.map(|_| made)
}

struct GrowingFile<'a> {
    path: PathBuf,
    file: Option<File>,
    has_ended: &'a AtomicBool,
}

impl Read for GrowingFile<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let has_ended = self.has_ended.load(Ordering::Acquire);
            if self.file.is_none() {
                self.file = File::open(&self.path).ok();
            }
            let count = self.file.as_mut().map_or(Ok(0), |file| file.read(buffer))?;
            if count > 0 || has_ended {
                return Ok(count);
            }
            std::thread::sleep(PAUSE);
        }
    }
}
