//! `seal`: one checksum file for everything in a folder, whoever built it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::Result;
use crate::base::error::{Context, bail};
use crate::folder::records::{self, BuildRecord, KIT_CHECKSUMS, KIT_README, KIT_RECORD, KitRecord};
use crate::folder::seal::{Seal, checksums_of, installer_checksums};
use crate::folder::{Folder, Reading};
use crate::io::cosign::SigningKey;
use crate::io::output::{Output, OutputFile, Owned, Staged};
use crate::io::session::Session;
use crate::model::artifact::{CHECKSUMS, REPORT};
use crate::node::{self, Question, Scope};

#[derive(clap::Args)]
pub struct SealOptions {
    /// The folder that holds a release's files
    pub dir: PathBuf,
    /// Sign the checksum file with a cosign key, whose password is in COSIGN_PASSWORD
    #[arg(long, value_name = "FILE|env://NAME")]
    pub sign_key: Option<String>,
}

/// What `seal` listed.
#[derive(Debug, Serialize)]
pub struct Sealed {
    pub format: u32,
    /// The checksum file.
    pub path: PathBuf,
    /// Whether this run signed the checksum file.
    pub signed: bool,
    pub files: Vec<OutputFile>,
}

pub fn seal(session: &Session, SealOptions { dir: folder, sign_key }: &SealOptions) -> Result<Sealed> {
    if !folder.is_dir() {
        bail!("{} is not a folder", folder.display(); "name the folder that holds the release's files");
    }
    let key = sign_key.as_deref().map(|source| SigningKey::load(session, source)).transpose()?;
    // Only once an interrupted run is undone does the folder show what it is.
    let output = Output::open(session, folder, || seal_of(folder, None).owned())?;
    let seal = seal_of(folder, key.as_ref());
    let mut files = seal.present_files(session, |_| true)?;
    if files.is_empty() {
        bail!("{} has no files to seal", folder.display(); "name the folder that holds the release's files");
    }
    if seal.name == KIT_CHECKSUMS {
        files = renew_kit(&output, &seal, files)?;
    } else {
        check_against_build(folder, &files)?;
    }
    let staged = [files.clone(), seal.stage(&output, checksums_of(&files, ""))?].concat();
    let sealed = Folder::staged(folder, &staged).read(session, Reading::Everything);
    node::check(&sealed, &Question::of(Scope::Halves))
        .require(&session.report, "a node would not start from these files, so they were not sealed")?;
    for name in changed(&records::listed_in(&folder.join(seal.name)), &files) {
        session.report.warn(format!("{name} has changed since {} was written; listing it as it is now", seal.name));
    }
    output.publish(&staged)?;
    let files = files.into_iter().map(|staged| staged.file).collect();
    Ok(Sealed { format: 1, path: folder.join(seal.name), signed: key.is_some(), files })
}

fn seal_of<'a>(folder: &'a Path, key: Option<&'a SigningKey>) -> Seal<'a> {
    Seal { folder, name: if records::is_kit(folder) { KIT_CHECKSUMS } else { CHECKSUMS }, key }
}

fn changed<'a>(record: &Owned, files: &'a [Staged]) -> impl Iterator<Item = &'a String> {
    let files = files.iter().map(|staged| &staged.file);
    files.filter(|it| matches!(record.get(&it.name), Some(Some(before)) if *before != it.sha256)).map(|it| &it.name)
}

/// A signature must not vouch for a build that `make`, or damage, has changed since.
fn check_against_build(folder: &Path, files: &[Staged]) -> Result<()> {
    let built = BuildRecord::read(&folder.join(REPORT)).map(|build| build.owned()).unwrap_or_default();
    if let Some(name) = changed(&built, files).next() {
        bail!(
            "{name} is not the file that {REPORT} describes";
            "`make` writes Windows files under the same names; run build-windows again, and seal after that"
        );
    }
    Ok(())
}

/// Writes a kit's record and its installers' checksum files again, for archives that were compressed anew.
///
/// `README.txt` may have been edited. The record keeps its first checksum, by which `kit` knows not to overwrite it.
fn renew_kit(output: &Output, seal: &Seal, files: Vec<Staged>) -> Result<Vec<Staged>> {
    let path = seal.folder.join(KIT_RECORD);
    let record = KitRecord::read(&path).context(|| format!("cannot read {}", path.display()));
    let mut record = record.map_err(|error| error.hint("copy that file again"))?;
    let is_signed = seal.would_sign(&files);
    let mut files: BTreeMap<_, _> = files.into_iter().map(|staged| (staged.file.name.clone(), staged)).collect();
    let mut own = Vec::new();
    for OutputFile { name, sha256, .. } in &record.files {
        let Some(present) = files.get(name) else {
            bail!("{name} belongs to the kit, but is not there"; "copy it along, and seal after that");
        };
        let may_change = record.images.contains_key(name) || name == KIT_README || name.contains("/sha256sum-");
        if present.file.sha256 != *sha256 && !may_change {
            bail!("{name} is not the file that {KIT_RECORD} describes"; "copy it again, or make the kit again");
        }
        own.push(present.clone());
    }
    for (prefix, name) in installer_checksums(&record) {
        let name = prefix.clone() + &name;
        own.retain(|staged| staged.file.name != name);
        files.insert(name.clone(), output.stage(&name, checksums_of(&own, &prefix))?);
    }
    let mut is_changed = std::mem::replace(&mut record.is_signed, is_signed) != is_signed;
    for file in record.files.iter_mut().filter(|file| file.name != KIT_README) {
        if let Some(now) = files.get(&file.name).filter(|now| now.file.sha256 != file.sha256) {
            *file = now.file.clone();
            is_changed = true;
        }
    }
    if is_changed {
        files.insert(KIT_RECORD.into(), record.stage(output)?);
    }
    Ok(files.into_values().collect())
}
