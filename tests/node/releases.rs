//! Going from one official release to the next, and back to one.

use std::fs;

use super::assert_mentions;
use super::builds::{CLEAN, EXE, OFFICIAL_ZST, PATCHED, PATCHED_AGAIN, RELEASED, SOUND, ZST};
use super::machine::Machine;
use crate::support::write;

const IMAGES: &str = "rke2/agent/images";
const OFFICIAL_GZ: &str = "rke2-windows-ltsc2022-amd64-images.tar.gz";

#[test]
#[ignore = "needs PowerShell and Wine: run scripts/test"]
fn a_kits_release_retires_the_archive_of_the_release_before_it() {
    let machine = Machine::new();
    machine.write(&format!("{IMAGES}/{OFFICIAL_GZ}"), "placed by hand");
    machine.write(&format!("{IMAGES}/site.tar"), "the operator's");
    // This build has no pause image, so the node still needs the official archive.
    machine.install(&CLEAN, "").succeeds();
    assert_eq!(machine.names(IMAGES), [ZST, OFFICIAL_GZ, "site.tar"]);
    let before = machine.snapshot();

    let release = PATCHED.as_release(OFFICIAL_ZST);
    machine.install(&release, "").succeeds();
    machine.wait_for_agent(&PATCHED);
    let retired = [ZST, OFFICIAL_GZ].map(|name| format!("{name}.before"));
    assert_eq!(machine.names(IMAGES), [&retired[0], &retired[1], OFFICIAL_ZST, "site.tar"]);

    machine.install(&release, "-Rollback").succeeds();
    assert_eq!(machine.snapshot(), before);
}

#[test]
#[ignore = "needs PowerShell and Wine: run scripts/test"]
fn the_official_archive_stays_and_one_step_leads_back_past_any_number_of_builds() {
    let machine = Machine::new();
    write(&machine.exe(), fs::read(PATCHED.file(EXE)).unwrap());
    machine.install(&CLEAN, "-RestoreOfficial").fails_with("no official rke2.exe");
    machine.install(&RELEASED.as_release(OFFICIAL_ZST), "").succeeds();
    let official = fs::read(RELEASED.file(ZST)).unwrap();
    machine.install(&SOUND, "-ImagesOnly -NoWait").succeeds();
    for build in [&*PATCHED, &*PATCHED_AGAIN, &*CLEAN] {
        machine.install(&build.for_ltsc2022(), "-NoWait").succeeds();
        assert!(fs::read(machine.path(IMAGES).join(OFFICIAL_ZST)).unwrap() == official);
    }
    // A build that was copied by hand is kept too, and is not taken for the release.
    write(&machine.exe(), fs::read(PATCHED.file(EXE)).unwrap());
    machine.install(&CLEAN, "-NoWait").succeeds();

    let alone = CLEAN.without(&["build.json", "sha256sum-amd64.txt"]);
    assert_mentions(&machine.install(&alone, "-RestoreOfficial").succeeds(), "the official release v1.34.2-rke2r1.");
    machine.assert_exe_is_from(&RELEASED);
    assert_eq!(machine.archives(), [OFFICIAL_ZST]);
    assert_eq!(machine.programs(&RELEASED), ["host-local.exe"]);
}

#[test]
#[ignore = "needs PowerShell and Wine: run scripts/test"]
fn a_kits_workloads_are_checked_and_replace_those_of_the_kit_before() {
    const FIRST: &str = "rke2-windows-ltsc2022-amd64-workloads.tar.zst";
    const SECOND: &str = "rke2-windows-ltsc2022-amd64-workloads.part2.tar.zst";
    let machine = Machine::new();
    machine.write(&format!("{IMAGES}/{SECOND}"), "of the kit before");
    let kit = RELEASED.as_release(OFFICIAL_ZST).with(FIRST, "workloads");
    machine.install(&kit.without(&[FIRST]), "").fails_with(&format!("{FIRST} is not in"));

    let failure = format!("Failed to process image event: failed to import C:\\images\\{FIRST}: no room");
    machine.set_events(&[&failure]);
    machine.install(&kit, "").fails_with(&format!("containerd could not import {FIRST}"));
    machine.install(&kit, "-NoWait").succeeds();
    machine.wait_for_agent(&RELEASED);
    machine.set_events(&[&format!("old: {failure}"), "old: Starting rke2 agent v1.34.2+rke2r1"]);
    machine.install(&kit, "").succeeds();
    machine.set_events(&["old: Starting rke2 agent v1.34.2+rke2r1", &format!("old: {failure}")]);
    machine.install(&kit, "").fails_with("was in place already");
    assert_eq!(machine.archives(), [OFFICIAL_ZST, FIRST]);
    machine.install(&CLEAN, "-NoWait").succeeds();
    assert_eq!(machine.archives(), [ZST, OFFICIAL_ZST, FIRST]);
}
