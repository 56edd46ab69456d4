//! Reads the console and compact reporters of Catch2 2 and 3.
//!
//! A `[!mayfail]` case prints its failed checks like any other, so the totals decide. Catch2 2
//! prints nothing before its first failure, so its start is not always visible.

use std::collections::HashSet;

use gantry_bytes::text::{around, one_line};

use super::account::{Account, LARGEST_LIST};
use crate::diagnostic::{Diagnostic, Location};
use crate::test_output::FailedCase;
use crate::test_output::line::{Line, after, column, place, split_number};

const SEED: &str = "Randomness seeded to: ";
const COMPACT_SEED: &str = "RNG seed: ";
const ALL_PASSED: &str = "All tests passed (";
const NO_MATCH: &str = "No test cases matched '";
const CRASH: &str = "fatal error condition";

pub(super) const WORDS: &[&str] = &[
    SEED,
    COMPACT_SEED,
    "All tests passed",
    NO_MATCH,
    CRASH,
    " is a Catch",
    "No tests ran",
    "test case",
    "FAILED:",
    "failed:",
    // The compact reporter may end a colour between the word and its colon.
    "failed\x1b",
    "-------",
    "=======",
];

/// The width at which Catch2 wraps a name.
const WIDTH: usize = 79;
const HEADING_LINES: usize = 40;
const MESSAGE_LINES: usize = 12;

/// The numbers of cases that one program reports at its end.
#[derive(Default)]
struct Totals {
    passed: u64,
    failed: u64,
    /// The cases that failed as they were expected to.
    expected: u64,
    skipped: u64,
}

/// The first failed check under a heading, while its message is being read.
#[derive(Debug)]
struct Check {
    number: usize,
    heading: Vec<String>,
    location: Location,
    message: Vec<String>,
}

/// Adds up the lines of every Catch2 program and rank in one output.
#[derive(Debug, Default)]
pub(super) struct Reader {
    account: Account,
    /// How many programs have started and have yet to print their totals.
    unfinished: u64,
    is_version_2: bool,
    /// Something has shown that words as common as `No tests ran` would be Catch2's.
    expects_totals: bool,
    is_compact: bool,
    /// The lines before and after the last dashed rule, while they may prove to be a heading.
    above_rule: Vec<String>,
    below_rule: Option<Vec<String>>,
    /// The names of the case and its sections, until a failed check takes them.
    heading: Option<Vec<String>>,
    check: Option<Check>,
    /// The cases that have shown a failed check since the last totals.
    named: HashSet<String>,
    named_bytes: usize,
    has_failed_check: bool,
    has_expected_failure: bool,
}

impl Reader {
    pub(super) fn wants_next_line(&self) -> bool {
        self.below_rule.is_some() || self.check.is_some()
    }

    pub(super) fn read(&mut self, line: Line<'_>) {
        let text = line.text;
        if self.account.seen {
            self.read_message(text);
            self.read_heading(text);
        }
        // After a signal Catch2 prints its totals too, though later cases never ran.
        self.account.has_unlisted_failure |= text.contains(CRASH);

        if text.ends_with(" host application.") && text.contains(" is a Catch") {
            self.is_version_2 = text.contains(" is a Catch v");
            if self.is_version_2 || self.unfinished == 0 {
                self.start();
            }
        } else if let Some(seed) = after(text, SEED).and_then(|seed| seed.parse().ok()) {
            self.note_seed(seed);
            // Catch2 3 starts with its seed, where Catch2 2 puts it after its banner.
            if !self.is_version_2 || self.unfinished == 0 {
                self.start();
            }
        } else if let Some(seed) = after(text, COMPACT_SEED).and_then(|seed| seed.parse().ok()) {
            // Many a simulation prints these words, so they are no start.
            self.note_seed(seed);
            self.is_compact = true;
            self.expects_totals = true;
        } else if ends_with_rule(text, b'=') || text.contains(NO_MATCH) {
            self.expects_totals = true;
        } else if let Some(location) = text.strip_suffix(": FAILED:").and_then(place) {
            self.start_check(location, line.number);
        } else if let Some((head, message)) = around(text, ": failed: ") {
            self.read_compact_check(head, message, line);
        } else {
            self.read_totals(text);
        }
    }

