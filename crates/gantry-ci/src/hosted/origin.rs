//! Finds a run's number, branch, commit, requester and URL.
//!
//! Gantry's own variables come first, then the CI host's, then git.

use std::path::Path;

use gantry_exec::{Exec, cmd};
use gantry_pipeline::Origin;

use super::host::{Host, variable};

/// The variables in which a host describes a run. Each list has the best one first.
#[derive(Default)]
struct VariableNames {
    number: &'static [&'static str],
    branch: &'static [&'static str],
    commit: &'static [&'static str],
    requester: &'static [&'static str],
}

fn variable_names(host: Host) -> VariableNames {
    match host {
        Host::GitHub => VariableNames {
            number: &["GITHUB_RUN_NUMBER"],
            branch: &["GITHUB_HEAD_REF", "GITHUB_REF_NAME"],
            commit: &["GITHUB_SHA"],
            requester: &["GITHUB_TRIGGERING_ACTOR", "GITHUB_ACTOR"],
        },
        Host::GitLab => VariableNames {
            number: &["CI_PIPELINE_IID"],
            branch: &["CI_COMMIT_REF_NAME"],
            commit: &["CI_COMMIT_SHA"],
            requester: &["GITLAB_USER_EMAIL", "GITLAB_USER_LOGIN"],
        },
        Host::Azure => VariableNames {
            number: &["BUILD_BUILDID"],
            branch: &["SYSTEM_PULLREQUEST_SOURCEBRANCH", "BUILD_SOURCEBRANCH"],
            commit: &["BUILD_SOURCEVERSION"],
            requester: &["BUILD_REQUESTEDFOREMAIL", "BUILD_REQUESTEDFOR"],
        },
        Host::Buildkite => VariableNames {
            number: &["BUILDKITE_BUILD_NUMBER"],
            branch: &["BUILDKITE_BRANCH"],
            commit: &["BUILDKITE_COMMIT"],
            requester: &["BUILDKITE_BUILD_CREATOR_EMAIL", "BUILDKITE_BUILD_CREATOR"],
        },
        Host::CircleCi => VariableNames {
            number: &["CIRCLE_BUILD_NUM"],
            branch: &["CIRCLE_BRANCH"],
            commit: &["CIRCLE_SHA1"],
            requester: &["CIRCLE_USERNAME"],
        },
        Host::Jenkins => VariableNames {
            number: &["BUILD_NUMBER"],
            branch: &["BRANCH_NAME", "GIT_BRANCH"],
            commit: &["GIT_COMMIT"],
            requester: &["BUILD_USER_EMAIL", "CHANGE_AUTHOR_EMAIL", "BUILD_USER", "CHANGE_AUTHOR"],
        },
    }
}

/// The address of this run on the host.
fn url(host: Host) -> Option<String> {
    match host {
        Host::GitHub => Some(format!(
            "{}/{}/actions/runs/{}",
            variable("GITHUB_SERVER_URL")?,
            variable("GITHUB_REPOSITORY")?,
            variable("GITHUB_RUN_ID")?
        )),
        Host::Azure => Some(format!(
            "{}{}/_build/results?buildId={}",
            variable("SYSTEM_COLLECTIONURI")?,
            variable("SYSTEM_TEAMPROJECTID")?,
            variable("BUILD_BUILDID")?
        )),
        Host::GitLab => variable("CI_JOB_URL"),
        Host::Buildkite => variable("BUILDKITE_BUILD_URL"),
        Host::CircleCi => variable("CIRCLE_BUILD_URL"),
        Host::Jenkins => variable("BUILD_URL"),
    }
}

/// Describes the run that is about to build the checkout at `source`.
pub(crate) fn origin(source: &Path) -> Origin {
    let host = Host::detect();
    let names = host.map(variable_names).unwrap_or_default();
    let git = GitFacts::read(source);
    // Git reports `HEAD` for a detached checkout, and Buildkite for a build started by hand.
    let is_known = |name: &String| name != "HEAD";

    let mut origin = Origin::default();
    origin.number =
        first_set("GANTRY_BUILD_NUMBER", names.number).and_then(|number| number.parse().ok());
    let branch = first_set("GANTRY_BRANCH", names.branch).or(git.branch).filter(is_known);
    origin.branch = branch.map(|name| name.strip_prefix("refs/heads/").unwrap_or(&name).to_owned());
    origin.commit = first_set("GANTRY_COMMIT", names.commit).filter(is_known).or(git.commit);
    origin.requester = first_set("GANTRY_REQUESTER", names.requester).or(git.email);
    origin.url = variable("GANTRY_BUILD_URL").or_else(|| host.and_then(url));
    origin
}

/// The value of Gantry's own variable, or else of the first of the host's that is set.
fn first_set(own_name: &str, host_names: &[&str]) -> Option<String> {
    variable(own_name).or_else(|| host_names.iter().copied().find_map(variable))
}

/// What git knows about a checkout.
struct GitFacts {
    commit: Option<String>,
    branch: Option<String>,
    email: Option<String>,
}

impl GitFacts {
    fn read(source: &Path) -> Self {
        let git = |args: &[&str]| Exec::host().in_dir(source).ask(cmd!("git").args(args)).ok();
        // Every run waits for these two commands, so they run at the same time.
        let mut email = None;
        let head = std::thread::scope(|scope| {
            scope.spawn(|| email = git(&["config", "user.email"]));
            git(&["rev-parse", "HEAD", "--abbrev-ref", "HEAD"]).unwrap_or_default()
        });
        let mut lines = head.lines().map(str::to_owned);
        let commit = lines.next();
        let branch = lines.next();
        Self { commit, branch, email }
    }
}
