//! HTTP. Every socket that the library opens is opened through [`Net`], which `--offline` shuts.

mod checked;
mod download;
mod follow;
mod mirror;
mod netrc;
mod pace;
mod range;
mod retry;
mod tls;

use std::collections::HashMap;
use std::io::{self, Read};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use bytes::{Buf, Bytes};
use reqwest::header::{AUTHORIZATION, LOCATION};
use reqwest::{Method, RequestBuilder, Response, Url, redirect};

pub(crate) use download::{Expected, download, download_url};
pub(crate) use follow::follow;
pub use mirror::Mirror;
use netrc::Netrc;
use pace::Pace;
pub(crate) use retry::{Attempt, Fault, retry};
pub(crate) use tls::Trust;

use crate::base::env::Env;
use crate::base::error::Context;
use crate::base::event::Reporter;
use crate::io::store::Store;
use crate::{Error, Result};

const USER_AGENT: &str = concat!("rke2-xtask/", env!("CARGO_PKG_VERSION"));

const REDIRECT_LIMIT: usize = 10;

/// What fetching needs: the connections, the cache that downloads go into, and a way to show progress.
pub(crate) struct Net {
    pub report: Reporter,
    store: Arc<Store>,
    offline: bool,
    /// How long a connection may stay silent.
    patience: Duration,
    netrc: Netrc,
    runtime: OnceLock<Result<tokio::runtime::Runtime>>,
    clients: Mutex<HashMap<(Trust, bool), reqwest::Client>>,
}

impl Net {
    pub fn new(offline: bool, env: &Env, store: Arc<Store>, report: Reporter) -> Self {
        let seconds =
            env.get("RKE2_XTASK_TIMEOUT").and_then(|text| text.parse::<u16>().ok()).filter(|seconds| *seconds > 0);
        let patience = Duration::from_secs(seconds.unwrap_or(60).into());
        Self {
            report,
            store,
            offline,
            patience,
            netrc: Netrc::of(env),
            runtime: OnceLock::new(),
            clients: Mutex::default(),
        }
    }

    /// The error for something that would have to be fetched, if that is forbidden.
    pub fn require_online(&self, wanted: impl std::fmt::Display) -> Result<()> {
        if self.offline {
            return Err(Error::new(format!("{wanted} is needed, and --offline forbids fetching it"))
                .hint("run once with a network to fill the cache"));
        }
        Ok(())
    }

    /// The user and password that `.netrc` has for `url`, for another program that is to fetch it.
    pub fn login_for(&self, url: &Url) -> Option<(String, String)> {
        self.netrc.login_for(url, &self.report).map(|login| (login.user.clone(), login.password.clone()))
    }

    fn runtime(&self) -> Result<&tokio::runtime::Runtime> {
        self.require_online("the network")?;
        let start = || {
            // It fails only if the program that embeds this library has chosen a provider already.
            #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds minutes faster than aws-lc")]
            let _ = rustls::crypto::ring::default_provider().install_default();
            Ok(tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?)
        };
        self.runtime.get_or_init(start).as_ref().map_err(Error::clone)
    }

    /// A client for `url`. It honours the proxy variables, except for loopback.
    fn client(&self, url: &Url, trust: &Trust) -> Result<reqwest::Client> {
        self.runtime()?;
        let key = (trust.clone(), is_loopback(url));
        let mut clients = self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(client) = clients.get(&key) {
            return Ok(client.clone());
        }
        let client = new_client(trust, key.1).context(|| "cannot set up TLS")?;
        Ok(clients.entry(key).or_insert(client).clone())
    }

    /// Waits for `work`, until a whole timeout passes in which `progress` stands still.
    fn wait<T>(&self, progress: &AtomicU64, work: impl Future<Output = T>) -> Attempt<T> {
        self.runtime()?.block_on(async {
            let mut work = std::pin::pin!(work);
            loop {
                let before = progress.load(Ordering::Relaxed);
                match tokio::time::timeout(self.patience, &mut work).await {
                    Ok(result) => return Ok(result),
                    Err(_) if progress.load(Ordering::Relaxed) != before => {}
                    Err(_) => {
                        return Err(Fault::passing(format!("the server was silent for {} s", self.patience.as_secs())));
                    }
                }
            }
        })
    }

    pub fn request(&self, method: Method, url: &Url, trust: &Trust) -> Result<RequestBuilder> {
        Ok(self.client(url, trust)?.request(method, url.clone()))
    }

