//! Where the bytes of a config or layer can be had.

use super::frames::FramedLayer;
use crate::io::pack::Content;
use crate::io::store::Blob;

#[derive(Clone)]
pub(crate) enum Stored {
    /// They are missing, were not kept, or have not been fetched yet.
    Nowhere,
    Blob(Blob),
    /// They are put together from other files, like the layer of a runtime image.
    Joined(Content),
    /// They were left in their archive, from which they are quicker to take compressed.
    InFrames(FramedLayer),
}

impl Stored {
    pub fn size(&self) -> u64 {
        match self {
            Self::Nowhere => 0,
            Self::Blob(blob) => blob.size,
            Self::Joined(content) => content.size(),
            Self::InFrames(layer) => layer.size,
        }
    }
}
