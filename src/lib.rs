//! Builds RKE2's Windows agent, its runtime image and airgap archives on Linux, without Docker.
//!
//! This library is internal to `rke2-xtask`, and changes freely. Each command is one function that takes a [`Session`].
//! `docs/reference/architecture.md` is the map.

#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]
#![warn(clippy::print_stdout, clippy::print_stderr)]

mod base;
mod commands;
mod delta;
mod folder;
mod images;
mod io;
mod logs;
mod model;
mod node;
mod project;
mod workloads;

pub use base::error::{Error, Result};
pub use base::event::Event;
pub use base::shell::{quoted, quoted_path};
pub use base::text::count;
pub use commands::airgap::{AirgapOptions, Packed, airgap};
pub use commands::apply::{Applied, ApplyOptions, apply};
pub use commands::build::{Built, build};
pub use commands::cache::{CacheUsage, cache_usage, prune_cache};
pub use commands::delta::{DeltaOptions, delta};
pub use commands::diff::{Change, Detail, Differences, diff};
pub use commands::doctor::{DoctorOptions, doctor};
pub use commands::init::{init_sample, init_sample_releases};
pub use commands::inspect::{ArchiveFacts, ImageFacts, Inspection, inspect};
pub use commands::kit::{Kit, KitOptions, kit};
pub use commands::lock::lock;
pub use commands::plan::{identify, plan};
pub use commands::push::{PushOptions, PushStatus, Pushed, push};
pub use commands::recipe::recipe;
pub use commands::seal::{SealOptions, Sealed, seal};
pub use commands::vendor::vendor;
pub use commands::verify::{Verification, VerifyOptions, verify};
pub use delta::DeltaFacts;
pub use folder::records::{Group, KitRecord, LeftOut};
pub use io::exe::AgentFacts;
pub use io::output::OutputFile;
pub use io::session::{Session, Settings};
pub use node::{Finding, Refusal, Severity, Signature, Upgrade};
pub use project::pinning::Locked;
pub use project::plan::{BuildOptions, Identity, InputOptions, Plan};
pub use workloads::deployment::InputCount;
