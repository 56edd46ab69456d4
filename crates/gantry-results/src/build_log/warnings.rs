//! Finds the warnings of compilers and clang-tidy in a build's output, a line at a time.
//!
//! Only a warning that names a file and a line counts. Whose file that is, and whether the warning
//! has come before, is left to the caller.

use gantry_bytes::text::{one_line, without_escapes};
use serde::{Deserialize, Serialize};

use super::edg::PlacedLine;
use super::{cray, driver, fortran, gnu};
use crate::diagnostic::Location;

const DEEPEST_INLINING: usize = 100;

/// A warning of a compiler or of clang-tidy.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Warning {
    /// Where the tool points.
    pub location: Location,
    /// What it says, in one line.
    pub message: String,
    /// The tool's name for this kind of warning, such as `-Wshadow` or `bugprone-use-after-move`.
    pub check: Option<String>,
}

impl Warning {
    /// Takes the check from the end of `text`, where GCC, Clang and clang-tidy put it in brackets.
    fn new(location: Location, text: &str) -> Self {
        if let Some(rest) = text.trim_end().strip_suffix(']')
            && let Some((message, check)) = rest.rsplit_once(" [")
            && check.contains('-')
            && !check.contains(' ')
        {
            return Self { location, message: one_line(message), check: Some(one_line(check)) };
        }
        Self { location, message: one_line(text), check: None }
    }
}

/// Reads a build's output, and keeps no more of it than a few places.
///
/// ```
/// let mut reader = gantry_results::WarningReader::default();
/// let warning = reader.read_line("grid.cpp:3:9: warning: unused variable 'n' [-Wunused-variable]");
/// assert_eq!(warning.unwrap().check.unwrap(), "-Wunused-variable");
/// ```
#[derive(Debug, Default)]
pub struct WarningReader {
    /// The place that gfortran has printed above the message that is to come.
    gfortran_place: Option<Location>,
    /// The place in the heading of a warning of Cray's, whose message is the next line.
    cray_place: Option<Location>,
    /// The calls that GCC has listed above the message that is to come.
    coming_calls: Vec<Location>,
    /// Those of the latest line that was not indented.
    calls: Vec<Location>,
}

impl WarningReader {
    /// Takes the next line, without its line break, and returns the warning that it completes.
    pub fn read_line(&mut self, line: &str) -> Option<Warning> {
        let line = without_escapes(line.trim_end());
        if let Some(place) = self.cray_place.take() {
            return Some(Warning::new(place, &line));
        }
        if line.starts_with(char::is_whitespace) || is_numbered_source(&line) {
            if self.coming_calls.len() < DEEPEST_INLINING {
                self.coming_calls.extend(gnu::inlined_at(&line));
            }
            return None;
        }
        self.calls = std::mem::take(&mut self.coming_calls);
        if let Some(place) = fortran::gfortran_place(&line) {
            // A message with two places has two headings. The upper one is its own.
            self.gfortran_place.get_or_insert(place);
            return None;
        }
        if let Some(text) = line.strip_prefix("Warning: ") {
            return Some(Warning::new(self.gfortran_place.take()?, text));
        }
        if !line.is_empty() && !super::is_build_tool(&line) {
            self.gfortran_place = None;
        }
        self.cray_place = cray::warning_place(&line);
        of_gnu(&line).or_else(|| of_edg(&line)).or_else(|| of_nvhpc(&line))
    }

    /// The calls through which the code of the warning just returned was inlined, the innermost first.
    ///
    /// GCC places an overflow through `memcpy` in the header that defines it, and not at the call.
    pub fn inlined_at(&self) -> &[Location] {
        &self.calls
    }
}

/// Whether GCC quotes source here. From line 10,000 on, the number leaves no room for an indent.
fn is_numbered_source(line: &str) -> bool {
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    after_number.starts_with(" |")
}

/// Reads `file:3:9: warning: ...`.
fn of_gnu(line: &str) -> Option<Warning> {
    let (place, rest) = gnu::split_place(line)?;
    let text = rest.strip_prefix("warning: ").or_else(|| rest.strip_prefix("Warning: "))?;
    Some(Warning::new(place, text))
}

/// Reads `file(3): warning #177-D: ...` and `"file", line 3: warning: ...`.
fn of_edg(line: &str) -> Option<Warning> {
    let PlacedLine { place, rest, .. } = PlacedLine::parse(line)?;
    let (number, text) = rest.strip_prefix("warning")?.split_once(':')?;
    let mut warning = Warning::new(place, text);
    if !number.trim().is_empty() {
        warning.check = Some(one_line(number));
    }
    Some(warning)
}

/// Reads `NVFORTRAN-W-0155-... (file: 3)`.
fn of_nvhpc(line: &str) -> Option<Warning> {
    let (_, "W", numbered) = driver::split_nvhpc(line)? else { return None };
    let (_number, text) = numbered.split_once('-')?;
    let (message, place) = driver::split_trailing_place(text)?;
    Some(Warning::new(place, message))
}
