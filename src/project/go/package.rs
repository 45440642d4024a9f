//! Why Go cannot build the package that a recipe names.

use std::collections::BTreeSet;
use std::path::Path;

use super::includes::has_suffix;
use super::{LocalModule, Program};
use crate::base::files::{folder_of, relative};
use crate::base::text::some_of;
use crate::{Error, Result};

/// Fails if `program` names a folder of its own module that holds no Go code.
pub(super) fn require_package(program: &Program, module: &LocalModule) -> Result<()> {
    let package = &program.package;
    let folder = module.folder().join(package);
    let has_code = folder.read_dir().into_iter().flatten().flatten().any(|file| has_suffix(&file.path(), &["go"]));
    if !package.starts_with('.') || has_code || folder.is_file() {
        return Ok(());
    }
    Err(Error::new(format!("{} has no Go package {package}", module.folder().display())).hint(advice(program, module)))
}

/// Names the module's main packages, or only those that end as the wrong one does.
pub(super) fn advice(program: &Program, module: &LocalModule) -> String {
    let mut mains = BTreeSet::new();
    for file in super::walk::files_below(module.folder()) {
        let folder = relative(folder_of(&file), module.folder());
        if !folder.starts_with("vendor") && is_main_file(&file) {
            mains.insert(Path::new(".").join(folder));
        }
    }
    let name = Path::new(&program.package).file_name();
    if mains.iter().any(|folder| folder.file_name() == name) {
        mains.retain(|folder| folder.file_name() == name);
    }
    let key = if program.to.is_some() { "`go` or `module` in the entry" } else { "`agent.package` or `agent.module`" };
    if mains.is_empty() {
        return format!("correct {key}; the module has no main package of its own");
    }
    let spelt = mains.iter().map(|folder| folder.to_string_lossy().trim_end_matches('/').to_owned());
    format!("correct {key}; the module has a main package in {}", some_of(spelt))
}

fn is_main_file(file: &Path) -> bool {
    has_suffix(file, &["go"])
        && std::fs::read_to_string(file).is_ok_and(|code| code.lines().any(|line| line.trim_end() == "package main"))
}
