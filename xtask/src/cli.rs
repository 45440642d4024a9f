//! The commands, and the options that they all take.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use rke2_build::{
    AirgapOptions, ApplyOptions, BuildOptions, DeltaOptions, InputOptions, KitOptions, PushOptions, SealOptions,
    Settings,
};

use crate::commands::build::VersionFormat;
use crate::commands::{cache, check, setup};

/// Builds RKE2's Windows agent, runtime image and airgap archives on Linux, without Docker.
#[derive(Parser)]
#[command(name = "rke2-xtask", version, max_term_width = 120)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Subcommand)]
pub enum Command {
    /// Build the Windows agent, its runtime image and the airgap archives
    BuildWindows(BuildOptions),
    /// Show what build-windows would do, without building or fetching
    Plan(BuildOptions),
    /// Show the version, runtime image and data folder that a build would get
    Version {
        /// How to print them
        #[arg(long, value_enum, default_value = "text")]
        format: VersionFormat,
        #[command(flatten)]
        build: BuildOptions,
    },
    /// Write the sample as a project to build, or as releases to make kits from
    Init(setup::InitArgs),
    /// Print a checkout's build as a recipe that --recipe takes
    Recipe,
    /// Put everything that an offline site needs into one checked folder
    Kit(KitOptions),
    /// Pack image lists into an archive for an offline site
    Airgap(AirgapOptions),
    /// Send archives, or a build, to a registry
    Push(PushOptions),
    /// Write the least that must travel to turn an archive, build or kit into the next one
    Delta(DeltaOptions),
    /// Make the next archive, build or kit from the last one and a delta
    Apply(ApplyOptions),
    #[command(flatten)]
    Check(check::Check),
    /// Pin every download, image and compiler in a lock file
    Lock(InputOptions),
    /// Write one checksum file for everything in a folder, and sign it
    Seal(SealOptions),
    /// Gather Go, its modules, downloads and images, for a build with no network
    Vendor {
        /// The folder to write, or an earlier vendor folder to replace
        dir: PathBuf,
        #[command(flatten)]
        inputs: InputOptions,
    },
    /// Show the cache's size, prune it or empty it
    Cache {
        #[command(subcommand)]
        action: Option<cache::Action>,
    },
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
#[command(next_help_heading = "Options for every command")]
pub struct Global {
    #[command(flatten)]
    pub settings: Settings,
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// End with a table of where the time went
    #[arg(long, global = true)]
    pub timings: bool,
    /// Show no progress and no summary
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    pub quiet: bool,
    /// Show each step in detail
    #[arg(short, long, global = true)]
    pub verbose: bool,
}
