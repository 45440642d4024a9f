//! The environment that Go runs in: the user's, without anything that could change what is built.

use std::path::PathBuf;

use super::Program;
use crate::base::env::Env;
use crate::io::session::Session;

/// Go settings that only say where things come from or are kept.
const PASSED_ON: [&str; 15] = [
    "GOAUTH",
    "GOCACHE",
    "GOCACHEPROG",
    "GOINSECURE",
    "GOMAXPROCS",
    "GOMEMLIMIT",
    "GOMODCACHE",
    "GONOPROXY",
    "GONOSUMDB",
    "GOPATH",
    "GOPRIVATE",
    "GOPROXY",
    "GOSUMDB",
    "GOTMPDIR",
    "GOVCS",
];

/// These steer the C compiler and linker.
const C_SETTINGS: [&str; 11] = [
    "AR",
    "CC",
    "CXX",
    "FC",
    "PKG_CONFIG",
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "LIBRARY_PATH",
    "GCC_EXEC_PREFIX",
    "COMPILER_PATH",
];

pub(super) fn of(session: &Session) -> Env {
    // `go env -w` settings obey the same rule, so they are copied in and the file is then shut out.
    let mut env =
        with_saved_settings(&session.env).filtered(|name| PASSED_ON.contains(&name) || !affects_the_build(name));
    for (name, value) in [("GOENV", "off"), ("GOWORK", "off"), ("GOTOOLCHAIN", "local")] {
        env.set(name, value);
    }
    if session.settings.offline {
        shut_network(&mut env);
    }
    env
}

pub(super) fn for_program(session: &Session, program: &Program) -> Env {
    let mut env = of(session);
    for (name, value) in &program.env {
        env.set(name, value);
    }
    if let Some(file) = &program.workspace {
        env.set("GOWORK", file);
    }
    env
}

/// Leaves Go no way out: no proxy, checksum database, direct fetch, remote cache or telemetry upload.
pub(super) fn shut_network(env: &mut Env) {
    let settings = [
        ("GOPROXY", "off"),
        ("GONOPROXY", "none"),
        ("GOSUMDB", "off"),
        ("GOVCS", "*:off"),
        ("GOCACHEPROG", ""),
        ("GO_TELEMETRY_CHILD", "2"),
    ];
    for (name, value) in settings {
        env.set(name, value);
    }
}

pub(super) fn module_cache(env: &Env) -> Option<PathBuf> {
    let first_gopath = || std::env::split_paths(&env.folder("GOPATH", "go")?).next();
    env.path("GOMODCACHE").or_else(|| Some(first_gopath()?.join("pkg/mod")))
}

/// Go's own names have no underscore, which tells them from the likes of `GOOGLE_APPLICATION_CREDENTIALS`.
fn affects_the_build(name: &str) -> bool {
    let is_go = name.starts_with("GO") && !name.contains('_');
    is_go || name.starts_with("GO_") || name.starts_with("CGO_") || C_SETTINGS.contains(&name)
}

/// `env`, and what `go env -w` has saved for the variables that it lacks.
pub(super) fn with_saved_settings(env: &Env) -> Env {
    let file = env.path("GOENV").or_else(|| Some(env.folder("XDG_CONFIG_HOME", ".config")?.join("go/env")));
    let saved = file.and_then(|file| crate::base::files::read_text(&file).ok()).unwrap_or_default();
    let mut all = env.clone();
    for (name, value) in saved.lines().filter_map(|line| line.split_once('=')) {
        if env.get(name).is_none() && affects_the_build(name) {
            all.set(name, value);
        }
    }
    all
}
