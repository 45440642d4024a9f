//! The logins that Docker keeps, found as Docker finds them.
//!
//! Docker reads its JSON with Go's rules: keys match in any case, null means unset, and so does an empty file.
//!
//! The docker_credential crate prefers `auths` to a store, and refuses files that Docker accepts.

use std::path::Path;

use serde_json::Value;
use xshell::{Shell, cmd};

use super::address::is_docker_hub;
use super::credentials::Credentials;
use crate::Result;
use crate::base::env::Env;
use crate::base::error::{Context, bail};
use crate::base::event::Reporter;
use crate::base::files::read_text;

/// The name under which Docker keeps the login for Docker Hub.
const DOCKER_HUB_KEY: &str = "https://index.docker.io/v1/";

/// Docker's login for `host`. A source that is broken gives only a warning, since a public image needs no login.
pub(super) fn login(env: &Env, report: &Reporter, host: &str) -> Option<Credentials> {
    let server = if is_docker_hub(host) { DOCKER_HUB_KEY } else { host };
    if let Some(text) = env.get("DOCKER_AUTH_CONFIG") {
        match parse(text).and_then(|config| from_auths(&config, server)) {
            Ok(Some(login)) => return Some(login),
            Ok(None) => {}
            Err(error) => report.warn(format!("DOCKER_AUTH_CONFIG is not used for {host}: {error}")),
        }
    }
    let file = env.folder("DOCKER_CONFIG", ".docker")?.join("config.json");
    if !file.exists() {
        return None;
    }
    from_file(env, report, &file, server).unwrap_or_else(|error| {
        report.warn(format!("{} is not used for {host}: {error}; mend the file, or log in again", file.display()));
        None
    })
}

fn from_file(env: &Env, report: &Reporter, file: &Path, server: &str) -> Result<Option<Credentials>> {
    let config = parse(&read_text(file)?)?;
    // An empty name in `credHelpers` exempts that server from `credsStore`.
    let helper = field(&config, "credHelpers").get(server).unwrap_or(field(&config, "credsStore"));
    if let Some(helper) = helper.as_str().filter(|name| !name.is_empty()) {
        match from_helper(env, helper, server) {
            Ok(Some(login)) => return Ok(Some(login)),
            Ok(None) => {}
            Err(error) => report.warn(format!(
                "the credential helper that {} names for {server} gave no login: {error}; \
                 install or unlock the helper, or take it out of the file",
                file.display()
            )),
        }
    }
    from_auths(&config, server)
}

/// The first JSON value of `text`. A syntax error gives a place, and quotes nothing.
fn parse(text: &str) -> Result<Value> {
    let first = serde_json::Deserializer::from_str(text).into_iter().next();
    first.unwrap_or(Ok(Value::Null)).context(|| "the JSON is malformed")
}

fn field<'a>(object: &'a Value, name: &str) -> &'a Value {
    let found = object.as_object().into_iter().flatten().find(|(key, _)| key.eq_ignore_ascii_case(name));
    found.map_or(&Value::Null, |(_, value)| value)
}

fn text<'a>(object: &'a Value, name: &str) -> &'a str {
    field(object, name).as_str().unwrap_or_default()
}

/// The entry under the server's own name, or else one under a URL on the same host.
fn from_auths(config: &Value, server: &str) -> Result<Option<Credentials>> {
    let auths = field(config, "auths");
    if let Some(login) = from_entry(&auths[server])? {
        return Ok(Some(login));
    }
    for (key, entry) in auths.as_object().into_iter().flatten() {
        let address = key.split_once("://").map_or(key.as_str(), |(_, rest)| rest);
        let host = address.split_once('/').map_or(address, |(host, _)| host);
        let is_same_host = host == server || (is_docker_hub(host) && server == DOCKER_HUB_KEY);
        if is_same_host && let Some(login) = from_entry(entry)? {
            return Ok(Some(login));
        }
    }
    Ok(None)
}

fn from_entry(entry: &Value) -> Result<Option<Credentials>> {
    let [access, identity, encoded] = ["registrytoken", "identitytoken", "auth"].map(|name| text(entry, name));
    if !access.is_empty() {
        Ok(Some(Credentials::AccessToken(access.into())))
    } else if !identity.is_empty() {
        Ok(Some(Credentials::IdentityToken(identity.into())))
    } else if !encoded.is_empty() {
        Credentials::decode(encoded).map(Some)
    } else {
        Ok(password_unless_blank(text(entry, "username"), text(entry, "password")))
    }
}

/// Nothing that a helper prints goes into an error, since any of it may be the secret.
fn from_helper(env: &Env, helper: &str, server: &str) -> Result<Option<Credentials>> {
    let name = format!("docker-credential-{helper}");
    let program = env.programs(&name).into_iter().next().context(|| format!("{name} is not on PATH"))?;
    let shell = Shell::new()?;
    let output = env.run(cmd!(shell, "{program} get").stdin(server))?;
    let printed = String::from_utf8_lossy(&output.stdout);
    if !output.status.success() {
        // These words are the protocol's only way to say that there is no login.
        if printed.contains("credentials not found") {
            return Ok(None);
        }
        bail!("{name} ended with {}", output.status);
    }
    let answer = parse(&printed).context(|| format!("cannot read the answer of {name}"))?;
    Ok(match (text(&answer, "Username"), text(&answer, "Secret")) {
        ("<token>", token) => Some(Credentials::IdentityToken(token.into())),
        (user, password) => password_unless_blank(user, password),
    })
}

fn password_unless_blank(user: &str, password: &str) -> Option<Credentials> {
    if user.is_empty() && password.is_empty() {
        return None;
    }
    Some(Credentials::Password { user: user.into(), password: password.into() })
}
