//! The exe, the config, the list and the archives must name the same images.

use super::fixture::archive::{RUNTIME_FILES, gzip, zstd};
use super::fixture::exe::GO;
use super::fixture::{ARCHIVE, BUNDLE, EXE, Exe, Image, LIST, PAUSE, RUNTIME, Site, Tar, bundle, utf16};

const OTHER: &str = "rancher/rke2-runtime:v1.34.2-dev.1a2b3c4d-windows-amd64";
const ARCHIVE_1809: &str = "rke2-windows-1809-amd64-images.tar.zst";
const ARCHIVE_2025: &str = "rke2-windows-2025-amd64-images.tar.zst";
const DROP_IN: &str = "50-runtime-image.yaml";

fn with_pause(pause: Image) -> Vec<u8> {
    zstd(&Tar::of(&[Image::runtime(), pause]).bytes())
}

fn release() -> Site {
    Site::good()
        .file(ARCHIVE_1809, with_pause(Image::pause(17763)))
        .file(ARCHIVE_2025, with_pause(Image::pause(26100)))
        .file("rke2-windows-ltsc2022-amd64-images.tar.gz", gzip(&Tar::good().bytes()))
        .file(BUNDLE, bundle(&Exe::rke2().with_ldflags_recorded()))
        .file(LIST, format!("docker.io/{RUNTIME}\n{PAUSE}\n"))
        .file(DROP_IN, format!("runtime-image: \"{RUNTIME}\"\n"))
        .summed(&[EXE, BUNDLE, LIST, DROP_IN, ARCHIVE, ARCHIVE_1809, ARCHIVE_2025, &ARCHIVE.replace("zst", "gz")])
}

#[test]
fn a_whole_release_starts_on_each_build() {
    let site = release();
    site.verify().passes().starts(&[("1809", true), ("ltsc2022", true), ("2025", true)]);
    let text = site.text(&["verify", "-q", "."], 0) + &site.text(&["verify", "."], 0);
    assert!(
        text.starts_with("Will v1.34.2+rke2r1 start") && text.contains("8 with a checksum. No findings."),
        "{text}"
    );
}

#[test]
fn all_faults_are_reported_at_once_and_each_build_gets_its_own_answer() {
    let site = release().file(ARCHIVE_1809, "").file(ARCHIVE_2025, with_pause(Image::pause(17763)));
    let codes = ["error checksum-mismatch", "error checksum-mismatch", "error not-an-archive", "error pause-build"];
    site.verify().has(&codes).starts(&[("1809", false), ("ltsc2022", true), ("2025", false)]);
    let text = site.text(&["verify", "."], 1);
    assert!(
        text.contains(&format!("error[not-an-archive] ./{ARCHIVE_1809}\n")) && text.contains("4 errors."),
        "{text}"
    );
    let annotated = site.command(&["verify", "."]).env("GITHUB_ACTIONS", "true").output().unwrap();
    assert_eq!(String::from_utf8_lossy(&annotated.stderr).matches("::error::[").count(), 4);
}

#[test]
fn altering_any_one_name_shows_both() {
    let exe = Exe::rke2().stamp("images.DefaultRuntimeImage", OTHER);
    Site::good().exe(&exe).verify().only("error runtime-missing", &[RUNTIME, OTHER]).starts(&[("ltsc2022", false)]);
    let archive = Tar::with_runtime(Image::runtime().named(OTHER));
    Site::good().archive(&archive).verify().only("error runtime-missing", &[RUNTIME, OTHER]);
    Site::good().file(LIST, format!("{OTHER}\n{PAUSE}\n")).verify().only("error list-differs", &[RUNTIME, OTHER]);
    let respelt = format!("runtime-image: docker.io/{RUNTIME}");
    Site::good().file(DROP_IN, respelt).verify().only("error drop-in-differs", &["docker.io/rancher", EXE]);
    Site::good()
        .file(BUNDLE, bundle(&exe))
        .summed(&[EXE, BUNDLE, ARCHIVE])
        .verify()
        .only("error exe-differs", &[RUNTIME, OTHER]);
}

#[test]
fn an_exe_alone_needs_its_archive_and_archives_alone_pass() {
    let report = Site::good().without(ARCHIVE).verify();
    report
        .has(&["error runtime-missing", "error pause-missing"])
        .says(&["would try to pull"])
        .starts(&[("any", false)]);
    Site::good().without(EXE).verify().passes().starts(&[]);
    Site::good().without(EXE).file(DROP_IN, format!("runtime-image: {OTHER}")).verify().has(&["error runtime-missing"]);
}

