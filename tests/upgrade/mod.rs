//! `delta`, `apply` and `diff`.

mod archives;
mod diff;
mod folders;
mod guards;
mod meaning;
mod stored;
mod streams;

use serde_json::{Value, json};

use crate::support::{Project, Sandbox, TestImage, digest, noise, sha256, tar_of};

const ARCHIVE: &str = "rke2-images.windows-amd64.tar.zst";
/// Large enough for a piece of its own, and it does not compress.
const PROGRAM: usize = 1 << 20;

/// The bytes with a few more in the middle.
fn patched(bytes: &[u8]) -> Vec<u8> {
    let (first, second) = bytes.split_at(bytes.len() / 2);
    [first, b"one more line", second].concat()
}

/// Bytes with many short repeats, among which each compressor chooses in its own way.
fn prose(seed: &str, size: usize) -> Vec<u8> {
    let letters: Vec<u8> = noise("letters", 1100).into_iter().map(|byte| b'a' + byte % 7).collect();
    let mut text = Vec::new();
    for &[word, length] in noise(seed, size).as_chunks().0 {
        if text.len() >= size {
            break;
        }
        text.extend_from_slice(&letters[4 * usize::from(word)..][..2 + usize::from(length) % 16]);
        if length > 200 {
            text.push(length);
        }
    }
    text.truncate(size);
    text
}

fn gnu_gzip(bytes: &[u8], level: u32) -> Vec<u8> {
    let sandbox = Sandbox::new();
    crate::support::run(std::process::Command::new("gzip").arg(format!("-n{level}")).arg(sandbox.write("file", bytes)));
    read(&sandbox, "file.gz")
}

/// Builds the folders `old` and `new` in the sandbox. One file of the image changes a little, and one not at all.
fn two_builds(options: &str) -> Project {
    let project = Project::tiny_with("[[image.files]]\nto = 'bin'\npath = 'programs'");
    project.write("programs/steady", noise("steady", PROGRAM));
    for (side, program) in [("old", noise("moving", PROGRAM)), ("new", patched(&noise("moving", PROGRAM)))] {
        project.write("programs/moving", program);
        project.commit();
        project.tool(&format!("build-windows --out ../{side} {options}")).succeeds();
    }
    project
}

/// A docker archive as `docker save` or crane writes it. `store` gives a layer's bytes in the archive.
fn docker_archive(images: &[(&str, TestImage)], store: fn(&[u8]) -> Vec<u8>) -> Vec<u8> {
    let (mut members, mut list) = (Vec::new(), Vec::new());
    for (name, image) in images {
        let layers: Vec<_> = image.layers.iter().map(|layer| store(layer)).collect();
        let paths: Vec<_> = layers.iter().map(|layer| format!("{}.tar.gz", sha256(layer))).collect();
        list.push(json!({ "Config": digest(image.config()), "RepoTags": [name], "Layers": paths }));
        members.push((digest(image.config()), image.config()));
        members.extend(paths.into_iter().zip(layers));
    }
    members.push(("manifest.json".into(), Value::from(list).to_string().into_bytes()));
    tar_of(&members.iter().map(|(name, bytes)| (name.as_str(), bytes.as_slice())).collect::<Vec<_>>())
}

/// One release of an image whose name, paths and program all change from one to the next.
fn release(number: usize) -> [(&'static str, TestImage); 1] {
    let program = (0..number).fold(noise("program", PROGRAM), |program, _| patched(&program));
    let image = TestImage::linux(&[&[(&format!("opt/v{number}/program"), &program)]]);
    [(["example.test/a:1", "example.test/b:2", "example.test/c:3"][number], image)]
}

/// zstd as another program writes it.
fn their_zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 3).unwrap()
}

fn read(sandbox: &Sandbox, path: &str) -> Vec<u8> {
    std::fs::read(sandbox.path(path)).unwrap()
}

fn size(sandbox: &Sandbox, path: &str) -> usize {
    read(sandbox, path).len()
}

/// Every file and folder below `path`, hidden ones too, with its digest and whether it can be run.
fn tree(sandbox: &Sandbox, path: &str) -> String {
    let script = r#"cd "$0" && find . -printf '%p %y %m\n' | sort && find . -type f -exec sha256sum {} + | sort"#;
    crate::support::run(std::process::Command::new("sh").args(["-c", script]).arg(sandbox.path(path)))
}
