//! Reading the tree at one moment: its recipe, how it differs from its commit, and for a build a copy of it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use super::inputs::{self, InputSearch};
use super::{BuildOptions, Edits, InputOptions, identity, locking};
use crate::base::error::bail;
use crate::base::files::relative;
use crate::io::git::Git;
use crate::io::session::Session;
use crate::model::recipe::Entry;
use crate::project::lock::Lock;
use crate::project::snapshot::{Seen, Snapshot, View, Worktree};
use crate::project::tree::Project;
use crate::project::version::{self, Changes, TreeState};
use crate::{Error, Result};

/// How often the tree is read before the tool gives up waiting for it to hold still.
const ATTEMPTS: u32 = 8;

/// How much longer the tool waits before each further attempt.
const PAUSE: Duration = Duration::from_millis(40);

/// All that a plan takes from the disk.
pub(super) struct TreeReading {
    /// With `--go` and `--pause-image` applied.
    pub project: Project,
    pub git: Option<Git>,
    pub tree: TreeState,
    /// The runtime image's entries, without those that `edits` make needless.
    pub entries: Vec<Entry>,
    pub edits: Edits,
    pub lock: Option<Lock>,
    /// The commits of the submodules that the build takes files from.
    pub submodules: BTreeMap<String, String>,
}

/// A build's private copies.
pub(crate) struct Snapshots {
    pub tree: Snapshot,
    /// The files of `--add` and `--replace`. They lie apart, where neither Go nor the recipe's commands find them.
    pub given: Snapshot,
}

impl Snapshots {
    pub fn open(session: &Session, options: &BuildOptions) -> Result<Self> {
        let root = project_root(session, options)?;
        Ok(Self { tree: Snapshot::open(session, &root, "tree")?, given: Snapshot::open(session, &root, "given")? })
    }

    /// Filled as a build with these options would fill them.
    pub fn of_project(session: &Session, inputs: &InputOptions) -> Result<Self> {
        let mut options = BuildOptions { inputs: inputs.clone(), ..BuildOptions::default() };
        // No version comes of this, so a source export need not name its commit.
        if Git::open(session, &project_root(session, &options)?)?.is_none() {
            options.commit = Some("0".repeat(40));
        }
        let snapshots = Self::open(session, &options)?;
        read(session, &options, Some(&snapshots))?;
        Ok(snapshots)
    }
}

fn project_root(session: &Session, options: &BuildOptions) -> Result<PathBuf> {
    match Project::find_root(session) {
        Ok(Some(root)) => Ok(root),
        _ => Ok(Project::load(session, options.inputs.recipe.as_deref())?.root),
    }
}

/// Reads the tree, and fills `snapshots` from it. If a file changes meanwhile, it starts again.
pub(super) fn read(session: &Session, options: &BuildOptions, snapshots: Option<&Snapshots>) -> Result<TreeReading> {
    let root = project_root(session, options)?;
    let git = Git::open(session, &root)?;
    let mut restless = PathBuf::new();
    for attempt in 0..ATTEMPTS {
        std::thread::sleep(PAUSE * attempt);
        let (view, given) = (View::default(), View::default());
        let mut reader = TreeReader { session, options, view, given, worktrees: Vec::new() };
        let reading = reader.read(git.as_ref(), snapshots);
        match reader.moved() {
            Some(path) => restless = path,
            None => return reading,
        }
    }
    bail!("{} keeps changing while it is read", restless.display(); "run the command again when the tree is at rest")
}

struct TreeReader<'a> {
    session: &'a Session,
    options: &'a BuildOptions,
    view: View,
    /// The files of `--add` and `--replace`.
    given: View,
    /// Empty for a source export.
    worktrees: Vec<Worktree>,
}

impl TreeReader<'_> {
    fn read(&mut self, git: Option<&Git>, snapshots: Option<&Snapshots>) -> Result<TreeReading> {
        let (session, options, store) = (self.session, self.options, &self.session.store);
        if let Some(git) = git {
            self.worktrees = Worktree::read_all(git, store, &mut self.view)?;
        }
        let mut project = self.load_project().map_err(|error| self.blame_submodule(error))?;
        let mut entries = project.recipe.image.files.clone();
        let edits = Edits::plan(options, &project.recipe.image, &mut entries, &mut self.given)?;
        let head = self.worktrees.first().map(|worktree| worktree.commit.clone());
        let commit = version::commit_of(head, options.commit.as_deref())?;
        let inputs = InputSearch { session, options, project: &project, worktrees: &self.worktrees };
        inputs.add_to(&mut self.view)?;
        let exported = git.is_none().then(|| inputs.add_export_to(&mut self.view)).transpose()?;
        self.view.settle();
        self.given.settle();

        let mut changes = Changes::in_view(store, &self.view, &self.worktrees)?;
        identity::add_other_changes(session, &self.worktrees, &project, options, &mut changes)?;
        edits.describe(store, &mut changes)?;
        let tags = git.map(|git| git.tags_at(&commit)).transpose()?.unwrap_or_default();
        let export = exported.map(|files| version::digest_of_export(store, &self.view, &files, &project.root));
        let tree = TreeState { commit, tags, changes, export: export.transpose()? };
        let submodules = inputs::submodules(&project, &self.worktrees)?;
        options.inputs.apply(&mut project)?;
        let lock = locking::for_build(&project, options)?;

        if let Some(snapshots) = snapshots {
            inputs::refuse_gaps(&project, &self.worktrees)?;
            snapshots.tree.fill(store, &self.view, &self.worktrees)?;
            snapshots.given.fill(store, &self.given, &[])?;
        }
        Ok(TreeReading { project, git: git.cloned(), tree, entries, edits, lock, submodules })
    }

    /// A checkout's build files cannot be followed into a submodule that is not there.
    fn blame_submodule(&self, error: Error) -> Error {
        for Worktree { git, files, absent, .. } in &self.worktrees {
            for path in absent.iter().filter(|path| files.get(*path).is_some_and(|file| file.is_submodule())) {
                let name = relative(path, &git.top);
                if error.message().contains(&format!("{}/", name.display())) {
                    return inputs::absent_submodule(&name).because(error);
                }
            }
        }
        error
    }

    fn moved(&self) -> Option<PathBuf> {
        if let Some(worktree) = self.worktrees.iter().find(|worktree| !worktree.is_steady) {
            return Some(worktree.git.top.join(".git/HEAD"));
        }
        self.view.moved().or_else(|| self.given.moved()).cloned()
    }

    /// Which files a recipe is read from is only known afterwards. If the view lacked one, the recipe is read again.
    fn load_project(&mut self) -> Result<Project> {
        let named = self.options.inputs.recipe.as_deref();
        let project = Project::load(self.session, named)?;
        if named.is_some() || project.read.iter().all(|file| matches!(self.view.get(file), Seen::File(_))) {
            return Ok(project);
        }
        for file in &project.read {
            self.view.follow(file)?;
        }
        self.view.settle();
        Project::load(self.session, named)
    }
}