#[test]
fn the_go_stamp_must_be_the_go_that_built_it() {
    for exe in [Exe::rke2(), Exe::rke2().with_ldflags_recorded()] {
        let verify = |go| Site::good().exe(&exe.clone().stamp("version.UpstreamGolang", go)).verify();
        verify("go1.21.5").only("error go-mismatch", &["go1.21.5", &GO]).starts(&[("ltsc2022", false)]);
        verify("go").only("error go-mismatch", &["demands go,"]);
        verify("").only("error go-mismatch", &["none was stamped"]);
        // Releases without the check ignore the stamp.
        let unchecked = Exe { checks_go: false, ..exe.clone() }.stamp("version.UpstreamGolang", "go1.21.5");
        Site::good().exe(&unchecked).verify().passes();
    }
}

#[test]
fn an_exe_must_be_readable_and_stamped() {
    Site::good().file(EXE, "<html>").verify().only("error exe-unreadable", &["HTML"]);
    Site::good().file(EXE, &Exe::rke2().bytes()[..99_999]).verify().only("error exe-unreadable", &["cut short"]);
    Site::good().exe(&Exe::rke2().stamp("images.DefaultRuntimeImage", "")).verify().has(&["error exe-unstamped"]);
    let empty = gzip(&Tar(vec![]).with("bin/rke2", "").bytes());
    Site::good()
        .file(BUNDLE, empty)
        .summed(&[EXE, BUNDLE, ARCHIVE])
        .verify()
        .only("error exe-unreadable", &["bin/rke2.exe"]);
}

#[test]
fn an_image_whose_use_cannot_be_told_is_not_guessed() {
    let exe = Exe::other().stamp("images.DefaultPauseImage", "acme/sandbox:1");
    let site =
        Site::good().exe(&exe).archive(&Tar::of(&[Image::runtime(), Image::pause(20348).named("acme/sandbox:1")]));
    let report = site.verify().only("warning exe-unknown", &["acme/sandbox:1"]);
    assert!(report.0["nodes"][0]["starts"].is_null());
    site.verify_with("pause-image: acme/sandbox:1").passes().starts(&[("ltsc2022", true)]);
}

#[test]
fn the_config_overrides_the_runtime_image() {
    let other = || Site::good().archive(&Tar::with_runtime(Image::runtime().named(OTHER)));
    other().verify_with(&format!("runtime-image: ' {OTHER} '")).passes();
    other()
        .file("etc/config.yaml.d/9.yml", utf16(&format!("runtime-image: {OTHER}\n")))
        .verify_with("runtime-image: a/b:v1")
        .passes();
    Site::good().verify_with(&format!("runtime-image: {OTHER}")).only("error runtime-missing", &["config.yaml", OTHER]);
    for rejected in ["rancher/rke2-runtime:latest", "rancher/rke2-runtime:v1.34.2+rke2r1"] {
        Site::good().verify_with(&format!("runtime-image: {rejected}")).only("error image-rejected", &["runtime"]);
    }
    let pinned = format!("runtime-image: {RUNTIME}@sha256:{}", "a".repeat(64));
    Site::good().verify_with(&pinned).only("error runtime-missing", &["by digest"]);
}

#[test]
fn registries_are_applied_as_rke2_applies_them() {
    Site::good().verify_with("system-default-registry: depot.example").passes();
    Site::good()
        .verify_with("system-default-registry: depot.example/k8s")
        .has(&["error runtime-missing", "error registry-rejected"])
        .says(&["/k8s/rancher"]);
    Site::good().verify_with(&format!("runtime-image: depot.example/{RUNTIME}")).passes();
    let pause = format!("pause-image: depot.example/{PAUSE}");
    Site::good().verify_with(&pause).has(&["error pause-name"]);
    Site::good().verify_with(&format!("{pause}\nairgap-extra-registry: [depot.example]")).passes();
    // RKE2 drops the registry of a compiled-in name. Another agent keeps it.
    let hosted =
        |exe: Exe| Site::good().exe(&exe.stamp("images.DefaultRuntimeImage", &format!("depot.example/{RUNTIME}")));
    hosted(Exe::rke2()).verify().passes();
    hosted(Exe::other()).verify().has(&["error runtime-missing"]);
    let prime = Exe::rke2().stamp("images.DefaultRegistry", "depot.example");
    Site::good()
        .exe(&prime)
        .verify()
        .has(&["error runtime-missing", "error pause-name"])
        .says(&["depot.example/rancher"]);
}

