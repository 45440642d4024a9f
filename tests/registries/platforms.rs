//! One name for several platforms or from several registries: nothing hides or displaces another image.

use serde_json::{Value, json};

use super::layout_fixture::{docker_archive, on};
use super::pack;
use crate::support::*;

#[test]
fn lists_that_are_named_for_different_platforms_are_refused() {
    let sandbox = Sandbox::new();
    for platform in ["linux-amd64", "linux-arm64", "windows-amd64"] {
        sandbox.write(&format!("x.{platform}.txt"), "a/web:1");
    }
    for other in ["x.linux-arm64.txt", "x.windows-amd64.txt", "x.windows-amd64.txt --windows ltsc2022"] {
        sandbox.tool(&format!("airgap --offline x.linux-amd64.txt {other}")).exits(2).says(&["different platforms"]);
    }
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn an_archive_does_not_hide_a_listed_image_of_another_platform() {
    let (sandbox, registry) = (Sandbox::new(), Registry::start());
    let (pause, windows) = (registry.name("pause:1"), TestImage::pause(WINDOWS_VERSIONS[1]));
    sandbox.write("windows.tar", docker_archive(&[(&pause, &windows)]));
    sandbox.write("arm.tar", docker_archive(&[(&pause, &on("linux", "arm64", "arm"))]));
    let pack = |options: &str| pack(&sandbox, &[&pause], options);
    pack("arm.tar --offline").fails().says(&["do not hold it for linux/amd64"]);
    pack("arm.tar --offline --platform linux/arm64").succeeds();
    registry.push("pause:1", &windows);
    for options in ["--platform linux/amd64", "windows.tar --platform linux/amd64", "arm.tar"] {
        pack(options).fails().says(&["no image for linux/amd64"]);
    }

    registry.push_index("pause:1", &[TestImage::holding("amd"), windows]);
    for (options, count) in [("windows.tar --platform linux/amd64", 1), ("arm.tar", 2), ("arm.tar --keep-digests", 2)] {
        assert_eq!(pack(options).json()["images"][0]["platform"], "linux/amd64");
        assert_eq!(sandbox.tool("inspect out.tar.zst").json()["images"].as_array().unwrap().len(), count);
        sandbox.tool("verify out.tar.zst").succeeds();
    }
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn a_pinned_image_joins_the_other_platforms_of_its_tag() {
    let (sandbox, source, target) = (Sandbox::new(), Registry::start(), Registry::start());
    for (name, force) in [("web:latest", ""), ("web:1", ""), ("web:2", "--force")] {
        let digest = source.push(name, &TestImage::holding(name));
        target.push(name, &TestImage::pause(WINDOWS_VERSIONS[0]));
        pack(&sandbox, &[&source.name(&format!("{name}@{digest}"))], "").succeeds();
        let push = || sandbox.tool(&format!("push out.tar.zst --to {} {force}", target.host)).succeeds();
        push();
        push().says(&["0 pushed"]);
        let entries = target.manifest(name).unwrap().1["manifests"].as_array().unwrap().clone();
        assert_eq!(
            entries.iter().map(|it| it["platform"]["os"].clone()).collect::<Value>(),
            json!(["linux", "windows"])
        );
        assert_eq!(entries[0]["digest"], digest);
    }
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn two_registries_share_a_name_only_for_the_same_image() {
    let (sandbox, target) = (Sandbox::new(), Registry::start());
    let (amd, arm) = (TestImage::holding("amd"), on("linux", "arm64", "arm"));
    let push = |second: &TestImage| {
        sandbox.write("a.tar", docker_archive(&[("a.test/web:1", &amd), ("b.test/web:1", second)]));
        sandbox.tool(&format!("push a.tar --to {}", target.host))
    };
    push(&arm).fails().says(&["a.test/web:1 and b.test/web:1 are different images"]);
    assert!(target.manifest("web:1").is_none());
    push(&amd).succeeds().says(&["\"a.test\":", "\"b.test\":"]);
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn a_list_that_no_one_node_could_run_is_refused() {
    let (sandbox, source) = (Sandbox::new(), Registry::start());
    source.push_index("both:1", &[TestImage::holding("amd"), on("linux", "arm64", "arm")]);
    source.push("arm:1", &on("linux", "arm64", "arm"));
    let pack = |options: &str| pack(&sandbox, &[&source.name("both:1"), &source.name("arm:1")], options);
    pack("").fails().says(&["both:1 would be packed for amd64", "--platform, such as linux/arm64"]);
    pack("--platform linux/arm64").succeeds();
}
