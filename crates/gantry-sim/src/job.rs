//! Gives a simulation one verdict, from its logs and from how its batch job ended.
//!
//! `gantry_stats` reads the logs.

use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

use gantry_batch::{Outcome as BatchOutcome, Report, State};
use gantry_results::{Status, TestCase};
use gantry_stats::{Log, Outcome, Verdict};

use crate::error::Result;

/// How much of each log a failed test shows.
const TAIL_BYTES: u64 = 4096;

/// One submitted simulation. It displays as a line of a status table.
#[derive(Debug, Clone)]
pub struct Job {
    pub(crate) report: Report,
    /// Present once the job has ended.
    pub(crate) verdict: Option<Verdict>,
}

impl Job {
    /// Wraps `report`, and reads the logs for a verdict if the job has ended.
    pub(crate) fn judge(report: Report) -> Result<Self> {
        let Some(end) = report.outcome() else { return Ok(Self { report, verdict: None }) };
        let from_logs = Verdict::of_files(&report.stdout, &report.stderr)?;
        let verdict = match end {
            // A raw wait status has the exit code in its second byte.
            BatchOutcome::Exited(code) => from_logs.with_exit(ExitStatus::from_raw(code << 8)),
            BatchOutcome::Signalled(signal) => from_logs.with_exit(ExitStatus::from_raw(signal)),
            BatchOutcome::TimedOut => overrule(from_logs, Outcome::Timeout, &report),
            BatchOutcome::OutOfMemory => overrule(from_logs, Outcome::Crash, &report),
            _ => overrule(from_logs, Outcome::Lost, &report),
        };
        Ok(Self { report, verdict: Some(verdict) })
    }

    /// Whether it has ended and passed.
    pub fn passed(&self) -> bool {
        self.verdict.as_ref().is_some_and(Verdict::passed)
    }

    pub(crate) fn failed(&self) -> bool {
        self.verdict.is_some() && !self.passed()
    }

    /// Its verdict in a word or two, or else how far it has come.
    pub(crate) fn state(&self) -> String {
        match (&self.verdict, self.report.state) {
            (Some(verdict), _) => verdict.outcome.to_string(),
            (_, State::Running) => "running".to_owned(),
            (_, State::Queued) => "queued".to_owned(),
            _ => "waiting".to_owned(),
        }
    }

    /// Why it failed, or why it is still queued.
    pub(crate) fn reason(&self) -> Option<&str> {
        match &self.verdict {
            Some(verdict) if verdict.passed() => None,
            Some(verdict) => Some(&verdict.reason),
            None => self.report.reason.as_deref(),
        }
    }

    /// The job as a test, which has failed unless the job has passed.
    pub fn test_case(&self) -> TestCase {
        let log = log(&self.report);
        let status = if self.passed() { Status::Passed } else { Status::Failed };
        let mut case = TestCase::new(log.config, log.app, status);
        case.duration = self.report.elapsed.unwrap_or_default();
        if !self.passed() {
            case.message = self.verdict.as_ref().map(Verdict::to_string);
            case.output = excerpt(&self.report.stdout) + &excerpt(&self.report.stderr);
        }
        case
    }
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:<12}  {}", self.state(), self.report.name)?;
        if let Some(reason) = self.reason() {
            write!(f, ": {reason}")?;
        }
        Ok(())
    }
}

/// Replaces the logs' verdict with what the batch knows about a job that did not run to its end.
fn overrule(mut verdict: Verdict, outcome: Outcome, report: &Report) -> Verdict {
    verdict.outcome = outcome;
    verdict.reason = report.to_string();
    verdict
}

/// A job's standard output, labelled with its application and configuration.
pub(crate) fn log(job: &Report) -> Log {
    // A job is named for its folder, `<program>/<arguments>/<config>`.
    let (app, config) = job.name.rsplit_once('/').unwrap_or_default();
    Log::new(app, config, &job.stdout)
}

/// The end of a log under a heading, or the reason why it cannot be read.
fn excerpt(log: &Path) -> String {
    let text = tail(log).unwrap_or_else(|error| format!("{error}\n"));
    format!("The end of {}:\n{text}", log.display())
}

fn tail(log: &Path) -> io::Result<String> {
    let mut file = File::open(log)?;
    let start = file.metadata()?.len().saturating_sub(TAIL_BYTES);
    file.seek(SeekFrom::Start(start))?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
