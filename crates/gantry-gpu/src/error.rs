//! The crate's error. Detection never fails: it reports faults in its inventory instead.

use std::io;
use std::path::PathBuf;

/// An error from parsing an architecture or from taking a lease.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The text names no architecture.
    #[error(
        "`{0}` is not a GPU architecture: write one such as sm_90 or 9.0 for NVIDIA, \
         gfx90a for AMD, or intel_gpu_pvc for Intel"
    )]
    UnknownArch(String),
    /// More devices were asked for than were offered, so waiting would not help.
    #[error("cannot lease {wanted} of {offered} GPUs: ask for fewer, or make more visible")]
    #[non_exhaustive]
    TooFew {
        /// How many were asked for.
        wanted: usize,
        /// How many different devices were offered.
        offered: usize,
    },
    /// The folder of leases, or a file in it, cannot be used.
    #[error(
        "cannot use {} for GPU leases: {cause}. The folder must be writable by every user \
         (chmod 1777) and hold only plain files that every user can read",
        path.display()
    )]
    #[non_exhaustive]
    Lease {
        /// The folder or file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
}
