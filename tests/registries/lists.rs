//! Image lists, and the groups that a site needs.

use serde_json::Value;

use crate::support::{Registry, Sandbox, TestImage};

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn a_list_is_read_however_it_was_saved() {
    let (sandbox, registry) = (Sandbox::new(), Registry::start());
    let [a, b] = ["a:1", "b:1"].map(|name| {
        registry.push(name, &TestImage::holding(name));
        registry.name(name)
    });
    let unix = format!("# heading\n\n  {a}\t \n{a}\n{b} # note");
    let windows = unix.replace('\n', "\r\n");
    let marked = format!("\u{feff}{windows}");
    let utf16 = |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect::<Vec<u8>>();
    let encodings =
        [utf16(&marked, u16::to_le_bytes), utf16(&marked, u16::to_be_bytes), utf16(&windows, u16::to_le_bytes)];
    for bytes in [unix, windows, marked].map(String::into_bytes).into_iter().chain(encodings) {
        sandbox.write("list.txt", bytes);
        sandbox.tool("airgap list.txt").succeeds();
        assert_eq!(super::tags(&sandbox.path("list.tar.zst")), [a.as_str(), &b]);
    }
}

#[test]
fn bad_lines_are_reported_by_file_and_number() {
    let sandbox = Sandbox::new();
    sandbox.write("one.txt", "good:1\r\nBad:1\r\n\r\ntwo words\r\n");
    sandbox.write("two.txt", "me:s3cret@host/app:1");
    sandbox
        .tool("airgap --offline one.txt two.txt")
        .fails()
        .says(&["one.txt:2", "lower-case", "one.txt:4", "two.txt:1"])
        .never_says(&["s3cret"]);
    sandbox.write("empty.txt", "# nothing\n");
    sandbox.tool("airgap --offline empty.txt").fails().says(&["no image"]);
    sandbox.write("huge.txt", "a:1\n".repeat(2 << 20));
    sandbox.tool("airgap --offline huge.txt").fails().says(&["huge.txt", "limit of 4.0 MiB"]);
    sandbox.write("twice.txt", format!("a:1@sha256:{}\na:1@sha256:{}", "1".repeat(64), "2".repeat(64)));
    sandbox.tool("airgap --offline twice.txt").fails().says(&["two digests"]);
}

/// A release whose default ingress controller is in `core`, and whose other one is a group.
fn release(sandbox: &Sandbox, registry: &Registry, folder: &str, in_core: &str, other: &str) {
    let groups =
        ["canal", "calico", "cilium", "multus", "vsphere", "harvester", other].map(|group| (group, vec![group]));
    for (group, images) in groups.into_iter().chain([("core", vec!["klipper-lb", "rke2-cloud-provider", in_core])]) {
        let line = |image: &&str| {
            registry.push(&format!("{image}:1"), &TestImage::holding(image));
            registry.name(&format!("{image}:1\n"))
        };
        sandbox.write(
            &format!("{folder}/rke2-images-{group}.linux-amd64.txt"),
            images.iter().map(line).collect::<String>(),
        );
        sandbox.write(&format!("{folder}/rke2-images-{group}.linux-arm64.txt"), "not for this site");
    }
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn a_site_gets_the_groups_that_its_config_needs() {
    let (sandbox, registry) = (Sandbox::new(), Registry::start());
    release(&sandbox, &registry, "old", "nginx-ingress-controller", "traefik");
    release(&sandbox, &registry, "new", "hardened-traefik", "ingress-nginx");
    let site = |folder: &str, config: &str, drop_in: &str| {
        sandbox.write("config.yaml", config);
        sandbox.write("config.yaml.d/50-site.YML", drop_in);
        sandbox.tool(&format!("airgap {folder} --site config.yaml"))
    };
    for (folder, config, drop_in, expected) in [
        ("old", "", "", "core canal"),
        ("old", "cni: none\ntoken: x", "", "core"),
        ("old", "cni: multus,calico", "", "core multus calico"),
        ("old", "cni: [multus, canal]", "cni: cilium", "core cilium"),
        ("old", "cni: multus", "cni+: [cilium]", "core multus cilium"),
        ("old", "ingress-controller: [ingress-nginx, traefik]", "", "core canal traefik"),
        ("new", "ingress-controller: traefik", "", "core canal"),
        ("new", "ingress-controller: ingress-nginx", "", "core canal ingress-nginx"),
        ("old", "---\ncni: calico\n---\n", "---\n", "core calico"),
        ("old", "cni: calico\n---\ncni: cilium", "", "core calico"),
        ("old", &format!("etcd-image: {}", registry.name("calico:1")), "", "core canal etcd-image"),
        ("old", "cloud-provider-name: vsphere", "", "core canal"),
        ("old", "cloud-provider-name: rancher-vsphere", "", "core canal vsphere"),
    ] {
        let report = site(folder, config, drop_in).json();
        let taken: Vec<&str> =
            report["groups"].as_array().unwrap().iter().map(|group| &group["name"]).filter_map(Value::as_str).collect();
        assert_eq!(taken.join(" "), expected, "{config}");
    }

    let balanced = || site("old", "enable-servicelb: true", "cloud-provider-name: harvester");
    balanced().succeeds().says(&["klipper-lb:1", "rke2-cloud-provider:1", "`cloud-provider-name` names harvester"]);
    site("old", &format!("pause-image: {}", registry.name("absent:1")), "").fails().says(&["absent:1"]);
    site("new", "", "").succeeds().says(&["upgraded cluster keeps ingress-nginx"]);
    site("old", "cni: flannel\ncloud-provider-name: ovirt", "").fails().says(&["group flannel", "group ovirt"]);
    site("old", "cni: [calico, multus]", "").fails().says(&["multus followed by one"]);
    site("old", "cni: calico\ntoken: \"s3cret", "").fails().says(&["config.yaml:"]).never_says(&["s3cret"]);
    sandbox.write("old/rke2-images-core.linux-amd64.txt", registry.name("rke2-cloud-provider:1"));
    balanced().fails().says(&["needs klipper-lb"]);
}
