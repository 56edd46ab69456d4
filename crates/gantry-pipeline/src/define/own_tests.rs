//! Tests that are not CTest's: a program that writes a report, or cases that the stage judges.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context as _, Result, bail};
use gantry_cmake::Report;
use gantry_exec::support::{AtPath, remove_all};
use gantry_exec::{Cmd, Event, Exit};
use gantry_results::{Counts, Inspector, Status, TestCase, explain_test};
use regex_lite::Regex;

use super::{Context, Reporter};
use crate::error::Error;
use crate::record::MAIN_TREE;

impl Context {
    /// Whether to run the tests of `what`. Under `--build-only` it lists them as not run instead.
    ///
    /// Only CTest's tests are divided among shards, so the first shard runs all others.
    pub fn should_test(&self, what: &str) -> bool {
        self.workspace.reach_tests();
        if self.workspace.shard.is_some_and(|shard| shard.number() > 1) {
            return false;
        }
        if !self.workspace.overrides.build_only {
            return true;
        }
        if let Some(reporter) = &self.reporter {
            reporter.report(what, Report::NotRun("tests"));
        }
        false
    }

    /// The regular expression that the user gave to `--tests`, for a stage that runs tests itself.
    ///
    /// Pass it on to the test program, so that it leaves out the others. Whatever does run counts.
    pub fn test_filter(&self) -> Option<&str> {
        let narrowing = self.workspace.overrides.narrowing.as_ref()?;
        if narrowing.tree != MAIN_TREE {
            return None;
        }
        narrowing.tests.as_deref()
    }

    /// Runs tests that are not CTest's.
    ///
    /// `command` gets a fresh path at which the tests must write a JUnit or GoogleTest report, so
    /// an old report can never be counted. Under `--retries` the whole command is run again, and
    /// its failed tests count as flaky if it then succeeds.
    ///
    /// ```
    /// use gantry_exec::cmd;
    /// use gantry_pipeline::Context;
    ///
    /// fn check(cx: &Context) -> anyhow::Result<()> {
    ///     cx.build(cmd!("make"))?;
    ///     cx.run_tests(|report| cmd!("pytest", "--junit-xml", report))
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// It fails unless the report shows that at least one test passed and none failed. It also
    /// fails if the command prints a finding of a sanitizer or of Valgrind.
    pub fn run_tests(&self, command: impl FnOnce(&Path) -> Cmd) -> Result<()> {
        let report = self.folder().join("report.xml");
        let command = command(&report);
        let title = command.get_title().into_owned();
        if !self.should_test(&title) {
            return Ok(());
        }
        let Some(reporter) = self.reporter.as_deref() else { return Ok(self.run(command)?) };
        let program = Program { cx: self, reporter, command, report: &report };
        let tally = program.run().inspect_err(|error| reporter.error(&title, error))?;
        if tally.counts.failed > 0 {
            return Err(gantry_cmake::Error::TestsFailed(tally.counts).into());
        }
        if tally.has_chosen_test {
            // The user chose these tests, so the stage's later steps must not run.
            reporter.report(&title, Report::NotRun("the steps after the chosen tests"));
            return Err(gantry_cmake::Error::Narrowed.into());
        }
        if self.test_filter().is_some() {
            reporter.report(&title, Report::NotRun("tests"));
        }
        Ok(())
    }

    /// Records a test that the function has judged itself. A failed one makes the stage red.
    pub fn record(&self, case: &TestCase) {
        let Some(reporter) = self.reporter.as_deref() else { return };
        match Tally::new(self, reporter) {
            Ok(mut tally) => tally.add(case, false),
            Err(error) => reporter.error(&case.name, &error),
        }
    }
}

/// Reports tests, and keeps count of them.
struct Tally<'a> {
    reporter: &'a dyn Reporter,
    filter: Option<Regex>,
    counts: Counts,
    /// Whether a test that `--tests` asks for was among them.
    has_chosen_test: bool,
}

impl<'a> Tally<'a> {
    fn new(cx: &Context, reporter: &'a dyn Reporter) -> Result<Self> {
        let filter = cx.test_filter().map(Regex::new).transpose();
        let filter = filter.map_err(|why| Error::Input(format!("--tests: {why}")))?;
        Ok(Self { reporter, filter, counts: Counts::default(), has_chosen_test: false })
    }

