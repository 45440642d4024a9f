//! The agent: what the build script runs first, and what it passes to `go build`.

use super::call::Call;
use super::go_build::GoBuild;
use super::host::{Host, ROOT};
use super::path::join;
use super::reader::Reader;
use super::shell::Shell;
use super::unknown::{Known, Unknown, known};

pub(super) const SCRIPT: &str = "scripts/build-windows-binary";

const SOURCE_EXTENSIONS: [&str; 8] = ["go", "mod", "sum", "work", "c", "h", "s", "syso"];

/// What one run of the script does.
pub(super) struct AgentBuild {
    pub prepare: Vec<Vec<String>>,
    pub compile: GoBuild,
}

pub(super) fn read(host: &Host) -> Known<AgentBuild> {
    let mut shell = Shell::on(host)?;
    shell.run_file(SCRIPT)?;
    let (earlier, call, later) = find_compile(&shell)?;
    host.reader.move_to(call.place.clone());
    if let Some(doubt) = call.doubt.clone() {
        return Err(doubt.needed_for("whether `go build` runs"));
    }
    let folder = known(&call.folder).map_err(|unknown| unknown.needed_for("where `go build` runs"))?;
    let module = match folder.strip_prefix(ROOT) {
        Some("") => ".",
        Some(inside) if inside.starts_with('/') => inside.trim_start_matches('/'),
        _ => return Err(host.reader.unknown("`go build` runs outside the checkout")),
    };
    let compile = GoBuild::read(host.reader, call, module)?;

    let (changes_before, changes_after) = shell.disk.changes.split_at_checked(call.changes).unwrap_or_default();
    if let Some((_, change)) = changes_before.iter().find(|(path, _)| is_source(host.reader, path)) {
        return Err(change.clone().needed_for("the source that is compiled"));
    }
    for other in later.iter().filter(|other| other.program != "go") {
        if other.arguments.iter().any(|path| join(&other.folder, path) == compile.output) {
            let change = Unknown::at(&other.place, format!("`{:.60}` may change it", other.program));
            return Err(change.needed_for("the finished agent"));
        }
    }
    if let Some((_, change)) = changes_after.iter().find(|(path, _)| *path == compile.output) {
        return Err(Unknown { fix: None, ..change.clone() }.needed_for("the finished agent"));
    }
    Ok(AgentBuild { prepare: commands(earlier, host.prepare), compile })
}

/// The `go build` that makes the agent, between the calls before it and those after it.
fn find_compile<'s>(shell: &'s Shell) -> Known<(&'s [Call], &'s Call, &'s [Call])> {
    let calls = &shell.notes.calls;
    let is_build = |call: &Call| call.program == "go" && call.arguments.first().is_some_and(|verb| verb == "build");
    let mut builds: Vec<(usize, &Call)> = calls.iter().enumerate().filter(|(_, call)| is_build(call)).collect();
    builds.retain(|(_, call)| call.step.is_none());
    // A script may also build tools, which have no stamps.
    let is_stamped = |(_, call): &(usize, &Call)| call.arguments.iter().any(|argument| argument.contains("-X"));
    if builds.iter().any(is_stamped) {
        builds.retain(is_stamped);
    }
    match builds.as_slice() {
        [(index, call)] => Ok((&calls[..*index], call, &calls[index + 1..])),
        [(_, Call { doubt: Some(doubt), .. }), ..] => Err(doubt.clone().needed_for("which `go build` runs")),
        [_, (_, second), ..] => Err(Unknown::at(&second.place, "it is not clear which `go build` makes the agent")),
        [] => {
            let blur = shell.disk.changes.iter().find(|(path, _)| path == "/").map(|(_, unknown)| unknown.clone());
            let cause = shell.exit.clone().or(blur).unwrap_or_else(|| shell.reader.unknown("the script ends here"));
            Err(cause.needed_for("the agent, as no `go build` is reached"))
        }
    }
}

/// The script's commands and the overlay's as one list, which keeps the order of both.
fn commands(calls: &[Call], mut listed: &[Vec<String>]) -> Vec<Vec<String>> {
    let mut commands = Vec::new();
    for step in calls.iter().filter_map(|call| call.step.as_ref()) {
        if let Some(position) = listed.iter().position(|own| own == step) {
            commands.extend_from_slice(&listed[..position]);
            listed = &listed[position + 1..];
        }
        commands.push(step.clone());
    }
    commands.extend_from_slice(listed);
    commands
}

/// Whether a change at `path` can reach the compiler. A folder's path ends in `/`.
fn is_source(reader: &Reader, path: &str) -> bool {
    let Some(inside) = path.strip_prefix(&format!("{ROOT}/")) else { return path == "/" };
    match inside.split_once('/') {
        Some((top, _)) => !["bin", "build", "dist"].contains(&top),
        // Any file of the checkout may be embedded, or be read by a generator.
        None if reader.is_file(inside) => true,
        None => inside.is_empty() || inside.rsplit_once('.').is_some_and(|(_, end)| SOURCE_EXTENSIONS.contains(&end)),
    }
}
