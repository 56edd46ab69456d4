//! `run.json`: what happened in a run. Later releases add keys, and read every earlier version.
//!
//! This module describes what happened, and writes it to the record, the logs and `junit.xml`.
//! It does not decide a stage's verdict.

mod artifact;
mod benchmark;
mod blame;
mod coverage;
mod explain;
mod failure;
pub(crate) mod json;
mod junit;
#[doc(hidden)]
pub mod lacks;
mod log;
mod part;
mod run;
mod secrets;
mod stage;
#[doc(hidden)]
pub mod submodules;
mod timeline;
mod verdict;
mod warnings;

use std::time::{SystemTime, UNIX_EPOCH};

pub(crate) use self::artifact::ARTIFACTS;
pub use self::artifact::Artifact;
pub(crate) use self::benchmark::median;
pub use self::benchmark::{Baseline, BenchmarkRecord, Trend};
pub(crate) use self::blame::{blame, blame_cmake};
pub use self::coverage::CoverageRecord;
pub(crate) use self::coverage::Lines;
pub(crate) use self::explain::Checkout;
pub use self::failure::Failure;
pub(crate) use self::junit::Junit;
pub(crate) use self::log::Log;
pub(crate) use self::part::BuildersFlags;
pub use self::part::{BundleRecord, PartRecord};
pub use self::run::{Origin, Run};
pub(crate) use self::secrets::Secrets;
pub(crate) use self::stage::MAIN_TREE;
pub use self::stage::{
    Case, Changes, ImageRecord, SlowDown, StageRecord, Step, Submission, ToolRecord,
};
pub use self::timeline::{Activity, Span, Times};
pub use self::verdict::{Fault, Verdict};
pub use self::warnings::BuildWarnings;
pub(crate) use self::warnings::SeenWarnings;

/// The version of the format that this release writes.
pub const VERSION: u32 = 1;

/// The time as a record states it: seconds since 1970, to the millisecond.
pub(crate) fn now() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as f64 / 1000.0
}

/// A digest of text that a record must not hold, or need not hold whole.
pub(crate) fn digest(text: &str) -> String {
    sha1_smol::Sha1::from(text).hexdigest()
}

/// The name of this machine.
pub(crate) fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}
