//! Choosing images by name.

use std::collections::BTreeSet;

use super::name::{DOCKER_HUB, ImageName};
use crate::Result;
use crate::base::digest::Digest;
use crate::base::error::bail;
use crate::base::event::Reporter;
use crate::base::text::some_of;

#[derive(Debug, Clone, Default, clap::Args)]
pub struct NameFilter {
    /// Take only the images that match, such as rancher/rke2-runtime or '*/calico-*'. May be repeated
    #[arg(long, value_name = "PATTERN")]
    pub only: Vec<String>,
    /// Leave out the images that match. May be repeated
    #[arg(long, value_name = "PATTERN")]
    pub exclude: Vec<String>,
}

impl NameFilter {
    pub(crate) fn takes(&self, name: &ImageName) -> bool {
        !self.excludes(name) && (self.only.is_empty() || self.only.iter().any(|pattern| matches(pattern, name)))
    }

    pub(crate) fn excludes(&self, name: &ImageName) -> bool {
        self.exclude.iter().any(|pattern| matches(pattern, name))
    }

    /// The same filter, without the digest of each `name:tag@digest` whose tag stands for that digest among `held`.
    pub(crate) fn unpinned(&self, held: &[(&ImageName, Digest)]) -> Self {
        let mut filter = self.clone();
        for pattern in filter.only.iter_mut().chain(&mut filter.exclude) {
            let Some((tagged, pin)) = pattern.split_once('@') else { continue };
            let has_tag = tagged.rsplit('/').next().is_some_and(|last| last.contains(':'));
            let mut fitting = held.iter().filter(|(name, _)| matches(tagged, name)).peekable();
            if has_tag && fitting.peek().is_some() && fitting.all(|(_, digest)| fits(pin, &digest.to_string())) {
                *pattern = tagged.to_owned();
            }
        }
        filter
    }

    /// Finds the patterns that are mistyped, given every name that there was to choose from.
    pub(crate) fn check(&self, report: &Reporter, names: &[&ImageName]) -> Result<()> {
        require_matches("--only", &self.only, names)?;
        for pattern in unmatched(&self.exclude, names) {
            report.warn(format!("--exclude {pattern} matches none of the images"));
        }
        Ok(())
    }

    /// The same where one image too many does harm, as in a registry.
    pub(crate) fn check_strictly(&self, names: &[&ImageName]) -> Result<()> {
        require_matches("--only", &self.only, names)?;
        require_matches("--exclude", &self.exclude, names)
    }
}

fn require_matches(flag: &str, patterns: &[String], names: &[&ImageName]) -> Result<()> {
    if let Some(pattern) = unmatched(patterns, names).next() {
        let distinct: BTreeSet<String> = names.iter().map(ToString::to_string).collect();
        bail!(
            "{flag} {pattern} matches none of the images: {}", some_of(distinct);
            "a pattern must fit a whole name, with or without its registry and tag; `*` stands for any text"
        );
    }
    Ok(())
}

fn unmatched<'a>(patterns: &'a [String], names: &[&ImageName]) -> impl Iterator<Item = &'a String> {
    patterns.iter().filter(|pattern| !names.iter().any(|name| matches(pattern, name)))
}

/// A pattern may leave out the registry, Docker Hub's `library/`, the tag and the digest.
fn matches(pattern: &str, name: &ImageName) -> bool {
    let mut starts = vec![format!("{}/{}", name.registry, name.repository), name.repository.clone()];
    if name.registry == DOCKER_HUB {
        starts.extend(name.repository.strip_prefix("library/").map(String::from));
    }
    let tag = name.tag.as_ref().map(|tag| format!(":{tag}")).unwrap_or_default();
    let digest = name.digest.map(|digest| format!("@{digest}")).unwrap_or_default();
    let ends = ["", &tag, &digest, &format!("{tag}{digest}")];
    fits(pattern, name.as_written())
        || starts.iter().any(|start| ends.iter().any(|end| fits(pattern, &format!("{start}{end}"))))
}

/// Only `*` is special, since an IPv6 host has brackets.
fn fits(pattern: &str, text: &str) -> bool {
    let parts: Vec<String> = pattern.split('*').map(glob::Pattern::escape).collect();
    let mut glob = parts.join("*");
    while glob.contains("**") {
        glob = glob.replace("**", "*");
    }
    glob::Pattern::new(&glob).is_ok_and(|glob| glob.matches(text))
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn a_pattern_fits_a_whole_name_in_any_spelling() {
        for (name, fitting, others) in [
            ("nginx:1", "nginx nginx:1 library/nginx docker.io/** *:1 n*x", "ngin nginx:2 nginx:1? library"),
            ("a.test/b/web:1", "b/web a.test/* */web:* *web*", "web a.test docker.io/b/web"),
            ("[::1]:5000/web:1", "[::1]:5000/* web", "[:1]:5000/*"),
        ] {
            let name = name.parse().unwrap();
            assert!(fitting.split(' ').all(|pattern| matches(pattern, &name)), "{name}");
            assert!(!others.split(' ').any(|pattern| matches(pattern, &name)), "{name}");
        }
    }
}
