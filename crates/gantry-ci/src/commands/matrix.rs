//! `matrix`: prints a pipeline's jobs, for a CI host that `generate` does not know.

use anyhow::{Context as _, Result, ensure};
use gantry_pipeline::{Pipeline, Request, Selection, Traits};
use serde_json::{Value, json};

use crate::Invocation;
use crate::hosted::jobs::{Job, jobs};
use crate::view::{Screen, Tone};

#[derive(clap::Args)]
pub(crate) struct Matrix {
    /// A pipeline [default: the first]
    pipeline: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Matrix {
    pub(crate) fn run(self, call: &Invocation) -> Result<u8> {
        let first = call.pipelines.first().map(|pipeline| pipeline.name());
        let name = self.pipeline.as_deref().or(first).context("this xtask has no pipeline")?;
        let selection = Selection::named(&call.pipelines, &[name])?;
        let request = call.request()?;
        let pipeline = selection.pipeline();
        ensure!(pipeline.name() == name, "`{name}` is a stage; name `{}`", pipeline.name());
        let jobs = jobs(pipeline)?;
        if self.json {
            let described: Vec<_> =
                jobs.iter().map(|job| describe_job(&request, pipeline, job, &jobs)).collect();
            Screen::stdout().json(&json!({ "version": 1, "pipeline": name, "jobs": described }))?;
        } else {
            print_table(&call.program.join(" "), &jobs);
        }
        Ok(0)
    }
}

fn print_table(program: &str, jobs: &[Job]) {
    let header = ["wave", "job", "label", "command"].map(|title| (Tone::Faint, title.to_owned()));
    let mut rows = vec![header.to_vec()];
    for job in jobs {
        let command = format!("{program} ci {}", job.args.join(" "));
        let cells = [job.wave.to_string(), job.name.clone(), job.label.to_string(), command];
        rows.push(cells.map(|cell| (Tone::Plain, cell)).to_vec());
    }
    Screen::stdout().table(&rows);
}

fn describe_job(request: &Request, pipeline: &Pipeline, job: &Job, all_jobs: &[Job]) -> Value {
    let needs: Vec<_> = job.needs.iter().map(|&need| &all_jobs[need].name).collect();
    let stages: Vec<_> =
        job.stages.iter().map(|stage| describe_stage(request, pipeline, stage.traits())).collect();
    json!({
        "name": job.name,
        "wave": job.wave,
        "needs": needs,
        "label": job.label.to_string(),
        "label_sets": job.label.alternatives(),
        "args": job.args,
        "scheduled_args": job.scheduled_args,
        "scheduled_only": job.is_scheduled_only,
        "advisory": job.is_advisory,
        "timeout_minutes": job.minutes,
        "secrets": job.secrets,
        "stages": stages,
    })
}

fn describe_stage(request: &Request, pipeline: &Pipeline, stage: &Traits) -> Value {
    let image = request.image_of(pipeline, stage);
    json!({
        "name": stage.name,
        "image": image.as_ref().and_then(|image| image.name()),
        "dockerfile": image.as_ref().and_then(|image| image.dockerfile_path()),
        "gpus": stage.gpus.map(|(vendor, count)| json!({ "vendor": vendor, "count": count })),
    })
}
