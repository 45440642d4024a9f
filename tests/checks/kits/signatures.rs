//! Signed workloads in a kit.

use super::release::{Release, kit};
use super::verify;
use crate::registries::artifacts::{TAG_SIGNING, cosign};
use crate::registries::layout_fixture::{on, served};
use crate::support::{Registry, Response, Sandbox, Server, TestImage, run};

#[test]
#[ignore = "needs docker-registry and cosign: run scripts/test"]
fn signatures_and_kept_digests_reach_the_site_with_no_option() {
    let (sandbox, server, source, target) =
        (Sandbox::new(), Release::new().serve(), Registry::start(), Registry::start());
    let refuser = Server::start(|_| Response::new(403, ""));
    let cosign = |arguments: &str| run(&mut cosign(&sandbox, &refuser, arguments));
    let [_, plain] = ["signed", "plain"].map(|name| {
        sandbox.write(&format!("{name}.txt"), source.name(&format!("{name}:1")));
        source.push_index(&format!("{name}:1"), &[TestImage::holding(name), on("linux", "arm64", name)])
    });
    cosign("generate-key-pair");
    cosign(&format!("sign --key cosign.key {TAG_SIGNING} {}", source.name("signed:1")));
    sandbox.tool("airgap signed.txt --out signed.tar").succeeds();
    sandbox.tool("airgap plain.txt --keep-digests --out plain.tar").succeeds();
    let make = |options: &str| kit(&sandbox, &server, "cni: calico", options);
    make("--images signed.txt --images plain.txt --key cosign.pub").fails().says(&["plain:1", "no signature"]);

    for (prefix, options) in [
        ("list", "--images signed.txt --key cosign.pub"),
        ("archive", "--images signed.tar --key cosign.pub"),
        ("both", "--images signed.txt --images plain.tar"),
    ] {
        make(options).succeeds();
        verify(&sandbox, "kit").passes();
        sandbox.tool(&format!("push kit --to {}/{prefix}", target.host)).succeeds();
        let name = target.name(&format!("{prefix}/signed:1"));
        cosign(&format!("verify --key cosign.pub --insecure-ignore-tlog --new-bundle-format=false {name}"));
    }
    assert_eq!(served(&target, "both/plain:1"), plain);
}
