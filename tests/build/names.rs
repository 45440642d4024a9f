//! One name stands for one content, also where git cannot see a change.

use super::downloads::{SITE, project_with};
use crate::support::{Project, Server, digests_in};

/// Turns the project into a source export, and gives the flag that names its commit.
fn export(project: &Project) -> String {
    let commit = format!("--commit {}", project.git("rev-parse HEAD"));
    std::fs::remove_dir_all(project.root.join(".git")).unwrap();
    commit
}

#[test]
fn an_exports_version_counts_the_files_that_the_build_reads() {
    let project = Project::tiny();
    let commit = export(&project);
    let mut versions = vec![project.tool(&format!("build-windows {commit}")).json()["version"].clone()];
    project.write("build.log", "not an input");
    assert_eq!(project.tool(&format!("version {commit}")).json()["version"], versions[0]);
    for file in ["notes.txt", "agent/main.go", "images/rke2-runtime.toml"] {
        project.write(file, project.read(file) + "\n");
        let version = project.tool(&format!("version {commit} --cache-dir ../cold")).json()["version"].clone();
        assert!(!versions.contains(&version), "{file}");
        versions.push(version);
    }
}

#[test]
fn an_edited_export_cannot_keep_its_tag() {
    let project = Project::tiny();
    let build = format!("build-windows --tag v1.34.2+rke2r1 {}", export(&project));
    project.tool(&build).succeeds();
    project.tool(&build).succeeds().says(&["Up to date"]);
    project.edit("agent/main.go", "println(", "println(1, ");
    for options in ["--out ../elsewhere", "--cache-dir ../cold"] {
        project.tool(&format!("{build} {options}")).fails().says(&["source export with other files", "drop --tag"]);
    }
    project.tool(&format!("{build} --reuse-name")).succeeds();
}

#[test]
fn a_download_that_changed_cannot_keep_the_images_name() {
    let project = project_with(&["bin/module.psm1 | module |"]);
    let build = |content: &str, options: &str| {
        let server = Server::files([("/module", content.into())]);
        project.tool(&format!("build-windows --only images --mirror {SITE}={} {options}", server.url())).outcome()
    };
    assert_eq!(build("first", "").code, Some(0));
    let first = digests_in(&project.artifacts());
    for options in ["--out ../elsewhere", "--cache-dir ../cold"] {
        let refused = build("second", options).says(&["built before with other content: bin/module.psm1"]);
        assert_eq!(refused.code, Some(1));
    }
    assert_eq!(digests_in(&project.artifacts()), first);
    project.commit();
    assert_eq!(build("second", "").code, Some(0));
}

#[test]
fn a_moved_tag_cannot_bring_another_image_unless_no_node_has_the_first() {
    let project = Project::tiny();
    project.git("tag v1.34.2+acme.1");
    project.tool("build-windows --only images").succeeds();
    project.write("notes.txt", "fixed\n");
    project.commit();
    project.git("tag --force v1.34.2+acme.1");
    project.tool("build-windows --only images").fails().says(&["other content: bin/notes.txt", "--reuse-name"]);
    project.tool("build-windows --only images --reuse-name").succeeds();
    project.tool("build-windows --only images").succeeds().says(&["Up to date"]);
}
