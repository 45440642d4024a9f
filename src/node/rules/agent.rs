//! The checks that need only the programs.

use crate::folder::{Entry, Folder};
use crate::images::scan::{BUNDLED_BINARY, BUNDLED_EXE};
use crate::io::exe::{Agent, Stamp};
use crate::io::file_kind::FileKind;
use crate::model::name::is_bare_registry;
use crate::model::node::{self, Nodes};
use crate::model::version::Version;
use crate::node::code::{self, Severity};
use crate::node::finding::{Finding, Findings};
use crate::node::needs::Exe;

/// Gives the programs that can be read.
pub(in crate::node) fn check<'a>(folder: &'a Folder, findings: &mut Findings) -> Vec<Exe<'a>> {
    let mut exes: Vec<Exe> = Vec::new();
    for entry in &folder.entries {
        let Some(Ok(agent)) = entry.agent() else {
            findings.extend(unreadable(entry));
            continue;
        };
        let exe = Exe { entry, agent };
        // An exe and the one in the bundle may differ in their bytes, but not in what they ask for.
        match exes.iter().find(|first| first.agent.linux == agent.linux) {
            Some(first) if first.agent == agent => {}
            Some(first) => findings.extend([differs(exe, *first)].into_iter().chain(check_go(exe))),
            None => findings.extend(check_go(exe).into_iter().chain(check_registry(exe))),
        }
        exes.push(exe);
    }
    let mut servers = exes.iter().filter(|exe| exe.agent.linux.is_some());
    if let Some(server) = servers.next() {
        let other_architecture = servers.find(|other| other.agent.linux != server.agent.linux);
        let windows = exes.iter().find(|exe| exe.agent.linux.is_none());
        findings.extend(other_architecture.into_iter().chain(windows).filter_map(|it| check_versions(*it, *server)));
    }
    exes
}

/// A damaged bundle has a finding of its own.
fn unreadable(entry: &Entry) -> Option<Finding> {
    if entry.scan().is_some_and(|scan| scan.damage.is_some()) {
        return None;
    }
    let is_bundle = entry.kind == FileKind::Bundle && entry.scan().is_some();
    match entry.agent() {
        // Releases have binaries for architectures that this tool does not read.
        Some(Err(error)) if entry.is_for_linux() => {
            let cause = format!("the images that it asks for were not looked for, because {error}");
            Some(code::EXE_UNKNOWN.of(entry, cause).fix("use a release's binary for amd64 or arm64"))
        }
        Some(Err(error)) => Some(code::EXE_UNREADABLE.of(entry, error)),
        None if is_bundle && entry.is_for_linux() => {
            Some(code::EXE_UNREADABLE.of(entry, format!("the tarball has no {BUNDLED_BINARY}")))
        }
        None if is_bundle => Some(code::EXE_UNREADABLE.of(entry, format!("the bundle has no {BUNDLED_EXE}"))),
        _ => None,
    }
}

fn nodes_of(exe: Exe) -> Nodes {
    exe.agent.linux.map_or(Nodes::Windows(None), Nodes::linux)
}

fn check_go(exe: Exe) -> Option<Finding> {
    let built = node::compared_go(&exe.agent.go);
    let cause = match &exe.agent.go_demanded {
        Stamp::Set(demanded) if demanded != built => format!("it demands {demanded}, but was built with {built}"),
        Stamp::Unset if exe.agent.checks_go => "it checks its Go version, but none was stamped into it".into(),
        _ => return None,
    };
    Some(code::GO_MISMATCH.of(exe.entry, format!("{cause}, so it exits at start")).on(nodes_of(exe)))
}

fn check_registry(exe: Exe) -> Option<Finding> {
    let registry = exe.agent.registry.get().filter(|registry| !is_bare_registry(registry))?;
    let cause = format!("its default registry, {registry}, is not a bare host, so it exits at start");
    let fix = "build it again with only the host in REGISTRY, and the path in REPO";
    Some(code::IMAGE_REJECTED.of(exe.entry, cause).on(nodes_of(exe)).fix(fix))
}

fn differs(exe: Exe, first: Exe) -> Finding {
    let cause =
        format!("it is {}, but {} is {}", describe(exe.agent), first.entry.path.display(), describe(first.agent));
    code::EXE_DIFFERS.of(exe.entry, cause).on(nodes_of(exe))
}

fn describe(agent: &Agent) -> String {
    let stamps = [&agent.version, &agent.commit, &agent.runtime_image, &agent.pause_image];
    let stamps = stamps.into_iter().filter_map(Stamp::get).chain([&agent.go]);
    format!("({})", stamps.map(String::as_str).collect::<Vec<_>>().join(", "))
}

/// Compares a Windows agent, or the binary of another architecture, with the binary that the servers run.
fn check_versions(exe: Exe, server: Exe) -> Option<Finding> {
    let own = exe.agent.version.get()?;
    let theirs = server.agent.version.get()?;
    let own_numbers = Version::parse(own)?.kubernetes();
    let their_numbers = Version::parse(theirs)?.kubernetes();
    let cause = format!("it is {own}, but {} is {theirs}", server.entry.path.display());
    if own_numbers == their_numbers {
        return None;
    }
    if own_numbers < their_numbers || exe.agent.linux.is_some() {
        return Some(code::RELEASE_MIXED.of(exe.entry, cause).severity(Severity::Warning));
    }
    let finding = code::AGENT_NEWER.of(exe.entry, format!("{cause}, and an agent must not be newer than its servers"));
    // Kubernetes' own rule is about minor versions.
    Some(if own_numbers.1 == their_numbers.1 { finding.severity(Severity::Warning) } else { finding })
}
