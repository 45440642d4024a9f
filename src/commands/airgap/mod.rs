//! `airgap`: from image lists and other archives to archives that a node loads.

mod platform;
mod site;
mod write;

use std::path::{Path, PathBuf};

use serde::Serialize;

use write::{Set, Writer};

use crate::base::error::{bail, collect_all};
use crate::base::files::folder_of;
use crate::base::parallel;
use crate::folder::records::{Group, LeftOut};
use crate::folder::{Folder, Reading};
use crate::images::choose::{PlatformOrigin, Selector};
use crate::images::image::Named;
use crate::images::pull::{Form, Selection};
use crate::images::signatures::{Attachments, Signatures};
use crate::io::cosign::read_public_key;
use crate::io::file_kind::name_of;
use crate::io::flags;
use crate::io::net::Mirror;
use crate::io::output::{Output, OutputFile, Staged};
use crate::io::pack::{Compression, Packer};
use crate::io::session::Session;
use crate::model::linux;
use crate::model::name::ImageName;
use crate::model::name_filter::NameFilter;
use crate::model::node::WindowsBuild;
use crate::model::platform::{NodePlatform, PlatformFacts};
use crate::node::{self, Question, Scope};
use crate::workloads::archives::is_archive;
use crate::workloads::deployment::{DeploymentReader, InputCount};
use crate::workloads::inputs::Inputs;
use crate::{Error, Result};

#[derive(clap::Args)]
pub struct AirgapOptions {
    /// Image lists, Kubernetes YAML, charts, archives, - for standard input, or with --site a folder of a release's lists
    #[arg(required = true, value_name = "LIST")]
    pub lists: Vec<PathBuf>,
    /// The nodes' platform [default: from the list's name, or linux/amd64]
    #[arg(long, value_name = "OS/ARCH")]
    pub platform: Option<String>,
    /// The nodes' Windows builds: 1809, ltsc2022, 2025. Several give an archive each
    #[arg(long, value_name = "BUILDS", value_delimiter = ',')]
    pub windows: Vec<WindowsBuild>,
    /// Take only the groups of images that this config.yaml needs
    #[arg(long, value_name = "CONFIG")]
    pub site: Option<PathBuf>,
    #[command(flatten)]
    pub filter: NameFilter,
    /// Write parts of at most this size, such as 4GB, that each load alone
    #[arg(long, value_name = "SIZE", value_parser = flags::size)]
    pub split: Option<u64>,
    /// Cut an image that is larger than a part into slices, which are joined again at the site
    #[arg(long, requires = "split")]
    pub slice: bool,
    /// The archive: .tar.zst, .tar.gz or .tar [default: the list's name and any Windows build, with .tar.zst]
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    /// Keep the bytes and attachments of unsigned images too, for mirroring. Indexes stay whole unless a platform is given
    #[arg(long)]
    pub keep_digests: bool,
    /// Leave signatures in their registries, and pack a signed image like any other
    #[arg(long)]
    pub no_signatures: bool,
    /// The cosign public key that must have signed every image
    #[arg(long, value_name = "FILE")]
    pub key: Option<PathBuf>,
    /// The name for an image that has none in its archive
    #[arg(long, value_name = "IMAGE")]
    pub name: Option<String>,
    /// How hard to compress
    #[arg(long, value_name = "fast|default|best", default_value = "default", hide_default_value = true)]
    pub compression: Compression,
    /// Fetch URLs that start with FROM from TO instead
    #[arg(long = "mirror", value_name = "FROM=TO", value_parser = flags::MirrorParser)]
    pub mirrors: Vec<Mirror>,
}

/// What `airgap` wrote.
#[derive(Debug, Serialize)]
pub struct Packed {
    pub format: u32,
    pub folder: PathBuf,
    /// The groups that `--site` took.
    pub groups: Vec<Group>,
    /// The images of those groups that the site does not run.
    pub left_out: Vec<LeftOut>,
    pub inputs: Vec<InputCount>,
    pub images: Vec<PackedImage>,
    pub files: Vec<OutputFile>,
}

/// One image in an archive.
#[derive(Debug, Serialize)]
pub struct PackedImage {
    pub name: String,
    /// Empty for an artifact, such as a chart or a signature.
    pub platform: String,
    /// The digest of its config, which packing never changes.
    pub id: String,
    /// The digest that its name has in the archive.
    pub digest: String,
    /// The digest of the same manifest or index in the registry.
    pub source_digest: String,
}

