//! Finding the pinned Go, and building with it.

mod cgo;
mod compiler;
mod environment;
mod gomod;
mod includes;
mod kept;
mod module;
mod package;
mod program;
mod settings;
mod sources;
mod stamps;
mod standalone;
mod toolchain;
mod walk;
mod workspace;

pub(crate) use cgo::{c_compiler, c_compiler_for, c_compiler_of};
pub(crate) use compiler::Compiler;
pub(crate) use gomod::GoMod;
pub(crate) use module::LocalModule;
pub(crate) use program::{Linking, Program};
pub(crate) use settings::{unused_c_settings, unused_settings};
pub(crate) use sources::sources_of;
pub(crate) use stamps::{missing_stamps, require_stamps};
pub(crate) use standalone::Standalone;
pub(crate) use toolchain::Toolchain;
pub(crate) use workspace::{Workspace, WorkspaceChoice};

use crate::base::env::Env;
use crate::model::go_version::GoVersion;

pub(crate) const MINGW: &str = "x86_64-w64-mingw32-gcc";

/// The Go that a build must use.
#[derive(Debug, Clone)]
pub(crate) struct Pin {
    pub version: GoVersion,
    /// The file or flag that says so.
    pub origin: String,
}

/// This machine, as Go's downloads name it.
pub(crate) fn host() -> String {
    let architecture = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    };
    format!("{}-{architecture}", std::env::consts::OS)
}

/// What a failed command said, without the login that a proxy's address may hold.
fn complaint(env: &Env, output: &std::process::Output) -> String {
    let said = String::from_utf8_lossy(&output.stderr);
    let lines: Vec<&str> = said.lines().filter(|line| !line.starts_with("go: downloading ")).collect();
    let text = if lines.is_empty() { output.status.to_string() } else { lines.join("\n") };
    let proxies =
        env.get("GOPROXY").unwrap_or_default().split([',', '|']).filter_map(|proxy| reqwest::Url::parse(proxy).ok());
    let logins: Vec<String> = proxies.map(|url| url.password().unwrap_or(url.username()).to_owned()).collect();
    crate::base::secret::redact(&text, &logins)
}
