//! Runs a job here or on a cluster, and reports how it ended.
//!
//! When a job starts, and what its end amounts to, are left to `engine`.

mod artifacts;
pub(crate) mod cluster;
mod coverage;
mod gpus;
mod local;
mod overseer;
mod place;
mod set_up;
mod split;

pub(crate) use self::local::Local;
pub(crate) use self::place::Place;
