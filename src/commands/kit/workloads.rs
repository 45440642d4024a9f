//! The site's own images and charts, sorted by the nodes that can run them.

use crate::base::digest::Digest;
use crate::base::error::collect_all;
use crate::base::parallel;
use crate::images::choose::{PlatformOrigin, Selector};
use crate::images::image::Named;
use crate::images::pull::Selection;
use crate::images::source::ImageSource;
use crate::io::session::Session;
use crate::model::platform::NodePlatform;
use crate::workloads::inputs::Inputs;
use crate::{Error, Result};

/// Each selection with the nodes that it is for. A chart or another artifact is for none.
#[derive(Default)]
pub(super) struct Workloads<'a>(Vec<(Option<NodePlatform>, Selection<'a>)>);

impl<'a> Workloads<'a> {
    /// Fetches manifests and configs, but no layer.
    pub fn select(session: &Session, inputs: &'a Inputs, platforms: &[NodePlatform]) -> Result<Self> {
        let sorted = parallel::map(parallel::TRANSFERS, &inputs.sources, |source| {
            let source = source.as_ref().map_err(Error::clone)?;
            sort(session, source, inputs.exact.contains(&source.root.digest), platforms)
        });
        Ok(Self(collect_all(sorted, |count| format!("{count} images cannot be had, so nothing was written"))?.concat()))
    }

    /// What tells this set from any other.
    pub fn identity(&self) -> Vec<(String, Digest)> {
        self.0
            .iter()
            .map(|(_, selection)| (selection.source.name.to_string(), selection.named.tree.root.digest))
            .collect()
    }

    pub fn pull_for(&self, session: &Session, nodes: &NodePlatform) -> Result<Vec<Named>> {
        self.pull(session, Some(nodes))
    }

    pub fn pull_artifacts(&self, session: &Session) -> Result<Vec<Named>> {
        self.pull(session, None)
    }

    fn pull(&self, session: &Session, nodes: Option<&NodePlatform>) -> Result<Vec<Named>> {
        let own = self.0.iter().filter(|(meant, _)| meant.as_ref() == nodes);
        Selection::pull_all(session, &own.map(|(_, selection)| selection.clone()).collect::<Vec<_>>())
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
    for refusal in refusals {
        session.report.warn(format!("leaving an image out for some nodes: {refusal}"));
    }
    Ok(sorted)
}

fn is_artifact(source: &ImageSource) -> Result<bool> {
    match source.offers()?.first() {
        Some((_, digest)) => Ok(source.image(*digest)?.is_artifact),
        None => Ok(true),
    }
}
