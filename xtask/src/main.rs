//! This repository's pipelines and chores. `cargo xtask --help` lists the commands.

mod chores;
mod gpgpu_sim;
mod kokkos;
mod miopengemm;
mod sample;
mod steps;

use gantry_ci::prelude::*;

fn main() -> ExitCode {
    Xtask::new([
        sample::pipeline(),
        kokkos::pipeline(),
        miopengemm::pipeline(),
        gpgpu_sim::pipeline(),
    ])
    .command("sim", gpgpu_sim::by_hand)
    .command("test", chores::test::run)
    .command("bench", chores::bench::run)
    .command("faults", chores::faults::run)
    .main()
}
