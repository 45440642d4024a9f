//! What lies in a kit's folder already: last month's kit, and what people have put beside it.

use crate::Result;
use crate::base::error::bail;
use crate::folder::records::{self, KIT_README, KIT_RECORD, KitRecord};
use crate::folder::seal::Seal;
use crate::io::output::{Output, Owned, Staged};
use crate::io::session::Session;

/// How the names of a kit's own files start, below their folders.
const OWN_NAMES: [&str; 11] = [
    "README.txt",
    "rke2-xtask",
    "charts.",
    "rke2-images",
    "rke2.linux-",
    "rke2-windows-",
    "install",
    "Install-",
    "build.json",
    "official-sha256sum-",
    "sha256sum-",
];

/// The files that an earlier `kit` wrote, by its record or, if that is lost, by its checksum file.
pub(super) fn files(seal: &Seal) -> Owned {
    let mut listed = records::listed_in(&seal.folder.join(seal.name));
    let of_record = listed.remove(KIT_RECORD);
    let mut owned = match KitRecord::read(&seal.folder.join(KIT_RECORD)) {
        Ok(record) => records::owned(&record.files),
        Err(_) if of_record.is_none() => return Owned::new(),
        Err(_) => listed.into_iter().filter(|(name, _)| is_own(name)).collect(),
    };
    owned.insert(KIT_RECORD.into(), of_record.flatten());
    owned.extend(seal.owned());
    owned
}

fn is_own(path: &str) -> bool {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("release", path));
    let is_kits = folder == "release" || folder.starts_with("linux-") || folder.starts_with("windows-");
    is_kits && OWN_NAMES.iter().any(|start| name.starts_with(start))
}

/// The files that people have put into the folder.
#[derive(Default)]
pub(super) struct Additions {
    /// `seal` listed these, so they stay listed.
    pub sealed: Vec<Staged>,
    pub unsealed: Vec<Staged>,
}

impl Additions {
    pub fn find(session: &Session, seal: &Seal, output: &Output) -> Result<Self> {
        let mut additions = Self::default();
        if !seal.folder.exists() {
            return Ok(additions);
        }
        if output.was_edited(KIT_README) {
            bail!(
                "{} has been edited, and the new kit has its own", seal.folder.join(KIT_README).display();
                "give it another name, or delete it"
            );
        }
        let listed = records::listed_in(&seal.folder.join(seal.name));
        for staged in seal.present_files(session, |name| !output.owns(name))? {
            match listed.get(&staged.file.name) {
                Some(Some(sha256)) if *sha256 == staged.file.sha256 => additions.sealed.push(staged),
                Some(_) => bail!(
                    "{} has changed since it was sealed", staged.path.display();
                    "if that is meant, run `rke2-xtask seal` first"
                ),
                None => additions.unsealed.push(staged),
            }
        }
        Ok(additions)
    }
}
