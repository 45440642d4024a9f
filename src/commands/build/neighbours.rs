//! Sharing the output folder, and its checksum file, with the Linux half that `make` builds.

use std::path::Path;

use crate::Error;
use crate::base::checksums::{self, Checksums, Line};
use crate::base::files::read_text;
use crate::folder::records::{BuildRecord, lines_of};
use crate::folder::seal::Seal;
use crate::io::output::{Output, Owned, Staged};
use crate::io::session::Session;
use crate::model::artifact::{BUNDLE, CHECKSUMS, EXE, REPORT};

/// The files that a build may replace: the last build's, and anyone's checksum file, whose other lines it keeps.
pub(super) fn replaceable(seal: &Seal) -> Owned {
    let mut owned = BuildRecord::read(&seal.folder.join(REPORT)).map(|build| build.owned()).unwrap_or_default();
    let text = read_text(&seal.folder.join(CHECKSUMS));
    if owned.contains_key(CHECKSUMS)
        || text.is_ok_and(|text| text.is_empty() || Checksums::parse(&text, "").faults.is_empty())
    {
        owned.extend(seal.owned());
    }
    owned
}

/// Adds the likely cause to an error about files that are in the way.
pub(super) fn explain_clash(folder: &Path, error: Error) -> Error {
    if !folder.join("rke2.linux-amd64").exists() {
        return error;
    }
    error.hint(format!("`make package` also writes {EXE} and {BUNDLE}; delete those two, and keep the Linux files"))
}

/// The new checksum file: this build's files, and the present lines for other people's files that are still there.
pub(super) fn shared_checksums(session: &Session, output: &Output, folder: &Path, staged: &[Staged]) -> Vec<u8> {
    let mut kept = Vec::new();
    for Line { name, digest, .. } in lines_of(&folder.join(CHECKSUMS)) {
        let path = folder.join(&name);
        if output.owns(&name) || !path.is_file() {
            continue;
        }
        // The line stays as it is, so that `verify` still finds a file that was damaged.
        if !session.store.file(&path).is_ok_and(|file| file.digest == digest) {
            session.report.warn(format!(
                "{name} no longer matches its line in {CHECKSUMS}; if you rebuilt it, run `rke2-xtask seal`"
            ));
        }
        kept.push((name, digest.hex()));
    }
    let own = staged.iter().map(|staged| (staged.file.name.as_str(), staged.file.sha256.as_str()));
    checksums::text(kept.iter().map(|(name, hex)| (name.as_str(), hex.as_str())).chain(own))
}
