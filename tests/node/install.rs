//! What the installer checks and places, under real PowerShell.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::assert_mentions;
use super::builds::{Build, CLEAN, EXE, GZ, PATCHED, PATCHED_AGAIN, ZST};
use super::machine::{Leftover, Machine};
use super::wine::fixture;
use crate::support::{Registry, run, sha256};

const IMAGES: &str = "rke2/agent/images";
const DROP_INS: &str = "etc/config.yaml.d";

#[test]
#[ignore = "needs PowerShell: run scripts/test"]
fn the_script_keeps_to_what_windows_powershell_can_parse() {
    assert_parses(&CLEAN.file("Install-Rke2Build.ps1"));
    assert_parses(&fixture("on-windows.ps1"));
}

fn assert_parses(script: &Path) {
    // Version 5.1 reads a file without a byte order mark in the machine's code page.
    assert!(fs::read(script).unwrap().is_ascii());
    let check = "$tokens = $errors = $null
        $null = [Management.Automation.Language.Parser]::ParseFile($env:SCRIPT, [ref] $tokens, [ref] $errors)
        $errors
        $tokens | Where-Object Kind -Match '^(AndAnd|OrOr|Question.*|Clean)$'";
    let mut pwsh = Command::new("pwsh");
    pwsh.args(["-NoProfile", "-Command", check]).env("SCRIPT", script).env("POWERSHELL_TELEMETRY_OPTOUT", "1");
    assert_eq!(run(&mut pwsh), "");
}

#[test]
#[ignore = "needs PowerShell and Wine: run scripts/test"]
fn installs_on_a_new_node_and_a_second_run_changes_nothing() {
    let build = CLEAN.copy();
    let machine = Machine::new();
    machine.install(&build, "-StableSeconds 1").succeeds();

    machine.wait_for_agent(&build);
    machine.assert_exe_is_from(&build);
    assert_eq!(machine.names(IMAGES), [ZST]);
    assert_eq!(
        machine.take_calls(),
        ["register rke2 Automatic", "sc failure rke2 reset= 30 actions= restart/30000", "start rke2"]
    );

    let before = machine.snapshot();
    assert_mentions(&machine.install(&build, "").succeeds(), "already installed");
    assert_eq!((machine.snapshot(), machine.take_calls()), (before, vec![]));
}

#[test]
#[ignore = "needs PowerShell and Wine: run scripts/test"]
fn a_damaged_or_missing_file_is_named_before_anything_is_touched() {
    let machine = Machine::new();
    let refused = |build: &Build, message: &str| {
        machine.install(build, "").fails_with(message);
        assert_eq!((machine.names(""), machine.take_calls()), (vec!["etc".to_owned()], vec![]));
    };
    for name in [EXE, ZST, "build.json"] {
        let build = CLEAN.copy();
        fs::copy(PATCHED.file(name), build.file(name)).unwrap();
        refused(&build, &format!("{name} does not match"));
    }
    refused(&CLEAN.without(&[EXE]), &format!("{EXE} is not in"));
    refused(&CLEAN.without(&[ZST, GZ]), &format!("needs {ZST} or {GZ}"));
    refused(&CLEAN.edited(|report| report["format"] = json!(2)), "format 2");
    refused(&CLEAN.edited(|report| *report = json!({"format": 1, "version": "v1"})), "has no runtime_image");
    let mixed = CLEAN.edited(|report| report["runtime_image"] = json!("example/rke2-runtime:v1.33.6-rke2r1"));
    refused(&mixed, "The exe is for Kubernetes 1.34, but the runtime image is for 1.33.");
    machine.inject("no-Containers");
    refused(&CLEAN, "Install-WindowsFeature Containers");
}

