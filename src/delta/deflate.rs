//! Opening other people's deflate streams, so that their content travels as differences, and hints close them again.

use std::collections::{BTreeMap, BTreeSet};

use rke2_bindiff::deflate::{self, LOOKAHEAD, Reach, Start, gzip_header_size};

use super::index::{BASE_ALIGNMENT, Deflated, Piece, Span, size_of, slice};
use super::pool::Pool;
use super::sections;
use super::split::{Blob, Cut, Sighting, Splitter};
use super::{MAKE_MEMORY, SCAN_MEMORY, workers};
use crate::Result;
use crate::base::event::Reporter;
use crate::base::parallel;
use crate::io::archive::Format;

/// The pool has no deflated chunks. Until the delta is written, they are numbered from here.
pub(super) const FIRST_DEFLATED: usize = usize::MAX / 2;
/// About the most memory that the work on one piece of a stream takes.
pub(super) const DEFLATE_MEMORY: u64 = 64 << 20;
/// A smaller stream takes less room than what would be said about it.
const WORTH_OPENING: u64 = 2 << 10;
/// No gzip header is longer, unless its name or comment is absurd.
const GZIP_HEADER_LIMIT: u64 = 128 << 10;

/// A deflate stream inside a blob.
struct Stream {
    offset: u64,
    content: Vec<Span>,
    sightings: Vec<Sighting>,
}

/// A piece of a stream: where it lies in the blob, and its content with the history before that.
struct Part<'a> {
    blob: &'a Blob,
    offset: u64,
    size: u64,
    start: Start,
    text: Vec<Span>,
}

/// Replaces compressed bytes in the pieces with chunks that the far side deflates.
pub(super) struct Opener<'a> {
    pool: &'a Pool,
    report: &'a Reporter,
    in_old: &'a BTreeSet<usize>,
    pieces: &'a mut [Piece],
    /// The content of one may hold later ones, as a layer holds the debug data of its programs.
    pub deflated: Vec<Deflated>,
    pub sightings: Vec<Sighting>,
}

impl<'a> Opener<'a> {
    pub fn new(pool: &'a Pool, report: &'a Reporter, in_old: &'a BTreeSet<usize>, pieces: &'a mut [Piece]) -> Self {
        Self { pool, report, in_old, pieces, deflated: Vec::new(), sightings: Vec::new() }
    }

    /// Opens gzip files whose content has been cut already.
    pub fn open_files(&mut self, files: &[(Blob, Vec<Span>)]) -> Result<()> {
        let contents: BTreeMap<_, _> = files.iter().map(|(blob, content)| (&blob.spans, content)).collect();
        let mut found = Vec::new();
        for blob in self.travelling(files.iter().map(|(blob, _)| blob)) {
            let content = Cut { spans: contents[&blob.spans].clone(), ..Cut::default() };
            found.push((blob, Vec::from_iter(self.gzip_stream(blob, content)?)));
        }
        self.open("the gzip files", found)
    }

    /// Opens the gzip layers of these archives. Returns the large files inside them.
    pub fn open_layers(&mut self, archives: &[&Cut]) -> Result<Vec<Blob>> {
        let members = archives.iter().flat_map(|cut| &cut.compressed_members);
        let layers = self.travelling(members.filter(|(format, _)| *format == Format::Gzip).map(|(_, blob)| blob));
        if layers.is_empty() {
            return Ok(Vec::new());
        }
        let task = self.report.task("Reading the new layers", Some(layers.iter().map(|blob| blob.size()).sum()));
        let cuts = parallel::try_map(workers(MAKE_MEMORY, SCAN_MEMORY), &layers, |layer| {
            Splitter::new(self.pool, None).split_layer(Format::Gzip, layer).inspect(|_| task.advance(layer.size()))
        })?;
        drop(task);
        let mut files = Vec::new();
        let mut found = Vec::new();
        for (layer, mut cut) in layers.into_iter().zip(cuts) {
            files.append(&mut cut.large_files);
            found.push((layer, Vec::from_iter(self.gzip_stream(layer, cut)?)));
        }
        self.open("the layers", found).map(|()| files)
    }

