//! Writes GitHub Actions workflows.
//!
//! A comment's run has the repository's secrets within reach, and a runner is sent every secret
//! that its job mentions. So comments get a workflow of their own, which mentions none.

use gantry_gpu::Vendor;
use gantry_pipeline::{Concurrency, Trigger};

use super::text::{json, list, when};
use super::wrapper::{PlacedJob, Wrapper};
use crate::hosted::jobs::Job;

const ON_SCHEDULE: &str = "github.event_name == 'schedule'";
const ANY_FAILED: &str =
    "contains(needs.*.result, 'failure') || contains(needs.*.result, 'cancelled')";

/// What starts a workflow.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Event {
    Comment,
    /// A push, a pull request or a schedule.
    Other,
}

/// The jobs of a workflow that build and run the xtask.
struct RenderedJobs {
    text: String,
    /// The ids of every job that the workflow's last job must wait for.
    ids: Vec<String>,
}

/// The workflows, by file name.
pub(super) fn render(wrapper: &Wrapper) -> Vec<(String, String)> {
    let name = wrapper.pipeline.name();
    let mut files = Vec::new();
    let has_other_triggers = wrapper.pipeline.get_triggers().len() > wrapper.phrases().len();
    if has_other_triggers {
        files.push((format!("{name}.yml"), event_workflow(wrapper)));
    }
    if !wrapper.phrases().is_empty() {
        files.push((format!("{name}-comment.yml"), comment_workflow(wrapper)));
    }
    files
}

/// The workflow for pushes, pull requests and schedules.
fn event_workflow(wrapper: &Wrapper) -> String {
    let branches = &wrapper.settings.branches;
    let filter = when(!branches.is_empty(), format!("{{ branches: {} }}", list(branches, json)));
    let crons = list(wrapper.schedules(), |cron| format!("{{ cron: {} }}", json(cron)));
    let concurrency = wrapper.pipeline.get_concurrency();
    let group = format!(
        "concurrency:\n  group: ${{{{ github.workflow }}}}-${{{{ github.event_name }}}}-\
         ${{{{ github.ref }}}}\n  cancel-in-progress: {}",
        concurrency == Concurrency::CancelPrevious
    );
    let jobs = render_jobs(wrapper, Event::Other);
    wrapper.fill(
        include_str!("templates/github.yml"),
        &[
            ("push", when(wrapper.starts_on(&Trigger::Push), &format!("push: {filter}"))),
            ("pull_request", when(wrapper.starts_on(&Trigger::PullRequest), "pull_request:")),
            ("schedule", when(!wrapper.schedules().is_empty(), &format!("schedule: {crons}"))),
            ("concurrency", when(concurrency != Concurrency::Parallel, &group)),
            ("jobs", &jobs.text),
            ("all", &list(jobs.ids, str::to_owned)),
            ("runner", &runs_on(&wrapper.settings.runner)),
            ("any_broke", ANY_FAILED),
        ],
    )
}

/// The workflow for comments on pull requests.
fn comment_workflow(wrapper: &Wrapper) -> String {
    let phrases = wrapper.phrases();
    let mut conditions = Vec::new();
    for phrase in &phrases {
        let escaped = phrase.replace('\'', "''");
        conditions.push(format!("contains(github.event.comment.body, '{escaped}')"));
    }
    let jobs = render_jobs(wrapper, Event::Comment);
    wrapper.fill(
        include_str!("templates/github-comment.yml"),
        &[
            ("is_asked", &conditions.join(" || ")),
            ("phrases", &list(&phrases, |phrase| json(&phrase.to_lowercase()))),
            ("jobs", &jobs.text),
            ("all", &list(jobs.ids, str::to_owned)),
            ("runner", &runs_on(&wrapper.settings.runner)),
        ],
    )
}

