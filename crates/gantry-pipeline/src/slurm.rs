//! Running stages as Slurm jobs, each of which is this very program again, on a node.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use gantry_batch::{Backend, Batch, Cluster, FeatureSet, Outcome, Report, Slurm, State};
use gantry_exec::{Cancel, Cmd, Event, Exec, Interrupt};

use crate::error::AtPath;
use crate::record::{Failure, Fault, Run, StageRecord, Verdict};
use crate::scheduler::{Ended, Workers};
use crate::shared::Shared;
use crate::store::write_json;
use crate::{Error, Job, Label, Pipeline, Request, SlurmSite, Stage, Update};

/// The folder of the jobs' state, in the run's scratch folder.
pub(crate) const BATCH: &str = "batch";
/// In a job's folder, the part of each of its stages that it is to run.
pub(crate) const NARROWINGS: &str = "narrowings.json";
const POLL: Duration = Duration::from_millis(200);
/// Slurm's limit comes this long after Gantry's own, which leaves a better record.
const MARGIN: Duration = Duration::from_secs(120);

impl From<&SlurmSite> for Slurm {
    fn from(site: &SlurmSite) -> Self {
        let mut slurm = Self::default();
        (slurm.partition, slurm.account) = (site.partition.clone(), site.account.clone());
        (slurm.sbatch_args, slurm.max_queued) = (site.args.clone(), site.max_queued);
        slurm.poll_seconds = site.poll_seconds.unwrap_or(slurm.poll_seconds);
        slurm.filesystem_delay_seconds =
            site.filesystem_delay_seconds.unwrap_or(slurm.filesystem_delay_seconds);
        slurm
    }
}

/// The site's nodes, and what each job must ask of them.
pub(crate) struct Nodes(Cluster);

impl Nodes {
    pub(crate) fn query(request: &Request) -> Result<Self, Error> {
        let cluster = Cluster::query(&Exec::host(), &Slurm::from(&request.site.slurm));
        cluster
            .map(Self)
            .map_err(|error| Error::CannotRun(format!("--on slurm cannot be used: {error}")))
    }

    /// Why no node can run `job`.
    pub(crate) fn obstacle(
        &self,
        request: &Request,
        pipeline: &Pipeline,
        job: &Job,
    ) -> Option<String> {
        let advice = "[slurm.features] in the site file maps labels to features";
        match self.request(request, pipeline, job) {
            Some(wanted) => self.0.place(&wanted).err().map(|error| format!("{error}; {advice}")),
            None => Some(format!("no node satisfies `{}`; {advice}", job.label())),
        }
    }

    fn request(
        &self,
        request: &Request,
        pipeline: &Pipeline,
        job: &Job,
    ) -> Option<gantry_batch::Request> {
        let (label, stages) = (&job.label(), &job.stages);
        let traits = || stages.iter().map(|stage| &stage.traits);
        let gpus =
            traits().filter_map(|stage| request.gpus_of(stage)).map(|(_, count)| count).max();
        let memory_gib = traits().filter_map(|stage| stage.memory_gib).max();
        let own_limit: Option<Duration> =
            traits().map(|stage| request.timeout.or(stage.timeout)).sum();
        let sets = if request.overrides.build_only {
            Vec::new()
        } else {
            self.feature_sets(label, &request.site.slurm)?
        };
        let wanted = gantry_batch::Request::new()
            .any_of(sets)
            .cores(cores(request, stages))
            .gpus(gpus.unwrap_or(0) as u32)
            .memory_mib(u64::from(memory_gib.unwrap_or(0)) << 10);
        let limit = own_limit.or(pipeline.get_timeout());
        Some(limit.into_iter().fold(wanted, |wanted, limit| wanted.time_limit(limit + MARGIN)))
    }

    /// The label in Slurm's terms. A label that the site maps to no feature holds on every node.
    fn feature_sets(&self, label: &Label, site: &SlurmSite) -> Option<Vec<FeatureSet>> {
        let feature =
            |atom: &&str| site.features.get(*atom).map_or(*atom, String::as_str).to_owned();
        let features = |atoms: &[&str]| {
            atoms.iter().map(feature).filter(|it| !it.is_empty()).collect::<Vec<_>>()
        };
        let by_node = || {
            let of_node = |node: &gantry_batch::Node| {
                let has = |atom: &&str| {
                    feature(atom).is_empty() || node.features.contains(&feature(atom))
                };
                let (with, without): (Vec<_>, Vec<_>) = label.atoms().into_iter().partition(has);
                let labels: BTreeSet<_> = with.iter().map(|&atom| atom.to_owned()).collect();
                label
                    .matches(&labels)
                    .then(|| FeatureSet::all(features(&with)).without(features(&without)))
            };
            self.0.nodes().iter().filter_map(of_node).collect()
        };
        let plain =
            |sets: Vec<Vec<&str>>| sets.iter().map(|set| FeatureSet::all(features(set))).collect();
        Some(label.alternatives().map_or_else(by_node, plain))
            .filter(|sets: &Vec<_>| !sets.is_empty())
    }
}

