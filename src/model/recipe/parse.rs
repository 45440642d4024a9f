//! Reading and checking a recipe. Checks run inside the parser, so that each error has a line.

use std::collections::BTreeMap;

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};

use super::{BUILD_VARIABLES, FORMAT, Placeholder, Recipe, Template};
use crate::base::error::{Context, bail};
use crate::model::name::ImageName;
use crate::model::node::{Cni, check_path};
use crate::model::version::Version;
use crate::{Error, Result};

impl Recipe {
    /// `file` is what errors call the text.
    pub fn parse(text: &str, file: &str) -> Result<Self> {
        parse_toml(text, file, FORMAT)
    }

    /// Puts a recipe that was not read from a file through the checks that a file gets.
    pub fn check(&self) -> Result<()> {
        serde_json::from_value::<Self>(serde_json::to_value(self)?)?;
        Ok(())
    }

    pub fn to_toml(&self) -> Result<String> {
        toml::to_string_pretty(self).map_err(|error| Error::from_chain(&error))
    }
}

/// Parses one of the tool's own TOML formats, each of which starts with `format = N`.
pub(crate) fn parse_toml<T: DeserializeOwned>(text: &str, file: &str, known_format: u32) -> Result<T> {
    #[derive(Deserialize)]
    struct Header {
        format: Option<u32>,
    }
    let located = |error: toml::de::Error| locate(&error, text, file);
    match toml::from_str::<Header>(text).map_err(located)?.format {
        Some(format) if format == known_format => toml::from_str(text).map_err(located),
        Some(format) => {
            bail!(
                "{file} has format {format}, and this version reads format {known_format}";
                "upgrade rke2-xtask, or correct the `format` line"
            )
        }
        None => bail!("{file} does not say its format"; "start it with `format = {known_format}`"),
    }
}

fn locate(error: &toml::de::Error, text: &str, file: &str) -> Error {
    let before = error.span().and_then(|span| text.as_bytes().get(..span.start)).unwrap_or_default();
    let line = 1 + memchr::memchr_iter(b'\n', before).count();
    let Some(keys) = error.message().strip_prefix("unknown field ") else {
        return Error::new(format!("{file}:{line}: {}", error.message().replace("missing field", "missing key")));
    };
    // serde words it as "unknown field `a`, expected one of `b`, `c`".
    let mut keys = keys.split('`').skip(1).step_by(2);
    let unknown = keys.next().unwrap_or_default();
    let known: Vec<&str> = keys.collect();
    let error = Error::new(format!("{file}:{line}: unknown key `{unknown}`"));
    match known.iter().max_by(|a, b| strsim::jaro_winkler(unknown, a).total_cmp(&strsim::jaro_winkler(unknown, b))) {
        Some(nearest) => error.hint(format!("the nearest key is `{nearest}`; this table takes {}", known.join(", "))),
        None => error,
    }
}

fn checked<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    input: D,
    check: impl Fn(&T) -> Result<()>,
) -> Result<T, D::Error> {
    let value = T::deserialize(input)?;
    check(&value).map_err(D::Error::custom)?;
    Ok(value)
}

pub(super) fn kubernetes_version<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    checked(input, |text: &String| match Version::parse(text) {
        Some(version) if !version.has_metadata() => Ok(()),
        _ => bail!("{text:?} is not a Kubernetes version such as v1.34.2"),
    })
}

pub(super) fn check_package(package: &str) -> Result<()> {
    if package.is_empty() || package.starts_with('-') || package.contains("...") || package.contains(['@', ' ']) {
        bail!("{package:?} is not one Go package, such as `./cmd/agent` or an import path");
    }
    Ok(())
}

pub(super) fn go_package<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    checked(input, |package: &String| check_package(package))
}

pub(super) fn commands<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Vec<String>>, D::Error> {
    const EXAMPLE: &str = r#"write each command as a list of words, as in [["git", "apply", "patches/*"]]"#;
    let commands = Vec::<Vec<String>>::deserialize(input).map_err(|_| D::Error::custom(EXAMPLE))?;
    for words in &commands {
        let has_program = words.first().is_some_and(|program| !program.is_empty() && !program.contains(' '));
        if !has_program {
            return Err(D::Error::custom(EXAMPLE));
        }
    }
    Ok(commands)
}

