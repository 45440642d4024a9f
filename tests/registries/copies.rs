//! Archives that did not travel whole, or not as their checksum files say.

use std::fs;

use super::layout_fixture::docker_archive;
use crate::support::*;

fn archive(name: &str) -> Vec<u8> {
    docker_archive(&[(name, &TestImage::holding(name))])
}

fn repack(sandbox: &Sandbox, inputs: &str) -> Run {
    sandbox.tool(&format!("airgap --offline {inputs} --out new/out.tar"))
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn an_archive_that_fails_its_checksum_is_refused() {
    let target = Registry::start();
    let (good, other) = (archive("a/web:1"), archive("a/web:2"));
    for (file, text) in [
        ("x.tar.sha256", format!("{}  x.tar\n", sha256(&good))),
        ("x.tar.sha256", sha256(&good)),
        ("sha256sum-amd64.txt", format!("{}  notes.txt\r{}  dist/x.tar\r", sha256("notes"), sha256(&good))),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(&format!("d/{file}"), text);
        sandbox.write("d/x.tar", &other);
        for path in ["d", "d/x.tar"] {
            sandbox.tool(&format!("push {path} --to {}", target.host)).fails().says(&["its SHA-256 is", file]);
        }
        repack(&sandbox, "d/x.tar").fails().says(&["its SHA-256 is"]);
        sandbox.tool("verify d").fails();
        sandbox.write("d/x.tar", &good);
        repack(&sandbox, "d/x.tar").succeeds();
    }
    assert!(target.manifest("a/web:2").is_none());
}

#[test]
fn an_empty_checksum_file_is_an_error() {
    let sandbox = Sandbox::new();
    sandbox.write("x.tar", archive("a/web:1"));
    sandbox.write("x.tar.sha256", "");
    sandbox.tool("verify x.tar").fails().says(&["checksums-malformed", "empty"]);
    repack(&sandbox, "x.tar").fails().says(&["x.tar.sha256: it is empty"]);
}

#[test]
fn several_named_parts_must_be_the_whole_set() {
    let sandbox = Sandbox::new();
    sandbox.write("s-part1.tar", archive("a/one:1"));
    sandbox.write("s-part3.tar", archive("a/three:1"));
    repack(&sandbox, "s-part3.tar").succeeds();
    repack(&sandbox, "s-part1.tar s-part3.tar").fails().says(&["s-part2.tar is not there"]);
    sandbox.write("s-part2.tar", archive("a/two:1"));
    sandbox.write("s.tar.sha256", format!("{}  s-part4.tar\n", sha256("lost")));
    repack(&sandbox, "s-part1.tar s-part2.tar s-part3.tar").fails().says(&["s-part4.tar"]);
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn nothing_in_a_folder_is_left_out_in_silence() {
    let (sandbox, target) = (Sandbox::new(), Registry::start());
    let push = || sandbox.tool(&format!("push d --to {}", target.host));
    let line = |name: &str| format!("{}  {name}\n", sha256(archive("a/web:1")));
    sandbox.write("d/rke2-images.linux-amd64.tar", archive("a/web:1"));
    sandbox.write("d/notes.txt.gz", gzip(b"notes"));
    sandbox.write(
        "d/sha256sum-amd64.txt",
        line("rke2-images.linux-amd64.tar") + &line("rke2-images-core.linux-amd64.tar"),
    );
    sandbox.write("d/misnamed.gz", gzip(&archive("a/other:1")));
    push().succeeds().says(&["a/web:1", "a/other:1"]).never_says(&["notes"]);
    sandbox.write("d/sha256sum-amd64.txt", line("rke2-images-part2.linux-amd64.tar"));
    sandbox.write("d/b.tar.xz", b"\xfd7zXZ\0");
    push().fails().says(&["part2", "belongs to the kit", "b.tar.xz", "2 failed"]);
}

#[test]
fn slices_are_checked_and_may_be_deleted_once_joined() {
    let sandbox = Sandbox::new();
    sandbox.write("in.tar", docker_archive(&[("a/large:1", &TestImage::holding(noise("large", 300_000)))]));
    sandbox.tool("airgap --offline in.tar --out d/s.tar --split 200KB --slice").succeeds();
    let slices = ["d/s-part1.tar.001", "d/s-part1.tar.002"];
    let [first, last] = slices.map(|slice| fs::read(sandbox.path(slice)).unwrap());
    sandbox.write(slices[1], [&last[..], &[0; 512]].concat());
    repack(&sandbox, slices[0]).fails().says(&["s-part1.tar.002", "its SHA-256 is"]);

    sandbox.write("d/s-part1.tar", [first, last].concat());
    for slice in slices {
        fs::remove_file(sandbox.path(slice)).unwrap();
    }
    sandbox.tool("verify d").succeeds().says(&["checksum-unlisted"]);
    repack(&sandbox, "d/s-part1.tar").succeeds();
}

#[test]
fn the_command_that_joins_slices_can_be_pasted() {
    let sandbox = Sandbox::new();
    sandbox.write("in.tar", docker_archive(&[("a/large:1", &TestImage::holding(noise("large", 300_000)))]));
    let join = "cat 'a;b-part1.tar'.[0-9][0-9][0-9] > 'a;b-part1.tar'";
    sandbox.tool("airgap --offline in.tar --out d/a;b.tar --split 200KB --slice").succeeds().says(&[join]);
    sandbox.tool("verify d").succeeds().says(&[join]);
}
