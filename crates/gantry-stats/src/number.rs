//! Parses numbers as profilers and spreadsheets write them, with either decimal mark and with
//! separators between thousands.

use std::borrow::Cow;

use crate::error::{Error, Result};

const MISSING_MARKERS: [&str; 6] = ["", "NA", "n/a", "#N/A", "<OVERFLOW>", "<INVALID>"];

/// Whether the cell says that it has no value.
pub(crate) fn is_missing(cell: &str) -> bool {
    MISSING_MARKERS.iter().any(|marker| marker.eq_ignore_ascii_case(cell))
}

/// Parses a number, unless it is infinite or NaN, as the simulator's `-nan` is.
pub(crate) fn finite(text: &str) -> Option<f64> {
    text.parse().ok().filter(|value: &f64| value.is_finite())
}

/// The decimal mark of a whole file.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Notation {
    Point,
    Comma,
}

impl Notation {
    /// Detects the notation from the first cell that is a number in only one of the two.
    ///
    /// Each cell comes with its line number, for the error.
    pub(crate) fn detect<'a>(
        cells: impl Iterator<Item = (u64, &'a str)>,
        delimiter: u8,
    ) -> Result<Self> {
        let mut ambiguous = None;
        for (line, cell) in cells {
            match (Self::Point.normalize(cell), Self::Comma.normalize(cell)) {
                (Some(_), None) => return Ok(Self::Point),
                (None, Some(_)) => return Ok(Self::Comma),
                (Some(point), Some(comma)) if point != comma => {
                    ambiguous.get_or_insert((line, cell));
                }
                _ => {}
            }
        }
        // The tools themselves separate cells by commas, and write decimal points.
        if delimiter != b','
            && let Some((line, cell)) = ambiguous
        {
            let problem = format!(
                "`{cell}` could be a fraction or thousands; \
                 save the file with commas between cells and decimal points"
            );
            return Err(Error::syntax(line, problem));
        }
        Ok(Self::Point)
    }

    /// Returns the cell's number in Rust's syntax, or `None` for a missing value.
    pub(crate) fn read(self, line: u64, cell: &str) -> Result<Option<Cow<'_, str>>> {
        if is_missing(cell) {
            return Ok(None);
        }
        let Some(number) = self.normalize(cell) else {
            let mark = if self == Self::Point { "point" } else { "comma" };
            let problem =
                format!("`{cell:.60}` is not a number with a decimal {mark}; write one, or NA");
            return Err(Error::syntax(line, problem));
        };
        Ok(Some(number))
    }

    /// Rewrites the cell so that `f64` can parse it, if it is a number in this notation.
    fn normalize(self, cell: &str) -> Option<Cow<'_, str>> {
        let (decimal_mark, thousands_mark) = match self {
            Self::Point => ('.', ','),
            Self::Comma => (',', '.'),
        };
        if !cell.contains(thousands_mark) && cell.parse::<f64>().is_ok() {
            return Some(cell.into());
        }

        let (sign, digits) = match cell.strip_prefix(['-', '−']) {
            Some(digits) => ("-", digits),
            None => ("", cell),
        };
        let (whole, fraction) = digits.split_at(digits.find(decimal_mark).unwrap_or(digits.len()));
        let separators = [thousands_mark, ' ', '\u{a0}', '\u{202f}', '\'', '’'];
        let groups: Vec<_> = whole.split(separators).collect();
        if groups.len() > 1 && !are_thousands(&groups) {
            return None;
        }

        let number =
            format!("{sign}{}{}", groups.concat(), fraction.replacen(decimal_mark, ".", 1));
        number.parse::<f64>().ok()?;
        Some(number.into())
    }
}

/// Whether the digits are grouped in threes, as those of `12 345 678` are.
fn are_thousands(groups: &[&str]) -> bool {
    (1..=3).contains(&groups[0].len())
        && !groups[0].starts_with('0')
        && groups[1..].iter().all(|group| group.len() == 3)
}
