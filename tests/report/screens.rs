//! Every summary ends with its answer and fits a screen, for a kit of a real size.

use crate::checks::fixture::{Image, Tar};
use crate::checks::kits::release::{MAIN, Release, linux_image};
use crate::support::{Project, Sandbox};

fn name(number: usize) -> String {
    format!("mirrored-sig-storage-csi-driver-{number}:v2.13.0-build20260101")
}

/// The release has about 60 images for the site, which brings 30 images and 30 files of its own.
fn large_kit() -> Sandbox {
    let sandbox = Sandbox::new();
    let mut calico: Vec<Image> = (0..52).map(|number| linux_image(&name(number), "amd64")).collect();
    calico.push(linux_image("mirrored-calico-node:v3", "amd64"));
    Release::new().with_group("calico", "amd64", &calico).copy_to(&sandbox, "release", |_| true);
    sandbox.write("config.yaml", "cni: calico");
    let mut command = String::from("--offline kit release --site config.yaml --windows ltsc2022 --no-tool --out kit");
    for number in 0..30 {
        let image = linux_image(&format!("app-{number}:v1"), "amd64");
        sandbox.write(&format!("app-{number}.tar"), Tar::of(&[image]).bytes());
        sandbox.write(&format!("notes/{number}.txt"), "A note.");
        command += &format!(" --images app-{number}.tar");
    }
    sandbox.tool(&format!("{command} --file notes")).succeeds().fits_and_ends_with("is written and verified: ");
    sandbox
}

#[test]
fn a_sound_kit_gets_short_answers_and_verbose_has_the_rest() {
    let sandbox = large_kit();
    let archive = format!("inspect kit/linux-amd64/{MAIN}");
    for (command, answer, detail) in [
        ("inspect kit", "A kit for v1.34.2+rke2r1: ", name(51)),
        (&archive, "An archive of 59 images for linux/amd64", name(51)),
        ("seal kit", "Listed in kit/sha256sum.txt: ", "files/notes/9.txt".into()),
    ] {
        sandbox.tool(command).succeeds().fits_and_ends_with(answer).says(&["--verbose"]).never_says(&[&detail]);
        sandbox.tool(command).arg("--verbose").succeeds().says(&[answer, &detail]);
    }
    for command in ["verify kit", "doctor kit", "doctor kit/kit.json"] {
        sandbox.tool(command).succeeds().fits_and_ends_with("No findings.");
    }
    sandbox.tool("cache").succeeds().fits_and_ends_with(" in /");
    sandbox.tool("cache clean").succeeds().fits_and_ends_with("Freed ");
}

#[test]
fn many_findings_are_counted_and_no_code_is_hidden() {
    let sandbox = large_kit();
    for number in 0..30 {
        sandbox.write(&format!("kit/files/notes/{number}.txt"), "Another note.");
    }
    sandbox.write(&format!("kit/linux-amd64/{MAIN}"), "Cut short.");
    let report = sandbox.tool("verify kit --json").fails().json();
    let findings = report["findings"].as_array().unwrap();
    let codes = Vec::from_iter(findings.iter().map(|finding| finding["code"].as_str().unwrap()));
    assert!(findings.len() > 30);
    for command in ["verify kit", "doctor kit"] {
        sandbox.tool(command).fails().fits_and_ends_with(" errors").says(&codes).says(&["--verbose also shows: "]);
        let all = sandbox.tool(command).arg("--verbose").fails().stdout;
        assert_eq!(all.matches("\n  fix: ").count(), findings.len());
    }
}

#[test]
#[ignore = "needs script"]
fn a_long_error_fits_a_terminal_and_keeps_its_hint() {
    let sandbox = Sandbox::new();
    sandbox.write("list.txt", (0..60).map(|number| name(number) + "\n").collect::<String>());
    let run = sandbox.wrapped(&["sh", "-c", r#"script -qec "'$0' $*" /dev/null"#], "airgap --offline --quiet list.txt");
    run.env("NO_COLOR", "1").fails().fits_and_ends_with("hint: ").says(&["60 images", "which --verbose lists"]);
    sandbox.tool("airgap --offline --verbose list.txt").fails().says(&[&name(0), &name(59)]);
}

#[test]
fn a_build_and_its_plan_end_with_their_answers() {
    let project = Project::tiny();
    project.tool("plan").succeeds().fits_and_ends_with("A build would write 9 files");
    project.tool("build-windows").succeeds().fits_and_ends_with("Built: ").says(&["rke2-windows-amd64.exe  "]);
    project.tool("build-windows --verbose").succeeds().says(&["  sha256sum-amd64.txt  "]);
    project.tool("lock").succeeds().fits_and_ends_with("0 downloads and 0 images");
}
