//! Writes GitHub Actions workflows.
//!
//! A comment's run has the repository's secrets within reach, and a runner is sent every secret
//! that its job mentions. So comments get a workflow of their own, which mentions none.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context as _, Result};
use gantry_cmake::RemoteCache;
use gantry_gpu::Vendor;
use gantry_pipeline::{Clause, Concurrency, Trigger};

use super::github_setup::{IS_DUPLICATE, duplicate_job, may_be_duplicate, xtask_job};
use super::placed_job::PlacedJob;
use super::platform::XtaskJob;
use super::text::{json, list, when};
use super::wrapper::Wrapper;
use super::{github_own_jobs, github_steps};
use crate::hosted::jobs::{Job, Merge};

const ON_SCHEDULE: &str = "github.event_name == 'schedule'";
const ANY_FAILED: &str =
    "contains(needs.*.result, 'failure') || contains(needs.*.result, 'cancelled')";

/// What starts a workflow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Event {
    Comment,
    /// A push, a pull request or a schedule.
    Other,
}

impl Event {
    /// The expression for the ref that the xtask and the site file come from.
    pub(super) fn base(self) -> &'static str {
        match self {
            Self::Comment => "needs.approval.outputs.base",
            Self::Other => "env.FORK && github.base_ref || ''",
        }
    }

    /// The expression for the commit that is built.
    pub(super) fn commit(self) -> &'static str {
        match self {
            Self::Comment => "needs.approval.outputs.commit",
            Self::Other => "github.sha",
        }
    }

    /// The ids of the jobs that every other one needs.
    fn setup_ids(self) -> Vec<String> {
        match self {
            Self::Comment => vec!["approval".to_owned(), "xtask".to_owned()],
            Self::Other => vec!["xtask".to_owned()],
        }
    }
}

/// The id of each job that a workflow has, by the job's position in the wrapper.
type Ids = BTreeMap<usize, String>;

/// The jobs of a workflow that build and run the xtask.
struct RenderedJobs {
    text: String,
    /// The ids of every job that the workflow's last job must wait for.
    ids: Vec<String>,
}

/// The workflows, by file name. `own_jobs` gives the user's own jobs in the file of a name.
///
/// Fails if those cannot be read, or if one has the id of another job.
pub(super) fn render(
    wrapper: &Wrapper,
    own_jobs: impl Fn(&str) -> Result<String>,
) -> Result<Vec<(String, String)>> {
    let name = wrapper.pipeline.name();
    let mut events = Vec::new();
    let has_other_triggers = wrapper.pipeline.get_triggers().len() > wrapper.phrases().len();
    if has_other_triggers {
        events.push((format!("{name}.yml"), Event::Other));
    }
    if !wrapper.phrases().is_empty() {
        events.push((format!("{name}-comment.yml"), Event::Comment));
    }
    let mut files = Vec::new();
    for (file, event) in events {
        let mut jobs = render_jobs(wrapper, event);
        let section = own_jobs(&file)?;
        let counted =
            github_own_jobs::to_count(&section, &jobs.ids).with_context(|| file.clone())?;
        if wrapper.jobs.iter().any(|it| it.job.is_scheduled_only || it.job.reads_decision) {
            let mut after_setup = jobs.ids.clone();
            after_setup.retain(|id| !event.setup_ids().contains(id));
            github_own_jobs::check_none_is_skipped(&section, &after_setup)
                .with_context(|| file.clone())?;
        }
        jobs.ids.extend(counted);
        let text = match event {
            Event::Comment => comment_workflow(wrapper, jobs),
            Event::Other => event_workflow(wrapper, jobs),
        };
        files.push((file, text));
    }
    Ok(files)
}

/// The workflow for pushes, pull requests and schedules.
fn event_workflow(wrapper: &Wrapper, jobs: RenderedJobs) -> String {
    let branches = &wrapper.settings.branches;
    // With only `branches`, no tag would start a run.
    let tags = when(wrapper.waits_for_tags(), ", tags: [\"**\"]");
    let filter =
        when(!branches.is_empty(), format!("{{ branches: {}{tags} }}", list(branches, json)));
    let waits_for_hand = wrapper.pipeline.clauses().any(|clause| *clause == Clause::ByHand);
    let crons = list(wrapper.schedules(), |cron| format!("{{ cron: {} }}", json(cron)));
    let concurrency = wrapper.pipeline.get_concurrency();
    let group = format!(
        "concurrency:\n  group: ${{{{ github.workflow }}}}-${{{{ github.event_name }}}}-\
         ${{{{ github.ref }}}}\n  cancel-in-progress: {}",
        concurrency == Concurrency::CancelPrevious
    );
    let name = wrapper.pipeline.name();
    let mut verdict = format!("{name} verdict");
    let mut unless_duplicate = String::new();
    if may_be_duplicate(wrapper, Event::Other) {
        // A run that has tested nothing must not release the jobs that wait for its verdict.
        unless_duplicate = format!(" && !{IS_DUPLICATE}");
        // Nor may it answer for the required check, as a skipped job of that name would. GitHub
        // names a skipped job by the expression's own text, and its value would differ too.
        verdict = format!(
            "${{{{ {IS_DUPLICATE} && '{name} is left to the pull request' || '{verdict}' }}}}"
        );
    }
    wrapper.fill(
        include_str!("templates/github.yml"),
        &[
            ("push", when(wrapper.starts_on(&Trigger::Push), &format!("push: {filter}"))),
            ("pull_request", when(wrapper.starts_on(&Trigger::PullRequest), "pull_request:")),
            ("schedule", when(!wrapper.schedules().is_empty(), &format!("schedule: {crons}"))),
            ("by_hand", when(waits_for_hand, "workflow_dispatch:")),
            ("concurrency", when(concurrency != Concurrency::Parallel, &group)),
            ("jobs", &jobs.text),
            ("all", &list(jobs.ids, str::to_owned)),
            ("runner", &runs_on(&wrapper.settings.runner)),
            ("verdict", &json(&verdict)),
            ("unless_duplicate", &unless_duplicate),
            ("any_broke", ANY_FAILED),
        ],
    )
}

