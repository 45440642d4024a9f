//! `push` asks what the nodes need, and copes with what a site's registry allows.

use serde_json::Value;

use super::layout_fixture::*;
use super::pack;
use crate::support::*;

fn platforms(registry: &Registry, name: &str) -> usize {
    registry.manifest(name).unwrap().1["manifests"].as_array().map_or(1, Vec::len)
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn an_official_release_gets_its_pause_image_under_the_name_that_nodes_ask_for() {
    let (sandbox, target, refuser) = (Sandbox::new(), Registry::start(), Server::start(|_| Response::new(403, "")));
    for (case, release, held, asked) in [
        ("a", "v1.28.2", "pause:3.6-windows-BUILD-amd64", "pause:3.6"),
        ("b", "v1.28.3", "pause:3.6-windows-BUILD-amd64", "mirrored-pause:3.6"),
        ("c", "v1.34.2", "mirrored-pause:3.6-amd64-windows-BUILD", "mirrored-pause:3.6"),
        ("d", "v1.34.10", "mirrored-pause:i-was-a-digest", "mirrored-pause:3.10.2"),
    ] {
        let runtime = format!("rancher/rke2-runtime:{release}-rke2r1-windows-amd64");
        for version in &WINDOWS_VERSIONS[..2] {
            let pause = format!("rancher/{}", held.replace("BUILD", version));
            let images = [(runtime.as_str(), &on("windows", "amd64", "bin")), (&pause, &TestImage::pause(version))];
            sandbox.write(&format!("{case}/{version}.tar"), docker_archive(&images));
        }
        let push =
            || sandbox.tool(&format!("push {case} --to {}/{case}", target.host)).env("HTTPS_PROXY", refuser.url());
        push().fails().says(&["under another name", "Linux nodes ask for this tag too"]);
        assert!(target.manifest(&format!("{case}/rancher/{asked}")).is_none());

        let linux = docker_archive(&[(&format!("rancher/{asked}"), &TestImage::holding("pause"))]);
        sandbox.write(&format!("{case}/core.tar"), linux);
        push().succeeds().never_says(&["Linux nodes"]);
        assert_eq!(platforms(&target, &format!("{case}/rancher/{asked}")), 3);
    }
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn a_tag_is_written_once_and_a_dry_run_writes_nothing() {
    let (sandbox, target) = (Sandbox::new(), Registry::start());
    for architecture in ["amd64", "arm64"] {
        let archive = docker_archive(&[("a/web:1", &on("linux", architecture, architecture))]);
        sandbox.write(&format!("in/{architecture}.tar"), archive);
    }
    let front = target.behind(|request, forward| forward(request));
    let push = |options: &str| sandbox.tool(&format!("push in --to {} {options}", front.host));
    push("--dry-run").succeeds().says(&["1 to push", "nothing was sent"]);
    let foreseen = push("--dry-run").json();
    assert!(front.requests().iter().all(|request| ["GET", "HEAD"].contains(&request.method.as_str())));
    assert_eq!(push("").json()["images"], foreseen["images"]);
    assert_eq!((front.count("PUT", "/manifests/1"), platforms(&target, "a/web:1")), (1, 2));
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn the_settings_for_nodes_fit_where_the_images_went() {
    let (sandbox, target, image) = (Sandbox::new(), Registry::start(), TestImage::holding("a"));
    let push = |names: &[&str], rest: &str| {
        sandbox.write("a.tar", docker_archive(&names.iter().map(|name| (*name, &image)).collect::<Vec<_>>()));
        sandbox.tool(&format!("push a.tar --to {}{rest}", target.host))
    };
    let (old, new) = ("rancher/rke2-runtime:v1.34.2-rke2r1", "rancher/rke2-runtime:v1.34.6-rke2r1");
    push(&[old], "").succeeds().says(&[&format!("system-default-registry: \"{}\"", target.host)]);
    push(&[old], "/site").succeeds().never_says(&["system-default-registry"]);
    push(&[new], "/site").succeeds().says(&[&format!("system-default-registry: \"{}/site\"", target.host)]);
    push(&[new, "a/b/c:1"], "/team --flatten").succeeds().says(&["([^/]+)$\": \"team/$1\""]).never_says(&["system-"]);
    assert!(target.manifest("team/c:1").is_some() && target.manifest("team/rke2-runtime:v1.34.6-rke2r1").is_some());
    push(&["a/web:1", "b/web:2"], "/team --flatten").fails().says(&["both a/web:1 and b/web:2"]);
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn a_registry_may_deny_an_absent_tag_and_refuse_a_mixed_index() {
    let (sandbox, source, target) = (Sandbox::new(), Registry::start(), Registry::start());
    source.push_pause("pause:3.6");
    let front = target.behind(|request, forward| {
        let document: Value = serde_json::from_slice(&request.body).unwrap_or_default();
        let is_docker = |it: &Value| it["mediaType"].as_str().is_some_and(|kind| kind.contains("docker"));
        if document["manifests"]
            .as_array()
            .is_some_and(|all| all.iter().any(|it| is_docker(it) != is_docker(&document)))
        {
            return Response::new(400, "");
        }
        match forward(request) {
            response if response.status == 404 && request.path.contains("/manifests/") => Response::new(403, ""),
            response => response,
        }
    });
    for options in ["--keep-digests --windows 1809", "--keep-digests --windows 2025", "--windows ltsc2022"] {
        pack(&sandbox, &[&source.name("pause:3.6")], options).succeeds();
        sandbox.tool(&format!("push out.tar.zst --to {}", front.host)).succeeds();
    }
    assert_eq!(platforms(&target, "pause:3.6"), 4);
    run(crane().args(["validate", "--remote", &target.name("pause:3.6")]));
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn a_builds_gzip_is_sent_as_it_is_even_with_an_empty_cache() {
    let (project, target) = (Project::tiny(), Registry::start());
    project.write("notes.txt", noise("large", 17 << 20));
    project.commit();
    project.tool("build-windows --only images --tag v1.34.2+rke2r1").succeeds();
    let name = "example/rke2-runtime:v1.34.2-rke2r1-windows-amd64";
    let push = format!("push dist/artifacts -v --to {} --cache-dir ../far", target.host);
    project.tool(&push).succeeds().never_says(&["Compressing"]);
    run(crane().args(["validate", "--remote", &target.name(name)]));
    let from_zstd = format!("push dist/artifacts/rke2-images.windows-amd64.tar.zst --to {}/zstd", target.host);
    project.tool(&from_zstd).succeeds();
    assert_eq!(served(&target, name), served(&target, &format!("zstd/{name}")));
}
