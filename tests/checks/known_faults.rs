//! Which of RKE2's known faults an exe or a checkout has.

use super::fixture::{ARCHIVE, BUNDLE, EXE, Exe, Report, Site, Tar, bundle};
use super::kits::release::{linux_binary, tarball};

const FELIX: &str = "warning felix-not-restarted";
const EXTRACTION: &str = "warning extracts-every-start";
const FLANNEL: &str = "warning flannel-source-vip";
const PAUSE: &str = "warning official-pause-name";

/// An exe as RKE2's own script compiles it.
fn version(version: &str) -> Exe {
    Exe::rke2().with_ldflags_recorded().stamp("version.Version", version)
}

#[track_caller]
fn doctor(exe: &Exe) -> Report {
    Site::empty().exe(exe).report(&["doctor", EXE])
}

#[test]
fn a_release_is_judged_by_its_place_on_its_branch() {
    for (release, faults) in [
        ("v1.25.16+rke2r1", &[FELIX, EXTRACTION, PAUSE][..]),
        ("v1.28.5+rke2r1", &[FELIX, EXTRACTION, PAUSE]),
        ("v1.28.8+rke2r1", &[FELIX, FLANNEL, PAUSE]),
        ("v1.31.1+rke2r2", &[FELIX]),
        ("v1.31.14+rke2r1", &[FELIX, PAUSE]),
        ("v1.34.3-rc1+rke2r1", &[PAUSE]),
        ("v1.37.0+rke2r1", &[]),
    ] {
        doctor(&version(release)).has(faults);
    }
}

#[test]
fn each_fault_names_its_mend_its_basis_and_its_source() {
    let site = Site::empty().file(BUNDLE, bundle(&Exe::rke2().with_ldflags_recorded()));
    let phrases = ["from v1.34.3+rke2r1 on", "from v1.34.11+rke2r1 on", "by the version", "rke2/issues/7440"];
    site.report(&["doctor", BUNDLE]).has(&[FELIX, PAUSE]).says(&phrases);
    doctor(&version("v1.31.1+rke2r2")).says(&["v1.32.11+rke2r1, v1.33.7+rke2r1, v1.34.3+rke2r1"]);
}

#[test]
fn a_dev_build_is_judged_by_its_content_or_else_with_doubt() {
    let dev = || version("v1.34.3+dev.1a2b3c4d");
    doctor(&dev()).has(&[PAUSE, "note felix-not-restarted"]).says(&["may have"]);
    doctor(&Exe { text: "Felix exited", ..dev() }).has(&[FELIX, PAUSE]).says(&["text in the exe"]);
    doctor(&Exe { text: "Felix exited, restarting", ..version("v1.31.1+rke2r2") }).passes();
}

#[test]
fn an_exe_as_this_tool_compiles_it_is_not_blamed_for_rke2s_archives() {
    doctor(&Exe::rke2()).has(&[FELIX]);
}

#[test]
fn another_agent_gets_only_the_go_check() {
    doctor(&Exe::other()).passes();
    doctor(&Exe::other().stamp("version.UpstreamGolang", "go1.21.5")).has(&["error go-mismatch"]);
}

#[test]
fn a_checkout_is_judged_by_its_files() {
    let files = [
        ("pkg/windows/calico.go", "Felix exited", "Felix exited, restarting", FELIX),
        (
            "Dockerfile.windows",
            "FROM scratch AS windows-runtime",
            "FROM scratch AS windows-runtime\nCOPY charts /charts",
            EXTRACTION,
        ),
        (
            "pkg/windows/flannel.go",
            "Reserving an IP on flannel HNS network",
            "Source VIP for kube-proxy was already reserved",
            FLANNEL,
        ),
        ("scripts/package-windows-images", "pause:${PAUSE_VERSION}-one", "pause:${PAUSE_VERSION}", PAUSE),
    ];
    for (file, faulty, _, code) in files {
        let mended = files.iter().fold(Site::empty(), |site, (file, _, mended, _)| site.file(file, mended));
        let report = mended.file("scripts/version.sh", "").file(file, faulty).report(&["doctor"]);
        // The stub cannot be built, and this machine is not in question.
        let others = ["project-unreadable", "git-missing", "go-not-installed", "mingw-missing", "disk-low"];
        others.into_iter().fold(report, Report::ignoring).only(code, &[&format!("judged by {file}")]);
    }
}

#[test]
fn doctor_reads_whatever_inspect_reads() {
    let binary = linux_binary("arm64");
    let site = Site::good().file("rke2", binary.bytes()).file("rke2.linux-arm64.tar.gz", tarball(&binary));
    let site = site.file("copy.tar", Tar(Vec::new()).with("bin/rke2", binary.bytes()).bytes());
    for file in ["rke2", "rke2.linux-arm64.tar.gz", "copy.tar"] {
        site.text(&["inspect", file], 0);
        assert!(site.text(&["doctor", file], 0).contains("RKE2 v1.34.2+rke2r1 for linux/arm64"), "{file}");
    }

    site.report(&["doctor", ARCHIVE]).passes();
    let archive = std::fs::read(site.path(ARCHIVE)).unwrap();
    let site = site.file("old/notes", "one").file("new/notes", "two").file(ARCHIVE, &archive[..archive.len() / 2]);
    assert!(site.report(&["doctor", ARCHIVE]).codes().contains(&"error archive-truncated".into()));
    site.text(&["delta", "old", "new", "--out", "month.delta"], 0);
    assert!(site.text(&["doctor", "month.delta"], 0).contains("apply"));
    assert!(site.text(&["doctor", "old"], 1).contains("verify"));
    assert!(site.text(&["doctor", "old/notes"], 1).contains("give a log to --log"));
}
