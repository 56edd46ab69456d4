//! Reads `CMake Error at file:3 (command):`, its indented text and its call stack.

use super::origin::{Frame, Trace};
use super::progress::is_build_tool;
use super::window::Cursor;
use crate::diagnostic::{Diagnostic, Location};

const HEADINGS: [&str; 3] = ["CMake Error (dev)", "CMake Error", "CMake Deprecation Error"];

/// Reads the error whose heading is the current line.
pub(super) fn error(cursor: Cursor<'_>) -> Option<Trace> {
    let rest = HEADINGS.iter().find_map(|heading| cursor.line().strip_prefix(heading))?;
    let text: Vec<_> =
        cursor.later().take_while(|line| line.is_empty() || line.starts_with(' ')).collect();

    // An error with no place starts its message on the heading's own line.
    let first_words = rest.strip_prefix(':').unwrap_or_default();
    let message = format!("{first_words} {}", text.join(" "));
    let error = Diagnostic::new("cmake", message)
        .at(rest.strip_prefix(" at ").and_then(place))
        .quoting([&cursor.line()].into_iter().chain(&text));

    let mut trace = Trace::from(error);
    let mut below_text = cursor.later().skip(text.len());
    if below_text.next().is_some_and(|line| line.starts_with("Call Stack")) {
        for line in below_text.take_while(|line| line.starts_with("  ")) {
            let Some(place) = place(line) else { continue };
            let frame = Frame::new(place, line);
            if line.ends_with(" (include)") {
                trace.includes.push(frame);
            } else {
                trace.calls.push(frame);
            }
        }
    }
    Some(trace)
}

/// Whether CMake reports an error of its own before any build step ends.
pub(super) fn fails_soon(cursor: Cursor<'_>) -> bool {
    cursor
        .later()
        .take_while(|line| !is_build_tool(line))
        .any(|line| line.starts_with("CMake Error"))
}

/// Reads `file:3` or `file:3 (command)`.
fn place(text: &str) -> Option<Location> {
    let text = text.trim().trim_end_matches(':');
    match text.strip_suffix(')').and_then(|text| text.rsplit_once(" (")) {
        Some((place, _command)) => Location::parse(place),
        None => Location::parse(text),
    }
}
