//! The rows that show how long stages hold their GPUs, beside a script that holds one throughout.
//!
//! CMake, CTest and the locks are real. The builds and tests sleep, and the GPUs are stand-ins.

use std::path::{Path, PathBuf};

use gantry_ci::anyhow::{Context as _, Result, ensure};
use xshell::cmd;

use super::args::Name;
use super::compile::prepare_xtask;
use super::record::expect_passed;
use super::rig::{Rig, ci};
use super::rounds::{Pair, interleave};
use super::table::{Goal, Row};

/// Stages that each need one GPU and run one test.
struct Workload {
    /// A pipeline of `subject.rs`.
    pipeline: &'static str,
    /// The number of stages in each of that pipeline's waves.
    waves: &'static [usize],
    gpus: usize,
    build_ms: usize,
    test_ms: usize,
}

const KOKKOS: Workload =
    Workload { pipeline: "waves", waves: &[1, 4, 8], gpus: 2, build_ms: 8000, test_ms: 2000 };
const SMALL: Workload =
    Workload { pipeline: "one-wave", waves: &[4], gpus: 1, build_ms: 4000, test_ms: 500 };

/// Takes a folder, the number of GPUs and the waves. Like a Jenkins agent with one executor, a GPU
/// is locked for a whole stage. Each stage prints when it took the lock and when it was done.
const HOLD_THROUGHOUT: &str = r#"set -e
export LC_ALL=C
work=$1 gpus=$2
shift 2
stage() {
  gpu=0
  until exec 9>"$work/gpu$gpu" && flock --nonblock 9; do
    gpu=$(((gpu + 1) % gpus))
    sleep 0.02
  done
  since=$EPOCHREALTIME
  cmake -S . -B "$work/$1" -G Ninja
  cmake --build "$work/$1"
  ctest --test-dir "$work/$1" --no-tests=error
  echo "$since $EPOCHREALTIME" >>"$work/held"
}
for count; do
  for _ in $(seq "$count"); do
    number=$((number + 1))
    stage "stage-$number" &
  done
  wait
done
"#;

/// What one run took, in seconds.
#[derive(Clone, Copy)]
struct Took {
    wall: f64,
    /// Added up over the GPUs.
    held: f64,
}

pub fn late_against_throughout(rig: &Rig) -> Result<()> {
    prepare_xtask(rig)?;
    let peer = "holding the GPU throughout, as the Jenkinsfile does";
    let print = |work, peer, goal, pairs: &[Pair]| {
        rig.print(Name::Leases, Row::new(work, peer, goal, pairs));
    };

    let Rounds { held, wall } = measure(rig, &KOKKOS)?;
    let work = "13 stages in Kokkos' waves on 2 GPUs, each building 4 times as long as it tests \
        (sleeps), GPU time*";
    print(work, peer, Goal::Times(0.22), &held);
    let testing = KOKKOS.stages() as f64 * seconds(rig, KOKKOS.test_ms);
    let used: Vec<_> = held.iter().map(|pair| Pair { ours: pair.ours, peer: testing }).collect();
    let tests = "the tests' own time, which should be 90% of it";
    print("Those stages, GPU time*", tests, Goal::Times(1.0 / 0.9), &used);
    print("Those stages, wall time*", peer, Goal::Times(1.0), &wall);

    let work = "4 stages on 1 GPU, each building for 4 s and testing for 0.5 s, wall time*";
    print(work, peer, Goal::Times(1.0), &measure(rig, &SMALL)?.wall);
    Ok(())
}

impl Workload {
    fn stages(&self) -> usize {
        self.waves.iter().sum()
    }
}

/// The length of a sleep under `--scale`.
fn seconds(rig: &Rig, milliseconds: usize) -> f64 {
    rig.scaled(milliseconds) as f64 / 1000.0
}

/// Both figures of each round.
struct Rounds {
    held: Vec<Pair>,
    wall: Vec<Pair>,
}

fn measure(rig: &Rig, workload: &Workload) -> Result<Rounds> {
    let dir = &write_project(rig, workload)?;
    let bin = &write_stand_in(rig, workload.gpus)?;
    let mut our_walls = Vec::new();
    let mut peers_walls = Vec::new();
    let ours = || {
        let took = lease_late(rig, workload, dir, bin)?;
        our_walls.push(took.wall);
        Ok(took.held)
    };
    let peer = || {
        let took = hold_throughout(rig, workload, dir)?;
        peers_walls.push(took.wall);
        Ok(took.held)
    };
    let held = interleave(rig.rounds, ours, peer)?;
    let walls = our_walls.into_iter().zip(peers_walls);
    Ok(Rounds { held, wall: walls.map(|(ours, peer)| Pair { ours, peer }).collect() })
}

