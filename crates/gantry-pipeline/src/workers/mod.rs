//! Runs a job here or on Slurm, and reports how it ended.
//!
//! When a job starts, and what its end amounts to, are left to `engine`.

mod local;
mod locks;
mod place;
pub(crate) mod slurm;

pub(crate) use self::local::Local;
pub(crate) use self::locks::{Attempt, StageLocks};
pub(crate) use self::place::Place;
