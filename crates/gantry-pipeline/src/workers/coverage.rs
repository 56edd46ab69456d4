//! Gathers a stage's coverage once its function has returned. `engine` holds it against the minimums.

use gantry_results::Coverage;

use crate::define::{Context, Reporter};
use crate::engine::Journal;
use crate::record::{CoverageRecord, Lines};
use crate::select::{Repository, ResolvedStage};

/// Adds the coverage to the record, if the stage measures it and has come through its tests.
pub(super) fn gather(stage: &ResolvedStage, cx: &Context, journal: &Journal) {
    let overrides = &stage.overrides;
    if !overrides.coverage || overrides.build_only || cx.cancel().check().is_err() {
        return;
    }
    // `--coverage` may be given to a whole pipeline, whose other stages have trees.
    let has_nothing_to_count = stage.traits().coverage.is_none() && !journal.has_trees();
    if has_nothing_to_count || !journal.has_only_failed_tests() {
        return;
    }
    let files = match cx.workspace.coverage() {
        Ok(files) => files,
        Err(error) => return journal.error("coverage", &error.into()),
    };
    let minimums = stage.traits().coverage.unwrap_or_default();
    let mut changed = None;
    if minimums.are_set() {
        match changed_lines(stage, cx, &files) {
            Ok(lines) => changed = Some(lines),
            Err(why) if minimums.of_changes.is_some() => {
                let what = format!("the minimum of coverage for changed lines, since {why}");
                journal.amend(|record| record.not_run.push(what));
            }
            Err(_) => {}
        }
    }
    let minimum = minimums.of_all;
    let minimum_of_changes = minimums.of_changes;
    let coverage = CoverageRecord { files, changed, minimum, minimum_of_changes };
    journal.amend(|record| record.coverage = Some(coverage));
}

fn changed_lines(stage: &ResolvedStage, cx: &Context, code: &Coverage) -> Result<Lines, String> {
    let repository = Repository::around(&stage.source, cx.cancel())?;
    let base = match stage.base_for_coverage() {
        Some(base) => base,
        None => repository.find_branch(&stage.primary_branches)?,
    };
    repository.changed_lines(&base, code)
}
