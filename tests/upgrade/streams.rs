//! Deflate streams that other programs wrote.

use std::process::Command;

use super::{docker_archive, gnu_gzip, patched, prose, read, size, tree};
use crate::support::{Project, Registry, Sandbox, TestImage, crane, gzip, run, sha256, tar_of};

/// Makes the delta `d` from `old` to `new`, checks that it gives the same files, and returns its size.
fn round_trip(sandbox: &Sandbox, options: &str) -> usize {
    sandbox.tool(&format!("delta old new --out d {options}")).succeeds().never_says(&["warning"]);
    sandbox.tool("apply old d --out made").succeeds().never_says(&["warning", "other bytes"]);
    assert_eq!(tree(sandbox, "made"), tree(sandbox, "new"));
    std::fs::remove_dir_all(sandbox.path("made")).unwrap();
    size(sandbox, "d")
}

fn sides(size: usize) -> [(&'static str, Vec<u8>); 2] {
    [("old", prose("program", size)), ("new", patched(&prose("program", size)))]
}

#[test]
fn a_tarball_of_gnu_gzip_keeps_its_checksum_and_travels_as_differences() {
    let sandbox = Sandbox::new();
    for (level, program_size) in [(1, 300_000), (6, 4_500_000), (9, 300_000)] {
        for (side, program) in sides(program_size) {
            let tarball = gnu_gzip(&tar_of(&[("bin/program", &program)]), level);
            sandbox.write(&format!("{side}/sha256sum.txt"), format!("{}  tools.tar.gz\n", sha256(&tarball)));
            sandbox.write(&format!("{side}/tools.tar.gz"), tarball);
        }
        let delta = round_trip(&sandbox, "");
        assert!(delta < 2500, "level {level}: {delta}");
    }
    assert!(round_trip(&sandbox, "--exact") < 2500);
    let facts = sandbox.tool("inspect d").json();
    assert_eq!((&facts["delta_format"], &facts["makes"][1]["method"]), (&2.into(), &"patched".into()));

    assert!(round_trip(&sandbox, "--format 1") > size(&sandbox, "new/tools.tar.gz") / 2);
    sandbox.tool("inspect d").succeeds().says(&["Format 1", "These travel whole:\n  tools.tar.gz"]);
}

#[test]
fn a_compressor_without_a_model_and_odd_files_come_back() {
    let sandbox = Sandbox::new();
    for (side, text) in sides(300_000) {
        let member = gnu_gzip(&text, 6);
        sandbox.write(&format!("{side}/unknown.gz"), gzip(&text));
        sandbox.write(&format!("{side}/members.gz"), text.chunks(70_000).flat_map(gzip).collect::<Vec<_>>());
        sandbox.write(&format!("{side}/padded.gz"), [&member[..], &[0; 100]].concat());
        sandbox.write(&format!("{side}/cut.gz"), &member[..member.len() / 2]);
        let damaged = [&member[..9000], b"damage", &member[9000..]].concat();
        let cut_layer = &gnu_gzip(&tar_of(&[("text", &text)]), 6)[..30_000];
        sandbox.write(&format!("{side}/odd.tar"), tar_of(&[("damaged.gz", &damaged), ("cut.tgz", cut_layer)]));
    }
    round_trip(&sandbox, "");
}

#[test]
fn layers_inside_a_tarball_are_opened_and_the_delta_is_the_same_on_one_core() {
    let sandbox = Sandbox::new();
    for (side, program) in sides(600_000) {
        let archive = docker_archive(&[("example.test/a:1", TestImage::holding(program))], |layer| gnu_gzip(layer, 6));
        sandbox.write(&format!("{side}/images.tar.gz"), gnu_gzip(&archive, 6));
    }
    let delta = round_trip(&sandbox, "");
    assert!(delta < 3000, "{delta}");
    sandbox.wrapped(&["taskset", "1"], "delta old new --out one").succeeds();
    assert!(read(&sandbox, "d") == read(&sandbox, "one"));
}

#[test]
fn the_debug_data_of_go_programs_travels_as_differences() {
    let project = Project::tiny();
    let sandbox = &project.sandbox;
    for system in ["linux", "windows"] {
        for (side, more) in [("old", ""), ("new", "println(len(os.Environ()))")] {
            project
                .write("agent/main.go", format!("package main\nimport \"os\"\nfunc main() {{ {more}\nos.Exit(0) }}"));
            let mut go = Command::new("go");
            go.current_dir(project.root.join("agent")).envs([("GOOS", system), ("CGO_ENABLED", "0")]);
            run(go.args(["build", "-trimpath", "-buildvcs=false", "-o"]).arg(sandbox.path("program")));
            let layer = gnu_gzip(&tar_of(&[("program", &read(sandbox, "program"))]), 1);
            sandbox.write(&format!("{side}/layers.tar"), tar_of(&[("layer", &layer)]));
            sandbox.write(&format!("{side}-{system}"), read(sandbox, "program"));
        }
        sandbox.tool(&format!("delta old-{system} new-{system} --out closed --format 1")).succeeds();
        let opened = round_trip(sandbox, "");
        assert!(opened * 8 < size(sandbox, "closed"), "{system}: {opened} and {}", size(sandbox, "closed"));
    }
}

#[test]
#[ignore = "needs docker-registry and skopeo: run scripts/test"]
fn layers_of_crane_and_skopeo_keep_their_digests() {
    let sandbox = Sandbox::new();
    let registry = Registry::start();
    for (side, program) in sides(1_500_000) {
        let layer = sandbox.write("layer.tar", tar_of(&[("program", &program)]));
        let names = ["crane", "skopeo"].map(|tool| registry.name(&format!("{tool}:{side}")));
        run(crane().args(["append", "--oci-empty-base", "-t", &names[0], "-f"]).arg(&layer));
        run(crane().args(["mutate", &names[0], "--set-platform", "linux/amd64"]));
        let layer = sandbox.write("layer.tar", tar_of(&[("other", &program)]));
        let mut skopeo = Command::new("skopeo");
        skopeo.args(["--insecure-policy", "copy", "--dest-tls-verify=false", "--dest-compress"]);
        run(skopeo.arg(format!("tarball:{}", layer.display())).arg(format!("docker://{}", names[1])));
        sandbox.write("list.txt", names.join("\n"));
        sandbox.tool(&format!("airgap list.txt --keep-digests --out {side}/images.tar.zst")).succeeds();
    }
    let delta = round_trip(&sandbox, "");
    assert!(delta < 6000, "{delta}");
}
