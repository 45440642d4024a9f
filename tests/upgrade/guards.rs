//! What must never end in a wrong or partial file.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{ARCHIVE, read, tree, two_builds};
use crate::support::{Project, Sandbox, decompressed};

/// `old`, `new`, and the delta `d` between them. Results go into the empty folder `far`.
fn prepared() -> Sandbox {
    let Project { sandbox, .. } = two_builds("");
    sandbox.tool("delta old new --out d").succeeds();
    std::fs::create_dir(sandbox.path("far")).unwrap();
    sandbox
}

#[track_caller]
fn refuses(sandbox: &Sandbox, arguments: &str, texts: &[&str]) {
    sandbox.tool(&format!("apply {arguments} --out far/made")).fails().says(texts);
    assert_eq!(std::fs::read_dir(sandbox.path("far")).unwrap().count(), 0);
}

/// Writes `edited`: the delta `d` with another index and a right checksum, by docs/reference/delta-format.md.
fn edit_index(sandbox: &Sandbox, edit: impl FnOnce(&mut Value)) {
    let delta = read(sandbox, "d");
    let (body, trailer) = delta.split_at(delta.len() - 40);
    let (patches, index) = body.split_at(body.len() - u64::from_le_bytes(trailer[..8].try_into().unwrap()) as usize);
    let mut index = serde_json::from_slice(&decompressed(index)).unwrap();
    edit(&mut index);
    let index = zstd::encode_all(index.to_string().as_bytes(), 1).unwrap();
    let body = [patches, &index, &(index.len() as u64).to_le_bytes()].concat();
    sandbox.write("edited", [&body[..], &Sha256::digest(&body)].concat());
}

#[test]
fn a_wrong_base_is_named_with_the_one_that_is_needed() {
    let sandbox = prepared();
    let version = sandbox.tool("inspect old/rke2-windows-amd64.exe").json()["version"].as_str().unwrap().to_owned();
    let digest = crate::support::digest(read(&sandbox, &format!("old/{ARCHIVE}")));
    refuses(&sandbox, "new d", &["new is not the base of this delta", &version, &digest]);
    refuses(&sandbox, "new d", &["new has v1.34.2+dev.", "which is what this delta makes"]);
    let record = String::from_utf8(read(&sandbox, "old/build.json")).unwrap();
    sandbox.write("older/build.json", record.replace(&version, "v1.33.9+rke2r1"));
    refuses(&sandbox, "older d", &["older has v1.33.9+rke2r1", "make a new delta from v1.33.9+rke2r1"]);
    refuses(&sandbox, &format!("old/{ARCHIVE} d"), &["made from a folder"]);

    let mut archive = read(&sandbox, &format!("old/{ARCHIVE}"));
    archive[100_000] ^= 1;
    sandbox.write(&format!("old/{ARCHIVE}"), archive);
    refuses(&sandbox, "old d", &[&format!("old/{ARCHIVE} differs"), "too, but with other files"]);
    std::fs::remove_file(sandbox.path(&format!("old/{ARCHIVE}"))).unwrap();
    refuses(&sandbox, "old d", &[&format!("old/{ARCHIVE} is missing")]);
}

#[test]
fn a_delta_that_is_damaged_cut_or_forged_makes_nothing() {
    let sandbox = prepared();
    let delta = read(&sandbox, "d");
    for place in [17, 20, 30, delta.len() / 2, delta.len() - 35, delta.len() - 1] {
        sandbox.write("cut", &delta[..place]);
        refuses(&sandbox, "old cut", &["damaged or cut short", "copy the delta again"]);
        let mut flipped = delta.clone();
        flipped[place] ^= 4;
        sandbox.write("flipped", flipped);
        refuses(&sandbox, "old flipped", &["damaged"]);
    }
    refuses(&sandbox, "old new/build.json", &["is not a delta"]);
    sandbox.write("later", [&delta[..16], &[3], &delta[17..]].concat());
    refuses(&sandbox, "old later", &["has format 3"]);

    for path in ["../outside", "/outside", "a/../../outside", "line\nbreak"] {
        edit_index(&sandbox, |index| index["files"][0]["path"] = path.into());
        refuses(&sandbox, "old edited", &["not a plain path"]);
    }
    edit_index(&sandbox, |index| index["patches"][0]["makes"][0] = u64::MAX.into());
    refuses(&sandbox, "old edited", &["past the limit"]);
    edit_index(&sandbox, |index| {
        let other = json!(crate::support::digest("other"));
        (index["files"][0]["sha256"], index["files"][0]["content"]) = (other.clone(), other);
    });
    refuses(&sandbox, "old edited", &["does not make what it says"]);
}

