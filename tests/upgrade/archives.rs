//! Lone archives: ours, and those of others.

use super::{PROGRAM, docker_archive, gnu_gzip, patched, read, release, size, their_zstd};
use crate::support::{Containerd, Registry, Sandbox, TestImage, crane, decompressed, noise, run};

#[test]
fn another_compression_gives_the_same_content_and_can_be_the_next_base() {
    let sandbox = Sandbox::new();
    for number in 0..3 {
        sandbox.write(&format!("{number}.tar.zst"), their_zstd(&docker_archive(&release(number), <[u8]>::to_vec)));
    }
    sandbox.tool("delta 0.tar.zst 1.tar.zst --out first").succeeds().says(&["These are repacked", "--exact"]);
    sandbox.tool("delta 1.tar.zst 2.tar.zst --out second").succeeds();
    assert!(size(&sandbox, "first") < 3000 && size(&sandbox, "second") < 3000);

    for suffix in ["tar", "tar.gz", "tar.zst", "tar.bz2", "tar.lz4"] {
        sandbox.tool(&format!("apply 0.tar.zst first --out far1.{suffix}")).succeeds().says(&["other bytes"]);
        sandbox.tool(&format!("verify far1.{suffix}")).outcome().never_says(&["suffix", "damaged"]);
        sandbox.tool(&format!("apply far1.{suffix} second --out from-{suffix}.tar")).succeeds();
        assert!(read(&sandbox, &format!("from-{suffix}.tar")) == decompressed(&read(&sandbox, "2.tar.zst")));
    }
    sandbox.tool("apply 0.tar.zst second --out wrong.tar").fails().says(&["not the base", "1.tar.zst"]);

    sandbox.tool("delta 0.tar.zst 1.tar.zst --out exact --exact").succeeds().never_says(&["warning"]);
    sandbox.tool("apply 0.tar.zst exact --out same.tar.zst").succeeds();
    assert!(read(&sandbox, "same.tar.zst") == read(&sandbox, "1.tar.zst"));
}

#[test]
fn compressed_layers_travel_as_differences_and_keep_their_bytes() {
    let sandbox = Sandbox::new();
    for number in 0..3 {
        sandbox.write(&format!("{number}.tar"), docker_archive(&release(number), |layer| gnu_gzip(layer, 6)));
    }
    sandbox.tool("delta 0.tar 1.tar --out first").succeeds().never_says(&["repacked"]);
    sandbox.tool("delta 1.tar 2.tar --out second").succeeds();
    assert!(size(&sandbox, "first") < 3000 && size(&sandbox, "second") < 3000);
    sandbox.tool("apply 0.tar first --out far1.tar").succeeds();
    sandbox.tool("apply far1.tar second --out far2.tar").succeeds();
    assert!(read(&sandbox, "far2.tar") == read(&sandbox, "2.tar"));
    sandbox.tool("apply 0.tar second --out wrong.tar").fails().says(&["not the base", "1.tar"]);
}

#[test]
fn small_files_that_move_to_another_image_do_not_travel() {
    let sandbox = Sandbox::new();
    let files: Vec<_> = (0..200).map(|number| (format!("lib/{number}"), noise(&number.to_string(), 20_000))).collect();
    let image = |keep: fn(usize) -> bool| {
        let kept = files.iter().enumerate().filter(|(number, _)| keep(*number));
        TestImage::linux(&[&kept.map(|(_, (name, bytes))| (name.as_str(), bytes.as_slice())).collect::<Vec<_>>()])
    };
    let old =
        [("example.test/even:1", image(|number| number % 2 == 0)), ("example.test/odd:1", image(|it| it % 2 == 1))];
    sandbox.write("old.tar", docker_archive(&old, <[u8]>::to_vec));
    sandbox.write("new.tar", docker_archive(&[("example.test/all:2", image(|_| true))], <[u8]>::to_vec));
    sandbox.tool("delta old.tar new.tar --out d").succeeds();
    assert!(size(&sandbox, "d") < 5000, "{}", size(&sandbox, "d"));
    sandbox.tool("apply old.tar d --out made.tar").succeeds();
    assert!(read(&sandbox, "made.tar") == read(&sandbox, "new.tar"));
}

#[test]
fn a_delta_of_all_new_content_is_hardly_larger_than_the_archive() {
    let sandbox = Sandbox::new();
    let words: Vec<String> =
        noise("text", 300_000).chunks(2).map(|pair| format!("{}x{} ", pair[0], pair[1] % 9)).collect();
    let tar = docker_archive(&[("example.test/text:1", TestImage::holding(words.concat()))], <[u8]>::to_vec);
    sandbox.write("old.tar", docker_archive(&release(0), <[u8]>::to_vec));
    sandbox.write("new.tar.zst", zstd::encode_all(tar.as_slice(), 19).unwrap());
    sandbox.tool("delta old.tar new.tar.zst --out d").succeeds();
    assert!(size(&sandbox, "d") < size(&sandbox, "new.tar.zst") + 1500);
    sandbox.tool("apply old.tar d --out made.tar.zst").succeeds();
    assert!(read(&sandbox, "made.tar.zst") == read(&sandbox, "new.tar.zst"));
}

#[test]
#[ignore = "needs docker-registry and containerd: run scripts/test"]
fn archives_of_airgap_and_of_crane_meet_in_any_order() {
    let (sandbox, registry) = (Sandbox::new(), Registry::start());
    let program = noise("program", PROGRAM);
    for (tag, program) in [("1", program.clone()), ("2", patched(&program))] {
        let image = TestImage::linux(&[&[("base", &noise("base", PROGRAM))], &[("program", &program)]]);
        let name = registry.name(&format!("app:{tag}"));
        registry.push(&format!("app:{tag}"), &image);
        sandbox.write("list.txt", &name);
        sandbox.tool(&format!("airgap list.txt --out ours{tag}.tar.gz")).succeeds();
        sandbox.tool(&format!("airgap list.txt --keep-digests --out pinned{tag}.tar.zst")).succeeds();
        run(crane().args(["pull", &name]).arg(sandbox.path(&format!("crane{tag}.tar"))));
    }
    for (old, new, limit) in [
        ("crane1.tar", "ours2.tar.gz", 5000),
        ("pinned1.tar.zst", "ours2.tar.gz", 5000),
        ("pinned1.tar.zst", "pinned2.tar.zst", 5000),
    ] {
        sandbox.tool(&format!("delta {old} {new} --out d")).succeeds().never_says(&["warning"]);
        assert!(size(&sandbox, "d") < limit, "{old} to {new}: {}", size(&sandbox, "d"));
        sandbox.tool(&format!("apply {old} d --out {old}-{new}")).succeeds();
        assert!(read(&sandbox, &format!("{old}-{new}")) == read(&sandbox, new));
    }

    sandbox.tool("delta ours1.tar.gz crane2.tar --out d").succeeds();
    assert!(size(&sandbox, "d") < 5000);
    sandbox.tool("apply ours1.tar.gz d --out made.tar").succeeds();
    assert!(read(&sandbox, "made.tar") == read(&sandbox, "crane2.tar"));
    run(crane().args(["validate", "--tarball"]).arg(sandbox.path("made.tar")));
    assert!(Containerd::start().import(&sandbox.path("made.tar")).contains(&registry.name("app:2")));
}
