//! Orders and counts a run's failures for a CI host, which has room for only a few.

use gantry_pipeline::record::{Failure, Run, StageRecord};

/// Each stage's first failure, then each one's second, so that no stage crowds out another.
/// Advisory stages come last.
pub(super) fn ranked(run: &Run) -> Vec<(&StageRecord, &Failure)> {
    let mut failures = Vec::new();
    for stage in run.stages.iter().chain(&run.hooks) {
        if !stage.verdict.is_failure() {
            continue;
        }
        for (position, failure) in stage.failures.iter().enumerate() {
            failures.push((position, stage, failure));
        }
    }
    failures.sort_by_key(|(position, stage, _)| (stage.optional, *position));
    failures.into_iter().map(|(_, stage, failure)| (stage, failure)).collect()
}

/// How many steps and tests failed. It can exceed [`ranked`], since a record explains only a
/// limited number of failed tests.
pub(super) fn count(run: &Run) -> usize {
    let explained = ranked(run);
    let failed_steps = explained.iter().filter(|(_, failure)| failure.test.is_none()).count();
    explained.len().max(failed_steps + run.tests.failed as usize)
}
