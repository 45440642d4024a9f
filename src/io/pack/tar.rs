//! Tar files as [`Content`], so that a member's bytes are never copied to build one.

use std::io::Read;

use tar::{EntryType, Header};

use super::content::{Content, LARGE};
use crate::Result;
use crate::base::parallel;
use crate::io::store::Blob;

const BLOCK: u64 = 512;

/// Members belong to root and share one time, so nothing of the host shows.
pub(crate) struct Tar {
    content: Content,
    time: u64,
}

impl Tar {
    pub fn new(time: u64) -> Self {
        Self { content: Content::default(), time }
    }

    pub fn folder(&mut self, path: &str) -> Result<()> {
        self.header(&format!("{path}/"), EntryType::Directory, 0o755, 0)
    }

    pub fn file(&mut self, path: &str, content: impl Into<Content>) -> Result<()> {
        self.member(path, if crate::model::node::is_exe(path) { 0o755 } else { 0o644 }, content.into())
    }

    pub fn program(&mut self, path: &str, content: impl Into<Content>) -> Result<()> {
        self.member(path, 0o755, content.into())
    }

    fn member(&mut self, path: &str, mode: u32, content: Content) -> Result<()> {
        let size = content.size();
        self.header(path, EntryType::Regular, mode, size)?;
        self.content.append(content);
        self.content.append(vec![0; (size.next_multiple_of(BLOCK) - size) as usize]);
        Ok(())
    }

    pub fn finish(mut self) -> Content {
        self.content.append(vec![0; 2 * BLOCK as usize]);
        self.content
    }

    fn header(&mut self, path: &str, kind: EntryType, mode: u32, size: u64) -> Result<()> {
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(self.time);
        header.set_size(size);
        // Given no data, the builder writes just the header, and the extra one that a long path needs.
        let mut builder = tar::Builder::new(Vec::new());
        builder.append_data(&mut header, path, std::io::empty())?;
        self.content.append(builder.get_ref().clone());
        Ok(())
    }
}

/// An existing tar file, cut where [`Tar`] would cut it. Its large members then find their pieces in the cache.
pub(crate) fn content_of_layer(layer: &Blob) -> Result<Content> {
    let mut content = Content::default();
    let mut done = 0;
    let members = large_members(layer)?;
    for (start, member) in
        parallel::try_map(parallel::cores(), &members, |&(start, size)| Ok((start, layer.part(start, size)?)))?
    {
        content.append_range(layer, done, start - done);
        content.append(&member);
        done = start + member.size;
    }
    content.append_range(layer, done, layer.size - done);
    Ok(content)
}

/// Any cuts are correct, so this reads plain headers only and stops at whatever it does not understand.
fn large_members(layer: &Blob) -> Result<Vec<(u64, u64)>> {
    let (mut members, mut header, mut start) = (Vec::new(), Header::new_old(), BLOCK);
    let mut reader = layer.open()?;
    while reader.read_exact(header.as_mut_bytes()).is_ok() {
        let Some(size) = header.entry_size().ok().filter(|size| *size <= layer.size.saturating_sub(start)) else {
            break;
        };
        members.extend((size >= LARGE).then_some((start, size)));
        let padded = size.next_multiple_of(BLOCK);
        reader.skip(padded);
        start += padded + BLOCK;
    }
    Ok(members)
}
