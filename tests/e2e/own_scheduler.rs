//! `--on NAME`, with a scheduler that the xtask has written itself.

use gantry_ci::pipeline::record::Verdict;

use crate::sandbox::{Sandbox, fixture};

#[test]
#[ignore = "needs ps and kill"]
fn a_users_scheduler_passes_fails_refuses_and_cancels_needs_procps() {
    let sandbox = Sandbox::new();
    sandbox.fixture("ci double --on background").exits(0).says("[double] twice is 42");
    assert_eq!(sandbox.record().verdict, Verdict::Passed);

    sandbox.write("any.sh", "exit 7");
    sandbox.fixture("ci last --on Background").exits(1).says("--on=background");
    sandbox.fixture("ci card1 --on background").exits(3).says("the background has no GPUs");
    sandbox.fixture("ci not-volta --on background").exits(3).says("Background lists no nodes");
    sandbox.fixture("ci last --on pbs").exits(2).says("background, slurm, flux");

    sandbox.write("any.sh", "echo $$ >pid; echo holding; exec sleep 600");
    let mut run = sandbox.spawn(fixture(), "ci last --on background");
    run.wait_for("holding");
    run.signal("INT");
    run.wait().exits(130);
    crate::sandbox::eventually("the job has gone", || {
        sandbox.sh("kill -0 $(cat pid)").code != Some(0)
    });
}

#[test]
#[ignore = "needs ps and kill"]
fn a_failed_advisory_stage_does_not_stop_a_job_that_has_stages_which_count_needs_procps() {
    let sandbox = Sandbox::new();
    sandbox.write("any.sh", "exit 1");
    sandbox.fixture("ci one-job --on background").exits(1);
    assert_eq!(sandbox.stage("package").verdict, Verdict::Failed);
}
