//! Versions, from real git.

use serde_json::json;

use crate::support::{Project, Run};

const RELEASE: &str = "v1.34.2+rke2r1";

fn version(run: Run) -> String {
    run.json()["version"].as_str().unwrap().to_owned()
}

fn dev(project: &Project) -> String {
    format!("v1.34.2+dev.{}", &project.git("rev-parse HEAD")[..8])
}

/// The fingerprint of a version that must be dirty.
#[track_caller]
fn fingerprint(project: &Project, options: &str) -> String {
    let version = version(project.tool(&format!("version {options}")));
    let fingerprint =
        version.strip_prefix(&format!("{}-dirty.", dev(project))).unwrap_or_else(|| panic!("{version} is not dirty"));
    assert!(fingerprint.len() == 8 && hex::decode(fingerprint).is_ok(), "{version}");
    fingerprint.to_owned()
}

#[test]
fn a_tagged_tree_is_a_release() {
    for tagging in ["tag", "tag --annotate --message=release"] {
        let project = Project::tiny();
        project.git(&format!("{tagging} {RELEASE}"));
        let expected = json!({
            "format": 1, "version": RELEASE, "commit": project.git("rev-parse HEAD"), "dirty": false, "go": "go1.26.8",
            "runtime_image": "example/rke2-runtime:v1.34.2-rke2r1-windows-amd64",
            "data_dir": "v1.34.2-rke2r1-windows-amd64-61869ffad75a",
        });
        assert_eq!(project.tool("version").json(), expected);
        assert_eq!(project.tool("version --format json").succeeds().json(), expected);
    }
}

#[test]
fn the_highest_of_several_tags_wins() {
    let project = Project::tiny();
    for (tag, expected) in [
        ("nightly", dev(&project).as_str()),
        ("v1.34.2-rc2+rke2r1", "v1.34.2-rc2+rke2r1"),
        ("v1.34.2-rc10+rke2r1", "v1.34.2-rc10+rke2r1"),
        (RELEASE, RELEASE),
        ("v1.34.2+rke2r10", "v1.34.2+rke2r10"),
        ("v1.34.2+rke2r2", "v1.34.2+rke2r10"),
    ] {
        project.git(&format!("tag {tag}"));
        assert_eq!(version(project.tool("version")), expected, "after tagging {tag}");
    }
}

#[test]
fn tags_on_later_and_earlier_commits_do_not_count() {
    let project = Project::tiny();
    project.commit();
    project.git(&format!("tag {RELEASE}"));
    let after = project.commit();
    for commit in [format!("{after}~2"), after] {
        project.git(&format!("checkout --quiet --detach {commit}"));
        assert_eq!(version(project.tool("version")), dev(&project));
    }
    project.tool("version").succeeds().says(&["no release tag"]);
}

#[test]
fn clones_and_worktrees_of_one_tag_agree() {
    let project = Project::tiny();
    project.commit();
    project.git(&format!("tag {RELEASE}"));
    let url = format!("file://{}", project.root.display());
    project.git(&format!("clone --quiet --depth=1 --branch={RELEASE} {url} ../shallow"));
    project.git(&format!("worktree add --quiet --detach ../linked {RELEASE}"));
    for folder in ["shallow", "linked"] {
        assert_eq!(version(project.sandbox.tool(&format!("version --source {folder}"))), RELEASE);
    }
    assert_eq!(version(project.tool("version").dir(&project.root.join("agent")).env("GIT_DIR", "/nowhere")), RELEASE);

    project.git(&format!("clone --quiet --depth=1 --no-tags {url} ../tagless"));
    project.sandbox.tool("version --source tagless").succeeds().says(&[&dev(&project), "warning", "shallow"]);
}

#[test]
fn each_change_gets_its_own_version() {
    let project = Project::tiny();
    project.git(&format!("tag {RELEASE}"));
    project.write("notes.txt", "first\n");
    let first = fingerprint(&project, "");
    project.git("add notes.txt");
    assert_eq!(fingerprint(&project, ""), first, "staging changes nothing");
    project.tool("version").succeeds().says(&["differs from its commit by notes.txt"]);

    project.write("notes.txt", "other\n");
    let mut seen = vec![first, fingerprint(&project, "")];
    project.git("reset --quiet --hard");
    project.sandbox.write("a", "a");
    project.sandbox.write("b", "b");
    for options in [
        "--add bin/x=../a",
        "--add bin/x=../b",
        "--add bin/y=../a",
        "--replace bin/notes.txt=../a",
        "--cni calico",
        "--cni flannel",
        "--go go1.27.3",
    ] {
        seen.push(fingerprint(&project, options));
    }
    project.git("rm --quiet .gitignore");
    seen.push(fingerprint(&project, ""));
    assert_eq!(seen.iter().collect::<std::collections::BTreeSet<_>>().len(), seen.len(), "{seen:?}");
}

