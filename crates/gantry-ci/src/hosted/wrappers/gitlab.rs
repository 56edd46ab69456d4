//! Writes a `.gitlab-ci.yml`, with one GitLab stage for each wave.
//!
//! Where waves cannot say the order, or files pass between jobs, each job also has `needs`.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use gantry_pipeline::Concurrency;

use super::cache::{CACHE_IS_FREE, USERS_CACHE};
use super::gitlab_events::{self, Child};
use super::gitlab_keys::{self, Keys};
use super::gitlab_rules::{ON_SCHEDULE, admitting};
use super::placed_job::PlacedJob;
use super::platform::XtaskJob;
use super::text::{json, key_of, list, when};
use super::wrapper::Wrapper;
use crate::hosted::jobs::{DECISION, Job, Merge, OUT};

/// The job that all those which run the xtask extend.
const TEMPLATE: Option<&str> = Some(".gantry-stage");

/// The image that gitlab.com gives a job by default has a compiler and no CMake. Naming another in
/// the wrapper would override the user's `default` and the runner's own choice.
const GET_CMAKE: &str = r#"- if [ "$CI_SERVER_HOST" = gitlab.com ] && [ -n "$CI_DISPOSABLE_ENVIRONMENT" ] && [ -z "$CI_JOB_IMAGE" ] && ! command -v cmake; then apt-get -qq update && apt-get -qq -y install cmake ninja-build ccache || true; fi"#;

/// The runner has fetched the fork's submodules into what is now the base branch's checkout.
const SWITCH_SUBMODULES: &str = r#"git submodule --quiet sync --recursive
    git submodule --quiet update --init --recursive --force
    git -C .fork remote set-url origin "$(git remote get-url origin)"
    git -C .fork submodule --quiet update --init --recursive"#;

/// The text of the pipeline's file, which also starts its `children`.
///
/// Fails if the site file gives a job keys that would falsify the verdict.
pub(super) fn render(wrapper: &Wrapper, children: &[Child]) -> Result<String> {
    gitlab_keys::check_manual_jobs(wrapper)?;
    let excused = gitlab_keys::excused_stages(wrapper)?;
    let last_wave = wrapper.jobs.iter().map(|placed| placed.job.wave).max().unwrap_or(0);
    let mut stages = vec!["xtask".to_owned()];
    stages.extend((1..=last_wave).map(|wave| format!("wave-{wave}")));
    let mut xtask_jobs = String::new();
    for xtask in &wrapper.xtasks {
        xtask_jobs += &xtask_job(wrapper, children, xtask)?;
    }
    let mut jobs = String::new();
    for index in 0..wrapper.jobs.len() {
        jobs += &stage_job(wrapper, children, index);
    }
    if let Some(merge) = &wrapper.merge {
        stages.push("report".to_owned());
        jobs += &merge_jobs(wrapper, children, merge, &excused)?;
    }
    // GitLab puts a job there that names no stage, as the user's own may.
    stages.push("test".to_owned());
    jobs.extend(children.iter().map(gitlab_events::trigger_job));

    let out = if wrapper.is_plain() { OUT } else { "$CI_OUT" };
    // A merge publishes every test, and GitLab would count each twice.
    let reports = when(wrapper.merge.is_none(), format!(", reports: {}", reports(wrapper, out)));
    Ok(wrapper.fill(
        include_str!("templates/gitlab.yml"),
        &[
            ("file_keys", gitlab_keys::file_keys(wrapper).as_str()),
            ("submodules", when(wrapper.fetches_submodules(), SWITCH_SUBMODULES)),
            ("rules", &gitlab_events::workflow_rules(wrapper, children).join("\n    ")),
            ("stages", &list(stages, str::to_owned)),
            ("xtask_jobs", &xtask_jobs),
            ("interruptible", &is_interruptible(wrapper).to_string()),
            ("dependencies", when(wrapper.is_plain(), "dependencies: [xtask]")),
            ("cache", &cache_key(wrapper)),
            ("get_cmake", when(may_lack_cmake(wrapper), GET_CMAKE)),
            ("use_cache", &cache_script(wrapper)),
            ("suffix", when(wrapper.spans_platforms(), "$CI_XTASK_SUFFIX")),
            ("out", out),
            ("reports", &reports),
            ("jobs", &jobs),
        ],
    ))
}

/// The files in the record's folder `out` that GitLab shows in a merge request.
fn reports(wrapper: &Wrapper, out: &str) -> String {
    let mut reports = format!("junit: {out}/junit.xml, codequality: {out}/code-quality.json");
    if wrapper.pipeline.has_coverage() || wrapper.settings.args.iter().any(|it| it == "--coverage")
    {
        let format = "coverage_format: cobertura";
        reports += &format!(", coverage_report: {{ {format}, path: {out}/coverage.xml }}");
    }
    format!("{{ {reports} }}")
}