    fn start(&mut self) {
        // When the lines of two ranks mix, a check may stand under the other rank's heading.
        self.account.has_unlisted_failure |= self.unfinished > 0;
        self.account.seen = true;
        self.expects_totals = true;
        self.unfinished += 1;
    }

    fn note_seed(&mut self, seed: u64) {
        if !self.account.failed {
            self.account.seed = Some(seed);
        }
    }

    /// A heading is a rule, the case's name and its sections, a rule, its place and a dotted rule.
    fn read_heading(&mut self, text: &str) {
        if ends_with_rule(text, b'-') {
            self.above_rule = self.below_rule.replace(Vec::new()).unwrap_or_default();
            return;
        }
        let Some(below_rule) = &mut self.below_rule else { return };
        if ends_with_rule(text, b'.') {
            if !self.above_rule.is_empty() && below_rule.len() < 5 {
                self.heading = Some(std::mem::take(&mut self.above_rule));
            }
            self.below_rule = None;
        } else if below_rule.len() < HEADING_LINES {
            below_rule.push(text.to_owned());
        } else {
            self.below_rule = None;
        }
    }

    fn start_check(&mut self, location: Location, number: usize) {
        self.has_failed_check |= self.account.seen;
        if let Some(heading) = self.heading.take() {
            self.end_check();
            self.check = Some(Check { number, heading, location, message: Vec::new() });
        }
    }

    fn read_message(&mut self, text: &str) {
        let Some(check) = &mut self.check else { return };
        if text.is_empty() || check.message.len() >= MESSAGE_LINES {
            self.end_check();
        } else {
            check.message.push(text.to_owned());
        }
    }

    fn end_check(&mut self) {
        let Some(check) = self.check.take() else { return };
        let name = case_name(&check.heading);
        if self.named_bytes < LARGEST_LIST && self.named.insert(name.clone()) {
            self.named_bytes += size_of::<String>() + name.len();
        }
        let message = one_line(&check.message.join(" "));

        let rule = "-".repeat(WIDTH);
        let mut lines = vec![rule.clone()];
        lines.extend(check.heading);
        lines.extend([rule, ".".repeat(WIDTH), format!("{}: FAILED:", check.location)]);
        lines.extend(check.message);
        lines.push(String::new());
        let case = FailedCase { name, message, location: Some(check.location) };
        self.account.add_case(case, check.number, &lines);
    }

    /// The compact reporter prints `file:line: failed: message`, and never the case's name.
    fn read_compact_check(&mut self, head: &str, message: &str, line: Line<'_>) {
        if self.account.stray.is_some() || (self.account.seen && !self.is_compact) {
            return;
        }
        let Some(location) = place(head) else { return };
        let check = Diagnostic::new("Catch2", message).at(Some(location));
        self.account.stray = Some(check.quoting([line.text]));
        self.account.keep(line.number, &[line.text]);
    }

    /// Reads the totals with which a program ends, if `text` has them.
    fn read_totals(&mut self, text: &str) {
        if let Some(totals) = after(text, ALL_PASSED) {
            if let Some(count) = after(totals, " in ").and_then(count_of_cases) {
                self.sum_up(Totals { passed: count, ..Totals::default() });
            }
        } else if let Some(totals) = after(text, "test cases: ") {
            let is_doctest = text.contains("[doctest]");
            if self.expects_totals && totals.contains(" | ") && !is_doctest {
                self.sum_up(Totals {
                    passed: column(totals, "passed"),
                    failed: column(totals, "failed"),
                    expected: column(totals, "failed as expected"),
                    skipped: column(totals, "skipped"),
                });
            }
        } else if text.trim_end_matches('.').trim_start() == "No tests ran" {
            if self.expects_totals {
                self.sum_up(Totals::default());
            }
        } else if text.ends_with('.') && text.contains(" assertion") {
            self.read_compact_totals(text);
        }
    }

