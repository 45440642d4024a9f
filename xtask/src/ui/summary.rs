//! A summary that ends with its answer and fits a screen.

use anstream::adapter::strip_str;

use super::STRONG;

/// A terminal of 24 lines, less the prompt's.
pub const SCREEN: usize = 23;
const COLUMNS: usize = 80;

#[derive(Default)]
pub struct Summary {
    /// Each with its title. They come first, and the longest give way if the screen is too small.
    listings: Vec<Listing>,
    /// It is always shown, and its last line is the answer.
    pub ending: String,
}

#[derive(Clone)]
struct Listing {
    title: String,
    rows: Vec<String>,
    /// How many rows were cut off.
    more: usize,
    /// Whether its first rows are of use without the others.
    can_be_cut: bool,
}

impl Summary {
    /// Adds a listing that is shown whole or not at all, unless it has no rows.
    pub fn list(&mut self, title: &str, rows: &str) {
        self.add(title, rows, false);
    }

    /// Adds a listing of which as many rows are shown as fit.
    pub fn list_some(&mut self, title: &str, rows: &str) {
        self.add(title, rows, true);
    }

    fn add(&mut self, title: &str, rows: &str, can_be_cut: bool) {
        if !rows.is_empty() {
            let rows = rows.lines().map(str::to_owned).collect();
            self.listings.push(Listing { title: title.to_owned(), rows, more: 0, can_be_cut });
        }
    }

    pub fn whole(&self) -> String {
        self.listings.iter().map(Listing::text).collect::<String>() + &self.ending
    }

    /// As much as fits into `room` lines.
    pub fn fitted(&self, room: usize) -> String {
        let whole = self.whole();
        if height(&whole) <= room || self.listings.is_empty() { whole } else { self.abridged(room) }
    }

    /// Like [`Self::fitted`], and it says that there is more to see.
    pub fn abridged(&self, room: usize) -> String {
        let ending = format!("--verbose and --json list everything.\n\n{}", self.ending);
        let mut cut = Self { listings: self.listings.clone(), ending };
        let mut text = cut.whole();
        while height(&text) > room
            && let Some(longest) = (0..cut.listings.len()).max_by_key(|&it| height(&cut.listings[it].text()))
        {
            if !cut.listings[longest].shorten(room) {
                cut.listings.remove(longest);
            }
            text = cut.whole();
        }
        text
    }
}

impl Listing {
    fn text(&self) -> String {
        let more = if self.more > 0 { format!("  and {} more\n", self.more) } else { String::new() };
        format!("{STRONG}{}{STRONG:#}\n{}\n{more}\n", self.title, self.rows.join("\n"))
    }

    /// Cuts off one row or more, if that leaves any.
    fn shorten(&mut self, room: usize) -> bool {
        let kept = (self.rows.len() - 1).min(room);
        if !self.can_be_cut || kept == 0 {
            return false;
        }
        self.more += self.rows.split_off(kept).len();
        true
    }
}

/// How many lines the text takes once a terminal has wrapped it.
pub fn height(text: &str) -> usize {
    let plain = strip_str(text).to_string();
    plain.lines().map(|line| line.chars().count().div_ceil(COLUMNS).max(1)).sum()
}
