//! Reading one file of OLD or NEW into the pool.

use std::collections::BTreeSet;
use std::io::{self, BufReader, Read};

use super::pool::{Extent, Joined, Pool};
use super::split::{Cut, Splitter, take};
use super::tree::TreeFile;
use crate::Result;
use crate::base::digest::{Digest, Hashing};
use crate::base::event::Task;
use crate::base::files::BUFFER;
use crate::io::archive::Format;
use crate::io::archive::{Frame, Unpacker};

/// How much of a tar file's start tells it from another.
const HEAD: u64 = 64 << 10;

pub(super) struct Scanned {
    pub compression: Format,
    pub cut: Cut,
    pub frames: Vec<Frame>,
    /// The digest of what is under the compression, if it was asked for.
    pub content: Option<Digest>,
    /// Why the compression could not be undone to the end.
    pub damage: Option<io::Error>,
}

impl Scanned {
    /// Whether it is a whole tar file, in a compression of which only our own bytes can be made again.
    pub fn may_be_repacked(&self) -> bool {
        let is_whole = self.cut.is_tar && !self.cut.is_short && self.damage.is_none();
        is_whole && !matches!(self.compression, Format::Plain | Format::Gzip)
    }
}

/// A file of OLD or NEW, after reading.
pub(super) struct ReadFile<'a> {
    pub file: &'a TreeFile,
    pub sha256: Digest,
    pub compression: Format,
    /// None for a new file that OLD has too.
    pub scanned: Option<Scanned>,
    pub frames: Vec<(Digest, Frame)>,
}

pub(super) struct Scanner<'a> {
    pub pool: &'a Pool,
    pub task: &'a Task,
    pub wanted_sizes: Option<&'a BTreeSet<u64>>,
}

impl Scanner<'_> {
    /// Also cuts what is inside compressed layers, which can then serve as a base.
    pub fn old_file(&self, name: &str, file: &Extent) -> Result<Scanned> {
        let mut scanned = self.scan(name, file, false)?;
        for (format, member) in &scanned.cut.compressed_members {
            let layer = Splitter::new(self.pool, self.wanted_sizes).split_layer(*format, member)?;
            scanned.cut.sightings.extend(layer.sightings);
            scanned.cut.large_files.extend(layer.large_files);
        }
        Ok(scanned)
    }

    pub fn new_file(&self, name: &str, file: &Extent) -> Result<Scanned> {
        self.scan(name, file, true)
    }

    fn scan(&self, name: &str, file: &Extent, wants_digest: bool) -> Result<Scanned> {
        let compression = compression_of(file)?;
        let size = (compression == Format::Plain).then_some(file.size);
        let mut unpacker = Unpacker::new(Shown { reader: file.reader(), task: self.task }, compression)?;
        let splitter = Splitter::new(self.pool, self.wanted_sizes);
        let (cut, content) = if wants_digest {
            let mut content = BufReader::with_capacity(BUFFER, Hashing::new(&mut unpacker));
            (splitter.split(name, &mut content, size)?, Some(content.get_ref().digest()))
        } else {
            (splitter.split(name, &mut BufReader::with_capacity(BUFFER, &mut unpacker), size)?, None)
        };
        Ok(Scanned { compression, cut, frames: unpacker.frames, content, damage: unpacker.damage })
    }
}

struct Shown<'a> {
    reader: Joined,
    task: &'a Task,
}

impl Read for Shown<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.reader.read(buffer).inspect(|count| self.task.advance(*count as u64))
    }
}

pub(super) fn compression_of(file: &Extent) -> Result<Format> {
    Ok(Format::of_content(&file.part(0, 4).bytes()?))
}

/// What is under a file's compression, as far as it can be read.
pub(super) fn content_of(file: &Extent) -> Result<impl Read + use<>> {
    Unpacker::new(file.reader(), compression_of(file)?)
}

pub(super) fn head_of(file: &Extent) -> Result<Digest> {
    Ok(Digest::of(take(&mut content_of(file)?, HEAD)?))
}
