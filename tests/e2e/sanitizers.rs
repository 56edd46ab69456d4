//! `--sanitize`, with the real sanitizers and Valgrind on planted bugs.

use crate::machines::with_nvidia;
use crate::sandbox::{Sandbox, fixture};

/// Each bug is on the line that its comment names.
const BUGS: &str = r#"#include <unistd.h>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <sys/wait.h>
int *volatile kept, shared;
int freed() { kept = new int(1); delete kept; return *kept; }               // 8
int overflow(int by) { volatile int most = 0x7fffffff; return most + by; }     // 9
void count() { ++shared; }                                                  // 10
void race() { std::thread one(count), two(count); one.join(); two.join(); }
void lose() { for (int i = 0; i < 9; ++i) kept = new int[25]; kept = 0; }   // 12
int main(int argc, char **argv) {
  if (!strcmp(argv[1], "freed")) freed();
  if (!strcmp(argv[1], "overflow")) overflow(argc);
  if (!strcmp(argv[1], "race")) race();
  if (!strcmp(argv[1], "lose")) lose();
  if (!strcmp(argv[1], "child")) { if (!fork()) _Exit(freed()); wait(0); }
  if (!strcmp(argv[1], "shell")) system("true");
  puts("done");
  return !strcmp(argv[1], "fail");
}
"#;

/// A project that overwrites its flags, as many do, and has these tests of `bugs`.
fn project(tests: &str) -> Sandbox {
    let sandbox = Sandbox::scripted(&format!(
        "enable_language(CXX)\nset(CMAKE_CXX_FLAGS -pthread)\nadd_executable(bugs bugs.cpp)
        set_target_properties(bugs PROPERTIES COMPILE_OPTIONS -w)
        add_test(NAME good COMMAND bugs none)\n{tests}"
    ));
    sandbox.write("bugs.cpp", BUGS);
    sandbox
}

const EACH_BUG: &str = "foreach(bug freed overflow race lose)
    add_test(NAME ${bug} COMMAND bugs ${bug})
    endforeach()";

/// Each failure of the last run, as `test file:line`.
fn places(sandbox: &Sandbox) -> Vec<String> {
    let mut places = Vec::new();
    for failure in &sandbox.record().stages[0].failures {
        let place = failure.location.as_ref().map(|it| format!("{}:{}", it.file, it.line));
        places.push(format!("{} {}", failure.title, place.unwrap_or_default()));
    }
    places
}

fn each_sanitizer_finds_its_bug(compiler: &str) {
    let sandbox = project(EACH_BUG);
    let run =
        |kinds: &str| sandbox.xtask(&format!("ci serial --cxx {compiler} --sanitize {kinds}"));
    run("address,undefined").exits(1).says("AddressSanitizer: heap-use-after-free");
    assert_eq!(places(&sandbox), ["freed bugs.cpp:8", "overflow bugs.cpp:9", "lose bugs.cpp:12"]);
    sandbox.repeat_failure().exits(1).says("heap-use-after-free");
    run("thread").exits(1).says("ThreadSanitizer: data race");
    assert!(places(&sandbox).contains(&"race bugs.cpp:10".to_owned()));
    run("leak").exits(1).says("LeakSanitizer");
    assert_eq!(places(&sandbox), ["lose bugs.cpp:12"]);
}

#[test]
fn each_of_gccs_sanitizers_finds_its_bug_with_the_line() {
    each_sanitizer_finds_its_bug("g++");
}

#[test]
#[ignore = "needs clang"]
fn each_of_clangs_sanitizers_finds_its_bug_with_the_line_needs_clang() {
    each_sanitizer_finds_its_bug("clang++-15");
}

#[test]
#[ignore = "needs clang and mounts"]
fn clang_names_the_line_without_its_own_symbolizer_needs_clang_needs_mounts() {
    let sandbox = project("add_test(NAME freed COMMAND bugs freed)");
    let hide = "for s in /usr/lib/llvm-*/bin/llvm-symbolizer; do mount --bind /dev/null $s; done";
    let ci = format!("{} ci fickle --cxx clang++-15 --sanitize address", fixture().display());
    sandbox.sh(&format!("unshare --mount sh -c '{hide}; {ci}'")).exits(1);
    assert_eq!(sandbox.place_of_failure(), "bugs.cpp:8");
}

