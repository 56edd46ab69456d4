//! Groups stages into jobs, which are the pieces that can run on different machines.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use super::{ResolvedStage, Selection};
use crate::config::Request;
use crate::define::{Label, Stage, Traits};

/// Stages that must run in one process, because outputs pass between them in memory.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Job {
    /// Its stages, wave by wave.
    pub stages: Vec<Stage>,
    /// The jobs that must pass first, as positions in the same list. Their own needs are implied.
    pub needs: Vec<usize>,
}

impl Job {
    /// The name of its last stage.
    pub fn name(&self) -> &str {
        self.stages.last().map_or("", |stage| &stage.traits.name)
    }

    /// The machines that can run all its stages.
    pub fn label(&self) -> Label {
        label_of_all(self.stages.iter().map(Stage::traits))
    }

    /// Its stages' timeouts added up, if each has one.
    pub fn timeout(&self) -> Option<Duration> {
        self.stages.iter().map(|stage| stage.traits.timeout).sum()
    }

    /// Whether a failure in it stops nothing.
    pub fn is_advisory(&self) -> bool {
        self.stages.iter().all(|stage| stage.traits.advisory)
    }
}

impl Selection {
    /// The selected stages as jobs, each after those that it needs.
    pub fn jobs(&self) -> Vec<Job> {
        // No flag changes how stages are grouped.
        let jobs = ResolvedJob::joined(&self.resolve(&Request::default()));
        let as_public = |job: ResolvedJob| Job {
            stages: job.stages.iter().map(|resolved| resolved.stage.clone()).collect(),
            needs: job.needs,
        };
        jobs.into_iter().map(as_public).collect()
    }
}

/// A [`Job`] whose stages have their settings.
#[derive(Debug)]
pub(crate) struct ResolvedJob {
    pub(crate) stages: Vec<Arc<ResolvedStage>>,
    pub(crate) needs: Vec<usize>,
    waves: RangeInclusive<usize>,
}

impl ResolvedJob {
    /// One job for each stage, as in a run on one machine.
    pub(crate) fn separate(stages: &[Arc<ResolvedStage>]) -> Vec<Self> {
        with_needs(stages.iter().map(Self::alone).collect())
    }

    /// As few stages in each job as can be, for a run on several machines.
    pub(crate) fn joined(stages: &[Arc<ResolvedStage>]) -> Vec<Self> {
        let positions: BTreeMap<_, _> =
            stages.iter().enumerate().map(|(position, stage)| (stage.name(), position)).collect();
        let mut jobs: Vec<Self> = Vec::new();
        for stage in stages {
            let mut job = Self::alone(stage);
            while let Some(index) = jobs.iter().position(|earlier| earlier.must_join(&job)) {
                let earlier = jobs.remove(index);
                job.waves = *earlier.waves.start().min(job.waves.start())..=stage.wave;
                job.stages.extend(earlier.stages);
            }
            job.stages.sort_by_key(|stage| positions[stage.name()]);
            jobs.push(job);
        }
        jobs.sort_by_key(|job| (*job.waves.start(), *job.waves.end()));
        with_needs(jobs)
    }

    fn alone(stage: &Arc<ResolvedStage>) -> Self {
        Self { stages: vec![Arc::clone(stage)], needs: Vec::new(), waves: stage.wave..=stage.wave }
    }

    /// The name of its last stage.
    pub(crate) fn name(&self) -> &str {
        self.stages.last().map_or("", |stage| stage.name())
    }

    /// The machines that can run all its stages.
    pub(crate) fn label(&self) -> Label {
        label_of_all(self.stages.iter().map(|stage| stage.traits()))
    }

    /// The names of the stages whose output it uses.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = &String> {
        self.stages.iter().flat_map(|stage| &stage.traits().inputs)
    }

    /// Whether an output passes from this job to `later`, or each would have to wait for the other.
    fn must_join(&self, later: &Self) -> bool {
        let feeds =
            later.inputs().any(|input| self.stages.iter().any(|stage| stage.name() == input));
        feeds || (self.precedes(later) && later.precedes(self))
    }

    /// Whether one of its stages is in an earlier wave than one of `other`'s.
    fn precedes(&self, other: &Self) -> bool {
        self.waves.start() < other.waves.end()
    }
}

/// Has each job need the latest group of jobs before it. `jobs` are in the order of their waves.
fn with_needs(mut jobs: Vec<ResolvedJob>) -> Vec<ResolvedJob> {
    let mut previous_group = 0..0;
    let mut group_start = 0;
    for index in 0..jobs.len() {
        if index > group_start && jobs[group_start].precedes(&jobs[index]) {
            previous_group = group_start..index;
            group_start = index;
        }
        jobs[index].needs = previous_group.clone().collect();
    }
    jobs
}

fn label_of_all<'a>(stages: impl Iterator<Item = &'a Traits>) -> Label {
    let mut seen = Vec::new();
    let mut all = Label::default();
    for label in stages.map(|stage| &stage.label) {
        if !seen.contains(&label) {
            seen.push(label);
            all = all.and(label);
        }
    }
    all
}
