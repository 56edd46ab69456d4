//! Reads `file:line:column: error: ...`, the format of GCC, Clang, clang-tidy and the compilers
//! built on Clang, such as hipcc and icpx.
//!
//! An error with no place is left to `driver`, and gfortran's layout to `fortran`.

use super::origin::{Frame, Trace};
use super::progress::is_build_tool;
use super::window::Cursor;
use crate::diagnostic::{Diagnostic, Location};

const SEVERITIES: [&str; 6] = [
    "error: ",
    "fatal error: ",
    "Error: ",
    "Fatal Error: ",
    "internal compiler error: ",
    "sorry, unimplemented: ",
];

/// The notes that name a use of a template or macro, and not a declaration or a candidate.
const USES: [&str; 6] = [
    "note: in instantiation of",
    "note: in expansion of macro",
    "note: in call to",
    "note: while substituting",
    "note: in implicit",
    "note: called by",
];

/// How GCC starts the lines that name a use of a template or of a `constexpr` function.
const GCC_USES: [&str; 4] =
    ["required ", "recursively required ", "in ‘constexpr’", "in 'constexpr'"];

/// Reads the error on the current line, with the notes and includes around it.
pub(super) fn error(cursor: Cursor<'_>) -> Option<Trace> {
    let (place, rest) = split_place(cursor.line())?;
    let message = without_severity(rest)?;
    let notes = cursor.later().take_while(|line| !is_diagnostic(line) && !is_clang_summary(line));

    let mut calls: Vec<_> = notes.filter_map(|line| frame(line, &USES)).collect();
    calls.extend(instantiations(cursor, &place.file));
    let error = Diagnostic::new(tool(cursor), message).at(Some(place)).quoting(snippet(cursor));
    Some(Trace { error, calls, includes: includes(cursor) })
}

/// Returns the message of `error: message`, or `None` if `text` does not start as an error does.
pub(super) fn without_severity(text: &str) -> Option<&str> {
    SEVERITIES.iter().find_map(|severity| text.strip_prefix(severity))
}

/// Splits `file:line:column: rest` into the place and the rest.
pub(super) fn split_place(line: &str) -> Option<(Location, &str)> {
    let (head, rest) = line.split_once(": ")?;
    Some((Location::parse(head)?, rest.trim_start()))
}

/// Reads `line` as a frame, if it has a place and then one of `starts`.
fn frame(line: &str, starts: &[&str]) -> Option<Frame> {
    let (place, rest) = split_place(line)?;
    if !starts.iter().any(|start| rest.starts_with(start)) {
        return None;
    }
    Some(Frame::new(place, line))
}

/// Whether `line` starts a warning or an error.
fn is_diagnostic(line: &str) -> bool {
    let Some((_, rest)) = split_place(line) else { return false };
    rest.starts_with("warning: ") || without_severity(rest).is_some()
}

fn is_clang_summary(line: &str) -> bool {
    line.starts_with(|c: char| c.is_ascii_digit())
        && (line.contains(" error generated") || line.contains(" errors generated"))
}

/// Guesses which tool printed the current line, since they all share its format.
fn tool(cursor: Cursor<'_>) -> &'static str {
    let is_clangs = |line: &str| is_clang_summary(line) || line.ends_with(" requested here");
    if cursor.line().ends_with("-warnings-as-errors]")
        || cursor.line().ends_with("[clang-diagnostic-error]")
    {
        "clang-tidy"
    } else if cursor.line().contains("[-Werror,") || cursor.later().any(is_clangs) {
        "clang"
    } else {
        "gcc"
    }
}

/// Returns the error's line, and the source quoted under it as far as the caret.
fn snippet(cursor: Cursor<'_>) -> &[String] {
    let is_caret = |line: &str| line.contains('^') && line.chars().all(|c| " \t|^~".contains(c));
    let mut below = cursor
        .later()
        .take(4)
        .take_while(|line| !is_build_tool(line) && split_place(line).is_none());
    let quoted_lines = below.position(is_caret).map_or(0, |caret| caret + 1);
    &cursor.onwards[..=quoted_lines]
}

/// Returns GCC's chain of instantiations for an error in `file`, the innermost first.
///
/// GCC prints the chain above the error, under a heading such as `a.h: In instantiation of`. It
/// prints it only once for all of a function's messages, so other messages may lie in between.
fn instantiations(cursor: Cursor<'_>, file: &str) -> Vec<Frame> {
    let mut chain = Vec::new();
    let mut passed_other_output = false;
    for line in cursor.earlier().take_while(|line| !line.starts_with("FAILED: ")) {
        let heading = line.split_once(": In ").or_else(|| line.split_once(": At "));
        let heading_file = heading.map(|(heading_file, _)| heading_file);
        let is_heading = heading.is_some() || is_inlining_heading(line);
        if !is_heading {
            passed_other_output |= is_diagnostic(line) || is_build_tool(line);
            chain.extend(frame(line, &GCC_USES).or_else(|| inlined_frame(line)));
            continue;
        }
        if heading_file == Some(file) || !passed_other_output {
            chain.reverse();
            return chain;
        }
        // This heading and its chain belong to another message.
        chain.clear();
    }
    Vec::new()
}

/// Whether `line` is `In function 'f',`, which names no file and which `inlined from` follows.
fn is_inlining_heading(line: &str) -> bool {
    line.starts_with("In ") && line.ends_with(',') && !is_include(line)
}

/// Reads `inlined from 'f' at a.cpp:3:5,`.
fn inlined_frame(line: &str) -> Option<Frame> {
    Some(Frame::new(inlined_at(line)?, line))
}

/// Reads the place in `inlined from 'void f()' at a.cpp:4:9,`.
pub(super) fn inlined_at(line: &str) -> Option<Location> {
    let (_, place) = line.trim_start().strip_prefix("inlined from ")?.rsplit_once(" at ")?;
    Location::parse(place.trim_end_matches([',', ':']))
}

fn is_include(line: &str) -> bool {
    line.starts_with("In file included from ")
}

/// Returns the includes that led to the error, the innermost first.
///
/// GCC lists them from the inside out, under one heading. Clang lists them from the outside in,
/// with a heading for each.
fn includes(cursor: Cursor<'_>) -> Vec<Frame> {
    let mut chain = Vec::new();
    // The frames under the heading that the search has yet to reach.
    let mut group = Vec::new();
    for line in cursor.earlier().take_while(|line| !is_diagnostic(line) && !is_build_tool(line)) {
        group.extend(include_frame(line));
        if is_include(line) {
            chain.extend(group.drain(..).rev());
        }
    }
    chain
}

/// Reads `In file included from a.h:3,`, or the `from a.cpp:1:` that continues it.
fn include_frame(line: &str) -> Option<Frame> {
    let text = line.strip_prefix("In file included").unwrap_or(line).trim_start();
    let place = text.strip_prefix("from ")?.trim_end_matches([',', ':']);
    Some(Frame::new(Location::parse(place)?, line))
}
