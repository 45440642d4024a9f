//! What `kit` writes for the Linux nodes.

use std::process::Command;

use serde_json::json;

use crate::checks::fixture::Tar;
use crate::checks::kits::release::{Release, kit, linux_image};
use crate::support::{Sandbox, run};

fn read(sandbox: &Sandbox, path: &str) -> String {
    std::fs::read_to_string(sandbox.path(path)).unwrap()
}

#[test]
#[ignore = "needs shellcheck"]
fn one_script_serves_both_architectures_and_the_readme_leads_to_it() {
    let sandbox = Sandbox::new();
    kit(&sandbox, &Release::new().and_linux("arm64").serve(), "cni: calico", "--arch amd64,arm64").succeeds();
    run(Command::new("shellcheck").arg(sandbox.path("kit/install-node.sh")));
    let readme = read(&sandbox, "kit/README.txt");
    for command in ["server", "agent", "agent --stage"] {
        assert!(readme.contains(&format!("\n    sh install-node.sh {command}\n")), "{readme}");
    }
    assert!(!readme.contains("INSTALL_RKE2") && !readme.contains("Rancher"), "{readme}");

    let rules = read(&sandbox, "kit/install-node.rules");
    for architecture in ["amd64", "arm64"] {
        let first = rules.lines().find_map(|line| line.strip_prefix(&format!("needs {architecture} ")));
        assert_eq!(first, Some("docker.io/rancher/rke2-runtime:v1.34.2-rke2r1"));
    }
    sandbox.write("kit/install-node.rules", rules.replace("refuse", "#"));
    sandbox.tool("verify kit").fails().says(&["install-node.rules"]);
}

#[test]
fn a_config_that_rancher_wrote_gets_its_installer_and_its_route() {
    const INSTALLER: &str = "system-agent-installer-rke2:v1.34.2-rke2r1";
    let (sandbox, server) = (Sandbox::new(), Release::new().serve());
    sandbox.write("installer.tar", Tar::of(&[linux_image(INSTALLER, "amd64")]).bytes());
    let labels = ["cattle.io/os=linux", "rke.cattle.io/machine=0a1b"];
    let config =
        json!({ "cni": "calico", "server": "https://127.0.0.1:9345", "token": "s3cret", "node-label": labels });

    kit(&sandbox, &server, "cni: calico", "").succeeds();
    kit(&sandbox, &server, &config.to_string(), "--offline").fails().says(&[INSTALLER]);
    sandbox.write("config.yaml.d/50-rancher.yaml", json!({ "cni": "calico" }).to_string());
    kit(&sandbox, &server, "", "--offline").fails().says(&[INSTALLER]);

    kit(&sandbox, &server, &config.to_string(), "--offline --images installer.tar").succeeds();
    assert!(read(&sandbox, "kit/kit.json").contains(&format!("docker.io/rancher/{INSTALLER}")));
    let readme = read(&sandbox, "kit/README.txt");
    assert!(readme.contains("choose v1.34.2+rke2r1 as its Kubernetes version"), "{readme}");
}
