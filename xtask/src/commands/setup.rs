//! `init` and `completions`.

use std::path::{Path, PathBuf};

use clap::CommandFactory;
use rke2_build::{Session, quoted_path};

use super::Outcome;
use crate::cli::Cli;
use crate::ui::{GOOD, Ui};

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct InitArgs {
    /// Write the sample agent's project into this new or empty folder
    #[arg(long, value_name = "DIR")]
    sample: Option<PathBuf>,
    /// Write two sample releases and a site's config into this new or empty folder
    #[arg(long, value_name = "DIR")]
    sample_releases: Option<PathBuf>,
}

pub fn init(arguments: &InitArgs, session: &Session, ui: &Ui) -> Outcome {
    let (folder, text) = match (&arguments.sample, &arguments.sample_releases) {
        (Some(folder), _) => (folder, rke2_build::init_sample(session, folder).map(|()| project_text(folder))?),
        (_, Some(folder)) => {
            (folder, rke2_build::init_sample_releases(session, folder).map(|()| releases_text(folder))?)
        }
        (None, None) => unreachable!("clap requires one of the two"),
    };
    ui.summary(&serde_json::json!({ "format": 1, "folder": folder.to_string_lossy() }), |_| text)
}

fn project_text(folder: &Path) -> String {
    let folder = quoted_path(folder);
    format!(
        "{GOOD}Wrote{GOOD:#} the sample, which is not RKE2, to {folder}. Build it with:\n  \
         rke2-xtask build-windows --source {folder}"
    )
}

fn releases_text(folder: &Path) -> String {
    let [may, june, config] = ["may", "june", "config.yaml"].map(|name| quoted_path(folder.join(name)));
    format!(
        "{GOOD}Wrote{GOOD:#} two sample releases, which are not RKE2, to {}. Try them with:\n  \
         rke2-xtask kit {may} --site {config} --out kit-may\n  \
         rke2-xtask verify kit-may\n  \
         rke2-xtask kit {june} --site {config} --out kit-june\n  \
         rke2-xtask delta kit-may kit-june --out june.delta",
        quoted_path(folder)
    )
}

pub fn completions(shell: clap_complete::Shell, ui: &Ui) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), env!("CARGO_BIN_NAME"), &mut script);
    // For bash, clap_complete spells the hyphen in our name in two ways, and then finds no command's flags.
    ui.print_file(&String::from_utf8_lossy(&script).replace("rke2__subcmd__xtask", "rke2__xtask"))
}
