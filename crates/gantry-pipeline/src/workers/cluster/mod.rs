//! Runs stages as a scheduler's jobs, each of which is this very program again, on a node.
//!
//! Talking to the scheduler is left to `gantry-batch`.

mod nodes;
mod ongoing;
mod submitted;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use gantry_batch::Batch;
use gantry_cmake::Narrowing;
use gantry_exec::support::AtPath;
use gantry_exec::{Cancel, Cmd, Event, Exec};

pub(crate) use self::nodes::Nodes;
use self::ongoing::Ongoing;
use self::submitted::Submitted;
use super::split::pin_sources;
use crate::config::flags::Purpose;
use crate::engine::{Ended, Pulse, RunState, Workers};
use crate::error::Error;
use crate::record::json::{read_json, write_json};
use crate::select::{Part, ResolvedJob};
use crate::store::BATCH;

const POLL: Duration = Duration::from_millis(200);
/// The file in a job's folder that has each stage's narrowing, since flags can state only one.
const NARROWINGS: &str = "narrowings.json";

/// In a job whose folder is `out`, the part of each stage that it was told to run.
pub(crate) fn narrowings_of_job(out: &Path) -> BTreeMap<String, Narrowing> {
    // Without the file the stages run whole, which hides nothing.
    read_json(&out.join(NARROWINGS)).unwrap_or_default()
}

/// The workers of a run on a cluster.
pub(crate) struct OnCluster {
    run: Arc<RunState>,
    nodes: Nodes,
    batch: Batch,
    _pulse: Pulse,
    /// The program that the jobs run.
    xtask: PathBuf,
    cancel: Cancel,
    /// The run's jobs that have not ended, by their position in its list.
    ongoing: HashMap<usize, Ongoing>,
    /// Their parts that the scheduler has, by their position in the batch.
    submitted: HashMap<usize, Submitted>,
    /// The parts that the scheduler would not take.
    refused: Vec<(Part, Ended)>,
    /// The stages whose start has been announced.
    started: BTreeSet<String>,
}

