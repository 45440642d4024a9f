//! A tag that Linux nodes ask for too is never left with only Windows images.

use serde_json::Value;

use super::layout_fixture::*;
use super::pack;
use crate::support::*;

fn systems(registry: &Registry, name: &str) -> Vec<Value> {
    let index = registry.manifest(name).unwrap().1;
    index["manifests"].as_array().unwrap().iter().map(|entry| entry["platform"]["os"].clone()).collect()
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn the_linux_images_come_from_the_source_or_the_tag_fails() {
    let (sandbox, source, target) = (Sandbox::new(), Registry::start(), Registry::start());
    let windows = TestImage::pause(WINDOWS_VERSIONS[1]);
    for name in ["a/pause:1", "a/driver:1"] {
        source.push_index(name, &[TestImage::holding("amd"), on("linux", "arm64", "arm"), windows.clone()]);
    }
    source.push("own/pause:1", &windows);
    let names = ["a/pause:1", "a/driver:1", "own/pause:1"].map(|name| source.name(name));
    pack(&sandbox, &names.each_ref().map(String::as_str), "--windows ltsc2022").succeeds();
    sandbox.tool("airgap --offline out.tar.zst --out again.tar").succeeds();
    let push = |rest: &str| sandbox.tool(&format!("push again.tar --cache-dir far --to {}/{rest}", target.host));

    push("online").succeeds().says(&["3 pushed"]).never_says(&["warning"]);
    for name in ["online/a/pause:1", "online/a/driver:1"] {
        assert_eq!(systems(&target, name), ["linux", "windows", "linux"]);
        run(crane().args(["validate", "--remote", &target.name(name)]));
    }

    drop(source);
    push("online").succeeds().says(&["3 already there"]);
    push("offline --force").fails().says(&["1 pushed", "2 failed", "its Linux image", "--exclude a/pause"]);
    assert!(target.manifest("offline/a/pause:1").is_none() && target.manifest("offline/a/driver:1").is_none());
    push("offline --exclude a/*").succeeds();
    target.push("offline/a/pause:1", &TestImage::holding("amd"));
    push("offline --only a/pause").succeeds();
    assert_eq!(systems(&target, "offline/a/pause:1"), ["linux", "windows"]);
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn an_earlier_push_is_mended_and_force_takes_no_linux_image_away() {
    let (sandbox, source, target) = (Sandbox::new(), Registry::start(), Registry::start());
    let [old, middle, _] = WINDOWS_VERSIONS.map(TestImage::pause);
    source.push_pause("pause:1");
    target.push("pause:1", &middle);
    let push = |options: &str| sandbox.tool(&format!("push a.tar --to {} {options}", target.host));
    sandbox.write("a.tar", docker_archive(&[(&target.name("pause:1"), &middle)]));
    push("").fails().says(&["leads to the registry of this push"]);
    sandbox.write("a.tar", docker_archive(&[(&source.name("pause:1"), &middle)]));
    push("").succeeds();
    assert_eq!(systems(&target, "pause:1"), ["linux", "windows"]);

    source.push_index("pause:1", &[old, middle]);
    sandbox.write("list.txt", source.name("pause:1"));
    sandbox.tool("airgap list.txt --keep-digests --out a.tar").succeeds();
    push("--force").succeeds();
    assert_eq!(systems(&target, "pause:1"), ["linux", "windows", "windows"]);
}
