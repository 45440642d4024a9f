//! A folder of manifests, which is one input.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::archives::is_archive;
use super::chart::is_chart;
use super::list;
use super::object::KubernetesObject;
use crate::Result;
use crate::base::error::{Context, bail, collect_all};
use crate::base::files::folder_of;
use crate::folder::is_litter;
use crate::io::file_kind::name_of;

/// What `kubectl apply` reads of a folder.
const MANIFEST_SUFFIXES: [&str; 3] = [".yaml", ".yml", ".json"];

/// All that lies in a folder and below it, but for hidden files.
#[derive(Default)]
pub(super) struct ManifestFolder {
    pub objects: Vec<KubernetesObject>,
    pub charts: Vec<PathBuf>,
    /// The lists and archives, which are inputs only if they are named.
    pub passed_over: Vec<String>,
}

impl ManifestFolder {
    pub fn read(root: &Path) -> Result<Self> {
        let mut folder = Self::default();
        let mut manifests = Vec::new();
        let walk = WalkDir::new(root).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
        let mut entries = walk.filter_entry(|entry| is_content(entry.file_name().as_ref()));
        while let Some(entry) = entries.next() {
            let entry = entry.context(|| format!("cannot read {}", root.display()))?;
            let path = entry.path();
            if is_chart(path) {
                folder.charts.push(path.to_owned());
            } else if is_archive(path) || is_list(path) {
                folder.passed_over.push(path.display().to_string());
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
        Ok(folder)
    }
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
