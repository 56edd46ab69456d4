//! Lets a stage measure coverage and demand a minimum. `workers/coverage.rs` gathers it.

use super::Stage;

/// The percentages of lines that a stage's tests must run.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Minimums {
    pub(crate) of_all: Option<f64>,
    pub(crate) of_changes: Option<f64>,
}

impl Minimums {
    pub(crate) fn are_set(self) -> bool {
        self.of_all.or(self.of_changes).is_some()
    }

    pub(super) fn are_percentages(self) -> bool {
        [self.of_all, self.of_changes].iter().flatten().all(|it| (0.0..=100.0).contains(it))
    }
}

impl<T> Stage<T> {
    /// Measures which lines of the project's own files its tests run, as `--coverage` does.
    pub fn coverage(mut self) -> Self {
        self.traits.coverage.get_or_insert_default();
        self
    }

    /// Measures coverage, and fails if under this percentage of the lines have run.
    ///
    /// ```
    /// use gantry_pipeline::Stage;
    ///
    /// let gcc = Stage::new("gcc", |cx| Ok(cx.cmake("main").configure()?.build()?.test()?))
    ///     .min_coverage(80.0)
    ///     .min_coverage_of_changes(95.0);
    /// ```
    pub fn min_coverage(mut self, percent: f64) -> Self {
        self.traits.coverage.get_or_insert_default().of_all = Some(percent);
        self
    }

    /// The same for the lines that differ from the branch which the change is to be merged into.
    pub fn min_coverage_of_changes(mut self, percent: f64) -> Self {
        self.traits.coverage.get_or_insert_default().of_changes = Some(percent);
        self
    }
}

/// For the wrappers, whose jobs must publish coverage and fetch the history that it is judged by.
#[doc(hidden)]
impl super::Pipeline {
    /// Whether a stage measures coverage.
    pub fn has_coverage(&self) -> bool {
        self.stages().any(|stage| stage.traits.coverage.is_some())
    }

    /// Whether a stage has a minimum for the lines that have changed.
    pub fn has_coverage_of_changes(&self) -> bool {
        self.stages().any(|stage| stage.traits.coverage.is_some_and(|it| it.of_changes.is_some()))
    }
}
