//! The guides and the README, followed on the sample as a reader would follow them.
//!
//! Every `sh` block runs, unless a comment above it says why not. A `text` block directly below is what it prints.

use std::fmt::Write;
use std::ops::Range;
use std::path::Path;
use std::process::Command;

use super::is_updating;
use crate::support::{Registry, Sandbox, repository};

/// The address and the folder that the pages show.
const REGISTRY: &str = "127.0.0.1:5000";
const FOLDER: &str = "/home/me/";

struct Step<'a> {
    commands: &'a str,
    exit_code: i32,
    /// Where the page shows the output.
    shown: Option<Range<usize>>,
}

/// The content of the block whose opening fence ends at `start`.
fn block_at(page: &str, start: usize) -> Range<usize> {
    start..start + page[start..].find("```").unwrap()
}

fn steps(page: &str) -> Vec<Step<'_>> {
    const BETWEEN: &str = "```\n\n```text\n";
    let mut steps = Vec::new();
    for (start, fence) in page.match_indices("```sh\n") {
        let above = page[..start].lines().next_back().unwrap();
        if above.starts_with("<!-- Not run: ") {
            continue;
        }
        let commands = block_at(page, start + fence.len());
        steps.push(Step {
            shown: page[commands.end..].starts_with(BETWEEN).then(|| block_at(page, commands.end + BETWEEN.len())),
            commands: &page[commands],
            exit_code: i32::from(above == "<!-- It exits with 1. -->"),
        });
    }
    steps
}

/// Runs the steps in one shell, and gives what each printed, without the progress lines.
fn run_steps(steps: &[Step], registry: &str) -> Vec<String> {
    const END: &str = "-- end of step --\n";
    let mut script = String::from("exec 2>&1\n");
    for step in steps {
        let commands = step.commands.replace("cargo xtask", "rke2-xtask").replace(REGISTRY, registry);
        match step.exit_code {
            0 => script += &commands,
            code => writeln!(script, "set +e; (set -e\n{commands}); code=$?; set -e; [ $code = {code} ]").unwrap(),
        }
        writeln!(script, "printf %s '{END}'").unwrap();
    }
    let sandbox = Sandbox::new();
    let tool_folder = Path::new(env!("CARGO_BIN_EXE_rke2-xtask")).parent().unwrap();
    let mut shell = sandbox.inside(Command::new("sh")).arg("-ec").arg(script);
    shell = shell.env("PATH", format!("{}:{}", tool_folder.display(), std::env::var("PATH").unwrap()));
    for (field, value) in [("NAME", "me"), ("EMAIL", "me@acme.example"), ("DATE", "2026-01-02T00:00:00Z")] {
        shell = shell.env(&format!("GIT_AUTHOR_{field}"), value).env(&format!("GIT_COMMITTER_{field}"), value);
    }
    let printed = shell.succeeds().stdout.replace(sandbox.path("").to_str().unwrap(), FOLDER);
    let printed = printed.replace(registry, REGISTRY);
    let is_progress = |line: &&str| line.starts_with('[') && line.contains("s] ");
    let printed: String = printed.split_inclusive('\n').filter(|line| !is_progress(line)).collect();
    printed.split_terminator(END).map(str::to_owned).collect()
}

/// Sizes and digests move with every change to the tool or the sample, so words with digits are not compared.
fn wording(output: &str) -> Vec<&str> {
    output.split_whitespace().filter(|word| !word.contains(|c: char| c.is_ascii_digit())).collect()
}

fn follow(name: &str, registry: &str) {
    let path = repository().join(name);
    let page = std::fs::read_to_string(&path).unwrap();
    let steps = steps(&page);
    let outputs = run_steps(&steps, registry);
    assert!(!steps.is_empty() && outputs.len() == steps.len());

    let mut updated = page.clone();
    for (step, output) in steps.iter().zip(&outputs).rev() {
        let Some(shown) = step.shown.clone() else { continue };
        assert!(
            is_updating() || wording(&page[shown.clone()]) == wording(output),
            "{name} is stale: run UPDATE_DOCS=1 cargo test -- --include-ignored docs::\n{}now prints\n{output}",
            step.commands
        );
        updated.replace_range(shown, output);
    }
    if is_updating() {
        std::fs::write(path, updated).unwrap();
    }
}

#[test]
fn the_readme_can_be_followed() {
    follow("README.md", REGISTRY);
}

#[test]
fn the_agent_can_be_patched() {
    follow("docs/guides/patch-the-agent.md", REGISTRY);
}

#[test]
#[ignore = "needs docker-registry and cosign: run scripts/test"]
fn a_fork_can_be_released() {
    let registry = Registry::start();
    follow("docs/guides/release-a-fork.md", &registry.host);
    assert!(registry.manifest("acme/rke2-runtime:v1.34.2-acme.1-windows-amd64").is_some());
}

#[test]
#[ignore = "needs docker-registry and a default route: run scripts/test"]
fn an_offline_site_can_be_prepared() {
    let registry = Registry::start();
    follow("docs/guides/install-an-offline-site.md", &registry.host);
}

#[test]
fn a_site_can_be_sent_the_next_month() {
    follow("docs/guides/upgrade-each-month.md", REGISTRY);
}
