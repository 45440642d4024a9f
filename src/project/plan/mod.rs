//! Deciding what a build will do, from the recipe, git and the options. Nothing here builds or fetches.

mod earlier_release;
mod edits;
mod identity;
mod image_inputs;
mod inputs;
mod locking;
mod options;
mod reading;
mod release;
mod runtime_image;
mod shown;
mod stamping;
mod tags;
mod warnings;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

use edits::Edits;
pub use options::{BuildOptions, InputOptions, Only};
pub(crate) use reading::Snapshots;
use reading::TreeReading;
use stamping::StampValues;

use crate::base::digest::Digest;
use crate::io::pack::Codec;
use crate::io::session::Session;
use crate::model::artifact;
use crate::model::name::ImageName;
use crate::model::node::{self, WindowsBuild};
use crate::model::recipe::{Entry, Placeholder, Source};
use crate::project::go::{Linking, Program};
use crate::project::lock::Lock;
use crate::project::source::Component;
use crate::project::tree::Project;
use crate::project::version::BuildVersion;
use crate::{Error, Result};

/// What a build is called.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Identity {
    /// The version of this JSON format.
    pub format: u32,
    pub version: String,
    pub commit: String,
    /// Whether the build differs from its commit.
    pub dirty: bool,
    /// The exact Go that compiles it.
    pub go: String,
    /// The very string that is stamped into the exe or, if no exe is built, that the drop-in holds.
    pub runtime_image: String,
    /// The folder under the node's `data` folder that the image is extracted to.
    pub data_dir: String,
    /// Why the version is no release, if it is none.
    #[serde(skip)]
    pub dev_reason: Option<String>,
    /// The runtime image as a node asks for it: in the agent's own registry, if the agent has one.
    #[serde(skip)]
    pub asked_image: String,
}

/// What a build will do.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Plan {
    #[serde(flatten)]
    pub identity: Identity,
    pub pause_image: Option<String>,
    /// The value that the linker gives each variable.
    pub stamps: BTreeMap<String, String>,
    pub build_tags: Vec<String>,
    /// The environment variables that changed what a checkout's scripts say.
    pub overrides: Vec<String>,
    pub downloads: Vec<PlannedDownload>,
    /// The images that are pulled.
    pub images: Vec<String>,
    /// The files that are written. Without `--windows`, a Windows build that the pause image lacks is left out later.
    pub artifacts: Vec<String>,
}

/// A file that a build fetches.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PlannedDownload {
    pub url: String,
    /// The digest that the recipe or checkout pins, in hex.
    pub sha256: Option<String>,
}

/// A plan, with all that carrying it out takes.
pub(crate) struct Job<'a> {
    pub plan: Plan,
    pub options: &'a BuildOptions,
    pub project: Project,
    /// None when only the images are built.
    pub agent: Option<Program>,
    pub components: Vec<Component>,
    /// None when only the agent is built.
    pub images: Option<ImagesJob>,
    pub lock: Option<Lock>,
    /// The commits of the submodules that the build takes files from.
    pub submodules: BTreeMap<String, String>,
    /// The digest of a source export's files.
    pub export: Option<Digest>,
    pub out: PathBuf,
    /// The time that outputs carry.
    pub time: u64,
}

pub(crate) struct ImagesJob {
    /// The stamped name first. The same goes for `pause_names`, which is empty without a pause image.
    pub runtime_names: Vec<ImageName>,
    pub pause_names: Vec<ImageName>,
    pub entries: Vec<Entry>,
    pub edits: Edits,
    pub labels: BTreeMap<String, String>,
}

impl<'a> Job<'a> {
    /// A build gives its `snapshots`, which then hold exactly the content that the plan's version names.
    pub fn plan(session: &Session, options: &'a BuildOptions, snapshots: Option<&Snapshots>) -> Result<Self> {
        options.check()?;
        let reading = reading::read(session, options, snapshots)?;
        let tag = tags::given(session, options);
        if options.release {
            release::check(&reading, options, tag.as_ref())?;
        }
        if let Some(complaint) = tags::misplaced(reading.git.as_ref(), &reading.tree, tag.as_ref())? {
            return Err(Error::new(complaint).hint(tags::OWN_TAG_HINT));
        }
        reading.project.compare_with_checkout(session)?;
        warnings::of_tags(session, &reading, tag.as_ref());
        if let Some(lock) = reading.lock.as_ref().filter(|_| options.locked) {
            lock.require_none(lock.drift(&reading.project))?;
        }
        let version = BuildVersion::of(&reading.tree, &reading.project.recipe.kubernetes, tag.as_ref())?;
        let runtime_image = runtime_image::choose(session, &reading, options, &version.name)?;
        let TreeReading { project, git, tree, entries, edits, lock, submodules } = reading;
        let recipe = &project.recipe;
        let asked_image = recipe.image.asked_as(&runtime_image)?;
        let values = StampValues::new(session, git.as_ref(), &project, &version, &runtime_image)?;
        let stamps = values.fill(&recipe.agent.stamps, None);
        let linking = Linking { stamps: stamps.clone(), for_debugging: options.debug };
        let agent = options.builds_agent().then(|| project.agent(&linking)).transpose()?;
        let components = components(&project, &values, options)?;
        let images = ImagesJob {
            runtime_names: names_on_node(&project, &runtime_image)?,
            pause_names: match &recipe.image.pause {
                Some(pause) => names_on_node(&project, pause)?,
                None => Vec::new(),
            },
            labels: values.fill(&recipe.image.labels, None),
            entries,
            edits,
        };
        if images.pause_names.is_empty() && !options.windows.is_empty() {
            let pointless = Error::new(
                "--windows picks pause images, but this project has none, so one archive serves every build",
            );
            return Err(pointless.hint("drop --windows, or name one with --pause-image").usage());
        }

        let hashed_image = if options.builds_agent() { &runtime_image } else { &asked_image };
        let plan = Plan {
            identity: Identity {
                format: 1,
                go: project.go.version.to_string(),
                runtime_image: hashed_image.to_string(),
                data_dir: node::data_dir(hashed_image)?,
                asked_image: asked_image.to_string(),
                version: version.name,
                commit: version.commit,
                dirty: version.dirty,
                dev_reason: version.dev_reason,
            },
            pause_image: recipe.image.pause.as_ref().map(ToString::to_string),
            build_tags: recipe.agent.tags.clone(),
            overrides: project.overrides.clone(),
            stamps,
            downloads: Vec::new(),
            images: Vec::new(),
            artifacts: Vec::new(),
        };
        let mut job = Self {
            agent,
            components,
            images: options.builds_images().then_some(images),
            out: options.out_folder(&project.root),
            time: crate::base::time::source_date(&session.env)?,
            plan,
            options,
            project,
            lock,
            submodules,
            export: tree.export,
        };
        job.project.refuse_unused_settings(&session.env, &Vec::from_iter(job.programs()))?;
        job.list_inputs();
        job.plan.artifacts = job.artifacts();
        job.warn_of_names(session, git.as_ref())?;
        Ok(job)
    }

