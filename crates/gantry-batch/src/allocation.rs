//! Finds out whether this process is inside a job of Slurm, Flux or PBS, and what that job has.
//!
//! Its GPUs need no asking, since a scheduler hides the others.

use std::fmt;
use std::time::{Duration, Instant};

use gantry_exec::{Exec, cmd};

use crate::scheduler::without_vars;
use crate::slurm::SQUEUE_FILTERS;

/// A slow controller must not hold up the run that it has already started.
const TIMEOUT: Duration = Duration::from_secs(20);

/// The job that this process runs in.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Allocation {
    /// The name of the scheduler that gave it.
    pub scheduler: &'static str,
    /// Its id there. A Flux instance that another scheduler started has none.
    pub id: Option<String>,
    /// Its cores on this node, if the scheduler tells.
    pub cores: Option<usize>,
    /// When it will be ended, if it has a limit and the scheduler tells.
    pub ends_at: Option<Instant>,
    /// This node's features.
    pub features: Vec<String>,
    /// Whether it is a Flux instance, so that jobs which are submitted here stay inside it.
    pub takes_jobs: bool,
}

impl Allocation {
    /// The innermost job around this process. Flux is often started inside a job of another scheduler.
    pub fn around(exec: &Exec) -> Option<Self> {
        of_flux(exec).or_else(|| of_slurm(exec)).or_else(|| of_pbs(exec))
    }

    fn new(scheduler: &'static str, id: Option<String>, seconds_left: Option<u64>) -> Self {
        let left = seconds_left.map(Duration::from_secs);
        let ends_at = left.and_then(|left| Instant::now().checked_add(left));
        Self { scheduler, id, cores: None, ends_at, features: Vec::new(), takes_jobs: false }
    }
}

impl fmt::Display for Allocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.id {
            Some(id) => write!(f, "{} job {id}", self.scheduler),
            None => write!(f, "an instance of {}", self.scheduler),
        }
    }
}

fn of_slurm(exec: &Exec) -> Option<Allocation> {
    let id = exec.var("SLURM_JOB_ID")?;
    // The shell that `salloc` starts has a job too, but is still on the login node.
    let node = exec.var("SLURMD_NODENAME")?;
    let ask = |cmd| exec.ask(without_vars(cmd, &["SINFO_PARTITION"]).timeout(TIMEOUT)).ok();
    let squeue = cmd!("squeue", "--noheader", "--format=%L", format!("--jobs={id}"));
    let left = ask(without_vars(squeue, SQUEUE_FILTERS));
    let features =
        ask(cmd!("sinfo", "--all", "--noheader", "--format=%b", format!("--nodes={node}")));
    let features = features.unwrap_or_default();
    let mut features = Vec::from_iter(features.lines().take(1).flat_map(|line| line.split(',')));
    features.retain(|feature| *feature != "(null)");
    Some(Allocation {
        cores: number(exec, "SLURM_CPUS_ON_NODE"),
        features: features.into_iter().map(str::to_owned).collect(),
        ..Allocation::new("Slurm", Some(id), left.as_deref().and_then(seconds))
    })
}

/// Flux binds a job to its cores, so they need no asking.
fn of_flux(exec: &Exec) -> Option<Allocation> {
    exec.var("FLUX_URI")?;
    let ask = |args: [&str; 2]| exec.ask(cmd!("flux").args(args).timeout(TIMEOUT)).ok();
    let task_of = exec.var("FLUX_JOB_ID");
    let takes_jobs = task_of.is_none();
    let id = task_of.or_else(|| ask(["getattr", "jobid"]));
    let left = ask(["job", "timeleft"]).and_then(|text| text.parse().ok());
    let left = left.filter(|&left| left < u64::from(u32::MAX));
    if id.is_none() && left.is_none() {
        // It is the whole machine's instance, or one that the user started by hand.
        return None;
    }
    Some(Allocation { takes_jobs, ..Allocation::new("Flux", id, left) })
}

fn of_pbs(exec: &Exec) -> Option<Allocation> {
    let id = exec.var("PBS_JOBID")?;
    let facts = exec.ask(cmd!("qstat", "-f", &id).timeout(TIMEOUT)).unwrap_or_default();
    let time = |key: &str| {
        seconds(facts.lines().find_map(|line| line.trim().strip_prefix(key)?.strip_prefix(" = "))?)
    };
    let used = time("resources_used.walltime").unwrap_or(0);
    let left = time("Resource_List.walltime").map(|limit| limit.saturating_sub(used));
    // The first is PBS Professional's, and the second Torque's.
    let cores = number(exec, "NCPUS").or_else(|| number(exec, "PBS_NUM_PPN"));
    Some(Allocation { cores, ..Allocation::new("PBS", Some(id), left) })
}

fn number(exec: &Exec, variable: &str) -> Option<usize> {
    exec.var(variable)?.trim().parse().ok().filter(|&number| number > 0)
}

/// Reads `[[DAYS-]HOURS:]MINUTES:SECONDS`. Words such as `UNLIMITED` give nothing.
fn seconds(text: &str) -> Option<u64> {
    let (days, clock) = text.trim().split_once('-').unwrap_or(("0", text.trim()));
    let mut seconds: u64 = 0;
    for field in clock.split(':') {
        seconds = seconds.checked_mul(60)?.checked_add(field.parse().ok()?)?;
    }
    seconds.checked_add(days.parse::<u64>().ok()?.checked_mul(24 * 60 * 60)?)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_time_is_read_as_the_schedulers_write_it() {
        for (text, expected) in [
            ("0:59", Some(59)),
            ("10:00", Some(600)),
            ("100:00:01", Some(360_001)),
            ("2-01:00:00", Some(176_400)),
            ("UNLIMITED", None),
            ("", None),
        ] {
            assert_eq!(super::seconds(text), expected, "{text}");
        }
    }
}
