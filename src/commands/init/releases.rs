//! Two sample releases, a month apart, whose files have the names and forms of RKE2's.

use std::collections::BTreeMap;
use std::path::Path;

use crate::Result;
use crate::base::checksums;
use crate::images::compose::Description;
use crate::images::image::Named;
use crate::images::write::layout;
use crate::io::output::{Output, Owned, Staged};
use crate::io::pack::{Codec, Compression, Content, Packer, Tar};
use crate::io::session::Session;
use crate::io::store::Blob;
use crate::model::artifact::{self, EXE};
use crate::model::linux::{self, ARCHITECTURES, INSTALL_SCRIPT};
use crate::model::node::WindowsBuild;
use crate::model::version::SAMPLE_SUFFIX;
use crate::project::go::{Pin, Standalone};

const PROGRAM: &str = include_str!("../../../examples/release/main.go");
const SCRIPT: &str = include_str!("../../../examples/release/install.sh");
const CONFIG: &str = "# The servers' config of a sample site.\ncni: calico\n";
const PAUSE: &str = "example/pause:3.6";

/// Each release's folder, version and time.
const MONTHS: [(&str, &str, u64); 2] =
    [("may", "v1.34.2+rke2r1", 1_777_593_600), ("june", "v1.34.3+rke2r1", 1_780_272_000)];

/// The images beside the runtime and pause images: group, repository, and the tag in each month.
const IMAGES: [(&str, &str, [&str; 2]); 10] = [
    ("core", "kubernetes", ["v1.34.2", "v1.34.3"]),
    ("core", "etcd", ["v3.6.5"; 2]),
    ("core", "coredns", ["v1.13.1"; 2]),
    ("core", "metrics-server", ["v0.8.0"; 2]),
    ("core", "nginx-ingress-controller", ["v1.13.4", "v1.13.5"]),
    ("canal", "hardened-calico", ["v3.30.3"; 2]),
    ("canal", "hardened-flannel", ["v0.27.4"; 2]),
    ("calico", "calico-node", ["v3.30.3", "v3.30.4"]),
    ("calico", "calico-cni", ["v3.30.3", "v3.30.4"]),
    ("cilium", "cilium-cilium", ["v1.18.3"; 2]),
];

/// Writes `may`, `june` and `config.yaml` into a new or empty folder.
pub fn init_sample_releases(session: &Session, folder: &Path) -> Result<()> {
    super::require_empty(folder)?;
    let pin = Pin { version: "go1.26.8".parse()?, origin: "the sample".into() };
    let go = Standalone::new(session, PROGRAM, &pin)?;
    let output = Output::open_whole(session, folder, || Ok(Owned::new()))?;
    let mut staged = vec![output.stage("config.yaml", CONFIG.as_bytes().to_vec())?];
    let mut images = Images::new();
    for (month, (name, version, time)) in MONTHS.into_iter().enumerate() {
        let version = format!("{version}{SAMPLE_SUFFIX}");
        let _task = session.report.task(format!("Making {version}"), None);
        let release = SampleRelease { session, go: &go, output: &output, month, folder: name, version, time };
        staged.push(release.stage(INSTALL_SCRIPT, SCRIPT.as_bytes().to_vec())?);
        for architecture in ARCHITECTURES {
            let mut files = release.linux_files(architecture, &mut images)?;
            if architecture == "amd64" {
                files.extend(release.windows_files(&mut images)?);
            }
            staged.push(release.checksums(architecture, &files)?);
            staged.extend(files);
        }
    }
    output.publish(&staged).map(drop)
}

/// The images so far, by name and by architecture or Windows build. An image that keeps its name keeps its bytes.
type Images = BTreeMap<(&'static str, String), Named>;

struct SampleRelease<'a> {
    session: &'a Session,
    go: &'a Standalone<'a>,
    output: &'a Output<'a>,
    month: usize,
    folder: &'a str,
    version: String,
    time: u64,
}