pub(super) fn build_tags<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let is_tag = |tag: &str| !tag.is_empty() && tag.chars().all(|c| c.is_alphanumeric() || "_.".contains(c));
    checked(input, |tags: &Vec<String>| match tags.iter().find(|tag| !is_tag(tag)) {
        Some(tag) => bail!("{tag:?} is not one build tag; a tag has letters, digits, `_` and `.`"),
        None => Ok(()),
    })
}

pub(super) fn build_variables<'de, D: Deserializer<'de>>(input: D) -> Result<BTreeMap<String, String>, D::Error> {
    checked(input, |env: &BTreeMap<String, String>| {
        if env.get("GOWORK").is_some_and(|value| value != "off") {
            bail!(
                "`env` can set GOWORK only to \"off\"; a go.work file in or above the module's folder needs no setting"
            );
        }
        match env.keys().find(|name| !BUILD_VARIABLES.contains(&name.as_str())) {
            Some(name) => bail!("`env` cannot set {name}; it takes {}", BUILD_VARIABLES.join(", ")),
            None => Ok(()),
        }
    })
}

pub(super) fn any_stamps<'de, D: Deserializer<'de>>(input: D) -> Result<BTreeMap<String, Template>, D::Error> {
    let is_variable =
        |name: &str| name.contains('.') && name.chars().all(|c| c.is_alphanumeric() || "_.-/~".contains(c));
    checked(input, |stamps: &BTreeMap<String, Template>| match stamps.keys().find(|name| !is_variable(name)) {
        Some(name) => bail!("{name:?} is not a variable such as \"main.Version\""),
        None => Ok(()),
    })
}

pub(super) fn stamps<'de, D: Deserializer<'de>>(input: D) -> Result<BTreeMap<String, Template>, D::Error> {
    let stamps = any_stamps(input)?;
    if !stamps.values().any(|value| value.holds(Placeholder::RuntimeImage)) {
        let fault = "no stamp holds {runtime_image}, so the agent would not ask for the image that is built";
        return Err(D::Error::custom(fault));
    }
    Ok(stamps)
}

pub(super) fn web_url(text: String) -> Result<String> {
    match reqwest::Url::parse(&text) {
        Ok(url) if url.password().is_some() || !url.username().is_empty() => {
            bail!("a URL in a recipe is published in reports, so it may hold no login; put that in ~/.netrc")
        }
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(text),
        _ => bail!("{text:?} is not an http or https URL"),
    }
}

pub(super) fn mirrors<'de, D: Deserializer<'de>>(input: D) -> Result<BTreeMap<String, String>, D::Error> {
    checked(input, |mirrors: &BTreeMap<String, String>| {
        for url in mirrors.keys().chain(mirrors.values()) {
            web_url(url.clone())?;
        }
        Ok(())
    })
}

pub(super) fn cni<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Cni>, D::Error> {
    String::deserialize(input)?.parse().map(Some).map_err(D::Error::custom)
}

pub(super) fn paths<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let mut paths = Vec::<String>::deserialize(input)?;
    for path in &mut paths {
        path.truncate(path.trim_end_matches('/').len());
        check_path(path).map_err(D::Error::custom)?;
    }
    Ok(paths)
}

pub(super) fn repository<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    checked(input, |name: &String| {
        let tagged = format!("{name}:v1").parse::<ImageName>().ok();
        tagged
            .map(drop)
            .context(|| format!("{name:?} is not a lower-case image name without a tag, such as acme/rke2-runtime"))
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Recipe;

    const SAMPLE: &str = include_str!("../../../images/rke2-runtime.toml");

    proptest! {
        #![proptest_config(crate::base::property::seeded(256))]

        #[test]
        fn a_damaged_recipe_is_refused_or_survives_printing(at in 0..SAMPLE.len(), cut in 0..12usize, inserted in "[\\[\\]{}\"'=.,/\\\\\n a-zé0-9]{0,6}") {
            let text = format!("{}{inserted}{}", &SAMPLE[..at], SAMPLE.get(at + cut..).unwrap_or_default());
            match Recipe::parse(&text, "recipe.toml") {
                Ok(recipe) => prop_assert_eq!(Recipe::parse(&recipe.to_toml().unwrap(), "printed").unwrap(), recipe),
                Err(error) => prop_assert!(error.message().starts_with("recipe.toml"), "{}", error),
            }
        }
    }
}
