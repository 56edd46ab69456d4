//! The record of one thing that went wrong. `explain` fills it in from a step's or a test's output.

use gantry_results::{FailedCase, Location};
use serde::{Deserialize, Serialize};

use super::Fault;

/// One thing that went wrong.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Failure {
    /// The step's title, or the test's name.
    pub title: String,
    /// The cause.
    pub message: String,
    /// What is to blame.
    pub fault: Fault,
    /// What to do about a fault of the machine.
    pub cure: Option<String>,
    /// Where it is, from the checkout's top if it is in there.
    pub location: Option<Location>,
    /// For an error in a template or a foreign header, the project's line that led there.
    pub origin: Option<Location>,
    /// The lines of output that show it.
    pub excerpt: Vec<String>,
    /// The dependency that it is in, if it is not in the project itself.
    pub dependency: Option<String>,
    /// The build tree.
    pub tree: Option<String>,
    /// The target that did not build.
    pub target: Option<String>,
    /// The test that failed.
    pub test: Option<String>,
    /// The sanitizer, or Valgrind, whose finding it is.
    pub checker: Option<String>,
    /// The other tests in which a sanitizer made the same finding. They have no failure of their own.
    pub also_in: Vec<String>,
    /// What tells a sanitizer's finding from another.
    #[serde(skip)]
    pub(crate) finding: Option<String>,
    /// The cases that failed inside the test, such as GoogleTest's.
    pub cases: Vec<FailedCase>,
    /// The seed that the test shuffled its cases with.
    pub seed: Option<u64>,
    /// The command that repeats it, quoted for a shell.
    pub repeat: String,
}

impl Failure {
    pub(crate) fn new(title: &str, message: impl Into<String>, fault: Fault) -> Self {
        Self { title: title.to_owned(), message: message.into(), fault, ..Self::default() }
    }

    /// The cause in one line, with its place.
    pub fn headline(&self) -> String {
        let cause = self.message.lines().next().unwrap_or_default();
        match self.origin.as_ref().or(self.location.as_ref()) {
            Some(place) => format!("{}: {place}: {cause}", self.title),
            None => format!("{}: {cause}", self.title),
        }
    }
}
