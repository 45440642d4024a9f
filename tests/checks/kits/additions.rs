//! A kit with a fork's build, workloads, parts and a signature, and its way into a registry.

use std::fs;
use std::process::Command;

use super::release::{MAIN, OLD_SCRIPT, Release, heavy, kit, linux_image};
use super::{answers, held, verify};
use crate::checks::fixture::archive::{RUNTIME_FILES, zstd};
use crate::checks::fixture::{ARCHIVE, EXE, Exe, Image, Tar};
use crate::registries::layout_fixture::{Layout, named};
use crate::support::{Registry, Sandbox, TestImage, run, sha256};

const SITE: &str = "cni: calico";

#[test]
fn a_forks_build_takes_the_place_of_the_official_one() {
    const RUNTIME: &str = "rancher/rke2-runtime:v1.34.2-dev.1-windows-amd64";
    let (sandbox, server) = (Sandbox::new(), Release::new().serve());
    let exe =
        Exe::rke2().stamp("version.Version", "v1.34.2+dev.1").stamp("images.DefaultRuntimeImage", RUNTIME).bytes();
    let runtime = || Image::runtime().named(RUNTIME);
    let fork = |folder: &str, name: &str, images: &[Image]| {
        let build = Release(Default::default()).with(EXE, exe.clone()).with(name, zstd(&Tar::of(images).bytes()));
        build.copy_to(&sandbox, folder, |_| true);
    };
    fork("whole", ARCHIVE, &[runtime(), Image::pause(20348)]);
    assert_eq!(kit(&sandbox, &server, SITE, "--with whole").json()["windows_agent"], "v1.34.2+dev.1");
    assert_eq!(
        (fs::read(sandbox.path("kit/windows-ltsc2022").join(EXE)).unwrap() == exe, server.count("GET", "windows")),
        (true, 0)
    );

    // The installer keeps the official files beside a fork's, and compares the programs with this list.
    let record = sandbox.path("kit/windows-ltsc2022/build.json");
    let record: serde_json::Value = serde_json::from_slice(&fs::read(record).unwrap()).unwrap();
    assert!(record["official"] == false && record["image_files"].to_string().contains("bin/kubelet.exe"), "{record}");

    // A build for no particular Windows borrows the release's pause image.
    fork("bare", "rke2-images.windows-amd64.tar.zst", &[runtime()]);
    kit(&sandbox, &server, SITE, "--with bare").exits(2).says(&["--windows"]);
    kit(&sandbox, &server, SITE, "--with bare --windows 2022").succeeds();
    let names = held(&sandbox, &format!("kit/windows-ltsc2022/{ARCHIVE}"));
    assert_eq!(names[..2], ["rke2-runtime:v1.34.2-dev.1-windows-amd64", "mirrored-pause:3.6"]);
    assert_eq!(answers(&verify(&sandbox, "kit").passes()), "amd64 true, ltsc2022 true");

    let calico_only =
        Image::runtime_of(&[&RUNTIME_FILES[4..8], &RUNTIME_FILES[..4], &["charts/"]].concat()).named(RUNTIME);
    fork("calico", ARCHIVE, &[calico_only, Image::pause(20348)]);
    kit(&sandbox, &server, "cni: flannel", "--with calico").fails().says(&["bin/flanneld.exe"]);
    fork("wrong", ARCHIVE, &[Image::runtime(), Image::pause(20348)]);
    kit(&sandbox, &server, SITE, "--with wrong").fails().says(&["would not start", "runtime-missing"]);
    verify(&sandbox, "kit").passes();
}

