//! Running the pinned Go.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use reqwest::Url;
use xshell::cmd;

use super::includes::has_suffix;
use super::sources::ListedPackage;
use super::toolchain::ask;
use super::{LocalModule, Pin, Program, Toolchain, environment, package};
use crate::base::digest::Digest;
use crate::base::env::{Env, shell_in};
use crate::base::error::{Context, bail};
use crate::base::files::relative;
use crate::io::exe::GoProgram;
use crate::io::git::lfs;
use crate::io::net::Mirror;
use crate::io::session::Session;
use crate::io::store::Blob;
use crate::model::go_version::GoVersion;
use crate::project::snapshot::Snapshot;
use crate::{Error, Result};

pub(crate) struct Compiler<'a> {
    session: &'a Session,
    /// The project's Go. A program may name another.
    pin: &'a Pin,
    mirrors: &'a [Mirror],
    /// The C compiler's version, which is part of what a cgo program is made from.
    pub c_compiler: Option<String>,
    /// A folder laid out as a Go proxy, to use instead of the network.
    pub vendored_modules: Option<PathBuf>,
    /// A module cache to fill in place of the usual one, which then serves as the first proxy.
    pub own_module_cache: Option<PathBuf>,
    /// By release.
    toolchains: Mutex<BTreeMap<String, Result<Toolchain>>>,
    /// Go fills the cores by itself, and two builds at once would each compile what they share.
    turn: Mutex<()>,
}

impl<'a> Compiler<'a> {
    pub fn new(session: &'a Session, pin: &'a Pin, mirrors: &'a [Mirror]) -> Self {
        Self {
            session,
            pin,
            mirrors,
            c_compiler: None,
            vendored_modules: None,
            own_module_cache: None,
            toolchains: Mutex::default(),
            turn: Mutex::default(),
        }
    }

    pub fn toolchain(&self, pin: &Pin) -> Result<Toolchain> {
        let mut toolchains = self.toolchains.lock().unwrap_or_else(PoisonError::into_inner);
        let obtain = || Toolchain::obtain(self.session, pin, self.mirrors);
        toolchains.entry(pin.version.to_string()).or_insert_with(obtain).clone()
    }

    fn pin_of<'p>(&'p self, program: &'p Program) -> &'p Pin {
        program.pin.as_ref().unwrap_or(self.pin)
    }

    /// Compiles the copy of `program` in `snapshot`. Go is not started if the module's files are all as before.
    pub fn build(&self, program: &Program, snapshot: &Snapshot) -> Result<Blob> {
        let built = program.in_snapshot(snapshot).and_then(|copy| self.build_copy(&copy));
        built.map_err(|error| snapshot.blame_originals(error))
    }

    fn build_copy(&self, program: &Program) -> Result<Blob> {
        let module = LocalModule::of(program)?;
        let sources = module.possible_sources(program.cgo);
        let files = self.digest_of(&module, &sources.iter().cloned().chain(module.all_files()).collect())?;
        let c_compiler = self.c_compiler.as_ref().filter(|_| program.cgo);
        let Program { package, flags, env, workspace, .. } = program;
        let workspace = workspace.as_ref().map(|file| relative(file, module.folder()));
        let key = ("compiled", &self.pin_of(program).version, c_compiler, package, flags, env, workspace, files);
        self.session.store.derived_blob(&key, || {
            let toolchain = self.toolchain(self.pin_of(program))?;
            self.compile(&toolchain, program.clone(), &module, &sources)
                .context(|| format!("cannot compile {}", program.label()))
        })
    }

    fn compile(
        &self,
        toolchain: &Toolchain,
        mut program: Program,
        module: &LocalModule,
        possible_sources: &BTreeSet<PathBuf>,
    ) -> Result<Blob> {
        package::require_package(&program, module)?;
        let go = self.pin_of(&program).version.clone();
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        let _task = self.session.report.task(format!("Compiling {} with {go}", program.label()), None);
        let env = self.environment(&program)?;
        if program.cgo || possible_sources.iter().any(|file| !has_suffix(file, &["go", "mod", "sum", "work"])) {
            let packages = ListedPackage::list(toolchain, &env, &program)
                .map_err(|error| self.explained(error, &program, module))?;
            for file in packages.iter().flat_map(|package| package.files(module)).collect::<BTreeSet<_>>() {
                lfs::refuse_pointer(&file, file.display())?;
            }
            self.tell_go_of_includes(&mut program, module, &packages)?;
        }
        self.session.report.detail(program.command_line(&toolchain.program));
        let scratch = self.session.store.scratch()?;
        let exe = scratch.path().join("program.exe");
        self.run(&program, &["build".as_ref(), "-o".as_ref(), exe.as_ref()])?;
        let bytes = fs_err::read(&exe)?;
        // For any package but a main one, Go writes a library.
        if bytes.starts_with(b"!<arch>") {
            bail!("{} is not a main package", program.package; "{}", package::advice(&program, module));
        }
        check_built_with(&bytes, &go).context(|| format!("it did not come out as a Windows program of {go}"))?;
        self.session.store.adopt(&exe, Digest::of(&bytes))
    }

    /// Fetches the modules that `program` needs.
    pub fn fetch_modules(&self, program: &Program) -> Result<()> {
        self.run(program, &["list", "-deps"].map(OsStr::new))
            .context(|| format!("cannot get the modules of {}", program.package))
    }

