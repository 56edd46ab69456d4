//! Writes a `.gitlab-ci.yml`, with one GitLab stage for each wave.

use gantry_pipeline::{Concurrency, Trigger};

use super::text::{json, list, when};
use super::wrapper::{PlacedJob, Wrapper};

const ON_SCHEDULE: &str = "$CI_PIPELINE_SOURCE == 'schedule'";

pub(super) fn render(wrapper: &Wrapper) -> String {
    let last_wave = wrapper.jobs.iter().map(|placed| placed.job.wave).max().unwrap_or(0);
    let mut stages = vec!["xtask".to_owned()];
    stages.extend((1..=last_wave).map(|wave| format!("wave-{wave}")));
    let jobs: String = wrapper.jobs.iter().map(|placed| render_job(wrapper, placed)).collect();
    let cancels = wrapper.pipeline.get_concurrency() == Concurrency::CancelPrevious;
    wrapper.fill(
        include_str!("templates/gitlab.yml"),
        &[
            ("rules", workflow_rules(wrapper).join("\n    ").as_str()),
            ("stages", &list(stages, str::to_owned)),
            ("interruptible", &cancels.to_string()),
            ("tags", &tags(wrapper.rust_runner())),
            ("jobs", &jobs),
        ],
    )
}

/// The lines of the rules that say which events start a run.
fn workflow_rules(wrapper: &Wrapper) -> Vec<String> {
    let mut rules = Vec::new();
    let is_merge_request = "$CI_PIPELINE_SOURCE == 'merge_request_event'";
    if wrapper.starts_on(&Trigger::PullRequest) {
        let is_fork = "$CI_MERGE_REQUEST_SOURCE_PROJECT_ID != $CI_PROJECT_ID";
        rules.push(format!("- if: {is_merge_request} && {is_fork}"));
        rules.push("  variables: { FORK: \"true\" }".to_owned());
        rules.push(format!("- if: {is_merge_request}"));
    }
    if wrapper.starts_on(&Trigger::Push) {
        let is_push = "$CI_PIPELINE_SOURCE == 'push'";
        let branches = &wrapper.settings.branches;
        for branch in branches {
            let pattern = glob_to_regex(branch);
            let rule = format!("{is_push} && $CI_COMMIT_BRANCH =~ /^{pattern}$/");
            rules.push(format!("- if: {}", json(&rule)));
        }
        if branches.is_empty() {
            // A branch with a merge request would otherwise run twice.
            let once = when(!rules.is_empty(), " && $CI_OPEN_MERGE_REQUESTS == null");
            rules.push(format!("- if: {is_push}{once}"));
        }
    }
    if !wrapper.schedules().is_empty() {
        rules.push(format!("- if: {ON_SCHEDULE}"));
    }
    rules.push("- if: $CI_PIPELINE_SOURCE == 'web'".to_owned());
    rules
}

/// Translates a branch pattern, in which only `*` is special.
fn glob_to_regex(glob: &str) -> String {
    let mut regex = String::new();
    for c in glob.chars() {
        match c {
            '*' => regex += ".*",
            _ if c.is_ascii_punctuation() => regex.extend(['\\', c]),
            _ => regex.push(c),
        }
    }
    regex
}

fn render_job(wrapper: &Wrapper, placed: &PlacedJob) -> String {
    let PlacedJob { job, runner, image, args } = placed;
    let name = format!("{}/{}", wrapper.pipeline.name(), job.name);
    let image = match image {
        Some(image) => format!("image: {{ name: {}, entrypoint: [\"\"] }}", json(image)),
        None => String::new(),
    };
    let queues = wrapper.pipeline.get_concurrency() == Concurrency::Queue;
    let group = name.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    wrapper.fill(
        include_str!("templates/gitlab-job.yml"),
        &[
            ("name", &name),
            ("wave", &job.wave.to_string()),
            ("tags", &tags(runner)),
            ("image", &image),
            ("minutes", &job.minutes.to_string()),
            ("advisory", when(job.is_advisory, "allow_failure: true")),
            ("queue", when(queues, &format!("resource_group: {group}-$CI_COMMIT_REF_SLUG"))),
            ("rules", &schedule_rules(placed)),
            ("args", &json(args)),
        ],
    )
}

/// A job's `rules`, if a scheduled run differs from any other.
fn schedule_rules(placed: &PlacedJob) -> String {
    let job = &placed.job;
    if job.is_scheduled_only {
        return format!("rules: [{{ if: \"{ON_SCHEDULE}\" }}]");
    }
    if job.scheduled_args.is_empty() {
        return String::new();
    }
    let args = json(&format!("{} {}", placed.args, job.scheduled_args.join(" ")));
    let rule = format!("{{ if: \"{ON_SCHEDULE}\", variables: {{ CI_ARGS: {args} }} }}");
    format!("rules: [{rule}, {{ when: on_success }}]")
}

fn tags(labels: &[String]) -> String {
    when(!labels.is_empty(), format!("tags: {}", list(labels, json)))
}
