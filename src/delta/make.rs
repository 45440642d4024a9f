//! Making a delta.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::Path;

use super::container::DeltaWriter;
use super::deflate::{FIRST_DEFLATED, Opener};
use super::index::{Accepts, CHUNK_LIMIT, Deflated, DeltaIndex, Inflated, Method, Need, Piece, Span};
use super::patches;
use super::pieces::Joinery;
use super::pool::{Extent, Pool};
use super::scan::{ReadFile, Scanned, Scanner, compression_of, head_of};
use super::sections;
use super::split::{Blob, Cut, Sighting};
use super::tree::{Tree, TreeFile};
use super::{FarSide, MAKE_MEMORY, SCAN_MEMORY};
use crate::Result;
use crate::base::digest::Digest;
use crate::base::error::Context;
use crate::base::event::Reporter;
use crate::base::files::folder_of;
use crate::base::parallel;
use crate::io::pack::ENCODERS;

/// By how much a delta may be larger than NEW, for its own index.
const ALLOWANCE: u64 = 4 << 10;

/// Writes the delta to `out`, and uses the folder of `out` for scratch files.
pub(crate) fn make(report: &Reporter, old: &Tree, new: &Tree, out: &Path, far_side: FarSide) -> Result<()> {
    let pool = Pool::new(folder_of(out));
    let mut old_inputs = read(&pool, report, old, new)?;
    let new_inputs = old_inputs.split_off(old.files.len());
    let maker = Maker { pool: &pool, report, old, new, old_inputs, new_inputs };
    // Content that is all new may have been compressed harder than patches are.
    let only_copies = FarSide { may_compress: false, may_deflate: false };
    if maker.write(out, far_side)? > new.size() + ALLOWANCE && far_side != only_copies {
        maker.write(out, only_copies)?;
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
                scanned.cut.large_files.clear();
            }
            Some(scanned)
        } else if in_old.contains(&sha256) {
            task.advance(file.size);
            None
        } else {
            Some(opaque_if_damaged(scanner.new_file(name, &bytes)?))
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

/// The judge has refused any damaged archive of images. Another file that only looks compressed is sent as it is.
fn opaque_if_damaged(mut scanned: Scanned) -> Scanned {
    if scanned.damage.is_some() {
        scanned.frames.clear();
        scanned.cut.is_tar = false;
    }
    scanned
}

struct Maker<'a> {
    pool: &'a Pool,
    report: &'a Reporter,
    old: &'a Tree,
    new: &'a Tree,
    old_inputs: Vec<ReadFile<'a>>,
    new_inputs: Vec<ReadFile<'a>>,
}

/// What opening the deflate streams of NEW gave.
#[derive(Default)]
struct Opened {
    deflated: Vec<Deflated>,
    /// The chunks that the pieces are made from.
    used: BTreeSet<usize>,
    /// The content of compressed sections in OLD, which may serve as bases.
    inflated: Vec<(Sighting, Inflated)>,
}

