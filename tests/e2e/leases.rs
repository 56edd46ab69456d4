//! A stage holds its GPUs for its tests and its own commands, and not while it builds.

use gantry_ci::gpu::{Gpu, Lease, Leases, Sharing, Vendor};
use gantry_ci::pipeline::record::{Activity, Verdict};

use crate::containers::assert_no_container;
use crate::machines::with_nvidia;
use crate::sandbox::{Sandbox, fixture, repository};

/// Takes the stand-in card `GPU-index` as another run would, if it is free.
pub fn try_take(sandbox: &Sandbox, index: u32) -> Option<Lease> {
    try_lease(sandbox, index, Sharing::Exclusive)
}

/// Takes a share of `GPU-0`, unless a run has it alone.
pub fn try_share(sandbox: &Sandbox) -> Option<Lease> {
    try_lease(sandbox, 0, Sharing::Shared)
}

fn try_lease(sandbox: &Sandbox, index: u32, sharing: Sharing) -> Option<Lease> {
    let mut gpu = Gpu::new(Vendor::Nvidia, index, "NVIDIA Card");
    gpu.uuid = Some(format!("GPU-{index}"));
    Leases::new(sandbox.path("../leases")).try_acquire(&[gpu], 1, sharing).unwrap()
}

/// A project whose build runs `build.sh` and whose test runs `test.sh`.
fn project(build: &str, test: &str) -> Sandbox {
    let sandbox = Sandbox::scripted(
        "add_custom_target(everything ALL sh build.sh WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})
        add_test(NAME t COMMAND sh test.sh WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})",
    );
    sandbox.write("build.sh", build);
    sandbox.write("test.sh", test);
    sandbox
}

/// Has each step of a stage announce itself with its mask, and wait for `NAME.go`.
fn step_by_step(sandbox: &Sandbox) {
    let script = "echo $1 sees $CUDA_VISIBLE_DEVICES.; until [ -e $1.go ]; do sleep 0.02; done";
    sandbox.write("any.sh", script);
}

#[test]
fn all_stages_build_while_the_gpu_is_busy_and_then_test_one_at_a_time() {
    let sandbox = project("touch built-$STAGE", "mkdir in-use && sleep 0.05 && rmdir in-use");
    with_nvidia(&sandbox, &["8.0"]);
    let other_run = try_take(&sandbox, 0);
    let mut run = sandbox.spawn(fixture(), "ci late -j 2");
    // These are more than may run at once, so those that wait must have made room.
    for index in 1..=10 {
        run.wait_for(&format!("[late{index}] waiting for a free GPU"));
        assert!(sandbox.path(&format!("built-late{index}")).exists());
    }
    drop(other_run);
    run.wait().exits(0).says("10 passed");

    let stage = sandbox.stage("late1");
    let last = |activity| stage.timeline.iter().rfind(|span| span.activity == activity).unwrap();
    let held = last(Activity::HoldingGpu);
    assert_eq!((held.subject.as_str(), held.seconds), ("GPU-0", stage.times.holding_gpu));
    assert_eq!(last(Activity::Waiting).subject, "a free GPU");
    assert_eq!(last(Activity::Building).subject, "build main");
    assert!(last(Activity::Building).started <= held.started && stage.times.building > 0.0);
}

#[test]
fn a_stage_gives_its_gpu_back_to_build_and_may_get_another_afterwards() {
    let sandbox = Sandbox::new();
    with_nvidia(&sandbox, &["8.0", "8.0"]);
    step_by_step(&sandbox);
    let mut run = sandbox.spawn(fixture(), "ci alternating");
    run.wait_for("first sees GPU-0.");
    assert!(try_take(&sandbox, 0).is_none());
    sandbox.write("first.go", "");
    run.wait_for("build sees GPU-0.");
    let _taken = try_take(&sandbox, 0).expect("a build holds no lease");
    sandbox.write("build.go", "");
    run.wait_for("second sees GPU-1.");
    assert!(try_take(&sandbox, 1).is_none());
    sandbox.write("second.go", "");
    run.wait().exits(0);
    assert_eq!(sandbox.stage("alternating").gpus.len(), 2);
}

