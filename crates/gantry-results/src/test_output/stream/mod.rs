//! Gives the verdict that a test's whole console output supports, reading it as a stream.
//!
//! This module splits the bytes into lines, passes on the few that matter, and adds up what
//! `framework` and `finding` made of them.

mod partial;

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::LazyLock;

use gantry_bytes::sieve::{LISTS, Sieve};
use gantry_bytes::text::without_escapes;

use super::Framework;
use super::finding::{self, Watch};
use super::framework::{self, Account, Readers};
use super::line::Line;
use crate::case::{Counts, Status};
use partial::{LONGEST_LINE, Partial};

const LARGEST_EVIDENCE: usize = 32 << 10;

static SIEVE: LazyLock<Sieve> = LazyLock::new(|| {
    let [gtest, catch2, doctest, boost, benchmark] = framework::WORDS;
    Sieve::new([gtest, catch2, doctest, boost, benchmark, &finding::words()])
});

/// Reads the whole console output of one test, in pieces of any size, in bounded memory.
///
/// ```
/// use gantry_results::{Inspector, Status};
///
/// let mut inspector = Inspector::new();
/// inspector.read(b"[==========] Running 2 tests from 1 test suite.\n[ RUN   ");
/// inspector.read(b"   ] Input.Parses\n");
/// let inspection = inspector.finish();
/// assert_eq!(inspection.status, Some(Status::Failed));
/// assert_eq!(inspection.reason.as_deref(), Some("it stopped in the middle of a case"));
/// ```
#[derive(Debug, Default)]
pub struct Inspector {
    partial: Partial,
    listeners: Listeners,
}

/// What a test's frameworks and sanitizers said, as [`Inspector::finish`] sums it up.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Inspection {
    /// The verdict that they support. It is `None` if the output shows no framework and no finding.
    pub status: Option<Status>,
    /// Why the test failed or was skipped, as a phrase that can follow "exit code 0, but ".
    pub reason: Option<String>,
    /// Whether a sanitizer, Valgrind or compute-sanitizer reported a finding.
    pub has_finding: bool,
    /// Whether one of the last two printed its closing summary, which alone shows that it checked.
    pub has_checkers_summary: bool,
    /// The cases inside the programs. A case counts each time that it runs, and so on each rank.
    pub cases: Counts,
    /// The names of the failed cases, each once, if they are all that went wrong.
    ///
    /// It is `None` if no case failed, and also after a finding, a crash, a program that never
    /// reached its summary, a failure that has no case's name, or more failures than can be listed.
    pub only_failures: Option<Vec<String>>,
    /// At most 32 KiB that describe the first failures and findings, in their tools' own formats.
    ///
    /// [`explain_test`](crate::explain_test) finds the cause in it, alone or appended to output
    /// whose middle was cut out.
    pub evidence: String,
}

impl Inspector {
    /// Creates an inspector that has read nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Tells the inspector the test's command line, at any time before [`finish`](Self::finish).
    ///
    /// Boost.Test can be told to print no report. Its output then looks as if it had stopped in
    /// the middle, and only the command line shows otherwise. Likewise, only the command line shows
    /// that a GoogleTest program merely listed its cases.
    pub fn set_command(&mut self, command: &str) {
        self.listeners.readers.set_command(command);
    }

    /// Reads the next piece of the output. It may end anywhere, and need not be UTF-8.
    pub fn read(&mut self, mut bytes: &[u8]) {
        let sieve = &*SIEVE;
        loop {
            if self.partial.is_empty() && !self.listeners.want_next_line {
                bytes = &bytes[sieve.plain_lines(bytes)..];
            }
            let Some(end) = memchr::memchr(b'\n', bytes) else { break };
            let line = &bytes[..end];
            bytes = &bytes[end + 1..];
            if self.partial.is_empty() && line.len() <= LONGEST_LINE {
                self.listeners.read(line, sieve);
                continue;
            }
            self.partial.push(line);
            self.listeners.read(self.partial.line(), sieve);
            self.partial.clear();
        }
        self.partial.push(bytes);
    }

    /// Sums up the output, which has ended.
    pub fn finish(mut self) -> Inspection {
        if !self.partial.is_empty() {
            self.read(b"\n");
        }
        let accounts = self.listeners.readers.finish();
        let findings = self.listeners.watch.finish();
        let (status, reason) = verdict(&accounts, findings.tool);

        let mut is_complete = findings.tool.is_none() && !findings.has_crash_report;
        let mut cases = Counts::default();
        let mut names = Vec::new();
        let mut evidence = findings.evidence;
        for (_, account) in accounts {
            is_complete &= account.is_complete();
            cases += account.counts;
            names.extend(account.cases.into_iter().map(|case| case.name));
            evidence.merge(account.evidence, LARGEST_EVIDENCE);
        }
        let mut seen = HashSet::new();
        names.retain(|name| seen.insert(name.clone()));
        let only_failures = if is_complete && !names.is_empty() { Some(names) } else { None };
        Inspection {
            status,
            reason,
            has_finding: findings.tool.is_some(),
            has_checkers_summary: findings.has_checkers_summary,
            cases,
            only_failures,
            evidence: evidence.into_text(),
        }
    }
}

/// The readers of frameworks and the watcher of findings, which are given whole lines.
#[derive(Debug, Default)]
struct Listeners {
    readers: Readers,
    watch: Watch,
    /// How many lines have been passed on.
    count: usize,
    want_next_line: bool,
}

impl Listeners {
    fn read(&mut self, bytes: &[u8], sieve: &Sieve) {
        let found = sieve.sift(bytes);
        if !self.want_next_line && found == [false; LISTS] {
            return;
        }
        let [framework_words @ .., has_finding_words] = found;
        // `from_utf8` is much quicker than `from_utf8_lossy`, and nearly always succeeds.
        let printed = match str::from_utf8(bytes) {
            Ok(text) => Cow::Borrowed(text),
            Err(_) => String::from_utf8_lossy(bytes),
        };
        let plain = without_escapes(&printed);
        self.count += 1;
        let line = Line::new(self.count, &plain);
        self.readers.read_sifted(line, framework_words);
        if has_finding_words || self.watch.wants_next_line() {
            self.watch.read(line);
        }
        self.want_next_line = self.readers.want_next_line() || self.watch.wants_next_line();
    }
}

/// Returns the test's status and the reason for it. `tool` is the one that reported a finding.
///
/// Any finding, failure or unfinished program fails the test. Otherwise it has passed if any case
/// did.
fn verdict(
    accounts: &[(Framework, Account)],
    tool: Option<&str>,
) -> (Option<Status>, Option<String>) {
    if let Some(tool) = tool {
        return (Some(Status::Failed), Some(format!("{tool} reported a finding")));
    }
    if let Some((framework, _)) = accounts.iter().find(|(_, account)| account.failed) {
        return (Some(Status::Failed), Some(format!("{} reported a failure", framework.name())));
    }
    if accounts.iter().any(|(_, account)| account.stopped) {
        return (Some(Status::Failed), Some("it stopped in the middle of a case".to_owned()));
    }
    if accounts.iter().any(|(_, account)| account.counts.passed > 0) {
        return (Some(Status::Passed), None);
    }
    if let Some((framework, _)) = accounts.iter().find(|(_, account)| account.concluded) {
        return (Some(Status::Skipped), Some(format!("{} ran no case", framework.name())));
    }
    (None, None)
}