#[test]
#[ignore = "needs gfortran"]
fn fortran_is_sanitized_too_needs_gfortran() {
    let sandbox = Sandbox::scripted(
        "enable_language(Fortran)\nadd_executable(t t.f90)\nadd_test(NAME t COMMAND t)",
    );
    sandbox.write(
        "t.f90",
        "integer, allocatable :: a(:)\nallocate(a(4))\na(5 + command_argument_count()) = 1\nend\n",
    );
    sandbox.xtask("ci serial --sanitize address").exits(1).says("heap-buffer-overflow");
    assert_eq!(places(&sandbox), ["t t.f90:3"]);
}

/// Each of these tests would pass by the project's own rule.
const HIDING: &str = r#"add_test(NAME expected COMMAND bugs fail)
    add_test(NAME inverted COMMAND sh -c "\"$0\" freed; exit 1" $<TARGET_FILE:bugs>)
    set_tests_properties(expected inverted PROPERTIES WILL_FAIL ON)
    add_test(NAME matched COMMAND bugs lose)
    add_test(NAME again COMMAND bugs lose)
    set_tests_properties(matched again PROPERTIES PASS_REGULAR_EXPRESSION .)"#;

#[test]
fn no_rule_or_option_hides_a_finding_and_one_in_many_tests_is_shown_once() {
    let mut sandbox = project(HIDING);
    sandbox.set("ASAN_OPTIONS", "exitcode=0:log_path=elsewhere");
    sandbox.xtask("ci serial --sanitize address --retries 1").exits(1);
    assert_eq!(places(&sandbox), ["inverted bugs.cpp:8", "matched bugs.cpp:12"]);
    let stage = sandbox.stage("serial");
    assert_eq!(
        (stage.tests.failed, &stage.failures[1].also_in[..]),
        (3, &["again".to_owned()][..])
    );
    sandbox.xtask("ci --rerun-failed --sanitize address").exits(1).says("3 failed");
    assert_eq!(sandbox.stage("serial").tests.total, 3);
}

#[test]
fn a_finding_counts_on_a_retry_and_under_a_tests_own_options() {
    let sandbox = project(
        r#"add_test(NAME third COMMAND sh ${CMAKE_SOURCE_DIR}/third.sh $<TARGET_FILE:bugs>)
        add_test(NAME own COMMAND bugs overflow)
        set_tests_properties(own PROPERTIES ENVIRONMENT UBSAN_OPTIONS=log_path=elsewhere)"#,
    );
    let tries = sandbox.path("../tries").display().to_string();
    let script =
        format!("echo >>{tries}; case $(wc -l <{tries}) in 1) exit 1 ;; 2) \"$1\" freed ;; esac");
    sandbox.write("third.sh", script);
    sandbox.xtask("ci serial --sanitize address --retries 2").exits(1);
    assert_eq!(places(&sandbox), ["third bugs.cpp:8"]);
    sandbox.xtask("ci serial --sanitize undefined").exits(1);
    assert_eq!(places(&sandbox), ["own "]);
}

#[test]
#[ignore = "needs clang"]
fn a_shared_library_in_a_subfolder_is_sanitized_though_it_allows_no_undefined_symbol_needs_clang() {
    let sandbox = Sandbox::scripted(
        "enable_language(C)\nadd_subdirectory(inner)\nadd_executable(t t.c)
        target_link_libraries(t past)\nadd_test(NAME t COMMAND t)",
    );
    sandbox.write(
        "t.c",
        "int past(int *);\nint main(void) { int one[1] = {0}; past(one); return 0; }\n",
    );
    sandbox.write("inner/past.c", "int past(int *at) { return at[1]; }\n");
    sandbox.write(
        "inner/CMakeLists.txt",
        "add_library(past SHARED past.c)\ntarget_link_libraries(past PRIVATE -Wl,--no-undefined)",
    );
    sandbox.xtask("ci serial --cc clang-15 --sanitize address").exits(1);
    assert_eq!(places(&sandbox), ["t inner/past.c:1"]);
}

