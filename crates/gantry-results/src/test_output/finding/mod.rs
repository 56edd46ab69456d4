//! Recognises what sanitizers, language runtimes and MPI launchers print as a test goes wrong.
//!
//! [`all`] describes the findings in lines that are all at hand, and [`Watch`] follows a stream.
//! What test frameworks print is left to `framework`.

mod checker;
pub(super) mod home_made;
pub(super) mod launcher;
mod runtime;
mod sanitizer;
mod watch;

pub(super) use watch::Watch;

use super::line::Line;
use crate::diagnostic::Diagnostic;

const MOST_FINDINGS: usize = 1000;

/// A line with none of these words starts no finding.
pub(super) fn words() -> Vec<&'static str> {
    [sanitizer::WORDS, runtime::WORDS, launcher::WORDS, &checker::words()].concat()
}

/// The first findings of sanitizers and runtimes, each with the index of its line.
///
/// `texts` are the texts of `lines`.
pub(super) fn all(lines: &[Line<'_>], texts: &[&str]) -> Vec<(usize, Diagnostic)> {
    let mut tally = watch::Tally::default();
    for line in lines.iter().filter(|line| !line.is_quoted()) {
        tally.read(line.text);
    }
    let checker_has_errors = tally.checker_with_errors().is_some();

    let mut findings = Vec::new();
    // A tool's summary line is used only if no full report is found.
    let mut summary = None;
    for (index, line) in lines.iter().enumerate() {
        // What a death test's child printed is part of that case's own message.
        if line.is_quoted() {
            continue;
        }
        let rest = &texts[index..];
        let mut finding = sanitizer::report(rest).or_else(|| runtime::report(rest));
        if finding.is_none() && checker_has_errors {
            finding = checker::report(rest);
        }
        if let Some(finding) = finding {
            findings.push((index, finding));
        } else if summary.is_none() {
            let from_summary =
                sanitizer::from_summary(line.text).or_else(|| checker::from_summary(line.text));
            summary = from_summary.map(|finding| (index, finding));
        }
        if findings.len() == MOST_FINDINGS {
            break;
        }
    }
    if findings.is_empty() {
        findings.extend(summary);
    }
    findings
}
