//! Turns each event, report and error of a running stage into a part of its record.

use std::sync::Arc;
use std::time::Duration;

use gantry_cmake::supervisor::Half;
use gantry_cmake::{BuiltDependency, Report};
use gantry_exec::{Cmd, Event};
use gantry_results::{Counts, Status, TestCase, Warning};
use gantry_toolchain::Tool;

use crate::define::Skipped;
use crate::engine::judge::Facts;
use crate::engine::{RunState, Update, benchmarks};
use crate::record::{
    Activity, Case, Checkout, Failure, Fault, Log, MAIN_TREE, SeenWarnings, Span, StageRecord,
    Step, ToolRecord, blame, blame_cmake, now,
};
use crate::select::ResolvedStage;
use crate::store::Baselines;

/// How many of a stage's failures its record explains.
const EXPLAINED_FAILURES: usize = 200;
/// How many denied warnings each become a failure. The record lists more.
const EXPLAINED_WARNINGS: usize = 20;

/// What a stage's journal holds so far.
pub(super) struct Entries {
    pub(super) run: Arc<RunState>,
    pub(super) stage: Arc<ResolvedStage>,
    pub(super) record: StageRecord,
    pub(super) facts: Facts,
    pub(super) log: Log,
    /// The errors recorded so far, so that one returned by the function is not recorded twice.
    pub(super) seen_errors: Vec<String>,
    pub(super) seen_warnings: SeenWarnings,
    /// The benchmarks' new baselines, which hold only if the stage ends well.
    pub(super) renewed: Vec<Baselines>,
}

impl Entries {
    fn hide(&self, text: &str) -> String {
        self.run.secrets.hide(text)
    }

    fn tell(&self, update: Update<'_>) {
        self.run.tell(self.stage.name(), update);
    }

    pub(super) fn add_event(&mut self, event: Event<'_>) {
        match event {
            Event::Output(bytes) => self.log.write(bytes),
            Event::Started(cmd) => {
                self.tell(Update::Step(&self.hide(&cmd.get_title())));
                self.log.start_step(&cmd.to_string());
            }
            Event::Finished { cmd, elapsed, failure, .. } => self.add_step(cmd, elapsed, failure),
            Event::Note(text) => self.log.say(text),
            Event::Warning(text) => {
                self.log.say(&format!("warning: {text}"));
                self.record.warnings.push(self.hide(text));
            }
            Event::Progress { done, total } => self.tell(Update::Progress(done, total)),
            Event::Waiting(what) => self.tell(Update::Waiting(what)),
            Event::Waited { what, elapsed, .. } => {
                self.add_span(Activity::Waiting, what, now() - elapsed.as_secs_f64());
            }
            _ => {}
        }
    }

    pub(super) fn add_span(&mut self, activity: Activity, subject: &str, started: f64) {
        let subject = self.hide(subject);
        let host = self.record.host.clone();
        let seconds = (now() - started).max(0.0);
        self.record.timeline.push(Span { activity, subject, host, started, seconds });
    }

    fn add_step(&mut self, cmd: &Cmd, elapsed: Duration, error: Option<&gantry_exec::Error>) {
        self.log.end_line();
        let title = self.hide(&cmd.get_title());
        if let Some(error) = error {
            let failure = Checkout(&self.stage.source).explain_step(&title, error, &self.log);
            self.seen_errors.push(error.to_string());
            self.add_failure(failure);
        }
        self.record.steps.push(Step {
            title,
            command: self.hide(&cmd.to_string()),
            started: now() - elapsed.as_secs_f64(),
            seconds: elapsed.as_secs_f64(),
            failed: error.is_some(),
        });
    }

    pub(super) fn add_report(&mut self, tree: &str, report: Report<'_>) {
        match report {
            Report::Opened(_) => self.facts.trees.push(tree.to_owned()),
            Report::Incremental => self.facts.is_incremental = true,
            Report::Tool(tool) => self.add_tool(tool),
            Report::Dependency(built) => self.add_dependency(built),
            Report::Mpi(mpi) => self.add_mpi(mpi),
            Report::Ccache(stats) => self.record.ccache.get_or_insert_default().add(stats),
            Report::Slowest(units) => self.record.slowest_units.extend_from_slice(units),
            Report::OwnWarning(warning) => self.add_warning(warning, true),
            Report::OtherWarning(warning) => self.add_warning(warning, false),
            Report::Measured(measured) => {
                let record = &mut self.record;
                self.renewed.extend(benchmarks::compare(
                    &self.run,
                    &self.stage,
                    tree,
                    measured,
                    record,
                ));
            }
            Report::Test(test) => {
                self.add_test(Some(tree), &test.case, test.flaky, test.inner_cases)
            }
            Report::Sharded(step) => {
                if let Some(part) = &mut self.record.part {
                    part.steps.push(step.clone());
                }
            }
            // The job that tests runs it, or says that it did not.
            Report::NotRun(_) if self.stage.part.half == Some(Half::Build) => {}
            Report::NotRun(what) => self.record.not_run.push(format!("{what} ({tree})")),
            Report::Withdrawn => self.withdraw_failed_step(),
            Report::Failed(error @ gantry_cmake::Error::Dependency { name, cause, .. }) => {
                self.add_dependency_error(name, cause);
                self.seen_errors.push(error.to_string());
            }
            Report::Failed(error @ gantry_cmake::Error::Warning(first)) => {
                self.add_denied_warnings(tree, first);
                self.seen_errors.push(error.to_string());
            }
            Report::Failed(error @ gantry_cmake::Error::Benchmark { target, why, .. }) => {
                self.add_failure(Failure::new(&format!("benchmark {target}"), why, Fault::Code));
                self.seen_errors.push(error.to_string());
            }
            Report::Failed(error) => self.add_tree_error(tree, error),
            _ => {}
        }
    }

