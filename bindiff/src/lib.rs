//! Binary differences between two builds of a program.
//!
//! A rebuilt program is mostly the old one with its addresses shifted. So a patch copies stretches of the base that
//! are only nearly right, and then corrects them, with a model that learns how the addresses moved.
//!
//! Compression hides that likeness, so [`deflate`] makes others' compressed bytes again from their content.
//!
//! This is a crate of its own so that it is optimised in every profile. For the same reason nothing public is generic:
//! generic code would be compiled in the caller, with the caller's settings. It starts no threads. Callers cut the
//! target into segments, and work on as many at once as they like.

mod addresses;
mod coder;
mod corrections;
pub mod deflate;
mod index;
mod matches;
mod records;
mod segment;
mod similar;
#[cfg(test)]
mod tests;

pub use corrections::Content;
pub use index::{BASE_LIMIT, Index};
pub use segment::{apply, diff};
pub use similar::{Library, Sketch};
