//! `run.json`: what happened in a run. Later releases add keys, and read every earlier version.

use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};
use std::{fmt, fs};

use gantry_cmake::{CcacheStats, CompileUnit, Overrides, exactly};
use gantry_gpu::Gpu;
use gantry_results::{Counts, FailedCase, Location, Status};
use serde::{Deserialize, Serialize};

use crate::error::AtPath;
use crate::store::write_json;
use crate::{Error, Origin};

/// The version of the format that this release writes.
pub const VERSION: u32 = 1;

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
    /// Passed or partial.
    pub fn is_success(self) -> bool {
        matches!(self, Self::Passed | Self::Partial)
    }

    /// Failed, timed out or unfinished.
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

/// One run of a pipeline, or of some of its stages.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Run {
    /// The version of this format.
    pub version: u32,
    /// A unique name that sorts by time.
    pub id: String,
    /// The pipeline's name.
    pub pipeline: String,
    /// How it ended.
    pub verdict: Verdict,
    /// The process's exit code.
    pub exit_code: u8,
    /// When it started, in seconds since 1970.
    pub started: f64,
    /// How long it took.
    pub seconds: f64,
    /// The machine that started it.
    pub host: String,
    /// The checkout.
    pub source: PathBuf,
    /// The folder of this record, the reports and the logs.
    pub out: PathBuf,
    /// What it was of.
    pub origin: Origin,
    /// What the command line changed.
    pub overrides: Overrides,
    /// All stages' tests together.
    pub tests: Counts,
    /// What is wrong with the machine, whatever the stages did.
    pub problems: Vec<String>,
    /// The stages, wave by wave.
    pub stages: Vec<StageRecord>,
    /// The hooks that ran.
    pub hooks: Vec<StageRecord>,
}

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
    /// Whether it was not run because its function, or that of an input, chose to skip it.
    pub skipped: bool,
    /// When it started, in seconds since 1970.
    pub started: f64,
    /// How long it ran.
    pub seconds: f64,
    /// The machine that ran it.
    pub host: String,
    /// Its log, from the record's folder.
    pub log: Option<PathBuf>,
    /// Its container's image.
    pub image: Option<ImageRecord>,
    /// The GPUs that it leased.
    pub gpus: Vec<Gpu>,
    /// The compilers and build tools that it used.
    pub tools: Vec<ToolRecord>,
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
    /// What ccache did.
    pub ccache: Option<CcacheStats>,
    /// The units that took longest to compile.
    pub slowest_units: Vec<CompileUnit>,
    /// What is different from the stage's previous run on this branch.
    pub changes: Changes,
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

/// One thing that went wrong.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Failure {
    /// The step's title, or the test's name.
    pub title: String,
    /// The cause.
    pub message: String,
    /// What is to blame.
    pub fault: Fault,
    /// What to do about a fault of the machine.
    pub cure: Option<String>,
    /// Where it is, from the checkout's top if it is in there.
    pub location: Option<Location>,
    /// For an error in a template or a foreign header, the project's line that led there.
    pub origin: Option<Location>,
    /// The lines of output that show it.
    pub excerpt: Vec<String>,
    /// The build tree.
    pub tree: Option<String>,
    /// The target that did not build.
    pub target: Option<String>,
    /// The test that failed.
    pub test: Option<String>,
    /// The cases that failed inside the test, such as GoogleTest's.
    pub cases: Vec<FailedCase>,
    /// The seed that the test shuffled its cases with.
    pub seed: Option<u64>,
    /// The command that repeats it, quoted for a shell.
    pub repeat: String,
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

impl Run {
    /// Reads `run.json` in `dir`.
    pub fn read(dir: &Path) -> Result<Self, Error> {
        let path = dir.join("run.json");
        let wrong = |why: String| Error::Input(format!("cannot read {}: {why}", path.display()));
        let json = fs::read(&path).map_err(|cause| wrong(cause.to_string()))?;
        match serde_json::from_slice::<Self>(&json).map_err(|cause| wrong(cause.to_string()))? {
            run @ Self { version: 1..=VERSION, .. } => Ok(Self { out: dir.to_owned(), ..run }),
            Self { version: 0, .. } => Err(wrong("it is no record of a run".to_owned())),
            Self { version, .. } => Err(wrong(format!("version {version} needs a newer Gantry"))),
        }
    }

