//! Splitting images among archives of at most a given size, each of which loads alone.

use std::collections::{BTreeMap, BTreeSet};

use bytesize::ByteSize;

use super::image::Named;
use super::write::{head, layers, layout};
use crate::Result;
use crate::base::digest::Digest;
use crate::base::error::{bail, collect_all};
use crate::base::parallel;
use crate::io::pack::{Codec, Content, Packer};

/// The most that a member's header and padding take in a plain tar file, and about what they take compressed.
const PLAIN_OVERHEAD: u64 = 1024;
const COMPRESSED_OVERHEAD: u64 = 128;

pub(crate) struct Splitter<'a> {
    pub packer: Packer<'a>,
    /// None for plain tar files.
    pub codec: Option<Codec>,
    /// Nothing for one archive of any size.
    pub limit: Option<u64>,
    pub may_slice: bool,
    pub time: u64,
}

/// One archive.
#[derive(Clone)]
pub(crate) struct Part<'a> {
    pub images: Vec<&'a Named>,
    pub content: Content,
    pub is_too_large: bool,
}

/// One archive while it is being filled.
#[derive(Default)]
struct Bin<'a> {
    images: Vec<&'a Named>,
    layers: BTreeSet<Digest>,
    estimate: u64,
}

impl Splitter<'_> {
    /// Only an archive that holds a single image can be over the limit.
    ///
    /// Every layer is measured once, and the images are placed by those sizes, each into the first archive with room.
    pub fn split<'n>(&self, images: &[&'n Named]) -> Result<Vec<Part<'n>>> {
        let Some(limit) = self.limit else {
            let content = layout(images, self.time)?;
            self.packer.prepare("the images", [&content], self.codec.as_slice())?;
            return Ok(vec![Part { images: images.to_vec(), content, is_too_large: false }]);
        };
        let mut contents = BTreeMap::new();
        for layer in images.iter().flat_map(|named| layers(named)) {
            contents.insert(layer.digest, layer.content()?);
        }
        self.packer.prepare("the images", contents.values(), self.codec.as_slice())?;
        let task = self.packer.session.report.task(format!("Sharing out {} images", images.len()), None);
        let overhead = if self.codec.is_some() { COMPRESSED_OVERHEAD } else { PLAIN_OVERHEAD };
        let contents = Vec::from_iter(contents);
        let measure = |(digest, content): &(Digest, Content)| Ok((*digest, self.size_of(content)? + overhead));
        let layer_sizes = BTreeMap::from_iter(parallel::try_map(parallel::cores(), &contents, measure)?);
        let head_sizes =
            parallel::try_map(parallel::cores(), images, |named| self.size_of(&head(&[named], self.time)?.0.finish()))?;

        let mut bins: Vec<Bin> = Vec::new();
        for (named, head_size) in images.iter().zip(head_sizes) {
            let own: BTreeSet<Digest> = layers(named).map(|layer| layer.digest).collect();
            let grown = |bin: &Bin| {
                let added = own.difference(&bin.layers).filter_map(|digest| layer_sizes.get(digest));
                bin.estimate + head_size + added.sum::<u64>()
            };
            let position = bins.iter().position(|bin| grown(bin) <= limit).unwrap_or(bins.len());
            if position == bins.len() {
                bins.push(Bin::default());
            }
            let bin = &mut bins[position];
            bin.estimate = grown(bin);
            bin.images.push(named);
            bin.layers.extend(own);
        }
        drop(task);
        let parts = parallel::map(parallel::cores(), &bins, |bin| self.settle(&bin.images, limit));
        Ok(collect_all(parts, |count| format!("{count} images are too large for a part"))?.concat())
    }

    /// Small members are compressed together with their neighbours, so the real size can differ from the estimate.
    fn settle<'n>(&self, mut images: &[&'n Named], limit: u64) -> Result<Vec<Part<'n>>> {
        let mut parts = Vec::new();
        let mut count = images.len();
        while let Some((taken, rest)) = images.split_at_checked(count).filter(|_| count > 0) {
            let content = layout(taken, self.time)?;
            let size = self.size_of(&content)?;
            if size > limit && count > 1 {
                count -= count.div_ceil(16);
                continue;
            }
            if let Some(name) = taken[0].names.first().filter(|_| size > limit && !self.may_slice) {
                bail!(
                    "{name} alone takes {}, more than the {} of --split", ByteSize(size), ByteSize(limit);
                    "raise --split, or add --slice to cut such a part into slices that are joined again at the site"
                );
            }
            parts.push(Part { images: taken.to_vec(), content, is_too_large: size > limit });
            images = rest;
            count = rest.len();
        }
        Ok(parts)
    }

    fn size_of(&self, content: &Content) -> Result<u64> {
        self.codec.map_or(Ok(content.size()), |codec| self.packer.size(content, codec))
    }
}
