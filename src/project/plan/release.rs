//! What a release demands.

use super::runtime_image::{self, EARLIER_RELEASE};
use super::{BuildOptions, TreeReading, tags};
use crate::model::version::ReleaseTag;
use crate::project::lock::LOCK_HINT;
use crate::project::version::GivenTag;
use crate::{Error, Result};

/// Reports everything that keeps this build from being a release.
pub(super) fn check(reading: &TreeReading, options: &BuildOptions, given: Option<&GivenTag>) -> Result<()> {
    let TreeReading { project, git, tree, lock, .. } = reading;
    let mut violations = Vec::new();
    let mut violation = |what: String, fix: &str| violations.push(Error::new(what).hint(fix));

    for name in tree.changes.names() {
        match name.as_str() {
            "--debug" => violation("--debug makes an exe for a debugger, and not for a release".into(), "drop --debug"),
            _ if name.ends_with("go.work") || name == "GOWORK" => violation(
                format!("the tree is not clean: {name}"),
                "commit the workspace with its modules, or release with GOWORK=off and the patch in go.mod's `replace`",
            ),
            "--go" => violation(format!("--go overrides the pinned {}", project.recipe.go), "drop --go"),
            _ => violation(
                format!("the tree is not clean: {name}"),
                "commit or undo the changes, and build without --add, --replace and --cni",
            ),
        }
    }
    let kubernetes = &project.recipe.kubernetes;
    let tag_hint = format!("tag the commit, like {kubernetes}+rke2r1 or {kubernetes}+acme.1");
    let tag = match given {
        Some(given) => ReleaseTag::parse(&given.name),
        None => ReleaseTag::choose(&tree.tags, kubernetes),
    };
    match (given, tag) {
        (_, Some(tag)) if tag.is_for(kubernetes) => {}
        (_, Some(tag)) => {
            violation(format!("the tag {tag} disagrees with the tree's Kubernetes {kubernetes}"), &tag_hint)
        }
        (Some(given), None) => {
            violation(format!("{} gives {:?}, which is no release tag", given.origin, given.name), &tag_hint)
        }
        (None, None) => {
            violation("no release tag points at this commit".into(), &tag_hint);
            for line in tags::passed_over(&tree.tags, kubernetes) {
                violation(line, &tag_hint);
            }
        }
    }
    if let Some(complaint) = tags::misplaced(git.as_ref(), tree, given)? {
        violation(complaint, tags::OWN_TAG_HINT);
    }
    if let Some(name) = &options.runtime_image
        && name != EARLIER_RELEASE
        && !runtime_image::is_released(git.as_ref(), name)?
    {
        violation(
            "--runtime-image points the exe at an image that is not that of a release among this commit's ancestors"
                .into(),
            "give `--runtime-image release`, or drop --runtime-image",
        );
    }

    let pins = lock.as_ref().map(|lock| lock.pins.clone()).unwrap_or_default();
    let (mut downloads, mut images) = (project.downloads(), project.images());
    if options.runtime_image.is_some() {
        // Only the bundle's files go into an exe for an earlier image.
        let sources = || project.recipe.bundle.files.iter().map(|entry| &entry.source);
        downloads.retain(|download| sources().any(|source| source.download() == Some(download)));
        images.retain(|image| sources().any(|source| source.image() == Some(image)));
    }
    downloads.retain(|download| pins.leave_open(download));
    images.retain(|image| image.digest.is_none() && !pins.images.contains_key(image.as_written()));
    let urls = downloads.iter().map(|download| download.url.as_str());
    for name in urls.chain(images.iter().map(|image| image.as_written())) {
        violation(format!("{name} has no checksum and no lock entry"), LOCK_HINT);
    }
    if let Some(lock) = lock
        && options.locked
    {
        violations.extend(lock.drift(project).into_iter().map(Error::new));
    }

    if violations.is_empty() { Ok(()) } else { Err(Error::all("this cannot be a release", violations)) }
}
