//! Reading from one repository at one endpoint.

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, PoisonError};

use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Method, RequestBuilder, Response, StatusCode, Url};
use serde::Deserialize;

use super::endpoint::{Challenge, Endpoint, Grant};
use crate::base::digest::Digest;
use crate::base::files::DOCUMENT_LIMIT;
use crate::base::secret::redact;
use crate::io::net::{self, Attempt, Expected, Fault, retry};
use crate::io::store::Blob;
use crate::model::document::Document;
use crate::model::oci::media;
use crate::{Error, Result};

/// How often one request logs in. Once is too few: a token that many transfers share may expire again at once.
const RENEWAL_LIMIT: u32 = 3;

pub(crate) struct Repository {
    pub(super) endpoint: Arc<Endpoint>,
    pub(super) name: String,
    /// The registry that a mirror stands in for.
    upstream: Option<String>,
    actions: &'static str,
    login: Mutex<Option<(Challenge, Grant)>>,
}

impl Repository {
    pub(super) fn new(endpoint: Arc<Endpoint>, name: String, upstream: Option<String>, actions: &'static str) -> Self {
        Self { endpoint, name, upstream, actions, login: Mutex::default() }
    }

    pub fn url(&self, rest: &str) -> Url {
        let mut url = self.endpoint.base.clone();
        url.set_path(&format!("{}/{}/{rest}", url.path(), self.name));
        if let Some(upstream) = &self.upstream {
            url.query_pairs_mut().append_pair("ns", upstream);
        }
        url
    }

    /// Its name as the registry knows it: an endpoint's path below `/v2` is part of that.
    pub(super) fn full_name(&self) -> String {
        match self.endpoint.base.path().split_once("/v2/") {
            Some((_, path)) => format!("{path}/{}", self.name),
            None => self.name.clone(),
        }
    }

