//! Is this machine ready to build? Nothing here opens a socket.

use std::path::Path;

use bytesize::ByteSize;
use xshell::cmd;

use super::Diagnosis;
use crate::base::env::shell_in;
use crate::base::error::Context;
use crate::io::session::Session;
use crate::node::code::{self, Code};
use crate::node::{Finding, Severity};
use crate::project::go::{self, Toolchain};
use crate::project::tree::Project;
use crate::{Error, Result};

/// The downloads, compressed pieces and six archives of a full-size build, with room to spare.
const ROOM_NEEDED: ByteSize = ByteSize::gib(5);

pub(super) fn check(session: &Session, project: Option<&Project>, diagnosis: &mut Diagnosis) {
    diagnosis.record("git", git(session).map_err(|error| failed(code::GIT_MISSING, &error)));
    diagnosis.record("Go", toolchain(session, project));
    diagnosis.record("MinGW", c_compiler(session, project));
    let cache = session.store.scratch().and_then(|_| session.store.root());
    let usable = cache.as_ref().map(|root| root.display().to_string());
    diagnosis.record("Cache", usable.map_err(|error| failed(code::CACHE_UNUSABLE, error)));
    for (subject, folder) in [("Disk for the cache", cache.ok()), ("Disk for the project", project.map(|it| &*it.root))]
    {
        folder.into_iter().for_each(|folder| diagnosis.record(subject, room(folder)));
    }
}

/// An error of the build's own, as a finding.
pub(super) fn failed(code: Code, error: &Error) -> Box<Finding> {
    let finding = code.found(error);
    Box::new(if error.hints().is_empty() { finding } else { finding.fix(error.hints().join("\n")) })
}

fn git(session: &Session) -> Result<String> {
    version_of(session, "git", "--version")
}

fn version_of(session: &Session, name: &str, flag: &str) -> Result<String> {
    let program = session.env.programs(name).into_iter().next().context(|| format!("{name} is not on PATH"))?;
    let mut env = session.env.clone();
    env.set("GOTOOLCHAIN", "local");
    let shell = shell_in(Path::new("/"))?;
    let output = env.run(cmd!(shell, "{program} {flag}"))?;
    let version = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    output.status.success().then_some(version).context(|| format!("`{} {flag}` failed", program.display()))
}

fn toolchain(session: &Session, project: Option<&Project>) -> Result<String, Box<Finding>> {
    let Some(pin) = project.map(|project| &project.go) else {
        return version_of(session, "go", "version").map_err(|error| failed(code::GO_NOT_INSTALLED, &error));
    };
    if let Some(go) = Toolchain::installed(session, &pin.version).iter().find(|go| go.is(&pin.version)) {
        return Ok(format!("{} at {}", go.release, go.program.display()));
    }
    let finding = code::GO_NOT_INSTALLED.found(format!("{} is not here, and {} asks for it", pin.version, pin.origin));
    let offline = |finding: Finding| finding.severity(Severity::Error).fix(format!("put {} on PATH", pin.version));
    Err(Box::new(if session.settings.offline { offline(finding) } else { finding }))
}

fn c_compiler(session: &Session, project: Option<&Project>) -> Result<String, Box<Finding>> {
    match project {
        Some(project) => go::c_compiler_of(session, &project.recipe.agent)
            .map(|version| version.unwrap_or_else(|| "not needed by this project".into()))
            .map_err(|error| failed(code::MINGW_MISSING, &error)),
        None => go::c_compiler(session, go::MINGW).map_err(|error| {
            let cause = format!("{} does not run; RKE2 needs it, the sample does not", go::MINGW);
            Box::new(code::MINGW_MISSING.found(cause).fix(error.hints().join("\n")).severity(Severity::Warning))
        }),
    }
}

fn room(folder: &Path) -> Result<String, Box<Finding>> {
    let disk = rustix::fs::statvfs(folder)
        .map_err(|error| code::DISK_LOW.at(folder, format!("its free space is unknown: {error}")))?;
    judge_room(folder, ByteSize(disk.f_bavail.saturating_mul(disk.f_frsize)))
}

fn judge_room(folder: &Path, free: ByteSize) -> Result<String, Box<Finding>> {
    if free < ROOM_NEEDED {
        return Err(code::DISK_LOW
            .at(folder, format!("it has {free} free, and building RKE2 can take {ROOM_NEEDED}"))
            .into());
    }
    Ok(format!("{free} free"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nearly_full_disk_is_a_warning() {
        let finding = judge_room("cache".as_ref(), ByteSize::mib(300)).unwrap_err();
        assert_eq!((finding.code, finding.severity), ("disk-low", Severity::Warning));
        assert_eq!(judge_room("cache".as_ref(), ByteSize::gib(9)).unwrap(), "9.0 GiB free");
    }
}
