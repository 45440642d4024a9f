//! What any program needs: errors, events, the environment, digests, small files and threads.

pub(crate) mod checksums;
pub(crate) mod digest;
pub(crate) mod env;
pub(crate) mod error;
pub(crate) mod event;
pub(crate) mod files;
pub(crate) mod fingerprint;
pub(crate) mod parallel;
#[cfg(test)]
pub(crate) mod property;
pub(crate) mod secret;
pub(crate) mod shell;
pub(crate) mod text;
pub(crate) mod time;
pub(crate) mod yaml;
pub(crate) mod yaml_value;
