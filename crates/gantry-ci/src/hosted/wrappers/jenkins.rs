//! Writes a Jenkinsfile: a scripted pipeline for a multibranch job.
//!
//! Plain waves are one `parallel` step each. Any other pipeline is a single one, in which each
//! branch waits for the jobs that it needs before it asks for a machine.

use gantry_pipeline::Concurrency;

use super::placed_job::PlacedJob;
use super::platform::XtaskJob;
use super::text::{groovy, list, when};
use super::wrapper::Wrapper;
use crate::hosted::jobs::{DECISION, Merge};

const ON_SCHEDULE: &str = "if (currentBuild.getBuildCauses('hudson.triggers.TimerTrigger$TimerTriggerCause')) \
                           script += ' --scheduled'";

/// A branch source that has fetched the submodules, with its credentials, leaves this nothing to do.
const FETCH_SUBMODULES: &str =
    "sh 'git submodule --quiet sync --recursive && git submodule update --init --recursive'";
const UNLESS_SKIPPED: &str = "if (job.skippedWith && job.skippedWith.every { skipped.contains(it) }) \
                              echo \"${job.name} is skipped\"\n        else ";

pub(super) fn render(wrapper: &Wrapper) -> String {
    let concurrency = match wrapper.pipeline.get_concurrency() {
        Concurrency::CancelPrevious => "disableConcurrentBuilds(abortPrevious: true),",
        Concurrency::Queue => "disableConcurrentBuilds(),",
        _ => "",
    };
    let is_graph = !wrapper.is_plain();
    let decides = wrapper.pipeline.has_conditions();
    let graph_functions = wrapper.fill(
        include_str!("templates/jenkins-graph.groovy"),
        &[("unless_skipped", when(decides, UNLESS_SKIPPED))],
    );
    let decide = wrapper.fill(
        include_str!("templates/jenkins-decide.groovy"),
        &[("args", &wrapper.decide_args()), ("name", &groovy(DECISION))],
    );
    let has_submodules = wrapper.fetches_submodules();
    let submodules = format!("dir(env.CHANGE_FORK ? '.fork' : '.') {{ {FETCH_SUBMODULES} }}");
    let first_xtask = &wrapper.xtasks[0];
    let other_xtasks: String =
        wrapper.xtasks[1..].iter().map(|it| xtask_stage(wrapper, it)).collect();
    wrapper.fill(
        include_str!("templates/Jenkinsfile"),
        &[
            ("cron", &cron_trigger(&wrapper.schedules())),
            ("comment", &comment_trigger(&wrapper.phrases())),
            ("concurrency", concurrency),
            ("rust_label", &groovy(&first_xtask.runner.join(" && "))),
            ("build", &build_script(first_xtask)),
            ("other_xtasks", &other_xtasks),
            (
                "xtask_stash",
                if wrapper.spans_platforms() { "(job.xtask ?: 'xtask')" } else { " 'xtask'" },
            ),
            ("fetch", when(is_graph, "fetchFiles(job)")),
            ("own_script", when(wrapper.merge.is_some(), "job.script ?: ")),
            ("keep", when(is_graph, "keepFiles(job)")),
            ("graph_functions", when(is_graph, &graph_functions)),
            ("submodules", when(has_submodules, &submodules)),
            ("own_submodules", when(has_submodules, FETCH_SUBMODULES)),
            ("decide", when(decides, &decide)),
            ("jobs", &all_jobs(wrapper)),
        ],
    )
}

/// The stage that builds the xtask for a further platform.
fn xtask_stage(wrapper: &Wrapper, xtask: &XtaskJob) -> String {
    wrapper.fill(
        include_str!("templates/jenkins-xtask.groovy"),
        &[
            ("id", xtask.id().as_str()),
            ("title", &xtask.title()),
            ("label", &groovy(&xtask.runner.join(" && "))),
            ("submodules", when(wrapper.fetches_submodules(), FETCH_SUBMODULES)),
            ("build", &build_script(xtask)),
        ],
    )
}

/// The script that builds `xtask`, as a Groovy string of several lines.
fn build_script(xtask: &XtaskJob) -> String {
    format!("'''{}'''", xtask.script().join("\n              "))
}

/// What a job's map has if it runs another xtask than the first.
fn xtask_entry(xtask: &XtaskJob) -> String {
    when(!xtask.is_first(), format!(", xtask: {}", groovy(&xtask.id())))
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

fn all_jobs(wrapper: &Wrapper) -> String {
    if wrapper.is_plain() {
        let waves = wrapper.jobs.chunk_by(|a, b| a.job.wave == b.job.wave);
        return waves.map(|wave| parallel_step(wrapper, wave)).collect();
    }
    let parallel = parallel_step(wrapper, &wrapper.jobs);
    let Some(merge) = &wrapper.merge else { return parallel };
    let runner = wrapper.settings.runner_for_merge(wrapper.pipeline);
    let trusted_flags = merge.trusted_flags();
    let for_own_branches = format!("if (!env.CHANGE_FORK) script += ' {trusted_flags}'");
    wrapper.fill(
        include_str!("templates/jenkins-merge.groovy"),
        &[
            ("parallel", &parallel.trim().replace('\n', "\n    ")),
            ("name", &groovy(Merge::NAME)),
            ("label", &groovy(&runner.join(" && "))),
            ("own_xtask", &xtask_entry(wrapper.xtask_for_merge())),
            ("minutes", &Merge::MINUTES.to_string()),
            ("secrets", &list(&merge.secrets, groovy)),
            ("args", &wrapper.merge_args()),
            ("hooks", when(!trusted_flags.is_empty(), &for_own_branches)),
            ("scheduled", when(merge.has_scheduled_stages, ON_SCHEDULE)),
        ],
    )
}

/// The `parallel` step that runs `jobs`.
fn parallel_step(wrapper: &Wrapper, jobs: &[PlacedJob]) -> String {
    let branches: String = jobs.iter().map(|placed| parallel_branch(wrapper, placed)).collect();
    format!("\nparallel([\n{branches}])\n")
}

fn parallel_branch(wrapper: &Wrapper, placed: &PlacedJob) -> String {
    let job = &placed.job;
    let mut extras = xtask_entry(wrapper.xtask_for(placed));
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
    let name_of = |other: &usize| wrapper.jobs[*other].job.name.as_str();
    let mut function = "gantry";
    if !wrapper.is_plain() {
        function = "inTurn";
        extras += &format!(", needs: {}", list(job.needs.iter().map(name_of), groovy));
    }
    let mut inputs: Vec<_> = job.inputs_from.iter().map(name_of).collect();
    if job.reads_decision {
        inputs.push(DECISION);
    }
    if !inputs.is_empty() {
        extras += &format!(", inputs: {}", list(inputs, groovy));
    }
    if !job.skipped_with.is_empty() {
        extras += &format!(", skippedWith: {}", list(&job.skipped_with, groovy));
    }
    if let Some(builder) = &job.bundle_from {
        extras += &format!(", bundleFrom: {}", groovy(name_of(builder)));
    }
    if job.makes_bundle {
        extras += ", makesBundle: true";
    }
    let name = groovy(&job.name);
    let label = groovy(&placed.runner.join(" && "));
    let args = groovy(&placed.args);
    let minutes = job.minutes;
    format!(
        "    {name}: {{\n        {function}(name: {name}, label: {label},\n               \
         args: {args}, minutes: {minutes}{extras})\n    }},\n"
    )
}
