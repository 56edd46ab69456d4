//! `matrix`: prints a pipeline's jobs, for a CI host that `generate` does not know.

use anyhow::{Context as _, Result, ensure};
use clap::arg;
use gantry_pipeline::{Pipeline, Request, Selection, Traits};
use serde_json::{Value, json};

use crate::Invocation;
use crate::arguments::CommandLine;
use crate::hosted::jobs::{BUNDLE, DECISION, INPUTS, Job, Merge, OUT, Spread, jobs, spread};
use crate::view::{Screen, Tone};

pub(crate) struct Matrix {
    pipeline: Option<String>,
    json: bool,
    artifacts: bool,
}

impl Matrix {
    pub(crate) fn read(line: &mut CommandLine<'_>) -> Self {
        let pipeline = arg!(pipeline: [PIPELINE] "A pipeline [default: the first]");
        let json = arg!(--json "Print JSON");
        let artifacts = arg!(
            --artifacts
            "The host can pass files between jobs: divide stages, send outputs, and merge at the \
             end"
        );
        Self {
            pipeline: line.optional(pipeline),
            json: line.switch(json),
            artifacts: line.switch(artifacts),
        }
    }

    pub(crate) fn run(self, call: &Invocation) -> Result<u8> {
        call.check_commands_of_jobs()?;
        let first = call.pipelines.first().map(|pipeline| pipeline.name());
        let name = self.pipeline.as_deref().or(first).context("this xtask has no pipeline")?;
        let selection = Selection::named(&call.pipelines, &[name])?;
        let request = call.request()?;
        let pipeline = selection.pipeline();
        ensure!(pipeline.name() == name, "`{name}` is a stage; name `{}`", pipeline.name());
        let Spread { mut jobs, merge } = if self.artifacts {
            spread(pipeline, &request, INPUTS)?
        } else {
            Spread { jobs: jobs(pipeline)?, merge: None }
        };
        if self.artifacts {
            for job in &mut jobs {
                job.args.push(format!("--out={}", job.out_folder()));
            }
        }
        if !self.json {
            print_table(&call.program.join(" "), name, &jobs, merge.as_ref());
            return Ok(0);
        }

        let mut described = Vec::new();
        for job in &jobs {
            let mut description = describe_job(&request, pipeline, job, &jobs);
            if self.artifacts {
                description["fetch"] = files_to_fetch(job, &jobs).into();
                description["keep"] = files_to_keep(job).into();
                description["skipped_with"] = job.skipped_with.clone().into();
            }
            described.push(description);
        }
        let mut matrix = json!({ "version": 1, "pipeline": name, "jobs": described });
        if self.artifacts {
            matrix["report"] = merge.map(|merge| describe_merge(&merge, &jobs)).into();
            matrix["decide"] = pipeline.has_conditions().then(|| describe_decision(name)).into();
        }
        Screen::stdout().json(&matrix)?;
        Ok(0)
    }
}

fn print_table(program: &str, pipeline: &str, jobs: &[Job], merge: Option<&Merge>) {
    let header = ["wave", "job", "label", "command"].map(|title| (Tone::Faint, title.to_owned()));
    let mut rows = vec![header.to_vec()];
    let mut add_row =
        |cells: [String; 4]| rows.push(cells.map(|cell| (Tone::Plain, cell)).to_vec());
    if jobs.iter().any(|job| job.reads_decision) {
        let command = format!("{program} decide {pipeline} --out={OUT}/{DECISION}");
        add_row(["first".to_owned(), DECISION.to_owned(), String::new(), command]);
    }
    for job in jobs {
        let command = format!("{program} ci {}", job.args.join(" "));
        add_row([job.wave.to_string(), job.name.clone(), job.label.to_string(), command]);
    }
    if let Some(merge) = merge {
        let hooks = if merge.has_hooks { " --hooks" } else { "" };
        let command = format!("{program} report {INPUTS}/* --whole --out={OUT}{hooks}");
        add_row(["last".to_owned(), Merge::NAME.to_owned(), String::new(), command]);
    }
    Screen::stdout().table(&rows);
}

fn files_to_fetch(job: &Job, all_jobs: &[Job]) -> Vec<Value> {
    let mut files: Vec<_> =
        job.inputs_from.iter().map(|&from| record_of(&all_jobs[from].name)).collect();
    if job.reads_decision {
        files.push(record_of(DECISION));
    }
    if let Some(from) = job.bundle_from {
        files.push(json!({ "job": all_jobs[from].name, "path": BUNDLE, "to": BUNDLE }));
    }
    files
}

fn files_to_keep(job: &Job) -> Vec<String> {
    let mut files = vec![job.out_folder()];
    if job.makes_bundle {
        files.push(BUNDLE.to_owned());
    }
    files
}

/// Where `job` leaves its record, and where a later job wants it.
fn record_of(job: &str) -> Value {
    json!({ "job": job, "path": format!("{OUT}/{job}"), "to": format!("{INPUTS}/{job}") })
}

fn describe_decision(pipeline: &str) -> Value {
    let out = format!("{OUT}/{DECISION}");
    json!({ "name": DECISION, "args": [pipeline, format!("--out={out}")], "keep": [out] })
}

fn describe_merge(merge: &Merge, jobs: &[Job]) -> Value {
    let trusted_args: &[&str] = if merge.has_hooks { &["--hooks"] } else { &[] };
    let scheduled_args: &[&str] = if merge.has_scheduled_stages { &["--scheduled"] } else { &[] };
    let mut records = Vec::from_iter(jobs.iter().map(|job| record_of(&job.name)));
    if jobs.iter().any(|job| job.reads_decision) {
        records.push(record_of(DECISION));
    }
    json!({
        "args": ["--whole", format!("--out={OUT}")],
        "scheduled_args": scheduled_args,
        "trusted_args": trusted_args,
        "timeout_minutes": Merge::MINUTES,
        "secrets": merge.secrets,
        "fetch": records,
        "keep": [OUT],
    })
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
        "when": stage.condition.as_ref().map(ToString::to_string),
        "image": image.as_ref().and_then(|image| image.name()),
        "dockerfile": image.as_ref().and_then(|image| image.dockerfile_path()),
        "gpus": stage.gpus.map(|(vendor, count)| json!({ "vendor": vendor, "count": count })),
    })
}
