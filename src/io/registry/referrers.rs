//! Manifests that are about another one. A registry lists them through its API, or else under a tag.

use std::sync::atomic::AtomicU64;

use reqwest::header::LINK;
use reqwest::{Method, StatusCode, Url};

use super::Repository;
use crate::Result;
use crate::base::digest::Digest;
use crate::base::error::{ErrorKind, bail};
use crate::base::files::DOCUMENT_LIMIT;
use crate::io::net::retry;
use crate::model::document::Document;
use crate::model::oci::{ImageIndexEntry, media};
use crate::model::signature;

const PAGE_LIMIT: usize = 100;

impl Repository {
    /// A manifest that may be attached to a readable image. Some registries deny a tag that is not there.
    pub fn attachment(&self, reference: &str) -> Result<Option<Document>> {
        match self.manifest(reference) {
            Err(error) if error.is(ErrorKind::Denied) => Ok(None),
            answer => answer,
        }
    }

    pub fn referrers(&self, subject: Digest) -> Result<Vec<Digest>> {
        let entries = match self.referrers_by_api(subject)? {
            Some(entries) => entries,
            None => self.referrers_by_tag(subject)?,
        };
        entries.iter().map(|entry| entry.digest.parse()).collect()
    }

    /// Makes sure that clients find `referrer`, if the repository has it.
    pub fn list_referrer(&self, subject: Digest, referrer: &Document) -> Result<()> {
        if self.referrers_by_api(subject)?.is_some() {
            return Ok(());
        }
        let (mut entries, entry) = (self.referrers_by_tag(subject)?, referrer.referrer_entry());
        if entries.iter().any(|listed| listed.digest == entry.digest) || self.manifest(&entry.digest)?.is_none() {
            return Ok(());
        }
        entries.push(entry);
        self.put_manifest(&signature::tag_for(subject, None), &Document::index(media::INDEX, entries)?)
    }

    fn referrers_by_tag(&self, subject: Digest) -> Result<Vec<ImageIndexEntry>> {
        let index = self.attachment(&signature::tag_for(subject, None))?;
        Ok(index.map(|index| index.children().to_vec()).unwrap_or_default())
    }

    /// Nothing if the registry lacks the API.
    fn referrers_by_api(&self, subject: Digest) -> Result<Option<Vec<ImageIndexEntry>>> {
        let (mut entries, mut url) = (Vec::new(), self.url(&format!("referrers/{subject}")));
        for _ in 0..PAGE_LIMIT {
            let Some((page, next)) = self.referrers_page(&url)? else { return Ok(None) };
            entries.extend_from_slice(page.children());
            let Some(next) = next else { return Ok(Some(entries)) };
            url = next;
        }
        bail!("the referrers of {subject} fill more than {PAGE_LIMIT} pages")
    }

    fn referrers_page(&self, url: &Url) -> Result<Option<(Document, Option<Url>)>> {
        let net = &self.endpoint.net;
        retry(&net.report, || {
            let response = self.send(&Method::GET, url, &AtomicU64::new(0), Ok)?;
            match response.status() {
                StatusCode::OK => {}
                status
                    if status == StatusCode::NOT_IMPLEMENTED
                        || (status.is_client_error() && status != StatusCode::TOO_MANY_REQUESTS) =>
                {
                    return Ok(None);
                }
                _ => return Err(self.refusal(response)),
            }
            let link = response.headers().get(LINK).and_then(|link| link.to_str().ok()?.split(['<', '>']).nth(1));
            let next = link.and_then(|link| url.join(link).ok());
            // A front end that does not know the path may answer with a web page.
            Ok(Document::parse(net.read(response, DOCUMENT_LIMIT)?).ok().map(|page| (page, next)))
        })
    }
}
