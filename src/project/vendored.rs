//! The vendor folder: everything that a build fetches, to be carried to a machine with no network.
//!
//! It holds plain files only, so it survives media that keep no links or modes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::base::digest::Digest;
use crate::base::error::{Context, bail, collect_all};
use crate::base::{files, parallel};
use crate::io::output::check_whole;
use crate::io::session::Session;
use crate::model::recipe::parse_toml;
use crate::project::go::{self, Toolchain};
use crate::project::lock::{self, Lock};
use crate::project::tree::Project;

pub(crate) const FORMAT: u32 = 1;
pub(crate) const CONTENTS: &str = "vendor.toml";
pub(crate) const BLOBS: &str = "blobs";
pub(crate) const MODULES: &str = "modules";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct VendorContents {
    pub format: u32,
    /// The kind of machine that the toolchain runs on.
    pub host: String,
    pub toolchain: Digest,
    /// By release: the toolchains that `go` entries ask for besides the project's.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub other_toolchains: BTreeMap<String, Digest>,
    /// What each file in `blobs/` is part of.
    pub blobs: BTreeMap<Digest, String>,
}

pub(crate) fn read_lock(folder: &Path) -> Result<Lock> {
    read_contents(folder)?;
    Lock::read(&folder.join(lock::VENDORED))
}

/// Checks the folder's files into the cache, and returns where its Go modules are.
pub(crate) fn load_vendored(session: &Session, folder: &Path, project: &Project) -> Result<PathBuf> {
    let _task = session.report.task(format!("Loading {}", folder.display()), None);
    let VendorContents { host, toolchain, other_toolchains, blobs, .. } = read_contents(folder)?;
    let load = |&(&digest, label): &(&Digest, &String)| {
        let file = folder.join(BLOBS).join(digest.hex());
        let copy = || session.store.insert(std::fs::File::open(&file)?);
        match session
            .store
            .blob(digest)
            .map_or_else(copy, Ok)
            .context(|| format!("{label}: cannot load {}", file.display()))?
        {
            blob if blob.digest == digest => Ok(blob),
            _ => bail!("{label}: {} is damaged", file.display()),
        }
    };
    let loaded = parallel::map(parallel::cores(), &blobs.iter().collect::<Vec<_>>(), load);
    let loaded = collect_all(loaded, |count| format!("{count} files of the vendor folder are missing or damaged"))
        .map_err(|error| error.hint("copy the vendor folder again, whole"))?;
    let mut wanted = vec![(project.go.version.clone(), Some(toolchain))];
    for pin in project.other_go() {
        wanted.push((pin.version.clone(), other_toolchains.get(&pin.version.to_string()).copied()));
    }
    for (version, digest) in wanted {
        if Toolchain::at_hand(session, &version).is_some() {
            continue;
        }
        let Some(archive) = loaded.iter().find(|blob| Some(blob.digest) == digest) else {
            bail!("{} lacks {version}", folder.display(); "run `rke2-xtask vendor` again");
        };
        Toolchain::unpack(session, &version, archive)
            .context(|| format!("the vendored Go, for {host}, cannot serve as {version} on {}", go::host()))?;
    }
    Ok(folder.join(MODULES))
}

pub(crate) fn read_contents(folder: &Path) -> Result<VendorContents> {
    check_whole(folder)?;
    let file = folder.join(CONTENTS);
    let text = files::read_text(&file)
        .map_err(|error| error.hint("--vendor takes a folder that `rke2-xtask vendor` wrote"))?;
    parse_toml(&text, &file.display().to_string(), FORMAT)
}
