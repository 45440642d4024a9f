//! `kit`: everything that one offline site needs, in one checked folder.

mod asked;
mod earlier;
mod extras;
mod ingredients;
mod linux;
mod linux_steps;
mod node_script;
mod origins;
mod programs;
mod readme;
mod release;
mod windows;
mod workloads;
mod writer;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use self::earlier::Additions;
use self::extras::Extras;
use self::ingredients::Ingredients;
use self::linux::LinuxPlan;
use self::release::{Fetched, ReleaseFiles, ReleaseOrigin};
use self::windows::WindowsPlan;
use self::workloads::Workloads;
use crate::base::time::source_date;
use crate::folder::records::{KIT_CHECKSUMS, KitRecord};
use crate::folder::seal::Seal;
use crate::images::pull::Form;
use crate::images::signatures::{Attachments, Signatures};
use crate::io::cosign::{SigningKey, read_public_key};
use crate::io::flags;
use crate::io::net::Mirror;
use crate::io::output::Output;
use crate::io::pack::Compression;
use crate::io::session::Session;
use crate::model::linux::ARCHITECTURES;
use crate::model::name::ImageName;
use crate::model::name_filter::NameFilter;
use crate::model::node::WindowsBuild;
use crate::model::platform::NodePlatform;
use crate::node::{Site, plugin_for_windows};
use crate::workloads::deployment::{DeploymentReader, InputCount};
use crate::workloads::inputs::Inputs;
use crate::{Error, Result};

const TOOL: &str = "rke2-xtask";

#[derive(clap::Args)]
pub struct KitOptions {
    /// A release such as v1.34.2+rke2r1, or a folder of a release's files
    #[arg(value_name = "RELEASE|DIR")]
    pub release: PathBuf,
    /// The servers' config.yaml. Several give everything that any of them needs
    #[arg(long = "site", required = true, value_name = "CONFIG")]
    pub sites: Vec<PathBuf>,
    /// The folder to write, or an earlier kit to replace
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,
    /// The Windows nodes' builds: 1809, ltsc2022, 2025 [default: those of --with, or none]
    #[arg(long, value_name = "BUILDS", value_delimiter = ',')]
    pub windows: Vec<WindowsBuild>,
    /// The Linux nodes' architectures: amd64, arm64 [default: amd64]
    #[arg(long = "arch", value_name = "ARCHS", value_delimiter = ',')]
    pub architectures: Vec<String>,
    /// The output of build-windows, to take the place of the release's Windows files
    #[arg(long, value_name = "BUILD")]
    pub with: Option<PathBuf>,
    /// What the site runs: Kubernetes YAML, a chart, a list or an archive. May be repeated
    #[arg(long, value_name = "LIST")]
    pub images: Vec<PathBuf>,
    /// Leave out the images of --images that match, such as '*/debug:*'. May be repeated
    #[arg(long, value_name = "PATTERN")]
    pub exclude: Vec<String>,
    /// A file or folder of your own, to go under files/. May be repeated
    #[arg(long = "file", value_name = "PATH")]
    pub files: Vec<PathBuf>,
    /// Leave this program out of the kit
    #[arg(long)]
    pub no_tool: bool,
    /// The cosign public key that must have signed every image of --images
    #[arg(long, value_name = "FILE", requires = "images")]
    pub key: Option<PathBuf>,
    /// Leave signatures in their registries, and pack a signed image like any other
    #[arg(long)]
    pub no_signatures: bool,
    /// Where releases are, each in a folder named after its tag [default: RKE2's on GitHub]
    #[arg(long, value_name = "URL")]
    pub from: Option<String>,
    /// RKE2's install.sh, for a server that does not have it beside the release's files
    #[arg(long, value_name = "FILE")]
    pub install_script: Option<PathBuf>,
    /// Write no file larger than this, such as 4GB
    #[arg(long, value_name = "SIZE", value_parser = flags::size)]
    pub split: Option<u64>,
    /// Sign the checksum file with a cosign key, whose password is in COSIGN_PASSWORD
    #[arg(long, value_name = "FILE|env://NAME")]
    pub sign_key: Option<String>,
    /// How hard to compress
    #[arg(long, value_name = "fast|default|best", default_value = "default", hide_default_value = true)]
    pub compression: Compression,
    /// Fetch URLs that start with FROM from TO instead
    #[arg(long = "mirror", value_name = "FROM=TO", value_parser = flags::MirrorParser)]
    pub mirrors: Vec<Mirror>,
}

