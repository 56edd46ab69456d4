//! Reads the errors of GNU ld, gold, lld and mold.
//!
//! What the compiler's driver says after a failed link is left to `driver`.

use super::origin::Trace;
use super::window::Cursor;
use crate::diagnostic::{Diagnostic, Location};

/// GNU ld prints these after the object's or source's name, with or without its own.
const SYMBOL_ERRORS: [&str; 3] =
    [": undefined reference to ", ": multiple definition of ", ": relocation truncated to fit"];

/// GNU ld prints these without `error: `, so they are known by their words.
const OTHER_ERRORS: [&str; 8] = [
    "cannot find ",
    "cannot open ",
    "can not be used when making",
    "file format not recognized",
    "file not recognized",
    "final link failed",
    "unrecognized option",
    "error adding symbols",
];

/// Reads the linker's error on the current line.
pub(super) fn error(cursor: Cursor<'_>) -> Option<Trace> {
    let line = cursor.line();
    let (message, place) = match without_linker_name(line) {
        Some(text) => symbol_error(text).or_else(|| Some((other_error(text)?, None)))?,
        None => symbol_error(line)?,
    };
    if line.contains("warning: ") || line.contains(": note: ") {
        return None;
    }
    // GNU ld names the function on the line above, and lld gives details on the lines below.
    let function =
        cursor.earlier().next().filter(|line| line.contains("n function ") && line.ends_with(':'));
    let details = cursor.later().take_while(|line| line.starts_with(">>>"));
    let place = place.or_else(|| details.clone().find_map(lld_reference));
    let excerpt = function.into_iter().chain([line]).chain(details);
    Some(Diagnostic::new("ld", message).at(place).quoting(excerpt).into())
}

/// Returns the rest of `/usr/bin/ld: rest`, if the line starts with a linker's name.
fn without_linker_name(line: &str) -> Option<&str> {
    let (program, rest) = line.split_once(": ")?;
    is_linker(program).then_some(rest)
}

/// Returns the message of one of the [`SYMBOL_ERRORS`], and the source line in front of it.
fn symbol_error(text: &str) -> Option<(&str, Option<Location>)> {
    let start = SYMBOL_ERRORS.iter().find_map(|error| text.find(error))?;
    let message = &text[start + ": ".len()..];
    Some((message, source_line(&text[..start])))
}

/// Returns the message, if `text` is marked as an error or is one of the [`OTHER_ERRORS`].
fn other_error(text: &str) -> Option<&str> {
    if let Some(message) = text.strip_prefix("error: ").or_else(|| text.strip_prefix("fatal: ")) {
        return Some(message);
    }
    OTHER_ERRORS.iter().any(|error| text.contains(error)).then_some(text)
}

fn is_linker(program: &str) -> bool {
    let name = program.rsplit('/').next().unwrap_or(program);
    name.split(['.', '-']).any(|part| matches!(part, "ld" | "lld" | "mold"))
        && !name.contains([' ', ':'])
}

/// Reads `a.cpp:3`, `a.cpp:3:(.text+0xa)` or `a.cpp:3: error`, which need debug information.
fn source_line(text: &str) -> Option<Location> {
    Location::parse(text.trim_end_matches(": error").split(":(").next()?)
}

/// Reads lld's `>>> referenced by a.cpp:3 (/full/a.cpp:3)`, and prefers the full path.
fn lld_reference(line: &str) -> Option<Location> {
    let place =
        line.strip_prefix(">>> referenced by ").or_else(|| line.strip_prefix(">>> defined at "))?;
    match place.strip_suffix(')').and_then(|place| place.split_once(" (")) {
        Some((_, full_place)) => Location::parse(full_place),
        None => Location::parse(place),
    }
}
