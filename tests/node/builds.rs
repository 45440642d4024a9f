//! Builds of the sample, made once by the real binary and shared between the tests.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::machine::AWKWARD;
use super::wine::fixture;
use crate::support::{Project, RECIPE, digests_in, run};

pub const EXE: &str = "rke2-windows-amd64.exe";
pub const ZST: &str = "rke2-images.windows-amd64.tar.zst";
pub const GZ: &str = "rke2-images.windows-amd64.tar.gz";
pub const OFFICIAL_ZST: &str = "rke2-windows-ltsc2022-amd64-images.tar.zst";
const CHECKSUMS: &str = "sha256sum-amd64.txt";

// Each has a version, and so a runtime image, of its own.
pub static CLEAN: LazyLock<Build> = LazyLock::new(|| Build::make("clean", ""));
pub static PATCHED: LazyLock<Build> = LazyLock::new(|| Build::make("patched", ""));
pub static PATCHED_AGAIN: LazyLock<Build> = LazyLock::new(|| Build::make("patched-again", ""));
pub static EXE_ONLY: LazyLock<Build> = LazyLock::new(|| Build::make("exe", "--only agent"));
pub static IMAGES_ONLY: LazyLock<Build> = LazyLock::new(|| Build::make("images", "--only images"));
pub static RELEASED: LazyLock<Build> = LazyLock::new(Build::released);
// These hold stand-ins for containerd, kubelet and Calico.
pub static SOUND: LazyLock<Build> = LazyLock::new(|| Build::with_programs("sound", &[]));
pub static BROKEN_CALICO: LazyLock<Build> = LazyLock::new(|| Build::with_programs("broken", &["calico-node.exe"]));

/// A folder of artifacts.
pub struct Build {
    dir: PathBuf,
    _copy: Option<TempDir>,
}

impl Build {
    /// Every name but `clean` is also a patch to the agent.
    pub fn make(name: &str, flags: &str) -> Self {
        let project = Project::sample();
        if name != "clean" {
            project.write("examples/agent/patch.go", format!("package main // {name}\n"));
        }
        Self::of(&project, name, flags)
    }

    /// Stamped as an official release is.
    fn released() -> Self {
        let project = Project::sample();
        project.edit_recipe("example/rke2-runtime", "rancher/rke2-runtime");
        project.commit();
        Self::of(&project, "released", "--tag v1.34.2+rke2r1")
    }

    fn with_programs(name: &str, broken: &[&str]) -> Self {
        let project = Project::sample();
        let mut recipe = fs::read_to_string(project.root.join(RECIPE)).unwrap();
        for program in ["containerd.exe", "kubelet.exe", "kube-proxy.exe", "calico-node.exe"] {
            let mut compile = Command::new("x86_64-w64-mingw32-gcc");
            compile.arg(format!("-DBROKEN={}", u8::from(broken.contains(&program))));
            run(compile.arg("-s").arg(fixture("program.c")).arg("-o").arg(project.root.join(program)));
            recipe += &format!("\n[[image.files]]\nto = \"bin/{program}\"\npath = \"{program}\"\n");
        }
        project.write(RECIPE, recipe);
        Self::of(&project, name, "")
    }

    fn of(project: &Project, name: &str, flags: &str) -> Self {
        // A static is never dropped, so this goes where the next run replaces it.
        let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("node").join(name);
        let _ = fs::remove_dir_all(&dir);
        project.tool(&format!("build-windows {flags} --out")).arg(&dir).succeeds();
        Self { dir, _copy: None }
    }

    pub fn at(dir: PathBuf) -> Self {
        Self { dir, _copy: None }
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    fn report(&self) -> Value {
        serde_json::from_slice(&fs::read(self.file("build.json")).unwrap()).unwrap()
    }

    /// A string from build.json.
    pub fn value(&self, key: &str) -> String {
        self.report()[key].as_str().unwrap().to_owned()
    }

    /// A copy that a test may change.
    pub fn copy(&self) -> Self {
        self.without(&[])
    }

    /// A copy by an operator who left some files behind.
    pub fn without(&self, left_out: &[&str]) -> Self {
        let copy = TempDir::with_prefix(AWKWARD).unwrap();
        for name in digests_in(&self.dir).into_keys().filter(|name| !left_out.contains(&name.as_str())) {
            fs::copy(self.file(&name), copy.path().join(name)).unwrap();
        }
        Self { dir: copy.path().to_owned(), _copy: Some(copy) }
    }

    /// A copy in the shape of a kit's folder for an official release, with no more in build.json than is needed.
    pub fn as_release(&self, archive: &str) -> Self {
        let copy = self.without(&[GZ, "50-runtime-image.yaml", "rke2.windows-amd64.tar.gz"]);
        fs::rename(copy.file(ZST), copy.file(archive)).unwrap();
        copy.edited(|report| {
            let (version, image) = (&report["version"], &report["runtime_image"]);
            *report = json!({"format": 1, "version": version, "runtime_image": image, "artifacts": [EXE, archive]});
        })
    }

    /// A copy whose archive has the name that a build with a pause image gives it, which is the official archive's.
    pub fn for_ltsc2022(&self) -> Self {
        let copy = self.without(&[GZ]);
        fs::rename(copy.file(ZST), copy.file(OFFICIAL_ZST)).unwrap();
        copy.edited(|report| report["artifacts"] = json!([EXE, OFFICIAL_ZST, "50-runtime-image.yaml"]))
    }

    /// A copy with one more file, or another in a file's place.
    pub fn with(&self, name: &str, content: &str) -> Self {
        let copy = self.copy();
        fs::write(copy.file(name), content).unwrap();
        copy.edited(|_| ())
    }

    /// A copy with another build.json, and checksums to match.
    pub fn edited(&self, edit: impl FnOnce(&mut Value)) -> Self {
        let copy = self.copy();
        let mut report = self.report();
        edit(&mut report);
        fs::write(copy.file("build.json"), report.to_string()).unwrap();
        fs::remove_file(copy.file(CHECKSUMS)).unwrap();
        let sums: String = digests_in(&copy.dir).iter().map(|(name, sum)| format!("{sum}  {name}\n")).collect();
        fs::write(copy.file(CHECKSUMS), sums).unwrap();
        copy
    }
}
