use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::{LOOKAHEAD, Start, describe, gzip_header_size, measure, rebuild};
use crate::tests::noise;

/// Noise, zeros or words.
fn content(kind: u8, size: usize) -> Vec<u8> {
    match kind {
        0 => noise(size as u64, size),
        1 => vec![0; size],
        _ => noise(kind.into(), size).into_iter().flat_map(|word| noise(word.into(), 6)).take(size).collect(),
    }
}

/// A gzip member with a flush after each part.
fn member(parts: &[Vec<u8>], level: u32) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(level));
    for part in parts {
        encoder.write_all(part).unwrap();
        encoder.flush().unwrap();
    }
    encoder.finish().unwrap()
}

/// How many pieces the file has. They must give it back, up to its last trailer.
fn round_trip(file: &[u8], content: &[u8]) -> usize {
    let mut rest = &file[gzip_header_size(file).unwrap()..];
    let mut next = Some(Start::default());
    let mut place = 0;
    let mut pieces = 0;
    while let Some(start) = next {
        let reach = measure(&rest[..rest.len().min(LOOKAHEAD)], start).unwrap();
        let text = &content[place - start.history()..place + reach.content_size];
        let hints = describe(&rest[..=reach.size], reach.size, start, text).unwrap();
        assert!(rebuild(text, &hints, reach.size).unwrap() == rest[..reach.size]);
        rest = &rest[reach.size..];
        place += reach.content_size;
        next = reach.next;
        pieces += 1;
    }
    assert_eq!((place, rest.len()), (content.len(), 8));
    pieces
}

#[test]
fn a_long_stream_comes_back_in_pieces_that_share_bytes() {
    let content = [content(2, 5 << 20), content(1, 3 << 20), content(3, 2 << 20)].concat();
    assert_eq!(round_trip(&member(std::slice::from_ref(&content), 2), &content), 3);
}

#[test]
fn other_content_is_not_described() {
    let mut content = content(2, 5000);
    let file = member(std::slice::from_ref(&content), 6);
    let size = measure(&file[10..], Start::default()).unwrap().size;
    assert!(describe(&file[10..], size, Start::default(), &content).is_some());
    content[0] ^= 1;
    assert!(describe(&file[10..], size, Start::default(), &content).is_none());
}

#[test]
fn a_gzip_header_may_have_every_field() {
    let header = b"\x1f\x8b\x08\x1e\0\0\0\0\0\x03\x02\0xxname\0comment\0cc";
    assert_eq!(gzip_header_size(header), Some(header.len()));
    assert!((0..header.len()).all(|size| gzip_header_size(&header[..size]).is_none()));
}

proptest! {
    #![proptest_config(Config { cases: 150, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_members_come_back(
        members in prop::collection::vec(
            (prop::collection::vec((0..4u8, prop_oneof![0..40usize, 0..70_000usize]), 0..3), 0..10u32),
            1..4,
        ),
    ) {
        let mut file = Vec::new();
        let mut whole = Vec::new();
        for (parts, level) in members {
            let parts: Vec<_> = parts.into_iter().map(|(kind, size)| content(kind, size)).collect();
            file.extend(member(&parts, level));
            whole.extend(parts.concat());
        }
        prop_assert_eq!(round_trip(&file, &whole), 1);
    }

    #[test]
    fn damage_never_panics_or_passes_the_proof_wrongly(places in prop::collection::vec(any::<(usize, u8)>(), 30)) {
        let parts = [content(2, 3000), content(0, 200), content(3, 30)];
        let text = parts.concat();
        let stream = &member(&parts, 6)[10..];
        let size = measure(stream, Start::default()).unwrap().size;
        let hints = describe(stream, size, Start::default(), &text).unwrap();
        for (place, byte) in places {
            let mut other = hints.clone();
            other[place % hints.len()] = byte;
            prop_assert!(rebuild(&text, &other, size).ok().is_none_or(|bytes| bytes.len() == size));

            let mut other = stream.to_vec();
            other[place % 120] = byte;
            if let Some(hints) = describe(&other, size, Start::default(), &text) {
                prop_assert_eq!(rebuild(&text, &hints, size).unwrap(), &other[..size]);
            }
        }
    }
}
