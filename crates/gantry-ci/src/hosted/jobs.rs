//! Divides a pipeline into the jobs that any CI host would run.
//!
//! `matrix` prints these jobs, and `wrappers` writes them in each host's language.

use std::collections::BTreeSet;
use std::time::Duration;

use gantry_pipeline::{Label, Pipeline, Selection, Stage};

/// The timeout of a stage if neither it nor its pipeline has one. With the margin, it is the six
/// hours that GitHub's own runners allow.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(345 * 60);
/// How much later the host's timeout fires than Gantry's, which leaves a record and runs hooks.
const MARGIN_MINUTES: u64 = 15;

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
}

/// Lists all the jobs of `pipeline`, each after those that it needs.
///
/// Fails if the pipeline's definition is invalid.
pub(crate) fn jobs(pipeline: &Pipeline) -> anyhow::Result<Vec<Job>> {
    let selection = Selection::whole(pipeline)?;
    if pipeline.has_hooks() {
        return Ok(vec![Job::whole_pipeline(pipeline)]);
    }
    let mut jobs: Vec<Job> = Vec::new();
    for part in selection.jobs() {
        let mut job = Job::new(pipeline, part.name(), part.stages.clone());
        job.wave = 1 + part.needs.iter().map(|&need| jobs[need].wave).max().unwrap_or(0);
        job.needs = part.needs;
        jobs.push(job);
    }
    Ok(jobs)
}

impl Job {
    fn new(pipeline: &Pipeline, name: &str, stages: Vec<Stage>) -> Self {
        let full_name = |stage: &str| format!("{}/{stage}", pipeline.name());
        let mut args = Vec::new();
        let mut scheduled_args = Vec::new();
        for stage in stages.iter().map(Stage::traits) {
            let uses_scheduled_stage =
                stage.inputs.iter().any(|input| scheduled_args.contains(&full_name(input)));
            if stage.scheduled_only || uses_scheduled_stage {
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
        let has_timeout = pipeline.get_timeout().is_some()
            || stages.iter().any(|stage| stage.traits().timeout.is_some());
        if !has_timeout {
            args.push(format!("--timeout={}m", DEFAULT_TIMEOUT.as_secs() / 60));
        }
        let secrets = stages.iter().flat_map(|stage| pipeline.secrets(stage));
        Self {
            name: name.to_owned(),
            needs: Vec::new(),
            wave: 1,
            label: combined_label(&stages),
            args,
            scheduled_args,
            is_scheduled_only,
            is_advisory: stages.iter().all(|stage| stage.traits().advisory),
            minutes: host_timeout_minutes(pipeline, &stages),
            secrets: secrets.map(str::to_owned).collect(),
            stages,
        }
    }

    /// The single job of a pipeline with hooks, which must see every stage's verdict.
    fn whole_pipeline(pipeline: &Pipeline) -> Self {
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

/// The label of a machine that can run all of `stages`.
fn combined_label(stages: &[Stage]) -> Label {
    let mut seen = Vec::new();
    let mut combined = Label::default();
    for stage in stages {
        let label = &stage.traits().label;
        if !seen.contains(&label) {
            seen.push(label);
            combined = combined.and(label);
        }
    }
    combined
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
