//! Writing the blocks of a piece.

use super::block::{Block, END_OF_BLOCK, Header, Kind, LITERALS, Piece, RUN_ORDER, fixed_lengths, run_range};
use super::huffman::codes;

/// The piece's whole bytes.
pub(super) fn piece(piece: &Piece, text: &[u8]) -> Vec<u8> {
    let mut bits = Bits::default();
    bits.put(piece.lead, piece.start.bits);
    for block in &piece.blocks {
        bits.put(u32::from(block.is_final), 1);
        bits.put(block.kind as u32, 2);
        match block.kind {
            Kind::Stored => {
                bits.pad(block.padding);
                bits.put(block.content.len() as u32, 16);
                bits.put(!(block.content.len() as u32), 16);
                bits.append(&text[block.content.clone()]);
            }
            Kind::Fixed => bits.tokens(block, text, &fixed_lengths()),
            Kind::Dynamic => {
                bits.header(&block.header);
                bits.tokens(block, text, &block.header.lengths);
            }
        }
        if block.is_final {
            bits.pad(block.padding);
            bits.append(&block.seam);
        }
    }
    bits.append(&[]);
    bits.bytes
}

#[derive(Default)]
struct Bits {
    bytes: Vec<u8>,
    pending: u64,
    count: u32,
}

impl Bits {
    /// Writes the lowest `count` bits.
    fn put(&mut self, bits: u32, count: u32) {
        self.pending |= u64::from(bits & ((1 << count) - 1)) << self.count;
        self.count += count;
        if self.count >= 32 {
            self.bytes.extend_from_slice(&(self.pending as u32).to_le_bytes());
            self.pending >>= 32;
            self.count -= 32;
        }
    }

    fn pad(&mut self, padding: u32) {
        self.put(padding, self.count.wrapping_neg() % 8);
    }

    /// Writes the whole bytes that are pending, and then these.
    fn append(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(&self.pending.to_le_bytes()[..self.count as usize / 8]);
        self.bytes.extend_from_slice(bytes);
        self.pending = 0;
        self.count = 0;
    }

    fn header(&mut self, header: &Header) {
        self.put(header.literal_count as u32 - 257, 5);
        self.put(header.distance_count as u32 - 1, 5);
        self.put(header.run_length_count as u32 - 4, 4);
        for &symbol in &RUN_ORDER[..header.run_length_count] {
            self.put(header.run_lengths[symbol].into(), 3);
        }
        let codes = codes(&header.run_lengths);
        for run in &header.runs {
            let (least, extra) = run_range(run.symbol);
            self.put(codes[run.symbol], header.run_lengths[run.symbol].into());
            self.put((run.count - least) as u32, extra);
        }
    }

    fn tokens(&mut self, block: &Block, text: &[u8], lengths: &[u8]) {
        let codes = [codes(&lengths[..LITERALS]), codes(&lengths[LITERALS..])].concat();
        let mut place = block.content.start;
        for found in &block.matches {
            self.literals(&text[place..found.start()], &codes, lengths);
            for (symbol, count, extra) in found.symbols() {
                self.put(codes[symbol] | extra << lengths[symbol], u32::from(lengths[symbol]) + count);
            }
            place = found.end();
        }
        self.literals(&text[place..block.content.end], &codes, lengths);
        self.put(codes[END_OF_BLOCK], lengths[END_OF_BLOCK].into());
    }

    fn literals(&mut self, bytes: &[u8], codes: &[u32], lengths: &[u8]) {
        for &byte in bytes {
            self.put(codes[usize::from(byte)], lengths[usize::from(byte)].into());
        }
    }
}
