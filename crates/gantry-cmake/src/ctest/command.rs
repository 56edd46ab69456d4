//! One call of `ctest`, and the results of that very call.
//!
//! An exit code is one witness. Each result that leaves here has also been held against what the
//! test's framework and sanitizers printed. Excuses are left to `excuse` and `retry`.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::BufReader;
use std::path::PathBuf;

use gantry_exec::support::AtPath;
use gantry_exec::{Cmd, Exit, cmd};
use gantry_results::{Inspection, Status, TestCase, explain_test};

use super::checker::Checker;
use super::console::Console;
use super::devices;
use super::filter::Filter;
use super::listing::Listing;
use super::outputs::{Output, Outputs};
use super::rules::Rules;
use super::settings::Tests;
use crate::error::Error;
use crate::steps::Configured;
use crate::steps::model::Model;
use crate::tools::resources;
use crate::tree::TestCores;
use crate::{files, lines};

/// How much of a test's output CTest is asked to put in its report. Its logs have it all.
const KEPT_IF_PASSED: usize = 256 << 10;
const KEPT_IF_FAILED: usize = 4 << 20;

/// A test that has been run.
pub(super) struct Tested {
    pub(super) case: TestCase,
    /// What its output says, or nothing where that is not to be read.
    pub(super) inspection: Inspection,
}

/// How a call of `ctest` ended.
pub(super) struct Ending {
    pub(super) exit: Exit,
    /// Whether CTest itself counted a test as failed.
    saw_failure: bool,
    problem: Option<String>,
}

impl Ending {
    /// Fails if CTest complained of something that no failed test explains.
    pub(super) fn check(self) -> Result<(), Error> {
        match self.problem {
            _ if self.exit.success() => Ok(()),
            Some(problem) => Err(Error::CtestProblem(problem)),
            None if self.saw_failure && matches!(self.exit, Exit::Code(_)) => Ok(()),
            None => Err(Error::CtestFailed(self.exit)),
        }
    }
}

/// CTest, set up for one test step of a tree.
pub(super) struct Ctest<'a> {
    pub(super) built: &'a Configured,
    tests: &'a Tests,
    /// The configuration to test, such as `Release`.
    pub(super) configuration: Option<String>,
    listing: OnceCell<Listing>,
    /// The tests that the stage's `include` and `exclude` leave out of this step.
    left_out: BTreeSet<String>,
    /// What its runs follow. Its listings show the tests as the project has them.
    pub(super) rules: Rules,
    /// How many tests may run at once, in place of what the stage's flags or variables say.
    pub(super) parallel: Option<usize>,
    /// The cores that those tests run on, in a stage without GPUs.
    pub(super) cores: Option<TestCores>,
    /// The file that describes the devices, where each test gets its own.
    pub(super) resource_spec: Option<PathBuf>,
    pub(super) checker: Option<Checker>,
}

impl<'a> Ctest<'a> {
    pub(super) fn new(built: &'a Configured, tests: &'a Tests) -> Self {
        let configuration = match tests.configuration() {
            Some(chosen) => Some(chosen.to_owned()),
            None => build_type(built),
        };
        Self {
            built,
            tests,
            configuration,
            listing: OnceCell::new(),
            left_out: BTreeSet::new(),
            rules: Rules::default(),
            parallel: None,
            cores: None,
            resource_spec: None,
            checker: None,
        }
    }

    /// The same, for a step that does not have these tests.
    pub(super) fn without(mut self, left_out: BTreeSet<String>) -> Self {
        for name in &left_out {
            self.rules.leave_out(name);
        }
        Self { left_out, ..self }
    }

    /// The same, for the same tree with other devices in view.
    pub(super) fn on(self, built: &'a Configured) -> Self {
        Self { built, ..self }
    }

    /// Whether CTest can be asked about its tests, which takes CMake 3.14 and a real run.
    pub(super) fn can_list(&self) -> bool {
        !self.built.exec.is_dry_run() && !self.built.tools.cmake_is_before(3, 14)
    }

    /// All the tree's tests. Ask only after a run, which has discovered those that need a GPU.
    pub(super) fn listing(&self) -> Result<&Listing, Error> {
        if let Some(listing) = self.listing.get() {
            return Ok(listing);
        }
        let listing = if self.can_list() {
            Listing::ask(self.built, self.list_command())?
        } else {
            Listing::default()
        };
        Ok(self.listing.get_or_init(|| listing))
    }

    /// The tree's tests whose names match `regex`.
    pub(super) fn list_matching(&self, regex: &str) -> Result<Listing, Error> {
        let command =
            self.list_command().args(matching(regex)).args(["--fixture-exclude-any", ".*"]);
        Listing::ask(self.built, command.behind(&self.built.tree.workspace.launchers.test))
    }