/// Fails if a key stands twice at the top level of a finished file. GitLab would drop the first.
pub(super) fn check_unique_keys(text: &str) -> Result<()> {
    let mut seen = BTreeSet::new();
    for key in text.lines().filter_map(|line| key_of(line, 0)) {
        ensure!(
            seen.insert(key),
            "`{key}` would stand twice in it; remove or rename the one in your own lines or in the \
             site file's `file-keys`"
        );
    }
    Ok(())
}

/// Whether a job may get one of gitlab.com's own runners, and its default image.
fn may_lack_cmake(wrapper: &Wrapper) -> bool {
    let has_default = |placed: &PlacedJob| {
        placed.image.is_none() && wrapper.target.may_be_vendors(&placed.runner)
    };
    wrapper.settings.image.is_none() && wrapper.jobs.iter().any(has_default)
}

fn is_interruptible(wrapper: &Wrapper) -> bool {
    wrapper.pipeline.get_concurrency() == Concurrency::CancelPrevious
}

/// The job that builds the xtask for one platform.
fn xtask_job(wrapper: &Wrapper, children: &[Child], xtask: &XtaskJob) -> Result<String> {
    let keys = Keys::of_helper_job(wrapper, &xtask.name())?;
    let decides = xtask.is_first() && wrapper.pipeline.has_conditions();
    let mut variables = submodule_variables(wrapper);
    let mut then = String::new();
    if decides {
        variables.insert(0, ("GIT_DEPTH", json("0")));
        then = wrapper.fill("- «xtask» «args» «for_fork»", &[("args", &wrapper.decide_args())]);
    } else if !xtask.is_first() {
        // A job may fetch the first xtask too, along with the decision.
        then = wrapper.fill("- cp «xtask» «xtask»«suffix»", &[("suffix", &xtask.suffix)]);
    }
    let is_for = |placed: &&PlacedJob| placed.platform == xtask.platform;
    let merges = wrapper.merge.is_some() && wrapper.xtask_for_merge().platform == xtask.platform;
    let may_fail =
        !xtask.is_first() && !merges && wrapper.jobs.iter().filter(is_for).all(PlacedJob::may_fail);
    let text = wrapper.fill(
        include_str!("templates/gitlab-xtask.yml"),
        &[
            ("id", xtask.id().as_str()),
            ("title", &xtask.title()),
            ("extends", &keys.extends_line(None)),
            ("image", when(!xtask.platform.is_mac(), "image: rust:1")),
            ("tags", &tags(&xtask.runner)),
            ("when", &timing(children, &keys, None, None)),
            ("advisory", &keys.failure_line(may_fail)),
            ("interruptible", &is_interruptible(wrapper).to_string()),
            ("variables", &keys.variables_line(&variables)),
            ("check_choice", &gitlab_events::check_choice(wrapper, children)),
            ("build", &xtask.script().join("\n    - ")),
            ("then", &then),
            ("suffix", &xtask.suffix),
            ("decision", when(decides, &format!(", {OUT}/{DECISION}"))),
        ],
    );
    Ok(keys.add_to(&text))
}

/// The `cache` that every stage's job has, unless it says otherwise.
fn cache_key(wrapper: &Wrapper) -> String {
    let Some(cache) = &wrapper.cache else { return String::new() };
    let paths = list(cache.folders(wrapper.has_bundles()).concat(), json);
    format!("cache: {{ key: ccache$FORK-$CI_JOB_NAME_SLUG, paths: {paths}, when: always }}")
}

/// The lines of script that point Gantry at the folders that GitLab keeps.
fn cache_script(wrapper: &Wrapper) -> String {
    let Some(cache) = &wrapper.cache else { return String::new() };
    let export = format!("export CCACHE_DIR=\"$PWD/{}\"", cache.folder);
    let move_cache =
        format!("{CACHE_IS_FREE}; then export GANTRY_CACHE=\"$PWD/{USERS_CACHE}\"; fi");
    if cache.on_every_runner {
        return format!("- {export}\n    - if {move_cache}");
    }
    let is_disposable = "[ -n \"$CI_DISPOSABLE_ENVIRONMENT\" ]";
    format!(
        "- if {is_disposable} && [ -z \"$CCACHE_DIR\" ]; then {export}; fi\n    \
         - if {is_disposable} && {move_cache}"
    )
}

