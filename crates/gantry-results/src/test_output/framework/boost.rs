//! Reads Boost.Test's log and report in their default format, at any level of detail.
//!
//! An expected failure is logged like any other, so the report decides. At the default levels
//! nothing shows that a precondition skipped a case, and that case counts as passed.

use gantry_bytes::text::{around, one_line};

use super::account::Account;
use crate::test_output::FailedCase;
use crate::test_output::line::{Line, after, place, split_number};

const ERROR: &str = "error: in \"";
const CHECKPOINT: &str = ": last checkpoint";
const MODULE_REPORT: &str = "Test module \"";
const SETUP_ERROR: &str = "Test setup error: ";

pub(super) const WORDS: &[&str] = &[
    "Running ",
    "Entering test ",
    "Leaving test ",
    ERROR,
    "No errors detected",
    "test module \"",
    MODULE_REPORT,
    SETUP_ERROR,
];

/// How deep suites are followed.
const DEEPEST: usize = 64;

/// A failure with no place. The next line may give one, as the last checkpoint.
#[derive(Debug)]
struct UnplacedFailure {
    number: usize,
    case: FailedCase,
    /// The line that reported it.
    printed: String,
}

/// Adds up the lines of every Boost.Test program and rank in one output.
#[derive(Debug, Default)]
pub(super) struct Reader {
    account: Account,
    /// The command line turns the report off, or sends it to a file.
    has_no_report: bool,
    starts: u64,
    reports: u64,
    modules_left: u64,
    /// How many cases all programs set out to run, and how many the latest one did.
    planned: u64,
    last_planned: u64,
    /// A program is taken to run what it planned, until its log or its report says otherwise.
    ran: u64,
    /// The latest program logs each case as it enters it.
    is_verbose: bool,
    /// The module's own figures follow.
    in_report: bool,
    suites: Vec<String>,
    /// The case that was entered and not left, with the number of its line.
    open: Option<(usize, String)>,
    unplaced: Option<UnplacedFailure>,
    last_failed: String,
    failed_cases: u64,
    logged_failures: u64,
    reported_failures: u64,
}

impl Reader {
    pub(super) fn set_command(&mut self, command: &str) {
        let words = command.split([' ', '"', '\'', '=']).filter(|word| !word.is_empty());
        let words: Vec<_> = words.collect();
        for pair in words.windows(2) {
            self.has_no_report |= match pair[0] {
                "-r" | "--report_level" | "BOOST_TEST_REPORT_LEVEL" => pair[1] == "no",
                "-e" | "--report_sink" | "BOOST_TEST_REPORT_SINK" => !pair[1].starts_with("std"),
                "-m" | "--report_format" | "BOOST_TEST_REPORT_FORMAT" => pair[1] == "XML",
                _ => false,
            };
        }
    }

    pub(super) fn wants_next_line(&self) -> bool {
        self.in_report || self.unplaced.is_some()
    }

    pub(super) fn read(&mut self, line: Line<'_>) {
        let text = line.text;
        self.place_failure(text);
        if self.in_report && self.read_figure(text) {
            return;
        }
        if let Some(count) = after(text, "Running ").and_then(planned_cases) {
            self.start(count);
        } else if let Some((head, rest)) = around(text, ERROR) {
            self.read_failure(head, rest, line);
        } else if let Some(unit) = after(text, "Entering test ") {
            self.enter(unit, line.number);
        } else if let Some(unit) = after(text, "Leaving test ") {
            self.leave(unit);
        } else if let Some(words) = after(text, "*** ") {
            self.read_confirmation(words);
        } else if let Some(rest) = after(text, MODULE_REPORT) {
            self.read_report(rest);
        } else if let Some(why) = after(text, SETUP_ERROR)
            && (why.starts_with("no test cases matching") || why.starts_with("test tree is empty"))
        {
            self.account.seen = true;
            self.account.concluded = true;
        }
    }

    fn start(&mut self, count: u64) {
        self.account.seen = true;
        self.starts += 1;
        self.planned += count;
        self.last_planned = count;
        self.ran += count;
        self.is_verbose = false;
        self.last_failed.clear();
    }

    /// Stops assuming that the latest program ran all the cases that it planned.
    fn uncount_planned_cases(&mut self) {
        self.ran = self.ran.saturating_sub(self.last_planned);
    }

    fn enter(&mut self, unit: &str, number: usize) {
        let Some((kind, name)) = kind_and_name(unit) else { return };
        match kind {
            "module" => {
                self.uncount_planned_cases();
                self.is_verbose = true;
                self.suites.clear();
            }
            "suite" if self.suites.len() < DEEPEST => self.suites.push(format!("{name}/")),
            "case" => {
                self.ran += 1;
                self.open = Some((number, self.suites.concat() + name));
            }
            _ => {}
        }
    }

    fn leave(&mut self, unit: &str) {
        match kind_and_name(unit) {
            Some(("module", _)) => self.modules_left += 1,
            Some(("suite", _)) => {
                self.suites.pop();
            }
            Some(("case", _)) => self.open = None,
            _ => {}
        }
    }

