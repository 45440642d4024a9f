//! Which inputs of the runtime image have changed since a release.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{TreeReading, inputs};
use crate::Result;
use crate::base::error::bail;
use crate::base::files::{folder_of, relative};
use crate::io::git::Git;
use crate::io::session::Session;
use crate::model::recipe::{Entry, Source};
use crate::model::version::ReleaseTag;
use crate::project::go::{self, Linking, LocalModule, Program};
use crate::project::lock::Lock;
use crate::project::prepare::named_files;
use crate::project::snapshot::View;
use crate::project::tree::Project;

/// The present tree against a release's commit. Files are compared as git records them, so neither line endings nor
/// Git LFS make a difference.
pub(super) struct Comparison<'a> {
    session: &'a Session,
    git: &'a Git,
    reading: &'a TreeReading,
    release: &'a ReleaseTag,
    /// The files and submodules that differ, by their way from the top of the repository.
    differing: BTreeSet<PathBuf>,
}

impl<'a> Comparison<'a> {
    pub fn new(session: &'a Session, git: &'a Git, reading: &'a TreeReading, release: &'a ReleaseTag) -> Result<Self> {
        let committed = git.differences(&format!("refs/tags/{release}"), &reading.tree.commit)?;
        let mut differing: BTreeSet<_> = committed.iter().map(|path| relative(path, &git.top)).collect();
        differing.extend(reading.tree.changes.names().map(PathBuf::from));
        Ok(Self { session, git, reading, release, differing })
    }

    /// The names of what the image of `then`, the release's project, has otherwise.
    pub fn changed_inputs(&self, then: &Project) -> Result<BTreeSet<String>> {
        let now = &self.reading.project;
        let mut changed = changed_lines(then, now);
        changed.extend(changed_lines(now, then));
        if then.recipe.image.pause != now.recipe.image.pause {
            changed.insert("the pause image".into());
        }
        if let (Some(old), Some(new)) = (Lock::find(then, None)?, &self.reading.lock) {
            let moved = old.moved_in(new);
            changed.extend(fetched_names(now).filter(|name| moved.contains(name)).map(str::to_owned));
        }
        let mut doubtful = Vec::new();
        for entry in kept_entries(now) {
            match self.has_changed(entry, then)? {
                Some(false) => {}
                Some(true) => changed.extend([entry.to.clone()]),
                None => doubtful.push(&entry.to),
            }
        }
        // To guess "changed" could lead on to a later release, whose image nobody made.
        if let Some(to) = doubtful.first().filter(|_| changed.is_empty()) {
            bail!(
                "cannot tell whether {to} has changed since {}, because Go or one of its modules is not here", self.release;
                "run `go mod download` with the pinned Go"
            );
        }
        Ok(changed)
    }

    /// Whether the local files of `entry` differ. None if only Go could tell, and cannot.
    fn has_changed(&self, entry: &Entry, then: &Project) -> Result<Option<bool>> {
        let now = &self.reading.project;
        if !matches!(entry.source, Source::Go(_) | Source::Path(_)) {
            return Ok(Some(false));
        }
        // The commands before the compile can change any local file.
        let of_commands = named_files(&now.root, &now.recipe.prepare);
        if then.recipe.prepare != now.recipe.prepare
            || named_files(&then.root, &then.recipe.prepare).len() != of_commands.len()
            || self.touches(&of_commands)?
        {
            return Ok(Some(true));
        }
        if let Some(program) = now.component(entry, &Linking::default())? {
            return self.has_other_code(&program, then);
        }
        let Source::Path(path) = &entry.source else { return Ok(Some(false)) };
        let top = View::default().follow(&now.root.join(path))?;
        let has_difference_below = self.differing.iter().any(|name| self.git.top.join(name).starts_with(&top));
        Ok(Some(has_difference_below || self.touches(&inputs::paths_below(&now.root.join(path))?)?))
    }

