//! The crate's error type.

use std::io;
use std::path::PathBuf;

use gantry_exec::support::PathError;

/// Why simulations could not be built, run or reviewed.
///
/// A simulation that fails is not an error: its [`Job`](crate::Job) says so.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting, a definition or a name is wrong. The text says how to put it right.
    #[error("{0}")]
    Invalid(String),
    /// A file could not be read or written.
    #[error("cannot use {}: {cause}", path.display())]
    #[non_exhaustive]
    File {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A command failed.
    #[error(transparent)]
    Exec(#[from] gantry_exec::Error),
    /// An environment script failed.
    #[error(transparent)]
    Environment(#[from] gantry_toolchain::Error),
    /// Jobs could not be submitted or watched.
    #[error(transparent)]
    Batch(#[from] gantry_batch::Error),
    /// Statistics could not be read or compared.
    #[error(transparent)]
    Stats(#[from] gantry_stats::Error),
    /// An upload, a push or a mail failed.
    #[error(transparent)]
    Publish(#[from] gantry_publish::Error),
    /// The site file is wrong.
    #[error(transparent)]
    Site(#[from] gantry_pipeline::Error),
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl From<PathError> for Error {
    fn from(error: PathError) -> Self {
        Self::File { path: error.path, cause: error.cause }
    }
}

/// Returns from the enclosing function with [`Error::Invalid`] and a formatted message.
macro_rules! bail {
    ($($message:tt)*) => {
        return Err($crate::error::Error::Invalid(format!($($message)*)))
    };
}
pub(crate) use bail;
