//! Cutting a stream into chunks.
//!
//! The far side finds chunks by cutting OLD in the same way, so these rules are part of the format. Any stream can be
//! cut, and its spans always give back every byte, whatever is wrong with it as a tar file.

use std::collections::BTreeSet;
use std::io::{self, Read};

use super::index::{CHUNK_LIMIT, Span};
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
    /// Whether it lies inside a member that is a tar file too, such as a layer.
    pub is_nested: bool,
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
    has_docker_list: bool,
    has_oci_index: bool,
    compressed_members: Vec<(Format, Vec<Span>)>,
}

impl Cut {
    /// Whether it is a docker archive with compressed layers, and no manifest holds those to their digests.
    pub fn has_free_layers(&self) -> bool {
        self.has_docker_list && !self.has_oci_index && !self.compressed_members.is_empty()
    }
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
            self.large(name, stream, size, false)?;
        }
        Ok(self.cut)
    }

    /// Cuts bytes without looking into them.
    pub fn split_opaque(mut self, name: &str, stream: &mut dyn Read, size: u64) -> Result<Cut> {
        self.large(name, stream, Some(size), false)?;
        Ok(self.cut)
    }

    /// The chunks inside the compressed layers of `outer`.
    pub fn split_layers(mut self, outer: &Cut) -> Result<Vec<Sighting>> {
        for (format, spans) in &outer.compressed_members {
            let mut layer = Unpacker::new(self.pool.reader(spans), *format)?;
            let head = take(&mut layer, BLOCK)?;
            if header_of(&head).is_some() {
                self.tar(&mut head.as_slice().chain(layer), true)?;
            }
        }
        Ok(self.cut.sightings)
    }

    fn tar(&mut self, stream: &mut dyn Read, is_nested: bool) -> Result<()> {
        let mut run = Gathering::default();
        loop {
            let block = take(stream, BLOCK)?;
            let Some((name, size)) = header_of(&block) else {
                // Layers often lack the end mark, but an image archive without it was cut.
                let is_archive = !is_nested && (self.cut.has_docker_list || self.cut.has_oci_index);
                self.cut.is_short |= is_archive && (block.len() as u64) < BLOCK;
                self.gather(&mut run, &block, is_nested)?;
                break;
            };
            if run.name.is_empty() {
                run.name.clone_from(&name);
            }
            self.gather(&mut run, &block, is_nested)?;
            let mut data = stream.take(size);
            self.member(&mut run, &name, &mut data, size, is_nested)?;
            self.cut.is_short |= data.limit() > 0 && !is_nested;
            self.gather(&mut run, &take(stream, size.wrapping_neg() % BLOCK)?, is_nested)?;
        }
        loop {
            let rest = take(stream, LARGE)?;
            if rest.is_empty() {
                return self.store(&mut run, is_nested);
            }
            self.gather(&mut run, &rest, is_nested)?;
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
            return self.file(run, name, data, size, true);
        }
        self.cut.has_docker_list |= name == "manifest.json";
        self.cut.has_oci_index |= name == "index.json";
        let head = take(data, BLOCK)?;
        let data = &mut head.as_slice().chain(data);
        if header_of(&head).is_some() {
            return self.tar(data, true);
        }
        let format = Format::of_content(&head);
        if format == Format::Plain {
            return self.file(run, name, data, size, false);
        }
        // A compressed layer is always stored, so that its content can be cut later.
        let (first, wanted_sizes) = (self.cut.spans.len(), self.wanted_sizes.take());
        self.large(name, data, Some(size), false)?;
        self.wanted_sizes = wanted_sizes;
        self.cut.compressed_members.push((format, self.cut.spans[first..].to_vec()));
        Ok(())
    }

    fn file(&mut self, run: &mut Gathering, name: &str, data: &mut dyn Read, size: u64, is_nested: bool) -> Result<()> {
        if size < LARGE {
            return self.gather(run, &take(data, size)?, is_nested);
        }
        self.large(name, data, Some(size), is_nested)
    }

    fn large(&mut self, name: &str, data: &mut dyn Read, size: Option<u64>, is_nested: bool) -> Result<()> {
        let whole = size.filter(|size| *size <= CHUNK_LIMIT);
        if whole.zip(self.wanted_sizes).is_some_and(|(size, wanted)| !wanted.contains(&size)) {
            crate::base::files::copy(data, &mut io::sink())?;
            return Ok(());
        }
        loop {
            let span @ Span(chunk, _, size) = self.pool.add(data.take(whole.unwrap_or(PART)))?;
            if size == 0 {
                return Ok(());
            }
            self.cut.spans.push(span);
            self.cut.sightings.push(Sighting { chunk, name: name.to_owned(), is_nested });
        }
    }

    fn gather(&mut self, run: &mut Gathering, bytes: &[u8], is_nested: bool) -> Result<()> {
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
        if run.bytes.len() >= RUN { self.store(run, is_nested) } else { Ok(()) }
    }

    fn store(&mut self, run: &mut Gathering, is_nested: bool) -> Result<()> {
        let Gathering { name, bytes, waiting } = std::mem::take(run);
        if bytes.is_empty() {
            return Ok(());
        }
        let Span(chunk, ..) = self.pool.add(bytes.as_slice())?;
        for span in waiting {
            self.cut.spans[span].0 = chunk;
        }
        self.cut.sightings.push(Sighting { chunk, name: format!("{name} and what follows"), is_nested });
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
