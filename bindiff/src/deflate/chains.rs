//! The compressors that chain all the places with one hash: zlib, GNU gzip, pigz, and Go's above level 1 until Go 1.26.

use super::block::{LONGEST, Match, WINDOW};
use crate::matches::common_prefix;

/// The shortest kind of match is not worth a longer distance.
const NEAR: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Family {
    Zlib,
    Go,
}

impl Family {
    /// Also how many bytes are hashed.
    fn shortest(self) -> usize {
        if self == Self::Zlib { 3 } else { 4 }
    }

    fn hash(self, bytes: &[u8]) -> Option<usize> {
        Some(match self {
            Self::Zlib => bytes.get(..3)?.iter().fold(0, |hash, byte| hash << 5 ^ usize::from(*byte)) & 0x7fff,
            Self::Go => (u32::from_be_bytes(*bytes.first_chunk()?).wrapping_mul(0x1e35_a7bd) >> 15) as usize,
        })
    }

    /// The greatest distance of the first place in a chain, and of the others.
    fn reach(self) -> [usize; 2] {
        if self == Self::Zlib { [WINDOW - 262, WINDOW - 263] } else { [WINDOW; 2] }
    }
}

/// How hard one level searches.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Effort {
    pub family: Family,
    pub manner: Manner,
    /// A match of this length ends the search.
    pub nice: usize,
    pub tries: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Manner {
    /// Takes each match at once, and hashes the places inside it only up to this length.
    Greedy(usize),
    /// Looks one byte further for a better match than one below `patience`, with fewer tries from `good` on.
    Lazy { patience: usize, good: usize },
}

struct Chains<'a> {
    text: &'a [u8],
    family: Family,
    /// Places are stored with [`Self::BIAS`] added, so that zero is out of reach.
    heads: Vec<u32>,
    /// For each place in the window, the distance to the one before in its chain.
    steps: Box<[u16; 2 * WINDOW]>,
    /// The first place that was neither hashed nor passed over.
    done: usize,
}

impl<'a> Chains<'a> {
    const BIAS: usize = 2 * WINDOW;

    fn new(text: &'a [u8], family: Family) -> Self {
        let heads = vec![0; if family == Family::Zlib { 1 << 15 } else { 1 << 17 }];
        Self { text, family, heads, steps: Box::new([0; 2 * WINDOW]), done: 0 }
    }

    /// Hashes every place up to `last`, as far as they can still matter.
    fn hash_through(&mut self, last: usize) {
        for place in self.done.max(last.saturating_sub(WINDOW))..last + 1 {
            let mut step = u16::MAX;
            if let Some(hash) = self.family.hash(&self.text[place..]) {
                let before = std::mem::replace(&mut self.heads[hash], (place + Self::BIAS) as u32);
                step = (place + Self::BIAS - before as usize).min(step.into()) as u16;
            }
            self.steps[place % (2 * WINDOW)] = step;
        }
        self.done = last + 1;
    }

    /// Calls `found` with the length and distance of each match that is longer than `best` and than all nearer ones.
    #[inline]
    fn search(&mut self, at: usize, mut best: usize, tries: usize, nice: usize, mut found: impl FnMut(usize, usize)) {
        self.hash_through(at);
        let wanted = &self.text[at..self.text.len().min(at + LONGEST)];
        let [mut reach, later_reach] = self.family.reach();
        let mut distance = 0;
        for _ in 0..tries {
            distance += usize::from(self.steps[(at - distance) % (2 * WINDOW)]);
            if distance > reach || best >= wanted.len() {
                return;
            }
            reach = later_reach;
            let other = &self.text[at - distance..];
            if other[best - 1..=best] == wanted[best - 1..=best] {
                let length = common_prefix(wanted, other);
                if length > best {
                    best = length;
                    found(length, distance);
                    if length >= nice {
                        return;
                    }
                }
            }
        }
    }

    /// The match that the compressor finds, if it is longer than `least`.
    fn longest(&mut self, at: usize, least: usize, tries: usize, effort: &Effort) -> Option<Match> {
        let shortest = self.family.shortest();
        let mut best = None;
        self.search(at, least.max(shortest - 1), tries, effort.nice, |length, distance| {
            best = Some(Match::new(at, length, distance));
        });
        let takes_any = self.family == Family::Zlib && matches!(effort.manner, Manner::Greedy(_));
        best.filter(|best| takes_any || best.length() > shortest || best.distance() <= NEAR)
    }
}

/// The matches from `start` on. Every place before that is hashed, as in a preset dictionary.
pub(super) fn parse(text: &[u8], start: usize, effort: &Effort) -> Vec<Match> {
    let mut chains = Chains::new(text, effort.family);
    let mut matches = Vec::new();
    let mut at = start;
    while at < text.len() {
        let Some(mut best) = chains.longest(at, 0, effort.tries, effort) else {
            at += 1;
            continue;
        };
        match effort.manner {
            Manner::Greedy(hashed) if best.length() > hashed => chains.done = best.end(),
            Manner::Greedy(_) => {}
            Manner::Lazy { patience, good } => {
                while best.length() < patience {
                    let tries = if best.length() < good { effort.tries } else { effort.tries / 4 };
                    let Some(better) = chains.longest(best.start() + 1, best.length(), tries, effort) else { break };
                    best = better;
                }
            }
        }
        at = best.end();
        matches.push(best);
    }
    matches
}

/// The distances that any compressor is likely to choose.
pub(super) struct Candidates<'a>(Chains<'a>);

impl<'a> Candidates<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self(Chains::new(text, Family::Go))
    }

    /// Those of the longest matches come first. Places must be asked for in order.
    pub fn at(&mut self, place: usize) -> Vec<usize> {
        let mut distances = Vec::new();
        self.0.search(place, 2, 64, LONGEST, |_, distance| distances.push(distance));
        distances.reverse();
        distances
    }
}
