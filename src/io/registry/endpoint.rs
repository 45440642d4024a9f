//! One registry server: how to reach it, and how to log in.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

use reqwest::header::WWW_AUTHENTICATE;
use reqwest::{Method, RequestBuilder, Response, StatusCode, Url};
use serde::Deserialize;

use super::address::Address;
use super::credentials::Credentials;
use super::docker;
use super::entries::HostSettings;
use super::outage::Outages;
use crate::base::env::Env;
use crate::base::files::DOCUMENT_LIMIT;
use crate::io::net::{self, Attempt, Fault, Net, Trust};
use crate::{Error, Result};

pub(super) struct Endpoint {
    pub net: Arc<Net>,
    /// Says where Docker keeps its logins.
    env: Env,
    /// The root of the API, which is `/v2` unless configured otherwise.
    pub base: Url,
    pub host: String,
    /// Set once this server has taken in chunks what it refused whole.
    pub wants_chunks: AtomicBool,
    /// A fault in these is reported by the first request, so it stops no run that leaves this server alone.
    settings: Result<HostSettings>,
    login: OnceLock<Option<Credentials>>,
    outages: Outages,
}

/// What goes in the `Authorization` header.
#[derive(Clone, PartialEq)]
pub(super) enum Grant {
    Basic {
        user: String,
        password: String,
    },
    /// From the token server, which gives another when this one expires.
    IssuedToken(String),
    ConfiguredToken(String),
}

impl Grant {
    pub fn apply(&self, request: RequestBuilder) -> RequestBuilder {
        match self {
            Self::Basic { user, password } => request.basic_auth(user, Some(password)),
            Self::IssuedToken(token) | Self::ConfiguredToken(token) => request.bearer_auth(token),
        }
    }
}

/// How a server wants us to log in.
#[derive(Clone)]
pub(super) enum Challenge {
    /// The server names no way that we know.
    Unknown,
    Basic,
    Bearer {
        realm: String,
        service: Option<String>,
        scope: Option<String>,
    },
}

impl Challenge {
    /// A token is preferred to a password, if the server offers both.
    pub fn of(response: &Response) -> Self {
        let mut fallback = Self::Unknown;
        for header in response.headers().get_all(WWW_AUTHENTICATE) {
            for offer in http_auth::ChallengeParser::new(header.to_str().unwrap_or_default()).flatten() {
                let mut given: HashMap<_, _> =
                    offer.params.iter().map(|(name, value)| (name.to_lowercase(), value.to_unescaped())).collect();
                match (offer.scheme.to_lowercase().as_str(), given.remove("realm")) {
                    ("bearer", Some(realm)) => {
                        let (service, scope) = (given.remove("service"), given.remove("scope"));
                        return Self::Bearer { realm, service, scope };
                    }
                    ("basic", _) => fallback = Self::Basic,
                    _ => {}
                }
            }
        }
        fallback
    }

    /// What the server calls the repository. A proxy in between may have renamed it.
    pub fn repository(&self) -> Option<&str> {
        let Self::Bearer { scope: Some(scope), .. } = self else { return None };
        Some(scope.split(' ').next()?.strip_prefix("repository:")?.rsplit_once(':')?.0)
    }
}

impl Endpoint {
    /// Only a loopback address with no scheme and no certificate files is tried over plain HTTP.
    pub fn connect(net: Arc<Net>, env: Env, address: &Address, settings: Result<HostSettings>) -> Self {
        let mut endpoint = Self {
            net,
            env,
            base: address.url.clone(),
            host: address.host.clone(),
            wants_chunks: AtomicBool::new(false),
            settings,
            login: OnceLock::new(),
            outages: Outages::default(),
        };
        let has_no_certificates = endpoint.trust().is_ok_and(|trust| !trust.has_certificates());
        if has_no_certificates && !address.has_scheme && net::is_loopback(&address.url) && !endpoint.speaks_tls() {
            endpoint.base = plain(&address.url);
        }
        endpoint
    }

    pub fn trust(&self) -> Result<Trust> {
        match &self.settings.as_ref().map_err(Error::clone)?.trust {
            Err(_) if self.base.scheme() == "http" => Ok(Trust::default()),
            trust => trust.clone(),
        }
    }