#[test]
fn other_encoders_are_refused_unless_the_same_content_is_enough() {
    let sandbox = prepared();
    edit_index(&sandbox, |index| {
        index["encoders"] = "zlib-rs 0.1".into();
        for piece in index["pieces"].as_array_mut().unwrap() {
            if let Some(level) = piece.pointer_mut("/packed/encoder/Gzip") {
                *level = 9.into();
            }
        }
    });
    refuses(&sandbox, "old edited", &["compresses to other bytes", "zlib-rs 0.1", "delta --exact", "--recompress"]);
    sandbox.tool("apply old edited --out loose --recompress").succeeds().says(&["signature", "does not hold"]);
    let [made, wanted] =
        ["loose", "new"].map(|side| read(&sandbox, &format!("{side}/rke2-images.windows-amd64.tar.gz")));
    assert!(made != wanted && decompressed(&made) == decompressed(&wanted));

    assert_eq!(sandbox.tool("delta old new --out exact --exact").json()["encoders"], Value::Null);
    sandbox.tool("apply old exact --out same").succeeds();
    assert_eq!(tree(&sandbox, "same"), tree(&sandbox, "new"));
}

#[test]
fn no_input_and_no_file_of_the_user_is_overwritten() {
    let sandbox = prepared();
    sandbox.write("cut.tar.zst", &read(&sandbox, &format!("new/{ARCHIVE}"))[..500_000]);
    sandbox.tool(&format!("delta old/{ARCHIVE} new/{ARCHIVE} --out lone")).succeeds();
    let before = tree(&sandbox, "");
    for (arguments, text) in [
        ("apply old d --out old", "would change old"),
        ("apply old d --out old/inside", "would change old"),
        ("apply old d --out new", "exists already"),
        ("apply old d --out d", "exists already"),
        ("delta old new --out new/d", "would change new"),
        ("delta old new --out cut.tar.zst", "is not a delta"),
        (&format!("delta old new/{ARCHIVE} --out x"), "old is a folder"),
        (&format!("delta old/{ARCHIVE} cut.tar.zst --out x"), "cut short"),
        ("delta old absent --out x", "absent"),
    ] {
        sandbox.tool(arguments).fails().says(&[text]);
    }
    sandbox.tool(&format!("apply old/{ARCHIVE} lone --out made.tar.gz")).exits(2).says(&["a node could not read"]);
    assert_eq!(tree(&sandbox, ""), before);
}

#[test]
#[ignore = "needs strace and user namespaces: run scripts/test"]
fn a_kill_or_a_full_disk_leaves_nothing_under_the_final_name() {
    let sandbox = prepared();
    let before = tree(&sandbox, "old");
    for (call, fault) in [("pwrite64", "signal=KILL"), ("fdatasync", "signal=KILL"), ("write", "error=ENOSPC")] {
        let (trace, inject) = (format!("--trace={call}"), format!("--inject={call}:{fault}"));
        let run = sandbox.wrapped(&["strace", "-f", "-o", "/dev/null", &trace, &inject], "apply old d --out far/made");
        assert_ne!(run.outcome().code, Some(0));
        assert!(!sandbox.path("far/made").exists());
    }
    let script = r#"mount -t tmpfs -o size=2m far far && "$@"; code=$?; ls -A far >left; exit $code"#;
    let on_small_disk = sandbox.wrapped(&["unshare", "-rm", "sh", "-c", script, "sh"], "apply old d --out far/made");
    on_small_disk.fails().says(&["free some space"]);
    assert_eq!((read(&sandbox, "left").len(), tree(&sandbox, "old")), (0, before));

    sandbox.tool("apply old d --out far/made").succeeds();
    assert_eq!(std::fs::read_dir(sandbox.path("far")).unwrap().count(), 1);
    assert_eq!(tree(&sandbox, "far/made"), tree(&sandbox, "new"));
}
