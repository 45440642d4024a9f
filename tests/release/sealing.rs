//! One release for both halves: building beside `make`'s files, and `seal`.

use std::process::Command;

use super::{PASSWORD, TAG, cosign};
use crate::support::*;

const CHECKSUMS: &str = "sha256sum-amd64.txt";
const SIGNATURE: &str = "sha256sum-amd64.txt.sig";
const LINUX_BUNDLE: &str = "rke2.linux-amd64.tar.gz";

/// A release's project, whose output folder holds a Linux half and the checksum file for it.
fn after_make() -> Project {
    let project = Project::tiny();
    project.git(&format!("tag {TAG}"));
    write(&project.artifact("rke2.linux-amd64"), b"\x7fELF");
    write(&project.artifact(LINUX_BUNDLE), tar_gz(&[("bin/rke2", b"\x7fELF")]));
    write(&project.artifact(CHECKSUMS), sha256sum(&project, &["rke2.linux-amd64", LINUX_BUNDLE]));
    project
}

fn sha256sum(project: &Project, arguments: &[&str]) -> String {
    run(Command::new("sha256sum").args(arguments).current_dir(project.artifacts()))
}

#[track_caller]
fn assert_lists_everything(project: &Project) {
    let mut names = names_in(&project.artifacts());
    names.retain(|name| name != CHECKSUMS && name != SIGNATURE);
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    assert_eq!(project.read(&format!("dist/artifacts/{CHECKSUMS}")), sha256sum(project, &names));
}

#[test]
fn a_build_keeps_the_files_and_checksums_of_the_linux_half() {
    let project = after_make();
    for options in ["", "--only agent"] {
        project.tool(&format!("build-windows {options}")).succeeds();
        assert_lists_everything(&project);
        assert!(project.artifact(LINUX_BUNDLE).exists());
    }
    write(&project.artifact("rke2.linux-amd64"), "damaged");
    project.tool("build-windows").succeeds().says(&["rke2.linux-amd64 no longer matches", "seal"]);
    project.tool("verify dist/artifacts").fails().says(&["checksum-mismatch", "rke2.linux-amd64"]);
    project.tool("seal dist/artifacts").succeeds().says(&["rke2.linux-amd64 has changed since"]);
    assert_lists_everything(&project);
    project.tool("verify dist/artifacts").succeeds();

    project.sandbox.write(&format!("other/{CHECKSUMS}"), "my notes");
    project.tool("build-windows --out ../other").fails().says(&["did not write", CHECKSUMS]);
}

#[test]
#[ignore = "needs cosign: run scripts/test"]
fn one_signature_covers_both_halves_and_a_rebuild_without_the_key_agrees() {
    let project = after_make();
    run(&mut cosign(&project, "generate-key-pair"));
    let signing = |command: &str| {
        project.tool(&format!("{command} --sign-key ../cosign.key")).env("COSIGN_PASSWORD", PASSWORD).succeeds()
    };
    let verify = || project.tool("verify dist/artifacts --key ../cosign.pub");
    let report = signing(&format!("build-windows --release --tag {TAG} --out ../signed --json")).json();
    assert!(report["artifacts"].as_array().unwrap().contains(&SIGNATURE.into()));
    project.tool("build-windows --release --out ../rebuilt").succeeds();
    let mut signed = digests_in(&project.sandbox.path("signed"));
    assert!(signed.remove(SIGNATURE).is_some());
    assert_eq!(digests_in(&project.sandbox.path("rebuilt")), signed);

    project.tool("build-windows --release").succeeds();
    write(&project.artifact("install.sh"), crate::checks::kits::release::SCRIPT);
    write(&project.artifact("rke2.linux-arm64"), b"\x7fELF");
    write(&project.artifact("sha256sum-arm64.txt"), sha256sum(&project, &["rke2.linux-arm64"]));
    signing("seal dist/artifacts").says(&["Listed and signed", "install.sh"]);
    assert_lists_everything(&project);
    verify().succeeds();
    let list = format!("project/dist/artifacts/{CHECKSUMS}");
    run(&mut cosign(
        &project,
        &format!("verify-blob --key cosign.pub --insecure-ignore-tlog --signature {list}.sig {list}"),
    ));

    project.tool("build-windows --release").succeeds().says(&["Up to date"]);
    project.tool("seal dist/artifacts").succeeds();
    verify().succeeds();

    write(&project.artifact("rke2.linux-arm64"), "forged");
    write(&project.artifact("sha256sum-arm64.txt"), sha256sum(&project, &["rke2.linux-arm64"]));
    verify().fails().says(&["checksum-mismatch", "sha256sum-arm64.txt"]);
    project.tool("seal dist/artifacts").succeeds().says(&["removing", SIGNATURE]);
    verify().fails().says(&["signature-missing"]);
}

#[test]
fn a_folder_that_would_mislead_is_not_sealed() {
    let project = after_make();
    project.tool("seal absent").fails().says(&["absent is not a folder"]);
    project.tool("build-windows --only agent").succeeds();
    let checksums = project.read(&format!("dist/artifacts/{CHECKSUMS}"));
    for (name, cause) in [
        ("rke2.linux-amd64.tar.gz.asc", "finds [rke2.linux-amd64.tar.gz.asc] too"),
        ("old/rke2.windows-amd64.tar.gz", "install.ps1 would take the hash of"),
        ("two\nlines", "cannot hold the name"),
        ("rke2-windows-amd64.exe", "is not the file that build.json describes"),
        (".rke2-xtask-staging/journal.json", "is half written"),
    ] {
        write(&project.artifact(name), "{}");
        project.tool("seal dist/artifacts").fails().says(&[cause]);
        assert_eq!(project.read(&format!("dist/artifacts/{CHECKSUMS}")), checksums);
        std::fs::remove_file(project.artifact(name)).unwrap();
    }
    write(&project.artifact("docs/read me"), "");
    std::fs::remove_file(project.artifact("Install-Rke2Build.ps1")).unwrap();
    project.tool("seal dist/artifacts").succeeds();
    assert!(sha256sum(&project, &["--strict", "--check", CHECKSUMS]).contains("docs/read me: OK"));
}
