//! Divides a pipeline into the jobs that any CI host would run.
//!
//! `matrix` prints these jobs, and `wrappers` writes them in each host's language.

use std::collections::BTreeSet;
use std::time::Duration;

use gantry_pipeline::{Label, Pipeline, Request, Selection, Stage};

/// The timeout of a stage if neither it nor its pipeline has one. With the margin, it is the six
/// hours that GitHub's own runners allow.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(345 * 60);
/// How much later the host's timeout fires than Gantry's, which leaves a record and runs hooks.
pub(crate) const MARGIN_MINUTES: u64 = 15;

/// The folder for a job's record. Where jobs read each other's, each has a folder below it.
pub(crate) const OUT: &str = "gantry-out";
/// The folder that other jobs' records are fetched into, on a host that lets a job choose.
pub(crate) const INPUTS: &str = "gantry-inputs";
/// The file that a build job leaves for its test jobs.
pub(crate) const BUNDLE: &str = "gantry-bundle";
/// The name of the record in which the first job says which stages are skipped. No stage has it.
pub(crate) const DECISION: &str = "@decide";

/// One job on a CI host, which is one call of `ci`.
pub(crate) struct Job {
    pub(crate) name: String,
    pub(crate) stages: Vec<Stage>,
    /// The jobs that must pass first, as positions in the same list.
    pub(crate) needs: Vec<usize>,
    /// Counted from 1. A job starts after the wave before its own.
    pub(crate) wave: usize,
    pub(crate) label: Label,
    /// The arguments of `ci`.
    pub(crate) args: Vec<String>,
    /// The arguments that a scheduled run adds.
    pub(crate) scheduled_args: Vec<String>,
    pub(crate) is_scheduled_only: bool,
    pub(crate) is_advisory: bool,
    /// The timeout for the host to set.
    pub(crate) minutes: u64,
    pub(crate) secrets: BTreeSet<String>,
    /// Whether it only builds, and leaves [`BUNDLE`].
    pub(crate) makes_bundle: bool,
    /// For a job that only tests, the job whose bundle it must fetch.
    pub(crate) bundle_from: Option<usize>,
    /// The jobs whose records it must fetch, for the outputs that they sent.
    pub(crate) inputs_from: Vec<usize>,
    /// Whether it must fetch the record [`DECISION`].
    pub(crate) reads_decision: bool,
    /// If there are any, the job need not start when all of these stages are skipped.
    pub(crate) skipped_with: Vec<String>,
}

/// The last job, which calls `report` on the records of all the others, however they ended.
pub(crate) struct Merge {
    /// Whether it runs the pipeline's hooks in a trusted run.
    pub(crate) has_hooks: bool,
    submits_to_cdash: bool,
    /// Whether a scheduled run has more stages, and so must pass `--scheduled`.
    pub(crate) has_scheduled_stages: bool,
    pub(crate) secrets: BTreeSet<String>,
}

impl Merge {
    /// No stage can have this name.
    pub(crate) const NAME: &str = "@report";
    /// The timeout for the host to set. Gantry gives hooks ten minutes.
    pub(crate) const MINUTES: u64 = 30;

    /// The flags of `report` that a fork's run must not get, as one word for a shell to split.
    pub(crate) fn trusted_flags(&self) -> String {
        let flags = [("--hooks", self.has_hooks), ("--cdash", self.submits_to_cdash)];
        Vec::from_iter(flags.into_iter().filter_map(|(flag, is_on)| is_on.then_some(flag)))
            .join(" ")
    }

    fn of(pipeline: &Pipeline) -> Self {
        let has_hooks = pipeline.has_hooks();
        let secrets = if has_hooks { pipeline.secrets_of_hooks() } else { BTreeSet::new() };
        Self {
            has_hooks,
            submits_to_cdash: false,
            has_scheduled_stages: pipeline.stages().any(|stage| stage.traits().scheduled_only),
            secrets: secrets.into_iter().map(str::to_owned).collect(),
        }
    }
}

/// A pipeline's jobs on a host that passes files between them.
pub(crate) struct Spread {
    /// Each comes after those that it needs.
    pub(crate) jobs: Vec<Job>,
    /// It is there if the pipeline has shards, hooks or conditions.
    pub(crate) merge: Option<Merge>,
}

