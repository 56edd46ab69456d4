//! The description of a build: its variables, its tools, and the workspace that it lies in.
//!
//! Nothing here starts a process. `steps` turns a description into a build folder.

mod ccache_stats;
mod compile_cache;
mod cores;
mod dependency;
mod languages;
pub(crate) mod mpi;
mod options;
mod own_files;
mod report;
mod sanitizer;
mod shard;
pub mod supervisor;
mod variables;
mod workspace;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use gantry_exec::{Event, Exec};
use gantry_gpu::Vendor;
use gantry_toolchain::{Language, Want};

pub use self::ccache_stats::CcacheStats;
pub use self::compile_cache::{CompileCache, RemoteCache};
pub use self::cores::Cores;
pub(crate) use self::cores::{TestCores, nvcc_threads};
pub use self::dependency::{BuiltDependency, Dependency};
pub(crate) use self::dependency::{Origin, is_url};
pub(crate) use self::languages::{EMULATOR, TOOLCHAIN_FILE};
pub use self::options::{BuildType, Ccache, Generator, Named, Standard, Switch};
pub(crate) use self::own_files::OwnFiles;
pub use self::report::{CompileUnit, Measured, Report, TestResult};
pub use self::sanitizer::Sanitizer;
pub use self::shard::{Shard, ShardedStep};
pub(crate) use self::variables::Variables;
pub(crate) use self::workspace::{CountingTree, Entered, InUse};
pub use self::workspace::{Launchers, Narrowing, Overrides, Workspace};
use crate::error::Error;

/// Where in a build folder Gantry keeps its own files.
pub(crate) const OWN_FOLDER: &str = ".gantry";

/// An install prefix, for [`Tree::against`].
#[derive(Debug, Clone)]
pub struct Installed {
    pub(crate) prefix: PathBuf,
    /// What it was built against, which its users need too.
    pub(crate) dependencies: Vec<BuiltDependency>,
    /// The sanitizers that are compiled into it, whose libraries its users must link.
    pub(crate) sanitizers: BTreeSet<Sanitizer>,
    pub(crate) _in_use: Option<InUse>,
}

impl Installed {
    /// Where the files are.
    pub fn prefix(&self) -> &Path {
        &self.prefix
    }
}

/// The description of one build tree: a source folder, compilers and cache variables.
///
/// Each method returns the description with one more setting. Nothing happens until
/// [`configure`](Self::configure) is called.
///
/// ```no_run
/// use gantry_cmake::{BuildType, Exec, Workspace};
///
/// let workspace = Workspace::new(Exec::host(), "/src/solver", "/tmp/solver-ci");
/// let tree = workspace.tree("main").build_type(BuildType::Debug).define("SOLVER_RANKS", "4");
/// tree.configure()?.build()?.test()?;
/// # Ok::<(), gantry_cmake::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use = "a tree does nothing until it is configured"]
pub struct Tree {
    pub(crate) workspace: Workspace,
    pub(crate) name: String,
    pub(crate) source: PathBuf,
    pub(crate) variables: Variables,
    pub(crate) env: BTreeMap<String, OsString>,
    /// More flags for configuring, such as `-Werror=dev`.
    pub(crate) flags: Vec<String>,
    pub(crate) compilers: BTreeMap<Language, Want>,
    /// The files for `cmake -C`, in order.
    pub(crate) initial_caches: Vec<PathBuf>,
    /// A toolchain file that the stage or the user named. It outranks `CMAKE_TOOLCHAIN_FILE`.
    pub(crate) toolchain_file: Option<PathBuf>,
    pub(crate) generator: Option<Generator>,
    pub(crate) ccache: Ccache,
    pub(crate) prefixes: Vec<PathBuf>,
    /// The dependencies that it asks for, and those that are installed for it already.
    pub(crate) dependencies: Vec<Dependency>,
    pub(crate) provided: Vec<BuiltDependency>,
    /// The options that it may leave unused without a warning, since they are meant for others.
    pub(crate) foreign_options: BTreeSet<String>,
    pub(crate) gpu_resource: Option<String>,
    pub(crate) sanitizers: BTreeSet<Sanitizer>,
    pub(crate) suppressions: BTreeMap<Sanitizer, PathBuf>,
    pub(crate) denies_warnings: bool,
}

