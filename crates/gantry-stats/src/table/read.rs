//! Reads every dialect of the block CSV.
//!
//! A block is a line of hyphens, the statistic's name, a header, and rows of values. Dialects differ
//! in their delimiter, their decimal mark, and whether configurations are the rows or the columns.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::escape::{is_comment, unescape};
use super::names::{is_build, is_summary};
use super::stats::{Block, Row, Stats};
use crate::error::{Error, Result, with_path};
use crate::number::{Notation, is_missing};
use crate::sheet::{self, DELIMITERS, Record};

impl Stats {
    /// Reads any dialect of the block CSV, including what a spreadsheet saves.
    ///
    /// # Errors
    ///
    /// Fails if the input cannot be read, is not UTF-8, or is not a well-formed statistics file.
    /// It also fails on more than 256 MiB or ten million cells.
    pub fn from_csv(reader: impl Read) -> Result<Self> {
        parse(reader)
    }

    /// Reads a statistics file.
    ///
    /// # Errors
    ///
    /// Fails if the file cannot be opened, and as [`Stats::from_csv`] does. The error names the file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        with_path(path, || Self::from_csv(File::open(path)?))
    }
}

fn parse(reader: impl Read) -> Result<Stats> {
    let Ok(text) = String::from_utf8(sheet::read_bounded(reader)?) else {
        return Err(Error::Unusable("this is not UTF-8 text; save it as \"CSV UTF-8\"".into()));
    };
    let text = text.trim_start_matches('\u{feff}');
    let start = find_first_block(text)?;
    let delimiter = match find_header(&text[start..]) {
        Some((_, header)) => sheet::delimiter(header),
        None => b',',
    };
    let mut records = sheet::records(text, start, delimiter)?;
    records.retain(|record| !is_comment(record.cell(0)));

    let mut sections = Vec::new();
    for records in records.chunk_by(|_, next| !is_separator(next.cell(0))) {
        sections.push(Section::new(records)?);
    }
    let number_cells = sections
        .iter()
        .filter(|section| !is_build(&section.name))
        .flat_map(|section| section.rows)
        .flat_map(|row| row.cells().skip(1).map(|cell| (row.line, cell)));
    let notation = Notation::detect(number_cells, delimiter)?;

    let blocks = sections.iter().map(|section| section.block(notation)).collect::<Result<_>>()?;
    Ok(Stats { blocks })
}

/// Whether this is the line of hyphens that starts a block.
fn is_separator(cell: &str) -> bool {
    cell.starts_with("----")
}

/// Whether this can be the top left cell of a table.
fn is_corner(cell: &str) -> bool {
    ["", "CFG", "APPS"].iter().any(|corner| corner.eq_ignore_ascii_case(cell))
}

fn is_header(line: &str) -> bool {
    let (corner, rest) = line.split_once(DELIMITERS).unwrap_or_default();
    let corner = corner.trim();
    let unquoted = corner.strip_prefix('"').and_then(|corner| corner.strip_suffix('"'));
    is_corner(unquoted.unwrap_or(corner)) && rest.contains(char::is_alphanumeric)
}

/// The first header line, with its byte offset.
fn find_header(text: &str) -> Option<(usize, &str)> {
    sheet::lines(text).find(|(_, line)| is_header(line))
}

/// The byte offset of the first block.
fn find_first_block(text: &str) -> Result<usize> {
    let separator =
        sheet::lines(text).find(|(_, line)| is_separator(line.trim_start_matches([' ', '"'])));
    let Some((start, _)) = separator else {
        return Err(Error::Unusable(
            "this is not a statistics file, where each table follows a line of hyphens in the first \
             column and the statistic's name; `stats collect` writes one"
                .into(),
        ));
    };
    // Whatever comes before the first block is skipped, so a table there would be lost.
    if let Some((header, _)) = find_header(text)
        && header < start
        && text[header..start].contains('/')
    {
        let line = text[..header].matches('\n').count() as u64 + 1;
        let problem = "this table lacks the line of hyphens above its name; put that back";
        return Err(Error::syntax(line, problem));
    }
    Ok(start)
}

/// The lines of one block.
struct Section<'a> {
    name: String,
    header: &'a Record,
    rows: &'a [Record],
}

impl<'a> Section<'a> {
    fn new(records: &'a [Record]) -> Result<Self> {
        let [_separator, name, header, rows @ ..] = records else {
            let problem =
                "this block ends before its header; the file was cut short, so collect it again";
            return Err(Error::syntax(records[0].line, problem));
        };
        let corner = header.cell(0);
        if !is_corner(corner) {
            let problem =
                format!("a header starts with CFG, APPS or an empty cell, not `{corner:.60}`");
            return Err(Error::syntax(header.line, problem));
        }
        // The scripts quote nothing, so a comma in a regular expression splits it.
        let name = name.cells().take(name.width()).collect::<Vec<_>>().join(",");
        Ok(Self { name: unescape(&name).to_owned(), header, rows })
    }

    fn block(&self, notation: Notation) -> Result<Block> {
        let mut columns = Vec::new();
        let mut column_indices = Vec::new();
        for (index, heading) in self.header.cells().enumerate().skip(1) {
            if !heading.is_empty() && !is_summary(heading) {
                columns.push(unescape(heading).to_owned());
                column_indices.push(index);
            }
        }

        let mut rows = Vec::new();
        for record in self.rows {
            if !is_summary(record.cell(0)) {
                rows.push(self.row(record, &column_indices, notation)?);
            }
        }

        let is_transposed = match self.header.cell(0) {
            "" => rows.iter().any(|row| row.config.contains("--")),
            corner => corner.eq_ignore_ascii_case("APPS"),
        };
        let block = Block { name: self.name.clone(), columns, rows };
        Ok(if is_transposed { transpose(block) } else { block })
    }

    fn row(&self, record: &Record, column_indices: &[usize], notation: Notation) -> Result<Row> {
        let width = self.header.width();
        record.check_width(width)?;
        let lacks_heading =
            |index| self.header.cell(index).is_empty() && !record.cell(index).is_empty();
        if record.cell(0).is_empty() || (1..width).any(lacks_heading) {
            return Err(Error::syntax(record.line, "a value's row or column has no name; add it"));
        }

        let mut cells = Vec::new();
        for &index in column_indices {
            let cell = record.cell(index);
            let value = if is_missing(cell) {
                None
            } else if is_build(&self.name) {
                Some(unescape(cell).to_owned())
            } else {
                notation.read(record.line, cell)?.map(String::from)
            };
            cells.push(value);
        }
        Ok(Row { config: unescape(record.cell(0)).to_owned(), cells })
    }
}

/// Swaps rows and columns, for a block that has a column for each configuration.
fn transpose(mut block: Block) -> Block {
    let columns = block.rows.iter().map(|row| row.config.clone()).collect();
    let mut rows = Vec::new();
    for (index, config) in block.columns.into_iter().enumerate() {
        let cells = block.rows.iter_mut().map(|row| row.cells[index].take()).collect();
        rows.push(Row { config, cells });
    }
    Block { name: block.name, columns, rows }
}
