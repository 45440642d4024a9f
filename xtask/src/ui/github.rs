//! Annotations and the job summary, under GitHub Actions.

use std::io::Write;
use std::path::PathBuf;

use anstream::adapter::strip_str;

/// The runner takes a line for a command if it starts with the first, after any spaces, or holds the second anywhere.
const COMMAND: &str = "::";
const OLD_COMMAND: &str = "##[";

#[derive(Clone)]
pub struct Github {
    active: bool,
    summary_file: Option<PathBuf>,
}

impl Github {
    pub fn from_environment() -> Self {
        let active = std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true");
        let summary_file = std::env::var_os("GITHUB_STEP_SUMMARY").filter(|file| active && !file.is_empty());
        Self { active, summary_file: summary_file.map(PathBuf::from) }
    }

    /// `level` is `error`, `warning` or `notice`. The runner reads stderr too, so stdout stays data.
    pub fn annotate(&self, level: &str, text: &str) {
        if self.active {
            let plain = strip_str(text).to_string().replace(OLD_COMMAND, "## [");
            let escaped = plain.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
            let _ = writeln!(std::io::stderr(), "::{level}::{escaped}");
        }
    }

    /// Adds a section to the job summary. The text is set as an indented block, where no markup applies.
    pub fn summarise(&self, title: &str, text: &str) {
        let Some(path) = &self.summary_file else { return };
        let plain = strip_str(text).to_string();
        let block: String = plain.split(['\n', '\r']).map(|line| format!("    {line}\n")).collect();
        let file = std::fs::File::options().create(true).append(true).open(path);
        if let Err(error) = file.and_then(|mut file| writeln!(file, "### {title}\n\n{block}")) {
            self.annotate("warning", &format!("cannot write the job summary {}: {error}", path.display()));
        }
    }

    /// Keeps text, which may quote users' names, from being taken for workflow commands.
    pub fn defuse(&self, text: &str) -> String {
        if !self.active {
            return text.to_owned();
        }
        text.split_inclusive(['\n', '\r']).map(defused_line).collect()
    }

    /// Like [`Self::defuse`], and a reader of the JSON still gets the same values.
    pub fn defuse_json(&self, json: String) -> String {
        if self.active { json.replace(OLD_COMMAND, r"##\u005b") } else { json }
    }
}

/// A line is judged without its styles, as it will be printed.
fn defused_line(line: &str) -> String {
    let plain = strip_str(line).to_string();
    if plain.trim_start().starts_with(COMMAND) {
        plain.replacen(COMMAND, ": :", 1).replace(OLD_COMMAND, "## [")
    } else if plain.contains(OLD_COMMAND) {
        plain.replace(OLD_COMMAND, "## [")
    } else {
        line.to_owned()
    }
}
