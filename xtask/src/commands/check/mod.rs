//! `inspect`, `diff`, `verify` and `doctor`.

mod diff;
mod doctor;
mod findings;
mod inspect;
mod verify;

pub use rke2_build::count;
use rke2_build::{DoctorOptions, Session, VerifyOptions};

use super::Outcome;
use crate::ui::{Ui, plain};

#[derive(clap::Subcommand)]
pub enum Check {
    /// Show what an exe or bundle asks for, or what an archive or delta holds
    Inspect(inspect::InspectArgs),
    /// Show what changed between two builds, kits, archives or exes
    Diff(diff::DiffArgs),
    /// Check that Linux and Windows nodes will start from a kit or other files
    Verify(VerifyOptions),
    /// Check this machine, and look for known faults in a checkout, an exe, a config or a log
    Doctor(DoctorOptions),
}

impl Check {
    pub fn run(self, session: &Session, ui: &Ui) -> Outcome {
        match self {
            Self::Inspect(arguments) => arguments.run(session, ui),
            Self::Diff(arguments) => arguments.run(session, ui),
            Self::Verify(options) => verify::run(&options, session, ui),
            Self::Doctor(options) => doctor::run(&options, session, ui),
        }
    }
}
