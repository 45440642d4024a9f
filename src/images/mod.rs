//! Sets of images, read from an archive, a layout folder or a registry, and written to an archive.

pub(crate) mod attachments;
pub(crate) mod catalog;
pub(crate) mod choose;
pub(crate) mod compose;
pub(crate) mod extracted;
pub(crate) mod flaws;
pub(crate) mod frames;
pub(crate) mod image;
pub(crate) mod layers;
pub(crate) mod load;
mod naming;
pub(crate) mod parts;
pub(crate) mod pull;
pub(crate) mod scan;
pub(crate) mod signatures;
pub(crate) mod source;
pub(crate) mod stored;
pub(crate) mod write;
