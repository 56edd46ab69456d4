//! The rows that build the generated CMake project.

use std::path::{Path, PathBuf};

use gantry_ci::anyhow::{Context as _, Result, ensure};
use gantry_ci::pipeline::record::{Run, Verdict};
use xshell::cmd;

use super::compile::prepare_xtask;
use super::rig::{Rig, ci, ended_as, interleave, passed};
use super::table::{Goal, Row};
use super::{Name, project};

const INCREMENTAL: &str = "--incremental";
const UNITS: usize = 200;
const UNEVEN_UNITS: [(&str, usize); 4] = [("a", 8), ("b", 16), ("c", 32), ("d", 64)];

/// A committed project, and its number of tests.
struct Checkout {
    dir: PathBuf,
    tests: usize,
}

impl Checkout {
    fn new(rig: &Rig, name: &str) -> Result<Self> {
        let dir = rig.work.join(name);
        rig.sh.remove_path(&dir)?;
        let tests = project::write(&rig.sh, &dir, units(rig), 1)?;
        rig.commit(&dir)?;
        Ok(Self { dir, tests })
    }

    /// Seconds for `cargo xtask ci`, in which ccache has to count these hits and misses.
    fn gantry(&self, rig: &Rig, flags: &[&str], hits: usize, misses: usize) -> Result<f64> {
        let command = rig.cargo_xtask().args(ci("project", &self.dir)).args(flags);
        let wall = rig.wall(&rig.xtask, command)?;
        let verdict = if flags.contains(&INCREMENTAL) { Verdict::Partial } else { Verdict::Passed };
        expect_ccache(&ended_as(verdict, &self.dir, 1, self.tests)?, hits, misses)?;
        Ok(wall)
    }

    /// Seconds for the Jenkinsfile's shell, in which ccache has to count these hits.
    fn shell(&self, rig: &Rig, hits: usize) -> Result<f64> {
        let script = format!(
            "export CCACHE_DIR=$PWD/../shell-ccache CCACHE_STATSLOG=$PWD/build/ccache.log && \
             rm -rf build && mkdir -p build && cd build && \
             cmake -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_COMPILER_LAUNCHER=ccache .. && \
             make -j{} && ctest --no-compress-output -T Test --verbose",
            rig.cores
        );
        let wall = rig.wall(&self.dir, rig.jenkins(&script))?;
        self.expect_ctest_passed(rig)?;
        let log = rig.sh.read_file(self.dir.join("build/ccache.log"))?;
        let counted = log.matches("_cache_hit").count();
        ensure!(counted == hits, "the shell's ccache had {counted} hits, not {hits}");
        Ok(wall)
    }

    /// Gives one unit code that no cache has seen.
    fn edit(&self, rig: &Rig, seed: usize) -> Result<()> {
        project::write_unit(&rig.sh, &self.dir, 0, seed)
    }

    fn expect_ctest_passed(&self, rig: &Rig) -> Result<()> {
        rig.expect_printed("100% tests passed")?;
        rig.expect_printed(&format!(" out of {}\n", self.tests))
    }
}

fn units(rig: &Rig) -> usize {
    rig.scaled(UNITS).max(2)
}

fn expect_ccache(run: &Run, hits: usize, misses: usize) -> Result<()> {
    let stats = run.stages[0].ccache.as_ref().context("no ccache was used: install it")?;
    let is_right = (stats.hits, stats.misses) == (hits as u64, misses as u64);
    ensure!(is_right, "ccache had {stats}, not {hits} and {misses}");
    Ok(())
}

/// One side's seconds in one round.
struct Times {
    cold: f64,
    edited: f64,
    incremental: f64,
    elsewhere: f64,
}

fn gantrys_round(rig: &Rig) -> Result<Times> {
    let units = units(rig);
    let first = Checkout::new(rig, "first")?;
    let cold = first.gantry(rig, &[], 0, units)?;
    first.edit(rig, 998)?;
    let edited = first.gantry(rig, &[], units - 1, 1)?;
    first.edit(rig, 999)?;
    let incremental = first.gantry(rig, &[INCREMENTAL], 0, 1)?;

    let site = rig.work.join("sharing.toml");
    rig.sh.write_file(&site, "ccache-across-checkouts = true\n")?;
    let sharing = ["--site", site.to_str().context("the path is not UTF-8")?];
    Checkout::new(rig, "second")?.gantry(rig, &sharing, 0, units)?;
    let elsewhere = Checkout::new(rig, "else/where")?.gantry(rig, &sharing, units, 0)?;
    Ok(Times { cold, edited, incremental, elsewhere })
}

