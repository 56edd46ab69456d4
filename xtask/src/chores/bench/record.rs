//! Checks the record of a timed run, so that a run which skipped its work cannot count as fast.

use std::path::Path;

use gantry_ci::anyhow::{Context as _, Result, ensure};
use gantry_ci::pipeline::Request;
use gantry_ci::pipeline::record::{Run, Verdict};

/// Returns the record of the last run on `source`, if exactly that many stages and tests passed.
pub fn expect_passed(source: &Path, stages: usize, tests: usize) -> Result<Run> {
    expect_verdict(Verdict::Passed, source, stages, tests)
}

/// Like [`expect_passed`], but counts the stages that ended with `verdict`.
pub fn expect_verdict(verdict: Verdict, source: &Path, stages: usize, tests: usize) -> Result<Run> {
    let run = Request::new(source).store().last_run(|_| true).context("there is no record")?;
    let matching: Vec<_> = run.stages.iter().filter(|stage| stage.verdict == verdict).collect();
    let passed_tests: usize = matching.iter().map(|stage| stage.tests.passed as usize).sum();
    let seen = (matching.len(), passed_tests);
    ensure!(seen == (stages, tests), "{seen:?} stages and tests passed, not ({stages}, {tests})");
    Ok(run)
}
