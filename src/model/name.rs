//! Image references.
//!
//! oci-spec's `Reference` forgets the spelling, which a node hashes into the name of its data folder. It also refuses
//! IPv6 hosts, and accepts tags with letters outside ASCII.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::base::digest::Digest;
use crate::base::error::bail;
use crate::{Error, Result};

pub(crate) const DOCKER_HUB: &str = "docker.io";

/// What follows the version in the tag of a Windows runtime image.
pub(crate) const RUNTIME_TAG_END: &str = "-windows-amd64";

/// A reference, which keeps its spelling: a node hashes that into the name of its data folder.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct ImageName {
    written: String,
    pub registry: String,
    pub repository: String,
    /// `latest` when the reference has neither tag nor digest.
    pub tag: Option<String>,
    pub digest: Option<Digest>,
}

impl ImageName {
    /// The value of `--name`.
    pub fn given(text: Option<&str>) -> Result<Option<Self>> {
        let name: Option<Self> = text.map(str::parse).transpose().map_err(Error::usage)?;
        if name.as_ref().is_some_and(|name| name.digest.is_some()) {
            return Err(Error::new("--name takes a name with a tag, and no digest").usage());
        }
        Ok(name)
    }

    pub fn as_written(&self) -> &str {
        &self.written
    }

    /// The one spelling that containerd looks up, such as `docker.io/library/nginx:1`.
    pub fn canonical(&self) -> String {
        format!("{}/{}{}", self.registry, self.repository, self.suffix())
    }

    /// The canonical name without its digest, if it has a tag.
    pub fn tagged(&self) -> Option<String> {
        Some(format!("{}/{}:{}", self.registry, self.repository, self.tag.as_ref()?))
    }

    /// The canonical name without its tag, if it has a digest.
    pub fn pinned(&self) -> Option<String> {
        Some(format!("{}/{}@{}", self.registry, self.repository, self.digest?))
    }

    /// Whether an image that has this name is found when `wanted` is looked up.
    pub fn answers_to(&self, wanted: &Self) -> bool {
        let is_same = if wanted.digest.is_some() { self.digest == wanted.digest } else { self.tag == wanted.tag };
        is_same && self.registry == wanted.registry && self.repository == wanted.repository
    }

    /// The same repository and tag in another registry, which may include a path.
    pub fn in_registry(&self, registry: &str) -> Result<Self> {
        format!("{registry}/{}{}", self.repository, self.suffix()).parse()
    }

    /// The same repository under another tag.
    pub fn with_tag(&self, tag: &str) -> Result<Self> {
        format!("{}/{}:{tag}", self.registry, self.repository).parse()
    }

    /// The same repository under a digest.
    pub fn with_digest(&self, digest: Digest) -> Result<Self> {
        format!("{}/{}@{digest}", self.registry, self.repository).parse()
    }

    /// Whether it was written with neither tag nor digest, so that `latest` is implied.
    pub fn is_bare(&self) -> bool {
        !self.written.rsplit('/').next().is_some_and(|last| last.contains(':'))
    }

    /// The last part of the repository.
    pub fn base_name(&self) -> &str {
        self.repository.rsplit('/').next().unwrap_or_default()
    }

    /// Whether this is a runtime image: by RKE2's name for it, or by the tag that every Windows build gives it.
    pub fn is_runtime(&self) -> bool {
        let has_runtime_tag =
            self.tag.as_ref().is_some_and(|tag| tag.starts_with('v') && tag.ends_with(RUNTIME_TAG_END));
        self.base_name() == "rke2-runtime" || (self.base_name().ends_with("runtime") && has_runtime_tag)
    }

    /// Only its tag tells, since RKE2's older ones call themselves Linux.
    pub fn is_windows_runtime(&self) -> bool {
        self.is_runtime() && self.tag.as_ref().is_some_and(|tag| tag.contains("-windows-"))
    }

    pub fn is_pause(&self) -> bool {
        self.base_name().contains("pause")
    }

    fn suffix(&self) -> String {
        let tag = self.tag.as_ref().map(|tag| format!(":{tag}")).unwrap_or_default();
        let digest = self.digest.map(|digest| format!("@{digest}")).unwrap_or_default();
        tag + &digest
    }

    fn parse(written: &str) -> Result<Self> {
        let (rest, digest) = match written.split_once('@') {
            Some((rest, digest)) => (rest, Some(digest.parse()?)),
            None => (written, None),
        };
        let (name, tag) = match rest.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')) {
            Some((name, tag)) => (name, Some(tag)),
            None => (rest, digest.is_none().then_some("latest")),
        };
        let (registry, path) = match name.split_once('/') {
            Some(("index.docker.io", path)) => (DOCKER_HUB, path),
            Some((host, path)) if host.contains(['.', ':']) || host == "localhost" => (host, path),
            _ => (DOCKER_HUB, name),
        };
        if !is_host(registry) {
            bail!("its registry is not a host name with an optional port");
        }
        if name.len() > 255 || !path.split('/').all(is_path_part) {
            bail!("a repository has only lower-case letters and digits, joined by `.`, `_`, `-` or `/`");
        }
        if !tag.is_none_or(is_tag) {
            bail!("a tag has 1 to 128 letters, digits, `_`, `.` and `-`, and starts with neither of the last two");
        }
        let official = if registry == DOCKER_HUB && !path.contains('/') { "library/" } else { "" };
        Ok(Self {
            written: written.to_owned(),
            registry: registry.to_owned(),
            repository: format!("{official}{path}"),
            tag: tag.map(str::to_owned),
            digest,
        })
    }
}