impl Tree {
    fn new(workspace: Workspace, name: &str) -> Self {
        Self {
            name: name.to_owned(),
            source: workspace.source.clone(),
            variables: Variables::default(),
            env: BTreeMap::new(),
            flags: Vec::new(),
            compilers: BTreeMap::new(),
            initial_caches: Vec::new(),
            toolchain_file: None,
            generator: None,
            ccache: Ccache::default(),
            prefixes: Vec::new(),
            dependencies: Vec::new(),
            provided: Vec::new(),
            foreign_options: BTreeSet::new(),
            gpu_resource: None,
            sanitizers: BTreeSet::new(),
            suppressions: BTreeMap::new(),
            denies_warnings: workspace.overrides.deny_warnings,
            workspace,
        }
    }

    /// Takes the project from this folder of the checkout instead of its top.
    pub fn source(mut self, dir: impl AsRef<Path>) -> Self {
        self.source = self.workspace.source.join(dir);
        self
    }

    /// Sets `CMAKE_CUDA_ARCHITECTURES` or `CMAKE_HIP_ARCHITECTURES` to the architecture being
    /// built for, if there is one. A project with an option of its own for that needs that instead.
    ///
    /// CMake has no such variable for Intel's GPUs, so for one of those this only warns.
    pub fn for_gpu_arch(self) -> Self {
        let Some(arch) = self.workspace.gpu_arch.clone() else { return self };
        match arch.vendor() {
            Vendor::Nvidia => self.define("CMAKE_CUDA_ARCHITECTURES", arch.cmake_name()),
            Vendor::Amd => self.define("CMAKE_HIP_ARCHITECTURES", arch.cmake_name()),
            vendor => {
                self.warn(&format!(
                    "CMake has no variable for {vendor} architectures: \
                     give {arch} to the project's own option"
                ));
                self
            }
        }
    }

    /// Sets `CMAKE_BUILD_TYPE`.
    pub fn build_type(self, build_type: BuildType) -> Self {
        self.define("CMAKE_BUILD_TYPE", format!("{build_type:?}"))
    }

    /// Sets `CMAKE_CXX_STANDARD`.
    pub fn standard(self, standard: Standard) -> Self {
        self.define("CMAKE_CXX_STANDARD", (standard as u8).to_string())
    }

    /// Adds to `CMAKE_EXE_LINKER_FLAGS`.
    pub fn linker_flags(self, flags: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.append("CMAKE_EXE_LINKER_FLAGS", " ", flags)
    }

    /// Runs this clang-tidy command, a program and its flags, on each C++ file.
    pub fn clang_tidy(self, command: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.append("CMAKE_CXX_CLANG_TIDY", ";", command)
    }

    /// Fails the build if a compiler or clang-tidy warns about one of the project's own files.
    ///
    /// Unlike `-Werror`, it lets the whole build show its warnings first, and passes over those in
    /// other people's files.
    pub fn deny_warnings(mut self) -> Self {
        self.denies_warnings = true;
        self
    }

    /// Sets `BUILD_SHARED_LIBS`.
    pub fn shared_libs(self) -> Self {
        self.define("BUILD_SHARED_LIBS", "ON")
    }

    /// Turns the project's options on.
    pub fn enable(mut self, options: impl IntoIterator<Item: Switch>) -> Self {
        for option in options {
            self.variables.set(option.name(), "ON");
        }
        self
    }

    /// Turns the project's options off.
    pub fn disable(mut self, options: impl IntoIterator<Item: Switch>) -> Self {
        for option in options {
            self.variables.set(option.name(), "OFF");
        }
        self
    }

    /// Sets any cache variable. `name` may end in a type, as in `NAME:PATH`.
    pub fn define(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.set(name, value);
        self
    }

