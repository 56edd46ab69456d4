//! Reads the errors of gfortran and LLVM Flang, which spread one error over several lines.
//!
//! The other Fortran compilers share a layout with their vendor's C++ compiler, so `edg` reads
//! Intel's, `cray` reads Cray's, and `driver` reads nvfortran's and classic Flang's.

use super::gnu::{split_place, without_severity};
use super::origin::Trace;
use super::progress::is_build_tool;
use super::window::Cursor;
use crate::diagnostic::{Diagnostic, Location};

/// How many lines gfortran may print between a place and its message.
const LONGEST_QUOTE: usize = 16;

/// Flang opens a file's messages with one of these, which names no line and no cause.
const FLANG_HEADINGS: [&str; 3] =
    ["error: Semantic errors in ", "error: Could not parse ", "error: Could not scan "];

/// Reads `Error: ...`, which follows `file:line:column:`, an empty line and the quoted source.
pub(super) fn gfortran_error(cursor: Cursor<'_>) -> Option<Trace> {
    let message = without_severity(cursor.line())?;
    let mut heading = None;
    let mut below = cursor.line();
    for (distance, line) in cursor.earlier().take(LONGEST_QUOTE).enumerate() {
        if ends_earlier_output(line) {
            break;
        }
        // An error with two places may have two headings. The upper one is the error's own.
        if below.is_empty()
            && let Some(place) = gfortran_place(line)
        {
            heading = Some((place, cursor.before.len() - distance - 1));
        }
        below = line;
    }
    let (place, start) = heading?;
    let quoted = cursor.before[start..].iter().filter(|line| !is_build_tool(line));
    let error = Diagnostic::new("gfortran", message).at(Some(place));
    Some(error.quoting(quoted).quoting([cursor.line()]).into())
}

fn ends_earlier_output(line: &str) -> bool {
    ["Warning: ", "note: ", "FAILED: "].iter().any(|start| line.starts_with(start))
        || without_severity(line).is_some()
}

/// Reads a line that has only `file:line:column:`.
pub(super) fn gfortran_place(line: &str) -> Option<Location> {
    if line.starts_with(' ') {
        return None;
    }
    Location::parse(line.strip_suffix(':')?)
}

/// Reads Flang's heading, and gives the first error under it.
pub(super) fn flang_error(cursor: Cursor<'_>) -> Option<Trace> {
    if !FLANG_HEADINGS.iter().any(|heading| cursor.line().starts_with(heading)) {
        return None;
    }
    // Under `-Werror`, Flang prints the heading and still calls its messages warnings.
    flang_message(cursor, "error: ").or_else(|| flang_message(cursor, "warning: "))
}

fn flang_message(heading: Cursor<'_>, severity: &str) -> Option<Trace> {
    for (index, line) in heading.later().enumerate() {
        if line.starts_with("error: ") || line.starts_with("FAILED: ") {
            break;
        }
        if line.starts_with(' ') {
            continue;
        }
        let Some((place, rest)) = split_place(line) else { continue };
        let Some(message) = rest.strip_prefix(severity) else { continue };
        let source = heading.later().skip(index + 1).take_while(|line| line.starts_with(' '));
        let error = Diagnostic::new("flang", message).at(Some(place));
        return Some(error.quoting([line]).quoting(source).into());
    }
    None
}
