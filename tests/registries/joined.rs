//! `push` of archives that are joined from gzip members, which a layer takes as they are.

use std::ops::Range;

use serde_json::json;

use crate::support::*;

const MEMBER: usize = 1 << 20;

/// An image whose two layers are large enough to stay in their archive. Only the first is shared.
fn image(tag: &str) -> TestImage {
    let own = tag.repeat(5 * MEMBER / tag.len());
    TestImage::linux(&[&[("shared", &noise("shared", 4096).repeat(5 * 256))], &[("own", own.as_bytes())]])
}

/// A docker archive, and where its shared layer lies. A longer `note` moves that layer.
fn archive(tag: &str, note: usize) -> (Vec<u8>, Range<usize>) {
    let image = image(tag);
    let entries = json!([{ "Config": "config", "RepoTags": [format!("app:{tag}")], "Layers": ["shared", "own"] }]);
    let (entries, config, note) = (entries.to_string(), image.config(), vec![b'.'; note]);
    let documents = [("manifest.json", entries.as_bytes()), ("config", &config), ("note", &note)];
    // The documents' end mark takes two blocks, and the layer's header one.
    let start = tar_of(&documents).len() - 512;
    let layers = [("shared", image.layers[0].as_slice()), ("own", &image.layers[1])];
    (tar_of(&[&documents[..], &layers].concat()), start..start + image.layers[0].len())
}

/// Both ends of the layer share a gzip member with their neighbours, as in a build's archive.
fn joined(tar: &[u8], layer: &Range<usize>) -> Vec<u8> {
    let (head, rest) = tar.split_at(layer.start + 512);
    std::iter::once(head).chain(rest.chunks(MEMBER)).flat_map(gzip).collect()
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn a_layer_is_cut_out_of_its_archive_wherever_it_lies() {
    let (sandbox, target) = (Sandbox::new(), Registry::start());
    let notes = [("a", 1), ("b", 2000), ("c", 9000)];
    for (tag, note) in notes {
        let (tar, layer) = archive(tag, note);
        sandbox.write(&format!("disk/{tag}.tar.gz"), joined(&tar, &layer));
    }
    sandbox
        .tool(&format!("push disk -v --to {}", target.host))
        .succeeds()
        .says(&["3 pushed"])
        .never_says(&["Compressing"]);
    for (tag, _) in notes {
        let manifest = target.manifest(&format!("library/app:{tag}")).unwrap().1;
        for (index, expected) in image(tag).layers.iter().enumerate() {
            let sent = target.blob("library/app", manifest["layers"][index]["digest"].as_str().unwrap()).unwrap();
            assert_eq!(digest(decompressed(&sent)), digest(expected), "layer {index} of {tag}");
        }
    }
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn a_sound_copy_of_a_layer_hides_no_damage_in_another() {
    let (sandbox, target) = (Sandbox::new(), Registry::start());
    let (tar, layer) = archive("sound", 1);
    sandbox.write("sound.tar.gz", joined(&tar, &layer));

    let (tar, layer) = archive("bad", 2000);
    let mut copies = Vec::new();
    for place in [layer.start + 20, layer.start + 2 * MEMBER, layer.end - 20, layer.end + 2 * MEMBER] {
        let mut tar = tar.clone();
        tar[place] ^= 1;
        copies.push(joined(&tar, &layer));
    }
    let whole = joined(&tar, &layer);
    let mut flipped = whole.clone();
    flipped[whole.len() / 4] ^= 1;
    copies.extend([flipped, whole[..whole.len() / 4].to_vec(), whole[..whole.len() - 4].to_vec()]);

    for copy in copies {
        sandbox.write("bad.tar.gz", copy);
        for order in ["sound.tar.gz bad.tar.gz", "bad.tar.gz sound.tar.gz"] {
            let report = sandbox.tool(&format!("push --json {order} --to {}", target.host)).fails().json();
            assert_eq!(report["images"].as_array().unwrap().len(), 1, "{report}");
            assert!(report["failures"][0].as_str().unwrap().contains("bad.tar.gz"), "{report}");
            assert!(target.manifest("library/app:bad").is_none());
        }
    }
}
