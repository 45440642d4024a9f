//! Which words of a free text are image names. A missed image shows only at the site, and a false one stops the run
//! here, so a word with a path and a tag counts unless it is known to be something else.

use crate::model::name::{DOCKER_HUB, ImageName};

const TAINT_EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];
const COMMON_PORTS: [&str; 5] = ["53", "80", "443", "8080", "8443"];
const ADDRESS_WORDS: [&str; 8] = ["addr", "address", "backend", "endpoint", "host", "service", "svc", "upstream"];
const SECRET_WORDS: [&str; 11] =
    ["password", "passwd", "pass", "passphrase", "pwd", "token", "secret", "key", "auth", "login", "credentials"];
const IMAGE_WORDS: [&str; 5] = ["image", "images", "imagename", "imageref", "img"];

/// What the key, flag or variable before a value says of it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum KeyHint {
    /// Such as `DB_PASSWORD`. Unless its value is plainly an image, it must reach neither a registry nor an error.
    Secret,
    /// Such as `--backend-service`, or a port that an ingress controller forwards.
    Address,
    Nothing,
    /// Such as `RELATED_IMAGE_REDIS`, but also `IMAGE_REGISTRY`.
    AboutImages,
    /// Such as `--helper-image` or `imageName`.
    Image,
}

impl KeyHint {
    pub fn of(key: &str) -> Self {
        let key = key.trim_end_matches(':').to_ascii_lowercase();
        let letters: String = key.chars().filter(char::is_ascii_alphabetic).collect();
        if IMAGE_WORDS.iter().any(|ending| letters.ends_with(ending)) {
            Self::Image
        } else if SECRET_WORDS.iter().any(|word| letters.ends_with(word)) && !letters.starts_with("relatedimage") {
            Self::Secret
        } else if letters.contains("image") {
            Self::AboutImages
        } else if key.parse::<u16>().is_ok() || ADDRESS_WORDS.iter().any(|word| letters.ends_with(word)) {
            Self::Address
        } else {
            Self::Nothing
        }
    }
}

/// One spelling for `WORKER_TAG`, `worker-tag` and `workerTag`.
pub(super) fn plain_key(key: &str) -> String {
    key.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_ascii_lowercase()
}

/// The image names in `text`, which may be a flag, a list or a script. `hint` is from the key that holds it.
pub(super) fn names_in(text: &str, hint: KeyHint) -> Vec<ImageName> {
    let mut names = Vec::new();
    // Most of a large text, such as a dashboard, ends here.
    for line in text.lines().filter(|line| line.contains(':') && !line.trim_start().starts_with('#')) {
        let mut key = "";
        for phrase in line.split(|c: char| c.is_whitespace() || "\"'`,;|<>".contains(c)) {
            // Whatever follows a URL's scheme is part of that URL.
            for word in phrase.split('=').take_while(|word| !word.contains("://")).filter(|word| word.len() > 1) {
                if word.trim_end_matches(':').contains(':') {
                    let own = KeyHint::of(key);
                    names.extend(name_of(word, if own == KeyHint::Nothing { hint } else { own }));
                }
                key = word;
            }
        }
    }
    names
}

fn name_of(word: &str, hint: KeyHint) -> Option<ImageName> {
    // A sentence may end in a name.
    let word = word.trim_end_matches('.');
    let unwrapped = word.trim_start_matches(['[', '(']).trim_end_matches([']', ')', '}', '\\']);
    let name: ImageName = word.parse().or_else(|_| unwrapped.parse()).ok()?;
    (!name.is_bare() && is_image(&name, hint) && (hint != KeyHint::Secret || is_plainly_image(&name))).then_some(name)
}

/// A key such as `auth` may name a component too. No password has a registry's host, a digest or a version.
fn is_plainly_image(name: &ImageName) -> bool {
    let tag = name.tag.as_deref().unwrap_or_default();
    let major = tag.trim_start_matches('v').split(['.', '-']).next().unwrap_or_default();
    name.digest.is_some() || name.registry != DOCKER_HUB || tag == "latest" || major.parse::<u8>().is_ok()
}

