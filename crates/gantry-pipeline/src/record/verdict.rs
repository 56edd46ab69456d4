//! How a stage or a run ended, and what is to blame.

use std::fmt;

use serde::{Deserialize, Serialize};

/// How a stage or a run ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// Everything ran, and passed.
    Passed,
    /// Nothing failed that counts, but something was left out, or a build tree was kept.
    Partial,
    /// Something failed.
    Failed,
    /// A time limit ran out.
    TimedOut,
    /// It was stopped from outside.
    Cancelled,
    /// It never started.
    NotRun,
    /// It is under way, or its process was killed.
    #[default]
    Unfinished,
}

impl Verdict {
    /// Whether it is passed or partial.
    pub fn is_success(self) -> bool {
        matches!(self, Self::Passed | Self::Partial)
    }

    /// Whether it is failed, timed out or unfinished. A cancel is no failure.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::TimedOut | Self::Unfinished)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Passed => "passed",
            Self::Partial => "partial",
            Self::Failed => "failed",
            Self::TimedOut => "timed out",
            Self::Cancelled => "cancelled",
            Self::NotRun => "not run",
            Self::Unfinished => "unfinished",
        })
    }
}

/// What is to blame for a failure. Where stages differ, the earliest here decides the exit code.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Fault {
    /// The project or its pipeline. Exit code 1.
    #[default]
    Code,
    /// A flag or the site file. Exit code 2.
    Usage,
    /// This machine; another might pass. Exit code 3.
    Machine,
}