impl OnCluster {
    pub(crate) fn new(run: &Arc<RunState>, nodes: Nodes, cancel: &Cancel) -> Result<Self, Error> {
        // The jobs get a copy, because Cargo may replace the program while they wait.
        let xtask = run.scratch.path().join("xtask");
        let original = match &nodes.site.xtask {
            Some(named) => named.clone(),
            None => std::env::current_exe().at(&xtask)?,
        };
        fs::copy(&original, &xtask).at(&original)?;

        let observed = Arc::clone(run);
        let show_warnings = move |event: Event<'_>| {
            if let Event::Warning(text) = event {
                observed.notice(&format!("warning: {text}"));
            }
        };
        let exec = Exec::host()
            .in_dir(&run.request.root)
            .with_cancel(cancel.clone())
            .on_event(show_warnings);
        let folder = run.scratch.path().join(BATCH);
        let batch = Batch::create_on(&exec, folder, Arc::clone(&nodes.scheduler))
            .map_err(|error| Error::CannotRun(error.to_string()))?;
        Ok(Self {
            run: Arc::clone(run),
            nodes,
            batch,
            _pulse: Pulse::start(run.scratch.path()),
            xtask,
            cancel: cancel.clone(),
            ongoing: HashMap::new(),
            submitted: HashMap::new(),
            refused: Vec::new(),
            started: BTreeSet::new(),
        })
    }

    /// Submits `part` of the job at `index`.
    fn submit(&mut self, index: usize, part: Part) {
        let Some(ongoing) = self.ongoing.get(&index) else { return };
        let job = &ongoing.job;
        let out = self.run.scratch.path().join(part.name(&format!("job-{index}")));
        let output = out.with_extension("log");
        let work = gantry_batch::Job::new(part.name(job.name()), self.command(ongoing, part, &out))
            .stdout(&output)
            .stderr(&output)
            .request(self.nodes.wanted_by(job, part).unwrap_or_default());
        let submission = match write_instructions(ongoing, &out) {
            Ok(()) => self.batch.submit(work).map_err(|error| error.to_string()),
            Err(error) => Err(error.to_string()),
        };
        let submitted = Submitted::new(self.nodes.scheduler.name(), index, job, part, out);
        match submission {
            Ok(id) => {
                self.submitted.insert(id.index(), submitted);
            }
            Err(why) => self.refused.push((part, submitted.give_up(&self.run, why, &self.cancel))),
        }
    }

    /// The command that runs `part` of a job on a node, with its record in `out`.
    fn command(&self, ongoing: &Ongoing, part: Part, out: &Path) -> Cmd {
        let job = &ongoing.job;
        let mut request = self.run.request.clone();
        // Each stage has a narrowing of its own, which travels in a file.
        request.overrides.narrowing = None;
        request.gpu_arch = job.stages.iter().find_map(|stage| stage.gpu_arch.clone());
        request.changed_since = job.stages.iter().find_map(|stage| stage.base_for_coverage());
        request.jobs = Some(nodes::cores(job));
        // Every job sends its stages' outputs into this run's folder.
        request.inputs.push(self.run.out.clone());
        ongoing.ask_for(part, &mut request);
        Cmd::new(&self.xtask)
            .arg("ci")
            .args(job.stages.iter().map(|stage| stage.full_name()))
            .args(request.command_line(Purpose::Job))
            .args(["--out".as_ref(), out, "--job-of".as_ref(), &self.run.out])
    }

    /// Takes the end of one part, and submits those that waited for it. Returns the job's end if
    /// that was its last part.
    fn end_part(&mut self, part: Part, ended: Ended) -> Option<Ended> {
        let index = ended.index;
        for next in self.ongoing.get_mut(&index)?.end_part(part, ended.stages) {
            self.submit(index, next);
        }
        if !self.ongoing.get(&index)?.has_ended() {
            return None;
        }
        let stages = self.ongoing.remove(&index)?.into_stages(&self.run);
        Some(Ended { index, stages })
    }
}

/// Writes what a job must know and no flag can say.
fn write_instructions(ongoing: &Ongoing, out: &Path) -> Result<(), Error> {
    if let Some(sources) = &ongoing.sources {
        pin_sources(out, sources)?;
    }
    let mut narrowings = BTreeMap::new();
    for stage in &ongoing.job.stages {
        if let Some(narrowing) = &stage.overrides.narrowing {
            narrowings.insert(stage.name(), narrowing);
        }
    }
    write_json(&out.join(NARROWINGS), &narrowings)
}

impl Workers for OnCluster {
    fn try_start(&mut self, index: usize, job: &ResolvedJob, _: &Cancel) -> bool {
        let bundles = self.run.scratch.path().join(format!("bundles-{index}"));
        let mut ongoing = Ongoing::new(job, bundles);
        let first_parts = ongoing.start();
        self.ongoing.insert(index, ongoing);
        for part in first_parts {
            self.submit(index, part);
        }
        true
    }

    fn poll(&mut self) -> Vec<Ended> {
        let _ = self.cancel.sleep(POLL);
        let polled = self.batch.poll();
        let mut ended = std::mem::take(&mut self.refused);
        for report in self.batch.jobs() {
            let Some(mut job) = self.submitted.remove(&report.id.index()) else { continue };
            job.relay(&self.run, report, &mut self.started);
            if report.outcome().is_some() {
                ended.push((job.part, job.end(&self.run, report, &self.cancel)));
            } else if let Err(error) = &polled {
                ended.push((job.part, job.give_up(&self.run, error.to_string(), &self.cancel)));
            } else {
                self.submitted.insert(report.id.index(), job);
            }
        }
        ended.into_iter().filter_map(|(part, ended)| self.end_part(part, ended)).collect()
    }
}
