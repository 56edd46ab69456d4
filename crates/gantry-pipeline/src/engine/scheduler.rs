//! Starts each job once those that it needs have succeeded. Where a job runs is left to the workers.

use std::cmp::Reverse;
use std::collections::HashMap;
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
    records: HashMap<String, StageRecord>,
    /// What is known about each job.
    states: Vec<JobState>,
    /// The jobs whose needs have all ended, and that have not started.
    due: Vec<usize>,
}

#[derive(Default)]
struct JobState {
    /// The jobs that need this one.
    followers: Vec<usize>,
    /// How many of its needs have not ended.
    open_needs: usize,
    /// Why it does not start, once a stage before it that counts has not succeeded.
    blockage: Option<String>,
    expected_time: Duration,
}

impl<'a> Scheduler<'a> {
    pub(crate) fn new(run: &'a RunState, jobs: &'a [ResolvedJob], cancel: &'a Cancel) -> Self {
        let mut states: Vec<JobState> = Vec::new();
        for (index, job) in jobs.iter().enumerate() {
            for &need in &job.needs {
                states[need].followers.push(index);
            }
            let expected_time = expected_time(run, job);
            states.push(JobState {
                open_needs: job.needs.len(),
                expected_time,
                ..Default::default()
            });
        }
        let due = (0..jobs.len()).filter(|&index| jobs[index].needs.is_empty()).collect();
        Self { run, jobs, cancel, records: HashMap::new(), states, due }
    }

    /// Runs the jobs to their end, and returns every stage's record by its name.
    pub(crate) fn run(
        mut self,
        workers: &mut dyn Workers,
        turn: &Turn,
    ) -> HashMap<String, StageRecord> {
        let mut running = 0;
        while !self.due.is_empty() || running > 0 {
            let mut due = std::mem::take(&mut self.due);
            due.sort_by_key(|&index| (Reverse(self.states[index].expected_time), index));
            let mut must_wait = Vec::new();
            for index in due {
                if let Some(why) = self.reason_not_to_start(index) {
                    self.leave_out(index, &why);
                } else if workers.try_start(index, &self.jobs[index], self.cancel) {
                    running += 1;
                } else {
                    must_wait.push(index);
                }
            }
            if !must_wait.is_empty() || running > 0 {
                for ended in workers.poll() {
                    running -= 1;
                    self.finish(ended);
                }
            }
            self.due.extend(must_wait);
            turn.yield_to_newer(&self.run.request.cancel);
        }
        self.records
    }

    fn reason_not_to_start(&self, index: usize) -> Option<NotStarted> {
        if let Some(blockage) = &self.states[index].blockage {
            return Some(NotStarted::Prevented(blockage.clone()));
        }
        if let Err(interrupt) = self.cancel.check() {
            return Some(NotStarted::Interrupted(interrupt));
        }
        let input = self.input_that_stops_all_of(&self.jobs[index])?;
        if input.skipped {
            Some(NotStarted::Skipped(why_not(input)))
        } else {
            Some(NotStarted::Prevented(why_not(input)))
        }
    }

    /// A stage that has given no output, if each of the job's stages depends on such a one.
    ///
    /// If any does not, the job has to start, and judges the others itself.
    fn input_that_stops_all_of(&self, job: &ResolvedJob) -> Option<&StageRecord> {
        let without_output =
            |name: &String| self.records.get(name).filter(|input| !input.verdict.is_success());
        let is_in_job = |name: &String| job.stages.iter().any(|stage| stage.name() == name);
        // Inputs come first, so one that is in the job has been found to be stopped already.
        let is_stopped = |name: &String| without_output(name).is_some() || is_in_job(name);
        if !job.stages.iter().all(|stage| stage.traits().inputs.iter().any(is_stopped)) {
            return None;
        }
        job.inputs().find_map(without_output)
    }

    fn leave_out(&mut self, index: usize, why: &NotStarted) {
        let names = self.jobs[index].stages.iter().map(|stage| stage.name());
        let stages = names.map(|name| (StageRecord::named(name), Ending::NotStarted(why.clone())));
        self.finish(Ended { index, stages: stages.collect() });
    }

    fn finish(&mut self, ended: Ended) {
        let mut blockage = self.states[ended.index].blockage.take();
        for (stage, (record, ending)) in self.jobs[ended.index].stages.iter().zip(ended.stages) {
            let record = self.run.finish_stage(stage, record, ending);
            if self.run.request.fail_fast && record.verdict.is_failure() && !record.optional {
                self.cancel.cancel(format!("{} failed, and --fail-fast was given", record.name));
            }
            if stops_later_stages(&record) {
                blockage.get_or_insert_with(|| why_not(&record));
            }
            self.records.insert(record.name.clone(), record);
        }
        for index in std::mem::take(&mut self.states[ended.index].followers) {
            let follower = &mut self.states[index];
            if follower.blockage.is_none() {
                follower.blockage.clone_from(&blockage);
            }
            follower.open_needs -= 1;
            if follower.open_needs == 0 {
                self.due.push(index);
            }
        }
    }
}

/// The longest job starts first, and one that has never run may be the longest of all.
fn expected_time(run: &RunState, job: &ResolvedJob) -> Duration {
    let times = job.stages.iter().map(|stage| run.history.expected_time(stage.name()));
    times.sum::<Option<Duration>>().unwrap_or(Duration::MAX)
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