    /// Opens the compressed sections of those files that are programs.
    pub fn open_programs<'b>(&mut self, files: impl Iterator<Item = &'b Blob>) -> Result<()> {
        let mut programs = Vec::new();
        for file in self.travelling(files) {
            programs.push((file, sections::compressed(self.pool, file)));
        }
        programs.retain(|(_, sections)| !sections.is_empty());
        if programs.is_empty() {
            return Ok(());
        }
        let task = self.report.task("Reading the new debug data", None);
        let mut found = Vec::new();
        for (program, sections) in programs {
            let streams = parallel::try_map(parallel::cores(), &sections, |section| {
                let content = &mut sections::inflate(self.pool.reader(&section.spans));
                let cut = Splitter::new(self.pool, None).split_opaque(&section.name, content, section.content_size)?;
                let sightings = cut.sightings.into_iter().map(|it| Sighting { is_debug_data: true, ..it }).collect();
                Ok(Stream { offset: section.offset, content: cut.spans, sightings })
            })?;
            found.push((program, streams));
        }
        drop(task);
        self.open("the debug data", found)
    }

    /// The pool's chunks that the pieces are made from, and the deflated ones.
    pub fn used(&self) -> BTreeSet<usize> {
        let mut used: BTreeSet<usize> = self.pieces.iter().flat_map(Piece::spans).map(|span| span.0).collect();
        for (number, deflated) in (FIRST_DEFLATED..).zip(&self.deflated) {
            if used.contains(&number) {
                used.extend(deflated.sources().map(|span| span.0));
            }
        }
        used
    }

    /// Each of the blobs once, unless nothing of it would be sent.
    fn travelling<'b>(&self, blobs: impl Iterator<Item = &'b Blob>) -> Vec<&'b Blob> {
        let lacking = &self.used() - self.in_old;
        let mut seen = BTreeSet::new();
        let large = blobs.filter(|blob| blob.size() >= WORTH_OPENING);
        large
            .filter(|blob| blob.spans.iter().any(|span| lacking.contains(&span.0)) && seen.insert(&blob.spans))
            .collect()
    }

    fn gzip_stream(&self, blob: &Blob, content: Cut) -> Result<Option<Stream>> {
        let header = self.pool.reader(&slice(&blob.spans, 0, GZIP_HEADER_LIMIT)).bytes()?;
        let Cut { spans: content, sightings, .. } = content;
        Ok(gzip_header_size(&header).map(|size| Stream { offset: size as u64, content, sightings }))
    }

    fn open(&mut self, what: &str, found: Vec<(&Blob, Vec<Stream>)>) -> Result<()> {
        let mut streams = Vec::new();
        for (blob, in_blob) in &found {
            streams.extend(in_blob.iter().map(|stream| (*blob, stream)));
        }
        if streams.is_empty() {
            return Ok(());
        }
        let size = streams.iter().map(|(_, stream)| size_of(&stream.content)).sum();
        let task = self.report.task(format!("Test-packing {what}"), Some(size));
        let workers = workers(MAKE_MEMORY, DEFLATE_MEMORY);
        let parts = parallel::try_map(workers, &streams, |(blob, stream)| self.parts(blob, stream))?;
        let hints = parallel::try_map(workers, &Vec::from_iter(parts.iter().flatten()), |part| {
            self.hints(part).inspect(|_| task.advance(size_of(&part.text) - part.start.history() as u64))
        })?;

        let mut hints = hints.into_iter();
        let mut proved: Vec<(Part, Span)> = Vec::new();
        for ((blob, stream), parts) in streams.into_iter().zip(parts) {
            let size: u64 = parts.iter().map(|part| part.size).sum();
            let good: Vec<_> = parts.into_iter().filter_map(|part| Some((part, hints.next()??))).collect();
            let saved: u64 = good.iter().map(|(part, Span(_, _, hints))| part.size - hints).sum();
            self.report.detail(format!("{:?}: {} bytes of hints for {size} of deflate", blob.name, size - saved));
            // The content has to travel too, and may be all new.
            if saved > size / 2 {
                self.sightings.extend(stream.sightings.iter().cloned());
                proved.extend(good);
            }
        }
        let mut replacements = BTreeMap::new();
        for in_blob in proved.chunk_by(|left, right| left.0.blob.spans == right.0.blob.spans) {
            self.replace(in_blob, &mut replacements)?;
        }
        self.substitute(&replacements);
        Ok(())
    }

    /// Cuts a stream between its blocks, as far as it is sound.
    fn parts<'b>(&self, blob: &'b Blob, stream: &Stream) -> Result<Vec<Part<'b>>> {
        let mut parts = Vec::new();
        let mut offset = stream.offset;
        let mut place = 0;
        let mut next = Some(Start::default()).filter(|_| !stream.content.is_empty());
        while let Some(start) = next {
            let bytes = self.pool.reader(&slice(&blob.spans, offset, LOOKAHEAD as u64)).bytes()?;
            let Some(Reach { size, content_size, next: after }) = deflate::measure(&bytes, start) else { break };
            let history = start.history() as u64;
            let text = slice(&stream.content, place - history, history + content_size as u64);
            if size_of(&text) < history + content_size as u64 {
                break;
            }
            parts.push(Part { blob, offset, size: size as u64, start, text });
            offset += size as u64;
            place += content_size as u64;
            next = after;
        }
        Ok(parts)
    }

    fn hints(&self, part: &Part) -> Result<Option<Span>> {
        let bytes = self.pool.reader(&slice(&part.blob.spans, part.offset, part.size + 1)).bytes()?;
        let hints = deflate::describe(&bytes, part.size as usize, part.start, &self.pool.reader(&part.text).bytes()?);
        hints.filter(|hints| (hints.len() as u64) < part.size).map(|hints| self.pool.add(hints.as_slice())).transpose()
    }

    /// Notes what stands for each chunk of one blob: its proved parts, and new chunks for what lies around them.
    fn replace(&mut self, parts: &[(Part, Span)], replacements: &mut BTreeMap<usize, Vec<Span>>) -> Result<()> {
        let blob = parts[0].0.blob;
        let mut spans = Vec::new();
        let mut done = 0;
        for (part, hints) in parts {
            // A stream in a damaged program may run into the next section.
            let Some(gap) = part.offset.checked_sub(done) else { continue };
            spans.extend(self.store(blob, done, gap)?);
            spans.push(Span(FIRST_DEFLATED + self.deflated.len(), 0, part.size));
            self.deflated.push(Deflated { text: part.text.clone(), hints: *hints, size: part.size });
            done = part.offset + part.size;
        }
        spans.extend(self.store(blob, done, blob.size() - done)?);
        self.sightings.extend(parts.iter().map(|(_, hints)| Sighting::new(hints.0, "hints")));

        let mut offset = 0;
        for &Span(chunk, _, size) in &blob.spans {
            if !self.in_old.contains(&chunk) {
                replacements.insert(chunk, slice(&spans, offset, size));
            }
            offset += size;
        }
        Ok(())
    }

    fn store(&mut self, blob: &Blob, offset: u64, size: u64) -> Result<Vec<Span>> {
        // The tables after a section, such as the symbols, must keep their words aligned.
        let lead = if size > WORTH_OPENING { offset.wrapping_neg() % BASE_ALIGNMENT } else { 0 };
        let bytes = &mut self.pool.reader(&slice(&blob.spans, offset, size));
        let mut spans = Vec::new();
        for size in [lead, size - lead] {
            let cut = Splitter::new(self.pool, None).split_opaque(&blob.name, bytes, size)?;
            self.sightings.extend(cut.sightings);
            spans.extend(cut.spans);
        }
        Ok(spans)
    }

    /// Only what came before the replacements is changed, so no chunk can come to depend on itself.
    fn substitute(&mut self, replacements: &BTreeMap<usize, Vec<Span>>) {
        let brought = replacements.values().flatten().filter_map(|span| span.0.checked_sub(FIRST_DEFLATED));
        let earlier = brought.min().unwrap_or(0);
        let in_deflated = self.deflated[..earlier].iter_mut().map(|deflated| &mut deflated.text);
        for spans in self.pieces.iter_mut().filter_map(Piece::spans_mut).chain(in_deflated) {
            for span @ Span(chunk, offset, size) in std::mem::take(spans) {
                match replacements.get(&chunk) {
                    Some(replacement) => spans.extend(slice(replacement, offset, size)),
                    None => spans.push(span),
                }
            }
        }
    }
}
