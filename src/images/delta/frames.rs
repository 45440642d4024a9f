//! The decoder that a delta reads archives with.

pub(super) use crate::io::archive::{Frame, Unpacker};
