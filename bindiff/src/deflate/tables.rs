//! The quick compressors of Go programs, which keep only the last place or two of each hash, and hurry over the rest.
//!
//! What they enter in their tables decides every later match, so each oddity here is one of theirs.

use super::block::{LONGEST, Match, SHORTEST, STRIDE, WINDOW};
use crate::index::long_at;
use crate::matches::common_prefix;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Quick {
    /// Level 1 until Go 1.26, which crane and Go's linker use.
    Snappy,
    /// The levels of github.com/klauspost/compress, and of Go since 1.27. skopeo and podman use 5, and Go's default is 6.
    Level1,
    Level5,
    Level6,
}

/// The matches of the whole text. The first `dictionary` bytes are a stride of their own.
pub(super) fn parse(text: &[u8], dictionary: usize, quick: Quick) -> Vec<Match> {
    let mut parser = Parser {
        text,
        quick,
        literals: 0,
        matches: Vec::new(),
        short: vec![NOWHERE; 1 << 15],
        long: vec![[NOWHERE; 2]; if matches!(quick, Quick::Level5 | Quick::Level6) { 1 << 15 } else { 0 }],
    };
    let mut start = 0;
    while start < text.len() {
        let end = text.len().min(if start < dictionary { dictionary } else { start + STRIDE });
        parser.text = &text[..end];
        parser.literals = start;
        match quick {
            Quick::Snappy => parser.snappy(end.saturating_sub(15)),
            Quick::Level1 => parser.one_table(end.saturating_sub(11)),
            Quick::Level5 | Quick::Level6 => parser.two_tables(end.saturating_sub(11)),
        }
        start = end;
    }
    parser.matches
}

/// A place that is out of reach from everywhere.
const NOWHERE: u32 = 1 << 31;

/// A match that may be too long for deflate.
#[derive(Clone, Copy)]
struct Found {
    start: usize,
    length: usize,
    distance: usize,
}

struct Parser<'a> {
    /// Up to the end of the stride.
    text: &'a [u8],
    quick: Quick,
    /// The end of the last match.
    literals: usize,
    matches: Vec<Match>,
    /// By the hash of four or five bytes.
    short: Vec<u32>,
    /// By the hash of seven bytes, the last two places.
    long: Vec<[u32; 2]>,
}

