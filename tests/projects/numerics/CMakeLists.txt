cmake_minimum_required(VERSION 3.22)
project(Numerics VERSION 1.0 LANGUAGES CXX)

include(cmake/Options.cmake)
include(cmake/Architecture.cmake)

if(Kokkos_ENABLE_COMPILER_WARNINGS)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra>")
endif()

if(Kokkos_INSTALL_TESTING)
  find_package(Numerics REQUIRED)
else()
  include(cmake/Library.cmake)
  include(cmake/Install.cmake)
endif()

if(Kokkos_ENABLE_TESTS OR Kokkos_INSTALL_TESTING)
  # What `ctest -T Test` reads, without the dashboard targets of include(CTest).
  file(WRITE "${PROJECT_BINARY_DIR}/DartConfiguration.tcl"
       "SourceDirectory: ${PROJECT_SOURCE_DIR}\nBuildDirectory: ${PROJECT_BINARY_DIR}\n")
  enable_testing()
  add_subdirectory(core/unit_test)
  if(Numerics_ENABLE_FORTRAN)
    enable_language(Fortran)
    add_subdirectory(core/unit_test/fortran)
  endif()
endif()

if(Numerics_ENABLE_BENCHMARKS)
  add_subdirectory(core/benchmark)
endif()

if(Kokkos_ENABLE_EXAMPLES)
  add_subdirectory(example)
endif()
