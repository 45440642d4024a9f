//! What `push` leaves in a registry.

use std::process::Command;

use serde_json::{Value, json};

use super::layout_fixture::on;
use super::pack;
use crate::support::*;

const RUNTIME: &str = "example/rke2-runtime:v1.34.2-rke2r1-windows-amd64";

fn validate(registry: &Registry, name: &str) {
    assert!(run(crane().args(["validate", "--remote", &registry.name(name)])).contains("PASS"));
}

/// The Linux image has none.
fn os_versions(registry: &Registry, name: &str) -> Value {
    registry.manifest(name).unwrap().1["manifests"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|child| child["platform"].get("os.version").cloned())
        .collect()
}

/// The project, and the registry that its pause image is from.
fn built_with_pause() -> (Project, Registry) {
    let (project, source) = (Project::tiny(), Registry::start());
    source.push_pause("acme/pause:3.6");
    project.write("notes.txt", noise("large", 1 << 20));
    project.commit();
    project
        .tool(&format!("build-windows --tag v1.34.2+rke2r1 --pause-image {}", source.name("acme/pause:3.6")))
        .succeeds();
    (project, source)
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn a_build_arrives_with_one_index_for_its_windows_builds() {
    let ((project, _source), target) = (built_with_pause(), Registry::start());
    let front = target.behind(|request, forward| forward(request));
    let push = || project.tool(&format!("push dist/artifacts -v --to {}/site", front.host));
    let outcome = push().succeeds().never_says(&["Compressing"]);

    let (digest, manifest) = target.manifest(&format!("site/{RUNTIME}")).unwrap();
    let lines =
        [format!("runtime-image: \"{}/site/{RUNTIME}\"", front.host), format!("endpoint: [\"{}\"]", front.url())];
    outcome.says(&[&digest, "2 pushed", &lines[0], &lines[1], "\"site/$1\"", "pause-image:"]);
    assert_eq!(manifest["layers"][0]["mediaType"], "application/vnd.oci.image.layer.v1.tar+gzip");
    assert_eq!(os_versions(&target, "site/acme/pause:3.6"), json!(WINDOWS_VERSIONS));
    validate(&target, &format!("site/{RUNTIME}"));
    validate(&target, "site/acme/pause:3.6");

    let writes =
        || front.requests().iter().filter(|request| !["GET", "HEAD"].contains(&request.method.as_str())).count();
    let before = writes();
    push().succeeds().says(&["0 pushed, 2 already there", &digest]);
    assert_eq!(writes(), before);
    assert_eq!(push().arg("--force").json()["bytes_sent"], 0);
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn windows_builds_pushed_one_at_a_time_join_one_index() {
    let ((project, _source), target) = (built_with_pause(), Registry::start());
    for build in ["2025", "1809", "ltsc2022", "1809"] {
        project
            .tool(&format!("push dist/artifacts/rke2-windows-{build}-amd64-images.tar.gz --to {}", target.host))
            .succeeds();
    }
    assert_eq!(os_versions(&target, "acme/pause:3.6"), json!(WINDOWS_VERSIONS));
    validate(&target, "acme/pause:3.6");
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn one_conflict_stops_neither_the_skipping_nor_the_pushing() {
    let (sandbox, source, target) = (Sandbox::new(), Registry::start(), Registry::start());
    let names = ["same:v1", "conflict:v1", "new:v1", "moving:v1-dev.1"].map(|name| {
        source.push(name, &TestImage::linux(&[&[("base", b"shared")], &[("own", name.as_bytes())]]));
        source.name(name)
    });
    target.push("same:v1", &TestImage::linux(&[&[("base", b"shared")], &[("own", b"same:v1")]]));
    let other = target.push("conflict:v1", &TestImage::holding("other"));
    target.push("moving:v1-dev.1", &TestImage::holding("older"));
    pack(&sandbox, &names.each_ref().map(String::as_str), "").succeeds();
    sandbox.write("page.tar.zst", "<html>Not found</html>");

    let push = |options: &str| sandbox.tool(&format!("push --json out.tar.zst --to {} {options}", target.host));
    let report = push("page.tar.zst").fails().says(&["conflict:v1", "other content", "--force", "page.tar.zst"]).json();
    assert_eq!(
        report["images"].as_array().unwrap().iter().map(|image| &image["status"]).collect::<Vec<_>>(),
        ["present", "pushed", "replaced"]
    );
    assert_eq!(target.manifest("conflict:v1").unwrap().0, other);
    validate(&target, "new:v1");
    push("--force").succeeds();
    assert_ne!(target.manifest("conflict:v1").unwrap().0, other);
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn a_foreign_layer_goes_up_before_its_manifest_and_loses_its_url() {
    let (sandbox, source, target) = (Sandbox::new(), Registry::start(), Registry::start());
    let (image, base_host) = TestImage::pause(WINDOWS_VERSIONS[0]).with_foreign_base();
    let before = source.push("win:1", &image);
    pack(&sandbox, &[&source.name("win:1")], "--keep-digests").succeeds();
    drop((source, base_host));

    sandbox
        .tool(&format!("push out.tar.zst -v --to {} --cache-dir far", target.host))
        .succeeds()
        .says(&[&format!("changed from {before}")]);
    let base = &target.manifest("win:1").unwrap().1["layers"][0];
    assert_eq!(
        [&base["urls"], &base["mediaType"]],
        [&Value::Null, &json!("application/vnd.docker.image.rootfs.diff.tar.gzip")]
    );
    assert_eq!(target.blob("win", &digest(image.blob(0))), Some(image.blob(0)));
}

#[test]
#[ignore = "needs docker-registry, skopeo and containerd: run scripts/test"]
fn other_tools_archives_are_pushed() {
    let (sandbox, source, target) = (Sandbox::new(), Registry::start(), Registry::start());
    let (linux, windows) = (TestImage::holding("linux"), TestImage::pause(WINDOWS_VERSIONS[0]));
    source.push("linux:1", &linux);
    source.push("windows:1", &windows);
    run(crane().args(["pull", &source.name("linux:1"), &source.name("windows:1")]).arg(sandbox.path("crane.tar")));
    run(crane().args(["pull", "--format=oci", "--annotate-ref", &source.name("linux:1")]).arg(sandbox.path("layout")));
    for transport in ["docker-archive", "oci-archive"] {
        let destination = format!("{transport}:{}:docker.io/library/linux:1", sandbox.path(transport).display());
        run(Command::new("skopeo").args([
            "copy",
            "--insecure-policy",
            "--src-tls-verify=false",
            &format!("docker://{}", source.name("linux:1")),
            &destination,
        ]));
    }
    let containerd = Containerd::start();
    containerd.import(&sandbox.path("crane.tar"));
    run(containerd.ctr().args(["images", "export"]).arg(sandbox.path("ctr.tar")).arg(source.name("linux:1")));
    sandbox.write("crane.tgz", gzip(&std::fs::read(sandbox.path("crane.tar")).unwrap()));

    for (archive, name, image) in [
        ("crane.tar", "windows:1", &windows),
        ("crane.tgz", "linux:1", &linux),
        ("layout", "linux:1", &linux),
        ("docker-archive", "library/linux:1", &linux),
        ("oci-archive", "library/linux:1", &linux),
        ("ctr.tar", "linux:1", &linux),
    ] {
        sandbox.tool(&format!("push {archive} --to {}/{archive}", target.host)).succeeds();
        assert!(
            run(crane().args(["config", &target.name(&format!("{archive}/{name}"))]))
                .contains(&digest(&image.layers[0]))
        );
        validate(&target, &format!("{archive}/{name}"));
    }
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn an_incomplete_or_damaged_archive_pushes_nothing_broken() {
    let (sandbox, source, target) = (Sandbox::new(), Registry::start(), Registry::start());
    let (kept, lost) = (TestImage::holding("amd"), TestImage::pause(WINDOWS_VERSIONS[0]));
    let index = source.push_index("app:1", &[kept.clone(), lost.clone()]);
    let push_edited = |name: &str, edit: &dyn Fn(&mut Vec<Member>)| {
        pack(&sandbox, &[&source.name(name)], "--keep-digests").succeeds();
        let mut all = members(&sandbox.path("out.tar.zst"));
        edit(&mut all);
        sandbox.write(
            "edited.tar",
            tar_of(&all.iter().map(|member| (member.name.as_str(), member.bytes.as_slice())).collect::<Vec<_>>()),
        );
        sandbox.tool("cache clean").succeeds();
        sandbox.tool(&format!("push edited.tar --to {}", target.host))
    };
    let drop_windows = |all: &mut Vec<Member>| all.retain(|member| member.bytes != lost.blob(0));
    push_edited("app:1", &|all| all.last_mut().unwrap().bytes[20] ^= 1).fails().says(&["edited.tar", "damaged"]);
    push_edited("app:1", &|all| all.truncate(8)).fails().says(&["edited.tar", "cut short"]);
    push_edited(&format!("app@{index}"), &drop_windows).fails().says(&["pins its index"]);
    assert!(target.manifest("app:1").is_none());

    push_edited("app:1", &drop_windows).succeeds().says(&["warning", "only", "linux/amd64"]);
    assert_eq!(target.manifest("app:1").unwrap().0, digest(kept.manifest()));
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn a_tag_gains_platforms_and_loses_only_the_one_that_is_forced() {
    let (sandbox, source, target) = (Sandbox::new(), Registry::start(), Registry::start());
    let push = |name: &str, image: &TestImage, options: &str| {
        source.push(name, image);
        pack(&sandbox, &[&source.name(name)], "--keep-digests").succeeds();
        sandbox.tool(&format!("push out.tar.zst --to {} {options}", target.host))
    };
    let children = || {
        let index = target.manifest("app:1").unwrap().1;
        index["manifests"].as_array().unwrap().iter().map(|child| child["digest"].clone()).collect::<Vec<_>>()
    };
    let [amd, arm, windows, newer] =
        [on("linux", "amd64", "a"), on("linux", "arm64", "b"), on("windows", "amd64", "c"), on("linux", "arm64", "d")];
    for image in [&amd, &arm, &windows] {
        assert_eq!(push("app:1", image, "").json()["images"][0]["status"], "pushed");
    }
    push("app:1", &newer, "").fails().says(&["other content for linux/arm64"]);
    assert_eq!(children(), [&amd, &windows, &arm].map(|image| digest(image.manifest())));
    assert_eq!(push("app:1", &newer, "--force").json()["images"][0]["status"], "replaced");
    assert_eq!(children(), [&amd, &windows, &newer].map(|image| digest(image.manifest())));

    let index = source.push_index("app:1", &[amd.clone(), arm]);
    pack(&sandbox, &[&source.name("app:1")], "--keep-digests").succeeds();
    sandbox.tool(&format!("push out.tar.zst --to {} --force", target.host)).succeeds();
    assert_eq!(target.manifest("app:1").unwrap().0, index);

    target.push(RUNTIME, &amd);
    push(RUNTIME, &windows, "").fails().says(&["other content"]);
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn a_copy_that_lacks_its_foreign_layer_is_mended() {
    let (sandbox, source, target) = (Sandbox::new(), Registry::start(), Registry::start());
    let (image, _base_host) = TestImage::pause(WINDOWS_VERSIONS[0]).with_foreign_base();
    for name in ["tagged:1", "pinned:1"] {
        source.push(name, &image);
        target.push(name, &image);
    }
    let push = |name: &str| {
        pack(&sandbox, &[&source.name(name)], "--keep-digests").succeeds();
        sandbox.tool(&format!("push out.tar.zst --to {}", target.host))
    };
    let status = |run: Run| run.json()["images"][0]["status"].clone();
    let pinned = format!("pinned@{}", digest(image.manifest()));
    push(&pinned).fails().says(&["foreign layers", "--force"]);
    assert_eq!([(); 2].map(|()| status(push(&pinned).arg("--force"))), ["pushed", "present"]);
    assert_eq!([(); 2].map(|()| status(push("tagged:1"))), ["replaced", "present"]);
    assert!(["tagged", "pinned"].iter().all(|name| target.blob(name, &digest(image.blob(0))).is_some()));
    assert_eq!(target.manifest("tagged:1").unwrap().1["layers"][0]["urls"], Value::Null);
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn a_folder_is_pushed_whole_or_says_what_it_lacks() {
    let (sandbox, source, target) = (Sandbox::new(), Registry::start(), Registry::start());
    for (name, out) in [("a:1", "x.tar.zst"), ("b:1", "x.tar.gz"), ("c:1", "below/y.tar")] {
        source.push(name, &TestImage::holding(name));
        sandbox.write("list.txt", source.name(name));
        sandbox.tool(&format!("airgap list.txt --out disk/{out}")).succeeds();
    }
    let push = || sandbox.tool(&format!("push disk --to {}", target.host));
    push().succeeds().says(&["3 pushed", "mirrors:"]).never_says(&["config.yaml", "configs:"]);
    std::fs::remove_file(sandbox.path("disk/below/y.tar")).unwrap();
    push().fails().says(&["lists y.tar, which is not there", "2 already there"]);
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn a_docker_archive_is_checked_and_a_nameless_image_takes_a_name() {
    let (sandbox, target, image) = (Sandbox::new(), Registry::start(), TestImage::holding("app"));
    let archive = |tags: Value, layer: &[u8]| {
        let entries = json!([{ "Config": "config", "RepoTags": tags, "Layers": ["layer"] }]).to_string();
        tar_of(&[("manifest.json", entries.as_bytes()), ("config", &image.config()), ("layer", layer)])
    };
    let push = |bytes: &[u8], options: &str| {
        sandbox.write("a.tar", bytes);
        sandbox.tool(&format!("push a.tar --to {} {options}", target.host))
    };
    let (named, nameless) = (archive(json!(["acme/app:1"]), &image.blob(0)), archive(json!(null), &image.blob(0)));
    push(&named[..named.len() - 1024], "").fails().says(&["cut short"]);
    for layer in [gzip(b"other"), image.blob(0)[..40].to_vec()] {
        push(&archive(json!(["acme/app:1"]), &layer), "").fails().says(&["layer 1 of", "damaged"]);
    }
    push(&nameless, "").fails().says(&["no name", "--name"]);
    assert!(target.manifest("acme/app:1").is_none());
    push(&nameless, "--name acme/app:1").succeeds().never_says(&["warning"]);
    validate(&target, "acme/app:1");
    assert_eq!(sandbox.tool("cache").json()["buckets"]["blobs"], 0, "a plain tar file is read where it lies");
    push(&named, "--name acme/other:1").exits(2).says(&["no image is ever renamed"]);
}

#[test]
fn a_target_that_cannot_be_meant_is_wrong_usage() {
    let (sandbox, server) = (Sandbox::new(), Server::files::<&str>([]));
    for (rest, expected) in [("/v2/", "API's path"), ("/Team", "lower-case"), (" --offline", "--offline forbids")] {
        sandbox
            .tool(&format!("push a.tar --to {}{rest}", server.host))
            .exits(2)
            .says(&[expected])
            .never_says(&["localhost"]);
    }
    assert!(server.requests().is_empty());
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn one_repository_gets_one_manifest_at_a_time() {
    let (sandbox, source, target) = (Sandbox::new(), Registry::start(), Registry::start());
    let names = ["app:1", "other:1", "app:2", "app:3"].map(|name| {
        source.push(name, &TestImage::holding("same"));
        source.name(name)
    });
    pack(&sandbox, &names.each_ref().map(String::as_str), "").succeeds();
    let writing = std::sync::Mutex::new(());
    let front = target.behind(move |request, forward| {
        if !request.is("PUT", "/app/manifests/") {
            return forward(request);
        }
        let Ok(_alone) = writing.try_lock() else { return Response::new(400, "") };
        std::thread::sleep(std::time::Duration::from_millis(100));
        forward(request)
    });
    sandbox.tool(&format!("push out.tar.zst --to {}", front.host)).succeeds().says(&["4 pushed"]);
}
