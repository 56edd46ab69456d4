//! An exit code is one witness: what a test's framework or sanitizer prints counts too.

use crate::sandbox::Sandbox;
use crate::verdicts::assert_red;

/// What GoogleTest prints for a case that fails.
const FAILURE: &str = "[==========] Running 1 test from 1 test suite.
[ RUN      ] Sum.Carries
sum.cpp:4: Failure
the sum is wrong
[  FAILED  ] Sum.Carries (0 ms)
[==========] 1 test from 1 test suite ran. (0 ms total)
[  PASSED  ] 0 tests.
[  FAILED  ] 1 test, listed below:
[  FAILED  ] Sum.Carries

 1 FAILED TEST
";

/// A project whose test `provokes` runs `script`, in which `$1` is a file with that failure.
fn printing(script: &str, more: &str) -> Sandbox {
    let source = "${CMAKE_SOURCE_DIR}";
    let test = format!("add_test(NAME provokes COMMAND sh {source}/test.sh {source}/failure)");
    let sandbox = Sandbox::scripted(&format!("{test}\n{more}"));
    sandbox.write("test.sh", script);
    sandbox.write("failure", FAILURE);
    sandbox
}

#[test]
fn a_failure_is_found_wherever_in_the_output_it_is() {
    let scripts = [
        "cat $1",
        "seq 200000; cat $1; seq 200000",
        "echo '<end of output>'; cat $1",
        r#"printf '<end of output>\nTest time = 1 sec\n"inner" end time: now\n'; cat $1"#,
    ];
    for script in scripts {
        let sandbox = printing(script, "");
        assert_red(&sandbox, sandbox.xtask("ci serial --retries 1"), "Sum.Carries");
    }
}

#[test]
fn parallel_tests_and_namesakes_each_keep_their_own_output() {
    let mut sandbox = printing("sleep 0.5; cat $1", "add_subdirectory(other)");
    sandbox.write("other/CMakeLists.txt", "add_test(NAME provokes COMMAND echo fine)");
    sandbox.set("CTEST_PARALLEL_LEVEL", "2");
    sandbox.xtask("ci serial").exits(1);
    let failed = sandbox.junit().into_iter().filter(|case| case.message.is_some());
    assert_eq!(Vec::from_iter(failed.map(|case| case.output.contains("Sum.Carries"))), [true]);
}

#[test]
fn what_the_project_or_the_stage_says_on_purpose_is_respected() {
    let property = |property: &str| format!("set_tests_properties(provokes PROPERTIES {property})");
    printing("cat $1; false", &property("WILL_FAIL ON")).xtask("ci serial").exits(0);
    printing("cat $1", &property("PASS_REGULAR_EXPRESSION FAILED")).xtask("ci serial").exits(0);
    printing("cat $1", "").fixture("ci trusting").exits(0);
    printing("cat $1", &property("WILL_FAIL OFF")).xtask("ci serial").exits(1);
    let skipping = |word| {
        let rule = property(&format!("SKIP_REGULAR_EXPRESSION {word}"));
        printing("cat $1; echo SKIPPED; false", &format!("{rule}\nadd_test(fine true)"))
    };
    skipping("wrong").xtask("ci serial").exits(0);
    skipping("SKIPPED").xtask("ci serial").exits(1).last_screen().says("Sum.Carries");
}

#[test]
fn a_failed_check_is_the_codes_fault_whatever_else_the_test_says_of_the_machine() {
    let complaint = "echo 'CUDA driver version is insufficient for CUDA runtime version'";
    printing(&format!("{complaint}; false"), "").xtask("ci serial").exits(3);
    printing(&format!("{complaint}; cat $1; false"), "").xtask("ci serial").exits(1);
}

/// A project with one program of this source, and a test for each of `runs`, which are arguments.
fn program(package: &str, libraries: &str, source: &str, runs: &[(&str, &str)]) -> Sandbox {
    let mut commands = format!(
        "enable_language(CXX)\nfind_package({package} REQUIRED)
        add_executable(unit unit.cpp)\ntarget_link_libraries(unit {libraries})\n"
    );
    for (name, arguments) in runs {
        // The shell drops the exit code, as a careless `main` or script does.
        commands += &format!("add_test(NAME {name} COMMAND sh -c \"./unit {arguments}; true\")\n");
    }
    let sandbox = Sandbox::scripted(&commands);
    sandbox.write("unit.cpp", source);
    sandbox
}

/// Runs the tests, and returns each one's name and status.
fn statuses(sandbox: &Sandbox) -> String {
    sandbox.xtask("ci serial").exits(1).says("cases inside the tests: ");
    let cases = sandbox.stage("serial").cases.into_iter();
    Vec::from_iter(cases.map(|case| format!("{} {:?}", case.name, case.status))).join(", ")
}

