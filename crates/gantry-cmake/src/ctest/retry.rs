//! Tells a flaky test from a broken one.
//!
//! A test that fails because of another test is not flaky: every clean run would fail in the same
//! way. So a test must pass twice more. First it runs among the files that the other tests left,
//! in case one of them broke it. Then it runs without them, in case it needs one of them.

use std::collections::BTreeSet;

use gantry_results::{Status, TestCase, explain_test};

use super::command::Ctest;
use super::excuse::has_started;
use super::filter::Filter;
use super::snapshot::Snapshot;
use crate::error::Error;
use crate::tree::TestResult;

/// The retries of one test step.
pub(super) struct Retries<'a> {
    pub(super) ctest: &'a Ctest<'a>,
    /// How many more times a test may be tried.
    pub(super) count: u32,
    /// The tree before the step.
    pub(super) snapshot: Snapshot,
    /// The tests that the step ran. A retry runs no others.
    pub(super) ran: &'a BTreeSet<String>,
}

enum Try {
    Passed,
    Failed,
    /// It passed in another order of its cases, which says nothing about an order-dependent bug.
    OtherSeed,
    /// A sanitizer found a bug, which no later pass undoes. That attempt is now the test's result.
    Finding,
}

impl Retries<'_> {
    /// Tries each of `failed` again, and marks those that prove flaky as passed. None has a finding.
    pub(super) fn run(&self, failed: &mut [TestResult]) -> Result<(), Error> {
        let mut passing = Vec::new();
        for result in failed {
            if has_started(&result.case)
                && let Some(attempt) = self.pass_among_leftovers(&mut result.case)?
            {
                passing.push((result, attempt));
            }
        }
        for (result, attempt) in passing {
            if self.passes_without_leftovers(&mut result.case)? {
                let cause = result.case.message.take().unwrap_or_default();
                result.case.message =
                    Some(format!("flaky: passed on attempt {attempt}, after {cause}"));
                result.case.status = Status::Passed;
                result.flaky = true;
            }
        }
        Ok(())
    }

    /// The attempt on which the test passes, counting the one that failed as the first.
    fn pass_among_leftovers(&self, case: &mut TestCase) -> Result<Option<u64>, Error> {
        for retry in 1..=u64::from(self.count) {
            match self.try_once(case)? {
                Try::Passed => return Ok(Some(retry + 1)),
                Try::Failed => {}
                Try::Finding => break,
                Try::OtherSeed => {
                    add_remark(case, "it passed with another seed");
                    break;
                }
            }
        }
        Ok(None)
    }

    fn passes_without_leftovers(&self, case: &mut TestCase) -> Result<bool, Error> {
        for _ in 0..=self.count {
            if let Some(file) = self.snapshot.restore()? {
                add_remark(
                    case,
                    &format!("it passed only after a test changed {}", file.display()),
                );
                return Ok(false);
            }
            match self.try_once(case)? {
                Try::Passed => return Ok(true),
                Try::Finding => return Ok(false),
                Try::Failed | Try::OtherSeed => {}
            }
        }
        add_remark(case, "it passed only after other tests had run");
        Ok(false)
    }

    /// Runs the test with its seed, its fixtures and the tests that it depends on.
    fn try_once(&self, failed: &mut TestCase) -> Result<Try, Error> {
        let seed = explain_test(&failed.output).seed;
        let mut names = self.ctest.listing()?.with_dependencies([failed.name.as_str()]);
        names.retain(|name| self.ran.contains(*name));
        let users_seed = self.ctest.built.tree.workspace.overrides.seed.map(u64::from);

        let mut any_failed = false;
        let mut tries = Vec::new();
        let mut with_finding = None;
        let ending = self.ctest.run(&Filter::of(&names), seed.or(users_seed), |tested| {
            let has_failed = tested.case.status == Status::Failed;
            any_failed |= has_failed;
            if has_failed && tested.inspection.has_finding {
                with_finding.get_or_insert(tested.case);
            } else if tested.case.name == failed.name {
                tries.push(tested.case);
            }
        })?;
        if let Some(attempt) = with_finding {
            if attempt.name == failed.name {
                *failed = attempt;
            } else {
                add_remark(failed, &format!("on a retry, a bug was found in {}", attempt.name));
                failed.output = attempt.output;
            }
            return Ok(Try::Finding);
        }
        let has_passed = !tries.is_empty() && tries.iter().all(|it| it.status == Status::Passed);
        if any_failed || !has_passed || !ending.exit.success() {
            Ok(Try::Failed)
        } else if tries.iter().any(|case| explain_test(&case.output).seed == seed) {
            Ok(Try::Passed)
        } else {
            Ok(Try::OtherSeed)
        }
    }
}

fn add_remark(case: &mut TestCase, remark: &str) {
    let cause = case.message.take().unwrap_or_default();
    case.message = Some(format!("{cause}; {remark}"));
}