    /// Forgets that the latest step failed. Its output stays in the log.
    fn withdraw_failed_step(&mut self) {
        let Some(step) = self.record.steps.last_mut().filter(|step| step.failed) else { return };
        step.failed = false;
        self.record.failures.pop_if(|failure| failure.title == step.title);
        self.seen_errors.pop();
    }

    fn add_warning(&mut self, warning: &Warning, is_own: bool) {
        if self.seen_warnings.is_new(warning) {
            let warning = self.without_secrets(warning);
            self.record.build_warnings.add(warning, is_own);
        }
    }

    fn without_secrets(&self, warning: &Warning) -> Warning {
        let mut warning = warning.clone();
        for text in [&mut warning.message, &mut warning.location.file] {
            *text = self.hide(text);
        }
        warning.check = warning.check.map(|check| self.hide(&check));
        warning
    }

    /// Makes failures of the tree's `first` warning, and of those that the stage has had since.
    fn add_denied_warnings(&mut self, tree: &str, first: &Warning) {
        let first = self.without_secrets(first);
        let own = &self.record.build_warnings.own;
        let later = own.iter().skip_while(|warning| **warning != first).skip(1);
        let denied = Vec::from_iter([&first].into_iter().chain(later).take(EXPLAINED_WARNINGS));
        // A build that is not CMake's has no tree.
        let tree = Some(tree).filter(|name| !name.is_empty());
        let title = tree.map_or("warning".to_owned(), |tree| format!("warning in {tree}"));
        let checkout = Checkout(&self.stage.source);
        let failures = Vec::from_iter(denied.iter().map(|it| checkout.explain_warning(&title, it)));
        for failure in failures {
            self.add_failure(Failure { tree: tree.map(str::to_owned), ..failure });
        }
    }

    fn add_tool(&mut self, tool: &Tool) {
        let tool = ToolRecord {
            kind: tool.kind.to_string(),
            version: tool.version.map(|version| version.to_string()),
            path: tool.path.clone(),
        };
        if !self.record.tools.contains(&tool) {
            self.record.tools.push(tool);
        }
    }

    fn add_mpi(&mut self, mpi: &gantry_toolchain::Mpi) {
        let kind = mpi.kind.to_string();
        let version = mpi.version.map(|version| version.to_string());
        // One MPI is known by its launcher to the stage, and by a wrapper to each tree.
        if !self.record.tools.iter().any(|tool| tool.kind == kind && tool.version == version) {
            self.record.tools.push(ToolRecord { kind, version, path: mpi.path.clone() });
        }
    }

    fn add_dependency(&mut self, built: &BuiltDependency) {
        if self
            .record
            .dependencies
            .iter()
            .all(|known| known.name != built.name || known.prefix != built.prefix)
        {
            let mut built = built.clone();
            built.origin = self.hide(&built.origin);
            self.record.dependencies.push(built);
        }
    }

    /// Says that the failure is not the project's, and keeps a repeat from being narrowed to it.
    fn add_dependency_error(&mut self, name: &str, cause: &gantry_cmake::Error) {
        self.add_tree_error(&format!("dependency-{name}"), cause);
        if let Some(failure) = self.record.failures.last_mut() {
            failure.message = format!("in the dependency {name}: {}", failure.message);
            failure.dependency = Some(name.to_owned());
            failure.tree = None;
            failure.target = None;
        }
    }

