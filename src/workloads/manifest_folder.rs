//! A folder of manifests, which is one input.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::archives::is_archive;
use super::chart::is_chart;
use super::list;
use super::object::KubernetesObject;
use crate::Result;
use crate::base::error::{Context, bail, collect_all};
use crate::base::files::folder_of;
use crate::base::text::some_of;
use crate::folder::is_litter;
use crate::io::file_kind::name_of;

/// What `kubectl apply` reads of a folder.
const MANIFEST_SUFFIXES: [&str; 3] = [".yaml", ".yml", ".json"];

/// All that lies in a folder and below it, but for hidden files.
#[derive(Default)]
pub(super) struct ManifestFolder {
    pub objects: Vec<KubernetesObject>,
    pub charts: Vec<PathBuf>,
}

impl ManifestFolder {
    /// A list or an archive in it may be a leftover or may be needed, so it must be among the command's `inputs`.
    pub fn read(root: &Path, inputs: &[PathBuf]) -> Result<Self> {
        let mut folder = Self::default();
        let (mut manifests, mut lists_and_archives) = (Vec::new(), Vec::new());
        let walk = WalkDir::new(root).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
        let mut entries = walk.filter_entry(|entry| is_content(entry.file_name().as_ref()));
        while let Some(entry) = entries.next() {
            let entry = entry.context(|| format!("cannot read {}", root.display()))?;
            let path = entry.path();
            if is_chart(path) {
                folder.charts.push(path.to_owned());
            } else if is_archive(path) || is_list(path) {
                lists_and_archives.push(path.to_owned());
            } else if path.is_dir() {
                continue;
            } else if MANIFEST_SUFFIXES.iter().any(|suffix| name_of(path).to_lowercase().ends_with(suffix)) {
                manifests.push(objects_in(path));
            }
            if path.is_dir() {
                entries.skip_current_dir();
            }
        }
        if manifests.is_empty() && folder.charts.is_empty() {
            bail!(
                "{} is a folder with no manifest and no chart", root.display();
                "name the lists or archives in it, or let --site config.yaml choose among a release's lists"
            );
        }
        let manifests = collect_all(manifests, |count| format!("{count} manifests cannot be read"))?;
        folder.objects = manifests.into_iter().flatten().collect();
        check_named(&lists_and_archives, inputs)?;
        Ok(folder)
    }
}

fn check_named(files: &[PathBuf], inputs: &[PathBuf]) -> Result<()> {
    let named: BTreeSet<PathBuf> = inputs.iter().filter_map(|input| input.canonicalize().ok()).collect();
    let unnamed = files.iter().filter(|file| !file.canonicalize().is_ok_and(|place| named.contains(&place)));
    let unnamed = some_of(unnamed.map(|file| file.display()));
    if !unnamed.is_empty() {
        bail!(
            "lists and archives in a folder count only if you name them: {unnamed}";
            "give each as an input of its own, or move it out of the folder"
        );
    }
    Ok(())
}

fn is_content(name: &Path) -> bool {
    !name_of(name).starts_with('.') && !is_litter(name)
}

fn is_list(path: &Path) -> bool {
    name_of(path).ends_with(".txt") && list::read(path).is_ok_and(|names| !names.is_empty())
}

fn objects_in(file: &Path) -> Result<Vec<KubernetesObject>> {
    let label = list::label_of(file);
    let text = list::text_of(file).context(|| format!("cannot read {label}"))?;
    if text.trim().is_empty() {
        bail!("{label} is empty"; "check the command that made it, or remove it");
    }
    KubernetesObject::all_in(&text, &label, folder_of(file))
}
