//! What one name points at, in a registry or in an archive that was loaded. A registry is read through the cache.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::catalog::NESTING_LIMIT;
use super::image::{Image, ImageTree, Part};
use super::stored::Stored;
use crate::base::digest::Digest;
use crate::base::error::{Context, bail};
use crate::base::files::DOCUMENT_LIMIT;
use crate::io::net::{self, Expected, Mirror};
use crate::io::registry::Repository;
use crate::io::session::Session;
use crate::io::store::Blob;
use crate::model::document::Document;
use crate::model::name::ImageName;
use crate::model::oci::{self, ImageConfig, Os};
use crate::model::platform::{Offer, PlatformFacts};
use crate::{Error, Result};

/// An image, an artifact or an index. What lies below the root is fetched only when it is asked for.
pub(crate) struct ImageSource<'a> {
    pub name: ImageName,
    pub root: Document,
    supply: Supply<'a>,
}

enum Supply<'a> {
    Registry(Arc<Repositories<'a>>),
    Archive(Box<ImageTree>),
}

/// The places where one repository's manifests and blobs may be: its mirrors and its own registry.
struct Repositories<'a> {
    session: &'a Session,
    name: ImageName,
    mirrors: &'a [Mirror],
    sources: OnceLock<Result<Vec<Repository>>>,
    /// The source that answered first. Later requests start there.
    preferred: OnceLock<usize>,
    /// Under `--offline`, the cache lacked an answer about attachments.
    is_unsure: AtomicBool,
}

impl<'a> ImageSource<'a> {
    /// Asks the registry what the name means now, unless a digest in it, `pin` or `--offline` settles that.
    pub fn resolve(session: &'a Session, name: &ImageName, pin: Option<Digest>, mirrors: &'a [Mirror]) -> Result<Self> {
        let repositories = Repositories {
            session,
            name: name.clone(),
            mirrors,
            sources: OnceLock::new(),
            preferred: OnceLock::new(),
            is_unsure: AtomicBool::new(false),
        };
        let root = match name.digest.or(pin) {
            Some(digest) => repositories.manifest(digest)?,
            None => repositories.tagged(name)?,
        };
        Ok(Self { name: name.clone(), root, supply: Supply::Registry(repositories.into()) })
    }

    pub fn loaded(name: ImageName, tree: ImageTree) -> Self {
        Self { name, root: tree.root.clone(), supply: Supply::Archive(tree.into()) }
    }

    pub fn is_loaded(&self) -> bool {
        matches!(self.supply, Supply::Archive(_))
    }

    /// Whether an archive holds it as a registry did, as after `--keep-digests`.
    pub fn came_with_its_digest(&self) -> bool {
        matches!(&self.supply, Supply::Archive(tree) if tree.has_own_manifests() && tree.has_original_layers())
    }

    /// Whether an archive says that it was packed with `--keep-digests`.
    pub fn keeps_digest(&self) -> bool {
        matches!(&self.supply, Supply::Archive(tree) if tree.keeps_digest)
    }

    /// The images that a node could run, each with its platform. A lone image is its own only offer.
    pub fn offers(&self) -> Result<Vec<Offer>> {
        let mut offers = Vec::new();
        self.add_offers(&self.root, 0, &mut offers)?;
        offers.retain(|(platform, _)| !platform.is_attestation());
        Ok(offers)
    }

    /// Whether Linux nodes can use this name. Nothing if it comes from an archive that does not tell.
    pub fn has_linux(&self) -> Result<Option<bool>> {
        match &self.supply {
            Supply::Archive(tree) => Ok(tree.has_linux_at_source()),
            Supply::Registry(_) => Ok(Some(self.offers()?.iter().any(|(platform, _)| platform.os == Os::Linux))),
        }
    }

    fn add_offers(&self, document: &Document, nesting: usize, offers: &mut Vec<Offer>) -> Result<()> {
        self.check_nesting(nesting)?;
        if !document.is_index() {
            offers.extend(self.image(document.digest)?.platform.map(|platform| (platform, document.digest)));
        }
        for child in document.children() {
            let digest = child.digest.parse()?;
            match &child.platform {
                // An index may leave out the Windows build, which the config then gives.
                Some(platform) if platform.os != Os::Windows || platform.os_version.is_some() => {
                    offers.push((platform.clone(), digest));
                }
                _ => self.add_offers(&self.document(digest)?, nesting + 1, offers)?,
            }
        }
        Ok(())
    }

