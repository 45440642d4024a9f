//! Image names that a mapping gives in parts, such as `repository` and `tag`.

use serde_json::Value;

use super::words::KeyHint;
use crate::model::name::ImageName;

/// The first of these keys that has text or a number.
fn part(fields: &Value, keys: &[&str]) -> Option<String> {
    keys.iter().find_map(|key| match &fields[key] {
        Value::String(text) if !text.trim().is_empty() => Some(text.trim().to_owned()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    })
}

/// The name that the keys of `fields` make together. `hint` is from the key that holds them.
pub(super) fn joined(fields: &Value, hint: KeyHint) -> Option<ImageName> {
    let image = part(fields, &["image", "baseImage", "imageName", "newName"]);
    // `name` and `version` mean too many things, unless something else speaks of an image.
    let is_image = hint == KeyHint::Image || image.is_some();
    let version = part(fields, &["version"]).filter(|_| is_image);
    let tag = part(fields, &["tag", "imageTag", "newTag"]).or(version);
    let digest = part(fields, &["digest", "sha"]);
    if tag.is_none() && digest.is_none() {
        return None;
    }
    let mut name = path(fields, image, hint)?;
    if !is_image && !name.contains('/') {
        return None;
    }
    match tag {
        Some(tag) if tag.starts_with("sha256:") => name += &format!("@{tag}"),
        Some(tag) => name += &format!(":{tag}"),
        None => {}
    }
    if let Some(digest) = digest.filter(|_| !name.contains('@')) {
        name += &format!("@sha256:{}", digest.trim_start_matches("sha256:"));
    }
    name.parse().ok()
}

/// A repository whose tag is left empty, as for a chart to fill in.
pub(super) fn untagged(fields: &Value, hint: KeyHint) -> Option<String> {
    path(fields, None, hint).filter(|path| hint == KeyHint::Image && path.contains('/'))
}

/// The name up to its tag.
fn path(fields: &Value, image: Option<String>, hint: KeyHint) -> Option<String> {
    let repository = part(fields, &["repository", "repo", "imageRepository"]);
    let name = part(fields, &["name"]).filter(|_| hint == KeyHint::Image);
    let path = match (repository, image) {
        (Some(repository), Some(image)) => format!("{repository}/{image}"),
        (repository, image) => repository.or(image).or(name)?,
    };
    let path = match part(fields, &["registry", "imageRegistry", "hub"]) {
        Some(registry) if !path.starts_with(&format!("{registry}/")) => format!("{registry}/{path}"),
        _ => path,
    };
    path.parse::<ImageName>().is_ok_and(|name| name.is_bare()).then_some(path)
}

/// The proxy that Istio adds to pods, and puts in the place of `auto`. Its injector's values give it in four parts.
pub(super) fn istio_proxy(fields: &Value) -> Option<ImageName> {
    let image = part(&fields["proxy"], &["image"]).filter(|image| !image.contains('/'))?;
    let variant = part(fields, &["variant"]).map(|variant| format!("-{variant}")).unwrap_or_default();
    format!("{}/{image}:{}{variant}", part(fields, &["hub"])?, part(fields, &["tag"])?).parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::digest::Digest;
    use crate::base::yaml;

    #[test]
    fn parts_are_joined_only_where_they_mean_an_image() {
        let digest = Digest::of("");
        for (key, fields, name) in [
            ("agent", "repository: a/b, tag: 7", "a/b:7"),
            ("image", "registry: r.test, repository: a/b, tag: v1, digest: ''", "r.test/a/b:v1"),
            ("image", "registry: r.test, repository: r.test/b, tag: v1", "r.test/b:v1"),
            ("image", "name: redis, version: '7.2'", "redis:7.2"),
            ("driver", "repository: r.test/a, image: b, version: v1", "r.test/a/b:v1"),
            ("image", &format!("repository: a/b, tag: v1, sha: {}", digest.hex()), &format!("a/b:v1@{digest}")),
            ("image", &format!("repository: a/b, tag: '{digest}'"), &format!("a/b@{digest}")),
            ("spec", "image: 'a/b:2', version: v1", ""),
            ("source", "repository: 'https://git.test/a/b', tag: v1", ""),
            ("backup", "repository: nightly, tag: db", ""),
            ("dependency", "name: a/b, version: v1", ""),
        ] {
            let fields = &yaml::documents(&format!("{{{fields}}}"), "").unwrap()[0];
            assert_eq!(joined(fields, KeyHint::of(key)).map(String::from).unwrap_or_default(), name, "{fields}");
        }
    }
}
