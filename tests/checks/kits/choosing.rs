//! A kit holds only what its sites run.

use super::release::{MAIN, Release, kit};
use super::{answers, held, verify};
use crate::support::Sandbox;

#[test]
fn the_config_decides_which_images_travel() {
    let (sandbox, server) = (Sandbox::new(), Release::new().serve());
    sandbox.write("second.yaml", "cni: cilium\ndisable: [rke2-coredns, rke2-ingress-nginx]");
    let lean = "cni: none\ndisable: [rke2-coredns, rke2-metrics-server]";
    for (config, options, expected) in [
        ("", "", "hardened-calico coredns flannel metrics nginx"),
        ("cni: none\ningress-controller: traefik", "", "coredns metrics traefik"),
        ("cni: none\ningress-controller: none\ncloud-provider-name: harvester", "", "coredns metrics harvester"),
        (lean, "", "nginx"),
        (lean, "--site second.yaml", "metrics cilium nginx"),
    ] {
        kit(&sandbox, &server, config, options).succeeds();
        let names = held(&sandbox, &format!("kit/linux-amd64/{MAIN}"));
        let is_base = |name: &&String| ["runtime", "etcd", "pause"].iter().any(|base| name.contains(base));
        let others: Vec<_> = names.iter().filter(|name| !is_base(name)).collect();
        let expected: Vec<_> = expected.split(' ').collect();
        assert!(names[0].starts_with("rke2-runtime") && others.len() == expected.len(), "{config}: {names:?}");
        assert!(others.iter().zip(expected).all(|(name, part)| name.contains(part)), "{config}: {names:?}");
        verify(&sandbox, "kit").passes();
    }
    let readme = std::fs::read_to_string(sandbox.path("kit/README.txt")).unwrap();
    assert!(readme.contains("hardened-coredns:v1, because `disable` names rke2-coredns"), "{readme}");
    assert!(!readme.contains("nginx"), "{readme}");
    sandbox.write("other.yaml", "cni: calico");
    verify(&sandbox, "kit --config other.yaml").has(&["error image-missing", "error cni-missing"]).says(&["coredns"]);
}

#[test]
fn a_release_that_ignores_the_ingress_key_keeps_its_nginx() {
    let sandbox = Sandbox::new();
    Release::of_version("v1.29.1+rke2r1").copy_to(&sandbox, "in", |_| true);
    sandbox.write("config.yaml", "ingress-controller: none");
    let made = sandbox.tool("kit in --offline --no-tool --site config.yaml --out kit").json();
    assert_eq!(made["left_out"], serde_json::json!([]));
}

#[test]
fn each_architecture_gets_a_folder_and_an_answer() {
    let (sandbox, server) = (Sandbox::new(), Release::new().and_linux("arm64").serve());
    kit(&sandbox, &server, "cni: calico", "--arch arm64 --windows 2022").succeeds();
    assert_eq!(answers(&verify(&sandbox, "kit").passes()), "arm64 true, ltsc2022 true");
    kit(&sandbox, &server, "cni: calico", "--arch amd64,arm64").succeeds();
    assert_eq!(answers(&verify(&sandbox, "kit").passes()), "amd64 true, arm64 true");
    let arm = sandbox.path("kit/linux-arm64/rke2-images.linux-arm64.tar.zst");
    std::fs::copy(sandbox.path(&format!("kit/linux-amd64/{MAIN}")), arm).unwrap();
    assert_eq!(answers(&verify(&sandbox, "kit").says(&["have it for linux/amd64"])), "amd64 true, arm64 false");
}
