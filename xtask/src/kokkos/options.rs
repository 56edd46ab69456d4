//! The CMake options of Kokkos that the stages use.

use gantry_ci::prelude::*;

options! {
    pub enum Opt {
        ArchNative = "Kokkos_ARCH_NATIVE",
        ArchAmpere80 = "Kokkos_ARCH_AMPERE80",
        ArchVolta70 = "Kokkos_ARCH_VOLTA70",
        BoundsCheck = "Kokkos_ENABLE_DEBUG_BOUNDS_CHECK",
        Cuda = "Kokkos_ENABLE_CUDA",
        CudaLambda = "Kokkos_ENABLE_CUDA_LAMBDA",
        CudaMallocAsync = "Kokkos_ENABLE_IMPL_CUDA_MALLOC_ASYNC",
        CudaRdc = "Kokkos_ENABLE_CUDA_RELOCATABLE_DEVICE_CODE",
        CudaUvm = "Kokkos_ENABLE_CUDA_UVM",
        DebugChecks = "Kokkos_ENABLE_DEBUG",
        DeprecatedCode4 = "Kokkos_ENABLE_DEPRECATED_CODE_4",
        Examples = "Kokkos_ENABLE_EXAMPLES",
        Hip = "Kokkos_ENABLE_HIP",
        HipMultipleKernels = "Kokkos_ENABLE_HIP_MULTIPLE_KERNEL_INSTANTIATIONS",
        ImplMdspan = "Kokkos_ENABLE_IMPL_MDSPAN",
        InstallTesting = "Kokkos_INSTALL_TESTING",
        LibDl = "Kokkos_ENABLE_LIBDL",
        LibQuadmath = "Kokkos_ENABLE_LIBQUADMATH",
        Modules = "Kokkos_ENABLE_EXPERIMENTAL_CXX20_MODULES",
        MultipleLanguages = "Kokkos_ENABLE_MULTIPLE_CMAKE_LANGUAGES",
        OpenAcc = "Kokkos_ENABLE_OPENACC",
        OpenMp = "Kokkos_ENABLE_OPENMP",
        Serial = "Kokkos_ENABLE_SERIAL",
        Sycl = "Kokkos_ENABLE_SYCL",
        SyclRdc = "Kokkos_ENABLE_SYCL_RELOCATABLE_DEVICE_CODE",
        UnitTests = "Kokkos_ENABLE_TESTS",
        Tuning = "Kokkos_ENABLE_TUNING",
        UnsupportedArchs = "Kokkos_ENABLE_UNSUPPORTED_ARCHS",
        Warnings = "Kokkos_ENABLE_COMPILER_WARNINGS",
    }
}

/// The option for the leased GPU or `--gpu-arch`: `Kokkos_ARCH_AMPERE80`, `Kokkos_ARCH_AMD_GFX90A`.
pub fn gpu_arch(cx: &Context) -> Option<Named> {
    let arch = cx.gpu_arch()?.base();
    let prefix = if arch.vendor() == Amd { "amd_" } else { arch.family()? };
    let name = format!("{prefix}{}", arch.cmake_name()).to_uppercase();
    Some(Named(format!("Kokkos_ARCH_{name}")))
}