    /// Names the files' contents and their places in the module.
    fn digest_of(&self, module: &LocalModule, files: &BTreeSet<PathBuf>) -> Result<Digest> {
        let mut described = Vec::new();
        for file in files {
            let name = relative(file, module.folder()).to_string_lossy().into_owned();
            described.push((name, self.session.store.file(file)?.digest));
        }
        Digest::of_json(&described)
    }

    /// Go's cache watches only the files in a package's own folder, and the flags. So the digest of the other files that
    /// C and assembly include goes into a flag.
    fn tell_go_of_includes(
        &self,
        program: &mut Program,
        module: &LocalModule,
        packages: &[ListedPackage],
    ) -> Result<()> {
        let mut c_files = BTreeSet::new();
        let mut names_its_folder = false;
        for package in packages {
            let included = package.unwatched_assembly_includes();
            if !included.is_empty() {
                let state = self.digest_of(module, &included)?.short(16);
                program.flags.push(format!("-asmflags={}=-D=RKE2_XTASK_INCLUDES_{state}", package.import_path));
            }
            let mut inputs = package.c_inputs(module);
            if package.uses_cgo() {
                // C can include a file of any name, so all that is not Go counts.
                inputs.extend(module.all_files().into_iter().filter(|file| !has_suffix(file, &["go"])));
                names_its_folder |= package.names_its_folder();
            }
            for file in inputs {
                c_files.insert(fs_err::canonicalize(file)?);
            }
        }
        if program.cgo && !c_files.is_empty() {
            let state = self.digest_of(module, &c_files)?.short(16);
            *program.env.entry("CGO_CPPFLAGS".into()).or_default() += &format!(" -DRKE2_XTASK_C_FILES_{state}");
        }
        // With `${SRCDIR}`, the snapshot's path would reach the exe through Go's build ID.
        if names_its_folder {
            program.add_ldflags("-buildid=");
        }
        Ok(())
    }

    /// For commands that may run Go by themselves. The project's Go comes first on PATH.
    pub fn environment_for_commands(&self) -> Result<Env> {
        let mut env = self.with_module_source(environment::of(self.session), self.pin)?;
        let mut path = self.toolchain(self.pin)?.root(self.session)?.join("bin").into_os_string();
        if let Some(own) = env.path("PATH") {
            path.push(":");
            path.push(own);
        }
        env.set("PATH", path);
        Ok(env)
    }

    fn environment(&self, program: &Program) -> Result<Env> {
        self.with_module_source(environment::for_program(self.session, program), self.pin_of(program))
    }

    fn with_module_source(&self, mut env: Env, pin: &Pin) -> Result<Env> {
        if let Some(folder) = &self.vendored_modules {
            environment::shut_network(&mut env);
            env.set("GOPROXY", folder_url(folder)?);
        }
        if let Some(folder) = &self.own_module_cache {
            let mut proxies = ask(&env, &self.toolchain(pin)?.program, &["env", "GOPROXY"])?;
            if let Some(usual) = environment::module_cache(&env) {
                proxies = format!("{},{proxies}", folder_url(&usual.join("cache/download"))?);
            }
            env.set("GOPROXY", proxies);
            env.set("GOMODCACHE", folder);
            env.set("GOFLAGS", "-modcacherw");
        }
        Ok(env)
    }

    fn run(&self, program: &Program, verb: &[&OsStr]) -> Result<()> {
        let shell = shell_in(&program.module)?;
        let env = self.environment(program)?;
        let go = self.toolchain(self.pin_of(program))?.program;
        let Program { flags, package, .. } = program;
        let output = env.run(cmd!(shell, "{go} {verb...} {flags...} {package}"))?;
        if output.status.success() {
            return Ok(());
        }
        Err(self.explained(Error::new(super::complaint(&env, &output)), program, &LocalModule::of(program)?))
    }

    /// Adds the way out to a complaint of Go's, where one is known.
    fn explained(&self, error: Error, program: &Program, module: &LocalModule) -> Error {
        let pin = self.pin_of(program);
        let package = &program.package;
        let complaints =
            [format!("no required module provides package {package};"), format!("package {package} is not in std")];
        if module.needs_later_go_than(&pin.version) {
            error.hint(format!("raise the Go version in {}", pin.origin))
        } else if complaints.iter().any(|complaint| error.message().contains(complaint)) {
            error.hint(package::advice(program, module))
        } else if error.message().contains("disabled by GOPROXY=off") {
            error.hint("if Go's module cache lacks a module, build once with a network, or use --vendor")
        } else {
            error
        }
    }
}

fn check_built_with(exe: &[u8], version: &GoVersion) -> Result<()> {
    let built_with = GoProgram::read(exe)?.go_version;
    if GoVersion::from_reported(&built_with)? != *version {
        bail!("it was built with {built_with}");
    }
    Ok(())
}

/// Commas and bars would end an entry of GOPROXY.
fn folder_url(folder: &Path) -> Result<String> {
    let url = Url::from_file_path(std::path::absolute(folder)?)
        .ok()
        .context(|| format!("{} has no URL", folder.display()))?;
    Ok(url.as_str().replace(',', "%2C").replace('|', "%7C"))
}
