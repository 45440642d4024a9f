//! What `airgap` and `push` print for a real site's number of images.

use super::layout_fixture::docker_archive;
use crate::support::*;

/// Checks that the text fits a screen of 24 lines and 80 columns, above the prompt, and gives its last line.
fn answer_of(text: &str) -> &str {
    let lines: usize = text.lines().map(|line| line.len().div_ceil(80).max(1)).sum();
    assert!(lines < 24, "{text}");
    text.lines().last().unwrap()
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn sixty_images_fit_a_screen_and_verbose_names_them_all() {
    let (sandbox, target) = (Sandbox::new(), Registry::start());
    let name = |number: usize| format!("host-{}.test/mirrored-sig-storage/driver-{number}:v2.13.0", number % 5);
    let images: Vec<_> =
        (0..60).map(|number| (name(number), TestImage::holding(noise(&name(number), 70_000)))).collect();
    sandbox.write("a.tar", docker_archive(&Vec::from_iter(images.iter().map(|(name, it)| (name.as_str(), it)))));

    let packed = sandbox.tool("airgap --offline a.tar --out b.tar.zst").succeeds();
    assert!(answer_of(&packed.stdout).starts_with("Packed 60 images for linux/amd64 into b.tar.zst: "));
    assert!(packed.stderr.lines().count() < 10, "{}", packed.stderr);
    sandbox.tool("airgap --offline a.tar --out b.tar.zst -v").succeeds().says(&[&name(0), &name(59)]);

    let refuser = Server::start(|request| Response::new(if request.is("POST", "/") { 400 } else { 404 }, ""));
    let failed = sandbox.tool(&format!("push b.tar.zst --to {}", refuser.host)).fails().says(&["60 failed", "more"]);
    answer_of(&format!("{}{}", failed.stdout, &failed.stderr[failed.stderr.find("error:").unwrap()..]));

    let push = |options: &str| sandbox.tool(&format!("push b.tar.zst --to {}/site {options}", target.host));
    let pushed = push("").succeeds().never_says(&["sha256"]);
    assert!(answer_of(&pushed.stdout).starts_with("60 pushed, 0 already there, 0 failed; "));
    assert!(pushed.stderr.lines().count() < 10, "{}", pushed.stderr);
    let (digest, _) = target.manifest("site/mirrored-sig-storage/driver-59:v2.13.0").unwrap();
    push("-v").succeeds().says(&["driver-0:", &digest]);

    // The printed settings lead to the images of every registry.
    sandbox.write("registries.yaml", push("").json()["node"]["registries_yaml"].as_str().unwrap());
    sandbox.write("list.txt", [name(0), name(4)].join("\n"));
    let pack = sandbox
        .tool("airgap list.txt --registries registries.yaml -v --cache-dir far")
        .env("HTTPS_PROXY", refuser.url());
    let labels = pack.succeeds().stderr;
    let naming = labels.lines().filter(|line| line.ends_with(&format!("] Downloading {}", name(4))));
    assert_eq!(naming.count(), 1, "{labels}");
}
