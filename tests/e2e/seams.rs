//! What an xtask can plug in, and what a stage gets when it does without CMake.

use gantry_ci::pipeline::record::Verdict;

use crate::sandbox::{Sandbox, fixture};

#[test]
fn an_observer_hears_of_every_stage_beside_the_usual_output() {
    let mut sandbox = Sandbox::new();
    sandbox.set("UPDATES", sandbox.path("../updates"));
    sandbox.write("middle.sh", "echo in the middle; false");
    sandbox.fixture("ci middle end").exits(1).says("in the middle");
    assert_eq!(sandbox.read("../updates"), "middle started\nmiddle failed\nend not run\n");
}

#[test]
fn a_stages_own_runner_runs_its_commands_and_its_trees() {
    let sandbox = Sandbox::scripted("add_test(NAME marked COMMAND sh -c \"test $MARK = set\")");
    sandbox.write("any.sh", "echo the mark is $MARK");
    sandbox.fixture("ci wrapped").exits(0).says("the mark is set");
    assert_eq!(sandbox.stage("wrapped").tests.passed, 1);
}

#[test]
fn a_runner_that_cannot_be_made_fails_the_stage_before_its_function() {
    let sandbox = Sandbox::new();
    sandbox.fixture("ci unwrappable").says("the lab is closed");
    assert_eq!(sandbox.stage("unwrappable").verdict, Verdict::Failed);
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn a_panic_in_what_an_xtask_plugged_in_ends_in_a_red_record() {
    let mut sandbox = Sandbox::new();
    sandbox.fixture("ci panicky").exits(1).says("panicked: no lab");
    // The observer unwraps the file that it cannot open.
    sandbox.set("UPDATES", sandbox.path("../nowhere/updates"));
    sandbox.fixture("ci middle").exits(3).says("the run's observer panicked");
    assert_eq!(sandbox.stage("middle").verdict, Verdict::Passed);
}

#[test]
fn builds_by_make_share_the_runs_jobs() {
    let sandbox = Sandbox::new();
    // Each job notes how many run beside it. The first three wait for each other.
    let job = "mkdir -p now; touch now/$$ seen.$$; ls now | wc -l >> counts
        until [ $(ls seen.* | wc -l) -ge 3 ]; do sleep 0.01; done; sleep 0.05; rm now/$$";
    sandbox.write("job.sh", job);
    sandbox.write("Makefile", "all: a b c d e f\na b c d e f:\n\tsh job.sh\n");
    sandbox.fixture("ci make-a make-b --jobs 3 --timeout 2m").exits(0);
    let counts = sandbox.read("counts");
    let counts: Vec<u32> = counts.lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!((counts.len(), counts.iter().max()), (12, Some(&3)));
}

/// A test program with the tests `good` and `shaky`. The second fails until `tries` has two lines.
const TWO_TESTS: &str = r#"echo "filter: $2"; echo >> tries
[ $(wc -l < tries) -ge 2 ] || failure='<failure message="not yet"/>'
echo "<testsuite name='s'><testcase name='good'/><testcase name='shaky'>$failure</testcase></testsuite>" > "$1"
[ -z "$failure" ]"#;

#[test]
fn a_stages_own_tests_are_narrowed_by_the_filter() {
    let sandbox = Sandbox::new();
    sandbox.write("any.sh", TWO_TESTS);
    sandbox.fixture("ci filtered --tests shaky").exits(1).says("filter: shaky");
    sandbox.fixture("ci filtered --tests ^good").exits(0).never_says("the last step\n");
    assert_eq!(sandbox.stage("filtered").verdict, Verdict::Partial);
    sandbox.fixture("ci filtered --tests nothing").exits(2).says("none of its tests matches");
}

#[test]
fn a_test_that_ran_and_failed_counts_even_outside_the_filter() {
    let sandbox = Sandbox::new();
    sandbox.write("any.sh", TWO_TESTS);
    sandbox.fixture("ci filtered --tests ^good").exits(1).says("not yet");
}

#[test]
fn a_rerun_does_not_stop_at_a_passing_namesake_among_the_stages_own_tests() {
    let sandbox = Sandbox::scripted("add_test(NAME smoke COMMAND false)");
    sandbox
        .write("any.sh", r#"echo "<testsuite name='s'><testcase name='smoke'/></testsuite>" > $1"#);
    sandbox.fixture("ci mixed").exits(1).never_says("--tests");
    sandbox.fixture("ci mixed --rerun-failed").exits(1);
}

#[test]
fn no_retry_of_a_stages_own_tests_excuses_a_finding_a_crash_or_another_failure() {
    let race = "echo 'WARNING: ThreadSanitizer: data race (pid=7)' >&2";
    for (attempt, mishap, cause) in [
        (1, race, "data race"),
        (2, race, "data race"),
        (3, race, "data race"),
        (1, "trap 'kill -SEGV $$' EXIT", "signal 11"),
        (2, "other='<failure/>'", "s.other failed on attempt 2"),
    ] {
        let sandbox = Sandbox::new();
        let script = format!(
            r#"echo >> tries; attempt=$(wc -l < tries)
            [ $attempt -ge 3 ] || shaky='<failure/>'
            if [ $attempt = {attempt} ]; then {mishap}; fi
            echo "<testsuite name='s'><testcase name='shaky'>$shaky</testcase>
                <testcase name='other'>$other</testcase></testsuite>" > "$1"
            [ -z "$shaky" ]"#
        );
        sandbox.write("any.sh", script);
        sandbox.fixture("ci filtered --retries 3").exits(1);
        let failures = sandbox.stage("filtered").failures;
        assert!(failures.iter().any(|it| it.message.contains(cause)), "{failures:#?}");
    }
}

#[test]
fn a_stages_own_tests_are_retried_and_shown_as_flaky() {
    let sandbox = Sandbox::new();
    sandbox.write("any.sh", TWO_TESTS);
    sandbox.fixture("ci filtered").exits(1).says("not yet");
    sandbox.write("tries", "");
    sandbox.fixture("ci filtered --retries 1").exits(0).says("flaky");
    let cases = sandbox.stage("filtered").cases;
    let flaky: Vec<_> = cases.iter().filter(|case| case.flaky).map(|case| &case.name).collect();
    assert_eq!(flaky, ["shaky"]);
}

#[test]
fn commands_get_the_users_library_path_without_cargos_folders() {
    let mut sandbox = Sandbox::new();
    let built = fixture().parent().unwrap().display();
    sandbox.set("CARGO", "cargo");
    sandbox.set("LD_LIBRARY_PATH", format!("{built}:{built}/deps:/opt/site/lib"));
    sandbox.write("middle.sh", "echo \"libraries <$LD_LIBRARY_PATH>\"");
    sandbox.fixture("ci middle").says("libraries </opt/site/lib>");
}