fn render_jobs(wrapper: &Wrapper, event: Event) -> RenderedJobs {
    let by_comment = event == Event::Comment;
    let base = if by_comment {
        "needs.approval.outputs.base"
    } else {
        "env.FORK && github.base_ref || ''"
    };
    let commit = if by_comment { "needs.approval.outputs.commit" } else { "github.sha" };
    let steps = wrapper
        .fill(include_str!("templates/github-steps.yml"), &[("base", base), ("commit", commit)]);
    let mut text = wrapper.fill(
        include_str!("templates/github-xtask.yml"),
        &[
            ("needs", when(by_comment, "needs: approval")),
            ("runner", &runs_on(wrapper.rust_runner())),
            ("base", base),
            ("cache", if by_comment { "cache/restore" } else { "cache" }),
        ],
    );

    let setup_ids = if by_comment { vec!["approval", "xtask"] } else { vec!["xtask"] };
    let mut ids: Vec<_> = setup_ids.iter().map(|&id| id.to_owned()).collect();
    let mut jobs: Vec<_> = wrapper.jobs.iter().collect();
    if by_comment {
        jobs.retain(|placed| !placed.job.is_scheduled_only);
    }
    let mut written: Vec<(&Job, String)> = Vec::new();
    for placed in &jobs {
        let job = &placed.job;
        let earlier: Vec<_> = written.iter().filter(|(other, _)| other.wave < job.wave).collect();
        // GitHub skips every job after a skipped one. A job that may follow a skipped one must
        // therefore need all the earlier jobs, and check their results itself.
        let may_follow_a_skip = earlier.iter().any(|(other, _)| other.is_scheduled_only);
        let previous_wave = earlier.last().map(|(other, _)| other.wave);
        let mut needs = setup_ids.clone();
        for (other, id) in earlier {
            if may_follow_a_skip || Some(other.wave) == previous_wave {
                needs.push(id);
            }
        }
        let id = unique_id(&job.name, &ids);
        // The first job defines the steps, and the others refer to them by a YAML anchor.
        let steps = if written.is_empty() {
            format!("{}\n{steps}", when(jobs.len() > 1, "&steps"))
        } else {
            "*steps".to_owned()
        };
        text += &wrapper.fill(
            include_str!("templates/github-job.yml"),
            &[
                ("id", &id),
                ("name", when(id != job.name, &format!("name: {}", json(&job.name)))),
                ("needs", &list(needs, str::to_owned)),
                ("if", &condition(job, may_follow_a_skip)),
                ("runner", &runs_on(&placed.runner)),
                ("container", &container(placed)),
                ("minutes", &job.minutes.to_string()),
                ("advisory", when(job.is_advisory, "continue-on-error: true")),
                ("env", &env(placed, event)),
                ("steps", &steps),
            ],
        );
        ids.push(id.clone());
        written.push((job, id));
    }
    RenderedJobs { text, ids }
}

/// A job's `if`, where it needs one.
fn condition(job: &Job, may_follow_a_skip: bool) -> String {
    let mut conditions = Vec::new();
    if may_follow_a_skip {
        conditions.push(format!("!cancelled() && !({ANY_FAILED})"));
    }
    if job.is_scheduled_only {
        conditions.push(ON_SCHEDULE.to_owned());
    }
    when(!conditions.is_empty(), format!("if: ${{{{ {} }}}}", conditions.join(" && ")))
}

/// A job's environment, as a YAML mapping.
fn env(placed: &PlacedJob, event: Event) -> String {
    let job = &placed.job;
    let mut args = placed.args.clone();
    if event == Event::Other && !job.scheduled_args.is_empty() {
        args += &format!(" ${{{{ {ON_SCHEDULE} && '{}' || '' }}}}", job.scheduled_args.join(" "));
    }
    let entry = |name: &str, value: &str| format!("{name}: {}", json(value));
    let mut entries = vec![entry("CI_ARGS", &args)];
    match event {
        Event::Comment => {
            // The event's own commit and branch are the default branch's.
            entries.push(entry("GANTRY_COMMIT", "${{ needs.approval.outputs.commit }}"));
            entries.push(entry("GANTRY_BRANCH", "PR-${{ github.event.issue.number }}"));
        }
        Event::Other => {
            for secret in &job.secrets {
                entries.push(entry(secret, &format!("${{{{ secrets.{secret} }}}}")));
            }
        }
    }
    format!("{{ {} }}", entries.join(", "))
}

/// A job's `container`, if the host starts one.
fn container(placed: &PlacedJob) -> String {
    let Some(image) = &placed.image else { return String::new() };
    let mut options = Vec::new();
    let mut add = |flags: String| {
        if !flags.is_empty() && !options.contains(&flags) {
            options.push(flags);
        }
    };
    for stage in placed.job.stages.iter().map(|stage| stage.traits()) {
        if let Some((vendor, _)) = stage.gpus {
            add(device_flags(vendor).to_owned());
        }
        add(stage.run_args.join(" "));
    }
    let options = when(!options.is_empty(), format!(", options: {}", json(&options.join(" "))));
    format!("container: {{ image: {}{options} }}", json(image))
}

fn device_flags(vendor: Vendor) -> &'static str {
    match vendor {
        Vendor::Nvidia => "--gpus all",
        Vendor::Amd => "--device /dev/kfd --device /dev/dri",
        _ => "--device /dev/dri",
    }
}

fn runs_on(labels: &[String]) -> String {
    if labels.is_empty() { "ubuntu-latest".to_owned() } else { list(labels, json) }
}

/// Makes a job's id from its name. GitHub allows only ASCII letters, digits, `-` and `_`, and
/// ignores case.
fn unique_id(name: &str, taken: &[String]) -> String {
    let mut id = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
    let is_taken = |id: &str| {
        let mut ids = taken.iter().map(String::as_str).chain(["verdict", "true", "false", "null"]);
        ids.any(|other| other.eq_ignore_ascii_case(id))
    };
    while !id.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') || is_taken(&id) {
        id.insert(0, '_');
    }
    id
}
