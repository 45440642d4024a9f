//! Rebuilding with no network.

use super::Upstream;
use crate::support::*;

#[test]
#[ignore = "needs docker-registry and user namespaces: run scripts/test"]
fn a_vendor_folder_gives_the_same_bytes_with_no_network_no_go_and_no_cache() {
    let project = Project::sample();
    let upstream = Upstream::feeding(&project);
    project.tool("build-windows --out ../online").succeeds();
    project.tool("vendor ../kit").succeeds();
    let lost_image = upstream.registry.name("tools:1");
    drop(upstream);

    let sandbox = &project.sandbox;
    std::fs::rename(sandbox.path("kit"), sandbox.path("moved,kit")).unwrap();
    std::fs::create_dir(sandbox.path("bin")).unwrap();
    let isolate = r#"ln -sf "$(command -v git)" bin/; exec unshare -rn env -i PATH="$PWD/bin" HOME="$PWD/home" "$@""#;
    let isolated = |options: &str| {
        sandbox.wrapped(&["sh", "-c", isolate, "sh"], &format!("build-windows --offline --source project {options}"))
    };

    isolated("").fails().says(&[
        "cannot get go1.26.8",
        "/module is needed",
        "pause:3.6 is needed",
        "tools:1 is needed",
    ]);
    isolated("--vendor moved,kit").succeeds();
    assert_eq!(digests_in(&project.artifacts()), digests_in(&sandbox.path("online")));

    let blob = |bytes: &[u8]| sandbox.path("moved,kit/blobs").join(sha256(bytes));
    std::fs::write(blob(b"first"), "other").unwrap();
    std::fs::remove_file(blob(&TestImage::holding("tool").blob(0))).unwrap();
    isolated("--vendor moved,kit --cache-dir cold").fails().says(&[
        "/module: ",
        "is damaged",
        &format!("{lost_image}: cannot load"),
    ]);
    // Go's module cache is read-only, which would keep the sandbox from being removed.
    run(std::process::Command::new("chmod").args(["-R", "u+w"]).arg(sandbox.path("home")));
}

#[test]
fn a_vendor_folder_appears_whole_and_only_an_earlier_one_is_replaced() {
    let project = Project::tiny();
    project.sandbox.write("kit/mine.txt", "mine");
    project.tool("vendor ../kit").fails().says(&["mine.txt", "did not write"]);
    project.tool("build-windows --vendor ../kit").fails().says(&["vendor.toml", "rke2-xtask vendor"]);
    std::fs::remove_file(project.sandbox.path("kit/mine.txt")).unwrap();
    std::fs::remove_dir(project.sandbox.path("kit")).unwrap();
    project.sandbox.write(".kit.rke2-xtask-partial/new/left-by-a-killed-run", "");
    std::thread::scope(|scope| {
        scope.spawn(|| project.tool("vendor ../kit").succeeds());
        project.tool("vendor ../kit").succeeds();
    });
    assert!(!project.sandbox.path(".kit.rke2-xtask-partial").exists());
    assert_eq!(names_in(&project.sandbox.path("kit")), ["blobs", "inputs.lock", "vendor.toml"]);
    let stale = project.sandbox.write(&format!("kit/blobs/{}", sha256("")), "");
    project.tool("vendor ../kit").succeeds();
    assert!(!stale.exists());
    project.sandbox.write("kit/blobs/mine.txt", "mine");
    project.tool("vendor ../kit").fails().says(&["blobs/mine.txt"]);
    project.tool("vendor agent/vendor").fails().says(&["its own vendor folder"]);

    project.edit_recipe("path = \"notes.txt\"", "url = 'https://downloads.test/absent'");
    project.tool("vendor ../failed --offline").fails().says(&["/absent is needed"]);
    assert!(!names_in(&project.sandbox.path("")).iter().any(|name| name.contains("failed")));
}

#[test]
#[ignore = "needs strace and docker-registry: run scripts/test"]
fn offline_opens_no_socket_even_in_started_programs() {
    let project = Project::sample();
    let upstream = Upstream::feeding(&project);
    project.tool("build-windows --only images").succeeds();
    let trace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=socket", "-e", "signal=none", "-qq", "-o", "trace"];
    let sockets = |options: &str, code: i32| {
        let build = project.sandbox.wrapped(&trace, &format!("build-windows --source project {options}"));
        if code == 0 {
            build.succeeds();
        } else {
            let without_modules = build.env("GOMODCACHE", project.sandbox.path("no-modules"));
            without_modules.exits(code).says(&["/module is needed", "cannot compile"]);
        }
        std::fs::read_to_string(project.sandbox.path("trace")).unwrap().matches("socket(AF_INET").count()
    };
    assert_eq!(sockets("--offline --cache-dir cold", 1), 0);
    assert_eq!(sockets("--offline", 0), 0);
    assert!(sockets("", 0) > 0, "the trace would have shown one");
    drop(upstream);
}
