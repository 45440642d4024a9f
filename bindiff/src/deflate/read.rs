//! Reading the blocks of a piece. Their content is known from elsewhere, so it is only counted.

use super::block::{
    BLOCK_LIMIT, Block, CONTENT_LIMIT, END_OF_BLOCK, Header, KINDS, Kind, LITERALS, LONGEST, Match, Piece, RUN_ORDER,
    Run, SHORTEST, SYMBOLS, Start, fixed_lengths, run_range, symbol_range,
};
use super::huffman::Decoder;

/// A piece ends with the block that takes it, or its content, to this size. pigz and pgzip start afresh just there.
const ENOUGH: usize = 4 << 20;
/// The most bytes that a piece may have.
pub const LOOKAHEAD: usize = ENOUGH + ENOUGH / 2;
const GZIP_TRAILER: usize = 8;

/// The piece, its size in whole bytes, and the start of the next.
pub(super) fn piece(bytes: &[u8], start: Start) -> Option<(Piece, usize, Option<Start>)> {
    let mut bits = Bits { bytes, at: 0 };
    let mut piece = Piece { start, lead: bits.take(start.bits)?, blocks: Vec::new() };
    let mut next = start;
    let mut place = start.history();
    let mut size = 0;
    while place - start.history() < ENOUGH && size < ENOUGH && piece.blocks.len() < BLOCK_LIMIT {
        let Some(block) = bits.block(place, start.history() + CONTENT_LIMIT) else { break };
        let is_last = block.is_final && block.seam.is_empty();
        let position = if block.is_final { 0 } else { next.position + block.content.len() as u64 };
        next = Start { bits: bits.at as u32 % 8, position };
        place = block.content.end;
        size = bits.at / 8;
        piece.blocks.push(block);
        if is_last {
            return Some((piece, size, None));
        }
    }
    (size > 0).then_some((piece, size, Some(next)))
}

/// The size of the gzip header (RFC 1952) that `bytes` start with.
pub fn gzip_header_size(bytes: &[u8]) -> Option<usize> {
    let [0x1f, 0x8b, 8, flags, ..] = *bytes else { return None };
    let [has_checksum, has_extra, has_name, has_comment] = [2, 4, 8, 16].map(|flag| flags & flag != 0);
    let mut size = 10;
    if has_extra {
        size += 2 + usize::from(u16::from_le_bytes(*bytes.get(size..)?.first_chunk()?));
    }
    for _ in 0..u8::from(has_name) + u8::from(has_comment) {
        size += 1 + bytes.get(size..)?.iter().position(|byte| *byte == 0)?;
    }
    Some(size + 2 * usize::from(has_checksum)).filter(|size| *size <= bytes.len())
}

struct Bits<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl Bits<'_> {
    /// At least 56 bits, with zeros past the end.
    fn peek(&self) -> u64 {
        let rest = &self.bytes[self.at / 8..];
        let long = match rest.first_chunk() {
            Some(long) => u64::from_le_bytes(*long),
            None => rest.iter().rev().fold(0, |long, byte| long << 8 | u64::from(*byte)),
        };
        long >> (self.at % 8)
    }

    fn skip(&mut self, count: usize) -> Option<()> {
        self.at += count;
        (self.at <= self.bytes.len() * 8).then_some(())
    }

    fn take(&mut self, count: u32) -> Option<u32> {
        let bits = self.peek() as u32 & ((1 << count) - 1);
        self.skip(count as usize).map(|()| bits)
    }

    fn number(&mut self, (least, extra): (usize, u32)) -> Option<usize> {
        Some(least + self.take(extra)? as usize)
    }

    fn padding(&mut self) -> Option<u32> {
        self.take(self.at.wrapping_neg() as u32 % 8)
    }

    fn symbol(&mut self, decoder: &Decoder) -> Option<usize> {
        let (symbol, length) = decoder.find(self.peek())?;
        self.skip(length as usize).map(|()| symbol)
    }

    /// A block whose content starts at `place`, and ends by `limit`.
    fn block(&mut self, place: usize, limit: usize) -> Option<Block> {
        let mut block = Block { is_final: self.take(1)? == 1, content: place..place, ..Block::default() };
        block.kind = *KINDS.get(self.take(2)? as usize)?;
        match block.kind {
            Kind::Stored => {
                block.padding = self.padding()?;
                block.content.end += self.take(16)? as usize;
                self.skip(16 + 8 * block.content.len())?;
            }
            Kind::Fixed => self.tokens(&mut block, fixed_lengths(), limit)?,
            Kind::Dynamic => {
                block.header = self.header()?;
                let lengths = block.header.lengths;
                self.tokens(&mut block, lengths, limit)?;
            }
        }
        if block.is_final {
            block.padding |= self.padding()?;
            let rest = &self.bytes[self.at / 8..];
            if let Some(size) = rest.get(GZIP_TRAILER..).and_then(gzip_header_size) {
                block.seam = rest[..GZIP_TRAILER + size].to_vec();
                self.skip(8 * block.seam.len())?;
            }
        }
        (block.content.end <= limit).then_some(block)
    }

    fn header(&mut self) -> Option<Header> {
        let mut header = Header {
            literal_count: self.number((257, 5))?,
            distance_count: self.number((1, 5))?,
            run_length_count: self.number((4, 4))?,
            ..Header::default()
        };
        for &symbol in &RUN_ORDER[..header.run_length_count] {
            header.run_lengths[symbol] = self.take(3)? as u8;
        }
        let decoder = Decoder::new(&header.run_lengths);
        let mut listed = Vec::new();
        while listed.len() < header.literal_count + header.distance_count {
            let symbol = self.symbol(&decoder)?;
            let count = self.number(run_range(symbol))?;
            let length = match symbol {
                16 => *listed.last()?,
                17.. => 0,
                length => length as u8,
            };
            listed.resize(listed.len() + count, length);
            header.runs.push(Run { symbol, count });
        }
        let (literals, distances) = listed.split_at(header.literal_count);
        header.lengths[..literals.len()].copy_from_slice(literals);
        header.lengths[LITERALS..][..header.distance_count].copy_from_slice(&distances[..header.distance_count]);
        Some(header)
    }

    fn tokens(&mut self, block: &mut Block, lengths: [u8; SYMBOLS], limit: usize) -> Option<()> {
        let literals = Decoder::new(&lengths[..LITERALS]);
        let distances = Decoder::new(&lengths[LITERALS..]);
        let mut place = block.content.start;
        while place <= limit {
            let length = match self.symbol(&literals)? {
                ..END_OF_BLOCK => {
                    place += 1;
                    continue;
                }
                END_OF_BLOCK => break,
                285 => LONGEST,
                286.. => return None,
                symbol => SHORTEST + self.number(symbol_range(symbol - END_OF_BLOCK - 1, 2))?,
            };
            let symbol = self.symbol(&distances).filter(|symbol| *symbol < 30)?;
            let distance = 1 + self.number(symbol_range(symbol, 1))?;
            block.matches.push(Match::new(place, length, distance));
            place += length;
        }
        block.content.end = place;
        Some(())
    }
}
