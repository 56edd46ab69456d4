//! Reads GoogleTest's console output, in full or with `--gtest_brief`.
//!
//! A failure is believed when a check says `file:line: Failure`, when a case that ran is marked as
//! failed, or when a summary lists failures. The marker alone may be a test's own words.

use super::account::{Account, LARGEST_LIST, NO_MESSAGE};
use super::gtest_marker::{self, Marker, case_name};
use crate::diagnostic::{Diagnostic, Location};
use crate::test_output::FailedCase;
use crate::test_output::line::{Line, after, split_number};

const SEED: &str = "Randomizing tests' orders with a seed of ";
/// GoogleTest prints its help, and runs nothing, when one of its flags is misspelt.
const HELP: &str = "This program contains tests written using Google Test";
const MAIN: &str = "Running main() from ";

pub(super) const WORDS: &[&str] = &[
    "[ RUN  ",
    "   OK ]",
    "[  FAILED",
    "[  SKIPPED",
    "[  PASSED",
    "[======",
    "[------",
    ": Failure",
    ": Skipped",
    "Running ",
    SEED,
    HELP,
];

/// How many lines of a failed check's message are read.
const MESSAGE_LINES: usize = 8;
/// How many ranks are followed at once.
const MOST_RANKS: usize = 256;

/// A failed check that no case has claimed yet.
#[derive(Debug)]
struct Check {
    number: usize,
    rank: Option<u32>,
    location: Option<Location>,
    /// The `file:line: Failure` line, and then the message.
    lines: Vec<String>,
    /// No case was running. With `--gtest_brief` that is so for every check.
    is_outside: bool,
    /// A case skipped itself afterwards, as all do whose suite failed to set up.
    is_before_skip: bool,
}

impl Check {
    fn message(&self) -> Diagnostic {
        let message = self.lines[1..].join(" ");
        Diagnostic::new("GoogleTest", message).at(self.location.clone()).quoting(&self.lines)
    }
}

/// Adds up the lines of every GoogleTest program and rank in one output.
#[derive(Debug, Default)]
pub(super) struct Reader {
    account: Account,
    /// How many programs have started.
    starts: u64,
    /// A summary is a banner and a `[  PASSED  ]` line, and a project's printer may drop either.
    /// Another rank may also tear either, so whichever is seen counts.
    summaries: u64,
    follows_closing_banner: bool,
    /// How many `[  PASSED  ]` lines there were.
    passed_lines: u64,
    /// The cases that have started and not ended, each with the number of its line.
    open: Vec<(usize, String)>,
    has_case_after_summary: bool,
    /// The first unclaimed check of each rank.
    checks: Vec<Check>,
    /// The last of `checks` is still printing its message.
    in_message: bool,
    has_failed_check: bool,
    in_environment: bool,
    /// A global environment skipped everything, which GoogleTest 1.12 sums up as passed.
    environment_skipped: bool,
    /// The cases that were seen to end.
    passed: u64,
    failed: u64,
    skipped: u64,
    /// The cases that the summaries count.
    summed_passed: u64,
    summed_skipped: u64,
    /// The largest number of failed cases that any summary announced.
    most_listed: u64,
    /// The size of the account's list of passed cases, which is capped.
    passed_bytes: usize,
}

impl Reader {
    /// With these flags a program runs no case, and prints nothing that says so.
    pub(super) fn set_command(&mut self, command: &str) {
        let mut words = command.split([' ', '"', '\'', ';', '|', '&', '>']);
        if words.any(|word| matches!(word, "--gtest_list_tests" | "--gtest_repeat=0")) {
            self.account.seen = true;
            self.account.concluded = true;
        }
    }

    pub(super) fn wants_next_line(&self) -> bool {
        self.in_message
    }

    /// Returns whether the line had a marker, and so is no other framework's.
    pub(super) fn read(&mut self, line: Line<'_>) -> bool {
        let mut rest = if line.is_quoted() { "" } else { line.text };
        let mut has_marker = false;
        while let Some((marker, words, tail)) = gtest_marker::split(rest) {
            self.read_marker(marker, words, line);
            has_marker = true;
            rest = tail;
        }
        if !has_marker {
            self.read_plain(line);
        }
        has_marker
    }

    fn read_plain(&mut self, line: Line<'_>) {
        let text = line.text;
        if line.is_quoted() {
            self.continue_message(line);
        } else if let Some(place) = text.strip_suffix(": Failure") {
            self.start_check(place, line);
        } else if text.ends_with(": Skipped") {
            self.in_message = false;
            self.environment_skipped |= self.in_environment;
            for check in &mut self.checks {
                check.is_before_skip |= check.rank == line.rank;
            }
        } else if let Some(seed) = after(text, SEED) {
            if self.account.cases.is_empty() {
                self.account.seed = split_number(seed).map(|(seed, _)| seed);
            }
        } else if text.starts_with(HELP) {
            self.account.seen = true;
            self.account.concluded = true;
        } else if text.starts_with(MAIN) && (text.contains("gtest") || text.contains("gmock")) {
            // Listing the cases prints this too, and so does a death test's child. It is no start.
            self.account.seen = true;
        } else if self.starts > 0 && is_start(text) && text.contains(" from ") {
            // Another rank has torn these words from their marker.
            self.starts += 1;
        } else {
            self.continue_message(line);
        }
    }