    /// One image with its config. Its layers come from [`Self::blob`].
    pub fn image(&self, digest: Digest) -> Result<Image> {
        if let Supply::Archive(tree) = &self.supply {
            let image = tree.images.iter().find(|image| image.manifest.digest == digest);
            return image.cloned().context(|| format!("the archive lacks {digest}, which is part of {}", self.name));
        }
        let document = self.document(digest)?;
        let manifest = document.manifest().context(|| format!("{} has an index in place of an image", self.name))?;
        let mut config = Part::described(&manifest.config)?;
        let layers = manifest.layers.iter().map(Part::described).collect::<Result<_>>()?;
        if config.size() > DOCUMENT_LIMIT {
            bail!("the config of {} is larger than the limit of {}", self.name, bytesize::ByteSize(DOCUMENT_LIMIT));
        }
        let blob = self.blob(&config)?;
        let mut settings = None;
        if !document.is_artifact() {
            let malformed = || format!("the config of {} is malformed", self.name);
            settings = Some(ImageConfig::parse(&blob.read(DOCUMENT_LIMIT)?).context(malformed)?);
        }
        config.bytes = Stored::Blob(blob);
        Ok(Image::new(document, config, layers, settings))
    }

    /// Everything below the root, which it needs to keep its digest. The images are in the order of their digests.
    pub fn tree(&self) -> Result<ImageTree> {
        if let Supply::Archive(tree) = &self.supply {
            return Ok(tree.as_ref().clone());
        }
        let mut tree = ImageTree {
            root: self.root.clone(),
            nested: Vec::new(),
            images: Vec::new(),
            absent: Vec::new(),
            is_shared: None,
            keeps_digest: false,
        };
        self.add_below(&self.root, 0, &mut tree)?;
        tree.images.sort_by_key(|image| image.manifest.digest);
        Ok(tree)
    }

    fn add_below(&self, document: &Document, nesting: usize, tree: &mut ImageTree) -> Result<()> {
        self.check_nesting(nesting)?;
        if nesting > 0 && tree.documents().any(|known| known.digest == document.digest) {
            return Ok(());
        }
        for child in document.children() {
            self.add_below(&self.document(child.digest.parse()?)?, nesting + 1, tree)?;
        }
        if !document.is_index() {
            tree.images.push(self.image(document.digest)?);
        } else if nesting > 0 {
            tree.nested.push(document.clone());
        }
        Ok(())
    }

    /// A config or layer. A foreign layer that no registry has comes from its own URLs.
    pub fn blob(&self, part: &Part) -> Result<Blob> {
        let Supply::Registry(repositories) = &self.supply else { return part.blob().cloned() };
        let Repositories { session, mirrors, .. } = **repositories;
        if let Some(blob) = session.store.blob(part.digest) {
            return Ok(blob);
        }
        let label = self.name.to_string();
        session.net.require_online(format!("the image {}", self.name))?;
        let expected = Expected { label: &label, digest: Some(part.digest), size: Some(part.size()) };
        let mut result = repositories.try_each(|source| source.blob(part.digest, &expected));
        for url in oci::urls(&part.descriptor) {
            result = result.or_else(|_| net::download_url(&session.net, &Mirror::apply(mirrors, url)?, &expected));
        }
        result
    }

    /// Another name in the same repository, if the registry has it. An archive lists its names by itself.
    pub fn sibling(&self, name: ImageName) -> Result<Option<Self>> {
        let Supply::Registry(repositories) = &self.supply else { return Ok(None) };
        let reference = name.digest.map(String::from).or(name.tag.clone()).unwrap_or_default();
        let found = repositories.remembered(&name.canonical(), |source| {
            source.attachment(&reference)?.map(|document| repositories.keep(&document)).transpose()
        })?;
        let Some(digest) = found else { return Ok(None) };
        Ok(Some(Self {
            name,
            root: repositories.manifest(digest)?,
            supply: Supply::Registry(Arc::clone(repositories)),
        }))
    }

    /// The manifests in this repository whose subject is `subject`.
    pub fn referrers(&self, subject: Digest) -> Result<Vec<Digest>> {
        let Supply::Registry(repositories) = &self.supply else { return Ok(Vec::new()) };
        repositories
            .remembered(&format!("referrers of {}", self.name.with_digest(subject)?), |it| it.referrers(subject))
    }

