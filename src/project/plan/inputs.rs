//! What a build reads besides the tracked files: untracked files, and whatever links lead to.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::BuildOptions;
use crate::base::error::bail;
use crate::base::files::relative;
use crate::io::session::Session;
use crate::model::artifact;
use crate::model::recipe::Source;
use crate::project::go::{self, LocalModule, Program};
use crate::project::prepare::named_files;
use crate::project::snapshot::{Seen, View, Worktree};
use crate::project::tree::Project;
use crate::{Error, Result};

pub(super) struct InputSearch<'a> {
    pub session: &'a Session,
    pub options: &'a BuildOptions,
    pub project: &'a Project,
    /// Empty for a source export.
    pub worktrees: &'a [Worktree],
}

impl InputSearch<'_> {
    /// `view` holds the tracked files already.
    pub fn add_to(&self, view: &mut View) -> Result<()> {
        let mut inputs = BTreeSet::from([self.project.root.clone()]);
        for path in named_paths(self.project) {
            inputs.extend(paths_below(&path)?);
        }
        let mut by_module = BTreeMap::<_, Vec<_>>::new();
        for program in self.project.programs()? {
            by_module.entry((program.module.clone(), program.workspace.clone())).or_default().push(program);
        }
        for ((folder, _), programs) in by_module {
            inputs.extend(self.go_sources(view, &programs)?);
            inputs.insert(folder);
        }
        if !self.project.recipe.prepare.is_empty() {
            inputs.extend(self.for_commands()?);
        }
        for input in inputs {
            view.follow(&input)?;
        }
        Ok(())
    }

    /// A source export has no list of its files, so all of them are taken. Returns those that count for its version:
    /// what `view` held already, and all the others only if a command could read them.
    pub fn add_export_to(&self, view: &mut View) -> Result<Vec<PathBuf>> {
        let root = &self.project.root;
        for file in self.project.read.iter().filter(|file| file.starts_with(root)) {
            view.follow(file)?;
        }
        let mut counted = view.files();
        let walk = WalkDir::new(root).into_iter();
        for entry in walk.filter_entry(|entry| !entry.file_type().is_dir() || !self.holds_results(entry.path())) {
            view.add(entry?.path());
        }
        if !self.project.recipe.prepare.is_empty() {
            counted = view.files();
        }
        let lock = self.lock_file();
        counted.retain(|file| Some(file) != lock.as_ref());
        Ok(counted)
    }

    /// Go is only asked if its answer could matter, which is when the module has a source file that git does not track.
    fn go_sources(&self, view: &View, programs: &[Program]) -> Result<BTreeSet<PathBuf>> {
        let Some(first) = programs.first() else { return Ok(BTreeSet::new()) };
        let possible = LocalModule::of(first)?.possible_sources(programs.iter().any(|program| program.cgo));
        let Some(worktree) = self.worktrees.first() else { return Ok(possible) };
        let is_inside = |file: &Path| file.canonicalize().is_ok_and(|file| file.starts_with(&worktree.git.top));
        let is_certain = |file: &PathBuf| matches!(view.get(file), Seen::File(_)) || !is_inside(file);
        let (mut sources, doubtful): (BTreeSet<_>, BTreeSet<_>) = possible.into_iter().partition(is_certain);
        if doubtful.is_empty() {
            return Ok(sources);
        }
        for program in programs {
            let Some(read_by_go) = go::sources_of(self.session, program, &self.project.go) else {
                self.session.report.detail("Go cannot say which files it reads, so each that it could read counts");
                sources.extend(doubtful);
                break;
            };
            sources.extend(read_by_go);
        }
        Ok(sources)
    }

    /// The recipe's commands may read any file. They get those that they name, and all that git does not ignore.
    fn for_commands(&self) -> Result<Vec<PathBuf>> {
        let root = &self.project.root;
        let mut files = named_files(root, &self.project.recipe.prepare);
        for worktree in self.worktrees {
            let top = &worktree.git.top;
            if root.starts_with(top) {
                files.extend(worktree.git.untracked(root)?);
            } else if top.starts_with(root) {
                files.extend(worktree.git.untracked(top)?);
            }
        }
        // A release job writes its lock, and its artifacts, into a tree that is still clean.
        let lock = self.lock_file();
        files.retain(|file| Some(file) != lock.as_ref() && !file.ancestors().any(|it| self.holds_results(it)));
        Ok(files)
    }

    fn lock_file(&self) -> Option<PathBuf> {
        self.options.inputs.lock.as_ref().unwrap_or(&self.project.lock_file).canonicalize().ok()
    }

    /// Whether a folder in the project is a cache, a vendor folder of this tool, or the output of a build.
    fn holds_results(&self, folder: &Path) -> bool {
        let root = &self.project.root;
        if folder == root || !folder.starts_with(root) || !folder.is_dir() {
            return false;
        }
        let has = |name: &str| folder.join(name).exists();
        self.options.out_folder(root).canonicalize().is_ok_and(|out| out == folder)
            || has("CACHEDIR.TAG")
            || has(crate::project::vendored::CONTENTS)
            || (has(artifact::REPORT) && has(artifact::CHECKSUMS))
    }
}

