//! The entries of `registries.yaml` as they are written, and what each means.
//!
//! Rancher and RKE2's templates write every key, so an empty or null value means that the key is unset.

use std::collections::BTreeMap;
use std::path::Path;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::address::Address;
use super::credentials::Credentials;
use crate::Result;
use crate::base::error::{Context, bail};
use crate::base::files::read_text;
use crate::io::net::Trust;
use crate::model::name::ImageName;

#[derive(Default)]
pub(super) struct RegistryMirror {
    pub endpoints: Vec<Address>,
    pub rewrites: Vec<(Regex, String)>,
}

#[derive(Clone)]
pub(super) struct HostSettings {
    pub credentials: Option<Credentials>,
    /// A fault in the TLS settings does not stop plain HTTP.
    pub trust: Result<Trust>,
}

impl RegistryMirror {
    /// The image's repository at an endpoint. The first rewrite that changes the name applies.
    pub fn name_at(&self, endpoint: &Address, image: &ImageName) -> String {
        if endpoint.is_home_of(image) {
            return image.repository.clone();
        }
        for (pattern, replacement) in &self.rewrites {
            let rewritten = pattern.replace_all(&image.repository, replacement);
            if rewritten != image.repository {
                return rewritten.into_owned();
            }
        }
        image.repository.clone()
    }
}

#[derive(Default, Deserialize)]
pub(super) struct RegistriesFile {
    pub mirrors: Option<BTreeMap<String, Option<MirrorEntry>>>,
    pub configs: Option<BTreeMap<String, Option<HostEntry>>>,
    /// An older place for logins, which nodes parse and never use.
    pub auths: Option<BTreeMap<String, Value>>,
    #[serde(flatten)]
    pub unknown: UnknownKeys,
}

/// Keys that the tool does not act on. Ignoring one could send an image, or a login, to the wrong place.
#[derive(Default, Deserialize)]
pub(super) struct UnknownKeys(BTreeMap<String, Value>);

impl UnknownKeys {
    /// Fails if one of the keys is set. `known` lists the keys that belong in this place.
    pub fn refuse(&self, known: &str) -> Result<()> {
        for (key, value) in &self.0 {
            // A slip such as `password:secret` makes the secret part of the key.
            if let Some((name, _)) = key.split_once([':', '=', ' ']) {
                bail!("`{name}` is not followed by a colon and a space"; "the keys that belong there are {known}");
            }
            if !value.is_null() && value != "" {
                bail!("the setting `{}` is not supported", key.escape_default(); "the keys that belong there are {known}");
            }
        }
        Ok(())
    }
}

fn given(value: &Option<String>) -> Option<&str> {
    value.as_deref().filter(|value| !value.is_empty())
}

#[derive(Default, Deserialize)]
pub(super) struct MirrorEntry {
    endpoint: Option<Vec<Option<String>>>,
    rewrite: Option<BTreeMap<String, Option<String>>>,
    #[serde(flatten)]
    unknown: UnknownKeys,
}

impl MirrorEntry {
    pub fn convert(self) -> Result<RegistryMirror> {
        self.unknown.refuse("endpoint and rewrite")?;
        let mut mirror = RegistryMirror::default();
        for endpoint in self.endpoint.iter().flatten().filter_map(given) {
            mirror.endpoints.push(Address::parse(endpoint)?);
        }
        for (pattern, replacement) in self.rewrite.unwrap_or_default() {
            mirror.rewrites.push((Regex::new(&pattern)?, replacement.unwrap_or_default()));
        }
        Ok(mirror)
    }
}

#[derive(Default, Deserialize)]
pub(super) struct HostEntry {
    auth: Option<AuthEntry>,
    tls: Option<TlsEntry>,
    #[serde(flatten)]
    unknown: UnknownKeys,
}

impl HostEntry {
    /// Relative paths start at `folder`.
    pub fn convert(self, folder: &Path) -> Result<HostSettings> {
        self.unknown.refuse("auth and tls")?;
        let tls = self.tls.unwrap_or_default();
        tls.unknown.refuse("ca_file, cert_file, key_file and insecure_skip_verify")?;
        Ok(HostSettings { credentials: self.auth.unwrap_or_default().convert()?, trust: tls.convert(folder) })
    }
}

#[derive(Default, Deserialize)]
struct AuthEntry {
    username: Option<String>,
    password: Option<String>,
    auth: Option<String>,
    identity_token: Option<String>,
    /// How Go programs spell `identity_token` when they write this file as JSON.
    identitytoken: Option<String>,
    token: Option<String>,
    #[serde(flatten)]
    unknown: UnknownKeys,
}

impl AuthEntry {
    fn convert(&self) -> Result<Option<Credentials>> {
        self.unknown.refuse("username, password, auth, identity_token and token")?;
        if let Some(token) = given(&self.identity_token).or(given(&self.identitytoken)) {
            return Ok(Some(Credentials::IdentityToken(token.into())));
        }
        let (user, password) = (given(&self.username), given(&self.password));
        if let (Some(user), Some(password)) = (user, password) {
            return Ok(Some(Credentials::Password { user: user.into(), password: password.into() }));
        }
        if let Some(encoded) = given(&self.auth) {
            return Credentials::decode(encoded).map(Some);
        }
        // Nodes ignore `token`, so it comes after every login that a node would use.
        if let Some(token) = given(&self.token) {
            return Ok(Some(Credentials::AccessToken(token.trim().into())));
        }
        if user.is_some() || password.is_some() {
            bail!(
                "`username` and `password` go together";
                "put a password in single quotes if it starts with #, ! or &"
            );
        }
        Ok(None)
    }
}

#[derive(Default, Deserialize)]
struct TlsEntry {
    ca_file: Option<String>,
    cert_file: Option<String>,
    key_file: Option<String>,
    /// Read as text, because it may be `""`.
    insecure_skip_verify: Option<String>,
    #[serde(flatten)]
    unknown: UnknownKeys,
}

impl TlsEntry {
    fn convert(&self, folder: &Path) -> Result<Trust> {
        let skip_verify = match given(&self.insecure_skip_verify).map(str::to_lowercase).as_deref() {
            Some("true" | "yes" | "y" | "on") => true,
            Some("false" | "no" | "n" | "off") | None => false,
            Some(_) => bail!("`insecure_skip_verify` must be true or false"),
        };
        let mut trust = Trust::default();
        trust.skip_verify = skip_verify;
        if let Some(file) = given(&self.ca_file) {
            trust.set_authorities(&read_pem(folder, "ca_file", file)?).context(|| format!("cannot use {file}"))?;
        }
        match (given(&self.cert_file), given(&self.key_file)) {
            (Some(chain), Some(key)) => trust
                .set_client_certificate(&read_pem(folder, "cert_file", chain)?, &read_pem(folder, "key_file", key)?)
                .context(|| format!("cannot use {chain} and {key} as a client certificate"))?,
            (None, None) => {}
            _ => bail!("`cert_file` and `key_file` go together"),
        }
        Ok(trust)
    }
}

fn read_pem(folder: &Path, key: &str, file: &str) -> Result<String> {
    // The error for a missing file quotes its name, which here would be a private key.
    if file.contains("-----BEGIN") {
        bail!("`{key}` holds a PEM text, and not the path of a file"; "save the text in a file, and name the file");
    }
    read_text(&folder.join(file))
        .map_err(|error| error.hint(format!("`{key}` must name a PEM file on this machine, not on a node")))
}
