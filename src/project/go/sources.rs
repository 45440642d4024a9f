//! Asking Go which local files a program is made from.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use xshell::cmd;

use super::module::LocalModule;
use super::{Pin, Program, Toolchain, environment, includes};
use crate::Result;
use crate::base::env::{Env, shell_in};
use crate::base::error::bail;
use crate::io::session::Session;

/// A package as `go list -json` describes it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(super) struct ListedPackage {
    /// Empty if Go could not find the package.
    pub dir: PathBuf,
    pub import_path: String,
    standard: bool,
    module: Option<ListedModule>,
    go_files: Vec<String>,
    cgo_files: Vec<String>,
    invalid_go_files: Vec<String>,
    embed_files: Vec<String>,
    s_files: Vec<String>,
    h_files: Vec<String>,
    c_files: Vec<String>,
    #[serde(rename = "CXXFiles")]
    cxx_files: Vec<String>,
    m_files: Vec<String>,
    swig_files: Vec<String>,
    #[serde(rename = "SwigCXXFiles")]
    swig_cxx_files: Vec<String>,
    syso_files: Vec<String>,
    #[serde(rename = "CgoCFLAGS")]
    cgo_cflags: Vec<String>,
    #[serde(rename = "CgoCPPFLAGS")]
    cgo_cppflags: Vec<String>,
    #[serde(rename = "CgoCXXFLAGS")]
    cgo_cxxflags: Vec<String>,
    #[serde(rename = "CgoLDFLAGS")]
    cgo_ldflags: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct ListedModule {
    version: String,
    /// Empty for a module in the vendor folder.
    dir: String,
    replace: Option<Box<ListedModule>>,
}

impl ListedPackage {
    /// The packages of `program` that are neither part of Go nor downloaded.
    pub fn list(go: &Toolchain, env: &Env, program: &Program) -> Result<Vec<Self>> {
        let shell = shell_in(&program.module)?;
        let (go, Program { flags, package, .. }) = (&go.program, program);
        let output = env.run(cmd!(shell, "{go} list -e -deps -json {flags...} {package}"))?;
        if !output.status.success() {
            bail!("{}", super::complaint(env, &output));
        }
        let mut packages = Vec::new();
        for package in serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Self>() {
            let package = package?;
            if !package.standard && !package.is_downloaded() {
                packages.push(package);
            }
        }
        Ok(packages)
    }

    pub fn is_missing(&self) -> bool {
        self.dir.as_os_str().is_empty()
    }

    pub fn uses_cgo(&self) -> bool {
        !self.cgo_files.is_empty()
    }

    /// Whether a `#cgo` line gives the C compiler a path, which Go makes absolute.
    pub fn names_its_folder(&self) -> bool {
        let flags = [&self.cgo_cflags, &self.cgo_cppflags, &self.cgo_cxxflags, &self.cgo_ldflags];
        flags.into_iter().flatten().any(|flag| flag.contains('/'))
    }

    fn is_downloaded(&self) -> bool {
        let Some(module) = &self.module else { return false };
        !self.is_missing() && !module.dir.is_empty() && !module.replace.as_deref().unwrap_or(module).version.is_empty()
    }

    /// What the package's assembly includes, apart from the headers that Go watches by itself.
    pub fn unwatched_assembly_includes(&self) -> BTreeSet<PathBuf> {
        let mut included = self.included_by(&self.s_files);
        for header in &self.h_files {
            included.remove(&self.dir.join(header));
        }
        included
    }

    fn included_by(&self, names: &[String]) -> BTreeSet<PathBuf> {
        self.paths(names).flat_map(|file| includes::named_by(&file)).collect()
    }

    /// The package's C files, with all that they or its `#cgo` lines could include or link.
    pub fn c_inputs(&self, module: &LocalModule) -> BTreeSet<PathBuf> {
        let mut files = self.included_by(&self.cgo_files);
        for names in [&self.h_files, &self.c_files, &self.cxx_files] {
            files.extend(self.paths(names));
            files.extend(self.included_by(names));
        }
        if self.uses_cgo() {
            files.extend(includes::c_files_below(module.folder()));
            files.extend(includes::c_files_below(&self.dir));
        }
        files
    }

    /// The files that Go reads, and those that they include.
    pub fn files(&self, module: &LocalModule) -> BTreeSet<PathBuf> {
        let mut files = self.c_inputs(module);
        files.extend(self.included_by(&self.s_files));
        for names in [
            &self.go_files,
            &self.cgo_files,
            &self.invalid_go_files,
            &self.embed_files,
            &self.s_files,
            &self.m_files,
            &self.swig_files,
            &self.swig_cxx_files,
            &self.syso_files,
        ] {
            files.extend(self.paths(names));
        }
        let profile = self.dir.join("default.pgo");
        if profile.is_file() {
            files.insert(profile);
        }
        files
    }

    fn paths(&self, names: &[String]) -> impl Iterator<Item = PathBuf> {
        names.iter().map(|name| self.dir.join(name))
    }
}

/// The local files that Go reads for `program`, found without a network. None unless the pinned Go and every module
/// are at hand. `pin` is the project's.
pub(crate) fn sources_of(session: &Session, program: &Program, pin: &Pin) -> Option<BTreeSet<PathBuf>> {
    let go = Toolchain::at_hand(session, &program.pin.as_ref().unwrap_or(pin).version)?;
    let module = LocalModule::of(program).ok()?;
    let mut env = environment::for_program(session, program);
    environment::shut_network(&mut env);
    let scratch;
    let mut program = program.clone();
    if let Some(workspace) = module.workspace() {
        scratch = session.store.scratch().ok()?;
        program.flags.push(read_only(&workspace.sums(), scratch.path()).ok()?);
    }
    let packages = ListedPackage::list(&go, &env, &program).ok()?;
    if packages.iter().any(ListedPackage::is_missing) {
        return None;
    }
    Some(packages.iter().flat_map(|package| package.files(&module)).chain(module.manifests()).collect())
}

/// A flag under which Go does not add to the user's `file`, as it otherwise does to go.work.sum.
fn read_only(file: &Path, scratch: &Path) -> Result<String> {
    let copy = scratch.join("copy");
    fs_err::write(&copy, std::fs::read(file).unwrap_or_default())?;
    let overlay = scratch.join("overlay.json");
    fs_err::write(&overlay, serde_json::json!({ "Replace": { file.to_string_lossy(): copy } }).to_string())?;
    Ok(format!("-overlay={}", overlay.display()))
}
