//! Will a Linux node start from these files?

use std::fs;

use super::release::{CALICO, CORE, MAIN, Release, TARBALL, kit, linux_binary, tarball};
use super::{answers, verify};
use crate::checks::fixture::archive::zstd;
use crate::checks::fixture::{ARCHIVE, CHECKSUMS, EXE, Exe, Tar, utf16};
use crate::support::Sandbox;

/// These files of the release and its checksums in the folder `in`, as an operator downloads them.
pub fn downloaded(release: &Release, names: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    release.copy_to(&sandbox, "in", |name| name == CHECKSUMS || names.contains(&name));
    sandbox.write("calico.yaml", "cni: calico");
    sandbox
}

#[test]
fn a_binary_shows_its_stamps_however_it_was_linked() {
    let env = vec![("GOOS", "linux"), ("CGO_ENABLED", "1")];
    let as_released = Exe { env, ldflags: "-s -w -linkmode=external -extldflags=-static", ..linux_binary("amd64") };
    let sandbox = Sandbox::new();
    for (binary, platform) in [(as_released, "amd64"), (linux_binary("arm64"), "arm64")] {
        sandbox.write("rke2", binary.bytes());
        sandbox.write(TARBALL, tarball(&binary));
        for file in ["rke2", TARBALL] {
            let facts = sandbox.tool(&format!("inspect {file}")).json();
            let stamps = ["linux", "version", "runtime_image"].map(|key| facts[key].as_str().unwrap());
            assert_eq!(stamps, [platform, "v1.34.2+rke2r1", "rancher/rke2-runtime:v1.34.2-rke2r1"]);
            assert_eq!(facts["server_images"][0], "rancher/hardened-etcd:v3.6.5");
        }
    }
    sandbox.write("rke2", &linux_binary("arm64").bytes()[..100_000]);
    sandbox.tool("inspect rke2").fails().says(&["Linux program"]);
}

#[test]
fn canals_images_do_not_serve_a_calico_site() {
    let release = Release::new();
    let sandbox = downloaded(&release, &[TARBALL, MAIN]);
    assert_eq!(answers(&verify(&sandbox, "in").has(&["note site-unknown", "note lists-missing"])), "amd64 true");
    assert_eq!(
        answers(&verify(&sandbox, &format!("in/{MAIN} --config calico.yaml")).has(&["error cni-missing"])),
        "amd64 false"
    );
    assert_eq!(answers(&verify(&sandbox, &format!("in/{MAIN}")).passes()), "amd64 null");
    release.copy_to(&sandbox, "in/lists", |name| name.ends_with(".linux-amd64.txt"));
    verify(&sandbox, "in --config calico.yaml").only("error cni-missing", &["calico-operator", "`cni` names calico"]);
    release.copy_to(&sandbox, "in", |name| name == CALICO);
    verify(&sandbox, "in --config calico.yaml").passes();
    sandbox.write("harvester.yaml", "cni: calico\ncloud-provider-name: harvester");
    verify(&sandbox, "in --config harvester.yaml").only("error image-missing", &["harvester-cloud-provider"]);

    let core_only = downloaded(&release.clone().with(MAIN, release.0[CORE].clone()), &[TARBALL, MAIN]);
    verify(&core_only, "in").has(&["error cni-missing", "note lists-missing"]);
}

#[test]
fn files_of_two_releases_and_a_newer_agent_are_caught() {
    let other = linux_binary("amd64").stamp("images.DefaultRuntimeImage", "rancher/rke2-runtime:v1.34.3-rke2r1");
    let mixed = downloaded(&Release::new().with(TARBALL, tarball(&other)), &[TARBALL, MAIN]);
    assert_eq!(verify(&mixed, "in").says(&["v1.34.3", "v1.34.2"]).codes()[0], "error release-mixed");

    for (version, code, answer) in [
        ("v1.35.0+rke2r1", "error agent-newer", "amd64 true, ltsc2022 false"),
        ("v1.34.3+rke2r1", "warning agent-newer", "amd64 true, ltsc2022 true"),
        ("v1.33.0+rke2r1", "warning release-mixed", "amd64 true, ltsc2022 true"),
    ] {
        let exe = Exe::rke2().stamp("version.Version", version).bytes();
        let release = Release::new().with(EXE, exe).with(ARCHIVE, zstd(&Tar::good().bytes()));
        let sandbox = downloaded(&release, &[TARBALL, MAIN, CALICO, EXE, ARCHIVE]);
        sandbox.write("canal.yaml", "");
        assert!(verify(&sandbox, "in --config canal.yaml").codes().contains(&"error cni-unsupported".into()));
        let report = verify(&sandbox, "in --config calico.yaml").says(&[version]);
        assert_eq!((report.codes()[0].as_str(), answers(&report).as_str()), (code, answer));
    }
}

