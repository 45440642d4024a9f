//! An agent, as `inspect` and `verify` tell it.

use serde::Serialize;

use super::agent::Agent;
use crate::model::node::data_dir;

/// What an agent was built from, and what it asks for when no config says otherwise.
#[derive(Debug, Serialize)]
pub struct AgentFacts {
    /// Whether it is RKE2, rather than the sample or another program.
    pub rke2: bool,
    /// The architecture of a Linux binary.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub linux: Option<&'static str>,
    pub version: Option<String>,
    pub commit: Option<String>,
    /// The Go that built it.
    pub go: String,
    /// The Go that it insists on at start.
    pub go_demanded: Option<String>,
    pub runtime_image: Option<String>,
    pub pause_image: Option<String>,
    /// The other images that a Linux binary names, such as etcd's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub server_images: Vec<String>,
    /// Where RKE2 looks for those two, whatever registry they name.
    pub registry: Option<String>,
    pub data_dir: Option<String>,
    /// The fields that are empty because the exe does not tell, rather than because it has no such value.
    pub unknown: Vec<&'static str>,
}

impl AgentFacts {
    pub(crate) fn of(agent: &Agent) -> Self {
        let stamps = [
            ("version", &agent.version),
            ("commit", &agent.commit),
            ("go_demanded", &agent.go_demanded),
            ("runtime_image", &agent.runtime_image),
            ("pause_image", &agent.pause_image),
            ("registry", &agent.registry),
            ("data_dir", &agent.runtime_image),
        ];
        Self {
            rke2: agent.is_rke2,
            linux: agent.linux,
            server_images: if agent.linux.is_some() { agent.server_images.clone() } else { Vec::new() },
            version: agent.version.get().cloned(),
            commit: agent.commit.get().cloned(),
            go: agent.go.clone(),
            go_demanded: agent.go_demanded.get().cloned(),
            runtime_image: agent.runtime_image.get().cloned(),
            pause_image: agent.pause_image.get().cloned(),
            registry: agent.registry.get().cloned(),
            data_dir: agent.runtime_image.get().and_then(|image| data_dir(&image.parse().ok()?).ok()),
            unknown: stamps.into_iter().filter(|(_, stamp)| stamp.is_unknown()).map(|(field, _)| field).collect(),
        }
    }
}
