//! Recognises what the C, C++ and Fortran runtimes print as they abort a program.
//!
//! These explain a test that has failed, and never decide a verdict: a test may well print them
//! about a child that it meant to kill.

use gantry_bytes::text::around;

use crate::diagnostic::{Diagnostic, Location};
use crate::test_output::line::after;

const LIBSTDCXX: &str = "terminate called after throwing an instance of ";
const LIBCXX: &str = " uncaught exception of type ";
const FORTRAN_PLACE: &str = "At line ";
const FORTRAN_ERROR: &str = "Fortran runtime error: ";

pub(super) const WORDS: &[&str] = &["Assertion ", LIBSTDCXX, LIBCXX, FORTRAN_PLACE, FORTRAN_ERROR];

/// The finding that starts at the first of `lines`. It takes at most two of them.
pub(super) fn report(lines: &[&str]) -> Option<Diagnostic> {
    assertion(lines).or_else(|| exception(lines)).or_else(|| fortran(lines))
}

/// Whether a finding may start at this line.
pub(super) fn is_heading(text: &str) -> bool {
    fortran_place(text).is_some() || report(&[text]).is_some()
}

/// Reads ``program: a.cpp:3: int f(): Assertion `x' failed.``, also from libstdc++ and GPUs.
fn assertion(lines: &[&str]) -> Option<Diagnostic> {
    if !lines[0].ends_with(" failed.") {
        return None;
    }
    let start = lines[0].find("Assertion ")?;
    let (head, what) = lines[0].split_at(start);
    let place = head.split(": ").find_map(Location::parse);
    Some(Diagnostic::new("assert", what).at(place).quoting(&lines[..1]))
}

/// Reads the report of an uncaught exception, and the `what():` that libstdc++ puts under it.
fn exception(lines: &[&str]) -> Option<Diagnostic> {
    let kind = after(lines[0], LIBSTDCXX).or_else(|| after(lines[0], LIBCXX))?;
    let kind = kind.trim_matches('\'');
    let (message, end) = match lines.get(1).and_then(|line| line.strip_prefix("  what():")) {
        Some(what) => (format!("uncaught {kind}: {what}"), 2),
        None => (format!("uncaught {kind}"), 1),
    };
    Some(Diagnostic::new("terminate", message).quoting(&lines[..end]))
}

/// gfortran puts the place, when it knows one, on the line before the error.
fn fortran(lines: &[&str]) -> Option<Diagnostic> {
    let location = fortran_place(lines[0]);
    let index = if location.is_some() { 1 } else { 0 };
    let what = after(lines.get(index)?, FORTRAN_ERROR)?;
    let finding = Diagnostic::new("gfortran", format!("{FORTRAN_ERROR}{what}"));
    Some(finding.at(location).quoting(&lines[..=index]))
}

/// Reads `At line 4 of file heat.f90`, which an I/O error follows with ` (unit = 10, ...)`.
fn fortran_place(text: &str) -> Option<Location> {
    let (line, file) = around(after(text, FORTRAN_PLACE)?, " of file ")?;
    let file = file.split(" (unit = ").next()?;
    Some(Location::new(file, line.parse().ok()?))
}
