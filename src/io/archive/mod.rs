//! Tar files and their compression formats.

mod format;
mod frames;
mod walk;

pub(crate) use crate::model::format::Format;
pub(crate) use format::decompress;
pub(crate) use frames::{Frame, Unpacker};
pub(crate) use walk::{End, Member, MemberKind, Whiteout, clean, confined, unpack, walk};
