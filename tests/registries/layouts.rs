//! Other tools' archives: `verify`, `push` and `airgap` read them alike.

use serde_json::{Value, json};

use super::layout_fixture::*;
use super::tags;
use crate::support::*;

fn tagged(entry: &Value, tag: &str) -> Value {
    annotated(entry, json!({ REF_NAME: tag }))
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn push_sends_exactly_what_verify_passes() {
    let (sandbox, target, image) = (Sandbox::new(), Registry::start(), TestImage::holding("web"));
    let docker = |member: &str, config: &[u8], extra: &[(&str, &[u8])]| {
        let entries = json!([{ "Config": "config", "RepoTags": ["web:1"], "Layers": [member] }]).to_string();
        tar_of(
            &[&[("manifest.json", entries.as_bytes()), ("config", config), (member, &image.blob(0))], extra].concat(),
        )
    };
    let (by_diff_id, by_digest) = (sha256(&image.layers[0]) + ".tar.gz", sha256(image.blob(0)) + ".tar.gz");
    let mut layout = Layout::default();
    let entry = named(&layout.image(&image), "library/web:1");
    let mut missized = entry.clone();
    missized["size"] = 7.into();
    for (case, bytes, is_sound) in [
        ("named-by-diff-id", docker(&by_diff_id, &image.config(), &[]), true),
        ("wrong-diff-id", docker(&by_digest, &TestImage::holding("other").config(), &[]), false),
        ("stray-damage", docker("layer", &image.config(), &[(&(sha256("a") + ".json"), b"{}")]), false),
        ("repeated-member", docker("layer", &image.config(), &[("config", b"{}")]), false),
        ("oci", layout.tar(std::slice::from_ref(&entry)), true),
        ("wrong-size", layout.tar(&[missized]), false),
    ] {
        sandbox.write("a.tar", bytes);
        sandbox.tool("verify a.tar").exits(i32::from(!is_sound));
        sandbox.tool(&format!("push a.tar --to {}/{case}", target.host)).exits(i32::from(!is_sound));
    }

    for member in members_of(&layout.tar(&[entry])) {
        sandbox.write(&format!("folder/{}", member.name), member.bytes);
    }
    sandbox.tool("inspect folder").succeeds().says(&["docker.io/library/web:1"]);
    sandbox.tool("verify folder").succeeds().says(&["layout-folder"]);
    sandbox.tool(&format!("push folder --to {}", target.host)).succeeds();
    sandbox.write(&format!("folder/blobs/sha256/{}", sha256(image.blob(0))), "damaged");
    sandbox.tool("verify folder").fails().says(&["blob-digest"]);
    sandbox.tool(&format!("push folder --to {}", target.host)).fails().says(&["damaged"]);
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn bare_tags_go_under_their_own_names_and_are_never_joined() {
    let (sandbox, target, mut layout) = (Sandbox::new(), Registry::start(), Layout::default());
    let (one, arm) = (layout.image(&TestImage::holding("one")), layout.image(&on("linux", "arm64", "arm")));
    let (sbom, signature) = (layout.file(b"sbom", Some(&one)), layout.signature("one"));
    let signature_tag = one["digest"].as_str().unwrap().replace(':', "-") + ".sig";
    let entries = [tagged(&one, "v1"), tagged(&arm, "trial"), sbom.clone(), tagged(&signature, &signature_tag)];
    sandbox.write("a.tar", layout.tar(&entries));
    let push = |options: &str| sandbox.tool(&format!("push a.tar --to {} {options}", target.host));

    push("").fails().says(&["only the tag v1", "--name"]);
    push("--name a/web:v9").fails().says(&["v9 is none of them: trial, v1"]);
    push("--name a/one:v1").succeeds().says(&["also has the tags trial"]);
    assert_eq!([served(&target, "a/one:v1"), served(&target, "a/one:trial")], [one["digest"].clone(), Value::Null]);
    assert_eq!(served(&target, &format!("a/one:{signature_tag}")), signature["digest"]);
    assert_eq!(served(&target, &format!("a/one@{}", sbom["digest"].as_str().unwrap())), sbom["digest"]);
    sandbox.write("one.tar", layout.tar(&[tagged(&one, "v1")]));
    sandbox.tool(&format!("push one.tar --to {} --name a/only", target.host)).succeeds();
    assert_eq!([served(&target, "a/only:v1"), served(&target, "a/only:latest")], [one["digest"].clone(), Value::Null]);
    push("--name a/all").succeeds();
    assert_eq!(
        [served(&target, "a/all:v1"), served(&target, "a/all:trial")],
        [one, arm].map(|it| it["digest"].clone())
    );
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn the_names_of_zarf_are_understood() {
    let (sandbox, target, mut layout) = (Sandbox::new(), Registry::start(), Layout::default());
    let web = layout.image(&TestImage::holding("web"));
    let entry = annotated(&web, json!({ "org.opencontainers.image.base.name": "docker.io/a/web:1" }));
    sandbox.write("a.tar", layout.tar(&[entry]));
    sandbox.tool(&format!("push a.tar --to {}", target.host)).succeeds();
    assert_eq!(served(&target, "a/web:1"), web["digest"]);
}

fn hauled(entry: &Value, name: &str, kind: &str) -> Value {
    let full_name = format!("index.docker.io/{name}");
    annotated(entry, json!({ CONTAINERD_NAME: full_name, REF_NAME: name, "kind": format!("dev.hauler/{kind}") }))
}

/// Shaped after hauler 2, which writes no `oci-layout`, and lists only images in `manifest.json`.
#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn everything_in_a_haul_arrives() {
    let (sandbox, target, mut layout) = (Sandbox::new(), Registry::start(), Layout::default());
    let [web_image, db_image] = ["web", "db"].map(TestImage::holding);
    let [web, db] = [&web_image, &db_image].map(|image| layout.image(image));
    let [of_web, of_db] = [&web, &db].map(|entry| entry["digest"].as_str().unwrap().replace(':', "-"));
    let pinned = format!("a/web@{}", web["digest"].as_str().unwrap());
    let signature = layout.signature("db");
    let [web_sbom, db_sbom] = [&web, &db].map(|subject| layout.file(b"sbom", Some(subject)));
    let chart = layout.chart();
    let file = layout.file(b"rpm", None);
    layout.list_for_docker(&[(&format!("a/web:{of_web}"), &web_image), ("a/db:1", &db_image)]);
    let entries = [
        hauled(&signature, "a/db:1", "sigs"),
        hauled(&db, "a/db:1", "image"),
        hauled(&db_sbom, "a/db:1", "referrers/1"),
        hauled(&web, &pinned, "image"),
        hauled(&web_sbom, &pinned, "referrers/2"),
        annotated(&chart, json!({ REF_NAME: "hauler/web:1.0.0", "kind": "dev.hauler/image" })),
        annotated(&file, json!({ REF_NAME: "hauler/a.rpm:latest", "kind": "dev.hauler/image" })),
    ];
    sandbox.write("haul.tar", layout.unmarked_tar(&entries));
    sandbox.tool("airgap --offline haul.tar --out repacked.tar").succeeds();
    for archive in ["haul.tar", "repacked.tar"] {
        sandbox.tool(&format!("push {archive} --to {}/{archive}", target.host)).succeeds().says(&["7 pushed"]);
        for (name, entry) in [
            ("a/db:1", &db),
            (&format!("a/db:{of_db}.sig"), &signature),
            (&pinned, &web),
            ("hauler/web:1.0.0", &chart),
            ("hauler/a.rpm:latest", &file),
        ] {
            assert_eq!(served(&target, &format!("{archive}/{name}")), entry["digest"], "{name} of {archive}");
        }
        for (list, sbom) in [(format!("a/db:{of_db}"), &db_sbom), (format!("a/web:{of_web}"), &web_sbom)] {
            let referrers = target.manifest(&format!("{archive}/{list}")).unwrap().1;
            assert_eq!(referrers["manifests"][0]["digest"], sbom["digest"]);
        }
    }

    layout.0.remove(&format!("blobs/sha256/{}", sha256("rpm")));
    sandbox.write("haul.tar", layout.unmarked_tar(&entries));
    sandbox.tool(&format!("push haul.tar --to {}", target.host)).fails().says(&["hauler/a.rpm", "incomplete"]);
}

/// `docker save` keeps the whole index, but the blobs of one platform only.
#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn an_attestation_follows_its_image_out_of_a_partial_index() {
    let (sandbox, target, mut layout) = (Sandbox::new(), Registry::start(), Layout::default());
    let mut amd = layout.image(&TestImage::holding("amd"));
    let mut arm = Layout::default().image(&on("linux", "arm64", "arm"));
    let mut attestation = layout.file(b"provenance", Some(&amd));
    amd["platform"] = json!({ "os": "linux", "architecture": "amd64" });
    arm["platform"] = json!({ "os": "linux", "architecture": "arm64" });
    attestation["platform"] = json!({ "os": "unknown", "architecture": "unknown" });
    let index = layout.document("index", json!({ "manifests": [amd, arm, attestation] }));
    sandbox.write("saved.tar", layout.tar(&[named(&index, "a/web:1")]));
    sandbox.tool(&format!("push saved.tar --to {}", target.host)).succeeds();
    assert_eq!(served(&target, "a/web:1"), amd["digest"]);
    let list = format!("a/web:{}", amd["digest"].as_str().unwrap().replace(':', "-"));
    assert_eq!(target.manifest(&list).unwrap().1["manifests"][0]["digest"], attestation["digest"]);
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn where_the_two_lists_disagree_nothing_is_dropped_or_half_sent() {
    let (sandbox, target, mut layout) = (Sandbox::new(), Registry::start(), Layout::default());
    let [web, db] = ["web", "db"].map(TestImage::holding);
    let (web_entry, db_entry) = (layout.image(&web), layout.image(&db));
    let config = layout.blob(&format!("{OCI}config.v1+json"), web.config());
    let layerless = layout.document("manifest", json!({ "config": config, "layers": null }));
    layout.list_for_docker(&[("a/web:1", &web), ("a/db:1", &db)]);
    let push = |entry: &Value, prefix: &str| {
        sandbox.write("a.tar", layout.tar(&[named(entry, "a/web:1")]));
        sandbox.tool(&format!("push a.tar --to {}/{prefix}", target.host))
    };

    push(&web_entry, "short").succeeds().says(&["2 pushed"]);
    push(&db_entry, "other").fails().says(&["a/web:1", "different content"]);
    push(&layerless, "empty").fails().says(&["0 layers but 1 diff IDs", "airgap a.tar"]);
    assert!(target.manifest("other/a/web:1").is_none() && target.manifest("empty/a/web:1").is_none());
    sandbox.tool("airgap --offline a.tar --out mended.tar").succeeds().says(&["from manifest.json"]);
    sandbox.tool("verify mended.tar").succeeds().says(&["No findings"]);
    assert_eq!(tags(&sandbox.path("mended.tar")), ["docker.io/a/web:1", "a/db:1"]);
}

#[test]
fn an_image_without_a_name_is_found_and_can_be_given_one() {
    let (sandbox, image) = (Sandbox::new(), TestImage::holding("web"));
    let entries = json!([{ "Config": "config", "RepoTags": null, "Layers": ["layer"] }]).to_string();
    let files = [("manifest.json", entries.as_bytes()), ("config", &image.config()), ("layer", &image.layers[0])];
    sandbox.write("a.tar", tar_of(&files));
    sandbox.tool("verify a.tar").fails().says(&["image-unnamed", &digest(image.config())]);
    sandbox.tool("airgap --offline a.tar --name a/web:1 --out named.tar").succeeds();
    sandbox.tool("verify named.tar").succeeds().says(&["No findings"]);
}

#[test]
fn an_incomplete_set_is_noticed_without_its_checksum_file() {
    let (sandbox, archive) = (Sandbox::new(), docker_archive(&[("a/web:1", &on("linux", "arm64", "web"))]));
    sandbox.write("stick/site-part1.tar", &archive);
    sandbox.write("stick/site-part3.tar", &archive);
    sandbox.tool("verify stick").fails().says(&["file-missing", "site-part2.tar is not there"]);
    sandbox.tool("airgap --offline stick/site-part3.tar --out one.tar").succeeds();

    sandbox.write("arm/core.tar", &archive);
    sandbox.write("arm/sha256sum-arm64.txt", format!("{}  core.tar\n", sha256("other")));
    sandbox.tool("verify arm/core.tar").fails().says(&["checksum-mismatch"]);
}