    fn current_login(&self) -> Option<(Challenge, Grant)> {
        self.login.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Sends a request, and again after logging in if the server asks for that.
    ///
    /// `finish` adds headers and a body; `progress` moves while that body is sent.
    pub(super) fn send(
        &self,
        method: &Method,
        url: &Url,
        progress: &AtomicU64,
        finish: impl Fn(RequestBuilder) -> Result<RequestBuilder>,
    ) -> Attempt<Response> {
        // A registry may send an upload on to a storage host. That host gets no login, even if it asks for one.
        let is_registry = |url: &Url| url.origin() == self.endpoint.base.origin();
        let (mut login, mut renewals) = (self.current_login(), 0);
        loop {
            let response = self.endpoint.send(method, url, progress, |request| match &login {
                Some((_, grant)) if is_registry(url) => Ok(grant.apply(finish(request)?)),
                _ => finish(request),
            })?;
            if !is_registry(response.url()) || renewals == RENEWAL_LIMIT {
                return Ok(response);
            }
            let (challenge, refused) = match (response.status().as_u16(), login) {
                (401, None) => (Challenge::of(&response), None),
                // Some registries answer an expired token with 400 or 403.
                (400 | 401 | 403, Some((challenge, grant @ Grant::IssuedToken(_)))) => (challenge, Some(grant)),
                _ => return Ok(response),
            };
            let Some(grant) = self.renew(&challenge, refused.as_ref())? else { return Ok(response) };
            login = Some((challenge, grant));
            renewals += 1;
        }
    }

    /// Logs in, unless another thread has done so since `refused` was used.
    fn renew(&self, challenge: &Challenge, refused: Option<&Grant>) -> Attempt<Option<Grant>> {
        let mut login = self.login.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, current)) = &*login
            && Some(current) != refused
        {
            return Ok(Some(current.clone()));
        }
        let name = challenge.repository().map_or_else(|| self.full_name(), str::to_owned);
        let grant = self.endpoint.log_in(challenge, &format!("repository:{name}:{}", self.actions))?;
        *login = grant.clone().map(|grant| (challenge.clone(), grant));
        Ok(grant)
    }

    /// An unwanted response as a fault, with the registry's own error code and explanation.
    pub(super) fn refusal(&self, response: Response) -> Fault {
        let (fault, status) = (Fault::of_response(&response), response.status().as_u16());
        let mut secrets = self.endpoint.secrets();
        if let Some((_, Grant::IssuedToken(token))) = self.current_login() {
            secrets.push(token);
        }
        let body = self.endpoint.net.read(response, 64 << 10).unwrap_or_default();
        fault.map(|mut error| {
            for part in explanation(&body) {
                error = error.because(redact(&part, &secrets).replace(char::is_control, " "));
            }
            match status {
                401 | 403 => self.endpoint.access_hint(error),
                413 => error.hint("raise the limit on a request's size in the registry, or in the proxy before it"),
                _ => error,
            }
        })
    }

    /// The manifest or index under a tag or digest, if there is one.
    pub fn manifest(&self, reference: &str) -> Result<Option<Document>> {
        let url = self.url(&format!("manifests/{reference}"));
        let accepted = [media::INDEX, media::MANIFEST, media::DOCKER_INDEX, media::DOCKER_MANIFEST].join(", ");
        retry(&self.endpoint.net.report, || {
            let response =
                self.send(&Method::GET, &url, &AtomicU64::new(0), |request| Ok(request.header(ACCEPT, &accepted)))?;
            match response.status() {
                StatusCode::NOT_FOUND => return Ok(None),
                StatusCode::OK => {}
                _ => return Err(self.refusal(response)),
            }
            let content_type = header(&response, CONTENT_TYPE.as_str()).unwrap_or_default().to_owned();
            let document = Document::parse(self.endpoint.net.read(response, DOCUMENT_LIMIT)?)
                .map_err(|error| error.context(format!("{} gave {content_type:?}", net::shown(&url))))?;
            // A tag's manifest is not compared with `Docker-Content-Digest`, which many registries get wrong.
            if let Ok(wanted) = reference.parse::<Digest>()
                && wanted != document.digest
            {
                let message = format!("{} has the digest {}, not {wanted}", net::shown(&url), document.digest);
                return Err(Error::new(message).into());
            }
            Ok(Some(document))
        })
    }

    /// A manifest can outlive its config and layers, as after a faulty garbage collection or a partial restore.
    pub fn has_blobs_of(&self, document: &Document) -> Result<bool> {
        let Some(manifest) = document.manifest() else { return Ok(true) };
        for part in manifest.layers.iter().chain([&manifest.config]) {
            let digest = part.digest.parse()?;
            if !retry(&self.endpoint.net.report, || self.has_blob(digest))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Some registries answer 403 for a blob that they lack. If access is really denied, the upload says so.
    pub(super) fn has_blob(&self, digest: Digest) -> Attempt<bool> {
        let response = self.ask_for_blob(digest)?;
        match response.status() {
            StatusCode::OK => Ok(true),
            StatusCode::NOT_FOUND | StatusCode::FORBIDDEN => Ok(false),
            _ => Err(self.refusal(response)),
        }
    }

    /// Whether the registry says, for any blob, if it is there. That shows that the login may read the repository.
    pub fn is_readable(&self, digest: Digest) -> bool {
        self.ask_for_blob(digest).is_ok_and(|it| matches!(it.status(), StatusCode::OK | StatusCode::NOT_FOUND))
    }

    fn ask_for_blob(&self, digest: Digest) -> Attempt<Response> {
        self.send(&Method::HEAD, &self.url(&format!("blobs/{digest}")), &AtomicU64::new(0), Ok)
    }

    pub fn blob(&self, digest: Digest, wanted: &Expected) -> Result<Blob> {
        let url = self.url(&format!("blobs/{digest}"));
        net::download(&self.endpoint.net, wanted, digest, |headers| {
            self.send(&Method::GET, &url, &AtomicU64::new(0), |request| Ok(request.headers(headers.clone())))
        })
    }
}

pub(super) fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// The code and message of the first error in a registry's answer. Registries use codes beyond the standard's.
fn explanation(body: &[u8]) -> Vec<String> {
    #[derive(Default, Deserialize)]
    struct ErrorBody {
        errors: Vec<Complaint>,
    }
    #[derive(Deserialize)]
    struct Complaint {
        code: Option<String>,
        message: Option<String>,
    }
    let answer: ErrorBody = serde_json::from_slice(body).unwrap_or_default();
    let Some(first) = answer.errors.into_iter().next() else { return Vec::new() };
    [first.code, first.message].into_iter().flatten().filter(|part| !part.is_empty()).collect()
}