#[test]
#[ignore = "needs PowerShell, Wine and docker-registry: run scripts/test"]
fn picks_the_archive_for_this_windows_build_and_what_if_touches_nothing() {
    let registry = Registry::start();
    registry.push_pause("pause:3.10");
    let build = Build::make("pause", &format!("--pause-image {}", registry.name("pause:3.10")));
    let machine = Machine::new();
    let names = ["1809", "ltsc2022", "2025"].map(|windows| format!("rke2-windows-{windows}-amd64-images.tar.zst"));
    for (number, name) in [17763, 20348, 26100].into_iter().zip(&names) {
        let plan = machine.install(&build, &format!("-WhatIf -WindowsBuild {number}")).succeeds();
        assert_mentions(&plan, &format!("To place: {}", machine.path(IMAGES).join(name).display()));
    }
    assert_mentions(&machine.install(&build, "-WindowsBuild 22631").fails_with("22631. It has:"), &names[2]);
    assert_eq!((machine.names(""), machine.take_calls()), (vec!["etc".to_owned()], vec![]));

    machine.install(&build.without(&[&names[0], &names[2]]), "-WindowsBuild 20348").succeeds();
    assert_eq!(machine.names(IMAGES), names[1..2]);
    machine.wait_for_agent(&build);
}

#[test]
#[ignore = "needs PowerShell and Wine: run scripts/test"]
fn an_upgrade_ends_leftovers_but_spares_shims_and_strangers() {
    let (old, new) = (&*CLEAN, &*PATCHED);
    let machine = Machine::running(old);
    let bin = machine.runtime_dir(old).join("bin");
    let processes = [
        bin.join("calico-node.exe"),
        machine.path("rke2/bin/kube-proxy.exe"),
        bin.join("containerd-shim-runhcs-v1.exe"),
        machine.path("rke2/data-of-another/calico-node.exe"),
    ]
    .map(Leftover::at);

    machine.install(new, "").succeeds();
    assert_eq!(processes.each_ref().map(Leftover::is_running), [false, false, true, true]);
    assert_eq!(machine.take_calls(), ["stop rke2", "start rke2"]);
    machine.wait_for_agent(new);
}

#[test]
#[ignore = "needs PowerShell and Wine: run scripts/test"]
fn retires_its_own_files_and_loses_nobody_elses() {
    let machine = Machine::new();
    machine.write("usr/bin/rke2.exe", "official");
    machine.write("rke2/agent/images/site.tar", "the operator's");
    machine.install(&CLEAN, "").succeeds();
    machine.install(&PATCHED.without(&[ZST]), "").succeeds();
    assert_eq!(machine.names(IMAGES), [GZ, &format!("{ZST}.before"), "site.tar"]);

    machine.write(&format!("{IMAGES}/{GZ}"), "now the operator's");
    machine.install(&PATCHED_AGAIN, "").succeeds();
    assert_eq!(machine.names(IMAGES), [GZ, ZST, "site.tar"]);
    assert_eq!(machine.names("usr/bin"), ["rke2.exe", "rke2.exe.before", "rke2.exe.before"]);
    let kept = machine.snapshot();
    assert!(kept.keys().any(|path| fs::read(path).unwrap() == b"official"));
    assert!(kept.values().any(|digest| *digest == sha256(fs::read(PATCHED.file(EXE)).unwrap())));
}

#[test]
#[ignore = "needs PowerShell and Wine: run scripts/test"]
fn a_setting_that_hides_the_builds_image_stops_the_install() {
    let machine = Machine::new();
    machine.write("etc/config.yaml.d/10-first.yaml", "runtime-image: example/outvoted:v1");
    machine.write("etc/config.yaml.d/90-pin.YML", "\u{feff}runtime-image: >-\r\n  example/pinned:v1\r\n");
    machine.install(&CLEAN, "").fails_with("90-pin.YML names example/pinned:v1, so the node would not run");

    // The installer removes a build's drop-in, but not one that has been given other settings.
    fs::remove_dir_all(machine.path(DROP_INS)).unwrap();
    machine.write("etc/config.yaml.d/50-runtime-image.yaml", "runtime-image: example/pinned:v1\ndebug: true");
    machine.install(&CLEAN, "").fails_with("Remove that setting");
    assert_eq!((machine.names(""), machine.take_calls()), (vec!["etc".to_owned()], vec![]));
}