/// The job at `index`, which calls `ci`.
fn stage_job(wrapper: &Wrapper, children: &[Child], index: usize) -> String {
    let placed = &wrapper.jobs[index];
    let PlacedJob { job, keys, .. } = placed;
    let xtask = wrapper.xtask_for(placed);
    let mut variables = vec![("CI_ARGS", json(&placed.args))];
    if !wrapper.is_plain() {
        variables.push(("CI_OUT", json(&job.out_folder())));
    }
    if !xtask.is_first() {
        variables.push(("CI_XTASK_SUFFIX", json(&xtask.suffix)));
    }
    if wrapper.pipeline.has_coverage_of_changes() {
        variables.push(("GIT_DEPTH", json("0")));
    }
    variables.extend(submodule_variables(wrapper));
    let start = when(keys.is_manual, Some("manual"));
    let text = wrapper.fill(
        include_str!("templates/gitlab-job.yml"),
        &[
            ("name", full_name(wrapper, &job.name).as_str()),
            ("extends", &keys.extends_line(TEMPLATE)),
            ("wave", &job.wave.to_string()),
            ("needs", when(!wrapper.is_plain(), &needs(wrapper, index))),
            ("tags", &tags(&placed.runner)),
            ("image", &image(wrapper, placed.image.as_ref(), xtask)),
            ("minutes", &job.minutes.to_string()),
            ("advisory", &keys.failure_line(placed.may_fail())),
            ("queue", &queue(wrapper, &job.name)),
            ("when", &timing(children, keys, rules(wrapper, placed), start)),
            ("cache", when(wrapper.cache.is_some() && !job.compiles(), "cache: []")),
            ("artifacts", &artifacts(wrapper, job)),
            ("variables", &keys.variables_line(&variables)),
        ],
    );
    keys.add_to(&text)
}

/// The `image` of a job that runs `xtask`: its `own`, or on Linux the site file's.
fn image(wrapper: &Wrapper, own: Option<&String>, xtask: &XtaskJob) -> String {
    let of_site = when(!xtask.platform.is_mac(), wrapper.settings.image.as_ref());
    match own.or(of_site) {
        Some(image) => format!("image: {{ name: {}, entrypoint: [\"\"] }}", json(image)),
        None => String::new(),
    }
}

/// The names of the jobs that bring a job its `xtask`, and the decision.
fn xtask_ids(xtask: &XtaskJob) -> Vec<String> {
    let mut ids = vec!["xtask".to_owned()];
    if !xtask.is_first() {
        ids.push(xtask.id());
    }
    ids
}

/// What the job at `index` waits for, and whose artifacts it fetches.
fn needs(wrapper: &Wrapper, index: usize) -> String {
    let job = &wrapper.jobs[index].job;
    let quoted_name = |other: usize| json(&full_name(wrapper, &wrapper.jobs[other].job.name));
    let fetched: Vec<_> = job.inputs_from.iter().copied().chain(job.bundle_from).collect();
    let mut entries = xtask_ids(wrapper.xtask_for(&wrapper.jobs[index]));
    let Some(needed) = wrapper.gitlab_needs(index) else {
        // Without `needs`, a job waits for all the earlier waves.
        entries.extend(fetched.into_iter().map(quoted_name));
        return format!("dependencies: {}", list(entries, str::to_owned));
    };
    for need in needed {
        let artifacts = fetched.contains(&need);
        let may_be_absent = admitting(wrapper, &wrapper.jobs[need].job).is_some();
        let optional = when(may_be_absent, ", optional: true");
        entries.push(format!("{{ job: {}, artifacts: {artifacts}{optional} }}", quoted_name(need)));
    }
    format!("needs:\n    - {}", entries.join("\n    - "))
}

/// A job's `artifacts`, where they are more than its own record.
///
/// A job has one archive, and the merge must not fetch bundles. So it gets a build's record from
/// the test jobs, or from a job of its own if the build failed.
fn artifacts(wrapper: &Wrapper, job: &Job) -> String {
    if job.makes_bundle {
        let artifacts = "artifacts: { paths: [$CI_OUT, «bundle»], expire_in: «bundle_days» days }";
        return wrapper.fill(artifacts, &[]);
    }
    let Some(builder) = job.bundle_from else { return String::new() };
    let builders_record = wrapper.jobs[builder].job.out_folder();
    format!("artifacts: {{ paths: [$CI_OUT, {}] }}", json(&builders_record))
}

