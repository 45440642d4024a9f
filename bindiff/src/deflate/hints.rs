//! The hints for a piece. Each function both writes and reads: a writer is given the piece, and a reader fills it in.

use std::ops::Range;

use super::block::{BLOCK_LIMIT, Block, CONTENT_LIMIT, KINDS, Kind, LONGEST, Match, Piece, SHORTEST, WINDOW};
use super::chains::Candidates;
use super::codes::Codes;
use super::model::Model;
use crate::coder::{Chance, Coder, Numbers};
use crate::matches::common_prefix;

/// Codes all but the matches and the Huffman codes of a piece of `size` bytes.
pub(super) fn code_outline(coder: &mut impl Coder, piece: &mut Piece, model: Model, size: usize) -> Option<Model> {
    let mut numbers = Numbers::NEW;
    let model = Model::numbered(numbers.unsigned(coder, model.number()))?;
    piece.start.bits = numbers.unsigned(coder, piece.start.bits) % 8;
    piece.lead = numbers.unsigned(coder, piece.lead);
    let halves = [piece.start.position >> 32, piece.start.position].map(|half| numbers.unsigned(coder, half as u32));
    piece.start.position = u64::from(halves[0]) << 32 | u64::from(halves[1]);
    let count = numbers.unsigned(coder, piece.blocks.len() as u32) as usize;
    if count > BLOCK_LIMIT.min(size) {
        return None;
    }
    piece.blocks.resize_with(count, Block::default);

    let mut outlines = Outlines::new(piece.start.history(), size);
    for block in &mut piece.blocks {
        outlines.code(coder, block)?;
    }
    (piece.content_size() <= CONTENT_LIMIT).then_some(model)
}

/// The model of the blocks' kinds and sizes.
struct Outlines {
    before: Range<usize>,
    kind_before: Kind,
    kinds: [[Chance; 4]; 3],
    is_final: Chance,
    is_as_large: [Chance; 3],
    sizes: [Numbers; 3],
    paddings: Numbers,
    seam_sizes: Numbers,
    /// How many more bytes the seams may have.
    room: usize,
    /// By the place in the seam.
    seam_bytes: Vec<[Chance; 256]>,
}

impl Outlines {
    fn new(place: usize, room: usize) -> Self {
        Self {
            before: place..place,
            kind_before: Kind::Dynamic,
            kinds: [[Chance::EVEN; 4]; 3],
            is_final: Chance::EVEN,
            is_as_large: [Chance::EVEN; 3],
            sizes: [Numbers::NEW; 3],
            paddings: Numbers::NEW,
            seam_sizes: Numbers::NEW,
            room,
            seam_bytes: vec![[Chance::EVEN; 256]; 32],
        }
    }

    fn code(&mut self, coder: &mut impl Coder, block: &mut Block) -> Option<()> {
        let kind = coder.symbol(&mut self.kinds[self.kind_before as usize], block.kind as usize);
        block.kind = *KINDS.get(kind)?;
        block.is_final = coder.bit(&mut self.is_final, block.is_final);
        let size = if coder.bit(&mut self.is_as_large[kind], block.content.len() == self.before.len()) {
            self.before.len()
        } else {
            self.sizes[kind].unsigned(coder, block.content.len() as u32) as usize
        };
        block.content = self.before.end..self.before.end + size;
        self.before = block.content.clone();
        self.kind_before = block.kind;
        if block.is_final || block.kind == Kind::Stored {
            block.padding = self.paddings.unsigned(coder, block.padding);
        }
        if block.is_final {
            let size = self.seam_sizes.unsigned(coder, block.seam.len() as u32) as usize;
            self.room = self.room.checked_sub(size)?;
            block.seam.resize(size, 0);
            for (place, byte) in block.seam.iter_mut().enumerate() {
                *byte = coder.symbol(&mut self.seam_bytes[place.min(31)], usize::from(*byte)) as u8;
            }
        }
        Some(())
    }
}

/// Codes the rest of each block.
pub(super) fn code_blocks(coder: &mut impl Coder, piece: &mut Piece, text: &[u8], predicted: &[Match]) -> Option<()> {
    let mut matches = Matches::new(text, predicted);
    let mut codes = Codes::new();
    for block in piece.blocks.iter_mut().filter(|block| block.kind != Kind::Stored) {
        matches.code(coder, block)?;
        if block.kind == Kind::Dynamic {
            codes.code(coder, block, text)?;
        }
    }
    Some(())
}

