//! One outside thing each: the cache, compression, publishing, HTTP, registries, tar files, executables and git.

pub(crate) mod archive;
pub(crate) mod cosign;
pub(crate) mod exe;
pub(crate) mod file_kind;
pub(crate) mod flags;
pub(crate) mod git;
pub(crate) mod net;
pub(crate) mod node_config;
pub(crate) mod output;
pub(crate) mod pack;
pub(crate) mod registry;
pub(crate) mod session;
pub(crate) mod slices;
pub(crate) mod store;
