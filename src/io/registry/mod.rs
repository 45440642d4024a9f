//! Talking to registries: where an image is, and who we are there.
//!
//! oci-client supplies only types. Its client reads manifests with no size limit, hides a token server's status and
//! `Retry-After`, and refuses some registries' answers to chunks and mounts. Above all, its redirects cannot be
//! configured, and reqwest's own put the login back when a storage host redirects to itself.

mod address;
mod config;
mod credentials;
mod docker;
mod endpoint;
mod entries;
mod outage;
mod referrers;
mod repository;
mod upload;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use address::Address;
use config::RegistryConfig;
use endpoint::Endpoint;
pub(crate) use repository::Repository;

use crate::base::env::Env;
use crate::base::error::bail;
use crate::io::net::{self, Mirror, Net, Trust};
use crate::model::name::{DOCKER_HUB, ImageName};
use crate::{Error, Result};

/// The connections of one run. Each is made when first needed.
pub(crate) struct Registries {
    net: Arc<Net>,
    env: Env,
    /// RKE2's `registries.yaml`.
    file: Option<PathBuf>,
    config: OnceLock<Result<RegistryConfig>>,
    endpoints: Mutex<HashMap<Address, Arc<Endpoint>>>,
}

impl Registries {
    pub fn new(net: Arc<Net>, env: Env, file: Option<PathBuf>) -> Self {
        Self { net, env, file, config: OnceLock::new(), endpoints: Mutex::default() }
    }

    fn config(&self) -> Result<&RegistryConfig> {
        let load = || match &self.file {
            Some(file) => RegistryConfig::load(file, &self.net.report),
            None => Ok(RegistryConfig::default()),
        };
        self.config.get_or_init(load).as_ref().map_err(Error::clone)
    }

    /// Reads `--registries` now, so that a fault in it is not found after long work, or never.
    pub fn check_config(&self) -> Result<()> {
        self.config().map(drop)
    }

    fn connect(&self, address: &Address) -> Result<Arc<Endpoint>> {
        let mut endpoints = self.endpoints.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(endpoint) = endpoints.get(address) {
            return Ok(Arc::clone(endpoint));
        }
        let settings = self.config()?.host(&address.host);
        let endpoint = Arc::new(Endpoint::connect(Arc::clone(&self.net), self.env.clone(), address, settings));
        endpoints.insert(address.clone(), Arc::clone(&endpoint));
        Ok(endpoint)
    }

    /// Where to look for an image, in order: its mirrors under the rewritten name, then its own registry.
    ///
    /// A `--mirror` that names its registry takes the place of all of them. One for every host may be meant for
    /// downloads alone, so it is only one more place to look.
    pub fn sources(&self, image: &ImageName, mirrors: &[Mirror]) -> Result<Vec<Repository>> {
        let (for_every_host, for_one_host): (Vec<_>, Vec<_>) =
            mirrors.iter().cloned().partition(Mirror::is_for_every_host);
        if let Some(source) = self.redirected(image, &for_one_host)? {
            return Ok(vec![source]);
        }
        let mut sources = Vec::new();
        let mut has_own = false;
        if let Some(mirror) = self.config()?.mirror(&image.registry)? {
            for address in &mirror.endpoints {
                let is_own = address.is_home_of(image);
                has_own |= is_own;
                let upstream = if is_own { None } else { Some(image.registry.clone()) };
                sources.push(Repository::new(self.connect(address)?, mirror.name_at(address, image), upstream, "pull"));
            }
        }
        if !has_own {
            let own = Address::parse(&image.registry)?;
            if !net::is_loopback(&own.url) {
                sources.extend(self.redirected(image, &for_every_host)?);
            }
            sources.push(Repository::new(self.connect(&own)?, image.repository.clone(), None, "pull"));
        }
        Ok(sources)
    }

    /// Where `--mirror` sends the requests for an image, if it matches any spelling of the registry's URL.
    fn redirected(&self, image: &ImageName, mirrors: &[Mirror]) -> Result<Option<Repository>> {
        let aliases: &[&str] =
            if image.registry == DOCKER_HUB { &["registry-1.docker.io", "index.docker.io"] } else { &[] };
        for host in aliases.iter().chain([&image.registry.as_str()]) {
            for scheme in ["https", "http"] {
                let api = format!("{scheme}://{host}/v2/");
                let url = Mirror::apply(mirrors, &api)?;
                if url != net::parse_url(&api)? {
                    let endpoint = self.connect(&Address::parse(url.as_str())?)?;
                    let (name, upstream) = (image.repository.clone(), Some(image.registry.clone()));
                    return Ok(Some(Repository::new(endpoint, name, upstream, "pull")));
                }
            }
        }
        Ok(None)
    }
}

