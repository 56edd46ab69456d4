//! What the trees of one stage share: a checkout, a folder, and what the user asked for.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError, Weak};

use gantry_exec::Exec;
use gantry_gpu::{Arch, Gpu};
use gantry_toolchain::{Finder, Mpi};
use serde::{Deserialize, Serialize};

use super::supervisor::{BuildStep, Half, Supervisor, TestGpus};
use super::{
    BuiltDependency, CompileCache, Cores, OwnFiles, RemoteCache, Report, Sanitizer, Shard, Tree,
};
use crate::error::Error;

/// What a user asked for on the command line, which outranks what the code says.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Overrides {
    /// Cache variables, set in every tree.
    pub defines: BTreeMap<String, String>,
    /// The C++ compiler of every tree.
    pub cxx: Option<String>,
    /// The C compiler of every tree.
    pub cc: Option<String>,
    /// The Fortran compiler of every tree.
    pub fc: Option<String>,
    /// Files for `cmake -C`, which every tree reads before its own.
    pub initial_caches: Vec<PathBuf>,
    /// The toolchain file of every tree.
    pub toolchain_file: Option<PathBuf>,
    /// Compile, and report the tests as not run.
    pub build_only: bool,
    /// Work on part of one tree only.
    pub narrowing: Option<Narrowing>,
    /// Keep the trees of an earlier run. What they give is not proof that a clean build passes.
    pub incremental: bool,
    /// Start every tree empty, even in an incremental or narrowed run.
    pub clean: bool,
    /// How many more times a failed test is tried.
    pub retries: u32,
    /// GoogleTest's shuffle seed.
    pub seed: Option<u32>,
    /// How many tests run at once, in place of the stage's number.
    pub test_jobs: Option<usize>,
    /// Dependencies of every tree, each as `DIR`, `URL#REF` or `URL#sha256=HASH`.
    pub with: Vec<String>,
    /// The commits of dependencies by their names, in place of their branches or tags.
    pub pins: BTreeMap<String, String>,
    /// The sanitizers of every tree, in place of its own.
    pub sanitizers: BTreeSet<Sanitizer>,
    /// Have every tree count how often its lines run, for [`Workspace::coverage`].
    pub coverage: bool,
    /// Fail every tree's build on a warning, as [`Tree::deny_warnings`] does.
    pub deny_warnings: bool,
    /// Targets to run as benchmarks, after the tests of the first tree that has them.
    pub benchmarks: Vec<String>,
}

impl Overrides {
    /// Whether this is a run of the edit loop, which may build on what an earlier run left.
    pub(crate) fn keeps_trees(&self) -> bool {
        self.incremental || self.narrowing.is_some()
    }
}

/// A part of one tree. Earlier trees are built whole and not tested; later steps are not run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Narrowing {
    /// The tree's name.
    pub tree: String,
    /// The targets to build, in place of the usual ones.
    pub targets: Vec<String>,
    /// CTest's regular expression for the tests to run.
    pub tests: Option<String>,
}

/// Words to put before the build and the test commands, such as `srun --gpus=1`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Launchers {
    /// Before `cmake --build`.
    pub build: Vec<String>,
    /// Before `ctest`.
    pub test: Vec<String>,
}

