//! Pairing each new chunk with those that it resembles, and writing the differences.

use std::collections::BTreeMap;
use std::io::Read;

use rke2_bindiff::{Content, Index, Library, Sketch};

use super::MAKE_MEMORY;
use super::container::DeltaWriter;
use super::index::{BASE_ALIGNMENT, BASES_LIMIT, Patch, SEGMENT_LIMIT, Span, size_of, slice};
use super::pool::{Extent, Pool};
use super::split::Sighting;
use super::workers;
use crate::Result;
use crate::base::event::{Reporter, Task};
use crate::base::files::BUFFER;
use crate::base::parallel;

/// About the most memory that the work on one segment takes.
const SEGMENT_MEMORY: u64 = 6 * SEGMENT_LIMIT;
/// Small chunks share a patch up to this size, since they compress better together.
const GROUP: u64 = 2 * SEGMENT_LIMIT;

/// Writes the patches that make `new`, in its order. Their bases are numbered as in the pool.
///
/// A chunk that is already made can be a base too: programs of one release share much of their code.
pub(super) fn write(
    pool: &Pool,
    report: &Reporter,
    old: &[&Sighting],
    new: &[&Sighting],
    writer: &mut DeltaWriter,
) -> Result<Vec<Patch>> {
    if new.is_empty() {
        return Ok(Vec::new());
    }
    let all = [old, new].concat();
    let extents: Vec<Extent> = all.iter().map(|sighting| pool.extent(sighting.chunk)).collect();
    let task = report.task("Pairing the files", Some(extents.iter().map(|extent| extent.size).sum()));
    let sketches = parallel::try_map(parallel::cores(), &extents, |extent| sketch(extent, &task))?;
    let room = |extent: &Extent| extent.size.next_multiple_of(BASE_ALIGNMENT);
    let library = Library::new(&sketches.iter().zip(extents.iter().map(room)).collect::<Vec<_>>());
    let mut namesakes: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for (place, sighting) in old.iter().enumerate() {
        namesakes.entry(without_version(&sighting.name)).or_default().push(place);
    }
    drop(task);

    let task = report.task("Finding differences", Some(extents[old.len()..].iter().map(|extent| extent.size).sum()));
    let (mut patches, mut first) = (Vec::new(), old.len());
    while first < all.len() {
        let is_debug_data = all[first].is_debug_data;
        let mut group = first..group_end(&extents, first);
        group.end = group.clone().find(|&place| all[place].is_debug_data != is_debug_data).unwrap_or(group.end);
        let mut hints = Vec::new();
        for place in group.clone() {
            let candidates = namesakes.get(&without_version(&all[place].name)).into_iter().flatten();
            hints.extend(candidates.min_by_key(|&&other| extents[other].size.abs_diff(extents[place].size)));
        }
        let bases = library.bases(&sketches[group.clone()].iter().collect::<Vec<_>>(), first, &hints, BASES_LIMIT);
        let base = load_bases(&bases.iter().map(|&place| extents[place].clone()).collect::<Vec<_>>())?;
        let target: Vec<Span> = group.clone().map(|place| Span(all[place].chunk, 0, extents[place].size)).collect();
        let mut patch = Patch {
            bases: bases.iter().map(|&place| all[place].chunk).collect(),
            makes: extents[group.clone()].iter().map(|extent| extent.size).collect(),
            segments: Vec::new(),
            is_debug_data,
        };
        patch.segments = write_segments(pool, &base, &target, patch.content(), writer, &task)?;
        let names: Vec<&str> = bases.iter().take(4).map(|&place| all[place].name.as_str()).collect();
        let taken: u64 = patch.segments.iter().map(|(_, taken)| taken).sum();
        report.detail(format!("{:?} and {} more: {taken} bytes, from {names:?}", all[first].name, group.len() - 1));
        patches.push(patch);
        first = group.end;
    }
    Ok(patches)
}

fn group_end(extents: &[Extent], first: usize) -> usize {
    let (mut end, mut size) = (first + 1, extents[first].size);
    // Words stay aligned only if the chunk before has a whole number of them, and only programs need that.
    let is_aligned = |size: u64, next: &Extent| size.is_multiple_of(4) || next.size < 256 << 10;
    while let Some(next) = extents.get(end).filter(|next| size + next.size <= GROUP && is_aligned(size, next)) {
        (end, size) = (end + 1, size + next.size);
    }
    end
}

/// Versions, dates and digests in a path change from one release to the next.
fn without_version(path: &str) -> String {
    let is_lasting = |word: &&str| !word.contains(|letter: char| letter.is_ascii_digit());
    path.split(|letter: char| !letter.is_alphanumeric()).filter(is_lasting).collect::<Vec<_>>().join(" ")
}

fn sketch(chunk: &Extent, task: &Task) -> Result<Sketch> {
    let (mut sketch, mut reader) = (Sketch::default(), chunk.reader());
    let mut buffer = vec![0; BUFFER.min(chunk.size as usize)];
    while let count @ 1.. = reader.read(&mut buffer)? {
        sketch.add(&buffer[..count]);
    }
    task.advance(chunk.size);
    Ok(sketch)
}

/// The bases of a patch, end to end.
pub(super) fn load_bases(bases: &[Extent]) -> Result<Vec<u8>> {
    let room = |base: &Extent| base.size.next_multiple_of(BASE_ALIGNMENT) as usize;
    let (mut bytes, mut start) = (vec![0; bases.iter().map(room).sum()], 0);
    for base in bases {
        base.reader().read_exact(&mut bytes[start..start + base.size as usize])?;
        start += room(base);
    }
    Ok(bytes)
}

fn write_segments(
    pool: &Pool,
    base: &[u8],
    target: &[Span],
    content: Content,
    writer: &mut DeltaWriter,
    task: &Task,
) -> Result<Vec<(u64, u64)>> {
    let index = Index::new(base);
    parallel::map(parallel::cores(), &Vec::from_iter(0..index.parts()), |&part| index.fill(part));

    // Equal segments end together.
    let size = size_of(target);
    let step = size.div_ceil(size.div_ceil(SEGMENT_LIMIT)).next_multiple_of(BASE_ALIGNMENT);
    let segments: Vec<Vec<Span>> = (0..size.div_ceil(step)).map(|number| slice(target, number * step, step)).collect();
    // The base, its index and the finished segments take the rest.
    let patches = parallel::try_map(workers(MAKE_MEMORY / 2, SEGMENT_MEMORY), &segments, |segment| {
        let patch = rke2_bindiff::diff(&index, &pool.reader(segment).bytes()?, content)?;
        task.advance(size_of(segment));
        Ok(patch)
    })?;
    let mut sizes = Vec::new();
    for (segment, patch) in segments.iter().zip(patches) {
        writer.add_segment(&patch)?;
        sizes.push((size_of(segment), patch.len() as u64));
    }
    Ok(sizes)
}
