//! Typed CMake: configure, build, install and test, wherever an [`Exec`] runs commands.
//!
//! ```no_run
//! use gantry_cmake::{BuildType, Exec, Workspace, options};
//!
//! options! {
//!     enum Opt {
//!         Tests = "SOLVER_ENABLE_TESTS",
//!     }
//! }
//!
//! let workspace = Workspace::new(Exec::host(), "/src/solver", "/tmp/solver-ci");
//! let library = workspace.tree("main").build_type(BuildType::Release).enable([Opt::Tests]);
//! let built = library.configure()?.build()?;
//! built.test()?;
//!
//! let consumer = workspace.tree("example").source("example").against(&built.install()?);
//! consumer.configure()?.build()?.test()?;
//! # Ok::<(), gantry_cmake::Error>(())
//! ```
//!
//! Only a [`Configured`] tree can build, and only a [`Built`] one can test or install. Testing
//! succeeds only if tests ran and passed, which is stricter than CTest's exit code.
//!
//! Configuring starts from an empty folder, so a result is always that of a clean build. Ninja and
//! ccache are used where they are installed, which makes a second build cheap. For an edit loop,
//! [`Overrides::incremental`] keeps the trees instead.
//!
//! [`Tree::preset`] and [`Tree::run_preset`] follow the project's [`Presets`]. With the feature
//! `build-script`, `Tree::into_config` hands a tree to the `cmake` crate in a `build.rs`.

#[cfg(feature = "build-script")]
mod bridge;
mod ctest;
mod error;
mod files;
mod lines;
mod machine;
mod presets;
mod reuse;
mod steps;
mod tools;
mod tree;

pub use ctest::{Tests, exactly};
pub use error::Error;
pub use gantry_exec::Exec;
pub use presets::{Preset, Presets};
pub use steps::{Benchmarks, Built, Configured};
#[doc(hidden)]
pub use steps::{dependency::store as kept_dependencies, prebuilt};
#[doc(hidden)]
pub use tree::supervisor;
pub use tree::{
    BuildType, BuiltDependency, Ccache, CcacheStats, CompileCache, CompileUnit, Cores, Dependency,
    Generator, Installed, Launchers, Measured, Named, Narrowing, Overrides, RemoteCache, Report,
    Sanitizer, Shard, ShardedStep, Standard, Switch, TestResult, Tree, Workspace,
};
