//! The images that users bring: their lists, their Kubernetes YAML and their archives.

pub(crate) mod archives;
pub(crate) mod inputs;
pub(crate) mod list;
mod objects;
mod pause;
