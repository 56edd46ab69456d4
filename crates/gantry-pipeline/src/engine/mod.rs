//! Schedules stages and gives their verdicts.
//!
//! The `scheduler` hands jobs to workers in order. A running stage's `journal` gathers what it
//! does, and `judge` alone turns that into a verdict, with `join` for a stage that several jobs
//! have shared. Starting processes is left to `workers`.

mod benchmarks;
mod decided;
mod join;
mod journal;
mod judge;
mod owner;
mod pulse;
mod repeat;
mod scheduler;
pub(crate) mod sent;
mod state;
mod turn;
mod update;

pub(crate) use self::journal::{Journal, SoFar};
pub(crate) use self::judge::{Ending, JobEnd, NotStarted};
pub(crate) use self::pulse::Pulse;
pub(crate) use self::scheduler::{Ended, Scheduler, Workers};
pub(crate) use self::state::RunState;
pub(crate) use self::turn::Turn;
pub use self::update::Update;
