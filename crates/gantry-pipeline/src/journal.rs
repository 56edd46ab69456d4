//! Everything that happens in one stage, and the verdict that it adds up to.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use gantry_cmake::{Narrowing, Report};
use gantry_exec::{Event, Interrupt};
use gantry_results::{Counts, Status, TestCase};

use crate::context::Skipped;
use crate::error::AtPath;
use crate::failure::{blame, blame_cmake};
use crate::log::Log;
use crate::machine::host_name;
use crate::record::{Case, Failure, Fault, StageRecord, Step, ToolRecord, Verdict, now};
use crate::shared::Shared;
use crate::{Error, Traits};

const EXPLAINED_FAILURES: usize = 200;

/// What a run tells its observer about a stage while it happens.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Update<'a> {
    /// The stage could start, but waits for this.
    Waiting(&'a str),
    /// It starts. The last time that it passed, it took this long.
    Started(Option<Duration>),
    /// A step with this title starts.
    Step(&'a str),
    /// Whole lines for its log.
    Lines(&'a [u8]),
    /// The step has done this many of that many.
    Progress(u64, u64),
    /// It has its verdict.
    Finished(&'a StageRecord),
    /// News about the whole run; the stage's name is empty.
    Notice(&'a str),
}

pub(crate) struct Journal {
    run: Arc<Shared>,
    stage: Traits,
    /// Gone once the stage has its verdict. A function that never returned may still be talking.
    open: Mutex<Option<Open>>,
}

struct Open {
    record: StageRecord,
    log: Log,
    step_offset: u64,
    trees: Vec<String>,
    /// Whether a tree may have been kept from an earlier run.
    is_incremental: bool,
    /// Why the function chose not to run, if it did.
    skip_reason: Option<String>,
    /// The errors recorded so far, so that one returned by the function is not recorded twice.
    seen: Vec<String>,
}

impl Journal {
    pub(crate) fn open(run: &Arc<Shared>, stage: &Traits) -> Result<Self, Error> {
        let relative = StageRecord::log_of(&stage.name);
        let path = run.out.join(&relative);
        let record = StageRecord {
            name: stage.name.clone(),
            started: now(),
            host: host_name(),
            log: Some(relative),
            ..StageRecord::default()
        };
        let log = Log::create(&path).at(&path)?;
        let open = Open {
            record,
            log,
            step_offset: 0,
            trees: Vec::new(),
            is_incremental: false,
            skip_reason: None,
            seen: Vec::new(),
        };
        Ok(Self { run: Arc::clone(run), stage: stage.clone(), open: Mutex::new(Some(open)) })
    }

    fn with(&self, change: impl FnOnce(&mut Open)) {
        self.open.lock().unwrap_or_else(PoisonError::into_inner).iter_mut().next().map(change);
    }

    pub(crate) fn amend(&self, change: impl FnOnce(&mut StageRecord)) {
        self.with(|open| change(&mut open.record));
    }

    fn tell(&self, update: Update<'_>) {
        (self.run.observer)(&self.stage.name, update);
    }

    fn say(&self, open: &mut Open, line: &str) {
        let (secrets, tell) = (&self.run.secrets, |lines: &[u8]| self.tell(Update::Lines(lines)));
        open.log.end_line(secrets, tell);
        open.log.write(format!("{line}\n").as_bytes(), secrets, tell);
    }

    pub(crate) fn event(&self, event: Event<'_>) {
        let (secrets, tell) = (&self.run.secrets, |lines: &[u8]| self.tell(Update::Lines(lines)));
        self.with(|open| match event {
            Event::Output(bytes) => open.log.write(bytes, secrets, tell),
            Event::Started(cmd) => {
                self.tell(Update::Step(&secrets.hide(&cmd.get_title())));
                self.say(open, &format!("$ {cmd}"));
                open.step_offset = open.log.length;
            }
            Event::Finished { cmd, elapsed, failure, .. } => {
                open.log.end_line(secrets, tell);
                let (title, seconds) = (secrets.hide(&cmd.get_title()), elapsed.as_secs_f64());
                let command = secrets.hide(&cmd.to_string());
                let (started, failed) = (now() - seconds, failure.is_some());
                open.record.steps.push(Step {
                    title: title.clone(),
                    command,
                    started,
                    seconds,
                    failed,
                });
                if let Some(error) = failure {
                    let failure = Failure::of_step(
                        &title,
                        error,
                        &open.log,
                        open.step_offset,
                        &self.run.source,
                    );
                    self.fail(open, Some(error.to_string()), failure);
                }
            }
            Event::Note(text) => self.say(open, text),
            Event::Warning(text) => {
                self.say(open, &format!("warning: {text}"));
                open.record.warnings.push(secrets.hide(text));
            }
            Event::Progress { done, total } => self.tell(Update::Progress(done, total)),
            _ => {}
        });
    }

    pub(crate) fn report(&self, tree: &str, report: Report<'_>) {
        self.with(|open| match report {
            Report::Opened(_) => open.trees.push(tree.to_owned()),
            Report::Incremental => open.is_incremental = true,
            Report::Tool(tool) => {
                let version = tool.version.map(|version| version.to_string());
                let tool =
                    ToolRecord { kind: tool.kind.to_string(), version, path: tool.path.clone() };
                if !open.record.tools.contains(&tool) {
                    open.record.tools.push(tool);
                }
            }
            Report::Ccache(stats) => open.record.ccache.get_or_insert_default().add(stats),
            Report::Slowest(units) => open.record.slowest_units.extend_from_slice(units),
            Report::Test(result) => {
                self.add_test(open, Some(tree), &result.case, result.flaky, result.inner_cases);
            }
            Report::NotRun(what) => open.record.not_run.push(format!("{what} ({tree})")),
            Report::Failed(error) => self.tree_failed(open, tree, error),
            _ => {}
        });
    }

    fn tree_failed(&self, open: &mut Open, tree: &str, error: &gantry_cmake::Error) {
        use gantry_cmake::Error::{Exec, Io, Refused, TestsFailed, Toolchain, UnknownTarget};

        let text = error.to_string();
        let is_of_tests = !matches!(error, Exec(_) | Io { .. } | Refused(_) | Toolchain(_));
        if let Some(step) = open.record.steps.last_mut().filter(|_| is_of_tests) {
            step.failed = true;
        }
        match open.record.failures.last_mut() {
            Some(failure) if matches!(error, Exec(_)) && open.seen.last() == Some(&text) => {
                failure.tree = Some(tree.to_owned())
            }
            Some(failure) if matches!(error, UnknownTarget(_)) => {
                *failure = Failure::new(&failure.title, &text, Fault::Usage);
                open.seen.push(text);
            }
            _ if matches!(error, TestsFailed(_)) => {}
            _ => {
                let title = format!("{} {tree}", if is_of_tests { "test" } else { "prepare" });
                let failure = Failure::new(&title, &text, blame_cmake(error));
                self.fail(open, Some(text), Failure { tree: Some(tree.to_owned()), ..failure });
            }
        }
    }

    pub(crate) fn test(&self, case: &TestCase) {
        self.with(|open| self.add_test(open, None, case, false, Counts::default()));
    }

    fn add_test(
        &self,
        open: &mut Open,
        tree: Option<&str>,
        case: &TestCase,
        flaky: bool,
        inner: Counts,
    ) {
        let hide = |text: &String| self.run.secrets.hide(text);
        let suite = tree.map_or_else(|| hide(&case.suite), str::to_owned);
        // Hosts keep one test of each class and name, so the class names the configuration.
        let class = match suite.as_str() {
            "" | "main" => self.stage.name.clone(),
            _ => format!("{}/{suite}", self.stage.name),
        };
        let mut shown = TestCase::new(class, hide(&case.name), case.status);
        (shown.duration, shown.output) = (case.duration, hide(&case.output));
        shown.message = case.message.as_ref().map(hide);
        let (name, message) = (shown.name.clone(), shown.message.clone());
        if case.status == Status::Failed {
            let failure = Failure::of_test(&shown, &self.run.source);
            shown.message = Some(failure.headline());
            self.fail(open, None, Failure { tree: tree.map(str::to_owned), ..failure });
        } else if let Some(message) =
            message.as_ref().filter(|it| flaky || it.starts_with("known failure"))
        {
            open.record.warnings.push(format!("{name}: {message}"));
        }
        self.run.junit.add(&shown);
        open.record.tests.add(case.status);
        let (status, seconds) = (case.status, case.duration.as_secs_f64());
        open.record.inner_cases += inner;
        let inner_cases = (inner.total > 0).then_some(inner);
        open.record.cases.push(Case { suite, name, status, seconds, flaky, inner_cases, message });
    }

    /// Records an error unless it has been already. The function cannot take it back.
    pub(crate) fn error(&self, title: &str, error: &anyhow::Error) {
        use gantry_cmake::Error::{Narrowed, TestsFailed};

        self.with(|open| {
            if let Some(Skipped(reason)) = error.downcast_ref() {
                open.skip_reason = Some(self.run.secrets.hide(reason));
                return;
            }
            let is_news = match error.downcast_ref() {
                Some(Narrowed) => open.record.not_run.is_empty(),
                Some(TestsFailed(_)) => open.record.tests.failed == 0,
                _ => true,
            };
            let is_seen = error.chain().any(|cause| open.seen.contains(&cause.to_string()));
            if is_news && !is_seen {
                let mut failure = Failure::new(title, format!("{error:#}"), blame(error));
                if failure.fault == Fault::Code {
                    failure.suspect_machine(&failure.message.clone(), false);
                }
                self.say(open, &format!("error: {error:#}"));
                self.fail(open, Some(error.to_string()), failure);
            }
        });
    }

    fn fail(&self, open: &mut Open, error: Option<String>, mut failure: Failure) {
        open.seen.extend(error);
        if open.record.failures.len() < EXPLAINED_FAILURES {
            failure.message = self.run.secrets.hide(&failure.message);
            open.record.failures.push(failure);
        }
    }

    /// Gives the verdict. Whatever the stage says afterwards is dropped.
    pub(crate) fn close(&self, interrupt: Option<Interrupt>) -> Option<StageRecord> {
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner).take()?;
        open.log.end_line(&self.run.secrets, |lines| self.tell(Update::Lines(lines)));
        let unseen = self.unseen_failure(&open, interrupt.as_ref());
        let mut record = open.record;
        if let Some(interrupt) = &interrupt {
            // The interrupt explains every command that it stopped.
            record.failures.retain(|failure| !failure.message.ends_with(&interrupt.to_string()));
        }
        record.failures.extend(unseen);
        record.seconds = now() - record.started;
        record.verdict = match interrupt {
            Some(Interrupt::TimedOut(_)) => Verdict::TimedOut,
            Some(_) => Verdict::Cancelled,
            None if !record.failures.is_empty() => Verdict::Failed,
            None if open.skip_reason.is_some() => Verdict::NotRun,
            None if !record.not_run.is_empty() || open.is_incremental => Verdict::Partial,
            None => Verdict::Passed,
        };
        record.skipped = record.verdict == Verdict::NotRun;
        // A sick machine can make a step fail in any way, but it must not hide a test that really failed.
        let faults = |of_tests| {
            record
                .failures
                .iter()
                .filter(move |it| it.test.is_some() == of_tests)
                .map(|it| it.fault)
        };
        record.fault =
            faults(false).max().max(faults(true).min()).filter(|_| record.verdict.is_failure());
        record.reason = match (&record.failures[..], interrupt) {
            (_, Some(interrupt)) => Some(interrupt.to_string()),
            ([first, ..], _) => Some(first.headline()),
            _ if record.skipped => open.skip_reason,
            _ => {
                let mut reasons = Vec::new();
                if !record.not_run.is_empty() {
                    reasons.push(format!("not run: {}", record.not_run.join(", ")));
                }
                if open.is_incremental {
                    reasons
                        .push("its trees are kept between runs, so this is no clean build".into());
                }
                (!reasons.is_empty()).then(|| reasons.join("; "))
            }
        };
        Some(record)
    }

    /// What makes the stage red although no step or test said so.
    fn unseen_failure(&self, open: &Open, interrupt: Option<&Interrupt>) -> Option<Failure> {
        let record = &open.record;
        if let Some(interrupt) = interrupt {
            let stopped = record.steps.last().filter(|step| step.failed);
            let title = stopped.map_or("stage", |step| &step.title);
            return Some(Failure::new(title, interrupt.to_string(), Fault::Code));
        }
        if let Some(error) = &open.log.error {
            let message = format!("cannot write {}: {error}", open.log.path.display());
            return Some(Failure::new("log", message, Fault::Machine));
        }
        if !record.failures.is_empty() || open.skip_reason.is_some() {
            return None;
        }
        let narrowing = self.run.narrowing(&self.stage).filter(|_| !self.stage.no_tests);
        if let Some(Narrowing { tree, .. }) = narrowing.filter(|it| !open.trees.contains(&it.tree))
        {
            let message =
                format!("it has no tree `{tree}`; --tree takes one of [{}]", open.trees.join(", "));
            return Some(Failure::new("stage", message, Fault::Usage));
        }
        let asked_for_tests = narrowing.is_some_and(|narrowing| narrowing.tests.is_some());
        let left_tests_out = !record.not_run.is_empty() && !asked_for_tests;
        let message = match record.tests.total {
            _ if record.tests.passed > 0 || self.stage.no_tests || left_tests_out => return None,
            0 if asked_for_tests => "no test step of the stage runs the tests that were asked for",
            0 => "no test ran: call test(), or declare no_tests() on the stage",
            _ => "only skipped tests: none ran and passed",
        };
        Some(Failure::new("stage", message, Fault::Code))
    }

    pub(crate) fn out(&self) -> &Path {
        &self.run.out
    }
}
