//! Configures, builds, installs and measures a tree. Running its tests is left to `ctest`.
//!
//! Each step returns the type that the next one needs, so they cannot be called out of order.

mod benchmark;
mod build;
pub(crate) mod chosen;
mod configure;
mod coverage;
pub(crate) mod cross;
pub(crate) mod dependency;
mod gcovr;
mod instrument;
pub(crate) mod model;
mod mpi;
mod ninja_refusal;
mod other_build;
pub mod prebuilt;
pub(crate) mod sanitize;
mod warnings;

use std::path::PathBuf;

use gantry_exec::Exec;

pub use self::benchmark::Benchmarks;
use crate::tools::Tools;
use crate::tree::supervisor::TestGpus;
use crate::tree::{InUse, Tree};

/// A tree that CMake has configured. It can be built.
#[derive(Debug)]
#[must_use = "configuring builds nothing"]
pub struct Configured {
    pub(crate) tree: Tree,
    pub(crate) tools: Tools,
    /// Runs commands with all the variables that the tree and its tools need.
    pub(crate) exec: Exec,
    in_use: InUse,
    /// The options that the project did not read.
    unused_options: Vec<String>,
}

/// A tree that has been built. It can be tested and installed, in either order.
#[derive(Debug)]
pub struct Built(pub(crate) Configured);

impl Configured {
    /// The build folder.
    pub fn dir(&self) -> PathBuf {
        self.tree.dir()
    }

    /// The same tree, whose commands see exactly the `leased` GPUs unless it has a mask of its own.
    pub(crate) fn on(&self, leased: &TestGpus) -> Self {
        let mut tree = self.tree.clone();
        tree.workspace.gpus.clone_from(&leased.gpus);
        tree.workspace.exec = tree.workspace.exec.with_vars(leased.vars.clone());
        let exec =
            self.exec.with_vars(leased.vars.iter().filter(|(name, _)| !self.sets(name)).cloned());
        Self {
            tree,
            tools: self.tools.clone(),
            exec,
            in_use: self.in_use.clone(),
            unused_options: Vec::new(),
        }
    }

    /// Whether the tree, its preset or the site gives the variable `name` another value than the
    /// stage does.
    pub(crate) fn sets(&self, name: &str) -> bool {
        self.exec.vars().get(name) != self.tree.workspace.exec.vars().get(name)
    }
}

impl Built {
    /// The build folder.
    pub fn dir(&self) -> PathBuf {
        self.0.dir()
    }
}
