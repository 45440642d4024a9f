//! Which files `airgap` writes, and which images go into each.

use std::path::Path;

use crate::base::checksums::SET_SUFFIX;
use crate::base::error::bail;
use crate::folder::records::listed_in;
use crate::folder::seal::checksums_of;
use crate::images::image::Named;
use crate::images::parts::{Part, Splitter};
use crate::io::archive::Format;
use crate::io::file_kind::name_of;
use crate::io::output::{Output, Owned, Staged};
use crate::io::pack::{Codec, Content, Packer};
use crate::io::slices;
use crate::model::archive_name::ArchiveName;
use crate::model::node::WindowsBuild;
use crate::{Error, Result};

/// One platform's archive, or its parts, and their checksum file.
pub(super) struct Set(ArchiveName);

impl Set {
    /// The set at `out`, with `build` added to its name.
    pub fn new(out: &Path, build: Option<WindowsBuild>) -> Result<Self> {
        let text = out.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        if out.is_dir() {
            let folder = Error::new(format!("{} is a folder", out.display()));
            return Err(folder.hint("give --out a file's name, such as images.tar.zst").usage());
        }
        let is_written =
            |name: &ArchiveName| !matches!(Format::of_name(name.suffix), Some(Format::Bzip2 | Format::Lz4));
        let is_visible = !text.starts_with('.') && !text.contains(char::is_control);
        let name = ArchiveName::parse(text).filter(|name| is_written(name) && is_visible);
        let Some(ArchiveName { suffix, .. }) = name else {
            let unreadable = Error::new(format!("a node would not read a file named {text:?}"));
            return Err(unreadable
                .hint("end --out in .tar.zst, .tar.gz or .tar, in lower case, and do not start it with a dot")
                .usage());
        };
        let stem = text.strip_suffix(suffix).unwrap_or(text).to_owned();
        Ok(Self(ArchiveName { stem, build, part: None, suffix }))
    }

    pub fn archive(&self, part: Option<usize>) -> String {
        ArchiveName { part, ..self.0.clone() }.to_string()
    }

    fn checksums(&self) -> String {
        self.archive(None) + SET_SUFFIX
    }

    /// Whether a run can write a file of this name: the archive, a part or a slice.
    pub fn has_archive(&self, name: &str) -> bool {
        let whole = slices::whole_of(name.as_ref()).map_or(name.to_owned(), |whole| name_of(&whole));
        ArchiveName::parse(&whole).is_some_and(|parsed| self.archive(parsed.part) == whole)
    }

    /// The files of an earlier run to the same name, by its checksum file. One that lists anything else is someone's own.
    pub fn earlier_files(&self, folder: &Path) -> Owned {
        let mut listed = listed_in(&folder.join(self.checksums()));
        if !listed.keys().all(|name| self.has_archive(name)) {
            return Owned::new();
        }
        listed.insert(self.checksums(), None);
        listed
    }

    /// The names that can be known before any image is.
    pub fn certain_names(&self, is_split: bool) -> [String; 2] {
        [self.archive(is_split.then_some(1)), self.checksums()]
    }

    /// None for a plain tar file.
    pub fn codec(&self) -> Option<Codec> {
        match Format::of_name(self.0.suffix) {
            Some(Format::Zstd) => Some(Codec::Zstd),
            Some(Format::Gzip) => Some(Codec::Gzip),
            _ => None,
        }
    }
}

pub(super) struct Writer<'a> {
    pub output: &'a Output<'a>,
    pub packer: Packer<'a>,
    pub split: Option<u64>,
    /// A part that cannot be made small enough is cut into slices.
    pub may_slice: bool,
    pub time: u64,
}

impl Writer<'_> {
    pub fn stage(&self, set: &Set, images: &[Named]) -> Result<Vec<Staged>> {
        let codec = set.codec();
        let splitter =
            Splitter { packer: self.packer, codec, limit: self.split, may_slice: self.may_slice, time: self.time };
        let mut staged = Vec::new();
        for (number, Part { content, is_too_large, .. }) in (1..).zip(splitter.split(&Vec::from_iter(images))?) {
            let name = set.archive(self.split.map(|_| number));
            match (self.split.filter(|_| is_too_large), codec) {
                (Some(limit), _) => staged.append(&mut self.stage_slices(&name, &content, codec, limit)?),
                (None, Some(codec)) => staged.push(self.output.stage_packed(&name, self.packer, &content, codec)?),
                (None, None) => staged.push(self.output.stage(&name, content)?),
            }
        }
        staged.push(self.output.stage(&set.checksums(), checksums_of(&staged, ""))?);
        Ok(staged)
    }

    fn stage_slices(&self, name: &str, content: &Content, codec: Option<Codec>, limit: u64) -> Result<Vec<Staged>> {
        let session = self.packer.session;
        let whole = session.store.insert_with(|writer| match codec {
            Some(codec) => self.packer.write(content, codec, writer),
            None => content.write_to(writer),
        })?;
        let count = whole.size.div_ceil(limit.max(1));
        if count > slices::LIMIT as u64 {
            bail!("{name} would take more than {} slices", slices::LIMIT; "raise --split");
        }
        let join = slices::join_command(name);
        session.report.warn(format!(
            "{name} is cut into {count} slices. `push` and `verify` read them as they are; for a node, join them first: {join}"
        ));
        let mut staged = Vec::new();
        for (number, offset) in (1..).zip((0..count).map(|index| index * limit)) {
            let mut slice = Content::default();
            slice.append_range(&whole, offset, limit.min(whole.size - offset));
            staged.push(self.output.stage(&name_of(&slices::slice_of(name.as_ref(), number)), slice)?);
        }
        Ok(staged)
    }
}
