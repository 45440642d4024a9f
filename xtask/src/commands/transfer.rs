//! `airgap` and `push`.

use std::fmt::Write;
use std::process::ExitCode;

use rke2_build::{AirgapOptions, Error, Group, InputCount, LeftOut, Packed, PushOptions, PushStatus, Pushed, Session};

use super::Outcome;
use super::check::count;
use crate::ui::{BAD, GOOD, STRONG, Ui, screenful, size, table};

pub fn airgap(options: &AirgapOptions, session: &Session, ui: &Ui) -> Outcome {
    let packed = rke2_build::airgap(session, options)?;
    let text = packed_text(&packed);
    ui.github.summarise("Airgap archive", &text);
    ui.summary(&packed, |_| text)
}

pub fn push(options: &PushOptions, session: &Session, ui: &Ui) -> Outcome {
    let pushed = rke2_build::push(session, options)?;
    let text = pushed_text(&pushed);
    ui.github.summarise("Push", &text);
    ui.summary(&pushed, |_| text)?;
    if pushed.failures.is_empty() {
        return Ok(ExitCode::SUCCESS);
    }
    let failure = Error::new(format!("not everything was pushed\n  {}", screenful(&pushed.failures).join("\n  ")));
    Err(pushed.hints.iter().fold(failure, Error::hint))
}

/// What was taken for a site and what was not, each with its reason.
pub fn choice_text(groups: &[Group], left_out: &[LeftOut]) -> String {
    let mut text = String::new();
    if !groups.is_empty() {
        let rows = groups.iter().map(|group| [group.name.clone(), group.reason.clone()]);
        let _ = writeln!(text, "{STRONG}Groups for this site{STRONG:#}\n{}", table(rows));
    }
    if !left_out.is_empty() {
        let rows = left_out.chunk_by(|one, other| one.reason == other.reason).flat_map(left_out_rows);
        let _ = writeln!(text, "{STRONG}Left out{STRONG:#}\n{}", table(rows));
    }
    text
}

/// Many images with one reason share a row.
fn left_out_rows(images: &[LeftOut]) -> Vec<[String; 2]> {
    match images {
        [first, _, _, ..] => vec![[format!("{} and {} more", first.image, images.len() - 1), first.reason.clone()]],
        _ => images.iter().map(|it| [it.image.clone(), it.reason.clone()]).collect(),
    }
}

/// What each input gave.
pub fn inputs_text(inputs: &[InputCount]) -> String {
    if inputs.is_empty() {
        return String::new();
    }
    let rows = inputs.iter().map(|input| {
        let mut counts = vec![count(input.images, "image")];
        counts.extend((input.charts > 0).then(|| count(input.charts, "chart")));
        counts.extend((input.files > 0).then(|| count(input.files, "file")));
        [input.input.clone(), counts.join(", ")]
    });
    format!("{STRONG}Inputs{STRONG:#}\n{}\n", table(rows))
}

fn packed_text(packed: &Packed) -> String {
    let mut text = choice_text(&packed.groups, &packed.left_out) + &inputs_text(&packed.inputs);
    let images = packed.images.iter().map(|image| [image.name.clone(), image.platform.clone()]);
    let files = packed.files.iter().map(|file| [file.name.clone(), format!("{:>10}", size(file.size))]);
    let _ = write!(
        text,
        "{GOOD}Packed{GOOD:#}\n{}\n{STRONG}In {}{STRONG:#}\n{}",
        table(images),
        packed.folder.display(),
        table(files)
    );
    if packed.images.iter().any(|image| image.digest != image.source_digest) {
        text += "\nUnsigned images that are named by tag are stored with uncompressed layers: their manifest digests change, \
                 and their image IDs do not.\nUse --keep-digests to keep the original bytes and digests.";
    }
    text
}

fn pushed_text(pushed: &Pushed) -> String {
    let present = pushed.images.iter().filter(|image| image.status == PushStatus::Present).count();
    let style = if pushed.failures.is_empty() { GOOD } else { BAD };
    let mut text = String::new();
    for image in &pushed.images {
        let status = match (image.status, pushed.dry_run) {
            (PushStatus::Present, _) => "present",
            (PushStatus::Replaced, false) => "replaced",
            (PushStatus::Replaced, true) => "replace",
            (_, false) => "pushed",
            (_, true) => "push",
        };
        let _ = writeln!(text, "  {status:8} {}\n           {}", image.name, image.digest);
        if let Some(before) = &image.changed_from {
            let _ = writeln!(text, "           changed from {before} in the archive");
        }
    }
    let (changed, failed) = (pushed.images.len() - present, pushed.failures.len());
    let _ = match pushed.dry_run {
        true => writeln!(
            text,
            "{style}{changed} to push, {present} already there, {failed} would fail{style:#}; nothing was sent"
        ),
        false => writeln!(
            text,
            "{style}{changed} pushed, {present} already there, {failed} failed{style:#}; {} sent",
            size(pushed.bytes_sent)
        ),
    };
    let settings = [
        ("On each node, in registries.yaml", &pushed.node.registries_yaml),
        ("Or in config.yaml", &pushed.node.config_yaml),
        ("Or, for RKE2's own images, in the servers' config.yaml", &pushed.node.server_yaml),
        ("Nodes also need this in registries.yaml, with your values", &pushed.node.access_yaml),
    ];
    for (title, lines) in settings.into_iter().filter(|(_, lines)| !lines.is_empty()) {
        let _ = write!(text, "\n{STRONG}{title}{STRONG:#}\n{lines}");
    }
    text
}
