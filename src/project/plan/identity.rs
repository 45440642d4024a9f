//! What makes a build differ from its commit, apart from edited files.

use super::BuildOptions;
use crate::Result;
use crate::base::digest::Digest;
use crate::base::env::Env;
use crate::base::files::relative;
use crate::io::session::Session;
use crate::project::go::{Workspace, WorkspaceChoice};
use crate::project::snapshot::Worktree;
use crate::project::tree::Project;
use crate::project::version::Changes;

/// What sets this build apart from its commit, besides files. `project` is as loaded, before any option.
pub(super) fn add_other_changes(
    session: &Session,
    worktrees: &[Worktree],
    project: &Project,
    options: &BuildOptions,
    changes: &mut Changes,
) -> Result<()> {
    if is_foreign_recipe(session, worktrees, project, options) {
        changes.add("--recipe", Digest::of_json(&project.recipe)?);
    }
    if overrides_change_the_image(project) {
        changes.add(project.overrides.join(", "), Digest::of_json(&project.recipe.image.files)?);
    }
    add_workspace_changes(worktrees, project, changes)?;
    if options.debug {
        changes.add("--debug", "");
    }
    if let Some(go) = &options.inputs.go {
        changes.add("--go", go.trim_start_matches("go"));
    }
    Ok(())
}

/// A go.work file that no commit has is a changed file like any other. These are the choices that no file shows.
fn add_workspace_changes(worktrees: &[Worktree], project: &Project, changes: &mut Changes) -> Result<()> {
    for program in project.programs()? {
        let chosen = program.workspace.as_ref().map(|file| relative(file, &project.root).display().to_string());
        let nearest = project.workspace_of(&program, &WorkspaceChoice::Nearest).ok().flatten();
        let committed = nearest.as_ref().filter(|file| Worktree::is_committed(worktrees, file));
        if program.workspace != nearest && program.workspace.as_ref() != committed {
            changes.add("GOWORK", chosen.clone().unwrap_or("off".into()));
        }
        // What lies outside a source export is surely no part of its commit.
        if let (Some(file), Some(name), []) = (&program.workspace, chosen, worktrees) {
            let Workspace { file, members, replacements } = Workspace::read(file)?;
            let mut paths = members.into_iter().chain(replacements).chain([file]);
            if paths.any(|path| path.canonicalize().is_ok_and(|path| !path.starts_with(&project.root))) {
                changes.add(name, "");
            }
        }
    }
    Ok(())
}

/// Whether `--recipe` could put other content under the name of the project's own image.
fn is_foreign_recipe(session: &Session, worktrees: &[Worktree], project: &Project, options: &BuildOptions) -> bool {
    let (Some(file), Some(_)) = (&project.recipe_file, &options.inputs.recipe) else { return false };
    let own = |env: &Env| Project::at(project.root.clone(), env).ok();
    let owns = [own(&Env::default()), own(&session.env)];
    // What `recipe` printed, unedited, is the same build as the project's own.
    if let Some(same) = owns.iter().flatten().find(|own| own.recipe == project.recipe) {
        return overrides_change_the_image(same);
    }
    // Any other must be committed, and name an image of its own.
    let is_committed = match worktrees {
        [] => file.starts_with(&project.root),
        _ => worktrees.iter().any(|worktree| worktree.files.contains_key(file)),
    };
    !is_committed || owns.iter().flatten().any(|own| own.recipe.image.repository == project.recipe.image.repository)
}

/// Renaming the image, as `REPO` does, is no change. Filling it with other files is.
fn overrides_change_the_image(project: &Project) -> bool {
    let plain = || Project::at(project.root.clone(), &Env::default());
    !project.overrides.is_empty() && !plain().is_ok_and(|plain| plain.recipe.image.files == project.recipe.image.files)
}
