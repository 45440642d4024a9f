//! A release's files, on a server or in a folder, each checked against the release's checksums.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use reqwest::Url;

use super::writer::load_archive;
use crate::base::checksums::Checksums;
use crate::base::digest::Digest;
use crate::base::error::{Context, ErrorKind, bail, collect_all};
use crate::base::files::{DOCUMENT_LIMIT, decode_text};
use crate::base::parallel;
use crate::io::file_kind::describe;
use crate::io::net::{Expected, Mirror, download_url, parse_url, shown};
use crate::io::session::Session;
use crate::io::store::Blob;
use crate::model::linux::{self, ARCHIVE_SUFFIXES, INSTALL_SCRIPT};
use crate::model::version::Version;
use crate::{Error, Result};

const OFFICIAL: &str = "https://github.com/rancher/rke2/releases/download";

/// A release's files that a kit is made from, by name.
pub(super) type Fetched = BTreeMap<String, Blob>;

/// Where a release's files are.
pub(super) enum ReleaseOrigin<'a> {
    Folder(PathBuf),
    /// The files are in `base/tag`. `base` may hold a login, so no message quotes it.
    Server {
        base: String,
        tag: String,
        mirrors: &'a [Mirror],
    },
}

impl<'a> ReleaseOrigin<'a> {
    pub fn parse(release: &Path, from: Option<&str>, mirrors: &'a [Mirror]) -> Result<Self> {
        let tag = release.to_string_lossy().into_owned();
        let is_version = Version::parse(&tag).is_some_and(|version| version.has_metadata());
        if release.is_dir() && from.is_none() {
            return Ok(Self::Folder(release.to_owned()));
        }
        if !is_version {
            let what =
                if from.is_some() { "not a release, which --from needs" } else { "neither a folder nor a release" };
            return Err(Error::new(format!("{tag} is {what}")).hint("write a release as in v1.34.2+rke2r1").usage());
        }
        let mut base = from.unwrap_or(OFFICIAL).trim_end_matches('/').replace("%2B", "+");
        if let Some(shorter) = base.strip_suffix(&format!("/{tag}")) {
            base = shorter.to_owned();
        }
        if base.starts_with("https://github.com/") && base.ends_with("/releases") {
            base += "/download";
        }
        Mirror::apply(mirrors, &base).context(|| "--from is wrong").map_err(Error::usage)?;
        Ok(Self::Server { base, tag, mirrors })
    }

    pub fn tag(&self) -> Option<&str> {
        let Self::Server { tag, .. } = self else { return None };
        Some(tag)
    }

    /// Where its files are published, without a login.
    pub fn shown_url(&self) -> Option<String> {
        let Self::Server { base, tag, .. } = self else { return None };
        Some(format!("{}/{}", shown(&parse_url(base).ok()?).trim_end_matches('/'), tag.replace('+', "%2B")))
    }

    pub fn label(&self) -> String {
        match self {
            Self::Folder(folder) => folder.display().to_string(),
            Self::Server { tag, .. } => format!("the release {tag}"),
        }
    }

    fn url(&self, name: &str) -> Result<Url> {
        let Self::Server { base, tag, mirrors } = self else { bail!("{} is a folder", self.label()) };
        // The script is no file of a release on GitHub, but one of its source.
        let repository = base.strip_suffix("/releases/download").filter(|_| name == INSTALL_SCRIPT);
        let base = repository.map_or(base.clone(), |repository| format!("{repository}/raw"));
        Mirror::apply(mirrors, &format!("{base}/{}/{name}", tag.replace('+', "%2B")))
    }

    /// Whether a file that no checksum file lists is worth asking for.
    pub fn may_have(&self, name: &str) -> bool {
        let Self::Folder(folder) = self else { return true };
        folder.join(name).is_file()
    }

    /// A file that no checksum covers. It is fetched once, unless `check` refuses it.
    fn unlisted(&self, session: &Session, name: &str, check: impl Fn(&Blob) -> Result<()>) -> Result<Blob> {
        if let Self::Folder(folder) = self {
            let file = session.store.file(&folder.join(name))?;
            return check(&file).map(|()| file);
        }
        let url = self.url(name)?;
        let key = ("release file", url.as_str());
        let cached = session.store.noted_blob(&key);
        if let Some(file) = cached.filter(|file| check(file).is_ok()) {
            return Ok(file);
        }
        let file = download(session, &url, name, None)?;
        check(&file)?;
        session.store.set_note(&key, &file.digest);
        Ok(file)
    }

    /// With the line ends that a shell needs, even if it came through a Windows editor or checkout.
    pub fn install_script(&self, session: &Session, given: Option<&Path>) -> Result<Blob> {
        let script = self.find_install_script(session, given)?;
        session.store.insert(decode_text(&script.read(DOCUMENT_LIMIT)?)?.as_bytes())
    }

    fn find_install_script(&self, session: &Session, given: Option<&Path>) -> Result<Blob> {
        if let Some(path) = given {
            let script = session.store.file(path)?;
            return check_script(&script).context(|| path.display()).map(|()| script);
        }
        let script = self.unlisted(session, INSTALL_SCRIPT, check_script);
        script.context(|| format!("cannot get {INSTALL_SCRIPT} from {}", self.label())).map_err(|error| {
            error.hint(
                "the script is at the top of RKE2's source, at the release's tag; name a copy with --install-script",
            )
        })
    }
}

fn check_script(file: &Blob) -> Result<()> {
    let bytes = file.read(DOCUMENT_LIMIT)?;
    let text = decode_text(&bytes).unwrap_or_default();
    if !text.starts_with("#!") {
        bail!("{INSTALL_SCRIPT} is not what its name says: its content is {}", describe(&bytes));
    }
    if !linux::is_whole_script(&text) {
        bail!("{INSTALL_SCRIPT} is cut short, and would install nothing");
    }
    Ok(())
}