#[test]
fn parts_keep_to_the_limit_under_names_that_install_sh_copies() {
    let sandbox = Sandbox::new();
    let calico = ["mirrored-calico-node:v3", "mirrored-calico-cni:v3"].map(|name| heavy(name, 1_200_000));
    let server = Release::new().with_group("calico", "amd64", &calico).serve();
    let made = kit(&sandbox, &server, SITE, "--split 2MB --compression fast").json();
    assert!(made["files"].as_array().unwrap().iter().all(|file| file["size"].as_u64().unwrap() <= 2_000_000));
    assert!(held(&sandbox, &format!("kit/linux-amd64/{MAIN}"))[0].starts_with("rke2-runtime"));
    verify(&sandbox, "kit").passes();
    kit(&sandbox, &server, SITE, "--split 1MB --compression fast").fails().says(&["mirrored-calico", "raise --split"]);

    fs::remove_file(sandbox.path("kit/linux-amd64/rke2-images-part2.linux-amd64.tar.zst")).unwrap();
    for folder in ["kit", "kit/linux-amd64"] {
        assert_eq!(answers(&verify(&sandbox, folder).says(&["part2", "belongs to the kit"])), "amd64 false");
    }
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn workloads_and_charts_travel_and_push_loads_them_all() {
    let (sandbox, server, source, target) =
        (Sandbox::new(), Release::new().serve(), Registry::start(), Registry::start());
    source.push("acme/web:1", &TestImage::holding("web"));
    source.push("acme/etcd:1", &TestImage::holding("etcd"));
    source.push("acme/iis:1", &TestImage::pause("10.0.20348.1"));
    sandbox.write("apps.txt", [source.name("acme/web:1\n"), source.name("acme/iis:1")].concat());
    let mut layout = Layout::default();
    let chart = named(&layout.chart(), "acme/chart:1");
    sandbox.write("chart.tar", layout.tar(&[chart]));
    let config = format!("{SITE}\netcd-image: {}", source.name("acme/etcd:1"));
    let make =
        |options: &str| kit(&sandbox, &server, &config, &format!("--images apps.txt --images chart.tar {options}"));
    make("").fails().says(&["acme/iis:1 has no image for any", "--windows"]);
    make("--windows 2022").succeeds();
    assert_eq!(held(&sandbox, "kit/linux-amd64/rke2-images-workloads.linux-amd64.tar.zst"), ["etcd:1", "web:1"]);
    assert_eq!(held(&sandbox, "kit/windows-ltsc2022/rke2-windows-ltsc2022-amd64-workloads.tar.zst"), ["iis:1"]);
    assert_eq!(answers(&verify(&sandbox, "kit").passes()), "amd64 true, ltsc2022 true");
    assert_eq!(make("--windows 2022").json()["changed"], false);
    source.push("acme/web:1", &TestImage::holding("newer"));
    assert_eq!(make("--windows 2022").json()["changed"], true);

    let push = || sandbox.tool(&format!("push kit --to {}", target.host));
    push().succeeds().says(&["system-default-registry"]).never_says(&["warning"]);
    for name in ["acme/web:1", "acme/iis:1", "acme/chart:1", "rancher/mirrored-calico-node:v3"] {
        assert!(target.manifest(name).is_some(), "{name}");
    }
    assert_eq!(target.manifest("rancher/mirrored-pause:3.6").unwrap().1["manifests"].as_array().unwrap().len(), 2);
    fs::remove_file(sandbox.path("kit/charts.tar.zst")).unwrap();
    push().fails().says(&["charts.tar.zst", "belongs to the kit"]);
}

#[test]
#[ignore = "needs cosign: run scripts/test"]
fn one_signature_covers_the_whole_kit() {
    let (sandbox, server) = (Sandbox::new(), Release::new().serve());
    let password = [("COSIGN_PASSWORD", "s3cret")];
    run(Command::new("cosign")
        .arg("generate-key-pair")
        .current_dir(sandbox.path(""))
        .envs(password)
        .env("HOME", sandbox.path("")));
    kit(&sandbox, &server, SITE, "--windows 2022 --sign-key cosign.key").env(password[0].0, password[0].1).succeeds();
    let check = || verify(&sandbox, "kit --key cosign.pub");
    check().passes();

    let stray =
        sandbox.write("kit/linux-amd64/rke2-images-x.linux-amd64.tar", Tar::of(&[linux_image("x:1", "amd64")]).bytes());
    check().only("error checksum-unlisted", &["rke2-images-x"]);
    fs::remove_file(stray).unwrap();
    // The installer's own checksum file is changed to match, and has no signature of its own.
    let sums = fs::read_to_string(sandbox.path("kit/linux-amd64/sha256sum-amd64.txt")).unwrap();
    let before = sha256(fs::read(sandbox.path("kit/linux-amd64/install.sh")).unwrap());
    sandbox.write("kit/linux-amd64/install.sh", OLD_SCRIPT);
    sandbox.write("kit/linux-amd64/sha256sum-amd64.txt", sums.replace(&before, &sha256(OLD_SCRIPT)));
    check()
        .has(&["error signature-missing", "error checksum-mismatch", "error checksum-mismatch"])
        .says(&["install.sh"]);
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn an_archive_for_linux_does_not_hide_a_listed_image_for_windows() {
    let (sandbox, server, source) = (Sandbox::new(), Release::new().serve(), Registry::start());
    source.push_pause("acme/both:1");
    sandbox.write("apps.txt", source.name("acme/both:1"));
    sandbox.tool("airgap apps.txt --platform linux/amd64 --out saved.tar").succeeds();
    kit(&sandbox, &server, SITE, "--windows 2022 --images apps.txt --images saved.tar").succeeds();
    assert_eq!(held(&sandbox, "kit/linux-amd64/rke2-images-workloads.linux-amd64.tar.zst"), ["both:1"]);
    assert_eq!(held(&sandbox, "kit/windows-ltsc2022/rke2-windows-ltsc2022-amd64-workloads.tar.zst"), ["both:1"]);
}
