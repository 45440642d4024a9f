//! A byte stream described rather than held, and how it is cut into pieces.

use std::io::Write;
use std::sync::Arc;

use serde::ser::{Serialize, SerializeTuple, Serializer};

use crate::Result;
use crate::base::digest::{Digest, Hashing};
use crate::io::store::{Blob, Store};

/// A blob of this size is compressed apart from its neighbours, so that any archive can reuse the result.
pub(super) const LARGE: u64 = 512 << 10;

/// A stream, as the stretches of memory and of blobs that make it up. It serialises to a cache key.
#[derive(Clone, Default, serde::Serialize)]
pub(crate) struct Content(Vec<Stretch>);

#[derive(Clone)]
enum Stretch {
    Bytes(Arc<[u8]>),
    Range { blob: Blob, offset: u64, size: u64 },
}

impl Stretch {
    fn size(&self) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::Range { size, .. } => *size,
        }
    }
}

impl Serialize for Stretch {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        let (digest, offset) = match self {
            Self::Bytes(bytes) => (Digest::of(bytes), 0),
            Self::Range { blob, offset, .. } => (blob.digest, *offset),
        };
        let mut tuple = output.serialize_tuple(2)?;
        tuple.serialize_element(&digest)?;
        tuple.serialize_element(&(offset, self.size()))?;
        tuple.end()
    }
}

impl Content {
    pub fn size(&self) -> u64 {
        self.0.iter().map(Stretch::size).sum()
    }

    pub fn append(&mut self, other: impl Into<Self>) {
        self.0.extend(other.into().0);
    }

    pub fn append_range(&mut self, blob: &Blob, offset: u64, size: u64) {
        self.0.push(Stretch::Range { blob: blob.clone(), offset, size });
    }

    /// Whether the pieces of a blob of this size are the same in any stream.
    pub fn is_packed_alone(size: u64) -> bool {
        size >= LARGE
    }

    /// The blob that all of it lies in.
    pub(super) fn sole_blob(&self) -> Option<&Blob> {
        let [Stretch::Range { blob, .. }] = self.0.as_slice() else { return None };
        Some(blob)
    }

    pub fn write_to(&self, writer: &mut dyn Write) -> Result<()> {
        for part in &self.0 {
            match part {
                Stretch::Bytes(bytes) => writer.write_all(bytes)?,
                Stretch::Range { blob, offset, size } => {
                    crate::base::files::copy(blob.open_range(*offset, *size)?, writer).map(drop)?
                }
            }
        }
        Ok(())
    }

    pub fn digest(&self, store: &Store) -> Result<Digest> {
        let key = ("digest", self);
        if let Some(digest) = store.note(&key) {
            return Ok(digest);
        }
        let mut sink = Hashing::new(std::io::sink());
        self.write_to(&mut sink)?;
        store.set_note(&key, &sink.digest());
        Ok(sink.digest())
    }

    /// Cuts the stream into pieces of at most `limit` bytes. The cuts depend on nothing but the stream.
    pub(super) fn pieces(&self, limit: u64) -> Vec<Self> {
        let mut pieces = Vec::new();
        let (mut run, mut run_size) = (Vec::new(), 0);
        for part in &self.0 {
            let is_large = part.size() >= LARGE;
            if (is_large || run_size + part.size() > limit) && !run.is_empty() {
                pieces.push(Self(std::mem::take(&mut run)));
                run_size = 0;
            }
            match part {
                Stretch::Range { blob, offset, size } if is_large => {
                    let step = size.div_ceil(size.div_ceil(limit));
                    let slice =
                        |at: u64| Stretch::Range { blob: blob.clone(), offset: offset + at, size: step.min(size - at) };
                    pieces.extend((0..size.div_ceil(step)).map(|index| Self(vec![slice(index * step)])));
                }
                _ => {
                    run_size += part.size();
                    run.push(part.clone());
                }
            }
        }
        if !run.is_empty() {
            pieces.push(Self(run));
        }
        pieces
    }
}

impl From<Vec<u8>> for Content {
    fn from(bytes: Vec<u8>) -> Self {
        Self(vec![Stretch::Bytes(bytes.into())])
    }
}

impl From<&Blob> for Content {
    fn from(blob: &Blob) -> Self {
        Self(vec![Stretch::Range { blob: blob.clone(), offset: 0, size: blob.size }])
    }
}
