//! RKE2's `registries.yaml`, read with the node's rules.

use std::collections::BTreeMap;
use std::path::Path;

use super::address::{Address, is_docker_hub};
use super::entries::{HostSettings, RegistriesFile, RegistryMirror};
use crate::base::error::Context;
use crate::base::event::Reporter;
use crate::base::files::folder_of;
use crate::io::net::Trust;
use crate::{Error, Result};

/// An entry that is at fault keeps its error until it is needed. A file from a node names paths that only the node has.
#[derive(Default)]
pub(super) struct RegistryConfig {
    mirrors: BTreeMap<String, Result<RegistryMirror>>,
    hosts: BTreeMap<String, Result<HostSettings>>,
}

impl RegistryConfig {
    pub fn load(path: &Path, report: &Reporter) -> Result<Self> {
        let file: RegistriesFile = crate::base::yaml::read(path)?;
        let file_name = path.display();
        file.unknown.refuse("mirrors and configs").context(|| format!("cannot use {file_name}"))?;
        if file.auths.is_some_and(|auths| !auths.is_empty()) {
            report.warn(format!("`auths` in {file_name} is ignored, as on a node; move its logins to `configs`"));
        }
        let (mirrors, configs) = (file.mirrors.unwrap_or_default(), file.configs.unwrap_or_default());
        for name in mirrors.keys().chain(configs.keys()) {
            if name.contains('/') || !name.is_ascii() {
                report.warn(format!(
                    "the entry {name} in {file_name} matches no registry; \
                     name a host and its port, with no scheme, path or curly quotes"
                ));
            }
        }
        let keep_for_later = |error: Error, entry: &str| {
            let error = error.context(format!("cannot use {entry} in {file_name}"));
            report.warn(format!("{error}; only what needs that entry will fail"));
            error
        };
        let mut config = Self::default();
        for (name, entry) in mirrors {
            let label = format!("the mirror for {name}");
            let mirror = entry.unwrap_or_default().convert();
            config.mirrors.insert(name, mirror.map_err(|error| keep_for_later(error, &label)));
        }
        for (name, entry) in configs {
            let label = format!("the config for {name}");
            let settings = match entry.unwrap_or_default().convert(folder_of(path)) {
                Ok(HostSettings { credentials, trust }) => {
                    Ok(HostSettings { credentials, trust: trust.map_err(|error| keep_for_later(error, &label)) })
                }
                Err(error) => Err(keep_for_later(error, &label)),
            };
            config.hosts.insert(name, settings);
        }
        Ok(config)
    }

    pub fn mirror(&self, registry: &str) -> Result<Option<&RegistryMirror>> {
        look_up(&self.mirrors, registry).map(Result::as_ref).transpose().map_err(Error::clone)
    }

    pub fn host(&self, host: &str) -> Result<HostSettings> {
        match look_up(&self.hosts, host) {
            Some(settings) => settings.clone(),
            None => Ok(HostSettings { credentials: None, trust: Ok(Trust::default()) }),
        }
    }

    /// The endpoints of every mirror that can be used.
    pub fn endpoints(&self) -> impl Iterator<Item = &Address> {
        self.mirrors.values().flatten().flat_map(|mirror| &mirror.endpoints)
    }
}

/// The entry for a host: under its own name, under another name for the same host, or under `*`.
fn look_up<'a, T>(table: &'a BTreeMap<String, T>, host: &str) -> Option<&'a T> {
    if let Some(entry) = table.get(host) {
        return Some(entry);
    }
    for (name, entry) in table {
        if name.strip_suffix(":443") == Some(host) || (is_docker_hub(name) && is_docker_hub(host)) {
            return Some(entry);
        }
    }
    table.get("*")
}
