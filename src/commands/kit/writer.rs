//! Repacking images, and staging the files of a kit.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;

use bytesize::ByteSize;

use super::origins::ImageSources;
use crate::Result;
use crate::base::error::{Context, bail, collect_all};
use crate::folder::details::ImageOrigin;
use crate::folder::seal::checksums_of;
use crate::images::image::{ImageTree, Named};
use crate::images::load::{Loaded, load};
use crate::images::parts::{Part, Splitter};
use crate::images::pull::{Form, Selection};
use crate::images::source::ImageSource;
use crate::io::output::{Output, Staged};
use crate::io::pack::{Codec, Content, Packer};
use crate::io::session::Session;
use crate::io::store::Blob;
use crate::model::name::ImageName;
use crate::model::platform::NodePlatform;
use crate::node::script_rules::ArchiveContent;

/// The images of one of a release's archives.
pub(super) fn load_archive(session: &Session, name: &str, archive: &Blob) -> Result<Vec<Loaded>> {
    let loaded = load(session, name, archive)?;
    collect_all(loaded, |count| format!("{count} images are damaged")).context(|| format!("cannot read {name}"))
}

/// Each image under its name, with its layers uncompressed, so that the next release's archive differs little.
pub(super) fn unpacked(session: &Session, images: &[(ImageName, &Loaded)], nodes: &NodePlatform) -> Result<Vec<Named>> {
    let mut sources = Vec::new();
    for (name, loaded) in images {
        let runnable = || loaded.tree.images.iter().filter(|image| image.is_runnable());
        // A lone image for another platform is kept, as in the release. Whether that matters is checked later.
        let fitting = runnable().find(|image| image.platform.as_ref().is_some_and(|platform| nodes.fits(platform)));
        let image = fitting.or(runnable().next()).context(|| format!("{name} is no image that a node can run"))?;
        sources.push(ImageSource::loaded(name.clone(), ImageTree::lone(image.clone())));
    }
    let selections = sources.iter().map(|source| Selection::new(source, Some(source.root.digest), Form::Unpacked));
    Selection::pull_all(session, &selections.collect::<Result<Vec<_>>>()?)
}

/// Collects a kit's files, and which images are in which.
pub(super) struct KitWriter<'a> {
    pub output: &'a Output<'a>,
    pub packer: Packer<'a>,
    pub split: Option<u64>,
    pub time: u64,
    pub contents: Vec<ArchiveContent>,
    pub staged: Vec<Staged>,
    pub images: BTreeMap<String, Vec<String>>,
    pub sources: ImageSources,
    pub origins: Vec<ImageOrigin>,
}

impl KitWriter<'_> {
    /// Notes that these images are from a release's archives.
    pub fn note_sources<'l>(&mut self, loaded: impl IntoIterator<Item = &'l Loaded>) {
        for Loaded { name, tree, is_original, file } in loaded {
            self.sources.add(name, tree, (file.display().to_string(), is_original.then_some(tree.root.digest)));
        }
    }

    pub fn file(&mut self, name: &str, content: impl Into<Content>) -> Result<()> {
        let staged = self.output.stage(name, content)?;
        self.keep(staged)
    }

    pub fn program(&mut self, name: &str, content: &Blob) -> Result<()> {
        let staged = self.output.stage(name, content)?;
        // Some media have no modes, so README.txt does not count on this one.
        let _ = std::fs::set_permissions(&staged.path, PermissionsExt::from_mode(0o755));
        self.keep(staged)
    }

    /// As many archives as `limit` makes necessary. `name_of` gets nothing for the first, and `partN` for the others.
    pub fn archives(
        &mut self,
        images: &[Named],
        limit: Option<u64>,
        name_of: impl Fn(Option<&str>) -> String,
    ) -> Result<()> {
        if images.is_empty() {
            return Ok(());
        }
        // `keep` reports an image that is too large, since no installer joins slices.
        let splitter =
            Splitter { packer: self.packer, codec: Some(Codec::Zstd), limit, may_slice: true, time: self.time };
        for (number, Part { images, content, .. }) in (1..).zip(splitter.split(&Vec::from_iter(images))?) {
            let name = name_of((number > 1).then_some(&format!("part{number}")));
            self.contents.push(ArchiveContent::new(&name, content.size(), images.iter().copied()));
            let names = images.iter().flat_map(|named| &named.names).map(ImageName::canonical);
            self.images.insert(name.clone(), names.collect());
            self.origins.extend(images.iter().flat_map(|named| self.sources.origins(named, &name)));
            self.keep(self.output.stage_packed(&name, self.packer, &content, Codec::Zstd)?)?;
        }
        Ok(())
    }

    /// The checksum file that an installer reads, for what is in `folder` so far.
    pub fn checksums(&mut self, folder: &str, name: &str) -> Result<()> {
        let prefix = format!("{folder}/");
        self.file(&format!("{prefix}{name}"), checksums_of(&self.staged, &prefix))
    }

    fn keep(&mut self, staged: Staged) -> Result<()> {
        let (name, size) = (&staged.file.name, staged.file.size);
        if let Some(limit) = self.split.filter(|limit| size > *limit) {
            let holding = self.images.get(name).map(|images| format!(", with only {},", images.join(" and ")));
            bail!(
                "{name}{} takes {}, more than the {} of --split", holding.unwrap_or_default(), ByteSize(size), ByteSize(limit);
                "raise --split: a node takes this file only whole"
            );
        }
        self.staged.push(staged);
        Ok(())
    }
}
