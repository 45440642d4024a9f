//! Deciding what a build will do, from the recipe, git and the options. Nothing here builds or fetches.

mod edits;
mod identity;
mod inputs;
mod locking;
mod options;
mod reading;
mod release;
mod runtime_image;
mod shown;
mod tags;
mod warnings;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

use edits::Edits;
pub use options::{BuildOptions, InputOptions, Only};
pub(crate) use reading::Snapshots;
use reading::TreeReading;

use crate::io::git::Git;
use crate::io::pack::Codec;
use crate::io::session::Session;
use crate::model::artifact;
use crate::model::go_version::GoVersion;
use crate::model::name::ImageName;
use crate::model::node::{self, WindowsBuild};
use crate::model::recipe::{Entry, Placeholder, Source, Template};
use crate::project::go::{Linking, Program};
use crate::project::lock::Lock;
use crate::project::source::Component;
use crate::project::tree::Project;
use crate::project::version::{self, BuildVersion};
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
        warnings::of_tree(session, &reading, tag.as_ref())?;
        let TreeReading { project, git, tree, entries, edits, lock } = reading;
        if let Some(lock) = lock.as_ref().filter(|_| options.locked) {
            lock.require_none(lock.drift(&project))?;
        }
        let version = BuildVersion::of(&tree, &project.recipe.kubernetes, tag.as_ref())?;
        let runtime_image = runtime_image::choose(session, git.as_ref(), &project, options, &version.name)?;
        let asked_image = project.recipe.image.asked_as(&runtime_image)?;
        let (recipe, date) = (&project.recipe, commit_date(session, git.as_ref(), &project, &version.commit)?);
        let fill = |templates: &BTreeMap<String, Template>, own_go: Option<&GoVersion>| -> BTreeMap<String, String> {
            let value = |placeholder| match (placeholder, own_go) {
                (Placeholder::Go, Some(go)) => go.to_string(),
                _ => value_of(placeholder, &project, &version, &runtime_image, &date),
            };
            templates.iter().map(|(name, template)| (name.clone(), template.fill(value))).collect()
        };
        let stamps = fill(&recipe.agent.stamps, None);
        let mut agent = None;
        if options.builds_agent() {
            let linking = Linking { stamps: stamps.clone(), for_debugging: options.debug };
            agent = Some(Program::agent(&project.root, &recipe.agent, &linking)?);
        }
        let mut components = Vec::new();
        for source in project.entries().filter_map(|entry| entry.source.go_package()) {
            let linking =
                Linking { stamps: fill(&source.stamps, source.go_version.as_ref()), for_debugging: options.debug };
            let program = Program::of_entry(&project.root, &recipe.agent, source, &linking)?;
            components.push(Component { source: source.clone(), program, stamps: linking.stamps });
        }
        let images = ImagesJob {
            runtime_names: names_on_node(&project, &runtime_image)?,
            pause_names: match &recipe.image.pause {
                Some(pause) => names_on_node(&project, pause)?,
                None => Vec::new(),
            },
            labels: fill(&recipe.image.labels, None),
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
        };
        job.list_inputs();
        job.plan.artifacts = job.artifacts();
        job.warn_of_names(session, git.as_ref(), &runtime_image)?;
        Ok(job)
    }

    /// Every Go program that this build compiles.
    pub fn programs(&self) -> impl Iterator<Item = &Program> {
        let is_gathered =
            |component: &&Component| self.entries().any(|it| it.source.go_package() == Some(&component.source));
        self.agent.iter().chain(self.components.iter().filter(is_gathered).map(|component| &component.program))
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

fn value_of(
    placeholder: Placeholder,
    project: &Project,
    version: &BuildVersion,
    runtime_image: &ImageName,
    date: &str,
) -> String {
    match placeholder {
        Placeholder::Version => version.name.clone(),
        Placeholder::VersionTag => version::as_tag(&version.name),
        Placeholder::Commit => version.commit.clone(),
        Placeholder::Revision => format!("{}{}", version.commit, if version.dirty { ".dirty" } else { "" }),
        Placeholder::ShortCommit => version.commit.chars().take(8).collect(),
        Placeholder::TreeState => if version.dirty { "dirty" } else { "clean" }.into(),
        Placeholder::Date => date.to_owned(),
        Placeholder::Kubernetes => project.recipe.kubernetes.clone(),
        Placeholder::Go => project.go.version.to_string(),
        Placeholder::RuntimeImage => runtime_image.to_string(),
        Placeholder::PauseImage => project.recipe.image.pause.as_ref().map(ToString::to_string).unwrap_or_default(),
    }
}

/// The commit's time in seconds since 1970, if a stamp or a label needs it.
fn commit_date(session: &Session, git: Option<&Git>, project: &Project, commit: &str) -> Result<String> {
    let of_entries = project.entries().filter_map(|entry| entry.source.go_package()).flat_map(|it| it.stamps.values());
    let mut templates =
        project.recipe.agent.stamps.values().chain(project.recipe.image.labels.values()).chain(of_entries);
    if !templates.any(|template| template.holds(Placeholder::Date)) {
        return Ok(String::new());
    }
    if let Some(git) = git {
        return git.text(&["log", "-1", "--no-show-signature", "--format=%ct", commit, "--"]);
    }
    if session.env.get("SOURCE_DATE_EPOCH").is_none() {
        return Err(Error::new("a stamp or a label holds the commit's time, which a source export does not record")
            .hint("set SOURCE_DATE_EPOCH to what `git log -1 --format=%ct` prints for the commit"));
    }
    Ok(crate::base::time::source_date(&session.env)?.to_string())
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