    fn add_tree_error(&mut self, tree: &str, error: &gantry_cmake::Error) {
        use gantry_cmake::Error::{
            Exec, Io, MachineLacks, Refused, TestsFailed, Toolchain, UnknownTarget,
        };

        let text = error.to_string();
        // A failed command is the latest failure already, and only lacks what the tree knows.
        if let Some(latest) = self.record.failures.last_mut() {
            if matches!(error, Exec(_)) && self.seen_errors.last() == Some(&text) {
                latest.tree = Some(tree.to_owned());
                return;
            }
            if matches!(error, UnknownTarget(_)) {
                *latest = Failure::new(&latest.title, &text, Fault::Usage);
                self.seen_errors.push(text);
                return;
            }
        }
        let is_of_tests =
            !matches!(error, Exec(_) | Io { .. } | MachineLacks(_) | Refused(_) | Toolchain(_));
        if is_of_tests && let Some(step) = self.record.steps.last_mut() {
            step.failed = true;
        }
        // Each failed test has a failure of its own.
        if !matches!(error, TestsFailed(_)) {
            let title = format!("{} {tree}", if is_of_tests { "test" } else { "prepare" });
            let mut failure = Failure::new(&title, &text, blame_cmake(error));
            failure.tree = Some(tree.to_owned());
            self.seen_errors.push(text);
            self.add_failure(failure);
        }
    }

    pub(super) fn add_test(
        &mut self,
        tree: Option<&str>,
        test: &TestCase,
        flaky: bool,
        inner_cases: Counts,
    ) {
        // In the tree that the user chose, CTest has applied the filter.
        if let Some(narrowing) = &self.facts.narrowing
            && narrowing.tests.is_some()
            && tree == Some(&narrowing.tree)
        {
            self.facts.ran_chosen_test = true;
        }
        let case = Case {
            suite: self.hide(tree.unwrap_or(&test.suite)),
            name: self.hide(&test.name),
            status: test.status,
            seconds: test.duration.as_secs_f64(),
            flaky,
            inner_cases: (inner_cases.total > 0).then_some(inner_cases),
            message: test.message.as_deref().map(|message| self.hide(message)),
        };
        let mut for_junit = TestCase::new(self.junit_class(&case.suite), &case.name, case.status);
        for_junit.duration = test.duration;
        for_junit.message.clone_from(&case.message);
        for_junit.output = self.hide(&test.output);

        if case.status == Status::Failed {
            let mut failure = Checkout(&self.stage.source).explain_test(&for_junit);
            failure.tree = tree.map(str::to_owned);
            for_junit.message = Some(failure.headline());
            self.add_failure_of_test(failure);
        } else if let Some(message) = &case.message
            && (flaky || message.starts_with("known failure"))
        {
            self.record.warnings.push(format!("{}: {message}", case.name));
        }
        self.run.junit.add(&for_junit);
        self.record.tests.add(case.status);
        self.record.inner_cases += inner_cases;
        self.record.cases.push(case);
    }

    /// Hosts keep one test of each class and name, so the class names the configuration.
    fn junit_class(&self, suite: &str) -> String {
        if suite.is_empty() || suite == MAIN_TREE {
            return self.stage.name().to_owned();
        }
        format!("{}/{suite}", self.stage.name())
    }

    pub(super) fn add_error(&mut self, title: &str, error: &anyhow::Error) {
        if let Some(Skipped(reason)) = error.downcast_ref() {
            self.facts.skip_reason = Some(self.hide(reason));
            return;
        }
        if !self.is_unreported(error) {
            return;
        }
        // A module or script that failed is the latest failure already, as a command like any other.
        if let Some(gantry_toolchain::Error::Environment { step, output, .. }) =
            error.downcast_ref()
            && let Some(latest) = self.record.failures.last_mut()
            && latest.title == *step
        {
            latest.message = self.run.secrets.hide(output.lines().last().unwrap_or(step));
            latest.fault = Fault::Machine;
            return;
        }
        let message = format!("{error:#}");
        let mut failure = Failure::new(title, &message, blame(error));
        if failure.fault == Fault::Code {
            failure.suspect_machine(&message);
        }
        self.log.say(&format!("error: {message}"));
        self.seen_errors.push(error.to_string());
        self.add_failure(failure);
    }

    /// Whether the record does not yet show what `error` is about.
    fn is_unreported(&self, error: &anyhow::Error) -> bool {
        match error.downcast_ref() {
            Some(gantry_cmake::Error::Narrowed) => {
                self.record.not_run.is_empty() && self.stage.part.half != Some(Half::Build)
            }
            Some(gantry_cmake::Error::TestsFailed(_)) => self.record.tests.failed == 0,
            _ => !error.chain().any(|cause| self.seen_errors.contains(&cause.to_string())),
        }
    }

    /// Adds a test's failure, unless an earlier one has the same finding of a sanitizer.
    fn add_failure_of_test(&mut self, failure: Failure) {
        if failure.finding.is_some() {
            for known in &mut self.record.failures {
                if known.finding == failure.finding && known.tree == failure.tree {
                    known.also_in.push(failure.title);
                    return;
                }
            }
        }
        self.add_failure(failure);
    }

    fn add_failure(&mut self, mut failure: Failure) {
        if self.record.failures.len() < EXPLAINED_FAILURES {
            failure.message = self.hide(&failure.message);
            self.record.failures.push(failure);
        }
    }
}
