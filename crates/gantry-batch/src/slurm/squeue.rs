//! Reads what Slurm says about jobs: in its queue, and in their logs once it has forgotten them.
//!
//! `queue` decides when to ask, and updates the jobs.

use std::collections::HashMap;

use gantry_exec::{Exec, cmd};

use crate::report::{JobId, Outcome};
use crate::slurm::without_vars;
use crate::store::Store;

/// Variables that would make `squeue` hide some jobs, which would then seem lost.
const FILTERS: &[&str] = &[
    "SQUEUE_ACCOUNT",
    "SQUEUE_LICENSES",
    "SQUEUE_NAMES",
    "SQUEUE_PARTITION",
    "SQUEUE_QOS",
    "SQUEUE_STATES",
    "SQUEUE_USERS",
];

/// All the user's jobs, at one moment.
pub(super) struct Snapshot {
    by_tag: HashMap<String, Row>,
    /// How many are pending or running.
    pub(super) active: usize,
}

/// One job, as `squeue` lists it.
pub(super) struct Row {
    pub(super) slurm_id: String,
    pub(super) state: String,
    pub(super) node: Option<String>,
    pub(super) reason: Option<String>,
}

/// Slurm's many job states, grouped by what they mean for us.
pub(super) enum Phase {
    Pending,
    Active,
    /// The job's script came to its end, and the exit record tells the rest.
    Finished,
    /// Slurm ended the job.
    Stopped(Outcome),
}

impl Snapshot {
    pub(super) fn take(exec: &Exec) -> Result<Self, gantry_exec::Error> {
        let squeue = cmd!("squeue", "--me", "--all", "--states=all", "--noheader");
        let text = exec.ask(without_vars(squeue.arg("--format=%i|%T|%N|%r|%j"), FILTERS))?;
        let mut snapshot = Self { by_tag: HashMap::new(), active: 0 };
        for (name, row) in text.lines().filter_map(parse_row) {
            if row.is_active() {
                snapshot.active += 1;
            }
            // If a job was submitted twice, the copy that is still active counts.
            if let Some((_, tag)) = name.rsplit_once('@')
                && !snapshot.by_tag.get(tag).is_some_and(Row::is_active)
            {
                snapshot.by_tag.insert(tag.to_owned(), row);
            }
        }
        Ok(snapshot)
    }

    pub(super) fn row(&self, store: &Store, id: JobId) -> Option<&Row> {
        self.by_tag.get(&tag(store, id))
    }
}

impl Row {
    pub(super) fn phase(&self) -> Phase {
        match self.state.as_str() {
            "PENDING" | "CONFIGURING" | "REQUEUED" | "REQUEUE_HOLD" => Phase::Pending,
            "COMPLETED" | "FAILED" | "SPECIAL_EXIT" => Phase::Finished,
            "CANCELLED" => Phase::Stopped(Outcome::Cancelled),
            "TIMEOUT" | "DEADLINE" => Phase::Stopped(Outcome::TimedOut),
            "OUT_OF_MEMORY" => Phase::Stopped(Outcome::OutOfMemory),
            "PREEMPTED" => Phase::Stopped(Outcome::Preempted),
            "NODE_FAIL" | "BOOT_FAIL" => Phase::Stopped(Outcome::NodeFailed),
            _ => Phase::Active,
        }
    }

    pub(super) fn is_active(&self) -> bool {
        matches!(self.phase(), Phase::Pending | Phase::Active)
    }

    pub(super) fn explanation(&self) -> String {
        match &self.reason {
            Some(reason) => format!("Slurm says {} ({reason})", self.state),
            None => format!("Slurm says {}", self.state),
        }
    }
}

/// Parses a line of `squeue` into the job's name and its row.
fn parse_row(line: &str) -> Option<(&str, Row)> {
    let [slurm_id, state, node, reason, name] =
        line.trim().splitn(5, '|').collect::<Vec<_>>().try_into().ok()?;
    let row = Row {
        slurm_id: slurm_id.to_owned(),
        state: state.to_owned(),
        node: optional_field(node),
        reason: optional_field(reason),
    };
    Some((name, row))
}

fn optional_field(text: &str) -> Option<String> {
    match text {
        "" | "None" | "(null)" => None,
        _ => Some(text.to_owned()),
    }
}

/// The job's name in Slurm, which ends in its tag.
///
/// Jobs are recognised by name, so one is found even if `sbatch` never told us its number.
pub(super) fn job_name(store: &Store, id: JobId) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() || "-.".contains(c) { c } else { '_' };
    let name: String = store.entry(id).report.name.chars().take(64).map(plain).collect();
    format!("{name}@{}", tag(store, id))
}

/// Identifies one attempt at one job of one batch.
fn tag(store: &Store, id: JobId) -> String {
    format!("{}-{}-{}", store.tag, id.0, store.entry(id).attempt)
}

/// The notice that a node writes in the log of a job that it ends.
pub(super) fn termination_notice(log: &str) -> Option<(Outcome, String)> {
    const NOTICES: [(&str, Outcome); 6] = [
        ("DUE TO TIME LIMIT", Outcome::TimedOut),
        ("DUE TO PREEMPTION", Outcome::Preempted),
        ("DUE TO NODE FAILURE", Outcome::NodeFailed),
        ("oom-kill", Outcome::OutOfMemory),
        ("oom_kill", Outcome::OutOfMemory),
        ("CANCELLED AT", Outcome::Cancelled),
    ];
    for (words, outcome) in NOTICES {
        if let Some(line) = log.lines().find(|line| line.contains(words)) {
            let message = line.split_once("error: ").map_or(line, |(_, message)| message);
            return Some((outcome, message.trim_matches(['*', ' ']).to_owned()));
        }
    }
    None
}