impl Spread {
    /// Has a last job submit the whole run to CDash. No job that builds then sees the token.
    pub(crate) fn submit_to_cdash(&mut self, pipeline: &Pipeline) {
        const TOKEN: &str = "CDASH_TOKEN";
        if self.merge.is_none() && pipeline.has_hooks() {
            // The pipeline is one job, which runs its hooks by itself.
            self.jobs[0].args.push("--cdash".to_owned());
            self.jobs[0].secrets.insert(TOKEN.to_owned());
            return;
        }
        let merge = self.merge.get_or_insert_with(|| Merge::of(pipeline));
        merge.submits_to_cdash = true;
        merge.secrets.insert(TOKEN.to_owned());
    }
}

/// Lists the jobs of `pipeline` that pass no files, each after those that it needs.
///
/// Fails if the pipeline's definition is invalid.
pub(crate) fn jobs(pipeline: &Pipeline) -> anyhow::Result<Vec<Job>> {
    let selection = Selection::whole(pipeline)?;
    if pipeline.has_hooks() {
        return Ok(vec![Job::whole_pipeline(pipeline)]);
    }
    Ok(describe(pipeline, selection.jobs()))
}

/// Divides `pipeline` as far as it can be. Jobs look for the outputs of others in `inputs_folder`.
///
/// Fails if the definition is invalid, or if nothing says which GPU a build job is for.
pub(crate) fn spread(
    pipeline: &Pipeline,
    request: &Request,
    inputs_folder: &str,
) -> anyhow::Result<Spread> {
    let has_hooks = pipeline.has_hooks();
    if has_hooks && pipeline.stage_that_keeps_hooks().is_some() {
        let mut jobs = jobs(pipeline)?;
        jobs[0].obey_decision(inputs_folder);
        // The hooks run even if no stage does.
        jobs[0].skipped_with.clear();
        return Ok(Spread { jobs, merge: None });
    }
    let parts = Selection::whole(pipeline)?.spread(request)?;
    let has_shards = parts.iter().any(|job| job.part.shard.is_some());
    let mut jobs = describe(pipeline, parts);

    let is_scheduled_only: Vec<_> = jobs.iter().map(|job| job.is_scheduled_only).collect();
    for job in jobs.iter_mut().filter(|job| !job.inputs_from.is_empty()) {
        let flag = format!("--inputs={inputs_folder}");
        let senders_wait = job.inputs_from.iter().all(|&sender| is_scheduled_only[sender]);
        if senders_wait && !job.is_scheduled_only {
            job.scheduled_args.push(flag);
        } else {
            job.args.push(flag);
        }
    }

    for job in &mut jobs {
        job.obey_decision(inputs_folder);
    }

    // Only the merge can tell a job that was rightly skipped from one that a host lost.
    let needs_merge = has_hooks || has_shards || pipeline.has_conditions();
    let merge = if needs_merge { Some(Merge::of(pipeline)) } else { None };
    Ok(Spread { jobs, merge })
}

/// Works out the name, the wave and the arguments of each of `parts`.
fn describe(pipeline: &Pipeline, parts: Vec<gantry_pipeline::Job>) -> Vec<Job> {
    let builders: BTreeSet<_> = parts.iter().filter_map(|part| part.bundle_from).collect();
    let mut jobs: Vec<Job> = Vec::new();
    for (index, part) in parts.into_iter().enumerate() {
        let mut job = Job::new(pipeline, &part.part.name(part.name()), part.stages.clone());
        job.label = part.label();
        job.wave = 1 + part.needs.iter().map(|&need| jobs[need].wave).max().unwrap_or(0);
        job.needs = part.needs;
        job.makes_bundle = builders.contains(&index);
        job.bundle_from = part.bundle_from;
        job.inputs_from = part.inputs_from;
        if job.makes_bundle {
            job.args.push(format!("--build-to={BUNDLE}"));
        }
        if let Some(arch) = part.gpu_arch {
            job.args.push(format!("--gpu-arch={arch}"));
        }
        if job.bundle_from.is_some() {
            job.args.push(format!("--test-from={BUNDLE}"));
        }
        if let Some(shard) = part.part.shard {
            job.args.push(format!("--shard={shard}"));
        }
        jobs.push(job);
    }
    jobs
}

