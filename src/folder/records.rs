//! `kit.json` and `build.json`, in which a kit and a build say what they are.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::details::KitDetails;
use crate::Result;
use crate::base::checksums::{Checksums, Line};
use crate::base::error::{Context, bail};
use crate::base::files::{decode_text, pretty_json, read_limited};
use crate::io::output::{Output, OutputFile, Owned, Staged};
use crate::io::pack::ENCODERS;
pub(crate) use crate::model::artifact::KIT_RECORD;

pub(crate) const KIT_CHECKSUMS: &str = "sha256sum.txt";
pub(crate) const KIT_README: &str = "README.txt";
pub(crate) const KIT_FORMAT: u32 = 1;
/// The latest format of deltas, which a kit records for the tool that its site will have.
pub(crate) const DELTA_FORMAT: u32 = 2;

/// Records and checksum files grow with the number of files, far beyond what people write by hand.
const RECORD_LIMIT: u64 = 64 << 20;

/// The keys of a `config.yaml` that decide which images a site runs. No secret is among them.
pub type SiteSettings = BTreeMap<String, Vec<String>>;

/// What a kit is for and holds.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct KitRecord {
    pub format: u32,
    pub release: String,
    pub architectures: Vec<String>,
    pub windows: Vec<String>,
    /// The version of the Windows exe.
    pub windows_agent: Option<String>,
    pub sites: Vec<SiteSettings>,
    pub groups: Vec<Group>,
    pub left_out: Vec<LeftOut>,
    /// The images in each archive.
    pub images: BTreeMap<String, Vec<String>>,
    #[serde(flatten)]
    pub details: KitDetails,
    pub has_tool: bool,
    #[serde(default)]
    pub deltas: DeltaSupport,
    pub is_signed: bool,
    /// What `kit` wrote. The checksum file also lists what people have added.
    pub files: Vec<OutputFile>,
}

/// The deltas that the tool which made a kit can apply.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeltaSupport {
    pub format: u32,
    /// Its compression libraries.
    pub encoders: String,
}

impl DeltaSupport {
    pub(crate) fn of_this_tool() -> Self {
        Self { format: DELTA_FORMAT, encoders: ENCODERS.to_owned() }
    }
}

/// That of the first release, whose kits do not say.
impl Default for DeltaSupport {
    fn default() -> Self {
        Self { format: 1, encoders: "zstd-sys 2.2.1+zstd.1.6.0, zlib-rs 0.6.10".to_owned() }
    }
}

/// A group of images that was taken.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Group {
    pub name: String,
    pub reason: String,
}

/// An image of a group that was taken, which the site does not run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeftOut {
    pub image: String,
    pub reason: String,
}

impl KitRecord {
    pub(crate) fn read(file: &Path) -> Result<Box<Self>> {
        let json = read_json(file).context(|| "it is not the record of a kit")?;
        if let Some(format) = json["format"].as_u64().filter(|format| *format != u64::from(KIT_FORMAT)) {
            bail!("it has format {format}, and this version of the tool reads format {KIT_FORMAT}");
        }
        serde_json::from_value(json).context(|| "it is not the record of a kit")
    }

    pub(crate) fn stage(&self, output: &Output) -> Result<Staged> {
        output.stage(KIT_RECORD, pretty_json(self)?)
    }
}

/// The part of `build.json` that says what was made. Each Windows folder of a kit has just this much.
#[derive(Deserialize)]
pub(crate) struct BuildRecord {
    pub version: String,
    pub runtime_image: String,
    pub artifacts: Vec<String>,
    #[serde(default)]
    pub flags: Vec<String>,
    #[serde(default)]
    pub files: Vec<OutputFile>,
}

impl BuildRecord {
    pub fn read(file: &Path) -> Result<Self> {
        Ok(serde_json::from_value(read_json(file)?)?)
    }

    pub fn owned(&self) -> Owned {
        self.artifacts.iter().map(|name| (name.clone(), None)).chain(owned(&self.files)).collect()
    }
}

pub(crate) fn owned(files: &[OutputFile]) -> Owned {
    files.iter().map(|file| (file.name.clone(), Some(file.sha256.clone()))).collect()
}

pub(super) fn read_record(file: &Path) -> Result<Vec<u8>> {
    read_limited(std::fs::File::open(file)?, RECORD_LIMIT)
}

pub(crate) fn read_json(file: &Path) -> Result<serde_json::Value> {
    Ok(serde_json::from_str(&decode_text(&read_record(file)?)?)?)
}

/// The valid lines of a checksum file, if it can be read.
pub(crate) fn lines_of(file: &Path) -> Vec<Line> {
    let text = file.is_file().then(|| decode_text(&read_record(file)?));
    Checksums::parse(&text.and_then(Result::ok).unwrap_or_default(), "").lines
}

/// The same by name, as the files that an earlier run wrote.
pub(crate) fn listed_in(file: &Path) -> Owned {
    lines_of(file).into_iter().map(|line| (line.name, Some(line.digest.hex()))).collect()
}

/// A kit that has lost its record still shows by its checksum file.
pub(crate) fn is_kit(folder: &Path) -> bool {
    folder.join(KIT_RECORD).exists() || lists_kit(&folder.join(KIT_CHECKSUMS))
}

pub(super) fn lists_kit(checksum_file: &Path) -> bool {
    lines_of(checksum_file).iter().any(|line| line.name == KIT_RECORD)
}

/// No release has parts or workloads, so such an archive was made for one site.
pub(crate) fn is_kit_archive(name: &str) -> bool {
    name.contains("-part") || name.contains("-workloads")
}
