//! The rows that show what Gantry adds to each command, stage, test and byte.

use std::path::Path;

use gantry_ci::anyhow::{Result, ensure};
use xshell::{Cmd, cmd};

use super::args::Name;
use super::compile::prepare_xtask;
use super::record::expect_passed;
use super::rig::{Rig, ci};
use super::rounds::interleave;
use super::streams::expect_prefixed;
use super::table::{Goal, Row};
use super::{generate, project};

/// This must equal the number of commands in the `commands` pipeline of `subject.rs`.
const COMMANDS: usize = 20;

const WORKFLOW: &str = "on: push\njobs:\n  twenty:\n    runs-on: here\n    steps:\n";

/// Times twenty `echo` commands under Gantry, `just` and `act`.
pub fn trivial(rig: &Rig) -> Result<()> {
    prepare_xtask(rig)?;
    let sh = &rig.sh;
    let dir = &rig.work.join("commands");
    let steps = |indent: &str| -> String {
        (1..=COMMANDS).map(|step| format!("{indent}echo step-{step}\n")).collect()
    };
    sh.write_file(dir.join("justfile"), format!("twenty:\n{}", steps("    ")))?;
    let workflow = WORKFLOW.to_owned() + &steps("      - run: ");
    sh.write_file(dir.join(".github/workflows/ci.yml"), workflow)?;
    rig.commit(dir)?;

    let time = |dir: &Path, command: Cmd<'_>| {
        let wall = rig.wall(dir, command)?;
        let printed = sh.read_file(rig.console())?;
        let echoes =
            printed.lines().filter(|line| line.contains("step-") && !line.contains("echo"));
        ensure!(echoes.count() == COMMANDS, "not every command ran:\n{printed}");
        Ok(wall)
    };
    let ours = || time(&rig.xtask, rig.built_xtask().args(ci("commands", dir)));
    let just = || time(dir, cmd!(sh, "just twenty"));
    let home = sh.create_dir(rig.work.join("home"))?;
    let act = || {
        let offline = ["--pull=false", "--action-offline-mode", "--no-cache-server"];
        let act = cmd!(sh, "act -P here=-self-hosted {offline...}").env("HOME", &home);
        time(dir, act.env("XDG_CACHE_HOME", &home).env("ACT_DISABLE_VERSION_CHECK", "1"))
    };
    let work = "20 trivial commands*";
    let pairs = interleave(rig.rounds * 7, ours, just)?;
    rig.print(Name::Commands, Row::new(work, "`just`", Goal::Times(1.5), &pairs));
    let pairs = interleave(rig.rounds * 7, ours, act)?;
    rig.print(Name::Commands, Row::new(work, "`act`", Goal::Faster(5.0), &pairs));
    Ok(())
}

/// Checks that the time grows in proportion to the stages, the tests and the log.
///
/// Cargo is left out, since its fixed cost would flatter the ratios.
pub fn tenfold(rig: &Rig) -> Result<()> {
    prepare_xtask(rig)?;
    tenfold_row(rig, "stages", "stages", 20, &|dir, stages| {
        let run = rig.built_xtask().args(ci("stages", dir)).env("BENCH_STAGES", stages.to_string());
        let wall = rig.wall(&rig.xtask, run)?;
        expect_passed(dir, stages, 0)?;
        Ok(wall)
    })?;
    tenfold_row(rig, "tests", "tests", 200, &|dir, tests| {
        project::write_only_tests(&rig.sh, dir, tests)?;
        let wall = rig.wall(&rig.xtask, rig.built_xtask().args(ci("project", dir)))?;
        expect_passed(dir, 1, tests)?;
        Ok(wall)
    })?;
    tenfold_row(rig, "log", "MB", 100, &|dir, megabytes| {
        let lines = generate::build_log(&dir.join("build.log"), megabytes * generate::MB)?;
        let wall = rig.wall(&rig.xtask, rig.built_xtask().args(ci("output", dir)))?;
        expect_prefixed(rig, lines)?;
        Ok(wall)
    })
}

/// Prints a row that compares the usual size with ten times that. `time` takes a folder and a size.
fn tenfold_row(
    rig: &Rig,
    what: &str,
    unit: &str,
    usual: usize,
    time: &dyn Fn(&Path, usize) -> Result<f64>,
) -> Result<()> {
    let usual = rig.scaled(usual);
    let dir = rig.work.join("tenfold");
    let time_afresh = |size| {
        rig.clear()?;
        rig.commit(&rig.sh.create_dir(&dir)?)?;
        time(&dir, size)
    };
    let pairs = interleave(rig.rounds, || time_afresh(usual * 10), || time_afresh(usual))?;
    let work = format!("Ten times the {what}*");
    let peer = format!("{usual} {unit}");
    rig.print(Name::Tenfold, Row::new(&work, &peer, Goal::Times(12.0), &pairs));
    Ok(())
}
