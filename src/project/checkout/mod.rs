//! Derives a recipe from an RKE2 checkout, by reading its scripts and Dockerfiles as data.
//!
//! `shell`, `programs`, `disk`, `host` and `dockerfile` follow those files without running anything. `agent`,
//! `stamps`, `bundle`, `go_pin` and `runtime` each take one part of the recipe from what that leaves behind.

mod agent;
mod bundle;
mod call;
mod disk;
mod dockerfile;
mod go_build;
mod go_pin;
mod host;
mod path;
mod pattern;
mod programs;
mod reader;
mod runtime;
mod sample;
mod shell;
mod stamps;
mod syntax;
#[cfg(test)]
mod tests;
mod unknown;

use std::collections::BTreeMap;
use std::path::Path;

use agent::AgentBuild;
use host::{Host, Overrides};
use reader::Reader;
use sample::{Runs, Sample};
use shell::Shell;
use unknown::{Known, Unknown, known};

use crate::base::env::Env;
use crate::model::recipe::{AgentRecipe, Entry, FORMAT, ImageRecipe, OVERLAY, Overlay, Recipe};
use crate::model::version::Version;
use crate::{Error, Result};

const VERSION_SCRIPT: &str = "scripts/version.sh";

pub(crate) struct Derived {
    pub recipe: Recipe,
    /// Where the pin came from, such as `Dockerfile:14`.
    pub go_pin: String,
    /// The checkout's files that were read, relative and sorted.
    pub read: Vec<String>,
    /// The environment variables that changed the recipe.
    pub overrides: Vec<String>,
    /// The image's entries that are right only if their wildcard fits no folder, whose contents Docker would copy.
    pub for_files_only: Vec<Entry>,
}

pub(crate) fn is_checkout(root: &Path) -> bool {
    let has = |file: &str| root.join(file).is_file();
    has(VERSION_SCRIPT) && (has(agent::SCRIPT) || has(runtime::FILE))
}

/// What the build files say, before the overlay is laid over it. They may leave open what the overlay gives.
///
/// Reads files only: no git, no process and no network.
pub(crate) fn derive(root: &Path, env: &Env, overlay: &Overlay) -> Result<Derived> {
    let (reader, variables) = (Reader::new(root), Overrides::new(env));
    let outcome = read(&reader, &variables, overlay);
    let mut overrides = Vec::new();
    for name in variables.asked() {
        let without = Overrides::new(&env.filtered(|other| other != name));
        if read(&Reader::new(root), &without, overlay) != outcome {
            overrides.push(name);
        }
    }
    match outcome {
        Ok((recipe, go_pin)) => {
            let mut for_files_only = recipe.image.files.clone();
            for_files_only.retain(|entry| reader.is_copied_wildcard(&entry.source));
            Ok(Derived { recipe, go_pin, read: reader.files_read(), overrides, for_files_only })
        }
        Err(unknown) => Err(refusal(unknown, &overrides, reader.is_file(OVERLAY))),
    }
}

fn refusal(unknown: Unknown, overrides: &[String], has_overlay: bool) -> Error {
    let mut error = Error::new(format!("{}: {}", unknown.place, unknown.reason));
    for name in overrides {
        error = error.hint(format!("{name} is set in the environment; try without it"));
    }
    if let Some(fix) = unknown.fix {
        let lines = if has_overlay { fix.into() } else { format!("format = {FORMAT}\n{fix}") };
        error = error.hint(format!("put these lines in {OVERLAY}, at the top of the checkout:\n{lines}"));
    }
    error.hint(
        "as a last resort, run `rke2-xtask recipe > recipe.toml` on an unmodified tree, edit that file, \
         and build with `--recipe recipe.toml`",
    )
}

/// The recipe, and the place of the Go pin.
fn read(reader: &Reader, overrides: &Overrides, overlay: &Overlay) -> Known<(Recipe, String)> {
    let (sample, prepare) = (&Sample::untagged(), &overlay.prepare);
    let host = Host { reader, overrides, sample, overlay, prepare, may_add_commands: true };
    let kubernetes = kubernetes(&host)?;
    let (go, go_pin) = match (go_pin::read(reader), &overlay.go) {
        (Err(_), Some(go)) => (go.clone(), OVERLAY.to_owned()),
        (pin, _) => pin?,
    };
    let samples = Sample::all(&kubernetes);

    let builds = Runs::of(&samples, |sample| agent::read(&Host { sample, ..host }))?;
    let AgentBuild { prepare, compile } = builds.first();
    builds.agree(&compile.place, "how the agent is compiled", |build| (&build.prepare, &build.compile.settings))?;
    let stamps::StampTemplates { templates, repository, registry, pause } = stamps::read(&builds, &go, overlay)?;
    let agent = AgentRecipe { stamps: templates, ..compile.settings.clone() };

    let host = Host { prepare, may_add_commands: false, ..host };
    let bundles = Runs::of(&samples, |sample| bundle::read(&Host { sample, ..host }, &compile.output))?;
    let (bundle, packed_at) = bundles.first().clone();
    bundles.agree(&packed_at, "the bundle", |(bundle, _)| bundle)?;

    let images = Runs::of(&samples, |sample| runtime::read(&Host { sample, ..host }, &kubernetes))?;
    let (labels, files) = (runtime::labels(&images, overlay)?, runtime::files(&images)?);
    let image = ImageRecipe { repository, registry, pause, cni: None, remove: Vec::new(), labels, files };

    reader.check()?;
    let (prepare, mirrors) = (prepare.clone(), BTreeMap::new());
    let recipe = Recipe { format: FORMAT, kubernetes, go, prepare, lock: None, mirrors, agent, bundle, image };
    // Files were checked where they were found, so a fault that is left lies in the `go build` command.
    recipe.check().map_err(|fault| Unknown::at(&compile.place, fault))?;
    Ok((recipe, go_pin))
}

fn kubernetes(host: &Host) -> Known<String> {
    const NAME: &str = "KUBERNETES_VERSION";
    let mut shell = Shell::on(host)?;
    shell.run_file(VERSION_SCRIPT)?;
    let version = shell.variable(NAME).unwrap_or_default();
    known(&version).map_err(|unknown| unknown.needed_for(NAME))?;
    if Version::parse(&version).is_some() {
        return Ok(version);
    }
    let line = host.reader.text(VERSION_SCRIPT)?.lines().position(|line| line.contains(&format!("{NAME}=")));
    let place = format!("{VERSION_SCRIPT}:{}", 1 + line.unwrap_or(0));
    Err(Unknown::at(&place, format!("{NAME} is {version:?}, and not a version such as v1.34.2")))
}
