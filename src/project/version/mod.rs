//! What a tree is called: a release, or a dev version that tells its changes apart.

mod changes;

pub(crate) use changes::{Changes, digest_of_export};

use crate::base::digest::Digest;
use crate::base::error::bail;
use crate::model::version::{ReleaseTag, Version};
use crate::{Error, Result};

/// What git, or for a source export the user, says about the tree.
pub(crate) struct TreeState {
    pub commit: String,
    /// The tags that point at the commit.
    pub tags: Vec<String>,
    pub changes: Changes,
    /// For a source export, which cannot be compared with its commit: the digest of the files that a build reads.
    pub export: Option<Digest>,
}

/// A version that the user gave, and the flag or variable that carried it.
pub(crate) struct GivenTag {
    pub name: String,
    pub origin: &'static str,
}

#[derive(Debug, Clone)]
pub(crate) struct BuildVersion {
    pub name: String,
    pub commit: String,
    pub dirty: bool,
    /// Why this is no release, if it is none.
    pub dev_reason: Option<String>,
}

impl BuildVersion {
    pub fn of(tree: &TreeState, kubernetes: &str, given: Option<&GivenTag>) -> Result<Self> {
        let dirty = !tree.changes.is_empty();
        let mut dev = format!("{kubernetes}+dev.{:.8}", tree.commit);
        if let Some(export) = tree.export {
            dev += &format!("-export.{}", export.short(8));
        }
        let (name, dev_reason) = match (given, ReleaseTag::choose(&tree.tags, kubernetes)) {
            (Some(GivenTag { name, origin }), _) if dirty => {
                let refusal = Error::new(format!("{origin} names the version {name}, but the tree has changes"));
                let hint = format!("commit or undo them, or drop {origin} to get a dev version");
                return Err(tree.changes.names().fold(refusal, Error::because).hint(hint));
            }
            (Some(given), _) => (given.checked(kubernetes)?, None),
            _ if dirty => (format!("{dev}-dirty.{}", tree.changes.fingerprint()?), Some(tree.changes.to_string())),
            (None, Some(release)) => (release.to_string(), None),
            (None, None) if tree.export.is_some() => (dev, Some("a source export is a release only with --tag".into())),
            (None, None) => (dev, Some(format!("no release tag, such as {kubernetes}+rke2r1, points at this commit"))),
        };
        Ok(Self { name, commit: tree.commit.clone(), dirty, dev_reason })
    }
}

impl GivenTag {
    fn checked(&self, kubernetes: &str) -> Result<String> {
        let Self { name, origin } = self;
        let Some(version) = Version::parse(name) else {
            let refusal = Error::new(format!("{origin} gives {name:?}, which is not a version"));
            return Err(refusal.hint("write it like v1.34.2+rke2r1").usage());
        };
        if Version::parse(kubernetes).is_some_and(|own| own.kubernetes() != version.kubernetes()) {
            bail!(
                "{origin} gives {name}, but the tree is for Kubernetes {kubernetes}";
                "give a version such as {kubernetes}+acme.1, or check out the tree for {name}"
            );
        }
        Ok(name.clone())
    }
}

/// A version as image tags spell it, since they cannot hold `+`.
pub(crate) fn as_tag(version: &str) -> String {
    version.replace('+', "-")
}

/// The commit of the tree. `given` is `--commit`, which a source export needs and a repository must agree with.
pub(crate) fn commit_of(head: Option<String>, given: Option<&str>) -> Result<String> {
    let given = given.map(str::to_ascii_lowercase);
    if let Some(text) = given.as_ref().filter(|text| text.len() != 40 || hex::decode(text).is_err()) {
        return Err(Error::new(format!("--commit {text:?} is not a whole commit ID"))
            .hint("give all 40 hex digits")
            .usage());
    }
    match (head, given) {
        (Some(head), Some(given)) if head != given => {
            bail!(
                "--commit says {given}, but git says that the tree is at {head}";
                "drop --commit; it is for source exports"
            )
        }
        (Some(commit), _) | (None, Some(commit)) => Ok(commit),
        (None, None) => bail!(
            "this tree is not in git, so its version is unknown";
            "for a source export, give --commit SHA, and --tag VERSION if it is a release"
        ),
    }
}
