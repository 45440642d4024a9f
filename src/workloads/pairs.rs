//! Image names that a mapping gives in parts, such as `repository` and `tag`.

use std::collections::BTreeMap;

use serde_json::Value;

use super::words::{KeyHint, plain_key};
use crate::model::name::ImageName;

const TAG_KEYS: [&str; 4] = ["tag", "imageTag", "newTag", "version"];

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
    let tag = part(fields, if is_image { &TAG_KEYS } else { &TAG_KEYS[..3] });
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

/// Whether `value` is only a tag, by its key.
pub(super) fn is_tag(key: &str, value: &Value) -> bool {
    let key = plain_key(key);
    (key.ends_with("tag") || key.ends_with("version")) && value.as_str().is_some_and(|tag| !tag.contains('/'))
}

/// Whether the tag in `fields` is a number that `source` may spell otherwise. Programs differ on which spelling counts.
pub(super) fn has_doubtful_tag(fields: &Value, source: &str) -> bool {
    let tag = TAG_KEYS.iter().find(|key| part(fields, &[key]).is_some()).map(|key| &fields[key]);
    let number = tag.filter(|tag| tag.is_f64()).and_then(Value::as_f64);
    number.is_some_and(|number| number.fract() == 0.0 || source.contains(&format!("{number}0")))
}

/// The names whose parts have keys with one prefix, such as `WORKER_IMAGE_REPOSITORY` and `WORKER_IMAGE_TAG`.
pub(super) fn prefixed<'a>(entries: impl Iterator<Item = (&'a str, &'a Value)>) -> Vec<ImageName> {
    let entries: BTreeMap<_, _> =
        entries.filter(|(_, value)| value.is_string()).map(|(key, value)| (plain_key(key), value)).collect();
    let mut names = Vec::new();
    for (key, tag) in &entries {
        let Some(prefix) = key.strip_suffix("tag").or(key.strip_suffix("version")) else { continue };
        let stem = prefix.trim_end_matches("image");
        let [registry, repository, image] =
            [["imageregistry", "registry"].as_slice(), &["imagerepository", "imagerepo"], &["image", "imagename"]]
                .map(|endings| endings.iter().find_map(|ending| entries.get(&format!("{stem}{ending}"))));
        let parts = serde_json::json!({"registry": registry, "repository": repository, "image": image, "tag": tag});
        // A bare `VERSION` may be that of anything.
        let is_its_tag = !prefix.is_empty() || key == "tag";
        names.extend(joined(&parts, KeyHint::Nothing).filter(|name| is_its_tag && name.as_written().contains('/')));
    }
    names
}

/// A repository whose tag is left empty, as for a chart to fill in.
pub(super) fn untagged(fields: &Value, hint: KeyHint) -> Option<String> {
    path(fields, None, hint).filter(|path| hint == KeyHint::Image && path.contains('/'))
}

/// The name up to its tag.
fn path(fields: &Value, image: Option<String>, hint: KeyHint) -> Option<String> {
    let repository = part(fields, &["repository", "repo", "imageRepository"]);
    let name = part(fields, &["name"]).filter(|_| hint == KeyHint::Image);
    // A name beside a repository is its last part, or only repeats that.
    let name = name.filter(|name| !repository.as_ref().is_some_and(|path| path.ends_with(&format!("/{name}"))));
    let path = match (repository, image.or(name)) {
        (Some(repository), Some(image)) => under(&repository, &image),
        (repository, image) => repository.or(image)?,
    };
    let path = match part(fields, &["registry", "imageRegistry", "hub"]) {
        Some(registry) => under(&registry, &path),
        None => path,
    };
    path.parse::<ImageName>().is_ok_and(|name| name.is_bare()).then_some(path)
}

/// `inner` below `outer`, unless one already holds the other.
fn under(outer: &str, inner: &str) -> String {
    let outer = outer.trim_end_matches('/');
    if inner.starts_with(&format!("{outer}/")) {
        inner.to_owned()
    } else if outer == inner && outer.contains('/') {
        outer.to_owned()
    } else {
        format!("{outer}/{inner}")
    }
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
            ("image", "registry: r.test/, repository: b, tag: v1", "r.test/b:v1"),
            ("image", "repository: r.test/a, name: b, tag: v1", "r.test/a/b:v1"),
            ("image", "repository: a/b, name: b, tag: v1", "a/b:v1"),
            ("agent", "repository: a/b, image: a/b, tag: v1", "a/b:v1"),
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
