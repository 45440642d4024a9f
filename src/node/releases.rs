//! What is true of which releases. `releases.toml` has the facts.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::base::error::Context;
use crate::model::name::{ImageName, RUNTIME_TAG_END};
use crate::model::version::Version;
use crate::{Error, Result};

pub(super) const FACTS: &str = include_str!("releases.toml");

/// For each change to RKE2, the first release on each branch that has it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Changes {
    pub mirrored_pause: Vec<Release>,
    pub group_archives: Vec<Release>,
    pub registry_path: Vec<Release>,
    pub live_import: Vec<Release>,
    pub etcd_3_5_26: Vec<Release>,
    pub etcd_3_6: Vec<Release>,
    pub ingress_key: Vec<Release>,
    pub traefik_default: Vec<Release>,
    pub no_cis_1_23: Vec<Release>,
    pub etcd_profile: Vec<Release>,
    pub cis_profile: Vec<Release>,
    pub flannel: Vec<Release>,
    pub traefik: Vec<Release>,
    pub cloud_controller_stays: Vec<Release>,
    pub prime: Vec<Release>,
    pub prime_sets_registry: Vec<Release>,
}

#[expect(clippy::expect_used, reason = "the table is compiled in, and the tests read it")]
pub(crate) fn changes() -> &'static Changes {
    #[derive(Deserialize)]
    struct Facts {
        changes: Changes,
    }
    static PARSED: LazyLock<Facts> = LazyLock::new(|| toml::from_str(FACTS).expect("releases.toml is valid"));
    &PARSED.changes
}

pub(crate) fn names(releases: &[Release]) -> String {
    releases.iter().map(|release| release.name.as_str()).collect::<Vec<_>>().join(", ")
}

/// A release, or a dev build on the way to one. A release candidate counts as its release.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Release {
    pub name: String,
    branch: (u64, u64),
    patch: u64,
    /// The N of `rke2rN`.
    revision: Option<u64>,
}

impl TryFrom<String> for Release {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        let version = Version::parse(&name).context(|| format!("{name:?} is not a version"))?;
        let (major, minor, patch) = version.kubernetes();
        Ok(Self { branch: (major, minor), patch, revision: version.revision(), name })
    }
}

impl Release {
    pub fn parse(name: &str) -> Option<Self> {
        Self::try_from(name.to_owned()).ok()
    }

    /// A tag has `-` where its version has `+`.
    pub fn of_runtime_image(image: &ImageName) -> Option<Self> {
        Self::parse(&image.tag.as_ref()?.replacen("-rke2r", "+rke2r", 1).replace(RUNTIME_TAG_END, ""))
    }

    fn numbered(branch: (u64, u64), patch: u64, revision: Option<u64>) -> Self {
        let suffix = revision.map(|revision| format!("+rke2r{revision}")).unwrap_or_default();
        Self { name: format!("v{}.{}.{patch}{suffix}", branch.0, branch.1), branch, patch, revision }
    }

    /// Such as `v1.34`.
    pub fn branch_name(&self) -> String {
        format!("v{}.{}", self.branch.0, self.branch.1)
    }

    pub fn branch_start(&self) -> Self {
        Self::numbered(self.branch, 0, None)
    }

    /// The start of the minor version before this one.
    pub fn previous_branch(&self) -> Self {
        Self::numbered((self.branch.0, self.branch.1.saturating_sub(1)), 0, None)
    }

    /// The oldest release that could be newer.
    pub fn successor(&self) -> Self {
        match self.revision {
            Some(revision) => Self::numbered(self.branch, self.patch, Some(revision.saturating_add(1))),
            None => Self::numbered(self.branch, self.patch.saturating_add(1), None),
        }
    }

    pub fn kubernetes_is(&self, constraint: &semver::VersionReq) -> bool {
        constraint.matches(&semver::Version::new(self.branch.0, self.branch.1, self.patch))
    }

    /// A dev build is neither older nor newer than a release of its own patch.
    pub fn is_older_than(&self, other: &Self) -> bool {
        if (self.branch, self.patch) != (other.branch, other.patch) {
            return (self.branch, self.patch) < (other.branch, other.patch);
        }
        self.revision.zip(other.revision).is_some_and(|(own, other)| own < other)
    }

    /// Whether it has a change that came with `firsts`. A dev build of that very patch may be from before or after.
    pub fn has(&self, firsts: &[Self]) -> Option<bool> {
        match firsts.iter().find(|first| first.branch == self.branch) {
            Some(first) if first.patch == self.patch => Some(Some(self.revision?) >= first.revision),
            Some(first) => Some(self.patch > first.patch),
            None => Some(firsts.iter().all(|first| first.branch < self.branch)),
        }
    }
}

/// The releases from `first` up to, but not including, `end`.
pub(crate) struct Span {
    pub first: Release,
    pub end: Option<Release>,
}

impl Span {
    pub fn since(first: Release) -> Self {
        Self { first, end: None }
    }

    pub fn before(end: Release) -> Self {
        Self { first: Release::numbered((0, 0), 0, None), end: Some(end) }
    }

    /// The releases that have a change that came with `firsts`.
    pub fn having(firsts: &[Release]) -> Vec<Self> {
        let ends = firsts.iter().skip(1).map(|next| Some(next.branch_start())).chain([None]);
        firsts.iter().zip(ends).map(|(first, end)| Self { first: first.clone(), end }).collect()
    }

    /// As in the node's script, a dev build comes before the releases of its patch.
    pub fn contains(&self, release: &Release) -> bool {
        let [first, own] = [&self.first, release].map(|it| (it.branch, it.patch, it.revision));
        first <= own && self.end.as_ref().is_none_or(|end| own < (end.branch, end.patch, end.revision))
    }
}

/// The releases that have a fault.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Affected {
    #[serde(default)]
    since: Vec<Release>,
    mended: Vec<Release>,
}

impl Affected {
    /// Nothing if the version alone cannot tell.
    pub fn covers(&self, release: &Release) -> Option<bool> {
        match (release.has(&self.since), release.has(&self.mended)) {
            (Some(false), _) | (_, Some(true)) => Some(false),
            (Some(true), Some(false)) => Some(true),
            _ => None,
        }
    }

    /// The mend on the branch of `release`, or else on every branch.
    pub fn mends_for(&self, release: Option<&Release>) -> String {
        let own = self.mended.iter().find(|mend| release.is_some_and(|release| release.branch == mend.branch));
        names(own.map_or(self.mended.as_slice(), std::slice::from_ref))
    }
}