fn cores(request: &Request, stages: &[Stage]) -> u32 {
    let own = stages.iter().filter_map(|stage| stage.traits.cores).max();
    let jobs = |jobs: Option<usize>| jobs.map(|jobs| jobs as u32);
    jobs(request.jobs).or(own).or(jobs(request.site.jobs)).unwrap_or(1)
}

pub(crate) struct OnSlurm {
    run: Arc<Shared>,
    nodes: Nodes,
    batch: Batch,
    xtask: PathBuf,
    cancel: Cancel,
    /// By their place in the batch.
    submitted: BTreeMap<usize, Submitted>,
    refused: Vec<Ended>,
}

struct Submitted {
    index: usize,
    stages: Vec<Watched>,
    /// Where the job writes its own record. It is new in each run, so nothing there is stale.
    out: PathBuf,
    last_news: String,
}

struct Watched {
    stage: Stage,
    log: Option<File>,
    unfinished_line: Vec<u8>,
}

impl OnSlurm {
    pub(crate) fn new(run: &Arc<Shared>, nodes: Nodes, cancel: &Cancel) -> Result<Self, Error> {
        // A copy, because Cargo may replace the program while jobs wait for it.
        let xtask = run.scratch.path().join("xtask");
        let original = run
            .request
            .site
            .slurm
            .xtask
            .clone()
            .map_or_else(std::env::current_exe, Ok)
            .at(&xtask)?;
        fs::copy(&original, &xtask).at(&original)?;
        let listener = Arc::clone(run);
        let exec = Exec::host().in_dir(&run.request.root).with_cancel(cancel.clone()).on_event(
            move |event| {
                if let Event::Warning(text) = event {
                    listener.notice(&format!("warning: {text}"));
                }
            },
        );
        let backend = Backend::Slurm(Slurm::from(&run.request.site.slurm));
        let batch = Batch::create(&exec, run.scratch.path().join(BATCH), backend);
        let batch = batch.map_err(|error| Error::CannotRun(error.to_string()))?;
        let (submitted, refused) = Default::default();
        Ok(Self {
            run: Arc::clone(run),
            nodes,
            batch,
            xtask,
            cancel: cancel.clone(),
            submitted,
            refused,
        })
    }

    fn command(&self, job: &Job, out: &Path) -> Cmd {
        let (request, pipeline) = (&self.run.request, self.run.pipeline());
        let overrides = &request.overrides;
        Cmd::new(&self.xtask)
            .arg("ci")
            .args(job.stages.iter().map(|stage| format!("{}/{}", pipeline.name, stage.traits.name)))
            .args(request.flags(overrides.narrowing.as_ref()))
            .args([
                format!("--jobs={}", cores(request, &job.stages)),
                format!("--retries={}", overrides.retries),
            ])
            .args(overrides.seed.map(|seed| format!("--seed={seed}")))
            .args(overrides.clean.then_some("--clean"))
            .args(["--out".as_ref(), out, "--job-of".as_ref(), &self.run.out])
    }

    /// Passes on what the job's stages have logged since the last look.
    fn relay(run: &Shared, job: &mut Submitted, report: &Report) {
        let news = format!("Slurm: {report}");
        if report.state == State::Queued && news != job.last_news {
            job.stages
                .iter()
                .for_each(|it| (run.observer)(&it.stage.traits.name, Update::Waiting(&news)));
            job.last_news = news;
        }
        for Watched { stage, log, unfinished_line } in &mut job.stages {
            let tell = |update: Update<'_>| (run.observer)(&stage.traits.name, update);
            if log.is_none() && report.state != State::Waiting {
                *log = File::open(run.out.join(StageRecord::log_of(&stage.traits.name))).ok();
                log.iter().for_each(|_| {
                    tell(Update::Started(run.history.expected_time(&stage.traits.name)))
                });
            }
            while log.as_mut().is_some_and(|log| {
                log.take(1 << 20).read_to_end(unfinished_line).is_ok_and(|n| n > 0)
            }) {
                let whole = memchr::memrchr(b'\n', unfinished_line).map_or(0, |last| last + 1);
                tell(Update::Lines(&unfinished_line[..whole]));
                unfinished_line.drain(..whole);
            }
        }
    }

