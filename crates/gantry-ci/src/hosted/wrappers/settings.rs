//! Reads `[hosts.github]`, `[hosts.gitlab]` and `[hosts.jenkins]` from the site file, checks them,
//! and chooses a host's pipelines. Each job's runner is chosen in `runners`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use gantry_pipeline::{Pipeline, Request, Site};
use serde::Deserialize;

use super::gitlab_keys::Table;
use super::platform::Platform;
use super::target::Target;
use crate::hosted::jobs::{INPUTS, Job, MARGIN_MINUTES, Merge, jobs, spread};

/// In place of a name in the site file, it stands for every job or every pipeline.
pub(super) const EVERY: &str = "*";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Hosts {
    github: Option<Settings>,
    gitlab: Option<Settings>,
    jenkins: Option<Settings>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct Settings {
    /// Where the wrappers go, in place of where the host looks.
    pub(super) folder: Option<PathBuf>,
    /// The pipelines that get a wrapper. The default is all of them.
    pipelines: Option<Vec<String>>,
    /// The branches whose pushes start a run. The default is all of them.
    pub(super) branches: Vec<String>,
    /// The host's labels for the jobs that have none.
    pub(super) runner: Vec<String>,
    /// The host's labels for the job that builds the xtask, in place of `runner`.
    pub(super) rust_runner: Option<Vec<String>>,
    /// Labels or whole expressions, and the host's labels that stand for them.
    pub(super) labels: BTreeMap<String, Vec<String>>,
    /// The host's labels for single jobs, by `pipeline/job`, in place of any others.
    pub(super) jobs: BTreeMap<String, Vec<String>>,
    /// Whether the host starts each job's container.
    pub(super) starts_containers: bool,
    /// More arguments for every `ci`.
    pub(super) args: Vec<String>,
    /// Whether a last job submits the run to CDash.
    pub(super) cdash: bool,
    /// Whether the host keeps the compile cache. By default it does on runners that last one job.
    pub(super) keeps_cache: Option<bool>,
    /// Whether the jobs fetch submodules. By default they do if there is a `.gitmodules`.
    pub(super) submodules: Option<bool>,
    /// For a platform, the host's labels of which each marks a runner as being of it.
    pub(super) platforms: BTreeMap<Platform, Vec<String>>,
    /// How long the host lets a job run.
    pub(super) max_minutes: Option<u64>,
    /// GitLab's image for the jobs that have no other.
    pub(super) image: Option<String>,
    /// GitLab's keys for single jobs, by `pipeline/job`.
    pub(super) keys: BTreeMap<String, Table>,
    /// GitLab's keys for the top level of a file, by pipeline.
    pub(super) file_keys: BTreeMap<String, Table>,
    /// The pipelines that the first one's file starts on GitLab.
    pub(super) children: Option<Vec<String>>,
}

/// Whether the site file has a table for any host. Fails if `[hosts]` is invalid.
pub(crate) fn has_hosts(site: &Site) -> Result<bool> {
    let hosts: Hosts = site.table(&["hosts"])?;
    Ok(hosts.github.or(hosts.gitlab).or(hosts.jenkins).is_some())
}

impl Hosts {
    pub(super) fn of(&self, target: Target) -> Option<&Settings> {
        match target {
            Target::Github => self.github.as_ref(),
            Target::Gitlab => self.gitlab.as_ref(),
            Target::Jenkins => self.jenkins.as_ref(),
        }
    }
}

impl Settings {
    /// Fails if a key makes no sense on this host.
    pub(super) fn check(&self, target: Target) -> Result<()> {
        let only_for_gitlab = [
            ("image", self.image.is_some()),
            ("keys", !self.keys.is_empty()),
            ("file-keys", !self.file_keys.is_empty()),
            ("children", self.children.is_some()),
        ];
        for (key, is_set) in only_for_gitlab {
            ensure!(
                !is_set || target == Target::Gitlab,
                "remove `{key}`, which is only for GitLab"
            );
        }
        ensure!(
            self.args.iter().all(|arg| arg != "--cdash"),
            "write `cdash = true` in place of `--cdash` in `args`, so that one job submits whole stages"
        );
        if target == Target::Jenkins {
            ensure!(
                !self.starts_containers && self.branches.is_empty(),
                "remove `starts-containers` and `branches`: there Gantry starts containers, and the \
                 job's branch source chooses branches"
            );
        }
        ensure!(
            self.max_minutes.is_none_or(|minutes| minutes > MARGIN_MINUTES),
            "`max-minutes` must be over {MARGIN_MINUTES}, which a job needs to start and to publish \
             its record"
        );
        Ok(())
    }

    /// The pipelines that get a wrapper. Fails if the settings name an unknown pipeline or job.
    pub(super) fn choose<'a>(
        &self,
        all: &'a [Pipeline],
        request: &Request,
    ) -> Result<Vec<&'a Pipeline>> {
        let of_jobs = self.jobs.keys().map(|key| ("jobs", key));
        let of_keys = self.keys.keys().filter(|key| *key != EVERY).map(|key| ("keys", key));
        for (table, key) in of_jobs.chain(of_keys) {
            ensure!(
                names_a_job(key, all, request)?,
                "the site file's `{table}` has `{key}`; write PIPELINE/JOB, as `matrix --artifacts` \
                 names them, or PIPELINE/*"
            );
        }
        for name in self.file_keys.keys().filter(|name| *name != EVERY) {
            let is_known = all.iter().any(|pipeline| pipeline.name() == name);
            ensure!(is_known, "the site file's `file-keys` has `{name}`, which is no pipeline");
        }
        let Some(names) = &self.pipelines else { return Ok(all.iter().collect()) };
        let mut chosen = Vec::new();
        for name in names {
            let Some(pipeline) = all.iter().find(|pipeline| pipeline.name() == name) else {
                bail!("the site file's `pipelines` has `{name}`, which is none");
            };
            chosen.push(pipeline);
        }
        Ok(chosen)
    }

    /// Those of the `others` that the first pipeline's file starts on GitLab.
    ///
    /// By default it starts all, unless the files are in a `folder`, where no project looks unasked.
    pub(super) fn children_among<'a>(&self, others: &[&'a str]) -> Result<Vec<&'a str>> {
        let Some(names) = &self.children else {
            return Ok(if self.folder.is_none() { others.to_vec() } else { Vec::new() });
        };
        for name in names {
            ensure!(
                others.contains(&name.as_str()),
                "the site file's `children` has `{name}`; name only pipelines that get a wrapper, \
                 and not the first"
            );
        }
        Ok(others.iter().copied().filter(|other| names.iter().any(|name| name == other)).collect())
    }
}

