//! Decides which stages their conditions leave out. Nothing else does.
//!
//! A run, its plan and `doctor` ask here. On a CI host the first job asks, and writes the answer as a
//! record that the later jobs obey and the merge counts, so that no two jobs can disagree.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::Selection;
use super::changes::{Entry, Repository};
use crate::config::{Cause, Request};
use crate::define::{Clause, Condition, Pattern, Pipeline, name_matches};
use crate::error::Error;
use crate::record::Run;

/// The files that say what every stage does, from the top of the repository.
const PIPELINE_FILES: [&str; 11] = [
    "xtask/**",
    ".cargo/**",
    "Cargo.toml",
    "Cargo.lock",
    "rust-toolchain*",
    "gantry.toml",
    "ci/hosts.toml",
    ".gitmodules",
    ".github/workflows/**",
    "*.gitlab-ci.yml",
    "*Jenkinsfile",
];

/// What the conditions of a run's stages amount to.
#[doc(hidden)]
#[derive(Debug, Clone, Default)]
pub struct Decision {
    /// The stages that do not run, each with the reason.
    pub left_out: BTreeMap<String, String>,
    /// Why no stage is left out for its paths, although there was a base to compare with.
    pub note: Option<String>,
    /// The patterns that look like mistakes, by the name of their stage.
    pub warnings: BTreeMap<String, BTreeSet<String>>,
}

impl Decision {
    /// The note and the warnings, as lines for a person.
    pub fn notices(&self) -> Vec<String> {
        let mut lines = Vec::from_iter(self.note.clone());
        for (stage, warnings) in &self.warnings {
            lines.extend(warnings.iter().map(|warning| format!("warning: {stage}: {warning}")));
        }
        lines
    }
}

impl Selection {
    /// Says which of the selected stages do not run. It starts git only if a stage names paths.
    ///
    /// # Errors
    ///
    /// It fails if the request names a decision that is missing or of another run.
    #[doc(hidden)]
    pub fn decide(&self, request: &Request) -> Result<Decision, Error> {
        if let Some(dir) = &request.decided {
            return self.read_decision(dir, request);
        }
        let mut decision = Decision::default();
        // The run that submitted this job has decided.
        if request.job_of.is_some() || !self.pipeline.has_conditions() {
            return Ok(decision);
        }
        let changes = self.find_changes(request, &mut decision);
        let mut used = BTreeSet::new();
        // An input comes before its users, so going backwards finds its own inputs in turn.
        for stage in self.resolve(request).iter().rev() {
            if self.is_off_schedule(stage) {
                continue;
            }
            let name = stage.name();
            let is_asked_for = self.is_named(stage) && request.changed_since.is_none();
            let is_only_an_input = !self.is_whole && !self.is_named(stage);
            let reason = match &stage.traits().condition {
                _ if is_asked_for || used.contains(name) => None,
                _ if is_only_an_input => Some("no stage that runs uses its output".to_owned()),
                Some(condition) => why_not(condition, request, changes.as_deref()),
                None => None,
            };
            match reason {
                Some(reason) => _ = decision.left_out.insert(name.to_owned(), reason),
                None => used.extend(stage.traits().inputs.clone()),
            }
        }
        Ok(decision)
    }

    pub(super) fn read_decision(&self, dir: &Path, request: &Request) -> Result<Decision, Error> {
        let record = Run::read(dir)?;
        // A dry run does not look for its commit.
        let commit = &request.origin.commit;
        if record.pipeline != self.pipeline.name
            || (commit.is_some() && *commit != record.origin.commit)
        {
            return Err(Error::Input(format!(
                "--decided {} is of another pipeline or commit: give what `decide` wrote for this run",
                dir.display()
            )));
        }
        let mut decision = Decision::default();
        for stage in record.stages.into_iter().filter(|stage| stage.skipped) {
            decision.left_out.insert(stage.name, stage.reason.unwrap_or_default());
        }
        Ok(decision)
    }

    /// The files that have changed, or `None` if any may have.
    fn find_changes(&self, request: &Request, decision: &mut Decision) -> Option<Vec<Entry>> {
        if !self.pipeline.clauses().any(|clause| matches!(clause, Clause::Changed { .. })) {
            return None;
        }
        let repository = Repository::around(&request.source_of(&self.pipeline), &request.cancel);
        if let Ok(repository) = &repository
            && let Ok(files) = repository.files()
        {
            decision.warnings = self.idle_patterns(&files);
        }
        let base = request.base()?;
        match repository.and_then(|repository| self.changes_since(base, &repository, request)) {
            Ok(changes) => Some(changes),
            Err(why) => {
                decision.note = Some(format!("every path counts as changed: {why}"));
                None
            }
        }
    }