/// The shell has one way to run after an edit, and its ccache is of no use to another checkout.
fn shells_round(rig: &Rig) -> Result<Times> {
    let checkout = Checkout::new(rig, "shell")?;
    let cold = checkout.shell(rig, 0)?;
    checkout.edit(rig, 998)?;
    let edited = checkout.shell(rig, units(rig) - 1)?;
    Ok(Times { cold, edited, incremental: edited, elsewhere: cold })
}

pub fn against_the_shell(rig: &Rig) -> Result<()> {
    prepare_xtask(rig)?;
    let mut rounds = Vec::new();
    for round in 0..rig.rounds {
        rig.clear()?;
        if round % 2 == 0 {
            rounds.push((gantrys_round(rig)?, shells_round(rig)?));
        } else {
            let shell = shells_round(rig)?;
            rounds.push((gantrys_round(rig)?, shell));
        }
    }
    let print = |name, work, peer, goal, time: fn(&Times) -> f64| {
        let pairs: Vec<_> = rounds.iter().map(|(ours, shell)| (time(ours), time(shell))).collect();
        rig.print(name, Row::new(work, peer, goal, &pairs));
    };
    let cold = "the Jenkinsfile's shell, with an empty ccache";
    let warm = "that shell, with its ccache warm";
    print(Name::Cold, "Cold stage", cold, Goal::Times(1.0), |it| it.cold);
    print(Name::Edit, "One file changed, `passed`", warm, Goal::Times(1.0), |it| it.edited);
    let work = "One file changed, `--incremental`";
    print(Name::Edit, work, warm, Goal::Times(0.5), |it| it.incremental);
    let work = "Another checkout, with `ccache-across-checkouts`";
    print(Name::Checkout, work, cold, Goal::Faster(5.0), |it| it.elsewhere);
    Ok(())
}

/// Both sides work in the tree that Gantry made.
pub fn unchanged(rig: &Rig) -> Result<()> {
    prepare_xtask(rig)?;
    let checkout = Checkout::new(rig, "project")?;
    let dir = &checkout.dir;
    let run = || rig.wall(&rig.xtask, rig.built_xtask().args(ci("project", dir)).arg(INCREMENTAL));
    run()?;
    let rules = PathBuf::from(cmd!(rig.sh, "find {dir} -name CMakeCache.txt").read()?);
    let tree = rules.parent().context("the stage left no build tree")?;
    let ours = || {
        let wall = run()?;
        let record = ended_as(Verdict::Partial, dir, 1, checkout.tests)?;
        let titles: Vec<_> = record.stages[0].steps.iter().map(|step| &step.title).collect();
        ensure!(titles == ["build main", "test main"], "the tree was not kept: {titles:?}");
        Ok(wall)
    };
    let bare = || {
        let wall = rig.wall(tree, cmd!(rig.sh, "cmake --build ."))?;
        let wall = wall + rig.wall(tree, cmd!(rig.sh, "ctest"))?;
        checkout.expect_ctest_passed(rig).map(|()| wall)
    };
    let pairs = interleave(rig.rounds * 7, ours, bare)?;
    let (work, peer) = ("Nothing changed, `--incremental`*", "`cmake --build` and `ctest`");
    rig.print(Name::Unchanged, Row::new(work, peer, Goal::MoreMs(50.0), &pairs));
    Ok(())
}

/// Every round is a first run, so no history says which stage is the longest.
pub fn uneven(rig: &Rig) -> Result<()> {
    prepare_xtask(rig)?;
    let round = |dir: &Path| {
        rig.clear()?;
        let mut tests = 0;
        for (part, units) in UNEVEN_UNITS {
            tests += project::write(&rig.sh, &dir.join(part), rig.scaled(units), units * 1000)?;
        }
        rig.commit(dir)?;
        let cost = rig.cost(&rig.xtask, rig.cargo_xtask().args(ci("uneven", dir)))?;
        passed(dir, UNEVEN_UNITS.len(), tests)?;
        Ok((cost.wall, cost.cpu / rig.cores as f64))
    };
    let dir = rig.work.join("uneven");
    let pairs = (0..rig.rounds).map(|_| round(&dir)).collect::<Result<Vec<_>>>()?;
    let (work, peer) = ("Four uneven stages at once", "their CPU time divided by the cores");
    rig.print(Name::Uneven, Row::new(work, peer, Goal::Times(1.1), &pairs));
    Ok(())
}
