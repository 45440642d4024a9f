//! `recipe`: printing what a project builds.

use crate::Result;
use crate::io::session::Session;
use crate::project::tree::Project;

/// The project's recipe as TOML, which `--recipe` takes back.
pub fn recipe(session: &Session) -> Result<(String, serde_json::Value)> {
    let project = Project::load(session, None)?;
    project.compare_with_checkout(session)?;
    let recipe = project.recipe;
    Ok((recipe.to_toml()?, serde_json::to_value(&recipe)?))
}