/// A tree that lacks part of its commit would ship less than another clone does under the same version.
pub(super) fn refuse_gaps(project: &Project, worktrees: &[Worktree]) -> Result<()> {
    let real = |path: &PathBuf| View::default().follow(path);
    let named = named_paths(project).iter().map(real).collect::<Result<Vec<_>>>()?;
    // Go, a checkout's scripts and the recipe's commands take the files that they find, and do not miss the others.
    let (mut searched, mut modules) = (Vec::new(), Vec::new());
    for program in project.programs()? {
        let module = LocalModule::of(&program)?;
        for folder in module.folders() {
            searched.push(real(&folder)?);
        }
        modules.push(module);
    }
    if project.recipe_file.is_none() || !project.recipe.prepare.is_empty() {
        searched.push(project.root.clone());
    }
    for worktree in worktrees {
        for path in &worktree.absent {
            let name = relative(path, &project.root);
            let is_named = named.iter().any(|named| path.starts_with(named) || named.starts_with(path));
            if worktree.files.get(path).is_some_and(|file| file.is_submodule()) {
                let commands_see_it = !project.recipe.prepare.is_empty() && path.starts_with(&project.root);
                let holds_a_module = searched.iter().any(|folder| folder.starts_with(path));
                if is_named || holds_a_module || commands_see_it || modules.iter().any(|module| module.may_embed(path))
                {
                    return Err(absent_submodule(&name));
                }
            } else if is_named || searched.iter().any(|folder| path.starts_with(folder)) {
                bail!(
                    "the build may need {}, which this sparse checkout leaves out", name.display();
                    "run `git sparse-checkout disable`"
                );
            }
        }
    }
    Ok(())
}

pub(super) fn absent_submodule(name: &Path) -> Error {
    Error::new(format!("the build needs the submodule {}, which is not checked out", name.display()))
        .hint("run `git submodule update --init --recursive`")
}

/// The commit of each submodule that holds a Go module of the build or a file that the recipe names, by its path.
pub(super) fn submodules(project: &Project, worktrees: &[Worktree]) -> Result<BTreeMap<String, String>> {
    let [outermost, submodules @ ..] = worktrees else { return Ok(BTreeMap::new()) };
    let named: Vec<_> = named_paths(project).iter().filter_map(|path| path.canonicalize().ok()).collect();
    let mut used = named.clone();
    for program in project.programs()? {
        used.extend(LocalModule::of(&program)?.folders().iter().filter_map(|folder| folder.canonicalize().ok()));
    }
    let mut commits = BTreeMap::new();
    for Worktree { git, commit, .. } in submodules {
        if used.iter().any(|path| path.starts_with(&git.top)) || named.iter().any(|path| git.top.starts_with(path)) {
            commits.insert(relative(&git.top, &outermost.git.top).to_string_lossy().into_owned(), commit.clone());
        }
    }
    Ok(commits)
}

/// The local files and folders that the recipe's entries name.
fn named_paths(project: &Project) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for entry in project.entries() {
        if let Source::Path(path) = &entry.source {
            paths.push(project.root.join(path));
        }
    }
    paths
}

/// A file, or a folder with all that it holds except git's own data.
pub(super) fn paths_below(top: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    let walk = WalkDir::new(top).follow_links(true).sort_by_file_name().into_iter();
    for entry in walk.filter_entry(|entry| entry.file_name() != ".git") {
        match entry {
            Ok(entry) => paths.push(entry.into_path()),
            // What is missing matters only to a build that needs it, and the recipe's commands may yet make it.
            Err(error) if error.path().is_some_and(|path| !path.exists()) => {
                paths.extend(error.path().map(Path::to_owned));
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(paths)
}
