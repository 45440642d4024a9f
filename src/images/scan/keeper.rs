//! Keeping an archive's files at hand while it is scanned, with as little copying as its format allows.

use std::fs::Metadata;
use std::path::Path;
use std::sync::Arc;

use super::file::{Budgets, ScannedFile};
use crate::Result;
use crate::base::digest::Digest;
use crate::images::frames::{FramedLayer, JoinedArchive};
use crate::images::stored::Stored;
use crate::io::archive::{Format, Frame, Member};
use crate::io::file_kind::{is_tar, peek};
use crate::io::pack::Content;
use crate::io::store::{Blob, Store};

pub(crate) struct Keeper<'a> {
    store: &'a Store,
    way: Keeping<'a>,
}

enum Keeping<'a> {
    /// A plain tar file is used where it lies, so it needs no room in the cache.
    InPlace(&'a Path, Box<Metadata>),
    /// Uncompressed layers are wanted compressed, and the archive's frames hold them so already.
    Frames(Arc<JoinedArchive>),
    Cache,
}

impl<'a> Keeper<'a> {
    pub fn new(store: &'a Store, path: &'a Path, wants_compressed: bool) -> Result<Self> {
        if !path.is_file() {
            return Ok(Self { store, way: Keeping::Cache });
        }
        let file = std::fs::File::open(path)?;
        let metadata = file.metadata()?;
        let way = match Format::of_content(&peek(&file)?.0) {
            Format::Plain => Keeping::InPlace(path, metadata.into()),
            format if wants_compressed => {
                JoinedArchive::at(path, metadata, format)?.map(Arc::new).map_or(Keeping::Cache, Keeping::Frames)
            }
            _ => Keeping::Cache,
        };
        Ok(Self { store, way })
    }

    pub(super) fn note_frames(&self, frames: Vec<Frame>) {
        if let Keeping::Frames(archive) = &self.way {
            archive.frames.get_or_init(|| frames);
        }
    }

    pub(super) fn keep(&self, name: &str, member: &mut Member, budgets: &mut Budgets) -> Result<ScannedFile> {
        let (head, data) = peek(&mut member.data)?;
        let is_large_layer = Content::is_packed_alone(member.size) && is_tar(&head);
        let blob = match &self.way {
            Keeping::InPlace(path, metadata) => Blob::in_place(path, metadata, member.offset, data)?,
            Keeping::Frames(archive) if is_large_layer => {
                let file = ScannedFile::read(name, data, member.size, budgets)?;
                let layer = FramedLayer::new(archive, member.offset, member.size);
                return Ok(ScannedFile { kept: Stored::InFrames(layer), ..file });
            }
            _ => match digest_in_name(name).and_then(|digest| self.store.blob(digest)) {
                // The copy in the cache serves only if this one turns out to be the same.
                Some(known) if known.size == member.size => {
                    let file = ScannedFile::read(name, data, member.size, budgets)?;
                    let kept = if file.digest == known.digest { Stored::Blob(known) } else { Stored::Nowhere };
                    return Ok(ScannedFile { kept, ..file });
                }
                _ => self.store.insert(data)?,
            },
        };
        Ok(ScannedFile::of_blob(name, blob, budgets)?)
    }
}

/// Most tools name a blob by a digest: `blobs/sha256/<hex>`, `sha256:<hex>`, `<hex>.json` or `<hex>.tar.gz`.
pub(crate) fn digest_in_name(name: &str) -> Option<Digest> {
    let base = name.strip_prefix("blobs/sha256/").or(name.strip_prefix("sha256:")).unwrap_or(name);
    Digest::from_hex(base.split('.').next()?).ok()
}
