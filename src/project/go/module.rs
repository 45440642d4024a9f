//! A Go module on this machine, and the files that a build of it could read.
//!
//! Go itself says [which files it does read](super::sources). The estimate here needs no Go. It takes in every package
//! and reads no import or build constraint, so it errs only towards too many files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};
use memchr::memmem;

use super::gomod::{self, GoMod};
use super::walk::files_below;
use super::{Program, Workspace, includes};
use crate::Result;
use crate::base::files::{folder_of, relative};
use crate::model::go_version::GoVersion;
use crate::project::snapshot::Snapshot;

/// What Go takes from a package's own folder.
const PACKAGE_FILES: [&str; 17] =
    ["go", "c", "cc", "cpp", "cxx", "h", "hh", "hpp", "hxx", "m", "s", "S", "sx", "syso", "swig", "swigcxx", "pgo"];

/// A program's module, with the workspace that it is built in.
pub(crate) struct LocalModule {
    own: GoMod,
    workspace: Option<Workspace>,
    /// The modules whose `replace` lines count: those of the workspace, or else this one.
    main_modules: Vec<GoMod>,
}

impl LocalModule {
    pub fn of(program: &Program) -> Result<Self> {
        let own = GoMod::read(&program.module)?;
        let workspace = program.workspace.as_deref().map(Workspace::read).transpose()?;
        let main_modules = match &workspace {
            Some(workspace) => workspace.modules()?,
            None => vec![own.clone()],
        };
        Ok(Self { own, workspace, main_modules })
    }

    /// With no link in it.
    pub fn folder(&self) -> &Path {
        &self.own.folder
    }

    pub(super) fn workspace(&self) -> Option<&Workspace> {
        self.workspace.as_ref()
    }

    pub fn needs_later_go_than(&self, version: &GoVersion) -> bool {
        self.main_modules.iter().any(|module| gomod::is_later(&module.least_go, &version.to_string()))
    }

    /// Points each `replace` line that has an absolute path at the snapshot, in which this module lies.
    pub fn confine_to(&self, snapshot: &Snapshot) -> Result<()> {
        let is_vendored = match &self.workspace {
            Some(workspace) => workspace.vendor_folder().is_some(),
            None => self.folder().join("vendor/modules.txt").exists(),
        };
        // With a vendor folder, Go follows no such line, and demands that it stays as it is.
        if is_vendored {
            return Ok(());
        }
        self.main_modules.iter().try_for_each(|module| module.confine_to(snapshot))
    }

    /// The files that say which modules a build uses.
    pub fn manifests(&self) -> BTreeSet<PathBuf> {
        let mut files = BTreeSet::from([self.folder().join("vendor/modules.txt")]);
        files.extend(self.folders().iter().map(|folder| folder.join("go.mod")));
        files.extend(self.main_modules.iter().map(|module| module.folder.join("go.sum")));
        if let Some(workspace) = &self.workspace {
            files.extend([workspace.file.clone(), workspace.sums()]);
            files.extend(workspace.vendor_folder().map(|folder| folder.join("modules.txt")));
        }
        files.retain(|file| file.is_file());
        files
    }

    /// The module's own folder, and those of the local modules that it uses.
    pub fn folders(&self) -> BTreeSet<PathBuf> {
        let mut folders = BTreeSet::from([self.folder().to_owned()]);
        folders.extend(self.main_modules.iter().flat_map(GoMod::replacements));
        if let Some(workspace) = &self.workspace {
            folders.extend(workspace.members.iter().chain(&workspace.replacements).cloned());
            folders.extend(workspace.vendor_folder());
        }
        folders
    }

    pub fn all_files(&self) -> Vec<PathBuf> {
        self.folders().iter().flat_map(|folder| files_below(folder)).collect()
    }

    /// Whether a `//go:embed` line of a package above `folder` could reach into that folder.
    pub fn may_embed(&self, folder: &Path) -> bool {
        for file in self.all_files().iter().filter(|file| is_package_file(file)) {
            let Ok(below) = folder.strip_prefix(folder_of(file)) else { continue };
            let top = below.iter().next().unwrap_or_default().to_string_lossy();
            for pattern in embed_patterns(&String::from_utf8_lossy(&std::fs::read(file).unwrap_or_default())) {
                if pattern.as_str().split('/').next().and_then(widened).is_some_and(|first| first.matches(&top)) {
                    return true;
                }
            }
        }
        false
    }

    /// The files that a build of any of the module's packages could read.
    pub fn possible_sources(&self, with_cgo: bool) -> BTreeSet<PathBuf> {
        let (all, mut sources) = (self.all_files(), self.manifests());
        let mut uses_cgo = false;
        for file in all.iter().filter(|file| is_package_file(file)) {
            sources.insert(file.clone());
            if !includes::has_suffix(file, &["go"]) {
                sources.extend(includes::named_by(file));
                continue;
            }
            let code = std::fs::read(file).unwrap_or_default();
            if memmem::find(&code, b"//go:embed").is_some() {
                sources.extend(maybe_embedded(file, &String::from_utf8_lossy(&code)));
            }
            if with_cgo && memmem::find(&code, b"\"C\"").is_some() {
                uses_cgo = true;
                sources.extend(includes::named_by(file));
            }
        }
        if uses_cgo {
            sources.extend(all.into_iter().filter(|file| includes::is_c_file(file)));
        }
        sources
    }
}

fn is_package_file(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let is_left_out = ["_test.go", "_linux.go", "_darwin.go"].iter().any(|ending| name.ends_with(ending));
    includes::has_suffix(file, &PACKAGE_FILES) && !is_left_out && !name.starts_with(['.', '_'])
}

fn embed_patterns(code: &str) -> Vec<Pattern> {
    let mut patterns = Vec::new();
    for (_, directive) in code.lines().filter_map(|line| line.split_once("//go:embed")) {
        for (index, stretch) in directive.split(['"', '`']).enumerate() {
            let is_quoted = index % 2 == 1;
            if is_quoted {
                patterns.extend(widened(stretch));
            } else {
                patterns.extend(stretch.split_whitespace().filter_map(widened));
            }
        }
    }
    patterns
}

/// The files that the `//go:embed` lines of a Go file could name.
fn maybe_embedded(file: &Path, code: &str) -> Vec<PathBuf> {
    let (folder, patterns) = (folder_of(file), embed_patterns(code));
    let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    let is_named = |name: &Path| patterns.iter().any(|pattern| pattern.matches_path_with(name, options));
    let mut files = files_below(folder);
    files.retain(|file| relative(file, folder).ancestors().any(is_named));
    files
}

/// A pattern that fits all that Go's fits. Classes, escapes and `**` are read in other ways by Go, so from the first
/// of those on, anything fits.
fn widened(pattern: &str) -> Option<Pattern> {
    let pattern = pattern.strip_prefix("all:").unwrap_or(pattern);
    match ["[", "\\", "**"].iter().filter_map(|special| pattern.find(special)).min() {
        Some(end) => Pattern::new(&format!("{}*", pattern[..end].trim_end_matches('*'))).ok(),
        None => Pattern::new(pattern).ok(),
    }
}
