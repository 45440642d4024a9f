//! Writing the checksum files that list a folder, and signing them.

use std::path::Path;

use super::records::KitRecord;
use super::{Content, Entry, Folder};
use crate::Result;
use crate::base::checksums::{self, Line};
use crate::base::error::{Context, bail, collect_all};
use crate::base::files::relative;
use crate::base::parallel;
use crate::io::cosign::SigningKey;
use crate::io::output::{Output, OutputFile, Owned, Staged};
use crate::io::session::Session;
use crate::model::{artifact, linux};

/// A folder's top checksum file and its signature, which belong to whichever command wrote there last.
pub(crate) struct Seal<'a> {
    pub folder: &'a Path,
    pub name: &'static str,
    pub key: Option<&'a SigningKey>,
}

impl Seal<'_> {
    pub fn owned(&self) -> Owned {
        [self.name.to_owned(), self.signature_name()].map(|name| (name, None)).into()
    }

    fn signature_name(&self) -> String {
        format!("{}.sig", self.name)
    }

    /// Without a key, an earlier signature stays while it is still true.
    fn signature_of(&self, text: &[u8]) -> Option<Vec<u8>> {
        match self.key {
            Some(key) => Some(key.sign(text)),
            None if std::fs::read(self.folder.join(self.name)).ok()? != text => None,
            None => std::fs::read(self.folder.join(self.signature_name())).ok(),
        }
    }

    /// Whether a seal for these files would have a signature.
    pub fn would_sign(&self, files: &[Staged]) -> bool {
        self.signature_of(&checksums_of(files, "")).is_some()
    }

    /// Stages the signature and then the checksum file, which must arrive last.
    pub fn stage(&self, output: &Output, text: Vec<u8>) -> Result<Vec<Staged>> {
        let signature = self.signature_of(&text).map(|signature| output.stage(&self.signature_name(), signature));
        signature.into_iter().chain([output.stage(self.name, text)]).collect()
    }

    /// The folder's files as they are now, apart from the seal and from those that `is_wanted` refuses.
    pub fn present_files(&self, session: &Session, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<Staged>> {
        let folder = Folder::at(self.folder)?;
        let mut files = Vec::new();
        for entry in folder.files().filter(|it| it.size.is_some() || matches!(it.content, Content::Unreadable(_))) {
            let name = relative(&entry.path, self.folder);
            let name = name.to_str().context(|| format!("the name of {:?} is not UTF-8", entry.path))?;
            if is_wanted(name) && !self.owned().contains_key(name) {
                files.push((name.to_owned(), entry));
            }
        }
        let size = files.iter().filter_map(|(_, entry)| entry.size).sum();
        let task = session.report.task("Taking checksums", Some(size));
        let files = parallel::map(parallel::cores(), &files, |(name, entry)| {
            let staged = in_place(session, name, entry);
            task.advance(entry.size.unwrap_or(0));
            staged
        });
        collect_all(files, |count| format!("{count} files cannot be sealed"))
    }
}

fn in_place(session: &Session, name: &str, entry: &Entry) -> Result<Staged> {
    if let (Content::Unreadable(error), None) = (&entry.content, entry.size) {
        return Err(error.clone().context(entry.path.display()));
    }
    let blob = session.store.file(&entry.path)?;
    let is_read_back = Line::parse(&format!("{}  {name}", blob.digest.hex())).is_some_and(|line| line.name == name);
    if !is_read_back || name.contains(|c: char| c.is_control() || c == '\\') {
        bail!("a checksum file cannot hold the name {name:?}"; "rename the file");
    }
    let file = OutputFile { name: name.to_owned(), size: blob.size, sha256: blob.digest.hex() };
    Ok(Staged { file, path: entry.path.clone() })
}

/// The checksum file for those of `files` whose names start with `prefix`, by the rest of their names.
pub(crate) fn checksums_of(files: &[Staged], prefix: &str) -> Vec<u8> {
    checksums::text(files.iter().filter_map(|it| Some((it.file.name.strip_prefix(prefix)?, &*it.file.sha256))))
}

/// Each installer's folder in a kit, with a slash, and the name of the checksum file that it reads there.
pub(crate) fn installer_checksums(kit: &KitRecord) -> Vec<(String, String)> {
    let linux = kit.architectures.iter().map(|it| (format!("linux-{it}/"), linux::checksums(it)));
    linux.chain(kit.windows.iter().map(|it| (format!("windows-{it}/"), artifact::CHECKSUMS.to_owned()))).collect()
}
