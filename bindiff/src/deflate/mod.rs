//! Making someone else's deflate stream again, to the bit, from its content and a few hints.
//!
//! A stream is cut between blocks into pieces, which can be worked on apart. For each piece, a model of a well-known
//! compressor predicts the matches, and the frequencies of those predict the Huffman codes. The hints say where the
//! stream differs from that. So any stream can be described, and one from a known compressor costs next to nothing.

mod block;
mod chains;
mod codes;
mod hints;
mod huffman;
mod model;
mod read;
mod tables;
#[cfg(test)]
mod tests;
mod write;

use std::io;

pub use block::{CONTENT_LIMIT, HISTORY, Start};
pub use read::{LOOKAHEAD, gzip_header_size};

use crate::coder::{Reader, Writer};
use block::Piece;
use model::Model;

/// How far one piece reaches.
pub struct Reach {
    /// In whole bytes. A byte that two pieces share belongs to the second.
    pub size: usize,
    pub content_size: usize,
    /// None at the end of the stream.
    pub next: Option<Start>,
}

/// Finds the end of the piece that `bytes` start with. They should be [`LOOKAHEAD`] long, or all that is left.
///
/// A stream goes on through the members of a gzip file. None means damage, or a block that is too large.
pub fn measure(bytes: &[u8], start: Start) -> Option<Reach> {
    let (piece, size, next) = read::piece(bytes, start)?;
    Some(Reach { size, content_size: piece.content_size(), next })
}

/// The hints for a piece, proved by following them. None if they would not give the same bytes.
///
/// `bytes` are the `size` of the piece and one more. `text` is the piece's content, after [`Start::history`] bytes of what
/// came before.
pub fn describe(bytes: &[u8], size: usize, start: Start, text: &[u8]) -> Option<Vec<u8>> {
    let (mut piece, ..) = read::piece(bytes, start)?;
    if start.history() + piece.content_size() != text.len() {
        return None;
    }
    let mut writer = Writer::new();
    let (model, predicted) = Model::choose(&piece, text);
    hints::code_outline(&mut writer, &mut piece, model, size)?;
    hints::code_blocks(&mut writer, &mut piece, text, &predicted)?;
    let hints = writer.finish();

    // The prediction takes most of the time, and follows from the outline alone. So it is not made twice.
    let mut reader = Reader::new(&hints);
    let mut copy = Piece::default();
    let same_model = hints::code_outline(&mut reader, &mut copy, Model::default(), size)? == model;
    let same_outline = same_model && copy.start == piece.start && copy.members() == piece.members();
    hints::code_blocks(&mut reader, &mut copy, text, &predicted)?;
    (same_outline && write::piece(&copy, text) == bytes.get(..size)?).then_some(hints)
}

/// The `size` bytes of a piece. Time and memory are bounded by the sizes, whatever the hints hold.
///
/// Not all damage is noticed, so check the result.
pub fn rebuild(text: &[u8], hints: &[u8], size: usize) -> io::Result<Vec<u8>> {
    let bytes = follow(text, hints, size).filter(|bytes| bytes.len() == size);
    bytes.ok_or_else(|| io::Error::new(io::ErrorKind::InvalidData, "a deflate stream does not fit its content"))
}

fn follow(text: &[u8], hints: &[u8], size: usize) -> Option<Vec<u8>> {
    let mut reader = Reader::new(hints);
    let mut piece = Piece::default();
    let model = hints::code_outline(&mut reader, &mut piece, Model::default(), size)?;
    if piece.start.history() + piece.content_size() != text.len() {
        return None;
    }
    let predicted = model.predict(&piece, text);
    hints::code_blocks(&mut reader, &mut piece, text, &predicted)?;
    Some(write::piece(&piece, text))
}
