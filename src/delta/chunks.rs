//! Making the chunks of NEW on the far side, from those of OLD.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;

use super::container::Delta;
use super::deflate::DEFLATE_MEMORY;
use super::index::{Deflated, Patch, SEGMENT_LIMIT, Span, total};
use super::patches::load_bases;
use super::pool::{Extent, Joined, Pool};
use super::{APPLY_MEMORY, sections, workers};
use crate::Result;
use crate::base::event::{Reporter, Task};
use crate::base::parallel;

pub(super) struct Unpacking<'a> {
    pub report: &'a Reporter,
    pub delta: &'a Delta,
}

impl Unpacking<'_> {
    /// Adds the other chunks to the needed ones, in the order of their numbers.
    pub fn all_chunks(&self, pool: &Pool, mut chunks: Vec<Extent>) -> Result<Vec<Extent>> {
        self.inflate(pool, &mut chunks)?;
        self.apply_patches(pool, &mut chunks)?;
        self.deflate(pool, &mut chunks)?;
        Ok(chunks)
    }

    fn inflate(&self, pool: &Pool, chunks: &mut Vec<Extent>) -> Result<()> {
        let streams = &self.delta.index.inflated;
        if streams.is_empty() {
            return Ok(());
        }
        let task = self.report.task("Reading the old debug data", Some(total(streams.iter().map(|it| it.size))));
        let inflated = parallel::try_map(parallel::cores(), streams, |stream| {
            let content = sections::inflate(Joined::new(extents_of(&stream.spans, chunks)));
            let Span(chunk, _, size) = pool.add(content.take(stream.size))?;
            task.advance(size);
            if size == stream.size { Ok(pool.extent(chunk)) } else { Err(self.delta.makes_something_else()) }
        })?;
        chunks.extend(inflated);
        Ok(())
    }

    fn apply_patches(&self, pool: &Pool, chunks: &mut Vec<Extent>) -> Result<()> {
        let patches = &self.delta.index.patches;
        let size = total(patches.iter().flat_map(|patch| patch.makes.iter().copied()));
        let (task, file) = (self.report.task("Applying differences", Some(size)), pool.scratch_file()?);
        file.set_len(size)?;
        let (mut unmade, mut unread) = (Extent::of_open(file)?, self.delta.patches.clone());
        let mut made = 0;
        for patch in patches {
            let mut segments = Vec::new();
            for &(makes, takes) in &patch.segments {
                segments.push((unread.split_off(takes), made, makes));
                made += makes;
            }
            self.apply_patch(patch, chunks, &segments, &unmade.file, &task)?;
            chunks.extend(patch.makes.iter().map(|&size| unmade.split_off(size)));
        }
        Ok(())
    }

    /// Each segment is its bytes in the delta, and the offset and size of what it makes in `file`.
    fn apply_patch(
        &self,
        patch: &Patch,
        chunks: &[Extent],
        segments: &[(Extent, u64, u64)],
        file: &File,
        task: &Task,
    ) -> Result<()> {
        let base = load_bases(&patch.bases.iter().map(|&chunk| chunks[chunk].clone()).collect::<Vec<_>>())?;
        parallel::try_map(
            workers(APPLY_MEMORY - base.len() as u64, 3 * SEGMENT_LIMIT),
            segments,
            |(bytes, offset, size)| {
                let made = rke2_bindiff::apply(&base, &bytes.bytes()?, *size as usize, patch.content());
                file.write_all_at(&made.map_err(|error| self.delta.makes_something_else().because(error))?, *offset)?;
                task.advance(*size);
                Ok(())
            },
        )?;
        Ok(())
    }

    /// Works in rounds, because the content of a piece may hold pieces that come before it.
    fn deflate(&self, pool: &Pool, chunks: &mut Vec<Extent>) -> Result<()> {
        let mut rest = self.delta.index.deflated.as_slice();
        if rest.is_empty() {
            return Ok(());
        }
        let task = self.report.task("Making the deflate streams", Some(total(rest.iter().map(|piece| piece.size))));
        while !rest.is_empty() {
            let ready = rest.iter().take_while(|piece| piece.sources().all(|span| span.0 < chunks.len())).count();
            let round;
            (round, rest) = rest.split_at(ready);
            let made = parallel::try_map(workers(APPLY_MEMORY, DEFLATE_MEMORY), round, |piece| {
                let Deflated { text, hints, size } = piece;
                let text = Joined::new(extents_of(text, chunks)).bytes()?;
                let hints = Joined::new(extents_of(&[*hints], chunks)).bytes()?;
                let bytes = rke2_bindiff::deflate::rebuild(&text, &hints, *size as usize);
                let Span(chunk, ..) =
                    pool.add(bytes.map_err(|error| self.delta.makes_something_else().because(error))?.as_slice())?;
                task.advance(*size);
                Ok(pool.extent(chunk))
            })?;
            chunks.extend(made);
        }
        Ok(())
    }
}

pub(super) fn extents_of(spans: &[Span], chunks: &[Extent]) -> Vec<Extent> {
    spans.iter().map(|&Span(chunk, offset, size)| chunks[chunk].part(offset, size)).collect()
}
