//! The verdict and the cause that a test's output supports.
//!
//! The outputs are written in the tools' formats, and `needs_gtest` checks some against the tools.

use gantry_results::{Inspection, Inspector, Status, explain_test};

use crate::project::Project;

/// An output, then its verdict as [`verdict`] writes it, then its cause as [`cause`] does.
type Row = (String, &'static str, &'static str);

fn inspect(output: impl AsRef<[u8]>) -> Inspection {
    let mut inspector = Inspector::new();
    inspector.read(output.as_ref());
    inspector.finish()
}

/// `reason passed/failed/skipped`, and then the names in `only_failures`.
fn verdict(inspection: &Inspection) -> String {
    let reason = match inspection.status {
        None => return "none".to_owned(),
        Some(Status::Passed) => "passed".to_owned(),
        Some(Status::Failed) => format!("failed: {}", inspection.reason.as_ref().unwrap()),
        Some(Status::Skipped) => format!("skipped: {}", inspection.reason.as_ref().unwrap()),
    };
    let cases = inspection.cases;
    let only = inspection.only_failures.as_ref().map(|names| format!(" only {}", names.join(",")));
    let only = only.unwrap_or_default();
    format!("{reason} {}/{}/{}{only}", cases.passed, cases.failed, cases.skipped)
}

/// Each case as `name@line`, and then the finding.
fn cause(output: &str) -> String {
    let failure = explain_test(output);
    let mut parts = Vec::new();
    for case in failure.cases {
        parts.push(format!("{}@{}", case.name, case.location.map_or(0, |place| place.line)));
    }
    parts.extend(failure.finding.map(|finding| finding.to_string()));
    parts.join("; ")
}

fn row(output: impl Into<String>, verdict: &'static str, cause: &'static str) -> Row {
    (output.into(), verdict, cause)
}

const START: &str = "[==========] Running 1 test from 1 test suite.\n";
const RUN: &str = "[ RUN      ] A.b\n";
const OK: &str = "[       OK ] A.b (0 ms)\n";
const CHECK: &str = "t.cpp:3: Failure\nFailed\n";
const FAILED: &str = "[  FAILED  ] A.b (0 ms)\n";
const ONE_PASSED: &str = "[==========] 1 test from 1 test suite ran.\n[  PASSED  ] 1 test.\n";
const NONE_PASSED: &str = "[==========] 1 test from 1 test suite ran.\n[  PASSED  ] 0 tests.\n";
const LISTED: &str = "[  FAILED  ] 1 test, listed below:\n[  FAILED  ] A.b\n";

