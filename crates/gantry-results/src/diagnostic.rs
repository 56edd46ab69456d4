//! Describes an error that a tool printed, and its place in the source.
//!
//! Finding such errors is left to `build_log` and `test_output`.

use std::fmt;

use gantry_bytes::text::{one_line, shorten};
use serde::{Deserialize, Serialize};

const EXCERPT_LINES: usize = 8;

/// A place in a source file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Location {
    /// The file's path.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
    /// The column, where the tool gives one.
    pub column: Option<u32>,
}

impl Location {
    /// Creates a location with no column.
    pub fn new(file: impl Into<String>, line: u32) -> Self {
        Self { file: file.into(), line, column: None }
    }

    /// Reads `file:line` or `file:line:column`.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (rest, last_number) = text.rsplit_once(':')?;
        let last_number = last_number.parse().ok()?;
        let place = if let Some((file, line)) = rest.rsplit_once(':')
            && let Ok(line) = line.parse()
        {
            Self { file: file.into(), line, column: Some(last_number) }
        } else {
            Self::new(rest, last_number)
        };
        // Neither a time of day nor a string in a quoted source line is a place.
        let is_path = place.file.contains(char::is_alphabetic) && !place.file.contains('"');
        is_path.then_some(place)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)?;
        if let Some(column) = self.column {
            write!(f, ":{column}")?;
        }
        Ok(())
    }
}

/// An error that a compiler, a linker, CMake or a test's runtime printed.
///
/// [`first_error`](crate::first_error) finds one in a build's log. It displays as one line.
///
/// ```
/// use gantry_results::{Diagnostic, Location};
///
/// let mut error = Diagnostic::new("gcc", "expected ';'");
/// assert_eq!(error.to_string(), "gcc: expected ';'");
/// error.location = Some(Location::new("src/grid.cpp", 3));
/// assert_eq!(error.to_string(), "src/grid.cpp:3: expected ';'");
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Diagnostic {
    /// Who printed it, such as `gcc`, `clang`, `nvcc`, `ld`, `cmake` or `AddressSanitizer`.
    pub tool: String,
    /// What is wrong, in one line.
    pub message: String,
    /// Where the tool points.
    pub location: Option<Location>,
    /// The user's own line that led there, through templates, macros, includes or CMake calls.
    pub origin: Option<Location>,
    /// The CMake target that failed.
    pub target: Option<String>,
    /// A few lines as they were printed, without colour.
    pub excerpt: Vec<String>,
}

impl Diagnostic {
    /// Creates an error with no location. The message is joined into one line and shortened.
    pub fn new(tool: impl Into<String>, message: impl AsRef<str>) -> Self {
        Self {
            tool: tool.into(),
            message: one_line(message.as_ref()),
            location: None,
            origin: None,
            target: None,
            excerpt: Vec::new(),
        }
    }

    /// Sets the location.
    pub(crate) fn at(self, location: Option<Location>) -> Self {
        Self { location, ..self }
    }

    /// Appends the first few of `lines` to the excerpt, leaving out blank ones.
    pub(crate) fn quoting(mut self, lines: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let lines = lines.into_iter().filter(|line| !line.as_ref().trim().is_empty());
        self.excerpt.extend(lines.take(EXCERPT_LINES).map(|line| shorten(line.as_ref())));
        self
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.location {
            Some(location) => write!(f, "{location}: {}", self.message)?,
            None => write!(f, "{}: {}", self.tool, self.message)?,
        }
        if let Some(origin) = &self.origin {
            write!(f, " (from {origin})")?;
        }
        Ok(())
    }
}
