//! A delta's index: what it needs, what it makes, and how. It is outside input, so it is checked before any use.

use std::collections::BTreeSet;

use rke2_bindiff::Content;
use rke2_bindiff::deflate::{CONTENT_LIMIT, HISTORY, LOOKAHEAD};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::base::digest::Digest;
use crate::base::error::bail;
use crate::io::archive::Format;
use crate::io::pack::Encoder;

pub(super) const CHUNK_LIMIT: u64 = 128 << 20;
/// The bases of one patch are in memory together.
pub(super) const BASES_LIMIT: u64 = 224 << 20;
/// Each base starts at a multiple of this, so that the words of a program stay aligned.
pub(super) const BASE_ALIGNMENT: u64 = 16;
pub(super) const SEGMENT_LIMIT: u64 = 8 << 20;
pub(super) const PIECE_LIMIT: u64 = 32 << 20;
/// No file may be larger, so that sums of sizes cannot overflow.
const FILE_LIMIT: u64 = 1 << 40;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct DeltaIndex {
    /// The version of rke2-xtask that made the delta.
    pub tool: String,
    pub encoders: String,
    pub is_folder: bool,
    pub old: Side,
    pub new: Side,
    pub needs: Vec<Need>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inflated: Vec<Inflated>,
    pub patches: Vec<Patch>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deflated: Vec<Deflated>,
    pub pieces: Vec<Piece>,
    pub files: Vec<NewFile>,
    pub folders: Vec<String>,
}

/// What people call OLD or NEW.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Side {
    pub name: String,
    pub version: Option<String>,
}

/// A file of OLD that the delta draws on.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Need {
    pub path: String,
    pub size: u64,
    pub sha256: Digest,
    pub accepts: Accepts,
    /// Each with its size. Chunks are numbered through the needs, `inflated`, the patches and `deflated`.
    pub chunks: Vec<(Digest, u64)>,
}

/// What may stand in for a needed file, provided that it has the chunks.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Accepts {
    SameBytes,
    /// A tar file in any compression, whose first bytes have this digest.
    SameHead(Digest),
    /// Any archive. Only the first release wrote this, because its `apply` unpacked layers.
    AnyArchive,
}

/// A chunk that is the first `size` bytes of the content of a deflate stream in OLD.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Inflated {
    pub spans: Vec<Span>,
    pub size: u64,
}

/// A chunk that is a piece of a deflate stream in NEW.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Deflated {
    /// Its content, after some of what came before.
    pub text: Vec<Span>,
    pub hints: Span,
    pub size: u64,
}

