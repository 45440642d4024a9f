//! The Go pin: the tag of the image that the tree compiles in.
//!
//! `Dockerfile.windows` names such an image too, but compiles nothing, so its tag is often stale. `go.mod` gives
//! only a floor.

use std::collections::BTreeMap;

use super::dockerfile::Dockerfile;
use super::path::split;
use super::reader::Reader;
use super::unknown::{Known, Unknown};
use crate::model::go_version::GoVersion;

const FILE: &str = "Dockerfile";
/// The stage in which the Makefile runs the scripts, now and in older trees.
const BUILD_STAGES: [&str; 2] = ["build-env", "dapper"];

/// The pin, and its place.
pub(super) fn read(reader: &Reader) -> Known<(GoVersion, String)> {
    reader.move_to(FILE);
    let text = reader.text(FILE)?;
    let no_arguments = BTreeMap::new();
    let dockerfile = Dockerfile::parse_start(reader, FILE, &text, &no_arguments)?;
    let named = BUILD_STAGES.iter().filter_map(|name| dockerfile.stage_named(name));
    let mut images = Vec::new();
    for stage in named.chain(0..dockerfile.stage_count()) {
        let (image, place) = dockerfile.root_image(stage)?;
        let name = split(image.split('@').next().unwrap_or(&image)).1;
        let (repository, tag) = name.split_once(':').unwrap_or((name, "latest"));
        if is_go_image(repository, tag) {
            let unreadable = |error| Unknown::at(&place, error).needed_for("the Go pin").or_fix(pin_line(None));
            return Ok((release(tag).parse().map_err(unreadable)?, place));
        }
        images.push(release(tag).parse::<GoVersion>().ok());
    }
    let guess = images.into_iter().flatten().find(GoVersion::is_switchable);
    let reason = "no stage starts from an image, such as hardened-build-base or golang, whose tag would pin Go";
    Err(Unknown::at(&format!("{FILE}:1"), reason).or_fix(pin_line(guess)))
}

/// A company's copy of a builder may have any name. It shows by the word "go", or by a tag such as `v1.24.9b1`.
fn is_go_image(repository: &str, tag: &str) -> bool {
    if repository.ends_with("build-base") || repository == "golang" {
        return true;
    }
    let names_go = repository.split(['-', '_', '.']).any(|word| matches!(word, "go" | "golang"));
    let has_build_number = tag.starts_with(&format!("v{}b", release(tag)));
    (names_go || has_build_number) && release(tag).parse::<GoVersion>().is_ok_and(|go| go.is_switchable())
}

fn pin_line(guess: Option<GoVersion>) -> String {
    format!("go = \"{}\"", guess.map_or("go1.MINOR.PATCH".into(), String::from))
}

/// `1.24.9` from `v1.24.9b1` or `1.24.9-alpine`.
fn release(tag: &str) -> &str {
    let tag = tag.trim_start_matches('v').split('-').next().unwrap_or(tag);
    tag.rsplit_once('b').filter(|(_, build)| build.parse::<u32>().is_ok()).map_or(tag, |(release, _)| release)
}
