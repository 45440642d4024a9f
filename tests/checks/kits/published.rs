//! Releases as RKE2 publishes them, with the gaps and the other names that they have.

use super::release::{MAIN, Release, SCRIPT, TARBALL, kit, linux_binary, linux_image, tarball};
use super::{answers, held, verify};
use crate::checks::fixture::archive::zstd;
use crate::checks::fixture::{ARCHIVE, Image, Tar};
use crate::support::{Response, Sandbox, sha256};

const WINDOWS: &str = "--windows ltsc2022";

#[test]
fn a_windows_archive_that_the_checksums_omit_is_checked_by_itself_and_against_the_exe() {
    let (sandbox, release) = (Sandbox::new(), Release::new());
    let whole = release.0[ARCHIVE].clone();
    let mut changed = Tar::of(&[Image::runtime(), Image::pause(20348)]).bytes();
    let name = changed.windows(11).position(|bytes| bytes == b"bin/kubelet").unwrap();
    changed[name + 4] = b'K';
    let of_another = Tar::of(&[Image::runtime().named("rancher/rke2-runtime:v1.34.1-rke2r1-windows-amd64")]);
    for (bytes, fault) in [
        (whole[..whole.len() / 2].to_vec(), "cut short"),
        (b"<html>Sign in</html>".to_vec(), ARCHIVE),
        (zstd(&changed), "damaged"),
        (zstd(&of_another.bytes()), "runtime-missing"),
    ] {
        let server = release.clone().with_unlisted(ARCHIVE, bytes).serve();
        kit(&sandbox, &server, "cni: calico", WINDOWS).fails().says(&[fault]);
    }
    let server = release.clone().with_unlisted(ARCHIVE, whole.clone()).serve();
    kit(&sandbox, &server, "cni: calico", "--windows 2025").fails().says(&["no images for Windows 2025"]);
    let record = kit(&sandbox, &server, "cni: calico", WINDOWS).json();
    assert_eq!(record["unlisted"][0]["sha256"], sha256(&whole));
    assert_eq!(answers(&verify(&sandbox, "kit")), "amd64 true, ltsc2022 true");
    kit(&sandbox, &server, "cni: calico", "--windows ltsc2022 --offline").succeeds();

    // A checksum file that lists one Windows archive was written after all of them.
    let stray = ARCHIVE.replace("ltsc2022", "2025");
    kit(&sandbox, &release.with_unlisted(&stray, whole).serve(), "cni: calico", "--windows 2025")
        .fails()
        .says(&["not list"]);
}

#[test]
fn an_install_script_that_is_cut_anywhere_is_refused_and_not_cached() {
    let script = "#!/bin/sh\nset -e\n\n# Installs RKE2.\nsay() {\n    echo \"$1\"\n}\n\n\
                  install_all() {\n    say rke2-images-*\n}\n\ninstall_all\n";
    let (sandbox, release) = (Sandbox::new(), Release::new().with("install.sh", script));
    release.copy_to(&sandbox, "in", |_| true);
    sandbox.write("config.yaml", "");
    for length in (10..script.len() - 1).step_by(7) {
        sandbox.write("in/install.sh", &script[..length]);
        sandbox.tool("kit in --offline --site config.yaml --out kit").fails().says(&["install.sh is cut short"]);
    }
    assert!(verify(&sandbox, "in").codes().contains(&"error install-script-broken".into()));
    sandbox.write("in/install.sh", format!("\u{feff}{}", script.replace('\n', "\r\n")));
    verify(&sandbox, "in").says(&["Windows text"]);
    sandbox.tool("kit in --offline --no-tool --site config.yaml --out mended").succeeds();
    assert_eq!(std::fs::read_to_string(sandbox.path("mended/linux-amd64/install.sh")).unwrap(), script);

    let is_cut = std::sync::atomic::AtomicBool::new(true);
    let server = release.serve_through(move |name, response| {
        let cuts = name == "install.sh" && is_cut.swap(false, std::sync::atomic::Ordering::Relaxed);
        if cuts { Response::new(200, &script[..script.len() - 13]) } else { response }
    });
    kit(&sandbox, &server, "", "").fails().says(&["cut short"]);
    kit(&sandbox, &server, "", "").succeeds();
    assert_eq!(std::fs::read_to_string(sandbox.path("kit/linux-amd64/install.sh")).unwrap(), script);
}

