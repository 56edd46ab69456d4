//! Reads and searches a log of any size in constant memory.

use std::io::{self, Read};

use crate::error::Result;

const BUFFER_BYTES: usize = 256 << 10;

/// Calls `visit` with each chunk of a log.
///
/// A chunk holds whole lines, except that a line longer than the buffer comes in pieces.
pub(super) fn each_chunk(
    log: &mut dyn Read,
    visit: &mut dyn FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let mut buffer = vec![0; BUFFER_BYTES];
    // The length of the unfinished line at the start of the buffer.
    let mut pending = 0;
    loop {
        let filled = match log.read(&mut buffer[pending..]) {
            Ok(0) => return visit(&buffer[..pending]),
            Ok(count) => pending + count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Err(error) => return Err(error.into()),
        };
        let chunk_end = match memchr::memrchr(b'\n', &buffer[pending..filled]) {
            Some(last_newline) => pending + last_newline + 1,
            None if filled == buffer.len() => filled,
            None => 0,
        };
        visit(&buffer[..chunk_end])?;
        buffer.copy_within(chunk_end..filled, 0);
        pending = filled - chunk_end;
    }
}

/// Each line of `chunk` that holds `word`, with the word's offset in that line.
pub(super) fn lines_with<'a>(
    chunk: &'a [u8],
    word: &'a str,
) -> impl Iterator<Item = (&'a [u8], usize)> {
    // Context is bounded, so that one endless line cannot make this quadratic.
    const CONTEXT: usize = 4096;
    memchr::memmem::find_iter(chunk, word).map(move |found| {
        let earliest = found.saturating_sub(CONTEXT);
        let latest = chunk.len().min(found + CONTEXT);
        let start = match memchr::memrchr(b'\n', &chunk[earliest..found]) {
            Some(newline) => earliest + newline + 1,
            None => earliest,
        };
        let end = match memchr::memchr(b'\n', &chunk[found..latest]) {
            Some(newline) => found + newline,
            None => latest,
        };
        (&chunk[start..end], found - start)
    })
}

/// Whether `word` is anywhere in `chunk`.
pub(super) fn contains(chunk: &[u8], word: &str) -> bool {
    lines_with(chunk, word).next().is_some()
}