    /// Sends one request with this server's TLS settings.
    ///
    /// `finish` adds headers and a body; `progress` moves while that body is sent.
    pub fn send(
        &self,
        method: &Method,
        url: &Url,
        progress: &AtomicU64,
        finish: impl Fn(RequestBuilder) -> Result<RequestBuilder>,
    ) -> Attempt<Response> {
        let trust = self.trust()?;
        self.outages.wait_out(&self.net.report, url, || {
            let request = finish(self.net.request(method.clone(), url, &trust)?)?;
            self.net.send_moving(request, &trust, progress)
        })
    }

    /// A TLS server answers a plain request with 400, or hangs up.
    fn speaks_tls(&self) -> bool {
        let answer =
            |base: &Url| self.send(&Method::GET, &net::parse_url(&format!("{base}/"))?, &AtomicU64::new(0), Ok);
        match answer(&plain(&self.base)) {
            Ok(response) => response.status() == StatusCode::BAD_REQUEST,
            Err(Fault::Unreachable(_)) => false,
            Err(_) => matches!(answer(&self.base), Ok(_) | Err(Fault::Final(_))),
        }
    }

    /// Looked up only when the server asks, since a credential helper may prompt.
    fn credentials(&self) -> Option<&Credentials> {
        let find = || match &self.settings {
            Ok(HostSettings { credentials: Some(login), .. }) => Some(login.clone()),
            _ => docker::login(&self.env, &self.net.report, &self.host),
        };
        self.login.get_or_init(find).as_ref()
    }

    pub fn secrets(&self) -> Vec<String> {
        match self.login.get() {
            Some(Some(login)) => login.secrets(),
            _ => Vec::new(),
        }
    }

    /// Gives nothing if there is no way to answer the challenge.
    pub fn log_in(&self, challenge: &Challenge, scope: &str) -> Attempt<Option<Grant>> {
        match (challenge, self.credentials()) {
            (_, Some(Credentials::AccessToken(token))) => Ok(Some(Grant::ConfiguredToken(token.clone()))),
            (Challenge::Unknown, _) => Ok(None),
            (Challenge::Basic, Some(Credentials::Password { user, password })) => {
                Ok(Some(Grant::Basic { user: user.clone(), password: password.clone() }))
            }
            (Challenge::Basic, _) => {
                Err(self.access_hint(Error::new(format!("{} wants a user name and password", self.host))).into())
            }
            (Challenge::Bearer { realm, service, .. }, login) => {
                let mut fields = vec![("scope", scope)];
                if let Some(service) = service {
                    fields.push(("service", service));
                }
                self.fetch_token(&net::parse_url(realm)?, fields, login).map(Some)
            }
        }
    }

    fn fetch_token<'a>(
        &self,
        server: &Url,
        mut fields: Vec<(&str, &'a str)>,
        login: Option<&'a Credentials>,
    ) -> Attempt<Grant> {
        #[derive(Default, Deserialize)]
        struct TokenBody {
            token: Option<String>,
            access_token: Option<String>,
        }
        net::check_not_downgraded(&self.base, server)?;
        let progress = AtomicU64::new(0);
        let response = match login {
            Some(Credentials::IdentityToken(token)) => {
                fields.extend([("grant_type", "refresh_token"), ("client_id", "rke2-xtask"), ("refresh_token", token)]);
                self.send(&Method::POST, server, &progress, |request| Ok(request.form(&fields)))?
            }
            Some(Credentials::Password { user, password }) => {
                let with_login = |request: RequestBuilder| Ok(request.query(&fields).basic_auth(user, Some(password)));
                self.send(&Method::GET, server, &progress, with_login)?
            }
            _ => self.send(&Method::GET, server, &progress, |request| Ok(request.query(&fields)))?,
        };
        if response.status() != StatusCode::OK {
            return Err(match Fault::of_response(&response) {
                Fault::Final(error) => {
                    self.access_hint(error.context(format!("{} refused the login", self.host))).into()
                }
                passing => passing,
            });
        }
        let answer: TokenBody = serde_json::from_slice(&self.net.read(response, DOCUMENT_LIMIT)?).unwrap_or_default();
        for token in [answer.token, answer.access_token].into_iter().flatten() {
            if !token.is_empty() && token.bytes().all(|c| c.is_ascii_graphic()) {
                return Ok(Grant::IssuedToken(token));
            }
        }
        Err(Error::new(format!("the token server of {} gave no token", self.host)).into())
    }

    pub fn access_hint(&self, error: Error) -> Error {
        error.hint(format!(
            "check the login for {} in Docker's config.json, or under `configs` in --registries",
            self.host
        ))
    }
}

fn plain(url: &Url) -> Url {
    let mut plain = url.clone();
    let _ = plain.set_scheme("http");
    plain
}
