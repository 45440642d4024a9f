//! Deciding how each new file is joined together on the far side.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::index::{Method, NewFile, PIECE_LIMIT, Piece, Span, slice};
use super::pool::{Extent, Pool};
use super::scan::{ReadFile, Scanned};
use super::split::{Blob, Sighting, Splitter};
use super::{FarSide, MAKE_MEMORY, workers};
use crate::Result;
use crate::base::digest::Digest;
use crate::base::event::Reporter;
use crate::base::parallel;
use crate::io::archive::Format;
use crate::io::archive::Frame;
use crate::io::pack::{Codec, Compression, Encoder};

/// A smaller frame is not worth tying the delta to the compressed bytes of an old file.
const WORTH_KEEPING: u64 = 4 << 10;

/// The pieces of all the new files. Until the delta is written, they number chunks as the pool does, and name old files
/// by their place in the tree.
pub(super) struct Joinery<'a> {
    pool: &'a Pool,
    report: &'a Reporter,
    far_side: FarSide,
    /// The old files that an earlier delta may have given the far side in other bytes.
    repackable: HashMap<Digest, &'a Scanned>,
    /// Old files and their frames, by the digest of their bytes.
    kept: HashMap<Digest, Piece>,
    /// The frames that an encoder of ours was seen to give.
    reproduced: HashMap<Digest, Encoder>,
    numbers: BTreeMap<Piece, usize>,
    pub pieces: Vec<Piece>,
    pub sightings: Vec<Sighting>,
    /// The gzip members among the plain pieces, each with its content.
    pub gzip_members: Vec<(Blob, Vec<Span>)>,
}

impl<'a> Joinery<'a> {
    pub fn new(pool: &'a Pool, report: &'a Reporter, old: &'a [ReadFile], far_side: FarSide) -> Self {
        let mut kept = HashMap::new();
        let mut repackable = HashMap::new();
        for (need, input) in old.iter().enumerate() {
            kept.entry(input.sha256).or_insert(Piece::Kept { need, offset: 0, size: input.file.size });
            for (digest, frame) in input.frames.iter().filter(|(_, frame)| frame.size >= WORTH_KEEPING) {
                kept.entry(*digest).or_insert(Piece::Kept { need, offset: frame.offset, size: frame.size });
            }
            if let Some(scanned) = input.scanned.as_ref().filter(|scanned| scanned.may_be_repacked()) {
                repackable.insert(input.sha256, scanned);
            }
        }
        Self {
            pool,
            report,
            far_side,
            repackable,
            kept,
            reproduced: HashMap::new(),
            numbers: BTreeMap::new(),
            pieces: Vec::new(),
            sightings: Vec::new(),
            gzip_members: Vec::new(),
        }
    }

    /// Plans one file. It is made byte for byte if that costs little, or if `vouched` has its digest.
    pub fn add(&mut self, input: &ReadFile, vouched: &BTreeSet<Digest>) -> Result<NewFile> {
        let mut file = NewFile {
            path: input.file.path.clone(),
            size: input.file.size,
            sha256: input.sha256,
            is_executable: input.file.is_executable,
            compression: input.compression,
            method: Method::Kept,
            content: input.scanned.as_ref().and_then(|scanned| scanned.content).unwrap_or(input.sha256),
            pieces: Vec::new(),
        };
        // A blob of an OCI layout is named after its digest, and so must keep its bytes too.
        let is_vouched = vouched.contains(&input.sha256) || file.path.contains(&input.sha256.hex());
        let may_repack = self.far_side.may_compress && input.file.holds_images && !is_vouched;
        let pieces = match (&input.scanned, self.repackable.get(&input.sha256)) {
            (Some(scanned), _) => self.changed(&mut file, input, scanned, may_repack)?,
            (None, Some(old)) if may_repack => {
                file.method = Method::Repacked;
                file.content = Digest::of_stream(self.pool.reader(&old.cut.spans))?.0;
                vec![Piece::Plain(old.cut.spans.clone())]
            }
            (None, _) => self.kept.get(&input.sha256).filter(|_| file.size > 0).cloned().into_iter().collect(),
        };
        for piece in pieces {
            let next = self.pieces.len();
            let number = *self.numbers.entry(piece.clone()).or_insert(next);
            if number == next {
                self.pieces.push(piece);
            }
            file.pieces.push(number);
        }
        Ok(file)
    }

