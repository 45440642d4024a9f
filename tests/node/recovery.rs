//! What the installer does when an install goes wrong, or is no longer wanted.

use std::fs;

use super::assert_mentions;
use super::builds::{CLEAN, EXE_ONLY, OFFICIAL_ZST, PATCHED, PATCHED_AGAIN, ZST};
use super::machine::{Leftover, Machine};
use super::wine::signal;
use crate::support::wait_until;

#[test]
#[ignore = "needs PowerShell and Wine: run scripts/test"]
fn an_agent_that_cannot_start_is_put_back_and_its_log_is_shown() {
    let (old, new) = (&*CLEAN, &*EXE_ONLY);
    let machine = Machine::running(old);
    let before = machine.snapshot();

    let output = machine.install(new, "").fails_with("did not stay up");
    assert_mentions(&output, &format!("holds the runtime image {}", new.value("runtime_image")));
    assert_eq!(machine.snapshot(), before);
    machine.wait_for_agent(old);
}

#[test]
#[ignore = "needs PowerShell and Wine: run scripts/test"]
fn an_agent_that_dies_after_extracting_leaves_a_new_node_with_no_service() {
    let machine = Machine::new();
    machine.write("etc/config.yaml.d/subnet.yaml", "pod-subnet: 10.42.0.1/32");
    let before = machine.snapshot();

    machine.install(&CLEAN, "-StableSeconds 120").fails_with("reserving the source VIP");
    assert!(machine.runtime_dir(&CLEAN).exists());
    assert_eq!(machine.snapshot(), before);
    assert_eq!(machine.take_calls().last().unwrap(), "sc delete rke2");
}

#[test]
#[ignore = "needs PowerShell and Wine: run scripts/test"]
fn an_agent_that_neither_extracts_nor_stops_is_ended() {
    let machine = Machine::new();
    machine.inject("idle");
    machine.inject("deaf");

    let output = machine.install(&CLEAN, "-TimeoutSeconds 1").fails_with("was not extracted");
    assert_mentions(&output, "Ending process");
    wait_until("the service has ended", || machine.service_pid().is_none());
    assert!(machine.snapshot().is_empty());
}

#[test]
#[ignore = "needs PowerShell and Wine: run scripts/test"]
fn a_copy_that_fails_leaves_the_service_running() {
    let machine = Machine::running(&CLEAN);
    let before = machine.snapshot();
    let obstacle = machine.path(&format!("rke2/agent/images/{ZST}.partial"));
    fs::create_dir(&obstacle).unwrap();

    machine.install(&PATCHED, "").fails_with(".partial");
    fs::remove_dir(obstacle).unwrap();
    assert_eq!((machine.snapshot(), machine.take_calls()), (before, vec![]));
}

#[test]
#[ignore = "needs PowerShell and Wine: run scripts/test"]
fn rollback_goes_back_one_install_and_never_over_a_newer_file() {
    let (old, new) = (&*CLEAN, &*PATCHED);
    let machine = Machine::running(old);
    let before = machine.snapshot();
    machine.install(new, "").succeeds();
    // A run that changes nothing must not use up the way back.
    machine.install(new, "").succeeds();
    machine.install(new, "-Rollback -WhatIf").succeeds();
    machine.assert_exe_is_from(new);

    let archive = format!("rke2/agent/images/{ZST}");
    machine.write(&archive, "the operator's");
    machine.install(new, "-Rollback").fails_with("was replaced after the install");
    fs::remove_file(machine.path(&archive)).unwrap();

    machine.install(new, "-Rollback").succeeds();
    machine.wait_for_agent(old);
    machine.install(new, "-Rollback").fails_with("no install to roll back");
    assert_eq!(machine.snapshot(), before);
}

#[test]
#[ignore = "needs PowerShell and Wine: run scripts/test"]
fn an_install_that_was_killed_is_undone_by_the_next() {
    let old = &*CLEAN;
    let machine = Machine::running(old);
    let before = machine.snapshot();
    machine.inject("power-cut");
    assert_eq!(machine.install(&PATCHED, "").finish().0, None);
    machine.assert_exe_is_from(&PATCHED);

    machine.install(&PATCHED_AGAIN, "").succeeds();
    machine.wait_for_agent(&PATCHED_AGAIN);
    machine.install(&PATCHED_AGAIN, "-Rollback").succeeds();
    assert_eq!(machine.snapshot(), before);
    machine.wait_for_agent(old);
}

#[test]
#[ignore = "needs PowerShell and Wine: run scripts/test"]
fn undoing_a_killed_install_keeps_what_the_operator_has_placed_since() {
    let machine = Machine::new();
    machine.inject("power-cut");
    assert_eq!(machine.install(&CLEAN, "").finish().0, None);
    machine.write("usr/bin/rke2.exe", "official");

    machine.install(&CLEAN, "-Rollback").succeeds();
    assert_eq!(machine.snapshot().into_keys().collect::<Vec<_>>(), [machine.exe()]);
}

#[test]
#[ignore = "needs PowerShell and Wine: run scripts/test"]
fn a_half_extracted_folder_is_cleared_and_its_shim_goes_on_running() {
    let machine = Machine::running(&CLEAN);
    let release = PATCHED.as_release(OFFICIAL_ZST);
    let shim = Leftover::at(machine.runtime_dir(&PATCHED).join("bin/containerd-shim-runhcs-v1.exe"));
    assert_mentions(&machine.install(&release, "").succeeds(), "To clear: ");
    assert!(shim.is_running());

    // This build.json lists no programs, so only the operator can know of the damage. A repair keeps the way back.
    fs::remove_file(machine.runtime_dir(&PATCHED).join("bin/host-local.exe")).unwrap();
    assert_mentions(&machine.install(&release, "-Repair").succeeds(), "Not checked: the content of the programs");
    assert_eq!(machine.programs(&PATCHED), ["host-local.exe"]);
    assert_mentions(&machine.install(&release, "-Rollback").succeeds(), "Steady: the rke2 service");
    machine.assert_exe_is_from(&CLEAN);
}

#[test]
#[ignore = "needs PowerShell and Wine: run scripts/test"]
fn two_installs_do_not_run_at_once_and_ctrl_c_puts_things_back() {
    let machine = Machine::new();
    let mut first = machine.install(&CLEAN, "-StableSeconds 600");
    first.wait_for("Waiting for");
    machine.install(&PATCHED, "").fails_with("Is another install running?");
    machine.assert_exe_is_from(&CLEAN);

    signal("INT", &first.id().to_string());
    assert_mentions(&first.finish().1, "Put back");
    assert!(machine.snapshot().is_empty());
}
