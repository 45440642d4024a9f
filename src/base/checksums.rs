//! Checksum files in `sha256sum`'s format.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::digest::Digest;

/// What `airgap` adds to an archive's name for the checksum file of all its parts.
pub(crate) const SET_SUFFIX: &str = ".sha256";

pub(crate) struct Line {
    pub digest: Digest,
    pub name: String,
    /// As written.
    pub text: String,
}

impl Line {
    pub fn parse(text: &str) -> Option<Self> {
        let (hash, name) = text.trim().split_once([' ', '\t'])?;
        let name = name.trim_start().trim_start_matches('*').trim_start_matches("./");
        Some(Self { digest: Digest::from_hex(hash).ok()?, name: name.to_owned(), text: text.to_owned() })
    }
}

#[derive(Default)]
pub(crate) struct Checksums {
    pub lines: Vec<Line>,
    /// What is wrong with the other lines.
    pub faults: Vec<String>,
}

impl Checksums {
    /// Some publishers write a hash alone, which is then that of `namesake`.
    pub fn parse(text: &str, namesake: &str) -> Self {
        let mut parsed = Self::default();
        if let Ok(digest) = Digest::from_hex(text.trim()) {
            parsed.lines.push(Line { digest, name: namesake.to_owned(), text: text.to_owned() });
            return parsed;
        }
        let mut names = BTreeSet::new();
        // A lone CR ends a line too, or the next line would pass for part of a name.
        for (number, text) in (1..).zip(text.split(['\n', '\r'])).filter(|(_, text)| !text.trim().is_empty()) {
            match Line::parse(text) {
                Some(line) if names.insert(line.name.clone()) => parsed.lines.push(line),
                Some(line) => parsed.faults.push(format!("line {number} lists {} a second time", line.name)),
                None => parsed.faults.push(format!("line {number} is not a SHA-256 hash followed by a name")),
            }
        }
        if text.trim().is_empty() {
            parsed.faults.push("it is empty".into());
        }
        parsed
    }
}

/// A checksum file for these names and hex digests, in the order of the names.
pub(crate) fn text<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<u8> {
    let by_name: BTreeMap<_, _> = files.into_iter().collect();
    by_name.into_iter().flat_map(|(name, hex)| format!("{hex}  {name}\n").into_bytes()).collect()
}

/// The digest that a published checksum file gives for the file at `path`. A lone line need not name the file.
pub(crate) fn digest_for(text: &str, path: &str) -> Option<Digest> {
    let Checksums { lines, faults } = Checksums::parse(text, path);
    let is_lone = lines.len() == 1 && faults.is_empty();
    Some(lines.iter().find(|line| is_lone || line.name.rsplit('/').next() == path.rsplit('/').next())?.digest)
}
