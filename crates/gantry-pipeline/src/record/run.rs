//! The record of a whole run, and the verdict that its stages add up to.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gantry_cmake::Overrides;
use gantry_exec::support::AtPath;
use gantry_results::Counts;
use serde::{Deserialize, Serialize};

use super::json::write_json;
use super::{Fault, StageRecord, Submission, VERSION, Verdict};
use crate::error::Error;

/// The files in a record's folder from which someone might read a result.
const RESULT_FILES: [&str; 3] = ["run.json", "junit.xml", "report.html"];
/// Those that only a run with coverage or with warnings has. Otherwise they may be the user's own.
const COVERAGE_FILES: [&str; 2] = ["coverage.xml", "coverage.info"];
const WARNING_FILES: [&str; 2] = ["warnings.sarif", "code-quality.json"];

/// What a run is of, and who asked for it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Origin {
    /// The build's number. A run that is given none counts on from the branch's last.
    pub number: Option<u64>,
    /// The branch, or the pull request.
    pub branch: Option<String>,
    /// The commit.
    pub commit: Option<String>,
    /// The mail address, or else the name, of whoever started it.
    pub requester: Option<String>,
    /// The run's page on its CI host.
    pub url: Option<String>,
}

/// One run of a pipeline, or of some of its stages.
///
/// ```no_run
/// use gantry_pipeline::record::Run;
///
/// let run = Run::read("out".as_ref())?;
/// for stage in &run.stages {
///     println!("{}: {}", stage.name, stage.verdict);
/// }
/// # Ok::<(), gantry_pipeline::Error>(())
/// ```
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
    /// Whether the checkout was a stranger's.
    pub untrusted: bool,
    /// Whether a schedule started it.
    pub scheduled: bool,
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

impl Run {
    /// The time in UTC, and something to tell apart runs that start together.
    pub(crate) fn new_id() -> String {
        let time = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        let time = time.replace(['-', ':', 'Z'], "").replace(['T', '.'], "-");
        format!("{time}-{:04x}", fastrand::u16(..))
    }

    /// Reads `run.json` in `dir`.
    ///
    /// # Errors
    ///
    /// It fails if the file is missing, is no record, or is of a newer version than this release's.
    pub fn read(dir: &Path) -> Result<Self, Error> {
        let path = dir.join("run.json");
        let wrong = |why: String| Error::Input(format!("cannot read {}: {why}", path.display()));
        let json = fs::read(&path).map_err(|cause| wrong(cause.to_string()))?;
        let run: Self = serde_json::from_slice(&json).map_err(|cause| wrong(cause.to_string()))?;
        match run.version {
            0 => Err(wrong("it is no record of a run".to_owned())),
            1..=VERSION => Ok(Self { out: dir.to_owned(), ..run }),
            version => Err(wrong(format!("version {version} needs a newer Gantry"))),
        }
    }

    /// Writes `run.json` in [`out`](Self::out). A reader finds the old record or the new, whole.
    ///
    /// # Errors
    ///
    /// It fails if the folder cannot be written to.
    pub fn write(&self) -> Result<(), Error> {
        write_json(&self.out.join("run.json"), self)
    }

    /// Removes what an earlier run left in `dir` as its verdict: its record, reports and artifacts.
    ///
    /// Call it before anything that could stop a new run, so that no old pass outlives that run.
    ///
    /// # Errors
    ///
    /// It fails if one of those files is there and cannot be removed.
    pub fn withdraw(dir: &Path) -> Result<(), Error> {
        let stages = Self::read(dir).map(|earlier| earlier.stages).unwrap_or_default();
        for artifact in stages.iter().flat_map(|stage| &stage.artifacts) {
            if let Some(file) = artifact.file_in(dir) {
                // The new record will not list one that stays.
                let _ = fs::remove_file(file);
            }
        }
        let mut names = RESULT_FILES.to_vec();
        if stages.iter().any(|stage| stage.coverage.is_some()) {
            names.extend(COVERAGE_FILES);
        }
        if stages.iter().any(|stage| stage.build_warnings.own_count > 0) {
            names.extend(WARNING_FILES);
        }
        for name in names {
            let path = dir.join(name);
            if path.is_file() {
                fs::remove_file(&path).at(&path)?;
            }
        }
        Ok(())
    }

    /// Works out the totals, the verdict and the exit code from the stages, hooks and problems.
    ///
    /// A run whose verdict is `cancelled` already keeps it.
    pub fn conclude(&mut self) {
        self.tests = Counts::default();
        for stage in &self.stages {
            self.tests += stage.tests;
        }
        (self.verdict, self.exit_code) = self.outcome();
    }

    /// Concludes a run that was stopped from outside, whatever its stages did.
    #[doc(hidden)]
    pub fn conclude_as_cancelled(&mut self) {
        self.verdict = Verdict::Cancelled;
        self.conclude();
    }

    fn outcome(&self) -> (Verdict, u8) {
        const CANCELLED: (Verdict, u8) = (Verdict::Cancelled, 130);
        if self.verdict == Verdict::Cancelled {
            return CANCELLED;
        }
        let mut counted: Vec<_> = self.stages.iter().filter(|stage| !stage.optional).collect();
        // A hook's failure never hides the first cause.
        if !counted.iter().any(|stage| stage.verdict.is_failure()) {
            counted.extend(&self.hooks);
        }

        let failed: Vec<_> = counted.iter().filter(|stage| stage.verdict.is_failure()).collect();
        if let Some(fault) = failed.iter().map(|stage| stage.fault.unwrap_or_default()).min() {
            if failed.iter().all(|stage| stage.verdict == Verdict::TimedOut) {
                return (Verdict::TimedOut, 1);
            }
            let exit_code = match fault {
                Fault::Code => 1,
                Fault::Usage => 2,
                Fault::Machine => 3,
            };
            return (Verdict::Failed, exit_code);
        }
        if counted.iter().any(|stage| stage.verdict == Verdict::Cancelled) {
            return CANCELLED;
        }
        let is_unsent = |stage: &StageRecord| matches!(stage.cdash, Some(Submission::Failed(_)));
        if !self.problems.is_empty() || self.stages.iter().any(is_unsent) {
            return (Verdict::Failed, 3);
        }
        if self.could_not_run() {
            return (Verdict::NotRun, 3);
        }
        if self.is_whole() { (Verdict::Passed, 0) } else { (Verdict::Partial, 0) }
    }

    /// Whether no stage started, and skips alone do not explain that.
    fn could_not_run(&self) -> bool {
        let has_started =
            |stage: &StageRecord| stage.verdict != Verdict::NotRun || stage.started > 0.0;
        if self.stages.iter().any(has_started) {
            return false;
        }
        !self.stages.iter().any(|stage| stage.skipped)
            || self.stages.iter().any(|stage| !stage.skipped && !stage.optional)
    }

    /// Whether every stage that was due ran in full, from empty trees, and passed.
    fn is_whole(&self) -> bool {
        let overrides = &self.overrides;
        if overrides.build_only || overrides.incremental || overrides.narrowing.is_some() {
            return false;
        }
        self.stages.iter().all(|stage| match stage.verdict {
            Verdict::Passed => true,
            Verdict::NotRun => stage.optional && !stage.skipped,
            _ => false,
        })
    }
}
