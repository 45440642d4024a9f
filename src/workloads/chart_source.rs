//! Fetching a chart from where a resource says that it is.

use std::path::Path;

use reqwest::Url;

use super::chart::{Chart, PACKAGE_TYPE};
use super::helm::Helm;
use crate::Result;
use crate::base::error::{Context, bail};
use crate::images::source::ImageSource;
use crate::io::net::{self, Mirror};
use crate::io::session::Session;
use crate::io::store::Blob;
use crate::model::name::ImageName;

/// What `helm pull` takes.
#[derive(Default)]
pub(super) struct ChartSource {
    /// A name in `repository`, a URL, an `oci://` name, or a path.
    pub chart: String,
    pub repository: String,
    /// A version or a range. The default is the newest.
    pub version: String,
    /// The user and password for `repository`. The default is from `.netrc`.
    pub login: Option<(String, String)>,
    /// CA certificates, as PEM.
    pub authorities: String,
    pub skips_tls_check: bool,
    pub is_plain_http: bool,
}

impl ChartSource {
    /// A path starts at `folder`.
    pub fn fetch(mut self, session: &Session, folder: &Path, mirrors: &[Mirror]) -> Result<Chart> {
        let is_remote = self.repository.contains("://") || self.chart.contains("://");
        let path = folder.join(&self.repository).join(&self.chart);
        if self.chart.is_empty() {
            bail!("it names no chart");
        } else if self.chart.contains("%{KUBERNETES_API}%") {
            let package = folder.join(self.chart.rsplit('/').next().unwrap_or_default());
            if !package.is_file() {
                bail!("only the cluster itself serves its chart"; "put a copy at {}", package.display());
            }
            return Chart::at(session, &package);
        } else if !is_remote && path.exists() {
            return Chart::at(session, &path);
        }
        if self.repository.starts_with("oci://") {
            self.chart = format!("{}/{}", std::mem::take(&mut self.repository).trim_end_matches('/'), self.chart);
        }
        let source = Some(self.shown());
        let Some(name) = self.oci_name()? else {
            return Ok(Chart { source, ..Chart::of_package(session, self.pull(session, mirrors)?)? });
        };
        // The tool's own client knows --registries and --mirror, but neither ranges nor a resource's TLS settings.
        let has_own_transport = !self.authorities.is_empty() || self.skips_tls_check || self.needs_plain_http();
        if name.is_bare() || has_own_transport {
            let chart = Chart::of_package(session, self.pull(session, mirrors)?)?;
            return Ok(Chart { source, reference: name.with_tag(&chart.version.replace('+', "_"))?, ..chart });
        }
        let chart = Chart::of_package(session, package_in_registry(session, &name, mirrors)?)?;
        Ok(Chart { source, reference: name, artifact: None, ..chart })
    }

    /// For messages and records: without a login or a query.
    fn shown(&self) -> String {
        let place = if self.repository.is_empty() { &self.chart } else { &self.repository };
        net::parse_url(place).map_or_else(|_| place.clone(), |url| net::shown(&url))
    }

    /// Its name in an OCI registry, which is bare unless the version is exact.
    fn oci_name(&self) -> Result<Option<ImageName>> {
        let Some(name) = self.chart.strip_prefix("oci://") else { return Ok(None) };
        if name.split('/').next().is_some_and(|host| host.contains('@')) {
            bail!("the chart's name holds a login"; "leave it out, and log in with `docker login`");
        }
        let name: ImageName = name.replace('+', "_").parse()?;
        if name.is_bare() && semver::Version::parse(self.version.trim_start_matches('v')).is_ok() {
            return name.with_tag(&self.version.replace('+', "_")).map(Some);
        }
        Ok(Some(name))
    }

    /// The tool's own client speaks plain HTTP to this machine unasked.
    fn needs_plain_http(&self) -> bool {
        self.is_plain_http && !Url::parse(&self.chart).is_ok_and(|url| net::is_loopback(&url))
    }

    /// Asks the repository each time, as a version may be a range. `--offline` takes its last answer.
    fn pull(&self, session: &Session, mirrors: &[Mirror]) -> Result<Blob> {
        let last_seen = ("chart", &self.repository, &self.chart, &self.version);
        let cached = session.store.noted_blob(&last_seen);
        if let Some(package) = cached.filter(|_| session.settings.offline) {
            return Ok(package);
        }
        session.net.require_online(format!("a chart from {}", self.shown()))?;
        let package =
            self.download(session, mirrors).context(|| format!("cannot get the chart from {}", self.shown()))?;
        session.store.set_note(&last_seen, &package.digest);
        Ok(package)
    }

    fn download(&self, session: &Session, mirrors: &[Mirror]) -> Result<Blob> {
        let mut helm = Helm::new(session, "pull")?;
        let repository = mirrored(&mut helm, &self.repository, mirrors)?;
        let mut chart = mirrored(&mut helm, &self.chart, mirrors)?;
        if !self.authorities.is_empty() {
            helm.file("--ca-file", &self.authorities)?;
        }
        if self.skips_tls_check {
            helm.flag("--insecure-skip-tls-verify");
        }
        if let Ok(url) = Url::parse(&repository)
            && !chart.contains("://")
        {
            let login = self.login.clone().or_else(|| session.net.login_for(&url));
            chart = format!("{}/{chart}", helm.add_repository(&repository, login.as_ref())?);
        }
        helm.option("--version", &self.version);
        if self.is_plain_http {
            helm.flag("--plain-http");
        }
        helm.write_package(chart)
    }
}

/// `place` as helm is to ask for it. helm repeats a URL in its errors, login and all.
fn mirrored(helm: &mut Helm, place: &str, mirrors: &[Mirror]) -> Result<String> {
    if !place.starts_with("http://") && !place.starts_with("https://") {
        return Ok(place.to_owned());
    }
    let url = Mirror::apply(mirrors, place)?;
    helm.hide(url.password().unwrap_or(url.username()));
    Ok(url.into())
}

fn package_in_registry(session: &Session, name: &ImageName, mirrors: &[Mirror]) -> Result<Blob> {
    let source = ImageSource::resolve(session, name, None, mirrors)?;
    let tree = source.tree()?;
    let mut layers = tree.images.iter().flat_map(|image| &image.layers);
    let package = layers.find(|layer| layer.descriptor.media_type == PACKAGE_TYPE);
    source.blob(package.context(|| format!("{name} is not a Helm chart"))?)
}
