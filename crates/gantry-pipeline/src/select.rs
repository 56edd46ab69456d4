//! From the names on a command line to stages.

use std::collections::{BTreeMap, BTreeSet};

use gantry_cmake::Narrowing;
use gantry_exec::support::nearest;

use crate::record::{Run, StageRecord};
use crate::{Error, Pipeline, Request, Stage, Traits};

/// The stages of one pipeline that a run is asked for.
#[derive(Debug, Clone)]
pub struct Selection {
    pub(crate) pipeline: Pipeline,
    /// The stages that were named one by one.
    named: BTreeSet<String>,
    pub(crate) is_whole: bool,
    /// Whether the pipeline's hooks and queue apply.
    pub(crate) is_official: bool,
    /// For a rerun, the part of each stage that failed.
    pub(crate) narrowings: BTreeMap<String, Narrowing>,
}

/// A selected stage and its place in the order.
#[derive(Debug, Clone)]
pub(crate) struct Slot {
    pub(crate) stage: Stage,
    pub(crate) wave: usize,
}

impl Selection {
    /// All of `pipeline`, with its hooks and its queue.
    pub fn whole(pipeline: &Pipeline) -> Result<Self, Error> {
        Self::named(std::slice::from_ref(pipeline), &[pipeline.name()])
    }

    /// What `names` stand for, each a pipeline, a stage or `pipeline/stage`.
    ///
    /// A stage brings the stages whose output it uses, not those that merely come before it.
    pub fn named(pipelines: &[Pipeline], names: &[impl AsRef<str>]) -> Result<Self, Error> {
        let found = names.iter().map(|name| resolve(pipelines, name.as_ref()));
        let found = found.collect::<Result<Vec<_>, _>>()?;
        let Some(&(pipeline, _)) = found.first() else {
            return Err(Error::Input("name a pipeline or a stage; `list` shows them".to_owned()));
        };
        if let Some((other, _)) = found.iter().find(|(other, _)| other.name != pipeline.name) {
            return Err(Error::Input(format!(
                "a run has one pipeline, but these names are from `{}` and `{}`: run them in turn",
                pipeline.name, other.name
            )));
        }
        pipeline.check()?;
        let is_whole = found.iter().any(|(_, stage)| stage.is_none());
        Ok(Self {
            pipeline: pipeline.clone(),
            named: found.iter().filter_map(|(_, stage)| Some((*stage)?.to_owned())).collect(),
            is_whole,
            is_official: is_whole,
            narrowings: BTreeMap::new(),
        })
    }

    /// Only what failed in `last`: those stages, each narrowed to its failed tests if it can be.
    pub fn failed_in(&self, last: &Run) -> Result<Self, Error> {
        let selected: BTreeSet<_> = self.stages().map(|stage| &stage.traits.name).collect();
        // A stage that was cancelled may have had failed tests by then.
        let has_failed =
            |stage: &&StageRecord| stage.verdict.is_failure() || stage.tests.failed > 0;
        let failed = last.stages.iter().filter(has_failed).filter(|it| selected.contains(&it.name));
        if failed.clone().next().is_none() {
            let message = format!("none of these stages failed in the last run, {}", last.id);
            return Err(Error::Input(message + "; leave out --rerun-failed to run them"));
        }
        Ok(Self {
            pipeline: self.pipeline.clone(),
            named: failed.clone().map(|stage| stage.name.clone()).collect(),
            is_whole: false,
            is_official: false,
            narrowings: failed
                .filter_map(|it| Some((it.name.clone(), failed_tests(it)?)))
                .collect(),
        })
    }

    /// The same stages without the pipeline's hooks and queue, as for a trial at home.
    #[must_use]
    pub fn without_hooks(self) -> Self {
        Self { is_official: false, ..self }
    }

    /// The pipeline.
    pub fn pipeline(&self) -> &Pipeline {
        &self.pipeline
    }

