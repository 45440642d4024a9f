//! Builds and other folders.

use std::process::Command;

use serde_json::{Value, json};

use super::{
    ARCHIVE, PROGRAM, docker_archive, gnu_gzip, patched, prose, read, release, size, their_zstd, tree, two_builds,
};
use crate::checks::kits::release::{MAIN, Release, kit, linux_image};
use crate::support::{Project, Registry, Sandbox, TestImage, decompressed, noise, run, sha256, tar_of, write_script};

#[test]
fn a_build_comes_back_byte_for_byte_at_each_level_without_a_cache() {
    for level in ["fast", "default", "best"] {
        let Project { sandbox, .. } = two_builds(&format!("--compression {level}"));
        sandbox.tool("delta old new --out d").succeeds().says(&["times smaller", "patched"]).never_says(&["warning"]);
        assert!(size(&sandbox, "d") < 20_000, "{level}: {}", size(&sandbox, "d"));
        let before = tree(&sandbox, "old");
        sandbox.tool("apply old d --out made --cache-dir none --offline").succeeds().never_says(&["warning"]);
        assert_eq!(tree(&sandbox, "made"), tree(&sandbox, "new"));
        assert_eq!(tree(&sandbox, "old"), before);
        assert!(!sandbox.path("none").exists());
    }
}

#[test]
fn the_delta_is_the_same_on_one_core_and_inspect_describes_it() {
    let Project { sandbox, .. } = two_builds("");
    let made = sandbox.tool("delta old new --out d").json();
    sandbox.wrapped(&["taskset", "1"], "delta old new --out one").succeeds();
    assert!(read(&sandbox, "d") == read(&sandbox, "one"));

    let shown = sandbox.tool("inspect d").json();
    assert_eq!((&shown["kind"], &shown["needs"], &shown["makes"]), (&"delta".into(), &made["needs"], &made["makes"]));
    for (list, side) in [("needs", "old"), ("makes", "new")] {
        let archive = shown[list].as_array().unwrap().iter().find(|file| file["name"] == ARCHIVE).unwrap();
        assert_eq!(archive["sha256"], sha256(read(&sandbox, &format!("{side}/{ARCHIVE}"))));
    }
    sandbox.tool("inspect d").succeeds().says(&["Needs old (v1.34.2+dev.", "Makes new (v1.34."]).never_says(&[ARCHIVE]);
    sandbox.tool("inspect d --verbose").succeeds().says(&[ARCHIVE]);
}

#[test]
fn subfolders_modes_and_moved_files_come_back() {
    let sandbox = Sandbox::new();
    sandbox.write("old/linux/program", noise("moved", PROGRAM));
    sandbox.write("old/gone", noise("gone", 100));
    sandbox.write("new/windows/deep/renamed", noise("moved", PROGRAM));
    sandbox.write("new/empty file", "");
    sandbox.write("new/only-looks.gz", b"\x1f\x8b and is not");
    write_script(&sandbox.path("new/linux/install.sh"), "true");
    std::fs::create_dir(sandbox.path("new/nothing")).unwrap();
    std::fs::create_dir(sandbox.path("made")).unwrap();

    sandbox.tool("delta old new --out d").succeeds();
    assert!(size(&sandbox, "d") < 2000);
    std::fs::remove_file(sandbox.path("old/gone")).unwrap();
    sandbox.tool("apply old d --out made").succeeds();
    assert_eq!(tree(&sandbox, "made"), tree(&sandbox, "new"));
}

