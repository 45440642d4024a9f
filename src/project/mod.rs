//! From a tree to a plan: the checkout, Go, the sources of files, and the lock.

pub(crate) mod checkout;
pub(crate) mod go;
pub(crate) mod lock;
pub(crate) mod pinning;
pub(crate) mod plan;
pub(crate) mod prepare;
pub(crate) mod snapshot;
pub(crate) mod source;
pub(crate) mod tree;
pub(crate) mod vendored;
pub(crate) mod version;
