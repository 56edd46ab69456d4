//! The simulator's logs: finding them, judging how each ended, and collecting their statistics.

pub(crate) mod collect;
pub(crate) mod find;
mod scan;
mod stream;
pub(crate) mod verdict;

/// The simulator prints this when it reaches its exit.
const EXIT_MARKER: &str = "GPGPU-Sim: *** exit detected ***";
/// The simulator prints this when its limit on cycles cuts a kernel short.
const CYCLE_LIMIT: &str = "GPGPU-Sim: ** break due to reaching the maximum cycles";