/// Packs the images of the lists. Nothing large is downloaded until all of them have been found.
pub fn airgap(session: &Session, options: &AirgapOptions) -> Result<Packed> {
    let out = options.out.clone().unwrap_or_else(|| default_out(options));
    let time = crate::base::time::source_date(&session.env)?;
    session.registries.check_config()?;
    let signatures = signatures(options)?;
    let builds: Vec<_> = platform::nodes(options, &[])?.iter().map(|nodes| nodes.build).collect();
    let names_build = builds.len() > 1 || options.out.is_none();
    let sets = builds.iter().map(|build| Set::new(&out, build.filter(|_| names_build))).collect::<Result<Vec<_>>>()?;
    let folder = folder_of(&out).to_owned();
    check_inputs_stay(&options.lists, &folder, &sets)?;
    let output = Output::open(session, &folder, || sets.iter().flat_map(|set| set.earlier_files(&folder)).collect())?;
    // Only the very name that the user gave may replace a file that this tool did not write.
    let is_derived = |name: &String| options.out.as_ref().is_none_or(|out| !out.ends_with(name));
    let certain = sets.iter().flat_map(|set| set.certain_names(options.split.is_some()));
    output.check_vacant(&certain.filter(is_derived).collect::<Vec<_>>())?;

    let finding = session.report.task("Finding the images", None);
    let mut lists = options.lists.clone();
    let choice = site::choose(options, &mut lists)?;
    let (groups, chosen): (Vec<Group>, Vec<Vec<ImageName>>) = choice.listed.into_iter().unzip();
    let given = ImageName::given(options.name.as_deref())?;
    let deployment = DeploymentReader { session, mirrors: &options.mirrors, kubernetes: None }.read(&lists)?;
    let mut inputs =
        Inputs::read(session, chosen.concat(), deployment, given.as_ref(), &options.filter, &options.mirrors)?;
    check_inputs_fit(session, &inputs)?;
    let platforms = platform::nodes(options, &inputs.sources.iter().flatten().collect::<Vec<_>>())?;
    let form = if options.keep_digests { Form::Original } else { Form::Unpacked };
    inputs.complete(session, &platforms, form, Some(platform::origin(options)));
    let mut selections = select_all(session, options, &inputs, &platforms)?;
    inputs.check_pods(|_, _| true)?;
    let charts = inputs.unsigned_charts();
    drop(finding);
    let attached = selections.iter_mut().map(|selections| signatures.secure(&session.report, selections));
    let attached = attached.collect::<Result<Vec<_>>>()?;

    // No level gains on what is compressed already, so the quickest will do.
    let is_futile = selections.iter().flatten().all(Selection::stays_compressed);
    let level =
        if is_futile && options.compression == Compression::Default { Compression::Fast } else { options.compression };
    let packer = Packer { session, level };
    let writer = Writer { output: &output, packer, split: options.split, may_slice: options.slice, time };
    let mut staged = Vec::new();
    let mut images = Vec::new();
    for ((set, selections), attached) in sets.iter().zip(&selections).zip(&attached) {
        let mut selections = selections.clone();
        for source in attached.iter().chain(&charts) {
            selections.push(Selection::new(source, None, Form::Whole)?);
        }
        let pulled = match set.codec() {
            Some(codec) => Selection::pull_to_pack(packer, codec, &selections)?,
            None => Selection::pull_all(session, &selections)?,
        };
        staged.append(&mut writer.stage(set, &pulled)?);
        images.extend(selections.iter().zip(&pulled).map(|(selection, named)| describe(selection, named)));
    }
    let names = staged.iter().map(|staged| staged.file.name.clone());
    output.check_vacant(&names.filter(is_derived).collect::<Vec<_>>())?;
    check(session, &folder, &staged)?;
    output.publish(&staged)?;
    let files = staged.into_iter().map(|staged| staged.file).collect();
    Ok(Packed {
        format: 1,
        folder,
        groups,
        left_out: choice.left_out,
        inputs: inputs.deployment.counts.clone(),
        images,
        files,
    })
}

fn signatures(options: &AirgapOptions) -> Result<Signatures> {
    let kept = match (options.no_signatures, options.keep_digests) {
        (true, _) => Attachments::LeftBehind,
        (false, false) => Attachments::OfSigned,
        (false, true) => Attachments::OfAll,
    };
    Ok(Signatures { key: options.key.as_deref().map(read_public_key).transpose()?, kept })
}

