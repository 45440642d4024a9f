//! Getting a build's downloads and images, as the recipe and the lock pin them.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::base::error::ErrorKind;
use crate::images::source::ImageSource;
use crate::io::net::Mirror;
use crate::io::session::Session;
use crate::io::store::Blob;
use crate::model::name::ImageName;
use crate::model::pins::Pins;
use crate::model::recipe::Download;
use crate::{Error, Result};

pub(crate) struct Fetcher<'a> {
    pub session: &'a Session,
    mirrors: &'a [Mirror],
    pub pins: Pins,
    /// Ask the servers what each URL holds now, whatever it held before.
    pub refresh: bool,
    used: Mutex<Pins>,
}

impl<'a> Fetcher<'a> {
    pub fn new(session: &'a Session, mirrors: &'a [Mirror]) -> Self {
        Self { session, mirrors, pins: Pins::default(), refresh: false, used: Mutex::default() }
    }

    /// What everything fetched so far turned out to be.
    pub fn used(&self) -> MutexGuard<'_, Pins> {
        self.used.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn image(&self, name: &ImageName) -> Result<ImageSource<'a>> {
        let locked = self.pins.images.get(name.as_written()).copied();
        let remote = ImageSource::resolve(self.session, name, locked, self.mirrors)
            .map_err(|error| may_be_missing(error, name))?;
        self.used().images.insert(name.to_string(), remote.root.digest);
        Ok(remote)
    }

    pub fn download(&self, download: &Download) -> Result<Blob> {
        let locked = self.pins.downloads.get(&download.url).copied();
        let blob = self.session.net.checked_download(download, self.mirrors, locked, self.refresh)?;
        self.used().downloads.insert(download.url.clone(), blob.digest);
        Ok(blob)
    }
}

/// Docker Hub and others answer for a repository that does not exist as they do for a private one.
fn may_be_missing(error: Error, name: &ImageName) -> Error {
    if !error.is(ErrorKind::Denied) {
        return error;
    }
    let reworded = error.causes().iter().fold(Error::new(error.message()), Error::because).hint(format!(
        "check the spelling of {name}, and that it was pushed: a registry may answer so for an image that it lacks"
    ));
    error.hints().iter().fold(reworded, |reworded, hint| reworded.hint(format!("if the image is private, {hint}")))
}
