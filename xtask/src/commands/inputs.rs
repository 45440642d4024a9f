//! `recipe`, `lock` and `vendor`: what goes into a build.

use std::path::Path;

use rke2_build::{InputOptions, Locked, Session, count};

use super::Outcome;
use crate::ui::{GOOD, Summary, Ui, table};

pub fn lock(options: &InputOptions, session: &Session, ui: &Ui) -> Outcome {
    report(&rke2_build::lock(session, options)?, ui)
}

pub fn vendor(options: &InputOptions, folder: &Path, session: &Session, ui: &Ui) -> Outcome {
    report(&rke2_build::vendor(session, options, folder)?, ui)
}

pub fn recipe(session: &Session, ui: &Ui) -> Outcome {
    let (toml, json) = rke2_build::recipe(session)?;
    if ui.json { ui.print_json(&json) } else { ui.print_file(&toml) }
}

fn report(locked: &Locked, ui: &Ui) -> Outcome {
    let mut summary = Summary::default();
    let compilers = std::iter::once(&locked.go).chain(&locked.other_go).chain(&locked.c_compiler);
    summary.list("Compilers", &table(compilers.map(|version| [version.clone()])));
    for (title, pins) in [("Downloads", &locked.downloads), ("Images", &locked.images)] {
        let rows = pins.iter().map(|(name, digest)| format!("  {name}  {digest}\n"));
        summary.list_some(title, &rows.collect::<String>());
    }
    summary.ending = format!(
        "{GOOD}Wrote{GOOD:#} {}: {}, {} and {}",
        locked.path.display(),
        locked.go,
        count(locked.downloads.len(), "download"),
        count(locked.images.len(), "image"),
    );
    ui.summary(locked, |_| ui.fit(&summary))
}
