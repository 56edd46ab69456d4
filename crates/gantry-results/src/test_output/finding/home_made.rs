//! Guesses the cause of a test that has no framework, from a plain `file:line: message`.
//!
//! A guess explains a test that has failed. It never decides a verdict.

use crate::diagnostic::{Diagnostic, Location};

const SOURCES: [&str; 12] =
    ["c", "cc", "cpp", "cxx", "cu", "cuh", "hip", "h", "hh", "hpp", "f90", "F90"];

/// Returns the first `file:line: message` that speaks of a failure, or else the last of any kind.
pub(crate) fn find(lines: &[&str]) -> Option<Diagnostic> {
    let mut failures = lines.iter().copied().filter(|line| speaks_of_failure(line));
    failures.find_map(parse).or_else(|| lines.iter().copied().rev().find_map(parse))
}

fn speaks_of_failure(line: &str) -> bool {
    let line = line.to_ascii_lowercase();
    ["fail", "error", "expected"].iter().any(|word| line.contains(word))
}

/// Reads `file:line: message`, if the file is a source file and the message is not just a remark.
fn parse(line: &str) -> Option<Diagnostic> {
    let (mut place, message) = split_place(line)?;
    // A label such as `FAIL` may come first; an absolute path may have spaces of its own.
    if !place.file.starts_with('/')
        && let Some(space) = place.file.find(" /").or_else(|| place.file.rfind(' '))
    {
        place.file.drain(..=space);
    }
    let extension = place.file.rsplit('.').next()?;
    let is_remark = message.starts_with("warning") || message.starts_with("note");
    if !SOURCES.contains(&extension) || is_remark {
        return None;
    }
    Some(Diagnostic::new("test", message).at(Some(place)).quoting([line]))
}

/// Finds a place among the first three fields that end in `: `, and the text after it.
fn split_place(line: &str) -> Option<(Location, &str)> {
    let mut rest = line;
    for _ in 0..3 {
        let (field, after_field) = rest.split_once(": ")?;
        if let Some(place) = Location::parse(field.trim_start()) {
            return Some((place, after_field));
        }
        rest = after_field;
    }
    None
}
