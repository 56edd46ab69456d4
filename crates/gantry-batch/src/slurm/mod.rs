//! Slurm, through its own commands and their plain-text output.
//!
//! `queue` is the scheduler. It learns about nodes from `cluster`, submits through `sbatch`, and
//! follows jobs through `squeue`.

pub(crate) mod cluster;
pub(crate) mod queue;
mod sbatch;
mod squeue;

use gantry_exec::{Cmd, Var};

/// Unsets `variables` for `cmd`.
///
/// People set defaults for Slurm's commands in their profiles, and some would mislead us.
fn without_vars(mut cmd: Cmd, variables: &[&str]) -> Cmd {
    for &name in variables {
        cmd = cmd.var(name, Var::Unset);
    }
    cmd
}
