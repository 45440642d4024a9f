//! Building a Go program that is one file and needs only the standard library.

use xshell::cmd;

use super::{Pin, Toolchain, complaint, environment};
use crate::Result;
use crate::base::env::shell_in;
use crate::base::error::bail;
use crate::io::session::Session;
use crate::io::store::Blob;
use crate::model::go_version::GoVersion;

pub(crate) struct Standalone<'a> {
    session: &'a Session,
    go: Toolchain,
    folder: tempfile::TempDir,
}

impl<'a> Standalone<'a> {
    /// Any installed Go of 1.21 or later will do, so `fallback` is fetched only where there is none.
    pub fn new(session: &'a Session, source: &str, fallback: &Pin) -> Result<Self> {
        let mut installed = Toolchain::installed(session, &fallback.version).into_iter();
        let go = match installed.find(|go| GoVersion::from_reported(&go.release).is_ok_and(|it| it.is_switchable())) {
            Some(go) => go,
            None => Toolchain::obtain(session, fallback, &[])?,
        };
        let folder = session.store.scratch()?;
        fs_err::write(folder.path().join("main.go"), source)?;
        fs_err::write(folder.path().join("go.mod"), "module example.com/sample\n\ngo 1.21\n")?;
        Ok(Self { session, go, folder })
    }

    /// `stamps` are for variables of the package `main`.
    pub fn build(&self, os: &str, architecture: &str, stamps: &[(&str, String)]) -> Result<Blob> {
        let mut env = environment::of(self.session);
        for (name, value) in [("GOOS", os), ("GOARCH", architecture), ("CGO_ENABLED", "0")] {
            env.set(name, value);
        }
        let stamps: String = stamps.iter().map(|(name, value)| format!(" -X main.{name}={value}")).collect();
        let (go, shell) = (&self.go.program, shell_in(self.folder.path())?);
        let ldflags = format!("-ldflags=-s -w{stamps}");
        let output = env.run(cmd!(shell, "{go} build -trimpath -buildvcs=false {ldflags} -o program"))?;
        if !output.status.success() {
            bail!("{} cannot build for {os}/{architecture}: {}", self.go.release, complaint(&env, &output));
        }
        self.session.store.insert(fs_err::File::open(self.folder.path().join("program"))?)
    }
}
