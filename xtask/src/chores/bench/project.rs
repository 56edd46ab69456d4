//! A generated CMake project whose compile time goes into instantiating templates.

use std::path::Path;

use gantry_ci::anyhow::Result;
use xshell::Shell;

const POLYNOMIALS: &str = r"#pragma once
#include <type_traits>
#include <utility>

template <long Seed> struct Constant {
  static long at(long) { return Seed; }
};
template <class Inner, long Term> struct Horner {
  static long at(long x) { return (Inner::at(x) * x + Term) % 1009; }
};
template <long Seed, long Degree> struct Polynomial {
  using type = Horner<typename Polynomial<Seed, Degree - 1>::type, Degree>;
};
template <long Seed> struct Polynomial<Seed, 0> {
  using type = Constant<Seed>;
};
template <long Seed, long... Degree> long sum(long x, std::integer_sequence<long, Degree...>) {
  return (Polynomial<Seed + Degree % 3, Degree>::type::at(x) + ...);
}

constexpr long degrees = 32;

template <long Seed> bool agrees(long x) {
  long expected = 0;
  for (long degree = 0; degree < degrees; ++degree) {
    long value = Seed + degree % 3;
    for (long term = 1; term <= degree; ++term) value = (value * x + term) % 1009;
    expected += value;
  }
  return sum<Seed>(x, std::make_integer_sequence<long, degrees>{}) == expected;
}
";

const CMAKE_PREAMBLE: &str = "cmake_minimum_required(VERSION 3.16)
project(polynomials CXX)
set(CMAKE_CXX_STANDARD 17)
include(CTest)
";

/// One unit in this many is a test program, which calls the library's units before it.
const UNITS_PER_TEST: usize = 25;

/// Writes `units` translation units, and returns how many tests there are.
/// Projects with seeds a thousand apart share no object.
pub fn write(sh: &Shell, dir: &Path, units: usize, seed: usize) -> Result<usize> {
    let tests = units.div_ceil(UNITS_PER_TEST);
    let library: Vec<_> = (0..(units - tests).max(1)).collect();
    sh.write_file(dir.join("polynomials.hpp"), POLYNOMIALS)?;
    let mut lists = format!("{CMAKE_PREAMBLE}add_library(polynomials");
    for &unit in &library {
        write_unit(sh, dir, unit, seed + unit)?;
        lists += &format!("\n  unit{unit}.cpp");
    }
    lists += ")\n";
    for (test, units) in library.chunks(library.len().div_ceil(tests)).enumerate() {
        let check =
            |unit| format!("  bool unit{unit}(long);\n  if (!unit{unit}({seed})) return 1;\n");
        let checks: String = units.iter().map(check).collect();
        sh.write_file(dir.join(format!("test{test}.cpp")), format!("int main() {{\n{checks}}}\n"))?;
        lists += &format!(
            "add_executable(test{test} test{test}.cpp)\n\
             target_link_libraries(test{test} polynomials)\n\
             add_test(NAME test{test} COMMAND test{test})\n"
        );
    }
    sh.write_file(dir.join("CMakeLists.txt"), lists)?;
    Ok(tests)
}

/// Writes one source file of the library. A new `seed` gives it code that no cache has seen.
pub fn write_unit(sh: &Shell, dir: &Path, unit: usize, seed: usize) -> Result<()> {
    let code = format!(
        "#include \"polynomials.hpp\"\nbool unit{unit}(long x) {{ return agrees<{seed}>(x); }}\n"
    );
    Ok(sh.write_file(dir.join(format!("unit{unit}.cpp")), code)?)
}

/// Writes a project whose `tests` each print about `bytes` in GoogleTest's format, and returns how
/// many cases they pass in all.
pub fn write_noisy_tests(sh: &Shell, dir: &Path, tests: usize, bytes: usize) -> Result<usize> {
    let chatter = "step 12345: residual 1.234e-05, energy 4.5678, 16384 cells on each of 8 ranks\n";
    let chatter = chatter.repeat(100);
    let cases = bytes.div_ceil(chatter.len());
    let mut output = format!("[==========] Running {cases} tests from 1 test suite.\n");
    for case in 0..cases {
        output += &format!("[ RUN      ] Heat.Case{case}\n{chatter}");
        output += &format!("[       OK ] Heat.Case{case} (1 ms)\n");
    }
    output += &format!("[==========] {cases} tests from 1 test suite ran. ({cases} ms total)\n");
    output += &format!("[  PASSED  ] {cases} tests.\n");
    sh.write_file(dir.join("output.log"), output)?;

    let mut lists = preamble_without_compiler();
    for test in 0..tests {
        lists +=
            &format!("add_test(NAME test{test} COMMAND cat ${{CMAKE_SOURCE_DIR}}/output.log)\n");
    }
    sh.write_file(dir.join("CMakeLists.txt"), lists)?;
    Ok(cases * tests)
}

/// Writes a project with nothing to compile and that many tests.
pub fn write_only_tests(sh: &Shell, dir: &Path, tests: usize) -> Result<()> {
    let mut lists = preamble_without_compiler();
    for test in 0..tests {
        lists += &format!("add_test(NAME test{test} COMMAND echo passed)\n");
    }
    Ok(sh.write_file(dir.join("CMakeLists.txt"), lists)?)
}

fn preamble_without_compiler() -> String {
    CMAKE_PREAMBLE.replace(" CXX)", " NONE)")
}
