//! The agent's half of a build: the exe and its bundle.

use super::authenticode::SigningHook;
use super::{Made, Workshop, contents};
use crate::Result;
use crate::base::error::{bail, zip};
use crate::base::parallel;
use crate::io::exe::{self, GoProgram};
use crate::io::pack::Codec;
use crate::io::store::Blob;
use crate::model::recipe::Placeholder;
use crate::model::{artifact, node};
use crate::project::go::{self, Program};
use crate::project::source;
use crate::project::tree::Project;

impl Workshop<'_> {
    pub(super) fn make_agent(&self, program: &Program, hook: Option<&SigningHook>) -> Result<Made> {
        let bundle = &self.job.project.recipe.bundle;
        if !node::is_exe(&bundle.exe) {
            bail!("`bundle.exe` is {}, which Windows would not run", bundle.exe; "end that name with .exe");
        }
        let (exe, files) = parallel::both(
            || self.sources.compiler.build(program, &self.snapshots.tree),
            || self.sources.gather(&bundle.files),
        );
        let (mut exe, (mut files, providers)) = zip(exe, files)?;
        let shipped = contents::describe(&files, &providers, &[])?;
        if let Some(hook) = hook {
            exe = hook.sign(self.session, &exe)?;
        }
        self.check_stamps(program, &exe)?;

        if files.insert(bundle.exe.clone(), exe.clone()).is_some() {
            bail!(
                "the bundle has two files at {}", bundle.exe;
                "that place is the agent's; take it out of `bundle.files`"
            );
        }
        source::check(&files)?;
        bundle.folders.iter().try_for_each(|folder| node::check_path(folder))?;
        let content = source::tar_of(&files, &bundle.folders, self.job.time)?;
        self.packer.prepare("the bundle", [&content], &[Codec::Gzip])?;
        let staged = vec![
            self.output.stage(artifact::EXE, &exe)?,
            self.output.stage_packed(artifact::BUNDLE, self.packer, &content, Codec::Gzip)?,
        ];
        Ok(Made { staged, files: [(artifact::EXE.to_owned(), exe)].into(), shipped })
    }

    fn check_stamps(&self, program: &Program, exe: &Blob) -> Result<()> {
        let project = &self.job.project;
        let bytes = exe.read(exe.size)?;
        let present = exe::string_variables(&bytes)?;
        for (name, value) in program.stamps.iter().filter(|(_, value)| !value.is_empty() && !present.contains(value)) {
            if is_vital(project, name) {
                return Err(go::missing_stamps(program, &[name]));
            }
            self.session.report.detail(format!("the exe does not hold {value}, since it does not use {name}"));
        }
        go::require_stamps(self.sources.compiler, program, &self.snapshots.tree, exe, &project.own_stamps(program))?;
        self.check_go_stamp(&GoProgram::read(&bytes)?.go_version)
    }

    fn check_go_stamp(&self, built_with: &str) -> Result<()> {
        let running = node::compared_go(built_with);
        let mut demanded = Vec::new();
        for (name, template) in &self.job.project.recipe.agent.stamps {
            if template.holds(Placeholder::Go) {
                demanded.extend(self.job.plan.stamps.get(name));
            }
        }
        match demanded.first() {
            Some(first) if !demanded.iter().any(|value| *value == running) => bail!(
                "the exe would refuse to start: it demands {first}, but reports {running}";
                "drop GOEXPERIMENT from the recipe, or add its suffix to the stamp"
            ),
            _ => Ok(()),
        }
    }
}

/// Whether the agent needs this stamp, even if it is one of RKE2's own, some of which are for Linux alone.
fn is_vital(project: &Project, name: &str) -> bool {
    let mut vital = vec![Placeholder::Version, Placeholder::RuntimeImage];
    if project.recipe_file.is_some() {
        vital.extend([Placeholder::Go, Placeholder::PauseImage]);
    }
    project.recipe.agent.stamps.get(name).is_some_and(|stamp| vital.into_iter().any(|it| stamp.holds(it)))
}
