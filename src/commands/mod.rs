//! One module for each command.

pub(crate) mod airgap;
pub(crate) mod apply;
pub(crate) mod build;
pub(crate) mod cache;
pub(crate) mod delta;
pub(crate) mod diff;
pub(crate) mod doctor;
pub(crate) mod init;
pub(crate) mod inspect;
pub(crate) mod kit;
pub(crate) mod lock;
pub(crate) mod plan;
pub(crate) mod push;
pub(crate) mod recipe;
#[cfg(test)]
mod schema;
pub(crate) mod seal;
pub(crate) mod vendor;
pub(crate) mod verify;
