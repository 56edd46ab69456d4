//! The checksums and the compression of `gantry-bundle`.
//!
//! The libraries' own functions are inlined into their caller, so they have to be called from here.

use lz4_flex::block::{compress_into, decompress_into, get_maximum_output_size};
use twox_hash::XxHash64;

/// The XXH64 of `bytes`.
pub fn checksum(seed: u64, bytes: &[u8]) -> u64 {
    XxHash64::oneshot(seed, bytes)
}

/// Appends `plain` to `out` in LZ4's block format, and returns how many bytes that took.
pub fn compress(plain: &[u8], out: &mut Vec<u8>) -> usize {
    let start = out.len();
    out.resize(start + get_maximum_output_size(plain.len()), 0);
    let length = compress_into(plain, &mut out[start..]).expect("there is room for the worst case");
    out.truncate(start + length);
    length
}

/// Unpacks what [`compress`] wrote into `plain`. Returns false unless that gives `length` bytes.
#[must_use]
pub fn decompress(packed: &[u8], plain: &mut Vec<u8>, length: usize) -> bool {
    plain.resize(length, 0);
    decompress_into(packed, plain).is_ok_and(|filled| filled == length)
}
