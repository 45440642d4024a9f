//! Turning a stretch that was copied from the base into the target's.

use std::ops::Range;

use crate::addresses::{Addresses, Site};
use crate::coder::{Chance, Coder, Numbers};
use crate::index::word_at;
use crate::matches::common_prefix;
use crate::records::Records;

/// Each block of this size says what kind of bytes it holds.
const BLOCK: usize = 1024;

/// What a target holds, which decides how its addresses are found.
#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    /// Code and aligned tables, or anything else.
    Program,
    DebugData,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Unchanged,
    /// x86-64 instructions, whose addresses count from the instruction.
    Code,
    /// Aligned pointers and offsets.
    Table,
    Other,
}

const KINDS: [Kind; 4] = [Kind::Unchanged, Kind::Code, Kind::Table, Kind::Other];

/// One match, while it is corrected.
pub(crate) struct Stretch<'a> {
    pub old: &'a [u8],
    /// Starts as a copy of `old`, and ends as the target's bytes.
    pub work: &'a mut [u8],
    /// The target's bytes for a writer. A reader gives `old` again.
    pub new: &'a [u8],
    /// Where it starts in the base, and in the target.
    pub base: usize,
    pub target: usize,
}

pub(crate) struct Corrections {
    /// By the two kinds before.
    kinds: [[Chance; 4]; 16],
    history: usize,
    in_code: Addresses,
    in_tables: Addresses,
    /// In debug data, this serves every block that changed.
    in_records: Option<Records>,
    /// For bytes that no address explains, by the kind of block and whether one came just before.
    has_more: [[Chance; 3]; 4],
    gaps: [Numbers; 3],
    /// By the difference before.
    differences: Vec<[Chance; 256]>,
    last_difference: u8,
}

impl Corrections {
    pub fn new(content: Content) -> Self {
        Self {
            kinds: [[Chance::EVEN; 4]; 16],
            history: 0,
            in_code: Addresses::new(),
            in_tables: Addresses::new(),
            in_records: (content == Content::DebugData).then(Records::new),
            has_more: [[Chance::EVEN; 3]; 4],
            gaps: [Numbers::NEW; 3],
            differences: vec![[Chance::EVEN; 256]; 257],
            last_difference: 0,
        }
    }

    pub fn code<C: Coder>(&mut self, coder: &mut C, stretch: &mut Stretch) {
        let mut start = 0;
        while start < stretch.old.len() {
            let aligned_end = start + BLOCK - (stretch.base + start) % 4;
            let mut block = start..aligned_end.min(stretch.old.len());
            let kind =
                if C::IS_WRITING { kind_of(stretch, &block, self.in_records.is_some()) } else { Kind::Unchanged };
            let kind = KINDS[coder.symbol(&mut self.kinds[self.history], kind as usize)];
            self.history = (self.history << 2 | kind as usize) & 15;
            match kind {
                Kind::Code => block.end = self.instructions(coder, stretch, &block),
                Kind::Table => self.words(coder, stretch, &block),
                Kind::Other => {
                    if let Some(records) = &mut self.in_records {
                        block.end = records.code(coder, stretch.old, stretch.new, stretch.work, block.clone());
                    }
                }
                Kind::Unchanged => {}
            }
            if kind != Kind::Unchanged {
                self.other_bytes(coder, stretch, &block, kind);
            }
            start = block.end;
        }
    }

    /// Returns where the block really ends: its last address may reach past the end that was planned.
    fn instructions(&mut self, coder: &mut impl Coder, stretch: &mut Stretch, block: &Range<usize>) -> usize {
        let own_move = (stretch.target as u32).wrapping_sub(stretch.base as u32);
        let mut from = block.start;
        while let Some(at) = next_operand(stretch.old, from..block.end) {
            let old = word_at(stretch.old, at);
            let nearness = old.cast_signed().unsigned_abs().leading_zeros() / 4;
            let site = Site {
                address: old.wrapping_add((stretch.base + at) as u32),
                unchanged: own_move,
                situation: u32::from(stretch.old[at - 1]) << 8 | nearness,
            };
            let moved = word_at(stretch.new, at).wrapping_sub(old).wrapping_add(own_move);
            let new = old.wrapping_add(self.in_code.code(coder, &site, moved)).wrapping_sub(own_move);
            stretch.work[at..at + 4].copy_from_slice(&new.to_le_bytes());
            from = at + 4;
        }
        from.max(block.end)
    }

