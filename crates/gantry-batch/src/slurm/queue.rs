//! The scheduler for Slurm. It submits and follows jobs with as few queries as possible.
//!
//! This module decides when to ask Slurm, and what its answers mean for a job. It leaves the
//! command lines and their output to `sbatch` and `squeue`.

use std::collections::HashSet;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use gantry_exec::{Cancel, Event, Exec, cmd};

use crate::backend::Slurm;
use crate::error::Error;
use crate::job::Request;
use crate::record::{Record, last_line};
use crate::report::{JobId, Outcome, Report, State};
use crate::scheduler::Scheduler;
use crate::slurm::cluster::{Cluster, Placement};
use crate::slurm::sbatch::{self, Answer};
use crate::slurm::squeue::{Phase, Row, Snapshot, termination_notice};
use crate::slurm::without_vars;
use crate::store::Store;

/// The shortest pause between two queries.
const MIN_INTERVAL: Duration = Duration::from_secs(1);
/// How long one call to `launch` goes on submitting.
const SUBMIT_SLICE: Duration = Duration::from_secs(1);
/// How long a cancel waits for jobs to leave the queue.
const CANCEL_WAIT: Duration = Duration::from_secs(3);
/// The limit for a whole cancel. It is long because a busy controller answers slowly, and giving up
/// leaves jobs behind.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(20);

/// A batch's view of Slurm's queue.
pub(crate) struct Queue {
    exec: Exec,
    slurm: Slurm,
    /// The nodes, which are queried when a job first asks for features.
    cluster: Option<Cluster>,
    /// The last answer, unless something has failed since. Nothing is submitted without one.
    snapshot: Option<Snapshot>,
    asked_at: Option<Instant>,
    files_read_at: Instant,
    /// The pause before the next query. It grows while nothing changes.
    interval: Duration,
    /// When Slurm's commands began to fail, if they still do.
    silent_since: Option<Instant>,
    /// Jobs whose exit record has been seen. Each shortens the interval only once.
    exit_seen: HashSet<JobId>,
    last_note: String,
}

impl Queue {
    pub(crate) fn new(exec: &Exec, slurm: &Slurm) -> Result<Self, Error> {
        sbatch::check_settings(slurm)?;
        Ok(Self {
            exec: exec.clone(),
            slurm: slurm.clone(),
            cluster: None,
            snapshot: None,
            asked_at: None,
            files_read_at: Instant::now(),
            interval: MIN_INTERVAL,
            silent_since: None,
            exit_seen: HashSet::new(),
            last_note: String::new(),
        })
    }

    /// Learns of starts and ends from the jobs' own records, which costs the controller nothing.
    fn read_files(&mut self, store: &mut Store) -> Result<(), Error> {
        self.files_read_at = Instant::now();
        for id in store.select(Report::is_launched) {
            let record = store.record(id);
            if store.entry(id).report.state == State::Queued {
                let Some(start) = record.start() else { continue };
                store.update(id, |job| {
                    job.state = State::Running;
                    job.node = start.node;
                    job.reason = None;
                })?;
            }
            if record.outcome().is_some() && self.exit_seen.insert(id) {
                self.interval = MIN_INTERVAL;
            }
        }
        Ok(())
    }

    /// Updates every unfinished job from `snapshot`.
    fn apply(&mut self, store: &mut Store, snapshot: &Snapshot) -> Result<(), Error> {
        for id in store.select(|job| !job.has_ended()) {
            let row = snapshot.row(store, id);
            if let Some(row) = row {
                self.update_from_row(store, id, row)?;
            }
            if !row.is_some_and(Row::is_active) && store.entry(id).report.is_launched() {
                self.end_job(store, id, row)?;
            }
        }
        Ok(())
    }

    fn update_from_row(&self, store: &mut Store, id: JobId, row: &Row) -> Result<(), Error> {
        let is_pending = matches!(row.phase(), Phase::Pending);
        let reason_changed = store.entry(id).report.reason != row.reason;
        store.update(id, |job| {
            job.slurm_id = Some(row.slurm_id.clone());
            if row.node.is_some() {
                job.node = row.node.clone();
            }
            if is_pending {
                job.state = State::Queued;
                job.reason = row.reason.clone();
            } else {
                job.state = State::Running;
                job.reason = None;
            }
        })?;
        if is_pending && reason_changed && row.reason.as_deref().is_some_and(needs_a_person) {
            self.exec.emit(Event::Warning(&store.entry(id).report.to_string()));
        }
        Ok(())
    }

