//! A build's programs under the exe that the node has.

use std::fs;

use serde_json::json;

use super::assert_mentions;
use super::builds::{CLEAN, EXE, EXE_ONLY, GZ, IMAGES_ONLY, PATCHED, SOUND};
use super::machine::Machine;

const DROP_INS: &str = "etc/config.yaml.d";

#[test]
#[ignore = "needs PowerShell and Wine: run scripts/test"]
fn a_patch_needs_no_drop_in_and_ends_when_the_exe_is_replaced() {
    let machine = Machine::running(&CLEAN);
    machine.run_with_calico("[containerd.exe], [kubelet.exe], [calico-node.exe, -felix]");
    let output = machine.install(&SOUND, "-ImagesOnly").succeeds();
    assert_mentions(&output, "Steady: calico-node.exe -felix");
    machine.assert_exe_is_from(&CLEAN);
    assert_eq!(machine.programs(&CLEAN).len(), 5);
    assert_eq!(machine.names(DROP_INS), ["programs.yaml"]);
    assert_mentions(&machine.install(&SOUND, "-ImagesOnly").succeeds(), "already installed and running");

    // An upgrade by other means.
    machine.add_archive(&PATCHED.file(GZ));
    assert_mentions(&machine.agent(&PATCHED.file(EXE), &["stage"]).succeeds(), "extracted");
    assert_eq!(machine.programs(&PATCHED), ["host-local.exe"]);

    fs::remove_file(machine.path("etc/config.yaml.d/programs.yaml")).unwrap();
    fs::remove_dir_all(machine.path("rke2/agent/etc/cni")).unwrap();
    machine.install(&SOUND, "-Rollback").succeeds();
    assert_eq!(machine.programs(&CLEAN), ["host-local.exe"]);
    assert!(machine.names("rke2/installer/runtimes").is_empty());
}

#[test]
#[ignore = "needs PowerShell and Wine: run scripts/test"]
fn a_patch_that_was_killed_is_undone_and_an_exe_ends_a_patch() {
    let machine = Machine::running(&CLEAN);
    machine.inject("power-cut");
    assert_eq!(machine.install(&SOUND, "-ImagesOnly").finish().0, None);
    assert_eq!(machine.programs(&CLEAN).len(), 5);

    let pause = "pause-image: \"example/pause:1\"\n";
    let images = SOUND.with("50-runtime-image.yaml", &format!("runtime-image: \"example/other:v1\"\n{pause}"));
    let images = images.edited(|report| report["pause_image"] = json!("example/pause:1"));
    let output = machine.install(&images, "-ImagesOnly -NoWait").succeeds();
    assert_mentions(output.split("To fill").next().unwrap(), "Put back");
    assert_mentions(&output, "It lasts until rke2.exe is upgraded.");
    assert_eq!(fs::read_to_string(machine.path(DROP_INS).join("50-pause-image.yaml")).unwrap(), pause);
    assert!(machine.runtime_dir(&CLEAN).join(".patched").exists());

    let exe_alone = CLEAN.edited(|report| report["artifacts"] = json!([EXE]));
    machine.install(&exe_alone, "").succeeds();
    assert_eq!(machine.programs(&CLEAN), ["host-local.exe"]);
}

#[test]
#[ignore = "needs PowerShell and Wine: run scripts/test"]
fn a_patch_is_refused_unless_it_fits_the_exe() {
    let machine = Machine::new();
    machine.install(&EXE_ONLY, "-ImagesOnly").fails_with("has no images");
    machine.install(&IMAGES_ONLY, "").fails_with("need an agent");
    machine.write("usr/bin/rke2.exe", "no stamps");
    machine.install(&IMAGES_ONLY, "").fails_with("does not show which runtime image");
    machine.write("usr/bin/rke2.exe", "MZ\0rancher/rke2-runtime:v1.33.6-rke2r1-windows-amd64\0");
    machine.install(&IMAGES_ONLY, "").fails_with("The exe is for Kubernetes 1.33, but the runtime image is for 1.34.");
    assert_eq!(machine.names(""), ["etc", "usr"]);
}

#[test]
#[ignore = "needs PowerShell and Wine: run scripts/test"]
fn a_drop_in_that_was_copied_by_hand_goes_but_its_pause_image_stays() {
    let machine = Machine::new();
    let pause = "pause-image: \"example/pause:1\"\n";
    machine.write("etc/config.yaml.d/50-runtime-image.yaml", &format!("runtime-image: \"example/old:v1\"\n{pause}"));
    for build in [&*EXE_ONLY, &*CLEAN] {
        machine.install(build, "-NoWait").succeeds();
        assert_eq!(machine.names(DROP_INS), ["50-pause-image.yaml", "50-runtime-image.yaml.before"]);
    }
    assert_eq!(fs::read_to_string(machine.path(DROP_INS).join("50-pause-image.yaml")).unwrap(), pause);
}
