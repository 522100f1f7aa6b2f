//! Feeds a parser damaged forms of good input. `FUZZ_ROUNDS` asks for more of them, and `make fuzz` sets it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

/// Above the largest buffer that a length in a file may ask for, and far below what a damaged length would.
const MAX_HEAP_BYTES: u64 = 48 << 20;
const ODD_PIECES: [&[u8]; 20] = [
    b"\0",
    b"\xff\xff\xff\xff\xff\xff\xff\xff",
    b"\x7f\xff\xff\xff",
    b"\xff\xff\xff\x7f",
    b"\x80\0\0\0\0\0\0\0",
    b"\x7f\xff\xff\xff\xff\xff\xff\xff",
    b"\xfe\xff\xff\xff\x0f",
    b"\n",
    b"\r\n",
    b"\"",
    b"'",
    b"\\",
    b",",
    b" ",
    b"-",
    b"e999999999",
    b"9223372036854775807",
    b"99999999999999999999999999999999999999999",
    "é😀".as_bytes(),
    "\u{feff}".as_bytes(),
];

fn damage(bytes: &mut Vec<u8>, random: &mut Rng) {
    let start = random.usize(..=bytes.len());
    let piece = ODD_PIECES[random.usize(..ODD_PIECES.len())];
    let until = |length: usize| bytes.len().min(start + length);
    let (range, new) = match random.u8(..12) {
        0 => (start..bytes.len(), Vec::new()),
        1 => (start..until(random.usize(..9)), Vec::new()),
        2 => (start..start, bytes[start..until(random.usize(..20))].repeat(random.usize(..50))),
        3 | 4 => (start..start, piece.to_vec()),
        5..=7 => (start..until(piece.len()), piece.to_vec()),
        8 | 9 => (start..until(1), vec![random.u8(..)]),
        _ => (start..until(1), bytes[start..until(1)].iter().map(|byte| byte ^ (1 << random.u8(..8))).collect()),
    };
    bytes.splice(range, new);
}

/// `parse` tells whether it took the input. It must take each sample, and may neither panic nor take much memory.
#[track_caller]
pub fn bytes(samples: &[impl AsRef<[u8]>], mut parse: impl FnMut(&[u8]) -> bool) {
    for sample in samples.iter().map(AsRef::as_ref) {
        assert!(parse(sample), "the sample is refused: {}", sample.escape_ascii());
    }
    for round in 0..std::env::var("FUZZ_ROUNDS").map_or(300, |rounds| rounds.parse().unwrap()) {
        let mut random = Rng::with_seed(round);
        let mut input = samples[random.usize(..samples.len())].as_ref().to_vec();
        (0..random.u8(1..4)).for_each(|_| damage(&mut input, &mut random));
        let mut has_returned = false;
        let heap =
            allocation_counter::measure(|| has_returned = catch_unwind(AssertUnwindSafe(|| parse(&input))).is_ok());
        assert!(
            has_returned && heap.bytes_max < MAX_HEAP_BYTES,
            "{} bytes for {}",
            heap.bytes_max,
            input.escape_ascii()
        );
    }
}

#[track_caller]
pub fn text(samples: &[&str], mut parse: impl FnMut(&str) -> bool) {
    bytes(samples, |input| parse(&String::from_utf8_lossy(input)));
}
