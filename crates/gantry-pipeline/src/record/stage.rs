//! The record of one stage: its steps, its tests, and how they differ from the last time.

use std::path::PathBuf;

use gantry_cmake::{BuiltDependency, CcacheStats, CompileUnit, exactly};
use gantry_gpu::{Arch, Gpu};
use gantry_results::{Counts, Status};
use serde::{Deserialize, Serialize};

use super::{
    Artifact, BenchmarkRecord, BuildWarnings, CoverageRecord, Failure, Fault, PartRecord, Span,
    Times, Verdict,
};

/// One stage or hook.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct StageRecord {
    /// Its name.
    pub name: String,
    /// How it ended.
    pub verdict: Verdict,
    /// What is to blame, if it failed.
    pub fault: Option<Fault>,
    /// In a line, why it did not simply pass.
    pub reason: Option<String>,
    /// Whether the run's verdict can do without it: it is advisory, or waits for a schedule.
    pub optional: bool,
    /// Whether it was not run because of its condition, or because it or an input skipped itself.
    pub skipped: bool,
    /// When it started, in seconds since 1970.
    pub started: f64,
    /// How long it ran.
    pub seconds: f64,
    /// How long it waited, built and held GPUs.
    pub times: Times,
    /// When it did so.
    pub timeline: Vec<Span>,
    /// What this job did of it, if that was not all.
    pub part: Option<PartRecord>,
    /// The machine that ran it.
    pub host: String,
    /// Its log, from the record's folder.
    pub log: Option<PathBuf>,
    /// The files that were kept with it.
    pub artifacts: Vec<Artifact>,
    /// Its container's image.
    pub image: Option<ImageRecord>,
    /// The GPUs that it leased at any time.
    pub gpus: Vec<Gpu>,
    /// The GPU architecture that it was built for.
    pub gpu_arch: Option<Arch>,
    /// The compilers and build tools that it used.
    pub tools: Vec<ToolRecord>,
    /// The packages that were built from source for it.
    pub dependencies: Vec<BuiltDependency>,
    /// The commands that it ran.
    pub steps: Vec<Step>,
    /// Its tests, counted.
    pub tests: Counts,
    /// The cases that frameworks such as GoogleTest ran inside its tests, counted.
    pub inner_cases: Counts,
    /// Its tests, one by one. Their output is in `junit.xml`.
    pub cases: Vec<Case>,
    /// What went wrong, the first cause first. Only the first 200 are explained.
    pub failures: Vec<Failure>,
    /// What was left out at the user's request.
    pub not_run: Vec<String>,
    /// What a person should see although it failed nothing.
    pub warnings: Vec<String>,
    /// What its compilers and clang-tidy warned of.
    pub build_warnings: BuildWarnings,
    /// How much of the project its tests ran, if it measured that.
    pub coverage: Option<CoverageRecord>,
    /// The benchmarks that it ran.
    pub benchmarks: Vec<BenchmarkRecord>,
    /// What came of sending it to CDash, if that was asked for.
    pub cdash: Option<Submission>,
    /// What ccache did.
    pub ccache: Option<CcacheStats>,
    /// The units that took longest to compile.
    pub slowest_units: Vec<CompileUnit>,
    /// What is different from the stage's previous run on this branch.
    pub changes: Changes,
}

/// What came of sending a stage to a dashboard.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Submission {
    /// It is the build with this address.
    Accepted(String),
    /// It was not accepted, for this reason. A run that is otherwise green then exits with 3.
    Failed(String),
}

/// The exact image of a stage.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ImageRecord {
    /// `docker`, `podman` or `apptainer`.
    pub engine: String,
    /// Its name or tag.
    pub name: String,
    /// Its digest.
    pub id: String,
}

/// A compiler or build tool.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ToolRecord {
    /// Such as `gcc` or `cmake`.
    pub kind: String,
    /// Its version, if it tells one.
    pub version: Option<String>,
    /// Where it is, as the stage's commands see it.
    pub path: PathBuf,
}

/// One command of a stage.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Step {
    /// Such as `build main`.
    pub title: String,
    /// The command, quoted for a shell.
    pub command: String,
    /// When it started, in seconds since 1970.
    pub started: f64,
    /// How long it ran.
    pub seconds: f64,
    /// Whether it, or a test in it, failed.
    pub failed: bool,
}

/// One test.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Case {
    /// Its build tree, or the suite that it came with.
    pub suite: String,
    /// Its name.
    pub name: String,
    /// How it ended.
    pub status: Status,
    /// How long it ran.
    pub seconds: f64,
    /// Whether it passed only when tried again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub flaky: bool,
    /// The cases that a framework such as GoogleTest ran inside it, counted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inner_cases: Option<Counts>,
    /// Why it failed, was skipped or was excused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

/// Differences from a stage's previous run.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Changes {
    /// Tests and steps that fail now and did not then.
    pub new_failures: Vec<String>,
    /// Tests and steps that failed then and pass now.
    pub fixed: Vec<String>,
    /// Tests that take over twice as long, and over a second longer.
    pub slower: Vec<SlowDown>,
}

/// A test that became much slower.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SlowDown {
    /// Its name.
    pub name: String,
    /// Its time in the previous run.
    pub seconds_before: f64,
    /// Its time now.
    pub seconds: f64,
}

/// The tree that `--target` and `--tests` narrow when `--tree` names none.
pub(crate) const MAIN_TREE: &str = "main";

impl StageRecord {
    /// The record of a stage about which nothing is known yet.
    pub(crate) fn named(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    /// Where a stage's log is, from the record's folder.
    pub(crate) fn log_of(stage: &str) -> PathBuf {
        format!("logs/{stage}.log").into()
    }

    /// CTest's regular expression for these failed tests of `tree`, if one will find them again.
    pub(crate) fn regex_for(&self, tree: &str, tests: &[&str]) -> Option<String> {
        // CMake's regular expressions have a limit on their size.
        const LONGEST: usize = 16_000;
        // A narrowed run stops after the first step that has the test, where it may have passed.
        // The tests that a stage runs by itself are narrowed together with those of its main tree.
        let is_namesake = |case: &Case| {
            let full_name = format!("{}.{}", case.suite, case.name);
            (case.suite == tree || tree == MAIN_TREE)
                && (tests.contains(&case.name.as_str()) || tests.contains(&full_name.as_str()))
        };
        if self.cases.iter().any(|case| case.status != Status::Failed && is_namesake(case)) {
            return None;
        }
        // Where a secret was hidden in a name, any text may stand.
        let regex = exactly(tests).replace(r"\*\*\*", ".*");
        (regex.len() < LONGEST).then_some(regex)
    }
}
