//! An archive that is cut into slices, `NAME.001`, `NAME.002` and so on, because it is too large for its medium.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::base::shell::quoted_path;
use crate::model::format::Format;

/// Three digits keep a shell's `NAME.*` in the right order.
pub(crate) const LIMIT: usize = 999;

pub(crate) fn slice_of(whole: &Path, number: usize) -> PathBuf {
    whole.with_added_extension(format!("{number:03}"))
}

/// The shell command that makes the file `name` of its slices.
pub(crate) fn join_command(name: &str) -> String {
    format!("cat {0}.[0-9][0-9][0-9] > {0}", quoted_path(name))
}

/// The archive that `path` is a slice of.
pub(crate) fn whole_of(path: &Path) -> Option<PathBuf> {
    let (number, whole) = (path.extension()?.to_str()?, path.with_extension(""));
    let is_number = number.len() == 3 && number.bytes().all(|c| c.is_ascii_digit());
    (is_number && Format::of_name(whole.to_str()?).is_some()).then_some(whole)
}

/// Whether the archive is there, whole or in slices.
pub(crate) fn exists(whole: &Path) -> bool {
    whole.exists() || slice_of(whole, 1).exists()
}

/// The slices that lie beside `whole`, up to the first gap.
pub(crate) fn of(whole: &Path) -> Vec<PathBuf> {
    (1..=LIMIT).map(|number| slice_of(whole, number)).take_while(|slice| slice.exists()).collect()
}

/// Opens a file, or else its slices as one stream, and gives its size too.
pub(crate) fn open(whole: &Path) -> io::Result<(Box<dyn Read + Send>, u64)> {
    if whole.exists() || !exists(whole) { join(&[whole.to_owned()]) } else { join(&of(whole)) }
}

pub(crate) fn join(files: &[PathBuf]) -> io::Result<(Box<dyn Read + Send>, u64)> {
    let mut joined: Box<dyn Read + Send> = Box::new(io::empty());
    let mut size = 0;
    for file in files {
        let file = File::open(file)?;
        size += file.metadata()?.len();
        joined = Box::new(joined.chain(file));
    }
    Ok((joined, size))
}