type Listener = Arc<dyn Fn(&str, Report<'_>) + Send + Sync>;

/// A checkout, and a folder for the build trees and install prefixes made from it.
#[derive(Clone)]
#[non_exhaustive]
pub struct Workspace {
    /// Runs the commands. It must see `source` and `folder` at the same paths as this process.
    pub exec: Exec,
    /// The checkout, as an absolute path.
    pub source: PathBuf,
    /// An absolute path, under which `build/` and `install/` belong to this workspace.
    pub folder: PathBuf,
    /// What outranks the trees' own settings.
    pub overrides: Overrides,
    /// Finds, and may provision, the tools.
    pub finder: Finder,
    /// The budget of parallel jobs.
    pub cores: Cores,
    /// Prefixes for the build and test commands.
    pub launchers: Launchers,
    /// The devices that tests can see.
    pub gpus: Vec<Gpu>,
    /// The architecture being built for. It is checked against the compiler; no flag is added.
    pub gpu_arch: Option<Arch>,
    /// The id of the container's image. Trees made in another are not reused.
    pub image: Option<String>,
    /// Environment variables that outrank those of a tree and of its presets.
    pub site_env: BTreeMap<String, String>,
    /// Whether ccache may answer with objects from a checkout at another path. That makes
    /// `__FILE__` relative, which can change what a test does.
    pub ccache_across_checkouts: bool,
    /// The program that caches compiled objects.
    pub compile_cache: CompileCache,
    /// Where compiled objects are shared with other machines.
    pub remote_cache: Option<RemoteCache>,
    /// The MPI that the trees must use, if one was chosen.
    pub mpi: Option<Mpi>,
    /// How many ranks the tests may ask for, in place of the machine's number of cores.
    pub mpi_ranks: Option<u32>,
    /// The part of each test step that is run.
    pub shard: Option<Shard>,
    /// How long each test took the last time, by its tree and its name. The longest start first.
    pub test_seconds: Arc<BTreeMap<(String, String), f64>>,
    /// Where dependencies are built and kept. `exec` must see it at the same path.
    pub dependencies: PathBuf,
    /// A folder of dependencies that others have built, which is only read.
    #[doc(hidden)]
    pub others_dependencies: Option<PathBuf>,
    /// In the half that tests, the dependencies that the other half was given.
    #[doc(hidden)]
    pub bundled_dependencies: Vec<BuiltDependency>,
    /// Fetches from git. Outside a container it has the user's credentials.
    #[doc(hidden)]
    pub host: Exec,
    /// The stage's checkout, also in the workspace of a dependency.
    pub(crate) checkout: PathBuf,
    /// The locks that keep the dependencies in use from being removed.
    pub(crate) dependencies_in_use: Arc<Mutex<Vec<File>>>,
    #[doc(hidden)]
    pub supervisor: Option<Arc<dyn Supervisor>>,
    #[doc(hidden)]
    pub half: Option<Half>,
    listener: Listener,
    pub(crate) cache_warning: Arc<Once>,
    reached_narrowed_tree: Arc<AtomicBool>,
    /// How each tree was configured, for as long as anything can still build or test it.
    trees_in_use: Arc<Mutex<HashMap<String, Weak<String>>>>,
    counting_trees: Arc<Mutex<BTreeMap<String, CountingTree>>>,
    measured_targets: Arc<Mutex<BTreeSet<String>>>,
}

/// What it takes to read the counts of a tree that was built for coverage.
#[derive(Clone)]
pub(crate) struct CountingTree {
    pub(crate) exec: Exec,
    pub(crate) files: OwnFiles,
}

/// Keeps a tree's name from being given to another configuration, until every clone is dropped.
#[derive(Debug, Clone)]
pub(crate) struct InUse {
    _configuration: Arc<String>,
}

/// Whether a tree that is asked for is in use already.
pub(crate) enum Entered {
    First(InUse),
    /// The same configuration has the folder, so it must not be emptied.
    Again(InUse),
}

impl Workspace {
    /// A workspace with no overrides, and all of this machine's cores.
    pub fn new(exec: Exec, source: impl Into<PathBuf>, folder: impl Into<PathBuf>) -> Self {
        let absolute = |path: PathBuf| std::path::absolute(&path).unwrap_or(path);
        let source = absolute(source.into());
        let folder = absolute(folder.into());
        Self {
            host: exec.clone(),
            exec,
            checkout: source.clone(),
            source,
            dependencies: folder.join("dependencies"),
            others_dependencies: None,
            bundled_dependencies: Vec::new(),
            dependencies_in_use: Arc::default(),
            folder,
            overrides: Overrides::default(),
            finder: Finder::new(),
            cores: Cores::new(Cores::available()),
            launchers: Launchers::default(),
            gpus: Vec::new(),
            gpu_arch: None,
            image: None,
            site_env: BTreeMap::new(),
            ccache_across_checkouts: false,
            compile_cache: CompileCache::default(),
            remote_cache: None,
            mpi: None,
            mpi_ranks: None,
            shard: None,
            test_seconds: Arc::default(),
            supervisor: None,
            half: None,
            listener: Arc::new(|_, _| {}),
            cache_warning: Arc::new(Once::new()),
            reached_narrowed_tree: Arc::default(),
            trees_in_use: Arc::default(),
            counting_trees: Arc::default(),
            measured_targets: Arc::default(),
        }
    }

    /// Sends each [`Report`], with its tree's name, to `listener`.
    #[must_use]
    pub fn on_report(self, listener: impl Fn(&str, Report<'_>) + Send + Sync + 'static) -> Self {
        Self { listener: Arc::new(listener), ..self }
    }

    /// Starts describing the build tree `name`. The command line calls the first one `main`.
    pub fn tree(&self, name: &str) -> Tree {
        Tree::new(self.clone(), name)
    }

    /// The build folder of the tree `name`.
    pub fn build_dir(&self, name: &str) -> PathBuf {
        self.folder.join("build").join(name)
    }

    /// The workspace of a dependency that is built in `folder`. It is always built whole and afresh,
    /// and what goes wrong in it is reported by the tree that needs it.
    pub(crate) fn for_dependency(&self, source: &Path, folder: &Path) -> Self {
        let outer = Arc::clone(&self.listener);
        let mut workspace = self.clone().on_report(move |tree, report| {
            match report {
                Report::Opened(_) | Report::Failed(_) | Report::Slowest(_) => {}
                // A dependency that comes from its cache would show none.
                Report::OwnWarning(_) | Report::OtherWarning(_) => {}
                _ => outer(tree, report),
            }
        });
        workspace.source = source.to_owned();
        workspace.folder = folder.to_owned();
        workspace.overrides.narrowing = None;
        workspace.overrides.incremental = false;
        workspace.overrides.coverage = false;
        workspace.overrides.deny_warnings = false;
        workspace.supervisor = None;
        workspace.half = None;
        workspace.mpi_ranks = None;
        workspace.trees_in_use = Arc::default();
        workspace
    }

    pub(crate) fn report(&self, tree: &str, report: Report<'_>) {
        (self.listener)(tree, report);
    }

    /// Runs a step that configures, builds or installs. It gives nothing if another job did that.
    pub(crate) fn supervise<T>(
        &self,
        step: &BuildStep,
        run: impl Fn() -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        let Some(supervisor) = &self.supervisor else { return run().map(Some) };
        let outcome = Cell::new(None);
        supervisor.build(step, &|| run().map(|value| outcome.set(Some(value))))?;
        Ok(outcome.into_inner())
    }

    /// Says that the stage has come to a step that tests.
    #[doc(hidden)]
    pub fn reach_tests(&self) {
        if let Some(supervisor) = &self.supervisor {
            supervisor.reach_tests();
        }
    }

    pub(crate) fn stop_sharing_gpus(&self) {
        if let Some(supervisor) = &self.supervisor {
            supervisor.stop_sharing_gpus();
        }
    }

    /// The trees that have been built for coverage, by name.
    pub(crate) fn counting_trees(&self) -> MutexGuard<'_, BTreeMap<String, CountingTree>> {
        self.counting_trees.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The targets that have been run as benchmarks.
    pub(crate) fn measured_targets(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.measured_targets.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The GPUs for up to `jobs` tests at once. Outside a pipeline they are the workspace's own.
    #[doc(hidden)]
    pub fn lease(&self, jobs: usize) -> Result<TestGpus, Error> {
        match &self.supervisor {
            Some(supervisor) => supervisor.lease(jobs),
            None => Ok(TestGpus { gpus: self.gpus.clone(), per_test: 1, ..TestGpus::default() }),
        }
    }

    /// Fails if the run is narrowed to a tree that came before `tree`.
    pub(crate) fn check_narrowing(&self, tree: &str) -> Result<(), Error> {
        let Some(narrowing) = &self.overrides.narrowing else { return Ok(()) };
        if narrowing.tree == tree {
            self.reached_narrowed_tree.store(true, Ordering::Relaxed);
        } else if self.reached_narrowed_tree.load(Ordering::Relaxed) {
            return Err(Error::Narrowed);
        }
        Ok(())
    }

    /// Gives the folder of `tree` to a configuration, unless another one still uses it.
    pub(crate) fn enter(&self, tree: &str, configuration: String) -> Result<Entered, Error> {
        let mut trees = self.trees_in_use.lock().unwrap_or_else(PoisonError::into_inner);
        match trees.get(tree).and_then(Weak::upgrade) {
            Some(earlier) if *earlier == configuration => {
                Ok(Entered::Again(InUse { _configuration: earlier }))
            }
            Some(_) => Err(Error::Refused(format!(
                "two different trees are named `{tree}`, and would share a folder: \
                 give the second another name"
            ))),
            None => {
                let configuration = Arc::new(configuration);
                trees.insert(tree.to_owned(), Arc::downgrade(&configuration));
                Ok(Entered::First(InUse { _configuration: configuration }))
            }
        }
    }
}

impl fmt::Debug for Workspace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Workspace");
        fields.field("source", &self.source).field("folder", &self.folder).finish_non_exhaustive()
    }
}
