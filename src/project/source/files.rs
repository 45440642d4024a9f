//! A set of files on its way to a Windows node.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use crate::Result;
use crate::base::error::{Context, bail, collect_all};
use crate::io::git::lfs;
use crate::io::pack::{Content, Tar};
use crate::io::store::Blob;
use crate::model::node;

/// Files by their path in the image or bundle.
pub(crate) type Files = BTreeMap<String, Blob>;

/// A local file, or each file of a local folder, with the path that it gets under `to`.
pub(crate) fn local_files(to: &str, from: &Path) -> Result<Vec<(String, PathBuf)>> {
    let from = from.canonicalize().context(|| format!("cannot read {}, the source of {to}", from.display()))?;
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(&from).follow_links(true).sort_by_file_name() {
        let entry = entry?;
        if !entry.file_type().is_dir() {
            let below = entry.path().strip_prefix(&from).ok().and_then(Path::to_str);
            let below = below.context(|| format!("the name of {} is not valid Unicode", entry.path().display()))?;
            files.push((if below.is_empty() { to.to_owned() } else { format!("{to}/{below}") }, entry.into_path()));
        }
    }
    Ok(files)
}

/// Refuses paths that Windows cannot hold side by side, and programs that it cannot run.
pub(crate) fn check(files: &Files) -> Result<()> {
    let mut spellings = HashMap::new();
    let mut check_one = |path: &'_ String, blob: &Blob| {
        node::check_path(path)?;
        for name in folders_of(path).chain([path.as_str()]) {
            let first = spellings.entry(name.to_lowercase()).or_insert_with(|| name.to_owned());
            if first != name {
                bail!("{first} and {name} are one name on Windows, which ignores case");
            }
        }
        if let Some(file) = folders_of(path).find(|folder| files.contains_key(*folder)) {
            bail!("{file} is a file, so it cannot hold {path}");
        }
        if let Some(folder) = folders_of(path).find(|folder| node::is_exe(folder)) {
            bail!("{folder} would be a folder, and not a program"; "name the exe itself");
        }
        lfs::refuse_pointer(blob.path(), path)?;
        if node::is_exe(path) {
            crate::io::exe::check_windows_amd64(fs_err::File::open(blob.path())?)
                .context(|| format!("{path} would not run on the node"))?;
        }
        Ok(())
    };
    collect_all(files.iter().map(|(path, blob)| check_one(path, blob)), |count| {
        format!("{count} files cannot work on a node")
    })
    .map(drop)
}

/// The files in the order of their paths, each folder ahead of what it holds. `folders` appear even when empty.
pub(crate) fn tar_of(files: &Files, folders: &[String], time: u64) -> Result<Content> {
    let mut tar = Tar::new(time);
    for path in paths_with_folders(files, folders) {
        match files.get(path) {
            Some(blob) => tar.file(path, blob)?,
            None => tar.folder(path)?,
        }
    }
    Ok(tar.finish())
}

/// The paths of the files, of `folders`, and of every folder above those.
pub(crate) fn paths_with_folders<'a>(files: &'a Files, folders: &'a [String]) -> BTreeSet<&'a str> {
    let mut paths = BTreeSet::new();
    for path in files.keys().chain(folders) {
        paths.extend(folders_of(path));
        paths.insert(path);
    }
    paths
}

fn folders_of(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end])
}
