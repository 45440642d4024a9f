//! Nodes that Rancher set up, and config files as people save them.

use std::fs;

use serde_json::json;

use super::assert_mentions;
use super::builds::{CLEAN, OFFICIAL_ZST, PATCHED, ZST};
use super::machine::{DeadServer, Machine};
use crate::support::{Response, Server};

#[test]
#[ignore = "needs PowerShell and Wine: run scripts/test"]
fn ranchers_json_and_the_services_own_variables_are_read() {
    let server = Server::start(|_| Response::new(200, "pong"));
    let (machine, dead) = (Machine::new(), DeadServer::new());
    let config = json!({"data-dir": machine.path("moved"), "node-label": ["cattle.io/os=windows"]});
    machine.write("rancher/config.yaml.d/50-rancher.yaml", &format!("{config:#}"));
    let set_server = |url: &str| {
        let variables = format!("RKE2_CONFIG_FILE={}\nRKE2_URL={url}", machine.path("rancher/config.yaml").display());
        fs::write(machine.service_file("environment"), variables).unwrap();
    };
    set_server(&dead.url);
    machine.install(&CLEAN, "").fails_with("named in the service's RKE2_URL");

    set_server(&server.url());
    let output = machine.install(&CLEAN, "").succeeds();
    assert_mentions(output.lines().last().unwrap(), "It lasts until Rancher puts its own rke2.exe back");
    assert_eq!(machine.names("moved/agent/images"), [ZST]);
    assert_eq!(server.count("GET", "/ping"), 1);

    // Rancher's exe will need its archive, even after another official release.
    machine.write(&format!("moved/agent/images/{OFFICIAL_ZST}"), "official");
    let plan = machine.install(&PATCHED.as_release(OFFICIAL_ZST), "-WhatIf").succeeds();
    assert!(plan.contains("ltsc2022-amd64-images_") && !plan.contains(OFFICIAL_ZST), "{plan}");
}

#[test]
#[ignore = "needs PowerShell and Wine: run scripts/test"]
fn a_setting_is_found_however_its_file_is_laid_out() {
    let (machine, dead) = (Machine::new(), DeadServer::new());
    let with = |text: &str| {
        machine.write("etc/config.yaml.d/site.yaml", &text.replace("URL", &dead.url));
        machine.install(&CLEAN, "-WhatIf")
    };
    for text in ["\u{feff}# by hand\n{\"server\":\"URL\"}", "---\r\n  debug: true\r\n  server: 'URL' # lab\r\n"] {
        with(text).fails_with("cannot be reached");
    }
    for text in ["{\n \"server\": \"URL\", # ours }\n}", "{node-label: [a, 'b]'], server: URL , debug: true,}"] {
        with(text).fails_with("cannot be reached");
    }
    with("{other: {server: URL}, server: null}").succeeds();
    with("other:\n  server: URL\n# server: URL").succeeds();
    let output = with("{\"server\": \"URL\", \"token\": s3cret").fails_with("not valid JSON");
    assert!(!output.contains("s3cret"), "{output}");
}

#[test]
#[ignore = "needs PowerShell and Wine: run scripts/test"]
fn rollback_takes_the_exe_that_rancher_put_back_and_is_not_stopped_by_a_damaged_config() {
    let machine = Machine::new();
    machine.write("usr/bin/rke2.exe", "official");
    machine.write("rke2/agent/images/rke2-windows-1809-amd64-images.tar.gz", "official");
    let before = machine.snapshot();
    machine
        .install(&CLEAN.as_release("rke2-windows-1809-amd64-images.tar.zst"), "-NoWait -WindowsBuild 17763")
        .succeeds();
    fs::remove_file(machine.exe()).unwrap();
    machine.write("usr/bin/rke2.exe", "official");
    machine.write("etc/config.yaml", &format!("{{data-dir: {:?}, debug: [", machine.path("rke2")));

    machine.install(&CLEAN, "-CollectLogs").succeeds();
    machine.install(&CLEAN, "-Rollback").succeeds();
    assert_eq!(machine.snapshot(), before);
}
