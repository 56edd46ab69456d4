//! Writes and reads the compressed, checksummed blocks that follow the signature.
//!
//! A block is its packed length (`u32`), its plain length (`u32`), that many packed bytes in LZ4's
//! block format, and an XXH64 of all three (`u64`). Each checksum is seeded with the one before, and
//! the first with 0, so a block that is lost, moved or from another bundle is caught too. No byte is
//! decompressed or handed on before its checksum has matched.

use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use gantry_bytes::bundle::{checksum, compress, decompress};
use gantry_exec::Cancel;
use gantry_exec::support::AtPath;

use super::{HEADER_LIMIT, signature};
use crate::{Error, Flaw};

/// The most plain bytes in a block of entries.
const BLOCK_LIMIT: usize = 1 << 20;
/// The bytes that a block's two lengths take.
const LENGTHS: usize = 8;

/// Writes a bundle's bytes.
pub(super) struct Writer<'a> {
    file: File,
    /// The bundle's final name, for errors.
    path: &'a Path,
    /// Its first `filled` bytes wait to become a block.
    plain: Vec<u8>,
    filled: usize,
    checksum: u64,
    written: u64,
    block: Vec<u8>,
}

impl<'a> Writer<'a> {
    /// Writes the signature and the header.
    pub(super) fn start(mut file: File, path: &'a Path, header: Vec<u8>) -> Result<Self, Error> {
        file.write_all(&signature::current()).at(path)?;
        let mut writer = Self {
            file,
            path,
            filled: header.len(),
            plain: header,
            checksum: 0,
            written: signature::LENGTH as u64,
            block: Vec::new(),
        };
        writer.write_block()?;
        writer.plain = vec![0; BLOCK_LIMIT];
        Ok(writer)
    }

    pub(super) fn write(&mut self, mut bytes: &[u8]) -> Result<(), Error> {
        while !bytes.is_empty() {
            let room = self.reserve(bytes.len() as u64)?;
            let (now, later) = bytes.split_at(room.len());
            room.copy_from_slice(now);
            bytes = later;
        }
        Ok(())
    }

    /// Returns the stream's next bytes, at least one and at most `wanted`. The caller must fill them.
    pub(super) fn reserve(&mut self, wanted: u64) -> Result<&mut [u8], Error> {
        if self.filled == BLOCK_LIMIT {
            self.write_block()?;
        }
        let start = self.filled;
        self.filled += wanted.min((BLOCK_LIMIT - start) as u64) as usize;
        Ok(&mut self.plain[start..self.filled])
    }

    /// Writes the last block, and returns the bundle's length.
    pub(super) fn finish(mut self) -> Result<u64, Error> {
        self.write_block()?;
        Ok(self.written)
    }

    fn write_block(&mut self) -> Result<(), Error> {
        let plain = &self.plain[..self.filled];
        self.block.clear();
        self.block.extend([0; LENGTHS]);
        let packed_length = compress(plain, &mut self.block);
        self.block[..4].copy_from_slice(&(packed_length as u32).to_le_bytes());
        self.block[4..LENGTHS].copy_from_slice(&(plain.len() as u32).to_le_bytes());
        self.checksum = checksum(self.checksum, &self.block);
        self.block.extend(self.checksum.to_le_bytes());

        self.file.write_all(&self.block).at(self.path)?;
        self.written += self.block.len() as u64;
        self.filled = 0;
        Ok(())
    }
}

/// Reads a bundle's bytes.
pub(super) struct Reader {
    file: File,
    pub(super) path: PathBuf,
    /// The contents of the latest block, of which `used` bytes were handed on.
    plain: Vec<u8>,
    used: usize,
    checksum: u64,
    read: u64,
    block: Vec<u8>,
}

impl Reader {
    /// Checks the signature, and returns the reader with the header.
    pub(super) fn open(path: &Path) -> Result<(Self, Vec<u8>), Error> {
        let file = File::open(path).at(path)?;
        let mut start = Vec::new();
        match (&file).take(signature::LENGTH as u64).read_to_end(&mut start) {
            Err(error) if error.kind() == ErrorKind::IsADirectory => {
                return Err(Flaw::NotABundle.of(path));
            }
            outcome => outcome.at(path)?,
        };
        signature::check(&start).map_err(|flaw| flaw.of(path))?;

        let mut reader = Self {
            file,
            path: path.to_owned(),
            plain: Vec::new(),
            used: 0,
            checksum: 0,
            read: signature::LENGTH as u64,
            block: Vec::new(),
        };
        reader.read_block(HEADER_LIMIT)?;
        let header = std::mem::take(&mut reader.plain);
        Ok((reader, header))
    }

    /// Returns the stream's next bytes, at least one and at most `wanted`.
    pub(super) fn next(&mut self, wanted: u64, cancel: &Cancel) -> Result<&[u8], Error> {
        while self.used == self.plain.len() {
            cancel.check()?;
            self.read_block(BLOCK_LIMIT)?;
        }
        let start = self.used;
        self.used += wanted.min((self.plain.len() - start) as u64) as usize;
        Ok(&self.plain[start..self.used])
    }

    /// Fills `buffer` from the stream.
    pub(super) fn fill(&mut self, buffer: &mut [u8], cancel: &Cancel) -> Result<(), Error> {
        let mut filled = 0;
        while filled < buffer.len() {
            let bytes = self.next((buffer.len() - filled) as u64, cancel)?;
            buffer[filled..][..bytes.len()].copy_from_slice(bytes);
            filled += bytes.len();
        }
        Ok(())
    }

    /// Checks that nothing is left, and returns the bundle's length.
    pub(super) fn finish(&mut self) -> Result<u64, Error> {
        if self.used < self.plain.len() || self.file.read(&mut [0]).at(&self.path)? > 0 {
            return Err(self.corrupt("it goes on after its end"));
        }
        Ok(self.read)
    }

    pub(super) fn corrupt(&self, how: impl Into<String>) -> Error {
        Flaw::Corrupt(how.into()).of(&self.path)
    }

    fn read_block(&mut self, limit: usize) -> Result<(), Error> {
        self.block.clear();
        self.extend_block(LENGTHS)?;
        let length_at = |at: usize| {
            let bytes = &self.block[at..];
            u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]) as usize
        };
        let packed_length = length_at(0);
        let plain_length = length_at(4);
        // LZ4 adds far less than this to what it cannot compress.
        if plain_length > limit || packed_length > limit + limit / 8 {
            return Err(self.corrupt("a block is too long"));
        }

        self.extend_block(packed_length + size_of::<u64>())?;
        let (checked, stored_checksum) = self.block.split_at(LENGTHS + packed_length);
        self.checksum = checksum(self.checksum, checked);
        if stored_checksum != self.checksum.to_le_bytes() {
            return Err(self.corrupt("a checksum does not match"));
        }

        if !decompress(&checked[LENGTHS..], &mut self.plain, plain_length) {
            return Err(self.corrupt("a block cannot be decompressed"));
        }
        self.used = 0;
        Ok(())
    }

    /// Reads `count` more bytes of the file into `block`.
    fn extend_block(&mut self, count: usize) -> Result<(), Error> {
        // Room is made as bytes arrive, since `count` has not met its checksum yet.
        let mut wanted = (&mut self.file).take(count as u64);
        if wanted.read_to_end(&mut self.block).at(&self.path)? < count {
            return Err(Flaw::CutShort.of(&self.path));
        }
        self.read += count as u64;
        Ok(())
    }
}
