//! A program that a script calls, and its answer.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::reader::Reader;
use super::unknown::{Known, Unknown};

/// What a program prints, and whether it succeeds.
pub(super) type Answer = Known<(String, bool)>;

pub(super) struct Call {
    pub program: String,
    pub arguments: Vec<String>,
    pub environment: BTreeMap<String, String>,
    pub folder: String,
    pub place: Rc<str>,
    pub doubt: Option<Unknown>,
    /// How many changes the disk had seen by then.
    pub changes: usize,
    /// The words under which a build runs it before the compile, if it does.
    pub step: Option<Vec<String>>,
}

pub(super) fn not_known(reader: &Reader, program: &str) -> Unknown {
    reader.unknown(format!("what `{program}` prints is not known without running it"))
}
