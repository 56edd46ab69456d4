//! The crate's error type.

use std::io;
use std::path::PathBuf;

use gantry_exec::support::PathError;

/// Why something was not published.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting or a name cannot be used.
    #[error("{0}")]
    Invalid(String),
    /// A folder was not uploaded, or not all of it.
    #[error("cannot upload to {destination}; the files are kept in {}: {cause}", kept.display())]
    #[non_exhaustive]
    Upload {
        /// Where it should have gone.
        destination: String,
        /// The folder.
        kept: PathBuf,
        /// The command that failed.
        cause: Box<gantry_exec::Error>,
    },
    /// Results were not pushed.
    #[error("cannot push; the commit is kept in {} for the next push: {cause}", kept.display())]
    #[non_exhaustive]
    Push {
        /// The clone that has them.
        kept: PathBuf,
        /// What went wrong.
        cause: Box<Error>,
    },
    /// A checkout does not have this commit.
    #[error("the checkout has no commit `{0}`: fetch more history, unless it was rewritten")]
    UnknownCommit(String),
    /// A mail did not reach the server, or not for every recipient.
    #[error("cannot send mail through {server}; it is kept as {}: {cause}", kept.display())]
    #[non_exhaustive]
    Send {
        /// The server's name and port.
        server: String,
        /// The mail's `.eml` file.
        kept: PathBuf,
        /// What went wrong.
        cause: String,
    },
    /// A file could not be read or written.
    #[error("cannot use {}: {cause}", path.display())]
    #[non_exhaustive]
    File {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A command failed.
    #[error(transparent)]
    Exec(#[from] gantry_exec::Error),
}

impl From<PathError> for Error {
    fn from(error: PathError) -> Self {
        Self::File { path: error.path, cause: error.cause }
    }
}
