//! Reads the errors of Cray's Fortran compiler and of its classic C and C++ compilers.
//!
//! A heading such as `ftn-319 ftn: ERROR HEAT, File = a.f90, Line = 4, Column = 18` has its message
//! indented under it. Cray's newer C and C++ compilers are Clang, which `gnu` reads.

use super::origin::Trace;
use super::window::Cursor;
use crate::diagnostic::{Diagnostic, Location};

/// This error only says that a module has errors, and comes before them.
const MODULE_HAS_ERRORS: &str = "ftn-855 ";

/// Reads the error whose heading is the current line.
pub(super) fn error(cursor: Cursor<'_>) -> Option<Trace> {
    let (tool, heading) = error_heading(cursor.line())?;
    let is_cause =
        |line: &str| error_heading(line).is_some() && !line.starts_with(MODULE_HAS_ERRORS);
    if !is_cause(cursor.line()) && cursor.later().any(is_cause) {
        return None;
    }
    let text: Vec<_> = cursor.later().take_while(|line| line.starts_with(' ')).collect();
    let message = if text.is_empty() { heading.to_owned() } else { text.join(" ") };

    // The Fortran compiler quotes the source, and a caret, above the heading.
    let mut source: &[String] = &[];
    if let Some(last_two @ [_, caret]) = cursor.before.last_chunk()
        && caret.trim() == "^"
    {
        source = last_two;
    }
    let error = Diagnostic::new(tool, message).at(place(heading));
    Some(error.quoting(source).quoting([cursor.line()]).quoting(text).into())
}

/// Gives the place, if the line is the heading of a warning.
pub(super) fn warning_place(line: &str) -> Option<Location> {
    let (_, heading) = split_heading(line, &["WARNING"])?;
    place(heading)
}

fn error_heading(line: &str) -> Option<(&str, &str)> {
    split_heading(line, &["ERROR", "LIMIT", "INTERNAL"])
}

/// Gives the compiler's name and the rest of the line, if it is a heading with one of `severities`.
fn split_heading<'a>(line: &'a str, severities: &[&str]) -> Option<(&'a str, &'a str)> {
    let numbered = line.strip_prefix("ftn-").or_else(|| line.strip_prefix("CC-"))?;
    let (number, rest) = numbered.split_once(' ')?;
    let (tool, heading) = rest.split_once(": ")?;
    let severity = heading.split(' ').next()?;
    if number.parse::<u32>().is_err() || !severities.contains(&severity) {
        return None;
    }
    Some((tool, heading))
}

/// Reads `File = a.f90, Line = 4, Column = 18`, whose column is optional.
fn place(heading: &str) -> Option<Location> {
    let (_, rest) = heading.split_once("File = ")?;
    let (file, numbers) = rest.rsplit_once(", Line = ")?;
    let (line, column) = numbers.split_once(", Column = ").unwrap_or((numbers, ""));
    let mut place = Location::new(file, line.parse().ok()?);
    place.column = column.parse().ok();
    Some(place)
}
