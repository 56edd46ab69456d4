//! What a pipeline's author writes against: pipelines, stages, labels, outputs and the context.
//!
//! These describe work and start none. `select` chooses among them, and `engine` runs them.

mod artifacts;
mod check;
mod condition;
mod context;
mod coverage;
mod environment;
mod label;
mod output;
mod own_tests;
mod pattern;
mod pipeline;
mod stage;

pub use self::condition::{Clause, Condition, by_hand, changed, on_branch, on_schedule, on_tag};
pub use self::context::Context;
pub(crate) use self::context::{Devices, Reporter, Skipped};
pub(crate) use self::coverage::Minimums;
pub use self::label::Label;
pub use self::output::{Inputs, Output};
pub(crate) use self::pattern::{Pattern, name_matches};
pub(crate) use self::pipeline::When;
pub use self::pipeline::{Concurrency, Pipeline, Trigger};
pub(crate) use self::stage::catch_panic;
pub use self::stage::{Stage, Traits};
