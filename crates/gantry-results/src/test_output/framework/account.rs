//! What one framework said in a test's output, in a form that is the same for all five.
//!
//! A reader fills an [`Account`]. `Inspector` makes a verdict of it, and `explain_test` a cause.

use std::collections::HashMap;

use crate::case::Counts;
use crate::diagnostic::Diagnostic;
use crate::test_output::FailedCase;
use crate::test_output::extract::Extract;

/// How many bytes of names and messages one list of cases may hold.
pub(super) const LARGEST_LIST: usize = 4 << 20;
/// The message of a case that was only named as failed.
pub(super) const NO_MESSAGE: &str = "failed";
/// How much evidence the failed cases may fill.
const EVIDENCE_OF_CASES: usize = 14 << 10;
/// How much evidence there may be in all. What the cases cannot fill is for the few lines that
/// must always fit, such as the seed.
const EVIDENCE: usize = 18 << 10;

/// The sum of all the programs and ranks that used one framework.
#[derive(Debug, Default)]
pub(crate) struct Account {
    /// The output is this framework's, at least in part.
    pub(crate) seen: bool,
    /// A program said how many cases it ran, so a count of none can be believed.
    pub(crate) concluded: bool,
    /// The framework reported a failure.
    pub(crate) failed: bool,
    /// A program started and never reached its summary.
    pub(crate) stopped: bool,
    /// Something went wrong that `cases` does not name.
    pub(crate) has_unlisted_failure: bool,
    pub(crate) counts: Counts,
    pub(crate) seed: Option<u64>,
    /// The failed cases, each once.
    pub(crate) cases: Vec<FailedCase>,
    pub(crate) passed_cases: Vec<String>,
    /// The cases that never ended, each with the number of the line at which it started.
    pub(crate) running: Vec<(usize, String)>,
    /// The first failed check that belongs to no named case.
    pub(crate) stray: Option<Diagnostic>,
    pub(crate) evidence: Extract,
    /// The index in `cases` of each name.
    names: HashMap<String, usize>,
    listed_bytes: usize,
}

impl Account {
    pub(super) fn count(&mut self, passed: u64, failed: u64, skipped: u64) {
        self.counts += Counts { total: passed + failed + skipped, passed, failed, skipped };
    }

    pub(super) fn has_case(&self, name: &str) -> bool {
        self.names.contains_key(name)
    }

    /// Lists a failed case unless it is listed already, and keeps `lines` as its evidence.
    pub(super) fn add_case(&mut self, case: FailedCase, number: usize, lines: &[impl AsRef<str>]) {
        if let Some(&index) = self.names.get(&case.name) {
            // Another rank's summary may name a case before its failed check is seen.
            if self.cases[index].message == NO_MESSAGE && case.message != NO_MESSAGE {
                self.evidence.keep(number, lines, EVIDENCE_OF_CASES);
                self.cases[index] = case;
            }
            return;
        }
        if self.listed_bytes > LARGEST_LIST {
            self.has_unlisted_failure = true;
            return;
        }
        let file = case.location.as_ref().map_or(0, |place| place.file.len());
        self.listed_bytes += size_of::<FailedCase>() + case.name.len() + case.message.len() + file;
        self.evidence.keep(number, lines, EVIDENCE_OF_CASES);
        self.names.insert(case.name.clone(), self.cases.len());
        self.cases.push(case);
    }

    /// Keeps lines without which the evidence would be misread, even when the cases have filled it.
    pub(super) fn keep(&mut self, number: usize, lines: &[impl AsRef<str>]) {
        self.evidence.keep(number, lines, EVIDENCE);
    }

    /// Whether every program reached its summary, and `cases` names all that went wrong.
    pub(crate) fn is_complete(&self) -> bool {
        !self.stopped && !self.has_unlisted_failure && self.stray.is_none()
    }

    /// Forgets the failed checks if the framework let them pass, as it does with expected failures.
    pub(super) fn without_expected_failures(mut self) -> Self {
        if !self.failed && !self.stopped {
            self.cases.clear();
            self.stray = None;
            self.has_unlisted_failure = false;
            self.evidence = Extract::default();
        }
        self
    }
}
