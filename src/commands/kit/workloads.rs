//! The site's own images and charts, sorted by the nodes that can run them.

use super::origins::ImageSources;
use crate::base::digest::Digest;
use crate::base::error::collect_all;
use crate::base::parallel;
use crate::images::choose::{PlatformOrigin, Selector};
use crate::images::image::Named;
use crate::images::pull::{Form, Selection};
use crate::images::signatures::Signatures;
use crate::images::source::ImageSource;
use crate::io::session::Session;
use crate::model::platform::NodePlatform;
use crate::workloads::inputs::Inputs;
use crate::{Error, Result};

pub(super) struct Workloads<'a> {
    /// Each selection with the nodes that it is for. A chart or another artifact is for none.
    selections: Vec<(Option<NodePlatform>, Selection<'a>)>,
    /// The signatures of those, whatever else is attached to a signed one, and the charts that came as packages.
    attached: Vec<ImageSource<'a>>,
    pub sources: ImageSources,
    /// Why pods may need images that the kit lacks.
    pub unchecked: Vec<String>,
}

impl<'a> Workloads<'a> {
    /// Fetches manifests and configs, but no layer.
    pub fn select(
        session: &Session,
        inputs: &'a Inputs,
        platforms: &[NodePlatform],
        signatures: &Signatures,
    ) -> Result<Self> {
        let sorted = parallel::map(parallel::TRANSFERS, &inputs.sources, |source| {
            let source = source.as_ref().map_err(Error::clone)?;
            sort(
                session,
                source,
                inputs.exact.contains(&source.root.digest) || source.came_with_its_digest(),
                platforms,
            )
            .map_err(|error| inputs.deployment.blame(&source.name, error))
        });
        let sorted = collect_all(sorted, |count| format!("{count} images cannot be had, so nothing was written"))?;
        inputs.check_pods(|source, system| {
            let mut own = sorted.iter().flatten().filter(|(_, selection)| selection.source.name == source.name);
            own.any(|(nodes, _)| nodes.as_ref().is_some_and(|nodes| nodes.os == *system))
                || platforms.iter().all(|nodes| nodes.os != *system)
        })?;
        let mut unchecked = Vec::from_iter(inputs.unchecked.iter().cloned());
        for nodes in platforms {
            unchecked.extend(lacking_for(nodes, &sorted));
        }
        let (nodes, mut selections): (Vec<_>, Vec<_>) = sorted.into_iter().flatten().unzip();
        let mut attached = signatures.secure(&session.report, &mut selections)?;
        attached.append(&mut inputs.unsigned_charts());
        let mut sources = ImageSources::default();
        for Selection { source, named, .. } in &selections {
            sources.add(&source.name, &named.tree, inputs.origin_of(source));
        }
        for source in &attached {
            sources.add(&source.name, &source.tree()?, inputs.origin_of(source));
        }
        Ok(Self { selections: nodes.into_iter().zip(selections).collect(), attached, sources, unchecked })
    }

    /// What tells this set from any other.
    pub fn identity(&self) -> Vec<(String, Digest)> {
        let selected = self.selections.iter().map(|(_, it)| (it.source.name.to_string(), it.named.tree.root.digest));
        selected.chain(self.attached.iter().map(|it| (it.name.to_string(), it.root.digest))).collect()
    }

    pub fn pull_for(&self, session: &Session, nodes: &NodePlatform) -> Result<Vec<Named>> {
        Selection::pull_all(session, &self.meant_for(Some(nodes)))
    }

    pub fn pull_artifacts(&self, session: &Session) -> Result<Vec<Named>> {
        let mut selections = self.meant_for(None);
        for source in &self.attached {
            selections.push(Selection::new(source, None, Form::Whole)?);
        }
        Selection::pull_all(session, &selections)
    }

    fn meant_for(&self, nodes: Option<&NodePlatform>) -> Vec<Selection<'_>> {
        self.selections.iter().filter(|(meant, _)| meant.as_ref() == nodes).map(|(_, it)| it.clone()).collect()
    }
}

/// An image goes to every kind of node that can run it, and must suit at least one.
fn sort<'a>(
    session: &Session,
    source: &'a ImageSource,
    is_exact: bool,
    platforms: &[NodePlatform],
) -> Result<Vec<(Option<NodePlatform>, Selection<'a>)>> {
    let offers = source.offers()?;
    let (mut sorted, mut refusals) = (Vec::new(), Vec::new());
    for nodes in platforms {
        let is_for_system = offers.iter().any(|(platform, _)| platform.os == nodes.os);
        if !is_for_system && !is_artifact(source)? {
            continue;
        }
        match (Selector { report: &session.report, origin: PlatformOrigin::PlatformFlag, keeps_digests: false, nodes })
            .select(source, is_exact)
        {
            Ok(selection) if selection.named.tree.is_artifact() => return Ok(vec![(None, selection)]),
            Ok(selection) => sorted.push((Some(nodes.clone()), selection)),
            Err(error) => refusals.push(error),
        }
    }
    if sorted.is_empty() {
        let error = Error::new(format!("{} has no image for any of the kit's nodes", source.name));
        return Err(refusals.iter().fold(error, Error::because).hint("check --arch and --windows"));
    }
    Ok(sorted)
}

/// Names the images that suit other nodes of the same system, and not these. Their pods may be scheduled on either.
fn lacking_for(nodes: &NodePlatform, sorted: &[Vec<(Option<NodePlatform>, Selection)>]) -> Option<String> {
    let mut names = Vec::new();
    for selections in sorted {
        let mut suited = selections.iter().filter_map(|(suited, _)| suited.as_ref());
        if suited.clone().any(|other| other.os == nodes.os) && !suited.any(|other| other == nodes) {
            names.extend(selections.first().map(|(_, selection)| selection.source.name.to_string()));
        }
    }
    (!names.is_empty()).then(|| format!("pods cannot run on {nodes} if they use {}", names.join(", ")))
}

fn is_artifact(source: &ImageSource) -> Result<bool> {
    match source.offers()?.first() {
        Some((_, digest)) => Ok(source.image(*digest)?.is_artifact),
        None => Ok(true),
    }
}
