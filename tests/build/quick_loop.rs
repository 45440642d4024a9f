//! Building the exe alone.

use super::{ARCHIVE, EXE, path_with, program};
use crate::support::Project;

#[test]
fn the_exe_can_ask_for_the_earliest_release_with_the_same_image() {
    let project = Project::tiny();
    project
        .tool("plan --runtime-image release")
        .fails()
        .says(&["not among this commit's ancestors", "git fetch --tags"]);
    for tag in ["v1.34.2+rke2r1", "v1.34.2+rke2r9", "nightly"] {
        project.commit();
        project.git(&format!("tag {tag}"));
    }
    project.edit("agent/main.go", "println(", "println(1, ");

    let outcome = project.tool("build-windows --runtime-image release --json").succeeds().never_says(&["warning"]);
    assert_eq!(
        outcome.json()["stamps"]["main.DefaultRuntimeImage"],
        "example/rke2-runtime:v1.34.2-rke2r1-windows-amd64"
    );
    assert!(project.artifact(EXE).exists() && !project.artifact(ARCHIVE).exists());

    project.edit_recipe("[agent]", "prepare = [['cp', '.gitignore', 'notes.txt']]\n[agent]");
    project.tool("plan --runtime-image release").fails().says(&["bin/notes.txt"]);
    project.git("checkout --quiet images");

    project.write("notes.txt", "changed\n");
    project.tool("plan --runtime-image release").fails().says(&["changed since v1.34.2+rke2r1: bin/notes.txt"]);
}

#[test]
fn a_component_in_the_agents_module_changes_only_with_its_own_packages() {
    let project = Project::tiny_with("[[image.files]]\nto = 'bin/helper.exe'\ngo = './helper'");
    project.write("agent/helper/main.go", "package main\n\nfunc main() {}\n");
    project.write("agent/helper/more.go", "package main\n");
    project.commit();
    project.git("tag v1.34.2+acme.1");
    project.edit("agent/main.go", "println(", "println(1, ");
    project.commit();
    project.tool("plan --runtime-image release").succeeds().says(&["v1.34.2-acme.1-windows-amd64"]);
    let without_go = path_with(&project, "go", "exit 1");
    let without_go = without_go.split(':').next().unwrap().to_owned();
    std::os::unix::fs::symlink(program("git"), format!("{without_go}/git")).unwrap();
    let plan = project.tool("plan --runtime-image release").env("PATH", without_go).env("HOME", "/nowhere");
    plan.env("GOMODCACHE", "/nowhere").fails().says(&["cannot tell whether bin/helper.exe has changed"]);

    for edit in ["//go:build linux\n\npackage main\n", "package main\n\nvar more int\n"] {
        project.write("agent/helper/more.go", edit);
        project.tool("plan --runtime-image release").fails().says(&["acme.1: bin/helper.exe"]);
    }
    project.git("rm --quiet --force agent/helper/more.go");
    project.tool("plan --runtime-image release").fails().says(&["acme.1: bin/helper.exe"]);
}

#[test]
fn any_image_that_a_node_accepts_can_be_named() {
    let project = Project::tiny();
    let plan = project.tool("plan --runtime-image rancher/rke2-runtime:v1.34.2-rke2r1-windows-amd64").json();
    assert_eq!(plan["data_dir"], "v1.34.2-rke2r1-windows-amd64-87daf12edaea");
    project.tool("plan --runtime-image depot.test/acme/runtime:v7-fixed").succeeds().never_says(&["warning"]);
    for rejected in ["acme/runtime", "acme/runtime:dev", "Acme/runtime:v1"] {
        project.tool(&format!("plan --runtime-image {rejected}")).exits(2).says(&[rejected]);
    }
    project.edit_recipe("[image]", "[image]\nregistry = 'docker.io'");
    for (misfit, said) in [
        ("acme/runtime:v1.33.0-rke2r1-windows-amd64", "not for the Kubernetes series"),
        ("acme/runtime:v1.34.2-rke2r1", "the image for Linux"),
        ("depot.test/acme/runtime:v1", "would ask for docker.io/acme/runtime:v1"),
    ] {
        project.tool(&format!("plan --runtime-image {misfit}")).fails().says(&[said]);
    }
}

#[test]
fn a_dev_exe_alone_warns_that_its_image_exists_nowhere() {
    let project = Project::tiny();
    project.tool("build-windows --only agent").succeeds().says(&[
        "the node will need the image",
        "Drop --only agent",
        "--runtime-image release",
    ]);
    project.tool("plan --only agent --tag v1.34.2+rke2r1").succeeds().never_says(&["warning"]);
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn a_pause_image_that_the_exe_does_not_name_is_in_the_drop_in() {
    let (project, registry) = (Project::tiny(), crate::support::Registry::start());
    registry.push_pause("pause:3.6");
    let pause = registry.name("pause:3.6");
    let is_in_drop_in = |options: &str| {
        project.tool(&format!("build-windows --pause-image {pause} {options}")).succeeds();
        project.read("dist/artifacts/50-runtime-image.yaml").contains(&format!("pause-image: \"{pause}\"\n"))
    };
    assert!(!is_in_drop_in("") && is_in_drop_in("--only images"));
    project.edit_recipe("{pause_image}", "");
    assert!(is_in_drop_in(""));
}
