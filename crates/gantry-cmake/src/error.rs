//! The error of every step.

use std::io;
use std::path::PathBuf;

use gantry_exec::Exit;
use gantry_exec::support::PathError;
use gantry_results::{Counts, Warning};

/// Why a tree was not configured, built, installed or found good.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A command failed or was interrupted.
    #[error(transparent)]
    Exec(#[from] gantry_exec::Error),
    /// A tool is missing, or the tools cannot work together.
    #[error(transparent)]
    Toolchain(#[from] gantry_toolchain::Error),
    /// The report of CTest, gcovr or a benchmark cannot be read.
    #[error(transparent)]
    Results(#[from] gantry_results::Error),
    /// A file of the workspace cannot be read, written or removed.
    #[error("{}: {cause}", path.display())]
    #[non_exhaustive]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A name, a path or a preset is one that cannot be used.
    #[error("{0}")]
    Refused(String),
    /// This machine lacks something that the step needs.
    #[error("{0}")]
    MachineLacks(String),
    /// The user asked for a target that the project does not have.
    #[error("{0}")]
    UnknownTarget(String),
    /// A dependency could not be fetched, built or installed.
    #[error("in the dependency {name}: {cause}")]
    #[non_exhaustive]
    Dependency {
        /// Its name.
        name: String,
        /// What went wrong.
        cause: Box<Error>,
    },
    /// The tree denies warnings, and this is the first in the project's own files.
    #[error("warnings are denied, and the first is at {}: {}", .0.location, .0.message)]
    Warning(Box<Warning>),
    /// The counts for coverage are missing, or some are.
    #[error("coverage has no complete data: {0}")]
    NoCoverage(String),
    /// A program's benchmarks did not run, or one reported an error.
    #[error("{why}")]
    #[non_exhaustive]
    Benchmark {
        /// The program's target.
        target: String,
        /// What is wrong.
        why: String,
    },
    /// Tests ran, and some failed.
    #[error("{} of {} tests failed", .0.failed, .0.total)]
    TestsFailed(Counts),
    /// CTest found no test to run.
    #[error("no tests were found: {0}")]
    NoTests(String),
    /// Every test was skipped or disabled.
    #[error("only skipped tests: none of the {0} ran and passed")]
    OnlySkipped(u64),
    /// The tests that passed only set up or cleaned up for others, and none of those passed.
    #[error("only fixtures passed: no test that they prepare for ran and passed")]
    OnlyFixtures,
    /// CTest left no report of this run.
    #[error("ctest {0} and wrote no report; its output is in the log")]
    NoReport(Exit),
    /// CTest failed although its report shows no failure.
    #[error("ctest {0} although no test failed; its output is in the log")]
    CtestFailed(Exit),
    /// CTest failed at something beside its tests, such as `CTEST_CUSTOM_POST_TEST`.
    #[error("ctest failed beside its tests: {0}")]
    CtestProblem(String),
    /// No failure: the run is narrowed to one tree, and that tree is finished.
    #[error("later steps are not run, since the run is narrowed to one tree")]
    Narrowed,
}

impl From<PathError> for Error {
    fn from(error: PathError) -> Self {
        Self::Io { path: error.path, cause: error.cause }
    }
}
