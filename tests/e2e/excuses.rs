//! Retries, known failures and reruns hide nothing, and no old pass stands for a new run.

use gantry_ci::pipeline::record::Verdict;

use crate::sandbox::{Sandbox, fixture, xtask};
use crate::verdicts::assert_red;

/// A test for each script, in this order. Each runs in the build tree, with the checkout as `$1`.
fn with_scripts(scripts: &[(&str, &str)], more: &str) -> Sandbox {
    let mut commands = String::new();
    for (name, _) in scripts {
        let source = "${CMAKE_SOURCE_DIR}";
        commands += &format!("add_test(NAME {name} COMMAND sh {source}/{name}.sh {source})\n");
    }
    let sandbox = Sandbox::scripted(&(commands + more));
    for (name, script) in scripts {
        sandbox.write(&format!("{name}.sh"), script);
    }
    sandbox
}

/// Fails the first time that it ever runs.
const FLAKY: &str = r#"! mkdir "$1/tried""#;

#[track_caller]
fn check_not_excused(scripts: &[(&str, &str)], more: &str, cause: &str) {
    let sandbox = with_scripts(scripts, more);
    assert_red(&sandbox, sandbox.xtask("ci serial --retries 2"), cause);
}

#[test]
fn a_test_that_fails_in_every_clean_build_is_not_flaky() {
    let pool = "set_tests_properties(start PROPERTIES FIXTURES_SETUP pool)
        set_tests_properties(leak PROPERTIES FIXTURES_REQUIRED pool)
        set_tests_properties(stop PROPERTIES FIXTURES_CLEANUP pool)";
    let stop = "rmdir pool || { rm -r pool; false; }";
    check_not_excused(
        &[("start", "mkdir pool"), ("leak", "touch pool/x"), ("stop", stop)],
        pool,
        "stop",
    );
    check_not_excused(
        &[("reader", "grep ready state"), ("writer", "echo ready > state")],
        "file(WRITE ${CMAKE_BINARY_DIR}/state empty)",
        "it passed only after a test changed state",
    );
    check_not_excused(&[("spoiler", "touch spoilt"), ("victim", "! test -e spoilt")], "", "victim");
    check_not_excused(&[("second_time", "! mkdir tried")], "", "second_time");
    let counts = [("gate", "test -e CMakeFiles/t.gcda"), ("run", "touch CMakeFiles/t.gcda")];
    check_not_excused(&counts, "", "it passed only after other tests had run");
    let race = format!("{FLAKY} || echo 'a.c:1:2: runtime error: signed integer overflow'");
    check_not_excused(&[("race", &race)], "", "signed integer overflow");
}

#[test]
fn a_flaky_test_is_repeated_with_the_tests_that_it_depends_on() {
    let check = format!("test -e solved && {FLAKY}");
    let scripts = [("solve", "touch solved"), ("check", &check), ("other", "true")];
    let sandbox = with_scripts(&scripts, "set_tests_properties(check PROPERTIES DEPENDS solve)");
    let outcome = sandbox.xtask("ci serial --retries 1").exits(0).says("(1 flaky)");
    assert_eq!(outcome.stdout.matches("Start 3: other").count(), 1);
}

#[test]
fn a_test_that_never_started_has_no_excuse() {
    let missing = "add_test(NAME fine COMMAND true)\nadd_test(NAME old COMMAND PROGRAM)";
    for program in ["no-such-program", "sh -c no-such-program"] {
        let sandbox = Sandbox::scripted(&missing.replace("PROGRAM", program));
        assert_red(&sandbox, sandbox.fixture("ci known"), "old");
    }
    let late = "add_test(NAME unit COMMAND ${CMAKE_SOURCE_DIR}/unit)
        add_test(NAME deploy COMMAND cp /bin/true ${CMAKE_SOURCE_DIR}/unit)";
    check_not_excused(&[], late, "executable not found");
}

#[test]
fn no_excuse_hides_a_failed_command_after_the_tests() {
    let post_test = r#"file(WRITE ${CMAKE_BINARY_DIR}/CTestCustom.cmake
        "set(CTEST_CUSTOM_POST_TEST \"sh ${CMAKE_SOURCE_DIR}/post.sh\")")"#;
    let scripts = [("old", FLAKY), ("leak", "touch leaked")];
    for args in ["ci known", "ci impatient --retries 1"] {
        let sandbox = with_scripts(&scripts, post_test);
        sandbox.write("post.sh", "echo ran >> posts; ! rm leaked");
        assert_red(&sandbox, sandbox.fixture(args), "post-test command");
    }
}

