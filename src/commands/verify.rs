//! `verify`: will the nodes start from these files?

use std::path::PathBuf;

use serde::Serialize;

use crate::Result;
use crate::base::error::bail;
use crate::base::text::some_of;
use crate::folder::{Entry, Folder, Origin, Reading, places_of_settings};
use crate::io::cosign::read_public_key;
use crate::io::file_kind::FileKind;
use crate::io::session::Session;
use crate::model::node::WindowsBuild;
use crate::node::{self, Answer, Question, Scope, Site};

#[derive(clap::Args)]
pub struct VerifyOptions {
    /// A kit, a folder of artifacts, or exes, bundles, archives and lists
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// The nodes' Windows builds: 1809, ltsc2022, 2025 [default: those that the archives are for]
    #[arg(long, value_delimiter = ',', value_name = "BUILDS")]
    pub windows: Vec<WindowsBuild>,
    /// The nodes' config.yaml, which chooses the Linux images and may name others
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The cosign public key that must have signed the checksum file
    #[arg(long, value_name = "FILE")]
    pub key: Option<PathBuf>,
}

#[derive(Debug, Serialize)]
pub struct Verification {
    pub format: u32,
    #[serde(flatten)]
    pub answer: Answer,
    pub files: Vec<CheckedFile>,
}

/// A file that was read.
#[derive(Debug, Serialize)]
pub struct CheckedFile {
    pub file: String,
    /// Whether it was compared with a checksum file.
    pub has_checksum: bool,
}

/// A fault in the files is a finding, and not an error.
pub fn verify(session: &Session, options: &VerifyOptions) -> Result<Verification> {
    let site = options.config.as_deref().map(Site::load).transpose()?;
    let key = options.key.as_deref().map(read_public_key).transpose()?;
    if let Some(path) = options.paths.iter().find(|path| path.exists() && !path.is_file() && !path.is_dir()) {
        bail!("{} is neither a file nor a folder", path.display(); "save it under the name that the node will see");
    }
    let folder = Folder::named(&options.paths)?.read(session, Reading::Everything);
    if !folder
        .files()
        .any(|entry| entry.origin == Origin::Named || entry.kind == FileKind::Checksums || was_read(entry))
        && folder.lost.is_empty()
    {
        let paths = some_of(options.paths.iter().map(|path| path.display()));
        bail!("there is nothing to verify in {paths}"; "name a folder with an exe, a bundle or image archives");
    }
    let unsigned = &places_of_settings(options.config.iter().chain(&options.key));
    let question =
        Question { scope: Scope::Whole, site: site.as_ref(), windows: &options.windows, key: key.as_ref(), unsigned };
    let files = folder.files().filter(|entry| was_read(entry));
    let files =
        files.map(|it| CheckedFile { file: it.path.display().to_string(), has_checksum: !it.claims.is_empty() });
    Ok(Verification { format: 1, answer: node::check(&folder, &question), files: files.collect() })
}

fn was_read(entry: &Entry) -> bool {
    use FileKind::{Checksums, Other, Record, Script, Signature};
    !entry.claims.is_empty() || !matches!(entry.kind, Other | Checksums | Signature | Record | Script)
}
