//! Recognises the reports of the compilers' sanitizers: address, leak, thread, memory and
//! undefined behaviour. Tools that run a program from outside are left to `checker`.

use gantry_bytes::text::around;

use crate::diagnostic::{Diagnostic, Location};

const UNDEFINED: &str = "UndefinedBehaviorSanitizer";
const RUNTIME_ERROR: &str = ": runtime error: ";

pub(super) const WORDS: &[&str] = &["Sanitizer: ", "runtime error: "];

/// How many lines of a report are searched for a frame in the project's own code.
pub(super) const REPORT_LINES: usize = 200;

const TOOLS: [&str; 6] = [
    "HWAddressSanitizer",
    "AddressSanitizer",
    "LeakSanitizer",
    "ThreadSanitizer",
    "MemorySanitizer",
    UNDEFINED,
];

/// Parts of a path that show a stack frame to be the system's or a framework's.
const NOT_OWN: [&str; 12] = [
    "/usr/include/",
    "/usr/lib",
    "/include/c++/",
    "/libsanitizer/",
    "/compiler-rt/",
    "/libstdc++",
    "sysdeps/",
    "csu/",
    "nptl/",
    "/googletest/",
    "/gtest/",
    "/catch2/",
];

/// The extensions of compiled sources, in lower case and without digits, so `f` is also `F90`.
const COMPILED: [&str; 18] = [
    "c", "cc", "cpp", "cxx", "c++", "cppm", "cu", "cuh", "hip", "h", "hh", "hpp", "hxx", "f",
    "ipp", "inl", "inc", "tcc",
];

/// The sanitizer that printed this line, if it is in the exact form of a finding.
///
/// This decides a verdict, so a line that merely mentions a sanitizer is not enough.
pub(super) fn proof(text: &str) -> Option<&'static str> {
    if let Some((location, _)) = undefined_behaviour(text) {
        // The sanitizer gives a column, which a test's own message seldom has.
        return if location.column.is_some() { Some(UNDEFINED) } else { None };
    }
    if let Some((tool, _)) = summary(text) {
        return Some(tool);
    }
    let (head, tool, what) = heading(text)?;
    let pid = head.strip_suffix("==").unwrap_or_default();
    let has_pid = pid.ends_with(|last: char| last.is_ascii_digit());
    (has_pid || what.contains(" (pid=")).then_some(tool)
}

/// Splits `==7==ERROR: AddressSanitizer: SEGV` into `==7==`, the tool and `SEGV`.
pub(super) fn heading(text: &str) -> Option<(&str, &'static str, &str)> {
    if let Some((head, rest)) = around(text, "ERROR: ") {
        let (tool, what) = split_tool(rest)?;
        return Some((head, tool, what));
    }
    // Two sanitizers call their findings warnings. Every other warning is harmless.
    let (head, rest) = around(text, "WARNING: ")?;
    let (tool, what) = split_tool(rest)?;
    let is_finding = what.contains(" (pid=") || what.starts_with("use-of-uninitialized-value");
    is_finding.then_some((head, tool, what))
}

fn summary(text: &str) -> Option<(&'static str, &str)> {
    split_tool(text.trim_start().strip_prefix("SUMMARY: ")?)
}

fn split_tool(text: &str) -> Option<(&'static str, &str)> {
    let tool = TOOLS.into_iter().find(|tool| text.starts_with(tool))?;
    Some((tool, text[tool.len()..].strip_prefix(": ")?))
}

/// Splits `a.cpp:3:5: runtime error: message` into the place and the message.
pub(super) fn undefined_behaviour(text: &str) -> Option<(Location, &str)> {
    let (head, what) = around(text, RUNTIME_ERROR)?;
    // The place may follow text that had no newline, and that text may have quotes.
    let location = Location::parse(head.rsplit('"').next()?.trim_start())?;
    // An interpreter under test may report an error in its script in just this form.
    let file_name = location.file.rsplit('/').next()?.to_ascii_lowercase();
    let is_compiled = match file_name.rsplit_once('.') {
        Some((_, extension)) => is_compiled(extension),
        None => true,
    };
    (is_compiled || what.contains(" type '")).then_some((location, what))
}

fn is_compiled(extension: &str) -> bool {
    COMPILED.contains(&extension.trim_end_matches(|last: char| last.is_ascii_digit()))
}

/// The finding whose report starts at the first of `lines`.
pub(super) fn report(lines: &[&str]) -> Option<Diagnostic> {
    if let Some((location, what)) = undefined_behaviour(lines[0]) {
        let finding = Diagnostic::new(UNDEFINED, format!("{UNDEFINED}: {what}"));
        return Some(finding.at(Some(location)).quoting(&lines[..1]));
    }
    let (_, tool, text) = heading(lines[0])?;
    let ends = [" on address", " on unknown address", " on 0x", " (pid="];
    let what = ends.iter().find_map(|end| text.split_once(end)).map_or(text, |(what, _)| what);

    let finding = Diagnostic::new(tool, format!("{tool}: {what}"));

    let Some((frame_index, location)) = first_own_frame(lines) else {
        return Some(finding.quoting(lines.iter().take(4)));
    };
    // Quote as far as the project's own frame, and leave out the middle if that is far down.
    const OPENING_LINES: usize = 6;
    let opening = &lines[..frame_index.min(OPENING_LINES)];
    Some(finding.at(Some(location)).quoting(opening).quoting([lines[frame_index]]))
}

/// Returns the index and the place of the report's first frame in the project's own code.
fn first_own_frame(lines: &[&str]) -> Option<(usize, Location)> {
    let report = lines.iter().take(REPORT_LINES).take_while(|line| !line.starts_with("SUMMARY: "));
    report.enumerate().find_map(|(index, line)| Some((index, own_frame(line)?)))
}

/// The finding in a `SUMMARY:` line, for when the rest of its report is missing.
pub(super) fn from_summary(text: &str) -> Option<Diagnostic> {
    let (tool, what) = summary(text)?;
    let location = what.split(' ').find_map(Location::parse);
    Some(Diagnostic::new(tool, format!("{tool}: {what}")).at(location).quoting([text]))
}

/// Returns the place of a stack frame, if it is in the project's own code.
///
/// A frame reads `#1 0x55 in f(int) /src/a.cpp:3`. ThreadSanitizer adds `(program+0x1)`.
pub(super) fn own_frame(line: &str) -> Option<Location> {
    let frame = line.trim_start().strip_prefix('#')?;
    let frame = if frame.ends_with(')') {
        frame.split(" (BuildId").next()?.rsplit_once(" (")?.0
    } else {
        frame
    };
    let start = frame.rfind(" /").or_else(|| frame.rfind(' '))?;
    let place = Location::parse(&frame[start + 1..])?;
    is_own(&place).then_some(place)
}

pub(super) fn is_own(place: &Location) -> bool {
    !NOT_OWN.iter().any(|part| place.file.contains(part))
}