#[test]
fn primes_downloads_give_a_kit_for_any_registry_setting() {
    let binary = linux_binary("amd64").stamp("images.PrimeRegistry", "prime.example");
    let mut release = Release::in_registry("prime.example").with(TARBALL, tarball(&binary));
    release.0.remove("install.sh");
    let (sandbox, server) = (Sandbox::new(), release.serve());
    sandbox.write("own.sh", SCRIPT);
    kit(&sandbox, &server, "", "").fails().says(&["--install-script"]);
    for (setting, coredns_names) in [("prime: true", 1), ("system-default-registry: depot.example", 1), ("", 2)] {
        let config = format!("cni: calico\n{setting}");
        kit(&sandbox, &server, &config, "--windows ltsc2022 --install-script own.sh").succeeds();
        assert_eq!(answers(&verify(&sandbox, "kit")), "amd64 true, ltsc2022 true", "{setting}");
        let names = held(&sandbox, &format!("kit/linux-amd64/{MAIN}"));
        assert_eq!(names.iter().filter(|name| name.contains("coredns")).count(), coredns_names, "{setting}");
    }
    release.copy_to(&sandbox, "in", |name| name.contains("linux") || name.starts_with("sha"));
    sandbox.write("prime.yaml", "prime: true");
    sandbox.write("plain.yaml", "");
    assert_eq!(answers(&verify(&sandbox, "in --config prime.yaml")), "amd64 true");
    assert_eq!(answers(&verify(&sandbox, "in --config plain.yaml")), "amd64 false");
}

#[test]
fn where_prime_renames_no_imported_image_the_kit_has_both_names() {
    let binary = linux_binary("amd64").stamp("images.PrimeRegistry", "prime.example");
    let release = Release::new().with(TARBALL, tarball(&binary.stamp("version.Version", "v1.34.7+rke2r1")));
    let sandbox = Sandbox::new();
    release.copy_to(&sandbox, "in", |_| true);
    sandbox.write("config.yaml", "prime: true");
    verify(&sandbox, "in --config config.yaml").says(&["prime.example/rancher/hardened-etcd"]);
    let record = sandbox.tool("kit in --offline --no-tool --site config.yaml --out kit").json();
    let names = record["images"].to_string();
    assert!(["prime.example", "docker.io"].iter().all(|it| names.contains(&format!("{it}/rancher/hardened-etcd"))));
}

#[test]
fn from_v1_36_an_unset_ingress_gets_both_controllers() {
    let release = Release::new()
        .with(TARBALL, tarball(&linux_binary("amd64").stamp("version.Version", "v1.36.3+rke2r1")))
        .with_core(&[linux_image("hardened-traefik:v3", "amd64")])
        .with_group("ingress-nginx", "amd64", &[linux_image("nginx-ingress-controller:v1", "amd64")]);
    let sandbox = Sandbox::new();
    release.copy_to(&sandbox, "in", |_| true);
    sandbox.write("unset.yaml", "");
    sandbox.write("traefik.yaml", "ingress-controller: traefik");
    for (config, has_nginx) in [("unset", true), ("traefik", false)] {
        let record = sandbox.tool(&format!("kit in --offline --no-tool --site {config}.yaml --out kit")).json();
        assert_eq!(record["images"].to_string().contains("nginx"), has_nginx);
    }
    verify(&sandbox, "kit --config unset.yaml").only("warning ingress-unknown", &["upgraded"]);
}
