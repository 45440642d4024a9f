//! A fork's life, from its first patch to a second release on top of a new upstream version.

use std::process::Command;

use super::fixture::{ARCHIVE, Style, Upstream, expected_files, image_files};
use crate::support::{Project, Registry, run, runtime_files, sha256, windows_exe};

const EXE: &str = "rke2-windows-amd64.exe";
const LINUX_HALF: &str = "rke2.linux-amd64.tar.gz";

/// The programs that `verify` demands of RKE2's runtime image, and that Beacon's lacks.
const RKE2_PROGRAMS: [&str; 7] =
    ["calico", "calico-ipam", "calico-node", "containerd", "containerd-shim-runhcs-v1", "kubelet", "kube-proxy"];

fn holds(bytes: &[u8], text: &str) -> bool {
    bytes.windows(text.len()).any(|part| part == text.as_bytes())
}

/// A patch that the build script applies, a date stamp, and an overlay with a router that is built from source.
fn fork(upstream: &Upstream, registry: &str) -> Project {
    let project = upstream.checkout(Style::Sidecars);
    project.git("checkout --quiet -b acme");
    project.edit("main.go", "println(C.", "println(\"patched by acme\", C.");
    project.write("patches/1.patch", "");
    project.git("diff --output=patches/1.patch");
    project.git("checkout --quiet main.go");
    project.edit("scripts/build-windows-binary", "stamps=", "git apply patches/*\nLENS=$LENS-$(date +%F)\nstamps=");
    project.write("router/go.mod", "module acme.test/router\n\ngo 1.21\n");
    project.write("router/main.go", "package main\n\nvar Version string\n\nfunc main() { println(Version) }\n");
    for name in RKE2_PROGRAMS {
        project.write(&format!("programs/{name}.exe"), windows_exe(name));
    }
    let overlay = format!(
        r#"format = 1
        bundle.exe = "bin/rke2.exe"
        [image]
        registry = "{registry}"
        repository = "acme/rke2-runtime"
        remove = ["bin/helper.psm1"]
        files = [
            {{ to = "bin", path = "programs" }},
            {{ to = "bin/router.exe", go = ".", module = "router", stamps = {{ "main.Version" = "router-{{version}}" }} }},
        ]"#
    );
    project.write("rke2-xtask.toml", overlay);
    project
}

/// Locks, tags, builds beside the Linux half, seals, verifies and pushes.
fn release(project: &Project, registry: &Registry, tag: &str) {
    project.tool("lock").succeeds();
    project.commit();
    project.git(&format!("tag {tag}"));
    project.git("clean --quiet --force -d -X");
    project.write(&format!("dist/artifacts/{LINUX_HALF}"), crate::support::tar_gz(&[("bin/rke2", tag.as_bytes())]));
    project.tool("build-windows --release --locked --windows ltsc2022").succeeds().never_says(&["warning"]);
    project.tool("seal dist/artifacts --sign-key ../cosign.key").env("COSIGN_PASSWORD", "").succeeds();
    project.tool("verify dist/artifacts --key ../cosign.pub").succeeds().says(&["(build 20348)  yes"]);
    project.tool(&format!("doctor dist/artifacts/{EXE}")).succeeds().never_says(&["official-pause-name"]);
    let pushed = project.tool(&format!("push dist/artifacts --to {}", registry.host)).json();

    let image = format!("acme/rke2-runtime:{}-windows-amd64", tag.replace('+', "-"));
    assert!(registry.manifest(&image).is_some() && registry.manifest("harbour/pause:7").is_some());
    let (image, pause) = (registry.name(&image), registry.name("harbour/pause:7"));
    assert_eq!(project.read("dist/artifacts/rke2-images.windows-amd64.txt"), format!("{image}\n{pause}\n"));
    assert_eq!(project.read("dist/artifacts/50-runtime-image.yaml"), format!("runtime-image: \"{image}\"\n"));
    let mirrors = format!("mirrors:\n  \"{0}\":\n    endpoint: [\"http://{0}\"]\n", registry.host);
    assert_eq!(pushed["node"]["registries_yaml"], mirrors);
    assert!(project.read("dist/artifacts/sha256sum-amd64.txt").contains(LINUX_HALF));

    let exe = std::fs::read(project.artifact(EXE)).unwrap();
    assert!(holds(&exe, "patched by acme") && holds(&exe, "fresnel-2-2026-01-01") && holds(&exe, tag));
    assert!(holds(&runtime_files(&project.artifact(ARCHIVE))["bin/router.exe"], &format!("router-{tag}")));
    assert_eq!(project.git("status --porcelain"), "");
}

