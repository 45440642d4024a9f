//! The hints for a block's Huffman codes, which mostly follow from how often each symbol occurs.

use super::block::{Block, END_OF_BLOCK, Header, LITERALS, RUN_ORDER, Run, SYMBOLS, run_range};
use super::huffman::{LONGEST_CODE, likely_lengths};
use crate::coder::{Chance, Coder, Numbers};

pub(super) struct Codes {
    of_symbols: Lengths,
    of_runs: Lengths,
    /// How many unused symbols the header lists at the end of each of its three alphabets.
    surplus: [Numbers; 3],
    is_usual_run: Chance,
    run_symbols: [Chance; 32],
    run_counts: Numbers,
}

impl Codes {
    pub fn new() -> Self {
        Self {
            of_symbols: Lengths::NEW,
            of_runs: Lengths::NEW,
            surplus: [Numbers::NEW; 3],
            is_usual_run: Chance::EVEN,
            run_symbols: [Chance::EVEN; 32],
            run_counts: Numbers::NEW,
        }
    }

    pub fn code(&mut self, coder: &mut impl Coder, block: &mut Block, text: &[u8]) -> Option<()> {
        let frequencies = frequencies(block, text);
        let header = &mut block.header;
        let (literals, distances) = header.lengths.split_at_mut(LITERALS);
        self.of_symbols.code(coder, literals, &frequencies[..LITERALS], LONGEST_CODE);
        self.of_symbols.code(coder, distances, &frequencies[LITERALS..], LONGEST_CODE);
        header.literal_count = code_count(coder, &mut self.surplus[0], literals, 257, header.literal_count)?;
        header.distance_count = code_count(coder, &mut self.surplus[1], distances, 1, header.distance_count)?;
        let listed = [&literals[..header.literal_count], &distances[..header.distance_count]].concat();
        self.code_runs(coder, header, &listed)
    }

    fn code_runs(&mut self, coder: &mut impl Coder, header: &mut Header, listed: &[u8]) -> Option<()> {
        let mut frequencies = [0; RUN_ORDER.len()];
        let mut given = std::mem::take(&mut header.runs).into_iter();
        let mut done = 0;
        while done < listed.len() {
            let usual = longest_run(listed, done);
            let mut run = given.next().unwrap_or(usual);
            if !coder.bit(&mut self.is_usual_run, run == usual) {
                run.symbol = coder.symbol(&mut self.run_symbols, run.symbol);
                let least = run_range(run.symbol).0;
                run.count = least + self.run_counts.unsigned(coder, run.count.wrapping_sub(least) as u32) as usize;
            }
            *frequencies.get_mut(run.symbol)? += 1;
            done += run.count;
            header.runs.push(run);
        }
        self.of_runs.code(coder, &mut header.run_lengths, &frequencies, 7);
        let in_order = RUN_ORDER.map(|symbol| header.run_lengths[symbol]);
        header.run_length_count = code_count(coder, &mut self.surplus[2], &in_order, 4, header.run_length_count)?;
        Some(())
    }
}

fn frequencies(block: &Block, text: &[u8]) -> [u32; SYMBOLS] {
    let mut frequencies = [0; SYMBOLS];
    let mut place = block.content.start;
    for found in &block.matches {
        for &byte in &text[place..found.start()] {
            frequencies[usize::from(byte)] += 1;
        }
        for (symbol, ..) in found.symbols() {
            frequencies[symbol] += 1;
        }
        place = found.end();
    }
    for &byte in &text[place..block.content.end] {
        frequencies[usize::from(byte)] += 1;
    }
    frequencies[END_OF_BLOCK] = 1;
    frequencies
}

/// How many of the `lengths` a header lists, which is at least `least`.
fn code_count(
    coder: &mut impl Coder,
    model: &mut Numbers,
    lengths: &[u8],
    least: usize,
    count: usize,
) -> Option<usize> {
    let needed = lengths.iter().rposition(|length| *length > 0).map_or(least, |last| least.max(last + 1));
    let count = needed + model.unsigned(coder, count.wrapping_sub(needed) as u32) as usize;
    (count <= lengths.len()).then_some(count)
}

/// The run that covers most of the lengths after the first `done`.
fn longest_run(listed: &[u8], done: usize) -> Run {
    let length = listed[done];
    let count = listed[done..].iter().take_while(|other| **other == length).count();
    match count {
        11.. if length == 0 => Run { symbol: 18, count: count.min(138) },
        3.. if length == 0 => Run { symbol: 17, count },
        3.. if listed[..done].last() == Some(&length) => Run { symbol: 16, count: count.min(6) },
        _ => Run { symbol: length.into(), count: 1 },
    }
}

/// The model of the lengths of one code.
struct Lengths {
    /// By the last three answers, and by whether the symbol is unused, or the rarest or commonest of its length.
    is_likely: [[Chance; 5]; 8],
    answers: usize,
    /// By the likely length, and the same classes.
    others: [[[Chance; 16]; 5]; 16],
}

impl Lengths {
    const NEW: Self = Self { is_likely: [[Chance::EVEN; 5]; 8], answers: 0, others: [[[Chance::EVEN; 16]; 5]; 16] };

    fn code(&mut self, coder: &mut impl Coder, lengths: &mut [u8], frequencies: &[u32], limit: u8) {
        let likely = likely_lengths(frequencies, limit);
        let mut bounds = [(u32::MAX, 0); 16];
        for (&likely, &frequency) in likely.iter().zip(frequencies) {
            let (rarest, commonest) = bounds[usize::from(likely)];
            bounds[usize::from(likely)] = (rarest.min(frequency), commonest.max(frequency));
        }
        for ((length, &likely), &frequency) in lengths.iter_mut().zip(&likely).zip(frequencies) {
            let (rarest, commonest) = bounds[usize::from(likely)];
            let class = match frequency {
                0 => 4,
                _ => usize::from(frequency == rarest) << 1 | usize::from(frequency == commonest),
            };
            let is_likely = coder.bit(&mut self.is_likely[self.answers][class], *length == likely);
            self.answers = (self.answers << 1 | usize::from(is_likely)) % self.is_likely.len();
            let tree = &mut self.others[usize::from(likely)][class];
            *length = if is_likely { likely } else { coder.symbol(tree, usize::from(*length)) as u8 };
        }
    }
}
