//! Describes one test's result, and counts results by verdict.
//!
//! The readers in `report` make these values, and `writer` turns them into JUnit.

use std::fmt;
use std::ops::AddAssign;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A test's verdict. These three are all there will be, so a `match` needs no wildcard.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It ran and passed.
    Passed,
    /// It failed, or should have run and could not.
    Failed,
    /// It was disabled, or skipped itself.
    Skipped,
}

/// The result of one test, as [`read`](crate::read) gives it and as
/// [`JunitWriter`](crate::JunitWriter) takes it.
///
/// ```
/// use gantry_results::{Status, TestCase};
///
/// let mut case = TestCase::new("solver", "restarts", Status::Failed);
/// case.message = Some("residual is NaN".to_owned());
/// assert!(case.started);
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TestCase {
    /// The class or suite; for CTest, the build's name.
    pub suite: String,
    /// The test's name within its suite.
    pub name: String,
    /// Its verdict.
    pub status: Status,
    /// How long it ran.
    pub duration: Duration,
    /// Why it failed or was skipped, in one line.
    pub message: Option<String>,
    /// What it printed. Beyond 512 KiB, the start and the end are kept.
    pub output: String,
    /// The command line, as CTest shows it.
    pub command: Option<String>,
    /// False when the report says that the test failed to start or was not run.
    ///
    /// CTest also says "not run" of a test that was disabled, or that skipped itself.
    #[serde(default = "started_by_default")]
    pub started: bool,
}

fn started_by_default() -> bool {
    true
}

impl TestCase {
    /// Creates a case that took no time and printed nothing.
    pub fn new(suite: impl Into<String>, name: impl Into<String>, status: Status) -> Self {
        Self {
            suite: suite.into(),
            name: name.into(),
            status,
            duration: Duration::ZERO,
            message: None,
            output: String::new(),
            command: None,
            started: true,
        }
    }
}

/// The number of tests with each verdict.
///
/// ```
/// use gantry_results::{Counts, Status};
///
/// let mut counts = Counts::default();
/// counts.add(Status::Passed);
/// counts.add(Status::Skipped);
/// assert_eq!(counts.total, 2);
/// assert_eq!(counts.to_string(), "1 passed, 0 failed, 1 skipped");
/// ```
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Counts {
    /// The sum of the other three.
    pub total: u64,
    /// Tests that passed.
    pub passed: u64,
    /// Tests that failed.
    pub failed: u64,
    /// Tests that were skipped.
    pub skipped: u64,
}

impl Counts {
    /// Counts one more test.
    pub fn add(&mut self, status: Status) {
        self.total += 1;
        match status {
            Status::Passed => self.passed += 1,
            Status::Failed => self.failed += 1,
            Status::Skipped => self.skipped += 1,
        }
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.total += other.total;
        self.passed += other.passed;
        self.failed += other.failed;
        self.skipped += other.skipped;
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} passed, {} failed, {} skipped", self.passed, self.failed, self.skipped)
    }
}
