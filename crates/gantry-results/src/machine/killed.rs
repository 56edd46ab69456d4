//! Finds a compile job that was killed with no driver left to say so.
//!
//! GCC's driver reports that its compiler was killed, and `signs` knows those words. Clang is one
//! process, so only make or Ninja can tell. ccache hides the signal even from them: it prints
//! nothing and exits 255. Only a job that makes an object counts, since any other may run the
//! project's own programs.

use std::path::Path;

use super::{Evidence, MachineFault};
use crate::build_log::{NinjaFailure, first_error, is_build_tool, ninja_failure};

const OBJECT_ENDINGS: [&str; 6] = [".o", ".obj", ".gch", ".pch", ".pcm", ".ddi"];
const KILLED: &str = "the compiler was killed";
const SILENT: &str = "the compiler ended with no error message, as a killed one does under ccache,";

/// A compile job that seems to have been killed.
struct KilledJob<'a> {
    /// How it ended, which is [`KILLED`] or [`SILENT`].
    how: &'static str,
    object: &'a str,
}

/// Finds the first killed compile job in `text`, whose lines are `lines`.
pub(super) fn find(lines: &[&str], text: &str) -> Option<Evidence> {
    for line in 0..lines.len() {
        let job = make_job(lines, line).or_else(|| ninja_job(lines, line));
        let Some(KilledJob { how, object }) = job else { continue };
        // An error that a compiler did report would fail the build on any machine.
        let Ok(Some(error)) = first_error(text.as_bytes(), Path::new("/")) else { return None };
        if !matches!(error.tool.as_str(), "make" | "ninja") {
            return None;
        }
        let words = format!("{how} while making {object}");
        return Some(Evidence { line, fault: MachineFault::OutOfMemory, words });
    }
    None
}

/// Reads `make: *** [Makefile:3: a.o] Killed`, which follows the job's output.
fn make_job<'a>(lines: &[&'a str], index: usize) -> Option<KilledJob<'a>> {
    if !is_build_tool(lines[index]) {
        return None;
    }
    let (_, failure) = lines[index].split_once(": *** [")?;
    let (rule, status) = failure.rsplit_once("] ")?;
    let object = rule.rsplit(": ").next()?;
    if !is_object(object) {
        return None;
    }
    let output_length = lines[..index].iter().rev().take_while(|line| !is_build_tool(line)).count();
    let printed = &lines[index - output_length..index];
    let how = match status {
        "Killed" | "Error 137" => KILLED,
        "Error 255" if gives_no_reason(printed) => SILENT,
        _ => return None,
    };
    Some(KilledJob { how, object })
}

/// Reads `FAILED: a.o`, which the job's command and its output follow.
fn ninja_job<'a>(lines: &[&'a str], index: usize) -> Option<KilledJob<'a>> {
    let NinjaFailure { code, outputs } = ninja_failure(lines[index])?;
    // A Fortran job's outputs are its object and then its modules.
    let object = outputs.split(' ').find(|output| is_object(output))?;
    let (command, below) = lines[index + 1..].split_first()?;
    let output_length = below.iter().take_while(|line| !is_build_tool(line)).count();
    let printed = &below[..output_length];

    // Before version 1.13 Ninja prints no exit code, but the job's shell says "Killed".
    let shell_says_killed = printed.iter().any(|line| {
        *line == "Killed" || (line.starts_with("/bin/sh: ") && line.contains(" Killed "))
    });
    let uses_ccache = command.split(' ').any(|word| word == "ccache" || word.ends_with("/ccache"));
    let how = match code {
        Some("137") => KILLED,
        None if shell_says_killed => KILLED,
        Some("255") | None if uses_ccache && gives_no_reason(printed) => SILENT,
        _ => return None,
    };
    Some(KilledJob { how, object })
}

fn is_object(file: &str) -> bool {
    OBJECT_ENDINGS.iter().any(|ending| file.ends_with(ending))
}

/// Whether a job printed nothing, or only got as far as its warnings.
fn gives_no_reason(printed: &[&str]) -> bool {
    if printed.iter().any(|line| line.starts_with("Stack dump:")) {
        return false;
    }
    printed.iter().all(|line| line.is_empty())
        || printed.iter().any(|line| line.contains(": warning: "))
}
