//! Slurm as a [`Scheduler`], through its own commands and their plain-text output.

mod sbatch;
mod sinfo;
mod squeue;

use gantry_exec::{Exec, cmd};

pub(crate) use self::squeue::FILTERS as SQUEUE_FILTERS;
use crate::backend::{Backend, Slurm};
use crate::cluster::Cluster;
use crate::error::Error;
use crate::job::Request;
use crate::report::Outcome;
use crate::scheduler::{Answer, Listed, Scheduler, Submission, without_vars};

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

impl Scheduler for Slurm {
    fn name(&self) -> &'static str {
        "Slurm"
    }

    fn submit(&self, exec: &Exec, job: &Submission<'_>) -> Result<Answer, Error> {
        sbatch::submit(exec, self, job)
    }

    fn list(&self, exec: &Exec) -> Result<Vec<Listed>, Error> {
        squeue::list(exec)
    }

    fn cancel(&self, exec: &Exec, ids: &[&str]) -> Result<(), Error> {
        // `scancel` fails if any job has just ended, so trust the next query, not its status.
        exec.probe(without_vars(cmd!("scancel").args(ids), SCANCEL_FILTERS))?;
        Ok(())
    }

    fn backend(&self) -> Backend {
        Backend::Slurm(self.clone())
    }

    fn check_settings(&self) -> Result<(), Error> {
        sbatch::check_settings(self)
    }

    fn cluster(&self, exec: &Exec) -> Result<Option<Cluster>, Error> {
        Cluster::query(exec, self).map(Some)
    }

    fn try_out(&self, exec: &Exec, request: &Request) -> Result<Option<Answer>, Error> {
        sbatch::try_out(exec, self, request).map(Some)
    }

    fn notice_in(&self, log: &str) -> Option<(Outcome, String)> {
        squeue::termination_notice(log)
    }
}