    /// Writes `run.json` in [`out`](Self::out). A reader finds the old record or the new, whole.
    pub fn write(&self) -> Result<(), Error> {
        write_json(&self.out.join("run.json"), self)
    }

    /// Removes what an earlier run left in `dir` as its verdict: its record and its reports.
    ///
    /// Call it before anything that could stop a new run, so that no old pass outlives that run.
    pub fn withdraw(dir: &Path) -> Result<(), Error> {
        for name in ["run.json", "junit.xml", "report.html"] {
            let path = dir.join(name);
            if path.is_file() {
                fs::remove_file(&path).at(&path)?;
            }
        }
        Ok(())
    }

    /// Works out the totals, the verdict and the exit code from the stages, hooks and problems.
    pub fn conclude(&mut self) {
        self.tests = Counts::default();
        self.stages.iter().for_each(|stage| self.tests += stage.tests);
        let required = || self.stages.iter().filter(|stage| !stage.optional);
        // A hook's failure never hides the first cause.
        let hooks =
            if required().any(|stage| stage.verdict.is_failure()) { &[] } else { &self.hooks[..] };
        let counted = || required().chain(hooks);
        let failed = || counted().filter(|stage| stage.verdict.is_failure());
        let fault = failed().map(|stage| stage.fault.unwrap_or_default()).min();
        let ran_any =
            self.stages.iter().any(|stage| stage.verdict != Verdict::NotRun || stage.skipped);
        let is_complete = |stage: &StageRecord| match stage.verdict {
            Verdict::NotRun => stage.optional,
            verdict => verdict == Verdict::Passed,
        };
        let overrides = &self.overrides;
        let is_narrowed =
            overrides.build_only || overrides.incremental || overrides.narrowing.is_some();
        let was_cancelled = self.verdict == Verdict::Cancelled
            || fault.is_none() && counted().any(|stage| stage.verdict == Verdict::Cancelled);
        (self.verdict, self.exit_code) = match fault {
            _ if was_cancelled => (Verdict::Cancelled, 130),
            Some(_) if failed().all(|it| it.verdict == Verdict::TimedOut) => (Verdict::TimedOut, 1),
            Some(Fault::Code) => (Verdict::Failed, 1),
            Some(Fault::Usage) => (Verdict::Failed, 2),
            Some(Fault::Machine) => (Verdict::Failed, 3),
            None if !self.problems.is_empty() => (Verdict::Failed, 3),
            None if !ran_any => (Verdict::NotRun, 3),
            None if !is_narrowed && self.stages.iter().all(is_complete) => (Verdict::Passed, 0),
            None => (Verdict::Partial, 0),
        };
    }
}

impl StageRecord {
    pub(crate) fn log_of(stage: &str) -> PathBuf {
        format!("logs/{stage}.log").into()
    }

    /// CTest's regular expression for these failed tests of `tree`, if one will find them again.
    pub(crate) fn regex_for(&self, tree: &str, tests: &[&String]) -> Option<String> {
        // CMake's regular expressions have a limit on their size.
        const LONGEST: usize = 16_000;
        // A narrowed run stops after the first step that has the test, where it may have passed.
        let mut cases = self.cases.iter().filter(|case| case.suite == tree);
        if cases.any(|case| case.status != Status::Failed && tests.contains(&&case.name)) {
            return None;
        }
        // Where a secret was hidden in a name, any text may stand.
        let regex = exactly(tests).replace(r"\*\*\*", ".*");
        (regex.len() < LONGEST).then_some(regex)
    }

    pub(crate) fn not_run(name: &str, reason: impl Into<String>) -> Self {
        let (name, reason) = (name.to_owned(), Some(reason.into()));
        Self { name, reason, verdict: Verdict::NotRun, ..Self::default() }
    }
}

pub(crate) fn now() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as f64 / 1000.0
}
