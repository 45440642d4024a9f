//! `kit --file`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::{Site, archive_of};
use crate::support::{Registry, Server, digests_in, write_script};

#[test]
fn files_travel_whatever_they_look_like() {
    let site = Site::holding(&[]);
    site.sandbox.write("selinux.rpm", "rpm");
    write_script(&site.sandbox.path("tools/bin/prepare"), "true");
    // None of these is one of the kit's own, so none may be judged as such.
    site.sandbox.write("tools/rke2.exe", "not a program");
    site.sandbox.write("tools/k9s.tar.gz", "not an archive");
    site.sandbox.write("tools/sha256sum.txt", format!("{}  absent\n", "0".repeat(64)));
    site.sandbox.write("tools/rke2-images.txt", "Not A List");
    site.sandbox.write("tools/old.tar", archive_of(&["a/old:1"]));
    site.sandbox.write("tools/.settings/a b", "hidden");
    site.kit("--file selinux.rpm --file tools/").succeeds();
    assert_eq!(digests_in(&site.sandbox.path("kit/files/tools")), digests_in(&site.sandbox.path("tools")));
    assert_ne!(fs::metadata(site.sandbox.path("kit/files/tools/bin/prepare")).unwrap().permissions().mode() & 0o100, 0);
    site.sandbox.tool("verify kit").succeeds().never_says(&["files/"]);

    site.sandbox.write("kit/files/selinux.rpm", "other");
    site.sandbox.tool("verify kit").fails().says(&["checksum-mismatch", "files/selinux.rpm"]);
    site.sandbox.write("selinux.rpm", "newer");
    site.kit("--file selinux.rpm").succeeds();
    assert_eq!(site.read("kit/files/selinux.rpm"), "newer");
    assert!(!site.sandbox.path("kit/files/tools/old.tar").exists());
}

#[test]
fn a_file_that_cannot_travel_is_an_error() {
    let site = Site::holding(&[]);
    site.sandbox.write("a/notes", "one");
    site.sandbox.write("b/notes", "two");
    fs::create_dir(site.sandbox.path("empty")).unwrap();
    site.kit("--file a/notes --file b/notes").fails().says(&["two different files", "files/notes"]);
    site.kit("--file empty").fails().says(&["cannot carry empty", "no file"]);
    site.kit("--file absent").fails().says(&["cannot carry absent"]);
    site.kit("--file .").fails().says(&["written inside it"]);
}

#[test]
fn the_files_of_a_hauler_manifest_travel_too() {
    let (site, server) = (Site::holding(&[]), Server::files([("/get", b"script".to_vec())]));
    site.sandbox.write("haul/notes.txt", "notes");
    let files = format!("[{{path: notes.txt}}, {{path: '{}/get', name: get.sh}}]", server.url());
    let manifest = format!("apiVersion: content.hauler.cattle.io/v1\nkind: Files\nspec: {{files: {files}}}");
    site.sandbox.write("haul/all.yaml", &manifest);
    site.kit("--images haul/all.yaml").succeeds();
    assert_eq!([site.read("kit/files/notes.txt"), site.read("kit/files/get.sh")], ["notes", "script"]);
    site.sandbox.tool("airgap --offline haul/all.yaml").fails().says(&["haul/all.yaml names files", "kit"]);
    site.sandbox.write("haul/all.yaml", manifest.replace("get.sh", "../install.sh"));
    site.kit("--images haul/all.yaml").fails().says(&["../install.sh", "another name"]);
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn push_sends_a_carried_archive_only_if_it_is_named() {
    let site = Site::holding(&["a/old:1"]);
    let registry = Registry::start();
    site.kit("--file images.tar").succeeds();
    site.sandbox.tool(&format!("push kit --to {}", registry.host)).succeeds();
    assert!(registry.manifest("a/old:1").is_none());
    site.sandbox.tool(&format!("push kit/files/images.tar --to {}", registry.host)).succeeds();
    assert!(registry.manifest("a/old:1").is_some());
}
