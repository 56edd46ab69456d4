//! `--shard`, and the merge that alone can say that all the shards passed.

use std::collections::BTreeSet;

use gantry_ci::pipeline::record::{Run, StageRecord, Verdict};

use crate::sandbox::{Outcome, Sandbox};

pub const SIX_TESTS: &str = "foreach(name a b c d e f)
  add_test(NAME ${name} COMMAND sh -c \"! test -e ${CMAKE_SOURCE_DIR}/../break-${name}\")
endforeach()";

/// Runs one of `count` shards, with its record in `../NUMBER`.
fn shard(sandbox: &Sandbox, number: u32, count: u32, flags: &str) -> Outcome {
    sandbox.fixture(&format!("ci fickle --shard {number}/{count} --out ../{number} {flags}"))
}

/// Merges records, and returns the outcome together with the stage.
fn merge(sandbox: &Sandbox, args: &str) -> (Outcome, StageRecord) {
    let outcome = sandbox.fixture(&format!("report {args} --out ../merged"));
    let stages = Run::read(&sandbox.path("../merged")).unwrap().stages;
    (outcome, stages.into_iter().find(|stage| stage.name == "fickle").unwrap())
}

#[test]
fn only_all_the_shards_together_pass() {
    let sandbox = Sandbox::scripted(SIX_TESTS);
    for number in 1..=3 {
        shard(&sandbox, number, 3, "").exits(0).says(&format!("only shard {number}/3"));
        assert_eq!(sandbox.record().verdict, Verdict::Partial);
    }
    let (_, stage) = merge(&sandbox, "../3 ../1 ../2");
    let names: BTreeSet<_> = stage.cases.iter().map(|case| &case.name).collect();
    assert_eq!((stage.verdict, stage.tests.passed, names.len()), (Verdict::Passed, 6, 6));

    let (outcome, stage) = merge(&sandbox, "../1 ../3");
    outcome.exits(0).says("its shard 2/3");
    assert_eq!(stage.verdict, Verdict::Partial);
    assert_eq!(merge(&sandbox, "../1 ../3 --whole").1.verdict, Verdict::Unfinished);
}

#[test]
fn a_broken_test_fails_its_shard_and_the_merge_and_is_repeated_without_the_shard() {
    let sandbox = Sandbox::scripted(SIX_TESTS);
    sandbox.write("../break-c", "");
    shard(&sandbox, 1, 2, "").exits(1);
    shard(&sandbox, 2, 2, "").exits(0);
    let (outcome, stage) = merge(&sandbox, "../1 ../2");
    outcome.exits(1);
    assert!(stage.failures[0].repeat.ends_with("ci halves/fickle --tests '^c$'"));

    // Picked out, the test is still in the shard that it failed in.
    sandbox.sh("mv ../break-c ../break-b").exits(0);
    shard(&sandbox, 2, 2, "").exits(1);
    shard(&sandbox, 2, 2, "--rerun-failed").exits(1);
}

#[test]
fn shards_of_other_sources_options_counts_or_tests_do_not_add_up() {
    let listed =
        format!("{SIX_TESTS}\nif(DEFINED ENV{{MORE}})\nadd_test(NAME g COMMAND true)\nendif()");
    let mut sandbox = Sandbox::scripted(&listed);
    shard(&sandbox, 1, 2, "").exits(0);
    let refused = |sandbox: &Sandbox, count, flags, why| {
        shard(sandbox, 2, count, flags).exits(0);
        merge(sandbox, "../1 ../2").0.exits(2).says("not parts of one run").says(why);
    };
    refused(&sandbox, 3, "", "different numbers of shards");
    refused(&sandbox, 2, "-D FAST=ON", "their options differ");
    sandbox.set("MORE", "yes");
    refused(&sandbox, 2, "", "found different tests");
    sandbox.unset("MORE");
    sandbox.append("CMakeLists.txt", "# edited");
    refused(&sandbox, 2, "", "or a file does");
}

#[test]
fn a_shard_may_be_empty_but_some_shard_must_pass_a_test_in_a_clean_tree() {
    let sandbox = Sandbox::scripted("add_test(NAME only COMMAND true)");
    let verdict_of_both = |second_flags| {
        shard(&sandbox, 1, 2, "").exits(0);
        shard(&sandbox, 2, 2, second_flags).exits(0);
        merge(&sandbox, "../1 ../2").1.verdict
    };
    assert_eq!(verdict_of_both(""), Verdict::Passed);
    assert_eq!(verdict_of_both("--incremental"), Verdict::Partial);
    sandbox.append("CMakeLists.txt", "set_tests_properties(only PROPERTIES SKIP_RETURN_CODE 0)");
    assert_eq!(verdict_of_both(""), Verdict::Failed);
}

#[test]
fn shards_share_one_bundle() {
    let sandbox = Sandbox::scripted(SIX_TESTS);
    sandbox.fixture("ci fickle --build-to ../bundle --out ../0").exits(0);
    for number in [1, 2] {
        shard(&sandbox, number, 2, "--test-from ../bundle").exits(0).says("3 passed");
    }
    let (_, stage) = merge(&sandbox, "../0 ../1 ../2");
    assert_eq!((stage.verdict, stage.tests.passed), (Verdict::Passed, 6));
}

#[test]
fn tests_that_are_not_ctests_run_in_the_first_shard_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("any.sh", "echo '<testsuite><testcase name=\"t\"/></testsuite>' > $1");
    for number in [1, 2] {
        sandbox.fixture(&format!("ci own-tests --shard {number}/2 --out ../{number}")).exits(0);
    }
    sandbox.fixture("report ../1 ../2 --out ../merged").exits(0);
    let stage = Run::read(&sandbox.path("../merged")).unwrap().stages.pop().unwrap();
    assert_eq!((stage.verdict, stage.tests.passed), (Verdict::Passed, 1));
}

#[test]
fn a_shard_that_does_not_exist_is_refused() {
    for shard in ["0/2", "3/2", "2", "1/0", "one/two"] {
        Sandbox::new().fixture(&format!("ci fickle --shard {shard}")).exits(2).says("write I/N");
    }
}

#[test]
#[ignore = "needs CMake 4.4"]
fn tests_that_ctest_discovers_itself_are_refused_in_a_shard_needs_cmake_4_4() {
    let sandbox = Sandbox::scripted(
        r#"discover_tests(COMMAND seq DISCOVERY_ARGS 4 DISCOVERY_MATCH "(.+)" TEST_NAME "t\\1" TEST_ARGS 1)"#,
    );
    sandbox.fixture("ci fickle --test-jobs 2").exits(0).says("4 passed");
    shard(&sandbox, 1, 2, "").exits(1).last_screen().says("discover_tests() cannot be sharded");
}
