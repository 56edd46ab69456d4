//! CI for GPU and HPC C++ projects as ordinary, typed Rust. This is the crate that an xtask imports.
//!
//! ```no_run
//! use gantry_ci::prelude::*;
//!
//! options! {
//!     enum Opt {
//!         Hip = "SOLVER_ENABLE_HIP",
//!     }
//! }
//!
//! fn hip() -> Stage {
//!     Stage::new("hip", |cx| {
//!         cx.cmake("main").cxx(Hipcc).enable([Opt::Hip]).configure()?.build()?.test()?;
//!         Ok(())
//!     })
//!     .image(Image::dockerfile("docker/Dockerfile.hipcc"))
//!     .gpus(Amd, 1)
//! }
//!
//! fn main() -> ExitCode {
//!     Xtask::new([Pipeline::new("solver").wave([hip()])]).main()
//! }
//! ```
//!
//! That program is a whole command line: `ci`, `doctor`, `report`, `generate` and the rest. The
//! libraries beneath it are re-exported here, and each is also a crate of its own.

mod arguments;
#[cfg_attr(not(feature = "cdash"), path = "cdash/absent.rs")]
mod cdash;
mod cli;
mod commands;
mod hosted;
mod invocation;
mod left_out;
mod out_folder;
#[doc(hidden)]
pub mod outline;
mod report;
mod request_flags;
mod signals;
mod view;

pub use cli::Xtask;
pub use invocation::Invocation;
#[doc(hidden)]
pub use out_folder::withdraw_earlier_run;
pub use {
    anyhow, gantry_batch as batch, gantry_cmake as cmake, gantry_container as container,
    gantry_exec as exec, gantry_gpu as gpu, gantry_pipeline as pipeline, gantry_results as results,
    gantry_toolchain as toolchain,
};

/// What a file of stages needs.
pub mod prelude {
    pub use std::process::ExitCode;
    pub use std::time::Duration;

    pub use anyhow::{Context as _, Result, bail, ensure};
    pub use gantry_cmake::BuildType::{Debug, MinSizeRel, RelWithDebInfo, Release};
    pub use gantry_cmake::Standard::{Cxx11, Cxx14, Cxx17, Cxx20, Cxx23, Cxx26};
    pub use gantry_cmake::{
        Benchmarks, Ccache, Dependency, Generator, Named, Sanitizer, Tests, Tree, options,
    };
    pub use gantry_container::Image;
    pub use gantry_exec::{Cmd, cmd};
    pub use gantry_gpu::Vendor::{Amd, Intel, Nvidia};
    pub use gantry_pipeline::{Concurrency, Context, Inputs as _, Pipeline, Stage, Trigger};
    pub use gantry_pipeline::{by_hand, changed, on_branch, on_schedule, on_tag};
    pub use gantry_toolchain::Kind::{
        AmdClang, AppleClang, Clang, Flang, Gcc, Gfortran, Hipcc, Icpx, Ifx, Nvcc, Nvcxx, Nvfortran,
    };
    pub use gantry_toolchain::MpiKind::{CrayMpich, Mpich, OpenMpi};
    pub use gantry_toolchain::{Want, v};

    pub use crate::Xtask;

    /// That many minutes.
    pub const fn minutes(count: u64) -> Duration {
        Duration::from_secs(count * 60)
    }

    /// That many hours.
    pub const fn hours(count: u64) -> Duration {
        minutes(count * 60)
    }
}
