//! What each release makes of a config.

use super::release::{MAIN, Release, TARBALL, kit, linux_binary, linux_image, tarball};
use super::{answers, held, verify};
use crate::checks::fixture::{EXE, Tar};
use crate::support::Sandbox;

const SECRET: &str = "K10f00d::server:Hunter2Hunter2";

#[test]
fn kit_verify_and_doctor_refuse_what_the_release_in_hand_refuses() {
    let sandbox = Sandbox::new();
    Release::of_version("v1.29.1+rke2r1").copy_to(&sandbox, "in", |_| true);
    for (config, is_refused) in [
        ("profile: cis-1.23", false),
        ("profile: etcd", true),
        ("profile: cis-1.6", true),
        ("cni: flannel", true),
        ("ingress-controller: ignored-by-this-release", false),
    ] {
        sandbox.write("config.yaml", config);
        let key = Vec::from_iter(config.split(':').next().filter(|_| is_refused));
        let verify = format!("verify in/{TARBALL} in/{MAIN} --config config.yaml");
        let doctor = format!("doctor in/{EXE} --site config.yaml --no-windows");
        for command in ["kit in --offline --no-tool --site config.yaml --out kit", &verify, &doctor] {
            sandbox.tool(command).exits(is_refused.into()).says(&key);
        }
    }
    let (sandbox, server) = (Sandbox::new(), Release::new().serve());
    kit(&sandbox, &server, "profile: cis-1.23", "").fails().says(&["profile: cis"]);
    assert_eq!(server.count("GET", ".tar."), 0);
    sandbox.tool("doctor --site config.yaml --no-windows").succeeds().says(&["warning", "cis-1.23"]);
}

#[test]
fn a_joining_nodes_config_counts_only_beside_the_servers() {
    let (sandbox, server) = (Sandbox::new(), Release::new().serve());
    let joining = "server: https://example.com:9345\npause-image: example.com/pause:1";
    kit(&sandbox, &server, joining, "").fails().says(&["joining node", "first server's config.yaml"]);
    sandbox.write("agent.yaml", joining);
    sandbox.write("pause.tar", Tar::of(&[linux_image("pause:1", "amd64").named("example.com/pause:1")]).bytes());
    let record = kit(&sandbox, &server, "cni: cilium", "--site agent.yaml --images pause.tar").json();
    assert!(!record["images"].to_string().contains("hardened-calico"));
    verify(&sandbox, "kit").passes();
    verify(&sandbox, "kit --config agent.yaml").passes();
}

#[test]
fn a_plugin_whose_chart_is_disabled_is_not_packed() {
    let (sandbox, server) = (Sandbox::new(), Release::new().serve());
    for config in ["disable: rke2-canal", "cni: [multus, calico]\ndisable: [rke2-multus, rke2-calico]"] {
        kit(&sandbox, &server, config, "").succeeds();
        assert!(!held(&sandbox, &format!("kit/linux-amd64/{MAIN}")).concat().contains("calico"));
        verify(&sandbox, "kit").passes();
    }
}

#[test]
fn a_registry_with_a_path_gets_the_runtime_image_under_that_path_on_both_systems() {
    let sandbox = Sandbox::new();
    Release::of_version("v1.34.6+rke2r1").copy_to(&sandbox, "in", |_| true);
    sandbox.write("config.yaml", "cni: calico\nsystem-default-registry: depot.example/mirror");
    let record = sandbox.tool("kit in --offline --no-tool --windows ltsc2022 --site config.yaml --out kit").json();
    assert_eq!(record["images"].to_string().matches("docker.io/mirror/rancher/").count(), 2, "{record}");
    assert_eq!(answers(&verify(&sandbox, "kit")), "amd64 true, ltsc2022 true");
}

#[test]
fn from_v1_36_an_external_provider_keeps_the_cloud_controller() {
    for (version, provider, is_needed) in [
        ("v1.35.1+rke2r1", "external", false),
        ("v1.36.0+rke2r1", "external", true),
        ("v1.36.0+rke2r1", "harvester", false),
    ] {
        let binary = linux_binary("amd64").stamp("version.Version", version);
        let binary = binary.stamp("images.DefaultEtcdImage", "rancher/rke2-cloud-provider:v1");
        let sandbox = Sandbox::new();
        Release::new().with(TARBALL, tarball(&binary)).copy_to(&sandbox, "in", |name| name.contains("linux"));
        sandbox.write("config.yaml", format!("cloud-provider-name: {provider}"));
        let report = verify(&sandbox, "in --config config.yaml").0.to_string();
        assert_eq!(report.contains("asks for docker.io/rancher/rke2-cloud-provider"), is_needed, "{report}");
    }
}

#[test]
fn with_a_runtime_of_their_own_the_nodes_get_no_yes() {
    let (sandbox, server) = (Sandbox::new(), Release::new().serve());
    let config = "cni: calico\ncontainer-runtime-endpoint: unix:///run/crio/crio.sock";
    kit(&sandbox, &server, config, "--windows ltsc2022").succeeds();
    assert!(std::fs::read_to_string(sandbox.path("kit/README.txt")).unwrap().contains("container-runtime-endpoint"));
    let report = verify(&sandbox, "kit").only("warning own-runtime", &["imports no archive"]);
    assert_eq!(answers(&report), "amd64 null, ltsc2022 true");
    assert_eq!(answers(&verify(&sandbox, "kit --config config.yaml")), "amd64 null, ltsc2022 null");
}

#[test]
fn an_image_in_the_sites_own_registry_is_not_fetched_if_it_is_at_hand() {
    let sandbox = Sandbox::new();
    Release::new().copy_to(&sandbox, "in", |_| true);
    sandbox.write("etcd.tar", Tar::of(&[linux_image("hardened-etcd:v9", "amd64")]).bytes());
    let images =
        "pause-image: depot.example/rancher/mirrored-pause:3.6\netcd-image: depot.example/rancher/hardened-etcd:v9";
    sandbox.write("config.yaml", format!("system-default-registry: depot.example\n{images}"));
    sandbox.tool("kit in --offline --site config.yaml --out kit").fails().says(&["etcd:v9"]).never_says(&["pause"]);
    sandbox.tool("kit in --offline --no-tool --site config.yaml --images etcd.tar --out kit").succeeds();
    verify(&sandbox, "kit").passes();
}

#[test]
fn a_misplaced_secret_is_neither_printed_nor_stored() {
    let (sandbox, server) = (Sandbox::new(), Release::new().serve());
    let keys = "cni disable profile pause-image cloud-provider-name system-default-registry airgap-extra-registry \
                ingress-controller container-runtime-endpoint token";
    for key in keys.split_whitespace() {
        let outcome = kit(&sandbox, &server, &format!("{key}:\n  - {SECRET}"), "").outcome().never_says(&["Hunter2"]);
        assert!(
            outcome.code != Some(0)
                || !std::fs::read_to_string(sandbox.path("kit/kit.json")).unwrap().contains("Hunter2"),
            "{key}"
        );
    }
    for text in [format!("token: {SECRET}"), SECRET.into(), format!("me:{SECRET}@sha.example/a")] {
        sandbox.write("list.txt", text);
        sandbox
            .tool("airgap list.txt --offline --out a.tar")
            .fails()
            .says(&["list.txt"])
            .never_says(&["Hunter2", "K10"]);
    }
}
