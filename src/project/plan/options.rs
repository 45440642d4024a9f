//! What the user asks of a build.

use std::path::{Path, PathBuf};

use crate::base::error::bail;
use crate::io::flags;
use crate::io::net::Mirror;
use crate::io::pack::Compression;
use crate::io::session::Session;
use crate::model::node::{Cni, WindowsBuild};
use crate::project::go::Pin;
use crate::project::tree::Project;
use crate::{Error, Result};

#[derive(Clone, Default, clap::Args)]
pub struct BuildOptions {
    /// Where to write the artifacts [default: dist/artifacts in the project]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// The version of a clean tree or a source export [env: GITHUB_ACTION_TAG]
    #[arg(long, value_name = "VERSION")]
    pub tag: Option<String>,
    /// The commit of a source export
    #[arg(long, value_name = "SHA")]
    pub commit: Option<String>,
    /// Build the exe alone, for the runtime image of a release with the same files or for the one named
    #[arg(long, value_name = "release|REF")]
    pub runtime_image: Option<String>,
    /// The Windows builds to write archives for: 1809, ltsc2022, 2025 [default: all that the pause image offers]
    #[arg(long, value_name = "BUILDS", value_delimiter = ',')]
    pub windows: Vec<WindowsBuild>,
    /// Put a new file or folder into the runtime image
    #[arg(long, value_name = "bin/NAME=PATH", value_parser = image_path_and_source)]
    pub add: Vec<(String, PathBuf)>,
    /// Put a file or folder in place of one in the runtime image
    #[arg(long, value_name = "bin/NAME=PATH", value_parser = image_path_and_source)]
    pub replace: Vec<(String, PathBuf)>,
    /// Leave the other network plugin's files out of the runtime image
    #[arg(long, value_name = "calico|flannel")]
    pub cni: Option<Cni>,
    /// Build only the exe and bundle, or only the image archives
    #[arg(long, value_name = "agent|images")]
    pub only: Option<Only>,
    /// How hard to compress
    #[arg(long, value_name = "fast|default|best", default_value = "default", hide_default_value = true)]
    pub compression: Compression,
    /// Keep symbols and turn optimisation off, for a debugger. The build gets a version of its own
    #[arg(long)]
    pub debug: bool,
    /// Build although an earlier build, which no node has got, gave the same name to other content
    #[arg(long)]
    pub reuse_name: bool,
    #[command(flatten)]
    pub inputs: InputOptions,
    /// Fail if any input differs from the lock file, or the lock has a stale entry
    #[arg(long)]
    pub locked: bool,
    /// Take Go, its modules, downloads and images from a folder that `vendor` wrote
    #[arg(long, value_name = "DIR")]
    pub vendor: Option<PathBuf>,
    /// Demand a clean, tagged, fully pinned tree; add an SBOM and provenance; verify everything
    #[arg(long)]
    pub release: bool,
    /// Run `PROGRAM UNSIGNED SIGNED` to give the exe an Authenticode signature before it is packed
    #[arg(long, value_name = "PROGRAM")]
    pub sign_exe: Option<PathBuf>,
    /// Sign the checksum file with a cosign key, whose password is in COSIGN_PASSWORD
    #[arg(long, value_name = "FILE|env://NAME")]
    pub sign_key: Option<String>,
}

#[derive(Clone, Default, clap::Args)]
pub struct InputOptions {
    /// The recipe to build [default: the project's own]
    #[arg(long, value_name = "FILE")]
    pub recipe: Option<PathBuf>,
    /// Use this Go instead of the pinned one, and stamp it so that the exe starts
    #[arg(long, value_name = "VERSION")]
    pub go: Option<String>,
    /// Use this pause image instead of the project's
    #[arg(long, value_name = "REF")]
    pub pause_image: Option<String>,
    /// Fetch URLs that start with FROM from TO instead
    #[arg(long = "mirror", value_name = "FROM=TO", value_parser = flags::MirrorParser)]
    pub mirrors: Vec<Mirror>,
    /// The lock file [default: beside the recipe, ending in .lock]
    #[arg(long, value_name = "FILE")]
    pub lock: Option<PathBuf>,
}

fn image_path_and_source(text: &str) -> Result<(String, PathBuf), &'static str> {
    let (name, path) = text
        .split_once('=')
        .filter(|(_, path)| !path.is_empty())
        .ok_or("write it like bin/calico-node.exe=./calico-node.exe")?;
    Ok((name.into(), path.into()))
}

/// One half of a build.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Only {
    Agent,
    Images,
}

impl std::str::FromStr for Only {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "agent" => Ok(Self::Agent),
            "images" => Ok(Self::Images),
            _ => bail!("the halves of a build are agent and images"),
        }
    }
}

impl InputOptions {
    /// The project, with `--go` and `--pause-image` applied.
    pub(crate) fn project(&self, session: &Session) -> Result<Project> {
        let mut project = Project::load(session, self.recipe.as_deref())?;
        project.compare_with_checkout(session)?;
        self.apply(&mut project)?;
        Ok(project)
    }

    pub(super) fn apply(&self, project: &mut Project) -> Result<()> {
        if let Some(go) = &self.go {
            project.go = Pin { version: go.parse().map_err(Error::usage)?, origin: "--go".into() };
        }
        if let Some(pause) = &self.pause_image {
            project.recipe.image.pause = Some(pause.parse().map_err(Error::usage)?);
        }
        Ok(())
    }
}

impl BuildOptions {
    pub(super) fn out_folder(&self, root: &Path) -> PathBuf {
        self.out.clone().unwrap_or_else(|| root.join("dist/artifacts"))
    }

    pub(super) fn builds_agent(&self) -> bool {
        self.only != Some(Only::Images)
    }

    pub(super) fn builds_images(&self) -> bool {
        self.only != Some(Only::Agent) && self.runtime_image.is_none()
    }

    /// Refuses flags that would be dropped without effect.
    pub(super) fn check(&self) -> Result<()> {
        let without_images = if self.runtime_image.is_some() { "--runtime-image" } else { "--only agent" };
        let for_images = [
            ("--add", !self.add.is_empty()),
            ("--replace", !self.replace.is_empty()),
            ("--cni", self.cni.is_some()),
            ("--windows", !self.windows.is_empty()),
            ("--only images", !self.builds_agent()),
        ];
        let clash = match for_images.into_iter().find(|(_, given)| *given && !self.builds_images()) {
            Some((flag, _)) => format!("{flag} is about the images, but {without_images} builds the exe alone"),
            None if self.sign_exe.is_some() && !self.builds_agent() => {
                "--sign-exe signs the exe, but --only images builds none".into()
            }
            None => return Ok(()),
        };
        Err(Error::new(clash).hint("drop one of the two").usage())
    }
}
