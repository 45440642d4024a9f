//! A log's entries, oldest first, from the text that a program wrote, or that PowerShell or the journal exported.
//!
//! Tables, lists and consoles break lines anywhere, also inside a word. So a line continues the entry before it unless
//! it clearly starts a new one, and signs are searched for in a copy of the entries that has no white space.

use std::ops::Range;

use regex::Regex;

use super::journal::{JournalForms, Record};
use super::moment::{DATED, KLOG, Moment};
use super::system::System;
use crate::Result;
use crate::base::secret::SecretPatterns;

const QUOTE_LENGTH: usize = 400;

pub(super) struct Log {
    /// Which log this is, where its file holds several.
    pub part: Option<String>,
    pub entries: Vec<LogEntry>,
    /// Each entry without its white space, as one line.
    pub packed: String,
    /// An export of events may run either way, so without times its order is unknown.
    pub is_ordered: bool,
    pub system: Option<System>,
    /// Only a journal names it.
    pub host: Option<String>,
}

#[derive(Default)]
pub(super) struct LogEntry {
    text: String,
    /// A table's other columns.
    beside: String,
    /// Where the entry is in [`Log::packed`].
    pub span: Range<usize>,
    /// Where each of its lines ends, counted from the start of `span`.
    line_ends: Vec<usize>,
    pub time: Option<Moment>,
    /// Its own time, or else that of the next entry that has one.
    pub no_later_than: Option<Moment>,
    pub is_fatal: bool,
}

/// The shapes that logs come in.
pub(super) struct Layouts {
    /// What a terminal, a container runtime or PowerShell adds to the lines of a program.
    wrapping: Regex,
    start: Regex,
    field: Regex,
    export: Regex,
    /// A time in a place where an entry has its own, and not one that its message speaks of.
    entry_time: Regex,
    time: Regex,
    fatal: Regex,
    journal: JournalForms,
    of_windows: Regex,
    of_linux: Regex,
    pub secrets: SecretPatterns,
}

