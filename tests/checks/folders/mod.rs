//! Every command reads a folder in the same way.

mod keeping;
mod one_answer;
mod signed;

use std::fs;
use std::path::Path;
use std::process::Command;

use super::kits::release::Release;
use crate::support::{Run, Sandbox, run};

/// A sandbox with a release in `release`, and a site's `config.yaml`.
fn with_release() -> Sandbox {
    let sandbox = Sandbox::new();
    Release::new().copy_to(&sandbox, "release", |_| true);
    sandbox.write("config.yaml", "cni: calico");
    sandbox
}

fn kit(sandbox: &Sandbox, options: &str) -> Run {
    sandbox.tool(&format!("kit release --offline --no-tool --site config.yaml {options}")).env("COSIGN_PASSWORD", "")
}

fn generate_keys(sandbox: &Sandbox) {
    let home = sandbox.path("");
    run(Command::new("cosign")
        .arg("generate-key-pair")
        .current_dir(&home)
        .env("COSIGN_PASSWORD", "")
        .env("HOME", &home));
}

/// Makes `copy` a fresh copy of `original`.
fn copy_of(sandbox: &Sandbox, original: &str) -> std::path::PathBuf {
    let copy = sandbox.path("copy");
    let _ = fs::remove_dir_all(&copy);
    run(Command::new("cp").arg("-r").arg(sandbox.path(original)).arg(&copy));
    copy
}

fn remove(file: &Path) {
    fs::remove_file(file).unwrap();
}
