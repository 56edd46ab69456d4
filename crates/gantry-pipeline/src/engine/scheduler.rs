//! Starts each job once those before it have succeeded. Where a job runs is left to the workers.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use gantry_exec::Cancel;

use super::{Ending, NotStarted, RunState, Turn};
use crate::record::{StageRecord, Verdict};
use crate::select::ResolvedJob;

/// A job that has ended.
pub(crate) struct Ended {
    /// Its position in the list of jobs.
    pub(crate) index: usize,
    /// What each of its stages did and how it ended, in the stages' order.
    pub(crate) stages: Vec<(StageRecord, Ending)>,
}

/// Something that runs jobs: threads of this process, or a cluster.
pub(crate) trait Workers {
    /// Starts the job under `cancel`, or returns false if it must wait for room or a device.
    fn try_start(&mut self, index: usize, job: &ResolvedJob, cancel: &Cancel) -> bool;

    /// Waits a moment, and returns the jobs that have ended.
    fn poll(&mut self) -> Vec<Ended>;
}

pub(crate) struct Scheduler<'a> {
    run: &'a RunState,
    jobs: &'a [ResolvedJob],
    cancel: &'a Cancel,
    /// The stages that have their verdicts, by name.
    records: BTreeMap<String, StageRecord>,
    /// Why no further group starts, once a stage that counts has not succeeded.
    blockage: Option<String>,
}

impl<'a> Scheduler<'a> {
    pub(crate) fn new(run: &'a RunState, jobs: &'a [ResolvedJob], cancel: &'a Cancel) -> Self {
        Self { run, jobs, cancel, records: BTreeMap::new(), blockage: None }
    }

    /// Runs the jobs to their end, and returns every stage's record by its name.
    pub(crate) fn run(
        mut self,
        workers: &mut dyn Workers,
        turn: &Turn,
    ) -> BTreeMap<String, StageRecord> {
        // A job needs the whole group before it, so groups run one after another.
        let mut start = 0;
        for group in self.jobs.chunk_by(|a, b| a.needs == b.needs) {
            self.run_group(start..start + group.len(), workers, turn);
            start += group.len();
            if self.blockage.is_none() {
                let stages = group.iter().flat_map(|job| &job.stages);
                let mut records = stages.map(|stage| &self.records[stage.name()]);
                self.blockage = records.find(|record| stops_later_stages(record)).map(why_not);
            }
        }
        self.records
    }

    fn run_group(&mut self, group: Range<usize>, workers: &mut dyn Workers, turn: &Turn) {
        let mut waiting = Vec::from_iter(group);
        waiting.sort_by_cached_key(|&index| Reverse(self.expected_time(&self.jobs[index])));
        let mut running = 0;
        while !waiting.is_empty() || running > 0 {
            for index in std::mem::take(&mut waiting) {
                let job = &self.jobs[index];
                if let Some(why) = self.reason_not_to_start(job) {
                    self.leave_out(index, &why);
                } else if workers.try_start(index, job, self.cancel) {
                    running += 1;
                } else {
                    waiting.push(index);
                }
            }
            if !waiting.is_empty() || running > 0 {
                for ended in workers.poll() {
                    running -= 1;
                    self.finish(ended);
                }
            }
            turn.yield_to_newer(&self.run.request.cancel);
        }
    }

    /// The longest job starts first, and one that has never run may be the longest of all.
    fn expected_time(&self, job: &ResolvedJob) -> Duration {
        let times = job.stages.iter().map(|stage| self.run.history.expected_time(stage.name()));
        times.sum::<Option<Duration>>().unwrap_or(Duration::MAX)
    }

    fn reason_not_to_start(&self, job: &ResolvedJob) -> Option<NotStarted> {
        if let Some(blockage) = &self.blockage {
            return Some(NotStarted::Prevented(blockage.clone()));
        }
        if let Err(interrupt) = self.cancel.check() {
            return Some(NotStarted::Interrupted(interrupt));
        }
        let mut inputs = job.inputs().filter_map(|name| self.records.get(name));
        let input = inputs.find(|input| !input.verdict.is_success())?;
        if input.skipped {
            Some(NotStarted::InputSkipped(why_not(input)))
        } else {
            Some(NotStarted::Prevented(why_not(input)))
        }
    }

    fn leave_out(&mut self, index: usize, why: &NotStarted) {
        let names = self.jobs[index].stages.iter().map(|stage| stage.name());
        let stages = names.map(|name| (StageRecord::named(name), Ending::NotStarted(why.clone())));
        self.finish(Ended { index, stages: stages.collect() });
    }

    fn finish(&mut self, ended: Ended) {
        for (stage, (record, ending)) in self.jobs[ended.index].stages.iter().zip(ended.stages) {
            let record = self.run.finish_stage(stage, record, ending);
            if self.run.request.fail_fast && record.verdict.is_failure() && !record.optional {
                self.cancel.cancel(format!("{} failed, and --fail-fast was given", record.name));
            }
            self.records.insert(record.name.clone(), record);
        }
    }
}

fn stops_later_stages(record: &StageRecord) -> bool {
    !record.verdict.is_success() && !record.optional && !record.skipped
}

/// Why what comes after `record` does not run.
fn why_not(record: &StageRecord) -> String {
    match (record.verdict, &record.reason) {
        (Verdict::NotRun, Some(reason)) => reason.clone(),
        (Verdict::Cancelled, _) => format!("{} was cancelled", record.name),
        (verdict, _) => format!("{} {verdict}", record.name),
    }
}
