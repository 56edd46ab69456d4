//! Gives a stage its verdict. Nothing else does.
//!
//! Workers and the scheduler only report how a stage ended. The run's own verdict follows from its
//! stages' in `Run::conclude`.

use gantry_cmake::Narrowing;
use gantry_exec::Interrupt;

use super::join::{self, Joined};
use crate::record::{Failure, Fault, StageRecord, Times, Verdict};

/// How a stage came to its end.
#[derive(Debug, Clone)]
pub(crate) enum Ending {
    /// Its function was called, and has returned or been left behind.
    Ran(Facts),
    NotStarted(NotStarted),
    /// This machine could not give it a log, a lock or a thread.
    NotSetUp(String),
    /// It ran in a cluster's job that has judged it, and the scheduler agrees with that job's record.
    JudgedByJob,
    /// Its job on a cluster left no record that can be believed.
    BrokenJob {
        scheduler: &'static str,
        end: JobEnd,
        message: String,
        output: Vec<String>,
    },
    /// It was due in a hosted job, which left no finished record of it.
    LostJob(String),
    /// Several jobs each ran a part of it, and ended so.
    InParts(Vec<(StageRecord, Ending)>),
    /// It ran, but its output could not be sent to the jobs that use it.
    NotSent(Box<Failure>),
}

/// What is known about a stage that ran, beside its record.
#[derive(Debug, Clone, Default)]
pub(crate) struct Facts {
    pub(super) interrupt: Option<Interrupt>,
    /// Why its log is not whole.
    pub(super) log_problem: Option<String>,
    /// Whether it may pass without running a test.
    pub(super) needs_no_tests: bool,
    pub(super) narrowing: Option<Narrowing>,
    /// The names of the build trees that it opened.
    pub(super) trees: Vec<String>,
    /// The user's flags that reach only build trees.
    pub(super) flags_for_trees: Vec<&'static str>,
    /// The targets that the user asked to have run as benchmarks.
    pub(super) wanted_benchmarks: Vec<String>,
    /// Whether a tree may have been kept from an earlier run.
    pub(super) is_incremental: bool,
    /// Whether a test that `--tests` asks for has a result.
    pub(super) ran_chosen_test: bool,
    /// Why its function chose not to run.
    pub(super) skip_reason: Option<String>,
}

/// Why a stage never started.
#[derive(Debug, Clone)]
pub(crate) enum NotStarted {
    /// It waits for a scheduled run.
    OffSchedule,
    /// This machine cannot run it, or a stage before it did not succeed.
    Prevented(String),
    /// Its condition does not hold, or a stage whose output it uses skipped itself.
    Skipped(String),
    /// The run was stopped first.
    Interrupted(Interrupt),
}

/// How a cluster's job ended that left no good record.
#[derive(Debug, Clone, Copy)]
pub(crate) enum JobEnd {
    TimedOut,
    Cancelled,
    /// The program refused its arguments.
    WrongUsage,
    Lost,
}

/// Sets the verdict, the fault and the reason of `record`, whose stage ended so.
pub(super) fn judge(mut record: StageRecord, ending: Ending) -> StageRecord {
    record.times = Times::of(&record.timeline);
    let (verdict, reason) = match ending {
        Ending::JudgedByJob => return record,
        Ending::InParts(parts) => {
            let parts = parts.into_iter().map(|(part, ending)| judge(part, ending)).collect();
            return StageRecord { log: record.log, ..StageRecord::of_parts(parts, true) };
        }
        Ending::NotSent(failure) => {
            let reason = failure.headline();
            record.failures.push(*failure);
            (Verdict::Failed, Some(reason))
        }
        Ending::Ran(facts) => judge_run(&mut record, &facts),
        Ending::NotStarted(why) => judge_absence(&mut record, why),
        Ending::NotSetUp(message) => {
            record.failures.push(Failure::new("set-up", &message, Fault::Machine));
            (Verdict::Failed, Some(message))
        }
        Ending::BrokenJob { scheduler, end, message, output } => {
            let (verdict, fault) = match end {
                JobEnd::TimedOut => (Verdict::TimedOut, Fault::Code),
                JobEnd::Cancelled => (Verdict::Cancelled, Fault::Code),
                JobEnd::WrongUsage => (Verdict::Failed, Fault::Usage),
                JobEnd::Lost => (Verdict::Failed, Fault::Machine),
            };
            let failure = Failure { excerpt: output, ..Failure::new(scheduler, &message, fault) };
            record.failures.insert(0, failure);
            (verdict, Some(message))
        }
        Ending::LostJob(why) => {
            let mut failure = Failure::new("lost job", why, Fault::Machine);
            failure.cure = Some("read the job's log on its CI host, and run it again".to_owned());
            let reason = failure.headline();
            record.failures.push(failure);
            (Verdict::Unfinished, Some(reason))
        }
    };
    conclude(record, verdict, reason)
}

