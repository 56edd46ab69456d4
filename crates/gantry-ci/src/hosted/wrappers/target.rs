//! The CI hosts that can get a wrapper.

use std::fmt;

use clap::ValueEnum;

/// A host that Gantry writes wrappers for.
#[derive(ValueEnum, Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Target {
    Github,
    Gitlab,
    Jenkins,
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}
