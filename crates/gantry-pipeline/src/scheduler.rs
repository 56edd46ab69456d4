//! Starting each job once those before it have passed, wherever jobs run.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use gantry_exec::{Cancel, Interrupt};

use crate::Job;
use crate::record::{Failure, Fault, StageRecord, Verdict};
use crate::shared::Shared;
use crate::turn::Turn;

/// A job's position, and a record for each of its stages in their order.
pub(crate) type Ended = (usize, Vec<StageRecord>);

/// Something that runs jobs: threads of this process, or a cluster.
pub(crate) trait Workers {
    /// Starts the job under `cancel`, or returns false if it must wait for room or a device.
    fn try_start(&mut self, index: usize, job: &Job, cancel: &Cancel) -> bool;

    /// Waits a moment, and returns the jobs that have ended.
    fn poll(&mut self) -> Vec<Ended>;
}

type Records = BTreeMap<String, StageRecord>;

pub(crate) struct Schedule<'a> {
    pub(crate) run: &'a Shared,
    pub(crate) cancel: &'a Cancel,
    pub(crate) turn: &'a Turn,
}

impl Schedule<'_> {
    /// Runs `jobs` to their end, and returns every stage's record by its name.
    pub(crate) fn run(&self, jobs: &[Job], workers: &mut dyn Workers) -> Records {
        let mut records = Records::new();
        // A job needs the whole group before it, so groups run one after another.
        let mut first = 0;
        let mut blockage = None;
        for group in jobs.chunk_by(|a, b| a.needs == b.needs) {
            let mut waiting: Vec<_> = (first..first + group.len()).collect();
            first += group.len();
            waiting.sort_by_cached_key(|&index| Reverse(self.expected_time(&jobs[index])));
            let mut running = 0;
            while !waiting.is_empty() || running > 0 {
                let mut ended = Vec::new();
                waiting.retain(|&index| {
                    match self.excuse(&jobs[index], blockage.as_ref(), &records) {
                        Some(excuses) => {
                            ended.push((index, excuses));
                            false
                        }
                        None => {
                            let started = workers.try_start(index, &jobs[index], self.cancel);
                            running += usize::from(started);
                            !started
                        }
                    }
                });
                if ended.is_empty() {
                    ended = workers.poll();
                    running -= ended.len();
                }
                for (index, results) in ended {
                    self.take(&jobs[index], results, &mut records);
                }
                self.turn.yield_to_newer(&self.run.request);
            }
            let mut results =
                group.iter().flat_map(|job| &job.stages).map(|it| &records[&it.traits.name]);
            let stopper = results
                .find(|record| !record.verdict.is_success() && !record.optional && !record.skipped);
            blockage = blockage.or_else(|| stopper.map(why_not));
        }
        records
    }

    /// The longest job starts first, and one that has never run may be the longest of all.
    fn expected_time(&self, job: &Job) -> Duration {
        let times =
            job.stages.iter().map(|stage| self.run.history.expected_time(&stage.traits.name));
        times.sum::<Option<Duration>>().unwrap_or(Duration::MAX)
    }

    fn take(&self, job: &Job, results: Vec<StageRecord>, records: &mut Records) {
        for (stage, record) in job.stages.iter().zip(results) {
            let record = self.run.finish_stage(record, &stage.traits);
            if self.run.request.fail_fast && record.verdict.is_failure() && !record.optional {
                self.cancel.cancel(format!("{} failed, and --fail-fast was given", record.name));
            }
            records.insert(record.name.clone(), record);
        }
    }

    /// The records of a job that will not be started.
    fn excuse(
        &self,
        job: &Job,
        blockage: Option<&String>,
        records: &Records,
    ) -> Option<Vec<StageRecord>> {
        let mut inputs =
            job.stages.iter().flat_map(|it| &it.traits.inputs).filter_map(|it| records.get(it));
        let lost_input = inputs.find(|input| !input.verdict.is_success());
        let skipped = blockage.is_none() && lost_input.is_some_and(|input| input.skipped);
        let mut record = match blockage.cloned().or(lost_input.map(why_not)) {
            Some(reason) => StageRecord { skipped, ..StageRecord::not_run("", reason) },
            None => StageRecord::not_run(
                "",
                format!("{} before it started", self.cancel.check().err()?),
            ),
        };
        // A run whose time ran out between two stages must not end as a merely partial one.
        if let (None, Err(interrupt @ Interrupt::TimedOut(_))) = (blockage, self.cancel.check()) {
            record.failures.push(Failure::new(
                "stage",
                format!("the run {interrupt}"),
                Fault::Code,
            ));
            (record.verdict, record.fault) = (Verdict::TimedOut, Some(Fault::Code));
        }
        let named = |stage: &crate::Stage| StageRecord {
            name: stage.traits.name.clone(),
            ..record.clone()
        };
        Some(job.stages.iter().map(named).collect())
    }
}

/// Why what comes after `record` does not run.
fn why_not(record: &StageRecord) -> String {
    match (record.verdict, &record.reason) {
        (Verdict::NotRun, Some(reason)) => reason.clone(),
        (Verdict::Cancelled, _) => format!("{} was cancelled", record.name),
        (verdict, _) => format!("{} {verdict}", record.name),
    }
}
