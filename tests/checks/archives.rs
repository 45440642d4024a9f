//! Archives that a node cannot read.

use serde_json::json;

use super::fixture::archive::{Compress, blob_name, descriptor, gzip, header, zstd, zstd_with_window};
use super::fixture::{ARCHIVE, Image, PAUSE, RUNTIME, Report, Site, Tar};

const NAME: &str = "io.containerd.image.name";

#[track_caller]
fn verify(tar: &Tar) -> Report {
    Site::good().archive(tar).verify()
}

#[track_caller]
fn verify_file(name: &str, bytes: impl AsRef<[u8]>) -> Report {
    Site::good().without(ARCHIVE).file(name, bytes).verify()
}

fn joined(pieces: &[Vec<u8>], compress: Compress) -> Vec<u8> {
    pieces.iter().flat_map(|piece| compress(piece)).collect()
}

const FORMATS: [(&str, Compress); 3] = [("a.tar", <[u8]>::to_vec), ("a.tar.gz", gzip), ("a.tar.zst", zstd)];

#[test]
fn good_archives_pass_in_every_form() {
    for (name, compress) in FORMATS {
        verify_file(name, joined(&Tar::good().pieces(), compress)).passes().starts(&[("ltsc2022", true)]);
    }
    let skippable = [0x50, 0x2a, 0x4d, 0x18, 2, 0, 0, 0, 7, 7];
    verify_file("a.tzst", [&skippable[..], &zstd(&Tar::good().bytes()), &skippable].concat()).passes();
    let mut manifest_last = Tar::good().docker_only();
    manifest_last.0.reverse();
    verify(&manifest_last).passes();
}

#[test]
fn what_is_no_archive_is_named_for_what_it_is() {
    let page = format!("<!DOCTYPE html><html>{}</html>", "Access denied. ".repeat(99));
    for (bytes, is) in [(vec![], "empty"), (page.clone().into(), "HTML"), (zstd(page.as_bytes()), "HTML")] {
        verify_file(ARCHIVE, bytes).only("error not-an-archive", &[ARCHIVE, is]).starts(&[("ltsc2022", false)]);
    }
}

#[test]
fn the_suffix_must_fit_the_content() {
    let tar = Tar::good().bytes();
    verify_file(ARCHIVE, gzip(&tar)).only("error wrong-suffix", &[ARCHIVE, "zstd", "gzip"]);
    verify_file("a.tar", zstd(&tar)).has(&["error wrong-suffix"]);
    verify_file("a.zst", zstd(&tar)).has(&["error archive-ignored"]);
    verify_file("a.TAR.ZST", zstd(&tar)).only("error archive-ignored", &["capital"]);
    Site::good().file("more.tar.xz", b"\xfd7zXZ\0").verify().has(&["error archive-ignored"]);
    for name in [".a.tar", "a.tar.part"] {
        Site::empty().file(name, &tar).report(&["verify", name]).has(&["error archive-ignored"]);
    }
}

#[test]
fn a_cut_is_found_at_every_entry_and_frame_boundary() {
    let pieces = Tar::good().pieces();
    for (name, compress) in FORMATS {
        for kept in 1..pieces.len() {
            let report = Site::empty().file(name, joined(&pieces[..kept], compress)).verify();
            report.only("error archive-truncated", &[name, "cut short after"]);
        }
    }
}

#[test]
fn a_cut_is_found_inside_an_entry_a_frame_or_a_trailer() {
    for (name, compress) in FORMATS {
        let whole = compress(&Tar::good().bytes());
        let in_trailer = whole.len() - if name == "a.tar" { 1000 } else { 2 };
        for length in [whole.len() / 2 + 1, in_trailer] {
            Site::empty().file(name, &whole[..length]).verify().has(&["error archive-truncated"]);
        }
    }
}

#[test]
fn one_flipped_byte_is_found_wherever_it_is() {
    for (name, compress) in &FORMATS[1..] {
        let mut bytes = compress(&Tar::good().bytes());
        *bytes.iter_mut().nth_back(2).unwrap() ^= 1;
        verify_file(name, bytes).only("error archive-corrupt", &[name]);
    }
    let layer = blob_name(&Image::runtime().layers[0]);
    verify(&Tar::good().edit(&layer, |bytes| bytes[514] ^= 1)).only("error blob-digest", &[&layer]);
    let mut pieces = Tar::good().pieces();
    pieces[7][3] ^= 1;
    verify_file("a.tar", pieces.concat()).only("error archive-corrupt", &["tar header"]);
}

