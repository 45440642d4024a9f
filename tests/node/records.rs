//! Nodes with records of format 1, which the first two releases of the installer wrote alike.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::assert_mentions;
use super::builds::{CLEAN, EXE, OFFICIAL_ZST, PATCHED, PATCHED_AGAIN, RELEASED, ZST};
use super::machine::Machine;
use crate::support::{sha256, write};

const IMAGES: &str = "rke2/agent/images";
const DROP_IN: &str = "etc/config.yaml.d/50-runtime-image.yaml";

/// Puts each second file at the first path as such an installer did, and writes its records.
fn install_in_format_1(machine: &Machine, journal: &str, files: &[(&Path, &Path)]) {
    let placed_file = machine.path("rke2/installer/placed.json");
    let placed = fs::read(&placed_file).map(|bytes| serde_json::from_slice::<Value>(&bytes).unwrap());
    let before = placed.map_or(Vec::new(), |placed| placed["Files"].as_array().unwrap().clone());
    let mut after = before.clone();
    let mut changes = Vec::new();
    for (path, source) in files {
        let backup = path.with_added_extension("before-20260101-120000-000");
        let backup = fs::rename(path, &backup).is_ok().then_some(backup);
        let bytes = fs::read(source).unwrap();
        write(path, &bytes);
        let digest = sha256(bytes);
        let was_ours = before.iter().any(|file| file["Path"] == json!(path));
        changes
            .push(json!({"Path": path, "Source": "D:\\gone", "Sha256": digest, "Backup": backup, "WasOurs": was_ours}));
        after.retain(|file| file["Path"] != json!(path));
        after.push(json!({"Path": path, "Sha256": digest}));
    }
    let record =
        json!({"Version": "v1", "Changes": changes, "PlacedBefore": before, "NewService": false, "WasRunning": false});
    machine.write(&format!("rke2/installer/{journal}"), &record.to_string());
    if journal == "last.json" {
        write(&placed_file, json!({"Files": after}).to_string());
    }
    let command_line = format!("{:?} agent --config {:?}", machine.exe(), machine.path("etc/config.yaml"));
    fs::write(machine.service_file("command-line"), command_line).unwrap();
}

#[test]
#[ignore = "needs PowerShell and Wine: run scripts/test"]
fn an_install_is_rolled_back_whether_or_not_it_was_finished() {
    for journal in ["last.json", "pending.json"] {
        let machine = Machine::new();
        write(&machine.exe(), fs::read(CLEAN.file(EXE)).unwrap());
        let archive = machine.path(IMAGES).join(ZST);
        install_in_format_1(&machine, journal, &[(&machine.exe(), &PATCHED.file(EXE)), (&archive, &PATCHED.file(ZST))]);
        machine.install(&PATCHED_AGAIN, "-Rollback").succeeds();
        machine.assert_exe_is_from(&CLEAN);
        assert!(machine.names(IMAGES).is_empty());
    }
}

#[test]
#[ignore = "needs PowerShell and Wine: run scripts/test"]
fn a_release_that_a_kit_placed_and_a_build_displaced_is_kept_and_its_archive_comes_back() {
    let machine = Machine::new();
    let archive = machine.path(IMAGES).join(OFFICIAL_ZST);
    for build in [&*RELEASED, &*PATCHED] {
        install_in_format_1(&machine, "last.json", &[(&machine.exe(), &build.file(EXE)), (&archive, &build.file(ZST))]);
    }

    machine.install(&PATCHED_AGAIN, "-NoWait").succeeds();
    assert_eq!(machine.archives(), [ZST, OFFICIAL_ZST]);
    assert!(fs::read(&archive).unwrap() == fs::read(RELEASED.file(ZST)).unwrap());
    machine.install(&PATCHED_AGAIN, "-RestoreOfficial").succeeds();
    machine.assert_exe_is_from(&RELEASED);
    assert_eq!(machine.archives(), [OFFICIAL_ZST]);
}

#[test]
#[ignore = "needs PowerShell and Wine: run scripts/test"]
fn the_drop_in_of_a_patch_is_removed_and_a_rollback_restores_it() {
    let machine = Machine::new();
    write(&machine.exe(), fs::read(RELEASED.file(EXE)).unwrap());
    let archive = machine.path(IMAGES).join(OFFICIAL_ZST);
    write(&archive, fs::read(RELEASED.file(ZST)).unwrap());
    let drop_in = PATCHED.file("50-runtime-image.yaml");
    install_in_format_1(&machine, "last.json", &[(&machine.path(DROP_IN), &drop_in), (&archive, &PATCHED.file(ZST))]);
    let before = machine.snapshot();

    machine.install(&PATCHED_AGAIN, "-ImagesOnly").succeeds();
    machine.wait_for_agent(&RELEASED);
    assert!(!machine.path(DROP_IN).exists() && machine.runtime_dir(&RELEASED).join(".patched").exists());
    assert!(fs::read(&archive).unwrap() == fs::read(RELEASED.file(ZST)).unwrap());

    assert_mentions(&machine.install(&PATCHED_AGAIN, "-Rollback").succeeds(), "50-runtime-image.yaml again");
    assert_eq!(machine.snapshot(), before);
    machine.write("rke2/installer/placed.json", r#"{"Format": 3}"#);
    machine.install(&PATCHED_AGAIN, "").fails_with("A later installer wrote");
}
