//! Keeps a bounded number of passages from a test's output. The readers choose which.

/// A longer line keeps its two ends, since a stack frame has its place at the end.
const LONGEST_LINE: usize = 1000;

/// Passages of a few lines each, every one kept whole or not at all.
#[derive(Debug, Default)]
pub(super) struct Extract {
    /// Each passage with the number of the line at which it starts.
    passages: Vec<(usize, String)>,
    bytes: usize,
}

impl Extract {
    /// Keeps `lines` if the extract then still has at most `limit` bytes.
    pub(super) fn keep(&mut self, number: usize, lines: &[impl AsRef<str>], limit: usize) {
        let mut passage = String::new();
        for line in lines {
            push_line(&mut passage, line.as_ref());
        }
        self.keep_passage(number, passage, limit);
    }

    /// Takes over the passages of `other` that fit `limit`.
    pub(super) fn merge(&mut self, other: Self, limit: usize) {
        for (number, passage) in other.passages {
            self.keep_passage(number, passage, limit);
        }
    }

    fn keep_passage(&mut self, number: usize, passage: String, limit: usize) {
        if self.bytes + passage.len() <= limit {
            self.bytes += passage.len();
            self.passages.push((number, passage));
        }
    }

    /// The passages in the order in which they were printed.
    pub(super) fn into_text(mut self) -> String {
        self.passages.sort_by_key(|(number, _)| *number);
        self.passages.into_iter().map(|(_, passage)| passage).collect()
    }
}

fn push_line(passage: &mut String, line: &str) {
    if line.len() <= LONGEST_LINE {
        passage.push_str(line);
    } else {
        let bytes = line.as_bytes();
        passage.push_str(&String::from_utf8_lossy(&bytes[..LONGEST_LINE / 2]));
        passage.push_str("...");
        passage.push_str(&String::from_utf8_lossy(&bytes[bytes.len() - LONGEST_LINE / 2..]));
    }
    passage.push('\n');
}
