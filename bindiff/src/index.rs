//! Where in the base a few bytes occur.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// The largest base that can be indexed.
pub const BASE_LIMIT: usize = STRIDE << PLACE_BITS;

/// How many bytes are looked up at a time.
pub(crate) const WINDOW: usize = 12;
/// The same for a table's steps.
pub(crate) const TABLE_WINDOW: usize = 32;
/// Only every so many places are indexed. A search tries each place of the target, so it still finds them.
pub(crate) const STRIDE: usize = 16;
const TABLE_STRIDE: usize = 128;
/// An entry is a place, divided by the stride, under more bits of the hash. Those spare most reads of the base.
const PLACE_BITS: u32 = 24;
const PLACE_MASK: u32 = (1 << PLACE_BITS) - 1;
const PART: usize = 4 << 20;

/// A hash table over a base. It takes at most half as much memory as the base, and at most 64 MiB.
pub struct Index<'a> {
    pub(crate) base: &'a [u8],
    slots: Vec<AtomicU32>,
}

impl<'a> Index<'a> {
    /// An empty index, to be filled by [`Self::fill`]. Bytes past [`BASE_LIMIT`] are ignored.
    pub fn new(base: &'a [u8]) -> Self {
        let base = &base[..base.len().min(BASE_LIMIT)];
        let count = (base.len() / STRIDE).next_power_of_two();
        Self { base, slots: (0..count).map(|_| AtomicU32::new(0)).collect() }
    }

    /// How many parts there are to fill.
    pub fn parts(&self) -> usize {
        self.base.len().div_ceil(PART)
    }

    /// Indexes one part. The greatest entry keeps a slot, so the order of the parts does not matter.
    pub fn fill(&self, part: usize) {
        let end = ((part + 1) * PART).min(self.base.len().saturating_sub(TABLE_WINDOW));
        let mut batch = Vec::with_capacity(64);
        for start in (part * PART..end).step_by(64 * STRIDE) {
            // Reading a batch of slots before writing any lets the processor wait for them all at once.
            batch.clear();
            for place in (start..end.min(start + 64 * STRIDE)).step_by(STRIDE) {
                let bytes = &self.base[place..];
                let (slot, tag) =
                    self.slot(if place % TABLE_STRIDE == 0 { steps_key(bytes) } else { bytes_key(bytes) });
                batch.push((slot, slot.load(Relaxed), tag | (place / STRIDE) as u32));
            }
            for &(slot, before, entry) in &batch {
                if entry > before {
                    slot.fetch_max(entry, Relaxed);
                }
            }
        }
    }

    /// For each of the first [`STRIDE`] offsets, a place that probably starts with the [`WINDOW`] bytes there.
    pub(crate) fn find(&self, bytes: &[u8]) -> [Option<usize>; STRIDE] {
        let bytes = &bytes[..STRIDE + WINDOW];
        std::array::from_fn(|offset| self.place(bytes_key(&bytes[offset..])))
    }

    /// A place that probably has the same [`step`]s as the first [`TABLE_WINDOW`] of these bytes.
    pub(crate) fn find_table(&self, bytes: &[u8]) -> Option<usize> {
        self.place(steps_key(bytes))
    }

    fn place(&self, key: u64) -> Option<usize> {
        let (slot, tag) = self.slot(key);
        let entry = slot.load(Relaxed);
        (entry & !PLACE_MASK == tag).then_some((entry & PLACE_MASK) as usize * STRIDE)
    }

    fn slot(&self, key: u64) -> (&AtomicU32, u32) {
        let hash = (key.wrapping_mul(0xd6e8_feb8_6659_fd93) >> 32) as u32;
        (&self.slots[hash as usize & (self.slots.len() - 1)], hash & !PLACE_MASK)
    }
}

fn bytes_key(bytes: &[u8]) -> u64 {
    mix(long_at(bytes, 0), long_at(bytes, WINDOW - 8))
}

fn steps_key(bytes: &[u8]) -> u64 {
    mix(mix(step(bytes, 0), step(bytes, 8)), step(bytes, 16))
}

fn mix(first: u64, second: u64) -> u64 {
    first.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29) ^ second
}

/// From eight bytes to the next eight. A table of addresses keeps its steps when every address moves.
pub(crate) fn step(bytes: &[u8], at: usize) -> u64 {
    long_at(bytes, at + 8).wrapping_sub(long_at(bytes, at))
}

pub(crate) fn long_at(bytes: &[u8], at: usize) -> u64 {
    let mut long = [0; 8];
    long.copy_from_slice(&bytes[at..at + 8]);
    u64::from_le_bytes(long)
}

pub(crate) fn word_at(bytes: &[u8], at: usize) -> u32 {
    let mut word = [0; 4];
    word.copy_from_slice(&bytes[at..at + 4]);
    u32::from_le_bytes(word)
}
