//! `kit`.

use std::fmt::Write;

use rke2_build::{Kit, KitOptions, Session};

use super::Outcome;
use super::transfer::choice_text;
use crate::ui::{GOOD, STRONG, Ui, size, table};

pub fn run(options: &KitOptions, session: &Session, ui: &Ui) -> Outcome {
    let kit = rke2_build::kit(session, options)?;
    let text = kit_text(&kit);
    ui.github.summarise("Kit", &text);
    ui.summary(&kit, |_| text)
}

fn kit_text(kit: &Kit) -> String {
    let mut text = choice_text(&kit.record.groups, &kit.record.left_out);
    let mut files: Vec<_> = kit.record.files.iter().filter(|file| !file.name.starts_with("release/")).collect();
    files.sort_by_key(|file| &file.name);
    let rows = files.iter().map(|file| [file.name.clone(), format!("{:>10}", size(file.size))]);
    let _ = writeln!(text, "{STRONG}In {}{STRONG:#}\n{}", kit.folder.display(), table(rows));
    if !kit.record.has_tool {
        text += "The kit holds no rke2-xtask, because this one is not the static build.\n";
    }
    let state = if kit.changed { "is written and verified" } else { "was up to date" };
    let total = size(kit.record.files.iter().map(|file| file.size).sum());
    let _ =
        write!(text, "{GOOD}The kit for {} {state}{GOOD:#}: {total}. README.txt has its commands.", kit.record.release);
    text
}