#[test]
#[ignore = "needs gtest"]
fn googletest_has_a_say_needs_gtest() {
    let source = r#"#include <gtest/gtest.h>
        TEST(A, Passes) {}
        TEST(A, Skips) { GTEST_SKIP(); }
        TEST(ADeathTest, Dies) { EXPECT_DEATH(std::abort(), ""); }
        TEST(B, Fails) { FAIL(); }
        TEST(C, Exits) { std::exit(0); }"#;
    let runs = [
        ("good", "--gtest_filter=A*"),
        ("skips", "--gtest_filter=A.Skips"),
        ("none", "--gtest_filter=Z.*"),
        ("misspelt", "--gtest_filtre=B.*"),
        ("lists", "--gtest_list_tests"),
        ("never", "--gtest_repeat=0"),
        ("fails", "--gtest_filter=B.*"),
        ("exits", "--gtest_filter=C.*"),
    ];
    let sandbox = program("GTest", "GTest::gtest_main", source, &runs);
    let expected = "good Passed, skips Skipped, none Skipped, misspelt Skipped, lists Skipped, \
        never Skipped, fails Failed, exits Failed";
    assert_eq!(statuses(&sandbox), expected);
    let inside = sandbox.stage("serial").cases[0].inner_cases.unwrap();
    assert_eq!(inside.to_string(), "2 passed, 0 failed, 1 skipped");
    assert!(sandbox.junit_failures().contains("C.Exits"));
}

#[test]
#[ignore = "needs frameworks"]
fn doctest_boost_and_benchmark_have_a_say_needs_frameworks() {
    let doctest = r#"#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
        #include <doctest/doctest.h>
        TEST_CASE("good") { CHECK(true); }
        TEST_CASE("bad") { CHECK(false); }"#;
    let runs = [("good", "-tc=good"), ("none", "-tc=other"), ("bad", "-tc=bad")];
    let sandbox = program("doctest", "doctest::doctest", doctest, &runs);
    assert_eq!(statuses(&sandbox), "good Passed, none Skipped, bad Failed");
    assert!(sandbox.junit_failures().contains("unit.cpp:4"));

    let boost = r#"#define BOOST_TEST_MODULE unit
        #include <boost/test/unit_test.hpp>
        BOOST_AUTO_TEST_CASE(good) { BOOST_TEST(true); }
        BOOST_AUTO_TEST_CASE(bad) { BOOST_TEST(false); }"#;
    let package = "Boost COMPONENTS unit_test_framework";
    let runs = [("good", "-t good"), ("bad", "-t bad")];
    let sandbox = program(package, "Boost::unit_test_framework", boost, &runs);
    assert_eq!(statuses(&sandbox), "good Passed, bad Failed");
    assert!(sandbox.junit_failures().contains("unit.cpp:4"));

    let benchmark = r#"#include <benchmark/benchmark.h>
        static void Good(benchmark::State &state) { for (auto _ : state) {} }
        static void Bad(benchmark::State &state) { state.SkipWithError("wrong result"); }
        BENCHMARK(Good)->Iterations(1);
        BENCHMARK(Bad);"#;
    let runs = ["Good", "None", "Bad"].map(|name| (name, format!("--benchmark_filter={name}")));
    let runs = runs.each_ref().map(|(name, filter)| (*name, filter.as_str()));
    let sandbox = program("benchmark", "benchmark::benchmark_main", benchmark, &runs);
    assert_eq!(statuses(&sandbox), "Good Passed, None Skipped, Bad Failed");
}

#[test]
fn a_sanitizers_finding_fails_its_test() {
    let sandbox = Sandbox::scripted(
        "enable_language(C)\nadd_compile_options(-fsanitize=undefined)
        add_link_options(-fsanitize=undefined)\nadd_executable(t t.c)\nadd_test(NAME t COMMAND t)",
    );
    sandbox.write(
        "t.c",
        "int main(int n, char **v) {\n  volatile int most = 2147483647; most += n;\n}",
    );
    assert_red(&sandbox, sandbox.xtask("ci serial"), "signed integer overflow");
}

#[test]
#[ignore = "needs mpi"]
fn one_rank_is_enough_to_fail_a_test_needs_mpi() {
    let mpirun = "mpirun --allow-run-as-root --oversubscribe --mca oob_tcp_if_include lo -n 2";
    let sandbox =
        printing(&format!("{mpirun} sh -c '[ $OMPI_COMM_WORLD_RANK = 0 ] || cat $0' $1"), "");
    assert_red(&sandbox, sandbox.xtask("ci serial"), "Sum.Carries");
}

#[test]
fn a_missing_package_or_submodule_is_the_machines_lack() {
    let sandbox = Sandbox::scripted("find_package(Meshwright REQUIRED)");
    sandbox.xtask("ci serial").exits(3).last_screen().says("Meshwright");

    let sandbox = Sandbox::scripted("add_subdirectory(extern/tiles)");
    sandbox.sh("mkdir -p extern/tiles").exits(0);
    sandbox.xtask("ci serial").exits(1);
    sandbox.write(".gitmodules", "[submodule \"tiles\"]\n\tpath = extern/tiles\n");
    sandbox.xtask("ci serial").exits(3).last_screen().says("the submodule extern/tiles");
    sandbox.edit(
        "CMakeLists.txt",
        "add_subdirectory(extern/tiles",
        "message(FATAL_ERROR Submodules!",
    );
    sandbox.xtask("ci serial").exits(3).last_screen().says("the submodule extern/tiles");

    Sandbox::scripted("cmake_minimum_required(VERSION 99.0)").xtask("ci serial").exits(3);
}

#[test]
fn a_package_that_the_projects_own_install_lacks_is_the_codes_fault() {
    let sandbox = Sandbox::scripted("add_test(NAME a COMMAND true)\ninstall(CODE \"\")");
    let example =
        "cmake_minimum_required(VERSION 3.22)\nproject(e NONE)\nfind_package(Own REQUIRED)";
    sandbox.write("example/build_cmake_installed/CMakeLists.txt", example);
    sandbox.fixture("ci two-trees").exits(1).last_screen().says("Own");
}
