//! The rows that show whether Gantry's time and memory grow faster than the job.
//!
//! Cargo is left out, since its fixed cost would flatter the ratios.

use std::cell::Cell;
use std::fs;
use std::path::{Path, PathBuf};

use gantry_ci::anyhow::{Result, ensure};
use gantry_ci::pipeline::record::{Run, Verdict};
use xshell::{Cmd, cmd};

use super::args::Name;
use super::compile::prepare_xtask;
use super::generate::{self, MB};
use super::project::write_only_tests;
use super::record::{expect_passed, expect_verdict};
use super::rig::{Rig, ci};
use super::rounds::interleave;
use super::streams::{expect_prefixed, peak_in};
use super::table::{Goal, Row};

const MOST_MB: f64 = 64.0;

/// Times the generated xtask, and remembers the most memory that it has taken.
pub struct Meter<'a> {
    rig: &'a Rig,
    peak: Cell<f64>,
}

impl<'a> Meter<'a> {
    fn new(rig: &'a Rig) -> Self {
        Self { rig, peak: Cell::new(0.0) }
    }

    /// The seconds that `pipeline` takes on the checkout `dir`.
    pub fn ci(&self, pipeline: &str, dir: &Path) -> Result<f64> {
        self.time(self.rig.built_xtask().args(ci(pipeline, dir)))
    }

    fn time(&self, xtask: Cmd<'_>) -> Result<f64> {
        let status = self.rig.work.join("status");
        let wall = self.rig.wall(&self.rig.xtask, xtask.env("BENCH_STATUS", &status))?;
        self.peak.set(peak_in(&fs::read_to_string(status)?)?.max(self.peak.get()));
        Ok(wall)
    }

    fn print(&self, name: Name, row: Row<'_>) {
        self.rig.print(name, row.memory(self.peak.get(), MOST_MB));
    }
}