#[test]
fn listing_the_tests_runs_none_of_the_projects_commands() {
    let pre_test = r#"file(WRITE ${CMAKE_BINARY_DIR}/CTestCustom.cmake
        "set(CTEST_CUSTOM_PRE_TEST \"mkdir only-once\")")"#;
    with_scripts(&[("fine", "true")], pre_test).xtask("ci serial --tests fine").exits(0);
}

#[test]
fn a_rerun_and_a_repeat_bring_the_tests_that_the_failed_one_depends_on() {
    let scripts = [("solve", "echo ERROR > solve.log"), ("check", "! grep -s ERROR solve.log")];
    let sandbox = with_scripts(&scripts, "set_tests_properties(check PROPERTIES DEPENDS solve)");
    sandbox.xtask("ci serial").exits(1);
    sandbox.xtask("ci --rerun-failed --clean").exits(1);
    sandbox.xtask("ci serial --tests check --clean").exits(1);
}

#[test]
fn a_rerun_finds_a_test_whose_name_holds_a_secret() {
    let mut sandbox = with_scripts(&[("parse", "false"), ("postgres_connects", "false")], "");
    sandbox.set("DB_PASSWORD", "postgres");
    sandbox.xtask("ci serial").exits(1);
    sandbox.write("parse.sh", "true");
    sandbox.xtask("ci --rerun-failed").exits(1).never_says("postgres");
}

#[test]
fn a_rerun_finds_its_tests_in_whichever_step_has_them() {
    let sandbox = with_scripts(&[("quick", "true"), ("slow", "false")], "");
    sandbox.fixture("ci two-steps").exits(1);
    sandbox.fixture("ci --rerun-failed").exits(1);
    sandbox.write("slow.sh", "test -e second-step");
    sandbox.fixture("ci --rerun-failed --clean").exits(0).never_says("the last step");
    assert_eq!(sandbox.record().tests.total, 1);

    // This one passes in the first step, and fails in the second.
    let sandbox = with_scripts(&[("quick_or_slow", "! test -e second-step")], "");
    sandbox.fixture("ci two-steps").exits(1);
    sandbox.fixture("ci --rerun-failed --clean").exits(1);
}

#[test]
fn a_run_that_is_refused_leaves_no_old_pass_in_its_out_folder() {
    let sandbox = with_scripts(&[("fine", "true")], "");
    sandbox.write("broken.toml", "jobs = [");
    for mistake in ["--site broken.toml", "--retries many", "no-such-stage", "--rerun-failed"] {
        sandbox.xtask("ci serial --out out").exits(0);
        sandbox.xtask("ci serial --out out --dry-run").exits(0);
        assert!(sandbox.path("out/run.json").exists());
        sandbox.xtask(&format!("ci serial {mistake} --out=out")).exits(2);
        assert_eq!(sandbox.sh("ls out").stdout, "logs\n", "{mistake}");
    }
    sandbox.xtask("ci serial --out out").exits(0);
    sandbox.xtask("report nowhere --out out").exits(2);
    assert!(!sandbox.path("out/run.json").exists());
}

#[test]
fn a_rerun_can_take_its_failures_from_its_own_out_folder() {
    let sandbox = with_scripts(&[("once", FLAKY)], "");
    sandbox.xtask("ci serial --out out").exits(1);
    sandbox.xtask("ci --rerun-failed --out out").exits(0);
    assert_eq!(sandbox.record().verdict, Verdict::Partial);
}

#[test]
fn a_secret_is_hidden_through_colour_and_its_braces_are_not() {
    let script =
        r#"printf 'abcd1234\033[31mefgh5678\033[0m\n'; echo "$X_SECRET"; echo 'got {1}'; false"#;
    let mut sandbox = with_scripts(&[("t", script)], "");
    sandbox.set("X_TOKEN", "abcd1234efgh5678");
    sandbox.set("X_SECRET", "{\n  \"key\": \"k3y0f5ervice\"\n}");
    let outcome = sandbox.spawn(xtask(), "--source . ci serial --out out").wait().exits(1);
    outcome.says("got {1}").never_says("efgh5678").never_says("k3y0f5ervice");
    sandbox.sh("grep -r -e efgh5678 -e k3y0f5ervice out").exits(1);
}

#[test]
fn a_third_signal_ends_a_run_whose_output_nobody_reads() {
    let sandbox = Sandbox::new();
    sandbox.write("left.sh", "touch started; yes");
    let mut command = sandbox.command(fixture());
    let mut run =
        command.args(["ci", "left"]).stdout(std::process::Stdio::piped()).spawn().unwrap();
    crate::sandbox::eventually("it has started", || sandbox.path("started").exists());
    crate::sandbox::eventually("signals end it", || {
        sandbox.sh(&format!("sleep 0.3; kill {}", run.id()));
        run.try_wait().unwrap().is_some()
    });
    assert_eq!(run.wait().unwrap().code(), Some(130));
}
