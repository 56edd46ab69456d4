# The options are spelt as Kokkos spells them, so that its CI stages run on this project.
option(Kokkos_ENABLE_SERIAL "Build the serial back end" ON)
option(Kokkos_ENABLE_OPENMP "Build the OpenMP back end" OFF)
option(Kokkos_ENABLE_OPENACC "Build the OpenACC back end" OFF)
option(Kokkos_ENABLE_CUDA "Build the CUDA back end" OFF)
option(Kokkos_ENABLE_HIP "Build the HIP back end" OFF)
option(Kokkos_ENABLE_SYCL "Build the SYCL back end" OFF)

option(Kokkos_ENABLE_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(Numerics_ENABLE_MPI "Also test the kernels on a vector that is spread over MPI ranks" OFF)
option(Kokkos_ENABLE_EXAMPLES "Build the example program" OFF)
option(Kokkos_INSTALL_TESTING "Build only the tests, against the installed package" OFF)
option(Kokkos_ENABLE_COMPILER_WARNINGS "Compile with -Wall -Wextra" OFF)
option(Kokkos_ENABLE_EXPERIMENTAL_CXX20_MODULES "Build the module `numerics` (CMake 3.28)" OFF)
option(Kokkos_ENABLE_CUDA_RELOCATABLE_DEVICE_CODE "Link CUDA device code separately" OFF)
option(Kokkos_ARCH_NATIVE "Optimise for this machine's CPU" OFF)

foreach(feature IN ITEMS
    CUDA_LAMBDA CUDA_UVM DEBUG DEBUG_BOUNDS_CHECK DEPRECATED_CODE_4
    HIP_MULTIPLE_KERNEL_INSTANTIATIONS IMPL_CUDA_MALLOC_ASYNC IMPL_MDSPAN LIBDL LIBQUADMATH
    MULTIPLE_CMAKE_LANGUAGES SYCL_RELOCATABLE_DEVICE_CODE TUNING UNSUPPORTED_ARCHS)
  option(Kokkos_ENABLE_${feature} "Accepted, with no effect" OFF)
endforeach()
set(oneDPL_ROOT "${oneDPL_ROOT}" CACHE PATH "Accepted, with no effect")

option(Numerics_ENABLE_FORTRAN "Test the C interface from Fortran" OFF)
option(Numerics_ENABLE_BENCHMARKS "Build the benchmarks, which need Google Benchmark" OFF)
