//! What came before what, across all the logs of one node.

use std::ops::Range;
use std::path::Path;

use super::entries::{Log, LogEntry};
use super::input::LogFile;
use super::moment::Moment;
use super::signs::Pattern;
use super::system::System;

/// So many of one thing, within so many seconds, are a loop.
const LOOP_COUNT: usize = 3;
const LOOP_SECONDS: i64 = 15 * 60;

/// Words in one entry of a log.
#[derive(Clone)]
pub(super) struct Passage<'a> {
    pub file: &'a Path,
    pub log: &'a Log,
    pub entry: &'a LogEntry,
    /// In the log's packed text.
    pub span: Range<usize>,
}

impl Passage<'_> {
    /// False where that cannot be told.
    pub fn is_before(&self, other: &Self) -> bool {
        if std::ptr::eq(self.log, other.log) && self.log.is_ordered {
            return self.span.start < other.span.start;
        }
        self.entry.no_later_than.zip(other.entry.time).is_some_and(|(own, other)| own.seconds_after(other) < 0)
    }

    pub fn text(&self) -> &[u8] {
        &self.log.packed.as_bytes()[self.span.clone()]
    }
}

pub(super) struct Timeline<'a> {
    pub files: &'a [&'a LogFile],
}

impl<'a> Timeline<'a> {
    pub fn logs(&self) -> impl Iterator<Item = (&'a Path, &'a Log)> + use<'a> {
        self.files.iter().flat_map(|file| file.logs.iter().map(|log| (file.path.as_path(), log)))
    }

    /// Nothing if the logs do not show it, or disagree.
    pub fn system(&self) -> Option<System> {
        let mut systems = self.logs().filter_map(|(_, log)| log.system);
        systems.next().filter(|first| systems.all(|other| other == *first))
    }

    /// Every place that fits the pattern, in each log's own order.
    pub fn find(&self, pattern: &Pattern) -> Vec<Passage<'a>> {
        let mut places = Vec::new();
        for (file, log) in self.logs() {
            for found in pattern.0.find_iter(log.packed.as_bytes()) {
                let Some(entry) = log.entry_at(found.start()) else { continue };
                places.push(Passage { file, log, entry, span: found.range() });
            }
        }
        places
    }

    /// The logs go on, or were collected, so long after `place` that a loop would have come round again.
    pub fn is_long_past(&self, place: &Passage) -> bool {
        let collected = self.files.iter().filter_map(|file| Moment::parse(file.version("collected")?));
        let ends = self.logs().filter_map(|(_, log)| log.entries.iter().rev().find_map(|entry| entry.time));
        let Some(time) = place.entry.time else { return false };
        collected.chain(ends).any(|end| end.seconds_after(time) > LOOP_SECONDS)
    }
}

pub(super) fn latest<'a, 'b>(places: &'b [Passage<'a>]) -> Option<&'b Passage<'a>> {
    places.iter().reduce(|latest, place| if latest.is_before(place) { place } else { latest })
}

/// The first place of the loop that the latest of `places` ends, if it ends one. Places without times may be one.
pub(super) fn loop_start<'a, 'b>(places: &'b [Passage<'a>]) -> Option<&'b Passage<'a>> {
    let last = latest(places)?;
    let is_recent = |place: &&Passage| match place.entry.time.zip(last.entry.time) {
        Some((time, last_time)) => last_time.seconds_after(time) <= LOOP_SECONDS,
        None => true,
    };
    // Two files may be exports of the same events.
    let recent: Vec<_> = places.iter().filter(|place| std::ptr::eq(place.log, last.log)).filter(is_recent).collect();
    recent.get(recent.len().checked_sub(LOOP_COUNT)?).copied()
}