/// What `kit` made.
#[derive(Debug, Serialize, Deserialize)]
pub struct Kit {
    /// Here `files` also has the record itself and the seal.
    #[serde(flatten)]
    pub record: KitRecord,
    pub folder: PathBuf,
    pub inputs: Vec<InputCount>,
    /// Whether this run wrote anything.
    pub changed: bool,
    /// What `verify` warns of.
    pub warnings: Vec<String>,
}

/// Makes a kit. Nothing large is downloaded until every file and image has been found.
pub fn kit(session: &Session, options: &KitOptions) -> Result<Kit> {
    let origin = ReleaseOrigin::parse(&options.release, options.from.as_deref(), &options.mirrors)?;
    let architectures = architectures(options)?;
    let sites = read_sites(options)?;
    let key = options.sign_key.as_deref().map(|source| SigningKey::load(session, source)).transpose()?;
    let signatures = Signatures {
        key: options.key.as_deref().map(read_public_key).transpose()?,
        kept: if options.no_signatures { Attachments::LeftBehind } else { Attachments::OfSigned },
    };
    let time = source_date(&session.env)?;
    let seal = Seal { folder: &options.out, name: KIT_CHECKSUMS, key: key.as_ref() };
    let output = Output::open_whole(session, &options.out, || Ok(earlier::files(&seal)))?;
    let additions = Additions::find(session, &seal, &output)?;

    let mut linux = Vec::new();
    for architecture in architectures {
        linux.push(LinuxPlan::new(session, ReleaseFiles::open(session, &origin, architecture)?, architecture, &sites)?);
    }
    let script = origin.install_script(session, options.install_script.as_deref())?;
    let fork_origin = options.with.clone().map(ReleaseOrigin::Folder);
    let fork = fork_origin.as_ref().map(|origin| ReleaseFiles::open(session, origin, "amd64")).transpose()?;
    let builds = windows_builds(options, fork.as_ref())?;
    // The Windows files are listed with those for amd64, whatever the servers are.
    let official = (!builds.is_empty()).then(|| ReleaseFiles::open(session, &origin, "amd64")).transpose()?;
    let mut windows = Vec::new();
    if let Some(official) = &official {
        for build in &builds {
            windows.push(WindowsPlan::new(*build, official, fork.as_ref())?);
        }
    }

    let kubernetes = linux.first().and_then(LinuxPlan::kubernetes);
    let deployment = DeploymentReader { session, mirrors: &options.mirrors, kubernetes: kubernetes.as_deref() };
    let filter = NameFilter { exclude: options.exclude.clone(), only: Vec::new() };
    let mut inputs =
        Inputs::read(session, Vec::new(), deployment.read(&options.images)?, None, &filter, &options.mirrors)?;
    let overrides = linux.iter().flat_map(|plan| plan.overrides.clone());
    let overrides = overrides.filter(|name| !inputs.names().any(|held| stands_in(&sites, held, name))).collect();
    inputs.add(session, overrides);
    let mut platforms = linux.iter().map(LinuxPlan::nodes).collect::<Result<Vec<_>>>()?;
    platforms.extend(builds.iter().map(|build| NodePlatform::windows(Some(*build))));
    inputs.complete(session, &platforms, Form::Unpacked, None);
    let workloads = Workloads::select(session, &inputs, &platforms, &signatures)?;

    let ingredients = Ingredients {
        sites: &sites,
        extras: Extras::gather(session, options, &inputs, &workloads, origin.shown_url())?,
        evidence: evidence(&linux, official.as_ref(), fork.as_ref()),
        linux: linux.iter().map(|plan| Ok((plan, plan.fetch()?))).collect::<Result<_>>()?,
        windows: windows.iter().map(|plan| Ok((plan, plan.fetch()?))).collect::<Result<_>>()?,
        workloads,
        script,
        additions,
        seal,
        time,
    };
    let note = ("kit", ingredients.identity(options)?);
    let kit = match session.store.note::<Kit>(&note).filter(|kit| output.holds_only(&kit.record.files)) {
        Some(kit) => Kit { folder: options.out.clone(), changed: false, ..kit },
        None => {
            let kit = ingredients.write(session, options, origin.tag(), output)?;
            session.store.set_note(&note, &kit);
            kit
        }
    };
    for warning in &kit.warnings {
        session.report.warn(warning);
    }
    Ok(Kit { inputs: inputs.deployment.counts.clone(), ..kit })
}

