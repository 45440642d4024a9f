//! Making a delta.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::container::DeltaWriter;
use super::index::{Accepts, DeltaIndex, Need, Patch, Piece, Span};
use super::patches;
use super::pieces::Joinery;
use super::pool::{Extent, Pool};
use super::scan::{ReadFile, Scanned, Scanner, compression_of, head_of};
use super::split::Sighting;
use super::tree::{Tree, TreeFile};
use super::{MAKE_MEMORY, SCAN_MEMORY};
use crate::base::digest::Digest;
use crate::base::error::{Context, bail};
use crate::base::event::Reporter;
use crate::base::files::folder_of;
use crate::base::parallel;
use crate::io::archive::Format;
use crate::io::pack::ENCODERS;
use crate::io::slices;
use crate::{Error, Result};

/// By how much a delta may be larger than NEW, for its own index.
const ALLOWANCE: u64 = 4 << 10;

/// Writes the delta to `out`, and uses the folder of `out` for scratch files.
///
/// If it `is_exact`, the delta makes every file byte for byte, and without compressing anything.
pub(crate) fn make(report: &Reporter, old: &Tree, new: &Tree, out: &Path, is_exact: bool) -> Result<()> {
    let pool = Pool::new(folder_of(out));
    let mut old_inputs = read(&pool, report, old, new)?;
    let new_inputs = old_inputs.split_off(old.files.len());
    let maker = Maker { pool: &pool, report, old, new, old_inputs, new_inputs };
    // Content that is all new may have been compressed harder than patches are.
    if maker.write(out, !is_exact)? > new.size() + ALLOWANCE && !is_exact {
        maker.write(out, false)?;
    }
    Ok(())
}

/// The files of OLD and then those of NEW.
fn read<'a>(pool: &Pool, report: &Reporter, old: &'a Tree, new: &'a Tree) -> Result<Vec<ReadFile<'a>>> {
    let files: Vec<&TreeFile> = old.files.iter().chain(&new.files).collect();
    let digests = {
        let _task = report.task("Taking checksums", None);
        let digest = |file: &&TreeFile| Ok(Digest::of_stream(fs_err::File::open(&file.location)?)?.0);
        parallel::try_map(parallel::cores(), &files, digest)?
    };
    let in_old: BTreeSet<&Digest> = digests[..old.files.len()].iter().collect();
    let task = report.task("Reading both sides", Some(old.size() + new.size()));
    let scanner = Scanner { pool, task: &task, wanted_sizes: None };
    let read_one = |place: usize| -> Result<ReadFile> {
        let (file, sha256, bytes) = (files[place], digests[place], Extent::of_file(&files[place].location)?);
        // Two lone files belong together, whatever they are called.
        let name = if old.is_folder { file.path.as_str() } else { "" };
        let scanned = if place < old.files.len() {
            let mut scanned = scanner.old_file(name, &bytes)?;
            // The far side would not find the pieces of a file that is cut short, as the first slice of an archive is.
            if scanned.cut.is_short || scanned.damage.is_some() {
                scanned.cut.sightings.clear();
            }
            Some(scanned)
        } else if in_old.contains(&sha256) {
            task.advance(file.size);
            None
        } else {
            Some(check_whole(file, scanner.new_file(name, &bytes)?)?)
        };
        let mut frames = Vec::new();
        for frame in scanned.iter().flat_map(|scanned| &scanned.frames) {
            frames.push((Digest::of_stream(bytes.part(frame.offset, frame.size).reader())?.0, *frame));
        }
        Ok(ReadFile { file, sha256, compression: compression_of(&bytes)?, scanned, frames })
    };
    parallel::try_map(super::workers(MAKE_MEMORY, SCAN_MEMORY), &Vec::from_iter(0..files.len()), |&place| {
        read_one(place).context(|| format!("cannot read {}", files[place].location.display()))
    })
}

/// A damaged archive must not be sent on. Any other file that only looks compressed is sent as it is.
fn check_whole(file: &TreeFile, mut scanned: Scanned) -> Result<Scanned> {
    // The first slice of an archive is cut short by design.
    let is_archive =
        Format::of_name(&file.path).is_some() || (scanned.cut.is_tar && slices::whole_of(&file.location).is_none());
    match &scanned.damage {
        Some(damage) if is_archive => {
            return Err(Error::new("it is damaged").because(damage).hint("download or build it again"));
        }
        Some(_) => (scanned.frames, scanned.cut.is_tar) = (Vec::new(), false),
        None if is_archive && scanned.cut.is_short => bail!("it is cut short"; "download or build it again"),
        None => {}
    }
    Ok(scanned)
}

struct Maker<'a> {
    pool: &'a Pool,
    report: &'a Reporter,
    old: &'a Tree,
    new: &'a Tree,
    old_inputs: Vec<ReadFile<'a>>,
    new_inputs: Vec<ReadFile<'a>>,
}

