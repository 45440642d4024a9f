//! What the nodes ask for, where that is not what the release's lists and archives have.

use super::writer::KitWriter;
use crate::base::error::collect_all;
use crate::base::parallel;
use crate::images::choose::{PlatformOrigin, Selector};
use crate::images::image::Named;
use crate::images::load::Loaded;
use crate::images::pull::Selection;
use crate::images::source::ImageSource;
use crate::io::exe::Agent;
use crate::io::net::Mirror;
use crate::model::name::{DOCKER_HUB, ImageName};
use crate::model::platform::NodePlatform;
use crate::node::{Site, charts};
use crate::{Error, Result};

/// What one program asks for, at all of a kit's sites.
pub(super) struct Requests<'a> {
    agent: &'a Agent,
    sites: Vec<Site>,
    mirrors: &'a [Mirror],
}

impl<'a> Requests<'a> {
    pub fn new(agent: &'a Agent, configs: &[Site], mirrors: &'a [Mirror]) -> Self {
        let mut sites = Vec::new();
        for site in configs.iter().map(|site| site.run_by(agent)) {
            sites.extend(site.of_agents());
            sites.push(site);
        }
        Self { agent, sites, mirrors }
    }

    /// Gives the images that the binary and its charts run, and that neither `listed` nor `workloads` have.
    pub fn fetch_unlisted(
        &self,
        writer: &mut KitWriter,
        listed: &[(ImageName, &Loaded)],
        workloads: &[Named],
        nodes: &NodePlatform,
    ) -> Result<Vec<Named>> {
        // With no runtime image, the files are of two releases, which the judge tells better.
        let Some((runtime_name, runtime)) = listed.iter().find(|(name, _)| self.is_runtime(name)) else {
            return Ok(Vec::new());
        };
        let brought: Vec<ImageName> = workloads.iter().flat_map(|named| named.names.clone()).collect();
        let mut unlisted: Vec<(ImageName, String)> = Vec::new();
        for site in &self.sites {
            for (name, user) in self.run_at(site, runtime) {
                let is_held = listed.iter().any(|(held, _)| is_namesake(held, &name))
                    || site.lacking_name(self.agent, &name, &brought)?.is_none();
                if !is_held && unlisted.iter().all(|(other, _)| !is_namesake(other, &name)) {
                    unlisted.push((
                        if name.registry == DOCKER_HUB { name.in_registry(&runtime_name.registry)? } else { name },
                        user,
                    ));
                }
            }
        }
        let session = writer.packer.session;
        let sources = parallel::map(parallel::TRANSFERS, &unlisted, |(name, user)| {
            ImageSource::resolve(session, name, None, self.mirrors).map_err(|error| {
                let cause =
                    format!("{user} runs {name}, which the release's archives lack, and which cannot be fetched");
                Error::new(cause).because(error).hint("give --images an archive that holds it, or --mirror a registry")
            })
        });
        let sources = collect_all(sources, |count| format!("{count} images cannot be had, so nothing was written"))?;
        let selector =
            Selector { report: &session.report, origin: PlatformOrigin::PlatformFlag, keeps_digests: false, nodes };
        let selections = sources.iter().map(|source| selector.select(source, false)).collect::<Result<Vec<_>>>()?;
        for Selection { source, named, .. } in &selections {
            writer.sources.add(&source.name, &named.tree, (source.name.registry.clone(), Some(source.root.digest)));
        }
        Selection::pull_all(session, &selections)
    }

    /// Whether it is the program's own runtime image, in whichever registry.
    fn is_runtime(&self, name: &ImageName) -> bool {
        self.agent.runtime_image.get().and_then(|it| it.parse().ok()).is_some_and(|own| is_namesake(name, &own))
    }

    /// Each image as it is written, with what runs it.
    fn run_at(&self, site: &Site, runtime: &Loaded) -> Vec<(ImageName, String)> {
        let mut images: Vec<_> = site.own_images(self.agent).map(|name| (name, "the binary".to_owned())).collect();
        // The judge tells of a chart that cannot be read.
        for chart in runtime.tree.images.iter().flat_map(|image| charts::installed(image, site)) {
            images.extend(chart.images.into_iter().flatten().map(|name| (name, format!("the chart {}", chart.name))));
        }
        images
    }

    /// Gives each of the release's images one more name for every site whose nodes would not find it.
    pub fn add_names(&self, images: &mut [Named]) -> Result<()> {
        let registry =
            images.iter().flat_map(|it| &it.names).find(|it| self.is_runtime(it)).map(|it| it.registry.clone());
        for named in images {
            let Some(own) = named.names.first().filter(|it| Some(&it.registry) == registry.as_ref()).cloned() else {
                continue;
            };
            for site in &self.sites {
                named.names.extend(site.lacking_name(self.agent, &own, &named.names)?);
            }
        }
        Ok(())
    }
}

/// The same image in any registry.
pub(super) fn is_namesake(one: &ImageName, other: &ImageName) -> bool {
    one.repository == other.repository && one.tag == other.tag
}
