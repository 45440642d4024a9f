//! Which platform `airgap` packs for.

use std::collections::BTreeMap;

use super::AirgapOptions;
use crate::base::error::bail;
use crate::images::choose::PlatformOrigin;
use crate::images::pull::Selection;
use crate::images::source::ImageSource;
use crate::model::node::WindowsBuild;
use crate::model::oci::Os;
use crate::model::platform::NodePlatform;
use crate::workloads::archives::is_archive;
use crate::{Error, Result};

/// One platform for each set of archives.
pub(super) fn nodes(options: &AirgapOptions, sources: &[&ImageSource]) -> Result<Vec<NodePlatform>> {
    if let ([first, second, ..], None) = (&in_list_names(options)[..], &options.platform) {
        return Err(Error::new(format!("the lists are named for different platforms, {first} and {second}"))
            .hint(
                "pack each platform's lists into an archive of their own; `airgap` and `push` can join those archives",
            )
            .usage());
    }
    let platform = match stated(options) {
        Some(platform) => platform.parse()?,
        None if is_for_windows(sources) => NodePlatform::windows(None),
        None => NodePlatform::linux(),
    };
    if options.windows.is_empty() {
        return Ok(vec![platform]);
    }
    if platform != NodePlatform::windows(None) {
        return Err(Error::new(format!("--windows does not go with --platform {platform}")).usage());
    }
    let builds = WindowsBuild::ALL.into_iter().filter(|build| options.windows.contains(build));
    Ok(builds.map(|build| NodePlatform::windows(Some(build))).collect())
}

/// The platform that the options or the lists' names give.
fn stated(options: &AirgapOptions) -> Option<&str> {
    if options.platform.is_some() {
        return options.platform.as_deref();
    }
    if !options.windows.is_empty() {
        return Some("windows/amd64");
    }
    in_list_names(options).first().copied()
}

fn in_list_names(options: &AirgapOptions) -> Vec<&'static str> {
    let lists = options.lists.iter().filter(|path| !is_archive(path));
    let names: Vec<_> = lists.filter_map(|list| Some(list.file_name()?.to_string_lossy())).collect();
    let is_in_a_name = |platform: &&str| names.iter().any(|name| name.contains(&platform.replace('/', "-")));
    ["windows/amd64", "linux/arm64", "linux/amd64"].into_iter().filter(is_in_a_name).collect()
}

pub(super) fn origin(options: &AirgapOptions) -> PlatformOrigin {
    if options.platform.is_some() {
        PlatformOrigin::PlatformFlag
    } else if !options.windows.is_empty() {
        PlatformOrigin::WindowsFlag
    } else if stated(options).is_some() || options.site.is_some() {
        PlatformOrigin::Lists
    } else {
        PlatformOrigin::Guess
    }
}

/// A list is for Windows only if nothing in it is for Linux, apart from the pause image that every node has.
fn is_for_windows(sources: &[&ImageSource]) -> bool {
    let mut has_windows = false;
    for source in sources {
        let offers = source.offers().unwrap_or_default();
        if source.name.is_windows_runtime() || (!offers.is_empty() && offers.iter().all(|(it, _)| it.os == Os::Windows))
        {
            has_windows = true;
        } else if !offers.is_empty() && !source.name.is_pause() {
            return false;
        }
    }
    has_windows
}

/// Where nothing says what the nodes are, a list must at least agree with itself.
pub(super) fn check_one_architecture(selections: &[Selection]) -> Result<()> {
    let mut examples = BTreeMap::new();
    for Selection { source, named, .. } in selections.iter().filter(|it| !it.source.is_loaded()) {
        if let Some(platform) = named.chosen().and_then(|image| image.platform.as_ref()).filter(|it| it.os == Os::Linux)
        {
            examples.entry(platform.architecture.to_string()).or_insert(&source.name);
        }
    }
    if let [(first, one), (second, other), ..] = &Vec::from_iter(examples)[..] {
        bail!(
            "{one} would be packed for {first} and {other} for {second}, so no node could run both";
            "name the nodes' platform with --platform, such as linux/{second}"
        );
    }
    Ok(())
}
