//! A look-alike of an RKE2 release: its names and formats, with tiny images and stand-in programs.

use std::collections::BTreeMap;

use crate::checks::fixture::archive::{gzip, zstd};
use crate::checks::fixture::exe::VERSION;
use crate::checks::fixture::{ARCHIVE, EXE, Exe, Image, Tar};
use crate::support::{Response, Run, Sandbox, Server, noise, sha256};

pub const TARBALL: &str = "rke2.linux-amd64.tar.gz";
pub const MAIN: &str = "rke2-images.linux-amd64.tar.zst";
pub const CORE: &str = "rke2-images-core.linux-amd64.tar.zst";
pub const CALICO: &str = "rke2-images-calico.linux-amd64.tar.zst";
pub const LINUX_RUNTIME: &str = "rke2-runtime:v1.34.2-rke2r1";

/// Stand-ins for `install.sh` from v1.31.0 on, and for the one before, which installs the main archive alone.
pub const SCRIPT: &str = "#!/bin/sh\nls rke2-images-*\n";
pub const OLD_SCRIPT: &str = "#!/bin/sh\nls rke2-images.*\n";

const GROUPS: [(&str, &[&str]); 7] = [
    (
        "core",
        &[
            LINUX_RUNTIME,
            "hardened-etcd:v3.6.5",
            "mirrored-pause:3.6",
            "hardened-coredns:v1",
            "hardened-k8s-metrics-server:v1",
            "nginx-ingress-controller:v1",
        ],
    ),
    ("canal", &["hardened-calico:v3", "hardened-flannel:v0"]),
    ("calico", &["mirrored-calico-node:v3", "mirrored-calico-operator:v1"]),
    ("cilium", &["mirrored-cilium-cilium:v1"]),
    ("flannel", &["hardened-flannel:v0", "hardened-cni-plugins:v1"]),
    ("traefik", &["hardened-traefik:v3"]),
    ("harvester", &["harvester-cloud-provider:v0"]),
];

pub fn linux_binary(architecture: &'static str) -> Exe {
    let binary = Exe { env: vec![("GOOS", "linux"), ("GOARCH", architecture)], ..Exe::rke2() };
    binary.stamp("images.DefaultRuntimeImage", &format!("rancher/{LINUX_RUNTIME}"))
}

pub fn tarball(binary: &Exe) -> Vec<u8> {
    gzip(&Tar(Vec::new()).with("bin/", []).with("bin/rke2", binary.bytes()).bytes())
}

pub fn linux_image(name: &str, architecture: &str) -> Image {
    let own = format!("bin/{}-{architecture}", name.replace(':', "-"));
    let programs: &[&str] = if name.starts_with("rke2-runtime") { &["bin/containerd", "bin/kubelet"] } else { &[] };
    let mut image = Image::new(&format!("docker.io/rancher/{name}"), "linux", &[programs, &["charts/", &own]].concat());
    image.config["architecture"] = architecture.into();
    image
}

/// An image whose one layer does not compress.
pub fn heavy(name: &str, size: usize) -> Image {
    with_layer(name, Tar(Vec::new()).with("data", noise(name, size)).bytes())
}

pub fn with_layer(name: &str, layer: Vec<u8>) -> Image {
    let mut image = linux_image(name, "amd64");
    image.config["rootfs"]["diff_ids"] = serde_json::json!([crate::support::digest(&layer)]);
    Image { layers: vec![layer], ..image }
}

#[derive(Clone)]
pub struct Release(pub BTreeMap<String, Vec<u8>>);

impl Release {
    pub fn new() -> Self {
        Self::in_registry("docker.io")
    }

    /// The programs are the same whichever registry the lists and archives name.
    pub fn in_registry(registry: &str) -> Self {
        Self::named(VERSION, registry)
    }

    pub fn of_version(version: &str) -> Self {
        Self::named(version, "docker.io")
    }

    fn named(version: &str, registry: &str) -> Self {
        let runtime = format!("rancher/rke2-runtime:{}-windows-amd64", version.replace('+', "-"));
        let exe = Exe::rke2().stamp("version.Version", version).stamp("images.DefaultRuntimeImage", &runtime);
        // As in most releases, the agent asks for the pause image by another name than this.
        let pause = "rancher/mirrored-pause:3.6-amd64-windows-10.0.20348.169";
        let prefix = if registry == "docker.io" { String::new() } else { format!("{registry}/") };
        let images =
            [Image::runtime().named(&(prefix.clone() + &runtime)), Image::pause(20348).named(&(prefix + pause))];
        let release = Self(BTreeMap::new()).with("install.sh", SCRIPT).and_linux_named("amd64", version, registry);
        release.with(EXE, exe.bytes()).with(ARCHIVE, zstd(&Tar::of(&images).docker_only().bytes()))
    }

    pub fn and_linux(self, architecture: &'static str) -> Self {
        self.and_linux_named(architecture, VERSION, "docker.io")
    }