#[rustfmt::skip]
fn gtest_rows() -> Vec<Row> {
    let passes = [START, RUN, OK, ONE_PASSED].concat();
    let fails = [START, RUN, CHECK, FAILED, NONE_PASSED, LISTED].concat();
    let skips = [START, RUN, "t.cpp:3: Skipped\n[  SKIPPED ] A.b (0 ms)\n", NONE_PASSED].concat();
    let set_up = "[----------] Global test environment set-up.\n";
    let tear_down = "[----------] Global test environment tear-down\n";
    let printing = |words: &str| [START, RUN, words, OK, ONE_PASSED].concat();
    vec![
        row(&passes, "passed 1/0/0", ""),
        row(passes.repeat(2), "passed 2/0/0", ""),
        row(ONE_PASSED, "passed 1/0/0", ""),
        row(&skips, "skipped: GoogleTest ran no case 0/0/1", ""),
        row(skips + &passes, "passed 1/0/1", ""),
        row([START, set_up, "t.cpp:2: Skipped\n", tear_down, ONE_PASSED].concat(), "skipped: GoogleTest ran no case 0/0/1", ""),
        row("Running main() from gtest_main.cc\nA.\n  b\n", "none", ""),
        row(&fails, "failed: GoogleTest reported a failure 0/1/0 only A.b", "A.b@3"),
        row([CHECK, FAILED, NONE_PASSED].concat(), "failed: GoogleTest reported a failure 0/1/0 only A.b", "A.b@3"),
        row([START, RUN].concat(), "failed: it stopped in the middle of a case 0/1/0", "A.b@0"),
        row([START, RUN, &passes].concat(), "failed: it stopped in the middle of a case 1/1/0", "A.b@0"),
        row([START, set_up, CHECK, tear_down, NONE_PASSED].concat(), "failed: GoogleTest reported a failure 0/0/0", "t.cpp:3: Failed"),
        // With --gtest_brief, a suite fails to set up and then another suite's case fails.
        row(["t.cpp:1: Failure\nno mesh\nt.cpp:1: Skipped\n", CHECK, FAILED, NONE_PASSED].concat(), "failed: GoogleTest reported a failure 0/1/0", "A.b@3; t.cpp:1: no mesh"),
        // Two ranks mix their lines, tear them, or print only what failed.
        row([START, START, RUN, RUN, CHECK, OK, FAILED, ONE_PASSED, NONE_PASSED, LISTED].concat(), "failed: GoogleTest reported a failure 1/1/0 only A.b", "A.b@3"),
        row([START, START, RUN, RUN, "[       OK ] ", OK, "A.b (0 ms)\n", ONE_PASSED, ONE_PASSED].concat(), "passed 2/0/0", ""),
        row([START, START, RUN, RUN, CHECK, "[  FAILED  ] ", OK, "A.b (0 ms)\n", ONE_PASSED, NONE_PASSED, LISTED].concat(), "failed: GoogleTest reported a failure 1/1/0", "A.b@3"),
        row([START, START, RUN, RUN, OK, OK, "[  PASSED  ] 1 test.\n[==========] 1 test from 1 test suite ran.\n[  PAS\n"].concat(), "passed 2/0/0", ""),
        row(printing(CHECK), "failed: GoogleTest reported a failure 1/0/0", "t.cpp:3: Failed"),
        row([START, RUN, OK, FAILED, ONE_PASSED].concat(), "failed: GoogleTest reported a failure 1/1/0 only A.b", "A.b@0"),
        // These only print the words.
        row(printing("no newline"), "passed 1/0/0", ""),
        row(printing("[  FAILED  ] Quoted.Case (0 ms)\n[ RUN      ] Quoted.Next\n"), "passed 1/0/0", ""),
        row(printing("[  DEATH   ] ==7==ERROR: AddressSanitizer: SEGV\n"), "passed 1/0/0", ""),
        row("[  FAILED  ] 0 tests\n[ RUN      ] the solver\n", "none", ""),
    ]
}

#[rustfmt::skip]
fn catch2_rows() -> Vec<Row> {
    let rule = "-".repeat(79);
    let end = "=".repeat(79);
    let banner = "t is a Catch v2.13.10 host application.\n";
    let seed = "Randomness seeded to: 7\n";
    let check = format!("{rule}\nsums\n  small\n{rule}\nt.cpp:2\n{}\n\nt.cpp:3: FAILED:\n  CHECK( false )\n\n", ".".repeat(79));
    let passes = format!("{end}\nAll tests passed (3 assertions in 2 test cases)\n");
    vec![
        row(&passes, "passed 2/0/0", ""),
        row(format!("{end}\nNo tests ran\n"), "skipped: Catch2 ran no case 0/0/0", ""),
        row(format!("{seed}{end}\ntest cases: 1 | 1 skipped\n"), "skipped: Catch2 ran no case 0/0/1", ""),
        row(format!("{banner}{seed}{check}{end}\ntest cases: 2 | 1 passed | 1 failed\n"), "failed: Catch2 reported a failure 1/1/0 only sums", "sums@3"),
        row(format!("{banner}{check}{end}\ntest cases: 1 | 1 failed as expected\n"), "passed 1/0/0", ""),
        row(format!("{banner}{check}{end}\ntest cases: 2 | 1 failed | 1 failed as expected\n"), "failed: Catch2 reported a failure 1/1/0", "sums@3"),
        row(format!("{banner}{check}{passes}"), "failed: Catch2 reported a failure 2/0/0", "sums@3"),
        row(seed, "failed: it stopped in the middle of a case 0/0/0", ""),
        row("RNG seed: 7\nt.cpp:3: failed: false\ntest cases: 1 | 1 failed\n", "failed: Catch2 reported a failure 0/1/0", "t.cpp:3: false"),
        row("Failed both 2 test cases, failed all 3 assertions.\n", "failed: Catch2 reported a failure 0/2/0", ""),
        row("t.cpp:3: failed: false\nPassed 1 test case with 1 assertion.\n", "passed 1/0/0", ""),
        row("RNG seed: 7\n", "none", ""),
        row("No tests ran\n", "none", ""),
    ]
}

