find_package(benchmark REQUIRED)
add_executable(benchmark_kernels BenchmarkKernels.cpp)
target_link_libraries(benchmark_kernels PRIVATE Numerics::numerics benchmark::benchmark)
