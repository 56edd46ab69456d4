//! Holds each parser to its properties in `tests/fuzz`, on damaged copies of its seeds.

#[path = "../fuzz/parsers/mod.rs"]
mod checks;

use std::{fs, panic};

use fastrand::Rng;

use crate::sandbox::repository;

const ROUNDS: u64 = 150;
const SPLINTERS: [&[u8]; 16] = [
    b"\n",
    b"\r\n",
    b"\0",
    b"\xff",
    "é".as_bytes(),
    b"\"",
    b"<",
    b"(",
    b")",
    b":",
    b",",
    b"-",
    b" ",
    b"${",
    b"\x1b[",
    b"99999999999999999999",
];

fn damaged(seed: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut input = seed.to_vec();
    for _ in 0..random.usize(1..4) {
        let start = random.usize(..=input.len());
        let end = input.len().min(start + random.usize(..24));
        match random.u8(..8) {
            0 => input.truncate(start),
            1 | 2 => _ = input.drain(start..end),
            3 => _ = input.splice(start..start, input[start..end].to_vec()),
            _ => _ = input.splice(start..start, random.choice(SPLINTERS).unwrap().to_vec()),
        }
    }
    input
}

#[test]
fn each_parser_reads_its_seeds_and_keeps_its_properties_on_damaged_ones() {
    let seeds = repository().join("tests/fuzz/seeds");
    assert_eq!(fs::read_dir(&seeds).unwrap().count(), checks::ALL.len());
    let mut faults = Vec::new();
    for (name, check) in checks::ALL {
        for file in fs::read_dir(seeds.join(name)).unwrap() {
            let file = file.unwrap().path();
            let seed = fs::read(&file).unwrap();
            if !check(&seed) {
                faults.push(format!("{} is not understood", file.display()));
            }
            let mut inputs = (0..ROUNDS).map(|round| damaged(&seed, &mut Rng::with_seed(round)));
            if let Some(input) = inputs.find(|input| panic::catch_unwind(|| check(input)).is_err())
            {
                faults.push(format!("{name} fails on b\"{}\"", input.escape_ascii()));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
