//! Guesses the cause of a test that has no framework, from a plain `file:line: message`.
//!
//! A guess explains a test that has failed. It never decides a verdict.

use crate::{Diagnostic, Location};

const SOURCES: [&str; 12] =
    ["c", "cc", "cpp", "cxx", "cu", "cuh", "hip", "h", "hh", "hpp", "f90", "F90"];

/// The first `file:line: message` that speaks of a failure, or else the last of any kind.
pub(crate) fn find(lines: &[&str]) -> Option<Diagnostic> {
    let placed = |line: &&str| {
        let (end, mut place) = line.match_indices(": ").take(3).find_map(|(end, _)| {
            Some((end, Location::parse(line[..end].rsplit(": ").next()?.trim_start())?))
        })?;
        // A label such as `FAIL` may come first; an absolute path may have spaces of its own.
        if !place.file.starts_with('/') {
            let start = place.file.find(" /").or_else(|| place.file.rfind(' '));
            place.file.drain(..start.map_or(0, |space| space + 1));
        }
        let message = &line[end + 2..];
        let is_source = SOURCES.contains(&place.file.rsplit('.').next()?);
        let is_remark = ["warning", "note"].iter().any(|word| message.starts_with(word));
        (is_source && !is_remark)
            .then(|| Diagnostic::new("test", message).at(Some(place)).quoting([line]))
    };
    let speaks_of_failure = |line: &&&str| {
        let line = line.to_ascii_lowercase();
        ["fail", "error", "expected"].iter().any(|word| line.contains(word))
    };
    lines
        .iter()
        .filter(speaks_of_failure)
        .find_map(placed)
        .or_else(|| lines.iter().rev().find_map(placed))
}
