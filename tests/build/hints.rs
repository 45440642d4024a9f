//! Each fault gets its own hint, and not that of another.

use super::path_with;
use crate::support::{Project, Response, Server};

#[test]
fn a_component_in_a_submodule_is_recorded_and_must_be_checked_out() {
    let inner = Project::empty();
    inner.write("node/go.mod", "module example.test/node\n\ngo 1.21\n");
    inner.write("node/main.go", "package main\n\nfunc main() {}\n");
    let commit = inner.commit();
    let project = Project::tiny_with("[[image.files]]\nto = 'bin/node.exe'\ngo = '.'\nmodule = 'calico/node'");
    for name in ["calico", "unused"] {
        project.git(&format!("-c protocol.file.allow=always submodule --quiet add {} {name}", inner.root.display()));
    }
    project.commit();
    project.git("tag v1.34.2+rke2r1");
    assert_eq!(project.tool("build-windows --release").json()["submodules"], serde_json::json!({ "calico": commit }));
    assert!(project.read("dist/artifacts/provenance.intoto.json").contains(&commit));

    project.git("-C unused commit --quiet --allow-empty --message=later");
    project.commit();
    project.tool("plan --runtime-image release").succeeds();
    project.git("-C calico commit --quiet --allow-empty --message=later");
    project.commit();
    project.tool("plan --runtime-image release").fails().says(&["changed since v1.34.2+rke2r1: bin/node.exe"]);

    project.git("submodule --quiet deinit --force --all");
    for command in ["plan", "build-windows"] {
        project.tool(command).fails().says(&["calico is empty", "git submodule update"]).never_says(&["`module`"]);
    }
}

#[test]
fn a_repository_of_another_user_is_not_taken_for_a_new_one() {
    let project = Project::tiny();
    let path = path_with(&project, "git", "GIT_TEST_ASSUME_DIFFERENT_OWNER=1 GIT_CONFIG_NOSYSTEM=1 exec $REAL \"$@\"");
    let hint = format!(
        "hint: another user owns the repository; if you trust it, run `git config --global --add safe.directory {}`",
        project.root.display()
    );
    project.tool("version").env("PATH", path).fails().says(&[&hint]).never_says(&["first commit"]);
}

#[test]
fn a_wrong_package_is_not_taken_for_a_missing_module() {
    let project = Project::tiny_with("[[image.files]]\nto = 'bin/node.exe'\ngo = 'WRONG'");
    project.write("agent/node/cmd/calico-node/main.go", "package main\n\nfunc main() {}\n");
    project.write("agent/node/lib.go", "package node\n");
    project.commit();
    let mut package = "WRONG";
    for wrong in ["./cmd/calico-node", "example.test/agent/cmd/calico-node", "cmd/calico-node", "./node"] {
        project.edit_recipe(&format!("'{package}'"), &format!("'{wrong}'"));
        let outcome = project.tool("build-windows --only images --offline").fails();
        outcome.says(&["correct `go` or `module`", "./node/cmd/calico-node"]).never_says(&["module cache"]);
        package = wrong;
    }
}

#[test]
fn an_image_that_a_registry_denies_may_be_missing() {
    let registry = Server::start(|request| Response::new(if request.path == "/v2/" { 200 } else { 403 }, ""));
    let outcome = Project::tiny().tool(&format!("lock --pause-image {}/acme/puase:1", registry.host)).fails();
    outcome.says(&["hint: check the spelling of", "hint: if the image is private, check the login"]);
}
