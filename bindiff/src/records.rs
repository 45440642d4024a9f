//! Addresses in packed records, such as DWARF's, where they may start at any byte.

use std::ops::Range;

use crate::addresses::{Addresses, Site};
use crate::coder::{Chance, Coder};
use crate::index::word_at;

const CONTEXT_BITS: u32 = 18;
/// A word that changed by more than this is taken for something other than an address.
const FARTHEST_MOVE: u32 = 2 << 20;

pub(crate) struct Records {
    addresses: Addresses,
    /// By a hash of the situation, and of how near an address that moved has been seen.
    has_moved: Vec<Chance>,
}

impl Records {
    pub fn new() -> Self {
        Self { addresses: Addresses::new(), has_moved: vec![Chance::EVEN; 1 << CONTEXT_BITS] }
    }

    /// Corrects `work` wherever an address moved. Returns where the block really ends, which may be inside the next.
    pub fn code(
        &mut self,
        coder: &mut impl Coder,
        old: &[u8],
        new: &[u8],
        work: &mut [u8],
        block: Range<usize>,
    ) -> usize {
        let mut done = block.start;
        for at in block.start.max(1)..block.end.min(old.len().saturating_sub(3)) {
            let address = word_at(old, at);
            if at < done || !(256..1 << 28).contains(&address) {
                continue;
            }
            let (guess, nearness) = self.addresses.nearest(address);
            let moved = word_at(new, at).wrapping_sub(address);
            // If its lowest byte is the same, the address more likely starts at a later byte.
            let is_plausible = moved as u8 != 0 && moved.cast_signed().unsigned_abs() < FARTHEST_MOVE;
            let situation =
                u32::from(old[at - 1]) << 8 | ((at - done).min(7) as u32) << 4 | (address.leading_zeros() / 4);
            let context = (situation << 3 | nearness as u32).wrapping_mul(0x9e37_79b1) >> (32 - CONTEXT_BITS);
            if coder.bit(&mut self.has_moved[context as usize], moved != 0 && (moved == guess || is_plausible)) {
                let moved = self.addresses.code(coder, &Site { address, unchanged: 0, situation }, moved);
                work[at..at + 4].copy_from_slice(&address.wrapping_add(moved).to_le_bytes());
                done = at + 4;
            }
        }
        done.max(block.end)
    }
}
