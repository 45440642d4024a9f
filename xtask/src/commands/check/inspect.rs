//! `inspect`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use rke2_build::{AgentFacts, ArchiveFacts, ImageFacts, Inspection, KitRecord, Session, inspect};

use super::{count, plain};
use crate::commands::Outcome;
use crate::commands::upgrade::delta_text;
use crate::ui::{SCREEN, STRONG, Summary, Ui, height, size, table};

#[derive(clap::Args)]
pub struct InspectArgs {
    /// A Windows exe, a Linux binary, a bundle, an image archive, a delta or a kit
    file: PathBuf,
}

impl InspectArgs {
    pub fn run(self, session: &Session, ui: &Ui) -> Outcome {
        ui.answer(&inspect(session, &self.file)?, |report| text(report, ui.verbose))
    }
}

fn text(report: &Inspection, verbose: bool) -> String {
    let mut body: String = report.agent.iter().map(agent).chain(report.archive.iter().map(archive)).collect();
    body.extend(report.delta.iter().map(|facts| delta_text(facts, verbose)));
    body.extend(report.kit.as_deref().map(kit));
    let heading = format!("{STRONG}{}{STRONG:#}\n", plain(&report.file));
    let whole = format!("{heading}{body}");
    let brief = report.archive.as_ref().map(archive_summary).or(report.kit.as_deref().map(kit_summary));
    match brief {
        Some(mut brief) if !verbose && height(&whole) > SCREEN => {
            brief.ending.insert_str(0, &heading);
            brief.abridged(SCREEN)
        }
        _ => whole,
    }
}

fn kit(kit: &KitRecord) -> String {
    let details = &kit.details;
    let mut rows = kit_facts(kit);
    for chart in &details.charts {
        let source = chart.source.as_ref().map(|source| format!(", from {source}")).unwrap_or_default();
        rows.push(row("Chart", &format!("{}{source}", chart.file)));
    }
    rows.extend(kit.files.iter().filter(|file| file.name.starts_with("files/")).map(|file| row("File", &file.name)));
    rows.extend(details.needs_registry.iter().map(|pulling| row("Needs a registry", &pulling.pod)));
    rows.extend(details.unchecked.iter().map(|gap| row("Not checked", gap)));
    let mut text = table(rows);
    for image in &details.origins {
        let mut rows = vec![row("In", &image.archive), row("From", &image.source)];
        rows.extend(image.source_digest.iter().filter(|it| **it != image.digest).map(|it| row("Digest there", it)));
        rows.extend([row("Digest", &image.digest), row("ID", &image.id)]);
        text += &format!("\n{STRONG}{}{STRONG:#}\n{}", plain(&image.name), table(rows));
    }
    // An older kit records only the names.
    for (archive, names) in kit.images.iter().filter(|_| details.origins.is_empty()) {
        text += &format!("\n{STRONG}{}{STRONG:#}\n{}", plain(archive), table(names.iter().map(|name| [plain(name)])));
    }
    text + "\n" + &kit_answer(kit)
}

fn kit_summary(kit: &KitRecord) -> Summary {
    let mut summary = Summary::default();
    let archives = kit.images.iter().map(|(archive, names)| [plain(archive), count(names.len(), "image")]);
    summary.list_some("Archives", &table(archives));
    summary.list_some("Charts", &table(kit.details.charts.iter().map(|chart| [plain(&chart.file)])));
    let mut rows = kit_facts(kit);
    let own_files = kit.files.iter().filter(|file| file.name.starts_with("files/")).count();
    for (label, number, noun) in [
        ("In files/", own_files, "file"),
        ("Needs a registry", kit.details.needs_registry.len(), "pod"),
        ("Not checked", kit.details.unchecked.len(), "place"),
    ] {
        rows.extend((number > 0).then(|| row(label, &count(number, noun))));
    }
    summary.ending = table(rows) + &kit_answer(kit);
    summary
}

fn kit_facts(kit: &KitRecord) -> Vec<[String; 2]> {
    let mut rows = vec![row("Release", &kit.release)];
    rows.extend(kit.details.release_url.iter().map(|url| row("From", url)));
    rows.push(row("Nodes", &[&kit.architectures[..], &kit.windows].concat().join(", ")));
    rows.extend(kit.details.tool_runs_on.iter().map(|machines| row("Tool for", machines)));
    rows
}