    /// Every Go program that this build compiles.
    pub fn programs(&self) -> impl Iterator<Item = &Program> {
        let gathered = self.components.iter().filter(|component| self.entries().any(|entry| *entry == component.entry));
        self.agent.iter().chain(gathered.map(|component| &component.program))
    }

    /// Whether this build makes an exe that names the pause image.
    pub fn stamps_pause_image(&self) -> bool {
        self.agent.is_some()
            && self.project.recipe.agent.stamps.values().any(|stamp| stamp.holds(Placeholder::PauseImage))
    }

    /// The entries that this build gathers.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        let bundle = self.project.recipe.bundle.files.iter().filter(|_| self.agent.is_some());
        bundle.chain(self.images.iter().flat_map(|images| &images.entries))
    }

    fn list_inputs(&mut self) {
        let (mut downloads, mut images) = (Vec::new(), Vec::new());
        for entry in self.entries() {
            match &entry.source {
                Source::Url { download, .. } => {
                    let sha256 = download.pinned().map(|digest| digest.hex());
                    push_new(&mut downloads, PlannedDownload { url: download.url.clone(), sha256 });
                }
                Source::Image { image, .. } => push_new(&mut images, image.to_string()),
                Source::Path(_) | Source::Go(_) => {}
            }
        }
        if let (Some(pause), Some(_)) = (&self.plan.pause_image, &self.images) {
            push_new(&mut images, pause.clone());
        }
        (self.plan.downloads, self.plan.images) = (downloads, images);
    }

    fn artifacts(&self) -> Vec<String> {
        let mut names = Vec::new();
        if self.agent.is_some() {
            names.extend([artifact::EXE, artifact::BUNDLE].map(String::from));
        }
        if let Some(images) = &self.images {
            let mut builds = vec![None];
            if !images.pause_names.is_empty() {
                let asked = &self.options.windows;
                builds = WindowsBuild::ALL
                    .into_iter()
                    .filter(|it| asked.is_empty() || asked.contains(it))
                    .map(Some)
                    .collect();
            }
            for build in builds {
                names.extend(Codec::ALL.map(|codec| artifact::archive_stem(build) + codec.suffix()));
            }
            names.extend([artifact::IMAGE_LIST, artifact::DROP_IN].map(String::from));
        }
        names.push(artifact::INSTALLER.into());
        if self.options.release {
            names.extend([artifact::SBOM, artifact::PROVENANCE].map(String::from));
        }
        names.extend([artifact::REPORT, artifact::CHECKSUMS].map(String::from));
        if self.options.sign_key.is_some() {
            names.push(artifact::SIGNATURE.into());
        }
        names
    }
}

fn components(project: &Project, values: &StampValues, options: &BuildOptions) -> Result<Vec<Component>> {
    let mut components = Vec::new();
    for entry in project.entries() {
        let Some(source) = entry.source.go_package() else { continue };
        let stamps = values.fill(&source.stamps, source.go_version.as_ref());
        let program = project.component(entry, &Linking { stamps, for_debugging: options.debug })?;
        components.extend(program.map(|program| Component { entry: entry.clone(), program }));
    }
    Ok(components)
}

/// The stamped name, and the one that an agent makes of it by swapping in its own registry.
fn names_on_node(project: &Project, stamped: &ImageName) -> Result<Vec<ImageName>> {
    let mut names = vec![stamped.clone()];
    if let Some(registry) = &project.recipe.image.registry {
        let swapped = stamped.in_registry(registry)?;
        if swapped.canonical() != stamped.canonical() {
            names.push(swapped);
        }
    }
    Ok(names)
}

fn push_new<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}
