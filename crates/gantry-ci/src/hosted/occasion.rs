//! Finds what started a run, what it is of, and what it is a change to, for the stages' conditions.
//!
//! The base is never the previous push, which may have been red or cancelled. It is the branch that
//! the change is to be merged into, and a run of that branch itself has none.

use std::fs;
use std::path::Path;

use anyhow::{Result, bail};
use gantry_exec::{Exec, cmd};
use gantry_pipeline::{Cause, Occasion, Pipeline};
use serde_json::Value;

use super::host::{Host, variable};

/// What a host says that a run is of.
enum Subject {
    Branch(String),
    Tag(String),
    PullRequest,
    Unknown,
}

/// Describes the run of `pipeline` that is about to build the checkout at `source`.
pub(crate) fn occasion(pipeline: &Pipeline, source: &Path) -> Result<Occasion> {
    if !pipeline.has_conditions() && !pipeline.has_coverage() {
        return Ok(Occasion::default());
    }
    let mut occasion = match Host::detect() {
        Some(host) => on_host(host),
        None => at_home(source),
    };
    match variable("GANTRY_EVENT").as_deref() {
        None => {}
        Some("change") => occasion.cause = Some(Cause::Change),
        Some("schedule") => occasion.cause = Some(Cause::Schedule),
        Some("hand") => occasion.cause = Some(Cause::Hand),
        Some(other) => bail!("GANTRY_EVENT is `{other}`: set it to change, schedule or hand"),
    }
    if occasion.cause != Some(Cause::Change) {
        occasion.base = None;
    }
    Ok(occasion)
}

fn at_home(source: &Path) -> Occasion {
    let git = |args: &[&str]| Exec::host().in_dir(source).ask(cmd!("git").args(args)).ok();
    let head = git(&["symbolic-ref", "--quiet", "HEAD"]);
    let branch = variable("GANTRY_BRANCH").or(head);
    let branch = branch.map(|name| name.strip_prefix("refs/heads/").unwrap_or(&name).to_owned());
    // `CI` is the mark of a host that Gantry does not know, and which may have fetched no tags.
    let is_hosted = variable("CI").is_some();
    let tags = git(&["tag", "--no-column", "--points-at", "HEAD"]);
    let tags = tags.filter(|tags| !(is_hosted && tags.is_empty()));
    Occasion {
        cause: if is_hosted { None } else { Some(Cause::Hand) },
        branches: branch.map(|name| vec![name]),
        tags: tags.map(|tags| tags.lines().map(str::to_owned).collect()),
        ..Occasion::default()
    }
}

fn on_host(host: Host) -> Occasion {
    let subject = subject(host);
    let base = base(host, &subject);
    let (branches, tags) = match subject {
        Subject::Branch(name) => (Some(vec![name]), Some(Vec::new())),
        Subject::Tag(name) => (Some(Vec::new()), Some(vec![name])),
        Subject::PullRequest => (Some(Vec::new()), Some(Vec::new())),
        Subject::Unknown => (None, None),
    };
    Occasion { cause: cause(host), branches, tags, base, ..Occasion::default() }
}

/// GitLab's names for the ways in which a person starts a pipeline.
pub(super) const BY_HAND_ON_GITLAB: [&str; 4] = ["web", "api", "trigger", "chat"];

fn cause(host: Host) -> Option<Cause> {
    let (name, by_hand): (_, &[&str]) = match host {
        Host::GitHub => {
            ("GITHUB_EVENT_NAME", &["workflow_dispatch", "repository_dispatch", "issue_comment"])
        }
        Host::GitLab => ("CI_PIPELINE_SOURCE", &BY_HAND_ON_GITLAB),
        Host::Azure => ("BUILD_REASON", &["manual"]),
        Host::Buildkite => ("BUILDKITE_SOURCE", &["ui", "api"]),
        // These have no such variable. The Jenkinsfile sets Gantry's own.
        Host::CircleCi | Host::Jenkins => return None,
    };
    Some(match variable(name)?.to_lowercase().as_str() {
        "schedule" => Cause::Schedule,
        event if by_hand.contains(&event) => Cause::Hand,
        _ => Cause::Change,
    })
}

fn subject(host: Host) -> Subject {
    let has = |name| variable(name).is_some_and(|value| value != "false");
    let is_pull_request = match host {
        // A comment's own ref is the default branch, and not what its run builds.
        Host::GitHub => {
            has("GITHUB_BASE_REF")
                || variable("GITHUB_EVENT_NAME").is_some_and(|it| it == "issue_comment")
        }
        Host::GitLab => has("CI_MERGE_REQUEST_IID") || has("CI_EXTERNAL_PULL_REQUEST_IID"),
        Host::Azure => has("SYSTEM_PULLREQUEST_PULLREQUESTID"),
        Host::Buildkite => has("BUILDKITE_PULL_REQUEST"),
        Host::CircleCi => has("CIRCLE_PR_NUMBER"),
        Host::Jenkins => has("CHANGE_ID"),
    };
    if is_pull_request {
        return Subject::PullRequest;
    }
    let (tag, branch) = match host {
        Host::GitHub => return subject_of_ref("GITHUB_REF"),
        Host::Azure => return subject_of_ref("BUILD_SOURCEBRANCH"),
        Host::GitLab => ("CI_COMMIT_TAG", "CI_COMMIT_BRANCH"),
        Host::Buildkite => ("BUILDKITE_TAG", "BUILDKITE_BRANCH"),
        Host::CircleCi => ("CIRCLE_TAG", "CIRCLE_BRANCH"),
        Host::Jenkins => ("TAG_NAME", "BRANCH_NAME"),
    };
    let tag = variable(tag).map(Subject::Tag);
    tag.or_else(|| variable(branch).map(Subject::Branch)).unwrap_or(Subject::Unknown)
}

fn subject_of_ref(name: &str) -> Subject {
    let full = variable(name).unwrap_or_default();
    if let Some(branch) = full.strip_prefix("refs/heads/") {
        Subject::Branch(branch.to_owned())
    } else if let Some(tag) = full.strip_prefix("refs/tags/") {
        Subject::Tag(tag.to_owned())
    } else if full.starts_with("refs/pull/") {
        Subject::PullRequest
    } else {
        Subject::Unknown
    }
}

fn base(host: Host, subject: &Subject) -> Option<String> {
    let target = match (host, subject) {
        (Host::GitLab, Subject::PullRequest) => {
            // The first is set only if the pipeline builds the result of the merge.
            return variable("CI_MERGE_REQUEST_TARGET_BRANCH_SHA")
                .or_else(|| variable("CI_MERGE_REQUEST_DIFF_BASE_SHA"));
        }
        // Under `pull_request_target` the checkout may well be the base itself.
        (Host::GitHub, Subject::PullRequest)
            if variable("GITHUB_EVENT_NAME")? == "pull_request" =>
        {
            variable("GITHUB_BASE_REF")?
        }
        (Host::Jenkins, Subject::PullRequest) => variable("CHANGE_TARGET")?,
        (_, Subject::Branch(branch)) => default_branch(host).filter(|default| default != branch)?,
        _ => return None,
    };
    Some(format!("refs/remotes/origin/{target}"))
}

fn default_branch(host: Host) -> Option<String> {
    match host {
        Host::GitHub => {
            let event = fs::read(variable("GITHUB_EVENT_PATH")?).ok()?;
            let event: Value = serde_json::from_slice(&event).ok()?;
            Some(event["repository"]["default_branch"].as_str()?.to_owned())
        }
        Host::GitLab => variable("CI_DEFAULT_BRANCH"),
        _ => None,
    }
}
