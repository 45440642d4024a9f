//! `push`: from archives to a registry. One image's failure does not stop the others.

mod convert;
mod decide;
mod names;
mod node_config;
mod present;
mod send;
mod shared;

use std::path::PathBuf;

use convert::Converter;
use decide::{Decision, Rules, Shipment};
use names::TargetName;
pub use node_config::NodeSettings;
use serde::Serialize;

use crate::base::digest::Digest;
use crate::base::error::{Context, ErrorKind, bail};
use crate::base::parallel;
use crate::images::load::{Loaded, Purpose, filtered, spelled_for};
use crate::io::registry::Target;
use crate::io::session::Session;
use crate::model::document::Document;
use crate::model::name::ImageName;
use crate::model::name_filter::NameFilter;
use crate::workloads::archives::gather;
use crate::{Error, Result};

#[derive(clap::Args)]
pub struct PushOptions {
    /// Docker or OCI archives, or folders of them, such as a kit or a build's output
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Where to. Start it with http:// for a registry without TLS
    #[arg(long, value_name = "REGISTRY[/PREFIX]")]
    pub to: String,
    /// The name for an image that has none in its archive
    #[arg(long, value_name = "IMAGE")]
    pub name: Option<String>,
    #[command(flatten)]
    pub filter: NameFilter,
    /// Replace a release tag that has other content
    #[arg(long)]
    pub force: bool,
    /// Say what would change in the registry, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Keep only the last part of each repository, for a registry that allows only two path levels
    #[arg(long)]
    pub flatten: bool,
    /// Compress layers only with gzip, for clients that cannot read zstd, such as Docker before 23
    #[arg(long)]
    pub gzip: bool,
}

/// How a push went.
#[derive(Debug, Serialize)]
pub struct Pushed {
    pub format: u32,
    /// Nothing was written: the rest says what a push would do.
    pub dry_run: bool,
    pub images: Vec<PushedImage>,
    /// The archives and images that did not get there, each with its cause.
    pub failures: Vec<String>,
    pub hints: Vec<String>,
    pub bytes_sent: u64,
    pub node: NodeSettings,
}

/// A name that the target now has.
#[derive(Debug, Serialize)]
pub struct PushedImage {
    pub name: String,
    pub status: PushStatus,
    pub digest: String,
    /// The digest that it has in the archive, if that is another.
    pub changed_from: Option<String>,
}

/// What became of a name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum PushStatus {
    Pushed,
    /// Something that the name stood for has given way.
    Replaced,
    /// It was there already.
    Present,
}

/// What is left to do for a name.
enum Step {
    Nothing(Digest),
    /// The name is to point at this manifest or index.
    Send(Box<Shipment>, Box<Document>),
}

/// Sends the images of the archives to a registry. It fails only if it cannot start; see [`Pushed::failures`].
pub fn push(session: &Session, options: &PushOptions) -> Result<Pushed> {
    let target = Target::parse(&session.registries, &options.to, options.flatten)?;
    if session.settings.offline {
        return Err(Error::new("--offline forbids reaching the registry, even one at the same site").usage());
    }
    let (loaded, mut failures) = load(session, options)?;
    let names = names::names_at(&session.registries, &target, &loaded)?;

    let (mut outcomes, mut bytes_sent) = send_all(session, options, &Vec::from_iter(&names), !options.gzip);
    let mut refused = Vec::new();
    for (name, outcome) in names.iter().zip(&mut outcomes) {
        if let Err(error) = &outcome
            && error.is(ErrorKind::ZstdRefused)
        {
            session.report.detail(format!("{error}; sending {name} with gzip layers"));
            refused.push((name, outcome));
        }
    }
    if !refused.is_empty() {
        let (names, places): (Vec<_>, Vec<_>) = refused.into_iter().unzip();
        let (outcomes, bytes) = send_all(session, options, &names, false);
        bytes_sent += bytes;
        for (place, outcome) in places.into_iter().zip(outcomes) {
            *place = outcome;
        }
    }

    let mut images = Vec::new();
    let mut arrived = Vec::new();
    for (name, outcome) in names.iter().zip(outcomes) {
        match outcome.context(|| name) {
            Ok(image) => {
                images.push(image);
                arrived.push(name);
            }
            Err(error) => failures.push(error),
        }
    }
    Ok(Pushed {
        format: 1,
        dry_run: options.dry_run,
        images,
        failures: failures.iter().map(ToString::to_string).collect(),
        hints: Error::all("", failures).hints().to_vec(),
        bytes_sent,
        node: node_config::node_settings(session, &target, &arrived)?,
    })
}

