//! The error of a run that could not take place.

use std::io;
use std::path::PathBuf;

use gantry_exec::support::PathError;

/// Why a run did not start, or could not be recorded. A failed stage is a verdict, not an error.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A name, a flag, a pipeline's definition or a file is wrong.
    #[error("{0}")]
    Input(String),
    /// This machine or cluster cannot run what was named.
    #[error("{0}")]
    CannotRun(String),
    /// One of Gantry's own files cannot be read or written.
    #[error("{}: {cause}{}", path.display(), advice(cause))]
    #[non_exhaustive]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// `junit.xml` cannot be written.
    #[error(transparent)]
    Junit(#[from] gantry_results::Error),
}

impl Error {
    /// The process's exit code: 2 for wrong input, and 3 where the machine is at fault.
    pub fn exit_code(&self) -> u8 {
        if matches!(self, Self::Input(_)) { 2 } else { 3 }
    }
}

fn advice(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
            "; --folder DIR moves Gantry's files to a writable place"
        }
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
            "; the `clean` command frees what earlier runs took"
        }
        _ => "",
    }
}

impl From<PathError> for Error {
    fn from(error: PathError) -> Self {
        Self::Io { path: error.path, cause: error.cause }
    }
}
