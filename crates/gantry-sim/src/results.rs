//! The statistics of one variant, and the files that hold them. `launch` collects them.

use std::path::{Path, PathBuf};

use gantry_stats::Stats;

use crate::error::Result;
use crate::files;

/// What one variant's simulations measured.
#[derive(Debug, Clone)]
pub struct Results {
    pub(crate) variant: String,
    pub(crate) per_app: Stats,
    pub(crate) per_kernel: Stats,
}

impl Results {
    /// The results of a run that simulates nothing. Later steps skip them.
    pub fn none() -> Self {
        Self { variant: String::new(), per_app: Stats::default(), per_kernel: Stats::default() }
    }

    /// Writes `stats-per-app-VARIANT.csv` and `stats-per-kernel-VARIANT.csv`, and returns their paths.
    /// Empty results write nothing.
    ///
    /// # Errors
    ///
    /// Fails if a file cannot be written.
    pub fn save(&self, folder: impl AsRef<Path>) -> Result<Vec<PathBuf>> {
        if self.is_empty() {
            return Ok(Vec::new());
        }
        let per_app = folder.as_ref().join(self.per_app_file());
        files::write(&per_app, self.per_app.to_csv())?;
        let per_kernel = folder.as_ref().join(self.per_kernel_file());
        files::write(&per_kernel, self.per_kernel.to_csv())?;
        Ok(vec![per_app, per_kernel])
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.per_app.blocks.is_empty()
    }

    pub(crate) fn per_app_file(&self) -> String {
        format!("stats-per-app-{}.csv", self.variant)
    }

    pub(crate) fn per_kernel_file(&self) -> String {
        format!("stats-per-kernel-{}.csv", self.variant)
    }
}
