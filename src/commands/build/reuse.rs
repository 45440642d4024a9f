//! Refusing to give other content a name that an earlier build has used.
//!
//! A version cannot see that a download has changed on its server, that a tag was moved, or that a source export with
//! `--tag` was edited. So a build compares itself with what the cache remembers, and with the report that it replaces.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::base::digest::Digest;
use crate::base::text::some_of;
use crate::io::session::Session;
use crate::model::artifact;
use crate::project::plan::Job;
use crate::project::source::Files;
use crate::{Error, Result};

const IF_UNUSED: &str = "if no node has got the earlier build, give --reuse-name";

/// The SHA-256 of each file of a runtime image, by its path.
type ImageDigests = BTreeMap<String, String>;

/// The parts of `build.json` that say what its names stand for.
#[derive(Deserialize)]
struct ReplacedReport {
    version: String,
    runtime_image: String,
    source_export: Option<Digest>,
    #[serde(default)]
    image_files: Vec<ReportedFile>,
}

#[derive(Deserialize)]
struct ReportedFile {
    path: String,
    sha256: String,
}

pub(super) fn refuse_other_export(session: &Session, job: &Job) -> Result<()> {
    let version = &job.plan.identity.version;
    let Some(now) = job.export.filter(|_| !job.options.reuse_name) else { return Ok(()) };
    let mut earlier: Vec<Digest> = export_keys(job).iter().filter_map(|key| session.store.note(key)).collect();
    earlier.extend(replaced_report(job).filter(|it| it.version == *version).and_then(|it| it.source_export));
    if earlier.iter().all(|digest| *digest == now) {
        return Ok(());
    }
    Err(Error::new(format!("{version} was built before, from a source export with other files"))
        .hint("drop --tag to get a version that counts the edits, or give a new tag")
        .hint(IF_UNUSED))
}

pub(super) fn refuse_other_image(session: &Session, job: &Job, files: &Files) -> Result<()> {
    if job.options.reuse_name {
        return Ok(());
    }
    let name = &job.plan.identity.runtime_image;
    let mut earlier: Vec<ImageDigests> = image_keys(job).iter().filter_map(|key| session.store.note(key)).collect();
    if let Some(report) = replaced_report(job).filter(|it| it.runtime_image == *name && !it.image_files.is_empty()) {
        earlier.push(report.image_files.into_iter().map(|file| (file.path, file.sha256)).collect());
    }
    let now = digests_of(files);
    let mut differing = BTreeSet::new();
    for then in &earlier {
        differing.extend(then.keys().chain(now.keys()).filter(|path| then.get(*path) != now.get(*path)));
    }
    if differing.is_empty() {
        return Ok(());
    }
    Err(Error::new(format!("{name} was built before with other content: {}", some_of(differing)))
        .because("a node that has extracted the earlier image would keep it")
        .hint("to get a new name, make a new commit or tag; `rke2-xtask lock` keeps downloads from changing unseen")
        .hint(IF_UNUSED))
}

/// Call it once the build is published. `image` is empty if the build made none.
pub(super) fn remember(session: &Session, job: &Job, image: &Files) {
    if let Some(export) = job.export {
        for key in export_keys(job) {
            session.store.set_note(&key, &export);
        }
    }
    if !image.is_empty() {
        for key in image_keys(job) {
            session.store.set_note(&key, &digests_of(image));
        }
    }
}

fn image_keys(job: &Job) -> [impl Serialize; 2] {
    owners(job).map(|owner| ("files of the image", &job.plan.identity.runtime_image, owner))
}

fn export_keys(job: &Job) -> [impl Serialize; 2] {
    owners(job).map(|owner| ("source export", &job.plan.identity.version, &job.project.recipe.image.repository, owner))
}

/// Unrelated projects may share a cache and a name, so a name is remembered for its folder and for its commit.
fn owners(job: &Job) -> [String; 2] {
    [job.project.root.to_string_lossy().into_owned(), job.plan.identity.commit.clone()]
}

fn digests_of(files: &Files) -> ImageDigests {
    files.iter().map(|(path, blob)| (path.clone(), blob.digest.hex())).collect()
}

fn replaced_report(job: &Job) -> Option<ReplacedReport> {
    serde_json::from_slice(&std::fs::read(job.out.join(artifact::REPORT)).ok()?).ok()
}
