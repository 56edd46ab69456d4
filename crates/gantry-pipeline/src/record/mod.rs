//! `run.json`: what happened in a run. Later releases add keys, and read every earlier version.
//!
//! This module describes what happened, and writes it to the record, the logs and `junit.xml`.
//! It does not decide a stage's verdict.

mod blame;
mod explain;
mod failure;
pub(crate) mod json;
mod junit;
mod log;
mod run;
mod secrets;
mod stage;
mod verdict;

use std::time::{SystemTime, UNIX_EPOCH};

pub(crate) use self::blame::{blame, blame_cmake};
pub(crate) use self::explain::Checkout;
pub use self::failure::Failure;
pub(crate) use self::junit::Junit;
pub(crate) use self::log::Log;
pub use self::run::{Origin, Run};
pub(crate) use self::secrets::Secrets;
pub(crate) use self::stage::MAIN_TREE;
pub use self::stage::{Case, Changes, ImageRecord, SlowDown, StageRecord, Step, ToolRecord};
pub use self::verdict::{Fault, Verdict};

/// The version of the format that this release writes.
pub const VERSION: u32 = 1;

/// The time as a record states it: seconds since 1970, to the millisecond.
pub(crate) fn now() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as f64 / 1000.0
}

/// The name of this machine.
pub(crate) fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}
