//! The lines that send a node to the pushed images.

use std::collections::BTreeSet;

use serde::Serialize;

use super::names::TargetName;
use crate::Result;
use crate::base::yaml::quoted;
use crate::io::registry::{Access, Target};
use crate::io::session::Session;
use crate::model::name::ImageName;
use crate::node::releases::{Release, changes};

/// Ways to point a node at the registry, and what all of them need. Each is empty where it does not apply.
#[derive(Debug, Default, Serialize)]
pub struct NodeSettings {
    /// Lines for `registries.yaml`, under which every image keeps its name.
    pub registries_yaml: String,
    /// Lines for `config.yaml`, if the runtime and pause images are all that was pushed.
    pub config_yaml: String,
    /// The line for the servers' `config.yaml`, if RKE2's own images were pushed where that setting finds them.
    pub server_yaml: String,
    /// Lines for `registries.yaml` with the login and CA that the push needed, as words to replace.
    pub access_yaml: String,
}

pub(super) fn node_settings(session: &Session, target: &Target, pushed: &[&TargetName]) -> Result<NodeSettings> {
    let unmirrored: Vec<&TargetName> = pushed.iter().copied().filter(|name| !name.destination.is_mirrored).collect();
    if unmirrored.is_empty() {
        return Ok(NodeSettings::default());
    }
    let access = target.access(&session.registries)?;
    Ok(NodeSettings {
        registries_yaml: mirrors(target, &access, &unmirrored),
        config_yaml: overrides(&unmirrored).filter(|_| access.is_reached_by_name).unwrap_or_default(),
        server_yaml: default_registry(target, &unmirrored).filter(|_| access.is_reached_by_name).unwrap_or_default(),
        access_yaml: configs(target, &access),
    })
}

fn mirrors(target: &Target, access: &Access, names: &[&TargetName]) -> String {
    let prefix = target.prefix.as_ref().map(|prefix| format!("{prefix}/")).unwrap_or_default();
    let pattern = if target.is_flat { "^(?:.*/)?([^/]+)$" } else { "^(.*)$" };
    let mut rewrite = String::new();
    if target.is_flat || !prefix.is_empty() {
        rewrite = format!("    rewrite: {{ {}: {} }}\n", quoted(pattern), quoted(&format!("{prefix}$1")));
    }
    let registries: BTreeSet<_> = names.iter().flat_map(|name| &name.asked_at).map(|it| quoted(it)).collect();
    // Every registry has the same settings, so the others refer to the first.
    let anchor = if registries.len() > 1 { " &site" } else { "" };
    let mut lines = String::from("mirrors:\n");
    for (position, registry) in registries.iter().enumerate() {
        lines += &match position {
            0 => format!("  {registry}:{anchor}\n    endpoint: [{}]\n{rewrite}", quoted(&access.url)),
            _ => format!("  {registry}: *site\n"),
        };
    }
    lines
}

/// `system-default-registry` changes only the registry of RKE2's own images, and never their repository.
fn default_registry(target: &Target, names: &[&TargetName]) -> Option<String> {
    // A Windows build alone would leave the servers without their images.
    let runtime = names.iter().map(|name| name.source).find(|name| name.is_runtime() && !name.is_windows_runtime())?;
    if target.is_flat {
        return None;
    }
    let registry = match &target.prefix {
        None => target.host().to_owned(),
        Some(prefix) if Release::of_runtime_image(runtime)?.has(&changes().registry_path)? => {
            format!("{}/{prefix}", target.host())
        }
        Some(_) => return None,
    };
    Some(format!("system-default-registry: {}\n", quoted(&registry)))
}

/// Nothing, unless these two keys cover every image.
fn overrides(names: &[&TargetName]) -> Option<String> {
    let line = |key: &str, is_meant: fn(&ImageName) -> bool| {
        let name = names.iter().find(|name| is_meant(name.source))?;
        Some(format!("{key}: {}\n", quoted(&name.to_string())))
    };
    let lines = [line("runtime-image", ImageName::is_runtime), line("pause-image", ImageName::is_pause)];
    let lines: Vec<String> = lines.into_iter().flatten().collect();
    (lines.len() == names.len()).then(|| lines.concat())
}

fn configs(target: &Target, access: &Access) -> String {
    let mut lines = String::new();
    if access.needed_login {
        lines += "    auth: { username: USER, password: PASSWORD }\n";
    }
    if access.needed_client_certificate {
        lines += "    tls: { ca_file: PATH, cert_file: PATH, key_file: PATH }\n";
    } else if access.needed_trust {
        lines += "    tls: { ca_file: PATH }\n";
    }
    if lines.is_empty() { lines } else { format!("configs:\n  {}:\n{lines}", quoted(target.host())) }
}
