use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::{Content, Index, Library, Sketch, apply, diff};

pub(crate) fn noise(seed: u64, size: usize) -> Vec<u8> {
    let mut state = seed;
    let next = || {
        state = state.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(0x1405_7b7e_f767_814f);
        (state >> 56) as u8
    };
    std::iter::repeat_with(next).take(size).collect()
}

fn patch_of(base: &[u8], target: &[u8]) -> Vec<u8> {
    let index = Index::new(base);
    (0..index.parts()).for_each(|part| index.fill(part));
    diff(&index, target, Content::Program).unwrap()
}

/// The size of the patch, which must give the target back.
fn round_trip(base: &[u8], target: &[u8]) -> usize {
    let patch = patch_of(base, target);
    assert!(apply(base, &patch, target.len(), Content::Program).unwrap() == target);
    patch.len()
}

/// Functions that call each other, a table of pointers to them, and a sorted table in which every word is an offset.
/// `grown` bytes are added to the hundredth function, which moves all those after it.
fn program(functions: usize, grown: usize) -> Vec<u8> {
    let random = |seed: usize| u32::from_le_bytes(noise(seed as u64, 4).try_into().unwrap()) as usize;
    let mut starts = vec![0];
    for function in 0..functions {
        starts.push(starts[function] + 64 + 8 * (random(function) % 32) + if function == 100 { grown } else { 0 });
    }
    let mut bytes = Vec::new();
    for function in 0..functions {
        let mut body = noise(!function as u64, starts[function + 1] - starts[function]);
        for call in [10, 35] {
            let distance = starts[random(function * 64 + call) % functions].wrapping_sub(starts[function] + call + 5);
            body[call] = 0xe8;
            body[call + 1..call + 5].copy_from_slice(&(distance as u32).to_le_bytes());
        }
        bytes.extend(body);
    }
    bytes.extend((0..functions).flat_map(|at| (0x40_0000 + starts[random(!at) % functions] as u64).to_le_bytes()));
    bytes.extend(noise(7, grown));
    bytes.extend(starts.iter().flat_map(|start| (*start as u32 + 0x1234 * (grown as u32 + 1)).to_le_bytes()));
    bytes
}

#[test]
fn moved_addresses_cost_less_than_a_bit_each() {
    let functions = 10_000;
    let size = round_trip(&program(functions, 0), &program(functions, 40));
    assert!(size < 4 * functions / 8, "{size}");
}

#[test]
fn moved_addresses_in_debug_data_cost_about_a_bit_each() {
    let records = |moved: u32| {
        let mut bytes = Vec::new();
        for &[name, target] in noise(1, 40_000).as_chunks().0 {
            bytes.extend(noise(name.into(), usize::from(name % 8)).iter().map(|letter| b'a' + letter % 26));
            bytes.push(0);
            bytes.extend((0x1_0000 + u32::from(target) * (999 + moved)).to_le_bytes());
        }
        bytes
    };
    let base = records(0);
    let index = Index::new(&base);
    index.fill(0);
    let patch = diff(&index, &records(1), Content::DebugData).unwrap();
    assert!(apply(&base, &patch, base.len(), Content::DebugData).unwrap() == records(1));
    assert!(patch.len() < 20_000 / 8, "{}", patch.len());
}

/// Deltas that users have stored must keep working, so the models may never change within a format.
#[test]
fn a_stored_patch_of_format_1_still_applies() {
    let base = program(600, 0);
    let target = [program(600, 40), edited(&base, &[(7, 900, 3000), (0, 1, 60), (1, 0, 2000)])].concat();
    assert!(apply(&base, include_bytes!("format-1.patch"), target.len(), Content::Program).unwrap() == target);
}

#[test]
fn the_same_bytes_cost_next_to_nothing_and_new_ones_no_more_than_themselves() {
    let (base, other) = (noise(1, 1 << 20), noise(2, 1 << 20));
    assert!(round_trip(&base, &base) < 64);
    assert!(round_trip(&base, &other) < other.len() + 64);
    assert!(round_trip(&[], &other) < other.len() + 64);
    assert!(round_trip(&vec![0; 1 << 20], &vec![0; 2 << 20]) < 256);
}

#[test]
fn a_file_is_paired_with_what_it_holds_rather_than_with_its_namesake() {
    let files = [noise(1, 1 << 20), noise(2, 1 << 20), noise(3, 1 << 20), noise(2, 1 << 20)];
    let sketch = |bytes: &[u8]| {
        let mut sketch = Sketch::default();
        sketch.add(bytes);
        sketch
    };
    let sketches: Vec<Sketch> = files.iter().map(|file| sketch(file)).collect();
    let library = Library::new(&sketches.iter().map(|sketch| (sketch, 1 << 20)).collect::<Vec<_>>());
    let target = sketch(&[&files[1][5..], &files[2][..300_000]].concat());
    assert_eq!(library.bases(&[&target], 4, &[0], 8 << 20), [1, 2]);
    assert_eq!(library.bases(&[&target], 4, &[3], 1 << 20), [3]);
    assert_eq!(library.bases(&[&target], 1, &[], 8 << 20), []);
    assert_eq!(library.bases(&[&sketch(&noise(9, 1 << 20))], 4, &[0], 8 << 20), [0]);
}

/// Copies, shifts and noise, each from a place in the base and of some length.
fn edited(base: &[u8], edits: &[(u8, usize, usize)]) -> Vec<u8> {
    let mut target = Vec::new();
    for &(kind, start, length) in edits {
        let rest = &base[start % (base.len() + 1)..];
        let copy = &rest[..length.min(rest.len())];
        match kind {
            0 => target.extend(noise(start as u64, length % 100)),
            1 => target.extend(copy),
            _ => target.extend((0..).zip(copy).map(|(at, byte)| byte.wrapping_add((at % u32::from(kind) == 0).into()))),
        }
    }
    target
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_edit_comes_back(
        size in 0..40_000usize,
        edits in prop::collection::vec((0..40u8, any::<usize>(), 0..5000usize), 0..12),
    ) {
        let whole = program(200, 0);
        let base = &whole[whole.len().saturating_sub(size)..];
        round_trip(base, &edited(base, &edits));
    }

    #[test]
    fn a_damaged_patch_fails_or_gives_the_stated_size(
        damage in prop::collection::vec((any::<usize>(), any::<u8>()), 1..4),
        kept in any::<usize>(),
    ) {
        let (base, target) = (program(200, 0), program(200, 24));
        let mut patch = patch_of(&base, &target);
        for (at, byte) in damage {
            let at = at % patch.len();
            patch[at] = byte;
        }
        patch.truncate(kept % (2 * patch.len()));
        if let Ok(made) = apply(&base, &patch, target.len(), Content::Program) {
            prop_assert_eq!(made.len(), target.len());
        }
    }
}
