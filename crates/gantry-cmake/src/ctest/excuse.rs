//! Known failures: which failed tests they excuse, and which of them now pass.

use gantry_results::{Status, TestCase, explain_test};

use super::command::Tested;
use super::settings::{KnownFailure, Tests};

/// Whether the test's program ran at all. If not, nothing about the test can be excused.
pub(super) fn has_started(case: &TestCase) -> bool {
    // A shell, `env` and the loader end so when they cannot start a program.
    let could_not_start =
        matches!(case.message.as_deref(), Some("exit code 126" | "exit code 127"));
    case.started && !could_not_start
}

/// Excuses a failed test if all that failed in it was known to, and says whether it did.
pub(super) fn excuse(tests: &Tests, tested: &mut Tested) -> bool {
    if !has_started(&tested.case) {
        return false;
    }
    let (status, reasons) = if let Some(reason) = reason(tests, &tested.case.name) {
        (Status::Skipped, reason.to_owned())
    } else if let Some(reasons) = reasons_for_cases(tests, tested) {
        let any_passed = tested.inspection.cases.passed > 0;
        (if any_passed { Status::Passed } else { Status::Skipped }, reasons)
    } else {
        return false;
    };
    tested.case.status = status;
    tested.case.message = Some(format!("known failure: {reasons}"));
    true
}

/// The reasons for the cases that failed in a test, if each has one and nothing else went wrong.
fn reasons_for_cases(tests: &Tests, tested: &Tested) -> Option<String> {
    let failed_cases = tested.inspection.only_failures.as_ref()?;
    let message = tested.case.message.as_ref()?;
    // A signal or a timeout is more than a failed case.
    let has_exited = message.starts_with("exit code") || message.contains("regular expression");
    if !has_exited || failed_cases.is_empty() {
        return None;
    }
    let mut reasons = Vec::new();
    for name in failed_cases {
        reasons.push(format!("{name} ({})", reason(tests, name)?));
    }
    explain_test(&tested.case.output).finding.is_none().then(|| reasons.join(", "))
}

fn reason<'a>(tests: &'a Tests, name: &str) -> Option<&'a str> {
    let known = tests.known_failures.iter().find(|known| known.name == name)?;
    Some(&known.reason)
}

/// The known failures that passed in this test.
pub(super) fn cured<'a>(tests: &'a Tests, case: &TestCase) -> Vec<&'a KnownFailure> {
    if tests.known_failures.is_empty() {
        return Vec::new();
    }
    let mut passed = explain_test(&case.output).passed_cases;
    if case.status == Status::Passed {
        passed.push(case.name.clone());
    }
    tests.known_failures.iter().filter(|known| passed.contains(&known.name)).collect()
}
