//! Runs a built tree's tests, and judges what their results amount to.
//!
//! CTest schedules the tests. `command` gets a result for each and holds it against the test's own
//! output, `excuse` and `retry` allow for known and flaky failures, and this file sums up.
//! `choice` picks a stage's tests, `partition` a shard's, and `parallel` how many run at once, all
//! through `rules`. So does `checker` put Valgrind or compute-sanitizer before each.

mod build_tools;
mod checker;
mod choice;
mod command;
mod console;
mod devices;
mod emulator;
mod excuse;
mod filter;
mod listing;
mod outputs;
mod own_program;
mod parallel;
mod partition;
mod retry;
mod rules;
mod settings;
mod snapshot;

use std::collections::BTreeSet;

use gantry_exec::Event;
use gantry_results::{Counts, Status};

use self::checker::Checker;
use self::command::{Ctest, Tested};
use self::filter::Filter;
pub use self::filter::exactly;
use self::partition::Partition;
use self::retry::Retries;
use self::settings::KnownFailure;
pub use self::settings::Tests;
use self::snapshot::Snapshot;
use crate::error::Error;
use crate::steps::Built;
use crate::steps::cross::Trial;
use crate::tree::supervisor::Half;
use crate::tree::{Report, ShardedStep, TestResult, Tree};

impl Built {
    /// Runs CTest.
    ///
    /// # Errors
    ///
    /// It fails unless at least one test passed and none failed. A test has passed if CTest says
    /// so, and no framework or sanitizer inside it says otherwise.
    pub fn test(&self) -> Result<(), Error> {
        self.test_with(&Tests::new())
    }

    /// Runs CTest with time limits, known failures or flags.
    ///
    /// # Errors
    ///
    /// It fails as [`test`](Self::test) does.
    pub fn test_with(&self, tests: &Tests) -> Result<(), Error> {
        let tree = &self.0.tree;
        let overrides = &tree.workspace.overrides;
        let narrowing = tree.narrowing();
        let is_earlier_tree = overrides.narrowing.is_some() && narrowing.is_none();
        tree.workspace.reach_tests();
        if overrides.build_only || is_earlier_tree {
            tree.report(Report::NotRun("tests"));
        } else {
            let leased = tree.reported(tree.workspace.lease(1))?;
            let built = self.0.on(&leased);
            let ctest = Ctest::new(&built, tests);
            let left_out = tree.reported(choice::left_out(&ctest, tests))?;
            let ctest = ctest.without(left_out);
            let filter = match narrowing.and_then(|narrowing| narrowing.tests.as_deref()) {
                Some(regex) => tree.reported(Filter::for_user(&ctest, regex))?,
                None => Some(Filter::All),
            };
            let Some(filter) = filter else {
                // The chosen tests belong to a later test step of this tree.
                return Ok(());
            };
            tree.reported(prepare_and_run(ctest, tests, &filter))?;
        }
        if narrowing.is_some() {
            // The user chose this tree, so the stage's later steps must not run.
            return tree.reported(Err(Error::Narrowed));
        }
        self.run_users_benchmarks()
    }

    /// Whether CTest lists no test at all. It is false where tests are not to run, or are picked out.
    pub(crate) fn has_no_tests(&self) -> Result<bool, Error> {
        let tree = &self.0.tree;
        let overrides = &tree.workspace.overrides;
        if overrides.build_only || overrides.narrowing.is_some() {
            return Ok(false);
        }
        tree.workspace.reach_tests();
        // Listing may start the test programs, to discover their cases.
        let leased = tree.reported(tree.workspace.lease(1))?;
        let built = self.0.on(&leased);
        let tests = Tests::new();
        let ctest = Ctest::new(&built, &tests);
        Ok(ctest.can_list() && tree.reported(ctest.listing())?.names().is_empty())
    }
}

/// Settles which of the step's tests run here and how many at once, and then runs them.
fn prepare_and_run(mut ctest: Ctest<'_>, tests: &Tests, filter: &Filter) -> Result<(), Error> {
    let built = ctest.built;
    let workspace = &built.tree.workspace;
    let jobs = parallel::jobs(built, tests);
    let is_from_elsewhere = workspace.half == Some(Half::Test);
    if workspace.shard.is_some() {
        Partition::check_possible(built, tests)?;
    }
    let checker = built.tree.checker();
    if let Some(checker) = checker {
        rules::Rules::require(built, &checker.to_string())?;
    }
    let is_cross = !built.exec.is_dry_run() && Trial::is_needed_by(&built.tree);
    let needs_listing = workspace.shard.is_some()
        || jobs > Some(1)
        || is_from_elsewhere
        || is_cross
        || checker.is_some();
    let step =
        if needs_listing && ctest.can_list() { Some(ctest.list_step(filter)?) } else { None };

    let mut partition = None;
    let mut count = usize::MAX;
    if let Some(step) = &step {
        let mut names = step.names();
        if let Some(shard) = workspace.shard {
            // A test stays in its shard when the user picks it out, as to repeat its failure.
            let whole = match filter {
                Filter::All => None,
                Filter::Matching(_) => Some(ctest.list_step(&Filter::All)?),
            };
            let partition = partition.insert(Partition::new(whole.as_ref().unwrap_or(step), shard));
            partition.own.retain(|name, _| names.contains(name.as_str()));
            built.exec.note(format!("shard {shard} has {} of the tests", partition.own_count()));
            if partition.is_idle() {
                report_shard(&built.tree, partition, false);
                return Ok(());
            }
            for name in &partition.others {
                ctest.rules.leave_out(name);
                names.remove(name.as_str());
            }
        }
        if is_from_elsewhere {
            build_tools::check(built, step, &names)?;
        }
        if is_cross {
            emulator::check(built, tests, step, &names)?;
        }
        if let Some(kind) = checker {
            ctest.checker =
                Some(Checker::arrange(built, kind, step, &tests.trusted, &mut ctest.rules)?);
        }
        count = names.iter().map(|name| step.count(name)).sum();
    }

    if let Some(jobs) = jobs
        && let Some(leased) = parallel::arrange(&mut ctest, tests, jobs, step.as_ref(), count)?
    {
        let built = built.on(&leased);
        return run_step(&ctest.on(&built), tests, filter, partition.as_ref());
    }
    run_step(&ctest, tests, filter, partition.as_ref())
}