#[test]
fn an_archive_of_others_keeps_its_bytes_where_a_checksum_file_lists_it() {
    let sandbox = Sandbox::new();
    for (side, number) in [("old", 0), ("new", 1)] {
        let archive = their_zstd(&docker_archive(&release(number), <[u8]>::to_vec));
        sandbox.write(&format!("{side}/sha256sum.txt"), format!("{}  linux/images.tar.zst\n", sha256(&archive)));
        sandbox.write(&format!("{side}/linux/images.tar.zst"), archive);
    }
    sandbox.tool("delta old new --out d").succeeds().says(&["These travel whole:\n  linux/images.tar.zst"]);
    sandbox.tool("apply old d --out made").succeeds();
    assert_eq!(tree(&sandbox, "made"), tree(&sandbox, "new"));

    sandbox.write("new/sha256sum.txt", format!("{0}  linux/images.tar.zst\n{0}  kit.json\n", sha256("other")));
    let faults = ["[checksum-mismatch] new/linux/images.tar.zst", "[file-missing] new/kit.json"];
    sandbox.tool("delta old new --out d").fails().says(&faults);

    std::fs::remove_file(sandbox.path("new/sha256sum.txt")).unwrap();
    sandbox.tool("delta old new --out d").succeeds().says(&["These are repacked", "linux/images.tar.zst"]);
    assert_eq!(sandbox.tool("apply old d --out repacked").json()["repacked"][0], "linux/images.tar.zst");

    // The next delta is made from the original, and fits a site that has either.
    sandbox.tool("delta new new --out next").succeeds();
    sandbox.tool("apply repacked next --out from-repacked").succeeds();
    sandbox.tool("apply new next --out from-original").succeeds();
    assert_eq!(tree(&sandbox, "from-repacked"), tree(&sandbox, "repacked"));
    assert_eq!(tree(&sandbox, "from-original"), tree(&sandbox, "new"));
}

#[test]
#[ignore = "needs docker-registry, cosign and user namespaces: run scripts/test"]
fn a_signed_build_is_upgraded_with_no_network_and_its_six_archives_share_what_is_new() {
    let (project, registry) = (Project::tiny_with("[[image.files]]\nto = 'bin'\npath = 'programs'"), Registry::start());
    let sandbox = &project.sandbox;
    registry.push_pause("pause:3.6");
    run(Command::new("cosign").arg("generate-key-pair").env("COSIGN_PASSWORD", "").current_dir(sandbox.path("")));
    project.edit_recipe("[image]", &format!("[image]\npause = '{}'", registry.name("pause:3.6")));
    for (side, tag) in [("old", "v1.34.2+rke2r1"), ("new", "v1.34.2+rke2r2")] {
        project.write(&format!("programs/{side}"), noise(side, PROGRAM));
        project.tool("lock").succeeds();
        project.commit();
        project.git(&format!("tag {tag}"));
        let build = format!("build-windows --release --locked --sign-key ../cosign.key --out ../{side}");
        project.tool(&build).env("COSIGN_PASSWORD", "").succeeds();
    }
    assert_eq!(tree(sandbox, "new").matches("-images.tar.").count(), 2 * 6);

    sandbox.tool("delta old new --out d").succeeds();
    assert!((PROGRAM..PROGRAM + 30_000).contains(&size(sandbox, "d")), "{}", size(sandbox, "d"));
    sandbox.wrapped(&["unshare", "-rn"], "apply old d --out made --cache-dir none").succeeds();
    sandbox.wrapped(&["unshare", "-rn"], "verify made --key cosign.pub --cache-dir none").succeeds();
    assert_eq!(tree(sandbox, "made"), tree(sandbox, "new"));
}

#[test]
#[ignore = "needs cosign and user namespaces: run scripts/test"]
fn a_signed_kit_is_upgraded_with_no_network() {
    let sandbox = Sandbox::new();
    run(Command::new("cosign").arg("generate-key-pair").env("COSIGN_PASSWORD", "").current_dir(sandbox.path("")));
    let next = Release::new().with_group("calico", "amd64", &[linux_image("mirrored-calico-node:v9", "amd64")]);
    for (side, release) in [("old", Release::new()), ("new", next)] {
        let (server, options) =
            (release.serve(), format!("--windows 2022 --sign-key cosign.key --cache-dir {side}-cache"));
        kit(&sandbox, &server, "cni: calico", &options).env("COSIGN_PASSWORD", "").succeeds();
        std::fs::rename(sandbox.path("kit"), sandbox.path(side)).unwrap();
    }
    let delta = sandbox.tool("delta old new --out d").json();
    let images = delta["makes"].as_array().unwrap().iter().find(|file| file["name"] == format!("linux-amd64/{MAIN}"));
    assert_eq!(images.unwrap()["method"], "patched");
    sandbox.tool("apply new d --out made").fails().says(&["needs old (v1."]);
    sandbox.tool("diff old new").succeeds().says(&["mirrored-calico-node"]).never_says(&["[{"]);
    assert!(size(&sandbox, "d") < 20_000, "{}", size(&sandbox, "d"));
    sandbox.wrapped(&["unshare", "-rn"], "apply old d --out made --cache-dir none").succeeds();
    sandbox.wrapped(&["unshare", "-rn"], "verify made --key cosign.pub --cache-dir none").succeeds();
    assert_eq!(tree(&sandbox, "made"), tree(&sandbox, "new"));
}