    fn start_check(&mut self, place: &str, line: Line<'_>) {
        self.in_message = false;
        // The place may follow text that had no newline, and that text may have quotes.
        let location = place.rsplit('"').next().and_then(Location::parse);
        if location.is_none() && !place.ends_with("unknown file") {
            return;
        }
        self.has_failed_check = true;
        if self.checks.iter().any(|check| check.is_before_skip && check.rank == line.rank) {
            self.note_stray_check(line.rank);
        }
        let has_earlier = self.checks.iter().any(|check| check.rank == line.rank);
        if has_earlier || self.checks.len() >= MOST_RANKS {
            return;
        }
        self.checks.push(Check {
            number: line.number,
            rank: line.rank,
            location,
            lines: vec![line.text.to_owned()],
            is_outside: self.open.is_empty(),
            is_before_skip: false,
        });
        self.in_message = true;
    }

    fn continue_message(&mut self, line: Line<'_>) {
        if !self.in_message {
            return;
        }
        let Some(check) = self.checks.last_mut() else { return };
        if check.rank.is_some() && check.rank != line.rank {
            return;
        }
        if !line.text.is_empty() {
            check.lines.push(line.text.to_owned());
        }
        self.in_message = !line.text.is_empty() && check.lines.len() <= MESSAGE_LINES;
    }

    fn read_marker(&mut self, marker: Marker, words: &str, line: Line<'_>) {
        self.in_message = false;
        self.in_environment = marker == Marker::Section && words.ends_with("environment set-up.");
        if marker != Marker::Failed {
            self.note_stray_check(line.rank);
        }
        let follows_closing_banner = std::mem::take(&mut self.follows_closing_banner);
        if marker == Marker::Passed && !follows_closing_banner {
            self.summaries += 1;
        }
        match marker {
            Marker::Banner if is_start(words) => {
                self.account.seen = true;
                self.environment_skipped = false;
                self.starts += 1;
            }
            Marker::Banner if words.contains(" ran.") => {
                self.account.seen = true;
                self.has_case_after_summary = false;
                self.summaries += 1;
                self.follows_closing_banner = true;
            }
            Marker::Banner => {}
            Marker::Section => self.account.seen |= words.starts_with("Global test environment"),
            Marker::Run => self.start_case(words, line.number),
            Marker::Ok => self.pass_case(case_name(words)),
            Marker::Skipped => self.skip_case(words),
            Marker::Failed => self.fail_case(words, line),
            Marker::Passed => self.sum_up(words),
        }
    }

    /// A check outside any case that no `[  FAILED  ]` follows is a suite's or an environment's.
    /// One that outlives every case is from a rank that prints nothing else.
    fn note_stray_check(&mut self, rank: Option<u32>) {
        let Some(index) = self.checks.iter().position(|check| check.rank == rank) else { return };
        if !self.checks[index].is_outside && !self.open.is_empty() {
            return;
        }
        let mut check = self.checks.remove(index);
        if self.account.stray.is_none() {
            self.account.stray = Some(check.message());
            check.lines.push("[----------] Global test environment tear-down".to_owned());
            self.account.keep(check.number, &check.lines);
        }
    }

    fn unfinished(&self) -> u64 {
        self.starts.saturating_sub(self.summaries)
    }

    fn start_case(&mut self, name: &str, number: usize) {
        if name.is_empty() {
            return;
        }
        if name.contains('.') && !name.contains(' ') {
            self.account.seen = true;
            self.has_case_after_summary = true;
        }
        self.environment_skipped = false;
        // A program runs one case at a time, so the end of any further case was torn or cut out.
        let programs = self.unfinished().clamp(1, MOST_RANKS as u64);
        if self.open.len() as u64 >= programs {
            self.open.remove(0);
        }
        self.open.push((number, case_name(name).to_owned()));
    }

    /// Returns the number of the line at which the case started, if it was seen to start.
    fn end_case(&mut self, name: &str) -> Option<usize> {
        let index = self.open.iter().position(|(_, open)| open == name)?;
        Some(self.open.remove(index).0)
    }

    fn pass_case(&mut self, name: &str) {
        if self.end_case(name).is_some() {
            self.passed += 1;
        }
        if !name.is_empty() && self.passed_bytes < LARGEST_LIST {
            self.passed_bytes += size_of::<String>() + name.len();
            self.account.passed_cases.push(name.to_owned());
        }
    }

