//! No command loses anybody's bytes.

use std::fs;

use super::{kit, remove, with_release};
use crate::checks::fixture::Tar;
use crate::checks::fixture::archive::gzip;
use crate::checks::kits::release::linux_image;
use crate::support::{Sandbox, noise, sha256};

fn archive() -> Vec<u8> {
    Tar::of(&[linux_image("app:1", "amd64")]).bytes()
}

#[test]
fn airgap_never_replaces_an_input() {
    let sandbox = Sandbox::new();
    sandbox.write("app.tar", archive());
    sandbox.write("set-part1.tar", archive());
    std::os::unix::fs::symlink("app.tar", sandbox.path("link.tar")).unwrap();
    for arguments in ["app.tar --out ./app.tar", "link.tar --out app.tar", "set-part1.tar --split 1MB --out set.tar"] {
        sandbox.tool(&format!("airgap --offline {arguments}")).fails().says(&["which is an input"]);
    }
    assert_eq!(fs::read(sandbox.path("app.tar")).unwrap(), archive());
}

#[test]
fn an_edited_readme_and_sealed_files_outlive_seal_and_kit() {
    let sandbox = with_release();
    kit(&sandbox, "--out kit").succeeds();
    let readme = sandbox.write("kit/README.txt", "Call the site first.");
    let rpm = sandbox.write("kit/linux-amd64/rke2-selinux.rpm", "");
    sandbox.tool("seal kit").succeeds();
    sandbox.tool("verify kit").succeeds();
    kit(&sandbox, "--out kit").fails().says(&["README.txt has been edited"]);
    assert_eq!(fs::read_to_string(&readme).unwrap(), "Call the site first.");
    remove(&readme);
    remove(&sandbox.path("kit/kit.json"));
    kit(&sandbox, "--out kit").succeeds();
    assert!(rpm.exists());
}

#[test]
fn seal_after_a_killed_seal_finds_the_kit() {
    let sandbox = with_release();
    kit(&sandbox, "--out kit").succeeds();
    // The two files that show a kit have been set aside, and no new one has arrived.
    let journal = r#"{"format": 2, "leaving": ["sha256sum.txt", "kit.json"], "arriving": []}"#;
    sandbox.write("kit/.rke2-xtask-staging/journal.json", journal);
    for name in ["sha256sum.txt", "kit.json"] {
        let file = sandbox.path("kit").join(name);
        sandbox.write(&format!("kit/.rke2-xtask-staging/old/{name}"), fs::read(&file).unwrap());
        remove(&file);
    }
    sandbox.tool("seal kit").succeeds();
    sandbox.tool("verify kit").succeeds();
    assert!(!sandbox.path("kit/sha256sum-amd64.txt").exists());
}

#[test]
fn a_persons_own_tarballs_come_out_of_a_delta_byte_for_byte_whatever_their_state() {
    let sandbox = with_release();
    kit(&sandbox, "--out old").succeeds();
    let tar = Tar(Vec::new()).with("notes", noise("notes", 200_000)).bytes();
    let whole = gzip(&tar);
    sandbox.write("own/cut.tar.gz", &whole[..whole.len() / 2]);
    sandbox.write("own/cut.tar", &tar[..tar.len() / 2]);
    sandbox.write("own/padded.tar.gz", [&whole[..], &[0; 512]].concat());
    kit(&sandbox, "--file own --out new").succeeds();
    sandbox.write("new/mine.tar.zst", zstd::encode_all(&*tar, 1).unwrap());
    sandbox.tool("delta old new --out d").succeeds();
    sandbox.tool("apply old d --out made").succeeds();
    for name in ["files/own/cut.tar.gz", "files/own/cut.tar", "files/own/padded.tar.gz", "mine.tar.zst"] {
        let [made, new] = ["made", "new"].map(|kit| fs::read(sandbox.path(kit).join(name)).unwrap());
        assert!(made == new, "{name}");
    }
    sandbox.tool("apply old nope --out x").fails().says(&["cannot read nope"]);
    sandbox.tool("apply nope d --out x").fails().says(&["cannot read nope"]);
}

#[test]
fn a_delta_leaves_litter_out_and_apply_leaves_other_folders_alone() {
    let sandbox = Sandbox::new();
    for (folder, litter) in [("old", "one"), ("new", "two")] {
        sandbox.write(&format!("{folder}/app.tar"), archive());
        sandbox.write(&format!("{folder}/.DS_Store"), litter);
    }
    sandbox.tool("delta old new --out d").succeeds().never_says(&["DS_Store"]);
    let partial = sandbox.write(".made.partial/download", "someone's");
    sandbox.tool("apply old d --out made").succeeds();
    assert!(partial.exists());
}

#[test]
fn records_may_be_larger_than_what_people_write() {
    let sandbox = Sandbox::new();
    for folder in ["old", "new"] {
        let files = vec![serde_json::json!({ "name": "x".repeat(999), "size": 0, "sha256": sha256("") }); 4200];
        let record = serde_json::json!({ "version": folder, "runtime_image": "", "artifacts": [], "files": files });
        sandbox.write(&format!("{folder}/build.json"), record.to_string());
    }
    sandbox.tool("diff old new").succeeds().says(&["From old to new"]);
}

#[test]
fn a_checksum_file_may_give_the_hash_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("app.tar", archive());
    sandbox.write("app.tar.sha256", sha256(archive()) + "\n");
    assert_eq!(sandbox.tool("verify app.tar").json()["files"][0]["has_checksum"], true);
    sandbox.write("app.tar.sha256", sha256(""));
    sandbox.tool("verify app.tar").fails().says(&["checksum-mismatch"]);
}
