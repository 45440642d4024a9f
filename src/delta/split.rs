//! Cutting a stream into chunks.
//!
//! The far side finds chunks by cutting OLD in the same way, so these rules are part of the format. Any stream can be
//! cut, and its spans always give back every byte, whatever is wrong with it as a tar file.

use std::collections::BTreeSet;
use std::io::{self, Read};

use super::index::{CHUNK_LIMIT, Span, size_of};
use super::pool::Pool;
use crate::Result;
use crate::io::archive::Format;
use crate::io::archive::Unpacker;

const BLOCK: u64 = 512;
/// A member of this size is a chunk of its own. Smaller ones are gathered into runs, with the headers.
const LARGE: u64 = 256 << 10;
/// A run ends once it has this size.
const RUN: usize = 4 << 20;
/// What is too large for one chunk is cut into parts of this size.
const PART: u64 = 64 << 20;

/// A chunk, where it was met.
#[derive(Clone)]
pub(super) struct Sighting {
    pub chunk: usize,
    /// Its path, or for a run that of the first member.
    pub name: String,
    pub is_debug_data: bool,
}

impl Sighting {
    pub fn new(chunk: usize, name: &str) -> Self {
        Self { chunk, name: name.to_owned(), is_debug_data: false }
    }
}

/// A file that is stored as whole chunks.
#[derive(Clone)]
pub(super) struct Blob {
    pub name: String,
    pub spans: Vec<Span>,
}

impl Blob {
    pub fn size(&self) -> u64 {
        size_of(&self.spans)
    }
}

/// What cutting a stream gave.
#[derive(Default)]
pub(super) struct Cut {
    /// The whole stream, unless some sizes were not wanted.
    pub spans: Vec<Span>,
    pub sightings: Vec<Sighting>,
    pub is_tar: bool,
    /// Whether the tar file ends too early.
    pub is_short: bool,
    /// Whether it has a list of images.
    pub is_archive: bool,
    pub compressed_members: Vec<(Format, Blob)>,
    pub large_files: Vec<Blob>,
}

pub(super) struct Splitter<'a> {
    pool: &'a Pool,
    /// If given, large files of other sizes are passed over.
    wanted_sizes: Option<&'a BTreeSet<u64>>,
    cut: Cut,
}

/// The headers and small members of one tar file that are not stored yet.
#[derive(Default)]
struct Gathering {
    name: String,
    bytes: Vec<u8>,
    /// The spans that wait for its number.
    waiting: Vec<usize>,
}

impl<'a> Splitter<'a> {
    pub fn new(pool: &'a Pool, wanted_sizes: Option<&'a BTreeSet<u64>>) -> Self {
        Self { pool, wanted_sizes, cut: Cut::default() }
    }

    /// Cuts a file's content. `size` is given if it is known.
    pub fn split(mut self, name: &str, stream: &mut dyn Read, size: Option<u64>) -> Result<Cut> {
        let head = take(stream, BLOCK)?;
        self.cut.is_tar = header_of(&head).is_some();
        let stream = &mut head.as_slice().chain(stream);
        if self.cut.is_tar {
            self.tar(stream, false)?;
        } else {
            self.large(name, stream, size)?;
        }
        Ok(self.cut)
    }

    /// Cuts bytes without looking into them.
    pub fn split_opaque(mut self, name: &str, stream: &mut dyn Read, size: u64) -> Result<Cut> {
        self.large(name, &mut stream.take(size), Some(size))?;
        Ok(self.cut)
    }

    /// Cuts the content of a compressed member, if that is a tar file.
    pub fn split_layer(mut self, format: Format, member: &Blob) -> Result<Cut> {
        let mut layer = Unpacker::new(self.pool.reader(&member.spans), format)?;
        let head = take(&mut layer, BLOCK)?;
        if header_of(&head).is_some() {
            self.tar(&mut head.as_slice().chain(layer), true)?;
        }
        Ok(self.cut)
    }

