//! All that a site deploys: the images, charts and files that its lists, YAML and charts name.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::archives::is_archive;
use super::chart::{Chart, is_chart};
use super::chart_resources::{self, HAULER_CHARTS, HELM_CHART};
use super::files::SiteFile;
use super::helm::{Helm, Installation};
use super::list::{self, InputText};
use super::manifest_folder::ManifestFolder;
use super::object::{KubernetesObject, items, text};
use super::search::{self, Found, Gap, Mention};
use crate::base::error::{Context, bail, collect_all};
use crate::base::files::folder_of;
use crate::folder::details::PullingPod;
use crate::io::net::Mirror;
use crate::io::session::Session;
use crate::model::name::ImageName;
use crate::{Error, Result};

/// How deep a chart may hold HelmChart resources, whose charts hold more.
const CHART_NESTING_LIMIT: usize = 4;

/// What one input gave, before `--exclude`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct InputCount {
    pub input: String,
    pub images: usize,
    pub charts: usize,
    pub files: usize,
}

#[derive(Default)]
pub(crate) struct Deployment {
    /// The inputs that hold images, and are not read yet.
    pub(super) archives: Vec<PathBuf>,
    pub(super) mentions: Vec<Mention>,
    pub(super) gaps: Vec<Gap>,
    pub charts: Vec<Chart>,
    pub files: Vec<SiteFile>,
    pub counts: Vec<InputCount>,
}

/// One input while it is read. The objects that its charts render join its own.
#[derive(Default)]
struct OpenInput {
    label: String,
    listed: Vec<Mention>,
    objects: Vec<KubernetesObject>,
    /// How many of the objects have had their charts rendered.
    expanded: usize,
    charts: Vec<Chart>,
    /// The charts that it is or holds, until they are rendered.
    chart_paths: Vec<PathBuf>,
}

/// A chart with the objects that it makes.
type RenderedChart = (Chart, Vec<KubernetesObject>);

pub(crate) struct DeploymentReader<'a> {
    pub session: &'a Session,
    pub mirrors: &'a [Mirror],
    /// The cluster's version, such as `v1.34.2`, which charts may choose by. The default is helm's.
    pub kubernetes: Option<&'a str>,
}

impl DeploymentReader<'_> {
    /// Reads all the inputs together, as one may hold the values of a chart in another. Every fault is reported.
    pub fn read(&self, paths: &[PathBuf]) -> Result<Deployment> {
        let (archives, others): (Vec<_>, Vec<_>) = paths.iter().cloned().partition(|path| is_archive(path));
        let mut inputs = collect_all(others.iter().map(|path| Self::open(path, paths)), unreadable)?;
        self.render_resources(&mut inputs)?;
        collect_all(inputs.iter_mut().map(|input| self.render_with_defaults(input)), unreadable)?;
        self.render_resources(&mut inputs)?;
        let all = objects_of(&inputs);
        let mut deployment = Deployment { archives, ..Deployment::default() };
        for part in collect_all(inputs.iter().map(|input| input.search(&all)), unreadable)? {
            deployment.add(part)?;
        }
        Ok(deployment)
    }

    fn open(path: &Path, inputs: &[PathBuf]) -> Result<OpenInput> {
        let mut input = OpenInput { label: list::label_of(path), ..OpenInput::default() };
        if is_chart(path) {
            return Ok(OpenInput { chart_paths: vec![path.to_owned()], ..input });
        }
        if path.is_dir() {
            let ManifestFolder { objects, charts } = ManifestFolder::read(path, inputs)?;
            return Ok(OpenInput { objects, chart_paths: charts, ..input });
        }
        match list::read_either(path)? {
            InputText::Yaml(text) => input.objects = KubernetesObject::all_in(&text, &input.label, folder_of(path))?,
            InputText::List(names) => {
                let label = &input.label;
                input.listed =
                    names.into_iter().map(|(line, name)| Mention::plain(name, format!("{label}:{line}"))).collect();
            }
        }
        Ok(input)
    }

    /// A chart that a resource of the same input has rendered is there for that resource, and has its values.
    fn render_with_defaults(&self, input: &mut OpenInput) -> Result<()> {
        for path in std::mem::take(&mut input.chart_paths) {
            let label = list::label_of(&path);
            let chart = Chart::at(self.session, &path).context(|| format!("cannot read the chart {label}"))?;
            if !input.charts.iter().any(|known| known.package.digest == chart.package.digest) {
                let (chart, mut objects) = self.render(chart, Installation::default(), &label, folder_of(&path))?;
                input.charts.push(chart);
                input.objects.append(&mut objects);
            }
        }
        Ok(())
    }

    /// `place` is what asks for the chart.
    fn render(&self, chart: Chart, mut how: Installation, place: &str, folder: &Path) -> Result<RenderedChart> {
        let _task = self.session.report.task(format!("Rendering {}", chart.file_name()), None);
        if how.release.is_empty() {
            how.release = chart.reference.base_name().replace('_', "-");
        }
        let text = Helm::template(self.session, chart.package.path(), &how, self.kubernetes)
            .context(|| format!("{place}: cannot render the chart {}", chart.name))?;
        let objects = KubernetesObject::all_in(&text, &format!("{place}, rendered"), folder)?;
        Ok((chart, objects))
    }

    fn render_resources(&self, inputs: &mut [OpenInput]) -> Result<()> {
        for _ in 0..=CHART_NESTING_LIMIT {
            let all = objects_of(inputs);
            let rendered = inputs.iter().map(|input| {
                let charts = input.objects[input.expanded..].iter().flat_map(|object| self.charts_of(object, &all));
                collect_all(charts, |count| format!("{count} charts cannot be had"))
            });
            let rendered = collect_all(rendered, unreadable)?;
            if rendered.iter().all(Vec::is_empty) {
                return Ok(());
            }
            for (input, charts) in inputs.iter_mut().zip(rendered) {
                input.expanded = input.objects.len();
                for (chart, mut objects) in charts {
                    input.charts.push(chart);
                    input.objects.append(&mut objects);
                }
            }
        }
        bail!("charts hold HelmChart resources more than {CHART_NESTING_LIMIT} deep"; "check whether one installs itself")
    }

    fn charts_of(&self, object: &KubernetesObject, all: &[&KubernetesObject]) -> Vec<Result<RenderedChart>> {
        let fetched = match object.kind() {
            HELM_CHART => vec![chart_resources::of_helm_chart(self.session, object, all, self.mirrors)],
            HAULER_CHARTS => items(&object.spec()["charts"])
                .iter()
                .map(|entry| chart_resources::of_hauler_entry(self.session, object, entry, self.mirrors))
                .collect(),
            _ => return Vec::new(),
        };
        let place = object.place("");
        let rendered = fetched.into_iter().map(|fetched| {
            let (chart, how) = fetched.context(|| &place)?;
            self.render(chart, how, &place, &object.folder)
        });
        rendered.collect()
    }
}

