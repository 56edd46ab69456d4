//! Lets a pipeline have its say in a tree's steps. It is no part of the promised API.
//!
//! A stage gives its GPUs back before each step that builds, and leases them for its tests. When it
//! only tests what another machine has built, its building steps do not run at all.

use std::any::Any;
use std::collections::BTreeMap;
use std::ffi::OsStr;

use gantry_exec::{Cmd, Var};
use gantry_gpu::Gpu;

use crate::error::Error;

/// Whoever runs the stage that a workspace belongs to.
pub trait Supervisor: Send + Sync {
    /// Calls `run`, unless another job has done this step.
    fn build(&self, step: &BuildStep, run: &dyn Fn() -> Result<(), Error>) -> Result<(), Error>;

    /// Hears that the stage has come to a step that tests, whether or not this job runs it.
    fn reach_tests(&self) {}

    /// Gives the stage's GPUs back, and has it share no later lease with another stage.
    fn stop_sharing_gpus(&self) {}

    /// Waits for the GPUs of one test, and adds free ones for up to `jobs` tests at once.
    ///
    /// A second call, while the result of the first lives, includes the same devices.
    fn lease(&self, jobs: usize) -> Result<TestGpus, Error>;
}

/// A step that configures, builds or installs.
#[derive(Debug, Clone, Default)]
pub struct BuildStep {
    /// Such as `configure main`.
    pub title: String,
    /// The tree that it works on, unless the build is not CMake's.
    pub tree: Option<String>,
    /// Whether it only copies what an earlier step has built.
    pub is_install: bool,
    /// What the stage asks of the step, by names such as `the option X`. No machine changes these.
    pub settings: BTreeMap<String, String>,
}

impl BuildStep {
    /// The step of `tree` that `verb` names, with no settings yet.
    pub(crate) fn of_tree(verb: &str, tree: &str) -> Self {
        Self { title: format!("{verb} {tree}"), tree: Some(tree.to_owned()), ..Self::default() }
    }

    /// The step that runs one of the stage's own commands.
    pub fn of_command(command: &Cmd) -> Self {
        let mut step = Self { title: format!("`{}`", command.get_title()), ..Self::default() };
        let words: Vec<_> = command.get_argv().iter().map(|word| word.to_string_lossy()).collect();
        step.set("its arguments", words.join("\0"));
        step.set("its folder", command.get_dir().unwrap_or("".as_ref()));
        step.set(
            "its input",
            String::from_utf8_lossy(command.get_stdin().unwrap_or_default()).as_ref(),
        );
        for (name, var) in command.get_env() {
            if let Var::Set(value) = var {
                step.set(&format!("the variable {name}"), value);
            }
        }
        step
    }

    pub(crate) fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.settings.insert(name.to_owned(), value.as_ref().to_string_lossy().into_owned());
    }
}

/// The GPUs that a test step may use until this is dropped.
#[derive(Default)]
pub struct TestGpus {
    /// The devices, in the order in which commands number them. A stage without GPUs has none.
    pub gpus: Vec<Gpu>,
    /// How many of them one test gets.
    pub per_test: usize,
    /// The variables under which a command sees exactly these devices.
    pub vars: Vec<(String, Var)>,
    /// Gives the devices back when it is dropped.
    pub guard: Option<Box<dyn Any>>,
}

/// Which half of a split stage a workspace serves.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Half {
    /// The trees are built for another machine to test, so no test program may have to run here.
    Build,
    /// The trees were built on another machine, so no compiler has to be here.
    Test,
}