fn conclude(mut record: StageRecord, verdict: Verdict, reason: Option<String>) -> StageRecord {
    record.verdict = verdict;
    record.reason = reason;
    record.fault = if verdict.is_failure() { fault_of(&record.failures) } else { None };
    record
}

fn judge_run(record: &mut StageRecord, facts: &Facts) -> (Verdict, Option<String>) {
    if let Some(interrupt) = &facts.interrupt {
        let reason = interrupt.to_string();
        // The interrupt explains every command that it stopped.
        record.failures.retain(|failure| !failure.message.ends_with(&reason));
        let stopped = record.steps.last().filter(|step| step.failed);
        let title = stopped.map_or("stage", |step| &step.title);
        record.failures.push(Failure::new(title, &reason, Fault::Code));
        let is_timeout = matches!(interrupt, Interrupt::TimedOut(_));
        return (if is_timeout { Verdict::TimedOut } else { Verdict::Cancelled }, Some(reason));
    }

    if let Some(problem) = &facts.log_problem {
        record.failures.push(Failure::new("log", problem, Fault::Machine));
    }
    if record.failures.is_empty() {
        if let Some(reason) = &facts.skip_reason {
            record.skipped = true;
            return (Verdict::NotRun, Some(reason.clone()));
        }
        let checks = [missing_tests, missing_benchmark, shortfall];
        record.failures.extend(checks.iter().find_map(|check| check(record, facts)));
    }
    if let Some(first) = record.failures.first() {
        return (Verdict::Failed, Some(first.headline()));
    }

    let mut reservations = Vec::new();
    if !record.not_run.is_empty() {
        reservations.push(format!("not run: {}", record.not_run.join(", ")));
    } else if facts.ran_chosen_test {
        reservations.push("only the tests that match were run".to_owned());
    }
    if facts.is_incremental {
        reservations.push("its trees are kept between runs, so this is no clean build".to_owned());
    }
    if !facts.flags_for_trees.is_empty() && facts.trees.is_empty() {
        let flags = facts.flags_for_trees.join(" and ");
        reservations.push(format!("it has no CMake tree, so {flags} did not reach it"));
    }
    if let Some(part) = &mut record.part {
        part.is_complete = reservations.is_empty();
        if part.is_build {
            reservations.push("built and packed, for --test-from to test".to_owned());
        } else if let Some(shard) = part.shard {
            reservations.push(format!("only shard {shard} of its tests was run"));
        }
    }
    if reservations.is_empty() {
        (Verdict::Passed, None)
    } else {
        (Verdict::Partial, Some(reservations.join("; ")))
    }
}

/// What makes a stage red although no step or test failed: the tests that it should have run.
fn missing_tests(record: &StageRecord, facts: &Facts) -> Option<Failure> {
    if facts.needs_no_tests {
        return None;
    }
    // Other jobs run tests of it too, and the join of all parts demands a pass.
    if record.part.as_ref().is_some_and(|part| part.is_build || part.shard.is_some()) {
        return None;
    }
    let mut asked_for_tests = false;
    if let Some(Narrowing { tree, tests, .. }) = &facts.narrowing {
        asked_for_tests = tests.is_some();
        if !facts.trees.contains(tree) && !facts.ran_chosen_test {
            let known = facts.trees.join(", ");
            let message = match tests {
                Some(regex) if known.is_empty() => format!("none of its tests matches `{regex}`"),
                _ => format!("it has no tree `{tree}`; --tree takes one of [{known}]"),
            };
            return Some(Failure::new("stage", message, Fault::Usage));
        }
    }
    let user_left_them_out = !record.not_run.is_empty() && !asked_for_tests;
    let message = if asked_for_tests && !facts.ran_chosen_test {
        "no test step of the stage runs the tests that were asked for"
    } else if record.tests.passed > 0 || !record.benchmarks.is_empty() || user_left_them_out {
        return None;
    } else if record.tests.total > 0 {
        "only skipped tests: none ran and passed"
    } else {
        "no test ran: call test(), or declare no_tests() on the stage"
    };
    Some(Failure::new("stage", message, Fault::Code))
}