    /// Ends a job that has left the queue, unless its exit record may still appear.
    ///
    /// If Slurm says that it stopped the job, that overrides the exit record. Only the exit record
    /// can make a job pass.
    fn end_job(&mut self, store: &mut Store, id: JobId, row: Option<&Row>) -> Result<(), Error> {
        let record = store.record(id);
        let recorded = record.outcome();
        let log = record.log();
        let explanation = row.map(Row::explanation);

        let (outcome, reason) = if let Some(Phase::Stopped(outcome)) = row.map(Row::phase) {
            (outcome, explanation)
        } else if let Some((outcome, notice)) = termination_notice(&log) {
            (outcome, Some(notice))
        } else if let Some(outcome) = recorded {
            (outcome, last_line(&log).or(explanation))
        } else {
            let missing_for = mark_missing(store, id)?;
            if missing_for.as_secs() < self.slurm.filesystem_delay_seconds {
                return Ok(());
            }
            (Outcome::Lost, Some(why_lost(store, &record, &log, explanation.as_deref())))
        };
        if let Some(node) = record.start().and_then(|start| start.node) {
            store.update(id, |job| job.node = Some(node))?;
        }
        self.exit_seen.remove(&id);
        self.interval = MIN_INTERVAL;
        store.end(id, outcome, reason)
    }

    /// Tolerates a command that failed or hung, until the controller has been silent for too long.
    fn tolerate_outage(&mut self, error: gantry_exec::Error) -> Result<(), Error> {
        use gantry_exec::Error::{Failed, Interrupted};

        self.snapshot = None;
        if self.exec.cancel().check().is_err() {
            // The batch itself was interrupted, which the next poll deals with.
            return Ok(());
        }
        if !matches!(error, Failed { .. } | Interrupted { .. }) {
            return Err(error.into());
        }
        if self.silent_since.is_none() {
            self.exec.emit(Event::Warning(&format!("still trying Slurm after {error}")));
        }
        let since = self.silent_since.get_or_insert_with(Instant::now);
        if since.elapsed().as_secs() < self.slurm.outage_seconds {
            return Ok(());
        }
        Err(Error::Unreachable(error.to_string()))
    }

    fn place(&mut self, request: &Request) -> Result<Placement, Error> {
        if request.any_of.is_empty() {
            return Ok(Placement::default());
        }
        let cluster = match &self.cluster {
            Some(cluster) => cluster,
            None => self.cluster.insert(Cluster::query(&self.exec, &self.slurm)?),
        };
        cluster.place(request)
    }

    fn submit(&mut self, store: &Store, id: JobId) -> Result<Answer, Error> {
        // A job that has started was accepted by an earlier `sbatch` whose answer we never got.
        if store.record(id).start().is_some() {
            return Ok(Answer::Accepted { slurm_id: None });
        }
        let placement = self.place(&store.entry(id).request)?;
        store.empty_outputs(id)?;
        // The job's own PATH need not lead to Slurm.
        let sbatch = self.exec.which("sbatch").ok_or(gantry_exec::Error::not_found("sbatch"))?;
        let command = sbatch::command(&sbatch, &self.slurm, store, id, &placement);
        Ok(Answer::from(self.exec.probe(command)?))
    }

    fn note_once(&mut self, note: String) {
        if self.last_note != note {
            self.exec.note(&note);
            self.last_note = note;
        }
    }
}

impl Scheduler for Queue {
    fn watch(&mut self, store: &mut Store) -> Result<(), Error> {
        if self.files_read_at.elapsed() >= self.interval / 4 {
            self.read_files(store)?;
        }
        let is_due = self.asked_at.is_none_or(|at| at.elapsed() >= self.interval);
        if !is_due || store.select(|job| !job.has_ended()).is_empty() {
            return Ok(());
        }
        let answer = Snapshot::take(&self.exec);
        self.asked_at = Some(Instant::now());
        let longest = Duration::from_secs(self.slurm.poll_seconds).max(MIN_INTERVAL);
        self.interval = self.interval.mul_f32(1.5).min(longest);
        match answer {
            Ok(snapshot) => {
                self.silent_since = None;
                self.apply(store, &snapshot)?;
                self.snapshot = Some(snapshot);
                Ok(())
            }
            Err(error) => self.tolerate_outage(error),
        }
    }

