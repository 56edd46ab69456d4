//! Follows one job on a cluster: passes on its logs while it runs, and reads its record when it has ended.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::PathBuf;

use gantry_batch::{Outcome, Report, State};
use gantry_exec::{Cancel, Interrupt};

use crate::engine::{Ended, Ending, JobEnd, RunState, Update};
use crate::record::{Activity, Run, Span, StageRecord, Verdict, now};
use crate::select::{Part, ResolvedJob};

/// How much of a log is read at a time.
const LOG_BLOCK: u64 = 1 << 20;
/// How many lines of a broken job's own output its failure quotes.
const QUOTED_LINES: usize = 20;

pub(super) struct Submitted {
    /// The name of the scheduler that has it.
    scheduler: &'static str,
    index: usize,
    pub(super) part: Part,
    /// When it was handed over.
    since: f64,
    logs: Vec<StageLog>,
    /// Where the job writes its own record. It is new in each run, so nothing there is stale.
    out: PathBuf,
    /// What the observer was last told about the job's wait.
    last_news: String,
}

/// The log of one of the job's stages, which the job writes into this run's folder.
struct StageLog {
    stage: String,
    /// Its path from the record's folder.
    path: PathBuf,
    /// It is opened once the stage has started.
    file: Option<File>,
    unfinished_line: Vec<u8>,
}

impl Submitted {
    pub(super) fn new(
        scheduler: &'static str,
        index: usize,
        job: &ResolvedJob,
        part: Part,
        out: PathBuf,
    ) -> Self {
        let mut logs = Vec::new();
        for stage in &job.stages {
            // The user's own flags may have asked for a part, too.
            let part = if part == Part::default() { stage.part } else { part };
            logs.push(StageLog {
                stage: stage.name().to_owned(),
                path: StageRecord::log_of(&part.name(stage.name())),
                file: None,
                unfinished_line: Vec::new(),
            });
        }
        Self { scheduler, index, part, since: now(), logs, out, last_news: String::new() }
    }

    /// Tells the observer what has happened since the last look, and of each stage's start once.
    pub(super) fn relay(
        &mut self,
        run: &RunState,
        report: &Report,
        started: &mut BTreeSet<String>,
    ) {
        let news = format!("{}: {report}", self.scheduler);
        let has_reason_to_wait = report.outcome().is_none() && report.reason.is_some();
        if (report.state == State::Queued || has_reason_to_wait) && news != self.last_news {
            for log in &self.logs {
                run.tell(&log.stage, Update::Waiting(&news));
            }
            self.last_news = news;
        }
        if report.state != State::Waiting {
            for log in &mut self.logs {
                log.relay(run, started);
            }
        }
    }

    /// Ends a job that the scheduler says has ended.
    pub(super) fn end(self, run: &RunState, report: &Report, cancel: &Cancel) -> Ended {
        let output = fs::read_to_string(&report.stdout).unwrap_or_default();
        let broken = Ending::BrokenJob {
            scheduler: self.scheduler,
            end: job_end(report.outcome(), cancel),
            message: report.to_string(),
            output: output.lines().take(QUOTED_LINES).map(str::to_owned).collect(),
        };
        self.collect(run, report.outcome(), &broken)
    }

    /// Ends a job that the scheduler would not take, or can no longer be asked about.
    pub(super) fn give_up(self, run: &RunState, message: String, cancel: &Cancel) -> Ended {
        let end = job_end(None, cancel);
        let broken =
            Ending::BrokenJob { scheduler: self.scheduler, end, message, output: Vec::new() };
        self.collect(run, None, &broken)
    }

    /// Takes the job's own records. They are believed only as far as the scheduler's `outcome`
    /// agrees with them, and a stage that has none to believe ends as `broken`.
    fn collect(self, run: &RunState, outcome: Option<Outcome>, broken: &Ending) -> Ended {
        let has_junit =
            gantry_results::read_file(self.out.join("junit.xml"), |case| run.junit.add(&case))
                .is_ok();
        let mut is_believed = false;
        let mut records = Vec::new();
        if let Ok(own) = Run::read(&self.out) {
            // In a job that was cancelled, "not run" would pass for a stage that was rightly left out.
            is_believed = has_junit
                && own.verdict != Verdict::Cancelled
                && outcome == Some(Outcome::Exited(own.exit_code.into()));
            records = own.stages;
        }
        let job_started =
            records.iter().map(|it| it.started).filter(|&it| it > 0.0).reduce(f64::min);
        let mut stages = Vec::new();
        for log in &self.logs {
            let mut record = match records.iter().position(|record| record.name == log.stage) {
                Some(position) => records.swap_remove(position),
                None => StageRecord::named(&log.stage),
            };
            record.log = log.file.is_some().then(|| log.path.clone());
            if let Some(job_started) = job_started {
                count_as_scheduler_does(&mut record, self.scheduler, self.since, job_started);
            }
            let is_judged = is_believed && record.verdict != Verdict::Unfinished;
            stages.push((record, if is_judged { Ending::JudgedByJob } else { broken.clone() }));
        }
        Ended { index: self.index, stages }
    }
}

/// Adds the wait in the queue to the timeline. A job's GPUs are its own for as long as it runs.
fn count_as_scheduler_does(
    record: &mut StageRecord,
    scheduler: &str,
    submitted: f64,
    job_started: f64,
) {
    let span = |activity, subject, started, seconds| Span {
        activity,
        subject,
        host: record.host.clone(),
        started,
        seconds,
    };
    let queued = (job_started - submitted).max(0.0);
    let mut timeline = vec![span(Activity::Waiting, scheduler.to_owned(), submitted, queued)];
    for gpu in &record.gpus {
        timeline.push(span(Activity::HoldingGpu, gpu.id(), record.started, record.seconds));
    }
    timeline.extend(record.timeline.drain(..).filter(|it| it.activity != Activity::HoldingGpu));
    record.timeline = timeline;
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
    fn relay(&mut self, run: &RunState, started: &mut BTreeSet<String>) {
        if self.file.is_none() {
            self.file = File::open(run.out.join(&self.path)).ok();
            if self.file.is_some() && started.insert(self.stage.clone()) {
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