fn check_inputs_fit(session: &Session, inputs: &Inputs) -> Result<()> {
    if let Some(count) = inputs.deployment.counts.iter().find(|count| count.files > 0) {
        bail!(
            "{} names files, which an image archive cannot hold", count.input;
            "give it to `rke2-xtask kit --images`, or take the manifest of kind Files out of it"
        );
    }
    for gap in &inputs.unchecked {
        session.report.warn(format!("{gap}. If the site needs more images, name them in a list"));
    }
    match (inputs.sources.is_empty(), inputs.excluded.is_empty()) {
        (true, true) => bail!("the inputs name no image"),
        (true, false) => bail!("--exclude leaves no image"),
        (false, _) => Ok(()),
    }
}

fn check_inputs_stay(inputs: &[PathBuf], folder: &Path, sets: &[Set]) -> Result<()> {
    let folder = folder.canonicalize().ok();
    for input in inputs {
        let place = input.canonicalize().unwrap_or_else(|_| crate::folder::place_of(input));
        if place.parent() == folder.as_deref() && sets.iter().any(|set| set.has_archive(&name_of(&place))) {
            bail!("the new archive would take the place of {}, which is an input", input.display(); "give --out another name");
        }
    }
    Ok(())
}

/// An archive that lies beside RKE2's tarball under a name that `install.sh` takes is judged together with that folder.
fn check(session: &Session, folder: &Path, staged: &[Staged]) -> Result<()> {
    let mut neighbours = Vec::new();
    for architecture in linux::ARCHITECTURES.into_iter().filter(|it| folder.join(linux::tarball(it)).exists()) {
        if staged.iter().any(|it| {
            it.file.name.starts_with("rke2-images") && linux::architecture_in(&it.file.name) == Some(architecture)
        }) {
            let names = [linux::tarball(architecture), linux::checksums(architecture), linux::INSTALL_SCRIPT.into()];
            neighbours
                .extend(names.into_iter().chain(linux::main_archives(architecture)).map(|name| folder.join(name)));
        }
    }
    neighbours.retain(|file| file.is_file());
    let folder = Folder::staged_among(folder, staged, &neighbours).read(session, Reading::Names);
    node::check(&folder, &Question::of(Scope::Halves))
        .require(&session.report, "a node would not get these images, so nothing was written")
        .map(drop)
}

fn default_out(options: &AirgapOptions) -> PathBuf {
    match (options.lists.as_slice(), &options.site) {
        ([list], None) if list != Path::new("-") && !is_archive(list) => {
            PathBuf::from(list.file_stem().unwrap_or_default()).with_added_extension("tar.zst")
        }
        _ => "rke2-images.tar.zst".into(),
    }
}

/// For each platform of the nodes, what to take of every name.
fn select_all<'a>(
    session: &Session,
    options: &AirgapOptions,
    inputs: &'a Inputs,
    platforms: &[NodePlatform],
) -> Result<Vec<Vec<Selection<'a>>>> {
    let jobs: Vec<_> = platforms.iter().flat_map(|nodes| inputs.sources.iter().map(move |it| (nodes, it))).collect();
    let selections = parallel::map(parallel::TRANSFERS, &jobs, |&(nodes, source)| {
        let source = source.as_ref().map_err(Error::clone)?;
        Selector {
            report: &session.report,
            origin: platform::origin(options),
            keeps_digests: options.keep_digests,
            nodes,
        }
        .select(source, inputs.exact.contains(&source.root.digest))
        .map_err(|error| inputs.deployment.blame(&source.name, error))
    });
    let selections = collect_all(selections, |count| format!("{count} images cannot be had, so nothing was written"))?;
    if platform::origin(options) == PlatformOrigin::Guess {
        platform::check_one_architecture(&selections)?;
    }
    Ok(selections.chunks(inputs.sources.len()).map(<[_]>::to_vec).collect())
}

fn describe(selection: &Selection, packed: &Named) -> PackedImage {
    let image = packed.chosen();
    PackedImage {
        name: selection.source.name.to_string(),
        platform: image.and_then(|image| image.platform.as_ref()).map(PlatformFacts::label).unwrap_or_default(),
        id: image.map_or(packed.tree.root.digest, |image| image.config.digest).to_string(),
        digest: packed.tree.root.digest.to_string(),
        source_digest: selection.named.tree.root.digest.to_string(),
    }
}
