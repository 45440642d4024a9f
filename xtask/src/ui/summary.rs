//! A summary that ends with its answer and fits a screen.

use std::fmt::Write;

use anstream::adapter::strip_str;

use super::STRONG;

/// A terminal of 24 lines, less the prompt's.
pub const SCREEN: usize = 23;
const COLUMNS: usize = 80;

#[derive(Default)]
pub struct Summary {
    /// Each with its title. They come first, and the longest give way if the screen is too small.
    listings: Vec<String>,
    /// It is always shown, and its last line is the answer.
    pub ending: String,
}

impl Summary {
    /// Adds a listing, unless it has no rows.
    pub fn list(&mut self, title: &str, rows: &str) {
        if !rows.is_empty() {
            self.listings.push(format!("{STRONG}{title}{STRONG:#}\n{rows}\n"));
        }
    }

    pub fn whole(&self) -> String {
        self.listings.concat() + &self.ending
    }

    /// As much as fits into `room` lines.
    pub fn fitted(&self, room: usize) -> String {
        let mut listings = self.listings.clone();
        let mut text = self.whole();
        while height(&text) > room
            && let Some(longest) = (0..listings.len()).max_by_key(|&position| height(&listings[position]))
        {
            listings.remove(longest);
            text = listings.concat();
            let _ = write!(text, "--verbose and --json list everything.\n\n{}", self.ending);
        }
        text
    }
}

/// How many lines the text takes once a terminal has wrapped it.
pub fn height(text: &str) -> usize {
    let plain = strip_str(text).to_string();
    plain.lines().map(|line| line.chars().count().div_ceil(COLUMNS).max(1)).sum()
}
