//! Does a release accept a config? Some values are for some releases only.

use super::code::{self, Code, Severity};
use super::finding::Finding;
use super::releases::{self, Release, changes};
use super::site::{Site, key};
use crate::base::error::{bail, collect_all};
use crate::{Error, Result};

/// A value that a site has, and that RKE2 exits for in some releases.
struct Demand {
    code: Code,
    key: &'static str,
    value: &'static str,
    firsts: &'static [Release],
    /// Whether `firsts` are the first to accept it, rather than the first to refuse it.
    is_added: bool,
}

impl Demand {
    fn since(key: &'static str, value: &'static str, firsts: &'static [Release]) -> Self {
        Self { code: code::SITE_INVALID, key, value, firsts, is_added: true }
    }
}

impl Site {
    /// All that RKE2 refuses in the site's release. With no release, what may be refused today is a warning.
    pub(crate) fn refusals(&self) -> Vec<Finding> {
        let mut found: Vec<Finding> = self.faults.values().cloned().collect();
        for Demand { code, key, value, firsts, is_added } in self.demands() {
            let when = if is_added { "before" } else { "from" };
            let cause =
                format!("`{key}` has {value}, with which RKE2 exits at start {when} {}", releases::names(firsts));
            let finding = code.at(self.file_of(key), cause);
            match self.has(firsts) {
                Some(has) if has == is_added => {}
                Some(_) if is_added => found.push(finding),
                Some(_) => found.push(finding.fix("write `profile: cis`")),
                None if is_added && key != key::REGISTRY => {}
                None => found.push(finding.severity(Severity::Warning).fix("name an exe to have its release checked")),
            }
        }
        found
    }

    pub(crate) fn require_sound(&self) -> Result<()> {
        let errors = self.refusals().into_iter().filter(Finding::is_error).map(|it| Err::<(), _>(Error::from(&it)));
        collect_all(errors, |_| "RKE2 would refuse this config".into()).map(drop)
    }

    pub(crate) fn require_for_servers(&self) -> Result<()> {
        if !self.is_for_servers() {
            bail!(
                "{} is a joining node's config: it sets `server` and no `cni`, so it does not show what the cluster runs",
                self.file_of(key::SERVER).display();
                "give the first server's config.yaml, or add the servers' `cni` and add-on settings to this one"
            );
        }
        Ok(())
    }

    fn demands(&self) -> Vec<Demand> {
        let changes = changes();
        let mut demands = Vec::new();
        if self.registry.as_ref().is_some_and(|registry| registry.contains('/')) {
            let path = Demand::since(key::REGISTRY, "a `/`", &changes.registry_path);
            demands.push(Demand { code: code::REGISTRY_REJECTED, ..path });
        }
        if self.cni.contains(&"flannel") {
            demands.push(Demand::since(key::CNI, "flannel", &changes.flannel));
        }
        if self.ingress.contains(&"traefik") {
            demands.push(Demand::since(key::INGRESS, "traefik", &changes.traefik));
        }
        demands.extend(self.profile.map(|profile| match profile {
            "cis" => Demand::since(key::PROFILE, profile, &changes.cis_profile),
            "etcd" => Demand::since(key::PROFILE, profile, &changes.etcd_profile),
            _ => Demand { is_added: false, ..Demand::since(key::PROFILE, profile, &changes.no_cis_1_23) },
        }));
        demands
    }
}
