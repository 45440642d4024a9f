//! How `verify` and `doctor` show what they found.

use std::process::ExitCode;

use rke2_build::{Finding, Severity};
use serde::Serialize;

use super::{count, plain};
use crate::commands::Outcome;
use crate::ui::{BAD, DOUBTFUL, GOOD, STRONG, Ui};

/// Prints the findings and then `overview`, which `--quiet` drops. Any error fails the command.
pub fn conclude(ui: &Ui, report: &impl Serialize, findings: &[Finding], overview: &str) -> Outcome {
    for finding in findings {
        let level = if finding.severity == Severity::Note { "notice" } else { word(finding.severity) };
        ui.github.annotate(level, &format!("{}\nfix: {}", plain(&finding.to_string()), finding.fix));
    }
    if !ui.json && !findings.is_empty() {
        ui.print(&findings.iter().map(paragraph).collect::<Vec<_>>().join("\n"))?;
    }
    let gap = if findings.is_empty() { "" } else { "\n" };
    ui.summary(report, |_| format!("{gap}{overview}{}", tally(findings)))?;
    let failed = findings.iter().any(|finding| finding.severity == Severity::Error);
    Ok(if failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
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
