//! Everything that is printed. Data goes to stdout; progress, warnings and errors go to stderr.

mod bars;
mod failure;
mod github;
mod progress;
mod summary;
mod timings;
pub mod upgrade;

use std::io::{ErrorKind, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::Arc;

use anstyle::{AnsiColor, Style};
use clap::Parser;
use rke2_build::{Error, Event};
use serde::Serialize;

pub use github::Github;
use progress::Progress;
pub use summary::{SCREEN, Summary, height};

use crate::cli::{Cli, Global};
use crate::commands::Outcome;

pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default().bold();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const STRONG: Style = Style::new().bold();

const CAUSES_IN_A_LOG: usize = 40;

pub struct Ui {
    pub json: bool,
    pub verbose: bool,
    pub github: Github,
    quiet: bool,
    timings: bool,
    progress: Arc<Progress>,
}

impl Ui {
    pub fn new(options: &Global) -> Self {
        let github = Github::from_environment();
        let progress = Arc::new(Progress::new(options, github.clone()));
        Self {
            json: options.json,
            verbose: options.verbose,
            github,
            quiet: options.quiet,
            timings: options.timings,
            progress,
        }
    }

    pub fn observer(&self) -> impl Fn(Event) + Send + Sync + 'static {
        let progress = Arc::clone(&self.progress);
        move |event| progress.show(event)
    }

    /// Prints a command's answer: `value` under `--json`, and otherwise its text.
    pub fn answer<T: Serialize>(&self, value: &T, text: impl FnOnce(&T) -> String) -> Outcome {
        if self.json { self.print_json(value) } else { self.print(&text(value)) }
    }

    /// The summary, cut to a screen unless `--verbose` is given.
    pub fn fit(&self, summary: &Summary) -> String {
        if self.verbose { summary.whole() } else { summary.fitted(SCREEN) }
    }

    /// Like [`Self::answer`], for text that only recounts what was done, which `--quiet` drops.
    pub fn summary<T: Serialize>(&self, value: &T, text: impl FnOnce(&T) -> String) -> Outcome {
        if self.quiet && !self.json { Ok(ExitCode::SUCCESS) } else { self.answer(value, text) }
    }

    /// Like [`Self::summary`], cut to `room` lines unless `--verbose` is given. A job's summary gets all of it.
    pub fn recount<T: Serialize>(&self, title: &str, value: &T, summary: &Summary, room: usize) -> Outcome {
        self.github.summarise(title, &summary.whole());
        self.summary(value, |_| if self.verbose { summary.whole() } else { summary.fitted(room) })
    }

    /// Prints to stdout. Styles are dropped unless it is a terminal that wants them.
    pub fn print(&self, text: &str) -> Outcome {
        self.print_file(&self.github.defuse(text))
    }

    pub fn print_json(&self, value: &impl Serialize) -> Outcome {
        self.print_file(&self.github.defuse_json(serde_json::to_string_pretty(value)?))
    }

    /// Prints text that is meant to be saved, and so must stay as it is.
    pub fn print_file(&self, text: &str) -> Outcome {
        match writeln!(anstream::stdout(), "{}", text.trim_end()) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(ExitCode::SUCCESS),
        }
    }

    pub fn finish(&self, outcome: Outcome) -> ExitCode {
        if self.timings {
            self.progress.log(&self.progress.timings());
        }
        outcome.unwrap_or_else(|error| self.fail(&error))
    }

    /// A job that failed is costly to run again, so its log has every cause unless there are very many.
    fn room_for(&self, error: &Error) -> usize {
        let is_cut = std::io::stderr().is_terminal() || error.causes().len() > CAUSES_IN_A_LOG;
        if is_cut && !self.verbose { SCREEN } else { usize::MAX }
    }

    fn fail(&self, error: &Error) -> ExitCode {
        let text = failure::text(error, self.room_for(error));
        self.progress.log(&format!("{BAD}error:{BAD:#} {text}"));
        self.github.annotate("error", &text);
        ExitCode::from(if error.is_usage() { 2 } else { 1 })
    }
}

/// Reads the command line. What clap says of a wrong one quotes it, and so goes the way of all other text.
pub fn parse_arguments() -> Cli {
    Cli::try_parse().unwrap_or_else(|error| {
        if !error.use_stderr() {
            error.exit()
        }
        let text = Github::from_environment().defuse(&error.render().ansi().to_string());
        let _ = anstream::stderr().write_all(text.as_bytes());
        std::process::exit(error.exit_code())
    })
}

/// Lines up rows in columns, each row indented by two spaces.
pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells: String = row.iter().zip(widths).map(|(cell, width)| format!("  {cell:width$}")).collect();
        format!("{}\n", cells.trim_end())
    };
    rows.iter().map(line).collect()
}

pub fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).to_string()
}

/// Text from someone else's file, made safe for one line of a terminal.
pub fn plain(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() }).collect()
}