    /// Reads `file(3): error: in "suite/case": message`, split around its fixed words.
    fn read_failure(&mut self, head: &str, rest: &str, line: Line<'_>) {
        let Some((name, message)) = rest.split_once("\":") else { return };
        let head = head.trim_end_matches("fatal ").trim_end_matches(": ");
        let Some(location) = place(head) else { return };
        self.logged_failures += 1;
        // After these signals Boost.Test reports as usual, though later cases never ran.
        self.account.has_unlisted_failure |= message.starts_with(" signal: ");
        self.account.has_unlisted_failure |= message.starts_with(" memory access violation");
        if name == self.last_failed {
            return;
        }
        name.clone_into(&mut self.last_failed);
        self.failed_cases += 1;

        let mut case = FailedCase { name: name.into(), message: one_line(message), location: None };
        if location.line == 0 {
            let printed = line.text.to_owned();
            self.unplaced = Some(UnplacedFailure { number: line.number, case, printed });
            return;
        }
        case.location = Some(location);
        self.account.add_case(case, line.number, &[line.text]);
    }

    /// Lists the failure that is waiting for a place, which `text`, the next line, may give.
    fn place_failure(&mut self, text: &str) {
        let Some(UnplacedFailure { number, mut case, printed }) = self.unplaced.take() else {
            return;
        };
        let mut lines = vec![printed.as_str()];
        if let Some((head, _)) = around(text, CHECKPOINT) {
            case.location = place(head);
            lines.push(text);
        }
        self.account.add_case(case, number, &lines);
    }

    /// Reads the one line that the default report level prints.
    fn read_confirmation(&mut self, words: &str) {
        if words.starts_with("No errors detected") {
            // A program that logs nothing has run some case, or it would have complained.
            if self.reports >= self.starts {
                self.ran += 1;
            }
            self.end_report(false);
        } else if !words.contains("test module \"") {
            // The stars are someone else's.
        } else if words.contains("\" was skipped") {
            if !self.is_verbose {
                self.uncount_planned_cases();
            }
            self.end_report(false);
        } else if let Some((count, _)) = split_number(words) {
            self.reported_failures += count;
            self.end_report(true);
        } else {
            // The module was aborted, or had errors that are no case's.
            self.account.has_unlisted_failure = true;
            self.account.failed = true;
            if words.starts_with("Errors") {
                self.end_report(true);
            }
        }
    }

    /// Reads the rest of `Test module "unit" has passed with:`, which starts a longer report.
    fn read_report(&mut self, rest: &str) {
        let Some((_, outcome)) = rest.rsplit_once("\" ") else { return };
        match outcome.trim_end_matches(" with:") {
            "has passed" | "was skipped" => self.end_report(false),
            "has failed" => self.end_report(true),
            "was aborted" | "has timed out" => {
                self.account.has_unlisted_failure = true;
                self.end_report(true);
            }
            _ => return,
        }
        self.in_report = outcome.ends_with(" with:");
        if !self.is_verbose {
            self.uncount_planned_cases();
        }
    }

    /// Reads a line such as `2 test cases out of 3 passed`, and returns whether it was one.
    fn read_figure(&mut self, text: &str) -> bool {
        let Some((count, what)) = split_number(text.trim_start()) else {
            self.in_report = false;
            return false;
        };
        let has_run = what.contains(" passed") || what.ends_with(" failed");
        if what.starts_with(" test case") && has_run && !self.is_verbose {
            self.ran += count;
        } else if what.starts_with(" assertion") && what.ends_with(" failed") {
            self.reported_failures += count;
        }
        true
    }

    fn end_report(&mut self, has_failed: bool) {
        self.account.seen = true;
        self.account.failed |= has_failed;
        self.reports += 1;
    }

    pub(super) fn finish(mut self) -> Account {
        self.place_failure("");
        // Without a report there is no telling that a failure was expected.
        self.account.failed |= self.logged_failures > 0 && self.reports == 0;
        self.account.has_unlisted_failure |= self.logged_failures < self.reported_failures.max(1);

        let ends = self.reports.max(self.modules_left);
        let is_end_visible = self.is_verbose || !self.has_no_report;
        self.account.stopped = self.starts > ends && is_end_visible;
        self.account.has_unlisted_failure |= self.starts > ends;
        self.account.concluded |= ends > 0;
        if self.starts > ends && !self.is_verbose {
            self.uncount_planned_cases();
        }

        let mut failed = 0;
        if self.account.failed || self.account.stopped {
            failed = self.failed_cases;
            self.account.keep(0, &[format!("Running {} test cases...", self.planned)]);
        }
        if self.account.stopped
            && let Some((number, name)) = self.open.take()
        {
            if !self.account.has_case(&name) {
                failed += 1;
            }
            self.account.keep(number, &[format!("Entering test case \"{name}\"")]);
            self.account.running.push((number, name));
        }
        let ran = self.ran.max(failed);
        let skipped = if self.starts > ends { 0 } else { self.planned.saturating_sub(ran) };
        self.account.count(ran - failed, failed, skipped);
        self.account
    }
}

/// Reads the rest of `Running 3 test cases...`.
fn planned_cases(text: &str) -> Option<u64> {
    let (count, rest) = split_number(text)?;
    matches!(rest, " test case..." | " test cases...").then_some(count)
}

/// Reads `suite "name"`.
fn kind_and_name(unit: &str) -> Option<(&str, &str)> {
    let (kind, rest) = unit.split_once(" \"")?;
    Some((kind, rest.rsplit_once('"')?.0))
}
