//! The signs of known faults, which `signs.toml` lists.

use std::collections::BTreeMap;

use regex::bytes::{Regex, RegexBuilder};
use serde::Deserialize;

use super::system::{Advice, System};
use crate::node::code::Code;
use crate::{Error, Result};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Signs {
    pub start: Pattern,
    pub stop: Pattern,
    pub harmless: Pattern,
    pub progress: BTreeMap<String, Pattern>,
    #[serde(rename = "sign")]
    pub all: Vec<Sign>,
}

/// The top of `signs.toml` explains each field.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Sign {
    pub code: Code,
    pub pattern: Pattern,
    pub cause: String,
    pub fix: Option<Advice>,
    pub only_on: Option<System>,
    #[serde(flatten)]
    pub origin: Origin,
    pub over: Option<String>,
    pub cure: Option<Pattern>,
    #[serde(default)]
    pub repeats: bool,
    pub in_a_loop: Option<InALoop>,
    #[serde(default)]
    pub quote: bool,
    #[serde(default)]
    pub warning: bool,
    #[serde(default)]
    pub last_resort: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Origin {
    Source(String),
    Fault(Code),
}

#[derive(Deserialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(super) enum InALoop {
    Also,
    Only,
}

/// A regular expression for text without white space, in which case and spaces stand for nothing.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Pattern(pub Regex);

impl TryFrom<String> for Pattern {
    type Error = regex::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let packed: String = text.split_whitespace().collect();
        RegexBuilder::new(&packed).case_insensitive(true).multi_line(true).unicode(false).build().map(Self)
    }
}

impl Pattern {
    /// What its group matches in `text`. Empty if it has none.
    pub fn subject(&self, text: &[u8]) -> String {
        let group = self.0.captures(text).and_then(|groups| groups.get(1));
        group.map(|group| String::from_utf8_lossy(group.as_bytes()).into_owned()).unwrap_or_default()
    }
}

impl Signs {
    pub fn known() -> Result<Self> {
        toml::from_str(include_str!("signs.toml")).map_err(Error::new)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_sign_that_can_be_over_names_a_kind_of_progress() {
        let signs = super::Signs::known().unwrap();
        for over in signs.all.iter().filter_map(|sign| sign.over.as_ref()) {
            assert!(signs.progress.contains_key(over), "{over}");
        }
    }
}
