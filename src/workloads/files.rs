//! The site's own files, such as RPMs, scripts and tools, which a kit carries under `files/`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::object::{KubernetesObject, items, text};
use crate::Result;
use crate::base::env::is_program;
use crate::base::error::{Context, bail};
use crate::folder::is_litter;
use crate::io::net::{self, Expected, Mirror};
use crate::io::session::Session;
use crate::io::store::Blob;

/// A file or folder that is asked for.
pub(crate) struct SiteFile {
    /// The default is the name that it has.
    name: Option<String>,
    location: FileLocation,
}

enum FileLocation {
    Path(PathBuf),
    Url(String),
}

/// One file at hand.
pub(crate) struct CarriedFile {
    pub content: Blob,
    pub is_program: bool,
}

impl SiteFile {
    pub fn at(path: &Path) -> Self {
        Self { name: None, location: FileLocation::Path(path.to_owned()) }
    }

    pub(super) fn in_hauler_manifest(object: &KubernetesObject) -> Vec<Self> {
        if object.kind() != ("content.hauler.cattle.io", "Files") {
            return Vec::new();
        }
        let entries = items(&object.spec()["files"]).iter().map(|entry| Self {
            name: entry["name"].as_str().map(str::to_owned),
            location: match text(&entry["path"]) {
                url if url.contains("://") => FileLocation::Url(url.to_owned()),
                path => FileLocation::Path(object.folder.join(path)),
            },
        });
        entries.collect()
    }

    /// Each file that it stands for, by its name below `files/`. `kit` is the folder that is being written.
    fn open(&self, session: &Session, mirrors: &[Mirror], kit: &Path) -> Result<Vec<(String, CarriedFile)>> {
        match &self.location {
            FileLocation::Path(path) => {
                self.walk(session, path, kit).context(|| format!("cannot carry {}", path.display()))
            }
            FileLocation::Url(url) => {
                let address = net::parse_url(url)?;
                let name = self.name.as_deref().or(address.path().rsplit('/').next()).unwrap_or_default();
                let content = download(session, &Mirror::apply(mirrors, url)?)?;
                Ok(vec![(name.to_owned(), CarriedFile { content, is_program: false })])
            }
        }
    }

    /// Links are followed, since the site has nothing for them to lead to.
    fn walk(&self, session: &Session, path: &Path, kit: &Path) -> Result<Vec<(String, CarriedFile)>> {
        let real = fs_err::canonicalize(path)?;
        // The kit's folder may not exist yet.
        let around_kit = std::path::absolute(kit)?.ancestors().find_map(|folder| folder.canonicalize().ok());
        if around_kit.is_some_and(|folder| folder.starts_with(&real)) {
            bail!("the kit is written inside it"; "give --out a folder elsewhere");
        }
        let own_name = path.file_name().or(real.file_name()).unwrap_or_default();
        let top = self.name.as_deref().map_or(Path::new(own_name), Path::new);
        let mut files = Vec::new();
        let entries = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
        for entry in entries.filter_entry(|entry| !is_litter(entry.file_name().as_ref())) {
            let entry = entry?;
            if entry.file_type().is_dir() {
                continue;
            }
            let name: PathBuf = top.iter().chain(entry.path().iter().skip(path.iter().count())).collect();
            let name = name.to_str().context(|| format!("the name {} is not UTF-8", name.display()))?.to_owned();
            let file = CarriedFile { content: session.store.file(entry.path())?, is_program: is_program(entry.path()) };
            files.push((name, file));
        }
        if files.is_empty() {
            bail!("it holds no file"; "check the command that was to fill it, or leave it out");
        }
        Ok(files)
    }
}

/// Fetches it each time, as no checksum says that it is the same. `--offline` takes the last copy.
fn download(session: &Session, url: &reqwest::Url) -> Result<Blob> {
    let last_seen = ("file", url.as_str());
    let cached = session.store.noted_blob(&last_seen);
    if let Some(file) = cached.filter(|_| session.settings.offline) {
        return Ok(file);
    }
    let file = net::download_url(&session.net, url, &Expected { label: &net::shown(url), digest: None, size: None })?;
    session.store.set_note(&last_seen, &file.digest);
    Ok(file)
}

/// Every file that is asked for, by its name below `files/`. `kit` is the folder that is being written.
pub(crate) fn open_all<'a>(
    session: &Session,
    wanted: impl IntoIterator<Item = &'a SiteFile>,
    mirrors: &[Mirror],
    kit: &Path,
) -> Result<BTreeMap<String, CarriedFile>> {
    let mut files = BTreeMap::<String, CarriedFile>::new();
    for wanted in wanted {
        for (name, file) in wanted.open(session, mirrors, kit)? {
            let is_plain = name.split('/').all(|part| !["", ".", ".."].contains(&part));
            if !is_plain || name.contains(|c: char| c.is_control() || c == '\\') {
                bail!("a checksum file cannot list a file called {name:?}"; "give it another name");
            }
            if files.get(&name).is_some_and(|known| known.content.digest != file.content.digest) {
                bail!("two different files would both be files/{name}"; "rename one, or give the folders that hold them");
            }
            files.insert(name, file);
        }
    }
    Ok(files)
}
