//! Describes one preset as its file has it, and the ways in which a preset can be unusable.

use std::fmt::Display;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Map, Value};

/// The kinds of preset that Gantry runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Workflow,
    Test,
    Build,
    Configure,
}

impl Kind {
    /// Every kind, in the order in which they are searched for a name.
    pub(super) const ALL: [Self; 4] = [Self::Workflow, Self::Test, Self::Build, Self::Configure];

    /// The kind as it is written in messages, and in a name such as `build:release`.
    pub(super) fn word(self) -> &'static str {
        match self {
            Self::Workflow => "workflow",
            Self::Test => "test",
            Self::Build => "build",
            Self::Configure => "configure",
        }
    }
}

/// One preset, with its macros not yet expanded.
#[derive(Debug, Clone)]
pub(super) struct Entry {
    pub(super) kind: Kind,
    pub(super) name: String,
    pub(super) file: PathBuf,
    pub(super) hidden: bool,
    /// The parents whose fields have yet to be copied into `fields`.
    pub(super) inherits: Vec<String>,
    pub(super) fields: Map<String, Value>,
}

impl Entry {
    /// Returns an error message that names this preset and its file, and then says `why`.
    pub(super) fn message(&self, why: impl Display) -> String {
        format!("{}: {} preset `{}`: {why}", self.file.display(), self.kind.word(), self.name)
    }

    /// Returns the problem that this preset has a mistake.
    pub(super) fn invalid(&self, why: impl Display) -> Problem {
        Problem::Invalid(self.message(why))
    }

    /// Returns the problem that this preset cannot be used here.
    pub(super) fn unavailable(&self, why: impl Display) -> Problem {
        Problem::Unavailable(self.message(why))
    }

    /// Returns the value of `field`, if it is a string.
    pub(super) fn text(&self, field: &str) -> Option<&str> {
        self.fields.get(field)?.as_str()
    }

    /// Returns the name of the configure preset that a build or test preset belongs to.
    pub(super) fn configure_preset(&self) -> Option<&str> {
        self.text("configurePreset")
    }
}

/// Returns the index of the preset with this kind and name.
pub(super) fn position(entries: &[Entry], kind: Kind, name: &str) -> Option<usize> {
    entries.iter().position(|entry| entry.kind == kind && entry.name == name)
}

/// Why a preset cannot be used.
#[derive(Debug, thiserror::Error)]
pub(super) enum Problem {
    /// It is meant for another machine or another tool, so a search passes over it.
    #[error("{0}")]
    Unavailable(String),
    /// It has a mistake, which is an error on every machine.
    #[error("{0}")]
    Invalid(String),
}

/// A field that holds either one name or a list of names.
#[derive(Debug, Clone, Deserialize)]
#[serde(untagged, expecting = "expected a name or a list of names")]
pub(super) enum Names {
    One(String),
    Many(Vec<String>),
}

impl Default for Names {
    fn default() -> Self {
        Self::Many(Vec::new())
    }
}

impl From<Names> for Vec<String> {
    fn from(names: Names) -> Self {
        match names {
            Names::One(name) => vec![name],
            Names::Many(names) => names,
        }
    }
}
