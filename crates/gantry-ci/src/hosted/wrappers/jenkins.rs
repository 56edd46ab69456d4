//! Writes a Jenkinsfile: a scripted pipeline for a multibranch job.

use gantry_pipeline::Concurrency;

use super::text::{groovy, list};
use super::wrapper::{PlacedJob, Wrapper};

pub(super) fn render(wrapper: &Wrapper) -> String {
    let concurrency = match wrapper.pipeline.get_concurrency() {
        Concurrency::CancelPrevious => "disableConcurrentBuilds(abortPrevious: true),",
        Concurrency::Queue => "disableConcurrentBuilds(),",
        _ => "",
    };
    let waves: String =
        wrapper.jobs.chunk_by(|a, b| a.job.wave == b.job.wave).map(parallel_step).collect();
    wrapper.fill(
        include_str!("templates/Jenkinsfile"),
        &[
            ("cron", &cron_trigger(&wrapper.schedules())),
            ("comment", &comment_trigger(&wrapper.phrases())),
            ("concurrency", concurrency),
            ("rust_label", &groovy(&wrapper.rust_runner().join(" && "))),
            ("waves", &waves),
        ],
    )
}

fn cron_trigger(schedules: &[&str]) -> String {
    if schedules.is_empty() {
        return String::new();
    }
    let cron = groovy(&format!("TZ=UTC\n{}", schedules.join("\n")));
    format!("if (env.BRANCH_IS_PRIMARY || !env.BRANCH_NAME) triggers << cron({cron})")
}

fn comment_trigger(phrases: &[&str]) -> String {
    if phrases.is_empty() {
        return String::new();
    }
    let literals: Vec<_> = phrases.iter().map(|phrase| format!(r"\Q{phrase}\E")).collect();
    let pattern = groovy(&format!("(?is).*({}).*", literals.join("|")));
    format!("if (env.CHANGE_ID) triggers << issueCommentTrigger({pattern})")
}

/// The `parallel` step that runs the jobs of one wave.
fn parallel_step(wave: &[PlacedJob]) -> String {
    let branches: String = wave.iter().map(parallel_branch).collect();
    format!("\nparallel([\n{branches}])\n")
}

fn parallel_branch(placed: &PlacedJob) -> String {
    let job = &placed.job;
    let mut extras = String::new();
    if job.is_advisory {
        extras += ", advisory: true";
    }
    if job.is_scheduled_only {
        extras += ", scheduledOnly: true";
    }
    if !job.scheduled_args.is_empty() {
        extras += &format!(", scheduledArgs: {}", groovy(&job.scheduled_args.join(" ")));
    }
    if !job.secrets.is_empty() {
        extras += &format!(", secrets: {}", list(&job.secrets, groovy));
    }
    let name = groovy(&job.name);
    let label = groovy(&placed.runner.join(" && "));
    let args = groovy(&placed.args);
    let minutes = job.minutes;
    format!(
        "    {name}: {{\n        gantry(name: {name}, label: {label},\n               \
         args: {args}, minutes: {minutes}{extras})\n    }},\n"
    )
}
