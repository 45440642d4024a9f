//! Large layers: `airgap` compresses them as they arrive, and `push` sends the archive's own zstd frames.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use super::layout_fixture::{Layout, OCI, named, served};
use super::{holds, pack};
use crate::support::*;

/// Its layer fills more than one piece, and is still large once compressed.
fn large(seed: &str) -> TestImage {
    TestImage::holding([noise(seed, 1 << 20), vec![0; 8 << 20]].concat())
}

fn compression_at(registry: &Registry, name: &str) -> String {
    let manifest = registry.manifest(name).unwrap().1;
    manifest["layers"][0]["mediaType"].as_str().unwrap().replace(&format!("{OCI}layer.v1.tar+"), "")
}

#[test]
#[ignore = "needs docker-registry and containerd: run scripts/test"]
fn containerd_and_go_containerregistry_read_the_frames_as_a_layer() {
    let (sandbox, source, target) = (Sandbox::new(), Registry::start(), Registry::start());
    let image = large("web");
    source.push("web:1", &image);
    source.push("iis:1", &large("iis").on(json!({ "os": "windows", "architecture": "amd64" })));
    pack(&sandbox, &[&source.name("web:1"), &source.name("iis:1")], "").succeeds();
    let push = |options: &str| sandbox.tool(&format!("push out.tar.zst --to {} {options}", target.host)).succeeds();
    push("-v --only web --cache-dir far").never_says(&["Compressing"]);
    push("--cache-dir far").says(&["1 pushed, 1 already there"]);
    assert_eq!([compression_at(&target, "web:1"), compression_at(&target, "iis:1")], ["zstd", "gzip"]);
    run(crane().args(["validate", "--remote", &target.name("iis:1")]));

    let content = members_of(&image.layers[0]).remove(0).bytes;
    run(crane().args(["export", &target.name("web:1")]).arg(sandbox.path("files.tar")));
    assert_eq!(digest(&members(&sandbox.path("files.tar"))[0].bytes), digest(&content));
    let containerd = Containerd::start();
    run(containerd.ctr().args(["content", "fetch", "--plain-http", &target.name("web:1")]));
    let arguments = ["images", "convert", "--uncompress", &target.name("web:1"), "a.test/unpacked:1"];
    run(containerd.ctr().args(arguments));
    assert!(run(containerd.ctr().args(["content", "list", "--quiet"])).contains(&digest(&image.layers[0])));

    push("--gzip").says(&["replaced", "1 already there"]);
    assert_eq!(compression_at(&target, "web:1"), "gzip");
    push("").says(&["0 pushed, 2 already there"]);
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn every_layer_with_frames_of_its_own_is_sent_in_them() {
    let (sandbox, source, target) = (Sandbox::new(), Registry::start(), Registry::start());
    let middling = TestImage::holding(noise("base", 600 << 10));
    let names = ["web:1", "api:1", "tiny:1"];
    source.push("web:1", &middling);
    source.push("api:1", &middling);
    source.push("tiny:1", &TestImage::holding(noise("tiny", 100 << 10)));
    pack(&sandbox, &names.map(|name| source.name(name)).each_ref().map(String::as_str), "").succeeds();
    sandbox.tool(&format!("push out.tar.zst --to {} --cache-dir far", target.host)).succeeds().says(&["3 pushed"]);
    assert_eq!(names.map(|name| compression_at(&target, name)), ["zstd", "zstd", "gzip"]);
    run(crane().args(["export", &target.name("api:1")]).arg(sandbox.path("files.tar")));
    assert_eq!(digest(&members(&sandbox.path("files.tar"))[0].bytes), digest(noise("base", 600 << 10)));
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn a_registry_that_refuses_zstd_gets_gzip() {
    let (sandbox, source, target) = (Sandbox::new(), Registry::start(), Registry::start());
    source.push("web:1", &large("web"));
    pack(&sandbox, &[&source.name("web:1")], "").succeeds();
    let front = target.behind(|request, forward| {
        let manifest: Value = serde_json::from_slice(&request.body).unwrap_or_default();
        if manifest["layers"].to_string().contains("zstd") { Response::new(415, "") } else { forward(request) }
    });
    sandbox.tool(&format!("push out.tar.zst --to {} --cache-dir far", front.host)).succeeds().says(&["1 pushed"]);
    assert_eq!(compression_at(&target, "web:1"), "gzip");
    run(crane().args(["validate", "--remote", &target.name("web:1")]));
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn an_archive_is_the_same_however_its_layer_arrived() {
    let (sandbox, source, image) = (Sandbox::new(), Registry::start(), large("web"));
    source.push("web:1", &image);
    let layer = digest(image.blob(0));
    let has_failed = AtomicBool::new(false);
    // The first answer is cut short, and holds the start of another layer.
    let front = source.behind(move |request, forward| {
        if request.is("GET", &layer) && !has_failed.swap(true, Ordering::Relaxed) {
            return Response::new(200, &large("other").blob(0)[..900_000]);
        }
        forward(request)
    });
    let mut archives = Vec::new();
    sandbox.write("list.txt", format!("{}/web:1", front.host));
    for (number, input) in [
        "list.txt --cache-dir interrupted",
        "list.txt",
        "list.txt --offline",
        "0.tar.zst --offline --cache-dir repacked",
    ]
    .iter()
    .enumerate()
    {
        sandbox.tool(&format!("airgap {input} --out {number}.tar.zst")).succeeds();
        archives.push(digest(std::fs::read(sandbox.path(&format!("{number}.tar.zst"))).unwrap()));
    }
    assert!(archives.iter().all(|archive| *archive == archives[0]), "{archives:?}");
    sandbox.tool("verify 0.tar.zst").succeeds().says(&["No findings"]);
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn a_compressed_layer_of_several_pieces_keeps_its_digest() {
    let (sandbox, source, target) = (Sandbox::new(), Registry::start(), Registry::start());
    let image = TestImage::holding(noise("web", 3 << 20));
    let before = source.push("web:1", &image);
    pack(&sandbox, &[&source.name("web:1")], "--keep-digests").succeeds();
    assert!(holds(&sandbox.path("out.tar.zst"), &image.blob(0)));
    sandbox.tool(&format!("push out.tar.zst --to {} --cache-dir far", target.host)).succeeds();
    assert_eq!(target.manifest("web:1").unwrap().0, before);
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn uncompressed_layers_keep_their_digest_too() {
    let (sandbox, source, target) = (Sandbox::new(), Registry::start(), Registry::start());
    let (mut layout, image) = (Layout::default(), large("web"));
    let config = layout.blob(&format!("{OCI}config.v1+json"), image.config());
    let layer = layout.blob(&format!("{OCI}layer.v1.tar"), image.layers[0].clone());
    let manifest = layout.document("manifest", json!({ "config": config, "layers": [layer] }));
    sandbox.write("layout.tar", layout.tar(&[named(&manifest, "acme/web:1")]));
    let push = |archive: &str, to: &str| sandbox.tool(&format!("push {archive} --to {to}")).succeeds();

    sandbox.tool("airgap layout.tar --offline --keep-digests --out from-layout.tar.zst").succeeds();
    push("from-layout.tar.zst", &source.host);
    pack(&sandbox, &[&source.name("acme/web:1")], "--keep-digests").succeeds();
    sandbox.tool("airgap out.tar.zst --offline --out repacked.tar.zst").succeeds();
    for archive in ["out", "repacked"] {
        push(&format!("{archive}.tar.zst"), &target.name(archive));
        assert_eq!(served(&target, &format!("{archive}/acme/web:1")), manifest["digest"]);
    }
    push("layout.tar", &target.host);
    assert_eq!(compression_at(&target, "acme/web:1"), "gzip");
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn a_push_with_gzip_never_sends_zstd() {
    let (sandbox, source, target) = (Sandbox::new(), Registry::start(), Registry::start());
    source.push("web:1", &large("web"));
    pack(&sandbox, &[&source.name("web:1")], "").succeeds();
    sandbox.tool(&format!("push out.tar.zst --to {}/zstd", source.host)).succeeds();
    let push = || sandbox.tool(&format!("push out.tar.zst --gzip --to {}", target.host));

    pack(&sandbox, &[&source.name("zstd/web:1")], "--keep-digests").succeeds();
    push().fails().says(&["zstd layers", "--keep-digests"]);
    assert_eq!(target.manifest("zstd/web:1"), None);
    pack(&sandbox, &[&source.name("zstd/web:1")], "--no-signatures").succeeds();
    push().succeeds();
    assert_eq!(compression_at(&target, "zstd/web:1"), "gzip");
}
