//! What a checkout's build files say, but a recipe file or an overlay keeps out of the build.

use super::{Project, read_overlay};
use crate::base::env::Env;
use crate::base::error::bail;
use crate::base::files::relative;
use crate::model::recipe::{Entry, OVERLAY, Overlay, Recipe, Source};
use crate::project::checkout;
use crate::project::go::Pin;
use crate::{Error, Result};

/// The warning for a recipe file that takes the place of a checkout's build files, and lacks something that they say.
pub(super) fn recipe_file(project: &Project, env: &Env) -> Result<Option<String>> {
    let Some(file) = project.recipe_file.as_ref().filter(|_| checkout::is_checkout(&project.root)) else {
        return Ok(None);
    };
    let name = relative(file, &project.root).display().to_string();
    let plain = match current(project, &Env::default()) {
        Ok(plain) => plain,
        Err(error) => return Ok(Some(format!("cannot tell whether {name} has fallen behind the checkout: {error}"))),
    };
    let lines = lacking(&project.recipe, &plain);
    if lines.is_empty() {
        return Ok(None);
    }
    // The recipe may have been printed under the present variables, such as REPO.
    let overridden = current(project, env).unwrap_or_else(|_| plain.clone());
    if lacking(&project.recipe, &overridden).is_empty() {
        return Ok(None);
    }
    let kubernetes = &project.recipe.kubernetes;
    if *kubernetes != plain.kubernetes && *kubernetes != overridden.kubernetes {
        bail!(
            "{name} is for Kubernetes {kubernetes}, but the checkout is for {}", plain.kubernetes;
            "bring the recipe up to date, or delete it and keep only your own changes, in {OVERLAY}"
        );
    }
    Ok(Some(format!(
        "{name} has fallen behind the checkout's build files, and is built as it stands. To follow the checkout, \
         keep only your own changes, in {OVERLAY}. The checkout now says:\n  {}",
        lines.join("\n  ")
    )))
}

/// The recipe that the checkout's build files and its overlay give.
pub(super) fn current(project: &Project, env: &Env) -> Result<Recipe> {
    let overlay = read_overlay(&project.root)?.unwrap_or_default();
    let mut recipe = checkout::derive(&project.root, env, &overlay)?.recipe;
    overlay.lay_over(&mut recipe)?;
    Ok(recipe)
}

/// What `now` says and `old` does not. What `old` adds is its author's choice.
fn lacking(old: &Recipe, now: &Recipe) -> Vec<String> {
    let said = statements(old);
    let mut lines: Vec<String> = statements(now).into_iter().filter(|line| !said.contains(line)).collect();
    for entry in now.bundle.files.iter().chain(&now.image.files) {
        if !old.bundle.files.iter().chain(&old.image.files).any(|own| is_same_file(own, entry)) {
            lines.push(format!("{} comes from {}", entry.to, origin(&entry.source)));
        }
    }
    lines
}

/// A recipe's settings, one to a line, apart from its files and its image's name.
fn statements(Recipe { kubernetes, go, prepare, agent, image, .. }: &Recipe) -> Vec<String> {
    let mut lines = vec![format!("Kubernetes is {kubernetes}"), format!("Go is {go}")];
    lines.push(format!("the agent is {} in {}, with cgo = {}", agent.package, agent.module, agent.cgo));
    lines.extend(prepare.iter().map(|words| format!("`{}` runs before the compile", words.join(" "))));
    lines.extend(agent.tags.iter().map(|tag| format!("the build tag {tag} is set")));
    lines.extend(agent.ldflags.iter().chain(&agent.gcflags).map(|flag| format!("the flag {flag} is set")));
    lines.extend(agent.env.iter().map(|(name, value)| format!("{name} is {value}")));
    for (name, value) in agent.stamps.iter().chain(&image.labels) {
        lines.push(format!("{name} is {}", String::from(value.clone())));
    }
    lines.extend(image.pause.iter().map(|pause| format!("the pause image is {pause}")));
    lines
}

/// A checksum that only the recipe file has makes no difference.
fn is_same_file(old: &Entry, now: &Entry) -> bool {
    let (Some(had), Some(has)) = (old.source.download(), now.source.download()) else { return old == now };
    let is_same_content = had.url == has.url && (has.pinned().is_none() || had.pinned() == has.pinned());
    is_same_content && old.to == now.to && old.source.member() == now.source.member()
}

fn origin(source: &Source) -> String {
    match source {
        Source::Path(path) => path.clone(),
        Source::Go(package) => format!("the Go package {}", package.package),
        Source::Url { download, .. } => download.url.clone(),
        Source::Image { image, .. } => image.to_string(),
    }
}

/// The warning for an overlay that hides a newer Go pin.
pub(super) fn older_go(overlay: &Overlay, project: &Project) -> Option<String> {
    let Pin { version: newer, origin } = &project.go;
    let go = overlay.go.as_ref().filter(|go| go.is_older_than(newer))?;
    Some(format!("{OVERLAY} pins {go}, but {origin} has moved on to {newer}"))
}

/// Where `overlay` and `project` hide each other: in a stamp, or in a variable of the environment.
pub(super) fn conflicts(overlay: &Overlay, project: &Project) -> Vec<Error> {
    let mut conflicts = Vec::new();
    for name in project.recipe.agent.stamps.keys().chain(overlay.agent.stamps.keys()) {
        if overlay.agent.ldflags.iter().any(|flag| flag.trim_start_matches("-X=").starts_with(&format!("{name}="))) {
            let conflict = Error::new(format!("the stamp {name} would win over `agent.ldflags` in {OVERLAY}"));
            conflicts.push(conflict.hint("set it in `agent.stamps`, and take it out of `agent.ldflags`"));
        }
    }
    let own = &overlay.image;
    let image = &project.recipe.image;
    for (variable, key, is_hidden) in [
        ("REGISTRY", "registry", own.registry.is_some() && own.registry != image.registry),
        ("REPO", "repository", own.repository.as_ref().is_some_and(|own| *own != image.repository)),
        ("PAUSE_VERSION", "pause", own.pause.is_some() && own.pause != image.pause),
    ] {
        if is_hidden && project.overrides.iter().any(|name| name == variable) {
            let conflict = format!("{variable} is set in the environment, but `image.{key}` in {OVERLAY} disagrees");
            conflicts.push(Error::new(conflict).hint(format!("unset {variable}, or make the two agree")));
        }
    }
    conflicts
}