fn run_step(
    ctest: &Ctest<'_>,
    tests: &Tests,
    filter: &Filter,
    partition: Option<&Partition>,
) -> Result<(), Error> {
    let tree = &ctest.built.tree;
    let exec = &ctest.built.exec;
    let overrides = &tree.workspace.overrides;
    let seed = overrides.seed.map(u64::from);
    if exec.is_dry_run() {
        return Ok(exec.run(ctest.command(filter, seed)?)?);
    }
    // This changes a file of the tree, which must not look like a test's doing.
    ctest.rules.install(ctest.built)?;
    let snapshot = (overrides.retries > 0).then(|| Snapshot::take(&tree.dir()));

    let mut tally = Tally::new(tree);
    let mut ran = BTreeSet::new();
    let mut failed = Vec::new();
    let mut ending = ctest.run(filter, seed, |mut tested| {
        ran.insert(tested.case.name.clone());
        for KnownFailure { name, reason } in excuse::cured(tests, &tested.case) {
            let warning = format!("the known failure {name} ({reason}) now passes: unlist it");
            exec.emit(Event::Warning(&warning));
        }
        if tested.case.status != Status::Failed || excuse::excuse(tests, &mut tested) {
            tally.add(&result_of(tested));
        } else {
            failed.push(result_of(tested));
        }
    });
    if let Some(snapshot) = snapshot
        && ending.is_ok()
    {
        let retries = Retries { ctest, count: overrides.retries, snapshot, ran: &ran };
        ending = retries.run(&mut failed).and(ending);
    }
    for result in &failed {
        tally.add(result);
    }

    let ending = ending?;
    tally.check_results(filter)?;
    let Some(partition) = partition else {
        if tally.passed.is_empty() {
            return Err(Error::OnlySkipped(tally.counts.total));
        }
        if !tally.has_real_pass(ctest, filter, ran.iter())? {
            return Err(Error::OnlyFixtures);
        }
        return ending.check();
    };
    ending.check()?;
    partition.check_complete(&ran, tally.counts.total)?;
    // One shard may have no real pass. Whoever joins the shards demands one among them all.
    let has_pass = tally.has_real_pass(ctest, filter, ran.iter().chain(&partition.others))?;
    report_shard(tree, partition, has_pass);
    Ok(())
}

fn report_shard(tree: &Tree, partition: &Partition, has_pass: bool) {
    let step =
        ShardedStep { tree: tree.name.clone(), partition: partition.digest.clone(), has_pass };
    tree.report(Report::Sharded(&step));
}

fn result_of(tested: Tested) -> TestResult {
    TestResult { case: tested.case, flaky: false, inner_cases: tested.inspection.cases }
}

/// The final results of a step, as they are reported.
struct Tally<'a> {
    tree: &'a Tree,
    counts: Counts,
    passed: Vec<String>,
}

impl<'a> Tally<'a> {
    fn new(tree: &'a Tree) -> Self {
        Self { tree, counts: Counts::default(), passed: Vec::new() }
    }

    fn add(&mut self, result: &TestResult) {
        self.counts.add(result.case.status);
        if result.case.status == Status::Passed {
            self.passed.push(result.case.name.clone());
        }
        self.tree.report(Report::Test(result));
    }

    /// Fails if a test failed, or if there was none.
    fn check_results(&self, filter: &Filter) -> Result<(), Error> {
        let counts = self.counts;
        if counts.failed > 0 {
            return Err(Error::TestsFailed(counts));
        }
        if counts.total == 0 {
            return Err(Error::NoTests(match filter {
                Filter::Matching(regex) => format!("none matches `{regex}`"),
                Filter::All => {
                    "turn on the project's option for tests, or call enable_testing()".to_owned()
                }
            }));
        }
        Ok(())
    }

    /// Whether a test passed that is more than a fixture. `step` names all the step's tests.
    fn has_real_pass<'n>(
        &self,
        ctest: &Ctest<'_>,
        filter: &Filter,
        mut step: impl Iterator<Item = &'n String>,
    ) -> Result<bool, Error> {
        if self.passed.is_empty() {
            return Ok(false);
        }
        let listing = ctest.listing()?;
        let is_fixture = |name: &String| listing.is_fixture(name);
        if step.all(is_fixture) {
            // Either a failed fixture is being repeated, or each test also prepares for the next.
            return Ok(matches!(filter, Filter::Matching(_))
                || self.passed.iter().any(|name| listing.requires_fixture(name)));
        }
        Ok(!self.passed.iter().all(is_fixture))
    }
}