impl Job {
    fn new(pipeline: &Pipeline, name: &str, stages: Vec<Stage>) -> Self {
        let full_name = |stage: &str| format!("{}/{stage}", pipeline.name());
        let mut args = Vec::new();
        let mut scheduled_args = Vec::new();
        for stage in stages.iter().map(Stage::traits) {
            if stage.scheduled_only {
                scheduled_args.push(full_name(&stage.name));
            } else {
                args.push(full_name(&stage.name));
            }
        }
        let is_scheduled_only = args.is_empty();
        if is_scheduled_only {
            args = std::mem::take(&mut scheduled_args);
        }

        // The flag would replace a stage's own limit, so it is only for jobs that have none.
        if !has_timeout(pipeline, &stages) {
            args.push(format!("--timeout={}m", DEFAULT_TIMEOUT.as_secs() / 60));
        }
        let secrets = stages.iter().flat_map(|stage| pipeline.secrets(stage));
        Self {
            name: name.to_owned(),
            needs: Vec::new(),
            wave: 1,
            label: Label::all(&Vec::from_iter(stages.iter().map(|it| it.traits().label.clone()))),
            args,
            scheduled_args,
            is_scheduled_only,
            is_advisory: stages.iter().all(|stage| stage.traits().advisory),
            minutes: host_timeout_minutes(pipeline, &stages),
            secrets: secrets.map(str::to_owned).collect(),
            makes_bundle: false,
            bundle_from: None,
            inputs_from: Vec::new(),
            reads_decision: false,
            skipped_with: Vec::new(),
            stages,
        }
    }

    /// If any of its stages has a condition, has it leave out what the first job did.
    fn obey_decision(&mut self, inputs_folder: &str) {
        let has_condition = |stage: &Stage| stage.traits().condition.is_some();
        if self.stages.iter().any(has_condition) {
            self.reads_decision = true;
            self.args.push(format!("--decided={inputs_folder}/{DECISION}"));
        }
        if self.stages.iter().all(has_condition) {
            self.skipped_with = self.stages.iter().map(|it| it.traits().name.clone()).collect();
        }
    }

    /// Whether the pipeline or one of the job's stages has a timeout.
    pub(crate) fn has_timeout(&self, pipeline: &Pipeline) -> bool {
        has_timeout(pipeline, &self.stages)
    }

    /// Fits it into a host's limit of `minutes`, which must be more than [`MARGIN_MINUTES`].
    pub(crate) fn shorten(&mut self, minutes: u64) {
        self.minutes = minutes;
        let limit = Duration::from_secs((minutes - MARGIN_MINUTES) * 60);
        // The flag must not lengthen any stage's time.
        let is_shorter = |stage: &Stage| stage.traits().timeout.is_some_and(|own| own < limit);
        if !self.stages.iter().any(is_shorter) {
            self.args.retain(|arg| !arg.starts_with("--timeout="));
            self.args.push(format!("--timeout={}m", limit.as_secs() / 60));
        }
    }

    /// Where its record goes, if other jobs are to read it.
    pub(crate) fn out_folder(&self) -> String {
        format!("{OUT}/{}", self.name)
    }

    /// Whether it may compile, and so has a use for a cache.
    pub(crate) fn compiles(&self) -> bool {
        self.bundle_from.is_none()
    }

    /// The single job of a pipeline whose hooks must run in the same process as its stages.
    pub(crate) fn whole_pipeline(pipeline: &Pipeline) -> Self {
        let mut job = Self::new(pipeline, pipeline.name(), pipeline.stages().cloned().collect());
        if job.is_scheduled_only {
            job.args.push("--scheduled".to_owned());
        } else if !job.scheduled_args.is_empty() {
            job.scheduled_args = vec!["--scheduled".to_owned()];
        }
        // Name the pipeline in place of its stages, and keep the flags.
        job.args.retain(|arg| arg.starts_with('-'));
        job.args.insert(0, pipeline.name().to_owned());
        // A hook's failure counts, even if every stage is advisory.
        job.is_advisory = false;
        job
    }
}

fn has_timeout(pipeline: &Pipeline, stages: &[Stage]) -> bool {
    pipeline.get_timeout().is_some() || stages.iter().any(|stage| stage.traits().timeout.is_some())
}

/// Enough time for `stages` to run one after another, and for Gantry to finish after a timeout.
fn host_timeout_minutes(pipeline: &Pipeline, stages: &[Stage]) -> u64 {
    let fallback = pipeline.get_timeout().unwrap_or(DEFAULT_TIMEOUT);
    let mut limit: Duration =
        stages.iter().map(|stage| stage.traits().timeout.unwrap_or(fallback)).sum();
    if let Some(pipeline_limit) = pipeline.get_timeout() {
        limit = limit.min(pipeline_limit);
    }
    limit.as_secs().div_ceil(60) + MARGIN_MINUTES
}