fn missing_benchmark(record: &StageRecord, facts: &Facts) -> Option<Failure> {
    if facts.trees.is_empty() {
        return None;
    }
    let has_run = |target: &&String| record.benchmarks.iter().any(|it| it.target == **target);
    let target = facts.wanted_benchmarks.iter().find(|target| !has_run(target))?;
    let message =
        format!("--benchmark {target}: no tree that the stage tests builds such a program");
    Some(Failure::new("stage", message, Fault::Usage))
}

/// What is wrong with the stage's coverage, unless only some of its tests were to run here.
fn shortfall(record: &StageRecord, facts: &Facts) -> Option<Failure> {
    let is_shard = record.part.as_ref().is_some_and(|part| part.shard.is_some());
    if is_shard || facts.narrowing.is_some() {
        return None;
    }
    record.coverage.as_ref()?.shortfall()
}

fn judge_absence(record: &mut StageRecord, why: NotStarted) -> (Verdict, Option<String>) {
    let reason = match why {
        NotStarted::Prevented(reason) => reason,
        NotStarted::OffSchedule => {
            record.optional = true;
            "it runs on a schedule, or when named".to_owned()
        }
        NotStarted::Skipped(reason) => {
            record.skipped = true;
            reason
        }
        NotStarted::Interrupted(interrupt) => {
            let reason = format!("{interrupt} before it started");
            // A run whose time ran out between two stages must not end as a merely partial one.
            if matches!(interrupt, Interrupt::TimedOut(_)) {
                record.failures.push(Failure::new(
                    "stage",
                    format!("the run {interrupt}"),
                    Fault::Code,
                ));
                return (Verdict::TimedOut, Some(reason));
            }
            reason
        }
    };
    (Verdict::NotRun, Some(reason))
}

/// A sick machine can make a step fail in any way, so among steps it takes the blame. It must not
/// hide a test that really failed, so among tests the code does.
fn fault_of(failures: &[Failure]) -> Option<Fault> {
    let (tests, steps): (Vec<_>, Vec<_>) = failures.iter().partition(|it| it.test.is_some());
    let of_steps = steps.iter().map(|failure| failure.fault).max();
    let of_tests = tests.iter().map(|failure| failure.fault).min();
    of_steps.max(of_tests)
}

/// For a merge of jobs' records, in which a stage may be missing or in parts.
#[doc(hidden)]
impl StageRecord {
    /// Joins the records of a stage's parts, of which there is at least one. If the stage has to be
    /// `whole`, a part that is missing counts as lost.
    #[must_use]
    pub fn of_parts(parts: Vec<Self>, whole: bool) -> Self {
        let (mut record, joined) = join::join(parts);
        match joined {
            Joined::Whole => conclude(record, Verdict::Passed, None),
            Joined::AsPart(verdict, reason) => conclude(record, verdict, reason),
            Joined::Lacking(what) if whole => record.as_lost(&what),
            Joined::Lacking(what) => conclude(record, Verdict::Partial, Some(what)),
            Joined::Wrong(failure) => {
                let reason = failure.headline();
                record.failures.push(*failure);
                conclude(record, Verdict::Failed, Some(reason))
            }
        }
    }

    /// Judges a stage that no job was to run.
    #[must_use]
    pub fn as_not_run(self, why: &str) -> Self {
        judge(self, Ending::NotStarted(NotStarted::Prevented(why.to_owned())))
    }

