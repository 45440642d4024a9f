//! Keeping secrets out of messages and reports.

use std::fmt::Display;
use std::ops::Range;

use regex::{Regex, RegexBuilder};

const HIDDEN: &str = "[redacted]";
const REMOVED: &str = "<removed>";
/// The installer uses these too. The top of the file explains them.
pub(crate) const PATTERNS: &str = include_str!("../../scripts/installer/secret-patterns.txt");

/// Finds secrets in text that another program wrote, where their values are not known.
pub(crate) struct SecretPatterns(Vec<Regex>);

impl SecretPatterns {
    pub fn new() -> Result<Self, regex::Error> {
        let compiled = PATTERNS
            .split("\n\n")
            .map(|text| RegexBuilder::new(text).case_insensitive(true).ignore_whitespace(true).build());
        compiled.collect::<Result<_, _>>().map(Self)
    }

    /// The text as one line, without its secrets. A line break may stand for a space, or may have cut a word in two.
    pub fn remove_from(&self, text: &str) -> String {
        let spaced = text.replace('\n', " ");
        let mut is_secret = vec![false; text.len()];
        for span in self.spans(&spaced) {
            is_secret[span].fill(true);
        }
        let places: Vec<usize> =
            text.bytes().enumerate().filter(|(_, byte)| *byte != b'\n').map(|(place, _)| place).collect();
        for span in self.spans(&text.replace('\n', "")) {
            is_secret[places[span.start]..=places[span.end - 1]].fill(true);
        }

        let mut shown = String::new();
        for (place, character) in spaced.char_indices() {
            if !is_secret[place] {
                shown.push(character);
            } else if !shown.ends_with(REMOVED) {
                shown.push_str(REMOVED);
            }
        }
        shown
    }

    fn spans(&self, text: &str) -> Vec<Range<usize>> {
        let found = self.0.iter().flat_map(|pattern| pattern.captures_iter(text));
        found.filter_map(|groups| Some(groups.name("secret")?.range())).filter(|span| !span.is_empty()).collect()
    }
}

pub(crate) fn redact(text: &str, secrets: &[impl AsRef<str>]) -> String {
    let secrets = secrets.iter().map(AsRef::as_ref).filter(|secret| !secret.is_empty());
    secrets.fold(text.to_owned(), |text, secret| text.replace(secret, HIDDEN))
}

/// `text` with the query of each URL in it blanked out. Signed links keep their token there.
pub(crate) fn hide_queries(text: impl Display) -> String {
    let text = text.to_string();
    let (mut shown, mut rest) = (String::new(), text.as_str());
    while let Some(start) = rest.find("://") {
        let length = rest[start..].find(|next: char| next.is_whitespace() || "\"`".contains(next));
        let (word, after) = rest.split_at(length.map_or(rest.len(), |length| start + length));
        // The sentence's own punctuation is not part of the URL.
        let url = word[start..].trim_end_matches([':', ',', ';', '.', ')', '\'']);
        match url.find('?') {
            Some(query) => shown.extend([&word[..=start + query], HIDDEN, &word[start + url.len()..]]),
            None => shown.push_str(word),
        }
        rest = after;
    }
    shown + rest
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_queries_of_urls_are_hidden() {
        for (text, shown) in [
            ("get https://a.test/x?k=1&s=é: 404", "get https://a.test/x?[redacted]: 404"),
            (
                "url = \"http://a.test?k\" or 'http://b.test/?l'.",
                "url = \"http://a.test?[redacted]\" or 'http://b.test/?[redacted]'.",
            ),
            ("https://a.test/x?[redacted]", "https://a.test/x?[redacted]"),
            ("why? see https://a.test/x and ${A:?b} ://", "why? see https://a.test/x and ${A:?b} ://"),
        ] {
            assert_eq!(super::hide_queries(text), shown);
        }
    }
}