/// The workflow for comments on pull requests.
fn comment_workflow(wrapper: &Wrapper, jobs: RenderedJobs) -> String {
    let phrases = wrapper.phrases();
    let mut conditions = Vec::new();
    for phrase in &phrases {
        let escaped = phrase.replace('\'', "''");
        conditions.push(format!("contains(github.event.comment.body, '{escaped}')"));
    }
    wrapper.fill(
        include_str!("templates/github-comment.yml"),
        &[
            // The merge has failed if a job was skipped that was due.
            ("or_skipped", when(wrapper.pipeline.has_conditions(), " || job.result === 'skipped'")),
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
    let mut text = String::new();
    let mut all_ids = event.setup_ids();
    if may_be_duplicate(wrapper, event) {
        text += &duplicate_job(wrapper);
        all_ids.insert(0, "duplicate".to_owned());
    }
    for xtask in &wrapper.xtasks {
        if !xtask.is_first() {
            text.push('\n');
            all_ids.push(xtask.id());
        }
        text += &xtask_job(wrapper, event, xtask);
    }

    let mut ids = Ids::new();
    for (index, placed) in wrapper.jobs.iter().enumerate() {
        if by_comment && placed.job.is_scheduled_only {
            continue;
        }
        let id = unique_id(&placed.job.name, &all_ids);
        all_ids.push(id.clone());
        ids.insert(index, id);
    }

    // The first job defines the steps, and the others refer to them by a YAML anchor.
    let anchor = when(ids.len() > 1 || wrapper.merge.is_some(), "&steps");
    let mut steps = format!("{anchor}\n{}", github_steps::render(wrapper, event));
    for &index in ids.keys() {
        text += &stage_job(wrapper, event, &ids, index, &steps);
        steps = "*steps".to_owned();
    }
    if let Some(merge) = &wrapper.merge
        && !ids.is_empty()
    {
        let id = unique_id("report", &all_ids);
        text += &merge_job(wrapper, event, merge, &id, &all_ids);
        all_ids.push(id);
    }
    RenderedJobs { text, ids: all_ids }
}

/// The job at `index`, which calls `ci`.
fn stage_job(wrapper: &Wrapper, event: Event, ids: &Ids, index: usize, steps: &str) -> String {
    let placed = &wrapper.jobs[index];
    let job = &placed.job;
    let id = &ids[&index];
    // GitHub skips every job after a skipped one. A job that may follow a skipped one must
    // therefore need all the earlier jobs, and check their results itself.
    let may_follow_a_skip = wrapper.graph.follows_a_conditional_job(index)
        || (event == Event::Other && wrapper.graph.follows_a_scheduled_job(index));
    let mut needed = if may_follow_a_skip {
        wrapper.graph.before(index).clone()
    } else {
        wrapper.graph.needs_off_schedule(index)
    };
    // A job sees the outputs of only those that it names.
    needed.extend(&job.inputs_from);
    let mut needs = event.setup_ids();
    // If another platform's xtask fails, its jobs are skipped too, which must not look harmless.
    let mut on_platforms = vec![index];
    if may_follow_a_skip {
        on_platforms.extend(wrapper.graph.before(index));
    }
    for job in on_platforms {
        let xtask = wrapper.xtask_for(&wrapper.jobs[job]);
        if !xtask.is_first() && !needs.contains(&xtask.id()) {
            needs.push(xtask.id());
        }
    }
    needs.extend(needed.iter().filter_map(|need| ids.get(need).cloned()));

    // The id leads to the record of the job's last attempt, and to no earlier one.
    let outputs = "outputs: { record: \"${{ steps.record.outputs.artifact-id }}\" }";
    wrapper.fill(
        include_str!("templates/github-job.yml"),
        &[
            ("id", id),
            ("name", when(*id != job.name, &format!("name: {}", json(&job.name)))),
            ("needs", &list(needs, str::to_owned)),
            ("if", &condition(wrapper, job, event, may_follow_a_skip)),
            ("runner", &runs_on(&placed.runner)),
            ("container", &container(placed)),
            ("minutes", &job.minutes.to_string()),
            ("advisory", when(job.is_advisory, "continue-on-error: true")),
            ("env", &stage_env(wrapper, placed, event, ids)),
            ("outputs", when(wrapper.passes_records(), outputs)),
            ("steps", steps),
        ],
    )
}

/// The job that calls `report` once all of `needs` have ended.
fn merge_job(wrapper: &Wrapper, event: Event, merge: &Merge, id: &str, needs: &[String]) -> String {
    let records = "${{ join(needs.*.outputs.record, ',') }}";
    let mut variables = vec![("CI_INPUTS".to_owned(), records.to_owned())];
    variables.extend(xtask_variable(wrapper.xtask_for_merge()));
    wrapper.fill(
        include_str!("templates/github-job.yml"),
        &[
            ("id", id),
            ("name", ""),
            ("needs", &list(needs, str::to_owned)),
            ("if", "if: always() && needs.xtask.result == 'success'"),
            ("runner", &runs_on(wrapper.settings.runner_for_merge(wrapper.pipeline))),
            ("container", ""),
            ("minutes", &Merge::MINUTES.to_string()),
            ("advisory", ""),
            ("env", &env(variables, &merge.secrets, event)),
            ("outputs", ""),
            ("steps", "*steps"),
        ],
    )
}

/// A job's `if`, where it needs one.
fn condition(wrapper: &Wrapper, job: &Job, event: Event, may_follow_a_skip: bool) -> String {
    let mut conditions = Vec::new();
    if may_follow_a_skip {
        conditions.push(format!("!cancelled() && !({ANY_FAILED})"));
        if event == Event::Comment || may_be_duplicate(wrapper, event) {
            // A duplicate, or a comment that asks for nothing, skips the first jobs and fails none.
            conditions.push("needs.xtask.result == 'success'".to_owned());
        }
    }
    if job.is_scheduled_only {
        conditions.push(ON_SCHEDULE.to_owned());
    }
    if !job.skipped_with.is_empty() {
        // The list is of what is skipped, so that a list that is lost skips nothing.
        let is_skipped = |stage| {
            format!("contains(format(' {{0}} ', needs.xtask.outputs.skipped), ' {stage} ')")
        };
        let all: Vec<_> = job.skipped_with.iter().map(is_skipped).collect();
        conditions.push(format!("!({})", all.join(" && ")));
    }
    when(!conditions.is_empty(), format!("if: ${{{{ {} }}}}", conditions.join(" && ")))
}

/// The environment of a job that calls `ci`. It tells the shared steps what to fetch and to run.
fn stage_env(wrapper: &Wrapper, placed: &PlacedJob, event: Event, ids: &Ids) -> String {
    let job = &placed.job;
    let mut args = placed.args.clone();
    if event == Event::Other && !job.scheduled_args.is_empty() {
        args += &format!(" ${{{{ {ON_SCHEDULE} && '{}' || '' }}}}", job.scheduled_args.join(" "));
    }
    let mut variables = vec![("CI_ARGS".to_owned(), args)];
    variables.extend(xtask_variable(wrapper.xtask_for(placed)));
    if let Some(builder) = job.bundle_from {
        variables.push(("CI_BUNDLE_FROM".to_owned(), ids[&builder].clone()));
    }
    let mut senders: Vec<&str> =
        job.inputs_from.iter().filter_map(|sender| Some(ids.get(sender)?.as_str())).collect();
    if job.reads_decision {
        senders.push("xtask");
    }
    let records: Vec<_> =
        senders.iter().map(|id| format!("${{{{ needs.{id}.outputs.record }}}}")).collect();
    if !records.is_empty() {
        variables.push(("CI_INPUTS".to_owned(), records.join(",")));
    }
    let mut secrets = job.secrets.clone();
    if wrapper.has_remote_cache() && job.compiles() {
        secrets.extend(RemoteCache::CREDENTIALS.map(str::to_owned));
    }
    env(variables, &secrets, event)
}

/// The variable that makes a job fetch another xtask than the first.
fn xtask_variable(xtask: &XtaskJob) -> Option<(String, String)> {
    if xtask.is_first() { None } else { Some(("CI_XTASK".to_owned(), xtask.id())) }
}

/// A job's environment, as a YAML mapping. A comment's run gets none of `secrets`.
pub(super) fn env(
    mut variables: Vec<(String, String)>,
    secrets: &BTreeSet<String>,
    event: Event,
) -> String {
    let mut add = |name: &str, value: &str| variables.push((name.to_owned(), value.to_owned()));
    match event {
        Event::Comment => {
            // The event's own commit and branch are the default branch's.
            add("GANTRY_COMMIT", "${{ needs.approval.outputs.commit }}");
            add("GANTRY_BRANCH", "PR-${{ github.event.issue.number }}");
        }
        Event::Other => {
            for secret in secrets {
                add(secret, &format!("${{{{ secrets.{secret} }}}}"));
            }
        }
    }
    let entries: Vec<_> =
        variables.iter().map(|(name, value)| format!("{name}: {}", json(value))).collect();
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
        if let Some((vendor, _)) = stage.gpus
            && !placed.job.makes_bundle
        {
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

pub(super) fn runs_on(labels: &[String]) -> String {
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
