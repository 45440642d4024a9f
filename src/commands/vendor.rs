//! `vendor`: gathering everything that a build fetches into one folder.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::base::digest::Digest;
use crate::base::error::{Context, bail};
use crate::base::parallel;
use crate::base::secret::hide_queries;
use crate::images::source::ImageSource;
use crate::io::output::{Output, Owned, names_in};
use crate::io::session::Session;
use crate::io::store::Blob;
use crate::model::node::WindowsBuild;
use crate::model::platform::NodePlatform;
use crate::project::go::{self, Compiler};
use crate::project::lock::{Lock, VENDORED as LOCK};
use crate::project::pinning::{Locked, fetch_all};
use crate::project::plan::{InputOptions, Snapshots};
use crate::project::prepare::prepare;
use crate::project::source::{Fetcher, image_to_read};
use crate::project::tree::Project;
use crate::project::vendored::{BLOBS, CONTENTS, FORMAT, MODULES, VendorContents, read_contents};
use crate::{Error, Result};

/// Gathers the toolchain, Go modules, downloads and images into `folder`, as the project's lock pins them.
pub fn vendor(session: &Session, options: &InputOptions, folder: &Path) -> Result<Locked> {
    let project = options.project(session)?;
    let folder = std::path::absolute(folder)?;
    if folder.ends_with("vendor") && folder.with_file_name("go.mod").exists() {
        bail!(
            "Go would take {} for its own vendor folder, and refuse to build", folder.display();
            "choose another name, such as ../kit"
        );
    }
    let c_compiler = go::c_compiler_for(session, &project.programs()?)?;
    let mirrors = project.mirrors(&options.mirrors)?;
    let mut fetcher = Fetcher::new(session, &mirrors);
    fetcher.pins = Lock::find(&project, options.lock.as_deref())?.map(|lock| lock.pins).unwrap_or_default();
    let output = Output::open_whole(session, &folder, || earlier_files(&folder))?;
    let scratch = output.scratch()?;
    let module_cache = scratch.join("module-cache");

    let mut compiler = Compiler::new(session, &project.go, &mirrors);
    compiler.own_module_cache = Some(module_cache.clone());
    let (inputs, toolchains) =
        parallel::both(|| input_blobs(&project, &fetcher), || gather_go(session, options, &project, &compiler));
    let (mut blobs, toolchains) = crate::base::error::zip(inputs, toolchains)?;
    let mut other_toolchains: BTreeMap<_, _> = toolchains.iter().map(|(go, blob)| (go.clone(), blob.digest)).collect();
    let toolchain = other_toolchains.remove(&project.go.version.to_string()).context(|| "Go was not gathered")?;
    blobs.extend(toolchains);

    let mut staged = Vec::new();
    let mut labels = BTreeMap::new();
    for (label, blob) in blobs {
        if labels.insert(blob.digest, label).is_none() {
            staged.push(output.stage(&format!("{BLOBS}/{}", blob.digest.hex()), &blob)?);
        }
    }
    // This part of Go's module cache is laid out as a Go proxy.
    let modules = module_cache.join("cache/download");
    for name in names_in(&modules)? {
        staged.push(output.stage_moved(&format!("{MODULES}/{name}"), &modules.join(&name))?);
    }
    let pins = fetcher.used().clone();
    let lock = Lock::of(&project, scratch.join(LOCK), c_compiler, pins);
    lock.write()?;
    staged.push(output.stage_moved(LOCK, &lock.file)?);
    let contents = VendorContents { format: FORMAT, host: go::host(), toolchain, other_toolchains, blobs: labels };
    staged.push(output.stage(CONTENTS, toml::to_string(&contents).map_err(Error::new)?.into_bytes())?);
    output.publish(&staged)?;
    Ok(Locked::of(&lock, folder))
}

