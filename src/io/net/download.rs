//! Downloading into the cache. A download resumes, even after the process was killed, and is checked before use.

use std::cell::Cell;
use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::Path;
use std::time::Instant;

use bytesize::ByteSize;
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Method, Response, StatusCode, Url};

use super::range::Edition;
use super::{Attempt, Fault, Net, Pace, Trust, retry, shown};
use crate::base::digest::{Digest, Hashing};
use crate::base::error::{Context, ErrorKind};
use crate::base::event::{Reporter, Task};
use crate::base::files::{self, BUFFER, DOCUMENT_LIMIT};
use crate::io::store::{Blob, Bucket};
use crate::{Error, Result};

/// The most that a download of unknown size may bring.
const SIZE_LIMIT: u64 = 16 << 30;

/// Every image has a config that is smaller than this, and that is there in a moment.
const WORTH_SHOWING: u64 = 64 << 10;

pub(crate) struct Expected<'a> {
    /// What messages call it.
    pub label: &'a str,
    pub digest: Option<Digest>,
    pub size: Option<u64>,
}

/// A response whose body starts where the written bytes end.
struct Continuation {
    response: Response,
    /// How long the file is once the body has been added, if the server says so.
    end: Option<u64>,
}

/// Fetches one file. `get` sends a GET for it with the given headers; `key` names it while its digest is unknown.
pub(crate) fn download(
    net: &Net,
    wanted: &Expected,
    key: Digest,
    get: impl Fn(&HeaderMap) -> Attempt<Response>,
) -> Result<Blob> {
    let cached = || net.store.blob(wanted.digest?);
    if let Some(blob) = cached() {
        return Ok(blob);
    }
    net.require_online(wanted.label)?;
    let path = net.store.folder(Bucket::Partial)?.join(key.hex());
    let file = claim(net, &path, wanted.label)?;
    if let Some(blob) = cached() {
        fs_err::remove_file(&path)?;
        return Ok(blob);
    }
    let mut transfer = Transfer::continuing(net, wanted, key, &file)?;
    match retry(&net.report, || transfer.attempt(&get)) {
        Ok(digest) => net.store.adopt(&path, digest),
        Err(error) => {
            if transfer.written.size() == 0 {
                fs_err::remove_file(&path)?;
            }
            Err(error.context(format!("cannot download {}", wanted.label)))
        }
    }
}

/// Locks the partial file. Whoever held it before may have moved it away, finished.
fn claim(net: &Net, path: &Path, label: &str) -> Result<File> {
    loop {
        let file = fs_err::OpenOptions::new().create(true).append(true).read(true).open(path)?.into_parts().0;
        files::lock_or_wait(&file, &net.report, format!("another download of {label}"))?;
        if files::is_at(&file, path) {
            return Ok(file);
        }
    }
}

struct Transfer<'a> {
    net: &'a Net,
    wanted: &'a Expected<'a>,
    key: Digest,
    file: &'a File,
    written: Hashing<std::io::Sink>,
    /// What the server said of the file that the written bytes are part of.
    edition: Edition,
    furthest: u64,
}

impl<'a> Transfer<'a> {
    fn continuing(net: &'a Net, wanted: &'a Expected, key: Digest, mut file: &'a File) -> Result<Self> {
        let mut written = Hashing::new(std::io::sink());
        file.rewind()?;
        files::copy(file, &mut written)?;
        let edition = net.store.note(&("edition", key)).unwrap_or_default();
        Ok(Self { net, wanted, key, file, edition, furthest: written.size(), written })
    }

    fn attempt(&mut self, get: &impl Fn(&HeaderMap) -> Attempt<Response>) -> Attempt<Digest> {
        if Some(self.written.digest()) == self.wanted.digest {
            return Ok(self.written.digest());
        }
        if self.wanted.size.is_some_and(|size| self.written.size() >= size) {
            self.start_over()?;
        }
        let answer = self.ask(get)?;
        let had = self.written.size();
        let is_small = self.wanted.size.is_some_and(|size| size < WORTH_SHOWING);
        let report = if is_small { &Reporter::new(drop) } else { &self.net.report };
        let task = report.task(format!("Downloading {}", self.wanted.label), self.total());
        task.advance(had);
        self.receive_all(answer, get, &task)?;

        let actual = self.written.digest();
        let Some(expected) = self.wanted.digest.filter(|expected| *expected != actual) else { return Ok(actual) };
        self.start_over()?;
        let error = Error::new(format!("its checksum is {}, but should be {}", actual.hex(), expected.hex()));
        // The part kept from before may be the wrong one, so one whole download decides.
        Err(if had > 0 {
            Fault::Passing { error, pause: None }
        } else {
            Fault::Final(error.of_kind(ErrorKind::Mismatch).hint(
                "the server or a proxy gave other bytes; \
                 if that is intended, update the checksum or run `rke2-xtask lock`",
            ))
        })
    }

