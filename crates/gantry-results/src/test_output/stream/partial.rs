//! Gathers a line that arrives in pieces, and caps its length.

/// A longer line loses its middle. A framework ends its line after a marker, so a marker that
/// follows endless text is at the end.
pub(super) const LONGEST_LINE: usize = 2 * HALF;
const HALF: usize = 8 << 10;

/// The start of a line whose newline has yet to come.
#[derive(Debug, Default)]
pub(super) struct Partial {
    bytes: Vec<u8>,
}

impl Partial {
    pub(super) fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        for piece in bytes.chunks(LONGEST_LINE) {
            self.bytes.extend_from_slice(piece);
            // Letting the buffer grow well past the limit keeps the cost of moving its end linear.
            if self.bytes.len() > 4 * LONGEST_LINE {
                self.drop_middle();
            }
        }
    }

    /// The line so far, which is the same however it was split.
    pub(super) fn line(&mut self) -> &[u8] {
        if self.bytes.len() > LONGEST_LINE {
            self.drop_middle();
        }
        &self.bytes
    }

    pub(super) fn clear(&mut self) {
        self.bytes.clear();
    }

    fn drop_middle(&mut self) {
        self.bytes.drain(HALF..self.bytes.len() - HALF);
    }
}
