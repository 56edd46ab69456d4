//! Groups stages into jobs, which are the pieces that can run on different machines.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use gantry_cmake::supervisor::Half;
use gantry_gpu::Arch;

use super::order::{Group, Order};
use super::{Part, ResolvedStage, Selection};
use crate::config::Request;
use crate::define::{Label, Stage, Traits};
use crate::error::Error;

/// Stages that must run in one process, because outputs pass between them in memory.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Job {
    /// Its stages, wave by wave.
    pub stages: Vec<Stage>,
    /// The jobs that must pass first, as positions in the same list. Their own needs are implied.
    pub needs: Vec<usize>,
    /// The part of its stage that it does. This and the next fields are set by `Selection::spread`.
    #[doc(hidden)]
    pub part: Part,
    /// For a job that only builds a GPU stage, its `--gpu-arch`.
    #[doc(hidden)]
    pub gpu_arch: Option<Arch>,
    /// For a job that only tests, the job that makes its bundle.
    #[doc(hidden)]
    pub bundle_from: Option<usize>,
    /// The jobs whose `--out` folders it must be given as `--inputs`.
    #[doc(hidden)]
    pub inputs_from: Vec<usize>,
}

impl Job {
    /// The name of its last stage.
    pub fn name(&self) -> &str {
        self.stages.last().map_or("", |stage| &stage.traits.name)
    }

    /// The machines that can run all its stages.
    pub fn label(&self) -> Label {
        label_of_all(self.stages.iter().map(Stage::traits), self.part)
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
    /// The selected stages as jobs, each after those that it needs. No file passes between them.
    pub fn jobs(&self) -> Vec<Job> {
        // No flag changes how stages are grouped.
        let stages = self.resolve(&Request::default());
        ResolvedJob::joined(&stages, |_| true).iter().map(ResolvedJob::as_public).collect()
    }

    /// The selected stages as jobs for a host that can pass files between them: outputs travel if
    /// they can, and a stage with `build_on` or `shards` is several jobs.
    ///
    /// # Errors
    ///
    /// It fails if a GPU stage is built apart from its tests, and its architecture is unknown.
    #[doc(hidden)]
    pub fn spread(&self, request: &Request) -> Result<Vec<Job>, Error> {
        let mut jobs: Vec<Job> = Vec::new();
        // For each job before it is divided, those of its parts that end it.
        let mut ends: Vec<Vec<usize>> = Vec::new();
        let mut job_of_stage: BTreeMap<String, usize> = BTreeMap::new();
        for whole in ResolvedJob::apart(&self.resolve(request)) {
            let mut job = whole.as_public();
            job.needs = whole.needs.iter().flat_map(|&need| ends[need].clone()).collect();
            let senders = whole.inputs().filter_map(|input| job_of_stage.get(input));
            job.inputs_from = senders.map(|&sender| ends[sender][0]).collect();
            job.inputs_from.sort_unstable();
            job.inputs_from.dedup();

            let division = whole.division()?;
            if division.is_split {
                let part = Part { half: Some(Half::Build), shard: None };
                jobs.push(Job { part, gpu_arch: division.gpu_arch.clone(), ..job.clone() });
                job.bundle_from = Some(jobs.len() - 1);
                job.needs = vec![jobs.len() - 1];
            }
            let first = jobs.len();
            jobs.extend(
                division.testing_parts().into_iter().map(|part| Job { part, ..job.clone() }),
            );
            for stage in &whole.stages {
                job_of_stage.insert(stage.name().to_owned(), ends.len());
            }
            ends.push(Vec::from_iter(first..jobs.len()));
        }
        Ok(jobs)
    }
}

/// A [`Job`] whose stages have their settings.
#[derive(Debug, Clone)]
pub(crate) struct ResolvedJob {
    pub(crate) stages: Group,
    pub(crate) needs: Vec<usize>,
}

impl ResolvedJob {
    /// One job for each stage, as in a run on one machine.
    pub(crate) fn separate(stages: &[Arc<ResolvedStage>]) -> Vec<Self> {
        Self::with_needs(stages.iter().map(|stage| vec![Arc::clone(stage)]).collect())
    }

    /// As few stages in each job as can be, for machines that can pass files to each other.
    pub(crate) fn apart(stages: &[Arc<ResolvedStage>]) -> Vec<Self> {
        Self::joined(stages, |giver| giver.stage.portable.is_none())
    }

    /// Jobs in which each stage whose output `stays` in memory is with the stages that use it.
    fn joined(stages: &[Arc<ResolvedStage>], stays: impl Fn(&ResolvedStage) -> bool) -> Vec<Self> {
        let mut by_outputs: Vec<Group> = Vec::new();
        for stage in stages {
            let inputs = &stage.traits().inputs;
            let feeds = |group: &mut Group| {
                group.iter().any(|giver| inputs.contains(&giver.traits().name) && stays(giver))
            };
            let mut group: Group = by_outputs.extract_if(.., feeds).flatten().collect();
            group.push(Arc::clone(stage));
            by_outputs.push(group);
        }

        // Jobs that would each wait for the other have to be one.
        let order = Order::of(&by_outputs);
        let mut cycles: BTreeMap<usize, Group> = BTreeMap::new();
        for (index, group) in by_outputs.into_iter().enumerate() {
            cycles.entry(order.last_in_cycle_with(index)).or_default().extend(group);
        }
        let mut cycles = Vec::from_iter(cycles);
        cycles.sort_by_cached_key(|(index, _)| order.depth(*index));
        let mut groups: Vec<Group> = cycles.into_iter().map(|(_, group)| group).collect();
        for group in &mut groups {
            group.sort_by_key(|stage| stage.position);
        }
        Self::with_needs(groups)
    }

    fn with_needs(groups: Vec<Group>) -> Vec<Self> {
        let needs = Order::of(&groups).needs();
        groups.into_iter().zip(needs).map(|(stages, needs)| Self { stages, needs }).collect()
    }

    fn as_public(&self) -> Job {
        Job {
            stages: self.stages.iter().map(|resolved| resolved.stage.clone()).collect(),
            needs: self.needs.clone(),
            part: Part::default(),
            gpu_arch: None,
            bundle_from: None,
            inputs_from: Vec::new(),
        }
    }

    /// The name of its last stage.
    pub(crate) fn name(&self) -> &str {
        self.stages.last().map_or("", |stage| stage.name())
    }

    /// The machines that can run `part` of all its stages.
    pub(crate) fn label(&self, part: Part) -> Label {
        label_of_all(self.stages.iter().map(|stage| stage.traits()), part)
    }

    /// The names of the stages whose output it uses.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = &String> {
        self.stages.iter().flat_map(|stage| &stage.traits().inputs)
    }
}

fn label_of_all<'a>(stages: impl Iterator<Item = &'a Traits>, part: Part) -> Label {
    let mut labels = Vec::new();
    for stage in stages {
        if part.half == Some(Half::Build) {
            labels.extend(stage.build_on.clone());
        } else {
            labels.push(stage.label.clone());
        }
    }
    Label::all(&labels)
}
