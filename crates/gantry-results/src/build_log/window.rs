//! Steps through a log of any size, with a view of the lines around the current one.
//!
//! Colour is removed here, so the modules that recognise errors see plain text.

use std::io::{self, BufRead};

use gantry_bytes::text::read_line;

/// How many lines before and after the current one can be seen.
const REACH: usize = 300;

/// Steps through a log's lines, without colour, holding only those near the current one.
pub(super) struct Window<'a> {
    log: &'a mut dyn BufRead,
    lines: Vec<String>,
    /// The index in `lines` of the line that `advance` gives next.
    next: usize,
}

/// One line of a log, and the lines around it.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    /// The lines before the current one, in the log's order.
    pub(super) before: &'a [String],
    /// The current line, and those after it.
    pub(super) onwards: &'a [String],
}

impl<'a> Cursor<'a> {
    /// The current line.
    pub(super) fn line(self) -> &'a str {
        &self.onwards[0]
    }

    /// Later lines, the nearest first.
    pub(super) fn later(self) -> impl Iterator<Item = &'a str> + Clone {
        self.onwards[1..].iter().map(String::as_str)
    }

    /// At most `count` lines just before the current one, in the log's order.
    pub(super) fn last_before(self, count: usize) -> &'a [String] {
        &self.before[self.before.len().saturating_sub(count)..]
    }

    /// Earlier lines, the nearest first.
    pub(super) fn earlier(self) -> impl Iterator<Item = &'a str> + Clone {
        self.before.iter().rev().map(String::as_str)
    }
}

impl<'a> Window<'a> {
    pub(super) fn new(log: &'a mut dyn BufRead) -> Self {
        Self { log, lines: Vec::new(), next: 0 }
    }

    /// Moves to the next line. Returns `None` at the end of the log.
    pub(super) fn advance(&mut self) -> io::Result<Option<Cursor<'_>>> {
        if self.next == 2 * REACH {
            self.lines.drain(..REACH);
            self.next = REACH;
        }
        while self.lines.len() <= self.next + REACH
            && let Some(line) = read_line(self.log)?
        {
            self.lines.push(line);
        }
        if self.next >= self.lines.len() {
            return Ok(None);
        }
        let (before, onwards) = self.lines.split_at(self.next);
        self.next += 1;
        Ok(Some(Cursor { before, onwards }))
    }
}