fn is_image(name: &ImageName, hint: KeyHint) -> bool {
    let (None, Some(tag)) = (name.digest, name.tag.as_deref()) else { return true };
    let is_port = tag.parse::<u16>().is_ok();
    if !name.repository.trim_start_matches("library/").contains(char::is_alphabetic) {
        // An address, a network or a time of day.
        return false;
    }
    if !name.as_written().contains('/') {
        // Only the key tells `redis:7` from `redis:6379`.
        let word = name.base_name();
        let is_host_or_digest = word.contains('.') || ["localhost", "sha256", "sha512"].contains(&word);
        return !is_host_or_digest && (hint == KeyHint::Image || (hint == KeyHint::AboutImages && !is_port));
    }
    if hint == KeyHint::Image {
        return true;
    }
    let is_label = name.registry == "kubernetes.io" || name.registry.ends_with(".kubernetes.io");
    // `namespace/service:port`
    let is_service = name.registry == DOCKER_HUB
        && !name.as_written().starts_with(DOCKER_HUB)
        && is_port
        && (hint == KeyHint::Address || COMMON_PORTS.contains(&tag));
    // `apps/v1:Deployment`
    let is_api =
        name.repository.matches('/').count() <= 1 && ["v1", "v2", "v1alpha1", "v1beta1"].contains(&name.base_name());
    !is_label && !is_service && !is_api && !TAINT_EFFECTS.contains(&tag)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(key: &str, text: &str) -> String {
        names_in(text, KeyHint::of(key)).iter().map(ImageName::as_written).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_path_with_a_tag_counts_wherever_it_stands() {
        for (key, text, names) in [
            ("args", "--reloader=r.test/a/b:v1", "r.test/a/b:v1"),
            ("value", "3.8=a/broker:3.8\n3.9=a/broker:3.9", "a/broker:3.8 a/broker:3.9"),
            ("list", "a/b:stable,a/c:7;[::1]:5000/d:1", "a/b:stable a/c:7 [::1]:5000/d:1"),
            ("script", "# was a/old:1\nrun --with 'a/b:1' \\\n (a/c:2)", "a/b:1 a/c:2"),
            ("args", "--helper-image=busybox:1.36 --cache=redis:6379", "busybox:1.36"),
            ("HELPER_IMAGE", "redis:7", "redis:7"),
            ("RELATED_IMAGE_DB", "postgres:16.2", "postgres:16.2"),
            ("HELPER_IMG", "busybox:1.36", "busybox:1.36"),
            ("auth", "a/auth:1.2 r.test/auth:stable", "a/auth:1.2 r.test/auth:stable"),
            ("text", "<image>a/b:1</image> a/c:1|a/d:1 Pull a/e:1.", "a/b:1 a/c:1 a/d:1 a/e:1"),
            ("workerImage", "a/worker:8080", "a/worker:8080"),
        ] {
            assert_eq!(found(key, text), names, "{text}");
        }
    }

    #[test]
    fn addresses_labels_and_templates_never_count() {
        for (key, text) in [
            ("image", "127.0.0.1:8080 localhost:9500 db.example:5432 12:30 10.0.0.0/8:80"),
            ("image", "https://a.test/b:1 --from=oci://a.test/b:1 http://a.test/?image=a/b:1"),
            ("image", "a/b:{{.Tag}} ${REGISTRY}/a/b:1 a/b:$TAG a/b:* /data/a:ro user:word@db/a:1"),
            ("IMAGE_REGISTRY", "depot:5000 depot:5000/team"),
            ("imageDigest", "sha256:0123abcd"),
            ("selector", "kubernetes.io/os:linux a.test/gpu:NoSchedule system:masters"),
            ("args", "--watch=apps/v1:deployments --token=ab/cd:ef"),
            ("DB_PASSWORD", "ab/cd:ef"),
            ("IMAGE_REGISTRY_CREDENTIALS", "user:word"),
            ("args", "--db-pass=ab/cd:ef --basic-auth ab/cd:ef --secret-key=ab/cd:ef"),
            ("5432", "shop/db:5432"),
            ("args", "--backend-service=shop/web:3000 shop/web:8080"),
        ] {
            assert_eq!(found(key, text), "", "{text}");
        }
    }
}
