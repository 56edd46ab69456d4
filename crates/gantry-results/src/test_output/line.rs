//! One line of a test's output, and the small parsers that every reader of lines needs.
//!
//! Colour is removed before a line gets here. What a line means is left to `framework` and
//! `finding`.

use gantry_bytes::text::around;

use crate::diagnostic::Location;

/// A line without its rank's tag and its trailing white space.
#[derive(Debug, Clone, Copy)]
pub(super) struct Line<'a> {
    /// Where the line is in the output. Only the order of these numbers matters.
    pub(super) number: usize,
    /// The MPI rank that the launcher tagged the line with.
    pub(super) rank: Option<u32>,
    pub(super) text: &'a str,
}

impl<'a> Line<'a> {
    pub(super) fn new(number: usize, printed: &'a str) -> Self {
        match split_rank(printed) {
            Some((rank, text)) => Self { number, rank: Some(rank), text: text.trim_end() },
            None => Self { number, rank: None, text: printed.trim_end() },
        }
    }

    /// Whether GoogleTest is quoting what a death test's child printed, which proves nothing.
    pub(super) fn is_quoted(&self) -> bool {
        self.text.starts_with("[  DEATH   ]")
    }
}

/// Splits off the tag of Open MPI (`[1,0]<stdout>:`), Hydra (`[0] `) or srun (`0: `).
fn split_rank(printed: &str) -> Option<(u32, &str)> {
    let Some(tagged) = printed.strip_prefix('[') else {
        let (rank, rest) = split_number(printed.trim_start_matches(' '))?;
        let text = if rest == ":" { "" } else { rest.strip_prefix(": ")? };
        return Some((rank.try_into().ok()?, text));
    };
    let (tag, rest) = tagged.split_once(']')?;
    let Some(text) = rest.strip_prefix("<stdout>:").or(rest.strip_prefix("<stderr>:")) else {
        let text = if rest.is_empty() { rest } else { rest.strip_prefix(' ')? };
        return Some((tag.parse().ok()?, text));
    };
    let (job, rank) = tag.rsplit_once(',')?;
    // Open MPI 5 may name the job with an `@`, and then puts a space after the tag.
    let text = if job.contains('@') { text.strip_prefix(' ').unwrap_or(text) } else { text };
    Some((rank.parse().ok()?, text))
}

/// Splits `12 tests` into 12 and ` tests`.
///
/// A number that does not fit 32 bits is refused, so that no sum of counts can overflow.
pub(super) fn split_number(text: &str) -> Option<(u64, &str)> {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    let number: u32 = text[..digits].parse().ok()?;
    Some((number.into(), &text[digits..]))
}

/// The text after the first `word`. A framework's words may follow text that had no newline.
pub(super) fn after<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    Some(around(text, word)?.1)
}

/// The count of `label` in totals such as `3 | 2 passed | 1 failed`, or 0 if it is left out.
pub(super) fn column(totals: &str, label: &str) -> u64 {
    for part in totals.split('|') {
        if let Some((count, rest)) = split_number(part.trim())
            && rest.trim_start() == label
        {
            return count;
        }
    }
    0
}

/// Reads `file:line`, `file:line:column` or `file(line)`.
pub(super) fn place(text: &str) -> Option<Location> {
    let text = text.trim_start();
    let Some(bracketed) = text.strip_suffix(')') else {
        return Location::parse(text);
    };
    let (file, line) = bracketed.rsplit_once('(')?;
    Some(Location::new(file, line.parse().ok()?))
}
