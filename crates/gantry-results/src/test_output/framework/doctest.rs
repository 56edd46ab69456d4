//! Reads doctest's console reporter.
//!
//! doctest counts the cases that a filter left out as skipped, so its count of skips is not used.

use gantry_bytes::text::{around, one_line};

use super::account::Account;
use crate::diagnostic::Location;
use crate::test_output::FailedCase;
use crate::test_output::line::{Line, after, column, place};

const START: &str = "[doctest] run with \"--help\" for options";
const HEADING: &str = "TEST CASE:  ";
const SCENARIO: &str = "  Scenario: ";
const EXCUSED: &str = "marking it as not failed";

/// The first letter is left out so that both `marking` and `Marking` match.
const MARKED_FAILED: &str = "arking it as failed";

pub(super) const WORDS: &[&str] =
    &["[doctest]", HEADING, "Scenario: ", "ERROR: ", EXCUSED, MARKED_FAILED];

const MESSAGE_LINES: usize = 4;

/// The case under whose heading doctest is printing.
#[derive(Debug)]
struct Case {
    number: usize,
    name: String,
    /// The first failure's place and message.
    failure: Option<(Option<Location>, String)>,
    /// The heading and the first failure, as they were printed.
    lines: Vec<String>,
}

/// Adds up the lines of every doctest program and rank in one output.
#[derive(Debug, Default)]
pub(super) struct Reader {
    account: Account,
    /// How many programs have started and have yet to print their totals.
    unfinished: u64,
    case: Option<Case>,
    in_message: bool,
    /// How many cases have shown a failure since the last totals.
    named: u64,
    has_failed_case: bool,
}

impl Reader {
    pub(super) fn wants_next_line(&self) -> bool {
        self.in_message
    }

    pub(super) fn read(&mut self, line: Line<'_>) {
        let text = line.text;
        if self.in_message && self.continue_message(text) {
            return;
        }
        if let Some(words) = after(text, "[doctest] ") {
            self.read_own_line(text, words);
        } else if let Some(name) = after(text, HEADING) {
            self.start_case(name, line);
        } else if text.starts_with(SCENARIO) {
            self.start_case(text, line);
        } else if self.case.is_some() {
            self.read_in_case(text);
        }
    }

    fn read_own_line(&mut self, text: &str, words: &str) {
        if text.ends_with(START) {
            // When the lines of two ranks mix, a check may stand under the other rank's heading.
            self.account.has_unlisted_failure |= self.unfinished > 0;
            self.account.seen = true;
            self.unfinished += 1;
        } else if let Some(totals) = words.strip_prefix("test cases:") {
            self.sum_up(column(totals, "passed"), column(totals, "failed"));
        } else if words == "Status: FAILURE!" && self.account.seen {
            // No case has failed if the check was outside any, or was another rank's.
            self.account.has_unlisted_failure |= !self.has_failed_case;
            self.account.failed = true;
            self.has_failed_case = false;
        }
    }

    /// The heading is printed again for each subcase that has something to say.
    fn start_case(&mut self, name: &str, line: Line<'_>) {
        if self.case.as_ref().is_some_and(|case| case.name == name) {
            return;
        }
        self.end_case();
        let lines = vec![line.text.to_owned()];
        self.case = Some(Case { number: line.number, name: name.into(), failure: None, lines });
    }

    fn read_in_case(&mut self, text: &str) {
        let Some(case) = &mut self.case else { return };
        if text.contains(EXCUSED) {
            self.case = None;
            return;
        }
        // After a signal doctest prints its totals too, though later cases never ran.
        self.account.has_unlisted_failure |= text.contains("test case CRASHED: ");
        if case.failure.is_some() {
            return;
        }
        if text.contains(MARKED_FAILED) {
            case.failure = Some((None, text.to_owned()));
            case.lines.push(text.to_owned());
        } else if let Some((location, message)) = failed_check(text) {
            case.failure = Some((Some(location), message.to_owned()));
            case.lines.push(text.to_owned());
            self.in_message = true;
        }
    }

    /// Returns whether the line is part of the message, as the indented `values:` are.
    fn continue_message(&mut self, text: &str) -> bool {
        self.in_message = false;
        let Some(Case { failure: Some((_, message)), lines, .. }) = &mut self.case else {
            return false;
        };
        if !text.starts_with("  ") || text.starts_with(SCENARIO) || lines.len() > MESSAGE_LINES {
            return false;
        }
        message.push_str(text);
        lines.push(text.to_owned());
        self.in_message = true;
        true
    }

    fn end_case(&mut self) {
        let Some(case) = self.case.take() else { return };
        let Some((location, message)) = case.failure else { return };
        self.named += 1;
        let failed = FailedCase { name: case.name, message: one_line(&message), location };
        self.account.add_case(failed, case.number, &case.lines);
    }

    fn sum_up(&mut self, passed: u64, failed: u64) {
        self.end_case();
        self.account.seen = true;
        self.account.concluded = true;
        self.account.count(passed, failed, 0);
        self.account.failed |= failed > 0;
        self.account.has_unlisted_failure |= self.named < failed;
        self.has_failed_case = failed > 0;
        self.unfinished = self.unfinished.saturating_sub(1);
        self.named = 0;
    }

    pub(super) fn finish(mut self) -> Account {
        self.end_case();
        // With `--no-intro` or `--minimal`, a failure that no totals follow is the only sign.
        self.account.stopped = self.unfinished > 0 || self.named > 0;
        self.account.seen |= self.account.stopped;
        self.account
    }
}

/// Reads `file:line: ERROR: message`.
fn failed_check(text: &str) -> Option<(Location, &str)> {
    let (head, message) = around(text, ": ERROR: ").or_else(|| around(text, ": FATAL ERROR: "))?;
    Some((place(head)?, message))
}
