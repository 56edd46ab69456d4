//! Reads what Slurm says about jobs: in its queue, and in their logs once it has forgotten them.

use gantry_exec::{Exec, cmd};

use crate::error::Error;
use crate::report::Outcome;
use crate::scheduler::{Listed, Phase, without_vars};

/// Variables that would make `squeue` hide some jobs, which would then seem lost.
pub(crate) const FILTERS: &[&str] = &[
    "SQUEUE_ACCOUNT",
    "SQUEUE_LICENSES",
    "SQUEUE_NAMES",
    "SQUEUE_PARTITION",
    "SQUEUE_QOS",
    "SQUEUE_STATES",
    "SQUEUE_USERS",
];

/// Parts of the reasons of a job that breaks a limit all by itself, so that no wait helps.
/// `PartitionNodeLimit` is not among them, since it may also mean that nodes are down.
const BROKEN_LIMITS: &[&str] = &[
    "PartitionTimeLimit",
    "PartitionConfig",
    "BadConstraints",
    "NotAllowed",
    "MaxMemPerLimit",
    "PerJob",
    "PerNode",
    "QOSMin",
];

/// Parts of the reasons of a job that will not start until somebody steps in.
const NEEDS_A_PERSON: &[&str] = &["Partition", "Held", "Invalid"];

pub(super) fn list(exec: &Exec) -> Result<Vec<Listed>, Error> {
    let squeue = cmd!("squeue", "--me", "--all", "--states=all", "--noheader");
    let text = exec.ask(without_vars(squeue.arg("--format=%i|%T|%N|%r|%P|%j"), FILTERS))?;
    let mut jobs = Vec::from_iter(text.lines().filter_map(parse_line));
    // The job that this process is inside will not end to make room. A batch's own has a tag.
    let around = exec.var("SLURM_JOB_ID");
    jobs.retain(|job| Some(&job.id) != around.as_ref() || job.name.contains('@'));
    Ok(jobs)
}

fn parse_line(line: &str) -> Option<Listed> {
    let [id, state, node, reason, partitions, name] =
        line.trim().splitn(6, '|').collect::<Vec<_>>().try_into().ok()?;
    let mut job = Listed::new(id, name, phase_of(state));
    job.node = optional_field(node);
    job.words = optional_field(reason);
    if job.phase != Phase::Pending {
        let reason = job.words.map(|reason| format!(" ({reason})")).unwrap_or_default();
        job.words = Some(format!("{state}{reason}"));
    } else if BROKEN_LIMITS.iter().any(|words| reason.contains(words)) {
        // Of several partitions, the reason is about one. Another may yet take the job.
        job.phase = if partitions.contains(',') { Phase::Held } else { Phase::Unstartable };
    } else if NEEDS_A_PERSON.iter().any(|words| reason.contains(words)) {
        job.phase = Phase::Held;
    }
    Some(job)
}

fn phase_of(state: &str) -> Phase {
    match state {
        "PENDING" | "CONFIGURING" | "REQUEUED" | "REQUEUE_HOLD" => Phase::Pending,
        "COMPLETING" => Phase::Ending,
        "COMPLETED" | "FAILED" | "SPECIAL_EXIT" => Phase::Finished,
        "CANCELLED" => Phase::Stopped(Outcome::Cancelled),
        "TIMEOUT" | "DEADLINE" => Phase::Stopped(Outcome::TimedOut),
        "OUT_OF_MEMORY" => Phase::Stopped(Outcome::OutOfMemory),
        "PREEMPTED" => Phase::Stopped(Outcome::Preempted),
        "NODE_FAIL" | "BOOT_FAIL" => Phase::Stopped(Outcome::NodeFailed),
        _ => Phase::Running,
    }
}

fn optional_field(text: &str) -> Option<String> {
    match text {
        "" | "None" | "(null)" => None,
        _ => Some(text.to_owned()),
    }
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
