//! The rules of docs/reference/architecture.md, checked against the source.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::support::repository;

/// Each may import only from itself and from those before it.
const LAYERS: [&str; 11] =
    ["base", "model", "io", "images", "project", "folder", "node", "workloads", "delta", "logs", "commands"];

/// A path from the crate's root, such as `["io", "net", "Mirror"]`. That of a module stands for its file.
type RustPath = Vec<String>;

fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(rust_files(&path));
        } else if path.extension().is_some_and(|suffix| suffix == "rs") {
            files.push(path);
        }
    }
    files
}

/// The code of each module of the library, without comments and unit tests.
fn modules() -> BTreeMap<RustPath, String> {
    let source = repository().join("src");
    let mut modules = BTreeMap::new();
    for file in rust_files(&source) {
        let relative = file.strip_prefix(&source).unwrap().with_extension("");
        let mut module: RustPath = relative.iter().map(|part| part.display().to_string()).collect();
        module.retain(|part| part != "mod" && part != "lib");
        if !module.iter().any(|part| part == "tests") {
            let text = std::fs::read_to_string(file).unwrap();
            let product = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            let lines: Vec<_> = product.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
            modules.insert(module, lines.join(" "));
        }
    }
    modules
}

/// Takes one path from the start of `text`, and multiplies its braces out.
fn take_paths(text: &mut &str) -> Vec<RustPath> {
    let end = text.find(|c: char| !c.is_alphanumeric() && c != '_' && c != ':').unwrap_or(text.len());
    let (head, rest) = text.split_at(end);
    *text = rest;
    let words: RustPath = head.split(':').filter(|word| !word.is_empty()).map(String::from).collect();
    if !(head.ends_with("::") && rest.starts_with('{')) {
        return vec![words];
    }
    let mut paths = Vec::new();
    while !text.starts_with('}') {
        *text = text[1..].trim_start();
        for tail in take_paths(text).into_iter().filter(|tail| !tail.is_empty()) {
            paths.push([words.clone(), tail].concat());
        }
        *text = &text[text.find([',', '}']).unwrap()..];
    }
    *text = &text[1..];
    paths
}

/// Every path into the library that a module's code names.
fn paths_in(module: &RustPath, modules: &BTreeMap<RustPath, String>) -> Vec<RustPath> {
    let mut paths = Vec::new();
    let mut text = modules[module].as_str();
    while let Some(start) = text.find(char::is_alphabetic) {
        text = &text[start..];
        for path in take_paths(&mut text).into_iter().filter(|path| path.len() > 1) {
            let ups = path.iter().take_while(|word| *word == "super").count();
            if path[0] == "crate" {
                paths.push(path[1..].to_vec());
            } else if ups > 0 || modules.contains_key(&[module, &path[..1]].concat()) {
                paths.push([&module[..module.len() - ups], &path[ups..]].concat());
            }
        }
    }
    paths
}

fn module_of(path: &[String], modules: &BTreeMap<RustPath, String>) -> RustPath {
    (0..=path.len()).rev().map(|length| path[..length].to_vec()).find(|it| modules.contains_key(it)).unwrap()
}

/// The modules that each module imports from. What a `mod.rs` above it defines does not count.
fn imports() -> BTreeMap<RustPath, BTreeSet<RustPath>> {
    let modules = modules();
    let paths: BTreeMap<_, _> = modules.keys().map(|module| (module, paths_in(module, &modules))).collect();
    let mut imports = BTreeMap::new();
    for module in modules.keys().filter(|module| !module.is_empty()) {
        let mut imported = BTreeSet::new();
        for path in &paths[module] {
            let mut home = module_of(path, &modules);
            // A mod.rs may only pass the name on.
            if module.starts_with(&home)
                && let Some(origin) = paths[&home].iter().find(|it| it.last() == path.get(home.len()))
            {
                home = module_of(origin, &modules);
            }
            if !module.starts_with(&home) {
                imported.insert(home);
            }
        }
        imports.insert(module.clone(), imported);
    }
    assert!(imports[&path("io::pack::tar")].is_superset(&[path("io::pack::content"), path("base::error")].into()));
    imports
}

fn path(text: &str) -> RustPath {
    text.split("::").map(String::from).collect()
}

fn layer_of(module: &RustPath) -> usize {
    LAYERS.iter().position(|layer| *layer == module[0]).unwrap_or_else(|| panic!("{} is no layer", module[0]))
}

#[track_caller]
fn forbid(is_forbidden: impl Fn(&RustPath, &RustPath) -> bool) {
    let mut found = Vec::new();
    for (module, imported) in imports() {
        for import in imported.iter().filter(|import| is_forbidden(&module, import)) {
            found.push(format!("{} imports {}", module.join("::"), import.join("::")));
        }
    }
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn each_layer_imports_only_from_those_before_it() {
    forbid(|module, import| layer_of(import) > layer_of(module));
}

#[test]
fn no_command_imports_another() {
    forbid(|module, import| module.len() > 1 && import[0] == "commands" && import[1] != module[1]);
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let imports = imports();
    forbid(|module, import| {
        let mut reached = BTreeSet::new();
        let mut pending = vec![import];
        while let Some(next) = pending.pop() {
            pending.extend(imports[next].iter().filter(|it| reached.insert(*it)));
        }
        reached.contains(module)
    });
}
