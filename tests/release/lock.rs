//! The lock file, and what `--release` demands.

use super::{LOCK, TAG, Upstream};
use crate::support::*;

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn a_lock_holds_the_inputs_still_and_locked_names_any_drift() {
    let project = Project::tiny();
    let upstream = Upstream::feeding(&project);
    let (url, [pause, tools]) = (
        format!("{}/module", upstream.server.url()),
        ["pause:3.6", "tools:1"].map(|name| upstream.registry.name(name)),
    );
    let [pause_digest, tools_digest] = ["pause:3.6", "tools:1"].map(|name| upstream.registry.manifest(name).unwrap().0);
    project.tool("build-windows --locked").fails().says(&["needs a lock file"]);
    project.tool("lock").succeeds();
    let expected = format!(
        "# Written by `rke2-xtask lock`.\nformat = 1\ngo = \"go1.26.8\"\n\n[downloads]\n\"{url}\" = \"{}\"\n\n\
         [images]\n\"{pause}\" = \"{pause_digest}\"\n\"{tools}\" = \"{tools_digest}\"\n",
        digest("first")
    );
    assert_eq!(project.read(LOCK), expected);
    project.tool("build-windows --locked").succeeds().never_says(&["warning"]);

    upstream.registry.push_index("pause:3.6", &[TestImage::pause("10.0.17763.9999")]);
    project.tool("build-windows --cache-dir ../cold").succeeds().says(&["Up to date"]);
    project.tool("build-windows --locked").fails().says(&[&format!("{pause} now points at"), &pause_digest]);
    *upstream.download.lock().unwrap() = "second";
    project.tool("build-windows --cache-dir ../colder").fails().says(&[
        &url,
        &sha256("first"),
        &sha256("second"),
        "rke2-xtask lock",
    ]);
    project.tool("lock").succeeds().says(&[&digest("second")]);
    project.tool("build-windows --locked").fails().says(&["built before with other content: bin/module.psm1"]);
    project.commit();
    project.tool("build-windows --locked").succeeds();

    project.edit_recipe("/module'", "/renamed'");
    project.edit_recipe("go1.26.8", "go1.27.3");
    let drift =
        ["/renamed is not locked", "/module is locked, but no longer used", "Go is go1.27.3, but go1.26.8 is locked"];
    project.tool("build-windows --locked").fails().says(&drift).never_says(&["Compiling"]);
    project.tool("plan --locked").fails().says(&drift);
    project.tool("build-windows --only images").succeeds().says(&drift);
}

#[test]
#[ignore = "needs MinGW: run scripts/test"]
fn a_lock_serves_any_c_compiler_and_only_a_vendor_folder_names_one() {
    let project = Project::tiny();
    project.edit_recipe("[agent]", "[agent]\ncgo = true");
    project.tool("lock").env("PATH", "/nowhere").succeeds();
    assert!(!project.read(LOCK).contains("c_compiler"));
    // Both files are as the first release of format 1 wrote them.
    let earlier = "# Written by `rke2-xtask lock`.\nformat = 1\ngo = \"go1.26.8\"\nc_compiler = \"gcc 1\"\n\n[downloads]\n\n[images]\n";
    project.write(LOCK, earlier);
    project.tool("build-windows --locked").succeeds().never_says(&["warning"]);
    project.sandbox.write("kit/inputs.lock", earlier);
    let contents = format!("format = 1\nhost = \"linux-amd64\"\ntoolchain = \"{}\"\n\n[blobs]\n", digest(""));
    project.sandbox.write("kit/vendor.toml", contents);
    project.tool("build-windows --vendor ../kit").succeeds().says(&["Up to date", "made with gcc 1"]);
    project.tool("build-windows --vendor ../kit --locked").fails().says(&["made with gcc 1"]);
}

#[test]
fn a_file_that_is_no_lock_of_ours_is_neither_used_nor_replaced() {
    let project = Project::tiny();
    project.tool("lock --lock notes.txt").fails().says(&["not a lock"]);
    assert_eq!(project.read("notes.txt"), "notes\n");
    project.write(LOCK, "format = 2\n");
    project.tool("plan").fails().says(&["format 2", "upgrade"]);
}

#[test]
fn every_violation_is_reported_before_anything_is_built() {
    let project = Project::tiny_with("[[image.files]]\nto = 'bin/a'\nurl = 'https://downloads.test/a'");
    project.git("tag v1.33.0+rke2r1");
    project.write("notes.txt", "changed\n");
    project.tool("build-windows --release --offline --go go1.27.3 --pause-image acme/pause:3.6").fails().says(&[
        "not clean: notes.txt",
        "v1.33.0+rke2r1 is passed over: a release tag is for the tree's Kubernetes version, v1.34.2",
        "--go overrides the pinned go1.26.8",
        "https://downloads.test/a has no checksum and no lock entry",
        "acme/pause:3.6 has no checksum",
    ]);
    assert!(!project.artifacts().exists());

    let project = Project::tiny();
    project.tool("plan --release").fails().says(&["no release tag"]);
    project.tool("plan --release --tag v1.34.2-acme").fails().says(&["no release tag"]);
    project.tool(&format!("plan --release --tag {TAG}")).succeeds();
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn locked_asks_the_mirror_that_the_lock_came_from() {
    let project = Project::tiny();
    let mirror = Registry::start();
    mirror.push_pause("pause:3.6");
    let origin = Server::files::<String>([]);
    let flags = format!("--pause-image {}/pause:3.6 --mirror {}=http://{}", origin.host, origin.url(), mirror.host);
    project.tool(&format!("lock {flags}")).succeeds();
    project.tool(&format!("build-windows --only images --locked {flags}")).succeeds();
}