#[rustfmt::skip]
fn doctest_rows() -> Vec<Row> {
    let start = "[doctest] run with \"--help\" for options\n";
    let check = "t.cpp:2:\nTEST CASE:  keeps mass\n\nt.cpp:3: ERROR: CHECK( a ) is NOT correct!\n  values: CHECK( false )\n\n";
    let crash = "TEST CASE:  copies\n\nt.cpp:5: FATAL ERROR: test case CRASHED: SIGSEGV\n";
    let excused = "Allowed to fail so marking it as not failed\n";
    let passed = "[doctest] test cases:  1 |  1 passed | 0 failed | 9 skipped\n";
    let failed = "[doctest] test cases: 1 | 0 passed | 1 failed | 0 skipped\n[doctest] Status: FAILURE!\n";
    let none = "[doctest] test cases: 0 | 0 passed | 0 failed | 1 skipped\n[doctest] Status: SUCCESS!\n";
    vec![
        row([start, check, excused, passed].concat(), "passed 1/0/0", ""),
        row([start, none].concat(), "skipped: doctest ran no case 0/0/0", ""),
        row([start, none, ONE_PASSED].concat(), "passed 1/0/0", ""),
        row([start, check, check, failed].concat(), "failed: doctest reported a failure 0/1/0 only keeps mass", "keeps mass@3"),
        row([start, check, excused, crash, failed].concat(), "failed: doctest reported a failure 0/1/0", "copies@5"),
        row([start, passed, "[doctest] Status: FAILURE!\n"].concat(), "failed: doctest reported a failure 1/0/0", ""),
        row(start, "failed: it stopped in the middle of a case 0/0/0", ""),
        row("[doctest] doctest version is \"2.4.9\"\n", "none", ""),
    ]
}

#[rustfmt::skip]
fn boost_rows() -> Vec<Row> {
    let start = "Running 2 test cases...\n";
    let check = "t.cpp(3): error: in \"grid/sums\": check false has failed\n";
    let throws = "unknown location(0): fatal error: in \"reads\": unknown type\nt.cpp(7): last checkpoint\n";
    let clean = "\n*** No errors detected\n";
    let one = "\n*** 1 failure is detected in the test module \"t\"\n";
    let enter = "Entering test module \"t\"\n";
    let leave = "Leaving test module \"t\"; testing time: 9us\n";
    let in_case = "t.cpp(1): Entering test suite \"grid\"\nt.cpp(2): Entering test case \"sums\"\n";
    let report = "Test module \"t\" has passed with:\n";
    vec![
        row([start, check, clean].concat(), "passed 2/0/0", ""),
        row(clean, "passed 1/0/0", ""),
        row([start, enter, in_case, leave].concat(), "passed 1/0/1", ""),
        row([start, report, "  1 test case out of 2 passed with warnings\n"].concat(), "passed 1/0/1", ""),
        row([start, report, "  2 test cases out of 2 skipped\n"].concat(), "skipped: Boost.Test ran no case 0/0/2", ""),
        row([start, enter, leave, clean].concat(), "skipped: Boost.Test ran no case 0/0/2", ""),
        row([start, check, one].concat(), "failed: Boost.Test reported a failure 1/1/0 only grid/sums", "grid/sums@3"),
        row([start, throws, one].concat(), "failed: Boost.Test reported a failure 1/1/0 only reads", "reads@7"),
        row([start, check, one, one].concat(), "failed: Boost.Test reported a failure 1/1/0", "grid/sums@3"),
        row([start, enter, in_case].concat(), "failed: it stopped in the middle of a case 0/1/0", "grid/sums@0"),
        row(start, "failed: it stopped in the middle of a case 0/0/0", ""),
    ]
}

