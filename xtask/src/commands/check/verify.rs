//! `verify`.

use std::collections::BTreeSet;

use rke2_build::{Session, Signature, Verification, VerifyOptions, verify};

use super::findings::conclude;
use super::{count, plain};
use crate::commands::Outcome;
use crate::ui::{BAD, DOUBTFUL, GOOD, Ui, table};

pub fn run(options: &VerifyOptions, session: &Session, ui: &Ui) -> Outcome {
    let report = verify(session, options)?;
    conclude(ui, &report, &report.answer.findings, &overview(&report))
}

fn overview(Verification { answer: report, files, .. }: &Verification) -> String {
    let linux = report.linux.iter().map(|node| row(format!("Linux {}", node.architecture), node.starts));
    let windows = report.nodes.iter().map(|node| {
        row(node.windows.map_or("any Windows".to_owned(), |build| format!("Windows {build}")), node.starts)
    });
    let rows = table(linux.chain(windows));
    let agents = report.linux.iter().filter_map(|node| node.binary.as_ref()).chain(&report.agent);
    let versions: BTreeSet<String> =
        agents.map(|agent| plain(agent.version.as_deref().unwrap_or("the agent"))).collect();
    let answer = if versions.is_empty() {
        format!("No agent was read, so the archives were not compared with one.\n{rows}")
    } else {
        format!("Will {} start from these archives?\n{rows}", Vec::from_iter(versions).join(" and "))
    };
    let summed = files.iter().filter(|file| file.has_checksum).count();
    let signature = match report.signature {
        Signature::None => "There is no signature.",
        Signature::Unchecked => "The signature was not checked: give the publisher's key with --key.",
        Signature::Checked => "The signature was checked, and is this key's.",
        Signature::Lost => "The signature is lost.",
        Signature::Invalid => "The signature is not this key's.",
    };
    format!("{answer}{signature}\nRead {}, {summed} with a checksum. ", count(files.len(), "file"))
}

fn row(node: String, starts: Option<bool>) -> [String; 2] {
    let (style, answer) = match starts {
        Some(true) => (GOOD, "yes"),
        Some(false) => (BAD, "no"),
        None => (DOUBTFUL, "unknown"),
    };
    [node, format!("{style}{answer}{style:#}")]
}
