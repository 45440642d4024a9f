//! `diff`.

use std::fmt::Write;
use std::path::PathBuf;

use rke2_build::{Change, Detail, Differences, Session};

use super::count;
use crate::commands::Outcome;
use crate::ui::upgrade::lead_in;
use crate::ui::{SCREEN, STRONG, Ui, plain, size, table};

const WIDTH: usize = 80;

/// How many files of one image or bundle `--verbose` shows. `--json` has them all.
const FILES_SHOWN: usize = 40;

#[derive(clap::Args)]
pub struct DiffArgs {
    /// A build folder, a kit, an archive, a bundle or an exe
    old: PathBuf,
    /// Another of the same kind
    new: PathBuf,
}

impl DiffArgs {
    pub fn run(self, session: &Session, ui: &Ui) -> Outcome {
        ui.answer(&rke2_build::diff(session, &self.old, &self.new)?, |found| text(found, ui.verbose))
    }
}

fn text(found: &Differences, is_verbose: bool) -> String {
    if found.identical {
        return format!("{} and {} are the same, byte for byte", plain(&found.old), plain(&found.new));
    }
    let lead = lead_in(found.upgrade.as_ref());
    let mut end = totals("image", &found.images, found.same_images) + &totals("file", &found.files, found.same_files);
    if is_verbose {
        return lead + &everything(found) + &end;
    }
    end.insert_str(0, "\n--verbose lists every file, program and Go module that differs.\n");
    let room = SCREEN.saturating_sub(lead.lines().count() + end.lines().count());
    lead + &overview(found, room) + &end
}

fn totals(noun: &str, changes: &[Change], same: usize) -> String {
    let mut parts = Vec::new();
    for kind in ["changed", "added", "removed"] {
        let number = changes.iter().filter(|found| found.change == kind).count();
        if number > 0 {
            parts.push(format!("{number} {kind}"));
        }
    }
    if same > 0 {
        parts.push(format!("{same} the same"));
    }
    if parts.is_empty() {
        return String::new();
    }
    format!("{STRONG}{}:{STRONG:#} {}\n", count(changes.len() + same, noun), parts.join(", "))
}

/// The images say more than the archives that hold them, so files get only the lines that images leave.
fn overview(found: &Differences, room: usize) -> String {
    let images = section("Images", &image_rows(&found.images), room);
    let room = room.saturating_sub(images.lines().count());
    let mut files: String = found.files.iter().map(headline).collect();
    if let [only] = found.files.as_slice() {
        files += &indented(&indented(&inside(only, WIDTH / 4)));
    }
    images + &section("Files", &files, room)
}

/// A title and as many rows as fit.
fn section(title: &str, rows: &str, room: usize) -> String {
    let mut rows: Vec<_> = rows.lines().map(|row| shortened(row, WIDTH)).collect();
    if rows.is_empty() || room < 3 {
        return String::new();
    }
    if rows.len() >= room {
        let hidden = rows.split_off(room - 2).len();
        rows.push(format!("  and {hidden} more"));
    }
    format!("{STRONG}{title}{STRONG:#}\n{}\n", rows.join("\n"))
}

/// Images that come or go are first. The same change on several platforms is one row.
fn image_rows(images: &[Change]) -> String {
    let mut images = Vec::from_iter(images);
    images.sort_by_key(|image| image.change == "changed");
    let mut rows: Vec<(String, usize)> = Vec::new();
    for image in images {
        let note = if image.same_content { ", with the same files inside" } else { "" };
        let row = format!("  {:7} {}{note}", image.change, plain(short_name(image)));
        match rows.last_mut() {
            Some((last, platforms)) if *last == row => *platforms += 1,
            _ => rows.push((row, 1)),
        }
    }
    let mut text = String::new();
    for (row, platforms) in rows {
        let _ = if platforms > 1 { writeln!(text, "{row} ({platforms} platforms)") } else { writeln!(text, "{row}") };
    }
    text
}

/// The last part of an image's repository, with its new tag if that differs.
fn short_name(image: &Change) -> &str {
    let names = image.details.iter().find(|detail| detail.name == "names");
    let name = names.and_then(|names| names.new.as_ref().or(names.old.as_ref())).filter(|name| !name.is_empty());
    let name = name.unwrap_or(&image.name);
    let name = name.rsplit_once(" (").map_or(name.as_str(), |(repository, _)| repository);
    name.split(", ").next().and_then(|first| first.rsplit('/').next()).unwrap_or(name)
}

/// Cuts out the middle, because names differ at both ends.
fn shortened(text: &str, width: usize) -> String {
    let letters: Vec<char> = text.chars().collect();
    if letters.len() <= width {
        return text.to_owned();
    }
    let head = (width - 3) / 2;
    let tail = letters.len() - (width - 3 - head);
    format!("{}...{}", String::from_iter(&letters[..head]), String::from_iter(&letters[tail..]))
}

fn everything(found: &Differences) -> String {
    let sections = [
        ("Build", details(&found.build, usize::MAX)),
        ("Images", found.images.iter().map(|image| in_full(image, usize::MAX)).collect()),
        ("Files", found.files.iter().map(|file| in_full(file, usize::MAX)).collect()),
    ];
    let mut text = String::new();
    for (title, body) in sections.iter().filter(|(_, body)| !body.is_empty()) {
        let _ = writeln!(text, "{STRONG}{title}{STRONG:#}\n{body}");
    }
    text
}

fn headline(found: &Change) -> String {
    let sizes = match (found.old_size.map(size), found.new_size.map(size)) {
        (Some(old), Some(new)) if old != new => format!("{old} -> {new}"),
        (old, new) => new.or(old).unwrap_or_default(),
    };
    let note = if found.same_content { ", with the same files inside" } else { "" };
    format!("  {:7} {}: {sizes}{note}\n", found.change, plain(&found.name))
}

fn in_full(found: &Change, value_width: usize) -> String {
    headline(found) + &indented(&indented(&inside(found, value_width)))
}

fn inside(found: &Change, value_width: usize) -> String {
    let mut text = details(&found.details, value_width);
    if !found.modules.is_empty() {
        text += &format!("  Go modules\n{}", indented(&details(&found.modules, value_width)));
    }
    text.extend(found.files.iter().take(FILES_SHOWN).map(|file| in_full(file, value_width)));
    if found.files.len() > FILES_SHOWN {
        text += &format!("  and {} more files, which --json lists\n", found.files.len() - FILES_SHOWN);
    }
    text
}

fn details(details: &[Detail], value_width: usize) -> String {
    table(details.iter().map(|Detail { name, old, new }| {
        let values = [old, new].map(|value| shortened(&plain(value.as_deref().unwrap_or("(none)")), value_width));
        [plain(name), values.join(" -> ")]
    }))
}

fn indented(text: &str) -> String {
    text.lines().map(|line| format!("  {line}\n")).collect()
}