    fn words(&mut self, coder: &mut impl Coder, stretch: &mut Stretch, block: &Range<usize>) {
        let mut before = 0;
        for at in aligned_words(stretch, block) {
            let old = word_at(stretch.old, at);
            before = before << 4 | (old.leading_zeros().min(30) / 2);
            if !may_be_address(old) {
                continue;
            }
            let after = if at + 8 <= stretch.old.len() { word_at(stretch.old, at + 4).leading_zeros() / 4 } else { 0 };
            let site = Site { address: old, unchanged: 0, situation: (before & 0xfff) << 4 | after };
            let moved = self.in_tables.code(coder, &site, word_at(stretch.new, at).wrapping_sub(old));
            stretch.work[at..at + 4].copy_from_slice(&old.wrapping_add(moved).to_le_bytes());
        }
    }

    fn other_bytes<C: Coder>(&mut self, coder: &mut C, stretch: &mut Stretch, block: &Range<usize>, kind: Kind) {
        let (work, new) = (&mut stretch.work[block.clone()], &stretch.new[block.clone()]);
        let (mut at, mut state) = (0, 0);
        while at < work.len() {
            let gap = if C::IS_WRITING { common_prefix(&work[at..], &new[at..]) } else { 0 };
            if !coder.bit(&mut self.has_more[kind as usize][state], at + gap < work.len()) {
                return;
            }
            let gap = self.gaps[state].unsigned(coder, gap as u32) as usize;
            at += gap;
            let Some(byte) = work.get_mut(at) else { return };
            let tree = &mut self.differences[if gap == 0 { 256 } else { usize::from(self.last_difference) }];
            let difference = coder.symbol(tree, usize::from(new[at].wrapping_sub(*byte))) as u8;
            *byte = byte.wrapping_add(difference);
            if gap > 0 {
                self.last_difference = difference;
            }
            (at, state) = (at + 1, if gap == 0 { 1 } else { 2 });
        }
    }
}

/// The kind that explains most of a block's changes. Only the writer decides, so this is no part of the format.
fn kind_of(stretch: &Stretch, block: &Range<usize>, is_debug_data: bool) -> Kind {
    let (old, new) = (stretch.old, stretch.new);
    if old[block.clone()] == new[block.clone()] {
        return Kind::Unchanged;
    }
    if is_debug_data {
        return Kind::Other;
    }
    let changed = |range: Range<usize>| old[range.clone()].iter().zip(&new[range]).filter(|(a, b)| a != b).count();
    let all = changed(block.clone());
    let (mut in_code, mut from) = (0, block.start);
    while let Some(at) = next_operand(old, from..block.end) {
        in_code += changed(at..at + 4);
        from = at + 4;
        if in_code * 2 > all {
            return Kind::Code;
        }
    }
    let mut in_words = 0;
    for at in aligned_words(stretch, block) {
        let (old, new) = (word_at(old, at), word_at(new, at));
        if old != new && may_be_address(old) && new.wrapping_sub(old).cast_signed().unsigned_abs() <= old {
            in_words += changed(at..at + 4);
        }
    }
    if in_words * 2 > all {
        Kind::Table
    } else if in_code > 0 {
        Kind::Code
    } else {
        Kind::Other
    }
}

fn aligned_words(stretch: &Stretch, block: &Range<usize>) -> impl Iterator<Item = usize> + use<> {
    let first = (stretch.base + block.start).next_multiple_of(4) - stretch.base;
    (first..block.end.saturating_sub(3)).step_by(4)
}

/// Small numbers are counts and sizes, and all ones marks what is absent.
fn may_be_address(word: u32) -> bool {
    word >= 256 && word != u32::MAX
}

/// By the byte before an operand, and the byte before that: a bit in both means a 32-bit relative address.
const OPERAND_SIGNS: [[u8; 256]; 2] = {
    let (mut signs, mut byte) = ([[0; 256]; 2], 0);
    while byte < 256 {
        let (is_call_or_jump, is_branch, is_relative) = (byte & 0xfe == 0xe8, byte & 0xf0 == 0x80, byte & 0xc7 == 5);
        signs[0][byte] = is_call_or_jump as u8 | (is_branch as u8) << 1 | (is_relative as u8) << 2;
        signs[1][byte] = 1 | ((byte == 0x0f) as u8) << 1 | ((byte != 0x24) as u8) << 2;
        byte += 1;
    }
    signs
};

/// The first place in `range` that looks like a relative address of less than 256 MiB.
fn next_operand(code: &[u8], range: Range<usize>) -> Option<usize> {
    let start = range.start.max(2);
    let bytes = code.get(start - 2..code.len().min(range.end + 3))?;
    let is_operand = |bytes: &[u8]| {
        OPERAND_SIGNS[0][usize::from(bytes[1])] & OPERAND_SIGNS[1][usize::from(bytes[0])] != 0
            && bytes[5].wrapping_add(16) < 32
    };
    Some(start + bytes.windows(6).position(is_operand)?)
}
