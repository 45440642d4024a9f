//! Image lists: one name a line.

use std::io::Read;
use std::path::Path;

use bytesize::ByteSize;

use super::objects;
use crate::base::error::{Context, bail, collect_all};
use crate::base::event::Reporter;
use crate::base::files::{DOCUMENT_LIMIT, decode_text, read_limited};
use crate::model::name::{ImageName, listed_names};
use crate::{Error, Result};

/// The output of `helm template` can be far longer than any list.
const YAML_LIMIT: u64 = 64 << 20;

/// The images of one list or of Kubernetes YAML, where `-` is standard input. Every bad line is reported.
pub(crate) fn read(report: &Reporter, file: &Path) -> Result<Vec<ImageName>> {
    if file.is_dir() {
        bail!("{} is a folder", file.display(); "name the lists or archives in it, or let --site config.yaml choose among the lists");
    }
    let is_input = file == Path::new("-");
    let label = if is_input { "standard input".into() } else { file.display().to_string() };
    let read = || {
        let input: Box<dyn Read> =
            if is_input { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(file)?) };
        decode_text(&read_limited(input, YAML_LIMIT)?)
    };
    let text = read().context(|| format!("cannot read {label}"))?;
    if objects::is_kubernetes(&text) {
        return objects::images(report, &text, &label);
    }
    if text.len() as u64 > DOCUMENT_LIMIT {
        bail!("cannot read {label}: it is larger than the limit of {}", ByteSize(DOCUMENT_LIMIT));
    }
    parse(&text, &label)
}

fn parse(text: &str, file: &str) -> Result<Vec<ImageName>> {
    const REPORTED: usize = 50;
    let (mut names, mut failures) = (Vec::new(), 0);
    for (line, name) in listed_names(text) {
        failures += usize::from(name.is_err());
        if failures > REPORTED {
            break;
        }
        names.push(name.context(|| format!("{file}:{line}")));
    }
    collect_all(names, |_| format!("{file} has lines that are not image names"))
}

/// Each image once, runtime images first, and otherwise in the order given.
pub(super) fn arrange(mut names: Vec<ImageName>) -> Result<Vec<ImageName>> {
    let mut seen = std::collections::HashSet::new();
    names.retain(|name| seen.insert(name.canonical()));
    let mut pinned_tags = std::collections::HashMap::new();
    for name in names.iter().filter(|name| name.digest.is_some()) {
        if let Some(other) = name.tagged().and_then(|tag| pinned_tags.insert(tag, name.clone())) {
            return Err(Error::new(format!("{other} and {name} pin one tag to two digests")).hint("keep one of them"));
        }
    }
    // `name:tag@digest` brings the tag along, and an archive can give a tag only one meaning.
    names.retain(|name| name.digest.is_some() || !pinned_tags.contains_key(&name.canonical()));
    names.sort_by_key(|name| !name.is_runtime());
    Ok(names)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::base::property::seeded(256))]

        #[test]
        fn any_bytes_give_names_that_parse_again_or_an_error(bytes in prop_oneof![any::<Vec<u8>>(), "[a-c:/@.#_ \\-\r\n]{0,40}".prop_map(String::into_bytes)]) {
            for name in decode_text(&bytes).and_then(|text| parse(&text, "list")).unwrap_or_default() {
                prop_assert_eq!(name.canonical().parse::<ImageName>().unwrap().canonical(), name.canonical());
            }
        }
    }
}
