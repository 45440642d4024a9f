//! `recipe`, `lock` and `vendor`: what goes into a build.

use std::path::Path;

use rke2_build::{InputOptions, Locked, Session};

use super::Outcome;
use crate::ui::{GOOD, Ui, table};

pub fn lock(options: &InputOptions, session: &Session, ui: &Ui) -> Outcome {
    ui.summary(&rke2_build::lock(session, options)?, locked_text)
}

pub fn vendor(options: &InputOptions, folder: &Path, session: &Session, ui: &Ui) -> Outcome {
    ui.summary(&rke2_build::vendor(session, options, folder)?, locked_text)
}

pub fn recipe(session: &Session, ui: &Ui) -> Outcome {
    let (toml, json) = rke2_build::recipe(session)?;
    ui.answer(&json, |_| toml)
}

fn locked_text(locked: &Locked) -> String {
    let compilers = std::iter::once(&locked.go)
        .chain(&locked.other_go)
        .chain(&locked.c_compiler)
        .map(|version| [version.clone(), String::new()]);
    let pins = locked.downloads.iter().chain(&locked.images).map(|(name, digest)| [name.clone(), digest.clone()]);
    format!("{GOOD}Wrote{GOOD:#} {}\n{}", locked.path.display(), table(compilers.chain(pins)))
}
