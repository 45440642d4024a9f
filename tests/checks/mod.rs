//! `inspect`, `verify` and `doctor`.

mod archives;
mod builds;
mod checksums;
pub mod fixture;
mod folders;
mod inspect;
pub mod kits;
mod known_faults;
mod linux_logs;
mod log_history;
pub mod logs;
mod machine;
mod nodes;
mod readers;
mod runtime;
mod site;