#[test]
fn what_could_never_find_a_bug_is_refused_before_building() {
    let sandbox = project("");
    let refusal = |flags: &str, code| {
        sandbox.xtask(&format!("ci serial {flags}")).exits(code).never_says("bugs.cpp.o")
    };
    refusal("--sanitize address,thread", 2).says("address and thread cannot check one program");
    refusal("--sanitize adress", 2).says("did you mean `address`?");
    refusal("--sanitize racecheck", 3).says("needs compute-sanitizer");
    sandbox.stand_in(
        "bare++",
        "case \"$*\" in *' -c '*) ;; *-fsanitize*) exit 1 ;; esac; exec g++ \"$@\"",
    );
    refusal("--sanitize thread --cxx bare++", 3).says("cannot build a program with thread");

    sandbox.edit("CMakeLists.txt", "project(", "set(CMAKE_PROJECT_INCLUDE \"\")\nproject(");
    refusal("--sanitize address", 2).says("the project sets CMAKE_PROJECT_INCLUDE itself");
    let scripts = Sandbox::scripted("enable_language(C)\nadd_test(NAME t COMMAND true)");
    scripts.xtask("ci serial --sanitize address").exits(2).says("compiles nothing for address");
    scripts.fixture("ci last --sanitize address").exits(0).says("partial").says("did not reach it");
}

#[test]
fn a_suppression_file_and_a_trusted_test_pass_over_what_they_name() {
    let sandbox = project("add_test(NAME lose COMMAND bugs lose)");
    sandbox.write("kind", "leak");
    sandbox.fixture("ci suppressed").exits(2).says("known.supp");
    sandbox.write("known.supp", "leak:another\n");
    sandbox.fixture("ci suppressed").exits(1);
    sandbox.write("known.supp", "leak:lose\n");
    sandbox.write("own.cmake", "message(STATUS \"the user's own is read\")");
    let own = format!("-D CMAKE_PROJECT_INCLUDE={}", sandbox.path("own.cmake").display());
    sandbox.fixture(&format!("ci suppressed {own}")).exits(0).says("the user's own is read");

    let sandbox = project(
        "add_test(NAME provoking COMMAND bugs freed)\nset_tests_properties(provoking PROPERTIES WILL_FAIL ON)",
    );
    sandbox.write("kind", "address");
    sandbox.write("known.supp", "");
    sandbox.fixture("ci suppressed").exits(0);
}

#[test]
fn a_dependency_and_the_user_of_an_install_are_sanitized_alike() {
    let sandbox = Sandbox::scripted(
        "enable_language(C)\nfind_package(past REQUIRED)\nadd_executable(t t.c)
        target_link_libraries(t past)\nadd_test(NAME t COMMAND t)",
    );
    sandbox.write(
        "t.c",
        "int past(int *);\nint main(void) { int one[1] = {0}; past(one); return 0; }\n",
    );
    sandbox.write("library/past.c", "int past(int *at) { return at[1]; }\n");
    sandbox.write(
        "library/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.10)\nproject(past C)\nadd_library(past past.c)
        install(TARGETS past EXPORT pastConfig DESTINATION lib)
        install(EXPORT pastConfig DESTINATION lib/cmake/past)",
    );
    sandbox.xtask("ci serial --with library").exits(0);
    sandbox
        .xtask("ci serial --with library --sanitize address")
        .exits(1)
        .says("stack-buffer-overflow");
    sandbox.fixture("ci sanitized-install").exits(1).says("library/past.c:1");
}

#[test]
fn a_bundle_is_tested_only_with_the_sanitizers_that_it_was_built_with() {
    let sandbox = project("add_test(NAME overflow COMMAND bugs overflow)");
    sandbox.xtask("ci serial --build-to ../plain").exits(0);
    sandbox
        .xtask("ci serial --test-from ../plain --sanitize undefined")
        .exits(2)
        .says("sanitizers");
    sandbox.xtask("ci serial --build-to ../checked --sanitize undefined").exits(0);
    sandbox
        .xtask("ci serial --test-from ../checked --sanitize undefined")
        .exits(1)
        .says("bugs.cpp:9");
}

