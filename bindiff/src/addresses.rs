//! Predicting how far an address moved, from how far the addresses near it did.
//!
//! Nothing here knows ELF, PE or Go's tables. An address is any 32-bit number that points somewhere, and what lies
//! close together in a program moves together.

use crate::coder::{Chance, Coder, Numbers};

/// Each table remembers the last move in every region of 2 to the power of this many bytes.
const SCALES: [u32; 4] = [0, 8, 13, 18];
const TABLE_BITS: u32 = 15;
const GUESSES: usize = SCALES.len() + 3;
const SITUATIONS: usize = 1 << 12;

#[derive(Clone, Copy, Default)]
struct Memory {
    region: u32,
    moved: u32,
}

/// One address in the base.
pub(crate) struct Site {
    pub address: u32,
    /// The move that would leave its bytes as they are.
    pub unchanged: u32,
    /// A hash of what surrounds it, which tells one kind of field from another.
    pub situation: u32,
}

pub(crate) struct Addresses {
    tables: Vec<Memory>,
    /// By situation: its last move, and whether its last four sites changed.
    habits: Vec<(u32, u8)>,
    last_move: u32,
    /// By which guesses agree, which tables knew the region, and the situation's habit.
    trust: Vec<Chance>,
    surprises: [Numbers; 2],
}

impl Addresses {
    pub fn new() -> Self {
        Self {
            tables: vec![Memory::default(); SCALES.len() << TABLE_BITS],
            habits: vec![(0, 0); SITUATIONS],
            last_move: 0,
            trust: vec![Chance::EVEN; 1 << (GUESSES + 2 + 4 + 1)],
            surprises: [Numbers::NEW; 2],
        }
    }

    /// The last move near an address, and how near: 0 is the address itself, and 4 is nowhere.
    #[inline]
    pub fn nearest(&self, address: u32) -> (u32, usize) {
        for (level, scale) in SCALES.into_iter().enumerate() {
            let memory = self.tables[slot(level, address >> scale)];
            if memory.region == address >> scale {
                return (memory.moved, level);
            }
        }
        (0, SCALES.len())
    }

    /// Codes how far the site's address moved: as the first guess that is right, or else as a number.
    #[inline]
    pub fn code(&mut self, coder: &mut impl Coder, site: &Site, moved: u32) -> u32 {
        let situation = (site.situation.wrapping_mul(0x9e37_79b1) >> 20) as usize;
        let (habitual, habit) = self.habits[situation];
        let mut guesses = [site.unchanged; GUESSES];
        let mut slots = [0; SCALES.len()];
        let (mut nearest, mut known) = (site.unchanged, SCALES.len() - 1);
        for (level, scale) in SCALES.into_iter().enumerate().rev() {
            let region = site.address >> scale;
            slots[level] = slot(level, region);
            let memory = self.tables[slots[level]];
            if memory.region == region {
                (nearest, known) = (memory.moved, level);
            }
            guesses[level] = nearest;
        }
        guesses[GUESSES - 2] = habitual;
        guesses[GUESSES - 1] = self.last_move;

        let moved = self.choose(coder, &guesses, known << 4 | usize::from(habit), moved);
        for (slot, scale) in slots.into_iter().zip(SCALES) {
            self.tables[slot] = Memory { region: site.address >> scale, moved };
        }
        let is_changed = moved != site.unchanged;
        self.habits[situation] = (if is_changed { moved } else { habitual }, (habit << 1 | u8::from(is_changed)) & 15);
        if is_changed {
            self.last_move = moved;
        }
        moved
    }

    #[inline]
    fn choose(&mut self, coder: &mut impl Coder, guesses: &[u32; GUESSES], context: usize, moved: u32) -> u32 {
        let mut tried = 0usize;
        while tried != (1 << GUESSES) - 1 {
            let guess = guesses[tried.trailing_ones() as usize];
            let mut agreeing = 0;
            for (index, other) in guesses.iter().enumerate() {
                agreeing |= usize::from(*other == guess) << index;
            }
            if coder.bit(&mut self.trust[context << GUESSES | agreeing], moved == guess) {
                return guess;
            }
            tried |= agreeing;
        }
        let nearest = guesses[0];
        nearest.wrapping_add(self.surprises[usize::from(context >> 4 == 0)].signed(coder, moved.wrapping_sub(nearest)))
    }
}

fn slot(level: usize, region: u32) -> usize {
    level << TABLE_BITS | (region.wrapping_mul(0x9e37_79b1) >> (32 - TABLE_BITS)) as usize
}
