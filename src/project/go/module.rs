//! A Go module on this machine, and the files that a build of it could read.
//!
//! Go itself says [which files it does read](super::sources). The estimate here needs no Go. It takes in every package
//! and reads no import or build constraint, so it errs only towards too many files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};
use memchr::memmem;

use super::includes;
use super::walk::files_below;
use crate::Result;
use crate::base::error::bail;
use crate::base::files::{folder_of, read_text, relative};
use crate::model::go_version::GoVersion;
use crate::project::snapshot::Snapshot;

/// What Go takes from a package's own folder.
const PACKAGE_FILES: [&str; 17] =
    ["go", "c", "cc", "cpp", "cxx", "h", "hh", "hpp", "hxx", "m", "s", "S", "sx", "syso", "swig", "swigcxx", "pgo"];

pub(crate) struct LocalModule {
    pub folder: PathBuf,
    /// The local folders that `replace` lines name, as go.mod spells them.
    replacements: Vec<String>,
    /// The version on the `go` line.
    least_go: String,
}

impl LocalModule {
    pub fn read(folder: &Path) -> Result<Self> {
        if !folder.join("go.mod").is_file() {
            bail!("{} has no go.mod", folder.display(); "set `module` in the recipe to the folder that has");
        }
        let (mut replacements, mut least_go) = (Vec::new(), String::new());
        for line in read_text(&folder.join("go.mod"))?.lines() {
            if let Some((_, target)) = local_replacement(line) {
                replacements.push(target.to_owned());
            } else if let Some(version) = line.strip_prefix("go ").and_then(|rest| rest.split_whitespace().next()) {
                least_go = version.to_owned();
            }
        }
        Ok(Self { folder: fs_err::canonicalize(folder)?, replacements, least_go })
    }

    pub fn needs_later_go_than(&self, version: &GoVersion) -> bool {
        let numbers =
            |text: &str| text.split('.').skip(1).map_while(|number| number.parse().ok()).collect::<Vec<u32>>();
        numbers(&self.least_go) > numbers(&version.to_string())
    }

    /// Points each `replace` line that has an absolute path at the snapshot, in which this module lies.
    pub fn confine_to(&self, snapshot: &Snapshot) -> Result<()> {
        // With a vendor folder, Go follows no such line, and demands that it stays as it is.
        let has_absolute_path = self.replacements.iter().any(|target| target.starts_with('/'));
        if !has_absolute_path || self.folder.join("vendor/modules.txt").exists() {
            return Ok(());
        }
        let (file, mut text) = (self.folder.join("go.mod"), String::new());
        for line in read_text(&file)?.lines() {
            match local_replacement(line) {
                Some((module, target)) if target.starts_with('/') => {
                    let way = Path::new(".").join(relative(&snapshot.place(Path::new(target)), &self.folder));
                    text += &format!("{module}=> {way:?}\n");
                }
                _ => text += &format!("{line}\n"),
            }
        }
        crate::base::files::write_whole(&file, text.as_bytes())
    }

    /// The files that say which modules a build uses.
    pub fn manifests(&self) -> BTreeSet<PathBuf> {
        let own = ["go.mod", "go.sum", "vendor/modules.txt"].map(|name| self.folder.join(name));
        let of_replacements = self.replacements.iter().map(|target| self.folder.join(target).join("go.mod"));
        own.into_iter().chain(of_replacements).filter(|file| file.is_file()).collect()
    }

    /// The module's own folder, and those of the local modules that it uses.
    pub fn folders(&self) -> Vec<PathBuf> {
        let replacements = self.replacements.iter().map(|target| self.folder.join(target));
        [self.folder.clone()].into_iter().chain(replacements).collect()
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

/// The two sides of a line of go.mod that replaces a module with a local folder.
fn local_replacement(line: &str) -> Option<(&str, &str)> {
    let (module, target) = line.split("//").next()?.split_once("=>")?;
    let target = target.trim().trim_matches(['"', '`']);
    target.starts_with(['.', '/']).then_some((module, target))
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
