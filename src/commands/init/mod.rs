//! The sample project, carried in the binary.

mod releases;

use std::path::Path;

pub use releases::init_sample_releases;

use crate::Result;
use crate::base::error::bail;
use crate::io::git::Git;
use crate::io::session::Session;

macro_rules! embed {
    ($($path:literal,)*) => { &[$(($path, include_bytes!(concat!("../../../", $path))),)*] };
}

const FILES: &[(&str, &[u8])] = embed![
    "LICENSE",
    "images/rke2-runtime.toml",
    "examples/agent/archive.go",
    "examples/agent/config.go",
    "examples/agent/config_test.go",
    "examples/agent/go.mod",
    "examples/agent/go.sum",
    "examples/agent/main.go",
    "examples/agent/server.go",
    "examples/agent/stage.go",
    "examples/agent/stage_test.go",
    "examples/agent/stamps.go",
    "examples/agent/supervise.go",
    "examples/agent/supervise_test.go",
    "examples/agent/system_linux.go",
    "examples/agent/system_windows.go",
    "examples/agent/vip.go",
];

/// One author and date for everyone, so that every copy has the same commit and builds the same bytes.
const COMMIT: [(&str, &str); 3] =
    [("NAME", "rke2-xtask"), ("EMAIL", "sample@rke2-xtask.invalid"), ("DATE", "2026-01-01T00:00:00Z")];

/// Writes the sample into a new or empty folder, as a git repository with one commit.
pub fn init_sample(session: &Session, folder: &Path) -> Result<()> {
    let folder = std::path::absolute(folder)?;
    let mut git = Git::at(session, &folder)?;
    require_empty(&folder)?;
    for (path, bytes) in FILES.iter().chain(&[(".gitignore", b"/dist/\n".as_slice())]) {
        crate::base::files::write_whole(&folder.join(path), bytes)?;
    }
    // The user's hooks, signing and line-ending settings are for their own work.
    git.env.set("GIT_CONFIG_GLOBAL", "/dev/null");
    git.env.set("GIT_CONFIG_NOSYSTEM", "1");
    for (field, value) in COMMIT {
        git.env.set(&format!("GIT_AUTHOR_{field}"), value);
        git.env.set(&format!("GIT_COMMITTER_{field}"), value);
    }
    git.text(&["init", "--initial-branch=main"])?;
    git.text(&["add", "--all", "--force"])?;
    git.text(&["commit", "--message=Start from the sample agent"]).map(drop)
}

fn require_empty(folder: &Path) -> Result<()> {
    if folder.exists() && fs_err::read_dir(folder)?.next().is_some() {
        bail!("{} is not empty", folder.display(); "name a new or empty folder");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_file_of_the_sample_agent_is_carried() {
        for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/agent")).unwrap() {
            let path = format!("examples/agent/{}", entry.unwrap().file_name().display());
            assert!(super::FILES.iter().any(|(carried, _)| *carried == path), "add {path} to FILES");
        }
    }
}
