//! A project's Go programs, each with the workspace that it is built in.

use std::path::PathBuf;

use super::Project;
use crate::Result;
use crate::base::env::Env;
use crate::base::error::{bail, collect_all};
use crate::base::files::relative;
use crate::model::recipe::{Entry, OVERLAY};
use crate::project::go::{self, GoMod, Linking, Program, Workspace, WorkspaceChoice};

impl Project {
    /// The agent and the recipe's other Go programs, without their stamps.
    pub fn programs(&self) -> Result<Vec<Program>> {
        let plain = Linking::default();
        let mut programs = vec![self.agent(&plain)?];
        for entry in self.entries() {
            programs.extend(self.component(entry, &plain)?);
        }
        Ok(programs)
    }

    pub fn agent(&self, linking: &Linking) -> Result<Program> {
        let mut program = Program::agent(&self.root, &self.recipe.agent, linking)?;
        program.workspace = self.workspace_of(&program, &self.workspace)?;
        // Go refuses this too. To pass over the file would ship the stock modules in place of the patched ones.
        if program.workspace.is_none()
            && may_use_workspace(&program)
            && let Some(file) = self.workspace.file_for(&program.module)?
        {
            bail!(
                "{} does not use the agent's module", file.display();
                "run `go work use .` in {}, or set GOWORK=off to build without that file",
                GoMod::read(&program.module)?.folder.display()
            );
        }
        Ok(program)
    }

    /// None for an entry that is no Go program.
    pub fn component(&self, entry: &Entry, linking: &Linking) -> Result<Option<Program>> {
        let Some(source) = entry.source.go_package() else { return Ok(None) };
        let mut program = Program::of_entry(&self.root, &self.recipe.agent, &entry.to, source, linking)?;
        program.workspace = self.workspace_of(&program, &self.workspace)?;
        // A file that GOWORK names for the agent's sake does not take a component out of its own workspace.
        if program.workspace.is_none() && self.workspace != WorkspaceChoice::Off {
            program.workspace = self.workspace_of(&program, &WorkspaceChoice::Nearest)?;
        }
        Ok(Some(program))
    }

    /// The go.work file that `choice` gives `program`, if that file uses the program's module.
    pub fn workspace_of(&self, program: &Program, choice: &WorkspaceChoice) -> Result<Option<PathBuf>> {
        if !may_use_workspace(program) {
            return Ok(None);
        }
        let Some(file) = choice.file_for(&program.module)? else { return Ok(None) };
        Ok(Workspace::read(&file)?.uses(&program.module).then_some(file))
    }

    /// Fails if the user's Go settings ask for something that one of `programs` would be built without.
    pub fn refuse_unused_settings(&self, env: &Env, programs: &[&Program]) -> Result<()> {
        let file = self.recipe_file.as_ref().map_or(OVERLAY.into(), |file| relative(file, &self.root));
        let agent_table = format!("under [agent] in {}", file.display());
        let mut refusals = Vec::new();
        for setting in go::unused_c_settings(env, programs) {
            refusals.push(setting.refusal("the agent", &agent_table));
        }
        for program in programs {
            let table = program.to.as_ref().map_or(agent_table.clone(), |to| format!("in the entry for {to}"));
            for setting in go::unused_settings(env, program) {
                refusals.push(setting.refusal(program.label(), &table));
            }
        }
        collect_all(refusals.into_iter().map(Result::<()>::Err), |_| "your Go settings would have no effect".into())?;
        Ok(())
    }
}

/// A recipe can set GOWORK only to `off`.
fn may_use_workspace(program: &Program) -> bool {
    !program.env.contains_key("GOWORK")
}