    /// The selected stages, wave by wave.
    pub fn stages(&self) -> impl Iterator<Item = &Stage> {
        let mut wanted: BTreeSet<_> = self.named.iter().collect();
        for traits in self.pipeline.waves.iter().rev().flatten().map(|stage| &stage.traits) {
            if wanted.contains(&traits.name) {
                wanted.extend(&traits.inputs);
            }
        }
        self.pipeline.stages().filter(move |it| self.is_whole || wanted.contains(&it.traits.name))
    }

    pub(crate) fn slots(&self) -> Vec<Slot> {
        let selected: BTreeSet<_> = self.stages().map(|stage| &stage.traits.name).collect();
        let waves = self.pipeline.waves.iter().enumerate();
        (waves.flat_map(|(wave, stages)| stages.iter().map(move |stage| (wave, stage))))
            .filter(|(_, stage)| selected.contains(&stage.traits.name))
            .map(|(wave, stage)| Slot { stage: stage.clone(), wave })
            .collect()
    }

    /// The part of `stage` that the run is narrowed to. A stage that gives an input runs whole.
    pub(crate) fn narrowing<'a>(
        &'a self,
        request: &'a Request,
        stage: &Traits,
    ) -> Option<&'a Narrowing> {
        let is_input = || self.stages().any(|other| other.traits.inputs.contains(&stage.name));
        self.narrowings
            .get(&stage.name)
            .or(request.overrides.narrowing.as_ref())
            .filter(|_| !is_input())
    }

    pub(crate) fn is_named(&self, stage: &Stage) -> bool {
        self.named.contains(&stage.traits.name)
    }

    pub(crate) fn is_off_schedule(&self, stage: &Stage, request: &Request) -> bool {
        stage.traits.scheduled_only && self.is_whole && !request.scheduled && !self.is_named(stage)
    }
}

fn resolve<'a>(
    pipelines: &'a [Pipeline],
    name: &str,
) -> Result<(&'a Pipeline, Option<&'a str>), Error> {
    if let Some(pipeline) = pipelines.iter().find(|pipeline| pipeline.name == name) {
        return Ok((pipeline, None));
    }
    let stages: Vec<_> = (pipelines.iter())
        .flat_map(|pipeline| pipeline.stages().map(move |it| (pipeline, it.traits.name.as_str())))
        .map(|(pipeline, stage)| (pipeline, stage, format!("{}/{stage}", pipeline.name)))
        .collect();
    let matching: Vec<_> =
        stages.iter().filter(|(_, stage, full)| *stage == name || full == name).collect();
    match matching[..] {
        [] => {
            let known = (stages.iter().flat_map(|(_, stage, full)| [*stage, full]))
                .chain(pipelines.iter().map(Pipeline::name));
            let hint = nearest(name, known).map(|near| format!(" Did you mean `{near}`?"));
            let hint = hint.unwrap_or_default();
            Err(Error::Input(format!(
                "no pipeline or stage is named `{name}`.{hint} `list` shows them all."
            )))
        }
        [(first, stage, _), ..] if matching.iter().all(|(it, ..)| it.name == first.name) => {
            Ok((first, Some(stage)))
        }
        _ => {
            let choices: Vec<_> = matching.iter().map(|(.., full)| full.as_str()).collect();
            Err(Error::Input(format!("`{name}` is ambiguous: say {}", choices.join(" or "))))
        }
    }
}

/// The failed tests, if nothing else failed and one tree holds them all.
fn failed_tests(stage: &StageRecord) -> Option<Narrowing> {
    let tree = stage.failures.first()?.tree.clone()?;
    let names = (stage.failures.iter())
        .map(|failure| failure.test.as_ref().filter(|_| failure.tree.as_ref() == Some(&tree)));
    let names = names.collect::<Option<Vec<_>>>()?;
    let mut narrowing = Narrowing::default();
    narrowing.tests = Some(stage.regex_for(&tree, &names)?);
    narrowing.tree = tree;
    (names.len() as u64 == stage.tests.failed).then_some(narrowing)
}