    /// Sets an environment variable for this tree's configure, build and tests.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.insert(name.to_owned(), value.as_ref().to_owned());
        self
    }

    /// Lets `find_package` see what another tree installed, before any other `CMAKE_PREFIX_PATH`.
    pub fn against(mut self, installed: &Installed) -> Self {
        self.prefixes.push(installed.prefix().to_owned());
        self.provided.extend(installed.dependencies.iter().cloned());
        self.sanitizers.extend(&installed.sanitizers);
        self
    }

    /// Has `dependency` built with this tree's compilers, and lets `find_package` see it.
    ///
    /// Dependencies are built in the order given, and each sees those before it. A name stands for
    /// one dependency throughout a tree, so the first with that name counts.
    pub fn depends_on(mut self, dependency: &Dependency) -> Self {
        self.dependencies.push(dependency.clone());
        self
    }

    /// Insists on a build tool.
    pub fn generator(mut self, generator: Generator) -> Self {
        self.generator = Some(generator);
        self
    }

    /// Insists on ccache, or goes without.
    pub fn ccache(mut self, ccache: Ccache) -> Self {
        self.ccache = ccache;
        self
    }

    /// Offers the workspace's GPUs to tests' `RESOURCE_GROUPS` under this name, usually `gpus`.
    ///
    /// A test of an executable target sees only the devices that CTest gave it, numbered from 0, so
    /// it is placed correctly whether or not it reads `CTEST_RESOURCE_GROUP_*`.
    pub fn gpu_resource(mut self, name: &str) -> Self {
        self.gpu_resource = Some(name.to_owned());
        self
    }

    fn append(
        mut self,
        name: &str,
        separator: &str,
        words: impl IntoIterator<Item: AsRef<OsStr>>,
    ) -> Self {
        self.variables.append(name, separator, words);
        self
    }

    /// Returns the tree as it is really configured, with what the user asked for on top.
    pub(crate) fn resolved(mut self) -> Self {
        for (name, value) in &self.workspace.overrides.defines {
            self.variables.set(name, value);
        }
        self.default_mpi_variables();
        if !self.prefixes.is_empty() {
            let others = self.variables.remove("CMAKE_PREFIX_PATH");
            self.variables.append("CMAKE_PREFIX_PATH", ";", &self.prefixes);
            self.variables.append("CMAKE_PREFIX_PATH", ";", others);
        }
        self.resolve_compilers();
        self.resolve_files();
        self.resolve_sanitizers();
        self
    }

    /// Runs commands with the tree's variables, and the site's on top of those.
    pub(crate) fn exec(&self) -> Exec {
        self.workspace.exec.with_env(&self.env).with_env(&self.workspace.site_env)
    }

    /// The build folder.
    pub(crate) fn dir(&self) -> PathBuf {
        self.workspace.build_dir(&self.name)
    }

    /// A file of Gantry's own in the build folder.
    pub(crate) fn own_file(&self, name: &str) -> PathBuf {
        self.dir().join(OWN_FOLDER).join(name)
    }

    /// The folder that the tree installs into.
    pub(crate) fn prefix(&self) -> PathBuf {
        self.workspace.folder.join("install").join(&self.name)
    }

    /// The narrowing, if it is to this tree.
    pub(crate) fn narrowing(&self) -> Option<&Narrowing> {
        self.workspace.overrides.narrowing.as_ref().filter(|narrowing| narrowing.tree == self.name)
    }

    pub(crate) fn report(&self, report: Report<'_>) {
        self.workspace.report(&self.name, report);
    }

    pub(crate) fn warn(&self, text: &str) {
        self.workspace.exec.emit(Event::Warning(&format!("tree {}: {text}", self.name)));
    }

    /// Shows the listener a step's failure before the caller, who might ignore it.
    pub(crate) fn reported<T>(&self, result: Result<T, Error>) -> Result<T, Error> {
        match &result {
            Ok(_) => {}
            Err(Error::Narrowed) => self.report(Report::NotRun("the steps after the chosen tree")),
            Err(error) => self.report(Report::Failed(error)),
        }
        result
    }
}
