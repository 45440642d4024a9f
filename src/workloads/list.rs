//! Image lists, which have one name a line, and telling them from YAML.

use std::io::Read;
use std::path::Path;

use bytesize::ByteSize;

use crate::base::error::{Context, bail, collect_all};
use crate::base::files::{DOCUMENT_LIMIT, decode_text, read_limited};
use crate::model::name::{ImageName, listed_names};
use crate::{Error, Result};

/// The output of `helm template` can be far longer than any list.
const YAML_LIMIT: u64 = 64 << 20;

pub(super) enum InputText {
    /// Each name with its line's number.
    List(Vec<(usize, ImageName)>),
    Yaml(String),
}

/// What messages call an input, where `-` is standard input.
pub(super) fn label_of(file: &Path) -> String {
    if file == Path::new("-") { "standard input".into() } else { file.display().to_string() }
}

/// The names of a file that can only be a list.
pub(crate) fn read(file: &Path) -> Result<Vec<ImageName>> {
    let label = label_of(file);
    let text = text_of(file).context(|| format!("cannot read {label}"))?;
    Ok(parse(&text, &label)?.into_iter().map(|(_, name)| name).collect())
}

pub(super) fn read_either(file: &Path) -> Result<InputText> {
    let label = label_of(file);
    let text = text_of(file).context(|| format!("cannot read {label}"))?;
    if is_yaml(&text) {
        return Ok(InputText::Yaml(text));
    }
    parse(&text, &label).map(InputText::List)
}

pub(super) fn text_of(file: &Path) -> Result<String> {
    let input: Box<dyn Read> =
        if file == Path::new("-") { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(file)?) };
    decode_text(&read_limited(input, YAML_LIMIT)?)
}

/// No image name ends in a colon, has one before a space, or has a quote. A list's comments may have anything.
fn is_yaml(text: &str) -> bool {
    let lines = text.split(['\n', '\r']).map(|line| line.split('#').next().unwrap_or(line).trim());
    let mut lines = lines.filter(|line| !line.is_empty() && *line != "---");
    let starts_as_yaml =
        lines.clone().next().is_some_and(|it| it.starts_with('{') || it.ends_with(':') || it.contains(": "));
    starts_as_yaml
        || lines
            .any(|it| it.trim_start_matches(['-', ' ']).starts_with("apiVersion: ") || it.contains("\"apiVersion\""))
}

/// Every bad line is reported.
fn parse(text: &str, file: &str) -> Result<Vec<(usize, ImageName)>> {
    const REPORTED: usize = 50;
    if text.len() as u64 > DOCUMENT_LIMIT {
        bail!("cannot read {file}: it is larger than the limit of {}", ByteSize(DOCUMENT_LIMIT));
    }
    let (mut names, mut failures) = (Vec::new(), 0);
    for (line, name) in listed_names(text) {
        failures += usize::from(name.is_err());
        if failures > REPORTED {
            break;
        }
        names.push(name.map(|name| (line, name)).context(|| format!("{file}:{line}")));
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
            for (_, name) in decode_text(&bytes).and_then(|text| parse(&text, "list")).unwrap_or_default() {
                prop_assert_eq!(name.canonical().parse::<ImageName>().unwrap().canonical(), name.canonical());
            }
        }
    }
}