    fn changed(
        &mut self,
        file: &mut NewFile,
        input: &ReadFile,
        scanned: &Scanned,
        may_repack: bool,
    ) -> Result<Vec<Piece>> {
        let bytes = Extent::of_file(&input.file.location)?;
        self.sightings.extend(scanned.cut.sightings.iter().cloned());
        let content = &scanned.cut.spans;
        if scanned.compression == Format::Plain {
            file.method = Method::Patched;
            return Ok(vec![Piece::Plain(content.clone())]);
        }
        let is_ours = self.far_side.may_compress && self.reproduce(input, &bytes, content)?;
        if !is_ours && may_repack && scanned.may_be_repacked() {
            file.method = Method::Repacked;
            return Ok(vec![Piece::Plain(content.clone())]);
        }
        file.method = if is_ours { Method::Patched } else { Method::Whole };
        if input.frames.is_empty() {
            return Ok(vec![Piece::Plain(self.whole(&file.path, &bytes)?.spans)]);
        }
        let mut pieces = Vec::new();
        for (digest, frame) in &input.frames {
            pieces.push(match (self.kept.get(digest), self.reproduced.get(digest)) {
                (Some(kept), _) => kept.clone(),
                (None, Some(&encoder)) => Piece::Packed { encoder, spans: inside(frame, content), size: frame.size },
                (None, None) => {
                    let blob = self.whole(&file.path, &bytes.part(frame.offset, frame.size))?;
                    if scanned.compression == Format::Gzip {
                        self.gzip_members.push((blob.clone(), inside(frame, content)));
                    }
                    Piece::Plain(blob.spans)
                }
            });
        }
        Ok(pieces)
    }

    fn whole(&mut self, name: &str, bytes: &Extent) -> Result<Blob> {
        let label = format!("compressed bytes of {name}");
        let cut = Splitter::new(self.pool, None).split_opaque(&label, &mut bytes.reader(), bytes.size)?;
        self.sightings.extend(cut.sightings);
        Ok(Blob { name: name.to_owned(), spans: cut.spans })
    }

    /// Whether one of our encoders gives every frame that OLD lacks. Only compressing them again can tell.
    fn reproduce(&mut self, input: &ReadFile, bytes: &Extent, content: &[Span]) -> Result<bool> {
        let mut unknown = BTreeMap::new();
        for (digest, frame) in &input.frames {
            if !self.kept.contains_key(digest) && !self.reproduced.contains_key(digest) {
                if !may_be_ours(frame, bytes)? {
                    return Ok(false);
                }
                // Small frames come first, so that a wrong guess costs little.
                unknown.insert((frame.content_size, *digest), frame);
            }
        }
        let unknown: Vec<_> = unknown.into_iter().collect();
        let codec = match input.compression {
            _ if input.frames.is_empty() => return Ok(false),
            _ if unknown.is_empty() => return Ok(true),
            Format::Zstd => Codec::Zstd,
            _ => Codec::Gzip,
        };
        let size = unknown.iter().map(|(_, frame)| frame.content_size).sum();
        let task = self.report.task(format!("Test-packing {}", input.file.path), Some(size));
        for level in [Compression::Default, Compression::Fast, Compression::Best] {
            let (encoder, has_failed) = (level.setting(codec), AtomicBool::new(false));
            parallel::try_map(workers(MAKE_MEMORY, packing_memory(encoder)), &unknown, |(_, frame)| {
                if !has_failed.load(Relaxed) {
                    let packed = encoder.compress(&self.pool.reader(&inside(frame, content)).bytes()?)?;
                    let is_same =
                        packed.len() as u64 == frame.size && packed == bytes.part(frame.offset, frame.size).bytes()?;
                    has_failed.fetch_or(!is_same, Relaxed);
                    task.advance(frame.content_size);
                }
                Ok(())
            })?;
            if !has_failed.into_inner() {
                self.reproduced.extend(unknown.iter().map(|((_, digest), _)| (*digest, encoder)));
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Rules out most frames of others by their header, since trying the best level takes long.
fn may_be_ours(frame: &Frame, file: &Extent) -> Result<bool> {
    const ONE_SEGMENT_WITH_CHECKSUM: u8 = 0x24;
    let fits = match file.part(frame.offset, 5).bytes()?.as_slice() {
        [0x28, .., flags] => flags & ONE_SEGMENT_WITH_CHECKSUM == ONE_SEGMENT_WITH_CHECKSUM,
        _ => true,
    };
    Ok(fits && frame.content_size <= PIECE_LIMIT)
}

fn inside(frame: &Frame, content: &[Span]) -> Vec<Span> {
    slice(content, frame.content_offset, frame.content_size)
}

/// About the most memory that compressing one piece takes.
pub(super) fn packing_memory(encoder: Encoder) -> u64 {
    match encoder {
        Encoder::Zstd(10..) => 160 << 20,
        Encoder::Gzip(9) => 72 << 20,
        _ => 48 << 20,
    }
}
