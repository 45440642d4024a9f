//! Paths on the pretended disk.

use super::unknown::{known, known_start};

/// A path's folder and last part.
pub(super) fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// The absolute path, with no `.` or `..`, that `path` means in `folder`.
pub(super) fn join(folder: &str, path: &str) -> String {
    // A path that starts with an unknown value may be absolute.
    let folder = if path.starts_with('/') || known_start(path).is_empty() && !path.is_empty() { "" } else { folder };
    let mut parts = Vec::new();
    for part in folder.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_none_or(|last: &&str| known(last).is_ok()) => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    format!("/{}", parts.join("/"))
}