#[test]
fn a_lost_file_fails_the_nodes_that_need_it() {
    let (sandbox, server) = (Sandbox::new(), Release::new().serve());
    kit(&sandbox, &server, "cni: calico", "--windows 2022").succeeds();
    for (lost, expected) in [
        ("linux-amd64/install.sh", "amd64 false, ltsc2022 true"),
        (&format!("linux-amd64/{TARBALL}"), "amd64 false, ltsc2022 true"),
        (&format!("linux-amd64/{MAIN}"), "amd64 false, ltsc2022 true"),
        (&format!("windows-ltsc2022/{EXE}"), "amd64 true, ltsc2022 false"),
        ("windows-ltsc2022/build.json", "amd64 true, ltsc2022 false"),
        ("sha256sum.txt", "amd64 false, ltsc2022 false"),
    ] {
        fs::rename(sandbox.path("kit").join(lost), sandbox.path("aside")).unwrap();
        assert_eq!(answers(&verify(&sandbox, "kit").says(&[lost, "belongs to the kit"])), expected, "{lost}");
        fs::rename(sandbox.path("aside"), sandbox.path("kit").join(lost)).unwrap();
    }
}

#[test]
fn a_folder_that_install_sh_would_mishandle_is_caught() {
    let release = Release::new();
    let groups_only = downloaded(&release, &[TARBALL, CORE, CALICO]);
    assert_eq!(verify(&groups_only, "in").says(&["installs no images"]).codes()[0], "error install-skips-images");

    let sandbox = downloaded(&release, &[TARBALL, MAIN]);
    let sums = String::from_utf8(release.0[CHECKSUMS].clone()).unwrap();
    let line = |name: &str| sums.lines().find(|line| line.ends_with(name)).unwrap().to_owned() + "\n";
    let (tarball, main) = (line(TARBALL), line(MAIN));
    for (text, expected) in [
        (format!("{tarball}{main}").replace('\n', "\r\n").into_bytes(), "note site-unknown"),
        (tarball.clone().into(), "error install-skips-images"),
        (main.clone().into(), "error install-checksum"),
        (format!("{tarball}{main}{}.sha256\n", main.trim()).into(), "error install-checksum"),
        (format!("\u{feff}{tarball}{main}").into(), "error install-checksum"),
        (format!("{}{}{main}", tarball[..64].to_uppercase(), &tarball[64..]).into(), "error install-checksum"),
        (utf16(&sums), "error install-checksum"),
    ] {
        sandbox.write(&format!("in/{CHECKSUMS}"), &text);
        assert_eq!(verify(&sandbox, "in").codes()[0], expected, "{}", String::from_utf8_lossy(&text));
    }
    sandbox.write(&format!("in/{CHECKSUMS}"), &sums);
    sandbox.write("in/calico.tar.zst", &release.0[CALICO]);
    release.copy_to(&sandbox, "in", |name| name == "rke2-images-core.linux-amd64.txt");
    let report = verify(&sandbox, "in --config calico.yaml").says(&["passes over this name", "tries to pull"]);
    assert_eq!(report.codes()[..2], ["error install-skips-images", "error cni-missing"]);
}

#[test]
fn airgap_writes_no_archive_that_install_sh_would_fail_on() {
    let sandbox = downloaded(&Release::new(), &[CORE, CALICO]);
    Release::new().copy_to(&sandbox, "out", |name| [TARBALL, CHECKSUMS].contains(&name));
    let pack = |out: &str| sandbox.tool(&format!("airgap --offline in/{CORE} in/{CALICO} --out out/{out}"));
    pack("site.tar").succeeds();
    pack(CALICO).fails().says(&["installs no images"]);
    pack(MAIN).fails().says(&["checksum-mismatch"]);
    Release::new().copy_to(&sandbox, "out", |name| name == MAIN);
    pack("rke2-images-site.linux-amd64.tar.zst").succeeds();
}