#[test]
fn a_stage_that_was_told_its_gpu_waits_for_that_very_one() {
    let sandbox = Sandbox::new();
    with_nvidia(&sandbox, &["8.0", "8.0"]);
    step_by_step(&sandbox);
    sandbox.write("second.go", "");
    let first = try_take(&sandbox, 0);
    let mut run = sandbox.spawn(fixture(), "ci pinned");
    run.wait_for("build sees");
    drop(first);
    let second = try_take(&sandbox, 1).unwrap();
    sandbox.write("build.go", "");
    run.wait_for("waiting for a free GPU");
    drop(second);
    run.wait()
        .exits(0)
        .says("told GPU-1 and Some(\"GPU-1\")")
        .says("second sees GPU-1.")
        .says("[pinned] none");
}

#[test]
fn a_trees_own_mask_outranks_the_lease() {
    let sandbox = project("true", "echo the test sees [$CUDA_VISIBLE_DEVICES]");
    with_nvidia(&sandbox, &["8.0", "8.0"]);
    sandbox.fixture("ci blinkered").exits(0).says("sees []");
    sandbox.fixture("ci blinkered --test-jobs 2").exits(0).says("sees []").says("itself");
}

#[test]
fn the_sites_mask_chooses_the_gpus_that_commands_and_tests_lease() {
    let sandbox = project("true", "echo the test sees $CUDA_VISIBLE_DEVICES.");
    sandbox.write("any.sh", "echo $1 sees $CUDA_VISIBLE_DEVICES.");
    with_nvidia(&sandbox, &["8.0", "8.0", "8.0"]);
    for stage in ["alternating", "late1"] {
        sandbox.append("gantry.toml", &format!("stages.{stage}.env.CUDA_VISIBLE_DEVICES = '1,2'"));
    }
    let _other_run = try_take(&sandbox, 1);
    sandbox.fixture("ci alternating").exits(0).says("first sees GPU-2.");
    sandbox.fixture("ci late1").exits(0).says("the test sees GPU-2.");
    assert_eq!(sandbox.stage("late1").gpus[0].id(), "GPU-2");

    sandbox.edit(
        "gantry.toml",
        "late1.env.CUDA_VISIBLE_DEVICES = '1,2'",
        "late1.env.CUDA_VISIBLE_DEVICES = ''",
    );
    sandbox.fixture("ci late1").exits(3).says("CUDA_VISIBLE_DEVICES in the site file leaves 0");
}

#[test]
fn building_for_a_card_that_is_not_here_gets_a_warning() {
    let sandbox = project("true", "true");
    with_nvidia(&sandbox, &["8.0"]);
    sandbox.fixture("ci late1 --gpu-arch sm_90").exits(0).says("kernels may not load");
    sandbox.fixture("ci late1 --gpu-arch sm_80").exits(0).never_says("kernels may not load");
}

#[test]
fn waiting_for_a_gpu_does_not_count_toward_the_timeout_but_working_after_it_does() {
    let sandbox = Sandbox::new();
    with_nvidia(&sandbox, &["8.0"]);
    sandbox.write("any.sh", "echo $1 ran; [ $1 != second ] || sleep 600");
    let other_run = try_take(&sandbox, 0);
    let mut run = sandbox.spawn(fixture(), "ci alternating --timeout 2s");
    run.wait_for("waiting for a free GPU");
    std::thread::sleep(std::time::Duration::from_millis(2200));
    drop(other_run);
    run.wait().exits(1).says("first ran");
    assert_eq!(sandbox.stage("alternating").verdict, Verdict::TimedOut);
}

#[test]
fn a_wait_for_a_core_is_shown_and_recorded() {
    let sandbox = project("touch building; until [ -e go ]; do sleep 0.02; done", "true");
    let mut run = sandbox.spawn(fixture(), "ci late1 late2 --no-gpu -j 1");
    run.wait_for("waiting for a free core");
    sandbox.write("go", "");
    run.wait().exits(0);
    let spans: Vec<_> = sandbox.record().stages.into_iter().flat_map(|it| it.timeline).collect();
    assert!(spans.iter().any(|span| span.subject == "a free core"));
}

