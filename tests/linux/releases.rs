//! Look-alike releases whose program runs, and the kits that the real tool makes of them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use crate::checks::fixture::{Image, Tar};
use crate::checks::kits::release::{Release, TARBALL, heavy, linux_image};
use crate::support::{Sandbox, gzip, repository, run};

/// The last release with etcd 3.5. Its kit, `may`, has calico, the image [`APP`], and several parts.
pub const MAY: &str = "v1.33.10+rke2r1";
/// Its kit, `june`, has fewer parts, and another image under the name [`APP`].
pub const JUNE: &str = "v1.34.2+rke2r1";
/// Its kit, `july`, has a third such image. `july-2` has a fourth, and is otherwise the same.
pub const JULY: &str = "v1.34.3+rke2r1";
/// Its kit, `next`, is for a site with Traefik alone, and no metrics server.
pub const NEXT: &str = "v1.36.3+rke2r1";

pub const APP: &str = "docker.io/acme/app:stable";

fn program(version: &str) -> Vec<u8> {
    let sandbox = Sandbox::new();
    let stamps = format!(
        "-ldflags=-s -w -X main.Version={version} -X main.DefaultRegistry=docker.io \
         -X main.DefaultRuntimeImage=rancher/rke2-runtime:{} -X main.DefaultPauseImage=rancher/mirrored-pause:3.6",
        version.replace('+', "-")
    );
    let mut go = Command::new("go");
    go.args(["build", "-buildvcs=false", &stamps, "-o"]).arg(sandbox.path("rke2"));
    run(go.current_dir(repository().join("tests/linux/rke2")).envs([("CGO_ENABLED", "0"), ("GOTOOLCHAIN", "local")]));
    std::fs::read(sandbox.path("rke2")).unwrap()
}

fn tarball(version: &str) -> Vec<u8> {
    let stop = "#!/bin/sh\nsystemctl stop rke2-server\n";
    let mut files = vec![("bin/rke2".to_owned(), program(version)), ("bin/rke2-killall.sh".to_owned(), stop.into())];
    files.push(("bin/rke2-uninstall.sh".to_owned(), "#!/bin/sh\nexit 1\n".into()));
    for role in ["server", "agent"] {
        let unit = format!(
            "# {version}\n[Service]\nEnvironmentFile=-/etc/default/%N\n\
             EnvironmentFile=-/usr/local/lib/systemd/system/%N.env\nExecStart=/usr/local/bin/rke2 {role}\n"
        );
        files.push((format!("lib/systemd/system/rke2-{role}.service"), unit.into()));
        files.push((format!("lib/systemd/system/rke2-{role}.env"), "HOME=/root\n".into()));
    }
    let mut tar = tar::Builder::new(Vec::new());
    for (name, bytes) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mode(0o755);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(1_000_000_000);
        tar.append_data(&mut header, name, bytes.as_slice()).unwrap();
    }
    gzip(&tar.into_inner().unwrap())
}

fn images(names: &[&str]) -> Vec<Image> {
    names.iter().map(|name| linux_image(name, "amd64")).collect()
}

/// Writes a release's files to the folder of its name.
pub fn write_release(sandbox: &Sandbox, version: &str) {
    let tag = version.replace('+', "-");
    let mut core = images(&[&format!("rke2-runtime:{tag}"), &format!("hardened-kubernetes:{tag}")]);
    core.extend(images(&["mirrored-pause:3.6", "hardened-k8s-metrics-server:v1"]));
    let ingress = [images(&["nginx-ingress-controller:v1"]), images(&["hardened-traefik:v3"])];
    let (in_core, apart) = if version == NEXT { (1, 0) } else { (0, 1) };
    core.extend(ingress[in_core].clone());
    let calico = [format!("mirrored-calico-node:{tag}"), format!("mirrored-calico-cni:{tag}")];
    let size = if version == MAY { 700_000 } else { 100 };
    Release(BTreeMap::new())
        .with("install.sh", std::fs::read(repository().join("tests/linux/rig/install.sh")).unwrap())
        .with(TARBALL, tarball(version))
        .with_group("core", "amd64", &core)
        .with_group(["ingress-nginx", "traefik"][apart], "amd64", &ingress[apart])
        .with_group("canal", "amd64", &images(&["hardened-calico:v3", "hardened-flannel:v0"]))
        .with_group("cilium", "amd64", &images(&["mirrored-cilium-cilium:v1"]))
        .with_group("calico", "amd64", &calico.map(|name| heavy(&name, size)))
        .copy_to(sandbox, version, |_| true);
}

/// The image that a kit has under the name [`APP`].
pub fn app(kit: &str) -> Image {
    Image::new(APP, "linux", &[kit])
}

/// The folder with the kits. It is made once, and outlives the tests.
pub fn media() -> &'static Path {
    static MEDIA: OnceLock<PathBuf> = OnceLock::new();
    MEDIA.get_or_init(|| {
        let media = Path::new(env!("CARGO_TARGET_TMPDIR")).join("linux-kits");
        let _ = std::fs::remove_dir_all(&media);
        let sandbox = Sandbox::new();
        for version in [MAY, JUNE, JULY, NEXT] {
            write_release(&sandbox, version);
        }
        for (kit, version) in [("may", MAY), ("june", JUNE), ("july", JULY), ("july-2", JULY), ("next", NEXT)] {
            let more = if version == NEXT { "ingress-controller: traefik\ndisable: rke2-metrics-server\n" } else { "" };
            sandbox.write("config.yaml", format!("cni: calico\n{more}"));
            sandbox.write("app.tar", Tar::of(&[app(kit)]).bytes());
            let options = "--offline --no-tool --site config.yaml --images app.tar --split 1200KB --compression fast";
            sandbox.tool(&format!("kit {version} {options} --out")).arg(media.join(kit)).succeeds();
        }
        media
    })
}
