//! OLD or NEW as a delta names it: each file by its path from the top.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::index::{Side, is_label, is_plain_path};
use crate::Result;
use crate::base::digest::Digest;
use crate::base::error::{Context, bail};
use crate::folder::{Content, Entry, Folder};
use crate::io::archive::Format;
use crate::io::file_kind::FileKind;

pub(crate) struct Tree {
    pub root: PathBuf,
    pub is_folder: bool,
    /// In the order of their paths, but with zstd archives first. They are the quickest source of shared content.
    pub files: Vec<TreeFile>,
    pub folders: Vec<String>,
    folder: Folder,
}

pub(crate) struct TreeFile {
    /// From the top of the folder, or the name of a lone file.
    pub path: String,
    pub location: PathBuf,
    pub size: u64,
    pub is_executable: bool,
    /// Only such a file means the same in other bytes. It is known once [`Tree::note_archives`] has run.
    pub holds_images: bool,
}

impl Tree {
    pub fn read(root: &Path) -> Result<Self> {
        let folder = Folder::at(root)?;
        let is_folder = root.is_dir();
        let top = if is_folder { root } else { root.parent().unwrap_or(root) };
        let mut files = Vec::new();
        for Entry { path, size, is_executable, content, .. } in folder.files() {
            if let Some(size) = *size {
                files.push(TreeFile {
                    path: below(top, path)?,
                    location: path.clone(),
                    size,
                    is_executable: *is_executable,
                    holds_images: false,
                });
            } else if let Content::Unreadable(error) = content {
                return Err(error.clone().context(path.display()));
            }
        }
        files.sort_by_key(|file| Format::of_name(&file.path) != Some(Format::Zstd));
        let folders = folder.subfolders.iter().map(|path| below(top, path)).collect::<Result<_>>()?;
        Ok(Self { root: root.to_owned(), is_folder, files, folders, folder })
    }

    /// Both sides, which must be of one kind.
    pub fn read_pair(old: &Path, new: &Path) -> Result<(Self, Self)> {
        let (old, new) = (Self::read(old)?, Self::read(new)?);
        if old.is_folder != new.is_folder {
            let (folder, file) = if old.is_folder { (&old, &new) } else { (&new, &old) };
            bail!(
                "{} is a folder, and {} is a file", folder.root.display(), file.root.display();
                "name two archives, two build folders or two kits"
            );
        }
        Ok((old, new))
    }

    /// `read` is the same folder, with its files read.
    pub fn note_archives(&mut self, read: &Folder) {
        let archives: BTreeSet<&PathBuf> = read.archives().map(|archive| &archive.entry.path).collect();
        for file in &mut self.files {
            file.holds_images = archives.contains(&file.location);
        }
    }

    pub fn size(&self) -> u64 {
        self.files.iter().map(|file| file.size).sum()
    }

    pub fn side(&self) -> Side {
        let whole = std::path::absolute(&self.root).unwrap_or_default();
        let name = whole.file_name().unwrap_or_default().to_string_lossy().replace(char::is_control, "?");
        let version = self.record().and_then(|entry| match &entry.content {
            Content::Kit(kit) => Some(kit.release.clone()),
            _ => Some(entry.build_record()?.version.clone()),
        });
        Side { name, version: version.filter(|version| is_label(version)) }
    }

    /// The file in which a kit or build says what it is.
    pub fn record(&self) -> Option<&Entry> {
        self.folder.files().filter(|it| it.kind == FileKind::Record && it.path.parent() == Some(&self.root)).last()
    }

    /// The digests that the checksum files vouch for.
    pub(super) fn vouched(&self) -> BTreeSet<Digest> {
        self.folder.files().filter_map(Entry::checksum_file).flat_map(|file| &file.lines).map(|it| it.digest).collect()
    }
}

fn below(top: &Path, path: &Path) -> Result<String> {
    let name = path.strip_prefix(top).ok().and_then(Path::to_str).filter(|name| is_plain_path(name));
    Ok(name.context(|| format!("the name of {path:?} is not plain text; rename it"))?.to_owned())
}

/// An output must not change an input.
pub(crate) fn check_outside(out: &Path, input: &Path) -> Result<()> {
    let whole = std::path::absolute(out)?;
    let existing = whole.ancestors().find_map(|path| path.canonicalize().ok()).unwrap_or_default();
    if existing.starts_with(input.canonicalize().context(|| format!("cannot read {}", input.display()))?) {
        bail!("writing {} would change {}", out.display(), input.display(); "give --out a place outside it");
    }
    Ok(())
}
