//! The rows for a build that warns without end, and for a test whose sanitizer does.

use std::fs;
use std::path::Path;

use gantry_ci::anyhow::{Result, ensure};
use gantry_ci::pipeline::record::Verdict;

use super::args::Name;
use super::compile::prepare_xtask;
use super::generate::{self, MB};
use super::record::{expect_passed, expect_verdict};
use super::rig::Rig;
use super::scale::{Meter, against_a_tenth};

const PROJECT: &str =
    "cmake_minimum_required(VERSION 3.22)\nproject(findings NONE)\nenable_testing()
add_test(NAME t COMMAND cat ${CMAKE_SOURCE_DIR}/test.log)";

pub fn tenfold(rig: &Rig) -> Result<()> {
    prepare_xtask(rig)?;
    against_a_tenth(rig, Name::Findings, "A million warnings*", 1_000_000, &warnings)?;
    against_a_tenth(rig, Name::Findings, "500 MB of a sanitizer's findings*", 500 * MB, &findings)
}

fn warnings(meter: &Meter<'_>, dir: &Path, count: usize) -> Result<f64> {
    generate::warnings(&dir.join("build.log"), count)?;
    let wall = meter.ci("warnings", dir)?;
    let counted = expect_passed(dir, 1, 0)?.stages[0].build_warnings.own_count;
    ensure!(counted == count as u64, "{counted} warnings were counted, not {count}");
    Ok(wall)
}

fn findings(meter: &Meter<'_>, dir: &Path, bytes: usize) -> Result<f64> {
    fs::write(dir.join("CMakeLists.txt"), PROJECT)?;
    generate::sanitizer_log(&dir.join("test.log"), bytes)?;
    let wall = meter.ci("findings", dir)?;
    let failures = &expect_verdict(Verdict::Failed, dir, 1, 0)?.stages[0].failures;
    ensure!(failures.iter().any(|it| it.checker.is_some()), "the finding was not read");
    Ok(wall)
}