/// Does a job of some size in an empty checkout, and returns the seconds that Gantry took.
type Job<'a> = &'a dyn Fn(&Meter<'_>, &Path, usize) -> Result<f64>;

/// Prints a row that compares a job of the size `full` with a tenth of it.
pub fn against_a_tenth(rig: &Rig, name: Name, work: &str, full: usize, job: Job<'_>) -> Result<()> {
    let meter = Meter::new(rig);
    let dir = rig.work.join("tenfold");
    let afresh = |size| {
        rig.clear()?;
        rig.commit(&rig.sh.create_dir(&dir)?)?;
        job(&meter, &dir, size)
    };
    let tenth = rig.scaled(full / 10);
    let pairs = interleave(rig.rounds, || afresh(tenth * 10), || afresh(tenth))?;
    meter.print(name, Row::new(work, "a tenth of that", Goal::Times(12.0), &pairs));
    Ok(())
}

pub fn tenfold(rig: &Rig) -> Result<()> {
    prepare_xtask(rig)?;
    let row = |work, full, job| against_a_tenth(rig, Name::Tenfold, work, full, job);
    row("500 stages in a graph*", 500, &stages)?;
    row("2,000 tests*", 2000, &tests)?;
    row("20,000 compile errors*", 20_000, &errors)?;
    row("1 GB of log*", 1000 * MB, &log)
}

fn stages(meter: &Meter<'_>, dir: &Path, count: usize) -> Result<f64> {
    let xtask = meter.rig.built_xtask().args(ci("graph", dir));
    let wall = meter.time(xtask.env("BENCH_STAGES", count.to_string()))?;
    expect_passed(dir, count, 0)?;
    Ok(wall)
}

fn tests(meter: &Meter<'_>, dir: &Path, count: usize) -> Result<f64> {
    write_only_tests(&meter.rig.sh, dir, count)?;
    let wall = meter.ci("project", dir)?;
    expect_passed(dir, 1, count)?;
    Ok(wall)
}

fn errors(meter: &Meter<'_>, dir: &Path, count: usize) -> Result<f64> {
    generate::errors(&dir.join("build.log"), count)?;
    let wall = meter.ci("errors", dir)?;
    let failures = &expect_verdict(Verdict::Failed, dir, 1, 0)?.stages[0].failures;
    ensure!(failures.iter().any(|it| it.message.contains("Cell<1>")), "another error was named");
    Ok(wall)
}

fn log(meter: &Meter<'_>, dir: &Path, bytes: usize) -> Result<f64> {
    let lines = generate::build_log(&dir.join("build.log"), bytes)?;
    let wall = meter.ci("output", dir)?;
    expect_prefixed(meter.rig, lines)?;
    Ok(wall)
}

/// CTest's own time grows with the square of the tests, so at this size it is the peer.
pub fn many_tests(rig: &Rig) -> Result<()> {
    prepare_xtask(rig)?;
    let count = rig.scaled(20_000);
    let dir = rig.work.join("many-tests");
    write_only_tests(&rig.sh, &dir, count)?;
    rig.commit(&dir)?;
    let meter = Meter::new(rig);
    let by_hand = || {
        let script = "rm -rf ../tree && cmake -B ../tree && cd ../tree && ctest -T Test --verbose";
        let wall = rig.wall(&dir, rig.jenkins(script))?;
        rig.expect_printed(&format!("out of {count}\n"))?;
        Ok(wall)
    };
    let pairs = interleave(rig.rounds.div_ceil(3), || tests(&meter, &dir, count), by_hand)?;
    let row = Row::new("20,000 tests*", "the Jenkinsfile's shell", Goal::Times(1.2), &pairs);
    meter.print(Name::ManyTests, row);
    Ok(())
}

/// Times `report` on the records of 64 shards, and on those of 6 shards of the same size.
pub fn merging_shards(rig: &Rig) -> Result<()> {
    prepare_xtask(rig)?;
    let tests_in_each = rig.scaled(100);
    let many = run_shards(rig, 64, tests_in_each)?;
    let few = run_shards(rig, 6, tests_in_each)?;
    let meter = Meter::new(rig);
    let merged = rig.work.join("merged");
    let merge = |records: &[PathBuf]| {
        rig.sh.remove_path(&merged)?;
        let report = rig.built_xtask().arg("report").args(records).arg("--out").arg(&merged);
        let wall = meter.time(report)?;
        let run = Run::read(&merged)?;
        let is_whole = run.tests.passed as usize == records.len() * tests_in_each;
        ensure!(run.verdict == Verdict::Passed && is_whole, "the merged run is not whole");
        Ok(wall)
    };
    let pairs = interleave(rig.rounds, || merge(&many), || merge(&few))?;
    let work = "Merging 64 shards of 100 tests*";
    meter.print(Name::Shards, Row::new(work, "6 such shards", Goal::Times(12.8), &pairs));
    Ok(())
}

/// Returns the folders with the shards' records.
fn run_shards(rig: &Rig, count: usize, tests_in_each: usize) -> Result<Vec<PathBuf>> {
    let dir = rig.work.join(format!("in-{count}-shards"));
    write_only_tests(&rig.sh, &dir, count * tests_in_each)?;
    rig.commit(&dir)?;
    let mut records = Vec::new();
    for number in 1..=count {
        let out = rig.work.join(format!("shard-{number}-of-{count}"));
        let shard = format!("--shard={number}/{count}");
        let xtask = rig.built_xtask().args(ci("project", &dir)).arg(shard).arg("--out").arg(&out);
        rig.wall(&rig.xtask, xtask)?;
        records.push(out);
    }
    Ok(records)
}

/// Times ten stages, and one shard, in a checkout of 200,000 files and in one with none to spare.
pub fn large_checkout(rig: &Rig) -> Result<()> {
    prepare_xtask(rig)?;
    let large = checkout(rig, "large", rig.scaled(200_000))?;
    let small = checkout(rig, "small", 0)?;

    let meter = Meter::new(rig);
    let ten_stages = |dir: &Path| {
        let wall = meter.ci("ten", dir)?;
        expect_passed(dir, 10, 20)?;
        Ok(wall)
    };
    let pairs = interleave(rig.rounds, || ten_stages(&large), || ten_stages(&small))?;
    let work = "10 stages in a checkout of 200,000 files*";
    let peer = "the project without them";
    meter.print(Name::Files, Row::new(work, peer, Goal::MoreMs(3000.0), &pairs));

    // A shard reads every file, so that a merge can tell whether all had the same sources.
    let meter = Meter::new(rig);
    let shard = |dir: &Path| {
        let wall = meter.time(rig.built_xtask().args(ci("project", dir)).arg("--shard=1/2"))?;
        expect_verdict(Verdict::Partial, dir, 1, 1)?;
        Ok(wall)
    };
    let checksums = || rig.wall(&large, cmd!(rig.sh, "sh -c 'git ls-files -z | xargs -0 sha1sum'"));
    let pairs = interleave(rig.rounds, || shard(&large), checksums)?;
    let work = "A shard in that checkout, which reads every file*";
    meter.print(Name::Files, Row::new(work, "`sha1sum` of each", Goal::Times(2.0), &pairs));
    Ok(())
}

/// Commits a project with two tests, and this many small files that it does not use.
fn checkout(rig: &Rig, name: &str, files: usize) -> Result<PathBuf> {
    let dir = rig.work.join(name);
    write_only_tests(&rig.sh, &dir, 2)?;
    for n in 0..files {
        let file = format!("packages/part{}/src/folder{}/kernel{n}.hpp", n / 5000, n / 100);
        rig.sh.write_file(dir.join(file), "#pragma once\n")?;
    }
    rig.commit(&dir)?;
    Ok(dir)
}
