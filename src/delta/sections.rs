//! The compressed sections of programs. Go's linker compresses the debug data of ELF and PE programs by default.

use std::io::{self, Read};

use object::read::{ReadCache, ReadCacheOps};
use object::{CompressionFormat, Object, ObjectSection};

use super::index::{Span, size_of, slice};
use super::pool::{Joined, Pool};
use super::split::Blob;
use crate::io::exe::ELF_MAGIC;

/// The older way to mark a section, and the only one in a PE program: this word, and eight bytes with the size.
const MARK: &[u8] = b"ZLIB";
const MARK_SIZE: u64 = 12;
const ZLIB_HEADER: u64 = 2;

pub(super) struct Section {
    /// With that of its program.
    pub name: String,
    /// Where its deflate stream starts in the program.
    pub offset: u64,
    pub spans: Vec<Span>,
    pub content_size: u64,
}

/// In the order of the file. None for what is not a sound program.
pub(super) fn compressed(pool: &Pool, file: &Blob) -> Vec<Section> {
    let head = bytes_at(pool, file, 0, 4);
    if !head.starts_with(ELF_MAGIC) && !head.starts_with(b"MZ") {
        return Vec::new();
    }
    let cache = ReadCache::new(Cursor { pool, file, at: 0 });
    let Ok(program) = object::File::parse(&cache) else { return Vec::new() };
    let mut sections = Vec::new();
    for section in program.sections() {
        let (Ok(name), Ok(range)) = (section.name(), section.compressed_file_range()) else { continue };
        let mark = bytes_at(pool, file, range.offset, MARK_SIZE);
        let (skipped, content_size) = match mark.strip_prefix(MARK).and_then(|size| size.try_into().ok()) {
            Some(size) if name.starts_with(".zdebug") => (MARK_SIZE + ZLIB_HEADER, u64::from_be_bytes(size)),
            _ if range.format == CompressionFormat::Zlib => (ZLIB_HEADER, range.uncompressed_size),
            _ => continue,
        };
        let offset = range.offset.saturating_add(skipped);
        let spans = slice(&file.spans, offset, range.compressed_size.saturating_sub(skipped));
        sections.push(Section { name: format!("{} {name}", file.name), offset, spans, content_size });
    }
    sections.sort_by_key(|section| section.offset);
    sections.dedup_by(|later, earlier| later.offset < earlier.offset + size_of(&earlier.spans));
    sections
}

/// The content of a deflate stream, as far as that is sound.
pub(super) fn inflate(stream: Joined) -> impl Read {
    UntilDamage(flate2::read::DeflateDecoder::new(stream))
}

struct UntilDamage<R>(R);

impl<R: Read> Read for UntilDamage<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).or_else(|error| if error.raw_os_error().is_some() { Err(error) } else { Ok(0) })
    }
}

fn bytes_at(pool: &Pool, file: &Blob, offset: u64, size: u64) -> Vec<u8> {
    pool.reader(&slice(&file.spans, offset, size)).bytes().unwrap_or_default()
}

/// Lets `object` read only the headers and tables of a program.
struct Cursor<'a> {
    pool: &'a Pool,
    file: &'a Blob,
    at: u64,
}

impl ReadCacheOps for Cursor<'_> {
    fn len(&mut self) -> Result<u64, ()> {
        Ok(self.file.size())
    }

    fn seek(&mut self, at: u64) -> Result<u64, ()> {
        self.at = at;
        Ok(at)
    }

    fn read(&mut self, buffer: &mut [u8]) -> Result<usize, ()> {
        let size = self.file.size().saturating_sub(self.at).min(buffer.len() as u64) as usize;
        self.read_exact(&mut buffer[..size]).map(|()| size)
    }

    fn read_exact(&mut self, buffer: &mut [u8]) -> Result<(), ()> {
        let spans = slice(&self.file.spans, self.at, buffer.len() as u64);
        self.at = self.at.saturating_add(buffer.len() as u64);
        self.pool.reader(&spans).read_exact(buffer).map_err(drop)
    }
}