/// The model of how the matches differ from the predicted ones.
struct Matches<'a> {
    text: &'a [u8],
    /// Those that are still to come.
    predicted: &'a [Match],
    candidates: Candidates<'a>,
    has_any: Chance,
    /// By the last four answers, and by the predicted length.
    is_predicted: [[Chance; 8]; 16],
    answers: usize,
    has_more: Chance,
    /// By whether the predicted match follows at once.
    follows_at_once: [Chance; 2],
    shifts: [Numbers; 2],
    /// These are by whether the match starts before, with or after the predicted one.
    keeps_distance: [Chance; 3],
    ranks: [[Chance; 8]; 3],
    distances: Numbers,
    /// By whether the distance is the predicted one.
    shortfalls: [Numbers; 2],
}

impl<'a> Matches<'a> {
    fn new(text: &'a [u8], predicted: &'a [Match]) -> Self {
        Self {
            text,
            predicted,
            candidates: Candidates::new(text),
            has_any: Chance::EVEN,
            is_predicted: [[Chance::EVEN; 8]; 16],
            answers: 0,
            has_more: Chance::EVEN,
            follows_at_once: [Chance::EVEN; 2],
            shifts: [Numbers::NEW; 2],
            keeps_distance: [Chance::EVEN; 3],
            ranks: [[Chance::EVEN; 8]; 3],
            distances: Numbers::NEW,
            shortfalls: [Numbers::NEW; 2],
        }
    }

    fn code(&mut self, coder: &mut impl Coder, block: &mut Block) -> Option<()> {
        if !coder.bit(&mut self.has_any, !block.matches.is_empty()) {
            return Some(());
        }
        let mut given = std::mem::take(&mut block.matches).into_iter();
        let mut rest = block.content.clone();
        loop {
            let guess = self.guess(&rest);
            let actual = given.next();
            let class = guess.map_or(0, |guess| guess.length().min(9) - 2);
            let is_predicted = coder.bit(&mut self.is_predicted[self.answers][class], actual == guess);
            self.answers = (self.answers << 1 | usize::from(is_predicted)) % self.is_predicted.len();
            let found = match guess {
                Some(guess) if is_predicted => guess,
                _ if is_predicted || !coder.bit(&mut self.has_more, actual.is_some()) => return Some(()),
                _ => {
                    let guess = guess.unwrap_or(Match::new(rest.start, 0, 0));
                    self.surprise(coder, &rest, guess, actual.unwrap_or_default())?
                }
            };
            rest.start = found.end();
            block.matches.push(found);
        }
    }

    /// The first predicted match in `rest`, cut to fit.
    fn guess(&mut self, rest: &Range<usize>) -> Option<Match> {
        while self.predicted.first()?.end() < rest.start + SHORTEST {
            self.predicted = &self.predicted[1..];
        }
        let next = self.predicted[0];
        let part = next.start().max(rest.start)..next.end().min(rest.end);
        (part.len() >= SHORTEST).then(|| Match::new(part.start, part.len(), next.distance()))
    }

    fn surprise(&mut self, coder: &mut impl Coder, rest: &Range<usize>, guess: Match, actual: Match) -> Option<Match> {
        let at_once = usize::from(guess.start() == rest.start);
        let start = if coder.bit(&mut self.follows_at_once[at_once], actual.start() == rest.start) {
            rest.start
        } else {
            let shift = self.shifts[at_once].signed(coder, actual.start().wrapping_sub(guess.start()) as u32);
            (guess.start() as u32).wrapping_add(shift) as usize
        };
        if start < rest.start || start + SHORTEST > rest.end {
            return None;
        }
        let distance = self.distance(coder, start, guess, actual.distance());
        if !(1..=start.min(WINDOW)).contains(&distance) {
            return None;
        }
        let most = common_prefix(&self.text[start..rest.end.min(start + LONGEST)], &self.text[start - distance..]);
        let shortfalls = &mut self.shortfalls[usize::from(distance == guess.distance())];
        let length = most.checked_sub(shortfalls.unsigned(coder, most.wrapping_sub(actual.length()) as u32) as usize)?;
        (length >= SHORTEST).then(|| Match::new(start, length, distance))
    }

    fn distance(&mut self, coder: &mut impl Coder, start: usize, guess: Match, distance: usize) -> usize {
        let order = (start.cmp(&guess.start()) as isize + 1) as usize;
        if coder.bit(&mut self.keeps_distance[order], distance == guess.distance()) {
            return guess.distance();
        }
        let mut candidates = self.candidates.at(start);
        candidates.retain(|candidate| *candidate != guess.distance());
        let unlisted = self.ranks[order].len() - 1;
        candidates.truncate(unlisted);
        let rank = candidates.iter().position(|candidate| *candidate == distance).unwrap_or(unlisted);
        match candidates.get(coder.symbol(&mut self.ranks[order], rank)) {
            Some(&candidate) => candidate,
            None => self.distances.unsigned(coder, distance as u32) as usize,
        }
    }
}