impl Deflated {
    pub(super) fn sources(&self) -> impl Iterator<Item = &Span> {
        self.text.iter().chain([&self.hints])
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Patch {
    pub bases: Vec<usize>,
    /// The sizes of the chunks that it makes, end to end.
    pub makes: Vec<u64>,
    /// How many bytes each segment makes, and how many it takes in the delta.
    pub segments: Vec<(u64, u64)>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_debug_data: bool,
}

impl Patch {
    pub(super) fn content(&self) -> Content {
        if self.is_debug_data { Content::DebugData } else { Content::Program }
    }
}

/// A chunk's number, an offset in that chunk, and a size.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Span(pub usize, pub u64, pub u64);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Piece {
    /// Bytes of a needed file, as they are.
    Kept {
        need: usize,
        offset: u64,
        size: u64,
    },
    Plain(Vec<Span>),
    /// One zstd frame or gzip member, of `size` bytes where it was made.
    Packed {
        encoder: Encoder,
        spans: Vec<Span>,
        size: u64,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct NewFile {
    pub path: String,
    pub size: u64,
    pub sha256: Digest,
    pub is_executable: bool,
    pub compression: Format,
    pub method: Method,
    /// The digest of what is under its compression.
    pub content: Digest,
    pub pieces: Vec<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Method {
    /// OLD has the same file.
    Kept,
    /// Made byte for byte, from differences.
    Patched,
    /// Made byte for byte, from compressed bytes that travel as they are.
    Whole,
    /// Its pieces give only its content, which the far side compresses in its own way.
    Repacked,
}

pub(super) fn size_of(spans: &[Span]) -> u64 {
    total(spans.iter().map(|&Span(_, _, size)| size))
}

pub(super) fn total(sizes: impl IntoIterator<Item = u64>) -> u64 {
    sizes.into_iter().fold(0, u64::saturating_add)
}

/// The `size` bytes at `start` of what `spans` give.
pub(super) fn slice(spans: &[Span], mut start: u64, mut size: u64) -> Vec<Span> {
    let mut part = Vec::new();
    for &Span(chunk, offset, length) in spans {
        let taken = length.saturating_sub(start).min(size);
        if taken > 0 {
            part.push(Span(chunk, offset + start, taken));
        }
        (start, size) = (start.saturating_sub(length), size - taken);
        if size == 0 {
            break;
        }
    }
    part
}

impl Piece {
    pub(super) fn size(&self) -> u64 {
        match self {
            Self::Kept { size, .. } | Self::Packed { size, .. } => *size,
            Self::Plain(spans) => size_of(spans),
        }
    }

    pub(super) fn spans(&self) -> &[Span] {
        match self {
            Self::Kept { .. } => &[],
            Self::Plain(spans) | Self::Packed { spans, .. } => spans,
        }
    }

    pub(super) fn spans_mut(&mut self) -> Option<&mut Vec<Span>> {
        match self {
            Self::Kept { .. } => None,
            Self::Plain(spans) | Self::Packed { spans, .. } => Some(spans),
        }
    }
}

impl DeltaIndex {
    /// The first format that can say all this, so that as many versions as possible read it.
    pub fn format(&self) -> u32 {
        if self.inflated.is_empty() && self.deflated.is_empty() { 1 } else { 2 }
    }

    /// The size of each chunk, by its number.
    pub(super) fn chunk_sizes(&self) -> Vec<u64> {
        let mut sizes: Vec<u64> = self.needs.iter().flat_map(|need| &need.chunks).map(|(_, size)| *size).collect();
        sizes.extend(self.inflated.iter().map(|inflated| inflated.size));
        sizes.extend(self.patches.iter().flat_map(|patch| &patch.makes));
        sizes.extend(self.deflated.iter().map(|deflated| deflated.size));
        sizes
    }

    fn needed_chunks(&self) -> usize {
        self.needs.iter().map(|need| need.chunks.len()).sum()
    }

    /// Whether making the same bytes takes the encoders that made the delta.
    pub fn relies_on_encoders(&self) -> bool {
        self.pieces.iter().any(|piece| matches!(piece, Piece::Packed { .. }))
    }

    /// How many bytes the pieces of a file give.
    pub(super) fn joined_size(&self, file: &NewFile) -> u64 {
        total(file.pieces.iter().map(|&piece| self.pieces[piece].size()))
    }

    /// After this, every number in the index can be used without another check.
    pub(super) fn check(&self, patch_bytes: u64) -> Result<()> {
        self.check_names()?;
        let sizes = self.chunk_sizes();
        if sizes.iter().any(|size| *size > CHUNK_LIMIT) || self.needs.iter().any(|need| need.size > FILE_LIMIT) {
            bail!("a chunk or file is past the limit");
        }
        self.check_patches(&sizes, patch_bytes)?;
        self.check_streams(&sizes)?;
        if !self.pieces.iter().all(|piece| self.is_sound(piece, &sizes)) {
            bail!("a piece is too large, or lies outside its source");
        }
        let piece_sizes: Vec<u64> = self.pieces.iter().map(Piece::size).collect();
        for file in &self.files {
            let size = total(file.pieces.iter().map(|&piece| piece_sizes.get(piece).copied().unwrap_or(u64::MAX)));
            let is_plain = |piece: &usize| matches!(self.pieces[*piece], Piece::Plain(_));
            let adds_up = match file.method {
                Method::Repacked => file.pieces.len() == 1 && size <= FILE_LIMIT && file.pieces.iter().all(is_plain),
                _ => size == file.size,
            };
            if !adds_up || file.size > FILE_LIMIT {
                bail!("the pieces of {} do not add up", file.path);
            }
        }
        Ok(())
    }

    fn check_names(&self) -> Result<()> {
        let made = self.files.iter().map(|file| &file.path).chain(&self.folders);
        for path in made.clone().chain(self.needs.iter().map(|need| &need.path)) {
            if !is_plain_path(path) {
                bail!("{:?} is not a plain path inside a folder", path.chars().take(100).collect::<String>());
            }
        }
        let sides = [&self.old, &self.new].into_iter().flat_map(|side| side.version.iter().chain([&side.name]));
        if !sides.chain([&self.tool, &self.encoders]).all(|text| is_label(text)) {
            bail!("a name is too long, or has control characters");
        }
        if made.collect::<BTreeSet<_>>().len() != self.files.len() + self.folders.len() {
            bail!("it names a file twice");
        }
        if !self.is_folder && (self.files.len() != 1 || self.needs.len() > 1 || !self.folders.is_empty()) {
            bail!("it is for one file, but names several");
        }
        Ok(())
    }

    fn check_patches(&self, sizes: &[u64], patch_bytes: u64) -> Result<()> {
        let mut available = self.needed_chunks() + self.inflated.len();
        for patch in &self.patches {
            let room = |base: &usize| sizes[..available].get(*base).map(|size| size.next_multiple_of(BASE_ALIGNMENT));
            if total(patch.bases.iter().map(|base| room(base).unwrap_or(u64::MAX))) > BASES_LIMIT {
                bail!("a patch's bases are missing or too large");
            }
            let is_small = |&(made, taken): &(u64, u64)| made <= SEGMENT_LIMIT && taken <= 2 * SEGMENT_LIMIT;
            let made = total(patch.segments.iter().map(|(made, _)| *made));
            if !patch.segments.iter().all(is_small) || made != total(patch.makes.iter().copied()) {
                bail!("a patch's segments are too large, or do not add up");
            }
            available += patch.makes.len();
        }
        if total(self.patches.iter().flat_map(|patch| &patch.segments).map(|(_, taken)| *taken)) != patch_bytes {
            bail!("its patches do not fill it");
        }
        Ok(())
    }

    fn check_streams(&self, sizes: &[u64]) -> Result<()> {
        let needed = &sizes[..self.needed_chunks()];
        if !self.inflated.iter().all(|inflated| are_inside(&inflated.spans, needed)) {
            bail!("a deflate stream lies outside its source");
        }
        for (available, deflated) in (sizes.len() - self.deflated.len()..).zip(&self.deflated) {
            let is_small = size_of(&deflated.text) <= (HISTORY + CONTENT_LIMIT) as u64
                && deflated.size.max(deflated.hints.2) <= LOOKAHEAD as u64;
            if !is_small || !are_inside(deflated.sources(), &sizes[..available]) {
                bail!("a piece of a deflate stream is too large, or lies outside its source");
            }
        }
        Ok(())
    }

    fn is_sound(&self, piece: &Piece, sizes: &[u64]) -> bool {
        match piece {
            Piece::Kept { need, offset, size } => self
                .needs
                .get(*need)
                .is_some_and(|need| need.accepts == Accepts::SameBytes && offset.saturating_add(*size) <= need.size),
            Piece::Plain(spans) => are_inside(spans, sizes),
            Piece::Packed { encoder, spans, size } => {
                let is_known = matches!(encoder, Encoder::Zstd(1..=19) | Encoder::Gzip(1..=9));
                is_known && are_inside(spans, sizes) && size_of(spans) <= PIECE_LIMIT && *size <= 2 * PIECE_LIMIT
            }
        }
    }
}

fn are_inside<'a>(spans: impl IntoIterator<Item = &'a Span>, sizes: &[u64]) -> bool {
    let mut spans = spans.into_iter();
    spans.all(|&Span(chunk, offset, size)| sizes.get(chunk).is_some_and(|whole| offset.saturating_add(size) <= *whole))
}

/// Whether a text is fit to print.
pub(super) fn is_label(text: &str) -> bool {
    text.len() <= 1024 && !text.contains(char::is_control)
}

pub(super) fn is_plain_path(path: &str) -> bool {
    is_label(path) && path.split('/').all(|part| !matches!(part, "" | "." | ".."))
}

impl std::fmt::Display for Side {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.version {
            Some(version) => write!(f, "{} ({version})", self.name),
            None => f.write_str(&self.name),
        }
    }
}
