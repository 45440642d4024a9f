//! `delta` and `apply`.

use rke2_build::{Applied, ApplyOptions, DeltaFacts, DeltaOptions, Session};

use super::Outcome;
use crate::ui::upgrade::lead_in;
use crate::ui::{GOOD, STRONG, Ui, size, table};

pub fn delta(options: &DeltaOptions, session: &Session, ui: &Ui) -> Outcome {
    let written = rke2_build::delta(session, options)?;
    let text = format!("{GOOD}Wrote {}{GOOD:#}\n{}", written.file.display(), delta_text(&written.facts));
    let text = lead_in(written.upgrade.as_ref()) + &text;
    ui.github.summarise("Delta", &text);
    ui.summary(&written, |_| text)
}

pub fn apply(options: &ApplyOptions, session: &Session, ui: &Ui) -> Outcome {
    ui.summary(&rke2_build::apply(session, options)?, applied_text)
}

pub fn delta_text(facts: &DeltaFacts) -> String {
    let whole = facts.makes.iter().map(|made| made.file.size).fold(0, u64::saturating_add);
    let gain = match whole as f64 / facts.size as f64 {
        ratio @ 1.1.. => format!("{ratio:.1} times smaller than"),
        _ => "in place of".to_owned(),
    };
    let encoders = facts.encoders.as_ref().map(|encoders| format!(", with {encoders}")).unwrap_or_default();
    let head = table([
        ["Size".to_owned(), format!("{}, {gain} {}", size(facts.size), size(whole))],
        ["Made by".to_owned(), format!("rke2-xtask {}{encoders}", facts.made_by)],
    ]);
    let needs = facts
        .needs
        .iter()
        .map(|file| [file.name.clone(), format!("{:>10}", size(file.size)), format!("sha256:{:.12}", file.sha256)]);
    let makes = facts.makes.iter().map(|made| {
        let rke2_build::OutputFile { name, size: bytes, sha256, .. } = &made.file;
        [name.clone(), format!("{:>10}", size(*bytes)), format!("sha256:{sha256:.12}"), made.method.to_owned()]
    });
    format!(
        "{head}{STRONG}Needs {}{STRONG:#}\n{}{STRONG}Makes {}{STRONG:#}\n{}",
        facts.old,
        table(needs),
        facts.new,
        table(makes)
    )
}

fn applied_text(applied: &Applied) -> String {
    let files = applied.files.iter().map(|file| {
        let state = if applied.repacked.contains(&file.name) { "same content" } else { "same bytes" };
        [file.name.clone(), format!("{:>10}", size(file.size)), state.to_owned()]
    });
    format!(
        "{GOOD}Made {}{GOOD:#} as a copy of {}\n{}\nWho made the delta was not checked. \
         `rke2-xtask verify --key` checks that.",
        applied.out.display(),
        applied.new,
        table(files)
    )
}