impl SampleRelease<'_> {
    fn linux_files(&self, architecture: &'static str, images: &mut Images) -> Result<Vec<Staged>> {
        let runtime = self.runtime_name("");
        let program = self.program("linux", architecture, &runtime)?;
        let mut tarball = Tar::new(self.time);
        tarball.program("bin/rke2", &program)?;
        let mut files = vec![self.stage_packed(&linux::tarball(architecture), &tarball.finish(), Codec::Gzip)?];

        let mut groups = BTreeMap::from([("core", vec![runtime, PAUSE.to_owned()])]);
        for (group, repository, tags) in IMAGES {
            groups.entry(group).or_default().push(format!("example/{repository}:{}", tags[self.month]));
        }
        let labels = BTreeMap::new();
        let description = Description { os: "linux", architecture, os_version: None, labels: &labels, time: self.time };
        let mut main = Vec::new();
        for (group, names) in groups {
            let mut set = Vec::new();
            for name in &names {
                let image = self.image(name, &description, &program)?;
                set.push(images.entry((architecture, name.clone())).or_insert(image).clone());
            }
            let stem = linux::images_stem(Some(group), architecture);
            let list: String = names.iter().map(|name| format!("docker.io/{name}\n")).collect();
            files.push(self.stage(&format!("{stem}.txt"), list.into_bytes())?);
            files.push(self.archive(&stem, &set)?);
            if ["core", "canal"].contains(&group) {
                main.extend(set);
            }
        }
        files.push(self.archive(&linux::images_stem(None, architecture), &main)?);
        Ok(files)
    }

    fn windows_files(&self, images: &mut Images) -> Result<Vec<Staged>> {
        let runtime = self.runtime_name("-windows-amd64");
        let program = self.program("windows", "amd64", &runtime)?;
        let mut files = vec![self.stage(EXE, &program)?];
        let labels = BTreeMap::new();
        let any =
            Description { os: "windows", architecture: "amd64", os_version: None, labels: &labels, time: self.time };
        for build in WindowsBuild::ALL {
            let own = Description { os_version: Some(format!("10.0.{}.1", build.number)), ..any };
            let pause = images.entry((build.name, PAUSE.to_owned())).or_insert(self.image(PAUSE, &own, &program)?);
            let set = [self.image(&runtime, &any, &program)?, pause.clone()];
            files.push(self.archive(&artifact::archive_stem(Some(build)), &set)?);
        }
        Ok(files)
    }

    fn runtime_name(&self, ending: &str) -> String {
        format!("example/rke2-runtime:{}{ending}", self.version.replace('+', "-"))
    }

    fn program(&self, os: &str, architecture: &str, runtime: &str) -> Result<Blob> {
        let stamps = [
            ("Version", self.version.clone()),
            ("DefaultRuntimeImage", runtime.to_owned()),
            ("DefaultPauseImage", PAUSE.to_owned()),
        ];
        self.go.build(os, architecture, &stamps)
    }

    /// Every image has the layout that a runtime image needs.
    fn image(&self, name: &str, description: &Description, program: &Blob) -> Result<Named> {
        let mut layer = Tar::new(self.time);
        layer.file("README", format!("{name} is a sample, and no part of RKE2.\n").into_bytes())?;
        layer.folder("bin")?;
        let programs: &[&str] = match description.os {
            "windows" => &["sample.exe"],
            _ if name.contains("runtime") => &["containerd", "kubelet"],
            _ => &["sample"],
        };
        for name in programs {
            layer.program(&format!("bin/{name}"), program)?;
        }
        layer.folder("charts")?;
        let layer = layer.finish();
        description.image(vec![name.parse()?], (layer.digest(&self.session.store)?, layer))
    }

    fn archive(&self, stem: &str, set: &[Named]) -> Result<Staged> {
        self.stage_packed(&format!("{stem}.tar.zst"), &layout(&Vec::from_iter(set), self.time)?, Codec::Zstd)
    }

    fn checksums(&self, architecture: &str, files: &[Staged]) -> Result<Staged> {
        let lines = files.iter().map(|Staged { file, .. }| (&file.name[self.folder.len() + 1..], file.sha256.as_str()));
        self.stage(&linux::checksums(architecture), checksums::text(lines))
    }

    fn stage(&self, name: &str, content: impl Into<Content>) -> Result<Staged> {
        self.output.stage(&format!("{}/{name}", self.folder), content)
    }

    fn stage_packed(&self, name: &str, content: &Content, codec: Codec) -> Result<Staged> {
        let packer = Packer { session: self.session, level: Compression::Default };
        let key = packer.key(content, codec)?;
        self.output.stage_with(&format!("{}/{name}", self.folder), key, |writer| packer.write(content, codec, writer))
    }
}
