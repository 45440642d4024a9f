//! What `kit` writes for the Linux nodes.

use std::process::Command;

use serde_json::json;

use super::node::{IMAGES, SERVER, Site};
use super::releases::media;
use crate::checks::fixture::Tar;
use crate::checks::kits::release::{Release, kit, linux_image};
use crate::support::{Registry, Sandbox, repository, run};

fn read(sandbox: &Sandbox, path: &str) -> String {
    std::fs::read_to_string(sandbox.path(path)).unwrap()
}

#[test]
#[ignore = "needs shellcheck and user namespaces"]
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

    run(Command::new("cp").arg("-r").arg(sandbox.path("kit")).arg(media().join("both")));
    let site = Site::new();
    let node = site.node("node", "dash", SERVER);
    node.write("/usr/local/bin/uname", "#!/bin/sh\necho aarch64\n");
    node.run("chmod +x /usr/local/bin/uname");
    node.unchanged_by("june", "server", 1).says(&["this node is arm64", "--arch arm64"]);
    node.script("both", "server --stage").succeeds();
    assert_eq!(node.run(&format!("cat {IMAGES}/* | sha256sum")), node.run("cat /media/both/*arm64/*.zst | sha256sum"));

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

#[test]
#[ignore = "needs docker-registry"]
fn the_manuals_plans_bring_their_image_to_the_sites_registry() {
    let page = std::fs::read_to_string(repository().join("docs/reference/linux-nodes.md")).unwrap();
    let (sandbox, registry) = (Sandbox::new(), Registry::start());
    sandbox.write("plans.yaml", page.split_once("```yaml\n").unwrap().1.split_once("```").unwrap().0);
    sandbox.write("upgrade.tar", Tar::of(&[linux_image("rke2-upgrade:v1.34.2-rke2r1", "amd64")]).bytes());
    let server = Release::new().serve();
    kit(&sandbox, &server, SERVER, "").succeeds();
    let options = "--offline --images plans.yaml --file plans.yaml";
    kit(&sandbox, &server, SERVER, options).fails().says(&["rancher/rke2-upgrade:v1.34.2-rke2r1"]);
    kit(&sandbox, &server, SERVER, &format!("{options} --images upgrade.tar")).succeeds();
    assert_eq!(read(&sandbox, "kit/files/plans.yaml"), read(&sandbox, "plans.yaml"));
    sandbox.tool(&format!("push kit --to {}", registry.host)).succeeds();
    assert!(registry.manifest("rancher/rke2-upgrade:v1.34.2-rke2r1").is_some());
}