#[test]
#[ignore = "needs MinGW, cosign and docker-registry: run scripts/test"]
fn a_fork_releases_twice_and_follows_its_upstream() {
    let (upstream, registry) = (Upstream::start(true), Registry::start());
    let project = fork(&upstream, &registry.host);
    let home = project.sandbox.path("");
    run(Command::new("cosign")
        .arg("generate-key-pair")
        .current_dir(&home)
        .env("HOME", &home)
        .env("COSIGN_PASSWORD", ""));
    let files_but_the_router = || {
        let mut files = image_files(&project);
        files.remove("bin/router.exe");
        files
    };
    let mut expected = expected_files();
    expected.retain(|name, _| name != "bin/helper.psm1" && name != "bin/router.exe");
    expected.extend(RKE2_PROGRAMS.map(|name| (format!("bin/{name}.exe"), sha256(windows_exe(name)))));

    release(&project, &registry, "v1.40.2+acme.1");
    assert_eq!(files_but_the_router(), expected);

    project.git("checkout --quiet main");
    project.edit("scripts/version.sh", "v1.40.2", "v1.40.3");
    project.commit();
    project.git("tag v1.40.3+rke2r1");
    project.git("checkout --quiet acme");
    project.git("merge --quiet --no-edit v1.40.3+rke2r1");
    project.tool("plan --locked").fails().says(&["rke2-xtask.lock is out of date", "/node/v1.40.3/node.exe"]);

    release(&project, &registry, "v1.40.3+acme.1");
    expected.insert("bin/node.exe".into(), sha256(windows_exe("next node")));
    assert_eq!(files_but_the_router(), expected);
}

#[test]
fn an_image_alone_gets_the_name_and_data_folder_of_its_drop_in() {
    let project = Upstream::empty().checkout(Style::Inline);
    let identity = |options: &str| project.tool(&format!("version {options}")).env("REGISTRY", "depot.test").json();
    let name = "depot.test/harbour/beacon-runtime:v1.40.2-rke2r1-windows-amd64";
    let alone = identity("--only images");
    assert_eq!(alone["runtime_image"], name);
    assert_eq!(alone["data_dir"], format!("v1.40.2-rke2r1-windows-amd64-{}", &sha256(name)[..12]));
    assert_eq!(identity("")["runtime_image"], "harbour/beacon-runtime:v1.40.2-rke2r1-windows-amd64");
}

#[test]
fn a_patch_that_changes_the_build_files_stops_the_build() {
    let upstream = Upstream::empty();
    let project = upstream.checkout(Style::Sidecars);
    project.edit("Dockerfile.windows", "v2.4", "v2.5");
    project.git("diff --output=late.patch");
    project.git("checkout --quiet Dockerfile.windows");
    project.write("rke2-xtask.toml", "format = 1\nprepare = [['git', 'apply', 'late.patch']]\n");
    project.commit();
    project.tool("build-windows --only images").fails().says(&["change what the checkout's build files say"]);
    assert!(upstream.files.requests().is_empty());
}

#[test]
fn what_a_script_does_beyond_the_commit_is_counted_or_refused() {
    let project = Upstream::empty().checkout(Style::Sidecars);
    let lines = "[ -f .patched ] || git apply a.patch\nsaid=$(python3 brand.py)\nstamps=";
    project.edit("scripts/build-windows-binary", "stamps=", lines);
    project.write("brand.py", "");
    project.commit();
    let commands = r#"prepare = [["git", "apply", "a.patch"], ["python3", "brand.py"]]"#;
    project.tool("version").fails().says(&["what `python3` does is not known", r#"["python3", "brand.py"]]"#]);
    project.write("rke2-xtask.toml", format!("format = 1\n{commands}\n"));
    project.commit();
    assert_eq!(project.tool("version").json()["dirty"], false);

    project.write(".git/info/exclude", ".patched\n");
    project.write(".patched", "");
    assert_eq!(project.tool("version").json()["dirty"], true);
}
