//! `build-windows`, `plan` and `version`.

mod archives;
mod cache;
mod components;
mod downloads;
mod edits;
mod hints;
mod interruptions;
mod limits;
mod names;
mod output;
mod publishing;
mod quick_loop;
mod random_edits;
mod recipes;
mod resuming;
mod secrets;
mod settings;
mod snapshots;
mod sources;
mod stand_ins;
mod toolchain;
mod versions;
mod workspaces;

use crate::support::{Project, run, write_script};

const EXE: &str = "rke2-windows-amd64.exe";
const ARCHIVE: &str = "rke2-images.windows-amd64.tar.zst";

/// Whether the agent that was last built holds `text`.
fn exe_holds(project: &Project, text: &str) -> bool {
    holds(&std::fs::read(project.artifact(EXE)).unwrap(), text)
}

fn holds(bytes: &[u8], text: &str) -> bool {
    String::from_utf8_lossy(bytes).contains(text)
}

/// The full path of a program on PATH.
fn program(name: &str) -> std::path::PathBuf {
    run(std::process::Command::new("sh").args(["-c", &format!("command -v {name}")])).trim().into()
}

/// A value for PATH under which the shell script `script` stands in for the program `name`. `$REAL` is the program.
fn path_with(project: &Project, name: &str, script: &str) -> String {
    let script = format!("REAL='{}'\n{script}", program(name).display());
    write_script(&project.sandbox.path(&format!("wrappers/{name}")), &script);
    format!("{}:{}", project.sandbox.path("wrappers").display(), std::env::var("PATH").unwrap())
}

/// Makes `name` in the project a link to `target`, in one step.
fn link(project: &Project, name: &str, target: impl AsRef<std::path::Path>) {
    std::os::unix::fs::symlink(target, project.sandbox.path("new-link")).unwrap();
    std::fs::rename(project.sandbox.path("new-link"), project.root.join(name)).unwrap();
}

#[track_caller]
fn version_of(project: &Project) -> String {
    project.tool("version").json()["version"].as_str().unwrap().to_owned()
}