    /// Catch2 2 says `Passed all 3 test cases with 5 assertions.` or
    /// `Failed 1 test case, failed 2 assertions.`, and leaves expected failures out.
    fn read_compact_totals(&mut self, text: &str) {
        if let Some(count) = after(text, "Failed ").and_then(count_of_cases) {
            if text.contains(", failed ") && count > 0 {
                self.sum_up(Totals { failed: count, ..Totals::default() });
            }
        } else if let Some(count) = after(text, "Passed ").and_then(count_of_cases) {
            // With no case at all it says `No tests ran`, so none passed means an expected failure.
            let expected = if count == 0 { 1 } else { 0 };
            self.sum_up(Totals { passed: count, expected, ..Totals::default() });
        }
    }

    fn sum_up(&mut self, totals: Totals) {
        let Totals { passed, failed, expected, skipped } = totals;
        self.end_check();
        self.account.seen = true;
        self.account.concluded = true;
        self.account.count(passed + expected, failed, skipped);
        self.account.failed |= failed > 0;
        // A `[!shouldfail]` case that passed has failed without a word.
        let named = self.named.len() as u64;
        self.account.has_unlisted_failure |= failed > 0 && named < failed + expected;
        // These totals are not those of the program that named the cases.
        self.account.has_unlisted_failure |= named > failed + expected;
        self.has_expected_failure |= expected > 0;
        self.unfinished = self.unfinished.saturating_sub(1);
        self.named.clear();
        self.named_bytes = 0;
    }

    pub(super) fn finish(mut self) -> Account {
        self.end_check();
        // The totals that were seen may be another program's or another rank's.
        self.account.failed |= self.has_failed_check && !self.has_expected_failure;
        if self.is_compact && self.account.stray.is_some() && !self.account.concluded {
            self.account.seen = true;
            self.unfinished += 1;
        }
        self.account.stopped = self.unfinished > 0;
        self.account.has_unlisted_failure |= !self.named.is_empty();

        if self.account.stray.is_some() {
            let seed = self.account.seed.map(|seed| format!("{COMPACT_SEED}{seed}"));
            self.account.keep(0, seed.as_slice());
        } else if let Some(seed) = self.account.seed {
            self.account.keep(0, &[format!("{SEED}{seed}")]);
        } else {
            self.account.keep(0, &["This is a Catch2 host application."]);
        }
        self.account
    }
}

/// Whether `text` ends with a long row of `character`. It may follow text that had no newline.
fn ends_with_rule(text: &str, character: u8) -> bool {
    text.len() >= 40 && text.bytes().rev().take(40).all(|byte| byte == character)
}

/// Reads `3 test cases`, which the compact reporter may put after `all` or `both`.
fn count_of_cases(text: &str) -> Option<u64> {
    let text = text.trim_start_matches("all ").trim_start_matches("both ");
    let (count, rest) = split_number(text)?;
    rest.starts_with(" test case").then_some(count)
}

/// Joins a name that Catch2 has wrapped, and leaves out the sections under it.
fn case_name(heading: &[String]) -> String {
    let mut name = heading[0].clone();
    for pair in heading.windows(2) {
        // Sections are indented, but so is the wrapped rest of a name that has a colon.
        let word = pair[1].split_whitespace().next().unwrap_or_default();
        let was_full = heading[0].contains(": ") && pair[0].len() + word.len() >= WIDTH;
        if pair[1].starts_with(' ') && !was_full {
            break;
        }
        name.push(' ');
        name.push_str(pair[1].trim_start());
    }
    name
}
