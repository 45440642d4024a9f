//! Compression by pieces.
//!
//! zstd frames and gzip members can be joined end to end. So a stream is cut into pieces, each piece is compressed
//! once and cached, and every archive is written by joining pieces.

mod codec;
mod content;
mod tar;

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Mutex, PoisonError};

pub use codec::Compression;
pub(crate) use codec::{Codec, Encoder};
pub(crate) use content::Content;
pub(crate) use tar::{Tar, content_of_layer};

use crate::Result;
use crate::base::digest::Digest;
use crate::base::parallel;
use crate::io::session::Session;
use crate::io::store::{Blob, Bucket};
use crate::model::format::Format;

/// Smaller pieces are quicker to compress again than to look up.
const WORTH_CACHING: u64 = 64 << 10;

/// Two threads get pieces ready as fast as a third can hash and write them.
const WRITE_AHEAD: usize = 2;

/// Part of every key, so that pieces from other encoder versions are not mixed in. A test keeps it current.
pub(crate) const ENCODERS: &str = "zstd-sys 2.2.1+zstd.1.6.0, zlib-rs 0.6.10";

#[derive(Clone, Copy)]
pub(crate) struct Packer<'a> {
    pub session: &'a Session,
    pub level: Compression,
}

impl Packer<'_> {
    /// Names the bytes that [`Self::write`] gives.
    pub fn key(&self, content: &Content, codec: Codec) -> Result<Digest> {
        Digest::of_json(&(ENCODERS, self.level.setting(codec), self.level.piece_size(), content))
    }

    /// Compresses, on all cores, the pieces that the cache lacks. One read of a piece serves every codec.
    pub fn prepare<'c>(
        &self,
        what: &str,
        contents: impl IntoIterator<Item = &'c Content>,
        codecs: &[Codec],
    ) -> Result<()> {
        let store = &self.session.store;
        let mut wanted = BTreeMap::new();
        for piece in contents.into_iter().flat_map(|content| self.pieces(content)) {
            let mut missing = Vec::new();
            for &codec in codecs {
                let key = self.key(&piece, codec)?;
                if self.is_cached_kind(&piece, codec) && !store.has_sealed(Bucket::Pieces, key) {
                    missing.push((codec, key));
                }
            }
            if let Some(&(_, key)) = missing.first() {
                // Largest first, so that the cores finish together.
                wanted.insert((std::cmp::Reverse(piece.size()), key), (piece, missing));
            }
        }
        let jobs: Vec<_> = wanted.into_values().collect();
        if jobs.is_empty() {
            return Ok(());
        }
        let task = self
            .session
            .report
            .task(format!("Compressing {what}"), Some(jobs.iter().map(|(piece, _)| piece.size()).sum()));
        let compress = |(piece, missing): &(Content, Vec<(Codec, Digest)>)| {
            let mut raw = Vec::new();
            load(piece, &mut raw)?;
            for &(codec, key) in missing {
                store.seal(Bucket::Pieces, key, &self.level.setting(codec).compress(&raw)?)?;
            }
            task.advance(piece.size());
            Ok(())
        };
        parallel::try_map(parallel::cores(), &jobs, compress).map(drop)
    }

    /// Runs `produce`, and meanwhile compresses the blobs that it sends. [`Self::prepare`] does whatever is left, and
    /// reports what fails here.
    pub fn prepare_during<T>(&self, codec: Codec, produce: impl FnOnce(&Sender<Blob>) -> T) -> T {
        let (sender, receiver) = channel::<Blob>();
        let receiver = Mutex::new(receiver);
        let has_ended = AtomicBool::new(false);
        let (_, produced) = parallel::both(
            || {
                parallel::map(parallel::cores(), &vec![(); parallel::cores()], |()| {
                    // A new buffer for each piece would cost a twentieth of the time in page faults.
                    let mut raw = Vec::new();
                    while let Ok(blob) = { receiver.lock().unwrap_or_else(PoisonError::into_inner).recv() }
                        && !has_ended.load(Ordering::Relaxed)
                    {
                        for piece in self.pieces(&Content::from(&blob)) {
                            let _ = self.size_of_piece(&piece, codec, &mut raw);
                        }
                    }
                })
            },
            || {
                let produced = produce(&sender);
                has_ended.store(true, Ordering::Relaxed);
                drop(sender);
                produced
            },
        );
        produced
    }

    /// The next pieces are got ready while the last ones are written.
    pub fn write(&self, content: &Content, codec: Codec, writer: &mut dyn Write) -> Result<()> {
        parallel::try_for_each_ahead(
            WRITE_AHEAD,
            &self.pieces(content),
            |piece| self.compressed(piece, codec, &mut Vec::new()),
            |bytes| Ok(writer.write_all(&bytes)?),
        )
    }

    /// How many bytes [`Self::write`] gives.
    pub fn size(&self, content: &Content, codec: Codec) -> Result<u64> {
        let mut raw = Vec::new();
        self.pieces(content).iter().map(|piece| self.size_of_piece(piece, codec, &mut raw)).sum()
    }

    /// The length of the piece's file would be wrong for a damaged one, so the size is noted from checked bytes.
    fn size_of_piece(&self, piece: &Content, codec: Codec, raw: &mut Vec<u8>) -> Result<u64> {
        if !self.is_cached_kind(piece, codec) {
            return Ok(self.compressed(piece, codec, raw)?.len() as u64);
        }
        let (store, key) = (&self.session.store, ("piece size", self.key(piece, codec)?));
        if let Some(size) = store.note(&key) {
            return Ok(size);
        }
        let size = self.compressed(piece, codec, raw)?.len() as u64;
        store.set_note(&key, &size);
        Ok(size)
    }

    fn pieces(&self, content: &Content) -> Vec<Content> {
        content.pieces(self.level.piece_size())
    }

    /// A piece that is missing or damaged is made again.
    fn compressed(&self, piece: &Content, codec: Codec, raw: &mut Vec<u8>) -> Result<Vec<u8>> {
        let encoder = self.level.setting(codec);
        if !self.is_cached_kind(piece, codec) {
            return encoder.compress(load(piece, raw)?);
        }
        let (store, key) = (&self.session.store, self.key(piece, codec)?);
        if let Some(bytes) = store.sealed(Bucket::Pieces, key) {
            return Ok(bytes);
        }
        let bytes = encoder.compress(load(piece, raw)?)?;
        store.seal(Bucket::Pieces, key, &bytes)?;
        Ok(bytes)
    }

    /// zstd passes over what is compressed already in less time than the cache takes to keep it.
    fn is_cached_kind(&self, piece: &Content, codec: Codec) -> bool {
        let is_quick = codec == Codec::Zstd && self.level != Compression::Best;
        piece.size() >= WORTH_CACHING && !(is_quick && piece.sole_blob().is_some_and(is_compressed))
    }
}

fn is_compressed(blob: &Blob) -> bool {
    blob.head(4).is_ok_and(|head| Format::of_content(&head) != Format::Plain)
}

/// Reads the piece into `raw`, in place of what that held.
fn load<'r>(piece: &Content, raw: &'r mut Vec<u8>) -> Result<&'r [u8]> {
    raw.clear();
    raw.reserve_exact(piece.size() as usize);
    piece.write_to(raw)?;
    Ok(raw)
}

#[cfg(test)]
mod tests {
    #[test]
    fn piece_keys_name_the_locked_encoders() {
        let lock = include_str!("../../../Cargo.lock");
        for (name, version) in super::ENCODERS.split(", ").filter_map(|encoder| encoder.split_once(' ')) {
            let entry = format!("name = \"{name}\"\nversion = \"{version}\"");
            assert!(lock.contains(&entry), "{name} is no longer at {version}: update ENCODERS");
        }
    }
}
