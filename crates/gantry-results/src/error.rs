//! The error of reading or writing a report.

use std::io;
use std::path::{Path, PathBuf};

/// Why a report could not be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The report could not be opened.
    #[error("cannot read {}: {cause}", path.display())]
    #[non_exhaustive]
    Open {
        /// The report.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The report is empty, cut short, malformed, over a limit, or not a test report.
    #[error("{}line {line}, column {column}: {reason}", path_prefix(path.as_deref()))]
    #[non_exhaustive]
    Invalid {
        /// The report, if it was read from a file.
        path: Option<PathBuf>,
        /// Where reading stopped, from 1.
        line: u64,
        /// The byte within that line, from 1.
        column: u64,
        /// What is wrong there.
        reason: String,
    },
    /// The JUnit file could not be written.
    #[error("cannot write {}: {cause}", path.display())]
    #[non_exhaustive]
    Write {
        /// The JUnit file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
}

fn path_prefix(path: Option<&Path>) -> String {
    match path {
        Some(path) => format!("{}: ", path.display()),
        None => String::new(),
    }
}