    /// Whether [`Self::sibling`] or [`Self::referrers`] could not ask, and so found nothing.
    pub fn may_have_other_attachments(&self) -> bool {
        matches!(&self.supply, Supply::Registry(repositories) if repositories.is_unsure.load(Ordering::Relaxed))
    }

    fn document(&self, digest: Digest) -> Result<Document> {
        match &self.supply {
            Supply::Registry(repositories) => repositories.manifest(digest),
            Supply::Archive(tree) => {
                let document = tree.documents().find(|document| document.digest == digest);
                document.cloned().context(|| format!("the archive lacks {digest}, which is part of {}", self.name))
            }
        }
    }

    fn check_nesting(&self, nesting: usize) -> Result<()> {
        if nesting > NESTING_LIMIT {
            bail!("the indexes of {} are nested more than {NESTING_LIMIT} deep", self.name);
        }
        Ok(())
    }
}

impl Repositories<'_> {
    fn tagged(&self, name: &ImageName) -> Result<Document> {
        let (store, last_seen) = (&self.session.store, ("tag", name.canonical()));
        let known = store.note(&last_seen);
        if let Some(digest) = known.filter(|_| self.session.settings.offline) {
            return self.manifest(digest);
        }
        let root = match self.fetch_manifest(name.tag.as_deref().unwrap_or_default()) {
            Err(error) if known.is_some() => return Err(error.hint("--offline takes the copy that is in the cache")),
            root => root?,
        };
        if known != Some(root.digest) {
            store.set_note(&last_seen, &root.digest);
        }
        Ok(root)
    }

    fn manifest(&self, digest: Digest) -> Result<Document> {
        match self.session.store.blob(digest) {
            Some(blob) => Document::parse(blob.read(DOCUMENT_LIMIT)?),
            None => self.fetch_manifest(&digest.to_string()),
        }
    }

    fn fetch_manifest(&self, reference: &str) -> Result<Document> {
        self.session.net.require_online(format!("the image {}", self.name))?;
        let fetch = |source: &Repository| {
            let url = net::shown(&source.url(&format!("manifests/{reference}")));
            source.manifest(reference)?.context(|| format!("{url} answered 404 Not Found"))
        };
        let document = self.try_each(fetch).context(|| format!("cannot get {}", self.name))?;
        self.keep(&document)?;
        Ok(document)
    }

    fn keep(&self, document: &Document) -> Result<Digest> {
        if self.session.store.blob(document.digest).is_none() {
            self.session.store.insert(document.bytes.as_slice())?;
        }
        Ok(document.digest)
    }

    /// The registry's answer to `question`, or under `--offline` the answer that it gave last.
    fn remembered<T: Default + Serialize + DeserializeOwned>(
        &self,
        question: &str,
        ask: impl Fn(&Repository) -> Result<T>,
    ) -> Result<T> {
        let (session, key) = (self.session, ("answer", question));
        if session.settings.offline {
            let answer = session.store.note(&key);
            self.is_unsure.fetch_or(answer.is_none(), Ordering::Relaxed);
            return Ok(answer.unwrap_or_default());
        }
        let answer = self.try_each(ask).context(|| format!("cannot get {question}"))?;
        session.store.set_note(&key, &answer);
        Ok(answer)
    }

    /// The first success among the sources, or all their failures.
    fn try_each<T>(&self, ask: impl Fn(&Repository) -> Result<T>) -> Result<T> {
        let connect = || self.session.registries.sources(&self.name, self.mirrors);
        let sources = self.sources.get_or_init(connect).as_ref().map_err(Error::clone)?;
        let first = self.preferred.get().copied().unwrap_or(0);
        let mut failures = Vec::new();
        for (index, source) in sources.iter().enumerate().cycle().skip(first).take(sources.len()) {
            match ask(source) {
                Ok(value) => {
                    self.preferred.get_or_init(|| index);
                    return Ok(value);
                }
                Err(error) => {
                    self.session.report.detail(&error);
                    failures.push(error);
                }
            }
        }
        match failures.len() {
            1 => Err(failures.remove(0)),
            _ => Err(Error::all("no mirror has it, nor has its registry", failures)),
        }
    }
}
