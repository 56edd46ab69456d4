//! Reads the errors that a program reports under its own name, such as an unknown flag.
//!
//! These formats are the loosest, so they are tried after all the others.

use super::gnu::without_severity;
use super::origin::Trace;
use super::window::Cursor;
use crate::diagnostic::{Diagnostic, Location};

/// Reads the error on the current line.
pub(super) fn error(cursor: Cursor<'_>) -> Option<Trace> {
    let line = cursor.line();
    let mut error = [cuda_tool, nvhpc, intel, any_program].iter().find_map(|read| read(line))?;
    if error.message.contains("ld returned") || error.message.contains("linker command failed") {
        // The linker's own words, which were not recognised, come just before its driver's.
        error = error.quoting(cursor.last_before(4));
    }
    Some(error.quoting([line]).into())
}

/// Reads `g++: error: ...`, or a bare `error: ...`.
fn any_program(line: &str) -> Option<Diagnostic> {
    if let Some(message) = without_severity(line) {
        return Some(Diagnostic::new("build", message));
    }
    let (program, rest) = line.split_once(": ")?;
    let name = program.rsplit('/').next()?;
    if name.contains([' ', '"']) {
        return None;
    }
    Some(Diagnostic::new(name, without_severity(rest)?))
}

/// Reads the numbered errors of Intel's drivers, such as `ifx: error #10236: ...`.
fn intel(line: &str) -> Option<Diagnostic> {
    let (program, rest) = line.split_once(": error #")?;
    let (_, message) = rest.split_once(": ")?;
    if !matches!(program, "ifx" | "ifort" | "icx" | "icpx" | "icc" | "icpc") {
        return None;
    }
    Some(Diagnostic::new(program, message))
}

/// Reads `nvcc fatal   : ...`, and the same from ptxas, nvlink and fatbinary.
fn cuda_tool(line: &str) -> Option<Diagnostic> {
    let (head, message) = line.split_once(" : ")?;
    let program = head.split(' ').next()?;
    let severity = head.split_whitespace().last()?;
    let is_cuda = matches!(program, "nvcc" | "ptxas" | "nvlink" | "fatbinary");
    if !is_cuda || !matches!(severity, "error" | "fatal") {
        return None;
    }
    Some(Diagnostic::new(program, message))
}

/// The compilers that descend from PGI's, by the name that starts their numbered messages.
const PGI_FAMILY: [(&str, &str); 4] =
    [("NVC++", "nvc++"), ("NVFORTRAN", "nvfortran"), ("PGF90", "pgfortran"), ("F90", "flang")];

/// Reads the driver's `nvc++-Error-...`, and the compiler's `NVC++-S-0155-... (file: 3)`.
fn nvhpc(line: &str) -> Option<Diagnostic> {
    let (tool, severity, text) = split_nvhpc(line)?;
    if matches!(severity, "Error" | "Fatal") {
        return Some(Diagnostic::new(tool, text));
    }
    if !matches!(severity, "S" | "F") {
        return None;
    }
    let (_number, text) = text.split_once('-')?;
    match split_trailing_place(text) {
        Some((message, place)) => Some(Diagnostic::new(tool, message).at(Some(place))),
        None => Some(Diagnostic::new(tool, text)),
    }
}

/// Splits `NVC++-S-...` into the compiler's name, the severity and the rest.
pub(super) fn split_nvhpc(line: &str) -> Option<(&'static str, &str, &str)> {
    let (name, rest) = line.split_once('-')?;
    let (severity, text) = rest.split_once('-')?;
    let (_, tool) =
        PGI_FAMILY.into_iter().find(|(prefix, tool)| name == *prefix || name == *tool)?;
    Some((tool, severity, text))
}

/// Splits `message (file: 3)` into the message and the place.
pub(super) fn split_trailing_place(text: &str) -> Option<(&str, Location)> {
    let (message, place) = text.strip_suffix(')')?.rsplit_once('(')?;
    let (file, line) = place.rsplit_once(": ")?;
    Some((message, Location::new(file, line.parse().ok()?)))
}
