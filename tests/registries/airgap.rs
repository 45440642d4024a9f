//! What `airgap` packs.

use serde_json::json;

use super::{holds, pack, tags};
use crate::support::*;

fn arm(content: &str) -> TestImage {
    TestImage::holding(content).on(json!({ "os": "linux", "architecture": "arm64" }))
}

#[test]
#[ignore = "needs docker-registry and containerd: run scripts/test"]
fn tags_digests_and_both_survive_the_gap() {
    let (sandbox, source, target) = (Sandbox::new(), Registry::start(), Registry::start());
    let tagged = TestImage::holding("tagged");
    let tagged_digest = source.push("tagged:1", &tagged);
    let pinned = source.push("pinned:1", &TestImage::holding("pinned"));
    let both = source.push_index("both:1", &[arm("arm"), TestImage::holding("amd")]);
    source.push("rancher/rke2-runtime:v1", &TestImage::holding("runtime"));
    let listed =
        ["tagged:1", &format!("pinned@{pinned}"), &format!("both:1@{both}"), "both:1", "rancher/rke2-runtime:v1"]
            .map(|name| source.name(name));
    let listed = listed.each_ref().map(String::as_str);
    pack(&sandbox, &listed, "-v").succeeds().says(&[
        "manifest digests",
        "image IDs",
        "--keep-digests",
        "pins an index",
    ]);
    let report = pack(&sandbox, &listed, "").json();
    let host = source.host.clone();
    drop(source);

    let (archive, name) = (sandbox.path("out.tar.zst"), |name: &str| format!("{host}/{name}"));
    assert_eq!(tags(&archive), ["rancher/rke2-runtime:v1", "tagged:1", "both:1"].map(name));
    assert!(holds(&archive, &tagged.layers[0]));
    let image = &report["images"][1];
    assert!(
        image["id"] == digest(tagged.config())
            && image["source_digest"] == tagged_digest
            && image["digest"] != tagged_digest
    );
    let stored =
        ["both:1", &format!("both@{both}"), &format!("pinned@{pinned}"), "rancher/rke2-runtime:v1", "tagged:1"];
    assert_eq!(Containerd::start().import(&archive), stored.map(name));
    sandbox.tool("inspect out.tar.zst").succeeds().says(&stored);
    run(std::process::Command::new("sha256sum").args(["-c", "out.tar.zst.sha256"]).current_dir(sandbox.path("")));

    sandbox.tool(&format!("push out.tar.zst --to {} --cache-dir far-side", target.host)).succeeds();
    assert_eq!(target.manifest("both:1").unwrap().0, both);
    assert_eq!(target.manifest(&format!("pinned@{pinned}")).unwrap().0, pinned);
    assert_eq!(run(crane().arg("ls").arg(target.name("both"))), "1\n");
    assert!(target.manifest("pinned:latest").is_none() && target.manifest("pinned:1").is_none());
    stored.iter().for_each(|name| drop(run(crane().args(["validate", "--remote", &target.name(name)]))));
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn every_missing_image_is_reported_before_any_layer_is_fetched() {
    let (sandbox, registry) = (Sandbox::new(), Registry::start());
    let good = TestImage::holding("good");
    registry.push("app:good", &good);
    registry.push_index("app:arm", &[arm("arm")]);
    let front = registry.behind(|request, forward| forward(request));
    let names = ["app:good", "app:absent", "other:absent", "app:arm"].map(|name| format!("{}/{name}", front.host));
    let outcome = pack(&sandbox, &names.each_ref().map(String::as_str), "--platform linux/amd64").fails();
    outcome.says(&[
        "3 images",
        "app:absent",
        "other:absent",
        "/v2/app/manifests/absent",
        "app:arm has no image for linux/amd64; it offers linux/arm64",
    ]);
    assert_eq!(front.count("GET", &digest(good.blob(0))), 0);
    assert!(!sandbox.path("out.tar.zst").exists());
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn the_platform_is_chosen_and_a_windows_build_is_never_guessed() {
    let (sandbox, registry) = (Sandbox::new(), Registry::start());
    registry.push_pause("pause:3.6");
    registry.push("rke2-runtime:v1-windows-amd64", &TestImage::holding("calls itself Linux"));
    registry.push_index("app:1", &[TestImage::holding("amd"), arm("arm")]);
    let windows = [&registry.name("pause:3.6")[..], &registry.name("rke2-runtime:v1-windows-amd64")];

    pack(&sandbox, &windows, "").fails().says(&["differs by Windows build", "--windows", "(ltsc2022)"]);
    pack(&sandbox, &windows, "--windows 2025,1809").succeeds().says(&["warning", "linux/amd64"]);
    assert!(holds(&sandbox.path("out-1809.tar.zst"), &TestImage::pause(WINDOWS_VERSIONS[0]).config()));
    assert!(holds(&sandbox.path("out-2025.tar.zst"), &TestImage::pause(WINDOWS_VERSIONS[2]).config()));
    pack(&sandbox, &windows, "--windows 2025 --platform linux/amd64").exits(2);

    sandbox.write("rke2-images-core.linux-arm64.txt", registry.name("app:1"));
    sandbox.tool("airgap rke2-images-core.linux-arm64.txt").succeeds();
    assert!(holds(&sandbox.path("rke2-images-core.linux-arm64.tar.zst"), &arm("arm").config()));
    registry.push("app:arm", &arm("arm"));
    sandbox.write("rke2-images-core.linux-amd64.txt", registry.name("app:arm"));
    sandbox.tool("airgap rke2-images-core.linux-amd64.txt").fails().says(&["no image for linux/amd64"]);
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn a_run_replaces_only_its_own_earlier_files() {
    let (sandbox, registry) = (Sandbox::new(), Registry::start());
    registry.push_pause("pause:3.6");
    sandbox.write("list.txt", registry.name("pause:3.6"));
    for builds in ["1809,2025", "ltsc2022", "2025"] {
        sandbox.tool(&format!("airgap list.txt --windows {builds}")).succeeds().never_says(&["warning"]);
    }
    let archives: Vec<_> = digests_in(&sandbox.path("")).into_keys().filter(|name| name.ends_with(".zst")).collect();
    assert_eq!(archives, ["list-1809.tar.zst", "list-2025.tar.zst", "list-ltsc2022.tar.zst"]);

    let own = sandbox.write("out-old.tar.zst", "mine");
    sandbox.write("out.tar.zst.sha256", format!("{}  out-old.tar.zst\n", sha256("mine")));
    sandbox.tool("airgap list.txt --out out.tar.zst").fails().says(&["did not write", "out.tar.zst.sha256"]);
    assert!(own.exists());
    sandbox.write("folder.tar/file", "");
    sandbox.tool("airgap list.txt --out folder.tar").exits(2).says(&["is a folder"]);
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn mirroring_keeps_every_digest_of_a_windows_only_index() {
    let (sandbox, source, target) = (Sandbox::new(), Registry::start(), Registry::start());
    let index = source.push_index("win:1", &WINDOWS_VERSIONS.map(TestImage::pause));
    let push = |options: &str| {
        sandbox
            .tool(&format!("push out.tar.zst -v --to {}{options}", target.host))
            .succeeds()
            .never_says(&["changed from"])
    };
    pack(&sandbox, &[&source.name("win:1")], "--keep-digests").succeeds().never_says(&["digests change"]);
    push("");
    assert_eq!(target.manifest("win:1").unwrap().0, index);
    pack(&sandbox, &[&source.name("win:1")], "--keep-digests --windows 2025").succeeds();
    push("/one");
    assert_eq!(target.manifest("one/win:1").unwrap().0, digest(TestImage::pause(WINDOWS_VERSIONS[2]).manifest()));
}

#[test]
#[ignore = "needs docker-registry and containerd: run scripts/test"]
fn parts_fit_their_size_and_each_loads_alone() {
    let (sandbox, registry) = (Sandbox::new(), Registry::start());
    let names = ["a:1", "b:1", "c:1"].map(|name| {
        registry
            .push(name, &TestImage::linux(&[&[("base", &noise("base", 200_000))], &[("own", &noise(name, 600_000))]]));
        registry.name(name)
    });
    let names = names.each_ref().map(String::as_str);
    pack(&sandbox, &names, "").succeeds();
    pack(&sandbox, &names, "--split 700KB").fails().says(&["a:1 alone takes", "c:1 alone takes", "raise --split"]);
    pack(&sandbox, &names, "--split 1MB").succeeds();
    pack(&sandbox, &names, "--split 1500KB").succeeds();

    let written: Vec<String> = digests_in(&sandbox.path("")).into_keys().collect();
    assert_eq!(written, ["list.txt", "out-part1.tar.zst", "out-part2.tar.zst", "out.tar.zst.sha256"]);
    for (part, expected) in [("out-part1.tar.zst", &names[..2]), ("out-part2.tar.zst", &names[2..])] {
        assert!(sandbox.path(part).metadata().unwrap().len() <= 1_500_000);
        assert_eq!(Containerd::start().import(&sandbox.path(part)), expected);
    }

    let verify = |paths: &str| sandbox.tool(&format!("verify {paths} out.txt"));
    sandbox.write("out.txt", names.join("\n"));
    verify("out-part1.tar.zst out-part2.tar.zst out.tar.zst.sha256").succeeds();
    std::fs::remove_file(sandbox.path("out-part2.tar.zst")).unwrap();
    verify("out-part1.tar.zst out.tar.zst.sha256").fails().says(&["file-missing", "out-part2", "image-missing", "c:1"]);
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn every_format_holds_the_same_tar_and_no_temp_space_is_used() {
    let (sandbox, registry) = (Sandbox::new(), Registry::start());
    registry.push("app:1", &TestImage::holding(noise("app", 1 << 20)));
    sandbox.write("list.txt", registry.name("app:1"));
    let contents = ["a.tar", "a.tar.gz", "a.tar.zst"].map(|name| {
        sandbox
            .tool(&format!("airgap list.txt --out {name} --cache-dir cache-{name}"))
            .env("TMPDIR", "/nowhere")
            .succeeds();
        sandbox
            .tool(&format!("push {name} --to {}/{name} --cache-dir far-{name}", registry.host))
            .env("TMPDIR", "/nowhere")
            .succeeds();
        sha256(decompressed(&std::fs::read(sandbox.path(name)).unwrap()))
    });
    assert!(contents.iter().all(|content| *content == contents[0]));
    for unreadable in ["a.zst", "a.tar.xz", "a.TAR", ".a.tar"] {
        sandbox.tool(&format!("airgap list.txt --out {unreadable}")).exits(2).says(&["a node would not read"]);
    }
}