impl Maker<'_> {
    /// Returns the size of the delta.
    fn write(&self, out: &Path, may_compress: bool) -> Result<u64> {
        let mut joinery = Joinery::new(self.pool, self.report, &self.old_inputs, may_compress);
        let vouched = self.new.vouched();
        let mut files = Vec::new();
        for input in &self.new_inputs {
            files.push(
                joinery.add(input, &vouched).context(|| format!("cannot read {}", input.file.location.display()))?,
            );
        }
        files.sort_by(|left, right| left.path.cmp(&right.path));
        let Joinery { mut pieces, sightings, .. } = joinery;

        let (in_old, bases) = self.old_chunks();
        let mut used = BTreeSet::new();
        for piece in &mut pieces {
            used.extend(piece.spans_mut().iter().map(|&Span(chunk, ..)| chunk));
        }
        let mut lacking = &used - &in_old;
        let novel: Vec<&Sighting> = sightings.iter().filter(|sighting| lacking.remove(&sighting.chunk)).collect();
        let mut writer = DeltaWriter::create(out)?;
        let mut patches = patches::write(self.pool, self.report, &bases, &novel, &mut writer)?;
        used.extend(patches.iter().flat_map(|patch| &patch.bases));

        let (needs, mut order) = self.needs(used, &mut pieces)?;
        order.extend(novel.iter().map(|sighting| sighting.chunk));
        renumber(&order, &mut patches, &mut pieces);
        writer.finish(&DeltaIndex {
            tool: env!("CARGO_PKG_VERSION").to_owned(),
            encoders: ENCODERS.to_owned(),
            is_folder: self.new.is_folder,
            old: self.old.side(),
            new: self.new.side(),
            needs,
            patches,
            pieces,
            files,
            folders: self.new.folders.clone(),
        })
    }

    /// Every chunk of OLD, and those of them that may serve as bases.
    fn old_chunks(&self) -> (BTreeSet<usize>, Vec<&Sighting>) {
        let (mut all, mut bases) = (BTreeSet::new(), Vec::new());
        for cut in self.old_inputs.iter().flat_map(|input| &input.scanned).map(|scanned| &scanned.cut) {
            for sighting in &cut.sightings {
                // The far side may have this archive from an earlier delta, which kept only what is in the layers.
                let is_lasting = sighting.is_nested || !cut.has_free_layers();
                if all.insert(sighting.chunk) && is_lasting {
                    bases.push(sighting);
                }
            }
        }
        (all, bases)
    }

    /// The old files that hold the `used` chunks or a kept piece, and those chunks in the order of their numbers.
    fn needs(&self, mut used: BTreeSet<usize>, pieces: &mut [Piece]) -> Result<(Vec<Need>, Vec<usize>)> {
        let mut kept_from: BTreeMap<usize, Vec<&mut usize>> = BTreeMap::new();
        for piece in pieces {
            if let Piece::Kept { need, .. } = piece {
                kept_from.entry(*need).or_default().push(need);
            }
        }
        let (mut needs, mut order) = (Vec::new(), Vec::new());
        for (place, input) in self.old_inputs.iter().enumerate() {
            let Some(Scanned { cut, .. }) = &input.scanned else { continue };
            let chunks: Vec<usize> =
                cut.sightings.iter().map(|it| it.chunk).filter(|chunk| used.remove(chunk)).collect();
            let kept = kept_from.remove(&place).unwrap_or_default();
            let accepts = if kept.is_empty() && chunks.is_empty() {
                continue;
            } else if !kept.is_empty() || !cut.is_tar {
                Accepts::SameBytes
            } else if cut.has_free_layers() {
                Accepts::AnyArchive
            } else {
                Accepts::SameHead(head_of(&Extent::of_file(&input.file.location)?)?)
            };
            for need in kept {
                *need = needs.len();
            }
            needs.push(Need {
                path: input.file.path.clone(),
                size: input.file.size,
                sha256: input.sha256,
                accepts,
                chunks: chunks.iter().map(|&chunk| (self.pool.digest(chunk), self.pool.extent(chunk).size)).collect(),
            });
            order.extend(chunks);
        }
        Ok((needs, order))
    }
}

/// Replaces the pool's number of each chunk with its place in `order`.
fn renumber(order: &[usize], patches: &mut [Patch], pieces: &mut [Piece]) {
    let numbers: BTreeMap<usize, usize> = order.iter().copied().zip(0..).collect();
    let in_pieces = pieces.iter_mut().flat_map(Piece::spans_mut).map(|Span(chunk, ..)| chunk);
    for chunk in in_pieces.chain(patches.iter_mut().flat_map(|patch| &mut patch.bases)) {
        *chunk = numbers[chunk];
    }
}