/// The test fails unless the build has run to its end.
fn write_project(rig: &Rig, workload: &Workload) -> Result<PathBuf> {
    let dir = rig.work.join(workload.pipeline);
    let build = seconds(rig, workload.build_ms);
    let test = seconds(rig, workload.test_ms);
    let lists = format!(
        "cmake_minimum_required(VERSION 3.20)\n\
         project(sleeps NONE)\n\
         enable_testing()\n\
         add_custom_target(kernels ALL COMMAND sleep {build} COMMAND touch built)\n\
         add_test(NAME kernels COMMAND sh -c \"test -e built && sleep {test}\")\n"
    );
    rig.sh.write_file(dir.join("CMakeLists.txt"), lists)?;
    rig.sh.write_file(dir.join("gantry.toml"), "leases = '../leases'\n")?;
    rig.commit(&dir)?;
    Ok(dir)
}

/// Writes an `nvidia-smi` that lists that many GPUs, and returns its folder.
fn write_stand_in(rig: &Rig, gpus: usize) -> Result<PathBuf> {
    let mut script = "#!/bin/sh\n".to_owned();
    script += "echo 'index, name, uuid, driver_version, memory.total [MiB], compute_cap'\n";
    for index in 0..gpus {
        script += &format!("echo '{index}, Stand-in, GPU-{index}, 580.65.06, 40960 MiB, 8.0'\n");
    }
    let bin = rig.work.join("bin");
    let program = bin.join("nvidia-smi");
    rig.sh.write_file(&program, script)?;
    rig.wall(&bin, cmd!(rig.sh, "chmod +x {program}"))?;
    Ok(bin)
}

/// Runs Gantry. The time that it held the GPUs comes from its record.
fn lease_late(rig: &Rig, workload: &Workload, dir: &Path, bin: &Path) -> Result<Took> {
    let stages = workload.stages();
    let path = format!("{}:{}", bin.display(), rig.sh.var("PATH")?);
    let run = rig.built_xtask().args(ci(workload.pipeline, dir)).env("PATH", path);
    // Its leases are apart from those of other runs on this machine.
    let run = run.arg("--site").arg(dir.join("gantry.toml"));
    // A build that sleeps needs no core, so all may overlap, as the peer's may.
    let run = run.arg("-j").arg(stages.to_string()).env_remove("CUDA_VISIBLE_DEVICES");
    let wall = rig.wall(&rig.xtask, run.env_remove("NVIDIA_VISIBLE_DEVICES"))?;

    let mut held = 0.0;
    for stage in expect_passed(dir, stages, stages)?.stages {
        let own = stage.times.holding_gpu;
        let covers_test = own >= seconds(rig, workload.test_ms);
        ensure!(covers_test, "{} held a GPU for {own} s, less than its test takes", stage.name);
        held += own;
    }
    Ok(Took { wall, held })
}

/// Runs the peer, which reads the clock just inside each lock.
fn hold_throughout(rig: &Rig, workload: &Workload, dir: &Path) -> Result<Took> {
    let trees = rig.work.join("trees");
    rig.sh.remove_path(&trees)?;
    rig.sh.create_dir(&trees)?;
    let gpus = workload.gpus.to_string();
    let waves = workload.waves.iter().map(ToString::to_string);
    let script = cmd!(rig.sh, "bash -c {HOLD_THROUGHOUT} hold {trees} {gpus} {waves...}");
    let wall = rig.wall(dir, script)?;

    let lines = rig.sh.read_file(trees.join("held"))?;
    let passed = lines.lines().count();
    ensure!(passed == workload.stages(), "only {passed} of the peer's stages passed");
    let last_tree = trees.join(format!("stage-{passed}"));
    ensure!(last_tree.exists(), "the peer's stages did not each have a tree of their own");
    let mut held = 0.0;
    for line in lines.lines() {
        let (since, until) = line.split_once(' ').context("the peer printed no times")?;
        held += until.parse::<f64>()? - since.parse::<f64>()?;
    }
    Ok(Took { wall, held })
}
