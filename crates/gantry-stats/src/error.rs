//! The crate's error type, and helpers that add a path or a line number to an error.

use std::io;
use std::path::{Path, PathBuf};

/// Why an input could not be used. The message holds the cause and the next step.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Reading or writing failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// Something is wrong with one file or folder.
    #[error("{}: {error}", path.display())]
    #[non_exhaustive]
    At {
        /// The file or folder.
        path: PathBuf,
        /// What is wrong with it.
        error: Box<Error>,
    },
    /// A line does not follow its format.
    #[error("line {line}: {problem}")]
    #[non_exhaustive]
    Syntax {
        /// The line's number, counted from 1.
        line: u64,
        /// What was found, and what belongs there.
        problem: String,
    },
    /// The input is too large. The string names the limit that it exceeds.
    #[error("over the limit of {0}; split it by suite or configuration")]
    TooLarge(String),
    /// The input is not the kind needed, or holds nothing to work on.
    #[error("{0}")]
    Unusable(String),
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn syntax(line: u64, problem: impl Into<String>) -> Self {
        Self::Syntax { line, problem: one_line(&problem.into()) }
    }

    /// Adds the file or folder that this error is about.
    pub(crate) fn at(self, path: &Path) -> Self {
        Self::At { path: path.to_owned(), error: Box::new(self) }
    }
}

/// Replaces control characters, so that text from a file cannot start a new line or an escape
/// sequence in a terminal or a CI log.
pub(crate) fn one_line(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

/// Runs `work`, and adds `path` to its error.
pub(crate) fn with_path<T>(path: &Path, work: impl FnOnce() -> Result<T>) -> Result<T> {
    work().map_err(|error| error.at(path))
}
