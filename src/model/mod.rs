//! Values and rules, with no I/O: image names and documents, versions, the recipe, and what a node demands.

pub(crate) mod archive_name;
pub(crate) mod artifact;
pub(crate) mod document;
pub(crate) mod format;
pub(crate) mod go_flags;
pub(crate) mod go_version;
pub(crate) mod linux;
pub(crate) mod name;
pub(crate) mod name_filter;
pub(crate) mod node;
pub(crate) mod oci;
pub(crate) mod pins;
pub(crate) mod platform;
pub(crate) mod recipe;
pub(crate) mod signature;
pub(crate) mod version;