    fn and_linux_named(mut self, architecture: &'static str, version: &str, registry: &str) -> Self {
        let runtime = format!("rke2-runtime:{}", version.replace('+', "-"));
        let mut main = Vec::new();
        for (group, names) in GROUPS {
            let names = names.iter().map(|name| name.replace(LINUX_RUNTIME, &runtime));
            let images: Vec<Image> = names
                .map(|name| linux_image(&name, architecture).named(&format!("{registry}/rancher/{name}")))
                .collect();
            self = self.with_group(group, architecture, &images);
            if ["core", "canal"].contains(&group) {
                main.extend(images);
            }
        }
        let binary = linux_binary(architecture).stamp("version.Version", version);
        let binary = binary.stamp("images.DefaultRuntimeImage", &format!("rancher/{runtime}"));
        self.with(&format!("rke2-images.linux-{architecture}.tar.zst"), zstd(&Tar::of(&main).bytes()))
            .with(&format!("rke2.linux-{architecture}.tar.gz"), tarball(&binary))
    }

    /// The core group with these images, in addition to its own or in place of their namesakes, and no ingress.
    pub fn with_core(self, images: &[Image]) -> Self {
        let [(_, core), (_, canal), ..] = GROUPS;
        let own = core.iter().filter(|name| !name.contains("nginx")).map(|name| linux_image(name, "amd64"));
        let mut main: Vec<Image> = own.filter(|own| images.iter().all(|it| it.name != own.name)).collect();
        main.extend_from_slice(images);
        let release = self.with_group("core", "amd64", &main);
        main.extend(canal.iter().map(|name| linux_image(name, "amd64")));
        release.with(MAIN, zstd(&Tar::of(&main).bytes()))
    }

    /// Adds or replaces a file that the checksum file omits.
    pub fn with_unlisted(mut self, name: &str, bytes: Vec<u8>) -> Self {
        self.0.remove(name);
        let exe = self.0[EXE].clone();
        self = self.with(EXE, exe);
        self.0.insert(name.to_owned(), bytes);
        self
    }

    pub fn with_group(self, group: &str, architecture: &str, images: &[Image]) -> Self {
        let stem = format!("rke2-images-{group}.linux-{architecture}");
        let list: String = images.iter().map(|image| image.name.clone() + "\n").collect();
        self.with(&format!("{stem}.txt"), list).with(&format!("{stem}.tar.zst"), zstd(&Tar::of(images).bytes()))
    }

    /// Adds or replaces a file, and lists it in its checksum file.
    pub fn with(mut self, name: &str, bytes: impl Into<Vec<u8>>) -> Self {
        self.0.insert(name.to_owned(), bytes.into());
        for architecture in ["amd64", "arm64"].into_iter().filter(|architecture| name.contains(architecture)) {
            let listed = self.0.iter().filter(|(name, _)| name.contains(architecture) && name.starts_with("rke2"));
            let sums: String = listed.map(|(name, bytes)| format!("{}  {name}\n", sha256(bytes))).collect();
            self.0.insert(format!("sha256sum-{architecture}.txt"), sums.into());
        }
        self
    }

    /// Writes the files whose names `is_taken` accepts.
    pub fn copy_to(&self, sandbox: &Sandbox, folder: &str, is_taken: impl Fn(&str) -> bool) {
        for (name, bytes) in self.0.iter().filter(|(name, _)| is_taken(name)) {
            sandbox.write(&format!("{folder}/{name}"), bytes);
        }
    }

    pub fn serve(&self) -> Server {
        self.serve_through(|_, response| response)
    }

    /// Serves the release as GitHub lays one out, with `change` applied to each answer by its file's name.
    pub fn serve_through(&self, change: impl Fn(&str, Response) -> Response + Send + Sync + 'static) -> Server {
        let (files, tag) = (self.0.clone(), VERSION.replace('+', "%2B"));
        Server::start(move |request| {
            let name = request.path.rsplit('/').next().unwrap();
            let place = if name == "install.sh" { "raw" } else { "releases/download" };
            match files.get(name).filter(|_| request.path == format!("/{place}/{tag}/{name}")) {
                Some(bytes) => change(name, Response::file(request, bytes)),
                None => Response::new(404, ""),
            }
        })
    }
}

/// `kit` from `server` into the folder `kit`, for a site with this config. The tool is left out, as it is large.
pub fn kit(sandbox: &Sandbox, server: &Server, config: &str, options: &str) -> Run {
    sandbox.write("config.yaml", config);
    let from = format!("{}/releases/download", server.url());
    // An image that the release lacks is asked for by its real name, and that request must stay on this machine.
    sandbox
        .tool(&format!("kit {VERSION} --from {from} --site config.yaml --out kit --no-tool {options}"))
        .env("HTTPS_PROXY", "http://127.0.0.1:9")
        .env("NO_PROXY", "127.0.0.1,localhost")
}
