//! `diff`.

use serde_json::{Value, json};

use super::{ARCHIVE, docker_archive, read, their_zstd};
use crate::support::{Project, Sandbox, TestImage, decompressed, gzip};

fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    let found = list.as_array().unwrap().iter().find(|item| item["name"].as_str().unwrap().starts_with(name));
    found.unwrap_or_else(|| panic!("no {name} in {list:#}"))
}

fn changes(list: &Value) -> Vec<String> {
    let line = |item: &Value| format!("{} {}", item["change"].as_str().unwrap(), item["name"].as_str().unwrap());
    list.as_array().unwrap().iter().map(line).collect()
}

#[test]
fn two_builds_show_their_versions_stamps_files_and_modules() {
    let project = Project::tiny_with("[[image.files]]\nto = 'bin/tool.exe'\ngo = '.'\nmodule = 'tool'");
    project.write("tool/main.go", "package main\n\nimport \"example.test/lib\"\n\nfunc main() { lib.Run() }\n");
    project.write("tool/lib/go.mod", "module example.test/lib\n\ngo 1.21\n");
    project.write("tool/lib/lib.go", "package lib\n\nfunc Run() {}\n");
    let needing = |module: &str| {
        format!(
            "module example.test/{module}\n\ngo 1.21\n\nrequire example.test/lib v1.0.0\n\nreplace example.test/lib => ./lib\n"
        )
    };
    let mut commits = Vec::new();
    for side in ["old", "new"] {
        project.write("tool/go.mod", needing(side));
        commits.push(project.commit());
        project.tool(&format!("build-windows --out ../{side}")).succeeds();
    }
    let sandbox = &project.sandbox;
    let found = sandbox.tool("diff old new").json();
    assert_eq!(found["identical"], false);
    for commit in [named(&found["build"], "commit"), named(&found["build"], "stamps.main.GitCommit")] {
        assert_eq!((&commit["old"], &commit["new"]), (&json!(commits[0]), &json!(commits[1])));
    }
    assert_eq!(changes(&found["images"]), ["changed docker.io/example/rke2-runtime (windows/amd64)"]);
    assert_eq!(changes(&found["images"][0]["files"]), ["changed bin/tool.exe"]);
    let modules = &found["images"][0]["files"][0]["modules"];
    assert!(named(modules, "example.test/new")["old"].is_null() && named(modules, "example.test/old")["new"].is_null());
    assert_eq!(modules.as_array().unwrap().len(), 2);
    assert_eq!(changes(&named(&found["files"], "rke2.windows-amd64.tar.gz")["files"]), ["changed bin/rke2.exe"]);

    let stamp = format!("{} -> {}", commits[0], commits[1]);
    sandbox
        .tool("diff old new --verbose")
        .succeeds()
        .says(&["Build", &stamp, "bin/tool.exe", "Go modules"])
        .never_says(&["notes"]);
    let versions = named(&found["build"], "version");
    let [old, new] = ["old", "new"].map(|side| versions[side].as_str().unwrap());
    sandbox.tool("diff old new").succeeds().says(&[&format!("From {old} to {new}")]);
    let exes = "diff old/rke2-windows-amd64.exe new/rke2-windows-amd64.exe";
    sandbox.tool(exes).succeeds().says(&[&format!("{old} -> {new}")]);
    sandbox.tool(&format!("{exes} --verbose")).succeeds().says(&[&stamp]);
    sandbox.tool("diff old old").succeeds().says(&["the same, byte for byte"]);

    sandbox.write("other.tar.gz", gzip(&decompressed(&read(sandbox, &format!("old/{ARCHIVE}")))));
    let other = format!("diff old/{ARCHIVE} other.tar.gz");
    sandbox.tool(&other).succeeds().says(&["with the same files inside", "zstd -> gzip"]).never_says(&["Images"]);
}

#[test]
fn images_are_paired_across_tags_and_compared_as_their_layers_add_up() {
    let sandbox = Sandbox::new();
    let base: &[(&str, &[u8])] = &[("etc/kept", b"1"), ("etc/edited", b"1"), ("var/a", b"1"), ("link -> one", b"")];
    let top: &[(&str, &[u8])] = &[("etc/edited", b"2"), (".wh.var", b""), ("link -> two", b""), ("new\x1b[2J", b"")];
    let [steady, renamed, gone, fresh] = ["steady", "renamed", "gone", "fresh"].map(TestImage::holding);
    let old = [
        ("example.test/app:1", TestImage::linux(&[base])),
        ("example.test/steady:1", steady.clone()),
        ("example.test/renamed:1", renamed.clone()),
        ("example.test/gone:1", gone),
    ];
    let new = [
        ("example.test/fresh:1", fresh),
        ("example.test/renamed:2", renamed),
        ("example.test/steady:1", steady),
        ("example.test/app:2", TestImage::linux(&[base, top])),
    ];
    sandbox.write("old.tar", docker_archive(&old, gzip));
    sandbox.write("new.tar.zst", their_zstd(&docker_archive(&new, <[u8]>::to_vec)));

    let images = &sandbox.tool("diff old.tar new.tar.zst").json()["images"];
    let expected = [
        "changed example.test/app",
        "added example.test/fresh",
        "removed example.test/gone",
        "changed example.test/renamed",
    ];
    assert_eq!(changes(images), expected.map(|line| format!("{line} (linux/amd64)")));
    assert_eq!(
        changes(&images[0]["files"]),
        ["changed etc/edited", "changed link", "added new\x1b[2J", "removed var/a"]
    );
    assert_eq!((&images[0]["same_content"], &images[3]["same_content"]), (&json!(false), &json!(true)));
    let text = sandbox.tool("diff old.tar new.tar.zst --verbose").env("CLICOLOR_FORCE", "1").succeeds();
    text.says(&["example.test/app:1 -> example.test/app:2", "one -> two"]).never_says(&["\x1b[2J"]);
    let rows = "added   fresh:1\n  removed gone:1\n  changed app:2\n  changed renamed:2, with the same files inside\n";
    let totals = "5 images: 2 changed, 1 added, 1 removed, 1 the same\n1 file: 1 changed\n";
    sandbox.tool("diff old.tar new.tar.zst").succeeds().says(&[rows, totals]);

    sandbox.write("cut.tar", &read(&sandbox, "old.tar")[..3000]);
    sandbox.tool("diff old.tar cut.tar").fails().says(&["cut.tar", "cut short"]);
    sandbox.tool("diff old.tar .").fails().says(&["is a folder"]);
}
