//! Charts, files and signatures cross the gap byte for byte.

use std::process::Command;

use serde_json::{Value, json};

use super::layout_fixture::*;
use super::{pack, tags};
use crate::support::*;

#[test]
#[ignore = "needs docker-registry and containerd: run scripts/test"]
fn artifacts_keep_their_bytes_in_every_mode() {
    let (sandbox, source, mut layout) = (Sandbox::new(), Registry::start(), Layout::default());
    let (chart, file) = (layout.chart(), layout.file(&gzip(b"a file"), None));
    let mut child = layout.file(&noise("large", 5 << 20), None);
    child["platform"] = json!({ "os": "linux", "architecture": "arm64" });
    let index = layout.document("index", json!({ "manifests": [child] }));
    let artifacts = [("a/chart:1.0.0_up2", &chart), ("a/file:1", &file), ("a/index:1", &index)];
    sandbox.write("seed.tar", layout.tar(&artifacts.map(|(name, entry)| named(entry, name))));
    sandbox.tool(&format!("push seed.tar --to {}", source.host)).succeeds();
    source.push_index("a/web:1", &[TestImage::holding("web"), TestImage::pause(WINDOWS_VERSIONS[1])]);
    let names = ["a/web:1", "a/file:1", "a/index:1"].map(|name| source.name(name));
    sandbox.write("list.txt", format!("{}\noci://{}\n", names.join("\n"), source.name("a/chart:1.0.0+up2")));

    for options in ["", "--platform linux/amd64", "--keep-digests", "--keep-digests --windows ltsc2022"] {
        let report = sandbox.tool(&format!("airgap list.txt --out out.tar.gz {options}")).json();
        assert!(report["images"].as_array().unwrap()[1..].iter().all(|image| image["platform"] == ""), "{report}");
        assert_eq!(tags(&sandbox.path("out.tar.gz")), [source.name("a/web:1")]);
        sandbox.tool("verify out.tar.gz").succeeds().says(&["No findings"]);
        let target = Registry::start();
        sandbox.tool(&format!("push out.tar.gz --to {}", target.host)).succeeds();
        for (name, entry) in artifacts {
            assert_eq!(served(&target, name), entry["digest"], "{options}");
        }
    }
    let containerd = Containerd::start();
    assert!(containerd.try_import(&sandbox.path("out.tar.gz")).status.success());
    run(containerd.ctr().args(["images", "export", "--all-platforms", "/dev/null", &source.name("a/web:1")]));
    sandbox.tool("inspect out.tar.gz").succeeds().says(&["application/vnd.cncf.helm.config.v1+json"]);
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn an_artifact_neither_takes_an_images_tag_nor_joins_its_index() {
    let (sandbox, target, mut layout) = (Sandbox::new(), Registry::start(), Layout::default());
    let (chart, image) = (layout.chart(), layout.image(&TestImage::holding("web")));
    let push = |entry: &Value, name: &str| {
        sandbox.write("a.tar", layout.tar(&[named(entry, name)]));
        sandbox.tool(&format!("push a.tar --to {}", target.host))
    };
    for (first, second, name) in [(&image, &chart, "a/web:latest"), (&chart, &image, "a/chart:1")] {
        push(first, name).succeeds();
        push(second, name).fails().says(&["other content"]);
        assert_eq!(served(&target, name), first["digest"]);
    }
}

/// Has cosign keep a signature under a `.sig` tag.
pub const TAG_SIGNING: &str = "--yes --tlog-upload=false --use-signing-config=false --new-bundle-format=false";

/// cosign, with any way out of this machine leading to `refuser`.
pub fn cosign(sandbox: &Sandbox, refuser: &Server, arguments: &str) -> Command {
    let mut cosign = Command::new("cosign");
    cosign.current_dir(sandbox.path("")).args(arguments.split_whitespace());
    cosign.env("COSIGN_PASSWORD", "").env("HOME", sandbox.path("home")).env("HTTPS_PROXY", refuser.url());
    cosign
}

#[test]
#[ignore = "needs docker-registry and cosign: run scripts/test"]
fn signatures_are_checked_while_packing_and_real_cosign_accepts_them_at_the_site() {
    let (sandbox, refuser) = (Sandbox::new(), Server::start(|_| Response::new(403, "")));
    let cosign = |arguments: &str| run(&mut cosign(&sandbox, &refuser, arguments));
    cosign("generate-key-pair");
    cosign("generate-key-pair --output-key-prefix other");
    sandbox.write("predicate.json", "{}");
    for format in ["--new-bundle-format=false", "--new-bundle-format=true"] {
        let (source, target) = (Registry::start(), Registry::start());
        let index = source.push_index("web:1", &[TestImage::holding("amd"), on("linux", "arm64", "arm")]);
        let attested = source.push("attested:1", &TestImage::holding("attested"));
        let signing = format!("--key cosign.key --yes --tlog-upload=false --use-signing-config=false {format}");
        cosign(&format!("sign {signing} {}", source.name(&format!("web@{index}"))));
        cosign(&format!(
            "attest {signing} --predicate predicate.json {}",
            source.name(&format!("attested@{attested}"))
        ));
        let (web, attested) = (source.name("web:1"), source.name("attested:1"));

        pack(&sandbox, &[&web], "--key other.pub").fails().says(&["web:1", "no signature by the key"]);
        pack(&sandbox, &[&web, &attested], "--key cosign.pub").fails().says(&["attested:1", "no signature"]);
        pack(&sandbox, &[&web], "--key cosign.pub --no-signatures").succeeds();
        let push = || sandbox.tool(&format!("push out.tar.zst --to {}", target.host)).succeeds();
        push().says(&["1 pushed"]);
        pack(&sandbox, &[&web, &attested], "--platform linux/amd64").succeeds();
        drop(source);
        sandbox.tool("verify out.tar.zst").succeeds().says(&["No findings"]);
        push().says(&["replaced"]);
        push().says(&["0 pushed"]);
        assert_eq!(served(&target, "web:1"), index);
        let checking = format!("--key cosign.pub --insecure-ignore-tlog {format}");
        cosign(&format!("verify {checking} {}", target.name("web:1")));
        cosign(&format!("verify-attestation {checking} {}", target.name("attested:1")));
    }
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn referrers_come_from_a_registrys_api_and_are_not_tagged_where_it_has_one() {
    let (sandbox, source, target, mut layout) =
        (Sandbox::new(), Registry::start(), Registry::start(), Layout::default());
    let image = layout.image(&TestImage::holding("web"));
    let sbom = layout.file(b"sbom", Some(&image));
    let about_sbom = layout.file(b"signature", Some(&sbom));
    sandbox.write("seed.tar", layout.tar(&[named(&image, "a/web:1"), sbom.clone(), about_sbom.clone()]));
    let lists = [(image.clone(), sbom.clone()), (sbom, about_sbom.clone())];
    let with_api = move |request: &Request, forward: &dyn Fn(&Request) -> Response| {
        let Some((_, subject)) = request.path.split_once("/referrers/") else { return forward(request) };
        let found: Value = lists.iter().filter(|(it, _)| it["digest"] == subject).map(|(_, it)| it.clone()).collect();
        Response::new(200, json!({ "schemaVersion": 2, "manifests": found }).to_string())
    };
    let front = source.behind(with_api);
    sandbox.tool(&format!("push seed.tar --to {}", front.host)).succeeds().says(&["3 pushed"]);
    assert_eq!(front.count("PUT", "/manifests/sha256-"), 0);

    let web = format!("{}/a/web:1", front.host);
    assert_eq!(pack(&sandbox, &[&web], "").json()["images"].as_array().unwrap().len(), 1, "it is not signed");
    pack(&sandbox, &[&web], "--keep-digests").succeeds();
    sandbox.tool(&format!("push out.tar.zst --to {}", target.host)).succeeds().says(&["3 pushed"]);
    let listed = &target.manifest(&format!("a/web:{}", image["digest"].as_str().unwrap().replace(':', "-"))).unwrap().1;
    assert_eq!(listed["manifests"][0]["artifactType"], "application/example");
    assert!(target.manifest(&format!("a/web@{}", about_sbom["digest"].as_str().unwrap())).is_some());
}

#[test]
#[ignore = "needs docker-registry and cosign: run scripts/test"]
fn a_subject_excuses_only_the_attachment_of_a_checked_image_from_the_key() {
    let (sandbox, source, mut layout) = (Sandbox::new(), Registry::start(), Layout::default());
    let refuser = Server::start(|_| Response::new(403, ""));
    let signed = source.push("web:1", &TestImage::holding("web"));
    run(&mut cosign(&sandbox, &refuser, "generate-key-pair"));
    run(&mut cosign(&sandbox, &refuser, &format!("sign --key cosign.key {TAG_SIGNING} {}", source.name("web:1"))));
    let subject = json!({ "mediaType": format!("{OCI}manifest.v1+json"), "digest": signed, "size": 1 });
    let unsigned = TestImage::holding("unsigned");
    let config = layout.blob(&format!("{OCI}config.v1+json"), unsigned.config());
    let layer = layout.blob(&format!("{OCI}layer.v1.tar+gzip"), unsigned.blob(0));
    let mut body = json!({ "config": config, "layers": [layer], "subject": subject });
    let image = layout.document("manifest", body.clone());
    body["artifactType"] = "application/example".into();
    let (disguised, note) = (layout.document("manifest", body), layout.file(b"note", Some(&subject)));
    let in_source =
        |entry: &Value, tag: &str| annotated(entry, json!({ CONTAINERD_NAME: format!("a.test/web:{tag}") }));
    sandbox.write("seed.tar", layout.tar(&[in_source(&image, "2"), in_source(&disguised, "3"), in_source(&note, "4")]));
    sandbox.tool(&format!("push seed.tar --to {}", source.host)).succeeds();

    let pinned = |entry: &Value| source.name(&format!("web@{}", entry["digest"].as_str().unwrap()));
    let web = source.name("web:1");
    for name in [source.name("web:2"), source.name("web:4"), pinned(&image), pinned(&disguised)] {
        pack(&sandbox, &[&web, &name], "--key cosign.pub").fails().says(&[&name, "no signature"]);
    }
    pack(&sandbox, &[&web], "--key cosign.pub --keep-digests").fails().says(&["no signature"]);
    pack(&sandbox, &[&pinned(&note)], "--key cosign.pub").fails().says(&["no signature"]);
    pack(&sandbox, &[&web, &pinned(&note)], "--key cosign.pub --no-signatures").succeeds();
}

#[test]
#[ignore = "needs docker-registry and cosign: run scripts/test"]
fn signatures_that_have_grown_apart_are_united() {
    let (sandbox, refuser) = (Sandbox::new(), Server::start(|_| Response::new(403, "")));
    let cosign = |arguments: &str| run(&mut cosign(&sandbox, &refuser, arguments));
    let [first, second, site, merged] = [(); 4].map(|()| Registry::start());
    for (key, registry) in [("first", &first), ("second", &second), ("site", &site)] {
        registry.push("web:1", &TestImage::holding("web"));
        cosign(&format!("generate-key-pair --output-key-prefix {key}"));
        cosign(&format!("sign --key {key}.key {TAG_SIGNING} {}", registry.name("web:1")));
        let mirror = format!("--mirror https://a.test=http://{}", registry.host);
        sandbox.write("list.txt", "a.test/web:1");
        sandbox
            .tool(&format!("airgap list.txt --keep-digests {mirror} --out {key}.tar"))
            .env("HTTPS_PROXY", refuser.url())
            .succeeds();
    }
    let push = |arguments: &str, to: &Registry| sandbox.tool(&format!("push {arguments} --to {}", to.host)).succeeds();
    push("first.tar", &site);
    push("second.tar --force", &site);
    push("first.tar second.tar", &site).says(&["0 pushed"]);
    sandbox.tool("airgap --offline first.tar second.tar --key first.pub --out both.tar").succeeds();
    push("both.tar", &merged);
    cosign(&format!("sign --key site.key {TAG_SIGNING} {}", merged.name("web:1")));
    for key in ["first", "second", "site"] {
        for name in [site.name("web:1"), merged.name("web:1")] {
            cosign(&format!("verify --key {key}.pub --insecure-ignore-tlog --new-bundle-format=false {name}"));
        }
    }
}

#[test]
#[ignore = "needs docker-registry and cosign: run scripts/test"]
fn a_signature_of_one_platform_keeps_that_image_and_its_tag_is_never_mixed_unasked() {
    let (sandbox, source, target) = (Sandbox::new(), Registry::start(), Registry::start());
    let refuser = Server::start(|_| Response::new(403, ""));
    let cosign = |arguments: &str| run(&mut cosign(&sandbox, &refuser, arguments));
    let (amd, arm) = (TestImage::holding("amd"), on("linux", "arm64", "arm"));
    source.push_index("web:1", &[amd.clone(), arm.clone()]);
    cosign("generate-key-pair");
    cosign(&format!("sign --key cosign.key {TAG_SIGNING} {}@{}", source.name("web"), digest(amd.manifest())));
    pack(&sandbox, &[&source.name("web:1")], "").succeeds();
    let push = |prefix: &str| sandbox.tool(&format!("push out.tar.zst --to {}/{prefix}", target.host));
    push("new").succeeds();
    cosign(&format!(
        "verify --key cosign.pub --insecure-ignore-tlog --new-bundle-format=false {}",
        target.name("new/web:1")
    ));
    target.push("old/web:1", &arm);
    push("old").fails().says(&["cannot get the digest that is signed", "--force"]);
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn a_cache_that_never_asked_for_signatures_does_not_drop_them_offline() {
    let (sandbox, source) = (Sandbox::new(), Registry::start());
    source.push("web:1", &TestImage::holding("web"));
    let web = source.name("web:1");
    pack(&sandbox, &[&web], "--no-signatures").succeeds();
    pack(&sandbox, &[&web], "--offline").fails().says(&["signatures for", "web:1", "--no-signatures"]);
    pack(&sandbox, &[&web], "--offline --no-signatures").succeeds();
    pack(&sandbox, &[&web], "").succeeds();
    pack(&sandbox, &[&web], "--offline").succeeds().never_says(&["warning"]);
}