#[rustfmt::skip]
fn benchmark_rows() -> Vec<Row> {
    let start = "Run on (2 X 2400 MHz CPU s)\n";
    let table = format!("{start}Benchmark     Time     CPU   Iterations\n");
    let json = "  \"mhz_per_cpu\": 2400,\n  \"run_name\": \"Triad\",\n  \"run_type\": \"iteration\",\n";
    vec![
        row(format!("{table}Copy<int, 2>   1.5 ns   1.4 ns   10 bytes=1G/s\n"), "passed 1/0/0", ""),
        row(format!("{table}Copy_mean   1.5 ns   1.4 ns   2\n"), "passed 1/0/0", ""),
        row(format!("{table}Triad   SKIPPED: 'no device'\n"), "skipped: Google Benchmark ran no case 0/0/1", ""),
        row("Failed to match any benchmarks against regex: x\n", "skipped: Google Benchmark ran no case 0/0/0", ""),
        row(format!("{table}Triad   ERROR OCCURRED: 'wrong'\n"), "failed: Google Benchmark reported a failure 0/1/0 only Triad", "Triad@0"),
        row(format!("{start}name,iterations,real_time,cpu_time\n\"Triad\",,,,,,,,true,\"wrong\"\n"), "failed: Google Benchmark reported a failure 0/1/0 only Triad", "Triad@0"),
        row(format!("{json}  \"error_occurred\": true,\n  \"error_message\": \"wrong\",\n"), "failed: Google Benchmark reported a failure 0/1/0 only Triad", "Triad@0"),
        row(start, "failed: it stopped in the middle of a case 0/0/0", ""),
        row("Solver ERROR OCCURRED: 'as it should'\n", "none", ""),
    ]
}

