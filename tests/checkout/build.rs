use super::fixture::{ARCHIVE, Style, TAG, Upstream, expected_files, files_in, image_files};
use crate::support::{digests_in, members};

#[test]
#[ignore = "needs MinGW and docker-registry: run scripts/test"]
fn a_checkout_builds_the_same_anywhere_and_from_its_recipe() {
    let upstream = Upstream::start(true);
    let project = upstream.checkout(Style::Inline);
    let before = files_in(&project.root);
    project.tool("build-windows").succeeds().says(&["helper.psm1"]);
    assert_eq!(image_files(&project), expected_files());
    assert_eq!(upstream.files.count("GET", ".go-version") + upstream.files.count("GET", "linter"), 0);
    assert!(project.read("dist/artifacts/build.json").contains("x86_64-w64-mingw32-gcc"));

    let exe = std::fs::read(project.artifact("rke2-windows-amd64.exe")).unwrap();
    for stamp in [TAG, "fresnel-2", "harbour/beacon-runtime:v1.40.2-rke2r1-windows-amd64", "CGO_ENABLED=1"] {
        assert!(exe.windows(stamp.len()).any(|bytes| bytes == stamp.as_bytes()), "{stamp}");
    }
    let bundle = members(&project.artifact("rke2.windows-amd64.tar.gz"));
    let names: Vec<&str> = bundle.iter().map(|member| member.name.as_str()).collect();
    assert_eq!(names, ["bin/", "bin/beacon.exe", "bin/remove-beacon.ps1", "var/", "var/logs/"]);
    assert!(bundle[1].bytes == exe);

    let mut after = files_in(&project.root);
    after.retain(|name, _| !name.starts_with("dist/"));
    assert!(after == before, "the checkout changed outside dist/");

    // Each checkout has a folder and a cache of its own.
    let twin = upstream.checkout(Style::Inline);
    twin.tool("build-windows").succeeds();
    assert_eq!(digests_in(&twin.artifacts()), digests_in(&project.artifacts()));

    let recipe = twin.sandbox.write("saved.toml", twin.tool("recipe").succeeds().stdout);
    twin.tool("build-windows --out ../again --cache-dir ../other-cache --recipe").arg(recipe).succeeds();
    assert_eq!(digests_in(&twin.sandbox.path("again")), digests_in(&project.artifacts()));
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn sidecar_checksums_give_the_same_image() {
    let upstream = Upstream::start(true);
    let project = upstream.checkout(Style::Sidecars);
    project.tool("build-windows --only images --windows ltsc2022").succeeds();
    assert_eq!(image_files(&project), expected_files());
    assert_eq!(upstream.files.count("GET", ".sum"), 2);
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn both_kinds_of_checksum_are_enforced() {
    let upstream = Upstream::start(false);
    for style in [Style::Sidecars, Style::Inline] {
        let project = upstream.checkout(style);
        project.tool("build-windows --only images").fails().says(&["node.exe", &upstream.hashes[1]]);
        assert!(!project.artifact(ARCHIVE).exists());
    }
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn a_folder_that_dockers_copy_would_drop_stops_the_build() {
    let upstream = Upstream::start(true);
    let project = upstream.checkout(Style::Inline);
    project.edit("Dockerfile.windows", " ./bin/shim.exe -C", " -C");
    project.tool("build-windows --only images").fails().says(&["bin/bin/engine.exe", "drops the folder bin"]);
}
