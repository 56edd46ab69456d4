//! Judges how one simulation ended, by searching its output for known phrases.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

use serde::{Deserialize, Serialize};

use super::stream::{contains, each_chunk, lines_with};
use super::{CYCLE_LIMIT, EXIT_MARKER};
use crate::error::{Result, with_path};

/// The ways a simulation ends. Only [`Outcome::Passed`] is a success.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// The program said that it passed, nothing said otherwise, and the simulator reached its exit.
    Passed,
    /// The program said that it failed.
    WrongResult,
    /// A signal, a failed assertion or a fatal error ended it.
    Crash,
    /// The simulator found that no core could go on.
    Deadlock,
    /// It reached the scheduler's time limit, or the simulator's limit on cycles.
    Timeout,
    /// The job was cancelled, or its log is absent or stops with no cause.
    Lost,
    /// The simulator reached its exit, but the program said neither passed nor failed.
    NoVerdict,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Passed => "passed",
            Self::WrongResult => "wrong result",
            Self::Crash => "crash",
            Self::Deadlock => "deadlock",
            Self::Timeout => "timeout",
            Self::Lost => "lost",
            Self::NoVerdict => "no verdict",
        })
    }
}

/// How a simulation ended, and the evidence.
///
/// ```
/// use gantry_stats::{Outcome, Verdict};
///
/// let output = "Test PASSED\nGPGPU-Sim: *** exit detected ***\n";
/// let errors = "Segmentation fault\n";
/// let verdict = Verdict::of(output.as_bytes(), errors.as_bytes())?;
///
/// assert_eq!(verdict.outcome, Outcome::Crash);
/// assert_eq!(verdict.reason, "Segmentation fault");
/// # Ok::<(), gantry_stats::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Verdict {
    /// How it ended.
    pub outcome: Outcome,
    /// The line that decided it, or a sentence on what is absent.
    pub reason: String,
}

/// The phrases that show each outcome. Of those that a log holds, the first in this list decides.
///
/// Causes come before their effects: a deadlock also aborts, and an assertion also "failed".
const PHRASES: [(&str, Outcome); 23] = [
    ("deadlock detected", Outcome::Deadlock),
    ("DUE TO TIME LIMIT", Outcome::Timeout),
    ("PBS: job killed: walltime", Outcome::Timeout),
    (CYCLE_LIMIT, Outcome::Timeout),
    ("PBS: job killed", Outcome::Crash),
    ("oom-kill", Outcome::Crash),
    ("oom_kill", Outcome::Crash),
    ("CANCELLED AT", Outcome::Lost),
    ("Assertion", Outcome::Crash),
    ("terminate called", Outcome::Crash),
    ("error while loading shared libraries", Outcome::Crash),
    ("XML Parsing error", Outcome::Crash),
    ("failed to open display", Outcome::Crash),
    ("Segmentation fault", Outcome::Crash),
    ("Bus error", Outcome::Crash),
    ("Illegal instruction", Outcome::Crash),
    ("Floating point exception", Outcome::Crash),
    ("Aborted", Outcome::Crash),
    ("FAILED", Outcome::WrongResult),
    ("Failed", Outcome::WrongResult),
    ("failed", Outcome::WrongResult),
    ("PASSED", Outcome::Passed),
    ("passed", Outcome::Passed),
];

impl Verdict {
    /// Judges a simulation by its standard output and standard error, streaming both.
    ///
    /// # Errors
    ///
    /// Fails if either cannot be read.
    pub fn of(mut output: impl Read, mut errors: impl Read) -> Result<Self> {
        let mut evidence = Evidence::default();
        evidence.gather(&mut output)?;
        evidence.gather(&mut errors)?;
        Ok(evidence.verdict())
    }

    /// Judges a simulation by the files that hold its standard output and standard error.
    ///
    /// A file that does not exist counts as empty, so a job with no logs is lost.
    ///
    /// # Errors
    ///
    /// Fails if a file exists but cannot be read.
    pub fn of_files(output: impl AsRef<Path>, errors: impl AsRef<Path>) -> Result<Self> {
        let mut evidence = Evidence::default();
        for path in [output.as_ref(), errors.as_ref()] {
            with_path(path, || match File::open(path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
                file => evidence.gather(&mut file?),
            })?;
        }
        Ok(evidence.verdict())
    }

    /// Corrects the verdict by the process's exit status.
    ///
    /// Unless a shell ran the process, its logs do not mention a signal that killed it.
    #[must_use]
    pub fn with_exit(self, status: ExitStatus) -> Self {
        if status.success() {
            return self;
        }
        let signalled = status.signal().is_some() || status.code().is_some_and(|code| code > 128);
        let outcome = match self.outcome {
            Outcome::Passed | Outcome::NoVerdict if !signalled => Outcome::WrongResult,
            Outcome::Passed | Outcome::NoVerdict => Outcome::Crash,
            Outcome::Lost if !self.reason.contains("CANCELLED") => Outcome::Crash,
            _ => return self,
        };
        Self { outcome, reason: format!("the program ended with {status}") }
    }