/// What became of each name, and how many bytes were sent.
fn send_all(
    session: &Session,
    options: &PushOptions,
    names: &[&TargetName],
    may_use_zstd: bool,
) -> (Vec<Result<PushedImage>>, u64) {
    let checking = session.report.task("Asking the registry what it has", None);
    let rules = Rules { force: options.force, may_use_zstd };
    let decisions = parallel::map(parallel::TRANSFERS, names, |name| decide::decide(session, name, rules));
    drop(checking);
    let steps = prepare_all(session, names, decisions, rules);
    let mut shipments = Vec::new();
    for (name, step) in &steps {
        if let (Ok(Step::Send(shipment, _)), false) = (step, options.dry_run) {
            shipments.push((*name, shipment.as_ref()));
        }
    }
    let uploads = send::upload_blobs(&session.report, &shipments);
    // Some registries trip over one manifest written twice at once, as for a tag and its digest.
    let by_repository: Vec<_> = steps.chunk_by(|(a, _), (b, _)| a.destination.name == b.destination.name).collect();
    let outcomes = parallel::map(parallel::TRANSFERS, &by_repository, |steps| {
        steps.iter().map(|(name, step)| finish(name, step, &uploads, options.dry_run)).collect::<Vec<_>>()
    });
    (outcomes.into_iter().flatten().collect(), uploads.values().flatten().sum())
}

fn load(session: &Session, options: &PushOptions) -> Result<(Vec<Loaded>, Vec<Error>)> {
    let given = ImageName::given(options.name.as_deref())?;
    let (loaded, failures) = gather(session, &options.paths, Purpose::Push, given.as_ref())?;
    let filter = spelled_for(&loaded, &options.filter);
    if !failures.is_empty() {
        return Ok((filtered(loaded, &filter), failures));
    }
    filter.check_strictly(&Vec::from_iter(loaded.iter().map(|it| &it.name)))?;
    let loaded = filtered(loaded, &filter);
    if loaded.is_empty() {
        bail!("--exclude leaves no image");
    }
    Ok((loaded, failures))
}

fn prepare_all<'a>(
    session: &Session,
    names: &[&'a TargetName<'a>],
    decisions: Vec<Result<Decision>>,
    rules: Rules,
) -> Vec<(&'a TargetName<'a>, Result<Step>)> {
    let overall = session.report.overall("Preparing the layers", decisions.iter().flatten().map(Decision::size).sum());
    let converter = Converter::new(session, rules.may_use_zstd);
    let jobs = Vec::from_iter(names.iter().copied().zip(decisions));
    let steps = parallel::map(parallel::cores().min(parallel::TRANSFERS), &jobs, |(name, decision)| {
        let decision = decision.as_ref().map_err(Error::clone)?;
        let step = prepare(&converter, name, decision, rules);
        overall.advance(decision.size());
        step
    });
    for (name, step) in names.iter().zip(&steps) {
        if let Ok(Step::Send(shipment, _)) = step {
            warn_of_other_digest(session, name, shipment);
        }
    }
    names.iter().copied().zip(steps).collect()
}

fn prepare(converter: &Converter, name: &TargetName, decision: &Decision, rules: Rules) -> Result<Step> {
    let mut shipment = match decision {
        Decision::Present(digest) => return Ok(Step::Nothing(*digest)),
        Decision::Send(shipment) => shipment.clone(),
    };
    let root = converter.convert(&name.source.to_string(), &mut shipment)?;
    if !rules.force && shipment.tree.images.iter().any(|image| image.manifest.has_foreign_layers()) {
        bail!(
            "it must keep its digest, and so the URLs of its foreign layers, which an offline node fails on";
            "pack it by its tag and with --no-signatures, or give --force if the nodes can reach those URLs"
        );
    }
    if !rules.force {
        decide::check_signatures_stay(name, &shipment, &root)?;
    }
    Ok(Step::Send(shipment, Box::new(root)))
}

fn warn_of_other_digest(session: &Session, name: &TargetName, shipment: &Shipment) {
    if !shipment.kept.is_empty() && shipment.is_exact && (name.is_pinned || shipment.tree.root.is_index()) {
        let digest = shipment.tree.root.digest;
        session.report.warn(format!("{name} keeps its other platforms, so the tag does not get the digest {digest}"));
    }
}

fn finish(name: &TargetName, step: &Result<Step>, uploads: &send::Uploads, dry_run: bool) -> Result<PushedImage> {
    let (status, digest) = match step.as_ref().map_err(Error::clone)? {
        Step::Nothing(digest) => (PushStatus::Present, *digest),
        Step::Send(shipment, root) if dry_run => (shipment.status(root), root.digest),
        Step::Send(shipment, root) => (send::put_manifests(name, shipment, root, uploads)?, root.digest),
    };
    if !dry_run {
        send::list_referrers(name)?;
    }
    let in_archive = name.loaded.first().filter(|it| it.tree.is_whole()).map(|it| it.tree.root.digest);
    let changed_from = in_archive.filter(|before| *before != digest).map(String::from);
    Ok(PushedImage { name: name.to_string(), status, digest: digest.into(), changed_from })
}
