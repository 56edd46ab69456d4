//! `list`: prints the pipelines and their stages. Whether they can run here is left to `doctor`.

use anyhow::Result;
use clap::arg;
use gantry_pipeline::{Pipeline, Traits};
use serde_json::{Value, json};

use crate::Invocation;
use crate::arguments::CommandLine;
use crate::view::{Screen, Tone};

pub(crate) struct List {
    json: bool,
}

impl List {
    pub(crate) fn read(line: &mut CommandLine<'_>) -> Self {
        Self { json: line.switch(arg!(--json "Print JSON")) }
    }

    pub(crate) fn run(self, call: &Invocation) -> Result<u8> {
        for pipeline in &call.pipelines {
            pipeline.check()?;
        }
        let screen = Screen::stdout();
        if self.json {
            let pipelines: Vec<_> = call.pipelines.iter().map(describe_pipeline).collect();
            screen.json(&json!({ "pipelines": pipelines, "left_out": call.left_out }))?;
            return Ok(0);
        }
        for pipeline in &call.pipelines {
            screen.print(Tone::Strong, pipeline.name());
            let rows: Vec<_> = pipeline.stages().map(|stage| row(stage.traits())).collect();
            screen.table(&rows);
        }
        call.print_left_out(screen);
        Ok(0)
    }
}

fn row(stage: &Traits) -> Vec<(Tone, String)> {
    let gpus = stage.gpus.map(|(vendor, count)| format!("{count} {vendor} GPU"));
    vec![
        (Tone::Plain, format!("  {}", stage.name)),
        (Tone::Faint, gpus.unwrap_or_default()),
        (Tone::Faint, stage.label.to_string()),
        (Tone::Faint, stage.condition.as_ref().map(|it| format!("when {it}")).unwrap_or_default()),
    ]
}

fn describe_pipeline(pipeline: &Pipeline) -> Value {
    let stages: Vec<_> = pipeline.stages().map(|stage| describe_stage(stage.traits())).collect();
    json!({ "name": pipeline.name(), "stages": stages })
}

fn describe_stage(stage: &Traits) -> Value {
    json!({
        "name": stage.name,
        "label": stage.label.to_string(),
        "gpus": stage.gpus.map(|(vendor, count)| json!({ "vendor": vendor, "count": count })),
        "container": stage.image.is_some(),
        "inputs": stage.inputs,
        "when": stage.condition.as_ref().map(ToString::to_string),
        "artifacts": stage.artifacts,
    })
}
