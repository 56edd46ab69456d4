//! Tells from the environment which CI host, if any, is running this process.

use std::env;

/// A CI host that this process can be running under.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Host {
    GitHub,
    GitLab,
    Azure,
    Buildkite,
    CircleCi,
    Jenkins,
}

impl Host {
    pub(super) fn detect() -> Option<Self> {
        let markers = [
            (Self::GitHub, "GITHUB_ACTIONS"),
            (Self::GitLab, "GITLAB_CI"),
            (Self::Azure, "TF_BUILD"),
            (Self::Buildkite, "BUILDKITE"),
            (Self::CircleCi, "CIRCLECI"),
            (Self::Jenkins, "JENKINS_URL"),
        ];
        markers.into_iter().find(|(_, name)| variable(name).is_some()).map(|(host, _)| host)
    }
}

/// Reads an environment variable. Hosts leave one that does not apply empty, so that is `None`.
pub(super) fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}
