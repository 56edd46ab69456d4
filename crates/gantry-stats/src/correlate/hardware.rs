//! Chooses the profiles in a folder, and groups their samples by card, application and kernel.
//!
//! Parsing a single file is left to `profile`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::metric::Metric;
use super::profile::{self, Profile};
use crate::error::{Error, Result, with_path};
use crate::folder::entries;

const MAX_DEPTH: usize = 16;

/// The measurements of one launch. Each metric has one value for each profiled run.
pub(super) type Samples = BTreeMap<Metric, Vec<f64>>;
/// The launches of each application, in order.
pub(super) type Apps = BTreeMap<String, Vec<Samples>>;

/// Measurements of real cards, from nvprof or Nsight Compute.
#[derive(Clone, Debug, Default)]
pub struct Hardware {
    /// The measurements, keyed by the card's name where the profiles give one.
    pub(super) devices: BTreeMap<Option<String>, Apps>,
    pub(super) warnings: Vec<String>,
}

impl Hardware {
    /// Reads every `<program>/<arguments>/*.csv*` at any depth below `folder`.
    ///
    /// Of files named by date, only the latest date of each kind counts. Of the timing runs
    /// `*.cycle.<n>`, those numbered below `warmup` are left out.
    ///
    /// # Errors
    ///
    /// Fails if a folder cannot be listed, if there is no profile, or if a chosen file fails as it
    /// would in [`Hardware::add`]. The error names the file or folder.
    pub fn load(folder: impl AsRef<Path>, warmup: usize) -> Result<Self> {
        let folder = folder.as_ref();
        let root = with_path(folder, || Ok(folder.canonicalize()?))?;
        let mut hardware = Self::default();
        hardware.walk(&root, warmup, 0)?;
        if hardware.devices.is_empty() {
            let problem =
                "no profiles; they belong in <program>/<arguments>/*.csv* below this folder";
            return Err(Error::Unusable(problem.into()).at(folder));
        }
        Ok(hardware)
    }

    /// Adds one profiled run of `app`, which is `<program>/<arguments' folder>`.
    ///
    /// # Errors
    ///
    /// Fails if the profile cannot be read, is not a well-formed table of launches on one card, has
    /// no metric that can be correlated, or has a different number of kernels than an earlier one.
    pub fn add(&mut self, app: &str, profile: impl Read) -> Result<()> {
        self.insert(app, profile::parse(profile)?)
    }

    fn insert(&mut self, app: &str, profile: Profile) -> Result<()> {
        let apps = self.devices.entry(profile.device).or_default();
        let kernels = apps.entry(app.into()).or_default();
        if !kernels.is_empty() && kernels.len() != profile.kernels.len() {
            return Err(Error::Unusable(format!(
                "it has {} kernels, but an earlier profile of {app} has {}; remove the incomplete one",
                profile.kernels.len(),
                kernels.len()
            )));
        }
        kernels.resize_with(profile.kernels.len(), Samples::new);
        for (samples, measurements) in kernels.iter_mut().zip(profile.kernels) {
            for (metric, value) in measurements {
                samples.entry(metric).or_default().push(value);
            }
        }
        Ok(())
    }

    fn walk(&mut self, folder: &Path, warmup: usize, depth: usize) -> Result<()> {
        if depth > MAX_DEPTH {
            let problem = format!("more than {MAX_DEPTH} folders deep; look for a link that loops");
            return Err(Error::Unusable(problem).at(folder));
        }
        let mut runs = Vec::new();
        for (name, path) in entries(folder)? {
            if path.is_dir() {
                self.walk(&path, warmup, depth + 1)?;
            } else if let Some(run) = Run::from_file_name(&name, path) {
                runs.push(run);
            }
        }

        let app = app_name(folder);
        let mut profiles = Vec::new();
        for run in self.choose_runs(&app, runs, warmup) {
            let profile = with_path(&run.path, || profile::parse(File::open(&run.path)?))?;
            profiles.push((profile, run.path));
        }
        // Nsight Compute's timing runs name no card, but the metrics beside them do.
        let folder_device = profiles.iter().find_map(|(profile, _)| profile.device.clone());
        for (mut profile, path) in profiles {
            if profile.device.is_none() {
                profile.device = folder_device.clone();
            }
            with_path(&path, || self.insert(&app, profile))?;
        }
        Ok(())
    }

    /// Of each kind of run, keeps those that are undated or of the latest date, except warm-ups.
    fn choose_runs(&mut self, app: &str, mut runs: Vec<Run>, warmup: usize) -> Vec<Run> {
        runs.sort_by(|a, b| (&a.kind, &a.date, a.repeat).cmp(&(&b.kind, &b.date, b.repeat)));
        let mut chosen = Vec::new();
        for same_kind in runs.chunk_by(|a, b| a.kind == b.kind) {
            let last = &same_kind[same_kind.len() - 1];
            let usable: Vec<_> = same_kind
                .iter()
                .filter(|run| run.date.is_none() || run.date == last.date)
                .filter(|run| !run.is_warmup(warmup))
                .cloned()
                .collect();
            if usable.is_empty() {
                self.warnings
                    .push(format!("{app} has no run after {warmup} to warm up; using its last"));
                chosen.push(last.clone());
            } else {
                chosen.extend(usable);
            }
        }
        chosen
    }
}

/// The last two components of the path, which are `<program>/<arguments>`.
fn app_name(folder: &Path) -> String {
    let program = folder.parent().and_then(Path::file_name).unwrap_or_default();
    let arguments = folder.file_name().unwrap_or_default();
    format!("{}/{}", program.to_string_lossy(), arguments.to_string_lossy())
}

/// A file named `<date>.csv<kind>.<repeat>`.
#[derive(Clone)]
struct Run {
    /// The digits of the date, if the name is one.
    date: Option<String>,
    kind: String,
    repeat: Option<usize>,
    path: PathBuf,
}

impl Run {
    /// Returns `None` for a file that is not a profile, or is an editor's backup of one.
    fn from_file_name(name: &str, path: PathBuf) -> Option<Self> {
        let name = name.to_lowercase();
        let (stem, suffix) = name.rsplit_once(".csv")?;
        if name.ends_with('~') || name.ends_with(".bak") {
            return None;
        }

        let mut run = Self { date: None, kind: suffix.to_owned(), repeat: None, path };
        if stem.starts_with(|c: char| c.is_ascii_digit()) && stem.contains("day--") {
            run.date = Some(stem.chars().filter(char::is_ascii_digit).collect());
        }
        if let Some((kind, number)) = suffix.rsplit_once('.')
            && let Ok(repeat) = number.parse()
        {
            run.kind = kind.to_owned();
            run.repeat = Some(repeat);
        }
        Some(run)
    }

    /// Whether this is one of the first `warmup` timing runs.
    fn is_warmup(&self, warmup: usize) -> bool {
        self.kind.contains("cycle") && self.repeat.is_some_and(|repeat| repeat < warmup)
    }
}