#[rustfmt::skip]
fn finding_rows() -> Vec<Row> {
    let overflow = "t.cpp:4:9: runtime error: signed integer overflow\n";
    let write = "========= Invalid __global__ write of size 8 bytes\n";
    let errors = "========= ERROR SUMMARY: 2 errors\n";
    let race = "Race reported between Read access at sum(int *)+0x70 in sum.cu:5\n";
    let valgrind = "==7== Invalid read of size 4\n==7==    at 0x48: memcpy (vg_replace_strmem.c:9)\n==7==    by 0x10: main (t.c:2)\n==7== \n";
    vec![
        row(overflow, "failed: UndefinedBehaviorSanitizer reported a finding 0/0/0", "t.cpp:4:9: UndefinedBehaviorSanitizer: signed integer overflow"),
        row([START, RUN, overflow, CHECK, FAILED, NONE_PASSED, LISTED].concat(), "failed: UndefinedBehaviorSanitizer reported a finding 0/1/0", "A.b@3; t.cpp:4:9: UndefinedBehaviorSanitizer: signed integer overflow"),
        row([START, RUN, "==7==ERROR: AddressSanitizer: SEGV on unknown address 0x0\n    #0 0x1 in f() /src/t.cpp:8\n"].concat(), "failed: AddressSanitizer reported a finding 0/1/0", "A.b@8; /src/t.cpp:8: AddressSanitizer: SEGV"),
        row("WARNING: ThreadSanitizer: data race (pid=7)\n", "failed: ThreadSanitizer reported a finding 0/0/0", "ThreadSanitizer: ThreadSanitizer: data race"),
        row("==7==WARNING: MemorySanitizer: use-of-uninitialized-value\n", "failed: MemorySanitizer reported a finding 0/0/0", "MemorySanitizer: MemorySanitizer: use-of-uninitialized-value"),
        row("SUMMARY: HWAddressSanitizer: tag-mismatch t.cpp:4\n", "failed: HWAddressSanitizer reported a finding 0/0/0", "t.cpp:4: HWAddressSanitizer: tag-mismatch t.cpp:4"),
        row([write, "=========     at scale(double *)+0x90 in scale.cu:12\n", errors].concat(), "failed: compute-sanitizer reported a finding 0/0/0", "scale.cu:12: compute-sanitizer: Invalid __global__ write of size 8 bytes in scale(double *)"),
        row([write, "=========     at 0x90 in /src/scale.cu:12:scale(double *)\n", errors].concat(), "failed: compute-sanitizer reported a finding 0/0/0", "/src/scale.cu:12: compute-sanitizer: Invalid __global__ write of size 8 bytes in scale(double *)"),
        row(errors, "failed: compute-sanitizer reported a finding 0/0/0", "compute-sanitizer: compute-sanitizer: ERROR SUMMARY: 2 errors"),
        row(format!("========= Error: {race}========= RACECHECK SUMMARY: 1 hazard displayed (1 error, 0 warnings)\n"), "failed: compute-sanitizer reported a finding 0/0/0", "sum.cu:5: compute-sanitizer: Error: Race reported between Read access at sum(int *)+0x70 in sum.cu:5"),
        row(format!("========= Warning: {race}========= RACECHECK SUMMARY: 1 hazard displayed (0 errors, 1 warning)\n"), "none", ""),
        row(valgrind, "failed: Valgrind reported a finding 0/0/0", "t.c:2: Valgrind: Invalid read of size 4 in main"),
        row("==7== 4 bytes in 1 blocks are definitely lost in loss record 1 of 1\n==7== ERROR SUMMARY: 0 errors from 0 contexts\n", "none", ""),
        row("==7==WARNING: ASan doesn't fully support makecontext/swapcontext functions\n", "none", ""),
        row("==7==WARNING: ThreadSanitizer: memory layout is incompatible\n", "none", ""),
        row("caught: runtime error: empty\nERROR SUMMARY: 3 errors\n============ ERROR SUMMARY: 3 errors\n", "none", ""),
        row("deck.lua:3:5: runtime error: no such key\n", "none", ""),
        // These explain a failure, and prove none.
        row("t: t.cpp:2: int main(): Assertion `n' failed.\n", "none", "t.cpp:2: Assertion `n' failed."),
        row("At line 4 of file heat.f90 (unit = 10)\nFortran runtime error: End of file\n", "none", "heat.f90:4: Fortran runtime error: End of file"),
    ]
}

#[rustfmt::skip]
fn launcher_rows() -> Vec<Row> {
    let died = "prterun noticed that process rank 1 with PID 9 on node n1 exited on\nsignal 11 (Segmentation fault).\n";
    let hydra = "=   BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES\n";
    let generic = "mpirun detected that one or more processes exited with non-zero status\nsrun: error: n1: task 1: Exited with exit code 1\n";
    let fails = [START, RUN, CHECK, FAILED, NONE_PASSED, LISTED].concat();
    vec![
        row(died, "none", "MPI: rank 1 died of signal 11 (Segmentation fault)"),
        row("MPI_ABORT was invoked on rank 2 in communicator MPI_COMM_WORLD\n  Proc: [[7,1],2]\n  Errorcode: 3\n", "none", "MPI: rank 2 called MPI_Abort with code 3"),
        row("application called MPI_Abort(MPI_COMM_WORLD, 3) - process 2\n", "none", "MPI: rank 2 called MPI_Abort with code 3"),
        row(format!("{hydra}=   RANK 0 PID 8\n=   KILLED BY SIGNAL: 9 (Killed)\n\n{hydra}=   RANK 1 PID 9\n=   KILLED BY SIGNAL: 6 (Aborted)\n"), "none", "MPI: rank 1 died of signal 6 (Aborted)"),
        row(format!("{hydra}=   EXIT CODE: 139\nYOUR APPLICATION TERMINATED WITH THE EXIT STRING: Segmentation fault (signal 11)\n"), "none", "MPI: a rank died of signal 11 (Segmentation fault)"),
        row("srun: error: n1: task 3: Bus error\n", "none", "MPI: rank 3 died: Bus error"),
        row([START, RUN, died].concat(), "failed: it stopped in the middle of a case 0/1/0", "A.b@0; MPI: rank 1 died of signal 11 (Segmentation fault)"),
        row([&fails, died].concat(), "failed: GoogleTest reported a failure 0/1/0", "A.b@3"),
        row([&fails, generic].concat(), "failed: GoogleTest reported a failure 0/1/0 only A.b", "A.b@3"),
    ]
}