#[test]
fn no_frame_may_declare_more_than_32_mib() {
    let pieces = Tar::good().pieces();
    for (log, size) in [(26, "64 MiB"), (30, "1024 MiB")] {
        let last = zstd_with_window(&pieces[5..].concat(), log);
        verify_file(ARCHIVE, [joined(&pieces[..5], zstd), last].concat()).only("error zstd-window", &[size]);
    }
    // A single-segment frame has all of its content as its window.
    let large = Tar::good().with("padding", vec![0; 33 << 20]).bytes();
    let mut compressor = zstd::bulk::Compressor::new(1).unwrap();
    compressor.window_log(26).unwrap();
    let frame = compressor.compress(&large).unwrap();
    assert_ne!(frame[4] & 0x20, 0);
    verify_file(ARCHIVE, frame).only("error zstd-window", &["34 MiB"]);
}

#[test]
fn the_loader_needs_manifest_json_and_exact_member_names() {
    verify(&Tar::good().without("manifest.json")).only("error manifest-missing", &["OCI layout"]);
    let workload = Tar::of(&[Image::new("acme/web:1", "windows", &["Files/web.exe"])]).without("manifest.json");
    Site::good().file("web.tar", workload.bytes()).verify().has(&["warning manifest-missing"]);
    let with_notes = Site::good().file("notes.tar", Tar(vec![]).with("a", "b").bytes());
    with_notes.verify().passes();
    with_notes.report(&["verify", "notes.tar"]).has(&["error manifest-missing"]);
    let dotted = Tar(Tar::good().0.into_iter().map(|(name, bytes)| (format!("./{name}"), bytes)).collect());
    verify(&dotted).only("error member-name", &["./manifest.json"]);
    verify(&Tar::good().with("manifest.json", "[]")).only("error member-name", &["two different files"]);
}

#[test]
fn documents_must_be_readable() {
    for (tar, phrase) in [
        (Tar::good().edit("manifest.json", |bytes| bytes.truncate(20)), "manifest.json"),
        (Tar::good().without("index.json"), "no index.json"),
        (Tar::good().edit_json("oci-layout", |layout| layout["imageLayoutVersion"] = "2.0.0".into()), "1.0.0"),
    ] {
        verify(&tar).only("error document-invalid", &[phrase]);
    }
}

#[test]
fn every_blob_must_be_there() {
    let (runtime, pause) = (Image::runtime(), Image::pause(20348));
    for blob in [&runtime.layers[0], &runtime.config_bytes(), &runtime.manifest(), &pause.layers[1]] {
        verify(&Tar::good().without(&blob_name(blob))).only("error blob-missing", &[&blob_name(blob)[13..]]);
    }
    for tar in [Tar::good(), Tar::good().docker_only()] {
        verify(&tar.without(&blob_name(&pause.layers[0]))).only("error base-layer-missing", &[PAUSE]);
    }
}

#[test]
fn blobs_must_be_what_their_descriptors_and_configs_say() {
    let mut wrong = Image::pause(20348);
    wrong.config["rootfs"]["diff_ids"][1] = wrong.config["rootfs"]["diff_ids"][0].clone();
    verify(&Tar::of(&[Image::runtime(), wrong])).only("error diff-id", &["layer 2"]);
    let mut short = Image::runtime();
    short.config["rootfs"]["diff_ids"] = json!([]);
    verify(&Tar::with_runtime(short)).only("error diff-id", &["0 diff IDs"]);
    let missized = Tar::good().edit_json("index.json", |index| index["manifests"][1]["size"] = 7.into());
    verify(&missized).only("error blob-digest", &["says 7"]);
    let untyped = Image::pause(20348).layer(&["Files/more"], zstd);
    verify(&Tar::of(&[Image::runtime(), untyped])).only("error layer-compression", &["media type"]);
}

#[test]
fn containerd_must_find_what_the_loader_finds() {
    let with_annotations =
        |value| Tar::good().edit_json("index.json", |index| index["manifests"][1]["annotations"] = value);
    for annotations in [
        json!({ NAME: PAUSE }),
        json!({ NAME: format!("index.docker.io/{PAUSE}") }),
        json!({ "org.opencontainers.image.ref.name": "3.6" }),
        json!({}),
    ] {
        verify(&with_annotations(annotations)).has(&["error containerd-name"]);
    }
    verify(&with_annotations(json!({ "org.opencontainers.image.ref.name": format!("docker.io/{PAUSE}") }))).passes();
    let renamed = with_annotations(json!({ NAME: "docker.io/rancher/mirrored-pause:i-was-a-digest" }));
    verify(&renamed).only("error index-disagrees", &[PAUSE, "i-was-a-digest"]);
    let untagged = Tar::good().edit_json("manifest.json", |entries| entries[0]["RepoTags"] = json!(null));
    verify(&untagged).only("error index-disagrees", &[RUNTIME, "not in manifest.json"]);
    let other = Image::pause(20348).layer(&["Files/more"], gzip);
    let mut mixed = Tar::of(&[Image::runtime(), other]);
    mixed.0[0] = Tar::good().0.remove(0);
    verify(&mixed.with_blob(Image::pause(20348).config_bytes())).only("error index-disagrees", &["different content"]);
}