    fn tar(&mut self, stream: &mut dyn Read, is_nested: bool) -> Result<()> {
        let mut run = Gathering::default();
        loop {
            let block = take(stream, BLOCK)?;
            let Some((name, size)) = header_of(&block) else {
                // Layers often lack the end mark, but an image archive without it was cut.
                self.cut.is_short |= self.cut.is_archive && !is_nested && (block.len() as u64) < BLOCK;
                self.gather(&mut run, &block)?;
                break;
            };
            if run.name.is_empty() {
                run.name.clone_from(&name);
            }
            self.gather(&mut run, &block)?;
            let mut data = stream.take(size);
            self.member(&mut run, &name, &mut data, size, is_nested)?;
            self.cut.is_short |= data.limit() > 0 && !is_nested;
            self.gather(&mut run, &take(stream, size.wrapping_neg() % BLOCK)?)?;
        }
        loop {
            let rest = take(stream, LARGE)?;
            if rest.is_empty() {
                return self.store(&mut run);
            }
            self.gather(&mut run, &rest)?;
        }
    }

    fn member(
        &mut self,
        run: &mut Gathering,
        name: &str,
        data: &mut dyn Read,
        size: u64,
        is_nested: bool,
    ) -> Result<()> {
        if is_nested {
            return self.file(run, name, data, size);
        }
        self.cut.is_archive |= name == "manifest.json" || name == "index.json";
        let head = take(data, BLOCK)?;
        let data = &mut head.as_slice().chain(data);
        if header_of(&head).is_some() {
            return self.tar(data, true);
        }
        let format = Format::of_content(&head);
        if format == Format::Plain {
            return self.file(run, name, data, size);
        }
        // A compressed layer is always stored, so that its content can be cut later.
        let wanted_sizes = self.wanted_sizes.take();
        self.large(name, data, Some(size))?;
        self.wanted_sizes = wanted_sizes;
        self.cut.compressed_members.extend(self.cut.large_files.pop().map(|member| (format, member)));
        Ok(())
    }

    fn file(&mut self, run: &mut Gathering, name: &str, data: &mut dyn Read, size: u64) -> Result<()> {
        if size < LARGE {
            return self.gather(run, &take(data, size)?);
        }
        self.large(name, data, Some(size))
    }

    fn large(&mut self, name: &str, data: &mut dyn Read, size: Option<u64>) -> Result<()> {
        let whole = size.filter(|size| *size <= CHUNK_LIMIT);
        if whole.zip(self.wanted_sizes).is_some_and(|(size, wanted)| !wanted.contains(&size)) {
            crate::base::files::copy(data, &mut io::sink())?;
            return Ok(());
        }
        let first = self.cut.spans.len();
        loop {
            let span @ Span(chunk, _, size) = self.pool.add(data.take(whole.unwrap_or(PART)))?;
            if size == 0 {
                self.cut.large_files.push(Blob { name: name.to_owned(), spans: self.cut.spans[first..].to_vec() });
                return Ok(());
            }
            self.cut.spans.push(span);
            self.cut.sightings.push(Sighting::new(chunk, name));
        }
    }

    fn gather(&mut self, run: &mut Gathering, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let spans = &mut self.cut.spans;
        match run.waiting.last() {
            Some(&last) if last + 1 == spans.len() => spans[last].2 += bytes.len() as u64,
            _ => {
                run.waiting.push(spans.len());
                spans.push(Span(0, run.bytes.len() as u64, bytes.len() as u64));
            }
        }
        run.bytes.extend_from_slice(bytes);
        if run.bytes.len() >= RUN { self.store(run) } else { Ok(()) }
    }

    fn store(&mut self, run: &mut Gathering) -> Result<()> {
        let Gathering { name, bytes, waiting } = std::mem::take(run);
        if bytes.is_empty() {
            return Ok(());
        }
        let Span(chunk, ..) = self.pool.add(bytes.as_slice())?;
        for span in waiting {
            self.cut.spans[span].0 = chunk;
        }
        self.cut.sightings.push(Sighting::new(chunk, &format!("{name} and what follows")));
        Ok(())
    }
}

/// The next `size` bytes, or as many as are left.
pub(super) fn take(stream: &mut dyn Read, size: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(size as usize);
    stream.take(size).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The name and size in a tar header. Long names and other extensions count as members of their own.
fn header_of(block: &[u8]) -> Option<(String, u64)> {
    if block.len() as u64 != BLOCK || !block[257..].starts_with(b"ustar") {
        return None;
    }
    let header = tar::Header::from_byte_slice(block);
    let name = String::from_utf8_lossy(&header.path_bytes()).trim_start_matches("./").to_owned();
    Some((name, header.entry_size().ok()?))
}
