//! Reads what Google Benchmark prints as a table, as CSV or as JSON.
//!
//! It prints no summary, so a program that stops after its first result cannot be told from one
//! that has finished.

use gantry_bytes::text::{around, one_line};

use super::account::Account;
use crate::test_output::FailedCase;
use crate::test_output::line::{Line, after};

const START: &str = "Run on (";
const NO_MATCH: &str = "Failed to match any benchmarks against regex: ";
const ERROR: &str = " ERROR OCCURRED: '";
const CSV_HEADER: &str = "name,iterations,real_time,";
const JSON_CONTEXT: &str = "\"mhz_per_cpu\": ";

pub(super) const WORDS: &[&str] = &[START, NO_MATCH, JSON_CONTEXT];

/// The ends of the names of rows that sum up a benchmark's repetitions.
const AGGREGATES: [&str; 3] = ["_mean", "_median", "_stddev"];

/// Adds up the results of every Google Benchmark program in one output.
#[derive(Debug, Default)]
pub(super) struct Reader {
    account: Account,
    /// The programs that have described the machine and have yet to start their table.
    unfinished: u64,
    has_started: bool,
    /// The name in the JSON object that is being read.
    json_name: String,
    json_has_error: bool,
    passed: u64,
    failed: u64,
    skipped: u64,
    /// How many `_mean` rows there were. A program may be told to print no others.
    means: u64,
}

impl Reader {
    /// Every line after the start is wanted, since a row of results has no fixed words.
    pub(super) fn wants_next_line(&self) -> bool {
        self.has_started
    }

    pub(super) fn read(&mut self, line: Line<'_>) {
        let text = line.text;
        if text.contains(START) && text.contains(" MHz CPU") {
            self.start(line);
            self.unfinished += 1;
        } else if text.contains(JSON_CONTEXT) {
            self.start(line);
        } else if text.contains(NO_MATCH) {
            self.account.seen = true;
            self.account.concluded = true;
        } else if self.has_started {
            self.read_result(line);
        }
    }

    fn start(&mut self, line: Line<'_>) {
        if !self.has_started {
            self.account.keep(line.number, &[line.text]);
        }
        self.has_started = true;
    }

    fn read_result(&mut self, line: Line<'_>) {
        let text = line.text;
        if let Some((name, message)) = around(text, ERROR) {
            self.fail(name.trim(), message.trim_end_matches('\''), line.number);
        } else if text.contains(" SKIPPED: '") {
            self.skipped += 1;
        } else if text.contains(" Iterations") || text.contains(CSV_HEADER) {
            self.unfinished = self.unfinished.saturating_sub(1);
        } else if text.starts_with('"') {
            self.read_csv(line);
        } else if let Some(field) = text.trim_start().strip_prefix('"') {
            self.read_json(field.trim_end_matches(','), line.number);
        } else if let Some(name) = timed_name(text) {
            self.pass(name);
        }
    }

    fn read_csv(&mut self, line: Line<'_>) {
        let Some((name, fields)) = line.text[1..].split_once("\",") else { return };
        if let Some(message) = after(fields, ",true,\"") {
            self.fail(name, message.trim_end_matches('"'), line.number);
        } else if fields.contains(",false,\"") {
            self.skipped += 1;
        } else {
            self.pass(name);
        }
    }

    /// A result counts as passed from its name on, until a later field takes that back.
    fn read_json(&mut self, field: &str, number: usize) {
        let Some((key, value)) = field.split_once("\": ") else { return };
        match (key, value.trim_matches('"')) {
            ("run_name", name) => name.clone_into(&mut self.json_name),
            ("run_type", "iteration") => self.passed += 1,
            ("aggregate_name", "mean") => self.means += 1,
            ("error_occurred", "true") => self.json_has_error = true,
            ("error_message", message) if self.json_has_error => {
                self.json_has_error = false;
                self.passed = self.passed.saturating_sub(1);
                let name = std::mem::take(&mut self.json_name);
                self.fail(&name, message, number);
            }
            ("skipped", "true") => {
                self.passed = self.passed.saturating_sub(1);
                self.skipped += 1;
            }
            _ => {}
        }
    }

    fn pass(&mut self, name: &str) {
        if name.ends_with("_mean") {
            self.means += 1;
        } else if !AGGREGATES.iter().any(|end| name.ends_with(end)) {
            self.passed += 1;
        }
    }

    fn fail(&mut self, name: &str, message: &str, number: usize) {
        self.failed += 1;
        let case = FailedCase { name: name.into(), message: one_line(message), location: None };
        self.account.add_case(case, number, &[format!("{name}{ERROR}{message}'")]);
    }

    pub(super) fn finish(mut self) -> Account {
        let passed = if self.passed == 0 { self.means } else { self.passed };
        self.account.count(passed, self.failed, self.skipped);
        self.account.failed = self.failed > 0;
        self.account.stopped = self.unfinished > 0;
        self.account.concluded |= self.account.counts.total > 0;
        self.account.seen |= self.account.concluded || self.account.stopped;
        self.account
    }
}

/// The last word of the name in a row such as `Copy/8   12 ns   11 ns   5000`.
fn timed_name(text: &str) -> Option<&str> {
    let is_unit = |word| matches!(word, "ns" | "us" | "ms" | "s");
    let is_number = |word: &str| word.parse::<f64>().is_ok();
    let mut window = [""; 6];
    for word in text.split_ascii_whitespace() {
        window.rotate_left(1);
        window[5] = word;
        let [name, time, time_unit, cpu, cpu_unit, iterations] = window;
        if is_unit(time_unit)
            && is_unit(cpu_unit)
            && [time, cpu, iterations].into_iter().all(is_number)
        {
            return Some(name);
        }
    }
    None
}