fn architectures(options: &KitOptions) -> Result<Vec<&'static str>> {
    let given = &options.architectures;
    if let Some(unknown) = given.iter().find(|given| !ARCHITECTURES.contains(&given.as_str())) {
        return Err(Error::new(format!("--arch takes {}, and not {unknown}", ARCHITECTURES.join(" and "))).usage());
    }
    let is_wanted =
        |known: &&str| if given.is_empty() { *known == "amd64" } else { given.iter().any(|it| it == known) };
    Ok(ARCHITECTURES.into_iter().filter(is_wanted).collect())
}

fn read_sites(options: &KitOptions) -> Result<Vec<Site>> {
    let configs = options.sites.iter().map(|file| Site::load(file)).collect::<Result<Vec<_>>>()?;
    let (mut sites, joining): (Vec<Site>, Vec<Site>) = configs.into_iter().partition(Site::is_for_servers);
    for node in joining {
        node.require_sound()?;
        sites.push(sites.first().map_or(node.clone(), |servers| servers.joined_by(&node)));
    }
    sites.iter().try_for_each(Site::require_for_servers)?;
    let has_windows = !options.windows.is_empty() || options.with.is_some();
    if let Some(refusals) = sites.iter().map(plugin_for_windows).collect::<Option<Vec<_>>>().filter(|_| has_windows) {
        return Err(Error::all("Windows nodes cannot join this site", refusals.iter().map(Error::from)));
    }
    Ok(sites)
}

/// Whether the nodes take `held` for an image that a config names otherwise, such as in the site's own registry.
fn stands_in(sites: &[Site], held: &ImageName, named: &ImageName) -> bool {
    !held.answers_to(named) && sites.iter().any(|site| site.takes_for(named, held))
}

fn windows_builds(options: &KitOptions, fork: Option<&ReleaseFiles>) -> Result<Vec<WindowsBuild>> {
    let Some(fork) = fork.filter(|_| options.windows.is_empty()) else {
        return Ok(WindowsBuild::ALL.into_iter().filter(|build| options.windows.contains(build)).collect());
    };
    let builds = windows::builds_in(fork);
    if builds.is_empty() {
        let error = Error::new(format!("{} is for no particular Windows build", fork.origin.label()));
        return Err(error.hint("say which your nodes run with --windows").usage());
    }
    Ok(builds)
}

/// The checksum files get names that no program takes for the kit's own.
fn evidence(linux: &[LinuxPlan], official: Option<&ReleaseFiles>, fork: Option<&ReleaseFiles>) -> Fetched {
    let mut files: Fetched = linux.iter().flat_map(|plan| plan.lists.clone()).collect();
    for release in linux.iter().map(|plan| &plan.release).chain(official) {
        files.insert(format!("official-{}", release.checksum_name), release.checksum_file.clone());
    }
    if let Some(fork) = fork {
        files.insert(format!("windows-build-{}", fork.checksum_name), fork.checksum_file.clone());
    }
    files
}