    fn launch(&mut self, store: &mut Store) -> Result<bool, Error> {
        let start = Instant::now();
        for id in store.select(|job| job.state == State::Waiting) {
            let Some(snapshot) = &mut self.snapshot else { break };
            if let Some(cap) = self.slurm.max_queued
                && snapshot.active >= cap
            {
                self.note_once(format!("holding jobs back while you have {cap} in Slurm's queue"));
                break;
            }
            if start.elapsed() > SUBMIT_SLICE {
                return Ok(true);
            }
            snapshot.active += 1;
            match self.submit(store, id) {
                Ok(Answer::Accepted { slurm_id }) => {
                    self.interval = MIN_INTERVAL;
                    store.update(id, |job| {
                        job.state = State::Queued;
                        job.slurm_id = slurm_id;
                    })?;
                }
                // The job may have got through all the same, which the next query will show.
                Ok(Answer::Later(message)) => {
                    self.snapshot = None;
                    self.note_once(format!("will submit again later: {message}"));
                }
                Ok(Answer::Refused(reason)) => store.end(id, Outcome::Refused, Some(reason))?,
                Err(Error::Exec(error)) => self.tolerate_outage(error)?,
                Err(error) => store.end(id, Outcome::Refused, Some(error.to_string()))?,
            }
        }
        Ok(false)
    }

    fn stop(&mut self, store: &mut Store, jobs: &[JobId]) -> Result<(), Error> {
        if self.asked_at.is_none() && store.select(Report::is_launched).is_empty() {
            return Ok(());
        }
        let exec = self.exec.with_cancel(Cancel::new().child(Some(CANCEL_TIMEOUT)));
        let unreachable = |error: gantry_exec::Error| Error::Unreachable(error.to_string());
        let start = Instant::now();
        let mut is_first_round = true;
        loop {
            let snapshot = Snapshot::take(&exec).map_err(unreachable)?;
            let active: Vec<&Row> = jobs
                .iter()
                .filter_map(|&id| snapshot.row(store, id))
                .filter(|row| row.is_active())
                .collect();
            let to_cancel: Vec<&String> = active
                .iter()
                .filter(|row| row.state != "COMPLETING")
                .map(|row| &row.slurm_id)
                .collect();
            let has_waited_enough = !is_first_round && start.elapsed() > CANCEL_WAIT;
            if active.is_empty() || (has_waited_enough && to_cancel.is_empty()) {
                return self.apply(store, &snapshot);
            }
            if !to_cancel.is_empty() {
                // `scancel` fails if any job has just ended, so trust the next query, not its status.
                let scancel = without_vars(cmd!("scancel").args(to_cancel), SCANCEL_FILTERS);
                exec.probe(scancel).map_err(unreachable)?;
            }
            thread::sleep(Duration::from_millis(if is_first_round { 100 } else { 500 }));
            is_first_round = false;
        }
    }

    fn outlives_process(&self) -> bool {
        true
    }
}

/// Whether a pending job's reason means that it will not start until somebody steps in.
fn needs_a_person(reason: &str) -> bool {
    ["Partition", "Held", "Invalid", "Bad", "PerJob"].iter().any(|word| reason.contains(word))
}

/// The reason to give for a job that left the queue without an exit record.
fn why_lost(store: &Store, record: &Record, log: &str, explanation: Option<&str>) -> String {
    let explanation = explanation.unwrap_or("Slurm no longer knows it");
    let reason = format!("{explanation}, and it left no exit record");
    if let Some(line) = last_line(log) {
        format!("{reason}; {line}")
    } else if record.start().is_none() {
        format!("{reason}; do the nodes see {}?", store.dir.display())
    } else {
        reason
    }
}

/// Records that a job's exit record is awaited, and returns for how long it has been.
///
/// The time is kept in the batch's folder, so that even short-lived status commands eventually see
/// that the job is lost.
fn mark_missing(store: &mut Store, id: JobId) -> Result<Duration, Error> {
    let mut entry = store.entry(id).clone();
    let since = *entry.missing_since.get_or_insert_with(SystemTime::now);
    entry.report.reason = Some("it has left the queue, and its exit record is awaited".into());
    store.put(entry)?;
    Ok(since.elapsed().unwrap_or_default())
}

/// Variables that would make `scancel` skip some jobs, or ask for confirmation.
const SCANCEL_FILTERS: &[&str] = &[
    "SCANCEL_ACCOUNT",
    "SCANCEL_BATCH",
    "SCANCEL_INTERACTIVE",
    "SCANCEL_NAME",
    "SCANCEL_PARTITION",
    "SCANCEL_QOS",
    "SCANCEL_STATE",
    "SCANCEL_USER",
    "SCANCEL_WCKEY",
];
