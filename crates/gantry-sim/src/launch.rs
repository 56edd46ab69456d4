//! Submits simulations as the jobs of one batch, waits for them, and collects their statistics.
//!
//! `layout` prepares each job's folder, `gantry_batch` runs the jobs, and `job` judges them.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use gantry_batch::{Batch, Request};
use gantry_exec::{Event, Exec};
use gantry_stats::Collector;

use crate::build::{Benchmarks, Simulator};
use crate::definitions::Simulation;
use crate::error::{Result, bail};
use crate::files;
use crate::job::{self, Job};
use crate::lab::Lab;
use crate::layout::RunFolder;
use crate::results::Results;

const POLL_INTERVAL: Duration = Duration::from_millis(50);
const BATCH_FOLDER: &str = "batch";
/// Holds the variant's name, and marks the launch as fully submitted.
const VARIANT_FILE: &str = "variant";

/// Submitted simulations, in a folder of their own. Dropping a new launch cancels what still runs.
#[derive(Debug)]
pub struct Launch {
    exec: Exec,
    pub(crate) folder: PathBuf,
    variant: String,
    pub(crate) batch: Batch,
}

impl Lab {
    /// Lays out a run folder, and submits the simulator's suites on each of its configurations.
    ///
    /// # Errors
    ///
    /// Fails if a suite or a configuration is not defined, if the simulator or a program has not
    /// been built, or if the folder cannot be written or the jobs submitted.
    pub fn launch(&self, simulator: &Simulator, benchmarks: &Benchmarks) -> Result<Launch> {
        self.launch_in(self.work_folder("launch")?, simulator, benchmarks)
    }

    pub(crate) fn launch_in(
        &self,
        folder: PathBuf,
        simulator: &Simulator,
        benchmarks: &Benchmarks,
    ) -> Result<Launch> {
        let is_dry_run = self.exec.is_dry_run();
        if is_dry_run && !benchmarks.definitions_folder().exists() {
            let unknown = format!("what is in {}", benchmarks.definitions_folder().display());
            return Err(gantry_exec::Error::DryRun(unknown).into());
        }
        let simulations = benchmarks.definitions()?.simulations(&simulator.variant)?;
        let exec = self.environment(simulator, benchmarks)?;
        let run_folder = RunFolder::new(exec, benchmarks, &folder)?;
        let inputs = simulations
            .iter()
            .map(|simulation| run_folder.inputs(simulation))
            .collect::<Result<Vec<_>>>()?;

        let variant = simulator.variant.name.clone();
        let mut batch = Batch::create(&self.exec, folder.join(BATCH_FOLDER), self.backend())?;
        if !is_dry_run {
            run_folder.copy_simulator()?;
        }
        for (index, (simulation, inputs)) in simulations.iter().zip(&inputs).enumerate() {
            if !is_dry_run {
                run_folder.fill(simulation, inputs)?;
            }
            let request = self.request_for(simulation);
            batch.submit(run_folder.job(index + 1, simulation, inputs, request))?;
        }
        if !is_dry_run {
            // Written last, so that a launch that was cut short cannot be opened as if whole.
            files::write(&folder.join(VARIANT_FILE), &variant)?;
        }
        self.exec.note(format!("{} simulations in {}", simulations.len(), folder.display()));
        Ok(Launch { exec: self.exec.clone(), folder, variant, batch })
    }

    /// The memory and time that a simulation may use. Its own definition overrides the site's memory.
    fn request_for(&self, simulation: &Simulation) -> Request {
        let mut request = Request::new();
        let site_mib = self.settings.memory.map(|memory| memory.0);
        if let Some(mib) = simulation.memory_mib.or(site_mib) {
            request = request.memory_mib(mib);
        }
        if let Some(limit) = self.settings.time_limit {
            request = request.time_limit(limit);
        }
        request
    }
}

impl Launch {
    /// When the launch in `folder` was made, if there is one.
    pub(crate) fn submitted_at(folder: &Path) -> Option<SystemTime> {
        folder.join(VARIANT_FILE).metadata().and_then(|file| file.modified()).ok()
    }

    pub(crate) fn open(exec: &Exec, folder: &Path) -> Result<Self> {
        let variant = files::read(&folder.join(VARIANT_FILE))?;
        let batch = Batch::open(exec, folder.join(BATCH_FOLDER))?;
        Ok(Self { exec: exec.clone(), folder: folder.to_owned(), variant, batch })
    }

    /// Waits for every job, and hands each to `ended` once it has its verdict.
    ///
    /// # Errors
    ///
    /// Fails if the batch cannot be polled, or if a job's logs cannot be read.
    pub fn wait(&mut self, mut ended: impl FnMut(&Job)) -> Result<()> {
        if self.exec.is_dry_run() {
            return Ok(());
        }
        loop {
            for report in self.batch.poll()? {
                let job = Job::judge(report)?;
                self.exec.note(job.to_string());
                ended(&job);
            }
            if self.batch.is_finished() {
                return Ok(());
            }
            std::thread::sleep(POLL_INTERVAL);
        }
    }

    /// Every job as it is now.
    pub(crate) fn jobs(&mut self) -> Result<Vec<Job>> {
        self.batch.refresh()?;
        self.batch.jobs().cloned().map(Job::judge).collect()
    }

    /// The statistics of the jobs that have ended. A dry run has none.
    ///
    /// # Errors
    ///
    /// Fails if no job has ended, or if no statistics can be read from the logs.
    pub fn collect(&self) -> Result<Results> {
        if self.exec.is_dry_run() {
            return Ok(Results::none());
        }
        let ended = self.batch.jobs().filter(|job| job.outcome().is_some());
        let logs: Vec<_> = ended.map(job::log).collect();
        if logs.is_empty() {
            bail!("no simulation has ended yet");
        }
        let collected = Collector::new().collect(&logs)?;
        for warning in &collected.warnings {
            self.exec.emit(Event::Warning(warning));
        }
        Ok(Results {
            variant: self.variant.clone(),
            per_app: collected.per_app(),
            per_kernel: collected.per_kernel(),
        })
    }
}
