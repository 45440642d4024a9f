//! One pass over an archive, a bundle or a layout folder, with flat memory.
//!
//! Three threads share the work: one reads and hashes the file, one decompresses, one hashes the members.

mod file;
mod keeper;
mod members;
mod pipe;

use std::io::{self, Read};
use std::path::Path;

pub(crate) use file::{Inside, LISTING_LIMIT, LayerFile, ScannedFile};
pub(crate) use keeper::{Keeper, digest_in_name};
pub(crate) use members::{BUNDLED_BINARY, BUNDLED_EXE, Members, agent_bytes};
use pipe::{Feed, Pipe, relay};

use crate::Result;
use crate::base::digest::{Digest, Hashing};
use crate::base::event::{Reporter, Task};
use crate::io::archive::{Format, Frame, Unpacker};
use crate::io::file_kind::{name_of, peek};
use crate::io::slices;
use crate::io::store::Blob;

/// Reading a smaller file is over before a progress bar could be read.
pub(crate) const WORTH_SHOWING: u64 = 32 << 20;

/// How much of a file to read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Depth {
    /// As far as the first large member after `manifest.json`.
    Names,
    Content,
    /// The content, and the digest of the file itself.
    ContentAndDigest,
}

/// Why an archive could not be read to its end.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Damage {
    NotTar(String),
    Truncated(String),
    Corrupt(String),
    OverLimit(String),
}

impl Damage {
    pub fn cause(&self) -> &str {
        let (Self::NotTar(cause) | Self::Truncated(cause) | Self::Corrupt(cause) | Self::OverLimit(cause)) = self;
        cause
    }
}

pub(crate) struct Scan {
    pub format: Format,
    /// The largest that any zstd frame declares.
    pub window: u64,
    pub digest: Option<Digest>,
    pub damage: Option<Damage>,
    pub members: Members,
}

/// How the compressed stream is put together.
struct Framing {
    window: u64,
    frames: Vec<Frame>,
    damage: Option<io::Error>,
}

impl Scan {
    /// Reads an archive or a layout folder. With a `keeper`, its files stay at hand.
    pub fn of_path(report: &Reporter, path: &Path, depth: Depth, keeper: Option<&Keeper>) -> Result<Self> {
        if path.is_dir() {
            let _task = report.task(format!("Reading {}", path.display()), None);
            let (members, damage) = Members::of_folder(path)?;
            return Ok(Self { format: Format::Plain, window: 0, digest: None, damage, members });
        }
        if depth == Depth::Names {
            return Self::read(slices::open(path)?.0, depth, keeper);
        }
        Self::read(open(report, path)?, depth, keeper)
    }

    /// Reads an archive in the cache, where its file's name would tell nobody what it is.
    pub fn of_blob(report: &Reporter, name: &str, blob: &Blob, keeper: Option<&Keeper>) -> Result<Self> {
        Self::read(Tracked::new(report, name, Box::new(blob.open()?), blob.size), Depth::Content, keeper)
    }

    /// Fails only if `file` or `keeper` does. What is wrong with the bytes is part of the result.
    pub fn read(file: impl Read + Send, depth: Depth, keeper: Option<&Keeper>) -> Result<Self> {
        let (head, file) = peek(file)?;
        let format = Format::of_content(&head);
        let (digest, (framing, members)) = relay(
            |feed| pump_file(file, feed, depth),
            |stored| relay(|feed| decode(stored, format, feed, depth), |tar| Members::of_tar(tar, depth, keeper)),
        );
        let digest = digest?;
        let framing = framing?;
        let (members, damage) = members?;
        // Whatever the tar looked like, a broken stream is the cause.
        let damage = framing.damage.as_ref().map(stream_damage).or(damage);
        if let Some(keeper) = keeper {
            keeper.note_frames(framing.frames);
        }
        Ok(Self { format, window: framing.window, digest, damage, members })
    }
}

/// Opens a file. The reading of a large one is shown as progress.
pub(crate) fn open(report: &Reporter, path: &Path) -> io::Result<impl Read + Send + use<>> {
    let (file, size) = slices::open(path)?;
    Ok(Tracked::new(report, &name_of(path), file, size))
}

struct Tracked {
    file: Box<dyn Read + Send>,
    task: Option<Task>,
}

impl Tracked {
    fn new(report: &Reporter, name: &str, file: Box<dyn Read + Send>, size: u64) -> Self {
        Self { file, task: (size > WORTH_SHOWING).then(|| report.task(format!("Reading {name}"), Some(size))) }
    }
}

impl Read for Tracked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        if let Some(task) = &self.task {
            task.advance(count as u64);
        }
        Ok(count)
    }
}

fn pump_file(file: impl Read, feed: Feed, depth: Depth) -> io::Result<Option<Digest>> {
    if depth != Depth::ContentAndDigest {
        return feed.pump(file).map(|()| None);
    }
    let mut file = Hashing::new(file);
    feed.pump(&mut file)?;
    Ok(Some(file.digest()))
}

fn decode(mut stored: Pipe, format: Format, feed: Feed, depth: Depth) -> Result<Framing> {
    let framing = {
        let mut unpacker = Unpacker::new(&mut stored, format)?;
        feed.pump(&mut unpacker)?;
        Framing { window: unpacker.window, frames: unpacker.frames, damage: unpacker.damage }
    };
    if depth == Depth::ContentAndDigest {
        stored.drain();
    }
    Ok(framing)
}

fn stream_damage(error: &io::Error) -> Damage {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => {
            Damage::Truncated("it is cut short in the middle of its compressed data".into())
        }
        _ => Damage::Corrupt(format!("its compressed data is damaged: {error}")),
    }
}

/// The bytes that may still be used for one purpose.
pub(crate) struct Budget {
    left: u64,
    pub is_exceeded: bool,
}

impl Budget {
    pub fn new(bytes: u64) -> Self {
        Self { left: bytes, is_exceeded: false }
    }

    pub fn spend(&mut self, bytes: u64) -> bool {
        let left = self.left.checked_sub(bytes);
        self.left = left.unwrap_or(self.left);
        self.is_exceeded |= left.is_none();
        left.is_some()
    }
}
