//! A `.tar.gz` that is joined from many gzip members, as this tool's are.
//!
//! A registry wants gzip layers. The members that lie wholly inside an uncompressed layer are that layer's gzip
//! already, so only the two members at its ends have to be compressed again.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;

use crate::Result;
use crate::base::error::bail;
use crate::base::files;
use crate::base::fingerprint::Fingerprint;
use crate::io::archive::{Frame, decompress};
use crate::model::node::ZSTD_WINDOW_LOG;

/// Whether the first member is no larger than one of our pieces, and another follows it.
pub(super) fn is_joined(path: &Path) -> Result<bool> {
    let mut first = GzDecoder::new(BufReader::new(File::open(path)?)).take(1 << ZSTD_WINDOW_LOG);
    let has_ended = io::copy(&mut first, &mut io::sink()).is_ok() && first.limit() > 0;
    Ok(has_ended && !first.into_inner().into_inner().fill_buf()?.is_empty())
}

/// The archive, and its members once it has been read through.
pub(super) struct JoinedGzip {
    pub path: PathBuf,
    pub before_reading: Fingerprint,
    pub members: OnceLock<Vec<Frame>>,
}

/// A stretch of the archive's uncompressed stream.
#[derive(Clone)]
pub(crate) struct GzipStretch {
    pub(super) archive: Arc<JoinedGzip>,
    pub(super) offset: u64,
    pub(super) size: u64,
}

impl GzipStretch {
    pub fn write_gzip(&self, output: &mut dyn Write) -> Result<()> {
        let JoinedGzip { path, before_reading, members } = self.archive.as_ref();
        let mut file = fs_err::File::open(path)?;
        for member in members.get().into_iter().flatten() {
            let start = self.offset.max(member.content_offset);
            let size = (self.offset + self.size).min(member.content_end()).saturating_sub(start);
            if size == 0 {
                continue;
            }
            file.seek(SeekFrom::Start(member.offset))?;
            let stored = (&file).take(member.size);
            if size == member.content_size {
                files::copy(stored, output)?;
            } else {
                let mut content = decompress(stored)?.1;
                io::copy(&mut content.by_ref().take(start - member.content_offset), &mut io::sink())?;
                let mut encoder = GzEncoder::new(&mut *output, flate2::Compression::new(3));
                files::copy(content.take(size), &mut encoder)?;
                encoder.finish()?;
            }
        }
        if Fingerprint::of(&file.metadata()?) != *before_reading {
            bail!("{} changed while it was in use", path.display(); "run the command again");
        }
        Ok(())
    }
}
