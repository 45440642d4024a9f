//! `kit`, and what `verify` says of kits and of Linux files.

mod additions;
mod bundled;
mod choosing;
mod configs;
mod fetching;
mod installing;
mod linux;
mod needs;
mod published;
pub mod release;
mod sealing;
mod signatures;

use serde_json::Value;

use super::fixture::Report;
use crate::support::Sandbox;

#[track_caller]
fn verify(sandbox: &Sandbox, arguments: &str) -> Report {
    Report::of(sandbox.tool(&format!("verify {arguments}")).0)
}

/// Each kind of node with its answer, such as `amd64 true, ltsc2022 false`.
fn answers(report: &Report) -> String {
    let nodes = ["linux", "nodes"].into_iter().flat_map(|key| report.0[key].as_array().unwrap());
    let answer = |node: &Value| {
        format!("{} {}", node["architecture"].as_str().or(node["windows"].as_str()).unwrap_or("any"), node["starts"])
    };
    nodes.map(answer).collect::<Vec<_>>().join(", ")
}

/// The names that an archive really holds, without registry and owner.
#[track_caller]
fn held(sandbox: &Sandbox, archive: &str) -> Vec<String> {
    let report = sandbox.tool(&format!("inspect {archive}")).json();
    let names = report["images"].as_array().unwrap().iter().flat_map(|image| image["names"].as_array().unwrap());
    names.map(|name| name.as_str().unwrap().rsplit('/').next().unwrap().to_owned()).collect()
}