    /// Judges a stage whose job left no finished record of it.
    #[must_use]
    pub fn as_lost(self, why: &str) -> Self {
        judge(self, Ending::LostJob(why.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use gantry_results::Status;

    use super::*;

    /// The verdict and the fault, as in `failed Code`.
    fn outcome(record: StageRecord, ending: Ending) -> String {
        let record = judge(record, ending);
        assert_eq!(record.reason.is_none(), record.verdict == Verdict::Passed);
        let fault = record.fault.map(|fault| format!(" {fault:?}"));
        format!("{}{}", record.verdict, fault.unwrap_or_default())
    }

    /// A stage that ran, from words that each say one thing that happened in it.
    fn ran(events: &str) -> String {
        let mut record = StageRecord::default();
        let mut facts = Facts::default();
        let failed_test =
            |fault| Failure { test: Some("t".into()), ..Failure::new("t", "", fault) };
        for event in events.split_whitespace() {
            match event {
                "pass" => record.tests.add(Status::Passed),
                "skipped-test" => record.tests.add(Status::Skipped),
                "bad-test" => record.failures.push(failed_test(Fault::Code)),
                "sick-test" => record.failures.push(failed_test(Fault::Machine)),
                "bad-step" => record.failures.push(Failure::new("s", "", Fault::Code)),
                "sick-step" => record.failures.push(Failure::new("s", "", Fault::Machine)),
                "left-out" => record.not_run.push("tests".into()),
                "no-tests" => facts.needs_no_tests = true,
                "kept" => facts.is_incremental = true,
                "tree" => facts.trees.push("main".into()),
                "filtered" => facts.ran_chosen_test = true,
                "skips" => facts.skip_reason = Some("why".into()),
                "bad-log" => facts.log_problem = Some("full".into()),
                "timeout" => facts.interrupt = Some(Interrupt::TimedOut(Duration::ZERO)),
                "signal" => facts.interrupt = Some(Interrupt::Cancelled("SIGINT".into())),
                "--tests" => {
                    let narrowing = facts.narrowing.insert(Narrowing::default());
                    narrowing.tree = "main".into();
                    narrowing.tests = Some("t".into());
                }
                other => panic!("{other}"),
            }
        }
        outcome(record, Ending::Ran(facts))
    }

    #[test]
    fn a_stage_that_ran_is_judged_by_what_happened_in_it() {
        let table = [
            ("pass", "passed"),
            ("pass skipped-test", "passed"),
            ("no-tests", "passed"),
            ("", "failed Code"),
            ("skipped-test", "failed Code"),
            ("kept", "failed Code"),
            ("left-out", "partial"),
            ("pass kept", "partial"),
            ("no-tests kept", "partial"),
            ("pass filtered --tests", "partial"),
            ("pass --tests", "failed Usage"),
            ("tree left-out --tests", "failed Code"),
            ("tree pass --tests", "failed Code"),
            ("skips", "not run"),
            ("bad-step skips", "failed Code"),
            ("pass bad-log", "failed Machine"),
            ("bad-step sick-step", "failed Machine"),
            ("sick-test bad-test", "failed Code"),
            ("sick-test", "failed Machine"),
            ("pass timeout", "timed out Code"),
            ("pass signal", "cancelled"),
        ];
        for (events, expected) in table {
            assert_eq!(ran(events), expected, "{events}");
        }
    }

    #[test]
    fn a_stage_that_did_not_run_to_its_end_never_passes() {
        let job = |end| Ending::BrokenJob {
            scheduler: "Slurm",
            end,
            message: "m".into(),
            output: Vec::new(),
        };
        let stopped = |interrupt| Ending::NotStarted(NotStarted::Interrupted(interrupt));
        let table = [
            (Ending::NotStarted(NotStarted::OffSchedule), "not run"),
            (Ending::NotStarted(NotStarted::Prevented("why".into())), "not run"),
            (stopped(Interrupt::Cancelled("SIGINT".into())), "not run"),
            (stopped(Interrupt::TimedOut(Duration::ZERO)), "timed out Code"),
            (Ending::NotSetUp("why".into()), "failed Machine"),
            (job(JobEnd::Lost), "failed Machine"),
            (job(JobEnd::WrongUsage), "failed Usage"),
            (job(JobEnd::TimedOut), "timed out Code"),
            (job(JobEnd::Cancelled), "cancelled"),
            (Ending::LostJob("why".into()), "unfinished Machine"),
        ];
        for (ending, expected) in table {
            let claims_a_pass = StageRecord { verdict: Verdict::Passed, ..StageRecord::default() };
            assert_eq!(outcome(claims_a_pass, ending.clone()), expected, "{ending:?}");
        }
    }
}
