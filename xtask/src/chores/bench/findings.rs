//! The rows for a build that warns without end, and for a test whose sanitizer does.

use std::cell::Cell;
use std::path::Path;

use gantry_ci::anyhow::{Result, ensure};
use gantry_ci::pipeline::record::{Run, Verdict};

use super::args::Name;
use super::compile::prepare_xtask;
use super::generate::{self, MB};
use super::record::expect_verdict;
use super::rig::{Rig, ci};
use super::rounds::interleave;
use super::streams::peak_in;
use super::table::{Goal, Row};

const PROJECT: &str =
    "cmake_minimum_required(VERSION 3.22)\nproject(findings NONE)\nenable_testing()
add_test(NAME t COMMAND cat ${CMAKE_SOURCE_DIR}/test.log)";

pub fn tenfold(rig: &Rig) -> Result<()> {
    prepare_xtask(rig)?;
    row(rig, "A million warnings*", "a tenth of them", 1_000_000, &|dir, count| {
        generate::warnings(&dir.join("build.log"), count)?;
        let wall = run(rig, "warnings", dir)?;
        let counted = record(Verdict::Passed, dir)?.stages[0].build_warnings.own_count;
        ensure!(counted == count as u64, "{counted} warnings were counted, not {count}");
        Ok(wall)
    })?;
    row(rig, "500 MB of a sanitizer's findings*", "a tenth of them", 500 * MB, &|dir, bytes| {
        rig.sh.write_file(dir.join("CMakeLists.txt"), PROJECT)?;
        generate::sanitizer_log(&dir.join("test.log"), bytes)?;
        let wall = run(rig, "findings", dir)?;
        let failures = &record(Verdict::Failed, dir)?.stages[0].failures;
        ensure!(failures.iter().any(|it| it.checker.is_some()), "the finding was not read");
        Ok(wall)
    })
}

fn record(verdict: Verdict, dir: &Path) -> Result<Run> {
    expect_verdict(verdict, dir, 1, 0)
}

fn run(rig: &Rig, pipeline: &str, dir: &Path) -> Result<f64> {
    let command = rig.built_xtask().args(ci(pipeline, dir)).env("BENCH_STATUS", dir.join("status"));
    rig.wall(&rig.xtask, command)
}

/// Compares `full` with a tenth of it. `time` takes a folder and a size.
fn row(
    rig: &Rig,
    work: &str,
    peer: &str,
    full: usize,
    time: &dyn Fn(&Path, usize) -> Result<f64>,
) -> Result<()> {
    let dir = rig.work.join("findings");
    let peak = Cell::new(0.0);
    let time_afresh = |size| {
        rig.clear()?;
        rig.commit(&rig.sh.create_dir(&dir)?)?;
        let wall = time(&dir, size)?;
        peak.set(peak_in(&rig.sh.read_file(dir.join("status"))?)?.max(peak.get()));
        Ok(wall)
    };
    let full = rig.scaled(full);
    let pairs = interleave(rig.rounds, || time_afresh(full), || time_afresh(full / 10))?;
    let row = Row::new(work, peer, Goal::Times(12.0), &pairs);
    rig.print(Name::Findings, row.memory(peak.get(), 64.0));
    Ok(())
}