    fn changes_since(
        &self,
        base: &str,
        repository: &Repository,
        request: &Request,
    ) -> Result<Vec<Entry>, String> {
        // A fork is another repository too, but it is the one that the host's base is for.
        if request.changed_since.is_none() && !request.untrusted && !repository.holds(&request.root)
        {
            return Err("the checkout is in another repository than the pipeline".to_owned());
        }
        // A branch that was moved to a commit of the default branch has changed all the same.
        if request.changed_since.is_none() && repository.is_within(base) {
            return Err(format!("the commit is already part of `{base}`"));
        }
        let changes = repository.changes_since(base, !request.occasion.is_for_other_jobs)?;
        for pattern in request.files_that_define(&self.pipeline) {
            if let Some(entry) = changes.iter().find(|it| it.may_match(&Pattern::new(&pattern))) {
                return Err(format!("{} is part of the pipeline, and has changed", entry.path));
            }
        }
        Ok(changes)
    }

    /// Warns of each pattern that no file matches, since a typo would skip its stage for ever.
    fn idle_patterns(&self, files: &[Entry]) -> BTreeMap<String, BTreeSet<String>> {
        let mut warnings: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for stage in self.stages().map(|stage| &stage.traits) {
            for clause in stage.condition.iter().flat_map(Condition::alternatives).flatten() {
                let Clause::Changed { paths, except } = clause else { continue };
                for text in paths.iter().chain(except) {
                    let pattern = Pattern::new(text);
                    if !files.iter().any(|file| pattern.covers(&file.path) || file.may_hold(text)) {
                        let warning =
                            format!("the pattern `{text}` matches no file of the checkout");
                        warnings.entry(stage.name.clone()).or_default().insert(warning);
                    }
                }
            }
        }
        warnings
    }
}

/// Why `condition` is known not to hold, if it is.
fn why_not(condition: &Condition, request: &Request, changes: Option<&[Entry]>) -> Option<String> {
    let mut reasons = Vec::new();
    for clauses in condition.alternatives() {
        let reason = clauses.iter().find_map(|clause| why_not_clause(clause, request, changes))?;
        if !reasons.contains(&reason) {
            reasons.push(reason);
        }
    }
    Some(reasons.join(", and "))
}

/// Each `?` lets a fact that is unknown pass.
fn why_not_clause(clause: &Clause, request: &Request, changes: Option<&[Entry]>) -> Option<String> {
    let occasion = &request.occasion;
    let cause = if request.scheduled { Some(Cause::Schedule) } else { occasion.cause };
    let (holds, reason) = match clause {
        Clause::Changed { paths, except } => {
            let counts = |entry: &Entry| {
                paths.iter().any(|pattern| entry.may_match(&Pattern::new(pattern)))
                    && !except.iter().any(|pattern| Pattern::new(pattern).covers(&entry.path))
            };
            let mut reason = format!("nothing has changed in {}", paths.join(" or "));
            if !except.is_empty() {
                reason += &format!(" outside {}", except.join(" and "));
            }
            (changes?.iter().any(counts), reason)
        }
        Clause::Branch(patterns) => {
            let reason = format!("the run is not of the branch {}", patterns.join(" or "));
            (any_matches(patterns, occasion.branches.as_ref()?), reason)
        }
        Clause::Tag(patterns) => {
            let reason = format!("the run is not of the tag {}", patterns.join(" or "));
            (any_matches(patterns, occasion.tags.as_ref()?), reason)
        }
        Clause::Schedule => (cause? == Cause::Schedule, "no schedule started the run".to_owned()),
        Clause::ByHand => (cause? == Cause::Hand, "the run was not started by hand".to_owned()),
    };
    if holds { None } else { Some(reason) }
}

fn any_matches(patterns: &[String], names: &[String]) -> bool {
    patterns.iter().any(|pattern| names.iter().any(|name| name_matches(pattern, name)))
}

impl Request {
    /// Patterns for the files whose change counts as a change of every path.
    #[doc(hidden)]
    pub fn files_that_define(&self, pipeline: &Pipeline) -> BTreeSet<String> {
        let mut patterns = BTreeSet::from(PIPELINE_FILES.map(str::to_owned));
        // A fork has its own copy of the site file at the same place in its checkout.
        let site = self.site.path().and_then(|file| std::path::absolute(file).ok());
        for top in [&self.root, &self.source_of(pipeline)] {
            if let Some(Ok(inside)) = site.as_ref().map(|file| file.strip_prefix(top)) {
                patterns.insert(inside.display().to_string());
            }
        }
        for image in pipeline.stages().filter_map(|stage| stage.traits.image.as_ref()) {
            let Some(file) = image.dockerfile_path() else { continue };
            patterns.insert(file.strip_prefix(".").unwrap_or(file).display().to_string());
        }
        patterns
    }
}