fn rows() -> Vec<Row> {
    let frameworks = [gtest_rows(), catch2_rows(), doctest_rows(), boost_rows(), benchmark_rows()];
    [frameworks.concat(), finding_rows(), launcher_rows()].concat()
}

#[test]
fn each_output_has_its_verdict_and_its_cause() {
    for (output, expected_verdict, expected_cause) in rows() {
        let inspection = inspect(&output);
        assert_eq!(verdict(&inspection), expected_verdict, "{output}");
        assert_eq!(cause(&output), expected_cause, "{output}");
        assert_eq!(cause(&inspection.evidence), expected_cause, "{}", inspection.evidence);
        if inspection.status == Some(Status::Failed) {
            assert_eq!(
                explain_test(&output).complete,
                inspection.only_failures.is_some(),
                "{output}"
            );
        }
    }
}

#[test]
fn colour_line_endings_and_rank_tags_change_nothing() {
    for (output, expected_verdict, expected_cause) in rows() {
        for (before, after) in [
            ("\x1b[0;31m", "\x1b[m\r"),
            ("[1,0]<stdout>:", ""),
            ("[prterun-n1-7@1,3]<stderr>: ", ""),
            ("[12] ", ""),
            (" 3: ", ""),
        ] {
            let dressed: String =
                output.lines().map(|line| [before, line, after, "\n"].concat()).collect();
            assert_eq!(verdict(&inspect(&dressed)), expected_verdict, "{dressed}");
            assert_eq!(cause(&dressed), expected_cause, "{dressed}");
        }
    }
}

#[test]
fn any_bytes_read_the_same_however_they_are_split() {
    let rows = rows();
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..2000 {
        let mut output = Vec::new();
        for _ in 0..random.usize(1..5) {
            output.extend(rows[random.usize(..rows.len())].0.bytes());
            let at = random.usize(..output.len());
            match random.u8(..20) {
                0 => drop(output.splice(at..at, vec![b'.'; random.usize(..100_000)])),
                1..5 => output[at] = random.u8(..),
                5..8 => drop(output.splice(at..at, "é".bytes())),
                8..10 => output.truncate(at + 1),
                _ => {}
            }
        }
        let mut inspector = Inspector::new();
        let longest = [1, 50, 40_000][random.usize(..3)];
        let mut rest = &output[..];
        while !rest.is_empty() {
            let (piece, tail) = rest.split_at(random.usize(..=longest.min(rest.len())));
            inspector.read(piece);
            rest = tail;
        }
        let whole = inspect(&output);
        assert_eq!(inspector.finish(), whole);
        let text = String::from_utf8_lossy(&output);
        assert!(whole.only_failures.is_none() || !explain_test(&text).cases.is_empty(), "{text}");
    }
}