/// The names that stand for `job` after `PIPELINE/` in the site file, the closest first.
pub(super) fn names_of<'a>(job: &'a Job, pipeline: &'a Pipeline) -> Vec<&'a str> {
    let mut names = vec![job.name.as_str()];
    // A stage's name stands for all its shards, and not for the job that only builds it.
    if !job.makes_bundle {
        names.extend(job.stages.last().map(|stage| stage.traits().name.as_str()));
    }
    names.extend(names_of_all(pipeline));
    names
}

/// A pipeline with hooks may be one job of its own name, so that name too stands for all its jobs.
pub(super) fn names_of_all(pipeline: &Pipeline) -> Vec<&str> {
    if pipeline.has_hooks() { vec![pipeline.name(), EVERY] } else { vec![EVERY] }
}

/// Whether `key` is `PIPELINE/JOB`, for a job with or without artifacts.
fn names_a_job(key: &str, pipelines: &[Pipeline], request: &Request) -> Result<bool> {
    let (pipeline, name) = key.split_once('/').unwrap_or_default();
    let Some(pipeline) = pipelines.iter().find(|other| other.name() == pipeline) else {
        return Ok(false);
    };
    let is_xtask_for = |platform: &Platform| name == format!("@xtask-{platform}");
    if [EVERY, "@xtask"].contains(&name) || Platform::ALL.iter().any(is_xtask_for) {
        return Ok(true);
    }
    if jobs(pipeline)?.iter().any(|job| job.name == name) {
        return Ok(true);
    }
    let spread = spread(pipeline, request, INPUTS)?;
    if name == Merge::NAME {
        return Ok(spread.merge.is_some());
    }
    // A shard is named `STAGE@NUMBER`, and the stage's name alone is a key too.
    Ok(spread.jobs.iter().any(|job| job.name == name || job.name.split('@').next() == Some(name)))
}
