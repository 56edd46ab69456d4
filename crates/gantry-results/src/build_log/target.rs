//! Reads which step failed, and its CMake target, from make's and Ninja's own lines.

use std::io;

use super::progress::{is_build_tool, make_failure, ninja_failure};
use super::window::{Cursor, Window};
use crate::diagnostic::Diagnostic;

/// Returns the target of the failed Ninja job whose `FAILED: outputs` line is the current one.
pub(super) fn of_ninja(cursor: Cursor<'_>) -> Option<&str> {
    let failure = cursor.line();
    if let Some(target) = mentioned_targets(failure).next() {
        return Some(target);
    }
    // A custom target's output is `CMakeFiles/NAME`.
    if let Some((_, rest)) = failure.split_once("CMakeFiles/") {
        return rest.split([' ', '/']).next();
    }
    // A link's output is not in its target's folder. Its command names the target's objects,
    // and perhaps those of other targets too.
    let command = cursor.later().next()?;
    mentioned_targets(command)
        .find(|target| names_output_of(failure, target))
        .or_else(|| mentioned_targets(command).next())
}

/// Whether `line` names a program or a library that is called after `target`.
fn names_output_of(line: &str, target: &str) -> bool {
    let mut stems = line.split([' ', '/']).filter_map(|file| file.split('.').next());
    stems.any(|stem| stem == target || stem.strip_prefix("lib") == Some(target))
}

/// Reads on in `log` to find the target of a failed make job.
///
/// Parallel jobs fail in any order, so one that compiled any of `files` is preferred to the first.
pub(super) fn of_make(log: &mut Window<'_>, files: &[String]) -> io::Result<Option<String>> {
    let mut first = None;
    while let Some(cursor) = log.advance()? {
        let Some(failure) = make_failure(cursor.line()) else { continue };
        let Some(target) = mentioned_targets(failure).next() else { continue };
        if files.iter().any(|file| failure.contains(&format!("/{file}.o]"))) {
            return Ok(Some(target.to_owned()));
        }
        if first.is_none() {
            first = Some(target.to_owned());
        }
    }
    Ok(first)
}

/// Returns the targets whose `CMakeFiles/NAME.dir/` folders `text` mentions.
fn mentioned_targets(text: &str) -> impl Iterator<Item = &str> {
    text.split("CMakeFiles/")
        .skip(1)
        .filter_map(|path| path.split_once(".dir/"))
        .map(|(name, _)| name)
        .filter(|name| !name.contains([' ', '/']))
}

/// Describes the step that the current line reports as failed, and quotes the end of its output.
///
/// This is the fallback for a step whose output holds no error that is recognised.
pub(super) fn failed_step(cursor: Cursor<'_>) -> Option<Diagnostic> {
    failed_ninja_step(cursor).or_else(|| failed_make_step(cursor))
}

/// Ninja prints a job's command and output below the line that reports its failure.
fn failed_ninja_step(cursor: Cursor<'_>) -> Option<Diagnostic> {
    const QUOTED_LINES: usize = 8;
    let outputs = ninja_failure(cursor.line())?.outputs;
    let job_length = cursor.later().take_while(|line| !is_build_tool(line)).count();
    let printed = cursor.later().take(job_length).skip(job_length.saturating_sub(QUOTED_LINES));
    let mut error = Diagnostic::new("ninja", format!("could not make {outputs}")).quoting(printed);
    error.target = of_ninja(cursor).map(str::to_owned);
    Some(error)
}

/// make reports a job's failure below its output.
fn failed_make_step(cursor: Cursor<'_>) -> Option<Diagnostic> {
    const QUOTED_LINES: usize = 7;
    let failure = make_failure(cursor.line())?;
    let job_length =
        cursor.earlier().take(QUOTED_LINES).take_while(|line| !is_build_tool(line)).count();
    let printed = cursor.last_before(job_length);
    let mut error = Diagnostic::new("make", failure).quoting(printed).quoting([cursor.line()]);
    error.target = mentioned_targets(failure).next().map(str::to_owned);
    Some(error)
}
