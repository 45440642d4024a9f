//! Finding the project, and its recipe.

mod behind;
mod programs;
mod registry;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub(crate) use registry::swapped_in;

use crate::base::env::Env;
use crate::base::error::{Context, collect_all};
use crate::base::files::read_text;
use crate::io::net::Mirror;
use crate::io::session::Session;
use crate::model::name::ImageName;
use crate::model::recipe::{Download, Entry, OVERLAY, Overlay, Recipe};
use crate::project::checkout;
use crate::project::go::{Pin, Program, WorkspaceChoice};
use crate::{Error, Result};

/// Where a project that is not an RKE2 checkout keeps its recipe.
const DEFAULT_RECIPE: &str = "images/rke2-runtime.toml";

pub(crate) struct Project {
    pub root: PathBuf,
    pub recipe: Recipe,
    /// None for a recipe that was derived from a checkout.
    pub recipe_file: Option<PathBuf>,
    pub go: Pin,
    /// The files that the recipe was read from.
    pub read: Vec<PathBuf>,
    /// The environment variables that a checkout's scripts honoured.
    pub overrides: Vec<String>,
    /// Where the lock is unless `--lock` names another.
    pub lock_file: PathBuf,
    pub workspace: WorkspaceChoice,
    /// The entries that stand for a Dockerfile's `COPY dir/*`, and so must bring no folder.
    pub for_files_only: Vec<Entry>,
    /// The variables that the overlay stamps.
    overlay_stamps: Vec<String>,
    /// The warning for an overlay whose Go is older than the checkout's.
    older_go: Option<String>,
    /// What the user asks for in two places that disagree.
    conflicts: Vec<Error>,
}

impl Project {
    /// The project at `--source` or around the current folder, with `recipe` in place of its own.
    pub fn load(session: &Session, recipe: Option<&Path>) -> Result<Self> {
        let start = || starting_folder(session);
        let mut project = match (recipe, Self::find_root(session)) {
            // With a recipe from elsewhere, any folder can be the project.
            (Some(file), found) => Self::from_file(found.ok().flatten().map_or_else(start, Ok)?, file),
            (None, Ok(Some(root))) => Self::at(root, &session.env),
            (None, Ok(None)) => Err(no_project(&start()?)),
            (None, Err(error)) => Err(error),
        }?;
        project.workspace = WorkspaceChoice::of(&session.env);
        let conflicts = std::mem::take(&mut project.conflicts).into_iter().map(Result::<()>::Err);
        collect_all(conflicts, |count| format!("{count} settings would have no effect"))?;
        registry::check(&project.recipe)?;
        Ok(project)
    }

    /// There may be no project around the current folder, but `--source` must name one.
    pub fn find_root(session: &Session) -> Result<Option<PathBuf>> {
        let start = starting_folder(session)?;
        if session.settings.source.is_some() && !is_project(&start) {
            return Err(no_project(&start));
        }
        Ok(start.ancestors().find(|folder| is_project(folder)).map(Path::to_owned))
    }

    /// A folder's own recipe, with its overlay: its recipe file, or else what its build files say.
    pub fn at(root: PathBuf, env: &Env) -> Result<Self> {
        let (file, overlay) = (root.join(DEFAULT_RECIPE), read_overlay(&root)?);
        let mut project = if file.exists() {
            Self::from_file(root, &file)?
        } else {
            Self::from_checkout(root, env, overlay.as_ref().unwrap_or(&Overlay::default()))?
        };
        if let Some(overlay) = overlay {
            project.lay(&overlay)?;
        }
        Ok(project)
    }

    fn from_checkout(root: PathBuf, env: &Env, overlay: &Overlay) -> Result<Self> {
        let checkout::Derived { recipe, go_pin, read, overrides, for_files_only } =
            checkout::derive(&root, env, overlay)?;
        let go = Pin { version: recipe.go.clone(), origin: go_pin };
        let read = read.iter().map(|name| root.join(name)).collect();
        Ok(Self {
            lock_file: root.join(OVERLAY).with_extension("lock"),
            root,
            recipe,
            recipe_file: None,
            go,
            read,
            overrides,
            for_files_only,
            workspace: WorkspaceChoice::default(),
            overlay_stamps: Vec::new(),
            older_go: None,
            conflicts: Vec::new(),
        })
    }

    pub fn from_file(root: PathBuf, file: &Path) -> Result<Self> {
        let text = read_text(file)?;
        let file = file.canonicalize().unwrap_or_else(|_| file.to_owned());
        let name = file.strip_prefix(&root).unwrap_or(&file).display().to_string();
        let recipe = Recipe::parse(&text, &name)?;
        let go = Pin { version: recipe.go.clone(), origin: format!("`go` in {name}") };
        let lock_file = recipe.lock.as_ref().map_or(file.with_extension("lock"), |lock| root.join(lock));
        Ok(Self {
            root,
            recipe,
            go,
            read: vec![file.clone()],
            recipe_file: Some(file),
            overrides: Vec::new(),
            for_files_only: Vec::new(),
            lock_file,
            workspace: WorkspaceChoice::default(),
            overlay_stamps: Vec::new(),
            older_go: None,
            conflicts: Vec::new(),
        })
    }