    fn add(&mut self, case: &TestCase, flaky: bool) {
        self.counts.add(case.status);
        self.reporter.test(case, flaky);
        if let Some(filter) = &self.filter
            && case.status != Status::Skipped
            && (filter.is_match(&case.name) || filter.is_match(&full_name(case)))
        {
            self.has_chosen_test = true;
            self.reporter.chosen_test_ran();
        }
    }
}

/// A command that runs tests, and the report that it writes.
struct Program<'a> {
    cx: &'a Context,
    reporter: &'a dyn Reporter,
    command: Cmd,
    report: &'a Path,
}

impl<'a> Program<'a> {
    fn run(&self) -> Result<Tally<'a>> {
        let mut tally = Tally::new(self.cx, self.reporter)?;
        let mut failed = Vec::new();
        let first_exit = self.run_once(|case| match case.status {
            Status::Failed => failed.push(case),
            Status::Passed | Status::Skipped => tally.add(&case, false),
        });
        let has_failures = !failed.is_empty();
        let retried = if first_exit.is_ok() { self.retry(&failed) } else { Ok(None) };
        for mut case in failed {
            let Ok(Some(attempt)) = retried else {
                tally.add(&case, false);
                continue;
            };
            let cause = case.message.take().unwrap_or_default();
            case.message = Some(format!("flaky: passed on attempt {attempt}, after {cause}"));
            case.status = Status::Passed;
            tally.add(&case, true);
        }

        let exit = first_exit?;
        retried?;
        if has_failures {
            return Ok(tally);
        }
        // Under a filter, the chosen tests may be those of a later step.
        if tally.counts.passed == 0 && tally.filter.is_none() {
            bail!("no test ran and passed");
        }
        if !exit.success() {
            bail!("it {exit} although no test failed");
        }
        Ok(tally)
    }

    /// Passes each case of the report to `each`. It fails on what no test's failure can explain.
    fn run_once(&self, each: impl FnMut(TestCase)) -> Result<Exit> {
        remove_all(self.report).at(self.report).map_err(Error::from)?;
        let inspector = Arc::new(Mutex::new(Inspector::new()));
        let listening = Arc::clone(&inspector);
        let workspace = &self.cx.workspace;
        let leased = workspace.lease(1)?;
        let watched = workspace.exec.with_vars(leased.vars.clone()).on_event(move |event| {
            if let Event::Output(bytes) = event {
                listening.lock().unwrap_or_else(PoisonError::into_inner).read(bytes);
            }
        });
        let exit = watched.status(self.command.clone())?;
        gantry_results::read_file(self.report, each)
            .with_context(|| format!("it {exit} and left no good report"))?;

        let inspector =
            std::mem::take(&mut *inspector.lock().unwrap_or_else(PoisonError::into_inner));
        let inspection = inspector.finish();
        if inspection.has_finding {
            match explain_test(&inspection.evidence).finding {
                Some(finding) => bail!("{} found: {finding}", finding.tool),
                None => bail!("{}", inspection.reason.unwrap_or_default()),
            }
        }
        if matches!(exit, Exit::Signal(_)) {
            bail!("it {exit}");
        }
        Ok(exit)
    }

    /// The attempt on which the whole command succeeds and each of `failed` passes, if one does.
    fn retry(&self, failed: &[TestCase]) -> Result<Option<u64>> {
        if failed.is_empty() || !failed.iter().all(may_be_flaky) {
            return Ok(None);
        }
        let suspects: BTreeSet<_> = failed.iter().map(full_name).collect();
        for attempt in 2..=u64::from(self.cx.workspace.overrides.retries) + 1 {
            let mut yet_to_pass = suspects.clone();
            let mut failed_again = Vec::new();
            let exit = self.run_once(|case| match case.status {
                Status::Passed => _ = yet_to_pass.remove(&full_name(&case)),
                Status::Failed => failed_again.push(case),
                Status::Skipped => {}
            })?;
            if exit.success() && failed_again.is_empty() && yet_to_pass.is_empty() {
                return Ok(Some(attempt));
            }
            // A later attempt must not hide what this one has found.
            for case in failed_again {
                let name = full_name(&case);
                if !suspects.contains(&name) || !may_be_flaky(&case) {
                    bail!("{name} failed on attempt {attempt}:\n{}", case.output);
                }
            }
        }
        Ok(None)
    }
}

fn may_be_flaky(case: &TestCase) -> bool {
    let mut inspector = Inspector::new();
    inspector.read(case.output.as_bytes());
    case.started && !inspector.finish().has_finding
}

fn full_name(case: &TestCase) -> String {
    format!("{}.{}", case.suite, case.name)
}
