//! Keeps a name in a CSV file from being mistaken for a formula, a number or a comment.
//!
//! As in a spreadsheet, an apostrophe at the start of a cell marks the rest as text.

use std::borrow::Cow;

use super::names::is_summary;
use crate::number::is_missing;

/// Comments, and the messages that the simulator's scripts print among their data, start so.
const COMMENT_PREFIXES: [&str; 5] =
    ["Using logfiles", "WARNING", "NOTE:::", "Script exec time", "#"];

/// Whether the reader skips a line that starts with this cell.
pub(super) fn is_comment(cell: &str) -> bool {
    COMMENT_PREFIXES.iter().any(|prefix| cell.starts_with(prefix))
}

/// Adds an apostrophe if the text needs one.
pub(super) fn escape(text: &str) -> Cow<'_, str> {
    if needs_escape(text) { format!("'{text}").into() } else { text.into() }
}

/// Removes the apostrophe that [`escape`] added, and no other.
pub(super) fn unescape(cell: &str) -> &str {
    match cell.strip_prefix('\'') {
        Some(text) if needs_escape(text) => text,
        _ => cell,
    }
}

/// Whether a spreadsheet or our reader would take the text for something else.
fn needs_escape(text: &str) -> bool {
    let text = text.trim_start_matches('\'');
    text.starts_with(['=', '+', '-', '@'])
        || text.starts_with(char::is_whitespace)
        || text.parse::<f64>().is_ok()
        || is_missing(text)
        || is_summary(text)
        || is_comment(text)
}
