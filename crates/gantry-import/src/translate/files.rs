//! Translates the steps that collect files by pattern: test reports and artifacts.

use super::actions::Action;
use super::body::Translator;
use super::{Obstacle, Outcome};
use crate::model::Step;
use crate::paths::holds;

impl Translator<'_> {
    /// Drops a step that reads reports only if Gantry has judged every test that could be in them.
    pub(super) fn reports(
        &mut self,
        patterns: &[String],
        is_ctest: bool,
        may_be_missing: bool,
        step: &Step,
    ) -> Outcome<Option<Action>> {
        let trees = &self.places.trees;
        // Any command but CTest's may write a report of failed tests, and still succeed.
        let has_other_writers = !self.traces.names.is_empty()
            || trees.iter().any(|tree| tree.progress.has_other_targets);
        let is_covered = |pattern: &String| {
            // A report that CTest did not write is a test's own, and may say more than its exit code.
            let mut tested = trees
                .iter()
                .filter(|tree| tree.progress.is_tested && (is_ctest || tree.progress.writes_junit));
            match tested.clone().find(|tree| holds(&tree.dir, pattern)) {
                Some(_) => is_ctest || !has_other_writers,
                None if is_ctest => !self.traces.names.contains("ctest") && tested.next().is_some(),
                None => !has_other_writers && tested.next().is_some(),
            }
        };
        if patterns.iter().all(is_covered) {
            self.notes.add(
                step.origin.line,
                "`junit` and `xunit` are dropped: Gantry reads CTest's results itself",
            );
            return Ok(None);
        }
        Ok(Some(Action::RecordReports {
            patterns: self.relocate_patterns(patterns)?,
            may_be_missing,
        }))
    }

    /// Jenkins fails a build with no artifacts, where Gantry alone would only warn.
    pub(super) fn artifacts(
        &mut self,
        patterns: &[String],
        may_be_missing: bool,
    ) -> Outcome<Option<Action>> {
        let patterns = self.relocate_patterns(patterns)?;
        for pattern in &patterns {
            if !self.artifacts.contains(pattern) {
                self.artifacts.push(pattern.clone());
            }
        }
        Ok((!may_be_missing).then_some(Action::ExpectFiles(patterns)))
    }

    /// Gantry tries a pattern in the stage's folder and in the checkout.
    fn relocate_patterns(&self, patterns: &[String]) -> Outcome<Vec<String>> {
        let mut relocated = Vec::new();
        for pattern in patterns {
            if let Some(moved) = self.places.in_folder(pattern)? {
                relocated.push(moved);
                continue;
            }
            let start = pattern.split('*').next().unwrap_or_default();
            let is_anywhere = pattern.strip_prefix("**/").is_some_and(|rest| !rest.contains('/'));
            let reaches_folders = pattern.contains('/') || pattern.contains("**");
            if !is_anywhere
                && reaches_folders
                && self.places.moved().iter().any(|it| it.starts_with(start))
            {
                return Err(Obstacle("a pattern may match files in a build folder"));
            }
            relocated.push(pattern.clone());
        }
        Ok(relocated)
    }
}