#[test]
fn a_pause_image_under_another_name_gets_the_line_that_mends_it() {
    for tag in ["3.6-amd64-windows-10.0.20348.169", "i-was-a-digest"] {
        let name = format!("rancher/mirrored-pause:{tag}");
        let site = Site::good().archive(&Tar::of(&[Image::runtime(), Image::pause(20348).named(&name)]).docker_only());
        let site = site.file(LIST, format!("{RUNTIME}\n{PAUSE}\n"));
        let report = site.verify().only("error pause-name", &[PAUSE, &name]);
        let line = report.0["findings"][0]["fix"].as_str().unwrap().lines().last().unwrap();
        assert_eq!(line, format!("pause-image: \"docker.io/{name}\""));
        site.verify_with(line).passes().starts(&[("ltsc2022", true)]);
    }
}

#[test]
fn the_pause_image_must_be_there_for_the_nodes_build() {
    let no_pause = || Site::good().archive(&Tar::of(&[Image::runtime()]));
    no_pause().verify().only("error pause-missing", &[PAUSE]);
    no_pause().exe(&Exe::other().stamp("images.DefaultPauseImage", "")).verify().passes();
    let mislabelled = Site::good().file(ARCHIVE_2025, with_pause(Image::pause(20348)));
    mislabelled
        .verify()
        .only("error pause-build", &[ARCHIVE_2025, "20348"])
        .starts(&[("ltsc2022", true), ("2025", false)]);
    mislabelled.without(EXE).verify().has(&["error pause-build"]);
    Site::good()
        .file(ARCHIVE, with_pause(Image::new(PAUSE, "linux", &["pause"])))
        .verify()
        .only("error pause-build", &["linux"]);
    let on = |build| Site::good().report(&["verify", ".", "--windows", build]);
    on("1809").only("error pause-build", &["10.0.20348.100", "17763"]).starts(&[("1809", false)]);
    on("2025").has(&["warning pause-build"]).starts(&[("2025", true)]);
}

#[test]
fn one_tag_must_not_have_two_contents_on_one_node() {
    let rebuilt = Tar::of(&[Image::runtime_of(&[&["bin/new.exe"], &RUNTIME_FILES[..]].concat())]);
    Site::good()
        .file("old/extra.tar", rebuilt.bytes())
        .verify()
        .only("error tag-conflict", &[RUNTIME, ARCHIVE, "extra.tar"]);
    let twice = Tar::of(&[Image::runtime(), Image::pause(20348), Image::pause(20348).layer(&["Files/b"], gzip)]);
    Site::good().archive(&twice.docker_only()).verify().only("error tag-conflict", &[PAUSE]);
    let place = |name| format!("agent/images/{name}");
    let both = Site::empty().file(&place(ARCHIVE), with_pause(Image::pause(20348)));
    both.file(&place(ARCHIVE_1809), with_pause(Image::pause(17763))).verify().only("error tag-conflict", &[PAUSE]);
}

#[test]
fn lists_may_name_only_what_the_archives_hold() {
    let list = format!("# images\n{RUNTIME}\n\n{PAUSE}\nrancher/pause:3.6-a\nrancher/pause:3.6-b");
    let report = Site::good().file(LIST, utf16(&list)).verify().has(&["error image-missing"; 2]);
    report.says(&["3.6-a", "3.6-b"]).starts(&[("ltsc2022", true)]);
    Site::good().file(LIST, format!("{RUNTIME}\n{PAUSE}\nNot A Name")).verify().only("error list-invalid", &["line 3"]);
    Site::good().file("agent/images/pull.txt", PAUSE).verify().has(&["warning list-in-images-folder"]);
}

#[test]
fn linux_archives_must_hold_what_their_list_and_the_site_need() {
    let linux = |name| Image::new(name, "linux", &["charts/a", "bin/a"]);
    let images = [linux("rancher/rke2-runtime:v1.34.2-rke2r1"), linux("rancher/rke2-cloud-provider:v1")];
    let core = || Site::empty().file("rke2-images-core.linux-amd64.tar", Tar::of(&images).bytes());
    core().verify_with("cni: none\nenable-servicelb: false").passes();
    core().verify_with("cni: none\nenable-servicelb: true").only("error image-missing", &["klipper-lb"]);
    let list = "rancher/rke2-cloud-provider:v1\nrancher/klipper-lb:v2\n";
    core().file("rke2-images-core.linux-amd64.txt", list).verify().only("error image-missing", &["klipper-lb:v2"]);
}

#[test]
fn paths_that_give_nothing_to_check_are_said_so() {
    assert!(Site::empty().text(&["verify", "."], 1).contains("nothing to verify"));
    let text = Site::empty().text(&["verify", "one", "two"], 1);
    assert!(text.contains("cannot read one") && text.contains("cannot read two"), "{text}");
    Site::good().file("a.md", "").report(&["verify", ARCHIVE, "a.md"]).has(&["warning file-unchecked"]);
    let site = Site::good();
    std::os::unix::fs::symlink("gone", site.path("more.tar")).unwrap();
    site.verify().only("error file-unreadable", &["more.tar"]);
}
