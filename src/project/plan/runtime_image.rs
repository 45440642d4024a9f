//! Which runtime image the exe asks for: its own, an earlier release's, or one that the user names.

use super::{BuildOptions, TreeReading, earlier_release};
use crate::Result;
use crate::base::error::bail;
use crate::io::git::Git;
use crate::io::session::Session;
use crate::model::name::{ImageName, RUNTIME_TAG_END};
use crate::model::node;
use crate::model::recipe::Recipe;
use crate::model::version::{ReleaseTag, Version};
use crate::project::tree::swapped_in;
use crate::project::version;

/// The value of `--runtime-image` that stands for the release whose image has this tree's files.
pub(super) const EARLIER_RELEASE: &str = "release";

pub(super) fn choose(
    session: &Session,
    reading: &TreeReading,
    options: &BuildOptions,
    version: &str,
) -> Result<ImageName> {
    let recipe = &reading.project.recipe;
    let repository = &recipe.image.repository;
    match options.runtime_image.as_deref() {
        None => format!("{repository}:{}", tag_of(version)).parse(),
        Some(EARLIER_RELEASE) => {
            let (repository, release) = earlier_release::find(session, reading, options, version)?;
            format!("{repository}:{}", tag_of(&release.to_string())).parse()
        }
        Some(text) => {
            let example = format!("{repository}:{}", tag_of(&format!("{}+rke2r1", recipe.kubernetes)));
            let name = named(text).map_err(|error| error.hint(format!("write it like {example}")).usage())?;
            refuse_misfit(recipe, &name)?;
            if options.release {
                earlier_release::refuse_new_inputs(session, reading, options, version)?;
            }
            Ok(name)
        }
    }
}

fn tag_of(version: &str) -> String {
    format!("{}{RUNTIME_TAG_END}", version::as_tag(version))
}

fn named(text: &str) -> Result<ImageName> {
    let name = text.trim().parse()?;
    node::data_dir(&name)?;
    Ok(name)
}

/// Refuses an image that, by its name, the agent would not ask for or could not run.
fn refuse_misfit(recipe: &Recipe, image: &ImageName) -> Result<()> {
    if let Some(registry) = swapped_in(recipe, image) {
        bail!(
            "this agent swaps in its own registry, and would ask for {} and not {image}", image.in_registry(&registry)?;
            "set REGISTRY={} or `image.registry`, or name the image without its host", image.registry
        );
    }
    let Some(tag) = &image.tag else { return Ok(()) };
    let kubernetes = &recipe.kubernetes;
    if let (Some((1, minor, _)), Some((_, own, _))) = (numbers(tag), numbers(kubernetes))
        && minor != own
    {
        bail!(
            "{image} is not for the Kubernetes series of this tree, {kubernetes}";
            "name an image for v1.{own}, or drop --runtime-image"
        );
    }
    let is_stock = ReleaseTag::parse(&tag.replace("-rke2r", "+rke2r")).is_some_and(|tag| tag.has_stock_form());
    if is_stock || tag.contains("-linux") {
        bail!("{image} is the image for Linux"; "name the image whose tag ends in {RUNTIME_TAG_END}");
    }
    Ok(())
}

/// Major, minor and patch of the version that `text` starts with.
fn numbers(text: &str) -> Option<(u64, u64, u64)> {
    Some(Version::parse(text.split('-').next()?)?.kubernetes())
}

/// Whether `name` has the tag that the image of one of this commit's ancestors got as a release.
pub(super) fn is_released(git: Option<&Git>, name: &str) -> Result<bool> {
    let (Some(git), Ok(ImageName { tag: Some(tag), .. })) = (git, named(name)) else { return Ok(false) };
    let history = git.tags_in_history()?.concat();
    Ok(history.iter().any(|release| ReleaseTag::parse(release).is_some() && tag_of(release) == tag))
}
