//! Making a snapshot ready for Go: the recipe's `prepare` commands, and the paths in go.mod and go.work.

use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};
use xshell::cmd;

use crate::base::env::{Env, shell_in};
use crate::base::error::{Context, bail};
use crate::base::files::relative;
use crate::base::secret::redact;
use crate::base::shell::quoted;
use crate::io::git::outside_any_repository;
use crate::io::session::Session;
use crate::model::recipe::{Recipe, has_wildcard};
use crate::project::go::{Compiler, LocalModule, Program, Workspace};
use crate::project::snapshot::Snapshot;
use crate::project::tree::Project;
use crate::{Error, Result};

pub(crate) fn prepare(session: &Session, project: &Project, compiler: &Compiler, snapshot: &Snapshot) -> Result<()> {
    let root = snapshot.place(&project.root);
    let programs = project.programs()?;
    for program in &programs {
        if let Some(file) = &program.workspace {
            let go = &program.pin.as_ref().unwrap_or(&project.go).version;
            Workspace::read(&snapshot.place(file))?.confine_to(snapshot, go)?;
        }
    }
    if !project.recipe.prepare.is_empty() {
        let mut env =
            outside_any_repository(&compiler.environment_for_commands()?.filtered(describes_the_machine), &root);
        env.set("PWD", &root);
        if let Some(file) = programs.first().and_then(|agent| agent.workspace.as_ref()) {
            env.set("GOWORK", snapshot.place(file));
        }
        env.set("SOURCE_DATE_EPOCH", crate::base::time::source_date(&session.env)?.to_string());
        let before = build_files_say(session, project, &root);
        for command in &project.recipe.prepare {
            let line = command.iter().map(quoted).collect::<Vec<_>>().join(" ");
            let _task = session.report.task(format!("Running {line}"), None);
            run(session, &env, &root, command)
                .context(|| format!("`{line}`, which `prepare` lists, failed"))
                .map_err(|error| snapshot.blame_originals(error))?;
        }
        if build_files_say(session, project, &root) != before {
            bail!(
                "the commands before the compile change what the checkout's build files say, but the plan is made first";
                "commit the changes to the scripts and Dockerfiles, and keep only the others in the patches"
            );
        }
        programs.iter().try_for_each(|program| refuse_new_workspace(program, snapshot))?;
    }
    for program in &programs {
        LocalModule::of(&program.in_snapshot(snapshot)?)?.confine_to(snapshot)?;
    }
    Ok(())
}

fn refuse_new_workspace(program: &Program, snapshot: &Snapshot) -> Result<()> {
    for folder in program.module.ancestors() {
        let file = folder.join("go.work");
        if snapshot.place(&file).exists() && !file.exists() {
            bail!(
                "the commands before the compile make {}, but the plan is made first", file.display();
                "commit that file"
            );
        }
    }
    Ok(())
}

/// Whether a variable only says where things are, or how to reach them. The version accounts for no other variable, so
/// a command must not see one.
fn describes_the_machine(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    ["TMPDIR", "USER", "NETRC"].contains(&name.as_str())
        || ["PATH", "HOME", "_ROOT", "_PREFIX", "_PROXY"].iter().any(|ending| name.ends_with(ending))
        || ["GO", "GIT_", "SSH_", "SSL_", "XDG_"].iter().any(|start| name.starts_with(start))
}

/// The recipe that the checkout's copy at `root` gives now. None if the project has a recipe file.
fn build_files_say(session: &Session, project: &Project, root: &Path) -> Option<Recipe> {
    if project.recipe_file.is_some() {
        return None;
    }
    let recipe = Project::at(root.to_owned(), &session.env).ok()?.recipe;
    // A script may skip a command once that command has run.
    Some(Recipe { prepare: Vec::new(), ..recipe })
}

fn run(session: &Session, env: &Env, root: &Path, command: &[String]) -> Result<()> {
    let words: Vec<String> = command.iter().flat_map(|word| expanded(root, word)).collect();
    let Some((name, arguments)) = words.split_first() else { bail!("it has no words") };
    let program = if name.contains('/') { Some(root.join(name)) } else { env.programs(name).into_iter().next() };
    let Some(program) = program else { bail!("{name} is not installed"; "install it, or put it on PATH") };
    let shell = shell_in(root)?;
    let output = env.run(cmd!(shell, "{program} {arguments...}"))?;
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    let said = redact(said.trim(), &session.env.secrets());
    if !output.status.success() {
        let hint = "the command runs in a copy of the project that has no .git folder and no files that git ignores, \
                    and without your own environment variables";
        let error = Error::new(format!("{}\n{said}", output.status).trim_end());
        if command.last().is_some_and(|line| line.starts_with("! ")) {
            return Err(error.hint("the build script tests for a patch that the tree already has; take that test out"));
        }
        return Err(error.hint(hint));
    }
    if !said.is_empty() {
        session.report.detail(said);
    }
    Ok(())
}

/// The files that the commands name by a path from `root`.
pub(crate) fn named_files(root: &Path, commands: &[Vec<String>]) -> Vec<PathBuf> {
    let words = commands.iter().flatten().filter(|word| !word.starts_with('/'));
    words.flat_map(|word| expanded(root, word)).map(|name| root.join(name)).filter(|file| file.is_file()).collect()
}

/// The files below `root` that `word` fits, sorted by name. Like a shell, it keeps a word that fits none.
fn expanded(root: &Path, word: &str) -> Vec<String> {
    let mut names = Vec::new();
    if has_wildcard(word) {
        let pattern = format!("{}/{word}", Pattern::escape(&root.to_string_lossy()));
        let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
        for path in glob::glob_with(&pattern, options).into_iter().flatten().flatten() {
            let start = if word.starts_with("./") { "./" } else { "" };
            names.push(format!("{start}{}", relative(&path, root).display()));
        }
    }
    if names.is_empty() {
        names.push(word.to_owned());
    }
    names
}
