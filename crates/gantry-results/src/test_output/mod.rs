//! Looks inside a test's console output: [`Inspector`] for its verdict, and [`explain_test`] for
//! the cause of its failure.
//!
//! Both use the readers in `framework` and the recognisers in `finding`, so they agree. Neither
//! knows the exit code or what CTest was told to expect; the caller weighs those.

mod explain;
mod extract;
mod finding;
mod framework;
mod line;
mod stream;

use serde::{Deserialize, Serialize};

pub use explain::explain_test;
pub use stream::{Inspection, Inspector};

use crate::diagnostic::{Diagnostic, Location};

/// A test framework whose console output is understood.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Framework {
    /// GoogleTest, which takes its seed from `--gtest_random_seed` or `GTEST_RANDOM_SEED`.
    GoogleTest,
    /// Catch2 2 or 3, which takes its seed from `--rng-seed`.
    Catch2,
    /// doctest, which prints no seed.
    Doctest,
    /// Boost.Test.
    BoostTest,
    /// Google Benchmark, whose cases are its benchmarks.
    GoogleBenchmark,
}

impl Framework {
    fn name(self) -> &'static str {
        match self {
            Self::GoogleTest => "GoogleTest",
            Self::Catch2 => "Catch2",
            Self::Doctest => "doctest",
            Self::BoostTest => "Boost.Test",
            Self::GoogleBenchmark => "Google Benchmark",
        }
    }
}

/// What a test's output says about its failure.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TestFailure {
    /// The framework that printed the output.
    pub framework: Option<Framework>,
    /// The cases that failed, and the one that was running if the process died.
    pub cases: Vec<FailedCase>,
    /// The cases that passed. Only GoogleTest names them.
    pub passed_cases: Vec<String>,
    /// The seed that repeats this order of cases.
    pub seed: Option<u64>,
    /// The report of a sanitizer or Valgrind, a failed `assert`, an uncaught exception, a Fortran
    /// runtime error, a failure outside any case, the death of an MPI rank, or the
    /// `file:line: message` of a test with no framework.
    pub finding: Option<Diagnostic>,
    /// The framework printed its closing summary and there is no `finding`, so `cases` lists
    /// every failure.
    pub complete: bool,
}

impl TestFailure {
    /// Whether the finding is a sanitizer's or Valgrind's. That proves a bug, however seldom it shows.
    pub fn has_checkers_finding(&self) -> bool {
        let Some(finding) = &self.finding else { return false };
        finding.tool.to_lowercase().ends_with("sanitizer") || finding.tool == "Valgrind"
    }
}

/// A case that failed, with its first failed assertion.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FailedCase {
    /// The name that the framework's filter takes.
    pub name: String,
    /// What went wrong, in one line.
    pub message: String,
    /// Where.
    pub location: Option<Location>,
}
