//! How `verify` and `doctor` show what they found.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::process::ExitCode;

use rke2_build::{Finding, Severity};
use serde::Serialize;

use super::{count, plain};
use crate::commands::Outcome;
use crate::ui::{BAD, DOUBTFUL, GOOD, SCREEN, STRONG, Ui, height};

/// Prints the findings and then `overview`, which `--quiet` drops. Any error fails the command.
pub fn conclude(ui: &Ui, report: &impl Serialize, findings: &[Finding], overview: &str) -> Outcome {
    for finding in findings {
        let level = if finding.severity == Severity::Note { "notice" } else { word(finding.severity) };
        ui.github.annotate(level, &format!("{}\nfix: {}", plain(&finding.to_string()), finding.fix));
    }
    let ending = format!("{}{overview}{}", if findings.is_empty() { "" } else { "\n" }, tally(findings));
    if !ui.json && !findings.is_empty() {
        let room = if ui.verbose { usize::MAX } else { SCREEN.saturating_sub(height(&ending)) };
        ui.print(&paragraphs(findings, room))?;
    }
    ui.summary(report, |_| ending)?;
    let failed = findings.iter().any(|finding| finding.severity == Severity::Error);
    Ok(if failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// As many findings as fit into `room` lines, and at least the gravest. Each code has its turn before any has a second.
fn paragraphs(findings: &[Finding], room: usize) -> String {
    let whole = findings.iter().map(paragraph).collect::<Vec<_>>().join("\n");
    if height(&whole) <= room {
        return whole;
    }
    let mut codes = BTreeSet::new();
    let (firsts, repeats): (Vec<_>, Vec<_>) = findings.iter().partition(|it| codes.insert((it.severity, it.code)));
    let queue = [firsts, repeats].concat();
    let mut shown = 1;
    while shown < queue.len() && height(&excerpt(&queue, shown + 1)) <= room {
        shown += 1;
    }
    excerpt(&queue, shown)
}

/// The first findings, and a count of the rest by code.
fn excerpt(findings: &[&Finding], shown: usize) -> String {
    let (shown, rest) = findings.split_at(shown);
    let mut text = shown.iter().copied().map(paragraph).collect::<Vec<_>>().join("\n");
    let mut numbers = BTreeMap::<_, usize>::new();
    for finding in rest {
        *numbers.entry((finding.severity, finding.code)).or_default() += 1 + finding.more;
    }
    if !numbers.is_empty() {
        let codes: Vec<_> = numbers.iter().map(|((_, code), number)| format!("{number} {code}")).collect();
        let _ = writeln!(text, "\n{STRONG}--verbose also shows:{STRONG:#} {}", codes.join(", "));
    }
    text
}

fn paragraph(finding: &Finding) -> String {
    let style = match finding.severity {
        Severity::Error => BAD,
        Severity::Warning => DOUBTFUL,
        Severity::Note => STRONG,
    };
    let file = finding.file.as_ref().map(|file| format!(" {}", plain(file))).unwrap_or_default();
    let fix = finding.fix.lines().map(plain).collect::<Vec<_>>().join("\n       ");
    let source = finding.source.as_ref().map(|link| format!("  {STRONG}see:{STRONG:#} {link}\n")).unwrap_or_default();
    format!(
        "{style}{}[{}]{style:#}{file}\n  {}\n  {STRONG}fix:{STRONG:#} {fix}\n{source}",
        word(finding.severity),
        finding.code,
        plain(&finding.cause),
    )
}

fn tally(findings: &[Finding]) -> String {
    let counted = [Severity::Error, Severity::Warning, Severity::Note].into_iter().filter_map(|severity| {
        let number =
            findings.iter().filter(|finding| finding.severity == severity).map(|it| 1 + it.more).sum::<usize>();
        (number > 0).then(|| count(number, word(severity)))
    });
    match counted.collect::<Vec<_>>().join(", ") {
        none if none.is_empty() => format!("{GOOD}No findings.{GOOD:#}"),
        some if findings.iter().any(|it| it.severity == Severity::Error) => format!("{BAD}{some}.{BAD:#}"),
        some => format!("{some}."),
    }
}

fn word(severity: Severity) -> &'static str {
    match severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Note => "note",
    }
}
