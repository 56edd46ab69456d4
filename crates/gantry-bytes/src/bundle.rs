//! The checksums and the compression of `gantry-bundle`.
//!
//! The libraries' own functions are inlined into their caller, so they have to be called from here.

use std::hash::Hasher;

use lz4_flex::block::{compress_into, decompress_into, get_maximum_output_size};
use twox_hash::XxHash64;

/// The XXH64 of `bytes`.
pub fn checksum(seed: u64, bytes: &[u8]) -> u64 {
    XxHash64::oneshot(seed, bytes)
}

/// A hasher for a map with very many keys. The standard one is compiled in the crate that uses it,
/// and so is not optimised.
#[derive(Default)]
pub struct QuickHasher(u64);

impl Hasher for QuickHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = checksum(self.0, bytes);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

/// Appends `plain` to `out` in LZ4's block format, and returns how many bytes that took.
pub fn compress(plain: &[u8], out: &mut Vec<u8>) -> usize {
    let start = out.len();
    out.resize(start + get_maximum_output_size(plain.len()), 0);
    let length = compress_into(plain, &mut out[start..]).expect("there is room for the worst case");
    out.truncate(start + length);
    length
}

/// Unpacks what [`compress`] wrote. Returns `None` unless that gives exactly `length` bytes.
pub fn decompress(packed: &[u8], length: usize) -> Option<Vec<u8>> {
    let mut plain = vec![0; length];
    let filled = decompress_into(packed, &mut plain).ok()?;
    (filled == length).then_some(plain)
}
