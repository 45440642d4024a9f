//! `kit`.

use std::collections::BTreeMap;
use std::fmt::Write;

use rke2_build::{Kit, KitOptions, KitRecord, Session};

use super::Outcome;
use super::check::count;
use super::transfer::choice_summary;
use crate::ui::{GOOD, SCREEN, Summary, Ui, size, table};

const TOOL: &str = "rke2-xtask";

pub fn run(options: &KitOptions, session: &Session, ui: &Ui) -> Outcome {
    let kit = rke2_build::kit(session, options)?;
    ui.recount("Kit", &kit, &kit_summary(&kit, options), SCREEN)
}

fn kit_summary(kit: &Kit, options: &KitOptions) -> Summary {
    let mut summary = choice_summary(&kit.record.groups, &kit.record.left_out, &kit.inputs);
    summary.list_some(&format!("In {}", kit.folder.display()), &table(contents(&kit.record)));
    if !kit.record.has_tool && !options.no_tool {
        summary.ending += "The kit holds no rke2-xtask, because it is larger than --split allows.\n";
    }
    let state = if kit.changed { "is written and verified" } else { "was up to date" };
    let total = size(kit.record.files.iter().map(|file| file.size).sum());
    summary.ending += "README.txt has the commands for the site.\n";
    let _ = write!(summary.ending, "{GOOD}The kit for {} {state}{GOOD:#}: {total}", kit.record.release);
    summary
}

/// A row for each folder and large file at the kit's top. `kit.json` lists every file.
fn contents(kit: &KitRecord) -> Vec<[String; 3]> {
    let mut sizes = BTreeMap::<&str, Vec<u64>>::new();
    for file in &kit.files {
        let top = file.name.split_inclusive('/').next().unwrap_or_default();
        if (top.ends_with('/') && top != "release/") || top.ends_with(".zst") || top == TOOL {
            sizes.entry(top).or_default().push(file.size);
        }
    }
    let rows = sizes.into_iter().map(|(name, sizes)| {
        let remark = match &kit.details.tool_runs_on {
            Some(machines) if name == TOOL => format!("runs on {machines}"),
            _ if name.ends_with('/') => count(sizes.len(), "file"),
            _ => "for push".into(),
        };
        [name.to_owned(), format!("{:>10}", size(sizes.iter().sum())), remark]
    });
    rows.collect()
}
