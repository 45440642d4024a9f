//! The delta file: a header, the patches, the index, the index's size, and a checksum of all that.

use std::fs::File;
use std::io::{BufWriter, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::index::DeltaIndex;
use super::pool::Extent;
use crate::base::digest::{Digest, Hashing};
use crate::base::error::{Context, bail};
use crate::base::files::{BUFFER, read_limited};
use crate::folder::records::DELTA_FORMAT;
use crate::{Error, Result};

const MAGIC: &[u8] = b"rke2-xtask delta";
const HEADER_SIZE: u64 = MAGIC.len() as u64 + 4;
const CHECKSUM_SIZE: u64 = 32;
const TRAILER_SIZE: u64 = 8 + CHECKSUM_SIZE;
/// Of the index as JSON. That is about 100,000 changed files of 256 KiB or more.
const INDEX_LIMIT: u64 = 16 << 20;

/// Whether a file starts as a delta does. A pipe is left unread.
pub(crate) fn is_delta(path: &Path) -> bool {
    let head = || Extent::of_file(path)?.part(0, HEADER_SIZE).bytes();
    path.is_file() && head().is_ok_and(|head| head.starts_with(MAGIC))
}

pub(super) struct DeltaWriter(BufWriter<Hashing<File>>);

impl DeltaWriter {
    pub fn create(path: &Path, format: u32) -> Result<Self> {
        let mut writer = BufWriter::with_capacity(BUFFER, Hashing::new(fs_err::File::create(path)?.into_parts().0));
        writer.write_all(MAGIC)?;
        writer.write_all(&format.to_le_bytes())?;
        Ok(Self(writer))
    }

    pub fn add_segment(&mut self, bytes: &[u8]) -> Result<()> {
        Ok(self.0.write_all(bytes)?)
    }

    /// Returns the size of the file.
    pub fn finish(mut self, index: &DeltaIndex) -> Result<u64> {
        let json = serde_json::to_vec(index)?;
        if json.len() as u64 > INDEX_LIMIT {
            bail!("too many files changed for one delta"; "make a delta for each archive");
        }
        let packed = zstd::bulk::compress(&json, 12)?;
        self.0.write_all(&packed)?;
        self.0.write_all(&(packed.len() as u64).to_le_bytes())?;
        let mut file = self.0.into_inner().map_err(|failure| failure.into_error())?;
        file.write_all(&hex::decode(file.digest().hex()).map_err(Error::new)?)?;
        Ok(file.size())
    }
}

/// A delta whose checksum and index are sound.
pub(crate) struct Delta {
    pub path: PathBuf,
    pub size: u64,
    pub index: DeltaIndex,
    /// All the segments, end to end.
    pub(super) patches: Extent,
}

impl Delta {
    pub fn open(path: &Path) -> Result<Self> {
        if !path.metadata().context(|| format!("cannot read {}", path.display()))?.is_file() {
            bail!("{} is not a file", path.display(); "name the file that `rke2-xtask delta` wrote");
        }
        let whole = Extent::of_file(path)?;
        let header = whole.part(0, HEADER_SIZE).bytes()?;
        if !header.starts_with(MAGIC) {
            bail!("{} is not a delta", path.display(); "name the file that `rke2-xtask delta` wrote");
        }
        let format = header.last_chunk().filter(|_| whole.size >= HEADER_SIZE).map(|bytes| u32::from_le_bytes(*bytes));
        if let Some(format) = format.filter(|format| !(1..=DELTA_FORMAT).contains(format)) {
            bail!(
                "{} has format {format}, and this rke2-xtask reads up to format {DELTA_FORMAT}", path.display();
                "use the version of rke2-xtask that made it, or make it again with `delta --format {DELTA_FORMAT}`; if \
                 this is that version, the file is damaged"
            );
        }
        let damaged = |error: Error| {
            let error = error.context(format!("{} is damaged or cut short", path.display()));
            error.hint("copy the delta again, or make it again")
        };
        let (index, patches) = read_index(&whole).map_err(damaged)?;
        Ok(Self { path: path.to_owned(), size: whole.size, index, patches })
    }

    pub(super) fn makes_something_else(&self) -> Error {
        Error::new(format!("{} does not make what it says", self.path.display()))
            .hint("make the delta again; if that does not help, this machine's disk or memory may be faulty")
    }
}

fn read_index(whole: &Extent) -> Result<(DeltaIndex, Extent)> {
    let body_size = whole.size.checked_sub(HEADER_SIZE + TRAILER_SIZE).context(|| "it has no end")?;
    let (mut index_size, mut checksum) = ([0; 8], [0; CHECKSUM_SIZE as usize]);
    whole.file.read_exact_at(&mut index_size, whole.size - TRAILER_SIZE)?;
    whole.file.read_exact_at(&mut checksum, whole.size - CHECKSUM_SIZE)?;
    let index_size = u64::from_le_bytes(index_size);
    let patch_bytes = body_size.checked_sub(index_size).context(|| "its end is missing")?;
    if Digest::of_stream(whole.reader().take(whole.size - CHECKSUM_SIZE))?.0.hex() != hex::encode(checksum) {
        bail!("its checksum does not match");
    }
    let packed = whole.part(HEADER_SIZE + patch_bytes, index_size);
    let mut decoder = zstd::Decoder::new(packed.reader())?;
    decoder.window_log_max(INDEX_LIMIT.ilog2())?;
    let json = read_limited(decoder, INDEX_LIMIT).context(|| "cannot read its index")?;
    // serde quotes what it rejects, and that may hold anything.
    let index: DeltaIndex = serde_json::from_slice(&json)
        .map_err(|error| Error::new(error.to_string().escape_debug().take(200).collect::<String>()))?;
    index.check(patch_bytes)?;
    Ok((index, whole.part(HEADER_SIZE, patch_bytes)))
}
