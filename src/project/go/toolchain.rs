//! Getting exactly the pinned Go.

use std::path::{Path, PathBuf};

use xshell::cmd;

use super::kept::{ModuleCopy, OwnCopy};
use super::{Pin, environment, host};
use crate::base::env::{Env, shell_in};
use crate::base::error::{Context, bail};
use crate::io::net::Mirror;
use crate::io::session::Session;
use crate::io::store::Blob;
use crate::model::go_version::GoVersion;
use crate::model::recipe::{Checksum, Download, GoPackage};
use crate::{Error, Result};

const OFFICIAL_DOWNLOADS: &str = "https://dl.google.com/go";

impl Pin {
    pub fn of_entry(package: &GoPackage) -> Option<Self> {
        let origin = format!("`go_version` of {}", package.package);
        Some(Self { version: package.go_version.clone()?, origin })
    }
}

/// A `go` program, and the release that it reports.
#[derive(Clone)]
pub(crate) struct Toolchain {
    pub program: PathBuf,
    pub release: String,
}

impl Toolchain {
    /// An installed Go if one matches; else the one that an installed Go brings; else the official archive.
    pub fn obtain(session: &Session, pin: &Pin, mirrors: &[Mirror]) -> Result<Self> {
        let Pin { version, origin } = pin;
        if let Some(go) = Self::at_hand(session, version) {
            return Ok(go);
        }
        let found = Self::installed(session, version);
        let error = match fetch(session, version, &found, mirrors) {
            Ok(go) => return Ok(go),
            Err(error) => error,
        };
        // A cached toolchain whose files were never recorded cannot be checked, but is better than none.
        let own = OwnCopy::of(session, version)?;
        if own.is_whole().is_none()
            && let Ok(go) = Self::in_root(session, &own.root, version)
        {
            return Ok(go);
        }
        let found: Vec<String> = found.iter().map(|go| format!("{} at {}", go.release, go.program.display())).collect();
        Err(error
            .context(format!("found {}", if found.is_empty() { "no Go on PATH".into() } else { found.join(", ") }))
            .context(format!("cannot get {version}, which {origin} asks for"))
            .hint(format!("put {version} on PATH, or set GOPROXY to a proxy that serves Go toolchains"))
            .hint("to build with another Go on purpose, use --go VERSION"))
    }

    /// The pinned Go, if it need not be fetched.
    pub fn at_hand(session: &Session, version: &GoVersion) -> Option<Self> {
        let is_pinned = |go: &Self| go.is(version);
        Self::on_path(session).find(is_pinned).or_else(|| Self::fetched_before(session, version).find(is_pinned))
    }

    /// Every Go on PATH, and `wanted` wherever Go or this tool would have put it. This opens no socket.
    pub fn installed(session: &Session, wanted: &GoVersion) -> Vec<Self> {
        Self::on_path(session).chain(Self::fetched_before(session, wanted)).collect()
    }

    fn on_path(session: &Session) -> impl Iterator<Item = Self> {
        session.env.programs("go").into_iter().filter_map(|program| Self::probe(session, program).ok())
    }

    /// A toolchain that lacks a file, or has one of the wrong size, is passed over.
    fn fetched_before(session: &Session, version: &GoVersion) -> impl Iterator<Item = Self> {
        let mut roots = Vec::from_iter(session.env.path("HOME").map(|home| home.join(format!("sdk/{version}"))));
        if let Some(copy) = ModuleCopy::of(session, version)
            && !copy.is_damaged()
        {
            roots.push(copy.root);
        }
        if let Ok(copy) = OwnCopy::of(session, version)
            && copy.is_whole() == Some(true)
        {
            roots.push(copy.root);
        }
        roots.into_iter().filter_map(|root| Self::probe(session, root.join("bin/go")).ok())
    }

    /// A build with an experiment baked in reports `-X:...`, which a node's check does not take for the pin.
    pub fn is(&self, version: &GoVersion) -> bool {
        self.release == version.to_string()
    }

    pub fn root(&self, session: &Session) -> Result<PathBuf> {
        ask(&environment::of(session), &self.program, &["env", "GOROOT"]).map(PathBuf::from)
    }

