//! Decides which stages a run has, and with which settings.
//!
//! This file goes from names to stages. `resolve` gives each its settings, with `environment` for its
//! variables, and `context` hands those to its function. `machine` says whether it can run here,
//! `jobs` and `order` group stages for other machines, `parts` divides one stage among several, and
//! `plan` shows them in a dry run. `decide` leaves out those whose conditions do not hold, and asks
//! `changes` what git knows. `allocation` fits a run to the scheduler's job that it was started in.

mod allocation;
mod caches;
mod changed_lines;
mod changes;
mod context;
mod decide;
mod environment;
mod jobs;
mod machine;
mod names;
mod order;
mod parts;
pub mod plan;
mod resolve;
mod set_up;
mod sources;
mod wanted;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use gantry_cmake::{Dependency, Narrowing, Overrides};

pub(crate) use self::changes::Repository;
pub use self::decide::Decision;
pub use self::jobs::Job;
pub(crate) use self::jobs::ResolvedJob;
pub use self::machine::Machine;
pub(crate) use self::parts::Division;
pub use self::parts::Part;
pub(crate) use self::resolve::{GpuNeed, Location, ResolvedStage};
use crate::config::Request;
use crate::define::{Pipeline, Stage};
use crate::error::Error;
use crate::record::{Run, StageRecord};

/// The stages of one pipeline that a run is asked for.
///
/// ```
/// use gantry_pipeline::{Pipeline, Selection, Stage};
///
/// let stages = ["gcc", "clang"].map(|name| Stage::new(name, |_| Ok(())));
/// let pipelines = [Pipeline::new("solver").wave(stages)];
/// let selection = Selection::named(&pipelines, &["solver/clang"])?;
/// assert_eq!(selection.stages().count(), 1);
/// # Ok::<(), gantry_pipeline::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Selection {
    pub(crate) pipeline: Pipeline,
    /// The stages that were named one by one.
    named: BTreeSet<String>,
    /// Whether the pipeline itself was named.
    pub(crate) is_whole: bool,
    pub(crate) uses_hooks_and_queue: bool,
    /// The part of each stage that is to run, where that differs from stage to stage.
    narrowings: BTreeMap<String, Narrowing>,
}

impl Selection {
    /// All of `pipeline`, with its hooks and its queue.
    ///
    /// # Errors
    ///
    /// It fails if [`Pipeline::check`] does.
    pub fn whole(pipeline: &Pipeline) -> Result<Self, Error> {
        Self::named(std::slice::from_ref(pipeline), &[pipeline.name()])
    }

    /// What `names` stand for, each a pipeline, a stage or `pipeline/stage`.
    ///
    /// A stage brings the stages whose output it uses, not those that merely come before it.
    ///
    /// # Errors
    ///
    /// It fails if a name is unknown or ambiguous, if the names are from two pipelines, or if
    /// [`Pipeline::check`] does.
    pub fn named(pipelines: &[Pipeline], names: &[impl AsRef<str>]) -> Result<Self, Error> {
        let mut found = Vec::new();
        for name in names {
            found.push(names::find(pipelines, name.as_ref())?);
        }
        let Some(pipeline) = found.first().map(|first| first.pipeline) else {
            return Err(Error::Input("name a pipeline or a stage; `list` shows them".to_owned()));
        };
        if let Some(other) = found.iter().find(|other| other.pipeline.name != pipeline.name) {
            return Err(Error::Input(format!(
                "a run has one pipeline, but these names are from `{}` and `{}`: run them in turn",
                pipeline.name, other.pipeline.name
            )));
        }
        pipeline.check()?;
        let is_whole = found.iter().any(|name| name.stage.is_none());
        Ok(Self {
            pipeline: pipeline.clone(),
            named: found.iter().filter_map(|name| name.stage).map(str::to_owned).collect(),
            is_whole,
            uses_hooks_and_queue: is_whole,
            narrowings: BTreeMap::new(),
        })
    }

    /// Only what failed in `last`: those stages, each narrowed to its failed tests if it can be.
    ///
    /// # Errors
    ///
    /// It fails if none of the selected stages failed then.
    pub fn failed_in(&self, last: &Run) -> Result<Self, Error> {
        let selected = self.names(false);
        let mut rerun = Self {
            pipeline: self.pipeline.clone(),
            named: BTreeSet::new(),
            is_whole: false,
            uses_hooks_and_queue: false,
            narrowings: BTreeMap::new(),
        };
        for stage in last.stages.iter().filter(|stage| selected.contains(stage.name.as_str())) {
            // A stage that was cancelled may have had failed tests by then.
            if !stage.verdict.is_failure() && stage.tests.failed == 0 {
                continue;
            }
            rerun.named.insert(stage.name.clone());
            if let Some(narrowing) = failed_tests(stage) {
                rerun.narrowings.insert(stage.name.clone(), narrowing);
            }
        }
        if rerun.named.is_empty() {
            let message = format!("none of these stages failed in the last run, {}", last.id);
            return Err(Error::Input(message + "; leave out --rerun-failed to run them"));
        }
        Ok(rerun)
    }

    /// The same stages without the pipeline's hooks and queue, as for a trial at home.
    #[must_use]
    pub fn without_hooks(self) -> Self {
        Self { uses_hooks_and_queue: false, ..self }
    }

    /// The same stages, each narrowed as `narrowings` says under its name.
    pub(crate) fn with_narrowings(&self, narrowings: BTreeMap<String, Narrowing>) -> Self {
        Self { narrowings, ..self.clone() }
    }

    /// The pipeline.
    pub fn pipeline(&self) -> &Pipeline {
        &self.pipeline
    }

