//! Making NEW on the far side.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;

use super::base::OldFiles;
use super::chunks::{Unpacking, extents_of};
use super::container::Delta;
use super::index::{Method, NewFile, Piece, Span, size_of, slice, total};
use super::pieces::packing_memory;
use super::pool::{Extent, Joined, Pool};
use super::scan::content_of;
use super::{APPLY_MEMORY, SCAN_MEMORY, workers};
use crate::base::digest::Digest;
use crate::base::error::{Context, bail};
use crate::base::event::Reporter;
use crate::base::files;
use crate::base::parallel;
use crate::io::archive::Format;
use crate::io::output::OutputFile;
use crate::io::pack::{Codec, Compression, ENCODERS, Encoder};
use crate::{Error, Result};

pub(crate) struct Rebuild<'a> {
    pub report: &'a Reporter,
    pub delta: &'a Delta,
    pub old: &'a Path,
    /// An empty folder, which gets the files under their paths. It also holds the scratch files.
    pub folder: &'a Path,
    /// The compression that a lone, repacked archive is to have.
    pub compression: Option<Format>,
    /// Whether to accept other compressed bytes for the same content.
    pub may_recompress: bool,
}

/// A piece to compress, and the size that it must then have.
type Packing = (Encoder, Vec<Span>, Option<u64>);