    fn has_other_code(&self, program: &Program, then: &Project) -> Result<Option<bool>> {
        let now = &self.reading.project;
        let module = LocalModule::of(program)?;
        let has_other_go = program.pin.is_none() && then.go.version != now.go.version;
        let has_other_c = program.cgo && then.recipe.agent.env.get("CC") != now.recipe.agent.env.get("CC");
        if has_other_go || has_other_c || self.touches(&module.manifests())? {
            return Ok(Some(true));
        }
        if !self.touches_packages(&module.possible_sources(program.cgo))? {
            return Ok(Some(false));
        }
        // The estimate gives every machine the same answer, but takes the agent's code for the component's own.
        let agent = fs_err::canonicalize(now.root.join(&now.recipe.agent.module))?;
        if !module.folders().iter().any(|folder| folder.canonicalize().is_ok_and(|folder| folder == agent)) {
            return Ok(Some(true));
        }
        let Some(mut sources) = go::sources_of(self.session, program, &now.go) else { return Ok(None) };
        sources.retain(|file| !module.manifests().contains(file));
        self.touches_packages(&sources).map(Some)
    }

    /// Whether one of `files` differs, or a link or a submodule on the way to one.
    fn touches<'f>(&self, files: impl IntoIterator<Item = &'f PathBuf>) -> Result<bool> {
        let mut view = View::default();
        for file in files {
            view.follow(file)?;
        }
        Ok(view.iter().any(|(path, _)| self.differing.contains(&relative(path, &self.git.top))))
    }

    /// The same for Go's `sources`. A file that was deleted or shut out of a package is no longer among them.
    fn touches_packages(&self, sources: &BTreeSet<PathBuf>) -> Result<bool> {
        let packages: BTreeSet<_> = sources.iter().filter_map(|file| folder_of(file).canonicalize().ok()).collect();
        for path in self.differing.iter().map(|name| self.git.top.join(name)) {
            let is_deleted = !path.exists();
            if (is_deleted || is_windows_code(&path)) && packages.contains(folder_of(&path)) {
                return Ok(true);
            }
            // An embedded folder may have gone whole.
            if is_deleted && !folder_of(&path).exists() && path.ancestors().any(|folder| packages.contains(folder)) {
                return Ok(true);
            }
        }
        self.touches(sources)
    }
}

fn is_windows_code(file: &Path) -> bool {
    let name = file.to_string_lossy();
    name.ends_with(".go") && !name.ends_with("_test.go") && !name.ends_with("_linux.go")
}

/// The image's entries, without those that the recipe leaves out again.
fn kept_entries(project: &Project) -> impl Iterator<Item = &Entry> {
    let image = &project.recipe.image;
    image.files.iter().filter(|entry| !image.leaves_out(&entry.to))
}

/// What the recipe of `one` puts into the image, or takes out of it, and that of `other` does not.
fn changed_lines(one: &Project, other: &Project) -> BTreeSet<String> {
    let others: Vec<&Entry> = kept_entries(other).collect();
    let mut changed: BTreeSet<_> =
        kept_entries(one).filter(|entry| !others.contains(entry)).map(|entry| entry.to.clone()).collect();
    let image = &one.recipe.image;
    changed.extend(image.remove.iter().filter(|path| !other.recipe.image.leaves_out(path)).cloned());
    if image.cni != other.recipe.image.cni {
        changed.insert("`image.cni`".into());
    }
    changed
}

/// The URLs and images that go into the archives, as a lock spells them.
fn fetched_names(project: &Project) -> impl Iterator<Item = &str> {
    let sources = kept_entries(project).filter_map(|entry| match &entry.source {
        Source::Url { download, .. } => Some(download.url.as_str()),
        Source::Image { image, .. } => Some(image.as_written()),
        Source::Path(_) | Source::Go(_) => None,
    });
    sources.chain(project.recipe.image.pause.iter().map(|pause| pause.as_written()))
}
