//! Getting one layer into the cache, as it is or unpacked.

use std::io::{BufRead, BufReader, Read};
use std::sync::mpsc::Sender;

use super::image::Part;
use super::source::ImageSource;
use super::stored::Stored;
use crate::Result;
use crate::base::digest::{Digest, Hashing};
use crate::base::error::{Context, bail};
use crate::io::archive::{Format, decompress};
use crate::io::net;
use crate::io::pack::Content;
use crate::io::session::Session;
use crate::io::store::Blob;

/// A smaller layer is unpacked once it has arrived.
const WORTH_FOLLOWING: u64 = 1 << 20;

/// A compressed layer is little more than copied into an archive, which is quickest in pieces that fit a core's cache.
const COPIED_PIECE: u64 = 1 << 20;

pub(super) struct LayerFetcher<'a> {
    pub session: &'a Session,
    pub cutting: Option<Cutting<'a>>,
}

/// Keeps an uncompressed layer as pieces of one size. Each is a blob, so it can be compressed before the rest of the
/// layer is there, and a layer that turns out to be false leaves nothing false in the cache.
pub(super) struct Cutting<'a> {
    pub size: u64,
    pub finished: &'a Sender<Blob>,
}

impl LayerFetcher<'_> {
    /// `wanted` is the layer's own digest, or its diff ID.
    pub fn fetch(&self, source: &ImageSource, layer: &Part, wanted: Digest) -> Result<Stored> {
        let pieces = if wanted == layer.digest {
            self.cut(source.blob(layer)?)?
        } else if let Some(blob) = self.session.store.blob(wanted) {
            self.cut(blob)?
        } else if let Some(pieces) = self.known_pieces(wanted) {
            pieces
        } else {
            self.fetch_and_unpack(source, layer, wanted)?
        };
        if let [whole] = pieces.as_slice() {
            return self.stored_whole(whole);
        }
        let mut content = Content::default();
        for piece in &pieces {
            content.append(piece);
        }
        Ok(Stored::Joined(content))
    }

    fn stored_whole(&self, blob: &Blob) -> Result<Stored> {
        if self.cutting.is_none() || blob.size <= COPIED_PIECE || Format::of_content(&blob.head(4)?) == Format::Plain {
            return Ok(Stored::Blob(blob.clone()));
        }
        let mut content = Content::default();
        for offset in (0..blob.size).step_by(COPIED_PIECE as usize) {
            content.append_range(blob, offset, COPIED_PIECE.min(blob.size - offset));
        }
        Ok(Stored::Joined(content))
    }

    fn piece_size(&self) -> u64 {
        self.cutting.as_ref().map_or(u64::MAX, |cutting| cutting.size)
    }

    /// The pieces that unpacking would have given, so that an archive does not depend on where its layers came from.
    fn cut(&self, blob: Blob) -> Result<Vec<Blob>> {
        let size = self.piece_size();
        if blob.size <= size || Format::of_content(&blob.head(4)?) != Format::Plain {
            return Ok(vec![blob]);
        }
        (0..blob.size.div_ceil(size)).map(|index| Ok(self.hand_over(blob.part(index * size, size)?))).collect()
    }

    fn hand_over(&self, piece: Blob) -> Blob {
        if let Some(cutting) = self.cutting.as_ref().filter(|_| Content::is_packed_alone(piece.size)) {
            let _ = cutting.finished.send(piece.clone());
        }
        piece
    }

    fn known_pieces(&self, diff_id: Digest) -> Option<Vec<Blob>> {
        let store = &self.session.store;
        let digests: Vec<Digest> = store.note(&("layer pieces", diff_id, self.piece_size()))?;
        digests.into_iter().map(|digest| store.blob(digest)).collect()
    }

    fn fetch_and_unpack(&self, source: &ImageSource, layer: &Part, diff_id: Digest) -> Result<Vec<Blob>> {
        let store = &self.session.store;
        let label = format!("the layer {} of {}", layer.digest, source.name);
        let mut early = None;
        if layer.size() >= WORTH_FOLLOWING {
            early = net::follow(store, layer.digest, || source.blob(layer), |bytes| self.unpack(bytes).ok())?;
        }
        let (found, pieces) = match early {
            Some((found, pieces)) if found == diff_id => (found, pieces),
            _ => {
                let blob = source.blob(layer)?;
                let _task = self.session.report.task(format!("Unpacking {}", source.name), None);
                self.unpack(&mut blob.open()?).context(|| format!("cannot unpack {label}"))?
            }
        };
        if found != diff_id {
            bail!(
                "{label} unpacks to {found}, but the image's config says {diff_id}";
                "the image is damaged at its source"
            );
        }
        let digests: Vec<Digest> = pieces.iter().map(|piece| piece.digest).collect();
        store.set_note(&("layer pieces", diff_id, self.piece_size()), &digests);
        Ok(pieces)
    }

    /// The digest of the content, and its pieces.
    fn unpack(&self, packed: &mut dyn Read) -> Result<(Digest, Vec<Blob>)> {
        let mut content = BufReader::new(Hashing::new(decompress(packed)?.1));
        let mut pieces = Vec::new();
        while !content.fill_buf()?.is_empty() {
            pieces.push(self.hand_over(self.session.store.insert(content.by_ref().take(self.piece_size()))?));
        }
        Ok((content.get_ref().digest(), pieces))
    }
}
