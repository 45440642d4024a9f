//! Loading every archive that some paths stand for.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::chart::is_chart;
use super::pause;
use crate::base::error::{Context, bail};
use crate::folder::records::is_kit;
use crate::folder::{Archive, Folder, Origin, Reading};
use crate::images::load::{Loaded, Purpose, load_scanned};
use crate::io::file_kind::FileKind;
use crate::io::session::Session;
use crate::io::slices;
use crate::model::artifact;
use crate::model::name::ImageName;
use crate::node::{self, Finding, Question, Scope};
use crate::{Error, Result};

/// Whether `path` holds images: an archive, a slice of one, a layout, a kit or a build.
pub(crate) fn is_archive(path: &Path) -> bool {
    if is_kit(path) || path.join(artifact::REPORT).is_file() {
        return true;
    }
    let kind = FileKind::of(path, true);
    (matches!(kind, FileKind::Archive | FileKind::Layout) && !is_chart(path)) || slices::whole_of(path).is_some()
}

/// What could be loaded, and why the rest could not. What has no name in its archive gets `given`.
///
/// A kit or a build is taken only if it is sound as a whole. Of other files, a damaged one does not stop the rest.
pub(crate) fn gather(
    session: &Session,
    paths: &[PathBuf],
    purpose: Purpose,
    given: Option<&ImageName>,
) -> Result<(Vec<Loaded>, Vec<Error>)> {
    let mut images = Vec::new();
    let mut failures = Vec::new();
    let mut loose = Vec::new();
    let mut folders = Vec::new();
    for path in paths {
        match Folder::named(std::slice::from_ref(path)) {
            Ok(folder) if folder.kit().is_some() || folder.builds().next().is_some() => {
                let folder = folder.read(session, Reading::Keeping(purpose));
                node::check(&folder, &Question::of(Scope::Halves))
                    .require(&session.report, format!("a node would not start from {}", path.display()))?;
                folders.push(folder);
            }
            Ok(_) => loose.push(path.clone()),
            Err(error) => failures.push(error),
        }
    }
    folders.push(Folder::named(&loose)?.read(session, Reading::Keeping(purpose)));

    for folder in &folders {
        let mut errors = node::check(folder, &Question::of(Scope::Checksums)).findings;
        errors.retain(Finding::is_error);
        failures.extend(errors.iter().map(Error::from));
        let refused = errors.into_iter().filter_map(|finding| finding.file).collect();
        for loaded in load_folder(session, folder, &refused, purpose, given) {
            match loaded {
                Ok(image) => images.push(image),
                Err(error) => failures.push(error),
            }
        }
    }
    for path in paths.iter().filter(|path| path.is_dir() && failures.is_empty()) {
        if !folders.iter().flat_map(Folder::archives).any(|archive| archive.entry.path.starts_with(path)) {
            bail!("{} holds no image archive", path.display(); "a build with --only agent or --runtime-image has none");
        }
    }
    if failures.is_empty() && given.is_some_and(|name| images.iter().all(|it| it.name.repository != name.repository)) {
        return Err(Error::new("--name is for an image that has no name in its archive, and there is none")
            .hint("leave it out: no image is ever renamed")
            .usage());
    }
    Ok((images, failures))
}

fn load_folder(
    session: &Session,
    folder: &Folder,
    refused: &BTreeSet<String>,
    purpose: Purpose,
    given: Option<&ImageName>,
) -> Vec<Result<Loaded>> {
    let mut loaded = Vec::new();
    for entry in folder.files().filter(|entry| entry.origin == Origin::Named) {
        let is_document = matches!(entry.kind, FileKind::Checksums | FileKind::Signature);
        if !is_document && Archive::of(entry).is_none() && !refused.contains(&entry.path.display().to_string()) {
            loaded.push(Err(Error::new("it is no image archive")).context(|| entry.path.display()));
        }
    }
    for archive in folder.archives().filter(|archive| !archive.is_shallow) {
        let path = &archive.entry.path;
        if archive.entry.slices.iter().chain([path]).any(|file| refused.contains(&file.display().to_string())) {
            continue;
        }
        let mut own = load_scanned(session, path, archive.scan, archive.catalog, purpose, given);
        if let Some(pause) = pause::under_asked_name(path, &own.iter().flatten().collect::<Vec<_>>()) {
            session.report.warn(format!(
                "{} has the pause image under another name than nodes ask for; adding it as {}",
                path.display(),
                pause.name
            ));
            own.push(Ok(pause));
        }
        loaded.append(&mut own);
    }
    loaded
}
