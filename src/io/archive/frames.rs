//! Undoing a stream's compression, while noting where its zstd frames or gzip members end.

use std::io::{self, BufRead, BufReader, Read};

use flate2::{Decompress, FlushDecompress, Status};
use zstd::stream::raw::Operation;

use super::format::decompress;
use crate::base::files::BUFFER;
use crate::model::format::Format;

const LONGEST_ZSTD_HEADER: usize = 18;

/// One frame or member: where it lies in the file, and where its content lies in the whole content.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Frame {
    pub offset: u64,
    pub size: u64,
    pub content_offset: u64,
    pub content_size: u64,
}

impl Frame {
    pub fn end(&self) -> u64 {
        self.offset + self.size
    }

    pub fn content_end(&self) -> u64 {
        self.content_offset + self.content_size
    }
}

enum Decoder {
    Zstd(zstd::stream::raw::Decoder<'static>),
    Gzip(Decompress),
}

enum Input<'a> {
    Framed(BufReader<Box<dyn Read + 'a>>, Decoder),
    Other(Box<dyn Read + 'a>),
}

/// A reader of the content. Damage ends the stream, and is kept for the caller to judge.
pub(crate) struct Unpacker<'a> {
    input: Input<'a>,
    open: Frame,
    /// The first bytes of the open frame.
    header: Vec<u8>,
    pub frames: Vec<Frame>,
    /// The largest that any zstd frame declares.
    pub window: u64,
    pub damage: Option<io::Error>,
}

impl<'a> Unpacker<'a> {
    pub fn new(input: impl Read + 'a, format: Format) -> crate::Result<Self> {
        let input: Box<dyn Read> = Box::new(input);
        let input = match format {
            Format::Zstd => Input::framed(input, Decoder::Zstd(zstd::stream::raw::Decoder::new()?)),
            Format::Gzip => Input::framed(input, Decoder::Gzip(Decompress::new_gzip(15))),
            Format::Plain => Input::Other(input),
            Format::Bzip2 | Format::Lz4 => Input::Other(decompress(input)?.1),
        };
        Ok(Self { input, open: Frame::default(), header: Vec::new(), frames: Vec::new(), window: 0, damage: None })
    }

    fn unpack(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let (input, decoder) = match &mut self.input {
                Input::Framed(input, decoder) => (input, decoder),
                Input::Other(reader) => return reader.read(buffer),
            };
            let packed = input.fill_buf()?;
            if packed.is_empty() && self.open.size == 0 {
                return Ok(0);
            }
            // The header comes first, because the decoder gives up on a window that is far too large.
            self.header.truncate(self.open.size as usize);
            self.header.extend(packed.iter().take(LONGEST_ZSTD_HEADER - self.header.len()));
            self.window = self.window.max(window(&self.header).unwrap_or(0));
            let (taken, made, is_end) = decoder.run(packed, buffer)?;
            input.consume(taken);
            self.open.size += taken as u64;
            self.open.content_size += made as u64;
            if is_end {
                self.close_frame();
            } else if taken + made == 0 {
                return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "it is cut short"));
            }
            if made > 0 {
                return Ok(made);
            }
        }
    }

    fn close_frame(&mut self) {
        let done = self.open;
        self.open = Frame { offset: done.end(), content_offset: done.content_end(), ..Frame::default() };
        // Others write a frame for every few kilobytes. Taking several as one keeps the list short.
        let is_crowded = self.frames.len() as u64 > 1024 + done.content_end() / (128 << 10);
        match self.frames.last_mut() {
            Some(last) if is_crowded => {
                last.size += done.size;
                last.content_size += done.content_size;
            }
            _ => self.frames.push(done),
        }
    }
}

impl Read for Unpacker<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.damage.is_some() || buffer.is_empty() {
            return Ok(0);
        }
        self.unpack(buffer).or_else(|error| {
            self.damage = Some(error);
            Ok(0)
        })
    }
}

impl<'a> Input<'a> {
    fn framed(input: Box<dyn Read + 'a>, decoder: Decoder) -> Self {
        Self::Framed(BufReader::with_capacity(BUFFER, input), decoder)
    }
}

impl Decoder {
    /// How many bytes it took and made, and whether that ended a frame.
    fn run(&mut self, input: &[u8], output: &mut [u8]) -> io::Result<(usize, usize, bool)> {
        match self {
            Self::Zstd(decoder) => {
                let status = decoder.run_on_buffers(input, output)?;
                Ok((status.bytes_read, status.bytes_written, status.remaining == 0))
            }
            Self::Gzip(decoder) => {
                let made_before = decoder.total_out();
                let taken_before = decoder.total_in();
                let is_end = decoder.decompress(input, output, FlushDecompress::None)? == Status::StreamEnd;
                let taken = decoder.total_in() - taken_before;
                let made = decoder.total_out() - made_before;
                if is_end {
                    *decoder = Decompress::new_gzip(15);
                }
                Ok((taken as usize, made as usize, is_end))
            }
        }
    }
}

/// The memory that a zstd frame's header asks for (RFC 8878, 3.1.1.1).
fn window(header: &[u8]) -> Option<u64> {
    let [0x28, 0xb5, 0x2f, 0xfd, flags, rest @ ..] = header else { return None };
    if flags & 0x20 == 0 {
        let descriptor = u64::from(*rest.first()?);
        let base = 1 << (10 + (descriptor >> 3));
        return Some(base + base / 8 * (descriptor & 7));
    }
    // A single segment has no window of its own: all of its content is the window.
    let dictionary_id = (1 << (flags & 3)) / 2;
    let size = rest.get(dictionary_id..)?.get(..1 << (flags >> 6))?;
    Some(size.iter().rev().fold(0, |size, byte| size << 8 | u64::from(*byte)))
}