    /// The tests that this step would run.
    pub(super) fn list_step(&self, filter: &Filter) -> Result<Listing, Error> {
        let mut command = self.list_command().args(self.steps_args());
        if let Filter::Matching(regex) = filter {
            command = command.args(matching(regex));
        }
        let command = command.behind(&self.built.tree.workspace.launchers.test);
        Ok(Listing::ask(self.built, command)?.without(&self.left_out))
    }

    /// Runs the tests, and passes on each result. `seed` shuffles GoogleTest's cases.
    ///
    /// If it fails, `each` has still seen the tests that had started.
    pub(super) fn run(
        &self,
        filter: &Filter,
        seed: Option<u64>,
        mut each: impl FnMut(Tested),
    ) -> Result<Ending, Error> {
        let command = self.command(filter, seed)?;
        self.rules.install(self.built)?;
        if let Some(checker) = &self.checker {
            checker.forget()?;
        }
        // CTest would reuse an old tag, and a crash would leave us reading that tag's files.
        if let Some(stale) = Files::find(self.built) {
            stale.remove()?;
        }
        let (exit, console) =
            lines::watch::<Console, _>(&self.built.exec, |exec| exec.status(command));
        let files = Files::find(self.built).filter(|files| files.report.is_file());
        let (Ok(exit), Some(files)) = (&exit, files) else {
            for case in console.cases {
                each(Tested { case, inspection: Inspection::default() });
            }
            return Err(Error::NoReport(exit?));
        };

        let log = File::open(&files.log).at(&files.log)?;
        let mut outputs = Outputs::read(BufReader::new(log)).at(&files.log)?;
        let mut ending = Ending { exit: *exit, saw_failure: false, problem: console.problem };
        let mut outcome = Ok(());
        gantry_results::read_file(&files.report, |mut case| {
            devices::note_failed_start(&mut case);
            ending.saw_failure |= case.status == Status::Failed;
            let output = outputs.take(&case.name);
            if outcome.is_ok() {
                outcome = self
                    .look_inside(case, output)
                    .and_then(|it| self.ask_checker(it))
                    .map(&mut each);
            }
        })?;
        outcome.map(|()| ending)
    }

    /// Holds CTest's result against what the test printed.
    fn look_inside(&self, mut case: TestCase, output: Option<Output>) -> Result<Tested, Error> {
        let Some(Output { folder, bytes, mut inspection, .. }) = output else {
            if case.status == Status::Passed {
                let problem =
                    format!("its log lacks the output of {}; is the disk full?", case.name);
                return Err(Error::CtestProblem(problem));
            }
            return Ok(Tested { case, inspection: Inspection::default() });
        };
        // A project's rules for its tests were not written with a sanitizer in mind. Under
        // `WILL_FAIL`, the exit code of a finding would be a pass.
        let is_sought_finding = inspection.has_finding && !self.built.tree.sanitizers.is_empty();
        let prefix = match (case.status, inspection.status) {
            (Status::Passed, _) if is_sought_finding => Some("CTest passed it, but"),
            (Status::Passed, Some(Status::Failed | Status::Skipped)) => Some("exit code 0, but"),
            (Status::Skipped, _) if is_sought_finding => Some("it was skipped, but"),
            (Status::Skipped, Some(Status::Failed))
                if self.listing()?.skips_on_frameworks_word(&case.name) =>
            {
                Some("a case skipped itself, but")
            }
            _ => None,
        };
        if let Some(prefix) = prefix {
            if self.is_trusted(&case.name)
                || (!is_sought_finding && self.listing()?.has_own_rule(&case.name, &folder))
            {
                return Ok(Tested { case, inspection: Inspection::default() });
            }
            case.status = inspection.status.unwrap_or(Status::Failed);
            case.message =
                Some(format!("{prefix} {}", inspection.reason.take().unwrap_or_default()));
            case.started = true;
        }
        let evidence = std::mem::take(&mut inspection.evidence);
        // The report may be cut short, or hold only the last of several attempts.
        let lacks_evidence = bytes > KEPT_IF_PASSED
            || (inspection.has_finding && !explain_test(&case.output).has_checkers_finding());
        if case.status == Status::Failed && lacks_evidence && !evidence.is_empty() {
            case.output =
                format!("{evidence}\n[the output, of which the log has all]\n{}", case.output);
        }
        Ok(Tested { case, inspection })
    }

    /// Holds the result against what Valgrind or compute-sanitizer found.
    fn ask_checker(&self, mut tested: Tested) -> Result<Tested, Error> {
        if let Some(checker) = &self.checker
            && !self.is_trusted(&tested.case.name)
            && checker.judge(&mut tested.case)?
        {
            tested.inspection.has_finding = true;
            tested.inspection.only_failures = None;
        }
        Ok(tested)
    }

