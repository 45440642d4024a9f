//! Where a registry's API is.

use reqwest::Url;

use crate::base::error::bail;
use crate::io::net;
use crate::model::name::{DOCKER_HUB, ImageName};
use crate::{Error, Result};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Address {
    /// HTTPS, unless the address said otherwise.
    pub url: Url,
    pub has_scheme: bool,
    /// With its port, if it was given one.
    pub host: String,
}

impl Address {
    /// A path takes the place of `/v2`, as it does on a node.
    pub fn parse(text: &str) -> Result<Self> {
        let (scheme, rest) = text.split_once("://").map_or((None, text), |(scheme, rest)| (Some(scheme), rest));
        let mut url = net::parse_url(&format!("{}://{rest}", scheme.unwrap_or("https")))?;
        if !url.username().is_empty() || url.password().is_some() {
            bail!(
                "a registry's address cannot hold a login";
                "give it under `configs` in --registries, or in Docker's config.json"
            );
        }
        let path = url.path().trim_end_matches('/').to_owned();
        url.set_path(if path.is_empty() { "/v2" } else { &path });
        let host = rest.split('/').next().unwrap_or(rest).to_owned();
        if is_docker_hub(&host) {
            url.set_host(Some("registry-1.docker.io")).map_err(Error::new)?;
        }
        Ok(Self { url, has_scheme: scheme.is_some(), host })
    }

    /// Whether this is the registry in the image's own name.
    pub fn is_home_of(&self, image: &ImageName) -> bool {
        self.host == image.registry || (is_docker_hub(&self.host) && is_docker_hub(&image.registry))
    }
}

pub(super) fn is_docker_hub(host: &str) -> bool {
    [DOCKER_HUB, "index.docker.io", "registry-1.docker.io"].contains(&host)
}
