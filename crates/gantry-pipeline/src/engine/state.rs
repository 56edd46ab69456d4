//! What all the stages of a run share while it lasts.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use gantry_cmake::Cores;
use gantry_cmake::supervisor::Half;
use gantry_exec::support::AtPath;
use tempfile::TempDir;

use super::judge::judge;
use super::owner::{self, Owner};
use super::repeat::repeat_line;
use super::{Ending, Update, sent};
use crate::config::Request;
use crate::define::catch_panic;
use crate::error::Error;
use crate::record::{Failure, Junit, Origin, Run, Secrets, StageRecord, blame};
use crate::select::{Machine, ResolvedStage, Selection};
use crate::store::History;

type Observer = Box<dyn Fn(&str, Update<'_>) + Send + Sync>;

pub(crate) struct RunState {
    pub(crate) request: Request,
    /// What the run is of, with its number.
    pub(crate) origin: Origin,
    pub(crate) machine: Machine,
    /// The folder that holds all the sources.
    pub(crate) repository: PathBuf,
    /// Where the logs go. A cluster's job writes them into the run that submitted it.
    pub(crate) out: PathBuf,
    /// For the jobserver's FIFO and a cluster's jobs. Every container and node sees it.
    pub(crate) scratch: TempDir,
    pub(crate) cores: Cores,
    /// How many stages have been given each pool of GPUs, by the id of its first device.
    pub(crate) stages_by_pool: Mutex<BTreeMap<String, usize>>,
    pub(crate) owner: Owner,
    pub(crate) secrets: Secrets,
    pub(crate) history: History,
    pub(crate) junit: Junit,
    observer: Observer,
    /// The observer's first panic. It stops no stage, and becomes a problem of the run.
    pub(crate) observer_problem: OnceLock<String>,
}

impl RunState {
    /// Clears what killed runs left, and registers this one, whose files go to `out`.
    pub(crate) fn new(
        selection: &Selection,
        request: &Request,
        machine: Machine,
        out: &Path,
        observer: Observer,
    ) -> Result<Self, Error> {
        owner::sweep(request, &|news| observer("", Update::Notice(news)));
        let pipeline = selection.pipeline();
        let store = request.store();
        let mut origin = match &request.job_of {
            Some(submitter) => Run::read(submitter)?.origin,
            None => request.origin.clone(),
        };
        let history = History::new(store.branch(pipeline.name(), origin.branch.as_deref()));
        if origin.number.is_none() {
            origin.number = Some(history.next_number()?);
        }

        let owner = Owner::register(request, machine.engine.as_ref().ok())?;
        let scratches = store.scratch();
        fs::create_dir_all(&scratches).at(&scratches)?;
        let scratch = TempDir::with_prefix_in(&owner.name, &scratches).at(&scratches)?;
        let jobs = request.chosen_jobs().unwrap_or_else(Cores::available);
        let mut cores = Cores::new(jobs);
        if selection.stages().count() > 1 {
            // Where there can be no jobserver, each build has the whole budget.
            cores = Cores::shared(jobs, &scratch.path().join("jobserver")).unwrap_or(cores);
        }
        Ok(Self {
            request: request.clone(),
            origin,
            machine,
            repository: request.repository_of(&request.source_of(pipeline)),
            out: request.job_of.clone().unwrap_or_else(|| out.to_owned()),
            scratch,
            cores,
            stages_by_pool: Mutex::default(),
            owner,
            secrets: Secrets::of(&pipeline.all_secrets()),
            history,
            junit: Junit::create(out)?,
            observer,
            observer_problem: OnceLock::new(),
        })
    }

    /// Tells the observer about a stage.
    pub(crate) fn tell(&self, stage: &str, update: Update<'_>) {
        let told = catch_panic("the run's observer", || {
            (self.observer)(stage, update);
            Ok(())
        });
        if let Err(panic) = told {
            self.observer_problem.get_or_init(|| panic.to_string());
        }
    }

    /// Tells the observer that a stage starts.
    pub(crate) fn tell_started(&self, stage: &str) {
        self.tell(stage, Update::Started(self.history.expected_time(stage)));
    }

    /// Tells the observer about the whole run.
    pub(crate) fn notice(&self, text: &str) {
        self.tell("", Update::Notice(text));
    }

    /// Judges a stage, completes its record, and announces it.
    pub(crate) fn finish_stage(
        &self,
        stage: &ResolvedStage,
        record: StageRecord,
        ending: Ending,
    ) -> StageRecord {
        let mut record = judge(record, ending);
        // Only a job, which is told where its record goes, has anyone to send to.
        let is_job = self.request.out.is_some() && self.request.scheduler().is_none();
        if is_job
            && stage.part.half != Some(Half::Build)
            && let Err(error) = sent::send(self, stage, &record)
        {
            let failure = Failure::new("send", format!("{error:#}"), blame(&error));
            record = judge(record, Ending::NotSent(Box::new(failure)));
        }
        record.optional |= stage.traits().advisory;
        if self.request.job_of.is_some() {
            // The run that submitted this job does the rest.
            return record;
        }
        stage.traits().warn_of_missing_artifacts(&mut record);
        for index in 0..record.failures.len() {
            let line = repeat_line(stage, &record, &record.failures[index], self.cores.total());
            record.failures[index].repeat = self.secrets.hide(&line);
        }
        record.changes = self.history.update(&record);
        self.junit.add_stage(&record);
        self.tell(&record.name, Update::Finished(&record));
        record
    }
}
