//! Compressing one piece.

use std::io::Write;

use serde::{Deserialize, Serialize};
use zstd::zstd_safe::CParameter;

use crate::base::error::bail;
use crate::model::node::ZSTD_WINDOW_LOG;
use crate::{Error, Result};

/// How hard to compress.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Compression {
    Fast,
    #[default]
    Default,
    Best,
}

impl Compression {
    /// Larger pieces compress better, but each core holds one in memory. None outgrows the node's window.
    pub(crate) fn piece_size(self) -> u64 {
        match self {
            Self::Fast | Self::Default => 16 << 20,
            Self::Best => 1 << ZSTD_WINDOW_LOG,
        }
    }

    /// A layer's pieces are compressed while it arrives, so smaller ones start sooner. They cost 0.8% in size.
    pub(crate) fn layer_piece_size(self) -> u64 {
        match self {
            Self::Fast | Self::Default => 4 << 20,
            Self::Best => self.piece_size(),
        }
    }

    pub(crate) fn setting(self, codec: Codec) -> Encoder {
        match (codec, self) {
            (Codec::Zstd, Self::Fast) => Encoder::Zstd(1),
            (Codec::Zstd, Self::Default) => Encoder::Zstd(6),
            (Codec::Zstd, Self::Best) => Encoder::Zstd(19),
            (Codec::Gzip, Self::Fast) => Encoder::Gzip(1),
            (Codec::Gzip, Self::Default) => Encoder::Gzip(3),
            (Codec::Gzip, Self::Best) => Encoder::Gzip(9),
        }
    }
}

impl std::str::FromStr for Compression {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "fast" => Ok(Self::Fast),
            "default" => Ok(Self::Default),
            "best" => Ok(Self::Best),
            _ => bail!("the levels are fast, default and best"),
        }
    }
}

/// A format whose streams can be joined end to end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Codec {
    Zstd,
    Gzip,
}

impl Codec {
    pub const ALL: [Self; 2] = [Self::Zstd, Self::Gzip];

    pub fn suffix(self) -> &'static str {
        match self {
            Self::Zstd => ".tar.zst",
            Self::Gzip => ".tar.gz",
        }
    }
}

/// A codec at one level.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Encoder {
    Zstd(i32),
    Gzip(u32),
}

impl Encoder {
    /// One zstd frame or gzip member. A fresh encoder on one thread makes the bytes the same everywhere.
    pub fn compress(self, raw: &[u8]) -> Result<Vec<u8>> {
        match self {
            Self::Zstd(level) => {
                let mut encoder = zstd::bulk::Compressor::new(level)?;
                encoder.set_parameter(CParameter::WindowLog(ZSTD_WINDOW_LOG))?;
                // A node checks no digests while it extracts, but it does check these.
                encoder.set_parameter(CParameter::ChecksumFlag(true))?;
                Ok(encoder.compress(raw)?)
            }
            Self::Gzip(level) => {
                let mut encoder =
                    flate2::write::GzEncoder::new(Vec::with_capacity(raw.len() / 2), flate2::Compression::new(level));
                encoder.write_all(raw)?;
                Ok(encoder.finish()?)
            }
        }
    }
}
