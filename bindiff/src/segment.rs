//! The patch for one segment of a target.
//!
//! A patch is the size of its first part as four bytes, least significant first; that part, which is one zstd frame
//! with the bytes that no match covers; and the arithmetic code of each match and its corrections.

use std::io;

use crate::coder::{Chance, Coder, Numbers, Reader, Writer};
use crate::corrections::{Content, Corrections, Stretch};
use crate::index::Index;
use crate::matches::{self, Match};

const LEVEL: i32 = 9;

/// The patch that makes `target` from the indexed base. `target` must be smaller than 2 GiB.
pub fn diff(index: &Index, target: &[u8], content: Content) -> io::Result<Vec<u8>> {
    let (mut writer, mut places, mut corrections) = (Writer::new(), Places::new(), Corrections::new(content));
    let (mut fresh, mut work, mut done) = (Vec::new(), Vec::new(), 0);
    for found in matches::find(index, target) {
        places.code(&mut writer, done, Some(found));
        fresh.extend_from_slice(&target[done..found.target]);
        let (old, new) = (&index.base[found.base..][..found.length], &target[found.target..found.end()]);
        old.clone_into(&mut work);
        corrections
            .code(&mut writer, &mut Stretch { old, work: &mut work, new, base: found.base, target: found.target });
        done = found.end();
    }
    places.code(&mut writer, done, None);
    fresh.extend_from_slice(&target[done..]);

    let fresh = zstd::bulk::compress(&fresh, LEVEL)?;
    Ok([&(fresh.len() as u32).to_le_bytes()[..], &fresh, &writer.finish()].concat())
}

/// The `size` bytes that `patch` makes from `base`.
///
/// Time and memory are bounded by `size`, whatever the patch holds. Not all damage is noticed, so check the result.
pub fn apply(base: &[u8], patch: &[u8], size: usize, content: Content) -> io::Result<Vec<u8>> {
    let damaged = || io::Error::new(io::ErrorKind::InvalidData, "a patch does not fit its base");
    let (length, rest) = patch.split_first_chunk().ok_or_else(damaged)?;
    let (fresh, code) = rest.split_at_checked(u32::from_le_bytes(*length) as usize).ok_or_else(damaged)?;
    let fresh = zstd::bulk::decompress(fresh, size)?;

    let (mut reader, mut places, mut corrections) = (Reader::new(code), Places::new(), Corrections::new(content));
    let (mut fresh, mut target) = (fresh.as_slice(), Vec::with_capacity(size));
    while let Some(found) = places.code(&mut reader, target.len(), None) {
        if found.length == 0 || found.end() > size {
            return Err(damaged());
        }
        target.extend_from_slice(fresh.split_off(..found.target - target.len()).ok_or_else(damaged)?);
        let old = base.get(found.base..found.base + found.length).ok_or_else(damaged)?;
        target.extend_from_slice(old);
        let work = &mut target[found.target..];
        corrections.code(&mut reader, &mut Stretch { old, work, new: old, base: found.base, target: found.target });
    }
    if target.len() + fresh.len() != size {
        return Err(damaged());
    }
    target.extend_from_slice(fresh);
    Ok(target)
}

/// The model of where matches lie. After a detour, a match usually returns to about an earlier alignment.
struct Places {
    has_more: Chance,
    gaps: Numbers,
    /// The latest alignments, newest first.
    recent: [u32; 8],
    choices: [Chance; 8],
    shifts: Numbers,
    /// By whether the match is near a recent alignment.
    lengths: [Numbers; 2],
}

impl Places {
    fn new() -> Self {
        Self {
            has_more: Chance::EVEN,
            gaps: Numbers::NEW,
            recent: [0; 8],
            choices: [Chance::EVEN; 8],
            shifts: Numbers::NEW,
            lengths: [Numbers::NEW; 2],
        }
    }

    /// Codes the next match after the first `done` bytes, or that there is none.
    fn code(&mut self, coder: &mut impl Coder, done: usize, next: Option<Match>) -> Option<Match> {
        if !coder.bit(&mut self.has_more, next.is_some()) {
            return None;
        }
        let next = next.unwrap_or_default();
        let target = done + self.gaps.unsigned(coder, next.target.wrapping_sub(done) as u32) as usize;

        let alignment = next.base.wrapping_sub(next.target) as u32;
        let distance = |choice: &usize| alignment.wrapping_sub(self.recent[*choice]).cast_signed().unsigned_abs();
        let nearest = (0..self.recent.len()).min_by_key(distance).unwrap_or(0);
        let choice = coder.symbol(&mut self.choices, nearest);
        let shift = self.shifts.signed(coder, alignment.wrapping_sub(self.recent[choice]));
        let alignment = self.recent[choice].wrapping_add(shift);
        let is_near = shift.cast_signed().unsigned_abs() < 4096;
        let replaced = if is_near { choice } else { self.recent.len() - 1 };
        self.recent.copy_within(..replaced, 1);
        self.recent[0] = alignment;

        let length = self.lengths[usize::from(is_near)].unsigned(coder, next.length as u32) as usize;
        Some(Match { target, base: alignment.wrapping_add(target as u32) as usize, length })
    }
}