#[test]
#[ignore = "needs valgrind"]
fn valgrind_finds_bugs_and_leaves_the_tests_own_rules_alone_needs_valgrind() {
    let sandbox = project(&format!(
        r#"{HIDING}
        add_test(freed bugs freed)
        add_test(NAME launched COMMAND ${{CMAKE_COMMAND}} -E env A=1 $<TARGET_FILE:bugs> none)
        add_test(NAME child COMMAND timeout 600 $<TARGET_FILE:bugs> child)
        add_test(NAME shell COMMAND bugs shell)
        add_test(NAME argument COMMAND env A=1 sh -c "$0 none" $<TARGET_FILE:bugs>)
        add_test(NAME exact COMMAND bugs none)
        set_tests_properties(exact PROPERTIES PASS_REGULAR_EXPRESSION "^done\n$" FAIL_REGULAR_EXPRESSION ERROR)"#
    ));
    sandbox.xtask("ci serial --sanitize valgrind --test-jobs 2").exits(1).says("Valgrind: ");
    let stage = sandbox.stage("serial");
    let with = |status: &str| {
        let cases = stage.cases.iter().filter(|case| format!("{:?}", case.status) == status);
        let mut names = Vec::from_iter(cases.map(|case| case.name.as_str()));
        names.sort_unstable();
        names.join(" ")
    };
    assert_eq!(with("Passed"), "exact expected good launched shell");
    assert_eq!(with("Skipped"), "argument inverted");
    assert_eq!(with("Failed"), "again child freed matched");
    assert!(places(&sandbox).iter().any(|place| place.ends_with(" bugs.cpp:8")));
    assert_eq!(stage.failures.len(), 2);
    sandbox.repeat_failure().exits(1).says("Valgrind: ");
}

#[test]
#[ignore = "needs valgrind and mpi"]
fn valgrind_goes_around_each_rank_and_not_the_launcher_needs_valgrind_needs_mpi() {
    let sandbox =
        project("add_test(NAME ranks COMMAND mpiexec.mpich -n 2 $<TARGET_FILE:bugs> freed)");
    sandbox.xtask("ci serial --sanitize valgrind").exits(1);
    assert_eq!(places(&sandbox), ["ranks bugs.cpp:8"]);
}

/// There is no GPU here, so a stand-in writes the checkout's `said` as its log, and runs the test.
#[test]
fn compute_sanitizer_must_show_its_summary_and_its_finding_names_the_kernel() {
    let sandbox = project("");
    with_nvidia(&sandbox, &["8.0"]);
    let said = sandbox.path("said");
    sandbox.stand_in(
        "compute-sanitizer",
        &format!(
            "while :; do case $1 in --log-file=*) log=${{1#*=}} ;; --*) ;; *) break ;; esac; shift; done
            cp {} \"${{log%/*}}/$$.log\"; exec \"$@\"",
            said.display()
        ),
    );
    let run = |log: &str| {
        sandbox.write("said", format!("========= COMPUTE-SANITIZER\n{log}"));
        sandbox.spawn(fixture(), "ci checked-kernels --sanitize memcheck").wait()
    };
    run("========= ERROR SUMMARY: 0 errors\n").exits(0);
    run("========= Error: Device not supported\n")
        .exits(1)
        .says("never reached its summary")
        .says("Device not supported");
    run("========= Target application terminated before first instrumented API call\n")
        .exits(1)
        .says("exclude it");
    let finding = "========= Invalid __global__ write of size 4 bytes\n\
        =========     at scale(int *)+0x90 in bugs.cpp:9\n========= ERROR SUMMARY: 1 error\n";
    run(finding).exits(1).says("Invalid __global__ write of size 4 bytes in scale(int *)");
    assert_eq!(places(&sandbox), ["good bugs.cpp:9"]);
    sandbox.xtask("ci serial --sanitize memcheck").exits(2).says("have no NVIDIA GPU");
}

mod full {
    use super::*;

    #[test]
    #[ignore = "full tier"]
    fn the_host_code_that_nvcc_compiles_is_sanitized() {
        let mut sandbox = Sandbox::scripted(
            "set(CMAKE_CUDA_ARCHITECTURES 80)\nenable_language(CUDA)\nadd_executable(bugs bugs.cu)
            add_test(NAME freed COMMAND bugs freed)\nadd_test(NAME overflow COMMAND bugs overflow)",
        );
        sandbox.write("bugs.cu", format!("{BUGS}__global__ void idle() {{}}\n"));
        sandbox.unset("GANTRY_CACHE");
        let flags = "--host --no-gpu --provision --gpu-arch sm_80 --sanitize address,undefined";
        sandbox.xtask(&format!("ci sample/cuda {flags}")).exits(1).says("heap-use-after-free");
        assert_eq!(places(&sandbox), ["freed bugs.cu:8", "overflow bugs.cu:9"]);
    }
}
