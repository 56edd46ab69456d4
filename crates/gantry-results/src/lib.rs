//! Read test reports and compiler diagnostics, and write JUnit.
//!
//! [`read`] recognises a report by its content and hands over one [`TestCase`] at a time, so a
//! report of any size takes little memory. [`JunitWriter`] does the reverse.
//!
//! ```
//! use gantry_results::{Counts, read};
//!
//! let report = r#"<testsuite name="solver">
//!   <testcase name="converges"/>
//!   <testcase name="restarts"><failure message="residual is NaN"/></testcase>
//! </testsuite>"#;
//!
//! let mut counts = Counts::default();
//! read(report.as_bytes(), |case| counts.add(case.status))?;
//! assert_eq!(counts.to_string(), "1 passed, 1 failed, 0 skipped");
//! # Ok::<(), gantry_results::Error>(())
//! ```
//!
//! To say why something failed, [`first_error`] reads a build's log, [`explain_test`] a test's
//! output, and [`machine_fault`] tells the machine's faults from the code's. [`Inspector`] reads
//! a test's whole output, to check the exit code against what its framework and sanitizers say.
//!
//! [`WarningReader`] finds a build's warnings, [`read_cobertura`] reads coverage, and
//! [`read_benchmarks`] the times of Google Benchmark.

mod build_log;
mod case;
mod coverage;
mod diagnostic;
mod error;
mod machine;
mod report;
mod test_output;
mod writer;

#[doc(hidden)]
pub use build_log::is_third_party;
pub use build_log::{Warning, WarningReader, first_error};
pub use case::{Counts, Status, TestCase};
pub use coverage::{Coverage, LineCounts};
pub use diagnostic::{Diagnostic, Location};
pub use error::Error;
pub use machine::{MachineFault, machine_fault};
pub use report::{Format, Measurement, read, read_benchmarks, read_cobertura, read_file};
pub use test_output::{FailedCase, Framework, Inspection, Inspector, TestFailure, explain_test};
pub use writer::JunitWriter;

/// Removes a terminal's colour, cursor and hyperlink sequences.
///
/// ```
/// assert_eq!(gantry_results::without_escapes("\x1b[31merror\x1b[0m: no"), "error: no");
/// ```
pub fn without_escapes(text: &str) -> std::borrow::Cow<'_, str> {
    gantry_bytes::text::without_escapes(text)
}
