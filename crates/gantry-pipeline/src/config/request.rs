//! A run's command line and site file, as one value.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use gantry_batch::{Allocation, Scheduler, Slurm};
use gantry_cmake::{Overrides, Shard};
use gantry_container::EngineKind;
use gantry_exec::Cancel;
use gantry_gpu::Arch;
use gantry_toolchain::{Finder, user_cache};

use super::{Occasion, Site};
use crate::record::Origin;
use crate::store::{DEPENDENCIES, Store};

/// How to run: the command line and the site file, as a value.
///
/// ```
/// use gantry_pipeline::Request;
///
/// let mut request = Request::new("/src/solver");
/// request.host = true; // as `--host`
/// request.overrides.retries = 2; // as `--retries 2`
/// ```
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Request {
    /// The top of the repository that holds the pipelines.
    pub root: PathBuf,
    /// The checkout to build, in place of the pipeline's default or the root.
    pub source: Option<PathBuf>,
    /// Gantry's folder, in place of the site's or `.gantry` in the checkout.
    pub folder: Option<PathBuf>,
    /// Where the record, the reports and the logs go, in place of a new folder for each run.
    pub out: Option<PathBuf>,
    /// The site's facts.
    pub site: Site,
    /// What the run is of.
    pub origin: Origin,
    /// Run with no container, whatever the label.
    pub host: bool,
    /// The container engine, in place of the first that works.
    pub engine: Option<EngineKind>,
    /// A ready image, in place of each stage's.
    pub image: Option<String>,
    /// Labels that this machine has beside those detected.
    pub labels: Vec<String>,
    /// Run each stage as a Slurm job.
    pub on_slurm: bool,
    /// Run each stage as a job of this scheduler. It outranks `on_slurm`.
    pub on: Option<Arc<dyn Scheduler>>,
    /// The scheduler's job that the run is inside, once `fit_to_allocation` has looked.
    #[doc(hidden)]
    pub allocation: Option<Allocation>,
    /// Whether that job has taken the place of the scheduler that the user named.
    pub(crate) allocation_replaces_on: bool,
    /// This is a job of the run with this output folder, which has matched labels to the node.
    #[doc(hidden)]
    pub job_of: Option<PathBuf>,
    /// List the stages that cannot run here instead of refusing the run.
    pub available: bool,
    /// Install missing tools for host stages in the user's cache.
    pub provision: bool,
    /// Run stages that ask for GPUs without any.
    pub no_gpu: bool,
    /// The architecture to build for, in place of the leased GPU's.
    pub gpu_arch: Option<Arch>,
    /// What outranks the stages' own CMake settings.
    pub overrides: Overrides,
    /// Take this run's benchmarks as the baseline, whatever its branch and their times.
    pub new_baseline: bool,
    /// Build the stage without its tests, and pack it into this bundle.
    pub build_to: Option<PathBuf>,
    /// Run the tests of the stage that this bundle holds, and build nothing.
    pub test_from: Option<PathBuf>,
    /// Run only this part of each stage's tests.
    pub shard: Option<Shard>,
    /// On a cluster, build each GPU stage in one job and test it in another.
    pub split: bool,
    /// The output folders of earlier jobs, which hold what their stages have sent.
    pub inputs: Vec<PathBuf>,
    /// The budget of parallel compile jobs, in place of what the machine has room for.
    pub jobs: Option<usize>,
    /// The limit on each stage, in place of its own.
    pub timeout: Option<Duration>,
    /// Cancel the other stages when one fails.
    pub fail_fast: bool,
    /// This is a scheduled run, so the stages that wait for one run too.
    pub scheduled: bool,
    /// Leave out the stages whose paths have not changed since the merge base with this revision.
    pub changed_since: Option<String>,
    /// The folder in which an earlier job has recorded the stages to leave out.
    pub decided: Option<PathBuf>,
    /// What the stages' conditions are decided by.
    #[doc(hidden)]
    pub occasion: Occasion,
    /// The checkout is a stranger's: it gets no secrets or hooks, and trees and a ccache of its own.
    pub untrusted: bool,
    /// The words that start this program, for the commands that repeat a failure.
    pub program: Vec<String>,
    /// Stops the stages.
    pub cancel: Cancel,
    /// Stops the hooks, which run after `cancel` too.
    pub abort: Cancel,
}

impl Request {
    /// A plain run in the repository at `root`, which is an absolute path.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into(), program: vec!["cargo".into(), "xtask".into()], ..Self::default() }
    }

    /// Gantry's folder.
    pub fn store(&self) -> Store {
        let checkout = match &self.source {
            // A stranger's checkout could bring a `.gantry` of its own making.
            Some(source) if !self.untrusted => source,
            _ => &self.root,
        };
        let named = self.folder.as_ref().or(self.site.folder.as_ref());
        let folder = named.cloned().unwrap_or_else(|| checkout.join(".gantry"));
        Store::new(if self.untrusted { folder.join("untrusted") } else { folder })
    }

    /// Finds tools, in the user's cache too.
    pub fn finder(&self) -> Finder {
        Finder::new().cache(self.cache()).provision(self.provision)
    }

    /// The user's cache, or a folder in Gantry's own for a user with no home.
    pub(crate) fn cache(&self) -> PathBuf {
        user_cache().unwrap_or_else(|| self.store().folder().join("cache"))
    }

    /// Where this user's built dependencies are kept.
    #[doc(hidden)]
    pub fn dependencies(&self) -> PathBuf {
        if self.untrusted {
            return self.store().folder().join(DEPENDENCIES);
        }
        self.site.dependencies.clone().unwrap_or_else(|| self.cache().join(DEPENDENCIES))
    }

    /// The revision that the user or the CI host says that the run is a change to.
    pub(crate) fn base(&self) -> Option<&String> {
        self.changed_since.as_ref().or(self.occasion.base.as_ref())
    }

    /// The scheduler that gets each stage as a job, if one does.
    pub(crate) fn scheduler(&self) -> Option<Arc<dyn Scheduler>> {
        if self.on.is_none() && self.on_slurm {
            return Some(Arc::new(Slurm::from(&self.site.slurm)));
        }
        self.on.clone()
    }

    /// The container engine that the user or the site chose, if either did.
    pub(crate) fn chosen_engine(&self) -> Option<EngineKind> {
        self.engine.or(self.site.engine)
    }

    /// The number of compile jobs that the user or the site chose, if either did.
    pub(crate) fn chosen_jobs(&self) -> Option<usize> {
        self.jobs.or(self.site.jobs)
    }
}