    fn skip_case(&mut self, words: &str) {
        if let Some(count) = count_of_tests(words) {
            self.summed_skipped += count;
        } else if self.end_case(case_name(words)).is_some() {
            self.skipped += 1;
        }
    }

    fn fail_case(&mut self, words: &str, line: Line<'_>) {
        if let Some(count) = count_of_tests(words) {
            if words.ends_with("listed below:") && self.passed_lines > 0 {
                self.account.failed = true;
                self.most_listed = self.most_listed.max(count);
                // An environment's failure is summed up as a list of none.
                self.account.has_unlisted_failure |= count == 0;
            }
            return;
        }
        let name = case_name(words);
        if name.is_empty() {
            self.account.has_unlisted_failure = true;
            return;
        }
        if words.ends_with("SetUpTestSuite or TearDownTestSuite") {
            self.account.failed |= self.passed_lines > 0;
            self.account.has_unlisted_failure = true;
        }
        let start = self.end_case(name);
        self.account.failed |= start.is_some();
        let is_result = start.is_some() || words.ends_with(" ms)");
        if is_result {
            self.failed += 1;
        }

        // A name in a summary's list must not claim the check of a rank that is still running.
        let mut check = None;
        if is_result || !self.account.has_case(name) {
            let own = self.checks.iter().position(|check| check.rank == line.rank);
            check = own.map(|index| self.checks.remove(index));
        }
        self.list_case(name, check, Some(words), start.unwrap_or(line.number));
    }

    /// `ending` is what followed the case's `[  FAILED  ]`, if it got that far.
    fn list_case(&mut self, name: &str, check: Option<Check>, ending: Option<&str>, number: usize) {
        let mut case = FailedCase { name: name.into(), message: NO_MESSAGE.into(), location: None };
        let mut lines = vec![format!("[ RUN      ] {name}")];
        if let Some(check) = check {
            case.message = check.message().message;
            case.location = check.location;
            lines.extend(check.lines);
        }
        lines.extend(ending.map(|words| format!("[  FAILED  ] {words}")));
        self.account.add_case(case, number, &lines);
    }

    fn sum_up(&mut self, words: &str) {
        self.has_case_after_summary = false;
        self.passed_lines += 1;
        let Some(count) = count_of_tests(words) else { return };
        self.account.seen = true;
        self.account.concluded = true;
        if self.environment_skipped {
            self.summed_skipped += count;
        } else {
            self.summed_passed += count;
        }
    }

    pub(super) fn finish(mut self) -> Account {
        self.account.seen |= self.has_failed_check && self.failed > 0;
        self.account.failed |= self.has_failed_check;
        // One rank passed the case, and a rank that prints only its failures did not.
        let passed_cases = &self.account.passed_cases;
        let failed_on_some_rank = passed_cases.iter().any(|name| self.account.has_case(name));
        self.account.failed |= failed_on_some_rank;

        let is_in_case = self.has_case_after_summary && !self.open.is_empty();
        self.account.stopped = self.unfinished() > 0 || is_in_case;
        if self.account.stopped {
            self.blame_open_cases();
        }
        self.open.clear();
        while let Some(check) = self.checks.first() {
            self.note_stray_check(check.rank);
        }

        let has_summary = self.passed_lines > 0;
        let is_listed = self.account.cases.len() as u64 >= self.most_listed;
        self.account.has_unlisted_failure |= !has_summary || !is_listed;
        let failed = if self.account.failed || self.account.stopped { self.failed } else { 0 };
        // Where every case was seen to skip itself, a summary that says otherwise was torn.
        let all_skipped = self.passed == 0 && self.skipped > 0;
        let passed = if all_skipped { 0 } else { self.passed.max(self.summed_passed) };
        self.account.count(passed, failed, self.skipped.max(self.summed_skipped));
        if let Some(seed) = self.account.seed {
            self.account.keep(0, &[format!("Note: {SEED}{seed} .")]);
        }
        self.account
    }

    /// Counts the cases that never ended as failed, each with the first check after its start.
    fn blame_open_cases(&mut self) {
        for (number, name) in std::mem::take(&mut self.open) {
            self.failed += 1;
            let own = self.checks.iter().position(|check| check.number > number);
            if let Some(index) = own {
                let check = self.checks.remove(index);
                self.list_case(&name, Some(check), None, number);
            } else {
                self.account.keep(number, &[format!("[ RUN      ] {name}")]);
                self.account.running.push((number, name));
            }
        }
    }
}

/// Whether `words` are `Running 3 tests from 2 test suites.`
fn is_start(words: &str) -> bool {
    words.strip_prefix("Running ").and_then(count_of_tests).is_some()
}

fn count_of_tests(words: &str) -> Option<u64> {
    let (count, rest) = split_number(words)?;
    rest.starts_with(" test").then_some(count)
}
