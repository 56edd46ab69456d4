//! Tells the machine's faults from the code's.
//!
//! A fault is the machine's when another machine might pass with the same code. `signs` knows the
//! words of each fault, and `passages` picks the text in which such words count. `package`,
//! `download` and `killed` read the faults that no single line shows. The caller decides what a
//! fault means for a run that has other failures too.

mod download;
mod killed;
mod package;
mod passages;
mod signs;

use std::fmt;

use gantry_bytes::text::{one_line, without_escapes};
use serde::{Deserialize, Serialize};

/// A failure that no change to the code would cure.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MachineFault {
    /// A compiler, a linker or a whole job was killed or refused memory.
    OutOfMemory,
    /// A disk or a quota is full.
    DiskFull,
    /// A GPU or its driver stopped working.
    GpuLost,
    /// A container image could not be pulled.
    ImageUnavailable,
    /// The container engine, or the container, went away.
    EngineLost,
    /// The GPU's driver is missing, too old for the program, or not ready.
    GpuDriver,
    /// An MPI launcher was asked for more ranks than the machine or the allocation has room for.
    TooFewSlots,
    /// CMake stopped because a package, a program or a compiler that it requires is not installed.
    MissingPackage,
    /// CMake could not reach the host from which the project downloads a dependency.
    DownloadFailed,
}

impl MachineFault {
    /// Finds the first fault that `text` shows, and gives it with the words that show it.
    ///
    /// `text` is the output of something that failed. Pass it whole, since the lines around a
    /// message decide whether it counts. The words are on one line, even if the tool wrapped them.
    ///
    /// ```
    /// use gantry_results::MachineFault;
    ///
    /// let output = "starting\ncudaSetDevice: system not yet initialized\n";
    /// let (fault, words) = MachineFault::find(output).unwrap();
    /// assert_eq!(fault, MachineFault::GpuDriver);
    /// assert_eq!(words, "cudaSetDevice: system not yet initialized");
    /// ```
    pub fn find(text: &str) -> Option<(MachineFault, String)> {
        let text = without_escapes(text);
        let lines: Vec<_> = text.lines().map(str::trim_end).collect();
        let found = [
            signs::find(&lines),
            package::find(&lines),
            download::find(&lines),
            killed::find(&lines, &text),
        ];
        let first = found.into_iter().flatten().min_by_key(|evidence| evidence.line)?;
        Some((first.fault, one_line(&first.words)))
    }

    /// Returns advice on what to try next, as a phrase for the user.
    pub fn cure(self) -> &'static str {
        match self {
            Self::OutOfMemory => "run again with fewer jobs (-j N), or with more memory",
            Self::DiskFull => "free some space, such as old build trees and images, and run again",
            Self::GpuLost => "have the node's GPUs and driver checked; a reboot often cures it",
            Self::ImageUnavailable => "check the image's name, the registry login and the network",
            Self::EngineLost => "check that the container engine is running, and run again",
            Self::GpuDriver => {
                "check the driver with nvidia-smi, rocminfo or sycl-ls; install or update it, or \
                 run on a node whose driver suits the toolkit"
            }
            Self::TooFewSlots => {
                "run on more cores, or let ranks share them (mpirun --oversubscribe, srun \
                 --overcommit)"
            }
            Self::MissingPackage => {
                "install it or load its module; if it is installed, add its prefix to \
                 CMAKE_PREFIX_PATH"
            }
            Self::DownloadFailed => {
                "check the network and the proxy; or install the package, or name a copy of its \
                 sources with -D FETCHCONTENT_SOURCE_DIR_<NAME>=DIR"
            }
        }
    }
}

impl fmt::Display for MachineFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::OutOfMemory => "out of memory",
            Self::DiskFull => "disk full",
            Self::GpuLost => "GPU lost",
            Self::ImageUnavailable => "image unavailable",
            Self::EngineLost => "container engine lost",
            Self::GpuDriver => "GPU driver unusable",
            Self::TooFewSlots => "too few MPI slots",
            Self::MissingPackage => "missing package",
            Self::DownloadFailed => "download failed",
        })
    }
}

/// Finds the first fault of the machine that `text`, the output of something that failed, shows.
///
/// [`MachineFault::find`] also gives the words that show it.
pub fn machine_fault(text: &str) -> Option<MachineFault> {
    MachineFault::find(text).map(|(fault, _)| fault)
}

/// A place in the output that shows a fault.
struct Evidence {
    /// The index of its first line.
    line: usize,
    fault: MachineFault,
    words: String,
}
