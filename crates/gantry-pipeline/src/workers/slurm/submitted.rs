//! Follows one Slurm job: passes on its logs while it runs, and reads its record when it has ended.

use std::fs::{self, File};
use std::io::Read;
use std::path::PathBuf;

use gantry_batch::{Outcome, Report, State};
use gantry_exec::{Cancel, Interrupt};

use crate::engine::{Ended, Ending, JobEnd, RunState, Update};
use crate::record::{Run, StageRecord, Verdict};
use crate::select::ResolvedJob;

/// How much of a log is read at a time.
const LOG_BLOCK: u64 = 1 << 20;
/// How many lines of a broken job's own output its failure quotes.
const QUOTED_LINES: usize = 20;

pub(super) struct Submitted {
    index: usize,
    logs: Vec<StageLog>,
    /// Where the job writes its own record. It is new in each run, so nothing there is stale.
    out: PathBuf,
    /// What the observer was last told about the job's wait.
    last_news: String,
}

/// The log of one of the job's stages, which the job writes into this run's folder.
struct StageLog {
    stage: String,
    /// It is opened once the stage has started.
    file: Option<File>,
    unfinished_line: Vec<u8>,
}

impl Submitted {
    pub(super) fn new(index: usize, job: &ResolvedJob, out: PathBuf) -> Self {
        let log = |stage: &str| StageLog {
            stage: stage.to_owned(),
            file: None,
            unfinished_line: Vec::new(),
        };
        let logs = job.stages.iter().map(|stage| log(stage.name())).collect();
        Self { index, logs, out, last_news: String::new() }
    }

    /// Tells the observer what has happened since the last look.
    pub(super) fn relay(&mut self, run: &RunState, report: &Report) {
        let news = format!("Slurm: {report}");
        if report.state == State::Queued && news != self.last_news {
            for log in &self.logs {
                run.tell(&log.stage, Update::Waiting(&news));
            }
            self.last_news = news;
        }
        if report.state != State::Waiting {
            for log in &mut self.logs {
                log.relay(run);
            }
        }
    }

    /// Ends a job that Slurm says has ended.
    pub(super) fn end(self, run: &RunState, report: &Report, cancel: &Cancel) -> Ended {
        let output = fs::read_to_string(&report.stdout).unwrap_or_default();
        let broken = Ending::BrokenJob {
            end: job_end(report.outcome(), cancel),
            message: report.to_string(),
            output: output.lines().take(QUOTED_LINES).map(str::to_owned).collect(),
        };
        self.collect(run, report.outcome(), &broken)
    }

    /// Ends a job that Slurm would not take, or can no longer be asked about.
    pub(super) fn give_up(self, run: &RunState, message: String, cancel: &Cancel) -> Ended {
        let end = job_end(None, cancel);
        self.collect(run, None, &Ending::BrokenJob { end, message, output: Vec::new() })
    }

    /// Takes the job's own records. They are believed only as far as Slurm's `outcome` agrees
    /// with them, and a stage that has none to believe ends as `broken`.
    fn collect(self, run: &RunState, outcome: Option<Outcome>, broken: &Ending) -> Ended {
        let has_junit =
            gantry_results::read_file(self.out.join("junit.xml"), |case| run.junit.add(&case))
                .is_ok();
        let mut is_believed = false;
        let mut records = Vec::new();
        if let Ok(own) = Run::read(&self.out) {
            is_believed = has_junit && outcome == Some(Outcome::Exited(own.exit_code.into()));
            records = own.stages;
        }
        let mut stages = Vec::new();
        for log in &self.logs {
            let mut record = match records.iter().position(|record| record.name == log.stage) {
                Some(position) => records.swap_remove(position),
                None => StageRecord::named(&log.stage),
            };
            if log.file.is_none() {
                record.log = None;
            }
            let is_judged = is_believed && record.verdict != Verdict::Unfinished;
            stages.push((record, if is_judged { Ending::JudgedByJob } else { broken.clone() }));
        }
        Ended { index: self.index, stages }
    }
}

fn job_end(outcome: Option<Outcome>, cancel: &Cancel) -> JobEnd {
    match (cancel.check(), outcome) {
        (Err(Interrupt::TimedOut(_)), _) => JobEnd::TimedOut,
        (Err(_), _) => JobEnd::Cancelled,
        (Ok(()), Some(Outcome::TimedOut)) => JobEnd::TimedOut,
        (Ok(()), Some(Outcome::Exited(2))) => JobEnd::WrongUsage,
        (Ok(()), _) => JobEnd::Lost,
    }
}

impl StageLog {
    fn relay(&mut self, run: &RunState) {
        if self.file.is_none() {
            self.file = File::open(run.out.join(StageRecord::log_of(&self.stage))).ok();
            if self.file.is_some() {
                run.tell_started(&self.stage);
            }
        }
        let Some(file) = &mut self.file else { return };
        while let Ok(1..) = file.take(LOG_BLOCK).read_to_end(&mut self.unfinished_line) {
            let whole = memchr::memrchr(b'\n', &self.unfinished_line).map_or(0, |last| last + 1);
            run.tell(&self.stage, Update::Lines(&self.unfinished_line[..whole]));
            self.unfinished_line.drain(..whole);
        }
    }
}