impl Maker<'_> {
    /// Returns the size of the delta.
    fn write(&self, out: &Path, far_side: FarSide) -> Result<u64> {
        let mut joinery = Joinery::new(self.pool, self.report, &self.old_inputs, far_side);
        let vouched = self.new.vouched();
        let mut files = Vec::new();
        for input in &self.new_inputs {
            files.push(
                joinery.add(input, &vouched).context(|| format!("cannot read {}", input.file.location.display()))?,
            );
        }
        files.sort_by(|left, right| left.path.cmp(&right.path));

        let mut in_old = BTreeSet::new();
        let old_sightings = cuts(&self.old_inputs).flat_map(|cut| &cut.sightings);
        let mut bases: Vec<&Sighting> = old_sightings.filter(|sighting| in_old.insert(sighting.chunk)).collect();
        let Opened { deflated, mut used, mut inflated } = self.open(&mut joinery, &in_old, far_side)?;
        let Joinery { mut pieces, sightings, .. } = joinery;
        for file in files.iter_mut().filter(|file| file.method == Method::Whole) {
            if file.pieces.iter().flat_map(|&piece| pieces[piece].spans()).any(|span| span.0 >= FIRST_DEFLATED) {
                file.method = Method::Patched;
            }
        }
        inflated.retain(|(sighting, _)| in_old.insert(sighting.chunk));
        bases.extend(inflated.iter().map(|(sighting, _)| sighting));

        let mut lacking = &used - &in_old;
        let novel: Vec<&Sighting> = sightings.iter().filter(|sighting| lacking.remove(&sighting.chunk)).collect();
        let mut deflated: Vec<_> = (FIRST_DEFLATED..).zip(deflated).filter(|(chunk, _)| used.contains(chunk)).collect();
        // What lies innermost was opened last, and must be made first.
        deflated.reverse();
        let mut writer = DeltaWriter::create(out, if deflated.is_empty() && inflated.is_empty() { 1 } else { 2 })?;
        let patches = patches::write(self.pool, self.report, &bases, &novel, &mut writer)?;
        used.extend(patches.iter().flat_map(|patch| &patch.bases));
        inflated.retain(|(sighting, _)| used.contains(&sighting.chunk));
        used.extend(inflated.iter().flat_map(|(_, inflated)| &inflated.spans).map(|span| span.0));

        let (needs, mut order) = self.needs(used, &mut pieces)?;
        order.extend(inflated.iter().map(|(sighting, _)| sighting.chunk));
        order.extend(novel.iter().map(|sighting| sighting.chunk));
        order.extend(deflated.iter().map(|(chunk, _)| chunk));
        let mut index = DeltaIndex {
            tool: env!("CARGO_PKG_VERSION").to_owned(),
            encoders: ENCODERS.to_owned(),
            is_folder: self.new.is_folder,
            old: self.old.side(),
            new: self.new.side(),
            needs,
            inflated: inflated.into_iter().map(|(_, inflated)| inflated).collect(),
            patches,
            deflated: deflated.into_iter().map(|(_, deflated)| deflated).collect(),
            pieces,
            files,
            folders: self.new.folders.clone(),
        };
        renumber(&order, &mut index);
        writer.finish(&index)
    }

    /// Works from the outside in: gzip files, the layers in those, and the programs in those.
    fn open(&self, joinery: &mut Joinery, in_old: &BTreeSet<usize>, far_side: FarSide) -> Result<Opened> {
        let mut opener = Opener::new(self.pool, self.report, in_old, &mut joinery.pieces);
        let mut inflated = Vec::new();
        if far_side.may_deflate {
            let archives: Vec<&Cut> = cuts(&self.new_inputs).collect();
            opener.open_files(&joinery.gzip_members)?;
            let in_layers = opener.open_layers(&archives)?;
            let new_files = archives.iter().flat_map(|cut| &cut.large_files).chain(&in_layers);
            let count = opener.deflated.len();
            opener.open_programs(new_files.clone())?;
            if opener.deflated.len() > count {
                inflated = self.old_sections(new_files)?;
            }
        }
        let used = opener.used();
        joinery.sightings.extend(opener.sightings);
        Ok(Opened { deflated: opener.deflated, used, inflated })
    }

    /// The content of the compressed sections of the old programs, apart from those that NEW has unchanged.
    fn old_sections<'b>(&'b self, new_files: impl Iterator<Item = &'b Blob>) -> Result<Vec<(Sighting, Inflated)>> {
        let _task = self.report.task("Reading the old debug data", None);
        let mut seen: BTreeSet<_> = new_files.map(|file| &file.spans).collect();
        let files = cuts(&self.old_inputs).flat_map(|cut| &cut.large_files).filter(|file| seen.insert(&file.spans));
        let sections: Vec<_> = files.flat_map(|file| sections::compressed(self.pool, file)).collect();
        let mut inflated = parallel::try_map(parallel::cores(), &sections, |section| {
            let content = sections::inflate(self.pool.reader(&section.spans));
            let Span(chunk, _, size) = self.pool.add(content.take(section.content_size.min(CHUNK_LIMIT)))?;
            Ok((Sighting::new(chunk, &section.name), Inflated { spans: section.spans.clone(), size }))
        })?;
        inflated.retain(|(_, inflated)| inflated.size > 0);
        Ok(inflated)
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

fn cuts<'a>(inputs: &'a [ReadFile]) -> impl Iterator<Item = &'a Cut> {
    inputs.iter().flat_map(|input| &input.scanned).map(|scanned| &scanned.cut)
}

/// Replaces the number of each chunk with its place in `order`.
fn renumber(order: &[usize], index: &mut DeltaIndex) {
    let numbers: BTreeMap<usize, usize> = order.iter().copied().zip(0..).collect();
    let in_pieces = index.pieces.iter_mut().filter_map(Piece::spans_mut).flatten();
    let in_inflated = index.inflated.iter_mut().flat_map(|inflated| &mut inflated.spans);
    let in_deflated = index.deflated.iter_mut().flat_map(|it| it.text.iter_mut().chain([&mut it.hints]));
    let in_spans = in_pieces.chain(in_inflated).chain(in_deflated).map(|Span(chunk, ..)| chunk);
    for chunk in in_spans.chain(index.patches.iter_mut().flat_map(|patch| &mut patch.bases)) {
        *chunk = numbers[chunk];
    }
}
