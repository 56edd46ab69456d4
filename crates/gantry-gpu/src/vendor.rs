//! The makers of the GPUs that this crate can detect.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Who makes a GPU. It displays as `NVIDIA`, `AMD` or `Intel`, and is stored in lower case.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Vendor {
    /// Programmed with CUDA.
    Nvidia,
    /// Programmed with ROCm and HIP.
    Amd,
    /// Programmed with oneAPI and SYCL.
    Intel,
}

impl fmt::Display for Vendor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Nvidia => "NVIDIA",
            Self::Amd => "AMD",
            Self::Intel => "Intel",
        })
    }
}
