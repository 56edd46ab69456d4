//! What a stage can say about its tests.

use std::time::Duration;

/// Settings for [`Built::test_with`](crate::Built::test_with).
///
/// ```
/// use std::time::Duration;
/// use gantry_cmake::Tests;
///
/// let tests = Tests::new()
///     .timeout(Duration::from_secs(300))
///     .exclude_label("slow")
///     .known_failure("Halo.Wraps", "wrong on gfx90a");
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Tests {
    pub(super) args: Vec<String>,
    pub(super) core_limit: Option<u64>,
    pub(super) jobs: Option<usize>,
    pub(super) known_failures: Vec<KnownFailure>,
    /// The tests whose output is not read for a verdict.
    pub(super) trusted: Vec<String>,
    pub(super) included: Vec<Selector>,
    pub(super) excluded: Vec<Selector>,
}

/// Some of a tree's tests.
#[derive(Debug, Clone)]
pub(super) enum Selector {
    /// Those whose names match CTest's regular expression.
    Name(String),
    /// Those that have exactly this label.
    Label(String),
}

#[derive(Debug, Clone)]
pub(super) struct KnownFailure {
    pub(super) name: String,
    pub(super) reason: String,
}

impl Tests {
    /// Every test, as the project set it up.
    pub fn new() -> Self {
        Self::default()
    }

    /// Runs the tests whose names match CTest's regular expression, and only those that are included.
    ///
    /// Each call of this or of [`include_label`](Self::include_label) adds more. The fixtures that
    /// they need run too. The step fails if no test is left.
    pub fn include(mut self, regex: &str) -> Self {
        self.included.push(Selector::Name(regex.to_owned()));
        self
    }

    /// Includes the tests that have exactly this label, as [`include`](Self::include) does by name.
    pub fn include_label(mut self, label: &str) -> Self {
        self.included.push(Selector::Label(label.to_owned()));
        self
    }

    /// Leaves out the tests whose names match CTest's regular expression, even if they are included.
    pub fn exclude(mut self, regex: &str) -> Self {
        self.excluded.push(Selector::Name(regex.to_owned()));
        self
    }

    /// Leaves out the tests that have exactly this label, even if they are included.
    pub fn exclude_label(mut self, label: &str) -> Self {
        self.excluded.push(Selector::Label(label.to_owned()));
        self
    }

    /// Runs up to `jobs` tests at once, the longest first. `--test-jobs` outranks this.
    ///
    /// In a stage with GPUs, each running test has as many as the stage asks for, numbered from 0,
    /// and free ones are added for that. In any other, the tests draw on the budget of cores.
    pub fn parallel(mut self, jobs: usize) -> Self {
        self.jobs = Some(jobs);
        self
    }

    /// The limit for each test that has no `TIMEOUT` property.
    pub fn timeout(self, limit: Duration) -> Self {
        self.args(["--timeout".to_owned(), limit.as_secs_f64().to_string()])
    }

    /// Excuses a CTest test, or one case inside it such as `Suite.Case`.
    ///
    /// The test still runs. If it passes, a warning says so, and if it cannot start, it has failed.
    pub fn known_failure(mut self, name: &str, reason: &str) -> Self {
        self.known_failures.push(KnownFailure { name: name.to_owned(), reason: reason.to_owned() });
        self
    }

    /// Takes CTest's word for the test `name`, whatever a framework or a sanitizer prints in it.
    ///
    /// This suits a test that provokes such output on purpose and checks it by itself. In a cross
    /// build, it also lets the test name a program of the tree without the emulator.
    pub fn trust_exit_code(mut self, name: &str) -> Self {
        self.trusted.push(name.to_owned());
        self
    }

    /// Caps core dumps. Death tests crawl while they are written.
    pub fn core_limit(mut self, bytes: u64) -> Self {
        self.core_limit = Some(bytes);
        self
    }

    /// More flags for `ctest`, such as `--schedule-random`.
    pub fn args(mut self, args: impl IntoIterator<Item: Into<String>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// These settings over those of a preset, whose flags come first so that the stage's outrank them.
    pub(crate) fn over(mut self, preset: Self) -> Self {
        let end_of_flags = preset.args.iter().position(|arg| arg == "--");
        let (flags, for_tests) = preset.args.split_at(end_of_flags.unwrap_or(preset.args.len()));
        self.args = [flags, &self.args, for_tests].concat();
        self
    }

    /// The first of `flags` that the stage gives to CTest, with or without a value joined to it.
    pub(super) fn flag_among<'a>(&self, flags: &[&'a str]) -> Option<&'a str> {
        let for_ctest = || self.args.iter().take_while(|arg| *arg != "--");
        flags.iter().copied().find(|flag| for_ctest().any(|arg| arg.starts_with(flag)))
    }

    pub(super) fn flag_that_picks_by_number(&self) -> Option<&'static str> {
        self.flag_among(&["-I", "--tests-information", "--rerun-failed"])
    }

    /// The configuration that the flags ask CTest for, if they do.
    pub(super) fn configuration(&self) -> Option<&str> {
        let is_flag = |arg: &String| arg == "-C" || arg == "--build-config";
        self.args.get(self.args.iter().rposition(is_flag)? + 1).map(String::as_str)
    }
}
