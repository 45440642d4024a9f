//! Which files some paths stand for.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::entry::is_hidden;
use super::records::{self, KIT_CHECKSUMS, KIT_RECORD};
use super::{Content, Entry, Folder, Origin, is_litter, place_of};
use crate::Result;
use crate::base::checksums::SET_SUFFIX;
use crate::base::error::Context;
use crate::base::files::folder_of;
use crate::io::file_kind::{FileKind, name_of};
use crate::io::output::{STAGING, check_whole};
use crate::io::slices;
use crate::model::archive_name::ArchiveName;
use crate::model::{artifact, linux};

impl Folder {
    /// A kit's record stands for the kit, the checksum file of a set for the set, and a slice for its archive.
    pub(super) fn add_named(&mut self, path: &Path) -> Result<()> {
        let name = name_of(path);
        if [KIT_RECORD, KIT_CHECKSUMS].contains(&name.as_str()) && path.is_file() && records::is_kit(folder_of(path)) {
            return self.add(folder_of(path), Origin::Named);
        }
        self.add_with_slices(&slices::whole_of(path).unwrap_or(path.to_owned()), Origin::Named)?;
        if name.ends_with(SET_SUFFIX) {
            for line in records::lines_of(path) {
                let listed = path.with_file_name(name_of(line.name.as_ref()));
                if listed.is_file() {
                    self.add(&listed, Origin::Found)?;
                }
            }
        }
        Ok(())
    }

    fn add_with_slices(&mut self, path: &Path, origin: Origin) -> Result<()> {
        let slices = slices::of(path);
        if path.exists() || slices.is_empty() {
            self.add(path, origin)?;
        } else {
            self.entries.push(Entry::new(path, place_of(path), origin));
        }
        slices.iter().try_for_each(|slice| self.add(slice, Origin::Found))
    }

    pub(super) fn add(&mut self, path: &Path, origin: Origin) -> Result<()> {
        let metadata = path.metadata().context(|| format!("cannot read {}", path.display()))?;
        let mut beside = Vec::new();
        if metadata.is_dir() {
            self.walk(path, origin)?;
        } else {
            check_whole(folder_of(path))?;
            self.entries.push(Entry::on_disk(path, place_of(path), origin));
            beside = documents_beside(path);
        }
        // A kit's checksum file speaks for each of its parts too.
        let mut above = path.ancestors().skip(1).take(2);
        beside.extend(above.find(|folder| folder.join(KIT_RECORD).is_file()).map(|kit| kit.join(KIT_CHECKSUMS)));
        for file in beside.into_iter().flat_map(|file| [file.with_added_extension("sig"), file]) {
            if file.is_file() {
                self.entries.push(Entry::on_disk(&file, place_of(&file), Origin::Beside));
            }
        }
        Ok(())
    }

    fn walk(&mut self, root: &Path, origin: Origin) -> Result<()> {
        let top = fs_err::canonicalize(root)?;
        let mut layout: Option<PathBuf> = None;
        for found in WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_content) {
            let path = found.as_ref().map_or_else(|error| error.path().unwrap_or(root), DirEntry::path).to_owned();
            let below = path.strip_prefix(root).unwrap_or(&path);
            let mut entry = Entry::on_disk(&path, top.join(below), if path == root { origin } else { Origin::Found });
            if is_hidden(below) || layout.as_ref().is_some_and(|layout| path.starts_with(layout)) {
                entry.kind = FileKind::Other;
            }
            match found {
                Ok(found) if found.file_type().is_dir() => {
                    check_whole(&path)?;
                    self.subfolders.extend((path != root).then(|| path.clone()));
                    if entry.kind != FileKind::Layout {
                        continue;
                    }
                    layout = Some(path);
                }
                Ok(_) => {}
                Err(_) if is_litter(below) => continue,
                Err(error) => entry.content = Content::Unreadable(error.into()),
            }
            self.entries.push(entry);
        }
        Ok(())
    }
}

fn is_content(found: &DirEntry) -> bool {
    found.depth() == 0 || (found.file_name() != STAGING && !is_litter(found.file_name().as_ref()))
}

/// The files that can speak of `file` from its own folder.
fn documents_beside(file: &Path) -> Vec<PathBuf> {
    let name = name_of(&slices::whole_of(file).unwrap_or(file.to_owned()));
    let mut names = vec![format!("{name}{SET_SUFFIX}"), format!("{name}.sha256sum"), format!("{name}.sig")];
    names.extend(ArchiveName::parse(&name).map(|name| format!("{}{SET_SUFFIX}", name.whole())));
    names.extend(["amd64", "arm64", "s390x"].map(linux::checksums));
    names.extend([KIT_CHECKSUMS, artifact::REPORT, linux::INSTALL_SCRIPT].map(String::from));
    names.iter().map(|name| file.with_file_name(name)).collect()
}
