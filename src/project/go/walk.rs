//! Listing the files of a Go module.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

/// The files below `root` that belong to its module, also by way of links. A cache, such as cargo's `target`, does not.
pub(super) fn files_below(root: &Path) -> Vec<PathBuf> {
    let real_root = root.canonicalize().unwrap_or_default();
    let is_outside = |folder: &DirEntry| {
        let path = folder.path();
        let leads_back_up = folder.path_is_symlink() && path.canonicalize().is_ok_and(|to| real_root.starts_with(to));
        leads_back_up || path.ends_with(".git") || ["go.mod", "CACHEDIR.TAG"].iter().any(|it| path.join(it).is_file())
    };
    let walk = WalkDir::new(root).follow_links(true).into_iter();
    let entries = walk.filter_entry(|entry| entry.depth() == 0 || !entry.file_type().is_dir() || !is_outside(entry));
    entries.flatten().filter(|entry| entry.file_type().is_file()).map(DirEntry::into_path).collect()
}