    fn probe(session: &Session, program: PathBuf) -> Result<Self> {
        let said = ask(&environment::of(session), &program, &["version"])?;
        let release =
            said.split(' ').nth(2).context(|| format!("{} reports no version", program.display()))?.to_owned();
        Ok(Self { program, release })
    }

    /// The Go in the folder `root`, which must be `version`.
    fn in_root(session: &Session, root: &Path, version: &GoVersion) -> Result<Self> {
        let go = Self::probe(session, root.join("bin/go"))?;
        if !go.is(version) {
            bail!("it turned out to be {}", go.release);
        }
        Ok(go)
    }

    /// Unpacks a tar file that holds a toolchain under `go/` into the cache.
    pub fn unpack(session: &Session, version: &GoVersion, archive: &Blob) -> Result<Self> {
        Self::install(session, version, |folder| {
            tar::Archive::new(crate::io::archive::decompress(archive.open()?)?.1).unpack(folder)?;
            Ok(folder.join("go"))
        })
    }

    /// `unpack` is given an empty folder, and returns the root of the toolchain that it put there.
    fn install(session: &Session, version: &GoVersion, unpack: impl FnOnce(&Path) -> Result<PathBuf>) -> Result<Self> {
        let _task = session.report.task(format!("Unpacking {version}"), None);
        let (scratch, own) = (session.store.scratch()?, OwnCopy::of(session, version)?);
        let unpacked = unpack(scratch.path())?;
        Self::in_root(session, &unpacked, version)?;
        own.replace_with(&unpacked)?;
        Self::in_root(session, &own.root, version)
    }
}

/// Tries each source in turn, and reports why each failed if none serves.
fn fetch(session: &Session, version: &GoVersion, installed: &[Toolchain], mirrors: &[Mirror]) -> Result<Toolchain> {
    let mut failures = Vec::new();
    let can_switch =
        |go: &&Toolchain| GoVersion::from_reported(&go.release).is_ok_and(|own| own.is_switchable() && own != *version);
    if let Some(damaged) = ModuleCopy::of(session, version).filter(ModuleCopy::is_damaged) {
        match Toolchain::install(session, version, |folder| damaged.unpack(folder)) {
            Ok(go) => return Ok(go),
            Err(error) => failures.push(error.context(format!("{} is damaged", damaged.root.display()))),
        }
    } else if version.is_switchable()
        && !session.settings.offline
        && let Some(go) = installed.iter().find(can_switch)
    {
        match fetch_with(session, go, version) {
            Ok(go) => return Ok(go),
            Err(error) => failures.push(error.context(format!("{} could not fetch it", go.release))),
        }
    }
    let url = format!("{OFFICIAL_DOWNLOADS}/{version}.{}.tar.gz", host());
    let download =
        Download { checksum: Checksum::Published(format!("{url}.sha256")), url, headers: Default::default() };
    let archive = session.net.checked_download(&download, mirrors, None, false);
    match archive.and_then(|archive| Toolchain::unpack(session, version, &archive)) {
        Err(error) if !failures.is_empty() => Err(Error::all("no source has it", failures.into_iter().chain([error]))),
        outcome => outcome,
    }
}

/// Has `go` fetch the toolchain through GOPROXY.
fn fetch_with(session: &Session, go: &Toolchain, version: &GoVersion) -> Result<Toolchain> {
    let _task = session.report.task(format!("Fetching {version} with {}", go.release), None);
    let mut env = environment::of(session);
    env.set("GOTOOLCHAIN", version.to_string());
    Toolchain::in_root(session, Path::new(&ask(&env, &go.program, &["env", "GOROOT"])?), version)
}

/// Runs outside any module, where no go.mod can ask for another toolchain.
pub(super) fn ask(env: &Env, program: &Path, arguments: &[&str]) -> Result<String> {
    let shell = shell_in(Path::new("/"))?;
    let output = env.run(cmd!(shell, "{program} {arguments...}"))?;
    if !output.status.success() {
        bail!("{}", super::complaint(env, &output));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