    pub fn send(&self, request: RequestBuilder, trust: &Trust) -> Attempt<Response> {
        self.send_moving(request, trust, &AtomicU64::new(0))
    }

    /// Sends a request whose body moves `progress`, and follows redirects.
    ///
    /// reqwest's own following puts the login back when the second host redirects to itself, so it is done here.
    pub fn send_moving(&self, request: RequestBuilder, trust: &Trust, progress: &AtomicU64) -> Attempt<Response> {
        let mut request = request.build()?;
        for _ in 0..REDIRECT_LIMIT {
            let (client, again) = (self.client(request.url(), trust)?, request.try_clone());
            let response = self.wait(progress, async { client.execute(request).await })??;
            let (true, Some(mut next), Some(url)) = (response.status().is_redirection(), again, location(&response))
            else {
                return Ok(response);
            };
            check_not_downgraded(response.url(), &url)?;
            if url.origin() != response.url().origin() {
                // A body can hold a secret too.
                if next.body().is_some() {
                    return Ok(response);
                }
                next.headers_mut().remove(AUTHORIZATION);
            }
            *next.url_mut() = url;
            request = next;
        }
        Err(Error::new(format!("{} is one of more than {REDIRECT_LIMIT} redirects", shown(request.url()))).into())
    }

    pub fn body(&self, response: Response) -> Body<'_> {
        Body { net: self, response, current: Bytes::new(), pace: Pace::new(self.patience) }
    }

    /// A whole response, unless it announces or turns out to be more than `limit`.
    pub fn read(&self, response: Response, limit: u64) -> Attempt<Vec<u8>> {
        let url = shown(response.url());
        let mut bytes = Vec::new();
        let announced = response.content_length().unwrap_or(0);
        if announced <= limit {
            self.body(response)
                .take(limit + 1)
                .read_to_end(&mut bytes)
                .map_err(|error| Fault::passing(format!("{url}: {error}")))?;
        }
        if announced.max(bytes.len() as u64) > limit {
            return Err(Error::new(format!("{url} is larger than the limit of {}", bytesize::ByteSize(limit))).into());
        }
        Ok(bytes)
    }
}

fn new_client(trust: &Trust, direct: bool) -> Result<reqwest::Client> {
    let builder = trust.apply(reqwest::Client::builder().user_agent(USER_AGENT).redirect(redirect::Policy::none()))?;
    if direct { builder.no_proxy() } else { builder }.build().map_err(|error| Error::from_chain(&error))
}

/// A response body that can be read from an ordinary thread.
pub(crate) struct Body<'a> {
    net: &'a Net,
    response: Response,
    current: Bytes,
    pace: Pace,
}

impl Read for Body<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.is_empty() {
            let start = Instant::now();
            match self.net.wait(&AtomicU64::new(0), self.response.chunk()).map_err(Fault::into_error)? {
                Ok(Some(chunk)) => self.current = chunk,
                Ok(None) => return Ok(0),
                Err(_) => return Err(io::Error::other("the connection broke during the transfer")),
            }
            self.pace.record(self.current.len() as u64, start.elapsed())?;
        }
        let count = buffer.len().min(self.current.len());
        self.current.copy_to_slice(&mut buffer[..count]);
        Ok(count)
    }
}

pub(crate) fn location(response: &Response) -> Option<Url> {
    response.url().join(response.headers().get(LOCATION)?.to_str().ok()?).ok()
}

/// A server that was reached over TLS cannot send us on to one without.
pub(crate) fn check_not_downgraded(from: &Url, to: &Url) -> Result<()> {
    if from.scheme() == "https" && to.scheme() != "https" {
        return Err(Error::new(format!("{} points on to {}, which is plain HTTP", shown(from), shown(to)))
            .hint("a proxy in front of the server must set X-Forwarded-Proto"));
    }
    Ok(())
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// A URL for messages: without its login or query, either of which can be a secret.
pub(crate) fn shown(url: &Url) -> String {
    url.origin().ascii_serialization() + url.path()
}

/// `text` may hold a login, so the error does not quote it.
pub(crate) fn parse_url(text: &str) -> Result<Url> {
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        Ok(_) => Err(Error::new("the URL must start with https:// or http://")),
        Err(error) => Err(Error::new(format!("the URL is malformed: {error}"))),
    }
}
