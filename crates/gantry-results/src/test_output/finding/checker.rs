//! Recognises the reports of the tools that run a program from outside: NVIDIA's compute-sanitizer
//! (once cuda-memcheck) and Valgrind. Both exit as the program did unless they are told otherwise.

use gantry_bytes::text::around;

use super::sanitizer::is_own;
use crate::diagnostic::{Diagnostic, Location};
use crate::test_output::line::{after, split_number};

const NVIDIA_PREFIX: &str = "========= ";
const SUMMARY: &str = "ERROR SUMMARY: ";

/// How compute-sanitizer starts the report of an error. Its warnings start otherwise.
const NVIDIA_ERRORS: [&str; 11] = [
    "Invalid __",
    "Uninitialized __",
    "Error: Race reported",
    "ERROR: Race reported",
    "Error: Potential ",
    "ERROR: Potential ",
    "Barrier error",
    "Leaked ",
    "Program hit ",
    "Malloc/Free error",
    "Host API memory access error",
];

/// Words in the first line of Valgrind's report of an error.
const VALGRIND_ERRORS: [&str; 12] = [
    "Invalid read of size",
    "Invalid write of size",
    "Invalid free()",
    "Mismatched free()",
    "Conditional jump or move depends on",
    "Use of uninitialised value",
    "Syscall param ",
    "Source and destination overlap",
    "Jump to the invalid address",
    "are definitely lost in loss record",
    "Possible data race",
    "Conflicting ",
];

/// How many lines of a report are searched for a place.
pub(super) const REPORT_LINES: usize = 30;

/// A tool that runs a program and checks it from outside.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Checker {
    ComputeSanitizer,
    Valgrind,
}

impl Checker {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::ComputeSanitizer => "compute-sanitizer",
            Self::Valgrind => "Valgrind",
        }
    }
}

/// Returns the words by which the stream picks out a checker's lines.
pub(super) fn words() -> Vec<&'static str> {
    [&[NVIDIA_PREFIX, SUMMARY][..], &VALGRIND_ERRORS].concat()
}

/// The tool that printed this line, and what follows its prefix.
pub(super) fn split(text: &str) -> Option<(Checker, &str)> {
    if let Some((head, rest)) = around(text, NVIDIA_PREFIX) {
        // A longer row of `=` is a test's own decoration.
        if head.ends_with('=') {
            return None;
        }
        return Some((Checker::ComputeSanitizer, rest));
    }
    // The prefix is `==123== `, or has a time before the process's number.
    let (head, rest) = around(text, "== ")?;
    let before_pid = head.trim_end_matches(|last: char| last.is_ascii_digit());
    let has_pid = before_pid.len() < head.len() && before_pid.contains("==");
    has_pid.then_some((Checker::Valgrind, rest))
}

/// The number of errors, if this line is a tool's closing summary.
pub(super) fn summary(text: &str) -> Option<(Checker, u64)> {
    let (checker, rest) = split(text)?;
    let counts = match rest.strip_prefix("RACECHECK SUMMARY: ") {
        Some(hazards) => after(hazards, "(")?,
        None => rest.strip_prefix(SUMMARY)?,
    };
    let (errors, unit) = split_number(counts)?;
    unit.starts_with(" error").then_some((checker, errors))
}

/// The tool and the kind of error, if this line starts the report of one.
pub(super) fn heading(text: &str) -> Option<(Checker, &str)> {
    let (checker, what) = split(text)?;
    let is_error = match checker {
        Checker::ComputeSanitizer => NVIDIA_ERRORS.iter().any(|start| what.starts_with(start)),
        Checker::Valgrind => VALGRIND_ERRORS.iter().any(|words| what.contains(words)),
    };
    is_error.then_some((checker, what))
}

/// The finding whose report starts at the first of `lines`.
pub(super) fn report(lines: &[&str]) -> Option<Diagnostic> {
    let (checker, what) = heading(lines[0])?;
    let mut quoted = vec![lines[0]];
    let mut message = format!("{}: {what}", checker.name());
    // A race has its first access on the heading itself.
    let mut frame = after(what, " at ").and_then(|access| own_frame(checker, access));

    for line in lines[1..].iter().take(REPORT_LINES) {
        let Some((_, rest)) = split(line) else { continue };
        if !rest.starts_with(' ') {
            break;
        }
        quoted.push(line);
        let rest = rest.trim_start();
        if frame.is_none()
            && let Some(words) = rest.strip_prefix("at ").or(rest.strip_prefix("by "))
        {
            frame = own_frame(checker, words);
        }
    }

    let mut location = None;
    if let Some((function, place)) = frame {
        if !message.contains(function) {
            message = format!("{message} in {function}");
        }
        location = place;
    }
    Some(Diagnostic::new(checker.name(), message).at(location).quoting(quoted))
}

/// The finding in a summary that counts errors, for when no report of a known kind came before.
pub(super) fn from_summary(text: &str) -> Option<Diagnostic> {
    let (checker, errors) = summary(text)?;
    if errors == 0 {
        return None;
    }
    let (_, words) = split(text)?;
    Some(Diagnostic::new(checker.name(), format!("{}: {words}", checker.name())).quoting([text]))
}

/// The function and the place in what follows a frame's `at` or `by`.
fn own_frame(checker: Checker, words: &str) -> Option<(&str, Option<Location>)> {
    match checker {
        Checker::ComputeSanitizer => kernel_frame(words),
        Checker::Valgrind => valgrind_frame(words),
    }
}

/// Reads `scale(int)+0x90 in scale.cu:12`, or the older `0x90 in scale.cu:12:scale(int)`.
/// Without `-lineinfo` either has the kernel alone.
fn kernel_frame(words: &str) -> Option<(&str, Option<Location>)> {
    if let Some((kernel, rest)) = words.rsplit_once("+0x") {
        return Some((kernel, after(rest, " in ").and_then(Location::parse)));
    }
    let rest = after(words.strip_prefix("0x")?, " in ")?;
    if let Some((file, tail)) = rest.split_once(':')
        && let Some((line, kernel)) = split_number(tail)
    {
        let location = Location::new(file, line.try_into().ok()?);
        return Some((kernel.trim_start_matches(':'), Some(location)));
    }
    Some((rest, None))
}

/// Reads `0x109157: main (grid.c:2)`, unless it is one of Valgrind's own replacements.
fn valgrind_frame(words: &str) -> Option<(&str, Option<Location>)> {
    let (function, place) = after(words, ": ")?.strip_suffix(')')?.rsplit_once(" (")?;
    let location = Location::parse(place)?;
    if location.file.contains("vg_replace_") || !is_own(&location) {
        return None;
    }
    Some((function, Some(location)))
}