    /// Whether the outcome is [`Outcome::Passed`].
    pub fn passed(&self) -> bool {
        self.outcome == Outcome::Passed
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.outcome, self.reason)
    }
}

/// What the logs of one simulation have shown so far.
#[derive(Default)]
struct Evidence {
    /// The first line that shows each of [`PHRASES`].
    first_lines: [Option<String>; PHRASES.len()],
    /// The first line such as "NOT PASSED".
    not_passed_line: Option<String>,
    exited: bool,
    has_output: bool,
}

impl Evidence {
    fn gather(&mut self, log: &mut dyn Read) -> Result<()> {
        each_chunk(log, &mut |chunk| {
            self.search(chunk);
            Ok(())
        })
    }

    fn search(&mut self, chunk: &[u8]) {
        self.has_output |= !chunk.is_empty();
        self.exited |= contains(chunk, EXIT_MARKER);
        for (&(phrase, outcome), first_line) in PHRASES.iter().zip(&mut self.first_lines) {
            for (line, start) in lines_with(chunk, phrase) {
                if !is_statement(line, start..start + phrase.len(), outcome) {
                    continue;
                }
                let is_negated = start >= 4 && line[start - 4..start].eq_ignore_ascii_case(b"not ");
                if is_negated && outcome == Outcome::Passed {
                    self.not_passed_line.get_or_insert_with(|| quote(line));
                } else {
                    first_line.get_or_insert_with(|| quote(line));
                }
            }
        }
    }

    fn verdict(self) -> Verdict {
        let mut passed_line = None;
        for (&(_, outcome), line) in PHRASES.iter().zip(self.first_lines) {
            let Some(reason) = line else { continue };
            if outcome != Outcome::Passed {
                return Verdict { outcome, reason };
            }
            passed_line = Some(reason);
            break;
        }

        if let Some(reason) = self.not_passed_line {
            return Verdict { outcome: Outcome::WrongResult, reason };
        }
        if !self.has_output {
            return Verdict { outcome: Outcome::Lost, reason: "the job left no output".into() };
        }
        if !self.exited {
            let reason = "the log stops before the simulator's exit".into();
            return Verdict { outcome: Outcome::Lost, reason };
        }
        let Some(reason) = passed_line else {
            let reason = "the program printed neither PASSED nor FAILED".into();
            return Verdict { outcome: Outcome::NoVerdict, reason };
        };
        Verdict { outcome: Outcome::Passed, reason }
    }
}

/// Whether the phrase is a statement about the run, not part of a name, a path or the option dump.
fn is_statement(line: &[u8], phrase: Range<usize>, outcome: Outcome) -> bool {
    if is_option_dump(line) || line.starts_with(b"doing: ") || line.starts_with(b"kernel_name") {
        return false;
    }
    // Only "passed" and "failed" are common enough words to need the checks below.
    if !matches!(outcome, Outcome::Passed | Outcome::WrongResult) {
        return true;
    }
    // Only the program can say that it passed.
    if outcome == Outcome::Passed && line.starts_with(b"GPGPU-Sim") {
        return false;
    }

    let before = &line[..phrase.start];
    let after = &line[phrase.end..];
    let counts_zero = before == b"0 " || before.ends_with(b" 0 ");
    !counts_zero && starts_word(before, outcome) && ends_word(after)
}

/// Whether the line is like `-gpgpu_deadlock_detect 1 # Stop the simulation at deadlock`.
fn is_option_dump(line: &[u8]) -> bool {
    line.starts_with(b"-")
        && line.get(1).is_some_and(u8::is_ascii_lowercase)
        && line.contains(&b'#')
}

/// Whether a phrase that follows `before` starts a word.
fn starts_word(before: &[u8], outcome: Outcome) -> bool {
    const ESCAPE: u8 = 0x1b;
    match before.last() {
        None => true,
        // This is the end of a colour code.
        Some(b'm') if before.contains(&ESCAPE) => true,
        // `TEST_FAILED` counts as a failure, but `TEST_PASSED` is not enough to pass.
        Some(b'_') => outcome != Outcome::Passed,
        Some(b'/') => false,
        Some(byte) => !byte.is_ascii_alphabetic(),
    }
}

/// Whether a phrase that precedes `after` ends a word.
fn ends_word(after: &[u8]) -> bool {
    // The simulator's next line follows at once if the program's lacks a newline.
    if after.starts_with(b"GPGPU-Sim") {
        return true;
    }
    match after.first() {
        None => true,
        Some(b'_' | b'/') => false,
        Some(byte) => !byte.is_ascii_alphabetic(),
    }
}

/// Makes a line fit to show: single spaces, no control characters, and at most 300 characters.
fn quote(line: &[u8]) -> String {
    let line = String::from_utf8_lossy(line);
    let words =
        line.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ").chars().take(300).collect()
}
