//! From a case's number to its input.

use std::ops::Range;

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

const LONGEST: usize = 2 << 20;
const EDGES: [&str; 22] = [
    "0",
    "-1",
    "255",
    "65536",
    "2147483648",
    "4294967296",
    "9223372036854775807",
    "-9223372036854775808",
    "18446744073709551615",
    "340282366920938463463374607431768211455",
    "1e999",
    "0.000000000000000000001",
    "NaN",
    "null",
    "",
    " ",
    "\0",
    "\n",
    "é",
    "\u{10FFFF}",
    "\u{202e}",
    "İ",
];
const BRACKETS: [(&str, &str); 7] =
    [("[", "]"), ("(", ")"), ("{\"a\":", "}"), ("<a>", "</a>"), ("${", "}"), ("!", ""), ("- ", "")];

/// A word, a line or a few bytes.
fn stretch(random: &mut StdRng, bytes: &[u8]) -> Range<usize> {
    let at = random.random_range(0..=bytes.len());
    let around = |belongs: fn(&u8) -> bool| {
        let before = bytes[..at].iter().rev().take_while(|byte| belongs(byte)).count();
        at - before..at + bytes[at..].iter().take_while(|byte| belongs(byte)).count()
    };
    match random.random_range(0..6) {
        0..3 => around(u8::is_ascii_alphanumeric),
        3 => Some(around(|byte| *byte != b'\n')).map(|line| line.start..bytes.len().min(line.end + 1)).unwrap(),
        _ => at..bytes.len().min(at + random.random_range(0..12)),
    }
}

/// Mostly a few, and at times as many as make a huge input.
fn times(random: &mut StdRng, each: usize) -> usize {
    let bits = if random.random_ratio(1, 12) { random.random_range(8..21) } else { random.random_range(1..8) };
    (random.random_range(1 << (bits - 1)..1 << bits) / each.max(1)).max(2)
}

pub fn case(number: u64, corpus: &[&[u8]], words: &[&str]) -> Vec<u8> {
    let random = &mut StdRng::seed_from_u64(number);
    let mut bytes = corpus.choose(random).unwrap().to_vec();
    for _ in 0..*[1, 1, 1, 2, 2, 3, 6].choose(random).unwrap() {
        let mut place = stretch(random, &bytes);
        let old = &bytes[place.clone()];
        let new = match random.random_range(0..12) {
            0 => old
                .iter()
                .map(|byte| byte ^ (1 << random.random_range(0..8)))
                .take(1)
                .chain(old.iter().copied().skip(1))
                .collect(),
            1 => Vec::new(),
            2 | 3 => EDGES.choose(random).unwrap().as_bytes().to_vec(),
            4 | 5 => words.choose(random).unwrap().as_bytes().to_vec(),
            6 => [old, words.choose(random).unwrap().as_bytes()].concat(),
            7 => {
                let other = corpus.choose(random).unwrap();
                other[stretch(random, other)].to_vec()
            }
            8 => old.repeat(times(random, old.len())),
            9 => {
                let word = words.choose(random).unwrap().as_bytes();
                [old, &word.repeat(times(random, word.len()))].concat()
            }
            10 => {
                let (open, close) = BRACKETS.choose(random).unwrap();
                let depth = times(random, open.len());
                [open.repeat(depth).as_bytes(), old, close.repeat(depth).as_bytes()].concat()
            }
            _ => {
                place.end = bytes.len();
                Vec::new()
            }
        };
        bytes = [&bytes[..place.start], &new, &bytes[place.end..]].concat();
        bytes.truncate(LONGEST);
    }
    bytes
}
