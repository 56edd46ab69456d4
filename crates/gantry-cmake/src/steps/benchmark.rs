//! Runs a program that is built with Google Benchmark, and reports its times.
//!
//! Comparing them with earlier ones is left to the listener, which has the history.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use gantry_exec::support::nearest;
use gantry_exec::{Cmd, Var, cmd};
use gantry_results::{Measurement, read_benchmarks};

use super::model::Model;
use super::{Built, Configured};
use crate::error::Error;
use crate::files;
use crate::tree::{Measured, Report};

/// With fewer than 7, no difference could be told from chance.
const REPETITIONS: u32 = 10;

/// Says which program [`Built::benchmark`] runs, and how much slower it may get.
///
/// ```
/// let stencil = gantry_cmake::Benchmarks::target("stencil_benchmark").max_slowdown(10.0);
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Benchmarks {
    target: String,
    args: Vec<String>,
    max_slowdown: Option<f64>,
}

impl Benchmarks {
    /// The benchmarks of this executable target, which uses Google Benchmark.
    pub fn target(name: &str) -> Self {
        Self { target: name.to_owned(), args: Vec::new(), max_slowdown: None }
    }

    /// More flags for the program, such as `--benchmark_filter=Halo`.
    pub fn args(mut self, args: impl IntoIterator<Item: Into<String>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Fails the stage if one takes this many percent longer than on the primary branch.
    pub fn max_slowdown(mut self, percent: f64) -> Self {
        self.max_slowdown = Some(percent);
        self
    }
}

impl Built {
    /// Runs each of the benchmarks ten times, with the stage's GPUs and the budget of cores to itself.
    ///
    /// # Errors
    ///
    /// It fails if the program does, if a benchmark reports an error, or if none runs.
    pub fn benchmark(&self, benchmarks: &Benchmarks) -> Result<(), Error> {
        let tree = &self.0.tree;
        let workspace = &tree.workspace;
        workspace.reach_tests();
        if workspace.overrides.build_only || workspace.overrides.narrowing.is_some() {
            tree.report(Report::NotRun("benchmarks"));
            return Ok(());
        }
        if workspace.shard.is_some_and(|shard| shard.number() > 1) {
            return Ok(());
        }
        workspace.measured_targets().insert(benchmarks.target.clone());
        tree.reported(self.0.measure(benchmarks))
    }

    /// Runs those of the benchmarks that the user asked for which this tree has, unless they have run.
    pub(crate) fn run_users_benchmarks(&self) -> Result<(), Error> {
        let workspace = &self.0.tree.workspace;
        for target in &workspace.overrides.benchmarks {
            if self.0.program_of(target).is_ok() && !workspace.measured_targets().contains(target) {
                self.benchmark(&Benchmarks::target(target))?;
            }
        }
        Ok(())
    }
}

impl Configured {
    fn measure(&self, benchmarks: &Benchmarks) -> Result<(), Error> {
        let Benchmarks { target, max_slowdown, .. } = benchmarks;
        if max_slowdown.is_some_and(|limit| !(limit >= 0.0 && limit.is_finite())) {
            return Err(Error::Refused(format!(
                "give {target} a max_slowdown of 0 or more percent"
            )));
        }
        let workspace = &self.tree.workspace;
        let results = self.tree.own_file("benchmarks.json");
        let program = self.program_of(target)?;
        let command = self.benchmark_command(&program, benchmarks);
        let command = command.arg(format!("--benchmark_out={}", results.display()));
        if self.exec.is_dry_run() {
            return Ok(self.exec.run(command)?);
        }

        if !program.exists() {
            let why = format!("`{target}` has not been built: name it in build_targets");
            return Err(Error::Benchmark { target: target.clone(), why });
        }
        files::remove(&results)?;
        // Waiting for the cores with a GPU in hand could lock two stages against each other.
        workspace.stop_sharing_gpus();
        let _cores = workspace.cores.claim_all(&command, &self.exec)?;
        let leased = workspace.lease(1)?;
        self.on(&leased).exec.run(command)?;

        if !results.exists() {
            let why = "it wrote no results; does it use Google Benchmark?";
            return Err(Error::Benchmark { target: target.clone(), why: why.to_owned() });
        }
        let measurements = read_benchmarks(&results)?;
        if let Some(why) = problem(&measurements) {
            return Err(Error::Benchmark { target: target.clone(), why });
        }
        let measured = Measured {
            target: target.clone(),
            args: benchmarks.args.clone(),
            max_slowdown: *max_slowdown,
            gpus: leased.gpus.iter().map(|gpu| gpu.name.clone()).collect(),
            measurements,
        };
        self.tree.report(Report::Measured(&measured));
        Ok(())
    }

    fn benchmark_command(&self, program: &Path, benchmarks: &Benchmarks) -> Cmd {
        let command = cmd!(program, format!("--benchmark_repetitions={REPETITIONS}"))
            .args(&benchmarks.args)
            .arg("--benchmark_out_format=json")
            // A busy moment then touches every benchmark a little. Old releases would refuse the flag.
            .env("BENCHMARK_ENABLE_RANDOM_INTERLEAVING", "true")
            .var("BENCHMARK_FILTER", Var::Unset)
            .dir(program.parent().unwrap_or(program))
            .behind(&self.tree.workspace.launchers.test);
        command.title(format!("benchmark {}", benchmarks.target))
    }

    fn program_of(&self, target: &str) -> Result<PathBuf, Error> {
        if self.exec.is_dry_run() {
            return Ok(self.dir().join(target));
        }
        let model = Model::read(&self.tree).unwrap_or_default();
        if let Some(program) = model.program(&self.tree, target) {
            return Ok(program);
        }
        let mut why = format!("tree {} builds no program `{target}`", self.tree.name);
        if let Some(near) = nearest(target, model.targets.iter().map(|it| &*it.name)) {
            why += &format!(". Did you mean `{near}`?");
        }
        Err(Error::Benchmark { target: target.to_owned(), why })
    }
}

/// Why the times say nothing, although the program has exited with 0.
fn problem(measurements: &BTreeMap<String, Measurement>) -> Option<String> {
    for (name, measurement) in measurements {
        if let Some(error) = &measurement.error {
            return Some(format!("{name} reports an error: {error}"));
        }
    }
    if measurements.values().all(|measurement| measurement.seconds.is_empty()) {
        return Some("no benchmark ran; check its filter".to_owned());
    }
    None
}