    /// The selected stages, wave by wave.
    pub fn stages(&self) -> impl Iterator<Item = &Stage> {
        let names = self.names(false);
        self.pipeline.stages().filter(move |stage| names.contains(stage.traits.name.as_str()))
    }

    /// Checks that `request` makes sense for these stages. A run does this by itself.
    ///
    /// # Errors
    ///
    /// It fails if there is no checkout, if no stage has a use for the GPU architecture, or if a
    /// bundle is named for other than one stage.
    pub fn check(&self, request: &Request) -> Result<(), Error> {
        let source = request.source_of(&self.pipeline);
        if !source.is_dir() {
            let source = source.display();
            return Err(Error::Input(format!(
                "there is no checkout at {source}: name one with --source"
            )));
        }
        check_dependencies(&request.overrides)?;
        self.check_parts(request)?;
        if let Some(dir) = &request.decided {
            self.read_decision(dir, request)?;
        }
        let Some(arch) = &request.gpu_arch else { return Ok(()) };
        let vendor = arch.vendor();
        let mut needs = self.stages().filter_map(|stage| stage.traits.gpus);
        if needs.any(|(needed, _)| needed == vendor) {
            return Ok(());
        }
        Err(Error::Input(format!(
            "--gpu-arch {arch} is for {vendor} GPUs, which none of these stages asks for"
        )))
    }

    fn check_parts(&self, request: &Request) -> Result<(), Error> {
        if request.split && request.scheduler().is_none() {
            let why = "--split divides jobs, so it needs --on slurm or --on flux";
            return Err(Error::Input(why.to_owned()));
        }
        if Part::asked_by(request).half.is_none() {
            return Ok(());
        }
        let mut stages = self.resolve(request);
        stages.retain(|stage| stage.part.half.is_some());
        let [stage] = &stages[..] else {
            let names: Vec<_> = stages.iter().map(|stage| stage.name()).collect();
            let names = names.join(", ");
            return Err(Error::Input(format!("a bundle holds one stage: name one of {names}")));
        };
        if request.build_to.is_some() {
            stage.arch_for_building_apart()?;
        }
        Ok(())
    }

    /// The stages that run under `request`, wave by wave, each with its settings.
    pub(crate) fn resolve(&self, request: &Request) -> Vec<Arc<ResolvedStage>> {
        let request = Arc::new(request.clone());
        let names = self.names(!request.inputs.is_empty());
        let runs = |stage: &&Stage| names.contains(stage.traits.name.as_str());
        let stages: Vec<_> = self.pipeline.stages().filter(runs).collect();
        let inputs: BTreeSet<_> = stages.iter().flat_map(|stage| &stage.traits.inputs).collect();
        let mut resolved = Vec::new();
        for stage in stages {
            let name = &stage.traits.name;
            // Another stage needs all that an input makes.
            let is_input = inputs.contains(name);
            let part = if is_input { Part::default() } else { Part::asked_by(&request) };
            let mut stage = ResolvedStage::of_part(&request, &self.pipeline, stage, part);
            if is_input {
                stage.overrides.narrowing = None;
            } else if let Some(own) = self.narrowings.get(name) {
                stage.overrides.narrowing = Some(own.clone());
            }
            for input in stage.traits().inputs.clone() {
                if !names.contains(input.as_str()) {
                    let sender = self.pipeline.stages().find(|sender| sender.traits.name == input);
                    stage.senders.extend(sender.cloned());
                }
            }
            resolved.push(Arc::new(stage));
        }
        resolved
    }

    /// The names of the selected stages. A run that `receives` outputs leaves out their senders.
    fn names(&self, receives: bool) -> BTreeSet<&str> {
        let mut names: BTreeSet<_> = self.named.iter().map(String::as_str).collect();
        let mut inputs = BTreeSet::new();
        // An input is in an earlier wave, so going backwards finds its own inputs in turn.
        for stage in self.pipeline.waves.iter().rev().flatten() {
            let name = &stage.traits.name;
            let is_brought = inputs.contains(name) && !(receives && stage.portable.is_some());
            if self.is_whole || is_brought || names.contains(name.as_str()) {
                names.insert(name);
                inputs.extend(&stage.traits.inputs);
            }
        }
        names
    }

    pub(crate) fn is_named(&self, stage: &ResolvedStage) -> bool {
        self.named.contains(stage.name())
    }

    /// Whether the stage is left out because it waits for a scheduled run.
    pub(crate) fn is_off_schedule(&self, stage: &ResolvedStage) -> bool {
        let is_due = stage.request.scheduled || !self.is_whole || self.is_named(stage);
        stage.traits().scheduled_only && !is_due
    }
}

/// The stage's failed tests, if nothing else failed and one tree holds them all.
fn failed_tests(stage: &StageRecord) -> Option<Narrowing> {
    let tree = stage.failures.first()?.tree.as_ref()?;
    let mut tests = Vec::new();
    for failure in &stage.failures {
        if failure.tree.as_ref() != Some(tree) {
            return None;
        }
        tests.push(failure.test.as_deref()?);
        tests.extend(failure.also_in.iter().map(String::as_str));
    }
    // A record explains only so many failures.
    if tests.len() as u64 != stage.tests.failed {
        return None;
    }
    let mut narrowing = Narrowing::default();
    narrowing.tree.clone_from(tree);
    narrowing.tests = Some(stage.regex_for(tree, &tests)?);
    Some(narrowing)
}

fn check_dependencies(overrides: &Overrides) -> Result<(), Error> {
    for dependency in Dependency::all_from(&overrides.with).map_err(Error::Input)? {
        let name = dependency.name();
        if overrides.pins.keys().any(|pinned| pinned.eq_ignore_ascii_case(name)) {
            return Err(Error::Input(format!(
                "--with and --pin both say what {name} is: leave out one of them"
            )));
        }
    }
    Ok(())
}
