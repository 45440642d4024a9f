//! What `inspect` reads from exes, bundles and archives.

use std::process::Command;

use serde_json::{Value, json};

use super::fixture::archive::{RUNTIME_FILES, zstd};
use super::fixture::exe::{COMMIT, GO, VERSION};
use super::fixture::{ARCHIVE, BUNDLE, EXE, Exe, Image, PAUSE, RUNTIME, Site, Tar, bundle};
use crate::support::run;

fn inspect(exe: &Exe) -> Value {
    Site::empty().exe(exe).report(&["inspect", EXE]).0
}

fn expected(file: &str, kind: &str) -> Value {
    json!({
        "format": 1, "file": file, "kind": kind, "rke2": true,
        "version": VERSION, "commit": COMMIT, "go": *GO, "go_demanded": *GO,
        "runtime_image": RUNTIME, "pause_image": PAUSE, "registry": "docker.io",
        "data_dir": "v1.34.2-rke2r1-windows-amd64-87daf12edaea", "unknown": [],
    })
}

#[test]
fn a_stripped_exe_tells_the_same_with_and_without_recorded_ldflags() {
    for exe in [Exe::rke2(), Exe::rke2().with_ldflags_recorded()] {
        assert_eq!(inspect(&exe), expected(EXE, "exe"));
        let site = Site::empty().file(BUNDLE, bundle(&exe));
        assert_eq!(site.report(&["inspect", BUNDLE]).0, expected(BUNDLE, "bundle"));
    }
}

#[test]
#[ignore = "needs MinGW: run scripts/test"]
fn so_does_one_that_mingw_linked_and_stripped() {
    let env = vec![("CGO_ENABLED", "1"), ("CC", "x86_64-w64-mingw32-gcc")];
    let exe = Exe { env, ldflags: "-w -linkmode=external", ..Exe::rke2() };
    let site = Site::empty().exe(&exe);
    run(Command::new("x86_64-w64-mingw32-strip").arg(site.path(EXE)));
    assert!(exe.bytes().windows(5).any(|text| text == b"Mingw"));
    assert_eq!(site.report(&["inspect", EXE]).0, expected(EXE, "exe"));
}

#[test]
fn compiled_in_defaults_are_not_taken_for_stamps() {
    let facts = inspect(&Exe { stamps: Default::default(), ..Exe::rke2() });
    for field in ["version", "commit", "go_demanded", "runtime_image", "pause_image", "data_dir"] {
        assert!(facts[field].is_null(), "{facts}");
    }
}

#[test]
fn a_registry_that_cannot_be_read_is_not_reported_as_docker_hub() {
    let with = |registry: &str| Exe::rke2().stamp("images.DefaultRegistry", registry);
    let facts = inspect(&with("https://depot.test"));
    assert_eq!((&facts["registry"], &facts["unknown"]), (&Value::Null, &json!(["registry"])));
    assert_eq!(inspect(&with("depot.test").stamp("images.DefaultEtcdImage", "1.2.3"))["registry"], "depot.test");

    let exe = with("depot.test:5000/team");
    assert_eq!(inspect(&exe)["registry"], "depot.test:5000/team");
    assert!(Site::empty().exe(&exe).text(&["verify", EXE], 1).contains("is not a bare host, so it exits at start"));
}

#[test]
fn names_of_the_users_choosing_are_read_where_that_is_certain() {
    let custom = |exe: Exe| exe.stamp("images.DefaultRuntimeImage", "acme/files:v2");
    let both = |exe: Exe| custom(exe).stamp("images.DefaultPauseImage", "acme/sandbox:v1");
    assert_eq!(inspect(&custom(Exe::rke2()))["runtime_image"], "acme/files:v2");
    assert_eq!(inspect(&both(Exe::rke2().with_ldflags_recorded()))["pause_image"], "acme/sandbox:v1");
    assert_eq!(inspect(&both(Exe::rke2()))["unknown"], json!(["runtime_image", "pause_image", "data_dir"]));
    let text = Site::empty().exe(&both(Exe::rke2())).text(&["inspect", EXE], 0);
    assert!(
        text.contains("Runtime image  unknown\n") && text.contains(&format!("Version        {VERSION}\n")),
        "{text}"
    );
}

#[test]
fn an_archive_shows_its_images_and_the_runtime_files() {
    let site = Site::empty().archive(&Tar::good());
    let report = site.report(&["inspect", ARCHIVE]).0;
    assert_eq!((&report["compression"], &report["zstd_window"]), (&json!("zstd"), &json!(32 << 20)));
    assert_eq!(report["layouts"], json!(["docker", "oci"]));
    let [runtime, pause] = report["images"].as_array().unwrap().as_slice() else { panic!("{report}") };
    assert_eq!(runtime["names"], json!([format!("docker.io/{RUNTIME}")]));
    assert_eq!(runtime["size"], Image::runtime().layers[0].len());
    let paths: Vec<_> = runtime["files"].as_array().unwrap().iter().map(|file| &file["path"]).collect();
    assert_eq!(paths, RUNTIME_FILES);
    assert_eq!((&pause["platform"], &pause["os_version"]), (&json!("windows/amd64"), &json!("10.0.20348.100")));
    assert_eq!((&pause["layers"], &pause["files"]), (&json!(2), &Value::Null));
    assert!(site.text(&["inspect", ARCHIVE], 0).contains("bin/containerd.exe"));
    let text = site.text(&["inspect", "-v", ARCHIVE], 0);
    assert!(text.contains("windows/amd64 10.0.20348.100") && text.contains("bin/kubelet.exe"), "{text}");
}

#[test]
fn names_from_an_archive_cannot_start_a_line_of_their_own() {
    let site = Site::empty().archive(&Tar::with_runtime(Image::runtime_of(&["bin/a\n::error::b", "charts/"])));
    assert!(site.text(&["inspect", "-v", ARCHIVE], 0).contains("bin/a\\n::error::b"));
}

#[test]
fn other_files_are_named_for_what_they_are() {
    let arm = Exe { env: vec![("GOARCH", "arm64")], ..Exe::rke2() };
    for (name, bytes, is) in [
        ("rke2", b"\x7fELF\x02\x01".to_vec(), "starts like a Linux program"),
        ("rke2.exe", arm.bytes(), "arm64"),
        ("rke2.exe", b"<!doctype html>".to_vec(), "HTML"),
        ("a.tar", Vec::new(), "empty"),
        ("a.tar", Tar(vec![]).with("a", "b").bytes(), "no list of images"),
        ("a.tar.zst", zstd(&Tar::good().pieces()[..4].concat()), "cut short"),
    ] {
        let text = Site::empty().file(name, bytes).text(&["inspect", name], 1);
        assert!(text.contains(&format!("cannot inspect {name}")) && text.contains(is), "{text}");
    }
}