/// `REGISTRY[/PREFIX]`, where images are pushed to.
pub(crate) struct Target {
    address: Address,
    pub prefix: Option<String>,
    /// Only the last part of each repository follows the prefix.
    pub is_flat: bool,
}

/// Where one image goes.
pub(crate) struct Destination {
    pub repository: Repository,
    /// The host and repository.
    pub name: String,
    /// Whether `--registries` already sends nodes there.
    pub is_mirrored: bool,
}

/// What it has taken to reach the target, which a node will need too.
pub(crate) struct Access {
    /// The server as a node's `registries.yaml` would name it.
    pub url: String,
    /// Whether its host in an image name is enough. Plain HTTP needs a mirror entry.
    pub is_reached_by_name: bool,
    pub needed_login: bool,
    pub needed_trust: bool,
    pub needed_client_certificate: bool,
}

impl Target {
    pub fn parse(registries: &Registries, text: &str, is_flat: bool) -> Result<Self> {
        let host_starts = text.find("://").map_or(0, |at| at + 3);
        let (server, prefix) = text.split_at(text[host_starts..].find('/').map_or(text.len(), |at| host_starts + at));
        let parse = || -> Result<Self> {
            let address = Address::parse(server)?;
            let prefix = Some(prefix.trim_matches('/').to_owned()).filter(|prefix| !prefix.is_empty());
            match prefix.as_deref() {
                Some(prefix) if prefix.split('/').next() == Some("v2") => {
                    bail!("/v2 is the API's path"; "leave it out")
                }
                Some(prefix) if format!("localhost/{prefix}/image").parse::<ImageName>().is_err() => {
                    bail!("a prefix has only lower-case letters and digits, joined by `.`, `_`, `-` or `/`")
                }
                _ => Ok(Self { address, prefix, is_flat }),
            }
        };
        let mut target = parse().map_err(|error| error.context("--to must be REGISTRY or REGISTRY/PREFIX").usage())?;
        // An endpoint for that host says how it is reached, such as over plain HTTP.
        let is_same_server =
            |endpoint: &&Address| endpoint.host == target.address.host && endpoint.url.path().ends_with("/v2");
        if let Some(known) =
            registries.config()?.endpoints().find(is_same_server).filter(|_| !target.address.has_scheme)
        {
            target.address = known.clone();
        }
        Ok(target)
    }

    pub fn host(&self) -> &str {
        &self.address.host
    }

    pub fn access(&self, registries: &Registries) -> Result<Access> {
        let endpoint = registries.connect(&self.address)?;
        Ok(Access {
            url: endpoint.base.as_str().trim_end_matches("/v2").to_owned(),
            is_reached_by_name: endpoint.base.scheme() == "https" || net::is_loopback(&endpoint.base),
            needed_login: !endpoint.secrets().is_empty(),
            needed_client_certificate: endpoint.trust()?.has_client_certificate(),
            needed_trust: endpoint.trust()? != Trust::default(),
        })
    }

    /// If the target is a mirror for the image, it goes where a node will look: endpoint path, rewrite and all.
    pub fn destination(&self, registries: &Registries, image: &ImageName) -> Result<Destination> {
        let has_own_path = self.prefix.is_some() || self.is_flat;
        let mirror = if has_own_path { None } else { registries.config()?.mirror(&image.registry)? };
        let mirrored = mirror.and_then(|mirror| {
            let address = mirror.endpoints.iter().find(|endpoint| endpoint.host == self.address.host)?;
            Some((address, mirror.name_at(address, image)))
        });
        let is_mirrored = mirrored.is_some();
        let path = if self.is_flat { image.base_name() } else { &image.repository };
        let prefixed = || self.prefix.as_ref().map_or(path.to_owned(), |prefix| format!("{prefix}/{path}"));
        let (address, name) = mirrored.unwrap_or_else(|| (&self.address, prefixed()));
        let repository = Repository::new(registries.connect(address)?, name, None, "pull,push");
        Ok(Destination { name: format!("{}/{}", address.host, repository.full_name()), repository, is_mirrored })
    }
}
