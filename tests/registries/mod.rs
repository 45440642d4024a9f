//! Pause images, `airgap` and `push`, against a real registry.

mod access;
mod airgap;
pub mod artifacts;
mod copies;
mod faults;
mod filters;
mod inputs;
mod joined;
pub mod layout_fixture;
mod layouts;
mod lists;
mod mirrors;
mod pause;
mod platforms;
mod push;
mod second_pushes;
mod shared_tags;
mod sites;
mod summaries;
mod zstd_layers;

use std::path::Path;

use serde_json::Value;

use crate::support::{Run, Sandbox, members};

/// `airgap` of these names into `out.tar.zst`.
fn pack(sandbox: &Sandbox, names: &[&str], options: &str) -> Run {
    sandbox.write("list.txt", names.join("\n"));
    sandbox.tool(&format!("airgap list.txt --out out.tar.zst {options}"))
}

/// A JSON member of an archive.
fn document(archive: &Path, name: &str) -> Value {
    serde_json::from_slice(&members(archive).iter().find(|member| member.name == name).unwrap().bytes).unwrap()
}

/// The tags in `manifest.json`, which a node's loader reads.
fn tags(archive: &Path) -> Vec<String> {
    let entries = document(archive, "manifest.json");
    entries
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|entry| serde_json::from_value::<Vec<String>>(entry["RepoTags"].clone()).unwrap())
        .collect()
}

fn holds(archive: &Path, blob: &[u8]) -> bool {
    members(archive).iter().any(|member| member.bytes == blob)
}
