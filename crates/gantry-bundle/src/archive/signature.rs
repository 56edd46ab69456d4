//! The first bytes of a bundle: the magic, the version, and a checksum of both.
//!
//! Every later version must keep this layout. The checksum is what tells a newer version from a
//! damaged one, and a damaged magic from another kind of file.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use gantry_bytes::bundle::checksum;

use crate::Flaw;

const MAGIC: &[u8; 12] = b"\x89GANTRY-BDL\n";
const VERSION: u32 = 1;
pub(super) const LENGTH: usize = MAGIC.len() + 4 + 8;

/// Whether `file` is a regular file that starts as a bundle does. It may still be cut short or corrupt.
pub fn is_bundle(file: &Path) -> bool {
    // Opening a FIFO would wait for a writer.
    if !file.is_file() {
        return false;
    }
    let mut start = [0; MAGIC.len()];
    let outcome = File::open(file).and_then(|mut file| file.read_exact(&mut start));
    outcome.is_ok() && start == *MAGIC
}

/// The signature that this release writes.
pub(super) fn current() -> Vec<u8> {
    of_version(VERSION)
}

fn of_version(version: u32) -> Vec<u8> {
    let mut signature = MAGIC.to_vec();
    signature.extend(version.to_le_bytes());
    signature.extend(checksum(0, &signature).to_le_bytes());
    signature
}

/// Judges a file's first [`LENGTH`] bytes, or all of them if it has fewer.
pub(super) fn check(start: &[u8]) -> Result<(), Flaw> {
    if start.len() < LENGTH {
        let could_be_ours = MAGIC.starts_with(start) || start.starts_with(MAGIC);
        return Err(if could_be_ours { Flaw::CutShort } else { Flaw::NotABundle });
    }
    let (magic, rest) = start.split_at(MAGIC.len());
    let version = u32::from_le_bytes([rest[0], rest[1], rest[2], rest[3]]);
    let expected = of_version(version);
    if start == expected && version == VERSION {
        Ok(())
    } else if start == expected && version > VERSION {
        Err(Flaw::Newer(version))
    } else if magic == MAGIC || expected.ends_with(rest) {
        Err(Flaw::Corrupt("its first bytes are damaged".into()))
    } else {
        Err(Flaw::NotABundle)
    }
}
