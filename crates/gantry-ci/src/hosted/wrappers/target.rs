//! The CI hosts that can get a wrapper.

use std::fmt;

use clap::ValueEnum;
use clap::builder::{EnumValueParser, PossibleValue, ValueParser};

use crate::arguments::Value;

/// A host that Gantry writes wrappers for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Target {
    Github,
    Gitlab,
    Jenkins,
}

impl Target {
    pub(super) const ALL: [Self; 3] = [Self::Github, Self::Gitlab, Self::Jenkins];

    fn name(self) -> &'static str {
        match self {
            Self::Github => "github",
            Self::Gitlab => "gitlab",
            Self::Jenkins => "jenkins",
        }
    }

    /// Whether these labels may send a job to one of the vendor's own runners.
    pub(super) fn may_be_vendors(self, host_labels: &[String]) -> bool {
        let starts: &[&str] = match self {
            Self::Github => &["ubuntu-", "macos-"],
            Self::Gitlab => &["saas-"],
            Self::Jenkins => return false,
        };
        host_labels.iter().all(|label| starts.iter().any(|start| label.starts_with(start)))
    }

    /// How long the vendor lets a job with these labels run, if it may run there.
    pub(super) fn max_minutes(self, host_labels: &[String]) -> Option<u64> {
        if !self.may_be_vendors(host_labels) {
            return None;
        }
        Some(if self == Self::Gitlab { 180 } else { 360 })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ValueEnum for Target {
    fn value_variants<'a>() -> &'a [Self] {
        &Self::ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(self.name().into())
    }
}

impl Value for Target {
    fn parser() -> ValueParser {
        EnumValueParser::<Self>::new().into()
    }
}
