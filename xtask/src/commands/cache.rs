//! `cache`.

use std::time::Duration;

use bytesize::ByteSize;
use rke2_build::{CacheUsage, Session};

use super::Outcome;
use crate::ui::{STRONG, Ui, size, table};

#[derive(clap::Subcommand, Default)]
pub enum Action {
    /// Show how much the cache holds (the default)
    #[default]
    Size,
    /// Remove what has not been used lately. It waits for running builds
    Prune {
        /// Remove what was last used this many days ago, or more
        #[arg(long, value_name = "DAYS", default_value_t = 14)]
        older_than: u32,
        /// Then remove the least recently used until this much is left, such as 5GiB
        #[arg(long, value_name = "SIZE")]
        max_size: Option<ByteSize>,
    },
    /// Remove everything. It waits for running builds
    Clean,
}

impl Action {
    pub fn run(self, session: &Session, ui: &Ui) -> Outcome {
        let (days, max_size) = match self {
            Self::Size => return ui.answer(&rke2_build::cache_usage(session)?, usage_text),
            Self::Prune { older_than, max_size } => (older_than, max_size.map_or(u64::MAX, |size| size.0)),
            Self::Clean => (0, 0),
        };
        let usage = rke2_build::prune_cache(session, Duration::from_hours(24) * days, max_size)?;
        ui.summary(&usage, |usage| format!("{}\nFreed {}", usage_text(usage), size(usage.freed)))
    }
}

fn usage_text(usage: &CacheUsage) -> String {
    let rows = usage.buckets.iter().map(|(name, bytes)| [(*name).to_owned(), format!("{:>10}", size(*bytes))]);
    format!("{}{STRONG}{} in {}{STRONG:#}", table(rows), size(usage.size), usage.folder.display())
}
