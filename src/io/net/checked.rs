//! A recipe's download, checked against whichever checksum is known for it.

use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName};

use super::download::{download_with_headers, read_url};
use super::{Expected, Mirror, Net};
use crate::base::checksums;
use crate::base::digest::Digest;
use crate::base::error::Context;
use crate::base::files::decode_text;
use crate::io::store::Blob;
use crate::model::recipe::{Checksum, Download};
use crate::{Error, Result};

impl Net {
    /// `locked` is the lock file's digest. Without any digest, the URL is fetched once, or again with `refresh`.
    pub fn checked_download(
        &self,
        download: &Download,
        mirrors: &[Mirror],
        locked: Option<Digest>,
        refresh: bool,
    ) -> Result<Blob> {
        let url = Mirror::apply(mirrors, &download.url)?;
        if let Some(digest) = download.pinned().or(locked) {
            return self.fetch(download, &url, Some(digest));
        }
        // The key has the address that is really asked, so that one mirror's answer never stands for another's.
        let asked =
            download.headers.iter().fold(url.to_string(), |asked, (name, value)| format!("{asked}\n{name}: {value}"));
        let key = ("download", asked, download.checksum != Checksum::None);
        if !refresh
            && let Some(blob) = self.store.noted_blob(&key)
            && !is_unwanted_page(download, &blob, false)?
        {
            return Ok(blob);
        }
        let blob = self.fetch(download, &url, self.published_digest(download, mirrors)?)?;
        self.store.set_note(&key, &blob.digest);
        Ok(blob)
    }

    fn fetch(&self, download: &Download, url: &Url, digest: Option<Digest>) -> Result<Blob> {
        let wanted = Expected { label: &download.url, digest, size: None };
        let (blob, content_type) = download_with_headers(self, url, &header_map(download)?, &wanted)?;
        if is_unwanted_page(download, &blob, content_type.starts_with("text/html"))? {
            return Err(Error::new(format!(
                "{} gave a web page, such as a sign-in page, and not the file",
                download.url
            ))
            .hint("check the URL and your proxy, and put the server's login in ~/.netrc")
            .hint("if a lock pins that page, run `rke2-xtask lock` again; if you want the page, give its `sha256`"));
        }
        Ok(blob)
    }

    fn published_digest(&self, download: &Download, mirrors: &[Mirror]) -> Result<Option<Digest>> {
        let Download { url, checksum, .. } = download;
        let Checksum::Published(sidecar) = checksum else { return Ok(None) };
        self.require_online(url)?;
        let read = || {
            let text = decode_text(&read_url(self, &Mirror::apply(mirrors, sidecar)?, &header_map(download)?)?)?;
            checksums::digest_for(&text, url).context(|| "it gives no SHA-256 for that file")
        };
        read().map(Some).context(|| format!("cannot get the checksum of {url} from {sidecar}"))
    }
}

/// A proxy or a server that wants a login often answers 200, with its sign-in page in place of the file.
fn is_unwanted_page(download: &Download, blob: &Blob, is_called_html: bool) -> Result<bool> {
    const TAGS: [&str; 8] = ["<!doctype html", "<html", "<head>", "<body", "<form", "<meta ", "<script", "<h1"];
    let path = download.url.split(['?', '#']).next().unwrap_or_default();
    if download.checksum != Checksum::None || path.ends_with(".html") || path.ends_with(".htm") {
        return Ok(false);
    }
    let Ok(start) = decode_text(&blob.head(4096)?) else { return Ok(false) };
    let start = start.trim_start().to_lowercase();
    // `<#` opens a comment in PowerShell.
    let is_markup = start.starts_with('<') && !start.starts_with("<#");
    Ok(is_called_html || is_markup && TAGS.iter().any(|tag| start.contains(tag)))
}

fn header_map(download: &Download) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    for (name, value) in &download.headers {
        headers.insert(name.parse::<HeaderName>().map_err(Error::new)?, value.parse().map_err(Error::new)?);
    }
    Ok(headers)
}
