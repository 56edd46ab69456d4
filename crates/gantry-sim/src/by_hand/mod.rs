//! The `sim` command, which runs simulations outside a pipeline so that they outlast a login.
//!
//! It uses the same steps as a pipeline does. `args` parses the command line, and `status` formats
//! the output.

mod args;
mod status;

use std::io::Write;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;
use std::{env, fs, thread};

use gantry_exec::support::AtPath;
use gantry_exec::{Event, Exec, cmd};
use gantry_pipeline::{Pipeline, Request};

pub use self::args::ByHand;
use self::args::{Action, Run, Which};
use crate::error::{Result, bail};
use crate::files;
use crate::job::Job;
use crate::lab::Lab;
use crate::launch::Launch;
use crate::variant::Variant;

impl ByHand {
    /// Runs the command, with the checkout and the site's settings of `pipeline`. Results go to
    /// `out` and progress to `log`.
    ///
    /// Returns `false` if the program should exit with 1, as when a simulation has failed.
    ///
    /// Jobs are left to a copy of this program, which must have this command under the name `sim`.
    ///
    /// # Errors
    ///
    /// Fails if the site's settings are invalid, if the launch cannot be built, submitted or found,
    /// or if `out` cannot be written.
    pub fn run(
        self,
        request: &Request,
        pipeline: &Pipeline,
        default_variant: &Variant,
        out: &mut dyn Write,
        log: impl Write + Send + 'static,
    ) -> Result<bool> {
        let exec = logging_exec(log).with_cancel(request.cancel.clone());
        let store = request.store();
        let settings = request.site.table(&["pipelines", pipeline.name()])?;
        let source = request.source_of(pipeline);
        let mut lab = Lab::new(&exec, &source, store.folder(), &request.site, settings);
        match self.action {
            Action::Run(run) => {
                store.create()?;
                let wait = !run.detach;
                let launch = lab.build_and_launch(run, default_variant)?;
                let mut launch = lab.detach(launch)?;
                if wait {
                    wait_for(&exec, &mut launch)?;
                }
                print_status(&mut launch, Format::Table, out)
            }
            Action::Status { which, wait, json } => {
                let mut launch = lab.find_launch(&which)?;
                if wait {
                    wait_for(&exec, &mut launch)?;
                }
                let format = if json { Format::Json } else { Format::Table };
                print_status(&mut launch, format, out)
            }
            Action::Resubmit { which, detach } => {
                let mut launch = lab.find_launch(&which)?;
                let failed: Vec<_> = launch.jobs()?.into_iter().filter(Job::failed).collect();
                exec.note(format!("resubmitting {} simulation(s)", failed.len()));
                launch.batch.resubmit(failed.iter().map(|job| job.report.id))?;
                let mut launch = lab.detach(launch)?;
                if !detach {
                    wait_for(&exec, &mut launch)?;
                }
                print_status(&mut launch, Format::Table, out)
            }
            Action::Cancel { which } => {
                let mut launch = lab.find_launch(&which)?;
                launch.batch.cancel_all()?;
                // Cancelled jobs count as failed, but this command has succeeded.
                print_status(&mut launch, Format::Table, out)?;
                Ok(true)
            }
            Action::Collect { which, out: folder } => {
                let mut launch = lab.find_launch(&which)?;
                let jobs = launch.jobs()?;
                for job in jobs.iter().filter(|job| !job.passed()) {
                    lab.warn(job.to_string());
                }
                let folder = folder.as_ref().unwrap_or(&launch.folder);
                for path in launch.collect()?.save(folder)? {
                    writeln!(out, "{}", path.display()).at("standard output")?;
                }
                Ok(jobs.iter().all(Job::passed))
            }
            Action::Supervise { launch } => {
                Launch::open(&exec, &launch)?.wait(|_| {})?;
                Ok(true)
            }
        }
    }
}

enum Format {
    Table,
    Json,
}

fn wait_for(exec: &Exec, launch: &mut Launch) -> Result<()> {
    exec.note("waiting; the jobs go on after Ctrl-C, until `sim cancel`");
    launch.wait(|_| {})
}

