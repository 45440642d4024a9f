//! The lock file: the digest of everything that a build fetches, and the Go releases.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::base::digest::Digest;
use crate::model::go_version::GoVersion;
use crate::model::pins::Pins;
use crate::model::recipe::parse_toml;
use crate::project::tree::Project;
use crate::{Error, Result};

const FORMAT: u32 = 1;

pub(crate) const LOCK_HINT: &str = "`rke2-xtask lock` pins them";

/// The name of a vendor folder's lock.
pub(crate) const VENDORED: &str = "inputs.lock";

pub(crate) struct Lock {
    pub file: PathBuf,
    pub go: GoVersion,
    /// The releases that entries ask for besides `go`.
    pub other_go: Vec<GoVersion>,
    /// Only a vendor folder's lock holds a build to one C compiler. A project's lock must serve every machine.
    pub c_compiler: Option<String>,
    pub pins: Pins,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenLock {
    format: u32,
    go: GoVersion,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    other_go: Vec<GoVersion>,
    c_compiler: Option<String>,
    #[serde(default)]
    downloads: BTreeMap<String, Digest>,
    #[serde(default)]
    images: BTreeMap<String, Digest>,
}

impl Lock {
    /// What `project` uses now.
    pub fn of(project: &Project, file: PathBuf, c_compiler: Option<String>, pins: Pins) -> Self {
        Self { file, go: project.go.version.clone(), other_go: other_go(project), c_compiler, pins }
    }

    pub fn find(project: &Project, named: Option<&Path>) -> Result<Option<Self>> {
        let own = Some(project.lock_file.as_path()).filter(|file| file.exists());
        let lock = named.or(own).map(Self::read).transpose()?;
        Ok(lock.map(|lock| Self { c_compiler: None, ..lock }))
    }

    pub fn read(file: &Path) -> Result<Self> {
        let WrittenLock { go, other_go, c_compiler, downloads, images, .. } =
            parse_toml(&crate::base::files::read_text(file)?, &file.display().to_string(), FORMAT)?;
        Ok(Self { file: file.to_owned(), go, other_go, c_compiler, pins: Pins { downloads, images } })
    }

    pub fn write(&self) -> Result<()> {
        let Pins { downloads, images } = self.pins.clone();
        let written = WrittenLock {
            format: FORMAT,
            go: self.go.clone(),
            other_go: self.other_go.clone(),
            c_compiler: self.c_compiler.clone(),
            downloads,
            images,
        };
        let text = format!("# Written by `rke2-xtask lock`.\n{}", toml::to_string(&written).map_err(Error::new)?);
        crate::base::files::write_whole(&self.file, text.as_bytes())
    }

    pub fn agrees_with(&self, other: &Self) -> bool {
        self.moved_in(other).is_empty()
    }

    /// The URLs and images that both locks pin, but to different digests.
    pub fn moved_in(&self, other: &Self) -> Vec<&str> {
        let mut moved = Vec::new();
        for (ours, theirs) in [(&self.pins.downloads, &other.pins.downloads), (&self.pins.images, &other.pins.images)] {
            let differing = ours.iter().filter(|(name, digest)| theirs.get(*name).is_some_and(|it| it != *digest));
            moved.extend(differing.map(|(name, _)| name.as_str()));
        }
        moved
    }

    /// Each way in which the project has moved away from the lock.
    pub fn drift(&self, project: &Project) -> Vec<String> {
        let mut drift = Vec::new();
        if self.go != project.go.version {
            drift.push(format!("Go is {}, but {} is locked", project.go.version, self.go));
        }
        let used = other_go(project);
        for go in used.iter().filter(|go| !self.other_go.contains(go)) {
            drift.push(format!("{go} is not locked"));
        }
        for go in self.other_go.iter().filter(|go| !used.contains(go)) {
            drift.push(format!("{go} is locked, but no longer used"));
        }
        let downloads =
            project.downloads().into_iter().map(|download| (download.url.as_str(), download.pinned())).collect();
        let images = project.images().into_iter().map(|image| (image.as_written(), image.digest)).collect();
        drift.extend(differences(&downloads, &self.pins.downloads));
        drift.extend(differences(&images, &self.pins.images));
        drift
    }

    pub fn c_compiler_drift(&self, found: &str) -> Option<String> {
        let locked = self.c_compiler.as_deref().filter(|locked| *locked != found)?;
        Some(format!("the C compiler is {found}, but the vendor folder was made with {locked}"))
    }

    /// Fails with each line of `drift`, if it has any.
    pub fn require_none(&self, drift: Vec<String>) -> Result<()> {
        if drift.is_empty() {
            return Ok(());
        }
        let refusal = Error::new(format!("{} is out of date", self.file.display()));
        let command = if self.file.ends_with(VENDORED) { "vendor" } else { "lock" };
        let hint = format!("if the change is intended, run `rke2-xtask {command}` again");
        Err(drift.into_iter().fold(refusal, Error::because).hint(hint))
    }
}

fn other_go(project: &Project) -> Vec<GoVersion> {
    project.other_go().into_iter().map(|pin| pin.version).collect()
}

fn differences(wanted: &BTreeMap<&str, Option<Digest>>, locked: &BTreeMap<String, Digest>) -> Vec<String> {
    let changed = wanted.iter().filter_map(|(name, pinned)| match (locked.get(*name), pinned) {
        (None, _) => Some(format!("{name} is not locked")),
        (Some(locked), Some(pinned)) if locked != pinned => {
            Some(format!("{name} is pinned to {pinned}, but {locked} is locked"))
        }
        _ => None,
    });
    let stale = locked
        .keys()
        .filter(|name| !wanted.contains_key(name.as_str()))
        .map(|name| format!("{name} is locked, but no longer used"));
    changed.chain(stale).collect()
}
