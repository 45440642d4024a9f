//! One family of the node's rules each.

pub(super) mod agent;
pub(super) mod archives;
mod blobs;
pub(super) mod config;
pub(super) mod files;
mod installers;
pub(super) mod linux;
pub(super) mod lists;
mod names;
pub(super) mod pods;
mod requests;
mod runtime;
mod stream;
pub(super) mod windows;