impl Parser<'_> {
    fn short_slot(&mut self, at: usize) -> &mut u32 {
        let bytes = long_at(self.text, at);
        let hash = match self.quick {
            Quick::Snappy => ((bytes as u32).wrapping_mul(0x1e35_a7bd) >> 18) as usize,
            Quick::Level1 => ((bytes << 24).wrapping_mul(889_523_592_379) >> 49) as usize,
            Quick::Level5 | Quick::Level6 => ((bytes as u32).wrapping_mul(2_654_435_761) >> 17) as usize,
        };
        &mut self.short[hash]
    }

    fn long_slot(&mut self, at: usize) -> &mut [u32; 2] {
        &mut self.long[((long_at(self.text, at) << 8).wrapping_mul(58_295_818_150_454_627) >> 49) as usize]
    }

    /// Enters a place, and returns what the table had.
    fn enter_short(&mut self, at: usize) -> u32 {
        std::mem::replace(self.short_slot(at), at as u32)
    }

    fn enter_long(&mut self, at: usize) -> [u32; 2] {
        let slot = self.long_slot(at);
        std::mem::replace(slot, [at as u32, slot[0]])
    }

    /// The match with an earlier place, if that is within `reach` and has the same four bytes.
    #[inline]
    fn compare(&self, start: usize, earlier: u32, reach: usize) -> Option<Found> {
        let distance = start.wrapping_sub(earlier as usize);
        if !(1..=reach).contains(&distance) || self.text[start..][..4] != self.text[start - distance..][..4] {
            return None;
        }
        let wanted = &self.text[start..self.text.len().min(start + LONGEST)];
        Some(Found { start, length: common_prefix(wanted, &self.text[start - distance..]), distance })
    }

    fn unlimited(&self, start: usize, distance: usize) -> Found {
        Found { start, length: common_prefix(&self.text[start..], &self.text[start - distance..]), distance }
    }

    fn grown(&self, found: Found) -> Found {
        if found.length == LONGEST { self.unlimited(found.start, found.distance) } else { found }
    }

    /// Grows a match backwards, and takes it in parts that deflate can hold. Returns where it then starts.
    fn take(&mut self, found: Found) -> usize {
        let before = self.text[self.literals..found.start].iter().rev();
        let earlier = self.text[..found.start - found.distance].iter().rev();
        let start = found.start - before.zip(earlier).take_while(|(left, right)| left == right).count();
        self.literals = found.start + found.length;
        let mut at = start;
        while at < self.literals {
            let length = match self.literals - at {
                rest @ ..=LONGEST => rest,
                rest if rest <= LONGEST + SHORTEST => LONGEST - SHORTEST,
                _ => LONGEST,
            };
            self.matches.push(Match::new(at, length, found.distance));
            at += length;
        }
        start
    }

    fn snappy(&mut self, limit: usize) {
        let mut at = self.literals;
        // In 32nds of a byte.
        let mut pace = 32;
        while at + pace / 32 <= limit {
            let earlier = self.enter_short(at);
            let mut next = self.compare(at, earlier, WINDOW);
            at += pace / 32;
            pace += pace / 32;
            while let Some(found) = next {
                self.matches.push(Match::new(found.start, found.length, found.distance));
                let end = found.start + found.length;
                if end >= limit {
                    return;
                }
                self.enter_short(end - 1);
                let earlier = self.enter_short(end);
                next = self.compare(end, earlier, WINDOW);
                at = end + 1;
                pace = 32;
            }
        }
    }

    fn one_table(&mut self, limit: usize) {
        let mut at = self.literals;
        loop {
            let mut ahead = at + 2 + (at - self.literals) / 32;
            if ahead > limit {
                return;
            }
            let earlier = self.enter_short(at);
            let earlier_ahead = self.enter_short(ahead);
            let mut next = self.compare(at, earlier, WINDOW - 1);
            if next.is_none() {
                next = self.compare(ahead, earlier_ahead, WINDOW - 1);
                ahead += 1;
                at = ahead;
                if next.is_some() {
                    *self.short_slot(ahead - 1) = ahead as u32;
                }
            }
            while let Some(found) = next {
                let start = self.take(self.grown(found));
                at = self.literals.max(ahead + 1);
                if at >= limit {
                    if at + (self.literals - start) + 8 < self.text.len() {
                        self.enter_short(at);
                    }
                    return;
                }
                self.enter_short(at - 2);
                let earlier = self.enter_short(at);
                next = self.compare(at, earlier, WINDOW);
                at += 1;
            }
        }
    }

    fn two_tables(&mut self, limit: usize) {
        let haste = if self.quick == Quick::Level5 { 6 } else { 7 };
        let mut at = self.literals;
        let mut last_distance = 1;
        loop {
            let ahead = at + 1 + ((at - self.literals) >> haste);
            if ahead > limit {
                return;
            }
            let Some(found) = self.probe(at, ahead, last_distance) else {
                at = ahead;
                continue;
            };
            let found = self.judged_by_its_end(self.grown(found), limit);
            let start = self.take(found);
            last_distance = found.distance;
            at = self.literals.max(ahead + 1);
            match self.quick {
                Quick::Level5 if at >= limit => return,
                Quick::Level5 => self.enter_thirds(at - (self.literals - start) + 1, at - 1),
                _ if at >= limit => return self.enter_halves(ahead + 1, self.text.len() - 8, false),
                _ => self.enter_halves(ahead + 1, at - 1, true),
            }
        }
    }

    /// The best match at a place, or else a longer one at the next place to try.
    fn probe(&mut self, at: usize, ahead: usize, last_distance: usize) -> Option<Found> {
        let short = self.enter_short(at);
        let [newer, older] = self.enter_long(at).map(|earlier| self.compare(at, earlier, WINDOW - 1));
        let long = newer.map(|newer| longer(newer, older)).or(older);
        let mut best = long.or_else(|| self.compare(at, short, WINDOW - 1))?;
        self.enter_short(ahead);
        let earlier_ahead = self.enter_long(ahead);
        if long.is_some() {
            return long;
        }
        let length = best.length;
        if self.quick == Quick::Level6 {
            best = longer(best, self.compare(at + 1, (at + 1 - last_distance) as u32, WINDOW));
            if best.length > length {
                return Some(best);
            }
        }
        for earlier in earlier_ahead {
            best = longer(best, self.compare(ahead, earlier, WINDOW - 1));
            if best.length > length && self.quick == Quick::Level5 {
                break;
            }
        }
        Some(best)
    }

    /// A place that has the bytes after a match may have most of the match too.
    fn judged_by_its_end(&mut self, mut best: Found, limit: usize) -> Found {
        let end = best.start + best.length;
        if end >= limit || (self.quick == Quick::Level5 && best.length >= 30) {
            return best;
        }
        let count = if self.quick == Quick::Level5 { 1 } else { 2 };
        let start = best.start + 2;
        let places = *self.long_slot(end);
        for &earlier in &places[..count] {
            // The second is measured from the length of the first, if that was taken.
            let distance = (start - 2 + best.length).wrapping_sub(earlier as usize);
            if (1..WINDOW.min(start + 1)).contains(&distance) {
                best = longer(best, Some(self.unlimited(start, distance)));
            }
        }
        best
    }

    fn enter_thirds(&mut self, first: usize, last: usize) {
        if first < last {
            self.enter_short(first);
            self.enter_long(first);
            self.enter_long(first + 1);
            self.enter_short(first + 2);
        }
        for at in (first + 4..last).step_by(3) {
            self.enter_long(at);
            self.enter_short(at + 1);
        }
        self.enter_short(last);
        self.enter_long(last);
    }

    fn enter_halves(&mut self, first: usize, end: usize, all_long: bool) {
        for at in (first..end).step_by(2) {
            self.enter_short(at);
            self.enter_long(at);
            if all_long {
                self.enter_long(at + 1);
            }
        }
    }
}

fn longer(first: Found, second: Option<Found>) -> Found {
    second.filter(|second| second.length > first.length).unwrap_or(first)
}