impl OpenInput {
    /// `all` has the objects of every input.
    fn search(&self, all: &[&KubernetesObject]) -> Result<Deployment> {
        let chart_resources: Vec<_> = all.iter().filter(|object| object.kind().0 == HELM_CHART.0).collect();
        let plan_policy = plan_policy(all);
        let mut found = Found { mentions: self.listed.iter().cloned().map(Ok).collect(), ..Found::default() };
        let mut files = Vec::new();
        let mut gives_values = false;
        for object in &self.objects {
            if chart_resources.iter().any(|resource| chart_resources::gives_values(object, resource)) {
                gives_values = true;
                found.mentions.extend(search::job_image(object));
            } else {
                search::search(object, plan_policy, &mut found);
                files.extend(SiteFile::in_hauler_manifest(object));
            }
        }
        let mentions = collect_all(found.mentions, |_| format!("{} has images whose names are not valid", self.label))?;
        if mentions.is_empty() && self.charts.is_empty() && files.is_empty() && !gives_values && !found.has_placeholder
        {
            let error = Error::new(format!("{} names no image", self.label));
            return Err(found
                .gaps
                .iter()
                .map(|gap| &gap.text)
                .fold(error, Error::because)
                .hint("check the command that made it, or leave it out. A list has one name a line")
                .hint("manifests that belong together can be given as their folder"));
        }
        let images = mentions.iter().map(|mention| mention.name.canonical()).collect::<BTreeSet<_>>().len();
        let count = InputCount { input: self.label.clone(), images, charts: self.charts.len(), files: files.len() };
        let charts = self.charts.clone();
        Ok(Deployment { mentions, gaps: found.gaps, charts, files, counts: vec![count], archives: Vec::new() })
    }
}

impl Deployment {
    /// Adds to an error about `name` where the inputs have it, and the way past it.
    pub fn blame(&self, name: &ImageName, error: Error) -> Error {
        let Some(mention) = self.mentions.iter().find(|mention| mention.name == *name) else { return error };
        error.context(&mention.place).hint("if the site does not need an image, leave it out with --exclude NAME")
    }

    /// The pods that start only if the site has a registry.
    pub fn pulling_pods(&self) -> Vec<PullingPod> {
        let pulling = self.mentions.iter().filter(|mention| mention.always_pulls);
        let pods = pulling.map(|mention| PullingPod { pod: mention.pod.clone(), image: mention.name.to_string() });
        pods.collect::<BTreeSet<_>>().into_iter().collect()
    }

    fn add(&mut self, mut part: Self) -> Result<()> {
        for chart in part.charts {
            match self.charts.iter().find(|known| known.file_name() == chart.file_name()) {
                None => self.charts.push(chart),
                Some(known) if known.package.digest == chart.package.digest => {}
                Some(_) => bail!(
                    "two different charts are both {} {}", chart.name, chart.version;
                    "leave one out, or give it a version of its own"
                ),
            }
        }
        self.mentions.append(&mut part.mentions);
        self.gaps.append(&mut part.gaps);
        self.files.append(&mut part.files);
        self.counts.append(&mut part.counts);
        Ok(())
    }
}

fn objects_of(inputs: &[OpenInput]) -> Vec<&KubernetesObject> {
    inputs.iter().flat_map(|input| &input.objects).collect()
}

/// The pull policy that system-upgrade-controller's ConfigMap gives the jobs of every Plan.
fn plan_policy<'a>(all: &[&'a KubernetesObject]) -> &'a str {
    let policies = all.iter().map(|object| text(&object.value["data"]["SYSTEM_UPGRADE_JOB_IMAGE_PULL_POLICY"]));
    policies.into_iter().find(|policy| !policy.is_empty()).unwrap_or("IfNotPresent")
}

fn unreadable(count: usize) -> String {
    format!("{count} inputs cannot be used")
}
