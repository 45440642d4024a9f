//! The programs that RKE2's agent cannot start without. Which network plugin a node uses is for `verify` to judge.

use crate::Result;
use crate::base::error::bail;
use crate::io::session::Session;
use crate::model::node::AGENT_FILES;
use crate::project::go::GoMod;
use crate::project::source::Files;
use crate::project::tree::Project;

const RKE2_MODULES: [&str; 2] = ["github.com/rancher/rke2", "github.com/k3s-io/k3s"];

/// Judges by go.mod, since `--only images` builds no exe to look at.
pub(super) fn require_in(session: &Session, project: &Project, image: &Files) -> Result<()> {
    let mut absent = Vec::from(AGENT_FILES);
    absent.retain(|name| !image.keys().any(|path| path.eq_ignore_ascii_case(name)));
    if absent.is_empty() {
        return Ok(());
    }
    let module = GoMod::read(&project.root.join(&project.recipe.agent.module))?;
    let modules = Vec::from_iter(module.requirements.iter().chain([&module.path]));
    let is_rke2 = modules.iter().any(|path| RKE2_MODULES.contains(&path.as_str()));
    let is_named_like_rke2 = modules.iter().any(|path| path.ends_with("/rke2") || path.ends_with("/k3s"));
    if (is_named_like_rke2 || project.recipe_file.is_none())
        && let Some(name) = absent.iter().find(|name| project.recipe.image.leaves_out(name))
    {
        bail!("the recipe removes {name}, and RKE2's agent cannot start without it"; "keep or replace that file");
    }
    let names = absent.join(", ");
    if is_rke2 || is_named_like_rke2 && absent.len() < AGENT_FILES.len() {
        bail!(
            "the runtime image has no {names}, and RKE2's agent cannot start without that";
            "add each as an entry of `image.files`; `rke2-xtask recipe` shows where the image's files come from"
        );
    }
    // With neither RKE2's code nor any of its programs, only the name suggests that this is RKE2.
    if is_named_like_rke2 {
        session.report.warn(format!("{} is named like RKE2, but its runtime image has no {names}", module.path));
    }
    Ok(())
}
