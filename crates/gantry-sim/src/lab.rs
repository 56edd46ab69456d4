//! The state that every step shares: the checkout, the site's settings, and where files go.
//!
//! The steps themselves are methods of [`Lab`] in `build`, `launch`, `review`, `archive` and
//! `announce`.

use std::fs;
use std::path::{Path, PathBuf};

use gantry_batch::{Backend, Slurm};
use gantry_exec::support::AtPath;
use gantry_exec::{Event, Exec};
use gantry_pipeline::{Context, Origin, Site};

use crate::error::Result;
use crate::settings::{Scheduler, Settings};

/// A checkout of the simulator, and the site's settings for running it. Every step starts here.
///
/// ```
/// use gantry_pipeline::Stage;
/// use gantry_sim::{Lab, Variant};
///
/// let build = Stage::new("build", |cx| {
///     let lab = Lab::of(cx)?;
///     lab.build_simulator(&Variant::new("11.8"), cx.jobs())?;
///     Ok(())
/// });
/// ```
#[derive(Debug)]
pub struct Lab {
    pub(crate) exec: Exec,
    pub(crate) source: PathBuf,
    pub(crate) site: Site,
    pub(crate) settings: Settings,
    pub(crate) origin: Origin,
    /// The folder for what must survive both a run and `clean`.
    pub(crate) home: PathBuf,
    /// The stage's folder, in which each run starts afresh. The `sim` command has none.
    pub(crate) stage: Option<PathBuf>,
}

impl Lab {
    /// The lab of a stage or a hook, with the settings of its pipeline.
    ///
    /// # Errors
    ///
    /// Fails if the pipeline's table in the site file is invalid.
    pub fn of(cx: &Context) -> Result<Self, gantry_pipeline::Error> {
        let lab = Self::new(cx, cx.source(), cx.store().folder(), cx.site(), cx.settings()?);
        Ok(Self { origin: cx.origin().clone(), stage: Some(cx.folder().to_owned()), ..lab })
    }

    pub(crate) fn new(
        exec: &Exec,
        source: &Path,
        gantry_folder: &Path,
        site: &Site,
        settings: Settings,
    ) -> Self {
        Self {
            exec: exec.in_dir(source),
            source: source.to_owned(),
            site: site.clone(),
            settings: settings.resolved(site),
            origin: Origin::default(),
            home: gantry_folder.join("sim"),
            stage: None,
        }
    }

    /// The path of the work folder `name`. In a stage, what an earlier run left there is removed.
    pub(crate) fn work_folder(&self, name: &str) -> Result<PathBuf> {
        let path = self.stage.as_ref().unwrap_or(&self.home).join(name);
        if self.stage.is_some() && !self.exec.is_dry_run() && path.exists() {
            fs::remove_dir_all(&path).at(&path)?;
        }
        Ok(path)
    }

    pub(crate) fn backend(&self) -> Backend {
        match self.settings.scheduler {
            Scheduler::Local => Backend::Local(self.settings.local.clone()),
            Scheduler::Slurm => Backend::Slurm(Slurm::from(&self.site.slurm)),
        }
    }

    /// The folder of this branch's builds, among the plots and in the results repository.
    pub(crate) fn branch_folder(&self) -> String {
        let name = self.settings.job_name.as_deref().unwrap_or("gpgpu-sim");
        format!("{name}/{}", self.origin.branch.as_deref().unwrap_or("no-branch"))
    }

    /// The path of a file that belongs to this branch. Its runs queue, so no two use it at once.
    pub(crate) fn branch_file(&self, name: &str) -> PathBuf {
        let escaped = self.branch_folder().replace('%', "%25").replace('/', "%2F");
        self.home.join("branches").join(escaped).join(name)
    }

    pub(crate) fn build_number(&self) -> u64 {
        self.origin.number.unwrap_or_default()
    }

    pub(crate) fn warn(&self, text: impl AsRef<str>) {
        self.exec.emit(Event::Warning(text.as_ref()));
    }
}