#[test]
fn evidence_restores_the_cause_that_was_cut_from_the_middle() {
    let head =
        ["Note: Randomizing tests' orders with a seed of 42 .\n", START, "[ RUN      ] A.a\n"]
            .concat();
    let dots = ".".repeat(1 << 20);
    let middle = [&dots, "[       OK ] A.a (0 ms)\n", RUN, CHECK, FAILED].concat();
    let tail = [ONE_PASSED, LISTED].concat();
    let inspection = inspect([&head[..], &middle, &tail].concat());
    assert_eq!(verdict(&inspection), "failed: GoogleTest reported a failure 1/1/0 only A.b");
    assert_eq!(explain_test(&inspection.evidence).seed, Some(42));
    assert_eq!(cause(&[head, tail, inspection.evidence].concat()), "A.b@3");
}

#[test]
fn an_abort_is_explained_by_what_the_rank_printed() {
    let output = "t.cpp:9: error: no mesh\nMPI_ABORT was invoked on rank 2 in communicator X\n";
    assert_eq!(cause(output), "t.cpp:9: rank 2 called MPI_Abort: error: no mesh");
}

#[test]
fn endless_failures_are_counted_but_not_all_kept() {
    let mut inspector = Inspector::new();
    inspector.read(START.as_bytes());
    for index in 0..50_000 {
        let finding = if index == 40_000 { "t.cpp:4:9: runtime error: overflow\n" } else { "" };
        let case = [RUN, finding, CHECK, FAILED].concat();
        inspector.read(case.replace("A.b", &format!("A.b{index}")).as_bytes());
    }
    inspector.read(NONE_PASSED.as_bytes());
    let inspection = inspector.finish();
    assert_eq!((inspection.cases.failed, inspection.only_failures), (50_000, None));
    assert!(inspection.evidence.len() <= 32 << 10);
    let cause = cause(&inspection.evidence);
    assert!(cause.starts_with("A.b0@3; A.b1@3") && cause.ends_with("overflow"), "{cause}");
}

#[test]
fn boost_test_that_was_told_not_to_report_has_not_stopped() {
    for (command, status) in [
        (r#""/b/unit" "--report_level=no""#, None),
        ("unit -r no", None),
        ("unit --report_sink=report.txt", None),
        ("unit --report_level=short", Some(Status::Failed)),
    ] {
        let mut inspector = Inspector::new();
        inspector.set_command(command);
        inspector.read(b"Running 2 test cases...\n");
        assert_eq!(inspector.finish().status, status, "{command}");
    }
}

mod needs_gtest {
    use super::*;

    const GTEST: &str = r#"#include <gtest/gtest.h>
TEST(Sum, Fails) { EXPECT_EQ(1, 2); }
TEST(Copy, Skips) { GTEST_SKIP(); }
TEST(Input, Exits) { exit(0); }
TEST(BoundsDeathTest, Aborts) { EXPECT_DEATH(assert(1 > 2), ""); }
"#;

    #[test]
    #[ignore = "needs gtest"]
    fn googletest_contradicts_its_exit_code() {
        let project = Project::new(&[("t.cpp", GTEST)]);
        assert_eq!(project.run("g++ t.cpp -lgtest -lgtest_main -pthread"), "");
        for (filter, expected) in [
            ("Sum.*", "failed: GoogleTest reported a failure 0/1/0 only Sum.Fails"),
            ("Copy.*", "skipped: GoogleTest ran no case 0/0/1"),
            ("Renamed.*", "skipped: GoogleTest ran no case 0/0/0"),
            ("Input.*", "failed: it stopped in the middle of a case 0/1/0"),
            ("Bounds*", "passed 1/0/0"),
            ("Bounds* --gtest_death_test_style=threadsafe --gtest_repeat=2", "passed 2/0/0"),
            ("Sum.* --gtest_list_tests", "none"),
        ] {
            let output = project.run(&format!("./a.out --gtest_color=yes --gtest_filter={filter}"));
            assert_eq!(verdict(&inspect(&output)), expected, "{output}");
        }
    }
}