#[test]
fn a_digest_among_the_tags_stops_the_loader() {
    let tags = json!([format!("rancher/rke2-runtime@sha256:{}", "0".repeat(64)), RUNTIME]);
    verify(&Tar::good().edit_json("manifest.json", |entries| entries[0]["RepoTags"] = tags))
        .has(&["error tag-invalid"]);
}

#[test]
fn a_nested_index_is_usable_for_the_platforms_that_it_carries() {
    let child = |build: u32| {
        let mut child = descriptor("manifest.v1+json", &Image::pause(build).manifest());
        child["platform"] =
            json!({ "os": "windows", "architecture": "amd64", "os.version": format!("10.0.{build}.100") });
        child
    };
    let nested = json!({ "schemaVersion": 2, "manifests": [child(17763), child(20348)] }).to_string().into_bytes();
    let mut record = descriptor("index.v1+json", &nested);
    record["annotations"] = json!({ NAME: format!("docker.io/{PAUSE}") });
    let tar = Tar::good().edit_json("index.json", |index| index["manifests"][1] = record).with_blob(nested);
    let site = Site::good().archive(&tar);
    site.verify().only("note platform-left-out", &["17763"]).starts(&[("ltsc2022", true)]);
    site.report(&["verify", ".", "--windows", "1809"]).has(&["error pause-build", "note platform-left-out"]);
}

#[test]
fn an_archive_of_endless_files_or_names_is_refused_within_bounds() {
    let many = (0..50_100).flat_map(|number| *header(&number.to_string(), 0).as_bytes()).collect::<Vec<_>>();
    Site::empty().file("a.tar", many).verify().only("error over-limit", &["50000 files"]);
    let mut long_name = header("././@LongLink", 1 << 32);
    long_name.set_entry_type(tar::EntryType::GNULongName);
    long_name.set_cksum();
    let bytes = [&Tar::good().pieces()[0][..], long_name.as_bytes(), &vec![b'a'; 4 << 20]].concat();
    Site::empty().file("a.tar", bytes).verify().only("error archive-corrupt", &["tar header"]);
}

#[test]
fn a_hard_link_or_a_repeated_name_is_found() {
    let layer = blob_name(&Image::runtime().layers[0]);
    let mut link = header(&layer, 0);
    link.set_entry_type(tar::EntryType::Link);
    link.set_link_name("first").unwrap();
    link.set_cksum();
    let mut pieces = Tar::good().without(&layer).with("first", Image::runtime().layers[0].clone()).pieces();
    pieces.insert(pieces.len() - 1, link.as_bytes().to_vec());
    verify_file("a.tar", pieces.concat()).only("error member-name", &["hard link"]);

    let twice = Tar::of(&[Image::runtime(), Image::pause(20348), Image::pause(20348).layer(&["Files/more"], gzip)]);
    let in_index_only = twice.clone().edit_json("manifest.json", |entries| drop(entries.as_array_mut().unwrap().pop()));
    for tar in [twice.clone().docker_only(), twice, in_index_only] {
        verify(&tar).only("error tag-conflict", &["two images"]);
    }
}

#[test]
fn a_linux_archive_stays_one_whatever_rides_along() {
    let pause = Image::new(PAUSE, "linux", &["pause"]);
    let tools = Image::new("sigwindowstools/kube-proxy:1", "linux", &["proxy"]);
    let with_windows_child = Tar::of(&[pause.clone(), Image::pause(20348).named("acme/rider:1")])
        .edit_json("manifest.json", |entries| drop(entries.as_array_mut().unwrap().pop()))
        .edit_json("index.json", |index| index["manifests"][1]["annotations"] = json!({}));
    let verify = |tar: Tar| Site::good().file("core.tar", tar.bytes()).verify();
    verify(Tar::of(&[pause, tools])).passes();
    verify(with_windows_child).has(&["warning image-unnamed"]);
}
