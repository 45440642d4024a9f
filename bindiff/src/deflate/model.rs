//! The compressors whose matches can be predicted.

use std::ops::Range;

use super::block::{Match, Piece, WINDOW};
use super::chains::{self, Effort, Family, Manner};
use super::tables::{self, Quick};

/// A model is judged by this many matches at the start of a piece, or by this much content.
const SAMPLE_MATCHES: usize = 6000;
const SAMPLE_SIZE: usize = 1 << 20;
/// Even the right model misses a few matches.
const STRAYS: usize = 50;

#[derive(Clone, Copy)]
enum Search {
    Chains(Effort),
    Tables(Quick),
}

/// A parallel compressor starts afresh at each multiple of `period`, with the bytes before as its dictionary.
#[derive(Clone, Copy)]
struct Restarts {
    period: usize,
    dictionary: usize,
}

const PIGZ: Option<Restarts> = Some(Restarts { period: 128 << 10, dictionary: WINDOW });
const PGZIP: Option<Restarts> = Some(Restarts { period: 1 << 20, dictionary: 16 << 10 });

const fn greedy(family: Family, hashed: usize, nice: usize, tries: usize) -> Search {
    Search::Chains(Effort { family, manner: Manner::Greedy(hashed), nice, tries })
}

const fn zlib(good: usize, patience: usize, nice: usize, tries: usize) -> Search {
    Search::Chains(Effort { family: Family::Zlib, manner: Manner::Lazy { patience, good }, nice, tries })
}

const fn go(patience: usize, nice: usize, tries: usize) -> Search {
    Search::Chains(Effort { family: Family::Go, manner: Manner::Lazy { patience, good: usize::MAX }, nice, tries })
}

/// The commonest come first. Hints name a model by its place here, so this table is part of the format.
const MODELS: [(Search, Option<Restarts>); 27] = [
    (Search::Tables(Quick::Snappy), None),
    (zlib(8, 16, 128, 128), None), // level 6
    (go(16, 128, 128), None),      // level 6
    (Search::Tables(Quick::Level5), PGZIP),
    (Search::Tables(Quick::Level1), None),
    (Search::Tables(Quick::Level6), None),
    (Search::Tables(Quick::Level5), None),
    (Search::Tables(Quick::Level1), PGZIP),
    (Search::Tables(Quick::Level6), PGZIP),
    (greedy(Family::Zlib, 4, 8, 4), PIGZ), // levels 1 to 3
    (greedy(Family::Zlib, 5, 16, 8), PIGZ),
    (greedy(Family::Zlib, 6, 32, 32), PIGZ),
    (greedy(Family::Zlib, 4, 8, 4), None),
    (greedy(Family::Zlib, 5, 16, 8), None),
    (greedy(Family::Zlib, 6, 32, 32), None),
    (zlib(32, 258, 258, 4096), None), // level 9
    (go(258, 258, 4096), None),
    (zlib(4, 4, 16, 16), None), // levels 4, 5, 7 and 8
    (zlib(8, 16, 32, 32), None),
    (zlib(8, 32, 128, 256), None),
    (zlib(32, 128, 258, 1024), None),
    (greedy(Family::Go, 5, 16, 8), None), // levels 2 to 5, 7 and 8
    (greedy(Family::Go, 6, 32, 32), None),
    (go(4, 16, 16), None),
    (go(16, 32, 32), None),
    (go(32, 128, 256), None),
    (go(128, 258, 1024), None),
];

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Model(usize);

impl Model {
    pub fn numbered(number: u32) -> Option<Self> {
        Some(Self(number as usize)).filter(|model| model.0 < MODELS.len())
    }

    pub fn number(self) -> u32 {
        self.0 as u32
    }