#[test]
fn on_a_mixed_machine_a_stage_tests_on_the_architecture_that_it_built_for() {
    let sandbox = project("true", "echo tested on $CUDA_VISIBLE_DEVICES.");
    with_nvidia(&sandbox, &["7.0", "8.0"]);
    sandbox.fixture("ci late1 late2 late3 late4").exits(0);
    let stages = sandbox.record().stages;
    for stage in &stages {
        assert_eq!(stage.gpu_arch, stage.gpus[0].arch);
    }
    assert_eq!(stages.iter().filter(|stage| stage.gpus[0].index == 0).count(), 2);
    sandbox.fixture("ci late1 --gpu-arch sm_80").exits(0).says("tested on GPU-1.");
}

#[test]
fn a_stage_that_is_stopped_while_it_waits_is_not_green_and_holds_nothing() {
    let sandbox = project("true", "true");
    with_nvidia(&sandbox, &["8.0"]);
    for (signal, code, verdict) in
        [("TERM", Some(130), Verdict::Cancelled), ("KILL", None, Verdict::Unfinished)]
    {
        let other_run = try_take(&sandbox, 0).unwrap();
        let mut run = sandbox.spawn(fixture(), "ci late1");
        run.wait_for("waiting for a free GPU");
        run.signal(signal);
        assert_eq!((run.wait().code, sandbox.record().verdict), (code, verdict));
        drop(other_run);
    }
    sandbox.fixture("ci late1").exits(0);
}

/// Gives the sandbox the last two of three AMD cards. Having no UUID, they are selected by number.
fn with_two_radeons(sandbox: &mut Sandbox) {
    for node in [1, 2, 3] {
        let minor = 127 + node;
        let properties =
            format!("simd_count 416\ngfx_target_version 90010\ndrm_render_minor {minor}\n");
        sandbox.write(
            &format!("../root/sys/class/kfd/kfd/topology/nodes/{node}/properties"),
            properties,
        );
        sandbox
            .sh(&format!("cd ../root; mkdir -p dev/dri; ln -s /dev/zero dev/dri/renderD{minor}"))
            .exits(0);
    }
    sandbox.sh("ln -s /dev/zero ../root/dev/kfd").exits(0);
    sandbox.set("GANTRY_SYSROOT", sandbox.path("../root"));
    sandbox.set("ROCR_VISIBLE_DEVICES", "1,2");
    sandbox.write("any.sh", "echo $1 sees $ROCR_VISIBLE_DEVICES.");
}

/// Takes the first of those two cards as another run would.
fn take_first_radeon(sandbox: &Sandbox) -> Lease {
    let mut gpu = Gpu::new(Vendor::Amd, 1, "AMD Card");
    gpu.device_nodes = vec!["renderD129".into()];
    let leases = Leases::new(sandbox.path("../leases"));
    leases.try_acquire(&[gpu], 1, Sharing::Exclusive).unwrap().unwrap()
}

#[test]
#[ignore = "needs docker"]
fn a_command_in_a_container_sees_only_the_card_that_is_leased_for_it_needs_docker() {
    let mut sandbox = Sandbox::new();
    with_two_radeons(&mut sandbox);
    let _taken = take_first_radeon(&sandbox);
    sandbox.fixture("ci radeon").exits(0).says("build sees 1.").says("second sees 2.");
    // The container was given two of the three cards, and numbers them from 0.
    let outcome = sandbox.fixture("ci radeon --image gantry-test-gcc").exits(0);
    outcome.says("build sees 0.").says("second sees 1.");
    assert_no_container(&sandbox);
}

mod full {
    use super::*;

    #[test]
    #[ignore = "full tier"]
    fn podman_and_apptainer_show_each_command_its_own_lease_too() {
        for (engine, image, for_building, leased) in [
            ("podman", "gantry-test-gcc", 0, 1),
            ("apptainer", "/var/tmp/gantry-test/sandbox", 1, 2),
        ] {
            let mut sandbox = Sandbox::new();
            with_two_radeons(&mut sandbox);
            let _taken = take_first_radeon(&sandbox);
            let xtask = fixture().display();
            let args = format!("{engine} root {xtask} ci radeon --engine {engine} --image {image}");
            let outcome = sandbox.spawn(&repository().join("ci/services/engines"), &args).wait();
            let outcome = outcome.exits(0).says(&format!("build sees {for_building}."));
            outcome.says(&format!("second sees {leased}."));
        }
    }
}