#[test]
#[ignore = "needs PowerShell and Wine: run scripts/test"]
fn a_runtime_folder_that_differs_from_build_json_is_mended() {
    let machine = Machine::running(&CLEAN);
    let bin = machine.runtime_dir(&CLEAN).join("bin");
    let built = fs::read(bin.join("host-local.exe")).unwrap();
    fs::write(bin.join("host-local.exe"), "from before the tag moved").unwrap();
    assert_mentions(&machine.install(&CLEAN, "").succeeds(), "To fill: ");
    assert!(fs::read(bin.join("host-local.exe")).unwrap() == built);

    // Without the .tar.gz, the agent extracts the image again. A pod's shim goes on running.
    let shim = Leftover::at(bin.join("containerd-shim-runhcs-v1.exe"));
    assert_mentions(&machine.install(&CLEAN.without(&[GZ]), "").succeeds(), "To clear: ");
    assert!(machine.programs(&CLEAN) == ["host-local.exe"] && shim.is_running());

    // The agent finds another image under the build's name.
    let other = CLEAN.without(&[GZ]).edited(|report| report["image_files"][0]["sha256"] = json!(sha256("other")));
    let output = machine.install(&other, "").fails_with("these files are not this build's: bin/host-local.exe");
    assert!(!output.contains("Steady"), "{output}");
    assert_eq!(machine.programs(&CLEAN), ["host-local.exe"]);
}

#[test]
#[ignore = "needs PowerShell and Wine: run scripts/test"]
fn an_old_agent_gets_the_path_that_it_needs_and_a_rollback_takes_it_away() {
    let release = |version: &str| {
        CLEAN.edited(|report| {
            report["version"] = json!(format!("{version}+rke2r1"));
            report["runtime_image"] = json!(format!("rancher/rke2-runtime:{version}-rke2r1-windows-amd64"));
        })
    };
    let machine = Machine::new();
    let environment = machine.service_file("environment");
    fs::write(&environment, "RKE2_TOKEN=hush\nPath=C:\\Windows").unwrap();
    machine.install(&release("v1.28.9"), "-NoWait").succeeds();
    machine.install(&release("v1.29.3"), "-NoWait").succeeds();
    let with_bin = format!("RKE2_TOKEN=hush\nPATH=;{};C:\\Windows", machine.path("rke2/bin").display());
    assert_eq!(fs::read_to_string(&environment).unwrap(), with_bin);
    assert!(!fs::read_to_string(machine.path("rke2/installer/last.json")).unwrap().contains("hush"));

    machine.install(&CLEAN, "-Rollback -NoWait").succeeds();
    assert_eq!(fs::read_to_string(&environment).unwrap(), "RKE2_TOKEN=hush\nPath=C:\\Windows");
}

#[test]
#[ignore = "needs PowerShell and Wine: run scripts/test"]
fn a_service_that_exists_says_where_things_are() {
    let build = &*CLEAN;
    let machine = Machine::new();
    let [exe, config, data] = ["opt/rke2.exe", "opt/other.yaml", "opt/state"].map(|path| machine.path(path));
    let image = format!("docker.io/{}", build.value("runtime_image"));
    let command_line = format!("{exe:?} agent --config {config:?} --data-dir={data:?} --runtime-image {image}");
    fs::write(machine.service_file("command-line"), command_line).unwrap();

    assert_mentions(&machine.install(build, "").succeeds(), "Installed");
    assert_eq!(machine.take_calls(), ["start rke2"]);
    assert_eq!(machine.names(""), ["etc", "opt"]);
    assert_eq!(machine.names("opt/state/agent/images"), [ZST]);
}

#[test]
#[ignore = "needs PowerShell and Wine: run scripts/test"]
fn values_from_a_build_stay_text() {
    let text = "v1'; \"$(New-Item ran)\" `n {0}";
    let build = CLEAN.edited(|report| report["version"] = json!(text));
    let machine = Machine::new();
    assert_mentions(&machine.install(&build, "").succeeds(), &format!("Installed {text}."));
    assert_mentions(&machine.install(&build, "-Rollback").succeeds(), &format!("before {text}"));
    assert!(!machine.path("ran").exists());
}