#[test]
fn a_blob_that_is_named_after_its_digest_keeps_its_bytes() {
    let sandbox = Sandbox::new();
    for (side, number) in [("old", 0), ("new", 1)] {
        let layer = their_zstd(&docker_archive(&release(number), <[u8]>::to_vec));
        sandbox.write(&format!("{side}/blobs/sha256/{}", sha256(&layer)), layer);
    }
    sandbox.tool("delta old new --out d").succeeds();
    sandbox.tool("apply old d --out made").succeeds();
    assert_eq!(tree(&sandbox, "made"), tree(&sandbox, "new"));
}

#[test]
fn a_delta_between_kits_asks_only_what_the_old_kits_tool_can_do() {
    let sandbox = Sandbox::new();
    kit(&sandbox, &Release::new().serve(), "cni: calico", "").succeeds();
    let record: Value = serde_json::from_slice(&read(&sandbox, "kit/kit.json")).unwrap();
    assert_eq!(record["deltas"]["format"], 2);
    sandbox.write("new/text.gz", gnu_gzip(&patched(&prose("text", 100_000)), 6));
    sandbox.write("old/text", prose("text", 100_000));
    std::fs::copy(sandbox.path(&format!("kit/linux-amd64/{MAIN}")), sandbox.path("new/images.tar.zst")).unwrap();
    sandbox.write("old/images.tar", decompressed(&read(&sandbox, "new/images.tar.zst")));

    let other_libraries = json!({ "format": 2, "encoders": "zstd-sys 1" });
    for (support, options, format, compresses, is_for_older_tool) in [
        (Some(record["deltas"].clone()), "", 2, true, false),
        (None, "", 1, true, true),
        (None, "--format 2", 2, true, false),
        (Some(other_libraries), "", 2, false, true),
    ] {
        let mut record = record.as_object().unwrap().clone();
        record.remove("deltas");
        record.extend(support.map(|support| ("deltas".to_owned(), support)));
        sandbox.write("old/kit.json", Value::from(record).to_string());
        let delta = sandbox.tool(&format!("delta old new --out d {options}")).json();
        assert_eq!(read(&sandbox, "d")[16], format);
        assert_eq!(delta["encoders"].is_string(), compresses);
        assert_eq!(delta["is_for_older_tool"], is_for_older_tool);
    }
}

#[test]
fn the_summaries_fit_a_screen_and_end_with_the_answer() {
    let sandbox = Sandbox::new();
    for number in 0..60 {
        for side in ["old", "new"] {
            let tar = tar_of(&[("file", side.as_bytes()), ("number", &[number])]);
            sandbox.write(&format!("{side}/kept-{number}"), [number]);
            sandbox.write(&format!("{side}/patched-{number}"), &tar);
            let name = format!("example.test/app:{number}");
            let archive = docker_archive(&[(&name, TestImage::holding(side))], <[u8]>::to_vec);
            sandbox.write(&format!("{side}/repacked-{number}.tar.zst"), their_zstd(&archive));
            sandbox.write(&format!("{side}/whole-{number}"), their_zstd(&noise(&format!("{side}{number}"), 99)));
        }
        sandbox.write(&format!("new/added-{number}"), noise("shared", 9000));
    }
    for (command, answer) in [("delta old new --out d", "Wrote d: "), ("apply old d --out made", "Made made ")] {
        let summary = sandbox.tool(command).succeeds().says(&["and 57 more"]).stdout;
        assert!(summary.lines().count() <= 24 && summary.lines().all(|line| line.len() <= 80), "{summary}");
        assert!(summary.lines().last().unwrap().starts_with(answer), "{summary}");
    }
    sandbox.tool("apply old d --out listed --verbose").succeeds().says(&["kept-59", "repacked-59"]);
}
