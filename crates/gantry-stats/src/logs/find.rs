//! Finds the logs in a run folder. Reading them is left to `verdict` and `collect`.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::verdict::Verdict;
use crate::error::Result;
use crate::folder::{entries, subfolders};
use crate::ordered::OrderedSet;

/// The standard output of one simulation.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Log {
    /// The application, as `<program>/<arguments' folder>`.
    pub app: String,
    /// The simulator's configuration.
    pub config: String,
    /// The file.
    pub path: PathBuf,
}

impl Log {
    /// Describes the log at `path`, without opening it.
    pub fn new(
        app: impl Into<String>,
        config: impl Into<String>,
        path: impl Into<PathBuf>,
    ) -> Self {
        Self { app: app.into(), config: config.into(), path: path.into() }
    }

    /// The scheduler's job id, from a name that ends in `.o<id>`.
    pub fn job(&self) -> Option<u64> {
        self.job_suffix()?.parse().ok()
    }

    /// Judges this log together with the `.e<id>` file beside it.
    ///
    /// # Errors
    ///
    /// Fails if either file exists but cannot be read.
    pub fn verdict(&self) -> Result<Verdict> {
        let errors = match self.job_suffix() {
            Some(id) => self.path.with_extension(format!("e{id}")),
            None => self.path.with_extension("err"),
        };
        Verdict::of_files(&self.path, errors)
    }

    /// What follows the `.o` of the file's extension.
    fn job_suffix(&self) -> Option<&str> {
        self.path.extension()?.to_str()?.strip_prefix('o')
    }

    fn modified(&self) -> Option<SystemTime> {
        fs::metadata(&self.path).ok()?.modified().ok()
    }
}

/// Finds every `<program>/<arguments>/<config>/*.o<job id>` in a run folder, sorted by job id.
///
/// Narrow the list with [`Vec::retain`] before collecting it.
///
/// # Errors
///
/// Fails if the run folder, or a folder in it, cannot be listed.
pub fn find_logs(run_folder: impl AsRef<Path>) -> Result<Vec<Log>> {
    let mut logs = Vec::new();
    for (program, program_folder) in subfolders(run_folder.as_ref())? {
        for (arguments, app_folder) in subfolders(&program_folder)? {
            for (config, config_folder) in subfolders(&app_folder)? {
                for (_, path) in entries(&config_folder)? {
                    let log = Log::new(format!("{program}/{arguments}"), &config, path);
                    if log.job().is_some() {
                        logs.push(log);
                    }
                }
            }
        }
    }
    logs.sort_by_cached_key(Log::job);
    Ok(logs)
}

/// Picks the most recently written log of each application and configuration.
///
/// If two were written at the same time, the later one in `logs` wins.
pub fn newest_logs(logs: &[Log]) -> Vec<&Log> {
    let mut simulations = OrderedSet::new();
    let mut newest: Vec<&Log> = Vec::new();
    for log in logs {
        let index = simulations.insert((&log.app, &log.config));
        if index == newest.len() {
            newest.push(log);
        } else if log.modified() >= newest[index].modified() {
            newest[index] = log;
        }
    }
    newest
}
