//! Reads the errors of compilers built on the EDG front end: nvcc's `file(3): error: ...` and
//! nvc++'s `"file", line 3: error: ...`.
//!
//! Intel's Fortran compilers, ifx and ifort, print nvcc's layout. The file's extension or the
//! style of the caret tells them from nvcc.

use super::origin::{Frame, Trace};
use super::progress::is_build_tool;
use super::window::Cursor;
use crate::diagnostic::{Diagnostic, Location};

const SEVERITIES: [&str; 5] =
    ["error", "#error", "catastrophic error", "internal error", "fatal error"];

const FORTRAN_EXTENSIONS: [&str; 10] =
    ["f", "for", "ftn", "fpp", "f77", "f90", "f95", "f03", "f08", "i90"];

/// Each entry in a chain of instantiations starts with one of these.
const ENTRY_STARTS: [&str; 4] = ["instantiation of", "implicit ", "processing of", "[ "];

/// A line that starts with a place in a source file.
pub(super) struct PlacedLine<'a> {
    /// The compiler that writes a place in this way.
    tool: &'static str,
    pub(super) place: Location,
    pub(super) rest: &'a str,
}

impl<'a> PlacedLine<'a> {
    pub(super) fn parse(line: &'a str) -> Option<Self> {
        let (head, rest) = line.split_once(": ")?;
        let (tool, (file, number)) = match head.strip_prefix('"') {
            Some(quoted) => ("nvc++", quoted.rsplit_once("\", line ")?),
            None => ("nvcc", head.strip_suffix(')')?.rsplit_once('(')?),
        };
        Some(Self { tool, place: Location::new(file, number.parse().ok()?), rest })
    }
}

/// Reads the error on the current line, with the source and the instantiations under it.
pub(super) fn error(cursor: Cursor<'_>) -> Option<Trace> {
    let PlacedLine { tool, place, rest } = PlacedLine::parse(cursor.line())?;
    let (severity, message) = rest.split_once(':')?;
    // A number may follow, as in `error #20`.
    let severity = severity.split(" #").next()?;
    if !SEVERITIES.contains(&severity) {
        return None;
    }
    // Intel draws a line of dashes up to its caret, under source that need not be indented.
    let has_intels_caret = cursor.later().nth(1).is_some_and(|line| line.ends_with("-^"));
    if has_intels_caret || is_fortran(&place.file) {
        let quoted_lines = if has_intels_caret { 3 } else { 1 };
        let error = Diagnostic::new("ifx", message).at(Some(place));
        return Some(error.quoting(&cursor.onwards[..quoted_lines]).into());
    }

    let body: Vec<_> = cursor.later().take_while(|line| continues_error(line)).collect();
    let chain_start = body.iter().position(|line| line.trim_start().starts_with("detected during"));
    let (quoted, chain) = body.split_at(chain_start.unwrap_or(body.len()));

    let mut message = message.to_owned();
    if tool == "nvc++" {
        append_wrapped_lines(&mut message, quoted);
    }
    let calls = instantiations(chain, &place.file);
    let excerpt = [cursor.line()].into_iter().chain(quoted.iter().copied());
    let error = Diagnostic::new(tool, message).at(Some(place)).quoting(excerpt);
    Some(Trace { error, calls, includes: Vec::new() })
}

fn is_fortran(file: &str) -> bool {
    let extension = file.rsplit('.').next().unwrap_or_default().to_ascii_lowercase();
    FORTRAN_EXTENSIONS.contains(&extension.as_str())
}

fn continues_error(line: &str) -> bool {
    !is_build_tool(line) && (line.starts_with([' ', '\t']) || line.ends_with("): here"))
}

/// nvc++ wraps a long message, and indents the rest of it deeper than the source that it quotes.
fn append_wrapped_lines(message: &mut String, below: &[&str]) {
    let source_index = match below.iter().position(|line| line.trim() == "^") {
        Some(caret_index) => caret_index.saturating_sub(1),
        None => below.len(),
    };
    for line in &below[..source_index] {
        if !line.starts_with("          ") {
            break;
        }
        message.push_str(line);
    }
}

/// Reads the entries under `detected during`, each of which may be wrapped over several lines.
fn instantiations(chain: &[&str], error_file: &str) -> Vec<Frame> {
    let entries = chain.chunk_by(|_, next| !starts_entry(next));
    entries.filter_map(|lines| entry_frame(lines, error_file)).collect()
}

fn starts_entry(line: &str) -> bool {
    let line = line.trim_start();
    ENTRY_STARTS.iter().any(|start| line.starts_with(start))
}

/// Reads one entry. If it names no file, it is in `error_file`.
fn entry_frame(lines: &[&str], error_file: &str) -> Option<Frame> {
    let trimmed: Vec<_> = lines.iter().map(|line| line.trim()).collect();
    let entry = trimmed.join(" ");
    let mut place = match PlacedLine::parse(lines.last()?) {
        // Before CUDA 12, the place has a line of its own.
        Some(PlacedLine { place, rest: "here", .. }) => place,
        _ => {
            let (_, place) = entry.rsplit_once(" at line ")?;
            let (line, file) = place.split_once(" of ").unwrap_or((place, ""));
            Location::new(file.trim_matches('"'), line.parse().ok()?)
        }
    };
    if place.file.is_empty() {
        place.file = error_file.to_owned();
    }
    Some(Frame::new(place, &entry))
}
