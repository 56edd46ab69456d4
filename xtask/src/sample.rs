//! The sample library in `tests/projects/numerics`: a stage for each back end, and for each way to use it.

use gantry_ci::prelude::*;

use crate::kokkos::Opt::{Cuda, Hip, OpenMp, Sycl, UnitTests, Warnings};
use crate::kokkos::gpu_arch;
use crate::steps::check;

pub fn pipeline() -> Pipeline {
    let back_ends = [serial(), openmp(), cuda(), hip(), sycl(), mpi(), fortran(), dependent()];
    // These need tools that a first run should not ask for.
    let checks = [memory(), threads(), coverage()].map(Stage::scheduled_only);
    Pipeline::new("sample")
        .default_source("tests/projects/numerics")
        .triggers([Trigger::Push, Trigger::PullRequest, Trigger::Schedule("17 3 * * *".into())])
        .wave(back_ends.into_iter().chain(checks))
        // Alone in its wave, it has the machine to itself.
        .wave([benchmarks().scheduled_only()])
}

/// It sets no option, so `--source` can be any CMake project.
fn serial() -> Stage {
    Stage::new("serial", |cx| check(cx.cmake("main")))
}

/// Builds a user of the library, with the library itself as its dependency.
fn dependent() -> Stage {
    let numerics = Dependency::folder("numerics", ".").setup(|tree| tree.disable([UnitTests]));
    Stage::new("dependent", move |cx| {
        let example = "example/build_cmake_installed";
        if !cx.source().join(example).is_dir() {
            return cx.skip(format!("the checkout has no {example}"));
        }
        check(cx.cmake("main").source(example).depends_on(&numerics))
    })
}

fn openmp() -> Stage {
    Stage::new("openmp", |cx| check(cx.cmake("main").enable([OpenMp])))
        .env([("OMP_NUM_THREADS", "2")])
}

fn cuda() -> Stage {
    Stage::new("cuda", |cx| check(cx.cmake("main").cuda(Nvcc).enable([Cuda]).enable(gpu_arch(cx))))
        .label("nvidia")
        .gpus(Nvidia, 1)
}

fn hip() -> Stage {
    Stage::new("hip", |cx| check(cx.cmake("main").cxx(Hipcc).enable([Hip]).enable(gpu_arch(cx))))
        .label("amd")
        .gpus(Amd, 1)
}

/// It runs on whichever SYCL device there is, the CPU included.
fn sycl() -> Stage {
    Stage::new("sycl", |cx| check(cx.cmake("main").cxx(Icpx).enable([Sycl])))
}

/// Its test has more ranks than the machine has cores.
fn mpi() -> Stage {
    Stage::new("mpi", |cx| check(cx.cmake("main").define("Numerics_ENABLE_MPI", "ON"))).mpi(OpenMpi)
}

/// A Fortran program calls the library through its C interface.
fn fortran() -> Stage {
    Stage::new("fortran", |cx| {
        let tree = cx.cmake("main").fortran(Gfortran).fortran_flags(["-fcheck=all"]);
        check(tree.define("Numerics_ENABLE_FORTRAN", "ON"))
    })
}

fn memory() -> Stage {
    Stage::new("memory", |cx| {
        check(cx.cmake("main").sanitize([Sanitizer::Address, Sanitizer::Undefined]))
    })
}

fn threads() -> Stage {
    Stage::new("threads", |cx| check(cx.cmake("main").sanitize([Sanitizer::Thread])))
}

/// It also keeps the library free of warnings.
fn coverage() -> Stage {
    Stage::new("coverage", |cx| check(cx.cmake("main").enable([Warnings]).deny_warnings()))
        .min_coverage(80.0)
}

fn benchmarks() -> Stage {
    Stage::new("benchmarks", |cx| {
        let tree = cx.cmake("main").build_type(Release).define("Numerics_ENABLE_BENCHMARKS", "ON");
        let built = tree.configure()?.build_targets(["benchmark_kernels"])?;
        Ok(built.benchmark(&Benchmarks::target("benchmark_kernels").max_slowdown(50.0))?)
    })
}
