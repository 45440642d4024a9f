//! `delta` and `apply`.

use rke2_build::{Applied, ApplyOptions, DeltaFacts, DeltaOptions, OutputFile, Session, count};

use super::Outcome;
use crate::ui::upgrade::lead_in;
use crate::ui::{GOOD, STRONG, Ui, size, table};

/// How many files a summary names, of those that need a word.
const NAMED: usize = 3;

pub fn delta(options: &DeltaOptions, session: &Session, ui: &Ui) -> Outcome {
    let written = rke2_build::delta(session, options)?;
    let mut text = lead_in(written.upgrade.as_ref()) + &overview(&written.facts, ui.verbose);
    if written.is_for_older_tool {
        text += "An older rke2-xtask made OLD, so this delta is one that it can apply. If the\n\
                 site has this version already, pass --format 2 for a smaller delta.\n";
    }
    text += &format!("{GOOD}Wrote {}{GOOD:#}: {}", written.file.display(), gain(&written.facts));
    ui.github.summarise("Delta", &text);
    ui.summary(&written, |_| text)
}

pub fn apply(options: &ApplyOptions, session: &Session, ui: &Ui) -> Outcome {
    ui.summary(&rke2_build::apply(session, options)?, |applied| applied_text(applied, ui.verbose))
}

pub fn delta_text(facts: &DeltaFacts, verbose: bool) -> String {
    format!("{}The delta is {}", overview(facts, verbose), gain(facts))
}

fn gain(facts: &DeltaFacts) -> String {
    let whole = total(facts.makes.iter().map(|made| &made.file));
    match whole as f64 / facts.size as f64 {
        ratio @ 1.1.. => format!("{}, {ratio:.1} times smaller than {}", size(facts.size), size(whole)),
        _ => format!("{}, in place of {}", size(facts.size), size(whole)),
    }
}

fn overview(facts: &DeltaFacts, verbose: bool) -> String {
    let encoders = facts.encoders.as_ref().map(|encoders| format!(", with {encoders}")).unwrap_or_default();
    let mut text = format!("Format {}, by rke2-xtask {}{encoders}\n", facts.delta_format, facts.made_by);
    text += &format!("{STRONG}Needs {}{STRONG:#}\n", facts.old);
    if verbose {
        text += &table(facts.needs.iter().map(|file| row(file, "")));
    }
    text += &format!("{STRONG}Makes {}{STRONG:#}\n", facts.new);
    if verbose {
        return text + &table(facts.makes.iter().map(|made| row(&made.file, made.method)));
    }
    let mut rows = Vec::new();
    for (method, meaning) in [
        ("kept", "the site has them"),
        ("patched", "only the differences travel"),
        ("whole", "their compression cannot be made again"),
        ("repacked", "the same images, with other checksums"),
    ] {
        let files = made_by(facts, method);
        if !files.is_empty() {
            let bytes = format!("{:>10}", size(total(files.iter().copied())));
            rows.push([method.to_owned(), format!("{:>9}", count(files.len(), "file")), bytes, meaning.to_owned()]);
        }
    }
    text += &table(rows);
    text += &names("These travel whole:", &made_by(facts, "whole"));
    text + &names("These are repacked. `delta --exact` would keep their bytes:", &made_by(facts, "repacked"))
}

/// The largest first.
fn made_by<'a>(facts: &'a DeltaFacts, method: &str) -> Vec<&'a OutputFile> {
    let mut files: Vec<_> = facts.makes.iter().filter(|made| made.method == method).map(|made| &made.file).collect();
    files.sort_by_key(|file| std::cmp::Reverse(file.size));
    files
}

fn applied_text(applied: &Applied, verbose: bool) -> String {
    let mut text = String::new();
    let repacked: Vec<_> = applied.files.iter().filter(|file| applied.repacked.contains(&file.name)).collect();
    if verbose {
        text +=
            &table(applied.files.iter().map(|file| {
                row(file, if applied.repacked.contains(&file.name) { "same content" } else { "same bytes" })
            }));
    }
    text += &names(
        "These have the same content as the originals, but other bytes. A checksum or\n\
         signature that was made for the originals does not hold for them:",
        &repacked,
    );
    text += "Who made the delta was not checked. `rke2-xtask verify --key` checks that.\n";
    let files = format!("{}, {}", count(applied.files.len(), "file"), size(total(&applied.files)));
    text + &format!("{GOOD}Made {}{GOOD:#} as a copy of {}: {files}", applied.out.display(), applied.new)
}

fn row(file: &OutputFile, state: &str) -> [String; 4] {
    [file.name.clone(), format!("{:>10}", size(file.size)), format!("sha256:{:.12}", file.sha256), state.to_owned()]
}

/// A heading with the first few files, or nothing if there are none.
fn names(heading: &str, files: &[&OutputFile]) -> String {
    let mut lines: Vec<String> = files.iter().take(NAMED).map(|file| format!("  {}\n", file.name)).collect();
    if files.len() > NAMED {
        lines.push(format!("  and {} more, which --verbose lists\n", files.len() - NAMED));
    }
    if files.is_empty() { String::new() } else { format!("{heading}\n{}", lines.concat()) }
}

fn total<'a>(files: impl IntoIterator<Item = &'a OutputFile>) -> u64 {
    files.into_iter().map(|file| file.size).fold(0, u64::saturating_add)
}
