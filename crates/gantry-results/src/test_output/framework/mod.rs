//! Reads the console output of the five frameworks, one line at a time and in bounded memory.
//!
//! `explain_test` hands over every line. `Inspector` hands a reader only a line that has one of its
//! [`WORDS`], or that it asked for, so a reader must announce all that it looks for.
//!
//! Programs are counted as they start and end, not followed one by one, because the lines of MPI
//! ranks mix and seldom say whose they are. Sanitizers and launchers are left to `finding`.

mod account;
mod benchmark;
mod boost;
mod catch2;
mod doctest;
mod gtest;
mod gtest_marker;

pub(super) use account::Account;

use super::Framework;
use super::line::Line;

/// For each reader, the words without which a line means nothing to it, unless it asked for one.
pub(super) const WORDS: [&[&str]; 5] =
    [gtest::WORDS, catch2::WORDS, doctest::WORDS, boost::WORDS, benchmark::WORDS];

/// One reader for each framework, since a script may run programs of several.
#[derive(Debug, Default)]
pub(super) struct Readers {
    gtest: gtest::Reader,
    catch2: catch2::Reader,
    doctest: doctest::Reader,
    boost: boost::Reader,
    benchmark: benchmark::Reader,
}

impl Readers {
    pub(super) fn set_command(&mut self, command: &str) {
        self.gtest.set_command(command);
        self.boost.set_command(command);
    }

    pub(super) fn read(&mut self, line: Line<'_>) {
        self.read_sifted(line, [true; 5]);
    }

    /// Like `read`, where `has_words` says which lists of [`WORDS`] the line has a word from.
    pub(super) fn read_sifted(&mut self, line: Line<'_>, has_words: [bool; 5]) {
        let [gtest, catch2, doctest, boost, benchmark] = has_words;
        if gtest || self.gtest.wants_next_line() {
            let has_marker = self.gtest.read(line);
            if has_marker {
                return;
            }
        }
        if line.is_quoted() {
            return;
        }
        if catch2 || self.catch2.wants_next_line() {
            self.catch2.read(line);
        }
        if doctest || self.doctest.wants_next_line() {
            self.doctest.read(line);
        }
        if boost || self.boost.wants_next_line() {
            self.boost.read(line);
        }
        if benchmark || self.benchmark.wants_next_line() {
            self.benchmark.read(line);
        }
    }

    /// Whether the next line matters whatever its words, as a failed check's message does.
    pub(super) fn want_next_line(&self) -> bool {
        self.gtest.wants_next_line()
            || self.catch2.wants_next_line()
            || self.doctest.wants_next_line()
            || self.boost.wants_next_line()
            || self.benchmark.wants_next_line()
    }

    /// Returns the accounts of the frameworks that the output shows. Those that failed or stopped
    /// come first.
    pub(super) fn finish(self) -> Vec<(Framework, Account)> {
        let mut accounts = vec![
            (Framework::GoogleTest, self.gtest.finish().without_expected_failures()),
            (Framework::Catch2, self.catch2.finish().without_expected_failures()),
            (Framework::Doctest, self.doctest.finish().without_expected_failures()),
            (Framework::BoostTest, self.boost.finish().without_expected_failures()),
            (Framework::GoogleBenchmark, self.benchmark.finish().without_expected_failures()),
        ];
        accounts.retain(|(_, account)| account.seen);
        accounts.sort_by_key(|(_, account)| !account.failed && !account.stopped);
        accounts
    }
}
