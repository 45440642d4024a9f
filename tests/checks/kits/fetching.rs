//! Getting a release's files, and publishing a kit whole.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::release::{CALICO, CORE, LINUX_RUNTIME, MAIN, Release, TARBALL, heavy, kit, linux_image};
use super::{answers, held, verify};
use crate::checks::fixture::exe::VERSION;
use crate::checks::fixture::{ARCHIVE, EXE};
use crate::support::{Response, Run, Sandbox, digests_in, names_in, run, wait_until};

const SITE: &str = "cni: calico\ntoken: s3cret";

fn checksums(sandbox: &Sandbox, kit: &str) -> String {
    fs::read_to_string(sandbox.path(kit).join("sha256sum.txt")).unwrap()
}

#[test]
fn a_kit_has_what_its_nodes_need_and_a_second_run_fetches_and_writes_nothing() {
    let (sandbox, release) = (Sandbox::new(), Release::new());
    let server = release.serve();
    kit(&sandbox, &server, SITE, "--windows ltsc2022").succeeds().says(&["`cni` names calico"]);
    let names = |folder: &str| names_in(&sandbox.path(folder)).join(" ");
    assert_eq!(
        names("kit"),
        "README.txt install-node.rules install-node.sh kit.json linux-amd64 release sha256sum.txt windows-ltsc2022"
    );
    assert_eq!(names("kit/linux-amd64"), format!("install.sh {MAIN} {TARBALL} sha256sum-amd64.txt"));
    assert_eq!(
        names("kit/windows-ltsc2022"),
        format!("Install-Rke2Build.ps1 build.json {EXE} {ARCHIVE} sha256sum-amd64.txt")
    );
    assert!(held(&sandbox, &format!("kit/windows-ltsc2022/{ARCHIVE}")).contains(&"mirrored-pause:3.6".into()));
    assert_eq!(answers(&verify(&sandbox, "kit").passes()), "amd64 true, ltsc2022 true");
    for (folder, file) in [("kit", "sha256sum.txt"), ("kit/linux-amd64", "sha256sum-amd64.txt")] {
        run(Command::new("sha256sum").args(["--check", "--strict", file]).current_dir(sandbox.path(folder)));
    }
    let read = |name: &str| fs::read_to_string(sandbox.path("kit").join(name)).unwrap();
    assert_eq!(read("release/official-sha256sum-amd64.txt").as_bytes(), release.0["sha256sum-amd64.txt"]);
    for phrase in ["sh install-node.sh server", "windows-ltsc2022\\Install-Rke2Build.ps1", "rke2-selinux"] {
        assert!(read("README.txt").contains(phrase), "{phrase}");
    }
    assert!(!(read("kit.json") + &read("README.txt")).contains("s3cret"));
    let mut archives: Vec<_> =
        server.requests().into_iter().map(|it| it.path).filter(|it| it.ends_with(".zst")).collect();
    archives.sort();
    assert!(archives.iter().map(|path| path.rsplit('/').next().unwrap()).eq([CALICO, CORE, ARCHIVE]), "{archives:?}");

    let stamps = || {
        let files = checksums(&sandbox, "kit");
        let stamp = |line: &str| fs::metadata(sandbox.path("kit").join(&line[66..])).unwrap();
        files.lines().map(stamp).map(|file| (file.ino(), file.ctime(), file.ctime_nsec())).collect::<Vec<_>>()
    };
    let (before, requests) = (stamps(), server.requests().len());
    assert_eq!(kit(&sandbox, &server, SITE, "--windows ltsc2022").json()["changed"], false);
    assert_eq!((stamps(), server.requests().len()), (before, requests));

    sandbox.write(&format!("kit/linux-amd64/{MAIN}"), "damaged");
    kit(&sandbox, &server, SITE, "--windows ltsc2022 --offline").succeeds().says(&["writing it again"]);
    verify(&sandbox, "kit").passes();
    kit(&sandbox, &server, SITE, "").succeeds();
    assert!(!sandbox.path("kit/windows-ltsc2022").exists());
}

