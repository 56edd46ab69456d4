//! The stages that test the CUDA, OpenACC and SYCL back ends on an NVIDIA GPU.

use super::*;

const CUDA_11_8: &str = "nvcr.io/nvidia/cuda:11.8.0-devel-ubuntu22.04";
const CUDA_12_2: &str = "nvcr.io/nvidia/cuda:12.2.2-devel-ubuntu22.04@sha256:5f603101462baa721ff6ddc44af82f6e9ba7cbd92a424c9f9f348e6e9d6d64c3";
const CUDA_12_5: &str = "nvcr.io/nvidia/cuda:12.5.1-devel-ubuntu24.04";
const CUDA_13_0: &str = "nvcr.io/nvidia/cuda:13.0.0-devel-ubuntu24.04@sha256:435220c0fef35cbf712e11999f8670a83835ef3cdd18564e5e8122f83078c88c";
const NVHPC_CUDA: (&str, &str) =
    ("NVHPC_CUDA_HOME", "/opt/nvidia/hpc_sdk/Linux_x86_64/23.7/cuda/12.2");

pub fn nvcc_rdc() -> Stage {
    let image = dockerfile("nvcc").arg("BASE", CUDA_12_2).arg("CMAKE_VERSION", "3.25.3");
    Stage::new("cuda-12.2-nvcc-rdc", |cx| {
        // With a plain host compiler Kokkos brings a launcher of its own, and refuses any other.
        let gcc = |tree: Tree| strict(tree).cxx("g++-11").ccache(Ccache::Off);
        let tree = gcc(cx.cmake("main")).build_type(Release).disable([OpenMp, CudaLambda]);
        let tree = tree.enable([Cuda, CudaUvm, CudaRdc, DeprecatedCode4, MultipleLanguages]);
        let tree = tree.enable([ArchNative, Warnings]).enable(gpu_arch(cx));
        let built = tree.configure()?.build()?;
        let installed = &built.install()?;
        let tests =
            nvcc(cx, strict(cx.cmake("tests"))).build_type(Release).enable([InstallTesting]);
        let tests = tests.cxx_flags(["--Werror=all-warnings", "-Xcudafe --diag_suppress=940"]);
        check(tests.linker_flags(["-Xnvlink -suppress-stack-size-warning"]).against(installed))?;
        check(gcc(example(cx, "installed")).against(installed))?;
        check(gcc(example(cx, "installed_multilanguage")).against(installed))?;
        check(gcc(example(cx, "installed_different_compiler")).cxx(Clang).against(installed))
    })
    .label("nvidia-docker && (volta || ampere)")
    .image(image.arg("ADDITIONAL_PACKAGES", "gfortran clang"))
    .gpus(Nvidia, 1)
    .env(omp_spread("1")) // Nested OpenMP does not work here.
    .env([("NVCC_WRAPPER_DEFAULT_COMPILER", "g++-11")])
}

pub fn openacc() -> Stage {
    Stage::new("openacc-nvhpc-cuda-12.2", |cx| {
        check(kokkos_for(cx, ArchVolta70).cxx(Nvcxx).enable([OpenAcc]))
    })
    .label("nvidia-docker && volta && large_images")
    .image(dockerfile("nvhpc"))
    .gpus(Nvidia, 1)
    .env([NVHPC_CUDA])
}

pub fn nvhpc() -> Stage {
    Stage::new("cuda-12.2-nvhpc-as-host-compiler", |cx| {
        let tree = kokkos(cx).cxx(Nvcxx).build_type(RelWithDebInfo).disable([DeprecatedCode4]);
        let tree = tree.cxx_flags(["--diag_suppress=implicit_return_from_non_void_function"]);
        check(tree.enable([Cuda, OpenMp]).ccache(Ccache::Off)) // Kokkos refuses a launcher here.
    })
    .label("nvidia-docker && large_images && volta")
    .image(dockerfile("nvhpc"))
    .gpus(Nvidia, 1)
    .env(omp_spread("1")) // Nested OpenMP does not work here.
    .env([NVHPC_CUDA])
}

pub fn sycl() -> Stage {
    Stage::new("sycl-oneapi", |cx| {
        let tree = kokkos_for(cx, ArchAmpere80)
            .cxx(Icpx)
            .build_type(Release)
            .ccache(Ccache::Required)
            .cxx_flags(["-fsycl-device-code-split=per_kernel", "-fp-model=precise"])
            .cxx_flags(["-Wno-deprecated-declarations", "-Wno-gnu-zero-variadic-macro-arguments"])
            .cxx_flags(["-Wno-unknown-cuda-version", "-Wno-sycl-target"])
            .define("oneDPL_ROOT", "/opt/intel/oneapi/dpl/2022.9");
        check(tree.enable([Sycl, SyclRdc, UnsupportedArchs, Examples]).disable([DeprecatedCode4]))
    })
    .label("nvidia-docker && ampere")
    .image(dockerfile("sycl"))
    .gpus(Nvidia, 1)
}

fn clang(name: &str, base: &str, version: u32, options: &'static [Opt]) -> Stage {
    let packages = format!("clang-{version} clang-tidy-{version}");
    Stage::new(name, move |cx| {
        let tree = kokkos_for(cx, ArchVolta70)
            .cxx(format!("clang++-{version}").as_str())
            .ccache(Ccache::Required)
            .cxx_flags(["-Wno-unknown-cuda-version", "-Wno-pass-failed"])
            .clang_tidy([&format!("clang-tidy-{version}"), "-warnings-as-errors=*"])
            .build_type(RelWithDebInfo);
        check(tree.enable([Cuda, Tuning, DeprecatedCode4]).enable(options))
    })
    .label("nvidia-docker && volta")
    .image(dockerfile("nvcc").arg("BASE", base).arg("ADDITIONAL_PACKAGES", packages))
    .gpus(Nvidia, 1)
}

pub fn clang_15() -> Stage {
    clang("cuda-11.8-clang-15", CUDA_11_8, 15, &[])
}

pub fn clang_17_rdc() -> Stage {
    clang("cuda-12.5.1-clang-17-rdc", CUDA_12_5, 17, &[CudaRdc])
}

pub fn nvcc_13() -> Stage {
    Stage::new("cuda-13.0-nvcc-debug", |cx| {
        let tree = nvcc(cx, kokkos(cx)).build_type(Debug).cxx_flags(["-Werror=all-warnings"]);
        let tree = tree.enable([Cuda, CudaMallocAsync, OpenMp, DebugChecks, BoundsCheck]);
        check(tree.shared_libs().disable([DeprecatedCode4, LibDl]))?;
        check(example(cx, "in_tree").standard(Cxx20))
    })
    .label("nvidia-docker && ampere && cuda-13-driver")
    .image(dockerfile("nvcc").arg("BASE", CUDA_13_0).arg("CMAKE_VERSION", "3.22.6"))
    .gpus(Nvidia, 1)
}

fn nvcc(cx: &Context, tree: Tree) -> Tree {
    tree.cxx(cx.source().join("bin/nvcc_wrapper")).ccache(Ccache::Required)
}

/// For compilers with which Kokkos cannot detect the GPU. It enables `fallback` if no GPU is known.
fn kokkos_for(cx: &Context, fallback: Opt) -> Tree {
    kokkos(cx).enable(cx.gpu_arch().is_none().then_some(fallback))
}