fn check_checksums(name: &str, file: &Blob) -> Result<()> {
    let bytes = file.read(DOCUMENT_LIMIT)?;
    if digests_in(&bytes).is_empty() {
        bail!("{name} is not what its name says: its content is {}", describe(&bytes));
    }
    Ok(())
}

/// Compares every blob with its name and its config, once for each content.
fn check_archive(session: &Session, name: &str, file: &Blob) -> Result<()> {
    let key = ("sound archive", file.digest);
    if session.store.note::<bool>(&key).is_none() {
        load_archive(session, name, file)?;
        session.store.set_note(&key, &true);
    }
    Ok(())
}

/// The usual hints speak of lock files and vendor folders, which a kit does not have.
fn download(session: &Session, url: &Url, name: &str, digest: Option<Digest>) -> Result<Blob> {
    download_url(&session.net, url, &Expected { label: name, digest, size: None }).map_err(|error| {
        if session.settings.offline {
            return Error::new(error).hint("run once with a network, or name a folder of the release's files");
        }
        if error.is(ErrorKind::Mismatch) {
            return Error::new(error).hint("the server or a proxy gave other bytes than the release lists; try again");
        }
        error
    })
}

fn digests_in(checksum_file: &[u8]) -> BTreeMap<String, Digest> {
    let Checksums { lines, .. } = Checksums::parse(&decode_text(checksum_file).unwrap_or_default(), "");
    lines.into_iter().map(|line| (line.name, line.digest)).collect()
}

/// The files that one of a release's checksum files lists.
pub(super) struct ReleaseFiles<'a> {
    session: &'a Session,
    pub origin: &'a ReleaseOrigin<'a>,
    pub checksum_name: String,
    pub checksum_file: Blob,
    digests: BTreeMap<String, Digest>,
}

impl<'a> ReleaseFiles<'a> {
    pub fn open(session: &'a Session, origin: &'a ReleaseOrigin, architecture: &str) -> Result<Self> {
        let checksum_name = linux::checksums(architecture);
        let hint = match origin {
            ReleaseOrigin::Folder(_) => {
                format!("put the {checksum_name} that was published with the files beside them")
            }
            ReleaseOrigin::Server { .. } => {
                format!("check that the release exists, and that it has files for {architecture}")
            }
        };
        let checksum_file = origin.unlisted(session, &checksum_name, |file| check_checksums(&checksum_name, file));
        let checksum_file = checksum_file
            .context(|| format!("cannot get the checksums of {}", origin.label()))
            .map_err(|error| error.hint(hint))?;
        let digests = digests_in(&checksum_file.read(DOCUMENT_LIMIT)?);
        Ok(Self { session, origin, checksum_name, checksum_file, digests })
    }

    pub fn listed(&self) -> impl Iterator<Item = &str> {
        self.digests.keys().map(String::as_str)
    }

    /// The files that can be had. A folder seldom has all that its checksum file lists.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.listed().filter(|name| self.has(name))
    }

    pub fn has(&self, name: &str) -> bool {
        match self.origin {
            ReleaseOrigin::Folder(folder) => self.digests.contains_key(name) && folder.join(name).is_file(),
            ReleaseOrigin::Server { .. } => self.digests.contains_key(name),
        }
    }

    /// The name of the archive that starts with `stem`, in whichever compression is there.
    pub fn archive(&self, stem: &str) -> Option<String> {
        ARCHIVE_SUFFIXES.into_iter().map(|suffix| format!("{stem}{suffix}")).find(|name| self.has(name))
    }

    /// The error for a file that is needed and cannot be had.
    pub fn lacks(&self, name: &str) -> Error {
        let place = self.origin.label();
        if self.digests.contains_key(name) {
            return Error::new(format!("{place} has no {name}")).hint("copy that file of the release into the folder");
        }
        Error::new(format!("{place} has no {name}, or its {} does not list that file", self.checksum_name))
    }

    pub fn file(&self, name: &str) -> Result<Blob> {
        let Some(&digest) = self.digests.get(name).filter(|_| self.has(name)) else { return Err(self.lacks(name)) };
        let ReleaseOrigin::Folder(folder) = self.origin else { return self.download(name, digest) };
        let is_list = name.ends_with(".txt");
        let _task = (!is_list).then(|| self.session.report.task(format!("Checking {name}"), None));
        let blob = self.session.store.file(&folder.join(name))?;
        if blob.digest != digest {
            bail!(
                "the checksum of {} is {}, but {} says {}",
                folder.join(name).display(), blob.digest.hex(), self.checksum_name, digest.hex();
                "take the file and the checksum file from one release, and copy them again"
            );
        }
        Ok(blob)
    }

    /// An image archive that the checksum file omits.
    pub fn unlisted_archive(&self, name: &str) -> Result<Blob> {
        self.origin.unlisted(self.session, name, |file| check_archive(self.session, name, file))
    }

    pub fn files(&self, names: &[String]) -> Result<Fetched> {
        let files = parallel::map(parallel::TRANSFERS, names, |name| Ok((name.clone(), self.file(name)?)));
        Ok(collect_all(files, |count| format!("{count} files of the release cannot be had"))?.into_iter().collect())
    }

    fn download(&self, name: &str, digest: Digest) -> Result<Blob> {
        let fetched = download(self.session, &self.origin.url(name)?, name, Some(digest));
        if fetched.is_err() && !self.session.settings.offline {
            // The release may have been published anew, so the next run asks for its checksums again.
            let url = self.origin.url(&self.checksum_name)?;
            self.session.store.set_note(&("release file", url.as_str()), &());
        }
        fetched
    }
}
