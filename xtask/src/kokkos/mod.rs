//! Kokkos. To add a stage, copy one in `cpu`, `amd` or `nvidia`, and put it in a wave below.

mod amd;
mod cpu;
mod nvidia;
mod options;

use gantry_ci::prelude::*;

use self::Opt::*;
pub use self::options::{Opt, gpu_arch};
use crate::steps::check;

pub fn pipeline() -> Pipeline {
    let on_request = Trigger::Comment("test this please".into());
    Pipeline::new("kokkos")
        .default_source("tests/projects/numerics")
        .env([("CCACHE_MAXSIZE", "5G"), ("CCACHE_CPP2", "true"), ("GTEST_SHUFFLE", "1")])
        .concurrency(Concurrency::CancelPrevious)
        .timeout(hours(6))
        .triggers([Trigger::Push, Trigger::PullRequest, on_request])
        .wave([cpu::pre_commit()])
        .wave([cpu::modules(), cpu::gcc(), amd::rocm_6_2(), nvidia::nvcc_rdc()])
        .wave([
            nvidia::openacc(),
            nvidia::nvhpc(),
            nvidia::sycl(),
            amd::rocm_6_3(),
            amd::amdclang(),
            nvidia::clang_15(),
            nvidia::clang_17_rdc(),
            nvidia::nvcc_13(),
        ])
}

/// What nearly every stage starts from.
fn kokkos(cx: &Context) -> Tree {
    strict(cx.cmake("main")).enable([ArchNative, Warnings, UnitTests]).enable(gpu_arch(cx))
}

fn strict(tree: Tree) -> Tree {
    tree.standard(Cxx20).cxx_flags(["-Werror"])
}

fn example(cx: &Context, name: &str) -> Tree {
    cx.cmake(name).source(format!("example/build_cmake_{name}"))
}

fn dockerfile(kind: &str) -> Image {
    Image::dockerfile(format!("scripts/docker/Dockerfile.{kind}"))
}

fn omp_spread(levels: &str) -> [(&str, &str); 4] {
    let threads = ("OMP_NUM_THREADS", "8");
    let places = ("OMP_PLACES", "threads");
    [threads, places, ("OMP_PROC_BIND", "spread"), ("OMP_MAX_ACTIVE_LEVELS", levels)]
}
