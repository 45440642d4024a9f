//! `doctor --site`.

use super::fixture::{EXE, Exe, RUNTIME, Report, Site};
use crate::support::Project;

#[track_caller]
fn doctor(config: &str) -> Report {
    Site::empty().file("config.yaml", config).report(&["doctor", "--site", "config.yaml"])
}

#[test]
fn windows_nodes_need_calico_or_flannel() {
    for (config, named) in [("", "canal"), ("cni: canal", "canal"), ("cni: multus,cilium", "cilium")] {
        doctor(config).only("error cni-unsupported", &[named]);
    }
    doctor("cni: [multus, calico]").has(&["note calico-resets"]);
    doctor("cni: flannel").has(&["note flannel-no-policy"]);
    doctor("cni: multus").only("error site-invalid", &["multus"]);
    doctor("cni: none").passes();
    doctor("server: https://server.example:9345").only("note cni-unsupported", &["servers' config"]);
}

#[test]
fn a_finding_names_the_drop_in_that_caused_it_and_no_secret() {
    let site =
        Site::empty().file("config.yaml", "cni: calico\ntoken: s3cret").file("config.yaml.d/9.yaml", "cni: cilium");
    let report = site.report(&["doctor", "--site", "config.yaml"]).only("error cni-unsupported", &["9.yaml"]);
    assert!(!report.0.to_string().contains("s3cret"));
}

#[test]
fn servicelb_does_not_go_with_a_cloud_provider() {
    for other in ["cloud-provider-name: harvester", "cloud-provider-name: aws", "disable-cloud-controller: true"] {
        doctor(&format!("cni: none\nenable-servicelb: true\n{other}"))
            .only("warning servicelb-with-provider", &["startup probe"]);
        doctor(&format!("cni: none\nenable-servicelb: false\n{other}")).passes();
    }
    doctor("cni: none\nenable-servicelb: true").passes();
}

#[test]
fn image_names_must_be_ones_that_a_node_takes() {
    for line in ["runtime-image: acme/runtime:dev", "runtime-image: acme/runtime:v1+a", "pause-image: Pause"] {
        doctor(&format!("cni: none\n{line}")).has(&["error image-rejected"]);
    }
}

#[test]
fn the_runtime_image_is_compared_with_the_exe_or_else_the_project() {
    let config = |image: &str| format!("cni: none\nruntime-image: {image}");
    let against_exe = |image: &str| {
        Site::empty().exe(&Exe::other()).file("c.yaml", config(image)).report(&["doctor", EXE, "--site", "c.yaml"])
    };
    against_exe(&format!("depot.example/k8s/{RUNTIME}")).passes();
    against_exe("rancher/rke2-runtime:v1.33.0").only("warning runtime-image-differs", &[RUNTIME, "v1.33.0"]);

    let project = Project::tiny();
    let built = project.tool("version").json()["runtime_image"].as_str().unwrap().to_owned();
    let against_project =
        |image: &str| Report::of(project.tool("doctor --site").arg(project.sandbox.write("c.yaml", config(image))).0);
    against_project(&built).passes();
    against_project(RUNTIME).only("warning runtime-image-differs", &[&built]);
}

#[test]
fn a_site_with_no_windows_nodes_may_use_any_cni() {
    let linux_only = |config| Site::empty().file("c", config).report(&["doctor", "--site", "c", "--no-windows"]);
    for config in ["", "cni: canal", "cni: multus,cilium", "cni: calico"] {
        linux_only(config).passes();
    }
    linux_only("system-default-registry: https://depot.example").has(&["error registry-rejected"]);
    doctor("cni: canal").says(&["--no-windows"]);
}

#[test]
fn the_default_registry_must_be_one_that_rke2_takes() {
    let config = |registry: &str| format!("cni: none\nsystem-default-registry: '{registry}'");
    for registry in ["depot.example", "depot:5000", "10.0.0.1:443", "[fd00::1]:5000", ""] {
        doctor(&config(registry)).passes();
    }
    for registry in ["https://depot.example", "me:hush@depot.example", "depot example", "depot:port", "a.example/K8s"] {
        assert!(!doctor(&config(registry)).has(&["error registry-rejected"]).0.to_string().contains("hush"));
    }
    for registry in ["depot.example/k8s", "depot.example/"] {
        doctor(&config(registry)).only("warning registry-rejected", &["v1.34.6+rke2r1"]);
    }
    for (version, is_rejected) in [("v1.34.5+rke2r1", true), ("v1.34.6+rke2r1", false), ("v1.36.0+rke2r1", false)] {
        let site =
            Site::empty().exe(&Exe::rke2().stamp("version.Version", version)).file("c", config("depot.example/k8s"));
        let codes = site.report(&["doctor", EXE, "--site", "c"]).codes();
        let about_registry: Vec<_> = codes.iter().filter(|code| code.contains("registry")).collect();
        assert_eq!(about_registry, ["error registry-rejected"][..usize::from(is_rejected)].to_vec(), "{version}");
    }
}

#[test]
fn a_drop_in_that_an_upgrade_left_behind_is_called_older() {
    for (tag, is_older) in [
        ("v1.33.9-dev.1a2b3c4d", true),
        ("v1.34.2-rke2r1", true),
        ("v1.34.2-dev.1a2b3c4d", false),
        ("v1.34.10-rke2r1", false),
    ] {
        let drop_in = format!("runtime-image: acme/rke2-runtime:{tag}-windows-amd64");
        let site = Site::empty()
            .exe(&Exe::rke2().stamp("version.Version", "v1.34.2+rke2r2"))
            .file("c.d/50-runtime-image.yaml", drop_in);
        let report = site.report(&["doctor", EXE, "--site", "c"]);
        let finding = report.findings().find(|finding| finding["code"] == "runtime-image-differs").unwrap();
        assert_eq!(finding["cause"].as_str().unwrap().contains("older than the exe"), is_older, "{tag}");
    }
}
