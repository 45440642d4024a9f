//! The recipe: what to build, as a TOML file or derived from an RKE2 checkout.

mod entry;
mod overlay;
mod parse;
mod template;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub(crate) use entry::{Checksum, Download, Entry, GoPackage, Source, has_wildcard, is_login_header};
pub(crate) use overlay::{OVERLAY, Overlay, is_registry_stamp, is_replaced};
pub(crate) use parse::parse_toml;
pub(crate) use template::{DATE_FORMAT, Placeholder, Template, format_date};

use crate::model::go_version::GoVersion;
use crate::model::name::{DOCKER_HUB, ImageName};
use crate::model::node::Cni;

pub(crate) const FORMAT: u32 = 1;

/// The variables that `agent.env` may set. Any other would let a recipe escape the pinned toolchain.
pub(crate) const BUILD_VARIABLES: [&str; 10] = [
    "CC",
    "CXX",
    "CGO_CFLAGS",
    "CGO_CPPFLAGS",
    "CGO_CXXFLAGS",
    "CGO_LDFLAGS",
    "GOAMD64",
    "GOEXPERIMENT",
    "GOFIPS140",
    "GOWORK",
];

/// How to build a Windows agent and its runtime image. Paths are relative to the project.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Recipe {
    /// The version of this file format, which is 1.
    #[cfg_attr(test, schemars(range(min = 1, max = 1)))]
    pub format: u32,
    /// The Kubernetes version, such as `v1.34.2`. Dev versions start with it.
    #[serde(deserialize_with = "parse::kubernetes_version")]
    pub kubernetes: String,
    /// The exact Go to build with, such as `go1.24.9`.
    #[cfg_attr(test, schemars(with = "String"))]
    pub go: GoVersion,
    /// Commands that a build runs in order before it compiles, at the top of its private copy of the project.
    /// Each is a list of words, which no shell reads. A word such as `patches/*` stands for the files that it fits,
    /// sorted by name, and stays as it is if it fits none.
    #[serde(default, deserialize_with = "parse::commands", skip_serializing_if = "Vec::is_empty")]
    pub prepare: Vec<Vec<String>>,
    /// The lock file. The default is the recipe's own name, with `.lock` for `.toml`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lock: Option<String>,
    /// For each URL prefix, the prefix to download from instead. `--mirror` wins where both name the same prefix.
    #[serde(default, deserialize_with = "parse::mirrors", skip_serializing_if = "BTreeMap::is_empty")]
    pub mirrors: BTreeMap<String, String>,
    pub agent: AgentRecipe,
    #[serde(default)]
    pub bundle: Bundle,
    pub image: ImageRecipe,
}

/// How to compile the agent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[cfg_attr(test, schemars(rename = "Agent"))]
pub(crate) struct AgentRecipe {
    /// The folder that holds go.mod.
    #[serde(default = "here")]
    pub module: String,
    /// The main package, as `go build` takes it in that folder.
    #[serde(default = "here", deserialize_with = "parse::go_package")]
    pub package: String,
    /// Go build tags.
    #[serde(default, deserialize_with = "parse::build_tags")]
    pub tags: Vec<String>,
    /// Whether to compile C code too, with MinGW.
    #[serde(default)]
    pub cgo: bool,
    /// Linker arguments other than `-X`, one word each. A build adds `-trimpath`, and `-s -w` unless it has `--debug`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ldflags: Vec<String>,
    /// The value of `-gcflags`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gcflags: Option<String>,
    /// Compiler settings: `CC`, `CXX`, `CGO_CFLAGS`, `CGO_CPPFLAGS`, `CGO_CXXFLAGS`, `CGO_LDFLAGS`, `GOAMD64`,
    /// `GOEXPERIMENT` and `GOFIPS140`. `GOWORK` can be `off`.
    #[serde(default, deserialize_with = "parse::build_variables", skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// String variables to set with `-X`, as `package.Variable`. Values may hold placeholders, and one must hold
    /// `{runtime_image}`. A stamp that the agent does not use stops the build, unless a checkout's scripts give it.
    #[serde(deserialize_with = "parse::stamps")]
    #[cfg_attr(test, schemars(with = "BTreeMap<String, String>"))]
    pub stamps: BTreeMap<String, Template>,
}

/// The tar file that RKE2's install.ps1 unpacks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Bundle {
    /// The agent's path in the bundle, which ends in `.exe`.
    pub exe: String,
    /// Folders that it holds even when empty.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub folders: Vec<String>,
    /// Its other files.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<Entry>,
}

impl Default for Bundle {
    fn default() -> Self {
        Self { exe: "bin/rke2.exe".into(), folders: Vec::new(), files: Vec::new() }
    }
}

/// The runtime image.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[cfg_attr(test, schemars(rename = "Image"))]
pub(crate) struct ImageRecipe {
    /// Its name without a tag, such as `rancher/rke2-runtime`.
    #[serde(deserialize_with = "parse::repository")]
    pub repository: String,
    /// The registry that the agent puts in place of the one in its stamped image names, as RKE2 does. It is a
    /// host without a path. The archives then hold each image under both names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub registry: Option<String>,
    /// The pause image. With one, there is an archive for each Windows build.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub pause: Option<ImageName>,
    /// The one network plugin whose files are kept: `calico` or `flannel`. `--cni` overrides it.
    #[serde(default, deserialize_with = "parse::cni", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub cni: Option<Cni>,
    /// Files and folders to leave out of what `files` brings. A path that the image lacks is an error.
    #[serde(default, deserialize_with = "parse::paths", skip_serializing_if = "Vec::is_empty")]
    pub remove: Vec<String>,
    /// Its labels. Values may hold placeholders.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[cfg_attr(test, schemars(with = "BTreeMap<String, String>"))]
    pub labels: BTreeMap<String, Template>,
    /// Its files, under `bin/` or `charts/`. Where two entries bring one name, the later wins.
    pub files: Vec<Entry>,
}

impl ImageRecipe {
    /// A stamped name in the agent's own registry. Docker Hub is only RKE2's default, so the name then stays as it is.
    pub fn asked_as(&self, stamped: &ImageName) -> crate::Result<ImageName> {
        match self.registry.as_deref() {
            Some(registry) if ![DOCKER_HUB, "index.docker.io"].contains(&registry) && registry != stamped.registry => {
                stamped.in_registry(registry)
            }
            _ => Ok(stamped.clone()),
        }
    }

    /// Whether `cni` or `remove` keeps `path` out of the image.
    pub fn leaves_out(&self, path: &str) -> bool {
        let is_removed = self.remove.iter().any(|removed| std::path::Path::new(path).starts_with(removed));
        is_removed || self.cni.is_some_and(|cni| cni.leaves_out(path))
    }
}

fn here() -> String {
    ".".into()
}
