//! Most of RKE2's own Windows archives hold the pause image under another name than the agent asks for.

use std::path::Path;

use crate::images::load::Loaded;
use crate::images::scan::agent_bytes;
use crate::io::exe::Agent;
use crate::model::artifact;
use crate::model::name::ImageName;
use crate::model::oci::Os;
use crate::node::releases::{Release, changes};

/// The tag that crane gives an image that was pulled by digest, and the one that those releases ask for.
const PULLED_BY_DIGEST: (&str, &str) = ("i-was-a-digest", "3.10.2");

/// The archive's Windows pause image once more, under the name that the agent of its runtime image asks for.
///
/// That is the stamp of the exe or bundle beside `archive`, if there is one for this runtime image.
pub(crate) fn under_asked_name(archive: &Path, loaded: &[&Loaded]) -> Option<Loaded> {
    let runtime = &loaded.iter().find(|it| it.name.is_windows_runtime())?.name;
    let is_windows_pause =
        |it: &&Loaded| it.name.is_pause() && it.tree.images.iter().any(|image| image.is_for(&Os::Windows));
    let pauses: Vec<&Loaded> = loaded.iter().copied().filter(is_windows_pause).collect();
    let pause = pauses.first()?;
    // The exe is large, so it is read only for an archive that is named like one of RKE2's.
    let by_release = asked_by_release(&pause.name, runtime)?;
    let name = asked_by_exe(archive, runtime).unwrap_or(by_release);
    if pauses.iter().any(|it| it.name.repository == name.repository && it.name.tag == name.tag) {
        return None;
    }
    Some(Loaded { name, tree: pause.tree.clone(), is_original: pause.is_original, file: pause.file.clone() })
}

fn asked_by_exe(archive: &Path, runtime: &ImageName) -> Option<ImageName> {
    let mut files = [artifact::EXE, artifact::BUNDLE].into_iter().map(|name| archive.with_file_name(name));
    let agent = files.find_map(|file| Agent::parse(&agent_bytes(&file).ok()?).ok())?;
    let stamped = |stamp: Option<&String>| agent.resolve(&stamp?.parse().ok()?).ok();
    if stamped(agent.runtime_image.get())?.tag != runtime.tag {
        return None;
    }
    stamped(agent.pause_image.get())?.tagged()?.parse().ok()
}

/// What the release asks for, where `held` is one of the wrong names that its archives have.
fn asked_by_release(held: &ImageName, runtime: &ImageName) -> Option<ImageName> {
    let is_mirrored = Release::of_runtime_image(runtime)?.has(&changes().mirrored_pause) != Some(false);
    let repository = if is_mirrored { "mirrored-pause" } else { "pause" };
    let tag = match held.tag.as_deref()? {
        tag if tag == PULLED_BY_DIGEST.0 => PULLED_BY_DIGEST.1,
        tag if tag.contains("-windows-") => tag.split('-').next()?,
        tag if held.base_name() == "mirrored-pause" && !is_mirrored => tag,
        _ => return None,
    };
    let owner = held.repository.strip_suffix(held.base_name())?;
    format!("{}/{owner}{repository}:{tag}", held.registry).parse().ok()
}
