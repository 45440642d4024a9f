//! `--only` and `--exclude`.

use super::layout_fixture::*;
use super::{pack, tags};
use crate::support::*;

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn airgap_never_asks_for_a_name_that_is_left_out() {
    let (sandbox, source) = (Sandbox::new(), Registry::start());
    source.push("a/web:1", &TestImage::holding("web"));
    let front = source.behind(|request, forward| forward(request));
    let names = ["a/web:1", "a/gone:1"].map(|name| format!("{}/{name}", front.host));
    let pack = |options: &str| pack(&sandbox, &[&names[0], &names[1]], options);
    for options in ["--exclude */gone:*", "--only a/web", "--only a/* --exclude a/gone"] {
        pack(options).succeeds().never_says(&["warning"]);
        assert_eq!(tags(&sandbox.path("out.tar.zst")), [names[0].clone()]);
    }
    pack("--only a/web --only a/wbe").fails().says(&["--only a/wbe matches none", "a/web:1"]);
    pack("--only a/web --exclude b/*").succeeds().says(&["--exclude b/* matches none"]);
    pack("--exclude *").fails().says(&["leaves no image"]);
    assert_eq!(front.count("GET", "gone"), 0);
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn signatures_and_digests_go_with_their_image() {
    let (sandbox, target, mut layout) = (Sandbox::new(), Registry::start(), Layout::default());
    let mut entries = Vec::new();
    for tag in ["1", "2"] {
        let image = layout.image(&TestImage::holding(tag));
        let digest = image["digest"].as_str().unwrap();
        entries.push(named(&image, &format!("a/web:{tag}")));
        entries.push(named(&image, &format!("a/web@{digest}")));
        entries.push(named(&layout.signature(tag), &format!("a/web:{}.sig", digest.replace(':', "-"))));
        entries.push(layout.file(b"sbom", Some(&image)));
    }
    sandbox.write("a.tar", layout.tar(&entries));
    sandbox.tool("airgap --offline a.tar --exclude a/web:2 --out one.tar").succeeds();
    for (prefix, arguments) in
        [("x", "a.tar --only a/web:1"), ("y", "a.tar --only a/* --exclude *:2"), ("z", "one.tar")]
    {
        sandbox.tool(&format!("push {arguments} --to {}/{prefix}", target.host)).succeeds().says(&["4 pushed"]);
        for (index, entry) in entries.iter().enumerate() {
            let name = format!("{prefix}/a/web@{}", entry["digest"].as_str().unwrap());
            assert_eq!(target.manifest(&name).is_some(), index < 4, "entry {index} with {arguments}");
        }
    }
    for flag in ["--only", "--exclude"] {
        sandbox.tool(&format!("push a.tar {flag} web --to {}", target.host)).fails().says(&["matches none"]);
    }
}
