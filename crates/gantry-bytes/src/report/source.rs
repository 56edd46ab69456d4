//! Feeds a report's bytes to a parser as UTF-8, and tracks the position for error messages.
//!
//! It also bounds the parsers' memory, by failing when one item grows too large. Each parser says
//! where an item ends.

use std::cell::Cell;
use std::io::{self, BufRead, Read};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

/// The most that a parser may hold at once: one XML tag or CDATA section, or one JSON test.
pub const LARGEST_ITEM: usize = 32 << 20;

const BUFFER_SIZE: usize = 64 << 10;

/// A place in a report. Both numbers start at 1, and the column counts bytes.
#[derive(Clone, Copy)]
pub struct Position {
    /// The line.
    pub line: u64,
    /// The byte in that line.
    pub column: u64,
}

/// A buffered reader of a report, which knows its position and refuses an item that is too large.
pub struct Source<'a> {
    decoded: DecodeReaderBytes<&'a mut dyn Read, Vec<u8>>,
    /// The bytes in `start..end` have not been consumed yet.
    buffer: Box<[u8]>,
    start: usize,
    end: usize,
    /// The position of the buffer's first byte.
    buffer_position: Position,
    /// Bytes read since the parser last set this to zero.
    pub item_size: &'a Cell<usize>,
}

impl<'a> Source<'a> {
    /// Reads from `reader`, and counts the bytes of the current item in `item_size`.
    pub fn new(reader: &'a mut dyn Read, item_size: &'a Cell<usize>) -> Self {
        let decoded = DecodeReaderBytesBuilder::new()
            .encoding(Some(encoding_rs::UTF_8))
            .bom_override(true)
            .build_with_buffer(reader, vec![0; BUFFER_SIZE])
            .expect("the buffer holds more than one character");
        let buffer = vec![0; BUFFER_SIZE].into();
        let buffer_position = Position { line: 1, column: 1 };
        Self { decoded, buffer, start: 0, end: 0, buffer_position, item_size }
    }

    /// Returns the position of the next byte to be consumed.
    pub fn position(&self) -> Position {
        let Position { line, column } = self.buffer_position;
        let consumed = &self.buffer[..self.start];
        let Some(last_newline) = memchr::memrchr(b'\n', consumed) else {
            return Position { line, column: column + consumed.len() as u64 };
        };
        let newlines = memchr::memchr_iter(b'\n', consumed).count() as u64;
        Position { line: line + newlines, column: (consumed.len() - last_newline) as u64 }
    }

    /// Skips white space, and peeks at what follows.
    pub fn peek_after_whitespace(&mut self) -> io::Result<Option<u8>> {
        loop {
            match self.fill_buf()?.first() {
                Some(byte) if byte.is_ascii_whitespace() => self.consume(1),
                other => return Ok(other.copied()),
            }
        }
    }

    fn refill(&mut self) -> io::Result<()> {
        if self.item_size.get() > LARGEST_ITEM {
            let limit = LARGEST_ITEM >> 20;
            let reason =
                format!("one item is over the limit of {limit} MiB; cap the test's output");
            return Err(io::Error::other(reason));
        }
        self.buffer_position = self.position();
        // The buffer must be empty if the read fails.
        self.start = 0;
        self.end = 0;
        self.end = self.decoded.read(&mut self.buffer)?;
        self.item_size.set(self.item_size.get() + self.end);
        Ok(())
    }
}

impl BufRead for Source<'_> {
    #[inline]
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.start == self.end {
            self.refill()?;
        }
        Ok(&self.buffer[self.start..self.end])
    }

    fn consume(&mut self, amount: usize) {
        self.start += amount;
    }
}

impl Read for Source<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let amount = self.fill_buf()?.read(into)?;
        self.consume(amount);
        Ok(amount)
    }
}
