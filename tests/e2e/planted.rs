//! The sample's stages for sanitizers, warnings, coverage and benchmarks, on faults planted in it.

use gantry_ci::pipeline::record::Verdict;

use crate::sandbox::Sandbox;

const FILE: &str = "core/src/backends/serial.cpp";

/// Puts `code` on line 10, in the kernel `dot`, and expects `stage` and its repeat line to blame that.
#[track_caller]
fn is_found(sandbox: &Sandbox, stage: &str, code: &str, cause: &str) {
    let original = sandbox.read(FILE);
    sandbox.edit(FILE, "\nnamespace {", "#include <thread>\nnamespace {");
    sandbox.edit(FILE, "double sum = 0;", &format!("double sum = 0; {code}"));
    sandbox.xtask(&format!("ci sample/{stage}")).exits(1).last_screen().says(cause);
    assert_eq!(sandbox.place_of_failure(), format!("{FILE}:10"));
    sandbox.repeat_failure().exits(1).says(cause);
    assert_eq!(sandbox.place_of_failure(), format!("{FILE}:10"));
    sandbox.write(FILE, original);
}

#[track_caller]
fn passing(stage: &str) -> Sandbox {
    let sandbox = Sandbox::of("numerics");
    sandbox.commit();
    sandbox.xtask(&format!("ci sample/{stage}")).exits(0);
    assert_eq!(sandbox.record().verdict, Verdict::Passed);
    sandbox
}

#[test]
fn a_use_after_free_an_overflow_and_a_leak() {
    let sandbox = passing("memory");
    for (code, cause) in [
        ("int* volatile p = new int(0); delete p; sum += *p;", "heap-use-after-free"),
        ("volatile int most = 2147483647; most = most + n;", "signed integer overflow"),
        ("for (int i = 0; i < 9; ++i) { int* volatile p = new int[9]; (void)p; }", "LeakSanitizer"),
    ] {
        is_found(&sandbox, "memory", code, cause);
    }
}

#[test]
fn a_race() {
    let race = "int k = 0; auto f = [&] { ++k; }; std::thread a(f), b(f); a.join(); b.join();";
    is_found(&passing("threads"), "threads", race, "data race");
}

#[test]
#[ignore = "needs gcovr"]
fn a_new_warning_and_a_drop_in_coverage_needs_gcovr() {
    let sandbox = passing("coverage");
    is_found(&sandbox, "coverage", "int unused;", "unused variable");

    let untested = format!("if (n < 0) {{\n{}}}", "sum += x[0];\n".repeat(20));
    sandbox.edit(FILE, "double sum = 0;", &format!("double sum = 0; {untested}"));
    sandbox.xtask("ci sample/coverage").exits(1).says("the minimum is 80%").says(": 11-30");
    assert_eq!(sandbox.place_of_failure(), format!("{FILE}:11"));
    sandbox.repeat_failure().exits(1).says("the minimum is 80%");
}

#[test]
#[ignore = "needs Google Benchmark"]
fn the_benchmarks_run_and_one_that_gives_up_is_red_needs_frameworks() {
    let sandbox = Sandbox::of("numerics");
    sandbox.xtask("ci sample/benchmarks").exits(0).says("benchmarks: 3 with no baseline");
    let file = "core/benchmark/BenchmarkKernels.cpp";
    sandbox.edit(file, "y(n, 2);", "y(n, 2); state.SkipWithError(\"the sum is wrong\");");
    sandbox.xtask("ci sample/benchmarks").exits(1).says("reports an error: the sum is wrong");
    sandbox.repeat_failure().exits(1).says("the sum is wrong");
}