/// Prints the state of every job. Returns `false` if any has failed.
fn print_status(launch: &mut Launch, format: Format, out: &mut dyn Write) -> Result<bool> {
    let jobs = launch.jobs()?;
    let text = match format {
        Format::Table => status::table(launch, &jobs)?,
        Format::Json => status::json(launch, &jobs),
    };
    writeln!(out, "{text}").at("standard output")?;
    Ok(!jobs.iter().any(Job::failed))
}

impl Lab {
    fn build_and_launch(&mut self, run: Run, default: &Variant) -> Result<Launch> {
        let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
        let name = run.name.unwrap_or_else(|| now.replace([':', 'Z'], ""));
        let folder = self.launches().join(&name);
        if folder.exists() {
            bail!("there is a launch `{name}` already: choose another name, or resubmit that one");
        }
        let variant = Variant::new(run.variant.unwrap_or_else(|| default.name.clone()));
        // The command line overrides the site file.
        let overrides = self.settings.variants.entry(variant.name.clone()).or_default();
        overrides.suites = Some(run.suites);
        overrides.configs = Some(run.configs);
        if let Some(scheduler) = run.on {
            self.settings.scheduler = scheduler;
        }

        let (simulator, benchmarks) = if run.no_build {
            (self.simulator(&variant)?, self.benchmarks()?)
        } else {
            let cores = || thread::available_parallelism().map_or(1, usize::from);
            let jobs = self.site.jobs.unwrap_or_else(cores);
            let simulator = self.build_simulator(&variant, jobs)?;
            let benchmarks = self.build_benchmarks(std::slice::from_ref(&simulator), jobs)?;
            (simulator, benchmarks)
        };
        fs::create_dir_all(self.launches()).at(&folder)?;
        // This fails if another command has taken the name during the build.
        fs::create_dir(&folder).at(&folder)?;
        let launch = self.launch_in(folder.clone(), &simulator, &benchmarks);
        if launch.is_err() {
            // Free the name again. The launch's error matters more than a failure here.
            let _ = fs::remove_dir_all(&folder);
        }
        launch
    }

    /// Leaves the jobs to a supervisor, and reopens the launch to watch them.
    fn detach(&self, launch: Launch) -> Result<Launch> {
        let program = env::current_exe().at("this program")?;
        launch.batch.detach(cmd!(program, "sim", "supervise", &launch.folder))?;
        Launch::open(&self.exec, &launch.folder)
    }

    /// Opens the launch with the given name, or else the newest.
    fn find_launch(&self, which: &Which) -> Result<Launch> {
        let mut folders = files::list(&self.launches())?;
        folders.retain(|folder| Launch::submitted_at(folder).is_some());
        folders.sort_by_cached_key(|folder| Launch::submitted_at(folder));
        let Some(newest) = folders.last() else {
            bail!("{} holds no launch; start one with `sim run`", self.launches().display());
        };
        let Some(name) = &which.name else {
            return Launch::open(&self.exec, newest);
        };
        let names: Vec<_> = folders.iter().map(|folder| files::name(folder)).collect();
        if !names.contains(name) {
            bail!("there is no launch `{name}`, only: {}", names.join(", "));
        }
        Launch::open(&self.exec, &self.launches().join(name))
    }

    fn launches(&self) -> PathBuf {
        self.home.join("launches")
    }
}

/// Returns an `Exec` that runs commands on this machine, and shows what happens in `log`.
fn logging_exec(log: impl Write + Send + 'static) -> Exec {
    let log = Mutex::new(log);
    Exec::host().on_event(move |event| {
        let mut log = log.lock().unwrap_or_else(PoisonError::into_inner);
        // A closed terminal is no reason to stop.
        let _ = match event {
            Event::Started(cmd) => writeln!(log, "> {}", cmd.get_title()),
            Event::Output(bytes) => log.write_all(bytes),
            Event::Note(text) => writeln!(log, "{text}"),
            Event::Warning(text) => writeln!(log, "warning: {text}"),
            _ => Ok(()),
        };
    })
}
