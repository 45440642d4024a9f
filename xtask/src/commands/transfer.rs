//! `airgap` and `push`.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::process::ExitCode;

use rke2_build::{
    AirgapOptions, Error, Group, InputCount, LeftOut, Packed, PushOptions, PushStatus, Pushed, Session, count,
};

use super::Outcome;
use crate::ui::{BAD, GOOD, SCREEN, STRONG, Summary, Ui, height, size, table};

/// How many lines the failures of a push may take, though the first is always shown whole.
const FAILURE_LINES: usize = 12;

pub fn airgap(options: &AirgapOptions, session: &Session, ui: &Ui) -> Outcome {
    let packed = rke2_build::airgap(session, options)?;
    ui.recount("Airgap archive", &packed, &packed_summary(&packed), SCREEN)
}

pub fn push(options: &PushOptions, session: &Session, ui: &Ui) -> Outcome {
    let pushed = rke2_build::push(session, options)?;
    let summary = pushed_summary(&pushed, ui.verbose);
    if pushed.failures.is_empty() {
        ui.recount("Push", &pushed, &summary, SCREEN)?;
        return Ok(ExitCode::SUCCESS);
    }
    let message = failure_text(&pushed.failures, if ui.verbose { usize::MAX } else { FAILURE_LINES });
    let room = SCREEN.saturating_sub(height(&message) + height(&pushed.hints.join("\n")) + 1);
    ui.recount("Push", &pushed, &summary, room)?;
    Err(pushed.hints.iter().fold(Error::new(message), Error::hint))
}

fn failure_text(failures: &[String], room: usize) -> String {
    let mut text = String::from("not everything was pushed");
    for (shown, failure) in failures.iter().enumerate() {
        let line = format!("\n  {}", failure.replace('\n', "\n  "));
        if shown > 0 && height(&text) + height(&line) > room {
            return format!("{text}\n  and {} more, which --verbose and --json list", failures.len() - shown);
        }
        text += &line;
    }
    text
}

/// What was taken for a site and what was not, each with its reason, and what each input gave.
pub fn choice_summary(groups: &[Group], left_out: &[LeftOut], inputs: &[InputCount]) -> Summary {
    let mut summary = Summary::default();
    summary.list_some(
        "Groups for this site",
        &table(groups.iter().map(|group| [group.name.clone(), group.reason.clone()])),
    );
    let by_reason = left_out.chunk_by(|one, other| one.reason == other.reason);
    summary.list_some("Left out", &table(by_reason.flat_map(left_out_rows)));
    summary.list_some("Inputs", &table(inputs.iter().map(input_row)));
    summary
}

/// Many images with one reason share a row.
fn left_out_rows(images: &[LeftOut]) -> Vec<[String; 2]> {
    match images {
        [first, _, _, ..] => vec![[format!("{} and {} more", first.image, images.len() - 1), first.reason.clone()]],
        _ => images.iter().map(|it| [it.image.clone(), it.reason.clone()]).collect(),
    }
}

fn input_row(input: &InputCount) -> [String; 2] {
    let mut counts = vec![count(input.images, "image")];
    counts.extend((input.charts > 0).then(|| count(input.charts, "chart")));
    counts.extend((input.files > 0).then(|| count(input.files, "file")));
    [input.input.clone(), counts.join(", ")]
}

fn packed_summary(packed: &Packed) -> Summary {
    let mut summary = choice_summary(&packed.groups, &packed.left_out, &packed.inputs);
    summary.list("Images", &table(packed.images.iter().map(|it| [it.name.clone(), it.platform.clone()])));
    let files = packed.files.iter().map(|file| [file.name.clone(), format!("{:>10}", size(file.size))]);
    summary.list(&format!("In {}", packed.folder.display()), &table(files));
    if packed.images.iter().any(|image| image.digest != image.source_digest) {
        summary.ending += "Unsigned images are stored with unpacked layers, so their manifest digests\n\
                           change and their image IDs do not. --keep-digests keeps the original bytes.\n";
    }

    let (artifacts, images): (Vec<_>, Vec<_>) = packed.images.iter().partition(|it| it.platform.is_empty());
    let mut contents = Vec::new();
    if !images.is_empty() {
        let names: BTreeSet<_> = images.iter().map(|image| &image.name).collect();
        let platforms: BTreeSet<_> = images.iter().map(|image| image.platform.as_str()).collect();
        contents.push(format!("{} for {}", count(names.len(), "image"), Vec::from_iter(platforms).join(", ")));
    }
    if !artifacts.is_empty() {
        let names: BTreeSet<_> = artifacts.iter().map(|artifact| &artifact.name).collect();
        contents.push(count(names.len(), "artifact"));
    }
    let archives: Vec<_> = packed.files.iter().filter(|file| !file.name.ends_with(".sha256")).collect();
    let place = match archives.as_slice() {
        [only] => only.name.clone(),
        _ => count(archives.len(), "file"),
    };
    let total = size(archives.iter().map(|file| file.size).sum());
    let _ = write!(summary.ending, "{GOOD}Packed {}{GOOD:#} into {place}: {total}", contents.join(" and "));
    summary
}

fn pushed_summary(pushed: &Pushed, shows_digests: bool) -> Summary {
    let mut summary = Summary::default();
    let titles = match pushed.dry_run {
        true => ["Already there", "To push", "To replace"],
        false => ["Already there", "Pushed", "Replaced"],
    };
    for (status, title) in [PushStatus::Present, PushStatus::Pushed, PushStatus::Replaced].into_iter().zip(titles) {
        let mut rows = String::new();
        for image in pushed.images.iter().filter(|image| image.status == status) {
            let _ = writeln!(rows, "  {}", image.name);
            if shows_digests {
                let _ = writeln!(rows, "    {}", image.digest);
                if let Some(before) = &image.changed_from {
                    let _ = writeln!(rows, "    changed from {before} in the archive");
                }
            }
        }
        summary.list(title, &rows);
    }
    for (title, lines) in [
        ("On each node, in registries.yaml", &pushed.node.registries_yaml),
        ("Or in config.yaml", &pushed.node.config_yaml),
        ("Or, for RKE2's own images, in the servers' config.yaml", &pushed.node.server_yaml),
        ("Nodes also need this in registries.yaml, with your values", &pushed.node.access_yaml),
    ] {
        if !pushed.failures.is_empty() {
            summary.list(title, lines);
        } else if !lines.is_empty() {
            let _ = writeln!(summary.ending, "{STRONG}{title}{STRONG:#}\n{lines}");
        }
    }
    summary.ending += &pushed_answer(pushed);
    summary
}

fn pushed_answer(pushed: &Pushed) -> String {
    let present = pushed.images.iter().filter(|image| image.status == PushStatus::Present).count();
    let replaced = pushed.images.iter().filter(|image| image.status == PushStatus::Replaced).count();
    let changed = pushed.images.len() - present;
    let failed = pushed.failures.len();
    let style = if failed == 0 { GOOD } else { BAD };
    let mut text = match pushed.dry_run {
        true => format!("{style}{changed} to push, {present} already there, {failed} would fail{style:#}; "),
        false => format!("{style}{changed} pushed, {present} already there, {failed} failed{style:#}; "),
    };
    if replaced > 0 {
        let _ = write!(text, "{} {}, ", count(replaced, "tag"), if pushed.dry_run { "to replace" } else { "replaced" });
    }
    text + &if pushed.dry_run { "nothing was sent".into() } else { format!("{} sent", size(pushed.bytes_sent)) }
}
