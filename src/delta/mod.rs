//! Deltas: what must travel to turn one archive or folder into another. `docs/reference/delta-format.md` describes the file.
//!
//! Both sides undo the compression of their files, and cut what is inside into *chunks*: large files, and runs of small
//! ones. A chunk that the old side lacks travels as a *patch* against the chunks that it resembles. Each new file is
//! then joined from *pieces*, which are copied from an old file or compressed again from chunks. What others
//! have compressed with deflate is *opened*: its content travels in that way too, with *hints* that give its very bytes.

mod base;
mod chunks;
mod container;
mod deflate;
mod facts;
mod index;
mod make;
mod patches;
mod pieces;
mod pool;
mod rebuild;
mod scan;
mod sections;
mod split;
#[cfg(test)]
mod tests;
mod tree;

pub(crate) use container::{Delta, is_delta};
pub use facts::{DeltaFacts, WrittenDelta};
pub(crate) use index::Method;
pub(crate) use make::make;
pub(crate) use rebuild::Rebuild;
pub(crate) use tree::{Tree, TreeFile, check_outside};

use crate::base::parallel;

/// What a delta may ask of the tool that applies it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct FarSide {
    /// To compress with our own encoders, whose bytes depend on the versions of their libraries.
    pub may_compress: bool,
    /// To make others' deflate streams from hints, which takes format 2.
    pub may_deflate: bool,
}

/// What the threads may take between them, which leaves `delta` under 1 GiB and `apply` under 400 MiB.
const MAKE_MEMORY: u64 = 800 << 20;
const APPLY_MEMORY: u64 = 330 << 20;
/// About the most memory that reading one file takes, nearly all of it for zstd's window.
const SCAN_MEMORY: u64 = 48 << 20;

/// How many jobs of `each` bytes may run at once in `budget` bytes of memory.
fn workers(budget: u64, each: u64) -> usize {
    parallel::cores().min((budget / each) as usize).max(1)
}
