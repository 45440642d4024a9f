//! The data folder's access rights. `service.ps1` keeps them as mode bits; `on-windows.ps1` checks real ones.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::assert_mentions;
use super::builds::CLEAN;
use super::machine::{DeadServer, Machine};

fn is_protected(machine: &Machine, path: &str) -> bool {
    fs::metadata(machine.path(path)).unwrap().permissions().mode() & 0o777 == 0o700
}

#[test]
#[ignore = "needs PowerShell and Wine: run scripts/test"]
fn a_new_data_folder_is_protected_or_is_not_made() {
    let machine = Machine::new();
    machine.install(&CLEAN, "-Rollback").fails_with("no install to roll back");
    machine.inject("no-acl");
    machine.install(&CLEAN, "").fails_with("no access rights");
    assert_eq!(machine.names(""), ["etc"]);

    fs::remove_file(machine.service_file("no-acl")).unwrap();
    assert_mentions(&machine.install(&CLEAN, "-NoWait").succeeds(), "Placed v1.34.2");
    assert!(is_protected(&machine, "rke2"));
    let sddl = fs::read_to_string(machine.service_file("sddl")).unwrap();
    assert_eq!(sddl, "O:BAD:P(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)");
}

#[test]
#[ignore = "needs PowerShell and Wine: run scripts/test"]
fn every_install_mends_an_open_data_folder_even_one_that_is_then_refused() {
    let (machine, dead) = (Machine::new(), DeadServer::new());
    machine.write("rke2/data/v1/bin/kubelet.exe", "");
    let open = || fs::set_permissions(machine.path("rke2"), fs::Permissions::from_mode(0o755)).unwrap();
    open();
    machine.install(&CLEAN, "-WhatIf").succeeds();
    assert!(!is_protected(&machine, "rke2"));

    machine.name_server(&dead.url);
    // Authenticated Users can only read there, and so are not named.
    assert_mentions(&machine.install(&CLEAN, "").fails_with("cannot be reached"), "Administrators. Users could write");
    assert!(is_protected(&machine, "rke2") && is_protected(&machine, "rke2/data/v1/bin/kubelet.exe"));

    open();
    machine.install(&CLEAN, "-FixRights").succeeds();
    assert!(is_protected(&machine, "rke2") && machine.take_calls().is_empty());
}