    fn lay(&mut self, overlay: &Overlay) -> Result<()> {
        self.older_go = behind::older_go(overlay, self);
        self.conflicts = behind::conflicts(overlay, self);
        self.overlay_stamps = overlay.agent.stamps.keys().cloned().collect();
        overlay.lay_over(&mut self.recipe)?;
        if let Some(go) = overlay.go.clone() {
            self.go = Pin { version: go, origin: format!("`go` in {OVERLAY}") };
        }
        if let Some(lock) = &self.recipe.lock {
            self.lock_file = self.root.join(lock);
        }
        self.read.push(self.root.join(OVERLAY));
        Ok(())
    }

    /// Warns where the recipe file or the overlay hides what the checkout's build files now say.
    /// A recipe file for another Kubernetes than the checkout's is an error.
    pub fn compare_with_checkout(&self, session: &Session) -> Result<()> {
        for warning in self.older_go.clone().into_iter().chain(behind::recipe_file(self, &session.env)?) {
            session.report.warn(warning);
        }
        Ok(())
    }

    /// The stamps of `agent` that the user wrote. RKE2's scripts also stamp variables that only its Linux build has.
    pub fn own_stamps<'p>(&self, agent: &'p Program) -> Vec<&'p String> {
        let of_scripts = self.stamps_of_scripts();
        agent.stamps.keys().filter(|name| self.overlay_stamps.contains(name) || !of_scripts.contains(name)).collect()
    }

    /// The variables that the checkout's scripts stamp by default. If that cannot be read, any of the recipe's may be one.
    fn stamps_of_scripts(&self) -> Vec<String> {
        if !checkout::is_checkout(&self.root) {
            return Vec::new();
        }
        if (self.recipe_file.is_some() || !self.overrides.is_empty())
            && let Ok(plain) = behind::current(self, &Env::default())
        {
            return plain.agent.stamps.into_keys().collect();
        }
        self.recipe.agent.stamps.keys().cloned().collect()
    }

    /// The recipe's mirrors, and then `given`, which win where both name one prefix.
    pub fn mirrors(&self, given: &[Mirror]) -> Result<Vec<Mirror>> {
        let mut mirrors = Vec::new();
        for (from, to) in &self.recipe.mirrors {
            mirrors.push(format!("{from}={to}").parse()?);
        }
        mirrors.extend_from_slice(given);
        Ok(mirrors)
    }

    /// The bundle's entries and the image's, without those that the recipe leaves out again.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        let image = &self.recipe.image;
        self.recipe.bundle.files.iter().chain(image.files.iter().filter(|entry| !image.leaves_out(&entry.to)))
    }

    /// Every download, once.
    pub fn downloads(&self) -> Vec<&Download> {
        let downloads = self.entries().filter_map(|entry| entry.source.download());
        downloads.map(|download| (&download.url, download)).collect::<BTreeMap<_, _>>().into_values().collect()
    }

    /// Every image, once.
    pub fn images(&self) -> Vec<&ImageName> {
        let images = self.entries().filter_map(|entry| entry.source.image()).chain(&self.recipe.image.pause);
        images.map(|image| (image.as_written(), image)).collect::<BTreeMap<_, _>>().into_values().collect()
    }

    /// Each Go that an entry asks for besides the project's own, once.
    pub fn other_go(&self) -> Vec<Pin> {
        let mut pins = BTreeMap::new();
        for pin in self.entries().filter_map(|entry| Pin::of_entry(entry.source.go_package()?)) {
            if pin.version != self.go.version {
                pins.entry(pin.version.to_string()).or_insert(pin);
            }
        }
        pins.into_values().collect()
    }
}

fn read_overlay(root: &Path) -> Result<Option<Overlay>> {
    let file = root.join(OVERLAY);
    // A link that leads nowhere must fail, and not count as no overlay.
    if file.symlink_metadata().is_err() {
        return Ok(None);
    }
    Overlay::parse(&read_text(&file)?).map(Some)
}

fn starting_folder(session: &Session) -> Result<PathBuf> {
    let folder = session.settings.source.as_deref().unwrap_or(Path::new("."));
    folder.canonicalize().context(|| format!("cannot open the project {}", folder.display()))
}

fn is_project(folder: &Path) -> bool {
    folder.join(DEFAULT_RECIPE).exists() || checkout::is_checkout(folder)
}

fn no_project(folder: &Path) -> Error {
    Error::new(format!("{} is no project: it is not an RKE2 checkout, and has no {DEFAULT_RECIPE}", folder.display()))
        .hint("name a checkout's top folder with --source, or try the sample: rke2-xtask init --sample DIR")
}
