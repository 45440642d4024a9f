//! A push to a registry that has the image already, in some form.

use super::artifacts::cosign;
use super::layout_fixture::{Layout, named, on, served};
use super::pack;
use crate::support::*;

#[test]
#[ignore = "needs docker-registry and cosign: run scripts/test"]
fn a_tag_that_was_signed_at_the_site_keeps_its_digest_without_force() {
    let (sandbox, source, target) = (Sandbox::new(), Registry::start(), Registry::start());
    let refuser = Server::start(|_| Response::new(403, ""));
    let cosign = |arguments: &str| run(&mut cosign(&sandbox, &refuser, arguments));
    cosign("generate-key-pair");
    source.push("web:1", &TestImage::holding(noise("web", 600 << 10)));
    sandbox.write("list.txt", source.name("web:1"));
    sandbox.tool("airgap list.txt --out plain.tar.zst").succeeds();
    sandbox.tool("airgap list.txt --keep-digests --out exact.tar.zst").succeeds();
    source.push("web:1", &on("linux", "arm64", "arm"));
    sandbox.tool("airgap list.txt --platform linux/arm64 --out arm.tar.zst").succeeds();

    for is_bundle in [false, true] {
        let name = format!("{is_bundle}/web:1");
        let push = |what: &str| sandbox.tool(&format!("push {what} --to {}/{is_bundle}", target.host));
        push("plain.tar.zst").succeeds();
        let signed = target.manifest(&name).unwrap().0;
        cosign(&format!(
            "sign --key cosign.key --yes --tlog-upload=false --use-signing-config=false \
             --new-bundle-format={is_bundle} {}@{signed}",
            target.name(&name)
        ));
        push("plain.tar.zst").succeeds().says(&["1 already there"]);
        for what in ["plain.tar.zst --gzip", "exact.tar.zst", "arm.tar.zst", "arm.tar.zst --dry-run"] {
            push(what).fails().says(&[&format!("has a signature for {signed}"), "--force"]);
            assert_eq!(served(&target, &name), signed, "{what}");
        }
        push("plain.tar.zst --gzip --force").succeeds();
        assert_ne!(served(&target, &name), signed);
    }
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn a_blob_that_the_registry_has_lost_is_sent_again() {
    let (sandbox, source) = (Sandbox::new(), Registry::start());
    source.push("web:1", &TestImage::holding("web"));
    pack(&sandbox, &[&source.name("web:1")], "").succeeds();
    sandbox.tool("airgap list.txt --keep-digests --out exact.tar").succeeds();
    let mut layout = Layout::default();
    let chart = named(&layout.chart(), "web:1");
    sandbox.write("chart.tar", layout.tar(&[chart]));

    for (archive, repository) in [("out.tar.zst", "web"), ("exact.tar", "web"), ("chart.tar", "library/web")] {
        let target = Registry::start_with(&[("REGISTRY_STORAGE_DELETE_ENABLED", "true".as_ref())]);
        let status = || {
            let empty_cache = Sandbox::new();
            let push = sandbox.tool(&format!("push {archive} --to {} --cache-dir", target.host));
            push.arg(empty_cache.path("cache")).json()["images"][0]["status"].clone()
        };
        assert_eq!(status(), "pushed");
        let manifest = target.manifest(&format!("{repository}:1")).unwrap().1;
        for part in [&manifest["layers"][0], &manifest["config"]] {
            let blob = part["digest"].as_str().unwrap();
            Request::new("DELETE", &format!("/v2/{repository}/blobs/{blob}")).send_to(&target.host);
            assert_eq!(target.blob(repository, blob), None);
            assert_eq!([status(), status()], ["pushed", "present"], "{archive}");
            assert_eq!(digest(target.blob(repository, blob).unwrap()), blob);
        }
    }
}
