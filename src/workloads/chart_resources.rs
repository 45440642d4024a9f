//! The resources that ask for a chart: RKE2's HelmChart, and hauler's Charts.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::chart::Chart;
use super::chart_source::ChartSource;
use super::helm::Installation;
use super::object::{KubernetesObject, items, text};
use crate::Result;
use crate::base::error::{Context, bail};
use crate::base::files::{decode_text, read_text};
use crate::io::net::Mirror;
use crate::io::session::Session;

pub(super) const HELM_CHART: (&str, &str) = ("helm.cattle.io", "HelmChart");
const HELM_CHART_CONFIG: (&str, &str) = ("helm.cattle.io", "HelmChartConfig");
pub(super) const HAULER_CHARTS: (&str, &str) = ("content.hauler.cattle.io", "Charts");

/// The chart of a HelmChart, with its values in the order that RKE2's Helm controller gives them.
///
/// Its HelmChartConfig and its Secrets are looked for among `all`.
pub(super) fn of_helm_chart(
    session: &Session,
    resource: &KubernetesObject,
    all: &[&KubernetesObject],
    mirrors: &[Mirror],
) -> Result<(Chart, Installation)> {
    let spec = resource.spec();
    let mut values = values_of(resource, all)?;
    for config in all.iter().filter(|other| is_config_of(other, resource)) {
        values.append(&mut values_of(config, all)?);
    }
    let namespace = spec["targetNamespace"].as_str().unwrap_or(resource.namespace()).to_owned();
    let settings = spec["set"].as_object().into_iter().flatten().map(|(key, value)| setting(key, value)).collect();
    let installation = Installation { release: resource.name().to_owned(), namespace, values, settings };
    if !text(&spec["chartContent"]).is_empty() {
        let package = decoded(text(&spec["chartContent"])).context(|| "spec.chartContent is not base64")?;
        return Ok((Chart::of_package(session, session.store.insert(package.as_slice())?)?, installation));
    }
    let source = ChartSource {
        chart: text(&spec["chart"]).to_owned(),
        repository: text(&spec["repo"]).to_owned(),
        version: version(&spec["version"])?,
        login: login_of(resource, all)?,
        authorities: text(&spec["repoCA"]).to_owned(),
        skips_tls_check: spec["insecureSkipTLSVerify"] == true,
        is_plain_http: spec["plainHTTP"] == true,
    };
    Ok((source.fetch(session, &resource.folder, mirrors)?, installation))
}

/// The chart of one `entry` of hauler's Charts.
pub(super) fn of_hauler_entry(
    session: &Session,
    resource: &KubernetesObject,
    entry: &Value,
    mirrors: &[Mirror],
) -> Result<(Chart, Installation)> {
    let files = items(&entry["valuesFiles"]).iter().map(|file| read_text(&resource.folder.join(text(file))));
    let installation = Installation { values: files.collect::<Result<_>>()?, ..Installation::default() };
    let source = ChartSource {
        chart: text(&entry["name"]).to_owned(),
        repository: text(&entry["repoURL"]).to_owned(),
        version: version(&entry["version"])?,
        login: None,
        authorities: match text(&entry["caFile"]) {
            "" => String::new(),
            file => read_text(&resource.folder.join(file))?,
        },
        skips_tls_check: entry["insecureSkipTLSVerify"] == true,
        is_plain_http: entry["plainHTTP"] == true,
    };
    Ok((source.fetch(session, &resource.folder, mirrors)?, installation))
}

fn is_config_of(config: &KubernetesObject, chart: &KubernetesObject) -> bool {
    config.kind() == HELM_CHART_CONFIG && chart.kind() == HELM_CHART && chart.refers_to(config, chart.name())
}

/// Whether `object` is the HelmChart `resource`, or holds values or a login for it. The rendered chart shows what they come to.
pub(super) fn gives_values(object: &KubernetesObject, resource: &KubernetesObject) -> bool {
    let mut secrets = items(&resource.spec()["valuesSecrets"]).iter().chain(resource.spec().get("authSecret"));
    match object.kind() {
        ("", "Secret") => secrets.any(|secret| resource.refers_to(object, text(&secret["name"]))),
        kind => kind == HELM_CHART || is_config_of(object, resource),
    }
}

fn version(value: &Value) -> Result<String> {
    if value.is_number() {
        bail!("its version is a number, so 1.10 would be read as 1.1"; "put the version in quotes");
    }
    Ok(text(value).to_owned())
}

fn values_of(resource: &KubernetesObject, all: &[&KubernetesObject]) -> Result<Vec<String>> {
    let spec = resource.spec();
    if !spec["valuesContent"].is_string() && !spec["valuesContent"].is_null() {
        bail!("spec.valuesContent is not text"; "write `valuesContent: |` above the values");
    }
    let mut values = vec![text(&spec["valuesContent"]).to_owned()];
    values.extend(spec["values"].is_object().then(|| spec["values"].to_string()));
    for reference in items(&spec["valuesSecrets"]) {
        let name = text(&reference["name"]);
        let secret = secret_named(name, resource, all);
        for key in items(&reference["keys"]).iter().map(text) {
            match secret.map(|secret| secret_value(secret, key)).transpose()?.flatten() {
                Some(text) => values.push(text),
                // The controller lets such a Secret be absent.
                None if reference["ignoreUpdates"] == true => {}
                None => bail!(
                    "it takes values from the key {key} of the Secret {name}, which is not among the inputs";
                    "give that Secret too, or one with just the values that choose images. It is not stored"
                ),
            }
        }
    }
    Ok(values)
}

/// The user and password in the HelmChart's `authSecret`, if that is among `all`.
fn login_of(resource: &KubernetesObject, all: &[&KubernetesObject]) -> Result<Option<(String, String)>> {
    let name = resource.spec()["authSecret"]["name"].as_str();
    let Some(secret) = name.and_then(|name| secret_named(name, resource, all)) else { return Ok(None) };
    Ok(secret_value(secret, "username")?.zip(secret_value(secret, "password")?))
}

fn secret_named<'a>(
    name: &str,
    resource: &KubernetesObject,
    all: &[&'a KubernetesObject],
) -> Option<&'a KubernetesObject> {
    all.iter().copied().find(|other| other.kind() == ("", "Secret") && resource.refers_to(other, name))
}

fn secret_value(secret: &KubernetesObject, key: &str) -> Result<Option<String>> {
    if let Some(text) = secret.value["stringData"][key].as_str() {
        return Ok(Some(text.to_owned()));
    }
    let Some(data) = secret.value["data"][key].as_str() else { return Ok(None) };
    decode_text(&decoded(data).context(|| format!("{} is not base64", secret.place(&format!(".data.{key}"))))?)
        .map(Some)
}

fn decoded(base64: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(base64.split_whitespace().collect::<String>()).ok()
}

/// One entry of `spec.set`, as the controller passes it: text stays text, and a comma starts no new entry.
fn setting(key: &str, value: &Value) -> String {
    match value.as_str() {
        None => format!("--set={key}={value}"),
        Some(word) if ["true", "false", "null"].contains(&word.to_lowercase().as_str()) => {
            format!("--set={key}={word}")
        }
        Some(text) => format!("--set-string={key}={}", text.replace("\\,", ",").replace(',', "\\,")),
    }
}
