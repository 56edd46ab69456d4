//! Splits CSV text into records that know their line number, within limits on size.
//!
//! Statistics files and profiles are both read this way. What the cells mean is left to the caller.

use std::io::Read;

use crate::error::{Error, Result};

const MAX_MIB: u64 = 256;
const MAX_BYTES: u64 = MAX_MIB << 20;
const MAX_CELLS: usize = 10_000_000;

pub(crate) const DELIMITERS: [char; 4] = [',', ';', '\t', '|'];

/// Reads everything, or fails if there is more than [`MAX_BYTES`].
pub(crate) fn read_bounded(reader: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(Error::TooLarge(format!("{MAX_MIB} MiB in a file")));
    }
    Ok(bytes)
}

/// Fails if a table would have more than [`MAX_CELLS`].
pub(crate) fn check_cells(count: usize) -> Result<()> {
    if count > MAX_CELLS {
        return Err(Error::TooLarge(format!("{MAX_CELLS} cells in a table")));
    }
    Ok(())
}

/// Each line with its byte offset. Both `\n` and `\r` end a line.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split(['\n', '\r']).scan(0, |next, line| {
        let start = *next;
        *next += line.len() + 1;
        Some((start, line))
    })
}

/// The first delimiter in a header line.
pub(crate) fn delimiter(header: &str) -> u8 {
    header.bytes().find(|&byte| DELIMITERS.contains(&char::from(byte))).unwrap_or(b',')
}

/// A row that is not blank. Its cells are trimmed.
pub(crate) struct Record {
    pub(crate) line: u64,
    cells: csv::StringRecord,
}

impl Record {
    /// A cell beyond the row's end is empty.
    pub(crate) fn cell(&self, index: usize) -> &str {
        self.cells.get(index).unwrap_or_default().trim()
    }

    pub(crate) fn cells(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(str::trim)
    }

    /// The number of cells, less the empty ones that pad the row's end.
    pub(crate) fn width(&self) -> usize {
        let last_filled = (0..self.cells.len()).rfind(|&index| !self.cell(index).is_empty());
        last_filled.map_or(0, |index| index + 1)
    }

    /// Fails if the row has fewer cells than its header, or has values beyond the header's end.
    pub(crate) fn check_width(&self, width: usize) -> Result<()> {
        if self.cells.len() >= width && self.width() <= width {
            return Ok(());
        }
        let start = self.cell(0);
        let found = self.cells.len();
        let problem = format!(
            "the row `{start:.60}` has {found} cells, but its header has {width}; repair or remove it"
        );
        Err(Error::syntax(self.line, problem))
    }
}

/// The records of `text` from byte `start` on.
pub(crate) fn records(text: &str, start: usize, delimiter: u8) -> Result<Vec<Record>> {
    let (preamble, table) = text.as_bytes().split_at(start);
    let preamble_lines = count_newlines(preamble);
    check_cells(memchr::memchr3_iter(delimiter, b'\n', b'\r', table).count())?;

    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(delimiter);
    let mut records = Vec::new();
    for cells in builder.from_reader(table).into_records() {
        let cells = cells.map_err(std::io::Error::from)?;
        let record = Record { line: preamble_lines + line_in(table, &cells), cells };
        if record.width() > 0 {
            records.push(record);
        }
    }
    Ok(records)
}

/// The line of `table` on which a record starts.
fn line_in(table: &[u8], cells: &csv::StringRecord) -> u64 {
    let (line, offset) = match cells.position() {
        Some(position) => (position.line(), position.byte() as usize),
        None => (1, 0),
    };
    // The position is that of the blank lines before the record.
    let rest = &table[offset..];
    let blank_bytes = rest.iter().take_while(|byte| b"\r\n".contains(byte)).count();
    line + count_newlines(&rest[..blank_bytes])
}

fn count_newlines(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}