#[test]
fn a_folder_gives_the_same_kit_as_a_server_and_needs_no_lists() {
    let (sandbox, release) = (Sandbox::new(), Release::new());
    kit(&sandbox, &release.serve(), SITE, "--windows 2022").succeeds();
    let from = |folder: &str, rest: &str| {
        sandbox.tool(&format!("kit {folder} --offline --no-tool --cache-dir other --site config.yaml {rest}"))
    };
    release.copy_to(&sandbox, "all", |_| true);
    from("all", "--windows 2022 --out again").succeeds();
    // Only the record tells them apart, by the release's URL.
    let [again, first] = ["again", "kit"].map(|kit| digests_in(&sandbox.path(kit)));
    assert!(again.keys().eq(first.keys()));
    assert!(again.keys().filter(|name| again[*name] != first[*name]).eq(["kit.json", "sha256sum.txt"]));

    release.copy_to(&sandbox, "few", |name| ["install.sh", "sha256sum-amd64.txt", TARBALL, MAIN].contains(&name));
    from("few", "--out small").fails().says(&["group calico"]);
    release.copy_to(&sandbox, "few", |name| name == CALICO);
    from("few", "--out small").succeeds();
    let [small, whole] = ["small", "kit"].map(|kit| held(&sandbox, &format!("{kit}/linux-amd64/{MAIN}")));
    assert_eq!(small, whole);
    from("few", "--out small --windows 2022").fails().says(&[EXE, "copy that file"]);
    sandbox.write(&format!("few/{TARBALL}"), "another");
    from("few", "--out small").fails().says(&["the checksum of", TARBALL]);
    fs::remove_file(sandbox.path("few/install.sh")).unwrap();
    from("few", "--out small").fails().says(&["install.sh", "top of RKE2's source"]);
}

#[test]
fn what_cannot_be_had_is_named_and_leaves_no_kit() {
    let (sandbox, release) = (Sandbox::new(), Release::new());
    let server = release.serve();
    let refused = |run: Run, phrases: &[&str]| {
        run.fails().says(phrases);
        assert!(names_in(&sandbox.path("")).iter().all(|name| !name.contains("kit")));
    };
    refused(kit(&sandbox, &server, SITE, "--arch arm64"), &["checksums", "files for arm64"]);
    refused(kit(&sandbox, &server, SITE, "--windows 2025"), &["no images for Windows 2025"]);
    refused(kit(&sandbox, &server, "", "--windows 2022"), &["Windows nodes cannot join"]);
    refused(kit(&sandbox, &server, "cni: [multus, calico]", ""), &["group multus"]);
    let named =
        |release: &str| sandbox.tool(&format!("kit {release} --site config.yaml --out kit --from {}", server.url()));
    refused(named("v1.34.99+rke2r1"), &["v1.34.99+rke2r1", "404", "check that the release exists"]);
    named("v1.34.2").exits(2).says(&[VERSION]);
    kit(&sandbox, &server, SITE, "--arch s390x").exits(2);
    assert_eq!(server.count("GET", ".tar"), 0);

    let spoiling = |spoilt: &'static str| {
        release.serve_through(move |name, answer| if name == spoilt { Response::new(200, "<html>") } else { answer })
    };
    refused(kit(&sandbox, &spoiling(CALICO), SITE, ""), &[CALICO, "its checksum is", "than the release lists"]);
    refused(kit(&sandbox, &spoiling("install.sh"), SITE, ""), &["install.sh", "HTML"]);
    let without_etcd = release.clone().with_group("core", "amd64", &[linux_image(LINUX_RUNTIME, "amd64")]);
    refused(kit(&sandbox, &without_etcd.serve(), SITE, ""), &["the binary runs", "hardened-etcd"]);

    sandbox.write("kit/README.txt", "mine");
    kit(&sandbox, &server, SITE, "").fails().says(&["did not write", "README.txt"]);
    assert_eq!(names_in(&sandbox.path("kit")), ["README.txt"]);
}

#[test]
fn a_killed_run_leaves_no_kit_and_the_next_resumes_its_download() {
    const SENT: u64 = 600_000;
    let (sandbox, stalls) = (Sandbox::new(), Arc::new(AtomicBool::new(true)));
    let release = Release::new().with_group("calico", "amd64", &[heavy("mirrored-calico-node:v3", 1 << 20)]);
    let server = release.serve_through(move |name, answer| {
        if name == CALICO && stalls.swap(false, Ordering::SeqCst) {
            answer.stalled_after(SENT as usize)
        } else {
            answer
        }
    });
    let mut first = kit(&sandbox, &server, SITE, "").spawn();
    wait_until("the first part has arrived", || {
        let mut partial = fs::read_dir(sandbox.path("cache/v1/partial")).into_iter().flatten().flatten();
        partial.any(|file| file.metadata().is_ok_and(|file| file.len() == SENT))
    });
    first.kill().unwrap();
    first.wait().unwrap();
    assert!(!sandbox.path("kit").exists());

    kit(&sandbox, &server, SITE, "").succeeds();
    let last = server.requests().into_iter().rfind(|request| request.is("GET", CALICO)).unwrap();
    assert_eq!(last.header("range"), format!("bytes={SENT}-"));
    assert_eq!(names_in(&sandbox.path("")), ["cache", "config.yaml", "kit"]);
}
