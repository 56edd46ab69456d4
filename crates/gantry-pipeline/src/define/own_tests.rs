//! Tests that are not CTest's: a program that writes a report, or cases that the stage judges.

use std::path::Path;

use anyhow::{Context as _, Result, bail};
use gantry_cmake::Report;
use gantry_exec::support::{AtPath, remove_all};
use gantry_exec::{Cmd, Exit};
use gantry_results::{Counts, Status, TestCase, explain_test};
use regex_lite::Regex;

use super::{Context, Reporter};
use crate::config::flags::MAIN_TREE;
use crate::error::Error;

impl Context {
    /// Whether to run the tests of `what`. Under `--build-only` it lists them as not run instead.
    pub fn should_test(&self, what: &str) -> bool {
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
    /// [`run_tests`](Self::run_tests) counts only the tests that match in any case. Pass this on to
    /// the test program, so that it does not run the others.
    pub fn test_filter(&self) -> Option<&str> {
        let narrowing = self.workspace.overrides.narrowing.as_ref()?;
        if narrowing.tree != MAIN_TREE {
            return None;
        }
        let filter = narrowing.tests.as_deref()?;
        if let Some(reporter) = &self.reporter {
            reporter.filter_used();
        }
        Some(filter)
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
    /// It fails unless the report shows that at least one test passed and none failed.
    pub fn run_tests(&self, command: impl FnOnce(&Path) -> Cmd) -> Result<()> {
        let report = self.folder().join("report.xml");
        let command = command(&report);
        let title = command.get_title().into_owned();
        if !self.should_test(&title) {
            return Ok(());
        }
        let Some(reporter) = self.reporter.as_deref() else { return Ok(self.run(command)?) };
        let program = Program { cx: self, reporter, command, report: &report };
        let counts = program.run().inspect_err(|error| reporter.error(&title, error))?;
        if counts.failed > 0 {
            return Err(gantry_cmake::Error::TestsFailed(counts).into());
        }
        if counts.total > 0 && self.test_filter().is_some() {
            // The user chose these tests, so the stage's later steps must not run.
            reporter.report(&title, Report::NotRun("the steps after the chosen tests"));
            return Err(gantry_cmake::Error::Narrowed.into());
        }
        Ok(())
    }

    /// Records a test that the function has judged itself. A failed one makes the stage red.
    pub fn record(&self, case: &TestCase) {
        if let Some(reporter) = &self.reporter {
            reporter.test(case, false);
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

impl Program<'_> {
    /// Reports the tests that the user chose, and counts them. A filter may leave none.
    fn run(&self) -> Result<Counts> {
        let filter = match self.cx.test_filter().map(Regex::new) {
            Some(Ok(filter)) => Some(filter),
            Some(Err(why)) => return Err(Error::Input(format!("--tests: {why}")).into()),
            None => None,
        };
        let mut counts = Counts::default();
        let mut failed = Vec::new();
        let mut any_failed = false;
        let exit = self.run_once(|case| {
            any_failed |= case.status == Status::Failed;
            let full_name = || format!("{}.{}", case.suite, case.name);
            if filter
                .as_ref()
                .is_some_and(|it| !it.is_match(&case.name) && !it.is_match(&full_name()))
            {
                return;
            }
            if case.status == Status::Failed {
                failed.push(case);
            } else {
                counts.add(case.status);
                self.reporter.test(&case, false);
            }
        });

        let passing_attempt = if exit.is_ok() { self.retry(&failed) } else { None };
        for mut case in failed {
            if let Some(attempt) = passing_attempt {
                let cause = case.message.take().unwrap_or_default();
                case.message = Some(format!("flaky: passed on attempt {attempt}, after {cause}"));
                case.status = Status::Passed;
            }
            counts.add(case.status);
            self.reporter.test(&case, passing_attempt.is_some());
        }

        let exit = exit?;
        let is_left_to_later_steps = filter.is_some() && counts.total == 0;
        if counts.passed == 0 && counts.failed == 0 && !is_left_to_later_steps {
            bail!("no test ran and passed");
        }
        if !exit.success() && !any_failed {
            bail!("it {exit} although no test failed");
        }
        Ok(counts)
    }

    fn run_once(&self, each: impl FnMut(TestCase)) -> Result<Exit> {
        remove_all(self.report).at(self.report).map_err(Error::from)?;
        let exit = self.cx.status(self.command.clone())?;
        gantry_results::read_file(self.report, each)
            .with_context(|| format!("it {exit} and left no good report"))?;
        Ok(exit)
    }

    /// The attempt on which the whole command succeeds and each of `failed` passes, if one does.
    fn retry(&self, failed: &[TestCase]) -> Option<u64> {
        let may_be_flaky =
            |case: &TestCase| case.started && !explain_test(&case.output).has_checkers_finding();
        if failed.is_empty() || !failed.iter().all(may_be_flaky) {
            return None;
        }
        for retry in 1..=u64::from(self.cx.workspace.overrides.retries) {
            let mut yet_to_pass: Vec<_> = failed.iter().collect();
            let mut any_failed = false;
            let exit = self.run_once(|case| match case.status {
                Status::Passed => {
                    yet_to_pass.retain(|it| it.suite != case.suite || it.name != case.name)
                }
                Status::Failed => any_failed = true,
                Status::Skipped => {}
            });
            if exit.ok()?.success() && !any_failed && yet_to_pass.is_empty() {
                return Some(retry + 1);
            }
        }
        None
    }
}
