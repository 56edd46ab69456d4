//! Builds the simulator and its benchmarks, each in the environment that its scripts set.
//!
//! Their own makefiles do the work. `launch` runs what is built.

use std::path::{Path, PathBuf};

use gantry_exec::{Exec, Var, cmd};
use gantry_toolchain::source_scripts;

use crate::definitions::Definitions;
use crate::error::{Result, bail};
use crate::files;
use crate::lab::Lab;
use crate::variant::Variant;

/// The name of the benchmarks' folder. It is in the simulator's checkout, unless the site names a
/// repository to clone.
const BENCHMARKS: &str = "gpgpu-sim_simulations";

/// `setup_environment` sets this to 1 if it succeeds. Older ones return 0 even after an error.
const WAS_RUN: &str = "GPGPUSIM_SETUP_ENVIRONMENT_WAS_RUN";

/// A built simulator.
#[derive(Debug, Clone)]
pub struct Simulator {
    pub(crate) variant: Variant,
    env: Vec<(String, Var)>,
}

/// A checkout of the benchmarks, with their definitions and data.
#[derive(Debug, Clone)]
pub struct Benchmarks {
    pub(crate) root: PathBuf,
}

impl Benchmarks {
    /// The folder of the definitions, from which their relative paths start.
    pub(crate) fn definitions_folder(&self) -> PathBuf {
        self.root.join("util/job_launching")
    }

    pub(crate) fn definitions(&self) -> Result<Definitions> {
        Definitions::load(self.definitions_folder())
    }
}

impl Lab {
    /// Builds one variant in the checkout, with `jobs` compilers at once.
    ///
    /// # Errors
    ///
    /// Fails if the variant has no environment scripts, if one of them fails, or if `make` does.
    pub fn build_simulator(&self, variant: &Variant, jobs: usize) -> Result<Simulator> {
        let simulator = self.simulator(variant)?;
        let make = cmd!("make", format!("-j{jobs}")).title("build the simulator");
        self.exec.with_vars(simulator.env.clone()).run(make)?;
        Ok(simulator)
    }

    /// Fetches the benchmarks, and builds each simulator's suites. The builds run one after another,
    /// since they share object files.
    ///
    /// # Errors
    ///
    /// Fails if the benchmarks or their data cannot be found, if a suite or a configuration is not
    /// defined, or if an environment script or `make` fails.
    pub fn build_benchmarks(&self, simulators: &[Simulator], jobs: usize) -> Result<Benchmarks> {
        let benchmarks = self.benchmarks()?;
        self.fetch_benchmarks(&benchmarks.root)?;
        self.link_data(&benchmarks.root)?;
        for simulator in simulators {
            let Variant { name, suites, .. } = &simulator.variant;
            let exec = self.environment(simulator, &benchmarks)?;
            let mut targets: Vec<_> =
                suites.iter().filter_map(|selector| selector.split(':').next()).collect();
            targets.dedup();
            if !exec.is_dry_run() {
                // A misspelt name is better explained by the definitions than by make.
                benchmarks.definitions()?.simulations(&simulator.variant)?;
            }
            let make = cmd!("make", format!("-j{jobs}"), "-C", "benchmarks/src").args(targets);
            exec.run(make.title(format!("build the benchmarks for {name}")))?;
        }
        Ok(benchmarks)
    }

    /// The simulator as it was last built.
    pub(crate) fn simulator(&self, variant: &Variant) -> Result<Simulator> {
        let name = &variant.name;
        let overrides = self.settings.variants.get(name).cloned().unwrap_or_default();
        let default_script = self.source.join(format!("env_setup/{name}_env_setup.sh"));
        if overrides.scripts.is_none() && !default_script.exists() && !self.exec.is_dry_run() {
            bail!(
                "nothing sets up CUDA for the variant {name}: there is no {}, so list its `scripts` \
                 in the site file, under the pipeline's `variants.\"{name}\"`",
                default_script.display()
            );
        }
        let mut scripts = overrides.scripts.unwrap_or(vec![default_script]);
        scripts.push(self.source.join("setup_environment"));

        let before = self.exec.with_vars([(WAS_RUN, Var::Unset)]);
        let env = source_scripts(&before, &scripts)?;
        let after = before.with_vars(env.clone());
        let succeeded = after.var(WAS_RUN).as_deref() == Some("1");
        if !succeeded && !self.exec.is_dry_run() {
            bail!("setup_environment gave up on the variant {name}; its output says why");
        }
        let suites = overrides.suites.unwrap_or_else(|| variant.suites.clone());
        let configs = overrides.configs.unwrap_or_else(|| variant.configs.clone());
        Ok(Simulator { variant: Variant { name: name.clone(), suites, configs }, env })
    }

    /// The benchmarks as they were last built.
    pub(crate) fn benchmarks(&self) -> Result<Benchmarks> {
        let root = match self.settings.benchmarks {
            Some(_) => self.work_folder(BENCHMARKS)?,
            None => self.source.join(BENCHMARKS),
        };
        Ok(Benchmarks { root })
    }

    /// Clones or updates the site's repository of benchmarks, or else checks that they are there.
    fn fetch_benchmarks(&self, root: &Path) -> Result<()> {
        let git = self.exec.with_env([("GIT_TERMINAL_PROMPT", "0")]);
        match &self.settings.benchmarks {
            Some(_) if self.stage.is_none() && root.exists() => {
                let pull = cmd!("git", "pull", "--quiet", "--ff-only").dir(root);
                git.run(pull.title("update the benchmarks"))?;
            }
            Some(url) => {
                let mut clone = cmd!("git", "clone", "--quiet");
                if let Some(branch) = &self.settings.benchmarks_branch {
                    clone = clone.arg(format!("--branch={branch}"));
                }
                git.run(clone.args(["--", url]).arg(root).title("clone the benchmarks"))?;
            }
            None if root.is_dir() || git.is_dry_run() => {}
            None => bail!(
                "there are no benchmarks in {}: name their git repository as `benchmarks` in the site file",
                root.display()
            ),
        }
        Ok(())
    }

    /// Links the site's `data` folder into the benchmarks, if it names one.
    fn link_data(&self, root: &Path) -> Result<()> {
        let Some(data) = &self.settings.data else { return Ok(()) };
        if self.exec.is_dry_run() {
            return Ok(());
        }
        if !data.is_dir() {
            bail!("the site file's `data`, {}, is no folder", data.display());
        }
        let link = root.join("benchmarks/data_dirs");
        if link.exists() && !link.is_symlink() {
            bail!("{} exists: move it away, or leave `data` out", link.display());
        }
        files::link(data, &link)
    }

    /// Returns an `Exec` in the benchmarks' folder, with their variables on top of the simulator's.
    pub(crate) fn environment(
        &self,
        simulator: &Simulator,
        benchmarks: &Benchmarks,
    ) -> Result<Exec> {
        let exec = self
            .exec
            .in_dir(&benchmarks.root)
            .with_env([("CUDA_VERSION", &simulator.variant.name)])
            .with_vars(simulator.env.clone());
        let script = benchmarks.root.join("benchmarks/src/setup_environment");
        let vars = source_scripts(&exec, &[script])?;
        Ok(exec.with_vars(vars))
    }
}