    /// Asks for what is missing. What was written is dropped, unless the answer is known to continue it.
    fn ask(&mut self, get: &impl Fn(&HeaderMap) -> Attempt<Response>) -> Attempt<Continuation> {
        let offset = self.written.size();
        // With no digest, only the server's word can say that the first part still fits the rest.
        let has_digest = self.wanted.digest.is_some();
        let is_resuming = offset > 0 && (has_digest || self.edition.validator().is_some());
        let mut response =
            get(&if is_resuming { self.edition.ask_from(offset, has_digest) } else { HeaderMap::new() })?;
        if is_resuming {
            if let Some(span) = self.edition.continuation(&response, offset, has_digest) {
                self.edition.size = span.total.or(self.edition.size);
                return Ok(Continuation { end: Some(span.end), response });
            }
            if self.edition.is_useless_part(&response) {
                response = get(&HeaderMap::new())?;
            }
        }
        let (edition, end) = self.edition.starting_anew(&response)?;
        // In this order, so that a kill never leaves one file's bytes under another's description.
        self.start_over()?;
        self.net.store.set_note(&("edition", self.key), &edition);
        self.edition = edition;
        Ok(Continuation { end, response })
    }

    fn total(&self) -> Option<u64> {
        self.wanted.size.or(self.edition.size)
    }

    /// A server may answer with less than it was asked for, so this asks again until the file is whole.
    fn receive_all(
        &mut self,
        mut answer: Continuation,
        get: &impl Fn(&HeaderMap) -> Attempt<Response>,
        task: &Task,
    ) -> Attempt<()> {
        let (mut pace, mut start) = (Pace::new(self.net.patience), Instant::now());
        loop {
            let (had, end) = (self.written.size(), answer.end);
            self.receive(answer, task)?;
            let size = self.written.size();
            if self.total().is_none_or(|total| size >= total) {
                return Ok(());
            }
            if end != Some(size) || size <= self.furthest {
                return Err(self.broke_off(Error::new("the server ended the transfer early")));
            }
            self.furthest = size;
            pace.record(size - had, start.elapsed()).map_err(Fault::passing)?;
            start = Instant::now();
            answer = self.ask(get)?;
        }
    }

    fn receive(&mut self, Continuation { end, response }: Continuation, task: &Task) -> Attempt<()> {
        let limit = self.wanted.size.unwrap_or(SIZE_LIMIT);
        let (mut body, mut buffer) = (self.net.body(response), vec![0; BUFFER]);
        loop {
            if self.written.size().max(self.total().unwrap_or(0)) > limit {
                self.start_over()?;
                return Err(
                    Error::new(format!("the server sends more than the {} allowed for it", ByteSize(limit))).into()
                );
            }
            let count = body.read(&mut buffer).map_err(|error| self.broke_off(error.into()))?;
            if count == 0 {
                return Ok(());
            }
            if end.is_some_and(|end| self.written.size() + count as u64 > end) {
                self.start_over()?;
                return Err(Fault::passing("the server sent more than it announced"));
            }
            self.file.write_all(&buffer[..count]).context(|| "cannot write to the cache")?;
            self.written.write_all(&buffer[..count])?;
            task.advance(count as u64);
        }
    }

    /// A trickle does not count as progress, or the tries would never end.
    fn broke_off(&mut self, error: Error) -> Fault {
        let has_progressed = self.written.size() >= self.furthest + BUFFER as u64;
        self.furthest = self.furthest.max(self.written.size());
        if has_progressed { Fault::Progressed(error) } else { Fault::Passing { error, pause: None } }
    }

    fn start_over(&mut self) -> std::io::Result<()> {
        self.written = Hashing::new(std::io::sink());
        self.file.set_len(0)
    }
}

pub(crate) fn download_url(net: &Net, url: &Url, wanted: &Expected) -> Result<Blob> {
    Ok(download_with_headers(net, url, &HeaderMap::new(), wanted)?.0)
}

/// The file, and the type that the server gave it. The type is empty if the file was in the cache.
pub(super) fn download_with_headers(
    net: &Net,
    url: &Url,
    own: &HeaderMap,
    wanted: &Expected,
) -> Result<(Blob, String)> {
    let key = wanted.digest.unwrap_or_else(|| Digest::of(url.as_str()));
    let content_type = Cell::new(String::new());
    let blob = download(net, wanted, key, |for_resuming| {
        let mut headers = own.clone();
        headers.extend(for_resuming.clone());
        let response = get(net, url, &headers)?;
        let given = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        content_type.set(given.unwrap_or_default().to_lowercase());
        Ok(response)
    })?;
    Ok((blob, content_type.take()))
}

/// A small file, straight into memory.
pub(crate) fn read_url(net: &Net, url: &Url, headers: &HeaderMap) -> Result<Vec<u8>> {
    net.require_online(shown(url))?;
    retry(&net.report, || match get(net, url, headers)? {
        response if response.status() == StatusCode::OK => net.read(response, DOCUMENT_LIMIT),
        response => Err(Fault::of_response(&response)),
    })
}

/// [`Net::send`] drops the login at a redirect to another host.
fn get(net: &Net, url: &Url, headers: &HeaderMap) -> Attempt<Response> {
    let trust = Trust::default();
    let mut request = net.request(Method::GET, url, &trust)?.headers(headers.clone());
    let has_own_login = !url.username().is_empty() || url.password().is_some();
    let login = if has_own_login { None } else { net.netrc.login_for(url, &net.report) };
    if let Some(login) = login {
        request = request.basic_auth(&login.user, Some(&login.password));
    }
    let response = net.send(request, &trust)?;
    if response.status() == StatusCode::UNAUTHORIZED && !has_own_login {
        return Err(Fault::of_response(&response).map(|error| error.hint(net.netrc.advice(url, login.is_some()))));
    }
    Ok(response)
}
