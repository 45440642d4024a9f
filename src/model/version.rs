//! Versions of Kubernetes and RKE2, and the order of release tags.

use std::fmt;

/// How the version of a sample release ends. `install-node.sh` knows it too, and installs no such release.
pub(crate) const SAMPLE_SUFFIX: &str = ".sample";

/// A semantic version with a `v` before it, such as `v1.34.2` or `v1.34.2+rke2r1`.
#[derive(Debug, Clone)]
pub(crate) struct Version(semver::Version);

impl Version {
    pub fn parse(text: &str) -> Option<Self> {
        semver::Version::parse(text.strip_prefix('v')?).ok().map(Self)
    }

    /// Major, minor and patch.
    pub fn kubernetes(&self) -> (u64, u64, u64) {
        (self.0.major, self.0.minor, self.0.patch)
    }

    /// Whether anything follows a `+`.
    pub fn has_metadata(&self) -> bool {
        !self.0.build.is_empty()
    }

    /// The N of `+rke2rN`, which a fork may follow with more, as in `+rke2r1-hotfix`.
    pub fn revision(&self) -> Option<u64> {
        let rest = self.0.build.strip_prefix("rke2r")?;
        rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    }
}

/// A version with build metadata, such as `v1.34.2+rke2r1`, `v1.34.2-rc3+rke2r1` or `v1.34.2+acme.1`.
///
/// The field order is the sort order. Semver's own would put `rc10` before `rc2`, and `r10` before `r2`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ReleaseTag {
    kubernetes: (u64, u64, u64),
    /// Whether the metadata does not start with `rke2rN`. A fork that tags RKE2's own commit means its own name.
    has_own_name: bool,
    metadata: Vec<SortPart>,
    is_final: bool,
    candidate: Vec<SortPart>,
    name: String,
}

/// Some text, and the number after it as its length and digits, so that numbers of any size sort as numbers.
type SortPart = (String, usize, String);

fn runs(mut text: &str) -> Vec<SortPart> {
    let mut runs = Vec::new();
    while !text.is_empty() {
        let (letters, rest) = text.split_at(text.find(|c: char| c.is_ascii_digit()).unwrap_or(text.len()));
        let (digits, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
        let digits = digits.trim_start_matches('0');
        runs.push((letters.to_owned(), digits.len(), digits.to_owned()));
        text = rest;
    }
    runs
}

impl ReleaseTag {
    pub fn parse(name: &str) -> Option<Self> {
        let version = Version::parse(name)?;
        if !version.has_metadata() || is_dev(&version.0.build) {
            return None;
        }
        Some(Self {
            kubernetes: version.kubernetes(),
            has_own_name: version.revision().is_none(),
            metadata: runs(&version.0.build),
            is_final: version.0.pre.is_empty(),
            candidate: runs(&version.0.pre),
            name: name.to_owned(),
        })
    }

    /// The tag that names a commit of a tree for `kubernetes`: the highest for that version.
    pub fn choose(names: &[String], kubernetes: &str) -> Option<Self> {
        names.iter().filter_map(|name| Self::parse(name)).filter(|tag| tag.is_for(kubernetes)).max()
    }

    pub fn is_for(&self, kubernetes: &str) -> bool {
        Version::parse(kubernetes).is_some_and(|version| version.kubernetes() == self.kubernetes)
    }

    /// Whether the metadata is `rke2rN` and nothing else.
    pub fn has_stock_form(&self) -> bool {
        !self.has_own_name && self.metadata.len() == 2
    }

    /// Whether this is `rke2r1`, or a candidate for it. RKE2 itself makes that release of every Kubernetes version.
    pub fn is_first_revision(&self) -> bool {
        self.name.ends_with("+rke2r1")
    }

    pub fn is_candidate(&self) -> bool {
        !self.is_final
    }

    /// Whether both are one release, or candidates for it.
    pub fn is_same_release(&self, other: &Self) -> bool {
        (self.kubernetes, &self.metadata) == (other.kubernetes, &other.metadata)
    }
}

/// Whether this is the metadata of a dev version, such as `dev.1a2b3c4d`.
fn is_dev(metadata: &str) -> bool {
    let commit = metadata.strip_prefix("dev.").and_then(|rest| rest.split('-').next());
    commit.is_some_and(|commit| commit.len() == 8 && hex::decode(commit).is_ok())
}

impl fmt::Display for ReleaseTag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::ReleaseTag;

    #[test]
    fn numbers_compare_as_numbers_and_finals_follow_their_candidates() {
        let ascending = [
            "v1.9.0+rke2r1",
            "v1.34.2-rc2+rke2r1",
            "v1.34.2-rc10+rke2r1",
            "v1.34.2+rke2r1",
            "v1.34.2+rke2r1.acme2",
            "v1.34.2+rke2r1.acme10",
            "v1.34.2-rc1+rke2r2",
            "v1.34.2+rke2r2",
            "v1.34.2+rke2r10",
            "v1.34.2+acme.9",
            "v1.34.2+acme.10",
            "v1.34.2+acme.202601010000000000000001",
            "v1.34.10+rke2r1",
        ];
        assert!(ascending.map(|name| ReleaseTag::parse(name).unwrap()).is_sorted());
    }

    #[test]
    fn other_tags_are_no_releases() {
        for name in ["nightly", "v1.34.2", "v1.34.2-acme.1", "1.34.2+rke2r1", "v1.34+rke2r1", "v1.34.2+dev.1a2b3c4d"] {
            assert_eq!(ReleaseTag::parse(name), None, "{name}");
        }
    }

    #[test]
    fn a_tag_for_another_kubernetes_is_never_chosen() {
        let chosen = |names: &str| {
            let names: Vec<String> = names.split(' ').map(String::from).collect();
            ReleaseTag::choose(&names, "v1.34.2").map(|tag| tag.to_string()).unwrap_or_default()
        };
        assert_eq!(chosen("v1.35.0+rke2r1 v1.34.2+acme.1"), "v1.34.2+acme.1");
        assert_eq!(chosen("v1.35.0+rke2r1 v1.36.0+acme.1"), "");
        assert_eq!(chosen("v1.36.0+acme.1 v1.36.0+rke2r1-hotfix"), "");
    }
}
