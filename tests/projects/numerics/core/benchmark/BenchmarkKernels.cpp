#include <benchmark/benchmark.h>

#include <numerics.hpp>
#include <vector>

namespace {

constexpr int n = 1 << 14;

void axpy(benchmark::State& state) {
  std::vector<double> x(n, 1), y(n, 0);
  for (auto _ : state) numerics::default_backend().axpy(n, 2, x.data(), y.data());
}

void dot(benchmark::State& state) {
  std::vector<double> x(n, 1), y(n, 2);
  for (auto _ : state) benchmark::DoNotOptimize(numerics::default_backend().dot(n, x.data(), y.data()));
}

void jacobi(benchmark::State& state) {
  std::vector<double> u(n, 1), next(n);
  for (auto _ : state) numerics::default_backend().jacobi(n, u.data(), next.data());
}

BENCHMARK(axpy)->MinTime(0.05);
BENCHMARK(dot)->MinTime(0.05);
BENCHMARK(jacobi)->MinTime(0.05);

}  // namespace

BENCHMARK_MAIN();
