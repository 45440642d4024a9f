//! A piece of a deflate stream (RFC 1951), with all that its content does not tell.

use std::ops::Range;

/// The most content that a piece may have.
pub const CONTENT_LIMIT: usize = 16 << 20;
/// How much of the content before a piece the models see. Their tables settle within that, and it is a whole number of
/// Go's strides.
pub const HISTORY: usize = 4 * STRIDE;
/// Go's quick compressors work on this many bytes at a time.
pub(super) const STRIDE: usize = 65535;
pub(super) const BLOCK_LIMIT: usize = 1 << 14;

pub(super) const WINDOW: usize = 32 << 10;
pub(super) const SHORTEST: usize = 3;
pub(super) const LONGEST: usize = 258;

pub(super) const END_OF_BLOCK: usize = 256;
/// Literals and lengths share an alphabet of this size. In an array of both alphabets, the distances come after it.
pub(super) const LITERALS: usize = 288;
pub(super) const SYMBOLS: usize = LITERALS + 32;
/// The order in which a header lists the lengths of the code for its runs.
pub(super) const RUN_ORDER: [usize; 19] = [16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15];

/// Where a piece starts. The default is the start of a stream.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Start {
    /// How many bits of its first byte the piece before has used.
    pub(super) bits: u32,
    /// How much content its gzip member has before it.
    pub(super) position: u64,
}

impl Start {
    /// How many bytes of earlier content the piece needs.
    pub fn history(&self) -> usize {
        self.position.min(HISTORY as u64) as usize
    }
}

/// Places count from the start of the history.
#[derive(Default)]
pub(super) struct Piece {
    pub start: Start,
    /// The bits that the piece before has used.
    pub lead: u32,
    pub blocks: Vec<Block>,
}

impl Piece {
    pub fn content_size(&self) -> usize {
        self.blocks.iter().map(|block| block.content.len()).sum()
    }

    /// The content that it has of each gzip member.
    pub fn members(&self) -> Vec<Range<usize>> {
        let members = self.blocks.split_inclusive(|block| block.is_final);
        members.map(|blocks| blocks[0].content.start..blocks[blocks.len() - 1].content.end).collect()
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Kind {
    #[default]
    Stored,
    Fixed,
    Dynamic,
}

pub(super) const KINDS: [Kind; 3] = [Kind::Stored, Kind::Fixed, Kind::Dynamic];

#[derive(Default)]
pub(super) struct Block {
    pub kind: Kind,
    pub is_final: bool,
    pub content: Range<usize>,
    pub header: Header,
    pub matches: Vec<Match>,
    /// The bits that fill a byte: before stored content, or else after a final block.
    pub padding: u32,
    /// After a final block, the trailer of its gzip member and the header of the next.
    pub seam: Vec<u8>,
}

/// The Huffman codes of a dynamic block, as it spells them.
pub(super) struct Header {
    pub lengths: [u8; SYMBOLS],
    pub literal_count: usize,
    pub distance_count: usize,
    pub runs: Vec<Run>,
    pub run_lengths: [u8; RUN_ORDER.len()],
    pub run_length_count: usize,
}

impl Default for Header {
    fn default() -> Self {
        Self {
            lengths: [0; SYMBOLS],
            literal_count: 0,
            distance_count: 0,
            runs: Vec::new(),
            run_lengths: [0; RUN_ORDER.len()],
            run_length_count: 0,
        }
    }
}

/// One step in a header's list of lengths: a length, or with a symbol above 15 a repeat.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Run {
    pub symbol: usize,
    pub count: usize,
}

/// The least count of a run with this symbol, and how many bits add to that.
pub(super) fn run_range(symbol: usize) -> (usize, u32) {
    match symbol {
        16 => (3, 2),
        17 => (3, 3),
        18 => (11, 7),
        _ => (1, 0),
    }
}

pub(super) fn fixed_lengths() -> [u8; SYMBOLS] {
    std::array::from_fn(|symbol| match symbol {
        144..256 => 9,
        256..280 => 7,
        LITERALS.. => 5,
        _ => 8,
    })
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Match {
    start: u32,
    length: u16,
    distance: u16,
}

impl Match {
    pub fn new(start: usize, length: usize, distance: usize) -> Self {
        Self { start: start as u32, length: length as u16, distance: distance as u16 }
    }

    pub fn start(self) -> usize {
        self.start as usize
    }

    pub fn length(self) -> usize {
        usize::from(self.length)
    }

    pub fn distance(self) -> usize {
        usize::from(self.distance)
    }

    pub fn end(self) -> usize {
        self.start() + self.length()
    }

    /// Its length and its distance, each as a symbol, a number of extra bits, and those bits.
    pub fn symbols(self) -> [(usize, u32, u32); 2] {
        let length = match self.length() {
            LONGEST => (28, 0, 0),
            length => split(length - SHORTEST, 2),
        };
        let distance = split(self.distance() - 1, 1);
        [(END_OF_BLOCK + 1 + length.0, length.1, length.2), (LITERALS + distance.0, distance.1, distance.2)]
    }
}

/// A symbol stands for the size of a number and for the `kept` bits after its first.
fn split(number: usize, kept: u32) -> (usize, u32, u32) {
    let extra = (number | 1).ilog2().saturating_sub(kept);
    (((extra as usize) << kept) + (number >> extra), extra, number as u32 & ((1 << extra) - 1))
}

/// The least number that such a symbol stands for, and how many bits add to that.
pub(super) fn symbol_range(symbol: usize, kept: u32) -> (usize, u32) {
    let extra = (symbol >> kept).saturating_sub(1);
    ((symbol - (extra << kept)) << extra, extra as u32)
}