/// The names in an image list, each with its line number. Comments and blank lines are passed over.
pub(crate) fn listed_names(list: &str) -> impl Iterator<Item = (usize, Result<ImageName>)> {
    // Lists that were joined with `cat` keep their byte order marks.
    let is_padding = |c: char| c.is_whitespace() || c == '\u{feff}';
    let texts =
        list.split(['\n', '\r']).map(move |line| line.split('#').next().unwrap_or(line).trim_matches(is_padding));
    (1..).zip(texts).filter(|(_, text)| !text.is_empty()).map(move |(line, text)| (line, listed_name(text)))
}

/// No error quotes the line, since a config with its token is easily given in place of a list.
fn listed_name(text: &str) -> Result<ImageName> {
    if text.len() > 1024 || text.split_once('@').is_some_and(|(_, rest)| rest.parse::<Digest>().is_err()) {
        bail!("this line is not an image name"; "write one name a line, with no login, and any digest as sha256:HEX");
    }
    // Helm writes a chart's name this way, and stores a `+` in its version as `_`.
    let name = text.strip_prefix("oci://").map_or(text.to_owned(), |chart| chart.replace('+', "_"));
    ImageName::parse(&name).map_err(|error| error.context("this line is not an image name"))
}

/// RKE2 takes nothing but a host for its stamped default registry, and stops at start on anything else.
pub(crate) fn is_bare_registry(text: &str) -> bool {
    format!("{text}/a/b").parse::<ImageName>().is_ok_and(|name| name.repository == "a/b")
}

fn is_host(text: &str) -> bool {
    let (host, port) = text.rsplit_once(':').filter(|_| !text.ends_with(']')).unwrap_or((text, "443"));
    let is_label = |label: &str| !label.is_empty() && label.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'-');
    let is_ipv6 = || host.strip_prefix('[')?.strip_suffix(']')?.parse::<std::net::Ipv6Addr>().ok();
    let is_port = !port.starts_with('+') && port.parse::<u16>().is_ok();
    is_port && (host.split('.').all(is_label) || is_ipv6().is_some())
}

fn is_path_part(part: &str) -> bool {
    let is_word = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_joint = |joint: &str| matches!(joint, "." | "_" | "__") || joint.bytes().all(|c| c == b'-');
    part.starts_with(is_word) && part.ends_with(is_word) && part.split(is_word).all(is_joint)
}

fn is_tag(tag: &str) -> bool {
    (1..=128).contains(&tag.len())
        && !tag.starts_with(['.', '-'])
        && tag.bytes().all(|c| c.is_ascii_alphanumeric() || b"_.-".contains(&c))
}

impl FromStr for ImageName {
    type Err = Error;

    fn from_str(written: &str) -> Result<Self> {
        Self::parse(written).map_err(|error| error.context(format!("{written:?} is not an image name")))
    }
}

impl TryFrom<String> for ImageName {
    type Error = Error;

    fn try_from(written: String) -> Result<Self> {
        written.parse()
    }
}

impl From<ImageName> for String {
    fn from(name: ImageName) -> Self {
        name.written
    }
}

impl fmt::Display for ImageName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_become_what_containerd_looks_up() {
        let digest = Digest::of("");
        for (written, canonical) in [
            ("nginx", "docker.io/library/nginx:latest"),
            ("acme/web:1", "docker.io/acme/web:1"),
            ("index.docker.io/acme/web:1", "docker.io/acme/web:1"),
            ("localhost/web:1", "localhost/web:1"),
            ("depot:5000/a/b__c-d", "depot:5000/a/b__c-d:latest"),
            ("[::1]:5000/web:1", "[::1]:5000/web:1"),
            (&format!("acme/web@{digest}"), &format!("docker.io/acme/web@{digest}")),
            (&format!("acme/web:1@{digest}"), &format!("docker.io/acme/web:1@{digest}")),
        ] {
            assert_eq!(written.parse::<ImageName>().unwrap().canonical(), canonical);
        }
    }

    #[test]
    fn malformed_names_are_refused() {
        for written in
            ["", "Acme/web", "a//b", "a/../b", "web:", "web:v1+x", "web:é", "web@sha256:1", "https://a/b", "a b"]
        {
            assert!(written.parse::<ImageName>().is_err(), "{written:?}");
        }
    }
}