fn kit_answer(kit: &KitRecord) -> String {
    let images = count(BTreeSet::from_iter(kit.images.values().flatten()).len(), "image");
    let total = size(kit.files.iter().map(|file| file.size).fold(0, u64::saturating_add));
    format!("{STRONG}A kit for {}{STRONG:#}: {images}, {total}", plain(&kit.release))
}

fn row(label: &str, value: &str) -> [String; 2] {
    [label.to_owned(), plain(value)]
}

fn agent(facts: &AgentFacts) -> String {
    let row = |label: &str, field: &str, value: &Option<String>| {
        let absent = if facts.unknown.contains(&field) { "unknown" } else { "none" };
        [label.to_owned(), plain(value.as_deref().unwrap_or(absent))]
    };
    let rows = [
        row("Version", "version", &facts.version),
        row("Commit", "commit", &facts.commit),
        ["Built with".to_owned(), plain(&facts.go)],
        row("Demands Go", "go_demanded", &facts.go_demanded),
        row("Runtime image", "runtime_image", &facts.runtime_image),
        row("Pause image", "pause_image", &facts.pause_image),
        row("Data folder", "data_dir", &facts.data_dir),
    ];
    let others = facts.server_images.iter().map(|image| ["Other image".to_owned(), plain(image)]);
    let platform = facts.linux.map(|architecture| ["Platform".to_owned(), format!("linux/{architecture}")]);
    table(
        platform
            .into_iter()
            .chain(rows)
            .chain(others)
            .chain(facts.rke2.then(|| row("Registry", "registry", &facts.registry))),
    )
}

fn archive(facts: &ArchiveFacts) -> String {
    let images: String = facts.images.iter().map(image).collect();
    format!("{}{images}\n{}", archive_form(facts), archive_answer(facts))
}

fn archive_summary(facts: &ArchiveFacts) -> Summary {
    let mut summary = Summary::default();
    let names = facts.images.iter().flat_map(|image| image.names.iter().map(|name| [plain(name)]));
    summary.list_some("Images", &table(names));
    for image in &facts.images {
        summary.list_some(&format!("In {}", plain(&image.names.join(", "))), &files(image));
    }
    summary.ending = archive_form(facts) + &archive_answer(facts);
    summary
}

fn archive_form(facts: &ArchiveFacts) -> String {
    let window = facts.zstd_window.map(|window| format!(", window {}", size(window))).unwrap_or_default();
    table([row("Compression", &format!("{}{window}", facts.compression)), row("Layout", &facts.layouts.join(" and "))])
}

fn archive_answer(facts: &ArchiveFacts) -> String {
    let (artifacts, images): (Vec<_>, Vec<_>) = facts.images.iter().partition(|it| it.artifact_type.is_some());
    let mut text = format!("{STRONG}An archive of {}{STRONG:#}", count(images.len(), "image"));
    let platforms = BTreeSet::from_iter(images.iter().filter_map(|image| image.platform.as_deref()));
    if !platforms.is_empty() {
        text += &format!(" for {}", plain(&Vec::from_iter(platforms).join(", ")));
    }
    if !artifacts.is_empty() {
        text += &format!(", and {}", count(artifacts.len(), "artifact"));
    }
    match facts.images.iter().filter(|image| !image.complete).count() {
        0 => text,
        incomplete => format!("{text}; {incomplete} with blobs missing"),
    }
}

fn image(facts: &ImageFacts) -> String {
    let names = if facts.names.is_empty() { "(no name)".to_owned() } else { facts.names.join("\n") };
    let platform = [&facts.platform, &facts.os_version].into_iter().flatten().map(|part| plain(part) + " ");
    let state = if facts.complete { "" } else { ", with blobs missing" };
    let rows = [
        match &facts.artifact_type {
            Some(kind) => ["Artifact".to_owned(), plain(kind)],
            None => ["Platform".to_owned(), platform.collect()],
        },
        ["Size".to_owned(), format!("{} in {}{state}", size(facts.size), count(facts.layers, "layer"))],
    ];
    format!("\n{STRONG}{names}{STRONG:#}\n{}{}", table(rows), files(facts))
}

/// Only a runtime image has any.
fn files(facts: &ImageFacts) -> String {
    table(facts.files.iter().flatten().map(|file| {
        let size = if file.path.ends_with('/') { String::new() } else { size(file.size) };
        [format!("  {}", plain(&file.path)), format!("{size:>10}")]
    }))
}
