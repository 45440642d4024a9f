//! The registry that an agent asks, whatever host its image names have.

use crate::base::error::bail;
use crate::base::shell::quoted;
use crate::model::name::{DOCKER_HUB, ImageName, is_bare_registry};
use crate::model::recipe::{OVERLAY, Recipe, is_registry_stamp};
use crate::{Error, Result};

/// Refuses a registry that would stop the agent, and a host in the image's name that the agent would drop.
pub(super) fn check(recipe: &Recipe) -> Result<()> {
    let repository = &recipe.image.repository;
    if let Some(registry) = recipe.image.registry.as_ref().filter(|registry| !is_bare_registry(registry)) {
        return Err(unusable(registry, repository));
    }
    let name: ImageName = repository.parse()?;
    let Some(registry) = swapped_in(recipe, &name) else { return Ok(()) };
    let ImageName { registry: host, repository: path, .. } = &name;
    let namespace = path.rsplit_once('/').map_or("NAMESPACE", |(namespace, _)| namespace);
    bail!(
        "the runtime image is to be {repository}, but the agent drops that host and would ask {registry}";
        "set REGISTRY={host} and REPO={namespace}, \
         or in {OVERLAY}, `registry = \"{host}\"` and `repository = \"{path}\"` under [image]"
    )
}

/// The agent's registry, if `name` has another host that was chosen on purpose.
pub(crate) fn swapped_in(recipe: &Recipe, name: &ImageName) -> Option<String> {
    let stamp = recipe.agent.stamps.iter().find(|(variable, _)| is_registry_stamp(variable));
    let registry = recipe.image.registry.clone().or(stamp.map(|(_, value)| value.clone().into()))?;
    (!registry.is_empty() && name.registry != DOCKER_HUB && name.registry != registry).then_some(registry)
}

fn unusable(registry: &str, repository: &str) -> Error {
    let address = registry.rsplit("://").next().unwrap_or(registry).trim_end_matches('/');
    let Some((host, path)) = address.split_once('/') else {
        return Error::new(format!("the agent cannot use {registry:?} as its default registry"))
            .hint("give REGISTRY, or `image.registry`, as a host with a dot or a port, such as depot.example:5000");
    };
    let name = repository.rsplit('/').next().unwrap_or_default();
    Error::new(format!("the default registry {registry} has a path, so the agent would stop at start"))
        .hint(format!(
            "put the path into the image's name: set REGISTRY={host} and REPO={path}, \
             or in {OVERLAY}, `registry = \"{host}\"` and `repository = \"{path}/{name}\"` under [image]"
        ))
        .hint(format!(
            "to keep every image under {path}, set REGISTRY={host} and run `rke2-xtask push --to {}`, \
             which prints the registries.yaml that nodes then need",
            quoted(address)
        ))
}