    /// The job's stages' records. Its own are believed only as far as Slurm agrees with them.
    fn collect(&self, job: &Submitted, ending: &Ending) -> Vec<StageRecord> {
        let own = Run::read(&job.out).ok();
        let junit =
            gantry_results::read_file(job.out.join("junit.xml"), |case| self.run.junit.add(&case));
        let is_agreed = junit.is_ok()
            && own
                .as_ref()
                .is_some_and(|own| ending.outcome == Some(Outcome::Exited(own.exit_code.into())));
        let mut own = own.map(|own| own.stages).unwrap_or_default();
        let finish = |Watched { stage, log, .. }: &Watched| {
            let name = &stage.traits.name;
            let found =
                own.iter().position(|record| record.name == *name).map(|at| own.swap_remove(at));
            let mut record = match found {
                Some(record) if is_agreed && record.verdict != Verdict::Unfinished => record,
                found => ending
                    .apply(found.unwrap_or_else(|| StageRecord::not_run(name, "")), &self.cancel),
            };
            record.log = record.log.filter(|_| log.is_some());
            record
        };
        job.stages.iter().map(finish).collect()
    }
}

/// How a job ended, in Slurm's words and its own last ones.
struct Ending {
    outcome: Option<Outcome>,
    message: String,
    output: Vec<String>,
}

impl Ending {
    fn of(report: &Report) -> Self {
        let output = File::open(&report.stdout).and_then(io::read_to_string).unwrap_or_default();
        let output = output.lines().take(20).map(str::to_owned).collect();
        Self { outcome: report.outcome(), message: report.to_string(), output }
    }

    fn of_error(error: &gantry_batch::Error) -> Self {
        Self { outcome: None, message: error.to_string(), output: Vec::new() }
    }

    /// Makes `record` say that its job did not end well.
    fn apply(&self, mut record: StageRecord, cancel: &Cancel) -> StageRecord {
        let (verdict, fault) = match (cancel.check(), self.outcome) {
            (Err(Interrupt::TimedOut(_)), _) | (Ok(()), Some(Outcome::TimedOut)) => {
                (Verdict::TimedOut, Fault::Code)
            }
            (Err(_), _) => (Verdict::Cancelled, Fault::Code),
            (_, Some(Outcome::Exited(2))) => (Verdict::Failed, Fault::Usage),
            _ => (Verdict::Failed, Fault::Machine),
        };
        let failure =
            Failure { excerpt: self.output.clone(), ..Failure::new("Slurm", &self.message, fault) };
        record.failures.insert(0, failure);
        let (fault, reason) = (verdict.is_failure().then_some(fault), Some(self.message.clone()));
        StageRecord { verdict, fault, reason, ..record }
    }
}

impl Workers for OnSlurm {
    fn try_start(&mut self, index: usize, job: &Job, _: &Cancel) -> bool {
        let (request, pipeline) = (&self.run.request, self.run.pipeline());
        let out = self.run.scratch.path().join(format!("job-{index}"));
        let (wanted, output) =
            (self.nodes.request(request, pipeline, job), out.with_extension("log"));
        let work = gantry_batch::Job::new(job.name(), self.command(job, &out))
            .stdout(&output)
            .stderr(&output);
        let watch = |stage: &Stage| Watched {
            stage: stage.clone(),
            log: None,
            unfinished_line: Vec::new(),
        };
        let mut narrowings = BTreeMap::new();
        for traits in job.stages.iter().map(|stage| &stage.traits) {
            narrowings.extend(self.run.narrowing(traits).map(|it| (&traits.name, it)));
        }
        // A job that finds no such file runs its stages whole, which hides nothing.
        let _ = write_json(&out.join(NARROWINGS), &narrowings);
        let job = Submitted {
            index,
            stages: job.stages.iter().map(watch).collect(),
            out,
            last_news: String::new(),
        };
        match self.batch.submit(work.request(wanted.unwrap_or_default())) {
            Ok(id) => _ = self.submitted.insert(id.index(), job),
            Err(error) => self.refused.push((index, self.collect(&job, &Ending::of_error(&error)))),
        }
        true
    }

    fn poll(&mut self) -> Vec<Ended> {
        let _ = self.cancel.sleep(POLL);
        let (polled, mut ended) = (self.batch.poll(), std::mem::take(&mut self.refused));
        for report in self.batch.jobs() {
            let Some(mut job) = self.submitted.remove(&report.id.index()) else { continue };
            Self::relay(&self.run, &mut job, report);
            match &polled {
                _ if report.outcome().is_some() => {
                    ended.push((job.index, self.collect(&job, &Ending::of(report))))
                }
                Err(error) => ended.push((job.index, self.collect(&job, &Ending::of_error(error)))),
                Ok(_) => _ = self.submitted.insert(report.id.index(), job),
            }
        }
        ended
    }
}
