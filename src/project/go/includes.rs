//! The files that assembly and C code include. Go neither lists these nor notices when they change.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::walk::files_below;
use crate::base::files::folder_of;

/// What cgo can include or link from any folder.
const C_FILES: [&str; 13] = ["c", "cc", "cpp", "cxx", "h", "hh", "hpp", "hxx", "inc", "a", "o", "lib", "def"];

/// What a package's `source` names in `#include` and `#cgo` lines, and what those files include in turn.
pub(super) fn named_by(source: &Path) -> BTreeSet<PathBuf> {
    let package = folder_of(source);
    let mut named = BTreeSet::new();
    // Real paths, so that two headers which include each other by way of `..` are read once.
    let mut visited = BTreeSet::new();
    let mut pending = vec![source.to_owned()];
    while let Some(file) = pending.pop() {
        if !file.canonicalize().is_ok_and(|real| visited.insert(real)) || has_suffix(&file, &["a", "o", "lib", "syso"])
        {
            continue;
        }
        for line in String::from_utf8_lossy(&std::fs::read(&file).unwrap_or_default()).lines() {
            let Some((_, directive)) = line.split_once('#') else { continue };
            let directive = directive.trim_start();
            let mut found = Vec::new();
            if let Some(flags) = directive.strip_prefix("cgo ") {
                found = named_by_flags(package, flags);
            } else if let Some(name) = directive.strip_prefix("include").and_then(|rest| rest.split('"').nth(1)) {
                // C looks beside the including file, and Go's assembler in the package's folder.
                found = vec![folder_of(&file).join(name), package.join(name)];
                found.retain(|file| file.is_file());
            }
            named.extend(found.clone());
            pending.extend(found);
        }
    }
    named
}

/// The files, and the C files of the folders, that a `#cgo` line names by a path from the package's folder.
fn named_by_flags(package: &Path, flags: &str) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for word in flags.split_whitespace() {
        let path = match (word.split_once("${SRCDIR}/"), word.strip_prefix("-I").or(word.strip_prefix("-L"))) {
            (Some((_, path)), _) => package.join(path),
            (None, Some(path)) if !path.is_empty() && !path.starts_with('/') => package.join(path),
            _ => continue,
        };
        if path.is_file() {
            files.push(path);
        } else {
            files.extend(c_files_below(&path));
        }
    }
    files
}

pub(super) fn c_files_below(folder: &Path) -> impl Iterator<Item = PathBuf> {
    files_below(folder).into_iter().filter(|file| is_c_file(file))
}

pub(super) fn is_c_file(file: &Path) -> bool {
    has_suffix(file, &C_FILES)
}

pub(super) fn has_suffix(file: &Path, suffixes: &[&str]) -> bool {
    file.extension().is_some_and(|suffix| suffixes.iter().any(|known| suffix == *known))
}
