use std::path::{Path, PathBuf};

use proptest::prelude::*;
use serde_json::Value;

use super::container::DeltaWriter;
use super::{Delta, FarSide, Rebuild, Tree, make};
use crate::Result;
use crate::base::digest::Digest;
use crate::base::event::Reporter;
use crate::base::property::seeded;
use crate::io::pack::{Encoder, Tar};

/// Bytes that start alike for one seed, so that files of different sizes are versions of each other.
fn content(seed: u8, size: usize) -> Vec<u8> {
    let block = Digest::of([seed]).hex().into_bytes();
    let mut bytes = block.repeat(size / block.len() + 1);
    bytes.truncate(size);
    bytes
}

/// A file's seed and size, how many tar files it is wrapped in, and how the outermost is packed.
type Shape = (Vec<(u8, usize)>, u8, u8);

fn shapes() -> impl Strategy<Value = Vec<Shape>> {
    let size = prop_oneof![4 => 0..2000usize, 1 => 262_000..263_000usize];
    prop::collection::vec((prop::collection::vec((0..4u8, size), 0..4), 0..3u8, 0..4u8), 0..4)
}

fn write_tree(folder: &Path, shapes: &[Shape]) -> Tree {
    fs_err::create_dir_all(folder.join("sub")).unwrap();
    for (number, (files, depth, packing)) in shapes.iter().enumerate() {
        let mut members: Vec<Vec<u8>> = files.iter().map(|&(seed, size)| content(seed, size)).collect();
        for _ in 0..*depth {
            let (mut tar, mut bytes) = (Tar::new(0), Vec::new());
            for (name, member) in members.into_iter().enumerate() {
                tar.file(&name.to_string(), member).unwrap();
            }
            tar.finish().write_to(&mut bytes).unwrap();
            members = vec![bytes];
        }
        let mut bytes = members.concat();
        if let Some(encoder) = [Encoder::Zstd(6), Encoder::Gzip(3), Encoder::Gzip(0)].get(usize::from(*packing)) {
            bytes = bytes.chunks(100_000).flat_map(|piece| encoder.compress(piece).unwrap()).collect();
        }
        fs_err::write(folder.join(format!("sub/{number}")), bytes).unwrap();
    }
    Tree::read(folder).unwrap()
}

fn digests(tree: &Tree) -> Vec<String> {
    tree.files.iter().map(|file| Digest::of(fs_err::read(&file.location).unwrap()).hex()).collect()
}

fn make_in(folder: &Path, old: &[Shape], new: &[Shape], is_exact: bool) -> (PathBuf, Tree) {
    let (old, new) = (write_tree(&folder.join("old"), old), write_tree(&folder.join("new"), new));
    let far_side = FarSide { may_compress: !is_exact, may_deflate: true };
    make(&Reporter::new(drop), &old, &new, &folder.join("delta"), far_side).unwrap();
    (folder.join("delta"), new)
}

fn apply_in(folder: &Path, delta: &Path) -> Result<Tree> {
    let (delta, made) = (Delta::open(delta)?, folder.join("made"));
    fs_err::create_dir(&made)?;
    let (report, old) = (&Reporter::new(drop), &folder.join("old"));
    Rebuild { report, delta: &delta, old, folder: &made, compression: None, may_recompress: false }.run()?;
    Tree::read(&made)
}

fn numbers<'a>(value: &'a mut Value, found: &mut Vec<&'a mut Value>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| numbers(item, found)),
        Value::Object(fields) => fields.values_mut().for_each(|field| numbers(field, found)),
        Value::Number(_) => found.push(value),
        _ => {}
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn any_folder_comes_back(old in shapes(), new in shapes(), is_exact: bool) {
        let folder = tempfile::tempdir().unwrap();
        let (delta, new) = make_in(folder.path(), &old, &new, is_exact);
        prop_assert!(delta.metadata().unwrap().len() <= new.size() + 4096);
        prop_assert_eq!(digests(&apply_in(folder.path(), &delta).unwrap()), digests(&new));
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    /// The checksum is made right again, so only the other checks stand in the way.
    #[test]
    fn a_forged_delta_fails_or_gives_the_right_files(
        place: usize,
        number in prop_oneof![0..8u64, 0..5000u64, Just(1 << 27), Just(1 << 40), Just(u64::MAX)],
        flip: Option<(usize, u8)>,
    ) {
        let folder = tempfile::tempdir().unwrap();
        let shapes = |size| vec![(vec![(1, size), (2, 900)], 2, 0), (vec![(3, 700)], 0, 3), (vec![(0, size)], 1, 1), (vec![(2, size)], 1, 2)];
        let (path, new) = make_in(folder.path(), &shapes(1000), &shapes(1100), false);
        let delta = Delta::open(&path).unwrap();
        prop_assert_eq!(delta.index.format(), 2);
        let (mut index, mut patches) = (serde_json::to_value(&delta.index).unwrap(), delta.patches.bytes().unwrap());
        if let Some((at, byte)) = flip {
            let at = at % patches.len();
            patches[at] = byte;
        } else {
            let mut found = Vec::new();
            numbers(&mut index, &mut found);
            *found.swap_remove(place % found.len()) = number.into();
        }
        let Ok(index) = serde_json::from_value(index) else { return Ok(()) };
        let mut writer = DeltaWriter::create(&path, delta.index.format()).unwrap();
        writer.add_segment(&patches).unwrap();
        writer.finish(&index).unwrap();
        if let Ok(made) = apply_in(folder.path(), &path) {
            prop_assert_eq!(digests(&made), digests(&new));
        }
    }
}

/// The far side may have a later version of the tool, and must cut OLD as the near side did.
#[test]
fn chunks_are_cut_as_format_1_says() {
    let folder = tempfile::tempdir().unwrap();
    let members = |last| vec![(vec![(0, 256 << 10), (1, (256 << 10) - 1), (2, last)], 2, 0)];
    let (delta, _) = make_in(folder.path(), &members(10), &members(20), false);
    let needs = Delta::open(&delta).unwrap().index.needs;
    let sizes: Vec<u64> = needs[0].chunks.iter().map(|(_, size)| *size).collect();
    // The large file, the rest of its layer, and the rest of the archive.
    assert_eq!(sizes, [256 << 10, (256 << 10) + 6 * 512, 3 * 512]);
}