impl Rebuild<'_> {
    /// Writes and verifies every file, and returns them in the order of the index.
    pub fn run(&self) -> Result<Vec<OutputFile>> {
        let index = &self.delta.index;
        let old = OldFiles::check(self.old, index, self.report)?;
        self.check_room()?;
        let pool = Pool::new(self.folder);
        let chunks =
            Unpacking { report: self.report, delta: self.delta }.all_chunks(&pool, old.chunks(&pool, self.report)?)?;
        let originals = self.originals(&old)?;
        let packed = self.pack(&pool, &chunks, &originals)?;

        for folder in &index.folders {
            fs_err::create_dir_all(self.folder.join(folder))?;
        }
        let task = self.report.task("Writing and verifying", Some(total(index.files.iter().map(|file| file.size))));
        parallel::try_map(workers(APPLY_MEMORY, SCAN_MEMORY), &index.files, |file| {
            let written = match originals.get(&file.path) {
                Some(original) => self.write(file, vec![Extent::of_file(original)?], Format::Plain),
                None => self.write(file, self.parts(file, &old, &chunks, &packed)?, self.still_to_apply(file)),
            };
            let path = written.context(|| format!("cannot write {}", file.path))?;
            self.verify(file, &path).inspect(|_| task.advance(file.size))
        })
    }

    /// This also stops a delta that claims absurd sizes, before it can fill the disk.
    fn check_room(&self) -> Result<()> {
        let index = &self.delta.index;
        let packed = index.pieces.iter().filter(|piece| matches!(piece, Piece::Packed { .. })).map(Piece::size);
        let files = index.files.iter().map(|file| index.joined_size(file));
        let needed = total(index.chunk_sizes().into_iter().chain(packed).chain(files));
        let disk = rustix::fs::statvfs(self.folder).map_err(std::io::Error::from)?;
        let free = disk.f_bavail.saturating_mul(disk.f_frsize);
        // Some file systems give no sizes at all.
        if needed > free && disk.f_blocks > 0 {
            bail!(
                "the result and its scratch files need {}, but the disk has {} free", ByteSize(needed), ByteSize(free);
                "free some space there, or use another disk with --out"
            );
        }
        Ok(())
    }

    /// The repacked files that OLD has with their own bytes, which are better than any that could be made.
    fn originals(&self, old: &OldFiles) -> Result<BTreeMap<String, PathBuf>> {
        let mut originals = BTreeMap::new();
        for file in self.delta.index.files.iter().filter(|file| file.method == Method::Repacked) {
            let path = old.location(&file.path);
            let may_be_same = path.metadata().is_ok_and(|found| found.is_file() && found.len() == file.size)
                && self.compression_of(file) == file.compression;
            if may_be_same && Digest::of_stream(fs_err::File::open(&path)?)?.0 == file.sha256 {
                originals.insert(file.path.clone(), path);
            }
        }
        Ok(originals)
    }

    /// Compresses each piece once, however many files have it.
    fn pack(
        &self,
        pool: &Pool,
        chunks: &[Extent],
        originals: &BTreeMap<String, PathBuf>,
    ) -> Result<BTreeMap<Packing, Extent>> {
        let index = &self.delta.index;
        let mut jobs: Vec<Packing> = index.pieces.iter().filter_map(packing_of).collect();
        let to_make = index.files.iter().filter(|file| !originals.contains_key(&file.path));
        jobs.extend(to_make.filter_map(|file| self.repacking(file)).flatten());
        // Largest first, so that the cores finish together.
        jobs.sort_by_key(|(_, spans, _)| std::cmp::Reverse(size_of(spans)));
        let Some(memory) = jobs.iter().map(|(encoder, ..)| packing_memory(*encoder)).max() else {
            return Ok(BTreeMap::new());
        };
        let task = self.report.task("Compressing", Some(total(jobs.iter().map(|(_, spans, _)| size_of(spans)))));
        let extents = parallel::try_map(workers(APPLY_MEMORY, memory), &jobs, |(encoder, spans, size)| {
            let packed = encoder.compress(&Joined::new(extents_of(spans, chunks)).bytes()?)?;
            if size.is_some_and(|size| size != packed.len() as u64) && !self.may_recompress {
                return Err(self.other_bytes());
            }
            task.advance(size_of(spans));
            Ok(pool.extent(pool.add(packed.as_slice())?.0))
        })?;
        Ok(jobs.into_iter().zip(extents).collect())
    }

    fn compression_of(&self, file: &NewFile) -> Format {
        self.compression.unwrap_or(file.compression)
    }

    /// The pieces of an archive that is compressed afresh, if its format can be joined from pieces.
    fn repacking(&self, file: &NewFile) -> Option<Vec<Packing>> {
        let codec = match (file.method, self.compression_of(file)) {
            (Method::Repacked, Format::Zstd) => Codec::Zstd,
            (Method::Repacked, Format::Gzip) => Codec::Gzip,
            _ => return None,
        };
        let Piece::Plain(spans) = &self.delta.index.pieces[*file.pieces.first()?] else { return None };
        let (encoder, step) = (Compression::Default.setting(codec), Compression::Default.piece_size());
        Some((0..size_of(spans).div_ceil(step)).map(|at| (encoder, slice(spans, at * step, step), None)).collect())
    }

    fn parts(
        &self,
        file: &NewFile,
        old: &OldFiles,
        chunks: &[Extent],
        packed: &BTreeMap<Packing, Extent>,
    ) -> Result<Vec<Extent>> {
        if let Some(jobs) = self.repacking(file) {
            return Ok(jobs.iter().map(|job| packed[job].clone()).collect());
        }
        let (index, mut parts, mut opened) = (&self.delta.index, Vec::new(), BTreeMap::new());
        for piece in file.pieces.iter().map(|&piece| &index.pieces[piece]) {
            match piece {
                Piece::Kept { need, offset, size } => {
                    if !opened.contains_key(need) {
                        opened.insert(need, Extent::of_file(&old.location(&index.needs[*need].path))?);
                    }
                    parts.push(opened[need].part(*offset, *size));
                }
                Piece::Plain(spans) => parts.extend(extents_of(spans, chunks)),
                Piece::Packed { .. } => parts.extend(packing_of(piece).map(|job| packed[&job].clone())),
            }
        }
        Ok(parts)
    }

    /// The compression that the parts of a file lack. bzip2 and lz4 are not joined from pieces.
    fn still_to_apply(&self, file: &NewFile) -> Format {
        match (file.method, self.compression_of(file)) {
            (Method::Repacked, format @ (Format::Bzip2 | Format::Lz4)) => format,
            _ => Format::Plain,
        }
    }

    fn write(&self, file: &NewFile, parts: Vec<Extent>, compression: Format) -> Result<PathBuf> {
        let (path, parts) = (self.folder.join(&file.path), Joined::new(parts));
        fs_err::create_dir_all(files::folder_of(&path))?;
        let mode = if file.is_executable { 0o777 } else { 0o666 };
        let mut out = File::options().write(true).create_new(true).mode(mode).open(&path)?;
        match compression {
            Format::Bzip2 => {
                let mut encoder = bzip2::write::BzEncoder::new(&mut out, bzip2::Compression::default());
                files::copy(parts, &mut encoder)?;
                encoder.finish()?;
            }
            Format::Lz4 => {
                let mut encoder = lz4_flex::frame::FrameEncoder::new(&mut out);
                files::copy(parts, &mut encoder)?;
                encoder.finish().map_err(std::io::Error::from)?.flush()?;
            }
            _ => drop(files::copy(parts, &mut out)?),
        }
        out.sync_data()?;
        Ok(path)
    }

    /// Reads the file back. It must be NEW's, or else have NEW's content where that is enough.
    fn verify(&self, file: &NewFile, path: &Path) -> Result<OutputFile> {
        let written = Extent::of_file(path)?;
        let (digest, size) = Digest::of_stream(written.reader())?;
        if digest != file.sha256 {
            if Digest::of_stream(content_of(&written)?)?.0 != file.content {
                return Err(self
                    .delta
                    .makes_something_else()
                    .because(format!("{} does not have the checksum that it should", file.path)));
            }
            if file.method != Method::Repacked && !self.may_recompress {
                return Err(self.other_bytes());
            }
        }
        Ok(OutputFile { name: file.path.clone(), size, sha256: digest.hex() })
    }

    fn other_bytes(&self) -> Error {
        let index = &self.delta.index;
        Error::new("this rke2-xtask compresses to other bytes than the one that made the delta")
            .because(format!("the delta is from version {}, with {}", index.tool, index.encoders))
            .because(format!("this is version {}, with {ENCODERS}", env!("CARGO_PKG_VERSION")))
            .hint("apply the delta with the version that made it, or make it again with `delta --exact`")
            .hint("or pass --recompress to get the same images, in files whose checksums and signature do not hold")
    }
}

fn packing_of(piece: &Piece) -> Option<Packing> {
    let Piece::Packed { encoder, spans, size } = piece else { return None };
    Some((*encoder, spans.clone(), Some(*size)))
}
