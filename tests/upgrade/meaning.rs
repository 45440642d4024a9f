//! `diff` and `delta` begin with what an upgrade means.

use serde_json::json;

use crate::checks::kits::release::{Release, TARBALL, linux_binary, linux_image, tarball};
use crate::support::Sandbox;

/// A kit with as many images as a real one, and with tags as long.
fn make_kit(sandbox: &Sandbox, version: &str, cni: &str) {
    let tag = version.replace('+', "-");
    let mut names = vec![format!("rke2-runtime:{tag}"), "mirrored-pause:3.6".into(), "hardened-etcd:v3.6.5".into()];
    names.extend((0..55).map(|n| format!("mirrored-sig-storage-csi-node-driver-registrar-{n}:{tag}-build20251112")));
    let core: Vec<_> = names.iter().map(|name| linux_image(name, "amd64")).collect();
    let binary = linux_binary("amd64")
        .stamp("version.Version", version)
        .stamp("images.DefaultRuntimeImage", &format!("rancher/{}", names[0]));
    let release = Release::new().with(TARBALL, tarball(&binary)).with_group("core", "amd64", &core);
    release.copy_to(sandbox, "release", |_| true);
    sandbox.write("config.yaml", format!("cni: {cni}"));
    sandbox
        .tool(&format!("kit release --offline --no-tool --site config.yaml --compression fast --out {version}"))
        .succeeds();
}

#[test]
fn the_answer_leads_with_the_step_and_fits_a_screen() {
    let sandbox = Sandbox::new();
    for version in ["v1.32.13+rke2r1", "v1.33.7+rke2r1", "v1.33.7+rke2r2"] {
        make_kit(&sandbox, version, "canal");
    }
    make_kit(&sandbox, "v1.34.2+rke2r1", "calico");
    for (old, new, refusal, upgrades_etcd) in [
        ("v1.32.13+rke2r1", "v1.34.2+rke2r1", Some("skips a minor version"), true),
        ("v1.33.7+rke2r1", "v1.34.2+rke2r1", Some("etcd must reach 3.5.26"), true),
        ("v1.33.7+rke2r2", "v1.34.2+rke2r1", None, true),
        ("v1.33.7+rke2r2", "v1.33.7+rke2r1", Some("downgrade"), false),
        ("v1.32.13+rke2r1", "v1.33.7+rke2r1", None, false),
    ] {
        let text = sandbox.tool(&format!("diff {old} {new}")).succeeds().stdout;
        assert!(text.starts_with(&format!("From {old} to {new}\n")), "{text}");
        assert!(refusal.map_or(!text.contains("unsafe"), |cause| text.contains(cause)), "{text}");
        assert_eq!(text.contains("etcd goes from 3.5 to 3.6"), upgrades_etcd, "{text}");
        assert!(text.lines().count() < 24 && text.lines().all(|line| line.chars().count() <= 80), "{text}");
    }

    let pair = "v1.33.7+rke2r1 v1.34.2+rke2r1";
    let lead = ["such as v1.33.7+rke2r2", "New in the kit: calico\n", "No longer in the kit: canal\n"];
    let totals = "62 images: 56 changed, 2 added, 2 removed, 2 the same\n";
    sandbox.tool(&format!("diff {pair}")).succeeds().says(&lead).says(&[totals, "removed hardened-flannel:v0"]);
    sandbox.tool(&format!("diff {pair} --verbose")).succeeds().says(&lead).says(&[totals, "registrar-54 "]);
    sandbox.tool(&format!("delta {pair} --out d")).succeeds().says(&lead);
    let upgrade = &sandbox.tool(&format!("diff {pair}")).json()["upgrade"];
    assert_eq!([&upgrade["added"], &upgrade["removed"]], [&json!(["calico"]), &json!(["canal"])]);
    assert_eq!(&sandbox.tool(&format!("delta {pair} --out d")).json()["upgrade"], upgrade);

    let archives = pair.split(' ').map(|kit| format!("{kit}/linux-amd64/rke2-images.linux-amd64.tar.zst"));
    sandbox.tool(&format!("diff {}", archives.collect::<Vec<_>>().join(" "))).succeeds().says(&lead[..1]);
}