    /// A model that fits, and its prediction. Only the writer decides, so this is no part of the format.
    pub fn choose(piece: &Piece, text: &[u8]) -> (Self, Vec<Match>) {
        let actual: Vec<Match> = piece.blocks.iter().flat_map(|block| &block.matches).copied().collect();
        let model = Self::best_for(&actual, SAMPLE_MATCHES, piece, text);
        let predicted = model.predict(piece, text);
        // Two compressors may agree for a while. Then the sample must reach past where this one goes astray.
        let missed = missed(&actual, &predicted);
        if missed.len() > STRAYS.max(actual.len() / 200) && missed[STRAYS] >= SAMPLE_MATCHES {
            let other = Self::best_for(&actual, missed[STRAYS] + SAMPLE_MATCHES, piece, text);
            if other != model {
                return (other, other.predict(piece, text));
            }
        }
        (model, predicted)
    }

    /// The model that predicts most of the first `count` matches.
    fn best_for(actual: &[Match], count: usize, piece: &Piece, text: &[u8]) -> Self {
        let sample = &actual[..count.min(actual.partition_point(|found| found.end() < SAMPLE_SIZE))];
        // A compressor looks a little past the match that it takes.
        let text = &text[..text.len().min(sample.last().map_or(0, |last| last.end()) + 1024)];
        let mut best = (sample.len(), Self::default());
        for model in (0..MODELS.len()).map(Self) {
            if best.0 == 0 {
                break;
            }
            let misses = missed(sample, &model.predict(piece, text)).len();
            if misses < best.0 {
                best = (misses, model);
            }
        }
        best.1
    }

    /// The matches that this compressor would find, as far as `text` goes. Some may lie in the history.
    pub fn predict(self, piece: &Piece, text: &[u8]) -> Vec<Match> {
        let mut matches = Vec::new();
        for (number, member) in piece.members().into_iter().enumerate() {
            let (floor, position) = if number == 0 { (0, piece.start.position) } else { (member.start, 0) };
            let member = member.start..member.end.min(text.len());
            match MODELS[self.0].1 {
                _ if member.is_empty() => {}
                Some(restarts) => self.parse_apart(text, floor, member, position, restarts, &mut matches),
                None => self.parse(text, floor, self.warm_start(floor, member.start)..member.end, &mut matches),
            }
        }
        matches
    }

    /// What a hasty compressor has in its tables depends on its earlier matches, so those are predicted too.
    fn warm_start(self, floor: usize, start: usize) -> usize {
        match MODELS[self.0].0 {
            Search::Chains(Effort { manner: Manner::Lazy { .. }, .. }) => start,
            _ => floor,
        }
    }

    fn parse_apart(
        self,
        text: &[u8],
        floor: usize,
        mut member: Range<usize>,
        position: u64,
        Restarts { period, dictionary }: Restarts,
        matches: &mut Vec<Match>,
    ) {
        let mut size = period - (position % period as u64) as usize;
        while !member.is_empty() {
            let part = member.start..member.end.min(member.start + size);
            member.start = part.end;
            size = period;
            self.parse(text, floor.max(part.start.saturating_sub(dictionary)), part, matches);
        }
    }

    /// Adds the matches of `part`, whose dictionary starts at `floor`.
    fn parse(self, text: &[u8], floor: usize, part: Range<usize>, matches: &mut Vec<Match>) {
        let text = &text[floor..part.end];
        let start = part.start - floor;
        let found = match MODELS[self.0].0 {
            Search::Chains(effort) => chains::parse(text, start, &effort),
            Search::Tables(quick) => tables::parse(text, start, quick),
        };
        let in_part = found.into_iter().filter(|found| found.start() >= start);
        matches.extend(in_part.map(|found| Match::new(floor + found.start(), found.length(), found.distance())));
    }
}

/// The positions in `actual` of the matches that were not predicted.
fn missed(actual: &[Match], predicted: &[Match]) -> Vec<usize> {
    let mut predicted = predicted.iter().peekable();
    let mut missed = Vec::new();
    for (position, found) in actual.iter().enumerate() {
        while predicted.next_if(|other| other.start() < found.start()).is_some() {}
        if predicted.peek() != Some(&found) {
            missed.push(position);
        }
    }
    missed
}
