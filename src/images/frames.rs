//! An archive that is joined from many zstd frames or gzip members, as this tool's are.
//!
//! A registry wants compressed layers. The frames that lie wholly inside an uncompressed layer are that layer's
//! compressed form already, so only a frame that it shares with its neighbours has to be compressed again.

use std::fs::Metadata;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use crate::Result;
use crate::base::error::bail;
use crate::base::files;
use crate::base::fingerprint::Fingerprint;
use crate::io::archive::{Format, Frame, Unpacker, decompress};
use crate::io::pack::{Codec, Compression};
use crate::io::store::{Blob, Store};
use crate::model::node::ZSTD_WINDOW_LOG;

/// The most that one of our frames holds.
const FRAME_LIMIT: u64 = 1 << ZSTD_WINDOW_LOG;

pub(super) struct JoinedArchive {
    path: PathBuf,
    before_reading: Metadata,
    codec: Codec,
    /// They are known once the archive has been read through.
    pub frames: OnceLock<Vec<Frame>>,
}

impl JoinedArchive {
    /// Nothing unless another frame follows a first one that is no larger than ours.
    pub fn at(path: &Path, before_reading: Metadata, format: Format) -> Result<Option<Self>> {
        let codec = match format {
            Format::Zstd => Codec::Zstd,
            Format::Gzip => Codec::Gzip,
            _ => return Ok(None),
        };
        let mut start = Unpacker::new(fs_err::File::open(path)?, format)?.take(FRAME_LIMIT + 1);
        let mut buffer = vec![0; files::BUFFER];
        while start.get_ref().frames.is_empty() && start.read(&mut buffer)? > 0 {}
        let is_joined = start.get_ref().frames.first().is_some_and(|first| first.end() < before_reading.len());
        Ok(is_joined.then(|| Self { path: path.to_owned(), before_reading, codec, frames: OnceLock::new() }))
    }

    fn open(&self, offset: u64, size: u64) -> Result<impl Read + use<>> {
        let mut file = fs_err::File::open(&self.path)?;
        file.seek(SeekFrom::Start(offset))?;
        Ok(file.take(size))
    }

    fn check_unchanged(&self) -> Result<()> {
        if Fingerprint::of(&fs_err::metadata(&self.path)?) != Fingerprint::of(&self.before_reading) {
            bail!("{} changed while it was in use", self.path.display(); "run the command again");
        }
        Ok(())
    }
}

/// An uncompressed layer, by its place in the archive's content.
#[derive(Clone)]
pub(crate) struct FramedLayer {
    archive: Arc<JoinedArchive>,
    offset: u64,
    pub(super) size: u64,
    /// Each form is made once, however many images share the layer.
    packed: Arc<OnceLock<Result<Blob>>>,
    unpacked: Arc<OnceLock<Result<Blob>>>,
}

impl FramedLayer {
    pub(super) fn new(archive: &Arc<JoinedArchive>, offset: u64, size: u64) -> Self {
        Self { archive: Arc::clone(archive), offset, size, packed: Arc::default(), unpacked: Arc::default() }
    }

    pub fn codec(&self) -> Codec {
        self.archive.codec
    }

    /// The layer under the archive's own compression. If it fills its frames, it is used where it lies.
    pub fn packed(&self, store: &Store) -> Result<Blob> {
        self.packed.get_or_init(|| self.pack(store)).clone()
    }

    pub fn unpacked(&self, store: &Store) -> Result<Blob> {
        self.unpacked.get_or_init(|| self.unpack(store)).clone()
    }

    fn pack(&self, store: &Store) -> Result<Blob> {
        let JoinedArchive { path, before_reading, .. } = self.archive.as_ref();
        let frames = self.frames();
        if let (Some(first), Some(last)) = (frames.first(), frames.last())
            && last.content_end() - first.content_offset == self.size
        {
            let bytes = self.archive.open(first.offset, last.end() - first.offset)?;
            return Blob::in_place(path, before_reading, first.offset, bytes);
        }
        store.insert_with(|output| {
            for frame in frames {
                if frame.content_offset >= self.offset && frame.content_end() <= self.offset + self.size {
                    files::copy(self.archive.open(frame.offset, frame.size)?, output)?;
                } else {
                    self.compress_again(frame, output)?;
                }
            }
            self.archive.check_unchanged()
        })
    }

    fn unpack(&self, store: &Store) -> Result<Blob> {
        store.insert_with(|output| {
            for frame in self.frames() {
                files::copy(self.own_part(frame)?, output)?;
            }
            self.archive.check_unchanged()
        })
    }

    /// Those that hold any of it.
    fn frames(&self) -> &[Frame] {
        let all = self.archive.frames.get().map_or(&[][..], Vec::as_slice);
        let start = all.partition_point(|frame| frame.content_end() <= self.offset);
        &all[start..all.partition_point(|frame| frame.content_offset < self.offset + self.size)]
    }

    fn own_part(&self, frame: &Frame) -> Result<impl Read + use<>> {
        let mut content = decompress(self.archive.open(frame.offset, frame.size)?)?.1;
        let start = self.offset.max(frame.content_offset);
        io::copy(&mut content.by_ref().take(start - frame.content_offset), &mut io::sink())?;
        Ok(content.take(self.offset + self.size - start))
    }

    fn compress_again(&self, frame: &Frame, output: &mut dyn Write) -> Result<()> {
        let mut content = self.own_part(frame)?;
        let mut piece = Vec::new();
        while content.by_ref().take(FRAME_LIMIT).read_to_end(&mut piece)? > 0 {
            output.write_all(&Compression::Default.setting(self.codec()).compress(&piece)?)?;
            piece.clear();
        }
        Ok(())
    }
}
