//! A node in a temporary folder: RKE2's paths, a stand-in service, and Wine to run the agent.

use std::collections::BTreeMap;
use std::fs;
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{ChildStdin, Command, Stdio};
use std::thread;

use tempfile::TempDir;

use super::builds::{Build, EXE};
use super::wine::{Process, Wine, fixture, signal};
use crate::support::{run, sha256, wait_until, write};

/// Spaces, and what PowerShell would take for a wildcard, a variable and a quote.
pub const AWKWARD: &str = "a [b] $c's ";

pub struct Machine {
    root: TempDir,
    service: TempDir,
    pub wine: Wine,
}

impl Machine {
    pub fn new() -> Self {
        let root = TempDir::with_prefix(AWKWARD).unwrap();
        let machine = Self { root, service: TempDir::new().unwrap(), wine: Wine::start() };
        machine.write("etc/config.yaml", &format!("data-dir: \"{}\" # moved\r\n", machine.path("rke2").display()));
        machine
    }

    /// A node that runs `build`, put there by the installer. Its calls so far are forgotten.
    pub fn running(build: &Build) -> Self {
        let machine = Self::new();
        machine.install(build, "").succeeds();
        machine.wait_for_agent(build);
        machine.take_calls();
        machine
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.path().join(relative)
    }

    pub fn exe(&self) -> PathBuf {
        self.path("usr/bin/rke2.exe")
    }

    pub fn runtime_dir(&self, build: &Build) -> PathBuf {
        self.path("rke2/data").join(build.value("data_dir"))
    }

    /// The names of the programs in the build's runtime folder.
    pub fn programs(&self, build: &Build) -> Vec<String> {
        self.names(&format!("rke2/data/{}/bin", build.value("data_dir")))
    }

    pub fn write(&self, relative: &str, text: &str) {
        write(&self.path(relative), text);
    }

    /// Has the agent run these of the runtime's programs, and gives the node the CNI config that RKE2 would write.
    pub fn run_with_calico(&self, programs: &str) {
        self.write("etc/config.yaml.d/programs.yaml", &format!("programs: [{programs}]"));
        self.write("rke2/agent/etc/cni/10-calico.conf", "{}");
    }

    pub fn name_server(&self, url: &str) {
        self.write("etc/config.yaml.d/server.yaml", &format!("server: {url}"));
    }

    /// Places an archive by hand.
    pub fn add_archive(&self, archive: &Path) {
        fs::copy(archive, with_parent(self.path("rke2/agent/images").join(archive.file_name().unwrap()))).unwrap();
    }

    /// The names in a folder, sorted, with the time cut from those of backups.
    pub fn names(&self, relative: &str) -> Vec<String> {
        let paths = fs::read_dir(self.path(relative)).into_iter().flatten();
        let names = paths.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let undated = |name: String| name.split_once(".before-").map_or(name.clone(), |(of, _)| format!("{of}.before"));
        let mut names: Vec<_> = names.map(undated).collect();
        names.sort();
        names
    }

    /// The archives that the agent reads.
    pub fn archives(&self) -> Vec<String> {
        self.names("rke2/agent/images").into_iter().filter(|name| !name.ends_with(".before")).collect()
    }

    /// The digest of every file in the folders that the installer places files in.
    pub fn snapshot(&self) -> BTreeMap<PathBuf, String> {
        let folders = ["usr/bin", "rke2/agent/images", "etc/config.yaml.d"];
        let entries = folders.iter().flat_map(|folder| fs::read_dir(self.path(folder)).into_iter().flatten());
        entries.map(|entry| entry.unwrap().path()).map(|path| (path.clone(), sha256(fs::read(path).unwrap()))).collect()
    }

    /// Runs a command of the sample agent with this node's config.
    pub fn agent(&self, exe: &Path, args: &[&str]) -> Process {
        Process::spawn(self.wine.command(exe).args(args).arg("--config").arg(self.path("etc/config.yaml")))
    }

