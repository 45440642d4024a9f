//! Checksum files, their signatures, and the names that RKE2's installer reads.

use std::process::Command;

use super::fixture::{ARCHIVE, BUNDLE, CHECKSUMS, EXE, Exe, Report, Site, Tar, bundle, utf16};

const ALL: [&str; 3] = [EXE, BUNDLE, ARCHIVE];
const SIGNATURE: &str = "sha256sum-amd64.txt.sig";

fn site() -> Site {
    Site::good().file(BUNDLE, bundle(&Exe::rke2()))
}

#[track_caller]
fn verify_sums(change: impl FnOnce(String) -> String) -> Report {
    let site = site();
    let sums = change(site.sums(&ALL));
    site.file(CHECKSUMS, sums).verify()
}

#[test]
fn every_listed_file_that_is_here_is_compared() {
    let site = site().file("install.ps1", "one").summed(&[EXE, BUNDLE, ARCHIVE, "install.ps1"]);
    site.verify().passes();
    let site = site.without(EXE).file("install.ps1", "two");
    site.verify().only("error checksum-mismatch", &["install.ps1"]);
    let site = site.file(CHECKSUMS, format!("{}  {ARCHIVE}", "0".repeat(64)));
    site.report(&["verify", ARCHIVE]).only("error checksum-mismatch", &[ARCHIVE]);
}

#[test]
fn checksum_files_are_read_as_people_save_them() {
    verify_sums(|sums| sums.replace("  ", " *").replace('\n', "\r\n\r\n")).passes();
    verify_sums(|sums| sums.replace('\n', "\r")).passes();
    verify_sums(|sums| sums.replace("  ", "  ./")).passes();
    let site = site();
    let sums = utf16(&site.sums(&ALL));
    let report = site.file(CHECKSUMS, sums).verify().passes();
    assert!(report.0["files"].as_array().unwrap().iter().all(|file| file["has_checksum"] == true));
}

#[test]
fn the_installer_must_find_the_bundle_and_its_hash() {
    verify_sums(|sums| sums.replace("  ", "\t")).only("error checksums-malformed", &["install.ps1", "space"]);
    let longer = format!("{}  {BUNDLE}.sig\n", "0".repeat(64));
    verify_sums(|sums| longer.clone() + &sums).only("error checksums-malformed", &["comes first"]);
    verify_sums(|sums| sums + &longer).passes();
    verify_sums(|sums| format!("{sums}{}  {EXE}", "0".repeat(64))).only("error checksums-malformed", &["second time"]);
    verify_sums(|sums| sums + "SHA256 (a) = 1").only("error checksums-malformed", &["line 4"]);
    site().verify().has(&["warning checksums-missing"]);
    site().summed(&[EXE, ARCHIVE]).verify().only("error checksum-unlisted", &[BUNDLE]);
    site().summed(&[EXE, BUNDLE]).verify().only("warning checksum-unlisted", &[ARCHIVE]);
    Site::good().file("agent.tar.gz", bundle(&Exe::rke2())).verify().only("warning installer-name", &[BUNDLE]);
}

fn cosign(site: &Site, arguments: &str) {
    let mut cosign = Command::new("cosign");
    cosign
        .args(arguments.split(' '))
        .current_dir(site.path(""))
        .env("COSIGN_PASSWORD", "")
        .env("HOME", Site::empty().path(""));
    crate::support::run(&mut cosign);
}

#[test]
#[ignore = "needs cosign: run scripts/test"]
fn a_key_vouches_for_what_cosign_signed_and_for_nothing_else() {
    let site = site().summed(&ALL);
    let keys = Site::empty();
    cosign(&keys, "generate-key-pair");
    cosign(&keys, "generate-key-pair --output-key-prefix other");
    let key = |name| keys.path(name).display().to_string();
    let verify = |site: &Site, name| site.report(&["verify", ".", "--key", &key(name)]);
    verify(&site, "cosign.pub").has(&["error signature-missing"]);
    let offline = "--tlog-upload=false --use-signing-config=false --new-bundle-format=false";
    let private = key("cosign.key");
    cosign(&site, &format!("sign-blob --yes --key {private} {offline} --output-signature {SIGNATURE} {CHECKSUMS}"));
    verify(&site, "cosign.pub").passes();
    verify(&site, "other.pub").only("error signature-invalid", &["by this key"]).starts(&[("ltsc2022", false)]);
    assert!(site.text(&["verify", ".", "--key", &private], 1).contains("not an ECDSA P-256 public key"));

    let site = site.without(BUNDLE);
    verify(&site, "cosign.pub").passes();
    let site = site.file("setup.sh", "");
    verify(&site, "cosign.pub").only("error checksum-unlisted", &["setup.sh", "not signed"]);
    let site = site.without("setup.sh").file("rke2-images-extra.txt", "");
    verify(&site, "cosign.pub").only("error checksum-unlisted", &["extra.txt"]);
    let site = site.summed(&[EXE, ARCHIVE, "rke2-images-extra.txt"]);
    verify(&site, "cosign.pub").has(&["error signature-invalid"]);
    let site = site.file(SIGNATURE, "<html>");
    verify(&site, "cosign.pub").only("error signature-invalid", &["base64"]);
    verify(&site.without(CHECKSUMS), "cosign.pub").has(&["error checksums-missing"]);
}

#[test]
fn the_checksum_file_of_an_airgap_set_is_found_and_lists_a_whole() {
    let parts = ["w-part1.tar", "w-part2.tar"];
    let site = parts.iter().fold(Site::good(), |site, name| site.file(name, Tar::good().bytes()));
    let sums = site.sums(&parts);
    let site = site.file("w.tar.sha256", sums);
    site.verify().passes();
    let site = site.without(parts[1]);
    site.verify().only("error file-missing", &[parts[1]]).starts(&[("ltsc2022", false)]);
    site.report(&["verify", parts[0]]).passes();
    let site = site.file(parts[0], Tar::good().docker_only().bytes());
    site.report(&["verify", parts[0]]).only("error checksum-mismatch", &["w.tar.sha256"]);
}
