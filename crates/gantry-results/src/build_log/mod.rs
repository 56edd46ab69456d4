//! Finds the error that broke a configure or a build.
//!
//! `window` steps through the log, and one module for each family of tools recognises its errors.
//! This module decides which of those errors stopped the build. `origin` then finds the user's
//! own line, and `target` the CMake target. `warnings` reads the same tools' warnings.

mod cmake;
mod cray;
mod driver;
mod edg;
mod fortran;
mod gnu;
mod linker;
mod origin;
mod progress;
mod target;
mod warnings;
mod window;

use std::io::{self, BufRead};
use std::path::Path;

use crate::diagnostic::Diagnostic;
pub use origin::is_third_party;
use origin::{Project, Trace};
use progress::Phase;
pub(crate) use progress::{NinjaFailure, is_build_tool, ninja_failure};
pub use warnings::{Warning, WarningReader};
use window::{Cursor, Window};

/// Finds the first error in a log of CMake, make or Ninja, or of a compiler alone.
///
/// Paths inside `source_dir` are the user's own code, and come back relative to it. When a step
/// failed with no error that is recognised, the result names that step and quotes its output.
///
/// ```
/// use std::path::Path;
///
/// let log = "/src/solver/grid.cpp:3:5: error: expected ';'\n";
/// let error = gantry_results::first_error(log.as_bytes(), Path::new("/src/solver"))?;
/// assert_eq!(error.unwrap().to_string(), "grid.cpp:3:5: expected ';'");
/// # Ok::<(), std::io::Error>(())
/// ```
///
/// # Errors
///
/// Fails only if `log` cannot be read.
pub fn first_error(mut log: impl BufRead, source_dir: &Path) -> io::Result<Option<Diagnostic>> {
    search(Window::new(&mut log), &Project::new(source_dir))
}

fn search(mut log: Window<'_>, project: &Project) -> io::Result<Option<Diagnostic>> {
    let mut phase = Phase::Unknown;
    let mut ninja_target = None;
    // An error that may have done no harm. It is the answer if the build never moves on.
    let mut unconfirmed = None;
    // The first step that make or Ninja says has failed. It is the answer of last resort.
    let mut failed_step = None;
    while let Some(cursor) = log.advance()? {
        if let Some(next) = phase.after(cursor.line()) {
            phase = next;
            // Ninja announces the failure of a job that owns the console after its output, so
            // that announcement must not clear the error.
            if phase == Phase::NinjaFailed {
                ninja_target = target::of_ninja(cursor).map(str::to_owned);
            } else {
                unconfirmed = None;
            }
        }
        if failed_step.is_none() {
            failed_step = target::failed_step(cursor);
        }
        // Only the first unconfirmed error counts, and following each one's trace would be slow.
        let is_doubtful = matches!(phase, Phase::Configuring | Phase::Ninja);
        let trace = if is_doubtful && unconfirmed.is_some() {
            cmake::error(cursor)
        } else {
            recognise(cursor)
        };
        let Some(trace) = trace else { continue };
        let files = trace.file_names();
        let mut error = project.locate(trace);
        if error.tool != "cmake" {
            if is_doubtful {
                unconfirmed = Some(error);
                continue;
            }
            // CMake's own error, which is about to come, says more than one with no location.
            if phase == Phase::Unknown && error.location.is_none() && cmake::fails_soon(cursor) {
                continue;
            }
        }
        error.target = match phase {
            Phase::NinjaFailed => ninja_target,
            _ => target::of_make(&mut log, &files)?,
        };
        return Ok(Some(error));
    }
    Ok(unconfirmed.or(failed_step))
}

/// Reads the error that the current line reports, whichever tool printed it.
fn recognise(cursor: Cursor<'_>) -> Option<Trace> {
    // An indented line quotes source, or continues another message.
    if cursor.line().starts_with(char::is_whitespace) {
        return None;
    }
    let readers = [
        cmake::error,
        linker::error,
        cray::error,
        edg::error,
        gnu::error,
        fortran::gfortran_error,
        fortran::flang_error,
        driver::error,
    ];
    readers.iter().find_map(|read| read(cursor))
}
