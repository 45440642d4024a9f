//! Explains a node's logs.

mod entries;
mod input;
mod journal;
mod judge;
mod moment;
mod signs;
mod system;
mod timeline;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::Result;
use crate::node::faults::Faults;
use crate::node::{Finding, Findings, outdated_runtime_image};
use entries::Layouts;
use input::{GivenLogs, LogFile};
use judge::LogJudge;
use signs::Signs;
use timeline::Timeline;

/// Each path is a file or a folder. `saw` is told what was read.
pub(crate) fn check(
    paths: &[&Path],
    faults: &Faults,
    mut saw: impl FnMut(&'static str, String),
) -> Result<Vec<Finding>> {
    let layouts = Layouts::new()?;
    let signs = Signs::known()?;
    let input = GivenLogs::read(paths, &layouts)?;
    let mut findings = Findings::default();
    // One node's start cures nothing on another. The files that name no node count as one node's, which is that of
    // the journal beside them.
    let hosts: BTreeSet<&str> = input.files.iter().filter_map(|file| file.logs.first()?.host.as_deref()).collect();
    let only_host = hosts.first().copied().filter(|_| hosts.len() == 1);
    let mut nodes: BTreeMap<Option<&str>, Vec<&LogFile>> = BTreeMap::new();
    for file in &input.files {
        saw("Log", file.path.display().to_string());
        if let (Some(node), Some(service)) = (file.version("node"), file.version("service")) {
            saw("Node", format!("{node}, service: {service}"));
        }
        findings.extend(check_versions(file));
        nodes.entry(file.node().or(only_host)).or_default().push(file);
    }
    for path in &input.passed_over {
        saw("Not read", format!("{}, which is not text", path.display()));
    }
    for files in nodes.values() {
        let timeline = Timeline { files };
        findings.extend(
            LogJudge { system: timeline.system(), timeline, signs: &signs, faults, layouts: &layouts }.findings(),
        );
    }
    Ok(findings.finish())
}

fn check_versions(file: &LogFile) -> Option<Finding> {
    // The line is such as `rke2.exe version v1.34.2+rke2r1 (commit)`.
    let exe = file.version("exe")?.split(' ').nth(2)?;
    let image = file.version("runtime-image")?.parse().ok()?;
    outdated_runtime_image(&file.path, file.version("runtime-image from")?, &image, exe)
}
