//! From images in registries or archives to images that are ready for a new archive.

use std::collections::BTreeMap;

use super::image::{Image, ImageTree, Named, Part};
use super::layers::{Cutting, LayerFetcher};
use super::source::ImageSource;
use super::stored::Stored;
use crate::Result;
use crate::base::digest::Digest;
use crate::base::error::{Context, bail, collect_all};
use crate::base::parallel;
use crate::base::text::count;
use crate::io::pack::{Codec, Packer};
use crate::io::session::Session;
use crate::model::oci::{ImageConfig, media};

/// What to take of one name. Making it fetches manifests and configs, but no layer.
#[derive(Clone)]
pub(crate) struct Selection<'a> {
    pub source: &'a ImageSource<'a>,
    /// What is taken, as the source has it.
    pub named: Named,
    pub form: Form,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Form {
    /// Layers uncompressed: the image ID stays, and the manifest's digest changes.
    Unpacked,
    /// The chosen manifest and its layers, byte for byte.
    Original,
    /// The root and everything below it, byte for byte. A registry accepts an index only with every image.
    Whole,
}

impl<'a> Selection<'a> {
    /// `chosen` is the image for the nodes, or nothing for an artifact. A name with a digest is always taken whole,
    /// as the digest covers all of it.
    pub fn new(source: &'a ImageSource, chosen: Option<Digest>, form: Form) -> Result<Self> {
        let names = vec![source.name.clone()];
        let Some(chosen) = chosen.filter(|_| source.name.digest.is_none() && form != Form::Whole) else {
            let mut named = Named::new(names, source.tree()?);
            if let Some(position) = named.tree.images.iter().position(|image| Some(image.manifest.digest) == chosen) {
                named.chosen = position;
            }
            return Ok(Self { source, named, form: Form::Whole });
        };
        let image = source.image(chosen)?;
        if image.diff_ids.as_ref().is_some_and(|ids| ids.len() != image.layers.len()) {
            bail!("the config of {} does not list each of its layers, so it is no runnable image", source.name);
        }
        let form = if image.is_artifact { Form::Original } else { form };
        Ok(Self { source, named: Named::new(names, ImageTree::lone(image)), form })
    }

    /// The same image, with no less of it kept than `form` keeps.
    pub fn at_least(&self, form: Form) -> Result<Self> {
        if self.form >= form {
            return Ok(self.clone());
        }
        let mut selection = Self::new(self.source, self.named.chosen().map(|image| image.manifest.digest), form)?;
        selection.named.tree.is_shared = self.named.tree.is_shared;
        selection.named.tree.keeps_digest = self.named.tree.keeps_digest;
        Ok(selection)
    }

    /// Whether its layers stay as a registry compressed them, apart from small ones such as a signature's.
    pub fn stays_compressed(&self) -> bool {
        let mut layers = self.named.tree.images.iter().flat_map(|image| &image.layers);
        self.form != Form::Unpacked
            && layers.all(|layer| {
                layer.size() < 1 << 20 || ["gzip", "zstd"].iter().any(|it| layer.descriptor.media_type.ends_with(it))
            })
    }

    /// Gets the layers of all the selections together, each once.
    pub fn pull_all(session: &Session, selections: &[Self]) -> Result<Vec<Named>> {
        Self::pull_with(&LayerFetcher { session, cutting: None }, selections, true)
    }

    /// The same while other work goes on, whose progress must stay in sight.
    pub fn pull_aside(session: &Session, selections: &[Self]) -> Result<Vec<Named>> {
        Self::pull_with(&LayerFetcher { session, cutting: None }, selections, false)
    }

    /// The same for an archive that is about to be packed. Its layers are compressed while they arrive.
    pub fn pull_to_pack(packer: Packer, codec: Codec, selections: &[Self]) -> Result<Vec<Named>> {
        packer.prepare_during(codec, |finished| {
            let cutting = Some(Cutting { size: packer.level.layer_piece_size(), finished });
            Self::pull_with(&LayerFetcher { session: packer.session, cutting }, selections, true)
        })
    }

    fn pull_with(fetcher: &LayerFetcher, selections: &[Self], is_only_work: bool) -> Result<Vec<Named>> {
        let mut jobs = BTreeMap::new();
        for selection in selections {
            for image in &selection.named.tree.images {
                for (layer, stored_as) in selection.layers(image) {
                    jobs.insert(stored_as, (selection.source, layer, stored_as));
                }
            }
        }
        let mut jobs: Vec<_> = jobs.into_values().collect();
        jobs.sort_by_key(|(_, layer, _)| std::cmp::Reverse(layer.size()));
        let label = format!("Getting {}", count(selections.len(), "image"));
        let size = jobs.iter().map(|(_, layer, _)| layer.size()).fold(0, u64::saturating_add);
        let overall = (is_only_work && !jobs.is_empty()).then(|| fetcher.session.report.overall(label, size));
        let fetched = parallel::map(parallel::TRANSFERS, &jobs, |&(source, layer, wanted)| {
            let stored = fetcher.fetch(source, layer, wanted)?;
            if let Some(overall) = &overall {
                overall.advance(layer.size());
            }
            Ok((wanted, stored))
        });
        let fetched = BTreeMap::from_iter(collect_all(fetched, |count| format!("{count} layers could not be had"))?);
        selections.iter().map(|selection| selection.assemble(&fetched)).collect()
    }

    /// Each layer, with the digest that it is to have in the archive.
    fn layers<'i>(&self, image: &'i Image) -> Vec<(&'i Part, Digest)> {
        match (self.form, &image.diff_ids) {
            (Form::Unpacked, Some(diff_ids)) => image.layers.iter().zip(diff_ids.iter().copied()).collect(),
            _ => image.layers.iter().map(|layer| (layer, layer.digest)).collect(),
        }
    }

    fn assemble(&self, fetched: &BTreeMap<Digest, Stored>) -> Result<Named> {
        let mut named = self.named.clone();
        for image in &mut named.tree.images {
            let mut layers = Vec::new();
            for (layer, stored_as) in self.layers(image) {
                let bytes = fetched.get(&stored_as).context(|| "a layer was not fetched")?.clone();
                layers.push(match self.form {
                    Form::Unpacked => Part::new(media::RAW_LAYER, stored_as, bytes),
                    Form::Original | Form::Whole => Part { bytes, ..layer.clone() },
                });
            }
            image.layers = layers;
        }
        if let (Form::Unpacked, Some(image)) = (self.form, named.chosen().cloned()) {
            let settings =
                image.platform.zip(image.diff_ids).map(|(platform, diff_ids)| ImageConfig { platform, diff_ids });
            let unpacked = ImageTree::lone(Image::of_parts(image.config, image.layers, settings)?);
            named.tree = ImageTree { is_shared: named.tree.is_shared, ..unpacked };
        }
        Ok(named)
    }
}
