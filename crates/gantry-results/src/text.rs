//! Makes what tools print fit to keep: capped, on one line, or without colour.

use std::borrow::Cow;

/// Collects any amount of text, and keeps its start and its end.
pub(crate) struct Capped {
    bytes: Vec<u8>,
    half: usize,
    left_out: usize,
}

impl Capped {
    pub(crate) fn new(limit: usize) -> Self {
        Self { bytes: Vec::new(), half: limit / 2, left_out: 0 }
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        // The slack keeps the cost of moving the tail linear.
        if self.bytes.len() > 4 * self.half {
            self.drop_middle();
        }
    }

    fn drop_middle(&mut self) {
        self.left_out += self.bytes.drain(self.half..self.bytes.len() - self.half).len();
    }

    pub(crate) fn finish(mut self) -> String {
        if self.bytes.len() > 2 * self.half {
            self.drop_middle();
        }
        if self.left_out > 0 {
            let note = format!("\n[... {} bytes left out ...]\n", self.left_out);
            self.bytes.splice(self.half..self.half, note.into_bytes());
        }
        let text = String::from_utf8(self.bytes)
            .unwrap_or_else(|broken| String::from_utf8_lossy(broken.as_bytes()).into_owned());
        if text.contains('\r') { text.replace("\r\n", "\n") } else { text }
    }
}

pub(crate) fn cap(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let mut capped = Capped::new(limit);
    capped.push(text.as_bytes());
    capped.finish().into()
}

/// At most 400 characters of `text`.
pub(crate) fn shorten(text: &str) -> String {
    match text.char_indices().nth(400) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

pub(crate) fn one_line(text: &str) -> String {
    shorten(&without_escapes(text).split_whitespace().take(400).collect::<Vec<_>>().join(" "))
}

/// Removes a terminal's colour, cursor and hyperlink sequences.
pub fn without_escapes(text: &str) -> Cow<'_, str> {
    if !text.contains('\x1b') {
        return text.into();
    }
    let mut pieces = text.split('\x1b');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        plain.push_str(if let Some(control) = piece.strip_prefix('[') {
            let end = control.trim_start_matches(|c| matches!(c, ' '..='?'));
            end.strip_prefix(|c| matches!(c, '@'..='~')).unwrap_or(control)
        } else if let Some(link) = piece.strip_prefix("]8;") {
            link.split_once('\x07').map_or("", |(_, rest)| rest)
        } else {
            piece.strip_prefix('\\').unwrap_or(piece)
        });
    }
    plain.into()
}
