//! Formats the state of a launch: as a table for a person, or as JSON for a script.

use std::collections::BTreeMap;

use gantry_batch::State;
use serde_json::{Value, json};

use crate::error::Result;
use crate::files;
use crate::job::{self, Job};
use crate::launch::Launch;

/// A line for each job, with the log's path under a failed one, and then the totals.
pub(super) fn table(launch: &Launch, jobs: &[Job]) -> Result<String> {
    let mut lines = Vec::new();
    let mut counts = BTreeMap::new();
    for job in jobs {
        *counts.entry(job.state()).or_insert(0) += 1;
        lines.push(job.to_string());
        if job.failed() {
            lines.push(format!("{:14}{}", "", job.report.stdout.display()));
        }
    }
    let counts: Vec<_> = counts.iter().map(|(state, count)| format!("{count} {state}")).collect();
    let name = files::name(&launch.folder);
    lines.push(format!("{name}: {}, in {}", counts.join(", "), launch.folder.display()));
    if jobs.iter().any(|job| job.report.state == State::Waiting) && !launch.batch.is_supervised()? {
        lines.push(format!("Nothing starts the waiting jobs; `sim resubmit -N {name}` will."));
    }
    Ok(lines.join("\n"))
}

pub(super) fn json(launch: &Launch, jobs: &[Job]) -> String {
    let jobs: Vec<_> = jobs.iter().map(job_json).collect();
    json!({
        "name": files::name(&launch.folder),
        "folder": launch.folder.to_string_lossy(),
        "finished": launch.batch.is_finished(),
        "jobs": jobs,
    })
    .to_string()
}

fn job_json(job: &Job) -> Value {
    let log = job::log(&job.report);
    json!({
        "app": log.app,
        "config": log.config,
        "state": job.state(),
        "reason": job.reason(),
        "log": log.path.to_string_lossy(),
        "slurm_id": job.report.slurm_id,
    })
}
