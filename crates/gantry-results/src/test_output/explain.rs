//! Chooses the cause of a test's failure among all that its output shows.
//!
//! It holds the whole text, so it is for output that has been capped. Whether the test failed at
//! all is left to `stream`.

use std::collections::HashSet;

use gantry_bytes::text::without_escapes;

use super::finding::{self, home_made, launcher};
use super::framework::{Account, Readers};
use super::line::Line;
use super::{FailedCase, TestFailure};
use crate::diagnostic::Diagnostic;

/// Finds out from one test's console output why it failed.
///
/// ```
/// let output = "\
/// [ RUN      ] Grid.Refines
/// grid.cpp:7: Failure
/// too few cells
/// [  FAILED  ] Grid.Refines (0 ms)
/// ";
/// let failure = gantry_results::explain_test(output);
/// assert_eq!(failure.cases[0].name, "Grid.Refines");
/// assert_eq!(failure.cases[0].message, "too few cells");
/// ```
pub fn explain_test(output: &str) -> TestFailure {
    let output = without_escapes(output);
    let lines = lines_by_rank(&output);
    let texts: Vec<_> = lines.iter().map(|line| line.text).collect();
    let findings = finding::all(&lines, &texts);
    let death = launcher::find(&texts);

    let mut readers = Readers::default();
    for &line in &lines {
        readers.read(line);
    }
    let accounts = readers.finish();
    let has_failed_case = accounts.iter().any(|(_, account)| !account.cases.is_empty());
    let has_summary = accounts.iter().any(|(_, account)| account.concluded);

    let mut failure = TestFailure {
        framework: accounts.first().map(|(framework, _)| *framework),
        finding: findings.first().map(|(_, finding)| finding.clone()),
        complete: has_summary && death.is_none(),
        ..TestFailure::default()
    };
    for (_, account) in accounts {
        add_account(&mut failure, account, &findings);
    }
    // A case that failed anywhere has not passed, and one that passed on many ranks is named once.
    let mut named: HashSet<_> = failure.cases.iter().map(|case| case.name.clone()).collect();
    failure.passed_cases.retain(|name| named.insert(name.clone()));

    if failure.finding.is_none() && !has_failed_case {
        let guess = if failure.framework.is_none() { home_made::find(&texts) } else { None };
        failure.finding = death_or_guess(death, guess);
    }
    failure.complete &= failure.finding.is_none();
    failure
}

/// Puts each rank's lines together, if a launcher has tagged most lines with their rank.
fn lines_by_rank(output: &str) -> Vec<Line<'_>> {
    let mut lines: Vec<_> = output.lines().map(|text| Line::new(0, text)).collect();
    let tagged = lines.iter().filter(|line| line.rank.is_some()).count();
    // A test may number its own lines, but then it does not print a number twice in a row.
    let has_runs =
        lines.windows(2).any(|pair| pair[0].rank.is_some() && pair[0].rank == pair[1].rank);
    if tagged > lines.len() / 2 && has_runs {
        lines.sort_by_key(|line| line.rank.unwrap_or(u32::MAX));
    }
    for (number, line) in lines.iter_mut().enumerate() {
        line.number = number;
    }
    lines
}

/// Adds what one framework said to `failure`. A case that never ended is blamed on the last
/// finding after its start.
fn add_account(failure: &mut TestFailure, account: Account, findings: &[(usize, Diagnostic)]) {
    failure.complete &= account.is_complete();
    failure.seed = failure.seed.or(account.seed);
    failure.finding = failure.finding.take().or(account.stray);
    failure.passed_cases.extend(account.passed_cases);
    failure.cases.extend(account.cases);

    for (start, name) in account.running {
        if failure.cases.iter().any(|case| case.name == name) {
            continue;
        }
        let message = "was running when the output ended".to_owned();
        let mut case = FailedCase { name, message, location: None };
        if let Some((_, crash)) = findings.iter().rfind(|(index, _)| *index > start) {
            case.message.clone_from(&crash.message);
            case.location.clone_from(&crash.location);
        }
        failure.cases.push(case);
    }
}

/// Chooses between a launcher's report of a dead rank and a guess from the test's own words.
///
/// A test's own `file:line: message` often tells why a rank aborted, so then the two are joined.
fn death_or_guess(death: Option<Diagnostic>, guess: Option<Diagnostic>) -> Option<Diagnostic> {
    let Some(mut death) = death else { return guess };
    if let Some(guess) = guess
        && death.message.contains("MPI_Abort")
    {
        death.message = format!("{}: {}", death.message, guess.message);
        death.location = guess.location;
        death.excerpt.splice(..0, guess.excerpt);
    }
    Some(death)
}
