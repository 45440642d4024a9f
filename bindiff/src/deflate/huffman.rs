//! Huffman codes, as deflate has them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

pub(super) const LONGEST_CODE: u8 = 15;

/// The code of each symbol, with its first bit lowest.
pub(super) fn codes(lengths: &[u8]) -> Vec<u32> {
    let mut next = [0u32; LONGEST_CODE as usize + 2];
    for &length in lengths.iter().filter(|length| **length > 0) {
        next[usize::from(length) + 1] += 1;
    }
    for length in 1..next.len() {
        next[length] = (next[length] + next[length - 1]) << 1;
    }
    let mut codes = vec![0; lengths.len()];
    for (code, &length) in codes.iter_mut().zip(lengths).filter(|(_, length)| **length > 0) {
        *code = next[usize::from(length)].reverse_bits() >> (32 - length);
        next[usize::from(length)] += 1;
    }
    codes
}

/// Finds a symbol by the next bits.
pub(super) struct Decoder {
    /// A symbol above the four bits of its length. Zero where no code starts so.
    entries: Vec<u16>,
}

impl Decoder {
    pub fn new(lengths: &[u8]) -> Self {
        let mut entries = vec![0; 1 << lengths.iter().max().unwrap_or(&0)];
        for (symbol, (code, &length)) in (0..).zip(codes(lengths).into_iter().zip(lengths)) {
            if length > 0 {
                for entry in entries[code as usize..].iter_mut().step_by(1 << length) {
                    *entry = symbol << 4 | u16::from(length);
                }
            }
        }
        Self { entries }
    }

    /// The symbol, and how many bits it takes.
    pub fn find(&self, bits: u64) -> Option<(usize, u32)> {
        let entry = self.entries[bits as usize & (self.entries.len() - 1)];
        (entry != 0).then_some((usize::from(entry >> 4), u32::from(entry & 15)))
    }
}

/// The lengths of the best code, cut off at `limit`. Compressors break ties in their own ways, so this is a guess.
pub(super) fn likely_lengths(frequencies: &[u32], limit: u8) -> Vec<u8> {
    let used = frequencies.iter().enumerate().filter(|(_, frequency)| **frequency > 0);
    let mut trees: BinaryHeap<_> = used.map(|(symbol, &frequency)| Reverse((frequency, symbol))).collect();
    let mut parents = vec![None; frequencies.len()];
    while let (Some(Reverse(first)), Some(Reverse(second))) = (trees.pop(), trees.pop()) {
        parents[first.1] = Some(parents.len());
        parents[second.1] = Some(parents.len());
        trees.push(Reverse((first.0 + second.0, parents.len())));
        parents.push(None);
    }
    let mut depths = vec![0; parents.len()];
    for node in (0..parents.len()).rev() {
        depths[node] = parents[node].map_or(0, |parent| limit.min(depths[parent] + 1));
    }
    frequencies.iter().zip(depths).map(|(frequency, depth)| depth.max(u8::from(*frequency > 0))).collect()
}
