//! Handles what tools print: reads, prefixes and searches its lines, caps its size, and removes colour.

use std::borrow::Cow;
use std::io::{self, BufRead, Read};

/// The most characters that a message or a quoted line may have.
const LONGEST_MESSAGE: usize = 400;
/// The most bytes that are kept of one line of a log.
const LONGEST_LINE: usize = 8 << 10;

/// A buffer that accepts any amount of text, and keeps only its start and its end.
pub struct Capped {
    bytes: Vec<u8>,
    /// How many bytes are kept at each end.
    half: usize,
    /// How many bytes have been dropped from the middle.
    left_out: usize,
}

impl Capped {
    /// Starts an empty buffer that keeps about `limit` bytes.
    pub fn new(limit: usize) -> Self {
        Self { bytes: Vec::new(), half: limit / 2, left_out: 0 }
    }

    /// Appends `bytes`.
    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        // Waiting until the buffer is twice the limit keeps the cost of moving its end linear.
        if self.bytes.len() > 4 * self.half {
            self.drop_middle();
        }
    }

    fn drop_middle(&mut self) {
        let middle = self.half..self.bytes.len() - self.half;
        self.left_out += middle.len();
        self.bytes.drain(middle);
    }

    /// Returns the text with Unix line ends, and a note where its middle was dropped.
    pub fn finish(mut self) -> String {
        if self.bytes.len() > 2 * self.half {
            self.drop_middle();
        }
        if self.left_out > 0 {
            let note = format!("\n[... {} bytes left out ...]\n", self.left_out);
            self.bytes.splice(self.half..self.half, note.into_bytes());
        }
        let text = match String::from_utf8(self.bytes) {
            Ok(text) => text,
            Err(error) => String::from_utf8_lossy(error.as_bytes()).into_owned(),
        };
        if text.contains('\r') { text.replace("\r\n", "\n") } else { text }
    }
}

/// Drops the middle of `text` if it is longer than `limit` bytes.
pub fn cap(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let mut capped = Capped::new(limit);
    capped.push(text.as_bytes());
    capped.finish().into()
}

/// Cuts `text` off if it is too long for a message.
pub fn shorten(text: &str) -> String {
    match text.char_indices().nth(LONGEST_MESSAGE) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

/// Turns `text` into one short line, without colour and with single spaces.
pub fn one_line(text: &str) -> String {
    let plain = without_escapes(text);
    let words: Vec<_> = plain.split_whitespace().take(LONGEST_MESSAGE).collect();
    shorten(&words.join(" "))
}

/// Splits `text` around the first `word`. This is quicker than `split_once` when there is none.
pub fn around<'a>(text: &'a str, word: &str) -> Option<(&'a str, &'a str)> {
    if !text.contains(word) {
        return None;
    }
    text.split_once(word)
}

/// Appends `lines` to `out`, each behind `prefix`.
pub fn prefix_lines(prefix: &str, lines: &[u8], out: &mut Vec<u8>) {
    let mut start = 0;
    for end in memchr::memchr_iter(b'\n', lines).map(|newline| newline + 1).chain([lines.len()]) {
        if start < end {
            out.extend_from_slice(prefix.as_bytes());
            out.extend_from_slice(&lines[start..end]);
        }
        start = end;
    }
}

/// Reads the next line of `log` as a terminal would show it, without colour. Returns `None` at the end.
///
/// A very long line keeps both ends, since compilers put the place at either.
pub fn read_line(log: &mut dyn BufRead) -> io::Result<Option<String>> {
    let mut line = Capped::new(LONGEST_LINE);
    let mut piece = Vec::new();
    while !piece.ends_with(b"\n") {
        piece.clear();
        if log.take(LONGEST_LINE as u64).read_until(b'\n', &mut piece)? == 0 {
            break;
        }
        line.push(&piece);
    }
    let line = line.finish();
    if line.is_empty() {
        return Ok(None);
    }
    // On a terminal, only what follows the last carriage return stays visible.
    let visible = line.trim_end().rsplit('\r').next().unwrap_or_default();
    let plain = without_escapes(visible.trim_start_matches('\u{feff}'));
    // The note that stands for a long line's middle has newlines of its own.
    Ok(Some(plain.replace('\n', " ")))
}

/// Removes a terminal's colour, cursor and hyperlink sequences.
pub fn without_escapes(text: &str) -> Cow<'_, str> {
    if !text.contains('\x1b') {
        return text.into();
    }
    let mut pieces = text.split('\x1b');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        plain.push_str(skip_sequence(piece));
    }
    plain.into()
}

/// Returns the visible part of `piece`, which is the text between one ESC and the next.
fn skip_sequence(piece: &str) -> &str {
    // A colour or cursor sequence is `[`, its parameters and one final character.
    if let Some(control) = piece.strip_prefix('[') {
        let after_parameters = control.trim_start_matches(|c| matches!(c, ' '..='?'));
        return after_parameters.strip_prefix(|c| matches!(c, '@'..='~')).unwrap_or(control);
    }
    // A hyperlink's address ends at a BEL, or else at the `ESC \` that starts the next piece.
    if let Some(link) = piece.strip_prefix("]8;") {
        return link.split_once('\x07').map_or("", |(_, rest)| rest);
    }
    piece.strip_prefix('\\').unwrap_or(piece)
}