/// The job that calls `report`, and those that bring it the records of failed builds.
fn merge_jobs(
    wrapper: &Wrapper,
    children: &[Child],
    merge: &Merge,
    excused: &[&str],
) -> Result<String> {
    let keys = Keys::of_helper_job(wrapper, Merge::NAME)?;
    let xtask = wrapper.xtask_for_merge();
    let extends = keys.extends_line(TEMPLATE);
    let runner = tags(wrapper.settings.runner_for_merge(wrapper.pipeline));
    let image = image(wrapper, None, xtask);
    let advisory = keys.failure_line(false);
    let shared = [
        ("extends", extends.as_str()),
        ("tags", &runner),
        ("image", &image),
        ("advisory", &advisory),
    ];

    let mut text = String::new();
    let mut fetched = xtask_ids(xtask);
    for PlacedJob { job, .. } in &wrapper.jobs {
        let name = full_name(wrapper, &job.name);
        if !job.makes_bundle {
            fetched.push(name);
            continue;
        }
        let wave = (job.wave + 1).to_string();
        let on_failure = timing(children, &keys, admitting(wrapper, job), Some("on_failure"));
        let variables = keys.variables_line(&[("CI_OUT", json(&job.out_folder()))]);
        let values =
            [("build", &*name), ("wave", &wave), ("when", &on_failure), ("variables", &variables)];
        let template = include_str!("templates/gitlab-failed-build.yml");
        text += &keys.add_to(&wrapper.fill(template, &[&values[..], &shared].concat()));
        fetched.push(format!("{name}-failed"));
    }

    let mut args = wrapper.merge_args();
    for stage in excused {
        args += &format!(" --advisory={stage}");
    }
    let trusted_flags = merge.trusted_flags();
    if !trusted_flags.is_empty() {
        args += &format!(" $([ -n \"$FORK\" ] || echo {trusted_flags})");
    }
    if merge.has_scheduled_stages {
        args += " $([ \"${GANTRY_EVENT:-$CI_PIPELINE_SOURCE}\" != schedule ] || echo --scheduled)";
    }
    let values = [
        ("name", &*full_name(wrapper, Merge::NAME)),
        ("when", &timing(children, &keys, None, Some("always"))),
        ("fetched", &list(fetched, json)),
        ("minutes", &Merge::MINUTES.to_string()),
        ("queue", &queue(wrapper, Merge::NAME)),
        ("suffix", &xtask.suffix),
        ("args", &args),
        ("reports", &reports(wrapper, OUT)),
        ("variables", &keys.variables_line(&submodule_variables(wrapper))),
    ];
    let template = include_str!("templates/gitlab-merge.yml");
    Ok(text + &keys.add_to(&wrapper.fill(template, &[&values[..], &shared].concat())))
}

fn full_name(wrapper: &Wrapper, job: &str) -> String {
    format!("{}/{job}", wrapper.pipeline.name())
}

/// A job's `resource_group`, if the pipeline's runs queue.
fn queue(wrapper: &Wrapper, job: &str) -> String {
    let queues = wrapper.pipeline.get_concurrency() == Concurrency::Queue;
    let group = full_name(wrapper, job).replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    when(queues, format!("resource_group: {group}-$CI_COMMIT_REF_SLUG"))
}

/// The keys of each rule that lets a job in, if not every run has it or a scheduled run gives it
/// more to do. A rule with no keys lets it in always.
fn rules(wrapper: &Wrapper, placed: &PlacedJob) -> Option<Vec<String>> {
    let job = &placed.job;
    let admitting = admitting(wrapper, job);
    if job.scheduled_args.is_empty() {
        return admitting;
    }
    let args = json(&format!("{} {}", placed.args, job.scheduled_args.join(" ")));
    let mut rules = vec![format!("if: \"{ON_SCHEDULE}\", variables: {{ CI_ARGS: {args} }}")];
    rules.extend(admitting.unwrap_or(vec![String::new()]));
    Some(rules)
}

/// The line that says whether and when a job starts: its `rules`, or only its `when`.
///
/// The job is in a run if one of `rules` holds, and then GitLab's `when` for it is `start`.
fn timing(
    children: &[Child],
    keys: &Keys,
    rules: Option<Vec<String>>,
    start: Option<&str>,
) -> String {
    let mut all = Vec::from_iter(gitlab_events::unless_for_children(children));
    if all.is_empty() && rules.is_none() && !keys.has_templates() {
        return start.map(|start| format!("when: {start}")).unwrap_or_default();
    }
    // A rule with no `when` takes the job's, which a template may have set.
    let start = start.or(when(keys.has_templates(), Some("on_success")));
    for rule in rules.unwrap_or(vec![String::new()]) {
        all.push(match start {
            _ if rule.is_empty() => format!("when: {}", start.unwrap_or("on_success")),
            Some(start) => format!("{rule}, when: {start}"),
            None => rule,
        });
    }
    format!("rules: {}", list(all, |rule| format!("{{ {rule} }}")))
}

fn submodule_variables(wrapper: &Wrapper) -> Vec<(&'static str, String)> {
    when(wrapper.fetches_submodules(), vec![("GIT_SUBMODULE_STRATEGY", "recursive".to_owned())])
}

fn tags(labels: &[String]) -> String {
    when(!labels.is_empty(), format!("tags: {}", list(labels, json)))
}