impl Layouts {
    pub fn new() -> Result<Self> {
        let starts = [
            r#"\{|"[^"]*","| *time="|level=|[^ ].* level=[a-z]+ msg="#,
            &format!(r"(?:[A-Za-z]+\t)?{DATED}|{KLOG}| *(?:DEBU|INFO|WARN|ERRO|FATA|PANI)\["),
            "panic: |fatal error: |Exception 0x|Error: ",
        ];
        let fatal = [
            r#"level(?:=|":")(?:fatal|panic)|^(?:FATA|PANI)\[|^F[0-9]{4} |\[(?:FATAL|PANIC)\]|"(?:command failed|Failed to run kubelet)" err="#,
            // RKE2's last words, for the exports that show no level.
            r"Shutdown request received: |(?:^|\{|\x22,\x22|:[0-9]{2}(?: [AP]M)? +)Error: ",
            // Its events for a panic and for a fatal line have these IDs.
            "(?:InstanceId|EventID| Id) +: 1?[34] |Event ID '?1?[34]'? (?:in|from) [Ss]ource '?rke2",
        ];
        Ok(Self {
            wrapping: Regex::new(r"(?m)\x1b\[[0-9;]*m|^[0-9T:.+Z-]{20,40} std(?:out|err) [FP] |^[!-~]{1,200}\.exe : ")?,
            start: Regex::new(&format!("^(?:{})", starts.join("|")))?,
            field: Regex::new("^[A-Za-z]+ *: ")?,
            export: Regex::new(r#"^(?:\{|"[^"]*","|(?:Message|ReplacementStrings) *: )"#)?,
            time: Regex::new(&format!("{KLOG}|{DATED}"))?,
            entry_time: Regex::new(&format!(r#"^{KLOG}|(?:^(?:.{{0,40}}?[\t "])??|time="|Time[A-Za-z]* *: ){DATED}"#))?,
            fatal: Regex::new(&fatal.join("|"))?,
            journal: JournalForms::new()?,
            of_windows: Regex::new(
                r"(?-u)\b[A-Za-z]:(?:\\+[A-Za-z]{2}|/var/)|\.exe\b|%PATH%|hcsshim|Running RKE2 |ReplacementStrings",
            )?,
            of_linux: Regex::new(r"/var/lib/|/var/log/|/run/|/etc/|/usr/|\$PATH|systemd|linux")?,
            secrets: SecretPatterns::new()?,
        })
    }

    pub fn read(&self, text: &str, part: Option<&str>) -> Log {
        if let Some(journal) = self.journal.read(text).filter(|_| part.is_none()) {
            let entries = journal.records.iter().map(|record| self.journal_entry(record)).collect();
            return Log { system: Some(System::Linux), host: journal.host, ..self.log_of(entries, false) };
        }
        let (entries, is_export) = self.split(&self.wrapping.replace_all(text, ""));
        // A Windows node has paths such as /var/lib too.
        let system = match part.is_some() || self.of_windows.is_match(text) {
            true => Some(System::Windows),
            false => self.of_linux.is_match(text).then_some(System::Linux),
        };
        Log { part: part.map(str::to_owned), system, ..self.log_of(entries, is_export) }
    }

    fn journal_entry(&self, record: &Record) -> LogEntry {
        let mut entry = LogEntry { time: record.time, ..LogEntry::default() };
        for line in self.wrapping.replace_all(&record.message, "").lines() {
            entry.add_line(line);
        }
        entry
    }

    fn log_of(&self, mut entries: Vec<LogEntry>, is_export: bool) -> Log {
        for entry in &mut entries {
            let text = entry.text.replace('\n', " ");
            entry.time = self.time_in(&entry.beside).or_else(|| self.time_in(&text)).or(entry.time);
            entry.is_fatal = self.fatal.is_match(&text);
        }
        let times: Vec<_> = entries.iter().filter_map(|entry| entry.time).collect();
        let direction: i64 = times.windows(2).map(|pair| pair[1].seconds_after(pair[0]).signum()).sum();
        if direction < 0 {
            entries.reverse();
        }
        let mut next_time = None;
        for entry in entries.iter_mut().rev() {
            next_time = entry.time.or(next_time);
            entry.no_later_than = next_time;
        }
        let mut packed = String::new();
        for entry in &mut entries {
            let start = packed.len();
            packed.extend(entry.text.split_whitespace());
            entry.span = start..packed.len();
            packed.push('\n');
        }
        Log { part: None, entries, packed, is_ordered: direction != 0 || !is_export, system: None, host: None }
    }

    /// Also says whether the text is an export of events.
    fn split(&self, text: &str) -> (Vec<LogEntry>, bool) {
        let (mut entries, mut entry) = (Vec::new(), LogEntry::default());
        let (mut column, mut previous, mut is_export) = (None, "", false);
        for line in text.lines() {
            if line.contains("--") && line.chars().all(|c| c == '-' || c == ' ') {
                column = message_column(previous, line);
            }
            let (message, beside) = cells(line, column.as_ref());
            let starts_record = previous.is_empty() && self.field.is_match(line);
            if !beside.is_empty() || starts_record || self.start.is_match(&message) {
                entries.push(std::mem::replace(&mut entry, LogEntry { beside, ..LogEntry::default() }));
            }
            // CSV doubles the quotes in a message.
            let is_csv = line.starts_with('"') && line.contains("\",\"");
            entry.add_line(&if is_csv { message.replace("\"\"", "\"") } else { message });
            is_export = is_export || column.is_some() || self.export.is_match(line);
            previous = line;
        }
        entries.push(entry);
        (entries, is_export)
    }

    fn time_in(&self, text: &str) -> Option<Moment> {
        Moment::parse(self.time.find(self.entry_time.find(text)?.as_str())?.as_str())
    }

    /// The entry's words from a place in the packed text on, cut short and without secrets.
    pub fn quote(&self, entry: &LogEntry, from: usize) -> String {
        let (mut start, mut packed) = (0, entry.span.start);
        for (index, character) in entry.text.char_indices().filter(|(_, character)| !character.is_whitespace()) {
            start = index;
            if packed >= from {
                break;
            }
            packed += character.len_utf8();
        }
        // In a list, a long apology for the missing message file comes first.
        let text = &entry.text[start..];
        let text = text.split_once("ReplacementStrings :").map_or(text, |(_, strings)| strings);
        let text = self.secrets.remove_from(text.trim());
        match text.char_indices().nth(QUOTE_LENGTH) {
            Some((end, _)) => format!("{}...", &text[..end]),
            None => text,
        }
    }
}

impl LogEntry {
    fn add_line(&mut self, line: &str) {
        let length: usize = line.split_whitespace().map(str::len).sum();
        self.line_ends.push(self.line_ends.last().unwrap_or(&0) + length);
        self.text.push_str(line.trim());
        self.text.push('\n');
    }

    /// The message around some of this entry's words. Bare lines were joined only in case they were wrapped, so there
    /// it is the lines that the words are on.
    pub fn message_around(&self, words: Range<usize>) -> Range<usize> {
        if self.time.is_some() || self.text.starts_with('{') {
            return self.span.clone();
        }
        let offset = self.span.start;
        let first = self.line_ends.partition_point(|end| offset + end <= words.start);
        let last = self.line_ends.partition_point(|end| offset + end < words.end);
        let start = first.checked_sub(1).map_or(0, |before| self.line_ends[before]);
        offset + start..self.line_ends.get(last).map_or(self.span.end, |end| offset + end)
    }
}

impl Log {
    /// The entry that holds a place in the packed text.
    pub fn entry_at(&self, offset: usize) -> Option<&LogEntry> {
        self.entries.get(self.entries.partition_point(|entry| entry.span.end <= offset))
    }
}

/// From where the message's heading is underlined to where the next one is.
fn message_column(headings: &str, rules: &str) -> Option<Range<usize>> {
    let start = headings.find("ReplacementStrings").or(headings.find("Message"))?;
    let next = rules.get(start..)?.find(" -");
    Some(start..next.map_or(usize::MAX, |gap| start + gap))
}

/// A line's message, and what a table has beside it.
fn cells(line: &str, column: Option<&Range<usize>>) -> (String, String) {
    let Some(column) = column else { return (line.to_owned(), String::new()) };
    let (mut message, mut beside) = (String::new(), String::new());
    for (index, character) in line.chars().enumerate() {
        if column.contains(&index) { message.push(character) } else { beside.push(character) }
    }
    (message, beside.trim().to_owned())
}
