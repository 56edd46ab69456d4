//! What a tree tells its listener.

use std::collections::BTreeMap;
use std::path::Path;

use gantry_results::{Counts, Measurement, TestCase, Warning};
use gantry_toolchain::{Mpi, Tool, Want};
use serde::{Deserialize, Serialize};

use super::{BuiltDependency, CcacheStats, ShardedStep};
use crate::error::Error;

/// What a tree tells its [`Workspace`](crate::Workspace)'s listener, beside its commands' events.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Report<'a> {
    /// Work on the tree begins, in this build folder.
    Opened(&'a Path),
    /// The run may keep this tree from an earlier one, so its results are not a clean build's.
    Incremental,
    /// In a dry run: it would need this tool.
    Wanted(&'a Want),
    /// In a dry run: a real one on the host would stop for want of this, which says what to do.
    Lacking(&'a str),
    /// It uses this tool.
    Tool(&'a Tool),
    /// It has been given this dependency.
    Dependency(&'a BuiltDependency),
    /// It uses this MPI.
    Mpi(&'a Mpi),
    /// A build has ended, and this is what ccache did for it.
    Ccache(&'a CcacheStats),
    /// A build has ended, and these units took longest. Only Ninja keeps such times.
    Slowest(&'a [CompileUnit]),
    /// A build has warned about one of the project's own files. It may do so again for each unit.
    OwnWarning(&'a Warning),
    /// A build has warned about a file of someone else's, or a generated one.
    OtherWarning(&'a Warning),
    /// A program's benchmarks have run, with no error.
    Measured(&'a Measured),
    /// A test has its final result.
    Test(&'a TestResult),
    /// A test step has run one shard of its tests, without a failure.
    Sharded(&'a ShardedStep),
    /// Something was left out at the user's request.
    NotRun(&'a str),
    /// The command that has just failed says nothing about the project, and another command or error
    /// takes its place.
    Withdrawn,
    /// A step failed. The caller gets the same error, but cannot hide it from the listener.
    Failed(&'a Error),
}

/// One CTest test, after retries and known failures have been allowed for.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct TestResult {
    /// Its name, status and output.
    pub case: TestCase,
    /// Whether it failed and then passed with the same seed. `case` keeps the failure's output.
    pub flaky: bool,
    /// The cases that its framework, such as GoogleTest, ran inside it.
    pub inner_cases: Counts,
}

/// The times of one program's benchmarks.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Measured {
    /// The program's target.
    pub target: String,
    /// The stage's own flags for it.
    pub args: Vec<String>,
    /// By how many percent a benchmark may get slower, if the stage sets a limit.
    pub max_slowdown: Option<f64>,
    /// The names of the GPUs that it ran on.
    pub gpus: Vec<String>,
    /// Its benchmarks, by name.
    pub measurements: BTreeMap<String, Measurement>,
}

/// How long one object file took to compile.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CompileUnit {
    /// The object file, from the build folder.
    pub object: String,
    /// Wall-clock time.
    pub seconds: f64,
}
