//! One line of a file list: where something goes, and where it comes from.

use std::collections::BTreeMap;

use reqwest::header::{HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};

use super::Template;
use super::parse::{check_package, web_url};
use crate::base::digest::Digest;
use crate::base::error::bail;
use crate::model::go_version::GoVersion;
use crate::model::name::ImageName;
use crate::{Error, Result};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(try_from = "WrittenEntry", into = "WrittenEntry")]
pub(crate) struct Entry {
    /// The path of the file or folder. For a member with a wildcard, the folder that gets each match.
    pub to: String,
    pub source: Source,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Source {
    /// A file or folder on this machine.
    Path(String),
    Go(GoPackage),
    /// A download, or a file or folder inside a downloaded tar or zip.
    Url {
        download: Download,
        member: Option<String>,
    },
    /// A file or folder in an image.
    Image {
        image: ImageName,
        member: String,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct GoPackage {
    pub package: String,
    /// The agent's module, unless given.
    pub module: Option<String>,
    pub tags: Vec<String>,
    pub stamps: BTreeMap<String, Template>,
    pub ldflags: Vec<String>,
    pub cgo: bool,
    pub env: BTreeMap<String, String>,
    /// The project's Go, unless given.
    pub go_version: Option<GoVersion>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Download {
    pub url: String,
    pub checksum: Checksum,
    pub headers: BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Checksum {
    Pinned(Digest),
    /// The URL of a file that gives it.
    Published(String),
    None,
}

impl Entry {
    /// Whether `to` is a folder that gets each match of a wildcard.
    pub fn has_wildcard(&self) -> bool {
        self.source.member().is_some_and(has_wildcard)
    }
}

impl Download {
    pub fn pinned(&self) -> Option<Digest> {
        if let Checksum::Pinned(digest) = self.checksum { Some(digest) } else { None }
    }
}

impl Source {
    pub fn download(&self) -> Option<&Download> {
        if let Self::Url { download, .. } = self { Some(download) } else { None }
    }

    pub fn go_package(&self) -> Option<&GoPackage> {
        if let Self::Go(package) = self { Some(package) } else { None }
    }

    pub fn image(&self) -> Option<&ImageName> {
        if let Self::Image { image, .. } = self { Some(image) } else { None }
    }

    pub fn member(&self) -> Option<&str> {
        match self {
            Self::Url { member, .. } => member.as_deref(),
            Self::Image { member, .. } => Some(member),
            Self::Path(_) | Self::Go(_) => None,
        }
    }
}

pub(crate) fn has_wildcard(member: &str) -> bool {
    member.contains(['*', '?', '['])
}

/// A file or folder. Give exactly one of `path`, `go`, `url` and `image`.
#[derive(Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[cfg_attr(test, schemars(rename = "Entry"))]
struct WrittenEntry {
    /// Where it goes. For a member with a wildcard, the folder that gets each match.
    to: String,
    /// A file or folder, relative to the project.
    path: Option<String>,
    /// A Go main package to build for Windows. It inherits none of the agent's tags, flags and stamps.
    go: Option<String>,
    /// With `go`: the folder that holds go.mod. The default is the agent's.
    module: Option<String>,
    /// With `go`: build tags.
    #[serde(default, deserialize_with = "super::parse::build_tags", skip_serializing_if = "Vec::is_empty")]
    tags: Vec<String>,
    /// With `go`: string variables to set with `-X`, as `package.Variable`. Values may hold placeholders.
    #[serde(default, deserialize_with = "super::parse::any_stamps", skip_serializing_if = "BTreeMap::is_empty")]
    #[cfg_attr(test, schemars(with = "BTreeMap<String, String>"))]
    stamps: BTreeMap<String, Template>,
    /// With `go`: linker arguments other than `-X`, one word each.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    ldflags: Vec<String>,
    /// With `go`: whether to compile C code too, with the agent's MinGW.
    #[serde(skip_serializing_if = "Option::is_none")]
    cgo: Option<bool>,
    /// With `go`: compiler settings, such as `GOFIPS140`. `CC` and `CXX` are the agent's.
    #[serde(default, deserialize_with = "super::parse::build_variables", skip_serializing_if = "BTreeMap::is_empty")]
    env: BTreeMap<String, String>,
    /// With `go`: the exact Go to build with, such as `go1.24.9`. The default is the project's, and `--go` does not
    /// override this key.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    go_version: Option<GoVersion>,
    /// A file to download.
    url: Option<String>,
    /// With `url`: the download's SHA-256.
    sha256: Option<String>,
    /// With `url`: where its SHA-256 is published.
    sha256_url: Option<String>,
    /// With `url`: HTTP headers to send, such as `Accept`. A login belongs in `.netrc`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    headers: BTreeMap<String, String>,
    /// An image to take files from.
    image: Option<String>,
    /// A file or folder in the downloaded tar or zip, or in the image as a container would see it. It may hold wildcards.
    member: Option<String>,
}

impl WrittenEntry {
    /// Takes the keys that the source uses, and leaves the rest.
    fn take_source(&mut self) -> Result<Source> {
        Ok(match (self.path.take(), self.go.take(), self.url.take(), self.image.take()) {
            (Some(path), None, None, None) => Source::Path(path),
            (None, Some(package), None, None) => {
                check_package(&package)?;
                if self.env.contains_key("CC") || self.env.contains_key("CXX") {
                    bail!("a build has one C compiler, so set CC and CXX in `agent.env`");
                }
                Source::Go(GoPackage {
                    package,
                    module: self.module.take(),
                    tags: std::mem::take(&mut self.tags),
                    stamps: std::mem::take(&mut self.stamps),
                    ldflags: std::mem::take(&mut self.ldflags),
                    cgo: self.cgo.take().unwrap_or(false),
                    env: std::mem::take(&mut self.env),
                    go_version: self.go_version.take(),
                })
            }
            (None, None, Some(url), None) => {
                let checksum = match (self.sha256.take(), self.sha256_url.take()) {
                    (Some(_), Some(_)) => bail!("give `sha256` or `sha256_url`, not both"),
                    (Some(hex), None) => Checksum::Pinned(Digest::from_hex(&hex)?),
                    (None, Some(url)) => Checksum::Published(web_url(url)?),
                    (None, None) => Checksum::None,
                };
                let headers = std::mem::take(&mut self.headers);
                check_headers(&headers)?;
                Source::Url { download: Download { url: web_url(url)?, checksum, headers }, member: self.member.take() }
            }
            (None, None, None, Some(image)) => match self.member.take() {
                Some(member) => Source::Image { image: image.parse()?, member },
                None => bail!("`image` needs `member`, the path to take from it"),
            },
            _ => bail!("give exactly one of `path`, `go`, `url` and `image`"),
        })
    }
}

/// Judges by the name, as in `Authorization`, `PRIVATE-TOKEN` and `X-JFrog-Art-Api`.
pub(crate) fn is_login_header(name: &str) -> bool {
    let name = name.to_lowercase();
    name.ends_with("-api")
        || ["auth", "token", "key", "cookie", "secret", "pass"].iter().any(|word| name.contains(word))
}

fn check_headers(headers: &BTreeMap<String, String>) -> Result<()> {
    for (name, value) in headers {
        if is_login_header(name) {
            bail!("a recipe is no place for a secret, so it cannot set {name}; put the login in ~/.netrc");
        }
        if name.parse::<HeaderName>().is_err() || value.parse::<HeaderValue>().is_err() {
            bail!("{name:?} and its value do not make an HTTP header");
        }
    }
    Ok(())
}

impl TryFrom<WrittenEntry> for Entry {
    type Error = Error;

    fn try_from(mut written: WrittenEntry) -> Result<Self> {
        let source = written.take_source()?;
        let unused = [
            (written.module.is_some() || !written.tags.is_empty(), "`module` and `tags` go with `go`"),
            (!written.stamps.is_empty() || !written.ldflags.is_empty(), "`stamps` and `ldflags` go with `go`"),
            (written.cgo.is_some() || written.go_version.is_some(), "`cgo` and `go_version` go with `go`"),
            (!written.env.is_empty(), "`env` goes with `go`"),
            (written.sha256.is_some() || written.sha256_url.is_some(), "`sha256` and `sha256_url` go with `url`"),
            (!written.headers.is_empty(), "`headers` goes with `url`"),
            (written.member.is_some(), "`member` goes with `url` or `image`"),
        ];
        if let Some((_, rule)) = unused.iter().find(|(given, _)| *given) {
            bail!("{rule}");
        }
        let to = written.to.trim_end_matches('/').to_owned();
        crate::model::node::check_path(&to)?;
        Ok(Self { to, source })
    }
}

impl From<Entry> for WrittenEntry {
    fn from(Entry { to, source }: Entry) -> Self {
        let written = Self { to, ..Self::default() };
        match source {
            Source::Path(path) => Self { path: Some(path), ..written },
            Source::Go(GoPackage { package, module, tags, stamps, ldflags, cgo, env, go_version }) => Self {
                go: Some(package),
                module,
                tags,
                stamps,
                ldflags,
                cgo: cgo.then_some(true),
                env,
                go_version,
                ..written
            },
            Source::Image { image, member } => Self { image: Some(image.into()), member: Some(member), ..written },
            Source::Url { download: Download { url, checksum, headers }, member } => {
                let written = Self { url: Some(url), member, headers, ..written };
                match checksum {
                    Checksum::Pinned(digest) => Self { sha256: Some(digest.hex()), ..written },
                    Checksum::Published(url) => Self { sha256_url: Some(url), ..written },
                    Checksum::None => written,
                }
            }
        }
    }
}
