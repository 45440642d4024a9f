//! `build.json`: what was built, from what. It holds no time and no path of the host.

use std::collections::BTreeMap;

use serde::Serialize;

use super::contents::ShippedFile;
use crate::base::digest::Digest;
use crate::io::output::{OutputFile, Staged};
use crate::io::pack::Compression;
use crate::model::artifact;
use crate::model::pins::Pins;
use crate::project::plan::{Job, Plan};

/// The plan, with what the build found and made.
#[derive(Debug, Serialize)]
pub struct Report {
    #[serde(flatten)]
    pub plan: Plan,
    pub compression: Compression,
    /// The C compiler's version, if cgo was used.
    pub c_compiler: Option<String>,
    /// The flags that shaped the result.
    pub flags: Vec<String>,
    /// The commits of the submodules that the build took files from.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub submodules: BTreeMap<String, String>,
    /// The digest of the files that were read from a source export.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) source_export: Option<Digest>,
    pub(crate) inputs: Pins,
    pub(crate) image_files: Vec<ShippedFile>,
    pub(crate) bundle_files: Vec<ShippedFile>,
    /// Every artifact but the report itself, the checksums and their signature.
    pub files: Vec<OutputFile>,
}

impl Report {
    pub(super) fn new(job: &Job, c_compiler: Option<String>, inputs: Pins, flags: Vec<String>) -> Self {
        Self {
            plan: job.plan.clone().shown(),
            compression: job.options.compression,
            c_compiler,
            flags,
            submodules: job.submodules.clone(),
            source_export: job.export,
            inputs,
            image_files: Vec::new(),
            bundle_files: Vec::new(),
            files: Vec::new(),
        }
    }

    /// Records the files, and drops from the plan the archives of Windows builds that were not on offer.
    ///
    /// The signature is dropped too, so that a rebuild without the key gives the same report.
    pub(super) fn list(&mut self, staged: &[Staged]) {
        self.files = staged.iter().map(|staged| staged.file.clone()).collect();
        let is_written_later = |name: &str| [artifact::REPORT, artifact::CHECKSUMS].contains(&name);
        self.plan.artifacts.retain(|name| is_written_later(name) || self.files.iter().any(|file| file.name == *name));
    }
}
