//! Writes the block CSV, in the one dialect that every version of the simulator's scripts reads.

use std::borrow::Cow;
use std::path::Path;
use std::{fs, io, process};

use super::escape::escape;
use super::names::is_build;
use super::stats::{Block, Stats};
use crate::error::{Result, with_path};

impl Stats {
    /// Renders the block CSV, as the simulator's own scripts read it.
    ///
    /// Names are escaped, so that a spreadsheet never takes one for a formula.
    pub fn to_csv(&self) -> String {
        let mut csv = String::new();
        for block in &self.blocks {
            push_block(&mut csv, block);
        }
        csv
    }

    /// Writes [`Stats::to_csv`] to a file. An existing file is replaced only once the new one is
    /// complete.
    ///
    /// # Errors
    ///
    /// Fails if the file, or a temporary file beside it, cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        with_path(path, || Ok(replace_file(path, &self.to_csv())?))
    }
}

fn replace_file(path: &Path, contents: &str) -> io::Result<()> {
    // A link or a device is written through, not replaced.
    if path.symlink_metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return fs::write(path, contents);
    }
    let temporary = path.with_extension(format!("{}.part", process::id()));
    let outcome = fs::write(&temporary, contents).and_then(|()| fs::rename(&temporary, path));
    if outcome.is_err() {
        let _ = fs::remove_file(&temporary);
    }
    outcome
}

fn push_block(csv: &mut String, block: &Block) {
    csv.push_str(&format!("{}\n{}\nCFG", "-".repeat(100), text_cell(&block.name)));
    for column in &block.columns {
        csv.push(',');
        csv.push_str(&text_cell(column));
    }

    let holds_numbers = !is_build(&block.name);
    for row in &block.rows {
        csv.push('\n');
        csv.push_str(&text_cell(&row.config));
        for cell in &row.cells {
            csv.push(',');
            match cell {
                None => csv.push_str("NA"),
                Some(number) if holds_numbers && number.parse::<f64>().is_ok() => {
                    csv.push_str(number)
                }
                Some(text) => csv.push_str(&text_cell(text)),
            }
        }
    }
    // The scripts keep a block only once they have seen the blank line after it.
    csv.push_str("\n\n");
}

/// Escapes the text, and quotes it if it would otherwise be split.
fn text_cell(text: &str) -> Cow<'_, str> {
    let text = escape(text);
    // A spreadsheet may also split at semicolons and tabs.
    if text.contains([',', ';', '\t', '"', '\n', '\r']) {
        return format!("\"{}\"", text.replace('"', "\"\"")).into();
    }
    text
}
