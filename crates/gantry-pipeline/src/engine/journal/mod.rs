//! Gathers everything that happens in one running stage, into its record, its log and `junit.xml`.
//!
//! It hears every command and every test, so a stage's function cannot hide a failure by ignoring
//! it. What it all adds up to is left to `judge`.

mod entries;

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use gantry_cmake::supervisor::Half;
use gantry_cmake::{BuiltDependency, Report};
use gantry_exec::support::AtPath;
use gantry_exec::{Event, Interrupt};
use gantry_results::{Counts, TestCase};

use self::entries::Entries;
use super::judge::Facts;
use super::{Ending, RunState, Update, benchmarks};
use crate::define::Reporter;
use crate::error::Error;
use crate::record::{
    Activity, Log, PartRecord, SeenWarnings, StageRecord, ToolRecord, host_name, now,
};
use crate::select::{Part, ResolvedStage};

/// The journal of one stage, which its function may write to from any thread.
pub(crate) struct Journal {
    run: Arc<RunState>,
    /// It is gone once the stage has ended. A function that never returned may still be talking.
    entries: Mutex<Option<Entries>>,
}

/// What the end of a split stage needs to know about it.
pub(crate) struct SoFar {
    pub(crate) tools: Vec<ToolRecord>,
    pub(crate) dependencies: Vec<BuiltDependency>,
    pub(crate) is_incremental: bool,
    pub(crate) is_skipped: bool,
}

impl Journal {
    /// Starts the stage's record and its log.
    pub(crate) fn open(run: &Arc<RunState>, stage: &Arc<ResolvedStage>) -> Result<Self, Error> {
        let log_name = stage.log();
        let path = run.out.join(&log_name);
        let observed = Arc::clone(run);
        let name = stage.name().to_owned();
        let show = move |lines: &[u8]| observed.tell(&name, Update::Lines(lines));
        let log = Log::create(&path, run.secrets.clone(), Box::new(show)).at(&path)?;
        let part = PartRecord {
            is_build: stage.part.half == Some(Half::Build),
            shard: stage.part.shard,
            needs_no_tests: stage.traits().no_tests,
            is_narrowed: stage.overrides.narrowing.is_some(),
            ..PartRecord::default()
        };
        let record = StageRecord {
            part: if stage.part == Part::default() { None } else { Some(part) },
            started: now(),
            host: host_name(),
            log: Some(log_name),
            ..StageRecord::named(stage.name())
        };
        let facts = Facts {
            needs_no_tests: stage.traits().no_tests,
            narrowing: stage.overrides.narrowing.clone(),
            flags_for_trees: stage.flags_for_trees(),
            wanted_benchmarks: stage.wanted_benchmarks(),
            ..Facts::default()
        };
        let entries = Entries {
            run: Arc::clone(run),
            stage: Arc::clone(stage),
            record,
            facts,
            log,
            seen_errors: Vec::new(),
            seen_warnings: SeenWarnings::default(),
            renewed: Vec::new(),
        };
        Ok(Self { run: Arc::clone(run), entries: Mutex::new(Some(entries)) })
    }

    fn lock(&self) -> MutexGuard<'_, Option<Entries>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self, change: impl FnOnce(&mut Entries)) {
        if let Some(entries) = self.lock().as_mut() {
            change(entries);
        }
    }

    /// Adds to the record what setting the stage up has found.
    pub(crate) fn amend(&self, change: impl FnOnce(&mut StageRecord)) {
        self.write(|entries| change(&mut entries.record));
    }

    /// Adds to the record of the part, if the stage runs as one.
    pub(crate) fn amend_part(&self, change: impl FnOnce(&mut PartRecord)) {
        self.write(|entries| entries.record.part.as_mut().map_or((), change));
    }

    /// Adds a span that ends now.
    pub(crate) fn span(&self, activity: Activity, subject: &str, started: f64) {
        self.write(|entries| entries.add_span(activity, subject, started));
    }

    /// Does `work` that builds, and adds its span.
    pub(crate) fn building<T>(&self, title: &str, work: impl FnOnce() -> T) -> T {
        let started = now();
        let outcome = work();
        self.write(|entries| {
            // A build's wait for a core comes first, and has a span of its own.
            let waits =
                entries.record.timeline.iter().filter(|it| it.activity == Activity::Waiting);
            let started = waits.map(|wait| wait.started + wait.seconds).fold(started, f64::max);
            entries.add_span(Activity::Building, title, started);
        });
        outcome
    }

    /// Takes the error with this text for no failure, should the stage's function return it.
    pub(crate) fn expect_error(&self, text: &str) {
        self.write(|entries| entries.seen_errors.push(text.to_owned()));
    }

    /// Reads the record so far, unless the stage has failed or ended.
    pub(crate) fn so_far(&self) -> Option<SoFar> {
        let entries = self.lock();
        let Entries { record, facts, .. } = entries.as_ref()?;
        if !record.failures.is_empty() {
            return None;
        }
        Some(SoFar {
            tools: record.tools.clone(),
            dependencies: record.dependencies.clone(),
            is_incremental: facts.is_incremental,
            is_skipped: facts.skip_reason.is_some(),
        })
    }

    /// Whether the stage has begun a CMake tree.
    pub(crate) fn has_trees(&self) -> bool {
        self.lock().as_ref().is_some_and(|entries| !entries.facts.trees.is_empty())
    }

    /// Whether the stage has not skipped itself, and nothing has failed in it but tests.
    pub(crate) fn has_only_failed_tests(&self) -> bool {
        let entries = self.lock();
        let Some(Entries { record, facts, .. }) = entries.as_ref() else { return false };
        facts.skip_reason.is_none() && record.failures.iter().all(|it| it.test.is_some())
    }

    /// Takes an event of one of the stage's commands.
    pub(crate) fn event(&self, event: Event<'_>) {
        self.write(|entries| entries.add_event(event));
    }

    /// Ends the journal, unless it has ended already. Whatever the stage says afterwards is dropped.
    pub(crate) fn close(&self, interrupt: Option<Interrupt>) -> Option<(StageRecord, Ending)> {
        let Entries { mut record, mut facts, mut log, renewed, .. } = self.lock().take()?;
        if interrupt.is_none() {
            benchmarks::save_unless_failed(&renewed, &mut record);
        }
        log.end_line();
        facts.log_problem = log.problem();
        facts.interrupt = interrupt;
        record.build_warnings.sort();
        record.seconds = now() - record.started;
        Some((record, Ending::Ran(facts)))
    }
}

impl Reporter for Journal {
    fn report(&self, tree: &str, report: Report<'_>) {
        self.write(|entries| entries.add_report(tree, report));
    }

    fn test(&self, case: &TestCase, flaky: bool) {
        self.write(|entries| entries.add_test(None, case, flaky, Counts::default()));
    }

    fn chosen_test_ran(&self) {
        self.write(|entries| entries.facts.ran_chosen_test = true);
    }

    fn error(&self, title: &str, error: &anyhow::Error) {
        self.write(|entries| entries.add_error(title, error));
    }

    fn out(&self) -> &Path {
        &self.run.out
    }
}