    /// Runs the installer that lies in the build's folder.
    pub fn install(&self, build: &Build, parameters: &str) -> Process {
        let stable = if parameters.contains("-StableSeconds") { "" } else { "-StableSeconds 0" };
        let windows = if parameters.contains("-WindowsBuild") { "" } else { "-WindowsBuild 20348" };
        let script = format!(
            ". $env:STAND_INS; & $env:INSTALLER -Prefix $env:PREFIX -Config $env:CONFIG {stable} {windows} \
             {parameters}; exit $LASTEXITCODE"
        );
        // Tests that were started in the background ignore Ctrl-C, and would pass that on.
        let mut pwsh = self.wine.host_command("env");
        pwsh.args(["--default-signal=INT", "pwsh"]);
        pwsh.args(["-NoProfile", "-NonInteractive", "-Command", &script]).env("POWERSHELL_TELEMETRY_OPTOUT", "1");
        pwsh.env("STAND_INS", fixture("service.ps1")).env("SERVICE_STATE", self.service.path());
        pwsh.env("INSTALLER", build.file("Install-Rke2Build.ps1")).current_dir(self.root.path());
        Process::spawn(pwsh.env("PREFIX", self.path("usr")).env("CONFIG", self.path("etc/config.yaml")))
    }

    /// A file of the stand-in service; `service.ps1` says which there are.
    pub fn service_file(&self, name: &str) -> PathBuf {
        self.service.path().join(name)
    }

    pub fn inject(&self, fault: &str) {
        fs::write(self.service_file(fault), "").unwrap();
    }

    /// The next start returns only once the agent has logged `text`, so that a short timeout is no race.
    pub fn hold_start_until(&self, text: &str) {
        fs::write(self.service_file("awaited"), text).unwrap();
    }

    /// Stands in for RKE2's log: the event log holds these lines, and not what the sample writes.
    pub fn set_events(&self, lines: &[&str]) {
        fs::write(self.service_file("events"), lines.join("\n")).unwrap();
    }

    /// The calls that changed the service since this was last asked.
    pub fn take_calls(&self) -> Vec<String> {
        let calls = fs::read_to_string(self.service_file("calls")).unwrap_or_default();
        fs::write(self.service_file("calls"), "").unwrap();
        calls.lines().map(str::to_owned).collect()
    }

    pub fn service_pid(&self) -> Option<String> {
        let pid = fs::read_to_string(self.service_file("pid")).ok()?;
        (!self.service_file("ended").exists()).then(|| pid.trim().to_owned())
    }

    /// Waits until the service's own log says that it runs from the build's runtime.
    #[track_caller]
    pub fn wait_for_agent(&self, build: &Build) {
        // Only the line `running from` ends in the folder's name.
        self.wait_for_log(&format!("{}\n", build.value("data_dir")));
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        let log = || fs::read_to_string(self.service_file("log")).unwrap();
        wait_until(text, || self.service_pid().is_none() || log().contains(text));
        assert!(self.service_pid().is_some(), "the service stopped:\n{}", log());
    }

    #[track_caller]
    pub fn assert_exe_is_from(&self, build: &Build) {
        assert!(fs::read(self.exe()).unwrap() == fs::read(build.file(EXE)).unwrap(), "another exe is installed");
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        if let Some(pid) = self.service_pid() {
            signal("KILL", &pid);
            wait_until("the service ends", || self.service_pid().is_none());
        }
    }
}

/// An address that refuses connections. It is the near end of a connection, so nobody else can take its port.
pub struct DeadServer {
    pub url: String,
    _held: (TcpListener, TcpStream),
}

impl DeadServer {
    pub fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let stream = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        Self { url: format!("http://{}", stream.local_addr().unwrap()), _held: (listener, stream) }
    }
}

fn with_parent(path: PathBuf) -> PathBuf {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    path
}

/// A Linux process whose executable is at a chosen path. It ends when dropped.
pub struct Leftover {
    id: u32,
    _stdin: ChildStdin,
}

impl Leftover {
    pub fn at(path: PathBuf) -> Self {
        // A copy made by this process could still be open in another test's fork, and then could not be run.
        run(Command::new("cp").arg("/bin/sh").arg(with_parent(path.clone())));
        let mut child = Command::new(path).stdin(Stdio::piped()).spawn().unwrap();
        let leftover = Self { id: child.id(), _stdin: child.stdin.take().unwrap() };
        thread::spawn(move || child.wait());
        leftover
    }

    pub fn is_running(&self) -> bool {
        Path::new("/proc").join(self.id.to_string()).exists()
    }
}
