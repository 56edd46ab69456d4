use std::fs;

use gantry_ci::pipeline::record::Verdict;
use gantry_ci::results::Status;

use super::{APPS, checkout, commit, configure, slow_down};
use crate::sandbox::Sandbox;

/// The one mail that the last run wrote, less its soft line breaks.
fn take_mail(sandbox: &Sandbox) -> String {
    let folder = sandbox.path(".gantry/sim/mail");
    let mails: Vec<_> = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
    assert_eq!(mails.len(), 1);
    let text = fs::read_to_string(&mails[0]).unwrap();
    fs::remove_file(&mails[0]).unwrap();
    text.replace("=\r\n", "").replace("=3D", "=")
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in:\n{text}"));
}

#[test]
fn with_no_settings_everything_stays_in_gantrys_folder() {
    let sandbox = checkout();
    sandbox.xtask("ci gpgpu-sim").exits(0).says("4.2 has no earlier build").says("[Correl=0.9");
    assert_eq!(sandbox.record().tests.passed, 10);
    let is_job = |suite: &str| suite == "regress-4.2/GTX480-PTXPLUS";
    assert!(sandbox.junit().iter().any(|it| is_job(&it.suite) && it.name == "stencil/4096"));
    assert_eq!(sandbox.sh("git status --porcelain").stdout, "");
    assert_has(&take_mail(&sandbox), &["#1 - Success!", "correl.9.1.txt", "main/1/index.html"]);
    let index = sandbox.read(".gantry/sim/plots/gpgpu-sim/main/latest/index.html");
    assert_has(&index, &["4.2: statistics", "9.1: against hardware"]);
    (sandbox.sh("git -C .gantry/sim/results.git ls-tree -r --name-only HEAD"))
        .says("gpgpu-sim/main/stats-per-kernel-9.1.csv");

    let job = ".gantry/stages/gpgpu-sim/regress-4.2/launch/sim_run_4.2/stencil/4096/GTX480-PTXPLUS";
    let config = sandbox.read(&format!("{job}/gpgpusim.config"));
    assert!(config.ends_with("#PTXPLUS\n-gpgpu_ptx_convert_to_ptxplus 1\n"), "{config}");
    sandbox.sh(&format!("ls {job}/stencil-4096.gpgpu-sim_git-commit-*_modified_0.0.o4")).exits(0);
}

#[test]
fn thresholds_keep_the_baseline_and_culprits_add_up_until_a_success() {
    let sandbox = checkout();
    configure(&sandbox, "max-change = 5");
    sandbox.xtask("ci gpgpu-sim").exits(0);
    take_mail(&sandbox);

    slow_down(&sandbox, "first");
    sandbox.xtask("ci gpgpu-sim").exits(1);
    assert_has(&sandbox.junit_failures(), &["moved by more than 5%"]);
    assert_has(&take_mail(&sandbox), &["#2 - FAILED", "first@example.org", "delta.4.2.txt"]);
    assert_has(&sandbox.read(".gantry/sim/plots/gpgpu-sim/main/2/index.html"), &["4.2: changes"]);
    assert_eq!(sandbox.sh("readlink .gantry/sim/plots/gpgpu-sim/main/latest").stdout, "1\n");

    configure(&sandbox, "max-change = 5\nmax-error = 1");
    commit(&sandbox, "second");
    sandbox.xtask("ci gpgpu-sim").exits(1);
    assert_has(&sandbox.junit_failures(), &["moved by more than 5%", "an error over 1%"]);
    let mail = take_mail(&sandbox);
    assert_has(&mail, &["first@example.org", "second@example.org"]);
    assert!(!mail.contains("founder@"));
}

#[test]
fn each_failed_job_has_its_own_verdict_in_the_report() {
    let sandbox = checkout();
    let runs = "['faults:faulty:0', 'faults:faulty:1', 'faults:faulty:2', 'faults:faulty:3']";
    configure(&sandbox, &format!("variants.'9.1'.suites = {runs}"));
    sandbox.xtask("ci gpgpu-sim").exits(1);
    let cases = sandbox.junit();
    for (name, verdict) in [
        ("faulty/wrong", "wrong result: FAILED"),
        ("faulty/crash", "Segmentation fault"),
        ("faulty/deadlock", "deadlock: GPGPU-Sim uArch"),
        ("faulty/silent", "no verdict: "),
    ] {
        let case = cases.iter().find(|case| case.name == name).expect(name);
        assert_eq!(case.status, Status::Failed);
        assert_has(case.message.as_ref().unwrap(), &[verdict]);
    }
    assert_eq!(sandbox.stage("archive").verdict, Verdict::NotRun);
    assert!(sandbox.record().out.join("stats-per-app-4.2.csv").exists());
    assert_has(&take_mail(&sandbox), &["#1 - FAILED", "faulty/deadlock"]);
}

#[test]
fn what_cannot_be_simulated_is_red_and_names_the_cause() {
    let sandbox = checkout();
    sandbox.write("idle.sh", "export CUDA_INSTALL_PATH=/nowhere\n");
    for (settings, code, cause) in [
        ("variants.'9.1'.configs = []", 1, "there is nothing to simulate"),
        ("variants.'9.1'.scripts = ['idle.sh']", 1, "setup_environment gave up"),
        ("cards.TITANV.mhz = 'fast'", 2, "expected a number"),
        ("memory = '4'", 2, "write it like 500M or 4G"),
    ] {
        configure(&sandbox, settings);
        sandbox.xtask("ci regress-9.1").exits(code).says(cause);
    }
    configure(&sandbox, "");
    sandbox.edit(APPS, "- transpose:", "- transposed:");
    sandbox.xtask("ci regress-9.1").exits(1).says("transposed, which is not there");
}

#[test]
fn a_dry_run_writes_nothing_and_a_build_publishes_nothing() {
    let sandbox = checkout();
    let plan = sandbox.xtask("ci gpgpu-sim --dry-run --json").exits(0).says("release/transpose");
    plan.says("push").never_says(r#""complete": false"#).never_says(r#""complete":false"#);
    assert_eq!(sandbox.sh("git status --porcelain --ignored").stdout, "");

    sandbox.xtask("ci gpgpu-sim --build-only").exits(0);
    assert_eq!(sandbox.record().verdict, Verdict::Partial);
    assert!(!sandbox.path(".gantry/sim/mail").exists());
    assert!(!sandbox.path(".gantry/sim/plots").exists());
}
