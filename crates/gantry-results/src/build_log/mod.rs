//! Finds the error that broke a configure or a build.

mod cmake;
mod cray;
mod driver;
mod edg;
mod fortran;
mod gnu;
mod linker;
mod origin;
mod target;
mod window;

use std::io::{self, BufRead};
use std::path::Path;

use crate::Diagnostic;
use origin::{Project, Trace};
pub(crate) use target::ninja_failure;
use window::{Around, Window};

/// The first error in a log of CMake, make or Ninja, or of a compiler alone.
///
/// Paths inside `source_dir` are the user's own code, and come back relative to it. When a step
/// failed with no error that is recognised, the result names that step and quotes its output.
pub fn first_error(mut log: impl BufRead, source_dir: &Path) -> io::Result<Option<Diagnostic>> {
    search(Window::new(&mut log), &Project::new(source_dir))
}

/// What the log's last line of progress says about the lines after it.
#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Unknown,
    /// CMake's probes may print errors and do no harm.
    Configuring,
    /// Ninja announces a failed job, so any other job's errors did no harm.
    Ninja,
    NinjaFailed,
    Make,
}

impl Phase {
    fn after(self, line: &str) -> Option<Self> {
        if line.starts_with("FAILED: ") {
            return Some(Self::NinjaFailed);
        }
        if line.starts_with("-- ") {
            return matches!(self, Self::Unknown | Self::Configuring).then_some(Self::Configuring);
        }
        let (progress, _) = line.strip_prefix('[')?.split_once("] ")?;
        let is_number = |text: &str| text.trim().parse::<u32>().is_ok();
        match (progress.split_once('/'), progress.strip_suffix('%')) {
            (Some((done, all)), _) if is_number(done) && is_number(all) => Some(Self::Ninja),
            (_, Some(percent)) if is_number(percent) => Some(Self::Make),
            _ => None,
        }
    }
}

fn search(mut log: Window<'_>, project: &Project) -> io::Result<Option<Diagnostic>> {
    let mut phase = Phase::Unknown;
    let (mut ninja_target, mut doubtful, mut failed_step) = (None, None, None);
    while let Some(at) = log.advance()? {
        if let Some(next) = phase.after(at.line()) {
            // A job that owns the console is announced after its output, not before.
            if next != Phase::NinjaFailed {
                doubtful = None;
            }
            phase = next;
            if next == Phase::NinjaFailed {
                ninja_target = target::of_ninja(at);
            }
        }
        if failed_step.is_none() {
            failed_step = target::failed_step(at);
        }
        let Some(trace) = recognise(at) else { continue };
        let files = trace.file_names();
        let mut error = project.locate(trace);
        match phase {
            Phase::Configuring | Phase::Ninja if error.tool != "cmake" => {
                doubtful.get_or_insert(error);
                continue;
            }
            Phase::Unknown
                if error.location.is_none() && error.tool != "cmake" && cmake::fails_soon(at) =>
            {
                continue;
            }
            Phase::NinjaFailed => error.target = ninja_target,
            _ => error.target = target::of_make(&mut log, &files)?,
        }
        return Ok(Some(error));
    }
    Ok(doubtful.or(failed_step))
}

fn recognise(at: Around<'_>) -> Option<Trace> {
    // An indented line quotes source, or continues another message.
    if at.line().starts_with(char::is_whitespace) {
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
    readers.iter().find_map(|error| error(at))
}

/// Whether make or Ninja printed this line.
pub(crate) fn is_build_tool(line: &str) -> bool {
    Phase::Make.after(line).is_some()
        || ["make[", "make: ", "gmake[", "gmake: ", "ninja: "].iter().any(|s| line.starts_with(s))
}
