//! Git LFS leaves a small pointer in place of each file whose content it has not fetched.

use std::fmt::Display;
use std::path::Path;

use crate::Result;
use crate::base::error::bail;

const POINTER_START: &[u8] = b"version https://git-lfs.github.com/spec/";

/// A pointer is smaller than this.
const POINTER_LIMIT: u64 = 1024;

/// `name` is what the error calls the file.
pub(crate) fn refuse_pointer(file: &Path, name: impl Display) -> Result<()> {
    let is_small = file.metadata().is_ok_and(|file| file.len() < POINTER_LIMIT);
    if is_small && fs_err::read(file)?.starts_with(POINTER_START) {
        bail!(
            "{name} is a Git LFS pointer, and not the file that it stands for";
            "install Git LFS and run `git lfs pull`; for a download, use the URL of the file itself"
        );
    }
    Ok(())
}
