//! `seal` on a kit.

use std::fs;
use std::process::Command;

use super::release::{MAIN, Release, kit};
use super::verify;
use crate::checks::fixture::ARCHIVE;
use crate::checks::fixture::archive::zstd_with_window;
use crate::support::{Sandbox, run};

/// The same content in other bytes, as `apply --recompress` leaves it.
fn recompress(sandbox: &Sandbox, file: &str) {
    let content = zstd::decode_all(fs::File::open(sandbox.path(file)).unwrap()).unwrap();
    sandbox.write(file, zstd_with_window(&content, 10));
}

#[test]
fn seal_mends_a_kit_and_the_next_kit_replaces_it() {
    let (sandbox, server) = (Sandbox::new(), Release::new().serve());
    let make = || kit(&sandbox, &server, "cni: calico", "--windows 2022");
    make().succeeds();
    sandbox.tool("seal kit").succeeds().never_says(&["warning"]);
    assert_eq!(make().json()["changed"], false);

    recompress(&sandbox, &format!("kit/linux-amd64/{MAIN}"));
    recompress(&sandbox, &format!("kit/windows-ltsc2022/{ARCHIVE}"));
    let extra = sandbox.write("kit/rpms/selinux.rpm", "the site's own");
    sandbox.tool("verify kit").fails();
    sandbox.tool("seal kit").succeeds().says(&[MAIN, "has changed since sha256sum.txt"]);
    for folder in ["kit", "kit/linux-amd64", "kit/windows-ltsc2022"] {
        sandbox.tool(&format!("verify {folder}")).succeeds();
    }
    assert!(fs::read_to_string(sandbox.path("kit/sha256sum.txt")).unwrap().contains("rpms/selinux.rpm"));
    make().succeeds().never_says(&["warning"]);
    verify(&sandbox, "kit").passes();
    assert!(extra.exists());

    for lost in ["linux-amd64/install.sh", "kit.json"] {
        fs::remove_file(sandbox.path("kit").join(lost)).unwrap();
        sandbox.tool("seal kit").fails().says(&[lost]);
    }
}

#[test]
#[ignore = "needs cosign: run scripts/test"]
fn a_kits_signature_stays_only_while_it_is_true() {
    let (sandbox, server) = (Sandbox::new(), Release::new().serve());
    let mut cosign = Command::new("cosign");
    run(cosign
        .arg("generate-key-pair")
        .current_dir(sandbox.path(""))
        .env("COSIGN_PASSWORD", "s3cret")
        .env("HOME", sandbox.path("")));
    kit(&sandbox, &server, "cni: calico", "").succeeds();
    sandbox.tool("seal kit --sign-key cosign.key").env("COSIGN_PASSWORD", "s3cret").succeeds();
    sandbox.tool("seal kit").succeeds();
    verify(&sandbox, "kit --key cosign.pub").passes();
    recompress(&sandbox, &format!("kit/linux-amd64/{MAIN}"));
    sandbox.tool("seal kit").succeeds().says(&["removing", "sha256sum.txt.sig"]);
    verify(&sandbox, "kit").passes();
    sandbox.tool("verify kit").succeeds().says(&["There is no signature"]);
}
