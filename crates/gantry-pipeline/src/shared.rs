//! What all the stages of a run have in common.

use std::fs;
use std::path::{Path, PathBuf};

use gantry_cmake::{Cores, Narrowing};
use gantry_exec::Exec;
use tempfile::TempDir;

use crate::error::AtPath;
use crate::history::History;
use crate::junit::Junit;
use crate::log::Secrets;
use crate::owner::{self, Owner};
use crate::record::{Run, StageRecord, VERSION, now};
use crate::slurm::NARROWINGS;
use crate::store::read_json;
use crate::{Error, Machine, Pipeline, Request, Selection, Stage, Traits, Update};

type Observer = Box<dyn Fn(&str, Update<'_>) + Send + Sync>;

pub(crate) struct Shared {
    selection: Selection,
    pub(crate) request: Request,
    pub(crate) machine: Machine,
    pub(crate) source: PathBuf,
    /// Where the logs go. A Slurm job writes them into the run that submitted it.
    pub(crate) out: PathBuf,
    /// For the jobserver's FIFO and Slurm's jobs. Every container and node sees it.
    pub(crate) scratch: TempDir,
    pub(crate) cores: Cores,
    pub(crate) owner: Owner,
    pub(crate) secrets: Secrets,
    pub(crate) history: History,
    pub(crate) junit: Junit,
    pub(crate) observer: Observer,
}

impl Shared {
    pub(crate) fn new(
        selection: &Selection,
        request: &Request,
        machine: Machine,
        out: &Path,
        observer: Observer,
    ) -> Result<Self, Error> {
        for container in owner::sweep(request, &Exec::host()) {
            observer("", Update::Notice(&format!("removed {container}, which a killed run left")));
        }
        let (pipeline, mut request) = (&selection.pipeline, request.clone());
        let mut selection = selection.clone();
        if let Some(parent) = &request.job_of {
            request.origin = Run::read(parent)?.origin;
            selection.narrowings = read_json(&out.join(NARROWINGS)).unwrap_or_default();
        }
        let history = History::of(pipeline, &request);
        if request.origin.number.is_none() {
            request.origin.number = Some(history.next_number()?);
        }
        let owner = Owner::register(&request, machine.engine.as_ref().ok())?;
        let scratches = request.store().scratch();
        let scratch = fs::create_dir_all(&scratches)
            .and_then(|()| TempDir::with_prefix_in(&owner.name, &scratches));
        let scratch = scratch.at(&scratches)?;
        let total = request.jobs.or(request.site.jobs).unwrap_or_else(Cores::available);
        let pool = selection
            .stages()
            .nth(1)
            .and_then(|_| Cores::shared(total, &scratch.path().join("jobserver")).ok());
        Ok(Self {
            selection,
            source: request.source_of(pipeline),
            out: request.job_of.clone().unwrap_or_else(|| out.to_owned()),
            cores: pool.unwrap_or_else(|| Cores::new(total)),
            secrets: Secrets::of(pipeline),
            junit: Junit::create(out)?,
            request,
            machine,
            scratch,
            owner,
            history,
            observer,
        })
    }

    pub(crate) fn pipeline(&self) -> &Pipeline {
        &self.selection.pipeline
    }

    pub(crate) fn narrowing(&self, stage: &Traits) -> Option<&Narrowing> {
        self.selection.narrowing(&self.request, stage)
    }

    pub(crate) fn notice(&self, text: &str) {
        (self.observer)("", Update::Notice(text));
    }

    /// What is on disk while the run lasts, and stays there if it is killed.
    pub(crate) fn first_record(&self, id: String, out: PathBuf) -> Run {
        let unfinished = |stage: &Stage| {
            let (name, log) = (stage.traits.name.clone(), StageRecord::log_of(&stage.traits.name));
            if self.request.out.is_some() {
                // An earlier run's logs must not pass for this one's.
                let _ = fs::remove_file(out.join(&log));
            }
            StageRecord { name, log: Some(log), ..StageRecord::default() }
        };
        let mut overrides = self.request.overrides.clone();
        overrides.defines.values_mut().for_each(|value| *value = self.secrets.hide(value));
        let problems = self.machine.inventory.problems.iter().map(ToString::to_string);
        if !self.request.available {
            problems.clone().for_each(|problem| self.notice(&format!("warning: {problem}")));
        }
        Run {
            version: VERSION,
            id,
            pipeline: self.pipeline().name.clone(),
            exit_code: 3,
            started: now(),
            host: self.machine.name.clone(),
            source: self.source.clone(),
            origin: self.request.origin.clone(),
            overrides,
            problems: problems.filter(|_| self.request.available).collect(),
            stages: self.selection.stages().map(unfinished).collect(),
            out,
            ..Run::default()
        }
    }

    /// Completes a stage's record and announces it. A Slurm job leaves that to the run that submitted it.
    pub(crate) fn finish_stage(&self, mut record: StageRecord, stage: &Traits) -> StageRecord {
        record.optional |= stage.advisory;
        if self.request.job_of.is_none() {
            let so_far = record.clone();
            for failure in &mut record.failures {
                failure.repeat = self.repeat(stage, &so_far, failure);
            }
            record.changes = self.history.update(&record);
            self.junit.add_stage(&record);
            (self.observer)(&record.name, Update::Finished(&record));
        }
        record
    }
}
