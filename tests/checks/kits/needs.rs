//! What a site's config makes its Linux nodes need.

use super::linux::downloaded;
use super::release::{CALICO, MAIN, Release, TARBALL, kit, linux_image};
use super::{answers, verify};
use crate::checks::fixture::archive::zstd;
use crate::checks::fixture::{Image, Tar};
use crate::support::{Sandbox, digest};

#[test]
fn a_runtime_image_of_the_sites_own_meets_the_nodes_rules() {
    let (sandbox, server) = (Sandbox::new(), Release::new().serve());
    let make = |name: &str, files: &[&str]| {
        sandbox.write("own.tar", Tar::of(&[Image::new(name, "linux", files)]).bytes());
        kit(&sandbox, &server, &format!("runtime-image: {name}"), "--images own.tar")
    };
    let whole = ["bin/containerd", "bin/kubelet", "charts/"];
    make("example.com/base:patched", &whole).fails().says(&["image-rejected"]);
    make("example.com/base:v1", &["etc/motd"]).fails().says(&["runtime-layout"]).never_says(&["build-windows"]);
    make("example.com/base:v1", &whole[..2]).fails().says(&["charts-missing"]);
    make("example.com/base:v1", &whole[1..]).fails().says(&["runtime-file-missing", "bin/containerd"]);
    make("example.com/base:v1", &whole).succeeds();
    sandbox.write("pinned.yaml", format!("runtime-image: example.com/base@{}", digest(b"image")));
    verify(&sandbox, "kit --config pinned.yaml").only("error runtime-missing", &["by digest"]);
}

#[test]
fn a_key_may_name_an_image_of_the_release_without_a_registry() {
    let sandbox = Sandbox::new();
    Release::new().copy_to(&sandbox, "release", |_| true);
    sandbox.write("config.yaml", "pause-image: rancher/mirrored-pause:3.6");
    sandbox.tool("kit release --offline --no-tool --site config.yaml --out kit").succeeds();
    verify(&sandbox, "kit").passes();
}

#[test]
fn each_group_is_looked_for_with_or_without_its_list() {
    let release = Release::new();
    let sandbox = downloaded(&release, &[TARBALL, MAIN]);
    let check = |config: &str| {
        sandbox.write("site.yaml", config);
        verify(&sandbox, "in --config site.yaml")
    };
    check("cni: flannel").has(&["error cni-missing", "note lists-missing"]);
    for typo in ["Calico", "calcio", "[multus, core]"] {
        check(&format!("cni: {typo}")).has(&["error site-invalid", "note lists-missing"]);
    }
    check("ingress-controller: ingress-nginx").has(&["note lists-missing"]);
    release.copy_to(&sandbox, "in/lists", |name| name.ends_with(".linux-amd64.txt"));
    check("cni: flannel\ncloud-provider-name: rancher-vsphere")
        .has(&["error cni-missing", "error image-missing"])
        .says(&["hardened-cni-plugins", "group vsphere"]);
}

#[test]
fn a_groups_images_must_be_for_the_nodes_architecture() {
    let calico = ["mirrored-calico-node:v3", "mirrored-calico-operator:v1"].map(|name| linux_image(name, "arm64"));
    let release = Release::new().with_group("calico", "amd64", &calico);
    let sandbox = downloaded(&release, &[TARBALL, MAIN, CALICO]);
    verify(&sandbox, "in --config calico.yaml").has(&["error cni-missing", "note lists-missing"]);
    kit(&sandbox, &release.serve(), "cni: calico", "").fails().says(&["cni-missing", "is for linux/arm64"]);
}

#[test]
fn a_joining_nodes_images_are_looked_for() {
    let (sandbox, server) = (Sandbox::new(), Release::new().serve());
    kit(&sandbox, &server, "cni: calico", "").succeeds();
    sandbox.write("agent.yaml", "server: https://example.com:9345\npause-image: example.com/pause:1");
    let report = verify(&sandbox, "kit --config agent.yaml").only("error image-missing", &["example.com/pause:1"]);
    assert_eq!(answers(&report), "amd64 false");

    sandbox.write("pause.tar", Tar::of(&[Image::pause(20348).named("example.com/pause:1")]).bytes());
    kit(&sandbox, &server, "cni: calico", "--windows 2022 --images pause.tar").succeeds();
    verify(&sandbox, "kit --config agent.yaml").passes();
}

#[test]
fn an_error_about_the_list_of_a_needed_group_fails_the_node() {
    let release =
        Release::new().with(CALICO, zstd(&Tar::of(&[linux_image("mirrored-calico-node:v4", "amd64")]).bytes()));
    let sandbox = downloaded(&release, &[TARBALL, MAIN, CALICO]);
    release.copy_to(&sandbox, "in/lists", |name| name == "rke2-images-calico.linux-amd64.txt");
    assert_eq!(answers(&verify(&sandbox, "in --config calico.yaml")), "amd64 false");
    assert_eq!(answers(&verify(&sandbox, "in")), "amd64 true");
    sandbox.write("in/lists/rke2-images-calico.linux-amd64.txt", "no name");
    assert_eq!(answers(&verify(&sandbox, "in --config calico.yaml")), "amd64 false");
}

#[test]
fn the_last_line_counts_the_findings_that_are_not_shown() {
    let sandbox = Sandbox::new();
    sandbox.write("in/rke2-images-x.linux-amd64.tar", Tar::of(&[linux_image("x:1", "amd64")]).bytes());
    sandbox.write("in/rke2-images-x.linux-amd64.txt", (0..50).map(|tag| format!("y:{tag}\n")).collect::<String>());
    let output = sandbox.tool("verify in --verbose").0.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(text.contains("and 30 more like it") && text.contains(" 50 errors."), "{text}");
}