    /// Whether the stage has said that CTest's word is the last.
    fn is_trusted(&self, name: &str) -> bool {
        self.tests.trusted.iter().any(|trusted| trusted == name)
    }

    /// The command for one run, which a dry run lists.
    pub(super) fn command(&self, filter: &Filter, seed: Option<u64>) -> Result<Cmd, Error> {
        let Configured { tree, tools, .. } = self.built;
        let mut command = cmd!(tools.beside_cmake("ctest"), "-T", "Test", "--verbose")
            .arg("--no-compress-output")
            .args(["--test-output-size-passed", &KEPT_IF_PASSED.to_string()])
            .args(["--test-output-size-failed", &KEPT_IF_FAILED.to_string()])
            .dir(tree.dir())
            .title(format!("test {}", tree.name));
        if tools.cmake.is_some() && !tools.cmake_is_before(3, 24) {
            command = command.args(["--test-output-truncation", "middle"]);
        }
        if let Some(configuration) = &self.configuration
            && self.tests.configuration().is_none()
        {
            command = command.args(["-C", configuration]);
        }
        command = self.rules.apply(self.built, command);
        command = match &self.resource_spec {
            Some(spec) => command.arg("--resource-spec-file").arg(spec),
            None => resources::offer(tree, command)?,
        };
        // The last flag wins, but what follows `--` goes to the tests.
        let is_for_ctest = |arg: &&String| *arg != "--";
        command = command.args(self.steps_args().take_while(is_for_ctest));
        if let Some(jobs) = self.parallel {
            command = command.args(["--parallel", &jobs.to_string()]);
        }
        command = command.args(self.steps_args().skip_while(is_for_ctest));
        if let Filter::Matching(regex) = filter {
            command = command.args(matching(regex));
        }
        if let Some(seed) = seed {
            command = command.env("GTEST_RANDOM_SEED", seed.to_string()).env("GTEST_SHUFFLE", "1");
        }
        if let Some(cores) = &self.cores {
            command = cores.serve(command);
        }
        if let Some(bytes) = self.tests.core_limit {
            let script = format!(r#"ulimit -c {} && exec "$@""#, bytes / 512);
            command = command.behind(["sh", "-c", &script, "sh"]);
        }
        Ok(command.behind(&tree.workspace.launchers.test))
    }

    fn list_command(&self) -> Cmd {
        let command = cmd!(self.built.tools.beside_cmake("ctest"), "--show-only=json-v1");
        match &self.configuration {
            Some(configuration) => command.args(["-C", configuration]),
            None => command,
        }
    }

    /// The stage's flags, less those behind which an excused failure could hide another.
    fn steps_args(&self) -> impl Iterator<Item = &String> {
        let may_excuse = self.built.tree.workspace.overrides.retries > 0
            || !self.tests.known_failures.is_empty();
        self.tests.args.iter().filter(move |arg| match arg.as_str() {
            "--stop-on-failure" => !may_excuse,
            "-Q" | "--quiet" => false,
            _ => true,
        })
    }
}

/// The tree's build type. CTest leaves out a test that is tied to one, unless it is told.
fn build_type(built: &Configured) -> Option<String> {
    let model = if built.exec.is_dry_run() { None } else { Model::read(&built.tree) };
    let name = match model {
        Some(model) => model.name,
        None => built.tree.variables.get("CMAKE_BUILD_TYPE")?.to_string_lossy().into_owned(),
    };
    (!name.is_empty()).then_some(name)
}

/// The files of CTest's latest run. The folder that holds them may also be the project's own.
struct Files {
    tag: PathBuf,
    report: PathBuf,
    log: PathBuf,
}

impl Files {
    fn find(built: &Configured) -> Option<Self> {
        let testing = built.dir().join("Testing");
        let tag = testing.join("TAG");
        let text = fs::read_to_string(&tag).ok()?;
        let name = text.lines().next()?;
        Some(Self {
            tag,
            report: testing.join(name).join("Test.xml"),
            log: testing.join(format!("Temporary/LastTest_{name}.log")),
        })
    }

    fn remove(&self) -> Result<(), Error> {
        files::remove(&self.report)?;
        files::remove(&self.log)?;
        files::remove(&self.tag)
    }
}

/// CTest would take a regex that starts with a hyphen for a flag.
fn matching(regex: &str) -> [String; 2] {
    let regex = if regex.starts_with('-') { format!("({regex})") } else { regex.to_owned() };
    ["-R".to_owned(), regex]
}