#[test]
fn an_untracked_file_counts_only_if_it_can_reach_the_build() {
    let project = Project::tiny_with("[[image.files]]\nto = 'bin/extras'\npath = 'extras'");
    project.write("agent/used.go", "package main\n\nimport _ \"example.test/agent/used\"\n");
    project
        .write("agent/used/used.go", "package used\n\nimport _ \"embed\"\n\n//go:embed data/*.txt\nvar data string\n");
    project.write("extras/kept.txt", "");
    project.write(".gitignore", "/dist/\ngenerated.go\n");
    project.commit();
    for (file, counts) in [
        ("todo.md", false),
        ("agent/todo.md", false),
        ("agent/main_test.go", false),
        ("agent/unused/unused.go", false),
        ("agent/used/data/a.bin", false),
        ("agent/new.go", true),
        ("agent/generated.go", true),
        ("agent/icon.syso", true),
        ("agent/used/more.go", true),
        ("agent/used/data/a.txt", true),
        ("agent/vendor/modules.txt", true),
        ("extras/new.txt", true),
    ] {
        project.write(file, "package main\n");
        assert_eq!(project.tool("version").json()["dirty"], counts, "{file}");
        std::fs::remove_file(project.root.join(file)).unwrap();
    }
}

#[test]
fn edits_that_git_status_misses_still_count() {
    let project = Project::tiny();
    project.git("update-index --assume-unchanged notes.txt");
    assert_eq!(version(project.tool("version")), dev(&project));
    project.write("notes.txt", "hidden\n");
    let hidden = fingerprint(&project, "");

    project.write("agent/go.mod", "module example.test/agent\n\ngo 1.21\n\nreplace example.test/dep => ../../dep\n");
    project.sandbox.write("dep/dep.go", "package dep\n");
    let replaced = fingerprint(&project, "");
    project.sandbox.write("dep/dep.go", "package dep // patched\n");
    assert!(hidden != replaced && replaced != fingerprint(&project, ""));
}

#[test]
fn a_given_tag_names_a_clean_tree_only() {
    let project = Project::tiny();
    assert_eq!(version(project.tool(&format!("version --tag {RELEASE}"))), RELEASE);
    assert_eq!(version(project.tool("version").env("GITHUB_ACTION_TAG", RELEASE)), RELEASE);
    assert_eq!(version(project.tool("version").env("GITHUB_ACTION_TAG", "")), dev(&project));
    project.tool("version --tag latest").exits(2).says(&["not a version"]);
    project.tool("version --tag v1.30.0+rke2r1").fails().says(&["the tree is for Kubernetes v1.34.2"]);
    project.git("tag v1.30.0+rke2r1");
    project.tool("version").succeeds().says(&[&dev(&project), "v1.30.0+rke2r1 is passed over"]);

    project.write("notes.txt", "changed\n");
    project.write("agent/new.go", "package main\n");
    project.tool(&format!("version --tag {RELEASE}")).fails().says(&["--tag", "notes.txt", "agent/new.go"]);
    project.tool("version").env("GITHUB_ACTION_TAG", RELEASE).fails().says(&["GITHUB_ACTION_TAG", "notes.txt"]);
}

#[test]
fn a_source_export_needs_its_commit_even_inside_another_repository() {
    let project = Project::tiny();
    let commit = project.git("rev-parse HEAD");
    project.git("checkout-index --all --prefix=../export/");
    project.git("checkout-index --all --prefix=dist/export/");
    for folder in ["../export", "dist/export"] {
        let tool = |options: &str| project.tool(&format!("version --source {folder} {options}"));
        tool("").fails().says(&["not in git", "--commit"]);
        tool(&format!("--tag {RELEASE}")).fails().says(&["--commit"]);
        tool("--commit 1a2b3c4d").exits(2).says(&["40 hex"]);
        assert!(version(tool(&format!("--commit {commit}"))).starts_with(&format!("{}-export.", dev(&project))));
        assert_eq!(version(tool(&format!("--commit {commit} --tag {RELEASE}"))), RELEASE);
    }
    project.tool(&format!("version --commit {}", "0".repeat(40))).fails().says(&[&commit]);
}

#[test]
fn where_git_cannot_say_the_tool_stops() {
    let project = Project::tiny();
    project.tool("version").env("PATH", "/nowhere").fails().says(&["git is not installed"]);
    project.git("update-ref -d refs/heads/main");
    project.tool("version").fails().says(&["cannot say which commit", "first commit"]);
    project.write(".git/HEAD", "damaged");
    project.tool("version").fails().says(&["git failed"]);
    project.sandbox.tool("version").fails().says(&["is no project", "--source", "init --sample"]);
}

#[test]
fn a_tracked_link_does_not_vouch_for_its_target() {
    let project = Project::tiny_with("[[image.files]]\nto = 'bin/extras'\npath = 'extras'");
    project.write("extras/plain.txt", "");
    std::os::unix::fs::symlink("../../outside.txt", project.root.join("extras/link.txt")).unwrap();
    project.commit();
    project.sandbox.write("outside.txt", "first");
    let first = fingerprint(&project, "");
    project.sandbox.write("outside.txt", "other");
    assert_ne!(fingerprint(&project, ""), first);
}