/// The folder's files, which must all be from an earlier `vendor`.
fn earlier_files(folder: &Path) -> Result<Owned> {
    let is_vendored = read_contents(folder).is_ok();
    let mut owned = Owned::new();
    for name in names_in(folder)? {
        let is_ours = match name.split_once('/') {
            None => name == CONTENTS || name == LOCK,
            Some((BLOBS, hex)) => Digest::from_hex(hex).is_ok(),
            Some((subfolder, _)) => subfolder == MODULES,
        };
        if !is_vendored || !is_ours {
            bail!(
                "{} is in the way, and `vendor` did not write it", folder.join(name).display();
                "name a new or empty folder"
            );
        }
        owned.insert(name, None);
    }
    Ok(owned)
}

fn input_blobs(project: &Project, fetcher: &Fetcher) -> Result<Vec<(String, Blob)>> {
    let (downloads, remotes) = fetch_all(project, fetcher)?;
    let mut blobs: Vec<_> =
        project.downloads().iter().map(|download| hide_queries(&download.url)).zip(downloads).collect();
    for remote in &remotes {
        let is_pause = project.recipe.image.pause.as_ref() == Some(&remote.name);
        blobs.extend(
            image_blobs(fetcher.session, remote, is_pause)?.into_iter().map(|blob| (remote.name.to_string(), blob)),
        );
    }
    Ok(blobs)
}

/// All of an image's manifests and configs, and the layers of the platforms that a build can ask for.
fn image_blobs(session: &Session, remote: &ImageSource, is_pause: bool) -> Result<Vec<Blob>> {
    let (tree, offers) = (remote.tree()?, remote.offers()?);
    let needed: BTreeSet<Digest> = match (is_pause, remote.name.digest) {
        (true, Some(_)) => tree.images.iter().map(|image| image.manifest.digest).collect(),
        (true, None) => WindowsBuild::ALL
            .iter()
            .filter_map(|&build| Some(NodePlatform::windows(Some(build)).best(&offers)?.1))
            .collect(),
        (false, _) => [image_to_read(remote)?].into(),
    };
    let layers =
        tree.images.iter().filter(|image| needed.contains(&image.manifest.digest)).flat_map(|image| &image.layers);
    let mut blobs = parallel::try_map(parallel::TRANSFERS, &layers.collect::<Vec<_>>(), |layer| remote.blob(layer))?;
    for document in tree.documents() {
        blobs.push(session.store.insert(document.bytes.as_slice())?);
    }
    for image in &tree.images {
        blobs.push(image.config.blob()?.clone());
    }
    Ok(blobs)
}

/// Downloads the modules, and returns each toolchain, packed, by its release.
fn gather_go(
    session: &Session,
    options: &InputOptions,
    project: &Project,
    compiler: &Compiler,
) -> Result<Vec<(String, Blob)>> {
    let _task = session.report.task("Gathering Go and its modules", None);
    let mut programs = project.programs()?;
    // The recipe's commands may need modules themselves, and may change which ones the programs need.
    // In a workspace, Go would write go.work.sum into the user's tree.
    let mut snapshots = None;
    if !project.recipe.prepare.is_empty() || programs.iter().any(|program| program.workspace.is_some()) {
        let snapshot = &snapshots.insert(Snapshots::of_project(session, options)?).tree;
        prepare(session, project, compiler, snapshot)?;
        for program in &mut programs {
            *program = program.in_snapshot(snapshot)?;
        }
    }
    for program in &programs {
        compiler.fetch_modules(program)?;
    }
    let mut toolchains = Vec::new();
    for pin in [project.go.clone()].into_iter().chain(project.other_go()) {
        let root = compiler.toolchain(&pin)?.root(session)?;
        toolchains.push((pin.version.to_string(), pack_toolchain(session, &root)?));
    }
    Ok(toolchains)
}

fn pack_toolchain(session: &Session, root: &Path) -> Result<Blob> {
    session.store.insert_with(|writer| {
        let mut tar = tar::Builder::new(zstd::Encoder::new(writer, 3)?);
        tar.mode(tar::HeaderMode::Deterministic);
        for entry in walkdir::WalkDir::new(root).follow_links(true).sort_by_file_name() {
            let path = entry?.into_path();
            tar.append_path_with_name(&path, Path::new("go").join(path.strip_prefix(root).map_err(Error::new)?))?;
        }
        tar.into_inner()?.finish()?;
        Ok(())
    })
}
